"""A saved model on values that training did not show, and on plain tables."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from feature_tables import fit, load, source_of, table_rows

from nodulesuite.cohorts.sheet import read_labelled_sheet
from nodulesuite.core.folder import Model, save_model
from nodulesuite.core.scope import Scope
from nodulesuite.errors import InputError
from nodulesuite.methods.features.analysis import FeaturesAnalysis
from nodulesuite.methods.features.loading import each_nodule, score_table, values_of
from nodulesuite.methods.features.model import FeatureModel
from nodulesuite.methods.features.predictors import Coding, Predictor

CEA = "CEA (ng/mL)"


def saved(path, fitted, data, **parameters):
    parts = fitted.store(data, None)
    thresholds = {"youden": 0.5, "sensitivity_90": 0.2}
    stored = parts.parameters | parameters
    model = Model("features", "m", "label", data.classes, parts.card, Scope(), parts.preprocessing, stored, thresholds)
    return save_model(path, model, parts.files)


@pytest.fixture(scope="module")
def combined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    recipe, data = load(folder, table_rows())
    fitted = fit(recipe.learner(), data)
    return saved(folder, fitted, data), fitted, data


def scored(folder, place, rows, **options):
    source = source_of(place, rows)
    return score_table(folder, source, read_labelled_sheet(source.sheet, "label"), **{"ignore_scope": False} | options)


def test_a_table_is_scored_as_in_training_and_what_was_filled_in_is_counted(combined, tmp_path):
    folder, fitted, data = combined
    table = scored(folder, tmp_path, table_rows())
    assert table.data.features == pytest.approx(fitted.predict(data, np.arange(len(data)))[0])
    assert any(remark.startswith("14 of 120 nodules lack a predictor (CEA (ng/mL): 14)") for remark in table.remarks)


def test_a_value_far_outside_the_training_range_is_left_out(combined, tmp_path):
    rows = table_rows()
    rows[3][CEA] = "4000"
    table = scored(combined[0], tmp_path, rows)
    assert [record.row.number for record in table.records if record.left_out] == [5]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({CEA: lambda n, label: 1000 + n}, "median of CEA .* Check its unit"),
        ({CEA: lambda n, label: ""}, "CEA .* is unknown in 120 of 120"),
        ({"original_glcm_Idmn": lambda n, label: n / 60 - 1}, "median of original_glcm_Idmn"),
        ({"分叶": lambda n, label: "轻"}, "is '轻'. Use 浅, 深 or unknown"),
    ],
)
def test_a_table_in_other_units_or_words_is_refused(combined, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        scored(combined[0], tmp_path, table_rows(**change))


def test_radiomics_from_a_plain_table_is_never_applied_to_images(combined, tmp_path):
    folder, fitted, data = combined
    assert "cannot be applied to images" in folder.model.card["Not for images"]
    with pytest.raises(InputError, match="cannot be applied to images"):
        FeaturesAnalysis(folder=folder)
    clinical = saved(tmp_path, fit(replace(fitted.learner, candidates=()), data), data)
    assert list(FeaturesAnalysis(folder=clinical).findings)[:2] == ["age", "sex"]


@pytest.mark.parametrize("classifier", ["logistic", "tree"])
def test_the_range_is_that_of_all_that_the_unknown_predictors_could_be(combined, tmp_path, classifier):
    _, fitted, data = combined
    model = FeatureModel.open(saved(tmp_path, fit(replace(fitted.learner, classifier=classifier), data), data))
    age, _, smoking, *_ = model.clinical
    nodule = each_nodule(model, values_of(data, np.arange(1)))[0] | {model.clinical[3].predictor.name: 3.0}
    each = [
        model.probability_of(nodule | {"age": years, smoking.predictor.name: code})
        for years, code in itertools.product(np.linspace(age.low, age.high, 17), range(3))
    ]
    unknown = nodule | {"age": np.nan, smoking.predictor.name: np.nan}
    assert model.probability_range(unknown) == pytest.approx((min(each), max(each)))
    assert model.unknown(unknown) == ["Age (years)", "Smoking"]


def test_a_lobe_is_matched_to_what_training_saw_or_else_is_outside_the_scope():
    lobe = Predictor(name="lobe", title="Lobe", source="finding")
    coarse, fine = (
        Coding.fit(lobe, np.array(list(map(lobe.number, seen)))) for seen in (["upper", "lower"], ["RUL", "LUL", "RLL"])
    )
    assert coarse.possible(lobe.number("RLL")) == [lobe.number("lower")]
    assert fine.is_unknown(lobe.number("upper"))
    assert fine.fault(lobe.number("RML")) == "Lobe 'RML' was not seen in training"


def test_a_size_in_cm_is_outside_a_model_that_learned_mm():
    coding = Coding.fit(Predictor(name="size", title="Size", source="finding"), np.array([4.0, 12, 30]))
    assert [bool(coding.fault(size)) for size in (2.5, 3.5, 35, 300)] == [True, False, False, True]


def test_a_model_with_a_weight_too_few_is_refused(combined, tmp_path):
    _, fitted, data = combined
    with pytest.raises(InputError, match="one number for each term"):
        FeatureModel.open(saved(tmp_path, fitted, data, equation={"intercept": 0, "weights": [1]}))
