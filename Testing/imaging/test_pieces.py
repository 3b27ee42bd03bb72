import numpy as np
import pytest
from scipy import ndimage
from support import cut, make_scan, with_voxels

from nodulesuite.errors import InputError
from nodulesuite.imaging.measurements import measure, outline_advice
from nodulesuite.imaging.outline import Outline, split_into_pieces, tight_mask
from nodulesuite.imaging.pieces import without_holes

SCAN, LABELS = make_scan([((19, 30, 20), 6, 20)])
LAST_X = np.flatnonzero(LABELS.array_zyx[19, 30]).max()


def edited(where, value):
    array = LABELS.array_zyx.copy()
    array[where] = value
    return with_voxels(LABELS, array)


def split(labels):
    return split_into_pieces(Outline("1", "1", tight_mask(labels, 1)), labels)


@pytest.mark.parametrize("gap", [np.s_[:, :, 22], np.s_[:, :, 19:22], np.s_[:, 30], np.s_[18]])
def test_pieces_that_lie_together_are_one_nodule(gap):
    parted = edited(gap, 0)
    found, whole = measure(cut(SCAN, parted)), measure(cut(SCAN, LABELS))
    assert found.volume_mm3 == pytest.approx(parted.array_zyx.sum() * 0.8 * 0.8 * 1.25)
    assert found.diameter_3d_mm == pytest.approx(whole.diameter_3d_mm, abs=0.5)
    assert [one.name for one in split(parted)] == ["1"]


def test_a_stray_voxel_near_the_nodule_adds_to_no_diameter():
    found, whole = measure(cut(SCAN, edited(np.s_[19, 30, LAST_X + 8], 1))), measure(cut(SCAN, LABELS))
    assert (found.long_axis_mm, found.diameter_3d_mm) == (whole.long_axis_mm, whole.diameter_3d_mm)


@pytest.mark.parametrize("other", [np.s_[19, 30, 50], np.s_[16:22, 26:34, LAST_X + 8 : LAST_X + 16]])
def test_a_distant_click_or_a_second_nodule_is_for_the_user_to_decide(other):
    with pytest.raises(InputError, match=r"2 pieces.* mm apart.*--split-pieces"):
        cut(SCAN, edited(other, 1))
    assert [one.name for one in split(edited(other, 1))] == ["1 part 1", "1 part 2"]


def test_a_trail_of_specks_does_not_extend_a_nodule():
    with pytest.raises(InputError, match="mm apart"):
        cut(SCAN, edited(np.s_[19, 30, LAST_X + 2 :: 2], 1))


@pytest.mark.parametrize("empty", [np.s_[::2], np.arange(38) % 3 > 0, np.s_[:, ::2]])
def test_an_outline_on_every_second_or_third_slice_is_not_measured_at_part_of_its_volume(empty):
    with pytest.raises(InputError, match="empty slices between"):
        cut(SCAN, edited(empty, 0))


def test_specks_that_lie_together_are_no_nodule():
    specks = LABELS.array_zyx * (np.random.default_rng(0).random(LABELS.array_zyx.shape) < 0.05)
    with pytest.raises(InputError, match="too scattered"):
        cut(SCAN, with_voxels(LABELS, specks))


def test_three_nodules_in_one_segment_are_not_taken_for_skipped_slices():
    scan, labels = make_scan([((19, 30, x), 4, 20) for x in (10, 32, 54)])
    with pytest.raises(InputError, match=r"3 pieces.* mm apart"):
        cut(scan, with_voxels(labels, labels.array_zyx > 0))


@pytest.mark.parametrize("empty", [[17, 20], [18, 19], [16, 18, 22], np.s_[:, [27, 32]]])
def test_an_outline_that_skips_two_slices_fails(empty):
    with pytest.raises(InputError, match="empty slices between"):
        cut(SCAN, edited(empty, 0))


@pytest.mark.parametrize("empty", [16, 19])
def test_one_empty_slice_is_named(empty):
    assert "leaves one slice empty" in outline_advice(cut(SCAN, edited(empty, 0)))


@pytest.mark.parametrize("seed", range(4))
def test_holes_are_filled_on_each_slice_as_scipy_fills_them(seed):
    mask = np.random.default_rng(seed).random((5, 13, 16)) < 0.55
    assert np.array_equal(without_holes(mask), [ndimage.binary_fill_holes(one) for one in mask])
