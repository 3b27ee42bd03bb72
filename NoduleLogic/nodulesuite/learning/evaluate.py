"""`nodulesuite evaluate`: a stored model on a labelled cohort, with nothing fitted again."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from nodulesuite.cohorts.sheet import read_labelled_sheet
from nodulesuite.core.analysis import check_ready, fields_of
from nodulesuite.core.folder import Model, ModelFolder, threshold_name
from nodulesuite.core.summary import Summary
from nodulesuite.errors import InputError, listed
from nodulesuite.files import write_json
from nodulesuite.imaging.findings import scanner_key
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.comparison.classes import require_same_direction
from nodulesuite.learning.data.dataset import TRAIN, VALIDATION
from nodulesuite.learning.data.independence import Independence
from nodulesuite.learning.data.labelled import CohortNodule, LabelledCohort
from nodulesuite.learning.data.loader import Loader, warn_of_failures
from nodulesuite.learning.data.scope_reasons import reasons_sentence
from nodulesuite.learning.data.source import CohortSource
from nodulesuite.learning.evaluated_set import Assessment, CohortDescription, EvaluatedSet, write_predictions
from nodulesuite.learning.fitting.baselines import (
    VOLUME,
    about_lacking_volumes,
    about_shortcuts,
    logistic_probability,
    shortcut_inputs,
)
from nodulesuite.learning.fitting.validation import testing_sets
from nodulesuite.learning.group_report import group_lines
from nodulesuite.learning.manuscript.record import StudyRecord
from nodulesuite.learning.manuscript.sections import manuscript
from nodulesuite.learning.method import TrainableMethod
from nodulesuite.learning.metrics.decisions import POINTS
from nodulesuite.learning.metrics.records import EvaluationMetrics
from nodulesuite.learning.metrics.splits import MIN_TEST_PATIENTS, require_patients
from nodulesuite.learning.metrics.summary import Predictions, positive_classes
from nodulesuite.learning.report import (
    card_section,
    cohort_section,
    headline,
    methods_section,
    other_set_lines,
    set_sections,
    statistics_of,
    with_results,
    write_groups,
    write_report,
)
from nodulesuite.progress import Progress
from nodulesuite.running.claims import workplace
from nodulesuite.running.pool import Workers
from nodulesuite.running.provenance import FORMAT_VERSION, LIBRARIES, library_versions

ALL, UNSEEN = "all", "patients not seen in training"
SEEN = "NOT INDEPENDENT"


def evaluate_model(
    method: TrainableMethod,
    folder: ModelFolder,
    source: CohortSource,
    out: Path,
    workers: Workers,
    progress: Progress,
    *,
    ignore_scope: bool = False,
) -> Assessment:
    """Apply the model in `folder` to a labelled cohort, and write its metrics and report to `out`."""
    model = folder.model
    require_same_direction(model, source.labelling.column)
    source = replace(source, labelling=source.labelling.matching(model.classes))
    with workplace(out, "evaluate", source.sheet) as (work, staged):
        labelled = _predict(method, folder, Loader(source, work, workers, progress), ignore_scope=ignore_scope)
        warn_of_failures(labelled)
        data = labelled.data
        known = data.labelled(np.arange(len(data)))
        outside = reasons_sentence(labelled.outside, ignore_scope=ignore_scope)
        require_enough(labelled, known, " ".join([outside, *labelled.about_points]).strip())
        independence = Independence.of(model, labelled)
        seen = independence.seen[known]
        parts = {ALL: known} | judged_parts(labelled, known, seen)
        held_out = held_out_sets(labelled, parts)
        parts = {name: parts[name] for name in (*held_out, *parts)}
        sets = {name: _evaluated(model, labelled, index) for name, index in parts.items()}
        first = next(iter(sets))
        verdict = independence.verdict(parts[first])

        remarks = [outside, folder.warning, *scanner_remarks(folder, labelled, parts[first]), verdict]
        remarks.append(_about_turned_volume(labelled, sets[first]))
        remarks = [remark for remark in (*remarks, *labelled.remarks, *about_lacking_volumes(labelled)) if remark]
        metrics: EvaluationMetrics = {
            "format_version": FORMAT_VERSION,
            "model": model.name,
            "classes": data.classes,
            "headline_set": first,
            "independent": independence.holds(known),
            "nodules_seen_in_training": int(seen.sum()),
            **sets[ALL].metrics,
            "excluded": dict(labelled.excluded),
            "points": labelled.points.by_class if labelled.points else {},
            "sets": {name: evaluated.metrics for name, evaluated in sets.items() if name != ALL},
        }
        versions = library_versions((*LIBRARIES, "scikit-learn"))
        record = StudyRecord.of("evaluate", labelled, _fates(labelled, known, seen), source.labelling.column, versions)
        record = replace(record, independence=verdict, flow_notes=_about_unseen(labelled, parts))
        record = replace(record, held_out=list(held_out.values()))
        own = CohortDescription()
        if method.cohort_describer:
            own = resolve_name(method.cohort_describer)(folder, labelled, parts)
        record = replace(record, missing=own.missing, predictor_table=own.section.title if own.section else "")
        paper = manuscript(
            with_results(
                record, model.name, {_marked(name, independence, index): sets[name] for name, index in parts.items()}
            )
        )
        stored = {**metrics, **paper.metrics}
        labelled.save_outlines(staged)
        write_json(staged / "metrics.json", stored, indent=1)
        tables = write_groups(staged, model.name, sets)
        predictions = write_predictions(staged / "predictions.csv", labelled, {ALL: sets[ALL]}, [])

        notes = {name: independence.verdict(index) for name, index in parts.items()} | {first: " ".join(remarks)}
        description = (
            f"The model '{model.name}' was applied unchanged, with its stored preprocessing and thresholds, and judged "
            f"against '{source.labelling.column}'. {_about_baselines(sets[first])} {method.evaluation_note} "
            f"{own.missing} {own.tests}"
        ).strip()
        settings = model.preprocessing | {"ignore_scope": ignore_scope}
        sections = []
        for name, evaluated in sets.items():
            sections += set_sections(name, model.name, evaluated, notes[name], labelled.about_groups)
        sections += [
            card_section(folder),
            cohort_section(labelled, parts),
            *([own.section] if own.section else []),
            methods_section(description, settings, versions, statistics_of(sets[first])),
            *paper.sections,
        ]
        title = f"Evaluation of {model.name}"
        write_report(staged, f"{title} (not independent)" if independence.seen[parts[first]].any() else title, sections)
        about_key = source.write_key(out)
    left_out = [f"Left out, {reason.lower()}: {count}" for reason, count in labelled.excluded.items()]
    lines = headline(model.name, sets[first].metrics, sets[first].measured_subgroups, first.capitalize())
    lines += group_lines(model.name, sets[first].metrics["by"])
    shown = [*held_out] if seen.any() else [*held_out, ALL]
    others = {_marked(name, independence, parts[name]): sets[name] for name in shown if name != first}
    lines += other_set_lines(model.name, others)
    if held_out and seen.any():
        lines.append(f"Only in the report: all {len(known)} nodules together, which are {SEEN} of training.")
    lines += [*left_out, *remarks, *paper.cautions]
    summary = Summary(lines, "\nThe report is in {}", failed=len(labelled.failures))
    return Assessment(summary, stored, predictions, about_key, tables)


def held_out_sets(labelled: LabelledCohort, judged: Collection[str]) -> dict[str, str]:
    """The cohort's own sets that a report leads with, in the order of `train`: each one's split, by its name.

    Only those that are `judged` count. The validation set serves if there is no other.
    """
    splits = [split for split in set(labelled.splits.tolist()) if f"{split} set" in judged]
    chosen = testing_sets(splits) or [split for split in splits if split == VALIDATION]
    return {f"{split} set": split for split in chosen}


def _marked(name: str, independence: Independence, index: Array) -> str:
    return f"{name} [{SEEN}]" if independence.seen[index].any() else name


def _about_baselines(evaluated: EvaluatedSet) -> str:
    if not evaluated.comparators:
        return ""
    return (
        f"{about_shortcuts(evaluated.comparators)} Each baseline is a logistic regression fitted on the judged nodules "
        "themselves, which favours it. With two classes, a training set in the cohort decides which way it ranks."
    )


def _fates(labelled: LabelledCohort, known: Array, seen: Array) -> list[CohortNodule]:
    """By the user's own sets or, if the cohort has only one, by whether the model was trained on the patient."""
    splits = labelled.splits[known]
    if len(set(splits)) == 1:
        splits = np.where(seen, "already seen", "unseen")
    sets = {str(name): known[splits == name] for name in sorted(set(splits))}
    return labelled.fates(sets if len(sets) > 1 else {"evaluation": known})


def _about_unseen(labelled: LabelledCohort, parts: Mapping[str, Array]) -> list[str]:
    if UNSEEN not in parts:
        return []
    nodules, patients = len(parts[UNSEEN]), len(set(labelled.data.patients[parts[UNSEEN]]))
    return [f"The {nodules} analysed nodules of the {patients} {UNSEEN} are also judged by themselves."]


def _predict(method: TrainableMethod, folder: ModelFolder, loader: Loader, *, ignore_scope: bool) -> LabelledCohort:
    """The cohort as a data set whose features are the model's probabilities."""
    source = loader.source
    if method.table_scorer and "image" not in (sheet := read_labelled_sheet(source.sheet, source.labelling.column)):
        source = replace(source, also_read=(("split", "the sets"),))
        table: LabelledCohort = resolve_name(method.table_scorer)(folder, source, sheet, ignore_scope=ignore_scope)
        return table
    analysis = method.analysis(folder=folder, ignore_scope=ignore_scope)
    check_ready({method.name: analysis})
    fields = fields_of({method.name: analysis})
    cohort, classes = source.read(binary=len(folder.model.classes) == 2, with_splits=False, fields=fields)
    labelled = loader.load(cohort, classes, analysis, with_neighbours=True, probabilities=True)
    judged = labelled.data.labelled(np.arange(len(labelled.data)))
    labelled.remarks += [*analysis.caveats(), *analysis.cohort_remarks([labelled.records[n].details for n in judged])]
    return labelled


def scanner_remarks(folder: ModelFolder, labelled: LabelledCohort, known: Array) -> list[str]:
    """A sentence if the model knows one scanner only, and some of the nodules at `known` may be from another."""
    only = folder.model.training.get("only_scanner")
    scanners = [labelled.records[position].scanner for position in known]
    others = Counter(name for name in scanners if scanner_key(name) != scanner_key(only))
    if not only or not others:
        return []
    counts = [f"{count} from '{name}'" if name else f"{count} with no scanner given" for name, count in others.items()]
    return [
        f"The model was trained on one scanner, '{only}', and has no correction for any other. These figures include "
        f"nodules not known to be from it: {listed(sorted(counts))}."
    ]


def require_enough(labelled: LabelledCohort, known: Array, advice: str) -> None:
    """Refuse a cohort with too few patients of a class, and say what was left out of it."""
    data = labelled.data
    left_out = "; ".join(f"{reason.lower()}: {count}" for reason, count in labelled.excluded.items())
    where = f"the cohort (left out: {left_out})" if left_out else "the cohort"
    try:
        require_patients(data.labels[known], data.patients[known], data.classes, MIN_TEST_PATIENTS, where)
    except InputError as error:
        raise InputError(f"{error} {advice}".strip()) from error


def judged_parts(labelled: LabelledCohort, known: Array, seen: Array) -> dict[str, Array]:
    """The user's own sets, and the patients that the model has not seen, where each has enough of every class."""
    splits = labelled.splits[known]
    parts = {f"{name} set": known[splits == name] for name in sorted(set(splits))}
    parts[UNSEEN] = known[~seen]
    classes = len(labelled.data.classes)
    return {
        name: index
        for name, index in parts.items()
        if len(index) < len(known)
        and np.bincount(labelled.data.labels[index], minlength=classes).min() >= MIN_TEST_PATIENTS
    }


def _evaluated(model: Model, labelled: LabelledCohort, index: Array) -> EvaluatedSet:
    data = labelled.data
    cutoffs = {}
    for point in POINTS if model.thresholds else ():
        cutoffs[point] = np.full((len(index), len(data.classes)), np.nan)
        for c in positive_classes(len(data.classes)):
            cutoffs[point][:, c] = model.thresholds[threshold_name(point, model.classes, c)]
    inputs = shortcut_inputs(labelled)
    baselines = {name: logistic_probability(columns, data.labels, index, index) for name, columns in inputs.items()}
    deciding = _deciding_direction(labelled, index)
    rankings = {name: logistic_probability(columns, data.labels, deciding, index) for name, columns in inputs.items()}
    predictions = Predictions(data.classes, data.labels[index], data.patients[index], data.features[index], cutoffs)
    return EvaluatedSet(data, index, predictions, baselines, labelled.groups, rankings if deciding is not index else {})


def _deciding_direction(labelled: LabelledCohort, index: Array) -> Array:
    """The nodules that say which way a baseline runs: the sheet's training set, as in `train`, or else the judged."""
    data = labelled.data
    train = data.labelled(np.flatnonzero(labelled.splits == TRAIN))
    has_sets = len(set(labelled.splits)) > 1
    return train if has_sets and len(set(data.labels[train])) == len(data.classes) == 2 else index


def _about_turned_volume(labelled: LabelledCohort, evaluated: EvaluatedSet) -> str:
    if VOLUME not in evaluated.ranked or len(labelled.data.classes) > 2:
        return ""
    volumes, scores = shortcut_inputs(labelled)[VOLUME][evaluated.index, 0], evaluated.ranked[VOLUME][:, 1]
    if scores[volumes.argmax()] >= scores[volumes.argmin()]:
        return ""
    return f"'{VOLUME}' counts the smaller nodules as positive here. The other way round, its AUC is 1 minus this."
