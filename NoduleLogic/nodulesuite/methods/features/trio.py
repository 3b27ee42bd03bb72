"""The clinical, radiomics and combined models side by side, and what each gains over another."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TypedDict, cast

from nodulesuite.core.columns import Cells
from nodulesuite.core.display import number, p_value, with_interval
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting.validation import Validation
from nodulesuite.learning.metrics import plots
from nodulesuite.learning.metrics.decisions import POINTS
from nodulesuite.learning.metrics.records import Metrics
from nodulesuite.learning.metrics.summary import compare, summarise
from nodulesuite.learning.report import RATES
from nodulesuite.reports.document import Table
from nodulesuite.reports.page import Section

DIFFERENCES_NOTE = (
    "The models were fitted and judged on the same nodules and folds. Differences are paired, and are not corrected "
    "for their number."
)


class Difference(TypedDict):
    """The AUC of `model` minus that of `other`."""

    set: str
    model: str
    other: str
    auc_difference: float
    low: float | None
    high: float | None
    delong_p: float | None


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
                delong_p=found["delong_p"][data.classes[1]],
            )
        )
    return rows


def differences_table(caption: str, rows: Sequence[Difference]) -> Table:
    cells = [
        [
            row["model"],
            row["other"],
            f"{number(row['auc_difference'], 3)} ({number(row['low'], 3)} to {number(row['high'], 3)})",
            p_value(row["delong_p"]),
        ]
        for row in rows
    ]
    return Table(caption, ["Model", "Minus", "Difference in AUC", "DeLong p"], cells, folds=False)


def trio_metrics(data: Dataset, index: Array, trio: Sequence[Validation]) -> dict[str, Metrics]:
    return {one.title: summarise(one.predictions(data, index)) for one in trio}


def model_rows(set_name: str, models: Mapping[str, Metrics]) -> list[Cells]:
    """A row for each model. Its rates are those at the Youden threshold."""
    rows = []
    for title, metrics in models.items():
        figures = {**metrics, **metrics["operating_points"]["youden"]}
        row: Cells = {"set": set_name, "model": title, "nodules": metrics["nodules"]}
        for key in ("auc", "pr_auc", "brier", *RATES):
            interval = cast(list[float] | None, figures[f"{key}_ci"])
            row[key] = cast(float | None, figures[key])
            row[f"{key}_low"], row[f"{key}_high"] = interval or (None, None)
        rows.append(row | {key: metrics[key] for key in ("calibration_slope", "calibration_intercept", "ece")})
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
        areas = [with_interval(metrics, key) for key in ("auc", "pr_auc", "brier")]
        line = [metrics["calibration_slope"], metrics["calibration_intercept"], metrics["ece"]]
        ranking.append([title, *areas, *(number(value, 3) for value in line)])
        for point, name in POINTS.items():
            deciding.append(
                [title, name, *(with_interval(metrics["operating_points"][point], key, 2) for key in RATES)]
            )
    header = ["Model", "AUC", "PR-AUC", "Brier score", "Calibration slope", "Calibration intercept", "ECE"]
    tables = [
        Table("Ranking and calibration", header, ranking),
        differences_table("Paired differences", leads),
        Table("Operating points", ["Model", "Point", *RATES.values()], deciding),
    ]
    known = data.labelled(index)
    curves = {one.title.partition(",")[0]: (data.labels[known] == 1, one.probability[known, 1]) for one in trio}
    figures = {
        "ROC curves": plots.roc(curves),
        "Calibration": plots.calibration(curves),
        "Decision curves": plots.decision_curves(curves),
    }
    return Section(f"The three models: {set_name}", [DIFFERENCES_NOTE], tables, figures)
