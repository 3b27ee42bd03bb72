"""Reading DICOM SEG and RTSTRUCT as outlines."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom

from NoduleLogic.errors import InputError
from NoduleLogic.imaging.dicom.headers import Header, quietly, read_headers
from NoduleLogic.imaging.dicom.series import from_highdicom
from NoduleLogic.imaging.itk import check_voxel_count
from NoduleLogic.imaging.outline import Outline, tight_mask
from NoduleLogic.imaging.volume import Array, Volume, moved

# A contour further than this from a slice, in slices, was drawn on another series.
OFF_SLICE = 0.25
# In pixels; coordinates are often stored to 0.01 mm.
ON_CONTOUR = 0.02


def find_drawings(path: Path) -> list[Header]:
    headers = read_headers(path)
    if drawings := [header for header in headers if header.is_drawing]:
        return drawings
    raise InputError(
        f"{path.name} holds DICOM, but no SEG or RTSTRUCT. If image and mask are swapped, give the CT first."
        if headers
        else f"{path.name} is not NIfTI, NRRD, MetaImage, DICOM SEG or RTSTRUCT. Unpack or convert it."
    )


def read_outlines(drawings: list[Header], scan: Volume) -> list[Outline]:
    """A segment's id is its number, after its file's number if there are several files."""
    outlines = []
    for position, drawing in enumerate(drawings, 1):
        try:
            with quietly():
                found = _segments(drawing, scan) if drawing.tags.Modality == "SEG" else _structures(drawing, scan)
        except (AttributeError, KeyError, TypeError, ValueError, RuntimeError, EOFError, IndexError) as error:
            raise InputError(f"{drawing.path.name} is truncated or corrupt ({error}). Export it again.") from error
        outlines += [
            replace(one, id=f"file {position} segment {one.id}") if len(drawings) > 1 else one for one in found
        ]
    return outlines


def _nothing(scan: Volume) -> Volume:
    return replace(scan, array_zyx=np.zeros((0, 0, 0), bool))


def _segments(drawing: Header, scan: Volume) -> list[Outline]:
    import highdicom

    check_voxel_count(drawing.path.name, (drawing.tags.Columns, drawing.tags.Rows, int(drawing.tags.NumberOfFrames)))
    segmentation = highdicom.seg.segread(drawing.path)
    measures = segmentation.SharedFunctionalGroupsSequence[0].get("PixelMeasuresSequence")
    if measures and not measures[0].get("SpacingBetweenSlices"):
        # Empty frames are left out, so the frames alone cannot say how far apart slices are.
        measures[0].SpacingBetweenSlices = f"{scan.spacing_mm[2]:.8g}"
        segmentation = highdicom.seg.Segmentation.from_dataset(segmentation, copy=False)
    outlines = []
    for number in segmentation.segment_numbers:
        volume = from_highdicom(segmentation.get_volume(segment_numbers=[number], rtol=0.1))
        mask = tight_mask(replace(volume, array_zyx=volume.array_zyx[..., 0] >= 0.5), True)
        outlines.append(
            Outline(str(number), segmentation.get_segment_description(number).segment_label or str(number), mask)
        )
    return outlines


def _structures(drawing: Header, scan: Volume) -> list[Outline]:
    _check_not_cut_short(drawing)
    contours = {
        int(item.ReferencedROINumber): item.get("ContourSequence", ()) for item in drawing.tags.ROIContourSequence
    }
    outlines = []
    for roi in drawing.tags.StructureSetROISequence:
        name = str(roi.get("ROIName") or roi.ROINumber)
        drawn = contours.get(int(roi.ROINumber), ())
        closed = [contour for contour in drawn if contour.ContourGeometricType.startswith("CLOSED")]
        # An isocentre or a ruler is not a segment.
        if closed or not drawn:
            polygons = [scan.to_ijk(np.array(contour.ContourData, float).reshape(-1, 3)) for contour in closed]
            outlines.append(Outline(str(roi.ROINumber), name, _filled(polygons, scan, name)))
    return outlines


def _check_not_cut_short(drawing: Header) -> None:
    """pydicom reads a structure set that ends early without complaint; its required last part is then missing."""
    tags: pydicom.Dataset = drawing.tags
    if "RTROIObservationsSequence" not in tags:
        raise ValueError("it ends before its ROI observations")


def _filled(polygons: list[Array], scan: Volume, name: str) -> Volume:
    """The voxels whose centres lie on a polygon, or inside an odd number of them, so that inner contours cut holes.

    Tools that trace a label map draw through the centres of its rim, and this gives their label map back.
    """
    if not polygons:
        return _nothing(scan)
    by_slice = defaultdict(list)
    for polygon in polygons:
        k = round(float(polygon[:, 2].mean()))
        if np.abs(polygon[:, 2] - k).max() > OFF_SLICE:
            raise InputError(
                f"The contours of '{name}' do not lie on the scan's slices. Give the series they were drawn on."
            )
        by_slice[k].append(polygon[:, :2])
    points = np.vstack(polygons)
    start, stop = np.floor(points.min(axis=0)).astype(int), np.ceil(points.max(axis=0)).astype(int) + 1
    check_voxel_count(f"Structure '{name}'", tuple(int(size) for size in stop - start))
    mask = np.zeros((stop - start)[::-1], bool)
    for k, planar in by_slice.items():
        for polygon in planar:
            mask[k - start[2]] ^= _inside(polygon - start[:2], mask.shape[1:])
        for polygon in planar:
            columns, rows = _centres_on(polygon - start[:2]).T
            mask[k - start[2], rows, columns] = True
    return tight_mask(Volume(mask, moved(scan.ijk_to_lps, start)), True)


def _inside(polygon_xy: Array, shape_yx: tuple[int, ...]) -> Array:
    """The even-odd rule: along each row, every edge crossed flips the pixels to its right."""
    (x0, y0), (x1, y1) = polygon_xy.T, np.roll(polygon_xy, -1, axis=0).T
    ys = np.arange(shape_yx[0])[:, None]
    rows, edges = np.nonzero((y0 <= ys) != (y1 <= ys))
    crossings = x0[edges] + (rows - y0[edges]) / (y1 - y0)[edges] * (x1 - x0)[edges]
    flips = np.zeros((shape_yx[0], shape_yx[1] + 1), int)
    np.add.at(flips, (rows, np.ceil(crossings).astype(int).clip(0, shape_yx[1])), 1)
    return np.asarray(flips.cumsum(axis=1)[:, :-1] % 2 == 1)


def _centres_on(polygon_xy: Array) -> Array:
    """The pixel centres that the polygon passes through, found by walking each edge along its longer axis."""
    steps = np.roll(polygon_xy, -1, axis=0) - polygon_xy
    rows, axes = np.arange(len(steps)), np.abs(steps).argmax(axis=1)
    begins, lengths = polygon_xy[rows, axes], steps[rows, axes]
    firsts = np.ceil(np.minimum(begins, begins + lengths) - ON_CONTOUR)
    counts = (np.floor(np.maximum(begins, begins + lengths) + ON_CONTOUR) - firsts + 1).astype(int)
    edges = np.repeat(rows, counts)
    along = firsts[edges] + np.arange(len(edges)) - np.repeat(counts.cumsum() - counts, counts)
    shares = ((along - begins[edges]) / np.where(lengths == 0, 1, lengths)[edges]).clip(0, 1)
    points = polygon_xy[edges] + shares[:, None] * steps[edges]
    return np.asarray(np.rint(points[np.abs(points - np.rint(points)).max(axis=1) <= ON_CONTOUR]), int)
