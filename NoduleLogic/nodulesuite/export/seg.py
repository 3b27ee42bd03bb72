"""The outlines as a DICOM Segmentation."""

import copy
from collections.abc import Sequence

import highdicom
import numpy as np
import pydicom
from highdicom.sr import CodedConcept
from pydicom.sr.codedict import codes as dictionary

import nodulesuite
from nodulesuite.export import codes
from nodulesuite.export.entry import Entry
from nodulesuite.export.planes import Placement, Plane
from nodulesuite.export.source import SourceSeries
from nodulesuite.export.study import (
    LONG_STRING_BYTES,
    RESEARCH_USE,
    files_of,
    frame_numbers,
    new_series,
    plain_text,
    reference_to,
    stand_in,
)
from nodulesuite.imaging.formats.dicom.frames import Frame
from nodulesuite.imaging.formats.dicom.seg_items import OUTLINER, as_parameters
from nodulesuite.imaging.formats.segnrrd import OUTLINE_COLOURS
from nodulesuite.imaging.outline_source import EDITED, MODEL, READER, SOURCE_TAG, drawn_diameter_mm, model_tags
from nodulesuite.imaging.volume import Array, Volume

SERIES_NUMBER = 9001
MANUAL, SEMIAUTOMATIC, AUTOMATIC = "MANUAL", "SEMIAUTOMATIC", "AUTOMATIC"
DESCRIPTION_BYTES = 1024
PATIENT = highdicom.CoordinateSystemNames.PATIENT


def segmentation(source: SourceSeries, entries: Sequence[Entry], placement: Placement) -> pydicom.Dataset:
    """It has one segment for each nodule and no other, so that no program counts a solid part as a nodule."""
    planes = {plane.position_lps: plane for placed in placement.masks for plane in placed.planes}
    spacing_mm = np.linalg.norm(placement.pixel_steps, axis=1)
    orientation = (placement.pixel_steps / spacing_mm[:, None]).ravel().round(10).tolist()
    first = placement.masks[0].planes[0]
    made: pydicom.Dataset = highdicom.seg.Segmentation(
        source_images=[_one_slice(source)],
        pixel_array=_pixels(placement, list(planes)),
        segmentation_type="BINARY",
        segment_descriptions=[
            _description(entry, placed.mask, source) for entry, placed in zip(entries, placement.masks, strict=True)
        ],
        plane_positions=[highdicom.PlanePositionSequence(PATIENT, position) for position in planes],
        plane_orientation=highdicom.PlaneOrientationSequence(PATIENT, orientation),
        pixel_measures=_measures(placement, first),
        content_label="NODULES",
        content_description=RESEARCH_USE,
        device_serial_number="none",
        **new_series(SERIES_NUMBER, "outlines"),
    )
    _describe_frames(made, placement)
    made.SourceImageSequence = [reference_to(file) for file in files_of(source)]
    made.ReferencedSeriesSequence[0].ReferencedInstanceSequence = copy.deepcopy(made.SourceImageSequence)
    return made


def _one_slice(source: SourceSeries) -> pydicom.Dataset:
    """highdicom refuses sources that are common: several multi-frame files, or orientations that differ by rounding.

    So it is shown one slice, and the references to the real ones are written here.
    """
    made, first = stand_in(source), source.slices[0]
    made.Rows, made.Columns = first.shape_yx
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"):
        setattr(made, keyword, first.get(keyword))
    made.SliceThickness = round(float(source.scan.spacing_mm[2]), 6)
    return made


def _pixels(placement: Placement, positions: list[tuple[float, ...]]) -> Array:
    """A label map if no outlines overlap, since a layer for each of many nodules would fill the memory."""
    voxels = []
    for placed in placement.masks:
        k, j, i = np.nonzero(placed.mask.array_zyx)
        numbers = np.array([positions.index(plane.position_lps) for plane in placed.planes])
        voxels.append((numbers[k], j + placed.start_yx[0], i + placed.start_yx[1]))
    labels = np.zeros((len(positions), *placement.shape_yx), np.min_scalar_type(len(voxels)))
    for label, own in enumerate(voxels, 1):
        labels[own] = label
    if all((labels[own] == label).all() for label, own in enumerate(voxels, 1)):
        return labels
    layers = np.zeros((len(voxels), *labels.shape), np.uint8)
    for layer, own in zip(layers, voxels, strict=True):
        layer[own] = 1
    return np.moveaxis(layers, 0, -1)


def _measures(placement: Placement, plane: Plane) -> highdicom.PixelMeasuresSequence:
    """The thickness is that of a voxel. With that of overlapping slices, other programs would find larger volumes."""
    spacing_yx = np.linalg.norm(placement.pixel_steps, axis=1)[::-1].round(10).tolist()
    return highdicom.PixelMeasuresSequence(spacing_yx, plane.depth_mm, plane.depth_mm)


def _describe_frames(made: pydicom.Dataset, placement: Placement) -> None:
    """Name each frame's slice. Where the scan changes its interval between nodules, also give each its own depth."""
    shared = made.SharedFunctionalGroupsSequence[0]
    if not placement.has_one_depth:
        del shared.PixelMeasuresSequence
    # From 0.28, highdicom names a sole segment once for all frames. Our files are the same with any release.
    sole_segment = shared.pop("SegmentIdentificationSequence", None)
    for groups in made.PerFrameFunctionalGroupsSequence:
        if sole_segment:
            groups.add(copy.deepcopy(sole_segment))
        placed = placement.masks[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1]
        position = np.array(groups.PlanePositionSequence[0].ImagePositionPatient, float)
        plane = placed.planes[np.linalg.norm([one.position_lps for one in placed.planes] - position, axis=1).argmin()]
        groups.DerivationImageSequence = [_derivation(plane.on_slice)] if plane.on_slice else []
        if not placement.has_one_depth:
            groups.PixelMeasuresSequence = _measures(placement, plane)


def _derivation(frame: Frame) -> pydicom.Dataset:
    image = reference_to(frame.header.tags)
    if numbers := frame_numbers([frame]):
        image.ReferencedFrameNumber = numbers
    image.SpatialLocationsPreserved = "YES"
    purpose = dictionary.DCM.SourceImageForImageProcessingOperation
    image.PurposeOfReferenceCodeSequence = [CodedConcept.from_code(purpose)]
    derivation = pydicom.Dataset()
    derivation.SourceImageSequence = [image]
    derivation.DerivationCodeSequence = [CodedConcept.from_code(dictionary.cid7203.SegmentationImageDerivation)]
    return derivation


def _description(entry: Entry, mask: Volume, source: SourceSeries) -> highdicom.seg.SegmentDescription:
    site, side = codes.site_of(entry.location, entry.nodule.findings)
    region = CodedConcept.from_code(site)
    if side:
        region.AnatomicRegionModifierSequence = [CodedConcept.from_code(side)]
    red, green, blue = (round(255 * part) for part in OUTLINE_COLOURS[(entry.number - 1) % len(OUTLINE_COLOURS)])
    name = plain_text(entry.nodule.name, DESCRIPTION_BYTES) or entry.tracking.id
    made = highdicom.seg.SegmentDescription(
        entry.number,
        # A backslash would make two labels of one.
        plain_text(name.replace("\\", "/"), LONG_STRING_BYTES),
        codes.ABNORMAL_STRUCTURE,
        codes.NODULE,
        MANUAL,
        tracking_uid=entry.tracking.uid,
        tracking_id=entry.tracking.id,
        anatomic_regions=[region],
        display_color=highdicom.color.CIELabColor.from_rgb(red, green, blue),
    )
    made.SegmentDescription = name
    _name_algorithm(made, entry, mask, source)
    return made


def _name_algorithm(item: pydicom.Dataset, entry: Entry, mask: Volume, source: SourceSeries) -> None:
    """An outline that came from elsewhere is manual, unless its own SEG says that another program made it."""
    record, made_by = entry.outline.seg_record, entry.nodule.source
    if made_by == READER:
        if record.algorithm_type in (SEMIAUTOMATIC, AUTOMATIC):
            item.SegmentAlgorithmType = record.algorithm_type
            item.SegmentAlgorithmName = plain_text(record.algorithm_name, LONG_STRING_BYTES) or "unknown"
        return
    diameter_mm = drawn_diameter_mm(entry.outline.tags)
    item.SegmentAlgorithmType = AUTOMATIC if made_by == MODEL and diameter_mm is None else SEMIAUTOMATIC
    item.SegmentAlgorithmName = OUTLINER
    algorithm = highdicom.AlgorithmIdentificationSequence(
        OUTLINER, dictionary.DCM.ArtificialIntelligence, nodulesuite.__version__
    )
    tags = model_tags(mask, source.scan, diameter_mm) if made_by == MODEL else {SOURCE_TAG: EDITED}
    algorithm[0].AlgorithmParameters = as_parameters(tags)
    item.SegmentationAlgorithmIdentificationSequence = algorithm
