"""What a reader points at, and the part of the scan that the outliner needs for it."""

from dataclasses import dataclass, replace

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.imaging.limits import check_scan_grid
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.stacks import stack_round
from nodulesuite.imaging.volume import RAS_TO_LPS, Array, Volume, grown

Point = tuple[float, float, float]

MAX_LOOSENESS = 5
MIN_DIAMETER_MM, MAX_DIAMETER_MM = 2.0, 70.0
# From a click on the rim of a 50 mm mass to the far side of the widest view of that mass.
REACH_MM = 65.0


@dataclass(frozen=True)
class Click:
    """A point in a nodule, in LPS mm. With `to_lps`, the two points are the ends of a diameter across it.

    Each step of `looseness` makes the outline larger, or smaller if it is negative.
    """

    lps: Point
    to_lps: Point | None = None
    looseness: int = 0

    @property
    def centre_lps(self) -> Array:
        return np.asarray(np.mean([self.lps, self.to_lps or self.lps], axis=0))

    @property
    def diameter_mm(self) -> float | None:
        return None if self.to_lps is None else float(np.linalg.norm(np.subtract(self.to_lps, self.lps)))


def region_round(scan: Volume, click: Click) -> Volume:
    """All of the scan that has a say in the outline. Refuses a click that cannot be used on this scan."""
    check_scan_grid(scan)
    _check(scan, click)
    centre = click.centre_lps[None]
    even = stack_round(scan, centre, Margin())
    ijk = np.rint(even.to_ijk(centre))
    voxels_a_mm = np.linalg.norm(np.linalg.inv(even.jacobians(ijk)[0]), axis=1)
    box = tuple(slice(int(index), int(index) + 1) for index in ijk[0, ::-1])
    region = even.crop(grown(box, np.ceil(REACH_MM * voxels_a_mm + 1e-3), even.array_zyx.shape))
    return replace(region, stacks=(), slices_lps=None)


def _check(scan: Volume, click: Click) -> None:
    if not np.isfinite([click.lps, click.to_lps or click.lps]).all():
        raise InputError("A point's coordinates must be three finite numbers, in LPS millimetres.")
    if abs(click.looseness) > MAX_LOOSENESS:
        raise InputError(f"An outline can be made at most {MAX_LOOSENESS} steps tighter or looser. Draw a diameter.")
    if click.diameter_mm is not None and not MIN_DIAMETER_MM <= click.diameter_mm <= MAX_DIAMETER_MM:
        raise InputError(
            f"The diameter is {click.diameter_mm:.1f} mm long; it must be {MIN_DIAMETER_MM:g} to {MAX_DIAMETER_MM:g} "
            "mm. Draw it from one edge of the nodule to the other."
        )
    point = click.centre_lps
    if holds(scan, point):
        return
    corners = scan.to_lps(scan.corners_ijk())
    spans = ", ".join(
        f"{axis} {along.min():.0f} to {along.max():.0f}" for axis, along in zip("xyz", corners.T, strict=True)
    )
    as_ras = RAS_TO_LPS[:3, :3] @ point
    remedy = "Give the point in LPS millimetres, not in voxels, and check that it belongs to this scan."
    if holds(scan, as_ras):
        remedy = f"It would fit as RAS, which Slicer shows: if it is, negate x and y, to {_text(as_ras)}."
    raise InputError(f"The point {_text(point)} lies outside the scan, which in LPS mm spans {spans}. {remedy}")


def holds(scan: Volume, lps: Array) -> bool:
    return bool(scan.contains(scan.to_ijk(lps[None]))[0])


def _text(point: Array) -> str:
    return "(" + ", ".join(f"{value + 0:.1f}" for value in point) + ")"
