"""Logistic regression and its intervals, against statsmodels and against closed forms."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from statsmodels.discrete.discrete_model import Logit

from nodulesuite.learning.fitting.logistic import LogisticFit

ALONE = np.arange(240)


@pytest.fixture
def sample():
    """Age, a volume and a sign of 80 patients with three nodules each, whose classes go together."""
    random, patients = np.random.default_rng(0), ALONE // 3
    terms = np.column_stack(
        [random.normal(60, 9, 80)[patients], random.lognormal(6, 1, 240), (random.random(80) < 0.3)[patients]]
    )
    logits = terms @ [0.05, 0.001, 1] - 4 + random.normal(0, 2, 80)[patients]
    return terms, random.random(240) < special.expit(logits), patients


def as_rows(estimates):
    return np.array([[one.value, one.low, one.high, one.p] for one in estimates])


def theirs(terms, truth, **options):
    fit = Logit(truth, np.column_stack([np.ones(len(truth)), terms])).fit(disp=False, **options)
    return fit.params[0], np.column_stack([fit.params, fit.conf_int(), fit.pvalues])[1:]


def test_coefficients_intervals_and_p_are_those_of_statsmodels(sample):
    terms, truth, _ = sample
    fit, (intercept, expected) = LogisticFit.of(terms, truth), theirs(terms, truth)
    assert not fit.is_firth
    assert fit.intercept == pytest.approx(intercept)
    assert as_rows(fit.estimates(ALONE)) == pytest.approx(expected, rel=1e-5)


def test_with_several_nodules_a_patient_each_interval_is_the_wider_of_the_clustered_and_the_plain(sample):
    terms, truth, patients = sample
    plain, clustered = (
        theirs(terms, truth)[1],
        theirs(terms, truth, cov_type="cluster", cov_kwds={"groups": patients})[1],
    )
    is_wider = clustered[:, [2]] > plain[:, [2]]
    assert is_wider[0]
    found = as_rows(LogisticFit.of(terms, truth).estimates(patients))
    assert found == pytest.approx(np.where(is_wider, clustered, plain), rel=1e-5)


def separated():
    """All 6 nodules with a sign are positive, and 10 of the 30 without it."""
    return np.repeat([1.0, 0.0], [6, 30])[:, None], np.repeat([True, True, False], [6, 10, 20])


def test_under_separation_the_odds_ratio_is_firths_with_its_profile_interval():
    terms, truth = separated()
    fit = LogisticFit.of(terms, truth)
    (estimate,) = fit.estimates(ALONE[:36])
    # In a table of two by two, Firth's penalty adds a half to every cell.
    assert (fit.is_firth, np.exp(estimate.value)) == (True, pytest.approx(6.5 / 0.5 * 20.5 / 10.5))

    def best_at(slope):
        def loss(base):
            return -np.dot([6.5, 0.5, 10.5, 20.5], special.log_expit([base + slope, -base - slope, base, -base]))

        return optimize.minimize_scalar(loss).fun

    ratios = [2 * (best_at(slope) - best_at(estimate.value)) for slope in (estimate.low, estimate.high, 0)]
    assert ratios == pytest.approx([3.8415, 3.8415, stats.chi2.isf(estimate.p, 1)], abs=1e-3)


def test_under_separation_a_patients_second_nodule_is_not_a_second_patient():
    terms, truth = separated()
    twice = LogisticFit.of(np.tile(terms, (2, 1)), np.tile(truth, 2))
    (naive,), (clustered,) = twice.estimates(ALONE[:72]), twice.estimates(ALONE[:72] % 36)
    assert stats.chi2.isf(clustered.p, 1) == pytest.approx(stats.chi2.isf(naive.p, 1) / 2)


def test_complete_separation_gives_finite_figures():
    terms = np.linspace(0, 1, 40)[:, None]
    (estimate,) = LogisticFit.of(terms, terms[:, 0] > 0.5).estimates(ALONE[:40])
    assert 0 < estimate.low < estimate.value < estimate.high < 1000


def test_a_constant_or_repeated_term_gets_no_estimate_and_changes_no_other(sample):
    terms, truth, _ = sample
    fit = LogisticFit.of(np.column_stack([terms, np.full(240, 0.1), terms[:, 1] / 1000]), truth)
    assert fit.estimates(ALONE)[3:] == [None, None]
    assert fit.weights == pytest.approx([*LogisticFit.of(terms, truth).weights, 0, 0])


def test_the_inflation_factor_of_two_terms_follows_from_their_correlation(sample):
    terms, truth, _ = sample
    pair = np.column_stack([terms[:, 0], terms[:, 0] + 3 * terms[:, 2]])
    expected = 1 / (1 - np.corrcoef(pair.T)[0, 1] ** 2)
    assert LogisticFit.of(pair, truth).inflation_factors() == pytest.approx([expected, expected])
