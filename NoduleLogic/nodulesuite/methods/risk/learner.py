"""Training RGGA-Net or one of its variants."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from nodulesuite.core.calibration import Calibration
from nodulesuite.core.folder import ModelFolder
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting import loop
from nodulesuite.learning.fitting.export import to_onnx
from nodulesuite.learning.fitting.learner import ModelParts
from nodulesuite.learning.fitting.loop import tensor
from nodulesuite.methods.risk.graph import NEIGHBOURS, edge_attributes, nearest_edges
from nodulesuite.methods.risk.inputs import RGGA_56, Preprocessing, Scaling
from nodulesuite.methods.risk.levels import SHARE_CUTS
from nodulesuite.methods.risk.network import GraphEnsemble, ImageEnsemble, RiskNetwork
from nodulesuite.methods.risk.predictor import GRAPH_FILE, IMAGE_FILE, RiskPredictor
from nodulesuite.methods.risk.variants import RGGA_NET, VARIANTS
from nodulesuite.methods.risk.views import RiskFacts, ViewScores, read_views
from nodulesuite.progress import Progress, part_of

FIRST_SEED = 2026
TRAINING_NEIGHBOURS = (4, 5, 6)
# A batch holds whole scans, up to about this many nodules or voxels.
BATCH_NODULES, BATCH_VOXELS = 32, 8_400_000
# How often a nodule is shown as it was drawn; otherwise any of its views is as likely.
AS_DRAWN_SHARE = 0.2


@dataclass(frozen=True)
class ScanNodes:
    """The positions of one scan's nodules in the data set, and its overlapping pairs by position in the scan."""

    index: Array
    overlaps: list[tuple[int, int]]


def scans_of(data: Dataset, index: Array) -> list[ScanNodes]:
    """The whole of every scan that has a nodule in `index`."""
    scans = []
    for number in np.unique(data.scans[index]):
        members = np.flatnonzero(data.scans == number)
        node = {int(position): n for n, position in enumerate(members)}
        scans.append(ScanNodes(members, [(node[a], node[b]) for a, b in data.overlaps if a in node]))
    return scans


@dataclass(frozen=True, kw_only=True)
class RiskLearner:
    """Trains one network for each seed; their probabilities are averaged."""

    preprocessing: Preprocessing
    variant: str = RGGA_NET
    epochs: int = 20
    seeds: int = 3
    score_title: str = ""
    predicts: str = ""
    stable: tuple[str, ...] = ()
    """If given, the only ones of the 56 features that it sees."""
    needs_calibration = True

    @property
    def title(self) -> str:
        return VARIANTS[self.variant].title

    @property
    def schedule(self) -> loop.Schedule:
        return loop.Schedule(epochs=self.epochs)

    def settings(self) -> dict[str, object]:
        seeds = list(range(FIRST_SEED, FIRST_SEED + self.seeds))
        stable = {"stable_features": list(self.stable)} if self.stable else {}
        return {"network": self.title, "seeds": seeds, **asdict(self.schedule), **asdict(self.preprocessing), **stable}

    @loop.own_torch_state()
    def fit(self, data: Dataset, train: Array, work: Path, progress: Progress) -> "FittedRisk":
        scans = [scan for scan in scans_of(data, train) if not np.isnan(data.targets[scan.index]).all()]
        unused = [position for position, name in enumerate(RGGA_56) if self.stable and name not in self.stable]
        fitted = FittedRisk(self, Scaling.fit(data.features[train], unused), [], data, train)
        for number in range(self.seeds):
            seed = FIRST_SEED + number
            loop.seed_torch(seed)
            fitted.networks.append(RiskNetwork(VARIANTS[self.variant]))
            loop.train(
                fitted.networks[-1],
                lambda random: self._batches(scans, random),
                lambda batch, random: fitted.loss(fitted.networks[-1], batch, random),
                schedule=self.schedule,
                seed=seed,
                checkpoint=work / f"seed-{seed}.pt",
                progress=part_of(progress, "Training", number, self.seeds),
            )
        return fitted

    def _batches(self, scans: Sequence[ScanNodes], random: np.random.Generator) -> list[list[ScanNodes]]:
        size = min(BATCH_NODULES, max(2, BATCH_VOXELS // math.prod(self.preprocessing.patch_zyx)))
        batches: list[list[ScanNodes]] = [[]]
        for position in random.permutation(len(scans)):
            if sum(len(scan.index) for scan in batches[-1]) >= size:
                batches.append([])
            batches[-1].append(scans[position])
        # Batch normalisation learns wrong statistics from a small last batch.
        if len(batches) > 1 and sum(len(scan.index) for scan in batches[-1]) <= size // 2:
            last = batches.pop()
            batches[-1] += last
        return batches


@dataclass(frozen=True)
class FittedRisk:
    """`train` holds the positions in `data` that it learned from."""

    learner: RiskLearner
    scaling: Scaling
    networks: list[RiskNetwork]
    data: Dataset
    train: Array

    def loss(self, network: RiskNetwork, scans: Sequence[ScanNodes], random: np.random.Generator) -> Tensor:
        index = np.concatenate([scan.index for scan in scans])
        views = np.stack([_any_view(self.data, position, random) for position in index])
        graph = self._graph(views["features"], scans, int(random.choice(TRAINING_NEIGHBOURS)))
        patches = self._patches(np.stack([_mirrored(patch, random) for patch in views["patch"]]))
        logits, nodes, _ = network(network.backbone(patches), *graph)
        return network.loss(logits, nodes, graph[0], tensor(self.data.targets[index].astype(np.float32)))

    def predict(self, data: Dataset, index: Array) -> Array:
        positive = np.full((len(self.networks), len(data)), np.nan)
        for scan in scans_of(data, index):
            graph = self._graph(data.features[scan.index], [scan], NEIGHBOURS)
            positive[:, scan.index] = self._probabilities(_drawn_patches(data, scan.index), graph)
        return np.stack([1 - positive, positive], axis=-1)[:, index]

    def facts(self) -> RiskFacts:
        views: dict[str, ViewScores] = {}
        for position in np.setdiff1d(np.arange(len(self.data)), self.train).tolist():
            own, others = _own_and_other_views(self.data, position)
            if len(own) > 1:
                views[str(position)] = {"own": self._scored_alone(own), "others": self._scored_alone(others)}
        return {"views": views}

    @loop.own_torch_state()
    def store(self, data: Dataset, calibration: Calibration) -> ModelParts:
        # Three nodules and more edges, as the exporter would take an axis of length 1 to be fixed.
        example = ScanNodes(np.arange(3), [])
        features, edges, attributes = (part.cpu() for part in self._graph(data.features[:3], [example], NEIGHBOURS))
        patches = self._patches(_drawn_patches(data, example.index)).cpu()
        images = ImageEnsemble(self.networks).cpu()
        inputs = {"encoded": images(patches).detach(), "features": features, "edges": edges, "attributes": attributes}
        free_axes = {"encoded": [0], "features": [0], "edges": [1], "attributes": [0]}
        files = {
            IMAGE_FILE: to_onnx(images, {"patches": patches[:1]}, ["encoded"], {}),
            GRAPH_FILE: to_onnx(GraphEnsemble(self.networks), inputs, ["probability", "attention"], free_axes),
        }
        parameters = {
            "variant": self.learner.variant,
            "score_title": self.learner.score_title,
            "predicts": self.learner.predicts,
            "level_cuts": None if data.shares is None else SHARE_CUTS,
            "neighbours": NEIGHBOURS,
            "calibration": asdict(calibration),
            "features": list(RGGA_56),
            "scaling": self.scaling.to_json(),
        }
        return ModelParts(asdict(self.learner.preprocessing), parameters, files)

    def predict_stored(self, folder: ModelFolder, data: Dataset, index: Array) -> Array:
        predictor = RiskPredictor(folder)
        positive = np.full(len(data), np.nan)
        for scan in scans_of(data, index):
            encoded = np.stack([predictor.encode(patch) for patch in _drawn_patches(data, scan.index)])
            standardised = predictor.scaling(data.features[scan.index])
            positive[scan.index] = predictor.score_scan(encoded, standardised, scan.overlaps).scores
        return np.column_stack([1 - positive, positive])[index]

    def _scored_alone(self, views: Array) -> list[tuple[str, float]]:
        if not len(views):
            return []
        graph = self._graph(views["features"], [ScanNodes(np.arange(len(views)), [])], 0)
        scores = self._probabilities(views["patch"], graph).mean(axis=0)
        return list(zip(views["kind"].tolist(), scores.tolist(), strict=True))

    @torch.no_grad()
    def _probabilities(self, patches_hu: Array, graph: tuple[Tensor, Tensor, Tensor]) -> Array:
        """Seeds x nodules."""
        patches = self._patches(patches_hu).split(4)
        logits = []
        for network in self.networks:
            encoded = torch.cat([network.to(loop.device()).backbone(some) for some in patches])
            logits.append(network(encoded, *graph)[0])
        return np.asarray(torch.sigmoid(torch.stack(logits)).cpu().numpy())

    def _graph(self, features: Array, scans: Sequence[ScanNodes], k: int) -> tuple[Tensor, Tensor, Tensor]:
        """`features` holds the nodules of `scans`, one scan after another."""
        standardised = self.scaling(features)
        starts = np.cumsum([0, *(len(scan.index) for scan in scans)])
        edges = np.hstack(
            [
                nearest_edges(standardised[start : start + len(scan.index)], scan.overlaps, k=k) + start
                for scan, start in zip(scans, starts, strict=False)
            ]
        )
        return tensor(standardised), tensor(edges), tensor(edge_attributes(standardised, edges))

    def _patches(self, patches_hu: Array) -> Tensor:
        return tensor(self.learner.preprocessing.scaled(patches_hu))


def _own_and_other_views(data: Dataset, position: int) -> tuple[Array, Array]:
    own = read_views(data.patches[position])
    return own, read_views(data.other_patches[position]) if position in data.other_patches else own[:0]


def _drawn_patches(data: Dataset, index: Array) -> Array:
    return np.stack([read_views(data.patches[position])[0]["patch"] for position in index])


def _any_view(data: Dataset, position: int, random: np.random.Generator) -> Array:
    own, others = _own_and_other_views(data, position)
    count = len(own) + len(others)
    chosen = 0 if count == 1 or random.random() < AS_DRAWN_SHARE else int(random.integers(1, count))
    return np.array(own[chosen] if chosen < len(own) else others[chosen - len(own)])


def _mirrored(patch: Array, random: np.random.Generator) -> Array:
    """Flipped along random axes and, if square, perhaps transposed in-plane."""
    flipped = np.flip(patch, tuple(np.flatnonzero(random.random(3) < 0.5)))
    return flipped.swapaxes(1, 2) if patch.shape[1] == patch.shape[2] and random.random() < 0.5 else flipped
