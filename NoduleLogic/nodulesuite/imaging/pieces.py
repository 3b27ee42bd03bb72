"""The connected pieces of a mask, and which of them lie together."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.volume import Array, grown

NEIGHBOURS_26 = np.ones((3, 3, 3), bool)
# The four that share an edge with a pixel on its slice.
NEIGHBOURS_4 = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
# Pieces lie together if the gap between them is at most this wide, or one voxel. This joins every LIDC consensus.
MAX_GAP_MM = 4.0
# A piece with fewer voxels is a speck. It joins a piece beside it but not another speck, so a trail leads nowhere.
SPECK_BELOW_VOXELS = 5


@dataclass(frozen=True)
class Pieces:
    """`numbers_zyx` counts the 26-connected pieces from 1, and piece n has ``sizes[n - 1]`` voxels."""

    numbers_zyx: Array
    sizes: Array
    spacing_mm: Array

    @classmethod
    def of(cls, mask_zyx: Array, spacing_mm: Array) -> "Pieces":
        numbers_zyx, _ = ndimage.label(mask_zyx, NEIGHBOURS_26)
        return cls(numbers_zyx, np.bincount(numbers_zyx[numbers_zyx > 0])[1:], spacing_mm)

    def groups_zyx(self) -> Array:
        """The mask with one number for all pieces that lie together, counted from 1 in the order of the pieces."""
        if len(self.sizes) <= 1:
            return self.numbers_zyx
        groups = np.arange(len(self.sizes) + 1, dtype=np.int32)
        is_speck = np.append(False, self.sizes < SPECK_BELOW_VOXELS)
        largest = self.sizes.argmax() + 1
        reach_ijk = np.ceil(MAX_GAP_MM / self.spacing_mm) + 2
        for number, box in enumerate(ndimage.find_objects(self.numbers_zyx), 1):
            # Whatever lies near the largest piece finds it, which is quicker than searching round it.
            if number == largest:
                continue
            around = self.numbers_zyx[grown(box, reach_ijk, self.numbers_zyx.shape)]
            piece = around == number
            is_near = gaps_mm(piece, self.spacing_mm) <= MAX_GAP_MM
            is_near |= ndimage.binary_dilation(piece, NEIGHBOURS_26, iterations=2)
            others = np.unique(around[is_near & (around > 0)])
            if is_speck[number]:
                others = others[~is_speck[others]]
            joined = groups[[number, *others]]
            groups[np.isin(groups, joined)] = joined.min()
        return np.asarray(np.unique(groups, return_inverse=True)[1].astype(np.int32)[self.numbers_zyx])

    def body_zyx(self) -> Array:
        """The largest group of pieces that lie together."""
        groups_zyx = self.groups_zyx()
        return np.asarray(groups_zyx == np.bincount(groups_zyx[groups_zyx > 0]).argmax())


def without_holes(mask_zyx: Array) -> Array:
    """The mask with all that it encloses on each slice."""
    depth, height, width = mask_zyx.shape
    is_open = np.ones((depth, height + 2, width + 2), bool)
    is_open[:, 1:-1, 1:-1] = ~mask_zyx
    numbers, _ = ndimage.label(is_open, NEIGHBOURS_4)
    return np.asarray(numbers[:, 1:-1, 1:-1] != numbers[:, :1, :1])


def gaps_mm(mask_zyx: Array, spacing_mm: Array) -> Array:
    """The width of the gap between each voxel and the mask: 0 for one that touches it."""
    touching = ndimage.binary_dilation(mask_zyx, NEIGHBOURS_26)
    return np.asarray(ndimage.distance_transform_edt(~touching, spacing_mm[::-1]).round(4))
