"""How much of a change in volume may come from two scans' having different slices or pixels.

Coarser voxels blur a nodule's rim, which mostly makes its outline larger, and the more so the smaller the nodule is.
benchmarks/scan_limits.py measures what the limits here let through.
"""

import math

import numpy as np

from nodulesuite.imaging.empty_slices import slice_axis
from nodulesuite.imaging.nodule import Nodule

VoxelSize = tuple[float, float, float]
# Voxels that are longer along one axis by the nodule's diameter raise the log of its volume by up to the first number,
# or lower it by up to the second.
MOST_GAIN, MOST_LOSS = 1.5, 0.5
# Voxels count as alike unless their difference can explain a change of this share.
LEAST_EFFECT = 0.05


def voxel_size_mm(nodule: Nodule) -> VoxelSize:
    """Along x, y and z, with the slices' thickness where they overlap."""
    size_mm = nodule.hu.spacing_mm.copy()
    across = slice_axis(size_mm)
    size_mm[across] = max(size_mm[across], float(nodule.findings.get("slice_mm", 0)))
    x, y, z = size_mm.tolist()
    return x, y, z


def explained_ratios(now: VoxelSize, before: VoxelSize, diameter_mm: float) -> tuple[float, float] | None:
    """The lowest and highest ratio of volumes that an unchanged nodule may show. None if the voxels are alike."""
    steps = np.subtract(now, before) / diameter_mm
    coarser, finer = steps.clip(min=0).sum(), -steps.clip(max=0).sum()
    fall, rise = MOST_GAIN * finer + MOST_LOSS * coarser, MOST_GAIN * coarser + MOST_LOSS * finer
    return (math.exp(-fall), math.exp(rise)) if max(fall, rise) >= math.log1p(LEAST_EFFECT) else None


def voxel_text(size: VoxelSize) -> str:
    return " \u00d7 ".join(f"{mm:.3g}" for mm in size) + " mm"
