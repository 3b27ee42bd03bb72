"""A logistic model's odds ratios, each predictor's alone beside those in the model."""

import math
from typing import TypedDict

import numpy as np

from nodulesuite.core.display import MISSING, number, p_value
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting.logistic import Estimate, LogisticFit
from nodulesuite.methods.features.learner import FittedFeatures
from nodulesuite.methods.features.loading import values_of
from nodulesuite.methods.features.model import SCORE
from nodulesuite.methods.features.predictors import LOG_VOLUME, Coding
from nodulesuite.reports.document import Table

# From this variance inflation factor, a term's own odds ratio means little.
COLLINEAR_FROM = 10.0
# Among pre-validated scores, any two nodules in different folds each teach the other's score. For a score of noise,
# that counts every chance likeness twice, and doubles the variance. For a real score it adds less.
SCORE_VARIANCE_FACTOR = 2.0
# The largest log-odds whose odds a float holds.
MOST_LOG_ODDS = 700.0
# A few large values set the standard deviation if it is this many times what the quartiles suggest.
SKEWED_FROM = 2.0
IQR_OF_NORMAL = 1.349
# A number's step is made smaller until its odds ratios lie between this and its inverse.
MOST_RATIO = 20.0
WALD, FIRTH = "maximum likelihood", "Firth"


class OddsRatio(TypedDict):
    """One term. The univariable figures are of the `known` nodules, where its predictor is not missing."""

    model: str
    predictor: str
    contrast: str
    """Such as ``per 10 mm³``, or ``male against female``."""
    step: float
    """How many of the term's units the odds ratios are for."""
    known: int
    univariable_odds_ratio: float | None
    univariable_low: float | None
    univariable_high: float | None
    univariable_p: float | None
    univariable_method: str
    odds_ratio: float | None
    low: float | None
    high: float | None
    p: float | None
    method: str
    vif: float | None


def odds_ratios(fitted: FittedFeatures, data: Dataset) -> list[OddsRatio]:
    fit, model, values = fitted.fit, fitted.model, values_of(data, fitted.train)
    patients, rows = data.patients[fitted.train], list[OddsRatio]()
    factors = np.ones(len(model.term_titles))
    if model.score:
        factors[-1] = SCORE_VARIANCE_FACTOR
    together, inflation = fit.estimates(patients, factors), fit.inflation_factors()
    codings: list[Coding | None] = [*model.clinical, None] if model.score else [*model.codings]
    for coding in codings:
        columns = len(rows) + np.arange(len(coding.term_titles) if coding else 1)
        known = ~np.isnan(values[coding.predictor.name]) if coding else np.ones(len(patients), bool)
        alone = LogisticFit.of(fit.terms[np.ix_(known, columns)], fit.truth[known])
        contrasts = _contrasts(coding, alone.terms, np.abs([*alone.weights, *fit.weights[columns]]).max(initial=0))
        singles = alone.estimates(patients[known], factors[columns])
        for column, (contrast, step), single in zip(columns, contrasts, singles, strict=True):
            first, second = _per_step(single, step), _per_step(together[column], step)
            row: OddsRatio = {
                "model": fitted.learner.title,
                "predictor": coding.predictor.title if coding else SCORE,
                "contrast": contrast,
                "step": step,
                "known": int(known.sum()),
                "univariable_odds_ratio": first[0],
                "univariable_low": first[1],
                "univariable_high": first[2],
                "univariable_p": single.p if single else None,
                "univariable_method": FIRTH if alone.is_firth else WALD,
                "odds_ratio": second[0],
                "low": second[1],
                "high": second[2],
                "p": together[column].p if together[column] else None,
                "method": FIRTH if fit.is_firth else WALD,
                "vif": None if np.isnan(inflation[column]) else float(inflation[column]),
            }
            rows.append(row)
    return rows


def _contrasts(coding: Coding | None, terms: Array, steepest: float) -> list[tuple[str, float]]:
    """What each term's odds ratio compares, and in how many of its units. Per mm³, every ratio would read 1.00.

    `steepest` is the larger of its coefficients, alone and in the model.
    """
    if coding is None:
        return [("per 1", 1.0)]
    if coding.seen:
        return [(f"{category} against {coding.seen[0]}", 1.0) for category in coding.seen[1:]]
    if coding.predictor.name == LOG_VOLUME:
        return [("per doubling", 1.0)]
    deviation, spread = float(terms.std(ddof=1)), _robust_spread(terms)
    if coding.predictor.source == "feature" and not _is_skewed(terms):
        return [(f"per SD ({deviation:.3g})", deviation)]
    power = 0 if 0.5 <= spread < 50 else round(math.log10(spread))
    is_count = not np.any(terms % 1)
    while steepest * 10.0**power > math.log(MOST_RATIO) and not (is_count and power <= 0):
        power -= 1
    unit = "year" if power == 0 and coding.predictor.unit == "years" else coding.predictor.unit
    return [(f"per {10.0**power:.{max(0, -power)}f} {unit}".strip(), 10.0**power)]


def _robust_spread(values: Array) -> float:
    """The standard deviation or, if that is less, what the quartiles suggest for it."""
    deviation, between = float(values.std(ddof=1)), float(np.ptp(np.percentile(values, [25, 75])))
    return min(deviation, between / IQR_OF_NORMAL or deviation)


def _is_skewed(values: Array) -> bool:
    return bool(values.std(ddof=1) > SKEWED_FROM * _robust_spread(values))


def _per_step(estimate: Estimate | None, step: float) -> list[float | None]:
    if estimate is None:
        return [None] * 3
    return [math.exp(min(step * end, MOST_LOG_ODDS)) for end in (estimate.value, estimate.low, estimate.high)]


def odds_table(rows: list[OddsRatio]) -> Table:
    header = [
        "Predictor",
        "Contrast",
        "Known in",
        "Univariable OR (95% CI)",
        "p",
        "Multivariable OR (95% CI)",
        "p",
        "VIF",
    ]
    cells = [
        [
            row["predictor"],
            row["contrast"],
            str(row["known"]),
            _ratio(row["univariable_odds_ratio"], row["univariable_low"], row["univariable_high"])
            + _mark(row["univariable_method"]),
            p_value(row["univariable_p"]),
            _ratio(row["odds_ratio"], row["low"], row["high"]) + _mark(row["method"]),
            p_value(row["p"]),
            number(row["vif"], 1),
        ]
        for row in rows
    ]
    has_mark = any(FIRTH in (row["method"], row["univariable_method"]) for row in rows)
    caption = rows[0]["model"] + (" (* by Firth's penalised likelihood)" if has_mark else "")
    return Table(caption, header, cells, folds=False)


def _mark(method: str) -> str:
    return " *" if method == FIRTH else ""


def _ratio(value: float | None, low: float | None, high: float | None) -> str:
    if value is None or low is None or high is None:
        return MISSING
    return f"{_plain(value)} ({_plain(low)} to {_plain(high)})"


def _plain(ratio: float) -> str:
    """Without an exponent, which a journal's table does not have."""
    if not 1e-4 <= ratio <= 1e5:
        return "<0.0001" if ratio < 1 else ">100000"
    if ratio < 0.1:
        return np.format_float_positional(ratio, 2, fractional=False)
    return f"{ratio:.2f}" if ratio < 1000 else f"{ratio:.0f}"


def odds_notes(rows: list[OddsRatio], fitted: FittedFeatures, data: Dataset) -> list[str]:
    """What a statistical reviewer needs to know of the table."""
    model, patients = fitted.model, len(set(data.patients[fitted.train]))
    notes = [
        f"The odds are those of '{data.classes[1]}', in the {len(fitted.train)} training nodules of {patients} "
        "patients. A univariable ratio is of the nodules in which its predictor is known. The multivariable ones are "
        "the saved model's, in which a missing value takes the median or the commonest category; their intervals do "
        "not allow for that. Intervals and p are Wald's."
    ]
    if patients < len(fitted.train):
        notes.append(
            "Since patients have several nodules, each variance is the cluster-robust (sandwich) one by patient, or "
            "the model's own where that is larger."
        )
    if any(FIRTH in (row["method"], row["univariable_method"]) for row in rows):
        notes.append(
            "* The predictors separate the classes, wholly or within a category, so the likelihood has no maximum. "
            "These ratios are from Firth's penalised likelihood, with intervals and p from its profile."
        )
    if collinear := list(dict.fromkeys(row["predictor"] for row in rows if (row["vif"] or 0) >= COLLINEAR_FROM)):
        notes.append(
            f"These predictors largely repeat others (variance inflation factor of {COLLINEAR_FROM:g} or more), so "
            f"their separate ratios, and even their signs, mean little: {'; '.join(collinear)}."
        )
    values = values_of(data, fitted.train)
    numbers = {one.predictor.title: values[one.predictor.name] for one in model.clinical if not one.seen}
    if skewed := [title for title, column in numbers.items() if _is_skewed(column[~np.isnan(column)])]:
        notes.append(
            f"These predictors are very skewed, and entered linearly: {'; '.join(skewed)}. A logarithm often fits "
            f"better, and gives a clearer nomogram. That of our volume is {LOG_VOLUME}."
        )
    if model.score:
        notes.append(
            "The radiomics score entered this regression as each nodule's score from a model that was selected and "
            "fitted without its patient, so its ratio is not flattered by its own training. Since these scores "
            "depend on each other's labels, its variance is doubled. That is about right for a score of noise, and "
            "cautious for a real one."
        )
        if fitted.fit.weights[-1] < 0:
            notes.append("The score's ratio is under 1, as it often is where it adds nothing. It is not protective.")
    elif model.features:
        notes.append(
            "These features were selected on the same nodules, so their ratios, intervals and p are optimistic. Judge "
            "the model by its validated figures."
        )
    return notes
