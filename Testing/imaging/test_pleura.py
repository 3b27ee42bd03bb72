from dataclasses import replace

import numpy as np
import pytest
from pleura_phantoms import beside_wall
from scipy import ndimage
from scipy.spatial.distance import cdist
from support import cut

from nodulesuite.imaging.lazy_voxels import LazyVoxels
from nodulesuite.imaging.pleura import _nearest_part, _opened, _rim, pleural_distance_mm
from nodulesuite.imaging.volume import Volume, affine


@pytest.mark.parametrize("hu", [30, -600])
@pytest.mark.parametrize(("gap_mm", "vessel_mm"), [(0, 0), (2, 0), (12, 0), (12, 6), (24, 8)])
def test_the_gap_to_a_curved_wall_is_found_also_past_a_vessel(gap_mm, vessel_mm, hu):
    found = pleural_distance_mm(*beside_wall(gap_mm, hu=hu, vessel_mm=vessel_mm, seed=gap_mm))
    assert found == pytest.approx(gap_mm, abs=0.5 if gap_mm else 0)


def flat(change=lambda hu: None, slices=slice(None)):
    """A cube of 8 mm whose face lies 16 mm from a flat wall at the highest i."""
    hu, labels = np.full((70, 70, 90), -840, np.int16), np.zeros((70, 70, 90), np.uint8)
    hu[:, :, 70:] = hu[31:39, 31:39, 46:54] = 40
    labels[31:39, 31:39, 46:54] = 1
    change(hu)
    scan, labels = (Volume(one[slices], affine(np.eye(3), np.array([5.0, -9, 3]))) for one in (hu, labels))
    return pleural_distance_mm(cut(scan, labels), scan)


def test_a_flat_wall_is_measured_from_the_outlines_edge():
    assert flat() == 16


@pytest.mark.parametrize(
    ("where", "hu", "distance_mm"),
    [
        (np.s_[25:45, 25:45, 22:42], 40, 16),
        (np.s_[33:37, 33:37, 54:70], 40, 16),
        (np.s_[42:43], -650, 16),
        (np.s_[:, :, 36:40], 40, 6),
        (np.s_[:22], 40, 9),
        (np.s_[:, :, 74:], -1000, 16),
        (np.s_[:, :24], -2048, None),
        (np.s_[:, :24], -1024, None),
    ],
    ids=[
        "another nodule",
        "a strand to the wall",
        "a fissure",
        "a thin mediastinum",
        "the diaphragm",
        "thin wall",
        "padding",
        "padding of the lowest value",
    ],
)
def test_what_counts_as_pleura(where, hu, distance_mm):
    found = flat(lambda image: image.__setitem__(where, hu))
    assert found == (None if distance_mm is None else pytest.approx(distance_mm, abs=0.2))


def test_a_scan_that_ends_nearer_than_the_wall_gives_no_distance():
    assert [flat(slices=slice(first, None)) for first in (14, 16)] == [16, None]


def test_contact_is_known_however_near_the_scan_ends():
    def touch(hu):
        hu[:, :, 54:] = 40

    assert flat(touch, slice(30, None)) == 0


def test_the_distance_does_not_depend_on_the_type_of_the_voxels():
    nodule, scan = beside_wall(5)
    floats = replace(scan, array_zyx=scan.array_zyx.astype(np.float32))
    assert pleural_distance_mm(nodule, floats) == pleural_distance_mm(nodule, scan)


@pytest.mark.parametrize("widths", [{0: 1, 1: 2}, {0: 4, 2: 7}, {1: 8, 2: 5}, {1: 30, 2: 2}])
def test_opening_and_rim_are_scipys(widths):
    mask = np.random.default_rng(0).random((12, 20, 25)) < 0.95
    opened = ndimage.binary_opening(mask, np.ones([widths.get(axis, 1) for axis in range(3)]))
    assert np.array_equal(_opened(mask, widths), opened)
    assert np.array_equal(_rim(opened), opened & ~ndimage.binary_erosion(opened, border_value=1))


@pytest.mark.parametrize("seed", range(5))
def test_the_nearest_part_of_a_wall_is_that_found_by_comparing_all_points(seed):
    random = np.random.default_rng(seed)
    wall, surface = random.uniform(-60, 60, (3000, 3)), random.exponential((1, 2, 8), (50, 3))
    distances_mm = cdist(wall, surface).min(axis=1)
    assert np.array_equal(_nearest_part(wall, surface, 3.5), wall[distances_mm <= distances_mm.min() + 3.5])


def test_only_slices_near_the_nodule_are_read():
    hu, labels = np.full((300, 70, 90), -840, np.int16), np.zeros((300, 70, 90), np.uint8)
    hu[:, :, 70:] = hu[150:158, 31:39, 46:54] = 40
    labels[150:158, 31:39, 46:54] = 1
    nodule, read = cut(Volume(hu, np.eye(4)), Volume(labels, np.eye(4))), []
    lazy = LazyVoxels.of(lambda k: read.append(k) or hu[k], hu.shape)
    assert pleural_distance_mm(nodule, Volume(lazy, np.eye(4))) == 16
    assert len(read) < 70
