"""An answer must be true of the run that it is given for."""

import re
from dataclasses import replace

import pytest

from nodulesuite.learning.data.labelled import CohortNodule
from nodulesuite.learning.manuscript.checklists import CLEAR, TRIPOD_AI
from nodulesuite.learning.manuscript.record import Development, ModelFacts, StudyRecord
from nodulesuite.learning.manuscript.sections import manuscript

MADE = Development(facts=ModelFacts(), training="training", folds=5, seed=0, is_calibrated=False)


def answered(command, sets=("training",), **fields):
    """By checklist and item, as in C15 or T12a, what the run did."""
    nodules = [
        CohortNodule(row=n, patient=f"{name}{n}", set=name, label="ab"[n % 2]) for name in sets for n in range(4)
    ]
    fields = {"has_images": True, "label": "label", "classes": ["a", "b"]} | fields
    tables = (
        manuscript(StudyRecord(command=command, nodules=nodules, versions={"x": "1"}, **fields)).sections[-1].tables
    )
    return {table.caption[0] + row[0]: row[2] for table in tables for row in table.rows if row[2]}


def test_every_item_is_there_under_its_own_number():
    assert [item.number for item in CLEAR] == [str(number) for number in range(1, 59)]
    parts = {
        3: "abc",
        5: "ab",
        6: "abc",
        8: "abc",
        9: "abc",
        12: "abcdefg",
        18: "abcdef",
        20: "abc",
        23: "ab",
        27: "abc",
    }
    assert [item.number for item in TRIPOD_AI] == [f"{n}{part}" for n in range(1, 28) for part in parts.get(n, [""])]


def test_a_kind_that_states_no_facts_has_none_made_up_for_it():
    found = answered("train", development=MADE)
    assert found.keys().isdisjoint(f"C{number}" for number in (17, *range(21, 29), 31, 32, 33, 34, 36, 37, 42, 43))
    assert "5-fold" in found["C38"]
    assert "Platt" not in found["T13"]


def test_a_plain_table_has_no_outlines_and_no_protocol():
    found = answered("train", development=MADE, has_images=False, names_patients=False)
    assert found.keys().isdisjoint(["C16", "C19"])
    assert "names no patients" in found["C15"]


def test_points_are_credited_to_the_outliner():
    assert "outliner 'Ours'" in answered("train", development=MADE, outliner="Ours")["C19"]


def test_a_validation_set_means_no_folds_and_is_no_test_set():
    found = answered("train", ("training", "validation"), development=replace(MADE, folds=0))
    assert not re.search(r"\bfolds?\b|cross-validat", " ".join(found.values()))
    assert "There was no test set" in found["C38"]


def test_a_study_saves_no_model():
    assert "C57" in answered("train", development=MADE)
    assert answered("study", development=MADE).keys().isdisjoint(["C57", "T22"])


@pytest.mark.parametrize("command", ["evaluate", "compare"])
def test_judging_a_stored_model_says_nothing_of_its_training(command):
    found = answered(command, ("evaluation",), independence="NOT INDEPENDENT")
    assert found.keys().isdisjoint(f"C{number}" for number in (15, *range(21, 38), 57))
    assert "NOT INDEPENDENT" in found["C38"]
    assert found["T12c"].startswith("Does not apply")


def test_a_run_without_labels_answers_no_item_on_models():
    assert set(answered("agreement", classes=(), reliability="Two readers.")) == {"C11", "C19", "C31", "C45", "C56"}
