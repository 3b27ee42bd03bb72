"""The solid nodule of `chest` is 12 mm across, and lies on slices 16 to 24 and columns 37 to 51."""

import numpy as np
import pytest
from points import SOLID
from support import cut, with_voxels

import nodulesuite
from nodulesuite.imaging.formats.itk import to_sitk
from nodulesuite.methods.growth.columns import shown_change


def cropped(chest, slices):
    return [one.crop((slices, slice(0, 62), slice(0, 66))) for one in chest]


def padded(chest):
    beyond = np.arange(66) > 46
    return [
        with_voxels(one, np.where(beyond, np.int16(fill), one.array_zyx))
        for one, fill in zip(chest, (-2048, 0), strict=True)
    ]


@pytest.mark.parametrize(
    ("slices", "is_cut"),
    [
        (slice(0, 38), False),
        (slice(0, 25), False),
        (slice(16, 25), False),
        (slice(0, 23), True),
        (slice(19, 38), True),
        (slice(19, 22), True),
    ],
)
def test_a_scan_that_ends_within_a_nodule_cuts_it_off_and_one_that_ends_with_it_does_not(chest, slices, is_cut):
    assert bool(cut(*cropped(chest, slices), 2).cut_off) == is_cut


def test_only_a_crop_may_end_at_both_sides_of_a_readers_outline(chest):
    crop = cropped(chest, slice(17, 24))
    slab = [with_voxels(one, np.pad(one.array_zyx, ((0, 0), (0, 100), (0, 100)), "edge")) for one in crop]
    assert [bool(cut(*one, 2).cut_off) for one in (crop, slab)] == [False, True]


@pytest.mark.parametrize("how", ["last slice", "padding"])
def test_a_point_in_a_cut_nodule_gives_a_lower_limit_and_no_score(chest, how):
    scan = (padded(chest) if how == "padding" else cropped(chest, slice(0, 23)))[0]
    (row,) = nodulesuite.analyze(to_sitk(scan), at=SOLID, only="risk").rows
    assert (row["cut_off"], row["outline_check"], row["risk_scope"][:7]) == ("yes", "incomplete", "outside")
    assert row["message"].count("lower limit") == 1
    assert "lower limit" in repr(nodulesuite.outline(to_sitk(scan), SOLID))


def test_a_cut_nodule_has_no_growth(chest):
    now, then = ([to_sitk(one) for one in pair] for pair in (chest, cropped(chest, slice(0, 23))))
    results = nodulesuite.analyze(*now, earlier=then, interval_days=90, pairs={"2": "2"}, only="habitat")
    row = next(row for row in results.tables["follow_up"].rows if row["pairing"] == "paired")
    assert (row["volume_change"], row["doubling_time_days"], row["earlier_cut_off"]) == (None, None, "yes")
    assert "earlier outline runs into the edge" in row["note"]
    assert (shown_change(row)["Change"], shown_change(row)["mm³ then"][0]) == ("cut off", "\u2265")
