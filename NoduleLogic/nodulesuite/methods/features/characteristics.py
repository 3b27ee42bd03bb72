"""A paper's first table: the clinical predictors in each class, with what is missing and a test of the difference."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import numpy as np
from scipy import stats

from nodulesuite.cohorts.forecast import counted
from nodulesuite.core.display import p_value
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.report import quartiles
from nodulesuite.methods.features.predictors import Predictor
from nodulesuite.reports.document import Table
from nodulesuite.reports.page import Section

# The chi-squared distribution holds only if every cell of a table is expected to have this many.
LEAST_EXPECTED = 5
PERMUTATIONS = 20_000
CLUSTERED = ", clustered"
CHARACTERISTICS_NOTE = (
    "Numbers are medians (quartiles), and categories are counts (shares of those in which the predictor is known). "
    "Both are of nodules, so a patient counts once for each. Nothing is imputed here. Where patients have several "
    "nodules, p is the larger of the named test's and "
    "that of a score test of the same ranks or categories with its variance summed by patient."
)


class Characteristic(TypedDict):
    """One line of the table. `negative` and `positive` are its cells for the two classes."""

    set: str
    predictor: str
    line: str
    negative: str
    positive: str
    p: float | None
    test: str


def characteristics_section(
    data: Dataset, sets: Mapping[str, Array], predictors: Sequence[Predictor]
) -> tuple[Section, list[Characteristic]]:
    """A table for each set, and the rows of them all."""
    rows = {name: characteristics(data, index, name, predictors) for name, index in sets.items()}
    tables = [characteristics_table(rows[name], data, index) for name, index in sets.items()]
    return Section("Clinical predictors", [CHARACTERISTICS_NOTE], tables), [row for own in rows.values() for row in own]


def tests_sentence(rows: Sequence[Characteristic]) -> str:
    """For the methods: the tests that these rows used."""
    tests = list(dict.fromkeys(row["test"].removesuffix(CLUSTERED) for row in rows if row["test"]))
    if not tests:
        return ""
    sentence = f"The clinical predictors were compared between the classes by these tests: {'; '.join(tests)}."
    if any(row["test"].endswith(CLUSTERED) for row in rows):
        sentence += " As patients had several nodules, p was at least that of a score test clustered by patient."
    return sentence


def characteristics(
    data: Dataset, index: Array, set_name: str, predictors: Sequence[Predictor]
) -> list[Characteristic]:
    rows: list[Characteristic] = []
    for predictor in predictors:
        column = data.matrix([predictor.name])[:, 0]
        by_class = [column[index[data.labels[index] == label]] for label in (0, 1)]
        known = [values[~np.isnan(values)] for values in by_class]
        lines, p, test = _of_categories(predictor, known) if predictor.categories else _of_numbers(known)
        given = data.labelled(index[~np.isnan(column[index])])
        if p is not None and len(set(data.patients[given])) < len(given):
            clustered = _clustered_p(predictor, column[given], data.labels[given], data.patients[given])
            p, test = max(p, clustered), test + CLUSTERED
            lines = _with_patients(lines, predictor, column[given], data.labels[given], data.patients[given])
        if np.isnan(np.concatenate(by_class)).any():
            lines["missing"] = [str(np.isnan(values).sum()) for values in by_class]
        for line, (negative, positive) in lines.items():
            rows.append(
                Characteristic(
                    set=set_name,
                    predictor=predictor.title,
                    line=line,
                    negative=negative,
                    positive=positive,
                    p=p,
                    test=test,
                )
            )
            p, test = None, ""
    return rows


def _with_patients(
    lines: dict[str, list[str]], predictor: Predictor, values: Array, labels: Array, patients: Array
) -> dict[str, list[str]]:
    """A category that belongs to the patient, such as sex, is also counted by patient."""
    if not predictor.categories or len(set(zip(patients, values, strict=True))) > len(set(patients)):
        return lines
    counts = {}
    for category, cells in lines.items():
        members = values == predictor.categories.index(category)
        sizes = [len(set(patients[members & (labels == label)])) for label in (0, 1)]
        counts[category] = [f"{cell} in {counted(size, 'patient')}" for cell, size in zip(cells, sizes, strict=True)]
    return counts


def _clustered_p(predictor: Predictor, values: Array, labels: Array, patients: Array) -> float:
    """The generalised score test. A patient's age counts once, however many nodules repeat it."""
    terms = values[:, None] == np.unique(values)[1:] if predictor.categories else stats.rankdata(values)[:, None]
    _, owners = np.unique(patients, return_inverse=True)
    scores = np.zeros((owners.max() + 1, terms.shape[1]))
    np.add.at(scores, owners, (terms - terms.mean(axis=0)) * (labels - labels.mean())[:, None])
    total = scores.sum(axis=0)
    return float(stats.chi2.sf(total @ np.linalg.pinv(scores.T @ scores) @ total, len(total)))


def _of_numbers(known: list[Array]) -> tuple[dict[str, list[str]], float | None, str]:
    lines = {"median (quartiles)": [quartiles(values) for values in known]}
    if not all(map(len, known)) or np.ptp(np.concatenate(known)) == 0:
        return lines, None, ""
    return lines, float(stats.mannwhitneyu(*known).pvalue), "Mann-Whitney"


def _of_categories(predictor: Predictor, known: list[Array]) -> tuple[dict[str, list[str]], float | None, str]:
    counts = np.column_stack([np.bincount(values.astype(int), minlength=len(predictor.categories)) for values in known])
    seen, totals = counts.any(axis=1), counts.sum(axis=0)
    lines = {
        predictor.categories[row]: [
            f"{n} ({n / total:.0%})" if total else "0" for n, total in zip(counts[row], totals, strict=True)
        ]
        for row in np.flatnonzero(seen)
    }
    counts = counts[seen]
    if len(counts) < 2 or not totals.all():
        return lines, None, ""
    statistic, p, _, expected = stats.chi2_contingency(counts, correction=False)
    if expected.min() >= LEAST_EXPECTED:
        return lines, float(p), "Pearson's chi-squared"
    if len(counts) == 2:
        return lines, float(stats.fisher_exact(counts).pvalue), "Fisher's exact"
    tables = stats.random_table(counts.sum(axis=1), totals, seed=0).rvs(PERMUTATIONS)
    as_extreme = np.sum(((tables - expected) ** 2 / expected).sum(axis=(1, 2)) >= statistic - 1e-9)
    return lines, float((as_extreme + 1) / (PERMUTATIONS + 1)), "chi-squared, by permutation"


def characteristics_table(rows: Sequence[Characteristic], data: Dataset, index: Array) -> Table:
    owners = [data.patients[index[data.labels[index] == label]] for label in (0, 1)]
    classes = [
        f"{name} ({counted(len(own), 'nodule')} of {counted(len(set(own)), 'patient')})"
        for name, own in zip(data.classes, owners, strict=True)
    ]
    cells = []
    for position, row in enumerate(rows):
        is_first = position == 0 or rows[position - 1]["predictor"] != row["predictor"]
        tested = [p_value(row["p"]), row["test"]] if is_first else ["", ""]
        cells.append([row["predictor"] if is_first else "", row["line"], row["negative"], row["positive"], *tested])
    header = ["Predictor", "", *classes, "p", "Test"]
    return Table(f"Clinical predictors by class: {rows[0]['set']}", header, cells, folds=False)
