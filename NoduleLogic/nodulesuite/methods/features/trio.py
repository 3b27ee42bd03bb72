"""The clinical, radiomics and combined models side by side, and what each gains over another."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TypedDict, cast

from nodulesuite.core.columns import Cells
from nodulesuite.core.display import number, p_value, with_interval
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.comparison import curves
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting.validation import Validation
from nodulesuite.learning.metrics.decisions import POINTS
from nodulesuite.learning.metrics.differences import compare
from nodulesuite.learning.metrics.records import Metrics
from nodulesuite.learning.metrics.summary import summarise
from nodulesuite.learning.report import RANKING_HEADER, RATES, ranking_cells
from nodulesuite.reports.document import Table
from nodulesuite.reports.page import Section

DIFFERENCES_NOTE = (
    "The models were fitted and judged on the same nodules and folds. Each difference's interval and p-value come from "
    "one paired test, which allows for patients with several nodules. They are not corrected for their number."
)


class Difference(TypedDict):
    """The AUC of `model` minus that of `other`."""

    set: str
    model: str
    other: str
    auc_difference: float
    low: float | None
    high: float | None
    p: float | None


def differences(set_name: str, data: Dataset, index: Array, trio: Sequence[Validation]) -> list[Difference]:
    rows: list[Difference] = []
    predictions = {one.title: one.predictions(data, index) for one in trio}
    for first, second in itertools.combinations(predictions, 2):
        found = compare(predictions[first], predictions[second].probability)
        low, high = found["auc_difference_ci"] or (None, None)
        rows.append(
            Difference(
                set=set_name,
                model=first,
                other=second,
                auc_difference=found["auc_difference"],
                low=low,
                high=high,
                p=found["auc_difference_p"],
            )
        )
    return rows


def differences_table(caption: str, rows: Sequence[Difference]) -> Table:
    cells = [
        [
            row["model"],
            row["other"],
            f"{number(row['auc_difference'], 3)} ({number(row['low'], 3)} to {number(row['high'], 3)})",
            p_value(row["p"]),
        ]
        for row in rows
    ]
    return Table(caption, ["Model", "Minus", "Difference in AUC", "p, by patient"], cells, folds=False)


def trio_metrics(data: Dataset, index: Array, trio: Sequence[Validation]) -> dict[str, Metrics]:
    return {one.title: summarise(one.predictions(data, index)) for one in trio}


def model_rows(set_name: str, models: Mapping[str, Metrics]) -> list[Cells]:
    """A row for each model. Its rates are those at the Youden threshold."""
    rows = []
    for title, metrics in models.items():
        figures = {**metrics, **metrics["operating_points"]["youden"]}
        row: Cells = {"set": set_name, "model": title, "nodules": metrics["nodules"]}
        for key in ("auc", "pr_auc", "brier", *RATES, "calibration_slope", "calibration_intercept"):
            interval = cast(list[float] | None, figures[f"{key}_ci"])
            row[key] = cast(float | None, figures[key])
            row[f"{key}_low"], row[f"{key}_high"] = interval or (None, None)
        rows.append(row | {"ece": metrics["ece"]})
    return rows


def trio_section(
    set_name: str,
    data: Dataset,
    index: Array,
    trio: Sequence[Validation],
    models: Mapping[str, Metrics],
    leads: Sequence[Difference],
) -> Section:
    ranking, deciding = [], []
    for title, metrics in models.items():
        ranking.append([title, *ranking_cells(metrics)])
        for point, name in POINTS.items():
            deciding.append(
                [title, name, *(with_interval(metrics["operating_points"][point], key, 2) for key in RATES)]
            )
    tables = [
        Table("Ranking and calibration", ["Model", *RANKING_HEADER], ranking),
        differences_table("Paired differences", leads),
        Table("Operating points", ["Model", "Point", *RATES.values()], deciding),
    ]
    known = data.labelled(index)
    truth = data.labels[known] == 1
    drawn = [curves.Curve(one.title.partition(",")[0], n, one.probability[known, 1]) for n, one in enumerate(trio)]
    figures = {
        "ROC curves": curves.roc(truth, drawn),
        "Calibration": curves.calibration(truth, drawn),
        "Decision curves": curves.decisions(truth, drawn),
    }
    return Section(f"The three models: {set_name}", [DIFFERENCES_NOTE], tables, figures)
