"""Keeping the voxels of each outline, and comparing two outlines wherever their images were cropped."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nodulesuite.core.analysis import Analysis, Map, Outcome
from nodulesuite.core.columns import Cell
from nodulesuite.core.results import NoduleResult
from nodulesuite.imaging.nodule import Nodule
from nodulesuite.imaging.volume import Volume, marked_ijk

VOXELS = "voxels"
# This lifts every HU of an outline above 0, which is left for what lies outside it.
LIFT = 2**15 + 1


class KeepVoxels(Analysis):
    """Writes each outline, with its HU, to disk, so that memory does not grow with the cohort."""

    @property
    def seconds_per_nodule(self) -> float:
        return 0.005

    def analyse(self, nodule: Nodule, known: Mapping[str, Cell]) -> Outcome:
        lifted = np.where(nodule.mask_zyx, nodule.hu.array_zyx.astype(np.int32) + LIFT, 0)
        voxels = replace(nodule.hu, array_zyx=lifted).crop(nodule.box_zyx)
        saved = Map(voxels, VOXELS, folder=VOXELS, suffix=".npy")
        return Outcome(details={"ijk_to_lps": voxels.ijk_to_lps.tolist()}, maps={VOXELS: saved})


@dataclass(frozen=True)
class KeptVoxels:
    path: Path
    ijk_to_lps: list[list[float]]

    @classmethod
    def of(cls, result: NoduleResult, root: Path) -> "KeptVoxels | None":
        """None if the outline could not be measured."""
        if VOXELS not in result.details:
            return None
        return cls(root / str(result.row[VOXELS]), result.details[VOXELS]["ijk_to_lps"])

    def read(self) -> Volume:
        return Volume(np.load(self.path), np.array(self.ijk_to_lps))


@dataclass(frozen=True)
class Overlap:
    """`same_hu` says whether the voxels that two outlines share have the same values in both."""

    dice: float
    same_hu: bool


def overlap_of(first: Volume, second: Volume) -> Overlap:
    """Of two outlines as `KeptVoxels` reads them. They are compared in the patient's space, not by their indices."""
    shared, total, same_hu = 0, 0, True
    for one, other in ((first, second), (second, first)):
        own = one.array_zyx[one.array_zyx > 0]
        there = other.nearest(one.to_lps(marked_ijk(one.array_zyx)))
        shared, total = shared + int(np.count_nonzero(there)), total + len(own)
        same_hu &= np.array_equal(own[there > 0], there[there > 0])
    return Overlap(shared / total, same_hu)
