"""Training RGGA-Net or one of its variants."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from NoduleLogic.features.names import RGGA_56
from NoduleLogic.imaging.volume import Array
from NoduleLogic.models.calibration import Calibration
from NoduleLogic.models.folder import ModelFolder
from NoduleLogic.progress import Progress, part_of
from NoduleLogic.risk.graph import NEIGHBOURS, edge_attributes, nearest_edges
from NoduleLogic.risk.inputs import Preprocessing, Scaling
from NoduleLogic.risk.network import GraphEnsemble, ImageEnsemble, RiskNetwork
from NoduleLogic.risk.predictor import GRAPH_FILE, IMAGE_FILE, RiskPredictor
from NoduleLogic.risk.variants import RGGA_NET, VARIANTS
from NoduleLogic.training import loop
from NoduleLogic.training.dataset import Dataset
from NoduleLogic.training.export import to_onnx
from NoduleLogic.training.learner import Stored
from NoduleLogic.training.loop import tensor

FIRST_SEED = 2026
TRAINING_NEIGHBOURS = (4, 5, 6)
# A batch holds whole scans, up to about this many nodules or voxels.
BATCH_NODULES, BATCH_VOXELS = 32, 8_400_000


@dataclass(frozen=True)
class Scan:
    """The positions of one scan's nodules in the data set, and its overlapping pairs by position in the scan."""

    index: Array
    overlaps: list[tuple[int, int]]


def scans_of(data: Dataset, index: Array) -> list[Scan]:
    """The whole of every scan that has a nodule in `index`."""
    scans = []
    for number in np.unique(data.scans[index]):
        members = np.flatnonzero(data.scans == number)
        node = {int(position): n for n, position in enumerate(members)}
        scans.append(Scan(members, [(node[a], node[b]) for a, b in data.overlaps if a in node]))
    return scans


@dataclass(frozen=True, kw_only=True)
class RiskLearner:
    preprocessing: Preprocessing
    variant: str = RGGA_NET
    epochs: int = 20
    seeds: int = 3
    score_title: str = "Risk score"
    needs_calibration = True

    @property
    def title(self) -> str:
        return VARIANTS[self.variant].title

    @property
    def schedule(self) -> loop.Schedule:
        return loop.Schedule(epochs=self.epochs)

    def settings(self) -> dict[str, Any]:
        seeds = list(range(FIRST_SEED, FIRST_SEED + self.seeds))
        return {"network": self.title, "seeds": seeds, **asdict(self.schedule), **asdict(self.preprocessing)}

    def fit(self, data: Dataset, train: Array, work: Path, progress: Progress) -> "FittedRisk":
        scans = [scan for scan in scans_of(data, train) if not np.isnan(data.targets[scan.index]).all()]
        fitted = FittedRisk(self, Scaling.fit(data.features[train]), [])
        for number in range(self.seeds):
            seed = FIRST_SEED + number
            torch.manual_seed(seed)
            fitted.networks.append(RiskNetwork(VARIANTS[self.variant]))
            loop.train(
                fitted.networks[-1],
                lambda random: self._batches(scans, random),
                lambda batch, random: fitted.loss(fitted.networks[-1], data, batch, random),
                schedule=self.schedule,
                seed=seed,
                checkpoint=work / f"seed-{seed}.pt",
                progress=part_of(progress, "Training", number, self.seeds),
            )
        return fitted

    def _batches(self, scans: Sequence[Scan], random: np.random.Generator) -> list[list[Scan]]:
        size = min(BATCH_NODULES, max(2, BATCH_VOXELS // math.prod(self.preprocessing.patch_zyx)))
        batches: list[list[Scan]] = [[]]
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
    learner: RiskLearner
    scaling: Scaling
    networks: list[RiskNetwork]

    def loss(self, network: RiskNetwork, data: Dataset, scans: Sequence[Scan], random: np.random.Generator) -> Tensor:
        index = np.concatenate([scan.index for scan in scans])
        graph = self._graph(data, scans, int(random.choice(TRAINING_NEIGHBOURS)))
        logits, nodes, _ = network(network.backbone(self._patches(data, index, random)), *graph)
        return network.loss(logits, nodes, graph[0], tensor(data.targets[index].astype(np.float32)))

    @torch.no_grad()
    def predict(self, data: Dataset, index: Array) -> Array:
        positive = np.full((len(self.networks), len(data)), np.nan)
        for scan in scans_of(data, index):
            graph = self._graph(data, [scan], NEIGHBOURS)
            patches = [self._patches(data, scan.index[n : n + 4]) for n in range(0, len(scan.index), 4)]
            for member, network in enumerate(self.networks):
                encoded = torch.cat([network.to(loop.device()).backbone(some) for some in patches])
                positive[member, scan.index] = torch.sigmoid(network(encoded, *graph)[0]).cpu().numpy()
        return np.stack([1 - positive, positive], axis=-1)[:, index]

    def facts(self) -> dict[str, Any]:
        return {"weights": sum(weight.numel() for weight in self.networks[0].parameters())}

    def store(self, data: Dataset, calibration: Calibration) -> Stored:
        # Three nodules and more edges, as the exporter would take an axis of length 1 to be fixed.
        example = Scan(np.arange(3), [])
        features, edges, attributes = (part.cpu() for part in self._graph(data, [example], NEIGHBOURS))
        patches = self._patches(data, example.index).cpu()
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
            "neighbours": NEIGHBOURS,
            "calibration": asdict(calibration),
            "features": list(RGGA_56),
            "scaling": asdict(self.scaling),
        }
        return Stored(asdict(self.learner.preprocessing), parameters, files)

    def predict_stored(self, folder: ModelFolder, data: Dataset, index: Array) -> Array:
        predictor = RiskPredictor(folder)
        positive = np.full(len(data), np.nan)
        for scan in scans_of(data, index):
            encoded = np.stack([predictor.encode(np.load(data.patches[n])) for n in scan.index])
            standardised = predictor.scaling(data.features[scan.index])
            positive[scan.index] = predictor.score_scan(encoded, standardised, scan.overlaps).scores
        return np.column_stack([1 - positive, positive])[index]

    def _graph(self, data: Dataset, scans: Sequence[Scan], k: int) -> tuple[Tensor, Tensor, Tensor]:
        parts = [self.scaling(data.features[scan.index]) for scan in scans]
        starts = np.cumsum([0, *map(len, parts)])
        edges = np.hstack([nearest_edges(parts[n], scan.overlaps, k=k) + starts[n] for n, scan in enumerate(scans)])
        features = np.vstack(parts)
        return tensor(features), tensor(edges), tensor(edge_attributes(features, edges))

    def _patches(self, data: Dataset, index: Array, random: np.random.Generator | None = None) -> Tensor:
        if not VARIANTS[self.learner.variant].backbone and random:
            return tensor(np.zeros((len(index), 1, 1, 1, 1), np.float32))
        patches = (np.load(data.patches[position]) for position in index)
        stack = np.stack(list(_mirrored(patches, random) if random else patches))
        return tensor(self.learner.preprocessing.scaled(stack))


def _mirrored(patches: Iterator[Array], random: np.random.Generator) -> Iterator[Array]:
    """Each patch flipped along random axes and, if square, perhaps transposed in-plane."""
    for patch in patches:
        flipped = np.flip(patch, tuple(np.flatnonzero(random.random(3) < 0.5)))
        yield flipped.swapaxes(1, 2) if patch.shape[1] == patch.shape[2] and random.random() < 0.5 else flipped
