import itertools
import pickle

import numpy as np
import pytest
from scipy import ndimage

from nodulesuite.imaging import lazy_voxels
from nodulesuite.imaging.lazy_voxels import LazyVoxels
from nodulesuite.imaging.volume import Volume, affine

VOXELS = np.random.default_rng(0).integers(-1000, 1000, (9, 6, 7), np.int16)


def lazy(planes=VOXELS):
    """The voxels, and the list of the slices that have been read."""
    read = []
    return LazyVoxels.of(lambda k: read.append(k) or planes[k], VOXELS.shape), read


def test_every_index_gives_what_the_array_gives_however_the_scan_is_turned():
    rng = np.random.default_rng(1)

    def part():
        start, stop = (rng.choice([None, *range(-11, 11)]) for _ in range(2))
        return int(rng.integers(-6, 6)) if rng.random() < 0.2 else slice(start, stop, rng.choice([None, 2, 3, -1, -2]))

    for order, signs in itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)):
        matrix = affine(np.eye(3)[:, order] * signs, np.zeros(3))
        found, expected = (Volume(one, matrix).turned_to_lps().array_zyx for one in (lazy()[0], VOXELS))
        indices = [tuple(part() for _ in range(rng.integers(1, 4))) for _ in range(20)]
        for index in [*indices, tuple(rng.integers(-6, 6, (3, 4, 5))), expected > 0, (..., 2)]:
            np.testing.assert_array_equal(found[index], expected[index], strict=True)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(found)), expected, strict=True)
        assert (found + 1).max() == found.max() + 1 == expected.max() + 1


def test_only_the_slices_that_are_touched_are_read_and_only_some_are_kept(monkeypatch):
    monkeypatch.setattr(lazy_voxels, "KEPT_VOXELS", 3 * VOXELS[0].size)
    voxels, read = lazy()
    scan = Volume(voxels, np.diag([1.0, 1, -1, 1])).turned_to_lps()
    assert not read
    thinned = scan.crop((slice(0, None, 4), slice(1, 5), slice(0, None, 2)))
    assert np.array_equal(thinned.sampled_on(thinned), scan.sampled_on(thinned))
    assert read == [8, 4, 0]
    scan.interpolated(np.array([[1, 1, 1.5]]))
    voxels[7]
    assert read[3:] == [7, 6]
    voxels[4]
    assert read[5:] == [4]


def test_a_slice_with_fractions_makes_floats_of_whatever_holds_it():
    planes = [*VOXELS[:8], VOXELS[8] + np.float32(0.5)]
    assert lazy(planes)[0][:8].dtype == np.int16
    for found in (lazy(planes)[0][:], np.asarray(lazy(planes)[0])):
        np.testing.assert_array_equal(found, np.array(planes), strict=True)


@pytest.mark.parametrize(("order", "mode"), [(0, "nearest"), (1, "nearest"), (1, "grid-constant")])
def test_interpolating_within_a_box_is_interpolating_within_the_whole(order, mode):
    rng = np.random.default_rng(2)
    for _ in range(200):
        ijk = rng.uniform(-4, 12, 3) + rng.normal(0, 1, (rng.integers(6), 3))
        ijk = np.rint(2 * ijk) / 2 if rng.random() < 0.5 else ijk
        expected = ndimage.map_coordinates(VOXELS, ijk.T[::-1], float, order=order, mode=mode, cval=-7)
        assert np.array_equal(Volume(lazy()[0], np.eye(4)).interpolated(ijk, order=order, mode=mode, cval=-7), expected)
