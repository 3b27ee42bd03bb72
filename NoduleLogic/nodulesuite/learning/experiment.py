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
from nodulesuite.learning.fitting.baselines import baseline_probability, shortcut_inputs
from nodulesuite.learning.fitting.validation import SplitPlan, Validation, make_plan, require_sets
from nodulesuite.learning.manuscript.record import Command, Development, StudyRecord
from nodulesuite.learning.manuscript.sections import Manuscript, manuscript
from nodulesuite.learning.method import TrainableMethod
from nodulesuite.learning.metrics.records import ExperimentMetrics
from nodulesuite.learning.recipe import Recipe
from nodulesuite.learning.report import cohort_section, methods_section, set_sections, with_results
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
HELD_OUT_NOTE = "No label of this set was used to fit or choose anything."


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
            announce(f"Found {counted(len(rows), 'row')}.", 0, sequel)
        warn_of_failures(labelled)
        if labelled.narrowing:
            labelled.remarks.append(labelled.narrowing.sentence)
        elif self.source.stable:
            raise InputError("This model uses no radiomics features, so --stable has nothing to narrow. Leave it out.")
        try:
            return labelled, make_plan(labelled.data, labelled.splits, folds=self.folds, seed=self.seed)
        except InputError as error:
            raise InputError(" ".join([str(error), *labelled.about_points])) from error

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
        inputs = shortcut_inputs(data) | experiment.recipe.comparator_inputs(data)
        comparators = {name: baseline_probability(columns, data, plan) for name, columns in inputs.items()}
        comparators |= {other.title: other.probability for other in others}
        self.sets = {}
        for name, index in plan.sets.items():
            known = data.labelled(index)
            beside = {title: probability[known] for title, probability in comparators.items()}
            predictions = self.validation.predictions(data, known)
            self.sets[name] = EvaluatedSet(data, known, predictions, beside, labelled.groups)
        self.headline = self.sets[plan.headline_set]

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
        return [
            part for name, note in notes.items() for part in set_sections(name, title, self.sets[name], note, about)
        ]

    def manuscript(self, best: str = "") -> Manuscript:
        """`best` is a study's sentence on which of its models did best."""
        experiment, labelled, plan = self.experiment, self.labelled, self.plan
        recipe, source = experiment.recipe, experiment.source
        development = Development(
            facts=recipe.facts(labelled.data, plan, self.validations),
            training=TRAINING,
            folds=len(plan.folds),
            seed=experiment.seed,
            is_calibrated=self.validation.tuning.calibration != Calibration(),
            soft_label=source.soft_label,
            stable=labelled.narrowing.sentence if labelled.narrowing else "",
            best=best,
        )
        command: Command = "study" if recipe.studying else "train"
        nodules = labelled.fates({TRAINING: plan.train, **plan.held_out})
        record = StudyRecord.of(command, labelled, nodules, source.labelling.column, experiment.versions())
        return manuscript(replace(with_results(record, self.sets), development=development))

    def withheld_note(self, set_name: str) -> str:
        """Says how many nodules of a set count in its metrics, although the saved model would withhold them."""
        data, recipe, index = self.labelled.data, self.experiment.recipe, self.sets[set_name].index
        train = data.labelled(self.plan.train)
        scope = recipe.scope(data, train)
        outside = np.array([bool(scope.finding_reasons(self.labelled.records[n].findings)) for n in index])
        if "long_axis_mm" in data.columns:
            sizes = zip(data.columns["long_axis_mm"][index], data.columns["slice_mm"][index], strict=True)
            outside |= [bool(scope.size_reasons(*size)) for size in sizes]
            outside |= data.columns["outline_doubted"][index] > 0
        notes = []
        if count := outside.sum():
            verb = "is" if count == 1 else "are"
            notes.append(f"{count} of these nodules {verb} outside the model's scope, and in use would be withheld.")
        return " ".join([*notes, *recipe.withheld_notes(data, train, index)])

    def closing_sections(self, settings: Mapping[str, object]) -> list[Section]:
        """The cohort and the methods."""
        experiment, labelled, plan = self.experiment, self.labelled, self.plan
        source = experiment.source
        tuning = f"{experiment.folds}-fold cross-validation, stratified and grouped by patient (seed {experiment.seed})"
        soft = f" Training used '{source.soft_label}' as a soft label." if source.soft_label else ""
        description = (
            f"The label was '{source.labelling.column}', with the classes {', '.join(labelled.data.classes)}.{soft} "
            f"{experiment.recipe.methods_text()} "
            f"Thresholds came from {tuning if plan.folds else 'the validation set'}. "
            "Baselines are logistic regressions fitted on the same training nodules and labels. "
            f"{' '.join(labelled.remarks)}"
        )
        return [
            cohort_section(labelled, {TRAINING: plan.train, **plan.held_out}),
            methods_section(description, {**settings, **labelled.stable_settings}, experiment.versions()),
        ]
