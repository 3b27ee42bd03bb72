from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from nodulesuite.cohorts.sheet import Problems, Row
from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Volume, affine
from nodulesuite.learning.agreement.matching import ALONE, APART, NOT_MEASURED, OTHER_IMAGE, nodules_of
from nodulesuite.learning.agreement.readings import SIZES, Reading
from nodulesuite.learning.agreement.study import READERS_DIFFER, ReaderStudy, groups_of
from nodulesuite.learning.data.groups import Grouping


def outline(reader, start=0, *, nodule="", name="1", image="ct", scan="", hu=0, status="ok", **known):
    """Four voxels in a row from `start`, on an image whose values rise along it."""
    voxels = Volume(1 + hu + np.arange(start, start + 4)[None, None], affine(np.eye(3), np.array([start, 0, 0])))
    return Reading(
        row=Row(0, {"patient": "P", "scan": scan, "nodule": nodule, "mask": "mask"}),
        reader=reader,
        patient="P",
        scan=scan or image,
        image=Path(image),
        cells={"nodule": nodule or name, "status": status},
        values=np.ones(3),
        voxels=SimpleNamespace(read=lambda: voxels) if status == "ok" else None,
        known=known,
        acquisition={},
    )


def matched(*readings):
    for number, reading in enumerate(readings):
        reading.row = Row(number, reading.row.cells)
    return nodules_of(readings, Problems(Path("cohort.csv")))


def dice(*readings):
    return [{"".join(sorted(pair)): value for pair, value in one.dice.items()} for one in matched(*readings)]


def test_one_outline_each_needs_no_name_and_lungs_do_not_count():
    lung = outline("A", name="lung", status="skipped")
    assert dice(outline("A", name="255"), lung, outline("B", 1, name="mine")) == [{"AB": 0.75}]


def test_named_segments_pair_whatever_their_order_and_case():
    first, second = [outline("A", name="RUL"), outline("A", 20, name="LLL")], outline("B", 22, name="lll")
    assert dice(*first, second) == [{"AB": 0.5}, {}]
    assert first[0].left_out == ALONE


@pytest.mark.parametrize("name", ["2", "Segment_2", "RUL part 2"])
def test_a_number_does_not_say_which_of_several_nodules_it_is(name):
    with pytest.raises(InputError, match="does not say which this is"):
        matched(outline("A", name="RUL"), outline("A", 20, name=name), outline("B", 20, name=name))


def test_a_reader_twice_on_a_nodule_is_refused():
    with pytest.raises(InputError, match="second reading"):
        matched(outline("A", nodule="a"), outline("A", nodule="A"), outline("B", nodule="a"))


def test_a_stray_outline_is_left_out_but_a_split_vote_loses_the_nodule():
    readings = [outline("A"), outline("B", 1), outline("C", 30)]
    assert (dice(*readings), readings[2].left_out) == ([{"AB": 0.75}], APART)
    assert matched(outline("A"), outline("B"), outline("C", 30), outline("D", 30))[0].left_out == APART


def test_outlines_joined_through_a_third_count_with_a_dice_of_0():
    assert dice(outline("A"), outline("B", 2), outline("C", 4)) == [{"AB": 0.5, "AC": 0, "BC": 0.5}]


def test_crops_of_one_scan_pair_but_another_scan_in_the_same_place_does_not():
    assert dice(outline("A", nodule="n"), outline("B", 1, nodule="n", image="crop")) == [{"AB": 0.75}]
    assert matched(outline("A"), outline("B", image="later", hu=9))[0].left_out == OTHER_IMAGE


def test_two_scans_of_a_patient_stay_two_nodules():
    readings = [outline(reader, nodule="n", image=image) for image in ("first", "later") for reader in "AB"]
    assert dice(*readings) == [{"AB": 1}, {"AB": 1}]
    assert dice(outline("A", scan="first"), outline("B", scan="later")) == [{}, {}]


def test_a_failed_outline_costs_only_itself():
    assert dice(outline("A"), outline("B", status="failed"), outline("C", 1)) == [{"AC": 0.75}]
    assert matched(outline("A"), outline("B", status="failed"))[0].left_out == NOT_MEASURED


def test_readers_who_never_meet_twice_or_are_anonymous_get_the_one_way_form():
    def study(names, *, anonymous=False):
        readings = [outline(name.format(n), start, scan=f"s{n}") for n in range(6) for start, name in enumerate(names)]
        found = ReaderStudy.of(matched(*readings), SIZES, [], anonymous=anonymous, min_icc=0.75)
        return found.form, found.comparisons, found.dice_figures()["mean"]

    assert study(["R10", "R2"]) == ("ICC(2,1)", [("R2", "R10")], 0.75)
    assert study(["A", "B"], anonymous=True) == study(["A{}", "B{}"]) == ("ICC(1,1)", [None], 0.75)


def test_a_nodules_group_is_that_of_its_mean_size_or_of_most_readers():
    sizes_and_types = [("A", 9, "solid"), ("B", 12, "part-solid")]
    nodules = matched(*(outline(name, long_axis_mm=mm, nodule_type=kind) for name, mm, kind in sizes_and_types))
    assert groups_of(nodules, Grouping("size", "long_axis_mm", (10,), in_sheet=False)).tolist() == ["10 or more"]
    assert groups_of(nodules, Grouping("type", "nodule_type")).tolist() == [READERS_DIFFER]
