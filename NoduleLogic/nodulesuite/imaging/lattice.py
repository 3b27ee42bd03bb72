"""The grid on which outlines that were made on a scan can be saved without moving a voxel."""

from collections.abc import Sequence

import numpy as np

from nodulesuite.imaging.volume import Array, Volume, grown

TOLERANCE_VOXELS = 0.1


def grid_holding(scan: Volume, masks: Sequence[Volume]) -> Volume | None:
    """The scan or, where its slices are uneven, one of its stacks. None if no one of those holds all the masks."""
    return next((grid for grid in (scan, *scan.stacks) if all(_is_crop_of(grid, mask) for mask in masks)), None)


def with_room(mask: Volume, scan: Volume, room_mm: float) -> Volume:
    """The mask with empty voxels round it, as far as the scan reaches. Slicer paints only within a file's extent."""
    if (grid := grid_holding(scan, [mask])) is None:
        return mask
    ijk = np.rint(_corner_voxels(grid, mask)).astype(int)
    box = tuple(slice(int(axis.min()), int(axis.max()) + 1) for axis in ijk.T[::-1])
    room = grid.crop(grown(box, np.ceil(room_mm / grid.spacing_mm), grid.array_zyx.shape))
    return Volume(mask.sampled_on(room), room.ijk_to_lps)


def _is_crop_of(grid: Volume, mask: Volume) -> bool:
    ijk = _corner_voxels(grid, mask)
    has_same_step = np.allclose(np.sort(np.ptp(ijk, axis=0)), np.sort(mask.size_ijk - 1), atol=2 * TOLERANCE_VOXELS)
    return bool(has_same_step and grid.contains(ijk).all() and np.abs(ijk - np.rint(ijk)).max() <= TOLERANCE_VOXELS)


def _corner_voxels(grid: Volume, mask: Volume) -> Array:
    """Where on the grid the centres of the mask's eight corner voxels lie."""
    return grid.to_ijk(mask.to_lps(mask.corners_ijk().clip(0, mask.size_ijk - 1)))
