"""Fitting the outliner's network, and writing it as ONNX."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from nodulesuite.learning.fitting import loop
from nodulesuite.learning.fitting.export import to_onnx
from nodulesuite.learning.outliner.examples import Example, Examples, Site
from nodulesuite.learning.outliner.network import OutlinerNetwork
from nodulesuite.outlining.view import CHANNELS, SIDE
from nodulesuite.progress import Progress

NODULES_PER_STEP, DECOYS_PER_STEP, HARD_PER_STEP = 8, 6, 2
TRIED_PER_STEP = 4
# The hard decoys, as shares of those tried. The very hardest are left out, as some are nodules that nobody outlined.
HARD_FROM, HARD_UP_TO = 0.01, 0.15
STEPS_PER_EPOCH = 100
LEARNING_RATE = 3e-3
# Against the Dice loss, which has the weight 1.
VOXEL_WEIGHT, NODULE_WEIGHT = 3.0, 0.3


def fit(examples: Examples, *, steps: int, seed: int, checkpoint: Path, progress: Progress) -> bytes:
    """Every step draws new examples. Returns the ONNX file."""
    epochs = math.ceil(steps / STEPS_PER_EPOCH)
    with loop.own_torch_state():
        loop.seed_torch(seed)
        network = OutlinerNetwork().to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        loop.train(
            network,
            lambda random: _decoy_sites(network, examples, math.ceil(steps / epochs), random),
            lambda sites, random: _loss(network, examples, sites, random),
            schedule=loop.Schedule(epochs=epochs, learning_rate=LEARNING_RATE),
            seed=seed,
            checkpoint=checkpoint,
            progress=progress,
        )
        return exported(network)


def exported(network: OutlinerNetwork) -> bytes:
    views = torch.zeros(2, CHANNELS, SIDE, SIDE, SIDE)
    plain = network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    return to_onnx(plain, {"views": views}, ["voxels", "nodule"], {"views": [0]})


def _decoy_sites(
    network: OutlinerNetwork, examples: Examples, steps: int, random: np.random.Generator
) -> list[list[Site]]:
    """For each step of an epoch. Some are drawn from the sites that now fool the network most."""
    tried = [examples.decoy_site(random) for _ in range(TRIED_PER_STEP * steps)]
    log_odds = []
    network.eval()
    with torch.no_grad(), _fastest_precision():
        for start in range(0, len(tried), 16):
            views = _views([examples.decoy(site, random) for site in tried[start : start + 16]])
            log_odds += network.recognise(network.encode(views)).tolist()
    network.train()
    first, last = int(HARD_FROM * len(tried)), math.ceil(HARD_UP_TO * len(tried))
    hard = [tried[rank] for rank in np.argsort(log_odds, kind="stable")[::-1][first:last]]
    return [
        [
            hard[random.integers(len(hard))] if number < HARD_PER_STEP else examples.decoy_site(random)
            for number in range(DECOYS_PER_STEP)
        ]
        for _ in range(steps)
    ]


def _views(examples: list[Example]) -> Tensor:
    views = loop.tensor(np.stack([example.channels for example in examples]))
    return views.contiguous(memory_format=torch.channels_last_3d)


def has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _fastest_precision() -> torch.autocast:
    """Half precision nearly doubles the speed of a processor that has it, and slows down any other."""
    return torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16())


def _loss(network: OutlinerNetwork, examples: Examples, sites: list[Site], random: np.random.Generator) -> Tensor:
    """Only nodules teach the outline, so that doubt about a faint one does not shrink it."""
    nodules = [examples.nodule(random) for _ in range(NODULES_PER_STEP)]
    views = _views(nodules + [examples.decoy(site, random) for site in sites])
    targets = loop.tensor(np.stack([one.target for one in nodules if one.target is not None]))
    with _fastest_precision():
        levels = network.encode(views)
        voxels = network.mark([level[: len(nodules)] for level in levels]).float()
        nodule = network.recognise(levels).float()
    marked, axes = voxels.sigmoid(), (1, 2, 3)
    # With squares, the loss is least where the network gives the partial voxels of the rim their true shares.
    dice = 2 * (marked * targets).sum(axes) / ((marked**2).sum(axes) + (targets**2).sum(axes) + 1)
    is_nodule = (torch.arange(len(views), device=views.device) < len(nodules)).float()
    return (
        1
        - dice.mean()
        + VOXEL_WEIGHT * cross_entropy(voxels, targets)
        + NODULE_WEIGHT * cross_entropy(nodule, is_nodule)
    )
