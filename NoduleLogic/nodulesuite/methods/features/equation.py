"""A model's equations as a reader can type them into a spreadsheet."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from nodulesuite.methods.features.model import SCORE, Equation, FeatureModel
from nodulesuite.methods.features.predictors import Coding
from nodulesuite.reports.document import Table

LOG_ODDS, INTERCEPT = "Log-odds", "Intercept"
# Coefficients get as many digits as keep the log-odds of every training nodule within this.
TOLERANCE = 1e-4
HOW_TO_USE = (
    "Probability = 1 / (1 + EXP(-[Log-odds])). Put each value in the unit of its heading. A term that names a category "
    "is 1 if the nodule is in it, and otherwise 0."
)


class Term(TypedDict):
    """`result` is what its equation gives. `if_missing` is the value that training put in for a missing one."""

    model: str
    result: str
    term: str
    coefficient: float
    if_missing: float | None


def equation_terms(title: str, model: FeatureModel) -> list[Term]:
    """Those of the log-odds, if the model is logistic, and then those of any radiomics score."""
    terms = []
    if isinstance(model.head, Equation):
        terms += _terms(title, LOG_ODDS, model.head, model.clinical if model.score else model.codings)
    if model.score:
        terms += _terms(title, SCORE, model.score, model.features)
    return terms


def _terms(title: str, result: str, equation: Equation, codings: Sequence[Coding]) -> list[Term]:
    names = [INTERCEPT, *(name for coding in codings for name in coding.term_titles), SCORE]
    usual = [None, *(float(value) for coding in codings for value in coding.terms(np.array([np.nan]))[0]), None]
    reach = [1.0, *(max(1, abs(one.low), abs(one.high)) for one in codings for _ in one.term_titles), 100.0]
    exact = np.array([equation.intercept, *equation.weights])
    for digits in range(4, 18):
        rounded = np.array([float(f"{value:.{digits}g}") for value in exact])
        if np.abs(rounded - exact) @ reach[: len(exact)] < TOLERANCE:
            break
    return [
        {"model": title, "result": result, "term": name, "coefficient": coefficient, "if_missing": value}
        for name, coefficient, value in zip(names, rounded.tolist(), usual, strict=False)
    ]


def equation_texts(terms: Sequence[Term]) -> list[str]:
    texts: dict[str, str] = {}
    for term in terms:
        result, coefficient = term["result"], term["coefficient"]
        if result not in texts:
            texts[result] = f"{result} = {coefficient!r}"
        else:
            texts[result] += f" {'-' if coefficient < 0 else '+'} {abs(coefficient)!r} * [{term['term']}]"
    return list(texts.values())


def equation_table(terms: Sequence[Term]) -> Table:
    rows = [
        [
            one["result"],
            one["term"],
            repr(one["coefficient"]),
            "" if one["if_missing"] is None else f"{one['if_missing']:.8g}",
        ]
        for one in terms
    ]
    return Table(f"Equation: {terms[0]['model']}", ["Of", "Term", "Coefficient", "If missing"], rows, folds=False)
