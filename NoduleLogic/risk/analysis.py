"""Scoring the nodules of a scan with RGGA-Net."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from NoduleLogic.imaging.measurements import measure
from NoduleLogic.imaging.nodule import Nodule, overlapping_pairs
from NoduleLogic.imaging.volume import Array
from NoduleLogic.models.analysis import OUT_OF_SCOPE, Cell, Failure, Outcome, attempt
from NoduleLogic.models.folder import ModelFolder
from NoduleLogic.risk.predictor import GraphScores, RiskPredictor

SHIPPED_MODEL = Path(__file__).parent / "lidc"
NEIGHBOURS_SHOWN = 3


class RiskAnalysis:
    needs_radiomics = True

    def __init__(self, folder: ModelFolder, *, ignore_scope: bool = False, explain: bool = False) -> None:
        self.folder = folder
        self.ignore_scope = ignore_scope
        self.explain = explain
        self.predictor = RiskPredictor(folder)
        self.margin = self.predictor.preprocessing.margin
        with folder.reading():
            self.title = str(folder.model.parameters["score_title"])
            self.cuts = sorted(float(folder.model.thresholds[name]) for name in ("sensitivity_90", "youden"))

    @property
    def columns(self) -> list[str]:
        return ["risk_score", "risk_score_alone", "risk_level", "risk_neighbours", "risk_scope"]

    def describe(self) -> dict[str, Any]:
        return {
            "settings": {"ignore_scope": self.ignore_scope, "explain": self.explain},
            "model": self.folder.summary() | {"title": self.title},
        }

    def run(self, nodules: Sequence[Nodule], wanted: Sequence[int]) -> list[Outcome | Failure]:
        inputs = {index: attempt(self._encode, nodule) for index, nodule in enumerate(nodules)}
        failures = {index: found for index, found in inputs.items() if isinstance(found, Failure)}
        sound = {index: found for index, found in inputs.items() if not isinstance(found, Failure)}
        results: dict[int, Outcome | Failure] = dict(failures)
        if sound:
            members = [nodules[index] for index in sound]
            encoded, features = (np.stack(part) for part in zip(*sound.values(), strict=True))
            together = self.predictor.score_scan(encoded, features, overlapping_pairs(members))
            for node, index in enumerate(sound):
                if index in wanted:
                    alone = self.predictor.score_alone(encoded[[node]], features[[node]])[0]
                    results[index] = outcome = self._outcome(members, node, together, float(alone))
                    if self.explain and isinstance(outcome, Outcome) and "risk_score" in outcome.values:
                        from NoduleLogic.risk.explanation import explain_score

                        outcome.details["explanation"] = explain_score(
                            self.predictor, encoded, features, together.edges, node
                        )
        return [results[index] for index in wanted]

    def probabilities(self, row: Mapping[str, Cell]) -> list[float] | str:
        score = row.get("risk_score")
        return OUT_OF_SCOPE if score is None else [1 - float(score), float(score)]

    def _encode(self, nodule: Nodule) -> tuple[Array, Array]:
        patch, features = self.predictor.preprocessing.prepare(nodule)
        return self.predictor.encode(patch), self.predictor.scaling(np.array(list(features.values())))

    def _outcome(self, members: Sequence[Nodule], node: int, together: GraphScores, alone: float) -> Outcome | Failure:
        nodule, score = members[node], float(together.scores[node])
        if not np.isfinite([score, alone]).all():
            return Failure("The risk model gave no finite score. Check the outline, or train the model again.")
        verdict = self.folder.model.scope.judge(measure(nodule), nodule.findings)
        outcome = Outcome({"risk_scope": str(verdict)}, verdict.notes(self.title, ignore_scope=self.ignore_scope))
        preprocessing = self.predictor.preprocessing
        if preprocessing.field == "mask" and not nodule.has_margin(preprocessing.margin_ijk(nodule.hu.spacing_mm)):
            outcome.notes.append(f"The image ends within {preprocessing.rim_mm:g} mm of it; the rest is taken as air.")
        if verdict.withholds(ignore_scope=self.ignore_scope):
            return outcome
        sources, targets = together.edges
        incoming = np.flatnonzero((targets == node) & (sources != node) & (together.attention > 0))
        strongest = incoming[np.argsort(-together.attention[incoming], kind="stable")][:NEIGHBOURS_SHOWN]
        outcome.values |= {
            "risk_score": score,
            "risk_score_alone": alone,
            "risk_level": ("low", "intermediate", "high")[sum(score >= cut for cut in self.cuts)],
            "risk_neighbours": "; ".join(
                f"{members[sources[e]].name} ({together.attention[e]:.0%})" for e in strongest
            ),
        }
        return outcome
