"""Which groups ``--by`` makes, what it refuses, and each group's figures."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from nodulesuite import InputError
from nodulesuite.cohorts.labels import Labelling
from nodulesuite.cohorts.sheet import Frame, read_labelled_sheet
from nodulesuite.core.display import MISSING
from nodulesuite.learning.data.groups import in_order
from nodulesuite.learning.data.source import CohortSource
from nodulesuite.learning.group_report import group_table
from nodulesuite.learning.metrics.by_group import group_metrics
from nodulesuite.learning.metrics.summary import Predictions


def groups_of(by, heading, cells):
    lines = [[f"P{n}", str(n % 2), str(cell)] for n, cell in enumerate(cells)]
    frame = Frame(Path("table"), ["patient", "label", heading], lines)
    sheet = read_labelled_sheet(frame, "label")
    (grouping,) = CohortSource(sheet=frame, labelling=Labelling(column="label"), by=(by,)).groupings(sheet)
    return grouping.groups([grouping.value(row, {}) for row in sheet.rows], [True] * len(cells))


@pytest.mark.parametrize(
    ("by", "heading", "cells", "groups"),
    [
        ("sex", "Gender", ["M", "m", "male", "F", "", "n/a"], ["male", "male", "male", "female", "", ""]),
        ("gender", "sex", ["M", "woman"], ["male", "female"]),
        ("Sex at birth", "Sex at birth", ["M", "male", "male", "f"], ["male", "male", "male", "f"]),
        ("race", "Race", ["W", "F", "W", "F"], ["W", "F", "W", "F"]),
        ("centre", "Centre", ["Leeds", "leeds", "Leeds", "York", "Not given"], ["Leeds", "Leeds", "Leeds", "York", ""]),
        ("Reader", "Reader", ["A", "A", "R2", "R2"], ["A", "A", "R2", "R2"]),
        ("sex", "sex", ["男", "m", "女", "unbekannt"], ["male", "male", "female", ""]),
        ("site", "site", ["1", "1.0", "10", "10"], ["1", "1", "10", "10"]),
        ("smoker", "smoker", ["Y", "yes", "yes", "no"], ["yes", "yes", "yes", "no"]),
        ("EGFR", "EGFR", ["+", "-", "+", "-", ""], ["+", "-", "+", "-", ""]),
        ("kvp", "Tube voltage", ["120 kV", "120", "100"], ["120", "120", "100"]),
        ("Site, as coded: new", "Site, as coded: new", ["a", "b"], ["a", "b"]),
        ("age:70:50", "Age", [49, 50, 69.5, 70], ["below 50", "50 to below 70", "50 to below 70", "70 or more"]),
        ("age", "Age", range(50, 65), ["below 57"] * 7 + ["57 or more"] * 8),
        ("age", "Age", [40] * 20 + [*range(50, 65)], ["below 50"] * 20 + ["50 or more"] * 15),
    ],
)
def test_values_that_mean_the_same_are_one_group(by, heading, cells, groups):
    assert groups_of(by, heading, list(cells)) == groups


@pytest.mark.parametrize(
    ("by", "heading", "cells", "message"),
    [
        ("Label", "centre", "ab", "the label itself"),
        ("cenre", "centre", "ab", "Did you mean 'centre'"),
        ("scanner", "centre", "ab", "no such column"),
        ("patient", "centre", "ab", "holds ids"),
        ("Referring doctor", "Referring doctor", ["Dr Doe", "Dr Doe"], "seems to name people"),
        ("Surname", "Surname", ["Doe", "Doe"], "holds ids"),
        ("seen", "seen", ["2020-01-02"] * 2, "holds ids, names or dates"),
        ("notes", "notes", ["Doe", "Roe", "Poe", *[""] * 20], "3 belong to a single patient"),
        ("BMI", "BMI", range(18, 41), "--by 'BMI:29'"),
        ("centre:3", "centre", "ab", "does not hold numbers"),
        ("age:old", "age", [50, 60], "limits as numbers"),
        ("age", "age", [50, ">89"], "row 1: age is '>89'"),
        ("centre", "centre", ["", ""], "blank in every row"),
    ],
)
def test_what_is_no_set_of_groups_is_refused(by, heading, cells, message):
    with pytest.raises(InputError, match=message):
        groups_of(by, heading, list(cells))


def test_groups_are_listed_from_low_to_high_with_the_blank_last():
    for expected in (["below -600", "-600 to below -50", "-50 or more", ""], ["site 2", "Site 10", "York"]):
        assert in_order(reversed(expected)) == expected


def test_each_group_is_judged_at_the_one_threshold_and_a_small_one_only_counted():
    random = np.random.default_rng(0)
    groups = np.array(["large"] * 40 + ["benign only"] * 8 + ["two patients"] * 12 + [""] * 3)
    labels = np.r_[np.arange(40) % 2, np.zeros(8, int), np.arange(15) % 2]
    patients = np.r_[np.arange(48), [100] * 6, [101] * 6, 200, 201, 202]
    score = (0.3 * labels + random.uniform(0.05, 0.65, len(labels))).round(3)
    probability = np.column_stack([1 - score, score])
    predictions = Predictions(["no", "yes"], labels, patients, probability, {"youden": np.full((63, 2), 0.42)})
    found = group_metrics(predictions, groups)

    truth, own = labels[:40] == 1, score[:40]
    assert [found["large"][key] for key in ("auc", "sensitivity", "specificity", "predicted")] == pytest.approx(
        [roc_auc_score(truth, own), np.mean(own[truth] >= 0.42), np.mean(own[~truth] < 0.42), own.mean()]
    )
    counts = {"nodules", "patients", "class_counts"}
    assert set(found["benign only"]) == counts | {"specificity", "specificity_ci"}
    assert found["benign only"]["specificity"] == np.mean(score[40:48] < 0.42)
    assert set(found["two patients"]) == set(found["not given"]) == counts


def test_with_three_classes_a_group_gets_macro_averages_only_if_it_has_them_all():
    labels, groups = np.r_[np.arange(18) % 3, np.arange(12) % 2], np.array(["all"] * 18 + ["two"] * 12)
    called = np.where(np.arange(30) == 0, 1, labels)
    predictions = Predictions(["a", "b", "c"], labels, np.arange(30), 0.1 + 0.7 * np.eye(3)[called])
    by = {"site": group_metrics(predictions, groups)}
    assert by["site"]["all"]["sensitivity"] == pytest.approx((5 / 6 + 1 + 1) / 3)
    assert group_table(by, predictions.classes, "").rows[-1] == ["two", "12", "12", "6", "6", "0", *[MISSING] * 5]
