"""`nodulesuite study`: all of a paper's models on the same folds, and its comparison tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, cast

import numpy as np

from nodulesuite.cohorts.tables import write_table
from nodulesuite.core.columns import Cells
from nodulesuite.core.display import MISSING, number, with_interval
from nodulesuite.core.summary import Summary
from nodulesuite.files import write_json
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.evaluated_set import Assessment, EvaluatedSet, write_predictions
from nodulesuite.learning.experiment import Experiment, ExperimentReport
from nodulesuite.learning.fitting.validation import Validation, validate
from nodulesuite.learning.metrics import plots
from nodulesuite.learning.metrics.ranking import auc, pr_auc
from nodulesuite.learning.metrics.records import StudyMetrics
from nodulesuite.learning.metrics.summary import summarise
from nodulesuite.learning.report import RATES, headline, write_groups, write_report
from nodulesuite.progress import Progress, part_of
from nodulesuite.reports.document import Table
from nodulesuite.reports.page import Section
from nodulesuite.running.claims import workplace

CALIBRATION: dict[Literal["brier", "calibration_slope", "calibration_intercept", "ece"], str] = {
    "brier": "Brier",
    "calibration_slope": "Slope",
    "calibration_intercept": "Intercept",
    "ece": "ECE",
}


def run_study(experiment: Experiment, out: Path, progress: Progress) -> Assessment:
    """Validate every model of the paper's study, and write their comparison to the folder `out`."""
    recipe, kind = experiment.recipe, experiment.method.name
    with workplace(out, f"study {kind}", experiment.source.sheet) as (work, staged):
        labelled, plan = experiment.prepare(work, progress)
        data, learners = labelled.data, recipe.study()
        validations = []
        for done, learner in enumerate(learners):
            step, keep = _progress_of(experiment, progress, done, len(learners)), recipe.explains and done == 0
            validations.append(validate(learner, data, plan, work / "fits", step, keep=keep))
        progress("Report", 0, 1)
        report = ExperimentReport(experiment, labelled, plan, validations)
        by_set = {
            name: {validation.title: _metrics(validation, data, evaluated.index) for validation in validations}
            for name, evaluated in report.sets.items()
        }
        best = max(by_set[plan.tuning_set], key=lambda title: by_set[plan.tuning_set][title]["auc"])
        choice = f"Highest AUC in {plan.tuning_set}: {best}. No test set had a part in that choice."

        own_sections, own_metrics = recipe.sections(data, plan, validations)
        paper = report.manuscript(choice)
        metrics = {**report.metrics(), "best": best, "models": by_set, **paper.metrics, **own_metrics}
        write_json(staged / "metrics.json", metrics, indent=1)
        predictions = write_predictions(staged / "predictions.csv", labelled, report.sets, plan.folds)
        rows = [_row(name, title, found) for name, models in by_set.items() for title, found in models.items()]
        write_table(staged / "comparison.csv", list(rows[0]), rows)
        tables = {"comparison": rows} | write_groups(staged, learners[0].title, report.sets)
        sections = [
            *(_comparison(name, by_set[name], evaluated, choice) for name, evaluated in report.sets.items()),
            *report.set_sections(),
            *own_sections,
            *report.closing_sections(recipe.study_settings()),
            *paper.sections,
        ]
        write_report(staged, f"Study of '{experiment.source.labelling.column}' ({kind})", sections)
        labelled.save_outlines(staged)
        about_key = experiment.source.write_key(out)
        progress("Report", 1, 1)
    lines = [f"Figures for: {plan.headline_set}", *headline(learners[0].title, report.headline.metrics, {}), choice]
    lines += [*report.further_lines(), *paper.cautions]
    summary = Summary([*lines, *labelled.about_points], "\nThe report is in {}", failed=len(labelled.failures))
    return Assessment(summary, metrics, predictions, about_key, tables | recipe.tables(own_metrics))


def _progress_of(experiment: Experiment, progress: Progress, index: int, count: int) -> Progress:
    """Each network is a stage of its own: one may take twenty times as long as the last, so they share no time left."""
    if experiment.method.extra == "deep":
        return lambda _, done, total: progress(f"Model {index + 1} of {count}", done, total)
    return part_of(progress, "Models", index, count)


def _metrics(validation: Validation, data: Dataset, index: Array) -> StudyMetrics:
    predictions, seeds = validation.predictions(data, index), validation.members[:, index]
    by_seed = {
        "auc_by_seed": [predictions.mean_area(auc, probability) for probability in seeds],
        "pr_auc_by_seed": [predictions.mean_area(pr_auc, probability) for probability in seeds],
    }
    return cast(StudyMetrics, {**summarise(predictions), **by_seed})


def _row(set_name: str, title: str, metrics: StudyMetrics) -> Cells:
    """One model's row of ``comparison.csv``."""
    row: Cells = {"set": set_name, "model": title, "nodules": metrics["nodules"]}
    areas = {"auc": (metrics["auc"], metrics["auc_ci"]), "pr_auc": (metrics["pr_auc"], metrics["pr_auc_ci"])}
    for key, (value, interval) in areas.items():
        row[key] = value
        row[f"{key}_low"], row[f"{key}_high"] = interval or (None, None)
    row = {**row, **_youden_rates(metrics), **{key: metrics[key] for key in CALIBRATION}}
    line = {
        "calibration_slope": metrics["calibration_slope_ci"],
        "calibration_intercept": metrics["calibration_intercept_ci"],
    }
    for key, interval in line.items():
        row[f"{key}_low"], row[f"{key}_high"] = interval or (None, None)
    return row


def _youden_rates(metrics: StudyMetrics) -> dict[str, float | None]:
    return {key: cast(float | None, metrics["operating_points"]["youden"][key]) for key in RATES}


def _spread(values: list[float]) -> str:
    return f"{np.mean(values):.3f} \u00b1 {np.std(values, ddof=1):.3f}" if len(values) > 1 else MISSING


def _comparison(set_name: str, models: Mapping[str, StudyMetrics], evaluated: EvaluatedSet, choice: str) -> Section:
    caption, header = "Ranking", ["Model", "AUC", "PR-AUC"]
    has_seeds = any(len(metrics["auc_by_seed"]) > 1 for metrics in models.values())
    if has_seeds:
        caption += " (seeds averaged; by seed: mean \u00b1 SD)"
        header += ["AUC by seed", "PR-AUC by seed"]
    header += [f"AUC, {label}" for label in evaluated.metrics.get("per_class", {})]
    ranking, deciding = [], []
    for title, metrics in models.items():
        cells = [with_interval(metrics, "auc"), with_interval(metrics, "pr_auc")]
        if has_seeds:
            cells += [_spread(metrics["auc_by_seed"]), _spread(metrics["pr_auc_by_seed"])]
        cells += [number(of_class["auc"], 3) for of_class in metrics.get("per_class", {}).values()]
        ranking.append([title, *cells])
        rates = [number(rate, 2) for rate in _youden_rates(metrics).values()]
        line = [with_interval(metrics, key, 2) for key in ("calibration_slope", "calibration_intercept")]
        deciding.append([title, *rates, number(metrics["brier"], 3), *line, number(metrics["ece"], 3)])
    tables = [
        Table(caption, header, ranking),
        Table("At the Youden threshold, and calibration", ["Model", *RATES.values(), *CALIBRATION.values()], deciding),
    ]

    first, *others = models
    compared = evaluated.metrics["compared"]
    areas = {title: (metrics["auc"], metrics["auc_ci"]) for title, metrics in models.items()}
    leads = {title: (compared[title]["auc_difference"], compared[title]["auc_difference_ci"]) for title in others}
    figures = {
        "AUC": plots.intervals(areas, "AUC, 95% interval"),
        "Paired differences": plots.intervals(leads, f"AUC of {first} minus that of each model", guide=0),
    }
    return Section(f"Comparison: {set_name}", [choice], tables, figures)
