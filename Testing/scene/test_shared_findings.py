"""A model's own finding that the reader gives to all nodules, and numbers that could be read in two ways."""

import math

import pytest
import slicer
from support import read_csv

from nodulesuite.cohorts.collecting import add_to_cohort
from nodulesuite.imaging.findings import Field
from nodulesuite.imaging.formats.reading import Case
from nodulesuite.imaging.outline import Outline, masks_by_label
from nodulesuite.panels.outline_steps import revert
from nodulesuite.scene import marks
from nodulesuite.scene.choices import ScanChoices
from nodulesuite.scene.history import enter_as_step, history_of, share_as_step
from nodulesuite.scene.reading import get_finding, read_nodes, set_finding
from nodulesuite.scene.rejected import complaint_about
from nodulesuite.scene.shared_findings import give_to_new_segments, shared_names
from nodulesuite.scene.writing import add_segmentation

CEA = Field("cea_(ng/ml)", "CEA (ng/mL)", limits=(-math.inf, math.inf))


@pytest.fixture
def node(ct, phantom):
    masks = list(masks_by_label(phantom[1]).values())[:3]
    outlines = [Outline(f"Segment_{n}", f"Segment_{n}", mask) for n, mask in enumerate(masks, 1)]
    node = add_segmentation(ct, Case(phantom[0], outlines), {})
    ScanChoices(ct).choose_segmentation(node)
    history_of(node)
    return node


def values(node):
    give_to_new_segments(node)
    return [get_finding(segment, CEA.name) for segment in marks.segments_of(node).values()]


def test_a_correction_reaches_all_nodules_and_is_undone_in_one_step(ct, node):
    first, second, _third = marks.segments_of(node).items()
    enter_as_step(second[1], CEA, "4")
    share_as_step(node, first[0], CEA, "2.5")
    enter_as_step(second[1], CEA, "9")
    assert values(node) == ["9.0"] * 3
    for backwards, expected in ((True, ["2.5"] * 3), (True, ["", "4.0", ""]), (False, ["2.5"] * 3)):
        list(revert(ct, None, backwards=backwards))
        assert values(node) == expected
    enter_as_step(first[1], CEA, "")
    assert (values(node), shared_names(node)) == ([""] * 3, [CEA.name])


def test_a_later_nodule_gets_the_value_unless_it_brings_its_own(node):
    share_as_step(node, next(iter(marks.segments_of(node))), CEA, "2.5")
    node.GetSegmentation().AddEmptySegment("later")
    assert values(node) == ["2.5"] * 4
    node.GetSegmentation().AddEmptySegment("other")
    set_finding(marks.segments_of(node)["other"], CEA.name, "7.0")
    assert (values(node)[-2:], shared_names(node)) == (["2.5", "7.0"], [])


@pytest.mark.parametrize(("text", "value"), [("1,250", ""), ("1,25", "1.25"), ("0,250", "0.25"), ("1.250", "1.25")])
def test_a_comma_that_may_mark_thousands_is_refused(text, value):
    segment = slicer.vtkSegment()
    enter_as_step(segment, CEA, text)
    assert (get_finding(segment, CEA.name), "Write 1250 or 1.250" in complaint_about(segment, CEA)) == (
        value,
        not value,
    )


def test_a_cohort_gets_the_users_own_heading(ct, node, tmp_path):
    share_as_step(node, next(iter(marks.segments_of(node))), CEA, "2.5")
    add_to_cohort(tmp_path / "c.csv", read_nodes(ct, node), "p", headings=[CEA.title])
    assert {row["CEA (ng/mL)"] for row in read_csv(tmp_path / "c.csv")} == {"2.5"}
