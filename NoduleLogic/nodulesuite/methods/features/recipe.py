"""Training the clinical, radiomics and combined models on the same folds."""

import copy
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from nodulesuite.cohorts.cohort import Cohort
from nodulesuite.cohorts.sheet import Sheet, column_key, read_labelled_sheet
from nodulesuite.core.feature_set import EDGE_EFFECTS, find_feature_set
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.findings import FIELDS, Field
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import TRAIN, Dataset
from nodulesuite.learning.data.independence import add_value_hashes, hashed_columns
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.loader import Loader
from nodulesuite.learning.data.plain_table import about_chosen, feature_columns, load_table, refuse_leaks
from nodulesuite.learning.data.source import CohortSource, split_of
from nodulesuite.learning.data.stable import Narrowing
from nodulesuite.learning.fitting.classifier_names import CLASSIFIERS
from nodulesuite.learning.fitting.learner import Learner
from nodulesuite.learning.fitting.validation import SplitPlan, Validation
from nodulesuite.learning.manuscript.feature_facts import FAMILIES
from nodulesuite.learning.manuscript.record import ModelFacts, ModelSize
from nodulesuite.learning.metrics.splits import MIN_TRAINING_PATIENTS
from nodulesuite.learning.recipe import Part, Recipe
from nodulesuite.methods.features.checks import check_predictors
from nodulesuite.methods.features.clinical import clinical_predictors, named_references
from nodulesuite.methods.features.cohort_check import check_held_out, filled_in
from nodulesuite.methods.features.definition import CROPPED, OTHER_SURROUNDINGS, WHOLE, Definition
from nodulesuite.methods.features.learner import COMBINED, FeaturesLearner, FitFacts, FittedFeatures
from nodulesuite.methods.features.loading import HAS_SURROUNDINGS, Preparation, each_nodule, values_of, with_predictors
from nodulesuite.methods.features.model import ModelInputs
from nodulesuite.methods.features.narrative import RunNarrative
from nodulesuite.methods.features.options import DEFAULT_SET, NO_SET, WHOLE_TABLE, FeaturesOptions
from nodulesuite.methods.features.predictors import Coding, Predictor
from nodulesuite.methods.features.report import Report
from nodulesuite.methods.features.signature import INNER_FOLDS
from nodulesuite.radiomics.names import FEATURE_NAME
from nodulesuite.reports.page import Section

# Beside clinical predictors, fewer columns than this without PyRadiomics' names are more likely other clinical ones.
LEAST_UNNAMED_FEATURES = 10
SECONDS_PER_SELECTION, SECONDS_PER_CELL, SECONDS_PER_CLASSIFIER = 0.15, 1e-6, 0.1
log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class FeaturesRecipe(FeaturesOptions, Recipe):
    table_names = ("comparison", "differences", "characteristics", "odds_ratios", "equation", "selection")

    _learner: FeaturesLearner = field(init=False)
    _label: str = field(default="", init=False)
    _narrowing: Narrowing | None = field(default=None, init=False)
    _about_edges: str = field(default="", init=False)

    def load(self, loader: Loader) -> LabelledCohort:
        source = loader.source
        self._label = source.labelling.column
        sheet = read_labelled_sheet(source.sheet, self._label, self.clinical)
        clinical = clinical_predictors(sheet, self.clinical, self._label)
        if clinical:
            log.info("Clinical predictors: %s.", "; ".join(map(_described, clinical)))
        elif str(self.set) == NO_SET:
            raise InputError(f"With --set {NO_SET} there is nothing to learn from. Name predictors with --clinical.")
        first = self.classifiers[0] if self.studying and self.classifier not in self.classifiers else self.classifier
        references = named_references(sheet, self.reference, clinical)
        self._learner = FeaturesLearner(classifier=first, clinical=clinical, references=references)
        labelled = self._load_images(loader) if "image" in sheet else self._load_table(source, sheet)
        labelled.narrowing = self._narrowing
        add_value_hashes(labelled, hashed_columns(self._learner.candidates))
        labelled = with_predictors(labelled, clinical)
        data = labelled.data
        train = data.labelled(np.flatnonzero(labelled.splits == TRAIN))
        check_predictors(clinical, values_of(data, train), data.labels[train], data.classes)
        self._check_references(data, train)
        self._about_edges = _about_edges(self._learner, data)
        return labelled

    def _check_references(self, data: Dataset, train: Array) -> None:
        values = values_of(data, train)
        for one in self._learner.clinical:
            named = self._learner.references.get(one.name)
            if named and one.categories.index(named) not in values[one.name]:
                raise InputError(f"No training nodule has the {one.title} '{named}'. Give --reference another.")

    @property
    def _findings(self) -> dict[str, Field]:
        return {one.name: one.as_finding for one in self._learner.clinical if one.source == "finding"}

    def _load_images(self, loader: Loader) -> LabelledCohort:
        source, clinical = loader.source, self._learner.clinical
        chosen = str(self.set or (NO_SET if clinical else DEFAULT_SET))
        if chosen == WHOLE_TABLE:
            raise InputError(f"--set {WHOLE_TABLE} is for a plain table, and this is a cohort of images. Name a set.")
        if chosen == NO_SET:
            self._offer(source, [])
        else:
            definition = Definition.of(find_feature_set(chosen))
            self._learner = replace(self._learner, definition=definition)
            self._offer(source, definition.feature_set.names, definition.feature_set.definition)
        cohort, classes = source.read(binary=True, fields=FIELDS | self._findings)
        cohort = source.labelled_scans(cohort, classes)
        self._check_findings(source, cohort, classes)
        measured = [one.name for one in clinical if one.source == "measurement" and not one.categories]
        learner = self._learner
        preparation = Preparation(definition=learner.definition, names=learner.candidates, measurements=measured)
        return loader.load(cohort, classes, preparation)

    def _check_findings(self, source: CohortSource, cohort: Cohort, classes: list[str]) -> None:
        """What the sheet shows is refused before its scans are read, which may take hours."""
        rows = zip(cohort.sheet.rows, cohort.places, strict=True)
        given = [one for one in self._learner.clinical if one.source == "finding"]
        labels, sets = [], defaultdict(list)
        for row, (scan, position) in rows:
            if (label := source.labelling.label(row, classes)) >= 0:
                found = cohort.scans[scan].requests[position].findings
                sets[split_of(row)].append({one.name: one.number(found.get(one.name)) for one in given})
                if split_of(row) == TRAIN:
                    labels.append(label)
        training = sets.pop(TRAIN, [])
        values = {one.name: np.array([nodule[one.name] for nodule in training]) for one in given}
        check_predictors(given, values, np.array(labels, int), classes)
        if len(training) >= MIN_TRAINING_PATIENTS:
            inputs = ModelInputs(clinical=[Coding.fit(one, values[one.name]) for one in given], features=[])
            for name, nodules in sets.items():
                check_held_out(name, inputs, nodules)

    def _load_table(self, source: CohortSource, sheet: Sheet) -> LabelledCohort:
        """``--set`` only picks columns. It cannot tell how they were computed, or what was done to them since."""
        chosen, findings = str(self.set or ""), self._findings
        names = [] if chosen == NO_SET else feature_columns(sheet, self._label, findings)
        if chosen not in ("", NO_SET, WHOLE_TABLE):
            names = [name for name in find_feature_set(chosen).names if column_key(name) not in findings]
            if lacking := [name for name in names if name not in sheet]:
                raise InputError(
                    f"{sheet.path.name} has no images, and lacks these features of --set {chosen}: "
                    f"{listed(lacking, 3)}. Leave out --set to learn from the table's own."
                )
        elif chosen == WHOLE_TABLE and not names:
            raise InputError(f"{sheet.path.name} has no columns of features. Leave out --set {WHOLE_TABLE}.")
        elif not chosen and findings and len(names) < LEAST_UNNAMED_FEATURES:
            names = [name for name in names if FEATURE_NAME.fullmatch(name)]
        self._offer(source, names)
        table = load_table(source, sheet, self._learner.candidates, findings, naming_option="--clinical")
        refuse_leaks(table)
        table.hashed_findings = sorted(findings)
        return table

    def _offer(
        self, source: CohortSource, names: Sequence[str], definition: Callable[[str], str] | None = None
    ) -> None:
        """Make these the candidate features, as far as they are stable."""
        if source.stable and not names:
            raise InputError("A clinical model has no radiomics features for --stable to narrow. Add --set.")
        self._narrowing = source.stable.narrow(names, definition) if source.stable else None
        self._learner = replace(self._learner, candidates=self._narrowing.names if self._narrowing else names)

    def learner(self) -> Learner:
        return self._learner

    def _trio(self) -> list[FeaturesLearner]:
        """The recipe's own model comes first, and is the only one unless it is the combined one."""
        own = self._learner
        return [own, replace(own, candidates=()), replace(own, clinical=())] if own.part == COMBINED else [own]

    def parts(self, labelled: LabelledCohort) -> list[Part]:
        parts = []
        for learner in self._trio()[1:]:
            recipe = copy.copy(self)
            recipe._learner = learner
            parts.append(Part(learner.part, recipe, labelled if learner.candidates else labelled.without_narrowing()))
        return parts

    def study(self) -> list[Learner]:
        return list(self._learners())

    def _learners(self) -> list[FeaturesLearner]:
        classifiers = dict.fromkeys([self._learner.classifier, *(self.classifiers if self.studying else ())])
        return [replace(learner, classifier=name) for name in classifiers for learner in self._trio()]

    def fit_seconds(self, nodules: int) -> float:
        candidates = len(self._learner.candidates)
        selections = 1 + INNER_FOLDS if self._learner.part == COMBINED else min(candidates, 1)
        each = SECONDS_PER_SELECTION + SECONDS_PER_CELL * nodules * candidates
        return selections * each + SECONDS_PER_CLASSIFIER * len(self._learners())

    def methods_text(self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> str:
        text = self._narrative(data, plan, validations).methods_text()
        return f"{text} {self._about_edges}".strip() if self._learner.candidates else text

    def _narrative(self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> RunNarrative:
        return RunNarrative(self._learners(), data, plan, validations, is_study=self.studying)

    def study_settings(self) -> dict[str, object]:
        names = dict.fromkeys(CLASSIFIERS[one.classifier] for one in self._learners())
        return self._learner.settings() | {"classifier": "; ".join(names)}

    def check_sets(self, data: Dataset, plan: SplitPlan) -> None:
        for name, index in plan.held_out.items():
            inputs = self._learner.inputs(data, data.labelled(plan.train))
            check_held_out(name, inputs, each_nodule(inputs, values_of(data, data.labelled(index))))

    def terminal_lines(self, validation: Validation) -> list[str]:
        final = cast(FitFacts, validation.final_facts).get("selection")
        return [*about_chosen(final["features"] if final else []), *filter(None, [self._about_edges])]

    def facts(self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> ModelFacts:
        values, sizes = values_of(data, data.labelled(plan.train)), []
        for learner, validation in zip(self._trio(), validations, strict=False):
            terms = sum(len(Coding.fit(one, values[one.name]).term_titles) for one in learner.clinical)
            selection = cast(FitFacts, validation.final_facts).get("selection")
            final = None if learner.candidates else terms
            if selection:
                # Each feature of the score has a coefficient that was learned.
                final = terms + len(selection["features"])
            family, candidates = FAMILIES[learner.classifier], terms + len(learner.candidates)
            sizes.append(ModelSize(title=learner.title, family=family, candidates=candidates, final=final))
        return replace(
            self._narrative(data, plan, validations).facts(),
            sizes=sizes,
            without_radiomics=[one.title for one in self._learners() if not one.candidates],
            predictor_table="Clinical predictors" if self._learner.clinical else "",
        )

    def sections(
        self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]
    ) -> tuple[list[Section], Mapping[str, object]]:
        report, learner = Report(data, plan), self._learner
        if learner.part == COMBINED and self.studying:
            report.add_trios(validations)
        elif learner.part == COMBINED:
            report.add_trio(validations)
        if learner.clinical:
            report.add_characteristics(learner.clinical)
        for validation in validations:
            if isinstance(validation.fitted, FittedFeatures):
                report.add_equations(validation.fitted, self._label)
        if learner.candidates:
            report.add_selection(validations[0])
        return report.sections, {**report.tables, **({"models": report.models} if report.models else {})}

    def outside_reasons(self, data: Dataset, train: Array, index: Array) -> list[list[str]]:
        inputs, values = self._learner.inputs(data, train), values_of(data, index)
        reasons, known = list(map(inputs.faults, each_nodule(inputs, values))), self._learner.surroundings(data, train)
        for own, is_whole in zip(reasons, values.get(HAS_SURROUNDINGS, ()), strict=False):
            if (surroundings := WHOLE if is_whole else CROPPED) not in known:
                own.append(OTHER_SURROUNDINGS[surroundings])
        return reasons

    def withheld_notes(self, data: Dataset, train: Array, index: Array) -> list[str]:
        inputs = self._learner.inputs(data, train)
        filled = filled_in(inputs, each_nodule(inputs, values_of(data, index)))
        return [f"{filled}, for which the training median or commonest category stood in."] if filled else []


def _about_edges(learner: FeaturesLearner, data: Dataset) -> str:
    """A sentence if any candidate feature was computed on too tight a crop."""
    if not (learner.definition and learner.definition.depends_on_surroundings(learner.candidates)):
        return ""
    known = data.labelled(np.arange(len(data)))
    count = np.sum(data.matrix([HAS_SURROUNDINGS])[known] == 0)
    return f"{count} of the {len(known)} nodules have {EDGE_EFFECTS}." if count else ""


def _described(predictor: Predictor) -> str:
    kind = "in categories" if predictor.categories else "as a number"
    return f"{predictor.title}, {'measured' if predictor.source == 'measurement' else 'from the sheet'}, {kind}"
