"""The grids that a scan or a mask can have. A header beyond these limits is damaged, or in other units."""

import math

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Volume

MAX_VOXELS = 2_000_000_000
MIN_SCAN_SPACING_MM, MAX_SPACING_MM = 0.05, 20.0
# Slicer can oversample a segmentation many times.
MIN_MASK_SPACING_MM = 0.01
# Along a scan's longest side, and along the two others.
MAX_LENGTH_MM, MAX_WIDTH_MM = 3000.0, 1500.0
MAX_ORIGIN_MM = 1e6
# An image narrower than a chest is a crop.
WHOLE_SCAN_FROM_MM = 200.0
REMEDY = "Correct the voxel spacing and its units in the header, or export it again."


def check_voxel_count(name: str, size: tuple[int, ...]) -> None:
    if math.prod(size) > MAX_VOXELS:
        raise InputError(
            f"{name} claims {' x '.join(map(str, size))} voxels; the limit is 2 billion. "
            "If its header is sound, crop it to the chest."
        )


def check_scan_grid(scan: Volume, name: str = "The scan") -> None:
    _check_voxel_size(scan, name, MIN_SCAN_SPACING_MM)
    extents_mm = scan.size_ijk * scan.spacing_mm
    _, width_mm, length_mm = np.sort(extents_mm)
    if length_mm > MAX_LENGTH_MM or width_mm > MAX_WIDTH_MM:
        raise InputError(
            f"{name} has a voxel spacing that makes it {_by(extents_mm.tolist())} mm; the limit is "
            f"{_by([MAX_WIDTH_MM, MAX_WIDTH_MM, MAX_LENGTH_MM])} mm. {REMEDY}"
        )


def check_mask_grid(mask: Volume, name: str = "The mask") -> None:
    _check_voxel_size(mask, name, MIN_MASK_SPACING_MM)


def _check_voxel_size(volume: Volume, name: str, least_mm: float) -> None:
    # A comparison with NaN is false, so this refuses NaN too.
    if not np.all(np.abs(volume.ijk_to_lps) < MAX_ORIGIN_MM):
        raise InputError(f"{name} has a voxel spacing or an origin that is not a number, or over 1 km. {REMEDY}")
    spacing_mm = volume.spacing_mm
    if spacing_mm.min() < least_mm * (1 - 1e-6) or spacing_mm.max() > MAX_SPACING_MM:
        raise InputError(
            f"{name} has a voxel spacing of {_by(spacing_mm.tolist())} mm; the limits are {least_mm:g} and "
            f"{MAX_SPACING_MM:g} mm. {REMEDY}"
        )
    # This is the cosine of a gantry's tilt, which is never over 30 degrees.
    if abs(np.linalg.det(volume.ijk_to_lps[:3, :3] / spacing_mm)) < 0.25:
        raise InputError(
            f"{name} has axes that lie almost in one plane. Correct the orientation in the header, or export it again."
        )


def _by(lengths: list[float]) -> str:
    return " x ".join(f"{length:.5g}" for length in lengths)
