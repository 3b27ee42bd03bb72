from types import SimpleNamespace

import numpy as np
import pytest
from support import write_csv

from nodulesuite.cohorts.labels import Labelling
from nodulesuite.cohorts.sheet import read_labelled_sheet
from nodulesuite.errors import InputError
from nodulesuite.learning.comparison.classes import (
    ClassMap,
    Question,
    baseline_map,
    require_same_direction,
    shared_classes,
)


@pytest.fixture
def match(tmp_path):
    def matched(cohort, *models, **options):
        """Each is written as 'column: class class'."""
        column, values = cohort.split(": ")
        rows = [{"patient": n, column: value} for n, value in enumerate(values.split() * 2)]
        sheet = read_labelled_sheet(write_csv(tmp_path / "table.csv", rows), column)
        stored = [SimpleNamespace(name="m", label=m.split(": ")[0], classes=m.split(": ")[1].split()) for m in models]
        labelling, maps = shared_classes(Labelling(column=column, **options), sheet, stored)
        return " ".join(labelling.classes), [("assumed" if one.is_assumed else one.targets) for one in maps]

    return matched


def test_a_model_with_reversed_classes_is_turned_by_their_names_even_if_it_comes_first(match):
    found = match("dx: malignant benign", "dx: malignant benign", "malignant: 0 1", "benign: 0 1")
    assert found == ("benign malignant", [(1, 0), (0, 1), (1, 0)])


def test_yes_and_no_mean_what_their_column_is_called(match):
    assert match("cancer: yes no", "benign: 0 1", "malignant: 0 1") == ("0 1", [(1, 0), (0, 1)])
    assert match("cancer: 0 1", "invasive: 0 1") == ("0 1", ["assumed"])
    assert match("x: 0 1", "x: 0 1", positive="0") == ("1 0", [(1, 0)])


@pytest.mark.parametrize(
    ("cohort", "model", "options"),
    [
        ("outcome: 0 1", "dx: malignant benign", {}),
        ("outcome: 0 1", "benign: 0 1", {"positive": "1"}),
        ("harmless: 0 1", "malignant: 0 1", {"positive": "0"}),
        ("dx: AAH AIS", "dx: MIA/AIS IAC", {"positive": "AIS"}),
    ],
)
def test_classes_that_could_be_opposites_are_refused(match, cohort, model, options):
    with pytest.raises(InputError, match="may be the opposite"):
        match(cohort, model, **options)


def test_other_words_need_the_users_say(match):
    with pytest.raises(InputError, match="--positive"):
        match("grade: high low", "malignant: 0 1", "grade: low high")
    assert match("grade: high low", "malignant: 0 1", "grade: high low", positive="high")[1] == ["assumed", (1, 0)]


def test_a_models_joined_class_joins_the_cohorts_values(match):
    assert match("dx: AIS MIA IAC", "dx: AIS MIA IAC", "dx: MIA/AIS IAC") == ("MIA/AIS IAC", [(0, 0, 1), (0, 1)])
    assert match("dx: AIS MIA IAC", "dx: IAC AIS MIA") == ("AIS MIA IAC", [(2, 0, 1)])
    with pytest.raises(InputError, match="must be part of one"):
        match("dx: MIA IAC", "dx: AAH MIA IAC", "dx: MIA IAC")


def test_joined_classes_add_up_and_keep_the_threshold_that_makes_the_same_calls():
    stored = {0: 0.2, 1: 0.3, 2: 0.4}
    assert ClassMap((0, 1, 1)).probability(np.array([[0.5, 0.25, 0.25]])).tolist() == [[0.5, 0.5]]
    assert ClassMap((0, 0, 1)).cutoffs(stored) == {1: 0.4}
    assert ClassMap((0, 1, 1)).cutoffs(stored) == {1: pytest.approx(0.8)}
    assert ClassMap((0, 0, 1, 1)).cutoffs(stored | {3: 0.5}) == {}
    assert ClassMap((1, 0)).cutoffs({1: 0.25})[1] > 0.75


def test_the_baselines_point_to_the_worse_class():
    cohorts = [("dx", ["MIA", "IAC"]), ("dx", ["malignant", "benign"]), ("benign", ["0", "1"]), ("benign", ["1", "0"])]
    assert [baseline_map(Question(*cohort)).targets[1] for cohort in cohorts] == [1, 0, 0, 1]


def test_evaluate_takes_no_yes_for_its_opposite():
    def model(label, *classes):
        return SimpleNamespace(name="m", label=label, classes=classes or ("0", "1"))

    for trained, column in [(model("benign"), "malignant"), (model("dx", "benign", "malignant"), "Is benign")]:
        with pytest.raises(InputError, match="may mean the opposite"):
            require_same_direction(trained, column)
    for trained, column in [(model("benign", "1", "0"), "Benign"), (model("malignant"), "label")]:
        require_same_direction(trained, column)
