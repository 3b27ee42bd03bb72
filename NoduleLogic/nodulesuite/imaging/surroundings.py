"""How the tissue inside an outline goes on outside it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.distances import depths_mm, within
from nodulesuite.imaging.nodule import NEIGHBOURHOOD, Nodule
from nodulesuite.imaging.pieces import NEIGHBOURS_26
from nodulesuite.imaging.tissue import SOFT_TISSUE_HU, Levels, levels_of, smoothed_hu, trimmed
from nodulesuite.imaging.variations import AIR_HU
from nodulesuite.imaging.volume import Array, grown

# Rays leave the lesion's centre, and are followed this far beyond the outline.
RAY_STEP_MM, RAY_REACH_MM = 0.5, 9.0
# If this share of the ring round a slice's outline is dense, the next slice shows a wall and not more lesion.
RING_MM, WALL_FROM_SHARE = (3, 6), 0.6
# Branches are measured in a shell this far from the outline, clear of the lesion's own rim.
SHELL_MM = (1.5, 3.5)


def share_of(marked: Array) -> float:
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
class SliceEnds:
    """`flatness` is the outline's width over its height. The others are areas, as shares of its largest slice.

    `covered` is dense tissue over and under it together; `most_lesion` is that at one end, where it is no wall.
    """

    flatness: float
    covered: float
    most_lesion: float


@dataclass(frozen=True)
class Surroundings:
    """A nodule with its smoothed image, and the part of its outline that is lesion."""

    nodule: Nodule
    smooth_hu: Array
    lesion_zyx: Array
    levels: Levels

    @classmethod
    def of(cls, nodule: Nodule) -> "Surroundings":
        margin_ijk = NEIGHBOURHOOD.in_voxels(nodule.hu.spacing_mm)
        near, box = nodule.with_margin(margin_ijk), grown(nodule.box_zyx, margin_ijk, nodule.mask_zyx.shape)
        return cls(near, smoothed_hu(near), trimmed(nodule).mask_zyx[box], levels_of(nodule))

    @property
    def spacing_zyx(self) -> Array:
        return self.nodule.hu.spacing_mm[::-1]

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
        steps = np.cumprod(imaged & (values >= self.levels.dense_from_hu), axis=1).sum(axis=1)
        ends = steps < imaged.sum(axis=1)
        judged = imaged[:, round(1 / RAY_STEP_MM)]
        return steps[judged] * RAY_STEP_MM, ends[judged]

    def ends(self) -> SliceEnds:
        """What the slices just above and below the outline show, as far as the image has them."""
        dense, mask_zyx = self.smooth_hu >= self.levels.dense_from_hu, self.nodule.mask_zyx
        held = dense & mask_zyx
        largest = max(int(held.sum(axis=(1, 2)).max()), 1)
        first, stop = self.nodule.box_zyx[0].start, self.nodule.box_zyx[0].stop
        covered, by_lesion = 0.0, 0.0
        for end, beside in ((first, first - 1), (stop - 1, stop)):
            if 0 <= beside < len(dense):
                share = np.count_nonzero(held[end] & dense[beside]) / largest
                away_mm = ndimage.distance_transform_edt(~mask_zyx[end], self.spacing_zyx[1:])
                ring = dense[beside][(away_mm > RING_MM[0]) & (away_mm <= RING_MM[1])]
                covered += share
                by_lesion = max(by_lesion, share) if share_of(ring) < WALL_FROM_SHARE else by_lesion
        width_mm, height_mm = np.sqrt(largest * self.spacing_zyx[1:].prod()), (stop - first) * self.spacing_zyx[0]
        return SliceEnds(float(width_mm / height_mm), covered, by_lesion)

    def branching(self) -> tuple[float, float]:
        """The lesion's length, and the calibre of the second thickest thing that leaves it, over its own calibre.

        Both are 0 for a lesion fainter than soft tissue, which no vessel of any size is, and for one with fewer than
        two branches.
        """
        dense, mask_zyx = self.smooth_hu >= self.levels.dense_from_hu, self.nodule.mask_zyx
        held = dense & mask_zyx
        if self.levels.lesion_hu <= SOFT_TISSUE_HU or not held.any():
            return 0.0, 0.0
        outer_mm = max(SHELL_MM[1], SHELL_MM[0] + self.spacing_zyx.max()) + 1e-3
        shell = within(mask_zyx, outer_mm, self.spacing_zyx) & ~within(mask_zyx, SHELL_MM[0], self.spacing_zyx)
        leaving = shell & ndimage.binary_propagation(held, NEIGHBOURS_26, dense)
        branches, count = ndimage.label(leaving, NEIGHBOURS_26)
        if count < 2:
            return 0.0, 0.0
        # The held voxels lie on no branch, so they have the number 0.
        measured = held | leaving
        radii_mm = np.zeros(count + 1)
        np.maximum.at(radii_mm, branches[measured], depths_mm(dense, self.spacing_zyx, at=measured))
        own_mm, second_mm = radii_mm[0], np.sort(radii_mm[1:])[-2]
        points_mm = np.argwhere(held) * self.spacing_zyx
        reach_mm = np.linalg.norm(points_mm - points_mm.mean(axis=0), axis=1).max()
        return float(reach_mm / own_mm), float(second_mm / own_mm)

    def tube_likeness(self) -> float:
        """How much better the lesion's core fits dense tissue when moved along one line than when moved any way.

        A piece of vessel fits on both sides. A nodule fits nowhere, or in all the directions of the pleura.
        """
        core_from_hu = min(self.levels.dense_from_hu, np.median(self.smooth_hu[self.lesion_zyx]))
        core = np.argwhere(self.lesion_zyx & (self.smooth_hu >= core_from_hu))
        core = core[:: len(core) // 150 + 1]
        voxel_mm = np.linalg.norm(DIRECTIONS * self.spacing_zyx, axis=1)
        length_mm = np.ptp((core * self.spacing_zyx) @ DIRECTIONS.T, axis=0) + voxel_mm
        shifts = DIRECTIONS * np.clip(0.6 * length_mm, 3, 6)[:, None] / self.spacing_zyx
        moved = np.rint(core[None] + shifts[:, None]).transpose(2, 0, 1)
        outside = ~ndimage.map_coordinates(self.lesion_zyx, moved, order=0)
        dense = ndimage.map_coordinates(self.smooth_hu, moved, order=0, cval=AIR_HU) >= self.levels.dense_from_hu
        fit = (dense & outside).sum(axis=1) / np.maximum(outside.sum(axis=1), 1)
        both_ways = np.minimum.outer(fit, fit)[NEARLY_OPPOSITE].max()
        return float(both_ways - 1.25 * fit.mean())

    def _along_rays(self, centre_zyx: Array, radii_mm: Array) -> Array:
        """Voxel coordinates as axes x directions x radii; `radii_mm` has one row, or one for each direction."""
        return np.asarray(centre_zyx + DIRECTIONS[:, None] * radii_mm[..., None] / self.spacing_zyx).transpose(2, 0, 1)
