import numpy as np
import pytest
from scipy import ndimage

from nodulesuite.imaging.distances import deeper_than, depths_mm, greatest_depth_mm, within

# In the first two, many distances equal a radius exactly.
SPACINGS_ZYX = [(1, 1, 1), (2.5, 0.5, 0.5), (0.4, 0.7, 1.3), (0.1, 0.1, 0.1)]


def blobs(seed, shape):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 2)
    return noise > np.median(noise)


@pytest.mark.parametrize("shape", [(12, 17, 15), (1, 9, 14), (6, 7, 1)])
@pytest.mark.parametrize("seed", range(len(SPACINGS_ZYX)))
def test_each_equals_a_whole_distance_transform(seed, shape):
    marked, spacing = blobs(seed, shape), np.array(SPACINGS_ZYX[seed], np.float32).astype(float)
    away = ndimage.distance_transform_edt(~marked, spacing)
    depth = ndimage.distance_transform_edt(np.pad(marked, 1), spacing)[1:-1, 1:-1, 1:-1]
    for mm in (0, 0.5, 1, 1.8, 2.5, 3, 40):
        assert np.array_equal(within(marked, mm, spacing), away <= mm)
        assert np.array_equal(deeper_than(marked, mm, spacing), depth > mm)
        assert greatest_depth_mm(marked, spacing, up_to_mm=mm) == min(mm, depth.max())
    some = blobs(seed + 10, shape)
    assert np.array_equal(depths_mm(~marked, spacing, at=some), away[some])
