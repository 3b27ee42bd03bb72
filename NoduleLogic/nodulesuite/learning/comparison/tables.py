"""A comparison's results as rows of numbers, for its CSV files and ``metrics.json``."""

from collections.abc import Iterable, Mapping

import numpy as np

from nodulesuite.core.columns import Cell, Cells
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.comparison.figures import ESTIMATES, Figures
from nodulesuite.learning.comparison.scores import Scores
from nodulesuite.learning.comparison.sets import COMMON, ComparedSet, Pair, Sample
from nodulesuite.learning.comparison.unscored import Unscored
from nodulesuite.learning.metrics.summary import positive_classes

OWN = "own"
YES_OR_NO = {True: "yes", False: "no", None: "unknown"}


def comparison_rows(sets: Iterable[ComparedSet]) -> list[Cells]:
    """A row for each entrant in each set, subset and subgroup. The main table comes first."""
    rows = []
    for compared in sets:
        parts = [(subset, "", "", sample.figures) for subset, sample in compared.subsets.items()]
        parts.append((OWN, "", "", compared.own))
        for column, groups in compared.groups.items():
            parts += [(COMMON, column, group, sample.figures) for group, sample in groups.items()]
        for subset, column, group, found in parts:
            for scores, figures in found.items():
                place: Cells = {"set": compared.name, "subset": subset, "by": column, "group": group}
                rows.append({"model": compared.titles[scores], **place, **_figure_cells(scores, figures)})
    return rows


def _figure_cells(scores: Scores, figures: Figures) -> Cells:
    found: Mapping[str, object] = figures
    cells: Cells = {"nodules": figures["nodules"], "patients": figures["patients"]}
    cells |= {f"nodules: {name}": count for name, count in figures["class_counts"].items()}
    for key in ESTIMATES:
        value, interval = found.get(key), found.get(f"{key}_ci")
        cells[key] = value if isinstance(value, float) else None
        cells[f"{key}_low"], cells[f"{key}_high"] = interval if isinstance(interval, list) else (None, None)
    cells["ece"] = figures.get("ece")
    for c in positive_classes(len(scores.data.classes)):
        cells[_of_class("threshold", scores, c)] = scores.thresholds.get(c)
    independent = YES_OR_NO[figures["independent"]] if scores.entrant.saved else None
    return cells | {"independent": independent, "predicts": scores.entrant.predicts}


def _of_class(column: str, scores: Scores, position: int) -> str:
    classes = scores.data.classes
    return column if len(classes) == 2 else f"{column}_{classes[position]}"


def verdict(compared: ComparedSet, pair: Pair) -> str:
    if pair.is_unfair:
        return "no fair test"
    if not pair.ahead:
        return "no difference shown"
    return f"{compared.titles[pair.ahead]} is ahead{', if independent' if pair.is_unchecked else ''}"


def difference_rows(compared: ComparedSet) -> list[Cells]:
    rows = []
    for pair in compared.pairs:
        difference = pair.difference
        (low_corrected, high_corrected), (low, high) = pair.interval, difference.interval()
        row: Cells = {
            "set": compared.name,
            "subset": pair.subset,
            "nodules": len(pair.index),
            "first": compared.titles[pair.first],
            "second": compared.titles[pair.second],
            "auc_difference": difference.value,
            "low_corrected": low_corrected,
            "high_corrected": high_corrected,
            "p_corrected": pair.p_value,
            "comparisons": pair.comparisons,
            "verdict": verdict(compared, pair),
            "low": low,
            "high": high,
            "p": difference.p_value(),
            "standard_error": difference.standard_error,
            "degrees_of_freedom": difference.degrees_of_freedom,
        }
        rows.append(row)
    return rows


def unscored_rows(counts: Iterable[Unscored]) -> list[Cells]:
    rows = []
    for one in counts:
        row: Cells = {"model": one["model"], "reason": one["reason"], "nodules": one["nodules"]}
        rows.append(row | {f"nodules: {name}": count for name, count in one["class_counts"].items()})
    return rows


def prediction_rows(whole: ComparedSet) -> list[Cells]:
    """A row for each labelled nodule that could be read, in the cohort's order."""
    labelled, data = whole.cohort.labelled, whole.data
    is_compared = np.isin(np.arange(len(data)), whole.index)
    by_entrant = [_entrant_columns(scores, title, whole.within) for scores, title in whole.titles.items()]
    rows = {}
    for n, position in enumerate(whole.within):
        record = labelled.records[position]
        assert record.row is not None
        row: Cells = {**record.names, "split": record.split if record.row["split"] else None}
        row |= {"label": data.classes[data.labels[position]], "compared": YES_OR_NO[bool(is_compared[position])]}
        row |= {f"by: {column}": str(groups[position]) for column, groups in labelled.groups.items()}
        rows[record.row.number] = row | {name: cells[n] for own in by_entrant for name, cells in own.items()}
    return [rows[number] for number in sorted(rows)]


def _entrant_columns(scores: Scores, title: str, index: Array) -> dict[str, list[Cell]]:
    """Its cells for the nodules at `index`, by column."""
    answers, classes = [scores.answers[position] for position in index], scores.data.classes
    scored = scores.scored[index].tolist()
    columns: dict[str, list[Cell]] = {}
    if scores.entrant.only_ranks:
        columns["volume"] = [answer["probabilities"][1] if "probabilities" in answer else None for answer in answers]
    else:
        for c in positive_classes(len(classes)):
            values = zip(scores.probability[index, c].tolist(), scored, strict=True)
            columns[_of_class("probability", scores, c)] = [value if known else None for value, known in values]
        calls = zip(scores.predictions(index).calls(), scored, strict=True)
        columns["called"] = [classes[call] if known else None for call, known in calls]
    columns["not_scored"] = [answer.get("reason") for answer in answers]
    if scores.entrant.comparator:
        columns["lacks"] = [" ".join(answer.get("lacks", ())) for answer in answers]
    if scores.independence:
        columns["seen_in_training"] = [YES_OR_NO[_was_seen(scores, position)] for position in index]
    return {f"{title}: {name}": cells for name, cells in columns.items()}


def _was_seen(scores: Scores, position: int) -> bool | None:
    holds = scores.independence.holds(np.array([position])) if scores.independence else None
    return None if holds is None else not holds


def set_metrics(compared: ComparedSet) -> dict[str, object]:
    """Entrants are keyed by their plain names, and each record has the title that the tables show."""

    def recorded(found: Mapping[Scores, Figures]) -> dict[str, object]:
        return {one.entrant.name: {"title": compared.titles[one], **figures} for one, figures in found.items()}

    def of_sample(sample: Sample) -> dict[str, object]:
        return {
            "nodules": len(sample.index),
            "patients": len(set(compared.data.patients[sample.index])),
            "class_counts": compared.class_counts(sample.index),
            "models": recorded(sample.figures),
        }

    return {
        **of_sample(compared.subsets[COMMON]),
        "labelled_nodules": len(compared.within),
        "differences": difference_rows(compared),
        "subsets": {name: of_sample(sample) for name, sample in compared.subsets.items() if name != COMMON},
        OWN: recorded(compared.own),
        "by": {
            column: {group: of_sample(sample) for group, sample in groups.items()}
            for column, groups in compared.groups.items()
        },
    }
