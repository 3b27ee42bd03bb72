"""Checking an outline against the image: does it hold one lesion in or against the lung, all of it and little else?

The limits are set so that over 99% of LIDC-IDRI's consensus outlines pass. docs/outlines.md explains them.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from NoduleLogic.imaging.nodule import NEIGHBOURHOOD, Nodule
from NoduleLogic.imaging.tissue import Levels, levels_of, smoothed_hu, trimmed
from NoduleLogic.imaging.variations import AIR_HU, IN_PLANE_NEIGHBOURS
from NoduleLogic.imaging.volume import Array

OK, TOO_WIDE, INCOMPLETE, NO_LESION = "ok", "too wide", "incomplete", "no lung lesion"

# Rays leave the lesion's centre, and are followed this far beyond the outline.
RAY_STEP_MM, RAY_REACH_MM = 0.5, 9.0
SOFT_TISSUE_HU = 50

MAX_LUNG_SHARE = 1 / 3
# A nodule on the pleura has dense tissue in up to about half of all directions.
MAX_DENSE_SHARE = 0.6
# By how far dense tissue goes on beyond the outline before it ends, in mm: the most directions in which it may.
MAX_OVERRUN_SHARES = {1.0: 0.36, 2.0: 0.18}
# An outline this many times wider than tall, with dense tissue over or under this share of it, has missed slices.
MAX_FLATNESS, MAX_COVERED_SHARE = 2.0, 0.3
MAX_TUBE_LIKENESS = 0.25


@dataclass(frozen=True)
class OutlineCheck:
    """`advice` says what is wrong and what to do about it; it is empty if the `finding` is `OK`."""

    finding: str = OK
    advice: str = ""


def check_outline(nodule: Nodule) -> OutlineCheck:
    near = nodule.with_margin(NEIGHBOURHOOD.in_voxels(nodule.hu.spacing_mm))
    found = _Surroundings(near, smoothed_hu(near), trimmed(near).mask_zyx, levels_of(near))
    beyond_mm, ends = found.rays()
    dense_share = _share(beyond_mm >= 1)
    overrun = {mm: _share(ends & (beyond_mm >= mm)) for mm in MAX_OVERRUN_SHARES}
    if dense_share >= MAX_DENSE_SHARE and overrun[1.0] < dense_share / 2:
        return OutlineCheck(
            NO_LESION,
            f"This is not a lesion in or against the lung: tissue as dense surrounds {dense_share:.0%} of it. "
            "Check that the outline belongs to this scan; if it is part of a larger lesion, outline all of that.",
        )
    if dense_share >= MAX_DENSE_SHARE or any(overrun[mm] >= most for mm, most in MAX_OVERRUN_SHARES.items()):
        return OutlineCheck(
            INCOMPLETE,
            f"The lesion continues beyond {overrun[1.0]:.0%} of the outline. Outline all of it, on every slice "
            "that shows it; if it is a vessel, remove the segment.",
        )
    if found.misses_slices():
        return OutlineCheck(
            INCOMPLETE, "The lesion continues above or below the outline. Outline it on every slice that shows it."
        )
    if (lung_share := found.lung_share()) > MAX_LUNG_SHARE:
        return OutlineCheck(
            TOO_WIDE, f"{lung_share:.0%} of the outline is plain lung. Draw it closer to the lesion's edge."
        )
    if found.tube_likeness() > MAX_TUBE_LIKENESS:
        return OutlineCheck(
            NO_LESION,
            "What the outline holds runs on in two opposite directions, as a vessel does. If it is a nodule, "
            "outline all of it, on every slice that shows it.",
        )
    return OutlineCheck()


def _share(marked: Array) -> float:
    return float(marked.mean()) if marked.size else 0.0


def _spread_directions(count: int) -> Array:
    """Unit vectors (z, y, x) spread evenly over the sphere, in opposite pairs."""
    turns = np.arange(count // 2) + 0.5
    height, angle = turns / len(turns), turns * np.pi * (3 - np.sqrt(5))
    radius = np.sqrt(1 - height**2)
    half = np.column_stack([height, radius * np.cos(angle), radius * np.sin(angle)])
    return np.vstack([half, -half])


DIRECTIONS = _spread_directions(160)
# A vessel may bend by about 35 degrees.
NEARLY_OPPOSITE = DIRECTIONS @ DIRECTIONS.T < -0.8


@dataclass(frozen=True)
class _Surroundings:
    """A nodule with its smoothed image, and the part of its outline that is lesion."""

    nodule: Nodule
    smooth_hu: Array
    lesion_zyx: Array
    levels: Levels

    @property
    def contrast_hu(self) -> float:
        """Calcium does not raise it, or the soft tissue beside it would count as lung."""
        return min(self.levels.lesion_hu, SOFT_TISSUE_HU) - self.levels.lung_hu

    @property
    def dense_from_hu(self) -> float:
        """Clear of the lesion's blurred rim and, for a faint lesion, of the noise."""
        return self.levels.lung_hu + max(0.6 * self.contrast_hu, 120)

    @property
    def spacing_zyx(self) -> Array:
        return self.nodule.hu.spacing_mm[::-1]

    def lung_share(self) -> float:
        """The share of the outline that is hardly denser than the lung round it, cavities apart."""
        plain = self.smooth_hu < self.levels.lung_hu + np.clip(0.2 * self.contrast_hu, 30, 150)
        plain &= ~ndimage.binary_fill_holes(self.lesion_zyx, IN_PLANE_NEIGHBOURS)
        return _share(plain[self.nodule.mask_zyx])

    def rays(self) -> tuple[Array, Array]:
        """For each direction: how far dense tissue goes on beyond the outline, and whether it is seen to end.

        Directions in which the image stops at the outline, as a tight crop does, are left out.
        """
        mask_zyx = self.nodule.mask_zyx
        centre = np.argwhere(self.lesion_zyx).mean(axis=0)
        furthest_mm = np.linalg.norm((np.argwhere(mask_zyx) - centre) * self.spacing_zyx, axis=1).max()
        radii_mm = np.arange(0, furthest_mm + self.spacing_zyx.max(), RAY_STEP_MM)
        inside = ndimage.map_coordinates(mask_zyx, np.rint(self._along_rays(centre, radii_mm[None])), order=0)
        exit_mm = np.where(inside, radii_mm + RAY_STEP_MM, 0).max(axis=1)

        points = self._along_rays(centre, exit_mm[:, None] + np.arange(0, RAY_REACH_MM, RAY_STEP_MM))
        imaged = np.all((points >= -0.5) & (points <= np.reshape(mask_zyx.shape, (3, 1, 1)) - 0.5), axis=0)
        values = ndimage.map_coordinates(self.smooth_hu, points, order=1, mode="nearest")
        steps = np.cumprod(imaged & (values >= self.dense_from_hu), axis=1).sum(axis=1)
        ends = steps < imaged.sum(axis=1)
        judged = imaged[:, round(1 / RAY_STEP_MM)]
        return steps[judged] * RAY_STEP_MM, ends[judged]

    def misses_slices(self) -> bool:
        """Whether the outline is a flat disc, with dense tissue on the slices next to it."""
        dense = self.smooth_hu >= self.dense_from_hu
        held = dense & self.nodule.mask_zyx
        first, stop = self.nodule.box_zyx[0].start, self.nodule.box_zyx[0].stop
        largest = held.sum(axis=(1, 2)).max()
        width_mm, height_mm = np.sqrt(largest * self.spacing_zyx[1:].prod()), (stop - first) * self.spacing_zyx[0]
        ends = [(end, beside) for end, beside in ((first, first - 1), (stop - 1, stop)) if 0 <= beside < len(dense)]
        covered = sum(np.count_nonzero(held[end] & dense[beside]) for end, beside in ends)
        return bool(width_mm > MAX_FLATNESS * height_mm and covered > MAX_COVERED_SHARE * largest)

    def tube_likeness(self) -> float:
        """How much better the lesion's core fits dense tissue when moved along one line than when moved any way.

        A piece of vessel fits on both sides. A nodule fits nowhere, or in all the directions of the pleura.
        """
        core_from_hu = min(self.dense_from_hu, np.median(self.smooth_hu[self.lesion_zyx]))
        core = np.argwhere(self.lesion_zyx & (self.smooth_hu >= core_from_hu))
        core = core[:: len(core) // 150 + 1]
        voxel_mm = np.linalg.norm(DIRECTIONS * self.spacing_zyx, axis=1)
        length_mm = np.ptp((core * self.spacing_zyx) @ DIRECTIONS.T, axis=0) + voxel_mm
        shifts = DIRECTIONS * np.clip(0.6 * length_mm, 3, 6)[:, None] / self.spacing_zyx
        moved = np.rint(core[None] + shifts[:, None]).transpose(2, 0, 1)
        outside = ~ndimage.map_coordinates(self.lesion_zyx, moved, order=0)
        dense = ndimage.map_coordinates(self.smooth_hu, moved, order=0, cval=AIR_HU) >= self.dense_from_hu
        fit = (dense & outside).sum(axis=1) / np.maximum(outside.sum(axis=1), 1)
        both_ways = np.minimum.outer(fit, fit)[NEARLY_OPPOSITE].max()
        return float(both_ways - 1.25 * fit.mean())

    def _along_rays(self, centre_zyx: Array, radii_mm: Array) -> Array:
        """Voxel coordinates as axes x directions x radii; `radii_mm` has one row, or one for each direction."""
        return np.asarray(centre_zyx + DIRECTIONS[:, None] * radii_mm[..., None] / self.spacing_zyx).transpose(2, 0, 1)
