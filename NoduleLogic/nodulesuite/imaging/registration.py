"""Finding where each point of one chest CT lies in another."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.itk import to_sitk
from nodulesuite.imaging.limits import MAX_LENGTH_MM, MAX_WIDTH_MM, check_scan_grid
from nodulesuite.imaging.lungs import steps_of
from nodulesuite.imaging.smoothing import smoothed_at
from nodulesuite.imaging.vessels import LUNG_BELOW_HU, MIN_ENCLOSED_SHARE, enclosed_air, vessel_match
from nodulesuite.imaging.volume import Array, Volume, affine, all_ijk
from nodulesuite.logs import shared

COARSE_MM = 3.0
CLIP_HU = (-1000, 200)
# Half the side of the cube round a nodule that is matched by itself, since the lung moves with each breath.
LOCAL_MM = 30.0
MAX_LOCAL_SHIFT_MM = 20.0
FIRST_STEP, CAREFUL_STEP = 4.0, 0.25
# Below either, the scans do not align. Two patients' chests pass the first; docs/figures.md has the figures.
MIN_AGREEMENT, MIN_VESSEL_MATCH = 0.8, 0.1


def coarse(scan: Volume) -> Volume:
    """The whole scan, smoothed, on an upright grid of 3 mm: all that registration looks at."""
    check_scan_grid(scan)
    corners = scan.to_lps(scan.corners_ijk())
    if not np.ptp(corners, axis=0).prod() <= MAX_WIDTH_MM**2 * MAX_LENGTH_MM:
        raise InputError("The scan spans several metres. Check its voxel spacing, and any transform that it is under.")
    shape_zyx = tuple(np.maximum(np.ptp(corners, axis=0) // COARSE_MM, 4).astype(int)[::-1])
    ijk_to_lps = affine(np.eye(3) * COARSE_MM, corners.min(axis=0) + COARSE_MM / 2)
    grid = Volume(np.empty(shape_zyx, np.float32), ijk_to_lps)
    points_zyx, plane_ijk = np.empty((3, shape_zyx[0], shape_zyx[1] * shape_zyx[2])), all_ijk((1, *shape_zyx[1:]))
    for k in range(shape_zyx[0]):
        points_zyx[::-1, k] = scan.to_ijk(grid.to_lps(plane_ijk + np.array([0, 0, k]))).T
    widths_zyx = steps_of(scan, COARSE_MM)[::-1] // 2 * 2 + 1
    return Volume(
        smoothed_at(scan.array_zyx, points_zyx.reshape(3, -1), widths_zyx, CLIP_HU).reshape(shape_zyx), ijk_to_lps
    )


@dataclass(frozen=True)
class Alignment:
    """`located` holds each point's place in the other scan, `whole` the affine part, `agreement` the correlation.

    `vessel_match` is near 0 unless the two show the same lungs at the same places.
    """

    located: list[Array]
    whole: Array
    agreement: float
    vessel_match: float

    @property
    def holds(self) -> bool:
        """If not, the places mean nothing, and nor does a missing partner."""
        return self.agreement >= MIN_AGREEMENT and self.vessel_match >= MIN_VESSEL_MATCH


@dataclass(frozen=True)
class _WholeChest:
    """The affine transform, in ITK's terms, and how well it fits."""

    centre: tuple[float, ...]
    parameters: tuple[float, ...]
    agreement: float

    def transform(self) -> Any:
        whole: Any = sitk.AffineTransform(3)
        whole.SetCenter(self.centre)
        whole.SetParameters(self.parameters)
        return whole

    def matrix(self) -> Array:
        whole = self.transform()
        return affine(np.reshape(whole.GetMatrix(), (3, 3)), np.array(whole.TransformPoint((0.0, 0.0, 0.0))))


class Registration:
    """From `scan` to `other`, which are both coarse. It does each piece of work once, when that is first needed.

    An affine transform aligns the chests; a shift found round each point then follows the breath.
    """

    def __init__(self, scan: Volume, other: Volume) -> None:
        self.scan, self.other = scan, other
        self._places: dict[tuple[float, ...], Array] = {}

    def locate(self, points_lps: Sequence[Array]) -> Alignment:
        """Where each point of `scan` lies in `other`."""
        for point in points_lps:
            if tuple(point) not in self._places:
                self._places[tuple(point)] = self._place_of(point)
        located = [self._places[tuple(point)] for point in points_lps]
        return Alignment(located, self._chest.matrix(), self._chest.agreement, self._vessel_match)

    @cached_property
    def _chest(self) -> _WholeChest:
        fixed, moving = to_sitk(self.scan), to_sitk(self.other)
        whole: Any = sitk.AffineTransform(3)
        centre = _lung_centre(self.scan)
        whole.SetCenter(centre.tolist())
        whole.SetTranslation((_lung_centre(self.other) - centre).tolist())
        shift = sitk.TranslationTransform(3)
        _register(fixed, moving, shift, whole, (4, 2))
        whole.SetTranslation(np.add(whole.GetTranslation(), shift.GetOffset()).tolist())
        start = whole.GetParameters()
        agreement = _register(fixed, moving, whole, None, (4, 2))
        if agreement < MIN_AGREEMENT:
            # On a short scan, a long first step can throw the search off a start that was nearly right.
            whole.SetParameters(start)
            agreement = _register(fixed, moving, whole, None, (4, 2), CAREFUL_STEP)
        return _WholeChest(whole.GetCenter(), whole.GetParameters(), agreement)

    @cached_property
    def _vessel_match(self) -> float:
        return vessel_match(self.scan, self.other, self._chest.matrix())

    def _place_of(self, point: Array) -> Array:
        whole, shift = self._chest.transform(), sitk.TranslationTransform(3)
        expected = np.array(whole.TransformPoint(point.tolist()))
        cubes = _cube(self.scan, point, LOCAL_MM), _cube(self.other, expected, LOCAL_MM + MAX_LOCAL_SHIFT_MM)
        _register(*cubes, shift, whole, (1, 1))
        offset = np.array(shift.GetOffset())
        moved = point + offset if np.linalg.norm(offset) <= MAX_LOCAL_SHIFT_MM else point
        return np.array(whole.TransformPoint(moved.tolist()))


def locate(points_lps: Sequence[Array], scan: Volume, other: Volume) -> Alignment:
    """`Registration.locate`, for two scans that are aligned only once."""
    return Registration(scan, other).locate(points_lps)


def _cube(scan: Volume, centre_lps: Array, reach_mm: float) -> Any:
    middle, reach = np.rint(scan.to_ijk(centre_lps)).clip(0, scan.size_ijk - 1).astype(int), int(reach_mm / COARSE_MM)
    return to_sitk(scan.crop(tuple(slice(max(0, at - reach), at + reach + 1) for at in middle[::-1])))


def _lung_centre(scan: Volume) -> Array:
    """Scans differ in how much belly they hold, so the start is the centre of the air inside the body."""
    lung = enclosed_air(scan.array_zyx > LUNG_BELOW_HU)
    weights = lung if lung.mean() > MIN_ENCLOSED_SHARE else np.ones(lung.shape)
    return scan.to_lps(np.array(ndimage.center_of_mass(weights))[::-1])


def _register(
    fixed: Any, moving: Any, transform: Any, then: Any, shrinking: tuple[int, ...], first_step: float = FIRST_STEP
) -> float:
    """Optimise `transform` in place, with `then` applied after it. Returns the correlation, or 0 on failure."""
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(first_step, 0.02, 120, gradientMagnitudeTolerance=1e-10)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([min(factor, max(1, min(fixed.GetSize()) // 4)) for factor in shrinking])
    method.SetSmoothingSigmasPerLevel([COARSE_MM * factor / 2 * (2 - level) for level, factor in enumerate(shrinking)])
    # One thread sums in one order, so the result is always the same.
    method.SetNumberOfThreads(1)
    method.SetNumberOfWorkUnits(1)
    if then is not None:
        method.SetMovingInitialTransform(then)
    method.SetInitialTransform(transform, inPlace=True)
    try:
        with _without_itk_warnings():
            method.Execute(fixed, moving)
    except RuntimeError:
        return 0.0
    return float(np.sqrt(max(0.0, -method.GetMetricValue())))


@shared
@contextmanager
def _without_itk_warnings() -> Iterator[None]:
    """ITK warns whenever a trial step leaves the image; the correlation tells whether it succeeded."""
    was_warning = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(was_warning)
