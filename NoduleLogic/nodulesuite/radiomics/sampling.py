"""An image's cubic spline at the same few offsets from each of many voxels.

The samples equal those of ``scipy.ndimage.map_coordinates``, which works out the spline's weights anew for each one.
Here each offset has one set of weights, so that all samples are one matrix product.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from nodulesuite.imaging.volume import Array

# Voxels at a time, which bounds the memory. Most nodules fit in one chunk.
CHUNK = 32_768
# Far above the difference that the order of a sum can make, and so small that few samples come within it.
DOUBT = 1e-6


def samples_round(image_zyx: Array, centres_zyx: Array, offsets_zyx: Array) -> Iterator[tuple[Array, Array]]:
    """A chunk of the centres at a time, and their samples in rows. These have the image's type, or are 0 outside it."""
    spline = ndimage.spline_filter(image_zyx, order=3, output=np.float64, mode="constant")
    chunks = (centres_zyx[start : start + CHUNK] for start in range(0, len(centres_zyx), CHUNK))
    if image_zyx.dtype.kind == "f":
        # These samples are not rounded, so scipy's last bit decides whether one ties with its centre.
        for centres in chunks:
            yield centres, _by_scipy(spline, centres[:, None] + offsets_zyx, image_zyx.dtype)
        return
    reach = int(np.ceil(np.abs(offsets_zyx).max())) + 1
    windows = sliding_window_view(np.pad(spline, reach, "reflect"), (2 * reach + 1,) * 3)
    along = _cubic(np.arange(-reach, reach + 1)[:, None, None] - offsets_zyx)
    weights = np.einsum("zo,yo,xo->zyxo", *np.moveaxis(along, -1, 0)).reshape(-1, len(offsets_zyx))
    last_zyx, limits = np.array(image_zyx.shape) - 1, np.iinfo(image_zyx.dtype)
    for centres in chunks:
        exact = windows[tuple(centres.T)].reshape(len(centres), -1) @ weights
        rounded = np.rint(exact)
        samples = rounded.clip(limits.min, limits.max).astype(image_zyx.dtype)
        # Halfway between two whole numbers, the last bit decides too.
        rows, columns = np.nonzero(np.abs(exact - rounded) > 0.5 - DOUBT)
        if rows.size:
            samples[rows, columns] = _by_scipy(spline, centres[rows] + offsets_zyx[columns], image_zyx.dtype)
        at_edge = np.flatnonzero(((centres < reach) | (centres > last_zyx - reach)).any(axis=1))
        points = centres[at_edge, None] + offsets_zyx
        samples[at_edge] *= ((points >= 0) & (points <= last_zyx)).all(axis=2)
        yield centres, samples


def _cubic(distances: Array) -> Array:
    """The cubic B-spline, centred on 0."""
    return np.asarray(((2 - np.abs(distances)).clip(0) ** 3 - 4 * (1 - np.abs(distances)).clip(0) ** 3) / 6)


def _by_scipy(spline: Array, points_zyx: Array, dtype: np.dtype[np.generic]) -> Array:
    return np.asarray(ndimage.map_coordinates(spline, np.moveaxis(points_zyx, -1, 0), dtype, order=3, prefilter=False))
