import numpy as np
import pytest
from scipy import ndimage, signal

from nodulesuite.imaging.correlation import correlated
from nodulesuite.imaging.vessels import enclosed_air


def test_enclosed_air_is_what_filling_each_slices_holes_adds():
    body = np.random.default_rng(0).random((5, 20, 24)) < 0.45
    body[0], body[1] = False, True
    expected = np.stack([ndimage.binary_fill_holes(plane) for plane in body]) & ~body
    assert expected.any()
    assert np.array_equal(enclosed_air(body), expected)


@pytest.mark.parametrize("shape", [(3, 4, 5), (9, 1, 11)])
def test_a_pattern_is_correlated_wherever_it_lies_wholly_in_the_field(shape):
    random = np.random.default_rng(0)
    field, pattern = random.normal(size=(9, 8, 11)), random.normal(size=shape)
    assert correlated(field, pattern) == pytest.approx(signal.correlate(field, pattern, "valid", "direct"))
