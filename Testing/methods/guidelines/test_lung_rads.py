from dataclasses import replace
from functools import partial

import pytest
from nodule_cases import advice_of, compared, lesion

from nodulesuite.methods.guidelines.lung_rads import LUNG_RADS
from nodulesuite.methods.guidelines.observations import Comparison

advice = partial(advice_of, LUNG_RADS)
NEW = Comparison(is_new=True, is_confirmed=True, interval_days=365)


def category(*nodule, **context):
    return advice(*nodule, **context).category


@pytest.mark.parametrize(
    ("mm", "expected"),
    [
        *[(5.9, "2"), (5.949, "2"), (5.95, "3"), (6.0, "3")],
        *[((9.0 + 6.8) / 2, "3"), ((9.0 + 6.9) / 2, "4A"), ((9.0 + 7.0) / 2, "4A")],
        *[(14.9, "4A"), (15.0, "4B"), (45, "4B")],
    ],
)
def test_a_solid_nodule_at_baseline(mm, expected):
    assert category(lesion(mm)) == expected


@pytest.mark.parametrize(("mm", "expected"), [(3.9, "2"), (4, "3"), (5.9, "3"), (6, "4A"), (7.9, "4A"), (8, "4B")])
def test_a_new_solid_nodule(mm, expected):
    assert category(lesion(mm), comparison=NEW) == category(lesion(mm, reader_change="new")) == expected


@pytest.mark.parametrize(
    ("mm", "solid", "at_baseline", "if_new"),
    [
        *[(5.9, 3, "2", "3"), (5.9, 4, "2", "3"), (6, 3, "3", "4A"), (15, 3.9, "3", "4A"), (15, 4, "3", "4B")],
        *[(15, 5.9, "3", "4B"), (15, 6, "4A", "4B"), (15, 7.9, "4A", "4B"), (15, 8, "4B", "4B")],
    ],
)
def test_a_part_solid_nodule(mm, solid, at_baseline, if_new):
    nodule = lesion(mm, "part-solid", solid=solid)
    assert (category(nodule), category(nodule, comparison=NEW)) == (at_baseline, if_new)


def test_a_ground_glass_nodule():
    small, large = lesion(29.9, "ground-glass"), lesion(30, "ground-glass")
    assert [category(small), category(small, comparison=NEW), category(small, lesion(20, "ground-glass"))] == ["2"] * 3
    assert [category(large), category(large, comparison=NEW), category(large, small)] == ["3"] * 3
    assert category(large, large) == category(lesion(30, "ground-glass", reader_change="slowly growing")) == "2"
    assert category(lesion(36, "ground-glass"), large) == "undecided (3 to 4B)"


def test_growth_is_more_than_a_millimetre_and_a_half_in_whole_tenths():
    # In floating point, 4.4 - 2.9 is over 1.5.
    assert advice(lesion(4.4), lesion(2.9)).category.startswith("2 (")
    assert category(lesion(4.5), lesion(2.9)) == "4A"
    assert [category(lesion(mm), lesion(6.3), 183) for mm in (7.9, 8.0)] == ["4A", "4B"]
    assert category(lesion(8.0), lesion(6.4), 183) == "4B"


def test_where_the_threshold_and_the_measurement_error_disagree_the_answer_is_open():
    within_error = advice(lesion(4.5), lesion(2.9), error=3)
    assert (within_error.category, within_error.settled_by) == ("2 (up to 4A)", ("reader_change",))
    assert "within measurement error" in within_error.to_confirm[0]
    assert category(lesion(4.4), lesion(2.9)) == "2 (up to 4B)"
    assert category(lesion(4.4, reader_change="stable"), lesion(2.9)) == "2"


def test_growth_over_more_than_a_year_may_be_slow_growth():
    assert [category(lesion(6), lesion(4), days) for days in (380, 381, None)] == ["4A", *["4A (up to 4B)"] * 2]
    assert [category(lesion(mm), lesion(4), 730) for mm in (7.0, 7.1)] == ["4A (up to 4B)", "4A"]
    assert category(lesion(7, reader_change="slowly growing"), lesion(6)) == "4B"


def test_other_slices_can_neither_prove_growth_nor_stability():
    assert category(lesion(7), lesion(5), share_range=(0.5, 2.0)) == "3 (up to 4A)"
    assert category(lesion(5), lesion(5), share_range=(-0.2, 1.5)) == "2 (up to 4A)"
    assert category(lesion(5), lesion(5), share_range=(-0.2, 0.3)) == "2"


def test_passing_a_size_limit_reclassifies_without_growth():
    assert category(lesion(6.1), lesion(5.8), error=0.8) == "3"
    assert category(lesion(8.0, earlier_nodule_category="2"), lesion(7.9)) == "4A"
    assert category(lesion(15.0), lesion(14.9), 30) == "4B"


@pytest.mark.parametrize(
    ("was", "days", "expected"),
    [
        *[("4A", 76, "4A"), ("4A", 77, "3"), ("4A", 91, "3"), ("4A", 365, "3"), ("3", 167, "3"), ("3", 168, "2")],
        *[("3", 183, "2"), ("2", 30, "2"), ("4B", 730, "4B"), ("4X", 730, "4X"), ("4A", None, "4A (down to 3)")],
    ],
)
def test_a_stable_nodule_steps_down(was, days, expected):
    assert category(lesion(10, earlier_nodule_category=was), lesion(10), days) == expected


def test_the_earlier_scan_is_the_baseline_only_if_the_reader_spoke_for_it_and_none_is_older():
    assert category(lesion(10), lesion(10), 91) == "3"
    assert category(lesion(10), lesion(10, reader_change="new"), 91) == "4B"
    unknown = advice(lesion(10), lesion(10, plain=False), 183)
    assert (unknown.category, unknown.settled_by) == ("4A (2 to 4B)", ("earlier_nodule_category",))
    assert "earlier category unknown" in unknown.reason
    assert "was 4A" not in unknown.reason
    third = advice(lesion(5), lesion(5), older_days=365)
    assert (third.category, third.settled_by) == ("2 (up to 4B)", ("reader_change", "earlier_nodule_category"))


@pytest.mark.parametrize(("own_plane_mm", "expected"), [(5.9, "3"), (6.2, "2")])
def test_a_size_limit_that_was_passed_in_another_plane_is_not_passed_anew(own_plane_mm, expected):
    now, before = lesion(6.1, volume=113), lesion(5.7, volume=112)
    comparison = replace(compared(now, before, 183), partner=replace(before, mean_mm=own_plane_mm))
    found = advice(now, comparison=comparison)
    assert found.category == expected
    assert ("In its own plane it was 6.2 mm." in found.reason) == (own_plane_mm > 6)


@pytest.mark.parametrize(("was", "expected"), [("3", "4A (down to 2)"), ("2", "4A (down to 2)"), ("4A", "3")])
def test_a_limit_stays_open_if_the_reader_may_have_measured_below_it(was, expected):
    now, before = lesion(8.2, volume=280, earlier_nodule_category=was), lesion(7.9, volume=278)
    comparison = replace(compared(now, before, 183), partner=replace(before, mean_mm=9.0))
    assert advice(now, comparison=comparison).category == expected


def test_a_new_or_growing_solid_part():
    before = lesion(12, "ground-glass")
    assert [category(lesion(12, "part-solid", solid=mm), before) for mm in (3.9, 4)] == ["4A", "4B"]
    before = lesion(15, "part-solid", solid=2)
    found = [category(lesion(15, "part-solid", solid=mm), before) for mm in (3.5, 3.6, 5.7, 5.8)]
    assert found == ["2", "3 (2 to 4A)", "3 (2 to 4B)", "4B"]
    assert category(lesion(19, "part-solid", solid=2), before) == "undecided (3 to 4B)"
    assert category(lesion(12), lesion(12, "ground-glass")) == "4B"


@pytest.mark.parametrize(
    ("feature", "mm", "change", "expected"),
    [
        *[("benign calcification", 20, None, "1"), ("fat", 20, "stable", "1"), ("proven benign", 20, None, "2")],
        *[("juxtapleural", 9.9, None, "2"), ("juxtapleural", 10, None, "4A"), ("juxtapleural", 9.9, "new", "2")],
        *[("juxtapleural", 9.9, "growing", "4B"), ("secretions", 9, None, "2"), ("subsegmental airway", 9, "new", "2")],
        ("subsegmental airway", 9, "growing", "undecided (2 to 4B)"),
        *[("segmental airway", 4, None, "4A"), ("segmental airway", 4, "stable", "4B")],
        *[("thick-walled cyst", 20, None, "4A"), ("thick-walled cyst", 20, "solid part growing", "4B")],
        ("thick-walled cyst", 20, "cystic part growing", "3"),
        ("thick-walled cyst", 20, "growing", "undecided (3 to 4B)"),
        *[("multilocular cyst", 20, "new", "4A"), ("multilocular cyst", 20, "growing", "4B")],
        *[("suspicious", 5.9, None, "2"), ("suspicious", 6, None, "4X")],
    ],
)
def test_special_features(feature, mm, change, expected):
    assert category(lesion(mm, guideline_feature=feature, reader_change=change)) == expected


def test_spiculation_makes_4x_of_categories_3_and_4():
    assert [category(lesion(mm, spiculation="yes")) for mm in (5.9, 6, 20)] == ["2", "4X", "4X"]
    assert advice(lesion(6, spiculation="yes")).reason.count("Spiculation makes it 4X.") == 1
    assert category(lesion(20, plain=False, spiculation="no")) == "4B (4A to 4X)"


def test_a_range_holds_only_what_the_image_allows():
    assert category(lesion(9.9, plain=False)) == "4A (2 to 4X)"
    assert category(lesion(10, plain=False)) == "4A (up to 4X)"
    assert category(lesion(10, plain=False, hints=("calcification",))) == "4A (1 to 4X)"
    assert category(lesion(8, "ground-glass", plain=False)) == "2"
    assert category(lesion(8, "ground-glass", plain=False, hints=("cavity",))) == "2 (up to 4X)"


def test_the_type_is_named_only_if_it_changes_the_answer():
    assert advice(lesion(5, "solid part-solid")).to_confirm == ()
    found = advice(lesion(9, "solid part-solid", solid=5))
    assert (found.category, found.to_confirm) == ("4A (down to 3)", ("Which type is it? Part-solid: 3.",))


def test_the_reader_overrules_the_solid_part():
    assert category(lesion(15, "part-solid", solid=9, reader_solid_mm=5.9)) == "3"
    unmeasured = advice(lesion(15, "part-solid"))
    assert (unmeasured.category, unmeasured.settled_by) == ("3 (up to 4B)", ("reader_solid_mm",))


def test_a_nodule_that_is_cut_off_may_be_any_larger():
    assert [category(lesion(mm, cut_off=True)) for mm in (5, 15)] == ["2 (up to 4B)", "4B"]


def test_a_nodule_that_was_not_outlined_before_is_new_only_on_the_readers_word():
    found = advice(lesion(5), comparison=Comparison(is_new=True, interval_days=365))
    assert found.category == "3 (2 to 4B)"
    assert "Not outlined on the earlier scan." in found.reason
    assert category(lesion(5), comparison=Comparison()) == "2 (up to 4B)"


def test_the_reason_gives_the_rule_the_measurement_and_thick_slices():
    assert advice(lesion(7.95, volume=270), lesion(6.25), 183).reason == (
        "Solid, growing, mean diameter 8.0 mm (at least 8). It was 6.3 mm 183 days earlier."
    )
    assert ["Slices are" in advice(lesion(9, slice_mm=mm)).reason for mm in (1.5, 1.6)] == [False, True]


def test_a_nodule_that_measures_larger_does_not_step_down_while_the_error_allows_growth():
    found = advice(lesion(10.7, earlier_nodule_category="4A"), lesion(9.5), 91, error=0.44)
    assert found.category == "4A (3 to 4B)"
    assert "stable" not in found.reason
    assert category(lesion(9.7, earlier_nodule_category="4A"), lesion(9.5), 91, error=0.44) == "3"
    assert category(lesion(10.7, earlier_nodule_category="4B"), lesion(9.5), 91, error=0.44) == "4B"


def test_a_volume_in_another_band_is_shown_beside_a_diameter_that_is_near_the_limit():
    found = advice(lesion(6.1, volume=91))
    assert (found.category, "91 mm³, is in the lower band (under 113 mm³)" in found.reason) == ("3", True)
    assert "270 mm³, is in the higher band" in advice(lesion(7.9, volume=270)).reason
    assert "volume" not in advice(lesion(6.1, volume=113)).reason + advice(lesion(6.9, volume=91)).reason


def test_pet_is_offered_only_if_enough_is_solid():
    nodules = lesion(8), lesion(15, "part-solid", solid=7.9), lesion(9, guideline_feature="thick-walled cyst")
    assert [advice(one).next_step.removeprefix("Low-dose CT in 3 months") for one in nodules] == [
        "; PET/CT is an option.",
        ".",
        "; PET/CT is an option if 8 mm or more is solid.",
    ]


def test_a_suspicious_feature_keeps_growth_and_a_step_down_from_a_settled_2():
    grown = lesion(22.7, "ground-glass", guideline_feature="suspicious")
    stable = lesion(9.5, spiculation="yes", earlier_nodule_category="3")
    assert category(grown, lesion(10.7, "ground-glass")) == category(stable, lesion(9.5), 183) == "undecided (2 to 4X)"


def test_a_cyst_with_a_nodule_goes_by_the_more_worrying():
    cyst = partial(lesion, 22.7, "part-solid", solid=9, guideline_feature="thick-walled cyst")
    found = [category(cyst(reader_solid_mm=mm)) for mm in (7.9, 8, 14.9, 15, None)]
    assert found == ["4A", *["undecided (4A to 4B)"] * 2, "4B", "4A (up to 4B)"]
    assert category(cyst(reader_solid_mm=8, reader_change="new")) == "4B"
    assert category(cyst(reader_solid_mm=16, reader_change="cystic part growing")) == "4B"


def test_the_time_in_category_3_leaves_out_that_in_4a():
    def was_3(mm, months):
        return category(lesion(mm, earlier_nodule_category="3", reader_stable_months=months))

    assert [was_3(9, 6), was_3(9, 9), was_3(7, 6), was_3(7, 9)] == ["3", "2", "2 (up to 3)", "2"]


def test_growth_does_not_lower_a_4b():
    assert category(lesion(7.5, earlier_nodule_category="4B"), lesion(5.5)) == "4B"
