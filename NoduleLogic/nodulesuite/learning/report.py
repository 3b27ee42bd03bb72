"""The report that ends every training, evaluation and study."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from nodulesuite.cohorts.tables import write_table
from nodulesuite.core.columns import Cells
from nodulesuite.core.display import MISSING, number, p_value, with_interval
from nodulesuite.core.folder import ModelFolder
from nodulesuite.files import replacing
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.evaluated_set import EvaluatedSet
from nodulesuite.learning.fitting.baselines import COUNT, VOLUME
from nodulesuite.learning.group_report import GROUPS_FILE, group_figures, group_note, group_rows, group_table
from nodulesuite.learning.manuscript.record import StudyRecord
from nodulesuite.learning.metrics import plots
from nodulesuite.learning.metrics.decisions import POINTS
from nodulesuite.learning.metrics.differences import PAIRED_TEST
from nodulesuite.learning.metrics.ranking import RESAMPLES
from nodulesuite.learning.metrics.records import ClassMetrics, ComparedMetrics
from nodulesuite.learning.workbook import TABLES_FILE, write_workbook
from nodulesuite.reports.document import Table
from nodulesuite.reports.page import REPORT_FILE, Section, write_page

RATES = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV", "f1": "F1"}
CHARACTERISTICS = {
    "long_axis_mm": "Long axis, mm",
    "volume_mm3": "Volume, mm³",
    "mean_hu": "Mean HU",
    "slice_mm": "Slice thickness or interval, mm",
    "nodules_in_scan": "Nodules outlined in the scan",
}
# More curves than these beside the model's would hide it.
DRAWN_COMPARATORS = 3
INTERVALS = (
    f"Each model's intervals are 95% percentile intervals from {RESAMPLES} bootstrap resamples of patients. Where a "
    "figure rests on fewer than five patients' worth of hits or of misses, its interval is widened to hold a score "
    "interval (Wilson's; for an AUC, on Hanley and McNeil's variance). The calibration slope and intercept come from "
    "one logistic regression on the log-odds, with intervals from a sandwich variance clustered by patient."
)
TESTS = (
    f"{PAIRED_TEST} Differences in PR-AUC have paired bootstrap intervals. No p-value or interval was corrected for "
    "the number of comparisons."
)
RANKING_HEADER = ["AUC", "PR-AUC", "Brier score", "Calibration slope", "Calibration intercept", "ECE"]
MEASURES = (
    "Areas under the ROC and precision-recall curves; sensitivity, specificity, predictive values and F1; Brier score, "
    "calibration slope, intercept and plot; and decision curves."
)


def write_report(folder: Path, title: str, sections: list[Section]) -> None:
    """The page holds its figures; they are also saved as SVG files, and its tables as a workbook, for a paper."""
    figures = [(f"{part.title} {caption}", svg) for part in sections for caption, svg in part.figures.items()]
    for count, (caption, svg) in enumerate(figures, 1):
        name = re.sub(r"[\W_]+", "-", caption.lower()).strip("-").encode()[:80].decode(errors="ignore")
        with replacing(folder / "figures" / f"{count:02}-{name}.svg") as scratch:
            scratch.write_text(svg, encoding="utf-8")
    write_workbook(folder / TABLES_FILE, sections)
    write_page(folder / REPORT_FILE, "sections.html", title=title, parts=sections)


def with_results(record: StudyRecord, title: str, sets: Mapping[str, EvaluatedSet]) -> StudyRecord:
    """The record of a run whose report has a `set_section` of the model called `title` for each of `sets`."""
    comparators = list(next(iter(sets.values())).comparators)
    return replace(
        record,
        model=title,
        results={name: f"AUC {with_interval(evaluated.metrics, 'auc')}" for name, evaluated in sets.items()},
        comparators=comparators,
        without_radiomics=[name for name in comparators if name in (VOLUME, COUNT)],
        measures=MEASURES,
        uncertainty=INTERVALS,
        tests=TESTS if comparators else "",
    )


def statistics_of(evaluated: EvaluatedSet) -> str:
    """For the methods paragraph. With nothing beside the model, nothing was tested."""
    return f"{INTERVALS} {TESTS}" if evaluated.comparators else INTERVALS


def write_groups(folder: Path, title: str, sets: Mapping[str, EvaluatedSet]) -> dict[str, list[Cells]]:
    """Write the table of ``--by``, if that was given, and return it by its name."""
    rows = [row for name, evaluated in sets.items() for row in group_rows(name, title, evaluated.metrics["by"])]
    if not rows:
        return {}
    write_table(folder / GROUPS_FILE, list(rows[0]), rows)
    return {Path(GROUPS_FILE).stem: rows}


def set_sections(name: str, title: str, evaluated: EvaluatedSet, note: str, about_groups: list[str]) -> list[Section]:
    """A set's own section, and then that of its groups if it has any."""
    section, metrics, predictions = set_section(name, title, evaluated, note), evaluated.metrics, evaluated.predictions
    if not metrics["by"]:
        return [section]
    notes = [group_note(len(predictions.classes), has_thresholds=bool(predictions.cutoffs)), *about_groups]
    tables = [group_table(metrics["by"], predictions.classes, title)]
    return [
        section,
        Section(f"{section.title}, by group", [" ".join(notes)], tables, group_figures(metrics["by"], metrics)),
    ]


def set_section(name: str, title: str, evaluated: EvaluatedSet, note: str) -> Section:
    """The tables and figures of the model called `title` on one set."""
    metrics, predictions, measured = evaluated.metrics, evaluated.predictions, evaluated.measured_subgroups
    classes, labels = predictions.classes, predictions.labels
    by_class: dict[str, ClassMetrics]
    if len(classes) == 2:
        caption, by_class = f"All {metrics['nodules']} nodules", {f"'{classes[1]}' against '{classes[0]}'": metrics}
        curves = {title: (labels == 1, predictions.probability[:, 1])}
        # The count of nodules is the first to make room for another model.
        drawn = sorted(evaluated.comparators, key=lambda other: other == COUNT)[:DRAWN_COMPARATORS]
        ranking = curves | {other: (labels == 1, evaluated.ranked[other][:, 1]) for other in drawn}
        deciding = curves | {other: (labels == 1, evaluated.comparators[other][:, 1]) for other in drawn}
    else:
        caption = f"All {metrics['nodules']} nodules (macro averages)"
        by_class = {"Macro average": metrics, **metrics["per_class"]}
        curves = {label: (labels == c, predictions.probability[:, c]) for c, label in enumerate(classes)}
        ranking = deciding = curves

    tables = [_comparison(caption, title, metrics)]
    tables += [_comparison(f"{group}: {part['nodules']} nodules", title, part) for group, part in measured.items()]
    paragraphs = [note]
    subgroups = metrics["subgroups"].items()
    if small := [f"{group} ({part['nodules']} nodules)" for group, part in subgroups if group not in measured]:
        paragraphs.append(f"Subgroups with too few of a class to judge: {'; '.join(small)}.")
    rule = "at the Youden threshold" if predictions.cutoffs and len(classes) == 2 else "likeliest class"
    figures = {
        "ROC curve": plots.roc(ranking),
        "Precision-recall curve": plots.precision_recall(ranking),
        "Calibration": plots.calibration(curves),
        "Decision curve": plots.decision_curves(deciding),
        f"Confusion matrix, {rule}": plots.confusion(metrics["confusion"], classes),
    }
    return Section(name[:1].upper() + name[1:], paragraphs, [*tables, *_class_tables(by_class)], figures)


def ranking_cells(metrics: ClassMetrics) -> list[str]:
    """The cells under `RANKING_HEADER`."""
    areas = [with_interval(metrics, key) for key in ("auc", "pr_auc", "brier")]
    line = [with_interval(metrics, key, 2) for key in ("calibration_slope", "calibration_intercept")]
    return [*areas, *line, number(metrics["ece"], 3)]


def _class_tables(by_class: Mapping[str, ClassMetrics]) -> list[Table]:
    ranking, points = [], []
    for name, metrics in by_class.items():
        ranking.append([name, *ranking_cells(metrics)])
        for point, rates in metrics["operating_points"].items():
            cells = [with_interval(rates, key, 2) for key in RATES]
            points.append([name, POINTS.get(point, "Most likely class"), *cells])
    return [
        Table("Ranking and calibration", ["", *RANKING_HEADER], ranking),
        Table("Operating points", ["", "Point", *RATES.values()], points),
    ]


def _comparison(caption: str, title: str, metrics: ComparedMetrics) -> Table:
    header = ["Model", "AUC", "PR-AUC"]
    rows = [[title, with_interval(metrics, "auc"), with_interval(metrics, "pr_auc")]]
    if metrics["compared"]:
        header += ["AUC behind the first by", "p, by patient", "PR-AUC behind by"]
        rows[0] += [MISSING] * 3
    for name, other in metrics["compared"].items():
        cells = [with_interval(other, key) for key in ("auc", "pr_auc", "auc_difference")]
        rows.append([name, *cells, p_value(other["auc_difference_p"]), with_interval(other, "pr_auc_difference")])
    return Table(caption, header, rows)


def card_section(folder: ModelFolder) -> Section:
    rows = [[heading, text] for heading, text in folder.summary()["card"].items()]
    return Section("Model", tables=[Table("", [], rows)])


def cohort_section(labelled: LabelledCohort, sets: Mapping[str, Array]) -> Section:
    """The characteristics of each class in each set."""
    data, findings = labelled.data, [record.findings for record in labelled.records]
    groups = {
        f"{name}: {label}": index[data.labels[index] == c]
        for name, index in sets.items()
        for c, label in enumerate(data.classes)
    }
    rows = [
        ["Nodules", *(str(len(index)) for index in groups.values())],
        ["Patients", *(str(len(set(data.patients[index]))) for index in groups.values())],
    ]
    spreads = {title: data.columns[key] for key, title in CHARACTERISTICS.items() if key in data.columns}
    spreads["Age"] = np.array([found.get("age") for found in findings], float)
    for title, values in spreads.items():
        if np.isfinite(values).any():
            rows.append([title, *(quartiles(values[index]) for index in groups.values())])
    shares = {"Subsolid (given or estimated)": data.columns["subsolid"]} if "subsolid" in data.columns else {}
    shares["Female"] = np.array([found["sex"] == "female" if "sex" in found else np.nan for found in findings], float)
    for title, marked in shares.items():
        if np.isfinite(marked).any():
            parts = [marked[index] for index in groups.values()]
            rows.append([title, *(f"{np.nansum(part):.0f} of {np.isfinite(part).sum()}" for part in parts)])
    if "outline_doubted" in data.columns:
        doubted = data.columns["outline_doubted"]
        rows.append(["Outline did not fit the image", *(f"{doubted[index].sum():.0f}" for index in groups.values())])
    table = Table("Characteristics: count of those known, or median (quartiles)", ["", *groups], rows)
    return Section("Cohort", tables=[table])


def quartiles(values: Array) -> str:
    """The median and quartiles of the known values, to three significant digits or whole numbers."""
    known = values[np.isfinite(values)]
    if not known.size:
        return MISSING
    low, middle, high = (
        f"{one:z.0f}" if abs(one) >= 100 else f"{one:z.3g}" for one in np.percentile(known, [25, 50, 75])
    )
    return f"{middle} ({low} to {high})"


def methods_section(
    description: str, settings: Mapping[str, object], versions: Mapping[str, str], statistics: str
) -> Section:
    software = ", ".join(f"{name} {version}" for name, version in versions.items())
    rows = [[name.replace("_", " "), str(value)] for name, value in settings.items()]
    table = Table("Settings", ["Setting", "Value"], rows)
    return Section("Methods", [" ".join(f"{description} {statistics} Software: {software}.".split())], [table])


def headline(
    title: str, metrics: ComparedMetrics, subgroups: Mapping[str, ComparedMetrics], whole: str = "All"
) -> list[str]:
    """The AUCs as lines of plain text, for the terminal."""
    lines = []
    for name, part in {whole: metrics, **subgroups}.items():
        lines.append(f"{name} ({part['nodules']} nodules)")
        models = {title: part, **part["compared"]}
        width = max(map(len, models))
        lines += [f"  {model:<{width}}  AUC {with_interval(found, 'auc')}" for model, found in models.items()]
    return lines


def other_set_lines(title: str, sets: Mapping[str, EvaluatedSet]) -> list[str]:
    """For the terminal: the model's AUC in each of the sets that the report does not lead with."""
    if not sets:
        return []
    found = {f"{name} ({one.metrics['nodules']} nodules)": one.metrics for name, one in sets.items()}
    width = max(map(len, found))
    lines = [f"  {name:<{width}}  AUC {with_interval(metrics, 'auc')}" for name, metrics in found.items()]
    return [f"Other sets: {title}", *lines]
