"""A smoothed scan's values at scattered points, without a smoothed copy of the scan.

The scan is read a slab at a time, and only the slices and rows next to a point are smoothed. The values are those of
SciPy's `uniform_filter` in single precision, and then of its linear `map_coordinates`.
"""

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.volume import Array

SLAB_SLICES = 16


def smoothed_at(hu_zyx: Array, points_zyx: Array, widths_zyx: Array, clip_hu: tuple[int, int]) -> Array:
    """At each point, the mean of the clipped HU in a box of odd widths. `points_zyx` has a row for each axis.

    What lies outside the scan, or is not a number, has the lower of `clip_hu`.
    """
    slice_count, row_count, _ = hu_zyx.shape
    slice_windows, row_windows = _windows(slice_count, widths_zyx[0]), _windows(row_count, widths_zyx[1])
    slabs = _voxel_below(points_zyx[0], slice_count) // SLAB_SLICES
    by_slab = np.split(np.argsort(slabs, kind="stable"), np.cumsum(np.bincount(slabs)))
    values = np.empty(len(slabs), np.float32)
    for chosen in filter(len, by_slab):
        ks, js, columns = points_zyx.take(chosen, axis=1)
        (slices, ks), (rows, js) = _among_neighbours(ks, slice_count), _among_neighbours(js, row_count)
        smooth = _smoothed_rows(hu_zyx, slice_windows[slices], row_windows[rows], clip_hu)
        smooth = ndimage.uniform_filter1d(smooth, widths_zyx[2])
        values[chosen] = ndimage.map_coordinates(
            smooth, [ks, js, columns], order=1, mode="grid-constant", cval=clip_hu[0]
        )
    return values


def _windows(size: int, width: int) -> Array:
    """A row for each voxel along an axis, with the voxels whose mean it takes. They are mirrored at the ends."""
    return np.asarray(np.pad(np.arange(size), width // 2, "symmetric")[np.arange(size)[:, None] + np.arange(width)])


def _voxel_below(places: Array, size: int) -> Array:
    return np.asarray(places.clip(0, size - 1), int)


def _among_neighbours(places: Array, size: int) -> tuple[Array, Array]:
    """Along one axis: the voxels on either side of any of the places, and the places once all others are left out."""
    below = _voxel_below(places, size)
    is_used = np.zeros(size + 1, bool)
    is_used[below] = is_used[below + 1] = True
    return np.flatnonzero(is_used[:size]), places - np.cumsum(~is_used)[below]


def _smoothed_rows(hu_zyx: Array, slice_windows: Array, row_windows: Array, clip_hu: tuple[int, int]) -> Array:
    """A slice for each of the first windows, with a row for each of the second."""
    first, last = int(slice_windows.min()), int(slice_windows.max())
    slab = np.nan_to_num(hu_zyx[first : last + 1], nan=clip_hu[0], posinf=clip_hu[0]).clip(*clip_hu)
    return np.stack([_mean(_mean(slab[window])[row_windows.T]) for window in slice_windows - first])


def _mean(layers: Array) -> Array:
    return np.asarray(layers.astype(np.float32, copy=False).mean(axis=0, dtype=float), np.float32)
