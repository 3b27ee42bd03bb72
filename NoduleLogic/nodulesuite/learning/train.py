"""`nodulesuite train`: cross-validate, fit, save, and check that what was saved is what was fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nodulesuite.core.columns import Cells
from nodulesuite.core.display import with_interval
from nodulesuite.core.folder import (
    UNFIT,
    HeadlineMetrics,
    Model,
    ModelFolder,
    TrainingRecord,
    no_better_than_chance,
    save_model,
)
from nodulesuite.core.summary import Summary
from nodulesuite.errors import InputError
from nodulesuite.files import require_unused, unused_name, write_json
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.runs import run_hashes
from nodulesuite.learning.evaluated_set import SIZE_BAND, Assessment, write_predictions
from nodulesuite.learning.experiment import Experiment, ExperimentReport
from nodulesuite.learning.fitting.baselines import VOLUME
from nodulesuite.learning.fitting.learner import TABLES_ONLY
from nodulesuite.learning.fitting.validation import validate
from nodulesuite.learning.metrics.records import ComparedMetrics
from nodulesuite.learning.report import card_section, headline, write_groups, write_report
from nodulesuite.progress import Progress
from nodulesuite.running.claims import beside_result, outlines_beside, workplace

CHECKED_NODULES = 200
TOLERANCE = 1e-3
# Probabilities that all lie closer together than this are as good as one value.
MIN_SPREAD = 0.05


@dataclass(frozen=True)
class CardText:
    """What the trainer writes for the model's card. `about` says where the cohort and its labels come from."""

    name: str = ""
    meaning: str = ""
    about: str = ""
    caveat: str = ""
    size: str = ""
    """Our own statement, if the cohort is too small for the model."""


def train_model(experiment: Experiment, target: Path, progress: Progress, text: CardText) -> Assessment:
    """Write the model, its metrics and its report to `target`, and its predictions and any outlines beside it."""
    # The model folder is for sharing, so the one file that names patients stays outside it.
    predictions = target.absolute().with_name(f"{target.absolute().name}-predictions.csv")
    require_unused(predictions)
    with workplace(target, f"train {experiment.method.name}", experiment.source.sheet) as (work, staged):
        labelled, plan = experiment.prepare(work, progress)
        parts = experiment.recipe.parts(labelled)
        learner, *others = (recipe.learner() for recipe in (experiment.recipe, *(part.recipe for part in parts)))
        validations = [
            validate(one, labelled.data, plan, work / "fits", progress, keep=True) for one in (learner, *others)
        ]
        text, steps = replace(text, name=text.name or target.absolute().name), len(validations)
        progress("Saving", 0, steps)
        report = ExperimentReport(experiment, labelled, plan, validations)
        saved, unfit_parts = _write_folder(staged, report, text), []
        for done, (part, validation) in enumerate(zip(parts, validations[1:], strict=True), 1):
            progress("Saving", done, steps)
            alone = ExperimentReport(replace(experiment, recipe=part.recipe), part.labelled, plan, [validation])
            own = _write_folder(staged / part.folder, alone, replace(text, name=f"{text.name} {part.folder}"))
            if fault := own.folder.unfitness:
                unfit_parts.append(f"The {part.folder} model is not fit for use. {fault}")
        rows = write_predictions(beside_result(staged) / predictions.name, labelled, report.sets, plan.folds)
        outlines = unused_name(outlines_beside(target))
        labelled.save_outlines(beside_result(staged) / outlines.name)
        about_key = experiment.source.write_key(target)
        if labelled.points:
            about_key.append(f"The outlines are in {outlines}.")
    progress("Saving", steps, steps)
    lines, card = [f"Figures for: {plan.headline_set}"], saved.folder.model.card
    lines += headline(learner.title, report.headline.metrics, report.headline.measured_subgroups)
    lines += [*report.further_lines(), *saved.cautions]
    lines += [
        f"{heading}: {card[heading]}" for heading in (UNFIT, TABLES_ONLY, "Outlines", "Scanners") if heading in card
    ]
    if parts:
        lines += [*unfit_parts, f"Each of its subfolders is a model too: {', '.join(part.folder for part in parts)}."]
    summary = Summary(lines, "\nThe model and its report are in {}", failed=len(labelled.failures))
    return Assessment(summary, saved.metrics, rows, about_key, saved.tables)


@dataclass(frozen=True)
class _Saved:
    """A model's folder, with the figures that were written beside the model, and what the terminal must say of them."""

    folder: ModelFolder
    metrics: Mapping[str, object]
    tables: dict[str, list[Cells]]
    cautions: Sequence[str]


def _write_folder(path: Path, report: ExperimentReport, text: CardText) -> _Saved:
    """Write the model of the report's first validation, with its report and metrics."""
    recipe, paper = report.experiment.recipe, report.manuscript()
    folder = _save(path, report, replace(text, size=paper.too_small))
    own_sections, own_metrics = recipe.sections(report.labelled.data, report.plan, report.validations)
    sections = [card_section(folder), *report.set_sections(), *own_sections]
    sections += [*report.closing_sections(recipe.learner().settings()), *paper.sections]
    write_report(path, folder.model.name, sections)
    tables = write_groups(path, report.validation.title, report.sets) | recipe.tables(own_metrics)
    metrics = {**report.metrics(), **paper.metrics, **own_metrics}
    write_json(path / "metrics.json", metrics, indent=1)
    return _Saved(folder, metrics, tables, paper.cautions)


def _save(path: Path, report: ExperimentReport, text: CardText) -> ModelFolder:
    experiment, validation, plan, data = report.experiment, report.validation, report.plan, report.labelled.data
    assert validation.fitted is not None
    parts = validation.fitted.store(data, validation.tuning.calibration)
    used = plan.train[~np.isnan(data.targets[plan.train])]
    training, metrics = _training_record(report, used), report.headline.metrics
    model = Model(
        kind=experiment.method.name,
        name=text.name,
        label=experiment.source.labelling.column,
        classes=data.classes,
        card=_card(report, training, text) | parts.card,
        scope=experiment.recipe.scope(data, used),
        preprocessing=parts.preprocessing,
        parameters=parts.parameters,
        thresholds=validation.tuning.named(data.classes),
        training=training,
        metrics={
            "set": plan.headline_set,
            "nodules": metrics["nodules"],
            "patients": metrics["patients"],
            "auc": metrics["auc"],
            "auc_ci": metrics["auc_ci"],
            "pr_auc": metrics["pr_auc"],
            "brier": metrics["brier"],
        },
    )
    checked = plan.train[:: len(plan.train) // CHECKED_NODULES + 1]
    raw = validation.fitted.predict(data, checked).mean(axis=0)
    if np.ptp(raw, axis=0).max() < 1e-9:
        raise InputError(
            f"The model gives every nodule the same probability, so it was not saved: nothing in the cohort tells the "
            f"classes of '{model.label}' apart. Check that the labels belong to their rows, or add cases."
        )
    expected = validation.tuning.probability(raw)
    if fault := _unfitness(expected, model.metrics, report):
        model = replace(model, card={UNFIT: fault} | model.card)
    folder = save_model(path, model, parts.files)
    error = np.abs(validation.fitted.predict_stored(folder, data, checked) - expected).max()
    if not error <= TOLERANCE:
        raise RuntimeError(f"the saved model differs from the trained one by {error:.2g}, so it was not kept")
    return folder


def _training_record(report: ExperimentReport, used: Array) -> TrainingRecord:
    """`used` holds the positions of the nodules that had something to learn from."""
    experiment, labelled, plan, data = report.experiment, report.labelled, report.plan, report.labelled.data
    learned_from = np.union1d(plan.train, plan.sets[plan.tuning_set])
    training: TrainingRecord = {
        "nodules": len(used),
        "patients": len(set(data.patients[used])),
        "class_counts": {label: int(np.sum(data.labels[used] == c)) for c, label in enumerate(data.classes)},
        "soft_label": experiment.source.soft_label,
        "settings": experiment.recipe.learner().settings()
        | labelled.stable_settings
        | {"folds": len(plan.folds), "fold_seed": experiment.seed},
        "versions": experiment.versions(),
        "hashed_columns": labelled.hashed_columns,
        "fingerprints": sorted(labelled.fingerprints(learned_from)),
    }
    if findings := labelled.hashed_findings:
        training["hashed_findings"], training["runs"] = findings, run_hashes(labelled, findings, learned_from)
    scanners = sorted({labelled.records[position].scanner for position in used})
    if scanners[0] and len({name.casefold() for name in scanners}) == 1:
        training["only_scanner"] = scanners[0]
    return training


def _unfitness(probability: Array, metrics: HeadlineMetrics, report: ExperimentReport) -> str:
    """Why the model's numbers mean nothing, if so. It is still saved, since its report shows what went wrong."""
    faults = []
    if np.ptp(probability, axis=0).max() < MIN_SPREAD:
        low, high = probability[:, -1].min(), probability[:, -1].max()
        faults.append(f"It predicts nearly one value, a constant {low:.2f} to {high:.2f}, whatever the nodule.")
    if by_chance := no_better_than_chance(metrics):
        faults.append(by_chance)
        if (tuning := report.plan.tuning_set) != report.plan.headline_set:
            faults.append(
                f"That is in the {report.plan.headline_set} set, of {report.headline.metrics['nodules']} nodules. In "
                f"{tuning} its AUC was {with_interval(report.sets[tuning].metrics, 'auc')}."
            )
    return " ".join(faults)


def _card(report: ExperimentReport, training: TrainingRecord, text: CardText) -> dict[str, str]:
    """The trainer's own text comes first, then the method's, then what can be said of any model."""
    data, label, set_name = report.labelled.data, report.experiment.source.labelling.column, report.plan.headline_set
    own, classes = report.experiment.recipe.card(data, report.plan, report.validation), data.classes
    target = f"is '{classes[1]}', not '{classes[0]}'" if len(classes) == 2 else f"is each of {', '.join(classes)}"
    meaning = (
        f"{report.validation.title}: the chance that '{label}' {target}, among nodules like those it learned from."
    )
    caveat = (
        f"Not a diagnosis. It reproduces '{label}', and is a probability of disease only if that label is a proven one "
        "and your nodules are like these."
    )
    counts = ", ".join(f"{count} labelled '{name}'" for name, count in training["class_counts"].items())
    soft = f", with '{training['soft_label']}' as a soft label" if training["soft_label"] else ""
    learned_from = f"{training['nodules']} nodules of {training['patients']} patients ({counts}){soft}. {text.about}"

    metrics = report.headline.metrics
    performance = [f"{set_name.capitalize()}, {metrics['nodules']} nodules: AUC {_auc_text(metrics)}."]
    if band := report.headline.measured_subgroups.get(SIZE_BAND):
        performance.append(f"At 6-15 mm: {_auc_text(band)}.")
    performance += filter(None, [own.get("How it does"), report.withheld_note(set_name)])
    card = {
        "What it is": text.meaning or own.get("What it is") or meaning,
        "Learned from": learned_from.strip(),
        "How it does": " ".join(performance),
        "What it is not": text.caveat or caveat,
    }
    if text.size:
        card["Sample size"] = text.size
    if narrowing := report.labelled.narrowing:
        card["Stable features"] = narrowing.sentence
    if points := report.labelled.points:
        card["Outlines"] = points.sentence
    if scanner := training.get("only_scanner"):
        card["Scanners"] = f"Trained on one scanner, '{scanner}'. It has no correction for any other."
    return card


def _auc_text(metrics: ComparedMetrics) -> str:
    by_volume = metrics["compared"].get(VOLUME)
    return with_interval(metrics, "auc") + (f"; volume alone {by_volume['auc']:.3f}" if by_volume else "")
