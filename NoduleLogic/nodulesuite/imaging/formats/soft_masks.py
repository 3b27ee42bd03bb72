"""Telling a soft mask in whole numbers, such as probabilities to 255 or readers' votes, from a label map."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.admission import MAX_EXTENT_MM
from nodulesuite.imaging.pieces import NEIGHBOURS_26
from nodulesuite.imaging.volume import Array, Volume, bounding_box, grown, marked_by_slab

# A mask is soft if it has this many voxels on a slope for each voxel on its surface.
SOFT_FROM_SLOPES = 0.3
# Label maps count from 1, and soft masks run to 100 or 255.
SOFT_TOP_FROM = 100
SAMPLED_VOXELS = 200_000
# In a crop, an organ fills this share of the image's sides, and is this much wider than what it holds.
ORGAN_SHARE_OF_SIDES, ORGAN_WIDER_MM = 0.1, 15.0
# Where readers disagree, the values below the top lie in at least this many shreds each, on average.
SHREDS_FROM = 2.5
MAX_READERS = 10


def is_soft(labels: Volume, masks: dict[int, Volume]) -> bool:
    """`masks` holds each value's tight mask, in rising order. `labels` has a rim of background where the file has."""
    lowest = min(masks)
    if _is_organ(labels, lowest, masks[lowest]):
        labels = replace(labels, array_zyx=np.where(labels.array_zyx == lowest, 0, labels.array_zyx))
        labels = labels.crop(grown(bounding_box(labels.array_zyx), np.ones(3), labels.array_zyx.shape))
        masks = {value: mask for value, mask in masks.items() if value != lowest}
    if len(masks) < 2:
        return False
    return _has_slopes(labels.array_zyx, max(masks)) or _has_terraces(list(masks.values())) or _are_votes(masks)


def _is_organ(labels: Volume, value: int, mask: Volume) -> bool:
    """Whether the value marks something like the lung, in which the others lie."""
    extents_mm = mask.size_ijk * mask.spacing_mm
    array = labels.array_zyx
    sides = np.concatenate([np.moveaxis(array, axis, 0)[[0, -1]].ravel() for axis in range(3)])
    if np.mean(sides == value) < ORGAN_SHARE_OF_SIDES:
        return False
    others = labels.crop(bounding_box(array > value))
    return bool(np.median(extents_mm - others.size_ijk * others.spacing_mm) >= ORGAN_WIDER_MM)


def _are_votes(masks: dict[int, Volume]) -> bool:
    """Whether three or more values in even steps from 0 make up one lump, with the lower ones in shreds.

    Nodules that touch are each in one piece.
    """
    values = np.array(list(masks))
    step = values[-1] / len(values)
    if not 3 <= len(values) <= MAX_READERS or np.abs(values - step * np.arange(1, len(values) + 1)).max() >= 1:
        return False
    *lower, top = masks.values()
    if any((mask.size_ijk * mask.spacing_mm).max() > MAX_EXTENT_MM for mask in masks.values()):
        return False
    if not all(_boxes_meet(mask, top) for mask in lower):
        return False
    return bool(np.mean([ndimage.label(mask.array_zyx)[1] for mask in lower]) >= SHREDS_FROM)


def _boxes_meet(one: Volume, other: Volume) -> bool:
    edges = other.to_ijk(one.to_lps(one.corners_ijk())) + 0.5
    return bool(np.all((edges.max(axis=0) > -0.5) & (edges.min(axis=0) < other.size_ijk + 0.5)))


def _has_terraces(masks: list[Volume]) -> bool:
    """Whether three or more values, in rising order, each lie within the last, and the first is no organ."""
    if len(masks) < 3 or (masks[0].size_ijk * masks[0].spacing_mm).max() > MAX_EXTENT_MM:
        return False
    return all(
        outer.contains(outer.to_ijk(inner.to_lps(inner.corners_ijk()))).all() for outer, inner in pairwise(masks)
    )


def _has_slopes(labels_zyx: Array, top: int) -> bool:
    """A voxel is on a slope if it lies between a lower and a higher value. Labels, even touching ones, have few."""
    marked = np.concatenate([np.ravel_multi_index(zyx, labels_zyx.shape) for zyx in marked_by_slab(labels_zyx)])
    zyx = np.array(np.unravel_index(marked[:: len(marked) // SAMPLED_VOXELS + 1], labels_zyx.shape))
    last_zyx = np.array(labels_zyx.shape)[:, None] - 1
    values = labels_zyx[tuple(zyx)]
    on_slope, on_surface = np.zeros((2, len(values)), bool)
    for step in np.eye(3, dtype=int)[:, :, None]:
        sides = [labels_zyx[tuple(np.clip(zyx + sign * step, 0, last_zyx))] for sign in (-1, 1)]
        lower, higher = np.minimum(*sides), np.maximum(*sides)
        on_slope |= (lower < values) & (values < higher)
        on_surface |= lower == 0
    if on_slope.sum() <= SOFT_FROM_SLOPES * on_surface.sum():
        return False
    # One thin label round another is how a part-solid nodule is drawn, unless it is halfway up a soft mask's scale.
    levels = np.unique(values[on_slope])
    if len(levels) == 1:
        return top >= SOFT_TOP_FROM and abs(float(levels[0]) - top / 2) <= 1
    # Several such nodules have a level each, and a soft mask has several in one lump.
    lumps = ndimage.label(labels_zyx != 0, NEIGHBOURS_26)[0][tuple(zyx[:, on_slope])]
    return len(np.unique(np.column_stack([lumps, values[on_slope]]), axis=0)) > len(np.unique(lumps))
