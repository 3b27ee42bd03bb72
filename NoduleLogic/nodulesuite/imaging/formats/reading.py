"""Reading a scan and its segmentation from whichever format they are in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

import SimpleITK as sitk

from nodulesuite.errors import InputError, MissingPackageError
from nodulesuite.imaging.findings import Findings
from nodulesuite.imaging.formats import itk, nifti, segnrrd
from nodulesuite.imaging.formats.image_file import ImageFile, OtherReadings
from nodulesuite.imaging.formats.label_maps import masks_in
from nodulesuite.imaging.formats.markups import is_markups
from nodulesuite.imaging.formats.placement import placed_on, two_places
from nodulesuite.imaging.formats.text_header import TextHeader
from nodulesuite.imaging.formats.tilted_copies import drawn_before_correction
from nodulesuite.imaging.header_claims import HeaderClaims, claims_of_file, claims_of_slices
from nodulesuite.imaging.limits import check_mask_grid, check_scan_grid
from nodulesuite.imaging.outline import MAX_NODULES, Outline, split_into_pieces
from nodulesuite.imaging.stacks import check_gaps_not_closed
from nodulesuite.imaging.volume import Volume

if TYPE_CHECKING:
    from nodulesuite.imaging.formats.dicom.frames import Frame

IMAGE_SUFFIXES = (".seg.nrrd", ".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd", ".hdr", ".img")
SWAPPED = "If image and mask are swapped, give the CT first."


@dataclass(frozen=True)
class Case:
    """A scan, everything outlined on it, and the acquisition settings that its header gives.

    `slices` are the DICOM slices that the scan was made from, in order of position; it has none if it is not DICOM.
    Their headers name the patient, so they never go into results.
    """

    scan: Volume
    outlines: list[Outline]
    findings: Findings = field(default_factory=dict)
    other_readings: OtherReadings = field(default_factory=OtherReadings)
    slices: Sequence["Frame"] = field(default=(), repr=False)
    claims: HeaderClaims = field(default_factory=HeaderClaims)


def read_case(
    image: Path | sitk.Image,
    mask: Path | sitk.Image | None,
    *,
    split_pieces: bool = False,
    same_scan_as: Case | None = None,
) -> Case:
    """Without a mask, the case has no outlines.

    `same_scan_as` is a case already read from `image`, which saves reading it again for another mask.
    """
    for path in (image, mask):
        if isinstance(path, Path) and not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
    if isinstance(mask, Path) and is_markups(mask):
        raise InputError(
            f"{mask.name} holds Markups, not a mask. In a cohort, leave the mask blank, and give each point a row with "
            "x, y and z in LPS mm."
        )
    if is_dicom(image) or is_dicom(mask):
        # Importing pydicom and highdicom takes longer than analysing a nodule.
        from nodulesuite.imaging.formats.dicom import outlines as dicom_outlines
        from nodulesuite.imaging.formats.dicom.series import read_series

    drawings = dicom_outlines.find_drawings(mask) if is_dicom(mask) else []
    readings = OtherReadings()
    slices: Sequence[Frame] = ()
    all_slices: Sequence[Frame] = ()
    if same_scan_as and not (drawings and is_dicom(image)):
        scan, findings, readings = same_scan_as.scan, same_scan_as.findings, same_scan_as.other_readings
        slices, claims = same_scan_as.slices, same_scan_as.claims
    elif is_dicom(image):
        series = read_series(image, drawings)
        scan, findings, slices, all_slices = series.scan, series.findings, series.used, series.slices
        claims = claims_of_slices(slices)
    else:
        scan_file = _opened(image, "The image")
        scan, findings, readings = _scan_in(scan_file), {}, scan_file.other_readings
        claims = claims_of_file(scan, states_orientation=scan_file.states_orientation)
    check_scan_grid(scan)
    if mask is None:
        return Case(scan, [], findings, readings, slices, claims)
    if drawings and readings.are_as_likely:
        raise two_places("scan")
    if drawings and readings.is_tilt_corrected:
        raise drawn_before_correction()
    if drawings:
        outlines = dicom_outlines.read_outlines(drawings, scan, all_slices)
    else:
        mask_file = _mask_on(mask, scan, readings)
        for layer in mask_file.layers:
            check_gaps_not_closed(scan, layer)
        outlines = [outline.read_on(scan) for outline in _outlines_in(mask_file)]
    if split_pieces:
        outlines = [piece for outline in outlines for piece in split_into_pieces(outline, scan)]
    check_outline_count(len(outlines))
    return Case(scan, outlines, findings, readings, slices, claims)


def read_image(path: Path) -> ImageFile:
    """Any file but DICOM."""
    return nifti.read_nifti(path) if nifti.is_nifti(path) else itk.read_with_itk(path)


def check_outline_count(count: int) -> None:
    if count > MAX_NODULES:
        raise InputError(f"The segmentation holds {count} segments; the limit is {MAX_NODULES} a scan. Remove some.")


def files_of(path: Path) -> list[Path]:
    """Every file that reading `path` depends on."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file())
    if is_dicom(path):
        return [path]
    if nifti.is_nifti(path):
        return sorted(set(nifti.header_and_voxel_files(path)))
    return sorted({path, TextHeader.read(path).data_file})


def series_drawn_on(image: Path, mask: Path | None) -> frozenset[str]:
    """Which series of a DICOM folder a SEG or RTSTRUCT picks; empty for any other case."""
    if not (image.is_dir() and mask and mask.exists() and is_dicom(mask)):
        return frozenset()
    from nodulesuite.imaging.formats.dicom.headers import read_headers, referenced_series

    try:
        return frozenset(referenced_series(header for header in read_headers(mask) if header.is_drawing))
    except (InputError, OSError):
        return frozenset()


def width_mm(path: Path) -> float:
    """The second largest extent of an image, from its header. DICOM, and what cannot be read, count as whole scans."""
    if is_dicom(path):
        return math.inf
    try:
        return sorted(nifti.extents_mm(path) if nifti.is_nifti(path) else itk.extents_mm(path))[-2]
    except MissingPackageError:
        raise
    except (InputError, OSError):
        return math.inf


def stem_of(path: Path) -> str:
    """The name without an image suffix such as ``.nii.gz``."""
    suffix = next((suffix for suffix in IMAGE_SUFFIXES if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)]


def is_dicom(path: Path | sitk.Image | None) -> TypeGuard[Path]:
    """Whether it is read as DICOM: any folder, and any file that has no other format's suffix."""
    return isinstance(path, Path) and (path.is_dir() or not path.name.lower().endswith(IMAGE_SUFFIXES))


def _opened(source: Path | sitk.Image, role: str) -> ImageFile:
    return read_image(source) if isinstance(source, Path) else itk.from_sitk(source, role)


def _mask_on(source: Path | sitk.Image, scan: Volume, scan_readings: OtherReadings) -> ImageFile:
    mask = _opened(source, "The mask")
    check_mask_grid(mask.layers[0])
    return placed_on(mask, scan, scan_readings)


def _scan_in(image: ImageFile) -> Volume:
    if segnrrd.segment_numbers(image):
        raise InputError(f"{image.name} is a segmentation, not a CT. {SWAPPED}")
    if len(image.layers) > 1:
        raise InputError(
            f"{image.name} has {len(image.layers)} values a voxel (RGB or 4D). Use one 3D CT in Hounsfield units."
        )
    return image.layers[0]


def _outlines_in(image: ImageFile) -> list[Outline]:
    if segnrrd.segment_numbers(image):
        return segnrrd.segments_of(image)
    if len(image.layers) > 1:
        raise InputError(
            f"{image.name} has {len(image.layers)} values a voxel (RGB or 4D). Use a 3D label map or a .seg.nrrd file."
        )
    masks = masks_in(image.layers[0], image.value_step, image.used_slices)
    return [Outline(f"Segment_{value}", str(value), mask) for value, mask in masks.items()]
