"""Distances to a mask, where a whole distance transform would be more than is asked for.

Each gives just what `scipy.ndimage.distance_transform_edt` would: distances run between the centres of voxels.
"""

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.volume import Array


def within(marked_zyx: Array, radius_mm: float, spacing_zyx: Array) -> Array:
    """The voxels that lie at most `radius_mm` from a marked one.

    A ball is a bundle of rows. So the marks are spread along x, voxel by voxel, and each result is laid down at the
    places of the ball's rows that are just that long.
    """
    reach_z, reach_y, reach_x = np.minimum(radius_mm // spacing_zyx + 1, marked_zyx.shape).astype(int)
    z, y, x = np.ogrid[-reach_z : reach_z + 1, -reach_y : reach_y + 1, : reach_x + 1]
    lengths_mm = np.sqrt((z * spacing_zyx[0]) ** 2 + (y * spacing_zyx[1]) ** 2 + (x * spacing_zyx[2]) ** 2)
    half_widths = (lengths_mm <= radius_mm).sum(axis=2) - 1

    # Flattened, every move is one plain shift. The blank margins keep a mark from wrapping into the next row or slice.
    depth, height, width = marked_zyx.shape
    padded = np.zeros((depth + 2 * reach_z + 2, height + reach_y, width + reach_x), bool)
    padded[reach_z + 1 : reach_z + 1 + depth, :height, :width] = marked_zyx
    _, rows, columns = padded.shape
    starts = (((z + reach_z + 1) * rows + y) * columns)[..., 0]
    marks, spread, found = padded.ravel(), padded.flatten(), np.zeros(depth * rows * columns, bool)
    for half_width in range(half_widths.max() + 1):
        if half_width:
            spread[half_width:] |= marks[:-half_width]
            spread[:-half_width] |= marks[half_width:]
        for start in starts[half_widths == half_width].tolist():
            found |= spread[start : start + len(found)]
    return found.reshape(depth, rows, columns)[:, :height, :width]


def deeper_than(marked_zyx: Array, depth_mm: float, spacing_zyx: Array) -> Array:
    """The marked voxels that lie more than `depth_mm` from any other. Nothing is marked beyond the array."""
    return ~within(~_framed(marked_zyx), depth_mm, spacing_zyx)[1:-1, 1:-1, 1:-1]


def greatest_depth_mm(marked_zyx: Array, spacing_zyx: Array, *, up_to_mm: float) -> float:
    """How deep the deepest marked voxel lies, or `up_to_mm` if that is less."""
    if deeper_than(marked_zyx, up_to_mm, spacing_zyx).any():
        return up_to_mm
    framed = _framed(marked_zyx)
    return float(depths_mm(framed, spacing_zyx, at=framed).max(initial=0))


def depths_mm(marked_zyx: Array, spacing_zyx: Array, *, at: Array) -> Array:
    """For each voxel of the mask `at`, in the array's order, how far it lies from the nearest unmarked voxel."""
    nearest = ndimage.distance_transform_edt(marked_zyx, spacing_zyx, return_distances=False, return_indices=True)
    axes = zip(nearest, np.nonzero(at), spacing_zyx, strict=True)
    return np.asarray(np.sqrt(sum(((theirs[at] - own) * step_mm) ** 2 for theirs, own, step_mm in axes)))


def _framed(marked_zyx: Array) -> Array:
    framed = np.zeros([size + 2 for size in marked_zyx.shape], bool)
    framed[1:-1, 1:-1, 1:-1] = marked_zyx
    return framed
