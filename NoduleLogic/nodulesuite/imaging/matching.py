"""Finding a nodule's place on another scan more exactly than `registration` can on its coarse images."""

import numpy as np
from scipy import fft, ndimage

from nodulesuite.imaging.registration import CLIP_HU
from nodulesuite.imaging.volume import Array, Volume, all_ijk

# Half the side of the cube that is matched, and how far it may move along each axis, in steps of 1 mm.
PATTERN_MM, SEARCH_MM = 14, 7


def best_match(scan: Volume, point_lps: Array, other: Volume, expected_lps: Array) -> Array:
    """The place near `expected_lps` where `other` differs least from the cube round the point of `scan`.

    The cube holds vessels too, so it finds the place even of a nodule that has gone.
    """
    pattern, field = _cube(scan, point_lps, PATTERN_MM), _cube(other, expected_lps, PATTERN_MM + SEARCH_MM)
    squared_differences = _correlated(field**2, np.ones_like(pattern)) - 2 * _correlated(field, pattern)
    best_zyx = np.unravel_index(squared_differences.argmin(), squared_differences.shape)
    return np.asarray(expected_lps + np.array(best_zyx[::-1]) - SEARCH_MM)


def _cube(scan: Volume, centre_lps: Array, reach_mm: int) -> Array:
    shape = (2 * reach_mm + 1,) * 3
    ijk = scan.to_ijk(centre_lps + all_ijk(shape) - reach_mm)
    hu = ndimage.map_coordinates(scan.array_zyx, ijk.T[::-1], float, order=1, mode="nearest")
    # Smoothing hides differences of kernel and noise.
    return np.asarray(ndimage.gaussian_filter(np.nan_to_num(hu, nan=CLIP_HU[0]).clip(*CLIP_HU).reshape(shape), 1.0))


def _correlated(field: Array, pattern: Array) -> Array:
    """The sum of products for each place at which the pattern lies wholly in the field."""
    sums = fft.irfftn(fft.rfftn(field) * fft.rfftn(pattern, field.shape).conj(), field.shape)
    return np.asarray(sums[(slice(2 * SEARCH_MM + 1),) * 3])
