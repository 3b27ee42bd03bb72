"""Finding a nodule's place on another scan more exactly than `registration` can on its coarse images."""

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.correlation import correlated
from nodulesuite.imaging.registration import CLIP_HU
from nodulesuite.imaging.volume import Array, Volume, all_ijk

# Half the side of the cube that is matched, and how far it may move along each axis, in steps of 1 mm.
PATTERN_MM, SEARCH_MM = 14, 7


def best_match(scan: Volume, point_lps: Array, other: Volume, expected_lps: Array) -> Array:
    """The place near `expected_lps` where `other` differs least from the cube round the point of `scan`.

    The cube holds vessels too, so it finds the place even of a nodule that has gone.
    """
    pattern, field = _cube(scan, point_lps, PATTERN_MM), _cube(other, expected_lps, PATTERN_MM + SEARCH_MM)
    squared_differences = correlated(field**2, np.ones_like(pattern)) - 2 * correlated(field, pattern)
    best_zyx = np.unravel_index(squared_differences.argmin(), squared_differences.shape)
    return np.asarray(expected_lps + np.array(best_zyx[::-1]) - SEARCH_MM)


def _cube(scan: Volume, centre_lps: Array, reach_mm: int) -> Array:
    shape = (2 * reach_mm + 1,) * 3
    hu = scan.interpolated(scan.to_ijk(centre_lps + all_ijk(shape) - reach_mm))
    # Smoothing hides differences of kernel and noise.
    return np.asarray(ndimage.gaussian_filter(np.nan_to_num(hu, nan=CLIP_HU[0]).clip(*CLIP_HU).reshape(shape), 1.0))
