"""Scoring the nodules of a scan with RGGA-Net."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from nodulesuite.core.analysis import OUT_OF_SCOPE, Analysis, Failure, Outcome, ScanOutcome, Wanted, attempt
from nodulesuite.core.calibration import logit
from nodulesuite.core.columns import Cell, Column
from nodulesuite.core.folder import ModelFolder, ModelSummary
from nodulesuite.core.reuse import reused
from nodulesuite.core.scan import Scan
from nodulesuite.imaging import outline_check
from nodulesuite.imaging.measurements import measure
from nodulesuite.imaging.nodule import Margin, Nodule, overlapping_pairs
from nodulesuite.imaging.tissue import plausible_outlines
from nodulesuite.imaging.volume import Array
from nodulesuite.methods.risk.columns import columns_for
from nodulesuite.methods.risk.levels import span_of
from nodulesuite.methods.risk.predictor import GraphScores, RiskPredictor

SHIPPED_MODEL = Path(__file__).parent / "lidc"
NEIGHBOURS_SHOWN = 3
# What format version 1 stored when the trainer gave no title.
NO_TITLE = "Risk score"


@dataclass(frozen=True)
class Graph:
    """Nodules that were scored together, with their inputs."""

    members: list[Nodule]
    encoded: Array
    features: Array
    scored: GraphScores


@dataclass(kw_only=True)
class RiskAnalysis(Analysis):
    folder: ModelFolder
    needs_radiomics = True

    def __post_init__(self) -> None:
        self.predictor = RiskPredictor(self.folder)
        model = self.folder.model
        with self.folder.reading():
            self.predicts = str(model.parameters.get("predicts") or f"{model.label} = {model.classes[1]}")
            title = str(model.parameters["score_title"])
            self.title = f"Score for {self.predicts}" if title in ("", NO_TITLE) else title
            cuts = model.parameters.get("level_cuts") or [model.thresholds[n] for n in ("sensitivity_90", "youden")]
            self.cuts = sorted(map(float, cuts))
            if model.parameters.get("level_cuts") not in (None, self.cuts):
                raise ValueError("its level_cuts do not run from low to high")

    @property
    def margin(self) -> Margin:
        return self.predictor.preprocessing.margin

    @property
    def columns(self) -> list[Column]:
        return columns_for(self.model_summary())

    @property
    def seconds_per_nodule(self) -> float:
        return 0.025

    def settings(self) -> dict[str, object]:
        return super().settings() | {"explain": self.explain}

    def model_summary(self) -> ModelSummary:
        return {**self.folder.summary(), "title": self.title, "predicts": self.predicts, "level_cuts": self.cuts}

    def try_model(self) -> None:
        encoded = self.predictor.encode(np.zeros(self.predictor.preprocessing.patch_zyx))
        self.predictor.score_alone(encoded[None], np.zeros((1, len(self.predictor.scaling.mean)), np.float32))

    def run(self, scan: Scan, wanted: Wanted) -> ScanOutcome:
        """An outline that fails its check is no neighbour, so it cannot move another nodule's score."""
        sound = [nodule for nodule in scan.nodules if measure(nodule).outline_check == outline_check.OK]
        # It is not made at all if no nodule is to have a score.
        together = cache(lambda: self._graph(sound))

        def analyse(nodule: Nodule) -> Outcome | Failure:
            verdict = self.folder.model.scope.judge(measure(nodule), nodule.findings)
            outcome = Outcome({"risk_scope": str(verdict)}, verdict.notes(self.title, ignore_scope=self.ignore_scope))
            if verdict.withholds(ignore_scope=self.ignore_scope):
                return outcome
            graph, failed = together() if nodule in sound else self._graph([nodule])
            return failed[nodule] if graph is None or nodule in failed else self._scored(graph, nodule, outcome)

        return ScanOutcome({nodule: analyse(nodule) for nodule in wanted})

    def probabilities(self, row: Mapping[str, Cell]) -> list[float] | str:
        score = row.get("risk_score")
        return OUT_OF_SCOPE if score is None else [1 - float(score), float(score)]

    def _encode(self, nodule: Nodule) -> tuple[Array, Array]:
        return reused(self._encode_afresh, nodule, self.identity, "inputs")

    def _encode_afresh(self, nodule: Nodule) -> tuple[Array, Array]:
        patch, features = self.predictor.preprocessing.prepare(nodule)
        return self.predictor.encode(patch), self.predictor.scaling(np.array(list(features.values())))

    def _graph(self, nodules: Sequence[Nodule]) -> tuple[Graph | None, dict[Nodule, Failure]]:
        """The graph of those whose inputs can be made, if any, and why those of the others cannot."""
        inputs = {nodule: attempt(self._encode, nodule) for nodule in nodules}
        failures = {nodule: found for nodule, found in inputs.items() if isinstance(found, Failure)}
        made = {nodule: found for nodule, found in inputs.items() if not isinstance(found, Failure)}
        if not made:
            return None, failures
        members = list(made)
        encoded, features = (np.stack(part) for part in zip(*made.values(), strict=True))
        scored = self.predictor.score_scan(encoded, features, overlapping_pairs(members))
        return Graph(members, encoded, features, scored), failures

    def _scored(self, graph: Graph, nodule: Nodule, outcome: Outcome) -> Outcome | Failure:
        node = graph.members.index(nodule)
        score = float(graph.scored.scores[node])
        alone = score if len(graph.members) == 1 else self._score_alone(graph.encoded[node], graph.features[node])
        others = reused(self._plausible_scores_alone, nodule, self.identity, "plausible scores")
        # The neighbours add to the log-odds of each other outline what they add to the drawn one's.
        from_neighbours = logit(np.array(score)) - logit(np.array(alone))
        plausible = [score, *(float(expit(logit(np.array(other)) + from_neighbours)) for other in others)]
        if not np.isfinite([alone, *plausible]).all():
            return Failure("The risk model gave no finite score. Check the outline, or train the model again.")
        outcome.values |= {
            "risk_score": score,
            "risk_score_low": min(plausible),
            "risk_score_high": max(plausible),
            "risk_score_alone": alone,
            "risk_level": span_of(min(plausible), max(plausible), self.cuts),
            "risk_predicts": self.predicts,
            "risk_neighbours": _neighbours(graph, node),
        }
        outcome.calls.append("risk_level")
        preprocessing = self.predictor.preprocessing
        if preprocessing.field == "mask" and not nodule.has_margin(preprocessing.margin_ijk(nodule.hu.spacing_mm)):
            outcome.notes.append(f"The image ends within {preprocessing.rim_mm:g} mm of it; the rest is taken as air.")
        if self.explain:
            from nodulesuite.methods.risk.explanation import explain_score

            explanation = explain_score(self.predictor, graph.encoded, graph.features, graph.scored.edges, node)
            outcome.details = {"explanation": explanation}
        return outcome

    def _plausible_scores_alone(self, nodule: Nodule) -> list[float]:
        inputs = [attempt(self._encode, other) for other in plausible_outlines(nodule)]
        return [self._score_alone(*one) for one in inputs if not isinstance(one, Failure)]

    def _score_alone(self, encoded: Array, features: Array) -> float:
        """One outline at a time, since the last digits of the network's sums depend on the size of a batch."""
        return float(self.predictor.score_alone(encoded[None], features[None])[0])


def _neighbours(graph: Graph, node: int) -> str:
    (sources, targets), attention = graph.scored.edges, graph.scored.attention
    incoming = np.flatnonzero((targets == node) & (sources != node) & (attention > 0))
    strongest = incoming[np.argsort(-attention[incoming], kind="stable")][:NEIGHBOURS_SHOWN]
    return "; ".join(f"{graph.members[sources[edge]].name} ({attention[edge]:.0%})" for edge in strongest)
