"""Applying an AE-GCN, and preparing nodules for training one."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TypedDict

import numpy as np

from nodulesuite.core.analysis import (
    OUT_OF_SCOPE,
    Analysis,
    Map,
    Outcome,
    training_patch,
)
from nodulesuite.core.columns import Cell, Column
from nodulesuite.core.folder import ModelFolder, ModelSummary
from nodulesuite.core.options import option
from nodulesuite.imaging.measurements import measure
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.imaging.volume import Volume, affine
from nodulesuite.methods.slicegraph.columns import ATTENTION_MAP, PROBABILITY, SCOPE, probability_column
from nodulesuite.methods.slicegraph.inputs import SlicePreprocessing
from nodulesuite.methods.slicegraph.predictor import SlicePredictor


class SliceDetails(TypedDict):
    """The extractor's probability on each slice, with the slice's height in the patient."""

    slice_positions_mm: list[float]
    slice_probabilities: list[float]


@dataclass(kw_only=True)
class SliceGraphAnalysis(Analysis):
    folder: ModelFolder
    attention_map: bool = option(
        False,
        "also save an AE-GCN model's spatial attention",
        title="Overlay AE-GCN's spatial attention",
        tooltip="One volume for each nodule, shown when its row is clicked.",
        recorded_as="with_attention",
    )

    def __post_init__(self) -> None:
        self.predictor = SlicePredictor(self.folder)
        self.attention_map = self.attention_map and self.predictor.has_spatial_attention
        self.column = PROBABILITY.filled("LABEL", self.folder.model.label).name

    @property
    def margin(self) -> Margin:
        return self.predictor.preprocessing.margin

    @property
    def columns(self) -> list[Column]:
        columns = [probability_column(self.model_summary()), SCOPE]
        return [*columns, ATTENTION_MAP] if self.attention_map else columns

    @property
    def seconds_per_nodule(self) -> float:
        return 0.15

    def model_summary(self) -> ModelSummary:
        title = f"{self.folder.model.label}: {self.folder.model.classes[1]}"
        return {**self.folder.summary(), "probabilities": {title: self.column}}

    def try_model(self) -> None:
        size = self.predictor.preprocessing.size
        self.predictor.score(np.zeros((1, size, size)))

    def probabilities(self, row: Mapping[str, Cell]) -> list[float] | str:
        positive = row.get(self.column)
        return OUT_OF_SCOPE if positive is None else [1 - float(positive), float(positive)]

    def analyse(self, nodule: Nodule, known: Mapping[str, Cell]) -> Outcome:
        verdict = self.folder.model.scope.judge(measure(nodule), nodule.findings)
        preprocessing = self.predictor.preprocessing
        # Air in place of lung is something that a model trained on whole scans has never seen.
        if preprocessing.field == "patch" and nodule.hu.size_ijk[:2].min() < preprocessing.size * 0.75:
            verdict = verdict.but([f"too little image round it for a patch of {preprocessing.size} pixels"])
        what = f"The probability of {self.folder.model.label}"
        outcome = Outcome({"slicegraph_scope": str(verdict)}, verdict.notes(what, ignore_scope=self.ignore_scope))
        if verdict.withholds(ignore_scope=self.ignore_scope):
            return outcome
        patches = preprocessing.patches(nodule)
        scores = self.predictor.score(patches.array_zyx)
        heights = [
            float(patches.to_lps(np.array([preprocessing.size / 2] * 2 + [k]))[2])
            for k in range(scores.used.start, scores.used.stop)
        ]
        outcome.values[self.column] = scores.probability
        outcome.details = SliceDetails(slice_positions_mm=heights, slice_probabilities=scores.by_slice.tolist())
        if self.attention_map:
            # The attention sits after one pooling, so each of its pixels covers two of the patch's.
            grid = patches.ijk_to_lps @ affine(np.diag([2, 2, 1]), np.array([0.5, 0.5, scores.used.start]))
            outcome.maps["attention_map"] = Map(
                Volume(scores.attention, grid), "attention", folder="habitats", suffix="-attention.nrrd"
            )
        return outcome


@dataclass
class SlicePreparation(Analysis):
    preprocessing: SlicePreprocessing

    @property
    def margin(self) -> Margin:
        return self.preprocessing.margin

    @property
    def columns(self) -> list[Column]:
        return [Column("slices"), Column("mean_value")]

    def settings(self) -> dict[str, object]:
        return asdict(self.preprocessing)

    def analyse(self, nodule: Nodule, known: Mapping[str, Cell]) -> Outcome:
        patches = self.preprocessing.patches(nodule)
        values = {
            "slices": len(patches.array_zyx),
            "mean_value": float(self.preprocessing.scaled(patches.array_zyx).mean()),
        }
        return Outcome(dict(values), maps={"patch": training_patch(patches)})
