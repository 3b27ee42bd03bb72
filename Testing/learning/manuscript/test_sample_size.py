import pytest

from nodulesuite.learning.data.labelled import CohortNodule
from nodulesuite.learning.manuscript.record import ModelSize
from nodulesuite.learning.manuscript.sample_size import (
    Events,
    adequacy,
    ratio_text,
    riley_criteria,
    validation_statement,
)


def events(patients, of_rarer, classes=2, nodules_each=1):
    return Events(patients * nodules_each, patients, classes, "yes", of_rarer * nodules_each, of_rarer)


def test_rileys_criteria_give_the_worked_example_of_his_own_package():
    """The manual of R's pmsampsize: 24 parameters, a prevalence of 0.174, a Cox-Snell R² of 0.288 out of 0.6032."""
    assert riley_criteria(24, 0.174, 0.288 / 0.6032) == (623, 662, 221)


def test_events_are_the_class_with_the_fewest_patients_whichever_is_positive():
    cases = [("a", "no"), ("a", "no"), ("a", "no"), ("a", "yes"), ("b", "yes")]
    nodules = [CohortNodule(row=0, patient=patient, label=label, set="training") for patient, label in cases]
    assert Events.of(nodules, ["no", "yes"]) == Events(5, 2, 2, "no", 3, 1)


@pytest.mark.parametrize(
    ("family", "candidates", "cohort", "verdict"),
    [
        ("regression", 107, events(300, 100), "too small"),
        ("regression", 4, events(300, 100), "doubtful"),
        ("regression", 4, events(600, 200), "enough"),
        ("regression", 4, events(30, 10, nodules_each=20), "too small"),
        ("trees", 4, events(600, 200), "doubtful"),
        ("regression", 6, events(300, 100, classes=3), "too small"),
        ("regression", 5, events(300, 100, classes=3), "doubtful"),
        ("network", None, events(300, 100), "too small"),
        ("network", None, events(30000, 10000), "doubtful"),
    ],
)
def test_the_verdict_rests_on_candidates_and_on_patients(family, candidates, cohort, verdict):
    found = adequacy(ModelSize(title="", family=family, candidates=candidates, final=2), cohort)
    assert found.verdict == verdict
    assert found.statement.startswith("The cohort is too small") == (verdict == "too small")


def test_a_ratio_just_under_ten_is_not_shown_as_ten():
    assert [ratio_text(ratio) for ratio in (9.96, 10, 0.29, 0.0129)] == ["9.9", "10.0", "0.29", "0.012"]


def test_a_validation_needs_a_hundred_patients_of_each_class():
    assert "too few events" in validation_statement("cohort", events(900, 99, nodules_each=2))
    assert "too few" not in validation_statement("cohort", events(200, 100))
