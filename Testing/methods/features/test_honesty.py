"""What a training refuses, and what it says of itself, where a plausible figure would mislead."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from feature_tables import COUNT, fit, load, source_of, table_rows
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from nodulesuite.cohorts.sheet import read_labelled_sheet
from nodulesuite.errors import InputError
from nodulesuite.learning.data.independence import Independence
from nodulesuite.learning.data.leaks import telling_columns
from nodulesuite.learning.data.loader import Loader
from nodulesuite.learning.data.plain_table import load_table
from nodulesuite.learning.data.runs import run_hashes
from nodulesuite.learning.fitting.validation import make_plan, validate
from nodulesuite.learning.withheld import outside_note, outside_reasons
from nodulesuite.methods.features.characteristics import characteristics_section
from nodulesuite.methods.features.definition import Definition
from nodulesuite.methods.features.learner import FeaturesLearner
from nodulesuite.methods.features.nomogram import draw_nomogram, nomogram_scales
from nodulesuite.methods.features.odds import odds_ratios, odds_table
from nodulesuite.methods.features.predictors import Coding, Predictor
from nodulesuite.methods.features.recipe import FeaturesRecipe
from nodulesuite.methods.features.wording import facts_of
from nodulesuite.methods.rules.recipe import RulesRecipe
from nodulesuite.progress import silent
from nodulesuite.running.pool import Workers


def loaded(folder, rows, recipe):
    return recipe.load(Loader(source_of(folder, rows), folder, Workers(1, ""), silent))


def planned(folder, rows, **options):
    recipe = FeaturesRecipe(**{"set": "none"} | options)
    labelled = loaded(folder, rows, recipe)
    return recipe, labelled, make_plan(labelled.data, labelled.splits, folds=2, seed=0)


def held_out(name, **columns):
    return table_rows(split=lambda n, label: "train" if n < 80 else name, **columns)


@pytest.mark.parametrize("recipe", [FeaturesRecipe, RulesRecipe])
@pytest.mark.parametrize(
    "cell", [lambda n, label: 3 - 2 * label + n / 1000, lambda n, label: n / 7 if label else ""], ids=["cut", "blank"]
)
def test_an_outcome_among_a_tables_numbers_is_no_radiomics_feature(tmp_path, recipe, cell):
    rows = [{"label": n % 3 > 0, "texture": n % 7 / 3, "followup": cell(n, n % 3 > 0)} for n in range(40)]
    with pytest.raises(InputError, match=r"gives the label .*: followup\."):
        loaded(tmp_path, rows, recipe())


def test_a_feature_that_sorts_a_few_nodules_by_luck_is_not_refused():
    table, labels = np.random.default_rng(0).random((10, 1000)), np.arange(10) % 2
    table[:, 0] = labels
    assert telling_columns(table, labels) == []


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (lambda n, label: 200 + n % 50 if n < 80 else "", "Platelets is unknown in 40 of 40"),
        (lambda n, label: (200 + n % 50) * (1 if n < 80 else 1000), "median of Platelets is 2"),
    ],
)
def test_a_held_out_set_is_refused_as_evaluate_would_refuse_it(tmp_path, cell, message):
    recipe, labelled, plan = planned(tmp_path, held_out("external", Platelets=cell), clinical=("platelets",))
    with pytest.raises(InputError, match=f"The external set .*{message}"):
        recipe.check_sets(labelled.data, plan)


def test_a_held_out_set_also_has_the_auc_of_the_nodules_that_evaluate_scores(tmp_path):
    rows = held_out("test", Platelets=lambda n, label: (200 + n % 50 + 20 * label) * (4 if n >= 112 else 1))
    recipe, labelled, plan = planned(tmp_path, rows, clinical=("platelets",))
    data, test = labelled.data, plan.held_out["test"]
    predictions = validate(recipe.learner(), data, plan, tmp_path, silent).predictions(data, test)
    note = outside_note(outside_reasons(recipe, labelled, plan.train, test), predictions, is_held_out=True)
    inside = roc_auc_score(*([row[key] for row in rows[80:112]] for key in ("label", "Platelets")))
    assert note.startswith("8 of these nodules are outside the model's scope (Platelets is far")
    assert note.endswith(f"the other 32 is {inside:.3f}.")


def test_a_low_laboratory_value_is_inside_the_scope_but_one_in_another_unit_is_not():
    coding = Coding.fit(Predictor(name="cea", title="CEA (ng/mL)", source="finding"), np.array([0.8, 3, 11.2]))
    assert [bool(coding.fault(value)) for value in (0.6, 0.3, 0.003, 3000)] == [False, False, True, True]


def test_a_skewed_predictor_has_a_usable_odds_ratio_and_nomogram(tmp_path):
    random = np.random.default_rng(1)
    volumes = random.lognormal(6, 1.8, COUNT)
    labels = random.random(COUNT) < expit(volumes / 200 - 3)
    rows = table_rows(Bulk=lambda n, _: round(volumes[n], 1), label=lambda n, _: int(labels[n]))
    recipe, data = load(tmp_path, rows, ["age", "bulk"], set="none")
    fitted = fit(recipe.learner(), data)
    ratios = odds_ratios(fitted, data)
    assert (ratios[1]["contrast"], ratios[1]["odds_ratio"]) == (
        "per 100",
        pytest.approx(np.exp(100 * fitted.model.head.weights[1])),
    )
    assert "e+" not in str(odds_table([ratios[1] | {"high": 44000.0}]).rows)
    *_, bulk, totals, _ = scales = nomogram_scales(fitted.model, fitted.fit.terms, "Probability")
    assert volumes.min() <= min(map(float, bulk.marks)) < max(map(float, bulk.marks)) <= 3000 < volumes.max() / 5
    assert max(map(float, totals.marks)) >= 80
    assert ">0.5<" in draw_nomogram([*scales[:-1], replace(scales[-1], marks={"0.4": 50, "0.5": 52, "0.9": 70})])


def test_the_reference_is_the_named_category_or_else_that_of_absence(tmp_path):
    rows = table_rows(Tobacco=lambda n, label: ("current", "current", "former", "Never")[n % 4])

    def references(*named):
        recipe, data = load(tmp_path, rows, ["tobacco", "sex"], set="none", reference=named)
        return [coding.seen[0] for coding in fit(recipe.learner(), data).model.clinical]

    assert references("sex=F") == ["Never", "female"]
    assert references("TOBACCO=Former", "Sex=M") == ["former", "male"]
    for word in ("tobacco=pipe", "age=60", "never"):
        with pytest.raises(InputError, match=f"--reference has '{word}'"):
            references(word)


def test_a_column_of_ticks_is_asked_for_its_noes(tmp_path):
    with pytest.raises(InputError, match=r"yes in 40 .* blank in the other 80.* Write no"):
        load(tmp_path, table_rows(Tick=lambda n, label: "" if n % 3 else "yes"), ["tick"])


def methods_of(folder, rows, **options):
    recipe, labelled, plan = planned(folder, rows, **options)
    fits = [validate(one, labelled.data, plan, folder, silent, keep=not recipe.studying) for one in recipe.study()]
    return recipe.methods_text(labelled.data, plan, fits)


def test_the_methods_say_what_this_run_did(tmp_path):
    rows = held_out("validation", Rare=lambda n, label: "yes" if label and n % 3 == 0 else "no")
    plain, separated = (methods_of(tmp_path, rows, clinical=(name,)) for name in ("cea", "rare"))
    assert all(text in plain for text in ("training set, 9 of 80", "validation set, 5 of 40", "Mann-Whitney", "Wald"))
    assert not any(text in plain for text in ("Firth", "fold", "cluster"))
    assert "Firth's penalty: for the clinical model in the fit on the whole training set" in separated
    assert "No value of a predictor was missing" in separated


def test_a_studys_methods_name_each_classifier_and_any_relaxed_selection(tmp_path):
    rows = [{"label": n % 2, "original_glcm_Idmn": n // 2 + 0.5} for n in range(40)]
    rows = [row | {"patient": n // 2} for n, row in enumerate(rows)]
    text = methods_of(tmp_path, rows, set=None, studying=True, classifiers=("logistic", "tree"))
    assert "classifiers: logistic regression; decision tree" in text
    assert "In 2 of 2 folds, no feature passed the F-test" in text


def test_the_first_table_says_that_it_counts_nodules_and_counts_the_patients_too(tmp_path):
    recipe, data = load(tmp_path, [row for row in table_rows() for _ in range(2)], ["sex"], set="none")
    section, rows = characteristics_section(data, {"all": np.arange(len(data))}, recipe.learner().clinical)
    benign = [row["Sex"] for row in table_rows() if not row["label"]]
    assert section.tables[0].header[2] == f"0 ({2 * len(benign)} nodules of {len(benign)} patients)"
    assert rows[0]["negative"].endswith(f"in {benign.count('F')} patients")


def test_a_clinical_model_recognises_its_training_table_and_no_other(tmp_path):
    def table(rows):
        return loaded(tmp_path, rows, FeaturesRecipe(clinical=("age", "sex", "cea"), set="none"))

    rows = table_rows()
    trained = table(rows)
    runs = run_hashes(trained, trained.hashed_findings, np.arange(COUNT))
    model = SimpleNamespace(training={"hashed_findings": trained.hashed_findings, "runs": runs})
    assert Independence.of(model, table(rows[:30:-1] + rows[:30])).seen.all()
    # The same ages and sexes, in other patients.
    others = [row | {"Patient ID": f"P{n * 7 % COUNT}"} for n, row in enumerate(rows)]
    assert Independence.of(model, table(others)).holds(np.arange(COUNT)) is None


def test_columns_that_only_recognise_rows_are_not_called_features(tmp_path, caplog):
    source = source_of(tmp_path, table_rows())
    sheet = read_labelled_sheet(source.sheet, "label")
    load_table(source, sheet, ["original_glcm_Idmn"], {}, hashed=["original_shape_Flatness"])
    assert "'original_glcm_Idmn' as features, 'original_shape_Flatness' as a check" in caplog.text


def test_a_parameter_files_settings_are_told_as_they_act():
    setting = {"resampledPixelSpacing": [1, 1, 0], "interpolator": "sitkLinear", "force2D": True}
    stored = {"setting": setting, "imageType": {"LoG": {"sigma": [1.0]}}, "featureClass": {"glcm": []}}
    facts = facts_of(FeaturesLearner(classifier="svm", candidates=["one"], definition=Definition("", stored)))
    assert facts.preprocessing.startswith("Images were resampled to 1 mm along x, 1 mm along y, with")
    assert facts.preprocessing.endswith("The spacing along z was left as it was.")
    assert "in 2D" in facts.extraction
    assert "LoG (sigma [1.0])" in facts.filters
