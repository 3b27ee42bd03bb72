"""A chest given by a formula can be imaged under any known motion, which registration then has to recover."""

import numpy as np
import pytest
from scipy import special
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from nodulesuite.imaging.formats.reading import read_case, read_image
from nodulesuite.imaging.phantom import make_phantom
from nodulesuite.imaging.registration import coarse, locate
from nodulesuite.imaging.volume import Volume, affine, all_ijk

NODULES_LPS = np.array([[-45.0, 10, 20], [42, -8, -22]])
VESSELS_LPS = np.random.default_rng(0).uniform([-70, -35, -50], [70, 35, 50], (60, 3))
TURN = 1.04 * Rotation.from_euler("zy", [6, -4], degrees=True).as_matrix()
# Two scans need not share an origin.
SHIFT_MM = np.array([40.0, -65, 310])
STILL = np.eye(3), np.zeros(3)


def chest_hu(points_lps):
    """An oval body with two unequal lungs, which hold blobs of tissue."""

    def inside(centre, radii):
        return special.expit(20 * (1 - np.linalg.norm((points_lps - centre) / radii, axis=1)))

    lungs = inside([-43, 0, 0], [36, 44, 58]) + inside([43, 3, -4], [32, 40, 52])
    blobs = np.exp(-cdist(points_lps, np.vstack([VESSELS_LPS, NODULES_LPS]), "sqeuclidean").min(axis=1) / 40)
    return -1000 + 1040 * inside([0, 0, 0], [100, 66, 90]) - 900 * lungs * (1 - blobs)


def scan_of(turn, shift_mm, breath=lambda points: 0):
    """The chest with each point p at ``turn @ p + shift_mm``, after a move by `breath`."""
    shape_zyx, spacing_mm = (48, 54, 76), np.array([3, 3, 4.2])
    grid = Volume(np.empty(shape_zyx), affine(np.diag(spacing_mm), shift_mm - spacing_mm * shape_zyx[::-1] / 2))
    points = (grid.to_lps(all_ijk(shape_zyx)) - shift_mm) @ np.linalg.inv(turn).T
    return coarse(Volume(chest_hu(points - breath(points)).reshape(shape_zyx), grid.ijk_to_lps))


@pytest.fixture(scope="module")
def still():
    return scan_of(*STILL)


def test_the_coarse_copy_of_a_flipped_scan_has_each_value_at_its_place():
    slope, shape_zyx = np.array([2.0, -3, 4]), (20, 50, 60)
    grid = Volume(np.empty(shape_zyx), affine(np.diag([-0.8, 0.9, 2.5]), np.array([20.0, -15, -30])))
    found = coarse(Volume((grid.to_lps(all_ijk(shape_zyx)) @ slope - 400).reshape(shape_zyx), grid.ijk_to_lps))
    expected = (found.to_lps(all_ijk(found.array_zyx.shape)) @ slope - 400).reshape(found.array_zyx.shape)
    assert found.ijk_to_lps[:3, :3] == pytest.approx(3 * np.eye(3))
    assert found.array_zyx[1:-1, 1:-1, 1:-1] == pytest.approx(expected[1:-1, 1:-1, 1:-1], abs=0.01)


def test_a_turn_a_stretch_and_a_far_origin_are_recovered(still):
    found = locate(list(NODULES_LPS), still, scan_of(TURN, SHIFT_MM))
    assert found.whole[:3, :3] == pytest.approx(TURN, abs=0.03)
    assert found.whole[:3, 3] == pytest.approx(SHIFT_MM, abs=1)
    assert np.array(found.located) == pytest.approx(NODULES_LPS @ TURN.T + SHIFT_MM, abs=1)
    assert found.agreement > 0.98


def test_a_nodule_is_followed_where_the_breath_moves_it_more_than_the_chest(still):
    step_mm = np.array([0, 3, -6])

    def breath(points):
        return np.interp(cdist(points, NODULES_LPS[:1]), [40, 65], [1, 0]) * step_mm

    found = locate([NODULES_LPS[0]], still, scan_of(*STILL, breath))
    by_affine = found.whole[:3] @ [*NODULES_LPS[0], 1]
    assert np.linalg.norm(found.located[0] - NODULES_LPS[0] - step_mm) < 1
    assert np.linalg.norm(by_affine - NODULES_LPS[0] - step_mm) > 2


def test_agreement_is_the_correlation_that_is_left(still):
    # Stripes as strong as the chest itself, which no motion can match, leave a correlation near 1 / sqrt(2).
    signs = np.where(np.indices(still.array_zyx.shape)[0] // 8 % 2, 1, -1).astype(np.float32)
    striped = still.array_zyx + still.array_zyx.std() * signs
    expected = np.corrcoef(still.array_zyx.ravel(), striped.ravel())[0, 1]
    assert locate([], Volume(striped, still.ijk_to_lps), still).agreement == pytest.approx(expected, abs=0.08)


def test_two_patients_chests_correlate_but_do_not_align(data):
    stranger = coarse(read_case(data / "r01-001" / "CT", data / "r01-001" / "RTSTRUCT").scan)
    chest = coarse(read_image(data / "slicer-files" / "CTChest4.nrrd").layers[0])
    found = locate([], stranger, chest)
    assert (found.agreement > 0.9, found.holds) == (True, False)


def test_one_chest_with_other_vessels_does_not_align_but_a_noisy_copy_does():
    own, other = (coarse(make_phantom(seed)[0]) for seed in (0, 1))
    found = locate([], own, other)
    assert (found.agreement > 0.98, found.holds) == (True, False)
    noise = np.random.default_rng(0).normal(0, 15, own.array_zyx.shape).astype(np.float32)
    assert locate([], own, Volume(own.array_zyx + noise, affine(np.eye(3), SHIFT_MM) @ own.ijk_to_lps)).holds
