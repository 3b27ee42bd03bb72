"""What `train` and `study` need to know of one kind of model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, cast

from nodulesuite.cohorts.cohort import Cohort
from nodulesuite.core.columns import Cells
from nodulesuite.core.scope import Scope
from nodulesuite.imaging.formats.reading import width_mm
from nodulesuite.imaging.limits import WHOLE_SCAN_FROM_MM
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.loader import Loader
from nodulesuite.learning.data.source import CohortSource
from nodulesuite.learning.fitting.learner import Learner
from nodulesuite.learning.fitting.validation import SplitPlan, Validation
from nodulesuite.learning.manuscript.record import ModelFacts
from nodulesuite.reports.page import Section

# A trained model's scope reaches this much beyond the sizes it has seen.
ALLOWANCE = 1.2


def has_whole_scans(cohort: Cohort) -> bool:
    """Whether every image is as wide as a chest, and so not a crop round its nodule."""
    images = {request.image for spec in cohort.scans for request in spec.requests}
    return all(width_mm(path) >= WHOLE_SCAN_FROM_MM for path in images)


def about_fits(plan: SplitPlan) -> str:
    """For a methods paragraph, after the steps of one fit."""
    return "All of this was repeated within each fold." if plan.folds else "All of this used the training set alone."


@dataclass(frozen=True)
class Part:
    """A further model of one training. It is fitted on the same folds, and saved in a subfolder."""

    folder: str
    recipe: "Recipe"
    labelled: LabelledCohort


@dataclass(kw_only=True)
class Recipe(ABC):
    """How a method reads its cohort, which models it fits, and what it adds to their report.

    A subclass also inherits the method's training options. `load` is called once, before anything that follows it.
    """

    studying: bool = False
    """Whether the paper's whole study is run, and not one model trained."""
    explains: ClassVar[bool] = False
    """Whether `sections` needs the first model as fitted on the whole training set."""

    table_names: ClassVar[tuple[str, ...]] = ()
    """Those of the metrics from `sections` that are lists of rows, and so are also among the results' tables."""

    def tables(self, metrics: Mapping[str, object]) -> dict[str, list[Cells]]:
        return {name: cast(list[Cells], metrics[name]) for name in self.table_names if name in metrics}

    def parts(self, labelled: LabelledCohort) -> list[Part]:
        """The models that `train` fits and saves beside the recipe's own."""
        return []

    def adapted(self, source: CohortSource) -> CohortSource:
        """The source, with any of this method's options that say how to read it."""
        return source

    @abstractmethod
    def load(self, loader: Loader) -> LabelledCohort: ...

    @abstractmethod
    def learner(self) -> Learner: ...

    @abstractmethod
    def study(self) -> list[Learner]:
        """The learners that the paper compares, its own model first."""

    @abstractmethod
    def methods_text(self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> str:
        """Sentences for the report's methods paragraph."""

    def study_settings(self) -> dict[str, object]:
        """For a study's table of settings."""
        return self.study()[0].settings()

    def check_sets(self, data: Dataset, plan: SplitPlan) -> None:
        """Before the fits, refuse any held-out set that `evaluate` would refuse."""
        return

    def fit_seconds(self, nodules: int) -> float:
        """For the forecast: about how long one core takes to fit each of this run's learners once.

        It is asked during `load`, just before the scans are read.
        """
        return 1.0

    def facts(self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> ModelFacts:
        """What this run did, for the sample size and the checklists. The first validation is of its own model."""
        return ModelFacts()

    def comparator_inputs(self, data: Dataset) -> dict[str, Array]:
        """By title, the inputs of further logistic regressions to report beside the model."""
        return {}

    def sections(
        self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]
    ) -> tuple[list[Section], Mapping[str, object]]:
        """What this method adds to the report and to ``metrics.json``. The first validation is of its own model."""
        return [], {}

    def card(self, data: Dataset, plan: SplitPlan, validation: Validation) -> dict[str, str]:
        """By heading: this method's own ``What it is``, and what it adds to ``How it does``."""
        return {}

    def outside_reasons(self, data: Dataset, train: Array, index: Array) -> list[list[str]]:
        """For each nodule in `index`, why the saved model would withhold it, beyond what `scope` says."""
        return [[] for _ in index]

    def withheld_notes(self, data: Dataset, train: Array, index: Array) -> list[str]:
        """Further sentences on the nodules in `index` that count here, but would get no single number in use."""
        return []

    def terminal_lines(self, validation: Validation) -> list[str]:
        """What the terminal says of the recipe's own model, beside its figures."""
        return []

    def scope(self, data: Dataset, train: Array) -> Scope:
        """The nodules that a model which learned from those in `train` may speak about."""
        if "long_axis_mm" not in data.columns:
            return Scope()
        lengths, slices = data.columns["long_axis_mm"][train], data.columns["slice_mm"][train]
        return Scope(
            long_axis_from_mm=math.floor(lengths.min() / ALLOWANCE),
            long_axis_below_mm=math.ceil(lengths.max() * ALLOWANCE),
            slice_up_to_mm=round(float(slices.max()) * ALLOWANCE, 2),
        )
