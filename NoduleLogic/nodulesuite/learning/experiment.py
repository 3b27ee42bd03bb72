"""What `train` and `study` share: preparing the cohort, and reporting how a model did on each of its sets."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nodulesuite.cohorts.forecast import Sequel, announce, counted
from nodulesuite.cohorts.sheet import Row
from nodulesuite.core.calibration import Calibration
from nodulesuite.errors import InputError
from nodulesuite.learning.data.census import about_labels
from nodulesuite.learning.data.dataset import CROSS_VALIDATION, TRAIN, VALIDATION
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.loader import SECONDS_TO_REPORT, Loader, warn_of_failures
from nodulesuite.learning.data.source import CohortSource, split_of
from nodulesuite.learning.evaluated_set import EvaluatedSet
from nodulesuite.learning.fitting.baselines import (
    about_lacking_volumes,
    about_shortcuts,
    baseline_probability,
    shortcut_inputs,
    shortcut_rankings,
)
from nodulesuite.learning.fitting.validation import SplitPlan, Validation, make_plan, require_sets
from nodulesuite.learning.group_report import group_lines
from nodulesuite.learning.manuscript.record import Command, Development, StudyRecord
from nodulesuite.learning.manuscript.sections import Manuscript, manuscript
from nodulesuite.learning.method import TrainableMethod
from nodulesuite.learning.metrics.records import ExperimentMetrics
from nodulesuite.learning.recipe import Recipe
from nodulesuite.learning.report import (
    cohort_section,
    methods_section,
    other_set_lines,
    set_sections,
    statistics_of,
    with_results,
)
from nodulesuite.learning.withheld import outside_note, outside_reasons
from nodulesuite.progress import Progress
from nodulesuite.reports.page import Section
from nodulesuite.running.pool import Workers
from nodulesuite.running.provenance import FORMAT_VERSION, LIBRARIES, library_versions

NOTES = {
    CROSS_VALIDATION: "Each nodule was scored by a model that never saw its patient, and judged by the calibration "
    "and thresholds of the other folds.",
    VALIDATION: "Calibration and thresholds were chosen on this set, so those figures flatter the model.",
}
TRAINING = "training"
HELD_OUT_NOTE = "No label of this set was used to fit the model, or to choose its features, calibration or thresholds."


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """All that the user asked of `train` or `study`."""

    method: TrainableMethod
    recipe: Recipe
    source: CohortSource
    folds: int = 5
    seed: int = 0
    workers: Workers

    def prepare(self, work: Path, progress: Progress) -> tuple[LabelledCohort, SplitPlan]:
        loader = Loader(
            self.source,
            work,
            self.workers,
            progress,
            later_seconds=self._later_seconds,
            may_use_gpu=self.method.extra == "deep",
            check_rows=self._check_rows,
        )
        labelled = self.recipe.load(loader)
        if "volume_mm3" not in labelled.data.columns:
            # A plain table has no scans to wait for, so nothing has been forecast yet.
            rows = [record.row for record in labelled.records if record.row]
            sequel = Sequel(about_labels(self.source, rows, labelled.data.classes), self._later_seconds(rows))
            found = f"Found {counted(len(rows) + len(labelled.dropped), 'row')}."
            if labelled.dropped:
                found += f" Most features are blank in {len(labelled.dropped):,}, which leaves {len(rows):,}."
            announce(found, 0, sequel)
        warn_of_failures(labelled)
        if labelled.narrowing:
            labelled.remarks.append(labelled.narrowing.sentence)
        elif self.source.stable:
            raise InputError("This model uses no radiomics features, so --stable has nothing to narrow. Leave it out.")
        try:
            plan = make_plan(labelled.data, labelled.splits, folds=self.folds, seed=self.seed)
        except InputError as error:
            raise InputError(" ".join([str(error), *labelled.about_points])) from error
        self.recipe.check_sets(labelled.data, plan)
        return labelled, plan

    def _check_rows(self, rows: Sequence[Row], classes: list[str]) -> None:
        labels = np.array([self.source.labelling.label(row, classes) for row in rows])
        patients, splits = np.array(list(map(self.source.patient, rows))), np.array(list(map(split_of, rows)))
        require_sets(labels, patients, splits, classes, self.folds)

    def _later_seconds(self, rows: Sequence[Row]) -> float:
        """The time of the fits and the report."""
        sets = Counter(map(split_of, rows))
        # Each fold's fit leaves out a part of the training set. With the final fit, that is `folds` whole sets' worth.
        fits = 1 if VALIDATION in sets else self.folds
        return fits * self.recipe.fit_seconds(sets[TRAIN]) + SECONDS_TO_REPORT

    def versions(self) -> dict[str, str]:
        return library_versions((*LIBRARIES, *self.method.libraries))


class ExperimentReport:
    """How the first of the `validations` did on each set, beside the baselines and the other validations."""

    def __init__(
        self, experiment: Experiment, labelled: LabelledCohort, plan: SplitPlan, validations: Sequence[Validation]
    ) -> None:
        self.experiment, self.labelled, self.plan = experiment, labelled, plan
        self.validations = validations
        self.validation, *others = validations
        data = labelled.data
        shortcuts = shortcut_inputs(labelled)
        self.baselines = shortcuts | experiment.recipe.comparator_inputs(data)
        rankings = shortcut_rankings(shortcuts, data, plan)
        comparators = {name: baseline_probability(columns, data, plan) for name, columns in self.baselines.items()}
        comparators |= {other.title: other.probability for other in others}
        self.sets = {}
        for name, index in plan.sets.items():
            known = data.labelled(index)
            beside = {title: probability[known] for title, probability in comparators.items()}
            predictions = self.validation.predictions(data, known)
            ranked = {title: scores[known] for title, scores in rankings.items()}
            self.sets[name] = EvaluatedSet(data, known, predictions, beside, labelled.groups, ranked)
        self.headline = self.sets[plan.headline_set]

    def further_lines(self) -> list[str]:
        """For the terminal, after the headline: the groups, and the other sets."""
        title, others = (
            self.validation.title,
            {name: one for name, one in self.sets.items() if one is not self.headline},
        )
        lines = [*group_lines(title, self.headline.metrics["by"]), *other_set_lines(title, others)]
        lines += [f"In the {name} set: {note}" for name in self.plan.held_out if (note := self.withheld_note(name))]
        lines += [*self.experiment.recipe.terminal_lines(self.validation), *filter(None, [self._about_agreement()])]
        return [*lines, *about_lacking_volumes(self.labelled)]

    def metrics(self) -> ExperimentMetrics:
        return {
            "format_version": FORMAT_VERSION,
            "model": self.validation.title,
            "set": self.plan.headline_set,
            "classes": self.labelled.data.classes,
            **self.headline.metrics,
            "sets": {name: evaluated.metrics for name, evaluated in self.sets.items()},
            "excluded": dict(self.labelled.excluded),
            "points": self.labelled.points.by_class if self.labelled.points else {},
        }

    def set_sections(self) -> list[Section]:
        notes = {name: f"{NOTES.get(name, HELD_OUT_NOTE)} {self.withheld_note(name)}".strip() for name in self.sets}
        title, about = self.validation.title, self.labelled.about_groups
        if self.experiment.recipe.studying:
            notes = {name: f"The curves and tables are of '{title}'. {note}" for name, note in notes.items()}
        return [
            part for name, note in notes.items() for part in set_sections(name, title, self.sets[name], note, about)
        ]

    def manuscript(self, best: str = "") -> Manuscript:
        """`best` is a study's sentence on which of its models did best."""
        experiment, labelled, plan = self.experiment, self.labelled, self.plan
        recipe, source = experiment.recipe, experiment.source
        facts = recipe.facts(labelled.data, plan, self.validations)
        development = Development(
            facts=facts,
            training=TRAINING,
            folds=len(plan.folds),
            seed=experiment.seed,
            is_calibrated=self.validation.tuning.calibration != Calibration(),
            soft_label=source.soft_label,
            stable=labelled.narrowing.sentence if labelled.narrowing else "",
            best=best,
            in_agreement=self._about_agreement(),
            studied=self._about_study(),
        )
        command: Command = "study" if recipe.studying else "train"
        nodules = labelled.fates({TRAINING: plan.train, **plan.held_out})
        record = StudyRecord.of(command, labelled, nodules, source.labelling.column, experiment.versions())
        record = with_results(record, self.validation.title, self.sets)
        plain = [*record.without_radiomics, *(title for title in facts.without_radiomics if title != record.model)]
        record = replace(record, without_radiomics=plain, predictor_table=facts.predictor_table)
        return manuscript(replace(record, development=development))

    def _about_study(self) -> str:
        """Which models a study fitted, and which of them the rest of the report describes."""
        if not self.experiment.recipe.studying or len(self.validations) == 1:
            return ""
        titles = "; ".join(one.title for one in self.validations)
        return (
            f"The study fitted {len(self.validations)} models on the same nodules: {titles}. Where no model is named, "
            f"the settings and figures are those of '{self.validation.title}'."
        )

    def _about_baselines(self) -> str:
        if not self.baselines:
            return " ".join(about_lacking_volumes(self.labelled))
        sentences = [
            about_shortcuts(self.baselines),
            "The probabilities of each baseline come from a logistic regression on the same training nodules and "
            "labels as the model's.",
        ]
        if self.plan.folds and self.headline.rankings:
            sentences.append(
                "In cross-validation, a baseline of one measurement is ranked by one regression on the whole training "
                "set, which keeps that measurement's own order; its decision curve is out of fold."
            )
        return " ".join(filter(None, sentences))

    def withheld_note(self, set_name: str) -> str:
        """Says how many nodules of a set count in its metrics, although the saved model would withhold them."""
        data, recipe, evaluated = self.labelled.data, self.experiment.recipe, self.sets[set_name]
        train = data.labelled(self.plan.train)
        reasons = outside_reasons(recipe, self.labelled, train, evaluated.index)
        note = outside_note(reasons, evaluated.predictions, is_held_out=set_name in self.plan.held_out)
        return " ".join([note, *recipe.withheld_notes(data, train, evaluated.index)]).strip()

    def _about_agreement(self) -> str:
        """Says if the agreement that chose the stable features had patients of a held-out set."""
        stable, records = self.experiment.source.stable, self.labelled.records
        if not (stable and self.labelled.narrowing):
            return ""
        return stable.overlap(
            {name: [records[n].names["patient"] for n in self.sets[name].index] for name in self.plan.held_out}
        )

    def closing_sections(self, settings: Mapping[str, object]) -> list[Section]:
        """The cohort and the methods."""
        experiment, labelled, plan = self.experiment, self.labelled, self.plan
        source = experiment.source
        tuning = f"{experiment.folds}-fold cross-validation, stratified and grouped by patient (seed {experiment.seed})"
        soft = f" Training used '{source.soft_label}' as a soft label." if source.soft_label else ""
        description = (
            f"The label was '{source.labelling.column}', with the classes {', '.join(labelled.data.classes)}.{soft} "
            f"{experiment.recipe.methods_text(labelled.data, plan, self.validations)} "
            f"Thresholds came from {tuning if plan.folds else 'the validation set'}. "
            f"{self._about_study()} {self._about_baselines()} "
            f"{' '.join(labelled.remarks)} {self._about_agreement()}"
        )
        return [
            cohort_section(labelled, {TRAINING: plan.train, **plan.held_out}),
            methods_section(
                description,
                {**settings, **labelled.stable_settings},
                experiment.versions(),
                statistics_of(self.headline),
            ),
        ]
