"""Nothing is learned from a held-out nodule, and noise gives no model."""

from dataclasses import replace

import numpy as np
import pytest
from feature_tables import fit, load, table_rows
from sklearn.metrics import roc_auc_score
from support import make_dataset

from nodulesuite.learning.fitting.validation import make_plan, validate
from nodulesuite.methods.features.learner import FeaturesLearner
from nodulesuite.methods.features.predictors import Predictor
from nodulesuite.progress import silent

AGE = Predictor(name="f0", title="Age", source="finding")


def test_held_out_nodules_change_nothing_in_the_model(tmp_path):
    recipe, data = load(tmp_path, table_rows())
    train, held = np.arange(80), np.arange(80, 120)
    labels, features = data.labels.copy(), data.features.copy()
    labels[held], features[held] = 1 - labels[held], np.where(np.isnan(features[held]), 1, np.nan)
    changed = replace(data, labels=labels, features=features)
    assert fit(recipe.learner(), changed, train).model.to_json() == fit(recipe.learner(), data, train).model.to_json()


def test_shuffled_labels_give_no_auc_and_the_score_no_weight(tmp_path):
    data = make_dataset(200, 300)
    labels = np.random.default_rng(1).permutation(data.labels)
    data = replace(data, labels=labels, targets=labels.astype(float))
    learner = FeaturesLearner(classifier="logistic", clinical=[AGE], candidates=data.feature_names[1:])
    plan = make_plan(data, np.full(200, "train"), folds=2, seed=0)
    combined = validate(learner, data, plan, tmp_path, silent, keep=True)
    radiomics = validate(replace(learner, clinical=()), data, plan, tmp_path, silent, keep=True)
    for validation in (combined, radiomics):
        assert roc_auc_score(labels, validation.probability[:, 1]) == pytest.approx(0.5, abs=0.1)
    # On its own nodules the score looks good, and a model that learned from it there would give it a weight of 1.
    assert roc_auc_score(labels, radiomics.fitted.predict(data, plan.train)[0, :, 1]) > 0.7
    assert combined.fitted.model.head.weights[-1] < 0.4
    assert len(radiomics.fitted.model.features) <= np.bincount(labels).min() // 10


def test_the_smallest_cohort_that_is_allowed_can_be_fitted(tmp_path):
    data = make_dataset(20)
    data = replace(data, labels=np.arange(20) % 2, patients=np.arange(20).astype(str))
    learner = FeaturesLearner(classifier="logistic", clinical=[AGE], candidates=data.feature_names[1:])
    assert np.isfinite(fit(learner, data, np.arange(10)).predict(data, np.arange(10, 20))).all()


def test_a_fold_with_one_category_of_the_only_predictor_gives_the_prevalence():
    data = make_dataset(40, 2)
    data = replace(data, features=np.column_stack([np.arange(40) == 39] * 2).astype(float))
    sign = Predictor(name="f0", title="Sign", source="finding", choices={"a": (), "b": ()})
    fitted = fit(FeaturesLearner(classifier="tree", clinical=[sign]), data, np.arange(30))
    assert fitted.predict(data, np.array([39]))[0, 0, 1] == pytest.approx(data.labels[:30].mean())
