import numpy as np
import onnxruntime
import pytest
from scipy import stats
from support import make_dataset

from nodulesuite.learning.fitting import selection
from nodulesuite.learning.fitting.classifier_names import CLASSIFIERS
from nodulesuite.learning.fitting.classifiers import classifier_to_onnx, fit_classifier
from nodulesuite.learning.metrics.agreement import dice, icc
from nodulesuite.learning.metrics.shapley import shapley_values


def test_icc_is_shrout_and_fleiss_and_follows_from_scipys_anova():
    judges = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float)
    assert icc(judges.T[..., None])[0] == pytest.approx(0.17, abs=0.005)
    pairs = np.random.default_rng(0).normal(size=(2, 30, 3)) + np.arange(30)[:, None] / 10
    pairs[0, :4, 1], pairs[..., 2] = np.nan, 7
    ratios = [stats.f_oneway(*pairs[:, first:, n].T).statistic for n, first in ((0, 0), (1, 4))]
    assert icc(pairs) == pytest.approx([*((f - 1) / (f + 1) for f in ratios), np.nan], nan_ok=True)
    assert (dice(np.array([1, 1, 0]), np.array([1, 0, 0])), dice(np.zeros(2, bool), np.zeros(2, bool))) == (2 / 3, None)


def test_filters_drop_the_constant_and_the_weaker_of_two_that_rank_alike():
    random = np.random.default_rng(0)
    first, other = random.normal(size=(2, 100))
    table = np.column_stack([first, np.exp(3 * first), other, np.r_[np.zeros(98), 1, 2]])
    assert selection.varying(table).tolist() == [0, 1, 2]
    assert selection.uncorrelated(table[:, :3], np.array([1, 2, 0.5])).tolist() == [1, 2]
    near = np.column_stack([first, first + 0.5 * random.normal(size=100), other])
    assert selection.mrmr(near, np.array([3, 2.9, 1]), 2).tolist() == [0, 2]


@pytest.mark.parametrize("classes", [2, 3])
def test_lasso_by_one_standard_error_keeps_the_informative_features(classes):
    data = make_dataset(400, 25, classes=classes)
    path = selection.LassoPath.fit(selection.standardised(data.features), data.labels, data.patients)
    assert path.one_standard_error > path.best
    first, second, *noise = path.selected(path.one_standard_error)
    assert (first, second, len(noise) <= 1) == (0, 1, True)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", list(CLASSIFIERS))
def test_each_classifier_is_exported_faithfully(name, classes):
    data, fresh = make_dataset(classes=classes), make_dataset(seed=1).features.astype(np.float32)
    model = fit_classifier(name, data.features.astype(np.float32), data.labels, data.patients)
    session = onnxruntime.InferenceSession(classifier_to_onnx(name, model, 6))
    assert session.run(None, {"features": fresh})[1] == pytest.approx(model.predict_proba(fresh), abs=1e-4)


def test_shap_values_of_a_product_by_hand():
    values, base = shapley_values(
        lambda x: x[:, :1] * x[:, 1:2] + 2 * x[:, 2:] + 1, np.zeros((1, 3)), np.array([[2.0, 3, 5]])
    )
    assert [*values[0, :, 0], *base] == pytest.approx([3, 3, 10, 1])
