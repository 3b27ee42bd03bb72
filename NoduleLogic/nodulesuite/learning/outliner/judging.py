"""Clicking as a reader might, and comparing the outlines with the readers'."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from scipy import special

from nodulesuite.imaging.volume import Array, Volume
from nodulesuite.learning.outliner.cases import Case
from nodulesuite.learning.outliner.sources import Source
from nodulesuite.outlining.click import Click
from nodulesuite.outlining.outliner import Cuts, accepted
from nodulesuite.outlining.search import Network, Opinion, settled_opinion

VOXEL_CUTS = np.arange(0.25, 0.66, 0.025).round(3)
NODULE_CUTS = np.arange(-6, 6.1, 0.25)
# The reader has seen something, so it is worse to miss a nodule than to outline a vessel.
COST_OF_A_MISS = 3.0


@dataclass(frozen=True)
class Trial:
    """One click, and what the network made of it."""

    case: Case
    image: Volume
    click: Click
    opinion: Opinion

    @classmethod
    def of(cls, case: Case, image: Volume, click: Click, network: Network) -> "Trial":
        return cls(case, image, click, settled_opinion(image, click, network))

    def outline(self, cuts: Cuts) -> Volume | None:
        return accepted(self.image, self.click, self.opinion, cuts)


class Figures(TypedDict):
    """A nodule that is not found counts as a Dice of 0, and is left out of the figures on volume."""

    nodules: int
    mean_dice: float
    share_under_half: float
    share_not_found: float
    median_volume_ratio: float | None
    median_change_between_clicks: float | None


def click_at(lps: Array) -> Click:
    return Click((float(lps[0]), float(lps[1]), float(lps[2])))


def off_centre_trials(case: Case, image: Volume, network: Network, random: np.random.Generator) -> list[Trial]:
    """Two clicks, each on any voxel of the half of the nodule that lies furthest from its centre."""
    distances = np.linalg.norm(case.points_lps - case.points_lps.mean(axis=0), axis=1)
    outer = case.points_lps[distances >= np.median(distances)]
    return [
        Trial.of(case, image, click_at(point), network) for point in random.choice(outer, 2, replace=len(outer) < 2)
    ]


def decoy_trials(sources: Iterable[Source], network: Network, per_kind: int) -> list[Trial]:
    """Clicks on bright spots and on solid tissue, where no reader outlined anything."""
    return [
        Trial.of(source.case, source.hu, click_at(point), network)
        for source in sources
        for point in (*source.spots_lps[:per_kind], *source.solid_lps[:per_kind])
    ]


def volume_mm3(mask: Volume | None) -> float:
    return float(mask.array_zyx.sum() * mask.spacing_mm.prod()) if mask else 0.0


def dice(case: Case, outline: Volume | None) -> float:
    if outline is None or case.mask is None:
        return 0.0
    return 2 * float(outline.nearest(case.points_lps).mean()) / (1 + volume_mm3(outline) / volume_mm3(case.mask))


def figures(pairs: Sequence[Sequence[Trial]], cuts: Cuts) -> Figures:
    """`pairs` holds the two trials of each nodule."""
    outlines = [[(trial.case, trial.outline(cuts)) for trial in pair] for pair in pairs]
    dices = np.array([[dice(case, outline) for case, outline in pair] for pair in outlines])
    ratios = np.array([[volume_mm3(outline) / volume_mm3(case.mask) for case, outline in pair] for pair in outlines])
    both = ratios[ratios.all(axis=1)]
    return {
        "nodules": len(pairs),
        "mean_dice": float(dices.mean()),
        "share_under_half": float(np.mean(dices < 0.5)),
        "share_not_found": float(np.mean(ratios == 0)),
        "median_volume_ratio": float(np.median(ratios[ratios > 0])) if ratios.any() else None,
        "median_change_between_clicks": float(np.median(np.ptp(both, axis=1) / both.mean(axis=1)))
        if len(both)
        else None,
    }


def tuned_cuts(pairs: Sequence[Sequence[Trial]], decoys: Sequence[Trial]) -> Cuts:
    """The voxel cut that gives the readers' volumes, and the nodule cut that costs least in mistakes."""

    def volume_error(cut: float) -> float:
        ratio = figures(pairs, Cuts(cut, -np.inf))["median_volume_ratio"]
        return abs(ratio - 1) if ratio else np.inf

    voxel = float(min(VOXEL_CUTS, key=volume_error))

    def shares_found(trials: Sequence[Trial]) -> Array:
        """At each nodule cut. Each trial counts by degrees, so that a few of them do not decide the cut alone."""
        log_odds = [one.opinion.nodule_log_odds if one.outline(Cuts(voxel, -np.inf)) else -np.inf for one in trials]
        return np.asarray(special.expit(np.array(log_odds)[:, None] - NODULE_CUTS).mean(axis=0))

    cost = COST_OF_A_MISS * (1 - shares_found([trial for pair in pairs for trial in pair])) + shares_found(decoys)
    return Cuts(voxel, float(NODULE_CUTS[cost.argmin()]))
