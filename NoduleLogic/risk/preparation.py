"""Preparing a scan's nodules for training: the patch goes to disk, so that memory does not grow with the cohort."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from NoduleLogic.features.names import RGGA_56
from NoduleLogic.imaging.nodule import Margin, Nodule, overlapping_pairs
from NoduleLogic.imaging.volume import Volume
from NoduleLogic.models.analysis import Failure, Map, Outcome, attempt
from NoduleLogic.risk.inputs import Preprocessing


@dataclass(frozen=True)
class RiskPreparation:
    preprocessing: Preprocessing
    needs_radiomics = True

    @property
    def margin(self) -> Margin:
        return self.preprocessing.margin

    @property
    def columns(self) -> list[str]:
        return list(RGGA_56)

    def describe(self) -> dict[str, Any]:
        return {"settings": asdict(self.preprocessing)}

    def run(self, nodules: Sequence[Nodule], wanted: Sequence[int]) -> list[Outcome | Failure]:
        pairs = overlapping_pairs(nodules)
        outcomes = [attempt(self._prepare, nodules[index]) for index in wanted]
        for index, outcome in zip(wanted, outcomes, strict=True):
            if isinstance(outcome, Outcome):
                outcome.details = {"node": index, "overlaps": [first for first, second in pairs if second == index]}
        return outcomes

    def _prepare(self, nodule: Nodule) -> Outcome:
        patch, features = self.preprocessing.prepare(nodule)
        return Outcome(dict(features), maps={"patch": Map(Volume(patch, np.eye(4)), ".npy")})
