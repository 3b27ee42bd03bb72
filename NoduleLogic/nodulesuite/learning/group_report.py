"""The figures of ``--by`` as tables, forest plots and lines for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from nodulesuite.cohorts.forecast import counted
from nodulesuite.core.columns import Cells
from nodulesuite.core.display import number, with_interval
from nodulesuite.learning.metrics import plots
from nodulesuite.learning.metrics.by_group import MIN_CALIBRATION_PATIENTS
from nodulesuite.learning.metrics.records import GroupMetrics
from nodulesuite.learning.metrics.splits import MIN_TEST_PATIENTS
from nodulesuite.reports.document import Span, Table, Text

GROUPS_FILE = "subgroups.csv"
# By the heading of each column, and then by group.
ByGroup = Mapping[str, Mapping[str, GroupMetrics]]
RATES = ("sensitivity", "specificity")
WITH_INTERVALS = ("auc", *RATES, "brier")
CALIBRATION = {
    "observed": "Share positive",
    "predicted": "Mean probability",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}


def group_note(class_count: int, *, has_thresholds: bool) -> str:
    if class_count > 2:
        calls = "figures are macro averages, and the likeliest class is called"
    elif has_thresholds:
        calls = "each nodule is called by the same Youden threshold as in the whole set, and no group has its own"
    else:
        calls = "sensitivity and specificity are at a probability of 0.5"
    line = f", and a calibration line with {MIN_CALIBRATION_PATIENTS}" if class_count > 2 else ""
    return (
        f"In the groups, {calls}. A figure is given only with {MIN_TEST_PATIENTS} patients of each class "
        f"that it needs{line}. Differences between groups were not tested, and the intervals are not corrected for "
        "their number."
    )


def group_table(by: ByGroup, classes: Sequence[str], caption: str) -> Table:
    """Each column's groups stand under a row with its heading."""
    # With two classes, the share and the mean say more, and more plainly, than a line through a group's few nodules.
    calibration = list(CALIBRATION)[:2] if len(classes) == 2 else list(CALIBRATION)[2:]
    header = ["Group", "Patients", "Nodules", *(f"'{label}'" for label in classes)]
    header += ["AUC", "Sensitivity", "Specificity", *(CALIBRATION[key] for key in calibration)]
    rows: list[Sequence[Text]] = []
    for heading, groups in by.items():
        rows.append([(Span(heading, "bold"),), *("" for _ in header[1:])])
        for name, metrics in groups.items():
            found: Mapping[str, Any] = metrics
            counts = [metrics["patients"], metrics["nodules"], *(metrics["class_counts"][label] for label in classes)]
            cells = [with_interval(found, "auc"), *(with_interval(found, rate, 2) for rate in RATES)]
            rows.append([name, *map(str, counts), *cells, *(number(found.get(key), 2) for key in calibration)])
    return Table(caption, header, rows, folds=False)


def group_figures(by: ByGroup, whole: Mapping[str, Any] | None = None) -> dict[str, str]:
    """One forest plot of every group that has an AUC, under that of the `whole` set."""
    areas = {
        f"{heading}: {name} (n = {metrics['nodules']})": (metrics["auc"], metrics["auc_ci"])
        for heading, groups in by.items()
        for name, metrics in groups.items()
        if "auc" in metrics
    }
    if not areas:
        return {}
    first = {f"All (n = {whole['nodules']})": (whole["auc"], whole["auc_ci"])} if whole else {}
    guide = whole["auc"] if whole else None
    return {"AUC by group": plots.intervals(first | areas, "AUC, 95% interval; n counts nodules", guide=guide)}


def group_lines(title: str, by: ByGroup) -> list[str]:
    """For the terminal. `title` is the model's."""
    lines = []
    for heading, groups in by.items():
        lines.append(f"By {heading}: {title}")
        names = {name: f"{name} ({counted(metrics['nodules'], 'nodule')})" for name, metrics in groups.items()}
        width = max(map(len, names.values()))
        for name, metrics in groups.items():
            found: Mapping[str, Any] = metrics
            area = f"AUC {with_interval(found, 'auc')}" if "auc" in found else "too few of a class for an AUC"
            rates = [f"{rate} {found[rate]:.2f}" for rate in RATES if rate in found]
            lines.append(f"  {names[name]:<{width}}  {', '.join([area, *rates])}")
    return lines


def group_rows(set_name: str, model: str, by: ByGroup) -> list[Cells]:
    """The rows of `GROUPS_FILE`, with all their digits."""
    rows = []
    for heading, groups in by.items():
        for name, metrics in groups.items():
            found: Mapping[str, Any] = metrics
            row: Cells = {"set": set_name, "model": model, "by": heading, "group": name}
            row |= {"patients": metrics["patients"], "nodules": metrics["nodules"]}
            row |= {f"nodules_{label}": count for label, count in metrics["class_counts"].items()}
            for key in WITH_INTERVALS:
                row[key] = found.get(key)
                row[f"{key}_low"], row[f"{key}_high"] = found.get(f"{key}_ci") or (None, None)
            rows.append(row | {key: found.get(key) for key in CALIBRATION})
    return rows
