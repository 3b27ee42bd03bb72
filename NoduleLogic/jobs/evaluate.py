"""`nodulesuite evaluate`: a stored model on a labelled cohort, with nothing fitted again."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from NoduleLogic.evaluation.decisions import POINTS
from NoduleLogic.evaluation.splits import MIN_TEST_PATIENTS, require_patients
from NoduleLogic.evaluation.summary import Scored, judged_classes
from NoduleLogic.files import write_json
from NoduleLogic.imaging.volume import Array
from NoduleLogic.jobs.analyses import SHIPPED, Settings, analysis_of, fields_of, open_known_model
from NoduleLogic.jobs.judging import Judged, write_predictions
from NoduleLogic.jobs.labelled import Labelled, Source, collect
from NoduleLogic.jobs.plain_table import load_table
from NoduleLogic.jobs.pool import Workers
from NoduleLogic.jobs.provenance import FORMAT_VERSION, LIBRARIES, describe_run, library_versions
from NoduleLogic.jobs.recipes.rules import with_findings
from NoduleLogic.jobs.report.evaluation import (
    card_section,
    cohort_section,
    headline,
    methods_section,
    set_section,
    write_report,
)
from NoduleLogic.jobs.runner import ScanTask, run_cohort
from NoduleLogic.jobs.sheet import read_labelled_sheet
from NoduleLogic.jobs.store import Store, workplace
from NoduleLogic.jobs.summary import Summary
from NoduleLogic.models.folder import MODEL_FILE, Model, ModelFolder
from NoduleLogic.progress import Progress
from NoduleLogic.rules.analysis import RuleModel
from NoduleLogic.rules.learner import probabilities
from NoduleLogic.training.baselines import logistic_probability, shortcut_inputs
from NoduleLogic.training.experiment import threshold_name

ALL = "all"
log = logging.getLogger(__name__)


def evaluate(
    model_path: Path, source: Source, out: Path, workers: Workers, progress: Progress, *, ignore_scope: bool = False
) -> Summary:
    folder = open_known_model(
        model_path if (model_path / MODEL_FILE).exists() else SHIPPED.get(str(model_path), model_path)
    )
    model = folder.model
    with workplace(out, "evaluate", source.path) as (work, staged):
        labelled = _predict(folder, source, work, workers, progress, ignore_scope=ignore_scope)
        for failure in labelled.failures:
            log.warning("Left out %s", failure)
        data = labelled.data
        known = data.labelled(np.arange(len(data)))
        require_patients(
            data.labels[known], data.patients[known], data.classes, MIN_TEST_PATIENTS, _scored_part(labelled)
        )
        seen = _seen_in_training(model, labelled)[known]
        parts = {ALL: known} | _parts(labelled, known, seen)
        sets = {name: _judged(model, labelled, index) for name, index in parts.items()}

        verdict = _verdict(model, int(seen.sum()), len(known))
        independent = False if seen.any() else True if model.training.get("fingerprints") else None
        metrics = {
            "format_version": FORMAT_VERSION,
            "model": model.name,
            "classes": data.classes,
            "independent": independent,
        }
        metrics |= {
            "nodules_seen_in_training": int(seen.sum()),
            **sets[ALL].figures,
            "excluded": dict(labelled.excluded),
        }
        metrics["sets"] = {name: judged.figures for name, judged in sets.items() if name != ALL}
        write_json(staged / "metrics.json", metrics, indent=1)
        write_predictions(staged / "predictions.csv", labelled, {ALL: sets[ALL]}, [])

        notes = {
            name: _verdict(model, int(seen[np.isin(known, index)].sum()), len(index)) for name, index in parts.items()
        }
        method = (
            f"The model '{model.name}' was applied unchanged, with its stored preprocessing and thresholds, and judged "
            f"against '{source.labelling.column}'. The baselines are logistic regressions fitted on the judged nodules "
            "themselves, which favours them."
            + " A nodule with an unknown finding was judged at the middle of its score's range."
            * (model.kind == "rules")
        )
        sections = [
            *(set_section(name, model.name, judged, notes[name]) for name, judged in sets.items()),
            card_section(folder),
            cohort_section(labelled, parts),
            methods_section(
                method,
                model.preprocessing | {"ignore_scope": ignore_scope},
                library_versions((*LIBRARIES, "scikit-learn")),
            ),
        ]
        write_report(staged, f"Evaluation of {model.name}" + " (not independent)" * bool(seen.any()), sections)
    left_out = [f"Left out, {reason.lower()}: {count}" for reason, count in labelled.excluded.items()]
    return Summary(
        [*headline(model.name, metrics), *left_out, verdict, f"The report is in {out}"], failed=len(labelled.failures)
    )


def _predict(
    folder: ModelFolder, source: Source, work: Path, workers: Workers, progress: Progress, *, ignore_scope: bool
) -> Labelled:
    """The data set's features are the model's probabilities."""
    source = replace(source, labelling=source.labelling.matching(folder.model.classes))
    if folder.model.kind == "rules" and "image" not in (
        sheet := read_labelled_sheet(source.path, source.labelling.column)
    ):
        model = RuleModel(folder)
        table = with_findings(load_table(source, sheet, model.features, model.fields, with_splits=False), model.fields)
        predicted = probabilities(model.ruleset, table.data, np.arange(len(table.data)))
        return replace(table, data=replace(table.data, features=predicted, feature_names=table.data.classes))
    analysis = analysis_of(folder, Settings(ignore_scope=ignore_scope))
    analyses, store = {"evaluate": analysis}, Store(work, work)
    cohort, classes = source.read(binary=len(folder.model.classes) == 2, with_splits=False, fields=fields_of(analyses))
    task = ScanTask(analyses, with_neighbours=True)
    run_cohort(cohort, task, describe_run("evaluate", analyses), store, workers, progress)
    return collect(source, cohort, classes, store, classes, values_of=analysis.probabilities)


def _scored_part(labelled: Labelled) -> str:
    left_out = "; ".join(f"{reason.lower()}: {count}" for reason, count in labelled.excluded.items())
    return "the cohort" + (f" (left out: {left_out})" if left_out else "")


def _seen_in_training(model: Model, labelled: Labelled) -> Array:
    """One recognised nodule marks all of its patient's."""
    stored, patients = set(model.training.get("fingerprints", ())), labelled.data.patients
    return np.isin(patients, patients[[not stored.isdisjoint(hashes) for hashes in labelled.fingerprints]])


def _parts(labelled: Labelled, known: Array, seen: Array) -> dict[str, Array]:
    """The user's own sets, and the patients that the model has not seen, where they are enough to judge."""
    parts = {f"{name} set": known[labelled.splits[known] == name] for name in sorted(set(labelled.splits[known]))}
    parts["patients not seen in training"] = known[~seen]
    classes = len(labelled.data.classes)
    return {
        name: index
        for name, index in parts.items()
        if len(index) < len(known)
        and np.bincount(labelled.data.labels[index], minlength=classes).min() >= MIN_TEST_PATIENTS
    }


def _judged(model: Model, labelled: Labelled, index: Array) -> Judged:
    data = labelled.data
    cutoffs = {}
    for point in POINTS if model.thresholds else ():
        cutoffs[point] = np.full((len(index), len(data.classes)), np.nan)
        for c in judged_classes(len(data.classes)):
            cutoffs[point][:, c] = model.thresholds[threshold_name(point, model.classes, c)]
    rivals = {
        name: logistic_probability(inputs, data.labels, index, index) for name, inputs in shortcut_inputs(data).items()
    }
    return Judged(
        data,
        index,
        Scored(data.classes, data.labels[index], data.patients[index], data.features[index], cutoffs),
        rivals,
    )


def _verdict(model: Model, seen: int, count: int) -> str:
    if seen:
        return (
            f"NOT INDEPENDENT: {seen} of these {count} nodules are of patients whose scans the model was trained or "
            "tuned on, so the figures flatter it."
        )
    if not model.training.get("fingerprints"):
        return "The model holds no record of its training scans, so independence cannot be checked."
    return (
        "Independent, as far as can be checked: no scan was recognised from training. Other scans of the same "
        "patients would not be."
    )
