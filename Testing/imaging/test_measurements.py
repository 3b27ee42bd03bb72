import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from shapes import nodule_of
from support import cut, make_scan, with_voxels

from nodulesuite.imaging.measurements import diameter_3d_mm, measure
from nodulesuite.imaging.resampling import resample
from nodulesuite.imaging.volume import Volume, affine


def face_centres(mask_zyx, spacing_mm):
    """The centre of every face between a marked and an unmarked voxel, as (x, y, z)."""
    padded = np.pad(mask_zyx, 1)
    faces = [np.argwhere(np.diff(padded, axis=axis)) + np.eye(3)[axis] / 2 for axis in range(3)]
    return np.vstack(faces)[:, ::-1] * spacing_mm


def test_an_ellipsoid_has_its_own_axes_and_volume():
    scan, labels = make_scan([((30, 40, 40), 10, 20)], spacing=(0.4, 0.4, 0.5), shape=(60, 80, 80))
    found = measure(cut(scan, labels))
    assert found.long_axis_mm == pytest.approx(20, abs=0.4)
    assert found.short_axis_mm == pytest.approx(20 / 1.15, abs=0.6)
    assert found.volume_mm3 == pytest.approx(4 / 3 * np.pi * 1000 / 1.15, rel=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_diameters_equal_a_search_of_all_pairs(chest, seed):
    random = np.random.default_rng(seed)
    ragged = (chest[1].array_zyx == 2) & (random.random(chest[1].array_zyx.shape) < 0.7)
    nodule = cut(chest[0], with_voxels(chest[1], ragged))
    points = face_centres(nodule.mask_zyx, nodule.hu.spacing_mm)
    levels = points[:, 2] / nodule.hu.spacing_mm[2]
    in_plane = [
        pdist(points[np.isclose(levels, k)]).max() for k in np.unique(levels[np.isclose(levels % 1, 0)].round())
    ]
    found = measure(nodule)
    assert found.diameter_3d_mm == pytest.approx(pdist(points).max())
    assert found.long_axis_mm == pytest.approx(max(in_plane))


@pytest.mark.parametrize("seed", range(8))
def test_the_3d_diameter_is_a_plain_distance_to_its_last_bit(seed):
    random = np.random.default_rng(seed)
    inside = random.random((6, 9, 9)) < 0.3
    nodule = nodule_of(np.zeros(inside.shape), inside, random.uniform(0.5, 2.5, 3))
    spacing_mm = nodule.hu.spacing_mm
    centres = np.argwhere(nodule.mask_zyx[nodule.box_zyx])[:, ::-1] * spacing_mm
    faces = np.vstack([centres + face for face in (*np.diag(spacing_mm) / 2, *np.diag(spacing_mm) / -2)])
    assert diameter_3d_mm(nodule) == np.sqrt(((faces[:, None] - faces) ** 2).sum(axis=2).max())


def test_the_3d_diameter_of_a_large_ball_needs_little_memory():
    inside = np.linalg.norm(np.indices((81, 81, 81)) - 40, axis=0) <= 40
    nodule = nodule_of(np.zeros(inside.shape), inside, (1, 1, 1))
    tracemalloc.start()
    found = diameter_3d_mm(nodule)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == 81
    assert peak < 20e6


def test_type_is_the_readers_else_an_estimate_marked_as_one(chest):
    found = [measure(cut(*chest, 1)), measure(cut(*chest, 2)), measure(cut(*chest, 2, {"nodule_type": "part-solid"}))]
    assert [(one.nodule_type, one.nodule_type_source) for one in found] == [
        ("ground-glass", "estimated"),
        ("solid", "estimated"),
        ("part-solid", "reader"),
    ]
    assert found[0].solid_fraction == 0
    assert found[1].solid_fraction == np.mean(chest[0].array_zyx[chest[1].array_zyx == 2] >= -300)


@pytest.mark.parametrize("order", [1, 3])
def test_resampling_puts_each_value_at_its_true_place(order):
    image = Volume(np.zeros((22, 30, 30)), affine(np.diag([0.7, 0.7, 2.5]), np.array([3.0, -8, 40])))
    slope, mask = np.array([2.0, -3, 1]), np.zeros((22, 30, 30), bool)
    mask[9:13, 11:19, 12:20] = True
    ramp = (image.to_lps(np.argwhere(np.ones_like(mask))[:, ::-1]) @ slope).reshape(mask.shape)
    found, found_mask = resample(with_voxels(image, ramp), mask, spacing_mm=1, order=order)
    assert np.allclose(found.array_zyx[found_mask], found.to_lps(np.argwhere(found_mask)[:, ::-1]) @ slope, atol=1e-3)
    assert found_mask.sum() == 6 * 6 * 10


@pytest.mark.parametrize("depth", [1, 2])
def test_splines_stay_sound_on_one_or_two_slices(depth):
    values = np.random.default_rng(0).uniform(-900, 100, (depth, 12, 12))
    image = Volume(values, np.diag([0.7, 0.7, 2.5, 1]))
    found, _ = resample(image, np.ones(values.shape, bool), spacing_mm=1, order=3)
    assert -1300 < found.array_zyx.min() < found.array_zyx.max() < 500
    assert found.array_zyx.mean() == pytest.approx(values.mean(), abs=40)
