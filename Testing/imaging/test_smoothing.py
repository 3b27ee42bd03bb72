"""The oracle smooths the whole scan with SciPy, and then samples it."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest
from scipy import ndimage

from nodulesuite.imaging.lazy_voxels import LazyVoxels
from nodulesuite.imaging.registration import CLIP_HU, coarse
from nodulesuite.imaging.smoothing import smoothed_at
from nodulesuite.imaging.volume import Volume


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape_zyx", "widths_zyx"), [((70, 41, 37), (7, 5, 3)), ((33, 20, 20), (1, 1, 1)), ((1, 3, 30), (5, 9, 5))]
)
@pytest.mark.parametrize("count", [4, 2000])
def test_the_values_are_those_of_the_whole_smoothed_scan(dtype, shape_zyx, widths_zyx, count):
    random = np.random.default_rng(count)
    hu = random.uniform(0 if dtype is np.uint16 else -1300, 500, shape_zyx).astype(dtype)
    if hu.dtype.kind == "f":
        hu.flat[::7], hu.flat[::11], hu.flat[::13] = np.nan, np.inf, -np.inf
    points = random.uniform(-2, np.add(shape_zyx, 1), (count, 3))
    points[::3] = points[::3].round()
    known = np.nan_to_num(hu, nan=CLIP_HU[0], posinf=CLIP_HU[0]).clip(*CLIP_HU)
    smooth = ndimage.uniform_filter(known.astype(np.float32), widths_zyx)
    expected = ndimage.map_coordinates(smooth, points.T, order=1, mode="grid-constant", cval=CLIP_HU[0])
    assert np.array_equal(smoothed_at(hu, points.T, np.array(widths_zyx), CLIP_HU), expected)


def test_the_coarse_copy_reads_each_slice_once_and_makes_no_copy_of_the_scan():
    hu, reads = np.zeros((400, 128, 128), np.int16), Counter()

    def read(k):
        reads[k] += 1
        return hu[k]

    tracemalloc.start()
    try:
        coarse(Volume(LazyVoxels.of(read, hu.shape), np.diag([0.6, 0.6, -0.6, 1])))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert set(reads.values()) == {1}
    assert peak < hu.nbytes / 2
