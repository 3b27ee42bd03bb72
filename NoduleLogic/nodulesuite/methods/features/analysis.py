"""Applying a clinical, radiomics or combined model to nodules."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from nodulesuite.core.analysis import OUT_OF_SCOPE, Outcome
from nodulesuite.core.columns import Cell, Column
from nodulesuite.core.folder import ModelFolder, ModelSummary
from nodulesuite.core.results import NoduleResult
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.findings import Field
from nodulesuite.imaging.measurements import Measurements, measure
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.methods.features.cohort_check import judged_cohort_remarks
from nodulesuite.methods.features.columns import columns_for
from nodulesuite.methods.features.definition import OTHER_SURROUNDINGS, Definition
from nodulesuite.methods.features.model import FeatureModel
from nodulesuite.methods.features.predictors import LOG_VOLUME, Predictor
from nodulesuite.reports.document import Block, Table
from nodulesuite.reports.sections import ReportedAnalysis

# A cell that is in no table: the probability with what is missing filled in, by which a cohort is judged.
IMPUTED = "features_imputed"
FROM_TABLE = (
    "Its radiomics features came from a plain table, which does not say how they were computed or scaled, so it "
    "cannot be applied to images. Evaluate it on a table, or train it on the cohort of images."
)


class ShownPredictor(TypedDict):
    title: str
    value: str


class FeaturesDetails(TypedDict):
    """What the model was given: its clinical `predictors` as text, and all its `numbers` by name, None if unknown."""

    predictors: list[ShownPredictor]
    numbers: dict[str, float | None]


@dataclass(kw_only=True)
class FeaturesAnalysis(ReportedAnalysis):
    folder: ModelFolder

    def __post_init__(self) -> None:
        self.model, stored = FeatureModel.open(self.folder), self.folder.model.preprocessing
        self.feature_names = [coding.predictor.name for coding in self.model.features]
        if self.feature_names and not stored:
            raise InputError(f"'{self.folder.model.name}': {FROM_TABLE}")
        self.definition = Definition(stored["set"], stored["settings"]) if self.feature_names else None
        self.needs_radiomics = bool(self.definition)

    @property
    def margin(self) -> Margin:
        return self.definition.margin if self.definition else Margin()

    @property
    def seconds_per_nodule(self) -> float:
        return self.definition.feature_set.seconds_per_nodule if self.definition else 0.001

    @property
    def columns(self) -> list[Column]:
        return columns_for(self.model_summary())

    @property
    def findings(self) -> Mapping[str, Field]:
        return self.model.findings

    def model_summary(self) -> ModelSummary:
        model = self.folder.model
        return {**self.folder.summary(), "probability_title": f"Probability that {model.label} is {model.classes[1]}"}

    def try_model(self) -> None:
        self.model.probability_of({coding.predictor.name: math.nan for coding in self.model.codings})
        if self.definition and (lacking := sorted(set(self.feature_names) - set(self.definition.feature_set.names))):
            raise InputError(
                f"'{self.folder.model.name}' needs {listed(lacking, 3)}, which {self.definition.title} does not give "
                "here. Use the PyRadiomics and the packages that it was trained with, or train it again."
            )

    def analyse(self, nodule: Nodule, known: Mapping[str, Cell]) -> Outcome:
        measured, stored = measure(nodule), self.folder.model
        numbers, faults = self._numbers(nodule, measured)
        verdict = stored.scope.judge(measured, nodule.findings).but([*faults, *self.model.faults(numbers)])
        # Beside other models, each of its notes begins with its name anyway.
        title = "The probability" if self.naming else f"The probability of '{stored.name}'"
        outcome = Outcome({"features_scope": str(verdict)}, verdict.notes(title, ignore_scope=self.ignore_scope))
        if verdict.withholds(ignore_scope=self.ignore_scope):
            return outcome

        # Outside the scope, a category that was never seen says no more to the model than an unknown one.
        for coding in self.model.clinical:
            if not coding.possible(numbers[coding.predictor.name]):
                numbers[coding.predictor.name] = math.nan
        imputed, unknown = self.model.probability_of(numbers), self.model.unknown(numbers)
        low, high = self.model.probability_range(numbers) if unknown else (imputed, imputed)
        called = {stored.classes[end >= stored.thresholds["youden"]] for end in (low, high)}
        outcome.values |= {
            "features_probability": None if unknown else imputed,
            "features_probability_low": low,
            "features_probability_high": high,
            "features_class": called.pop() if len(called) == 1 else None,
            "features_unknown": "; ".join(unknown),
            IMPUTED: imputed,
        }
        outcome.calls = ["features_class"]
        if unknown:
            outcome.notes.append(f"{title} is a range, since these are unknown: {listed(unknown)}.")
        if undefined := self.model.undefined(numbers):
            outcome.notes.append(f"{title} takes the training median for what is undefined: {listed(undefined, 3)}.")
        clinical = [coding.predictor for coding in self.model.clinical]
        outcome.details = FeaturesDetails(
            predictors=[{"title": one.title, "value": one.text(numbers[one.name])} for one in clinical],
            numbers={name: None if math.isnan(number) else number for name, number in numbers.items()},
        )
        return outcome

    def _numbers(self, nodule: Nodule, measured: Measurements) -> tuple[dict[str, float], list[str]]:
        """The value of each predictor, and any reasons that put the nodule outside the scope."""
        numbers, faults = {}, []
        for predictor in (coding.predictor for coding in self.model.clinical):
            try:
                numbers[predictor.name] = predictor.number(_given(predictor, nodule, measured))
            except InputError:
                # A segment's tag, or another model's finding of the same name, may hold anything.
                numbers[predictor.name] = math.nan
                faults.append(f"{predictor.title} is not one of the model's values")
        if self.definition:
            features = self.definition.feature_set.compute(nodule)
            numbers |= {name: math.nan if (one := features[name]) is None else one for name in self.feature_names}
            surroundings = self.definition.surroundings(nodule)
            if surroundings not in self.folder.model.preprocessing["surroundings"]:
                faults.append(OTHER_SURROUNDINGS[surroundings])
        return numbers, faults

    def probabilities(self, row: Mapping[str, Cell]) -> list[float] | str:
        positive = row.get(IMPUTED)
        return OUT_OF_SCOPE if positive is None else [1 - float(positive), float(positive)]

    def gives_range(self, row: Mapping[str, Cell]) -> bool:
        return bool(row.get("features_unknown"))

    def cohort_remarks(self, details: Sequence[Mapping[str, Any]]) -> list[str]:
        return judged_cohort_remarks(self.model, [one["numbers"] for one in details], ignore_scope=self.ignore_scope)

    def beside_pictures(self, result: NoduleResult) -> list[Block]:
        given = result.details.get("features", {}).get("predictors")
        if not given:
            return []
        rows = [[one["title"], one["value"]] for one in given]
        return [Table(f"Clinical predictors of {self.folder.model.name}", [], rows, folds=False)]


def _given(predictor: Predictor, nodule: Nodule, measured: Measurements) -> object:
    """A model that learned from the reader's findings never takes our estimate or measurement in their place."""
    if predictor.source == "measurement":
        return math.log2(measured.volume_mm3) if predictor.name == LOG_VOLUME else getattr(measured, predictor.name)
    if predictor.name == "nodule_type":
        return measured.nodule_type if measured.nodule_type_source == "reader" else None
    return nodule.findings.get(predictor.name)
