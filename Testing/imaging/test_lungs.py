from dataclasses import replace

import numpy as np
import pytest

from nodulesuite.imaging.lungs import rough_lungs
from nodulesuite.imaging.volume import Volume, affine, marked_ijk

STEP_MM = 2.0
Z, Y, X = (np.indices((110, 170, 170)) - np.reshape((55, 85, 85), (3, 1, 1, 1))) * STEP_MM
LUNGS_MM3 = 2 * 4 / 3 * np.pi * 50 * 70 * 90


def chest():
    """Two lungs and a bubble of gas in a body, which lies on a hollow couch."""
    hu = np.where((X / 150) ** 2 + (Y / 105) ** 2 <= 1, 30, -1000)
    hu[((np.abs(X) - 70) / 50) ** 2 + (Y / 70) ** 2 + (Z / 90) ** 2 <= 1] = -850
    hu[X**2 + Y**2 + (Z + 85) ** 2 <= 18**2] = -1000
    hu[(np.abs(X) <= 160) & (Y >= 110) & (Y <= 156)] = 100
    hu[(np.abs(X) <= 156) & (Y >= 114) & (Y <= 152)] = -1000
    return Volume(hu.astype(np.int16), affine(np.eye(3) * STEP_MM, np.array([X.min(), Y.min(), Z.min()])))


def points_and_volume(lungs):
    return lungs.to_lps(marked_ijk(lungs.array_zyx)), lungs.array_zyx.sum() * lungs.spacing_mm.prod()


@pytest.mark.parametrize("stored_coronally", [False, True])
def test_the_lungs_are_found_without_the_couch_or_bowel_gas(stored_coronally):
    scan = chest()
    if stored_coronally:
        scan = replace(scan, array_zyx=scan.array_zyx.swapaxes(0, 1), ijk_to_lps=scan.ijk_to_lps[:, [0, 2, 1, 3]])
    points, volume_mm3 = points_and_volume(rough_lungs(scan))
    assert volume_mm3 == pytest.approx(LUNGS_MM3, rel=0.05)
    assert np.abs(points.mean(axis=0)).max() < 1


def test_a_lung_that_the_field_of_view_cuts_open_stays_whole():
    narrow = chest().crop((slice(0, 110), slice(0, 170), slice(0, 143)))
    assert points_and_volume(rough_lungs(narrow))[1] == pytest.approx(LUNGS_MM3, rel=0.05)


def test_a_crop_round_a_nodule_has_no_lungs():
    assert not rough_lungs(chest().crop((slice(45, 65), slice(75, 95), slice(110, 150)))).array_zyx.any()
