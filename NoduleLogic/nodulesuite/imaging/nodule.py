"""A nodule with the CT round it: the only form in which analyses see images."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nodulesuite.imaging.findings import Findings
from nodulesuite.imaging.outline_source import READER
from nodulesuite.imaging.volume import Array, Box, Volume, bounding_box, grown, marked_ijk

# Scanners fill the corners outside their field of view with values such as -2048 or -3024.
PADDING_BELOW_HU = -1500


@dataclass(frozen=True)
class Margin:
    """Image wanted round a nodule's bounding box: on each axis, the larger of `mm` and `voxels`.

    `whole_scan` also asks for `Nodule.scan`.
    """

    mm: float = 0.0
    voxels: int = 0
    whole_scan: bool = False

    def __or__(self, other: "Margin") -> "Margin":
        return Margin(max(self.mm, other.mm), max(self.voxels, other.voxels), self.whole_scan or other.whole_scan)

    def in_voxels(self, spacing_mm: Array) -> Array:
        return np.asarray(np.maximum(np.ceil(self.mm / spacing_mm - 1e-4), self.voxels), int)


# What the checks of HU and of the outline look at. It is fixed, so that no verdict depends on which analyses run.
NEIGHBOURHOOD = Margin(mm=10)


@dataclass(frozen=True, eq=False)
class Nodule:
    """`hu` is int16 on the scan's own rectangular grid, turned to LPS, and holds real image only.

    `volume_mm3` was measured on the grid that the outline was drawn on. `scan` is the whole scan as it was stored, if
    the margin asked for it. `source` says whose outline it is, as `Outline.source` does. `cut_off` is blank
    unless the scan ends within the nodule, and then one of the words of `imaging.scan_edge`.
    """

    name: str
    hu: Volume
    mask_zyx: Array
    volume_mm3: float
    findings: Findings = field(default_factory=dict)
    scan: Volume | None = None
    source: str = READER
    cut_off: str = ""

    @cached_property
    def box_zyx(self) -> Box:
        return bounding_box(self.mask_zyx)

    @property
    def mask(self) -> Volume:
        return replace(self.hu, array_zyx=self.mask_zyx)

    @property
    def values_hu(self) -> Array:
        return np.asarray(self.hu.array_zyx[self.mask_zyx])

    @cached_property
    def centre_lps(self) -> Array:
        return self.hu.to_lps(marked_ijk(self.mask_zyx).mean(axis=0))

    @cached_property
    def _diagonal_mm(self) -> float:
        """No part of the outline lies this far from its centre."""
        return math.hypot(*[part.stop - part.start + 1 for part in self.box_zyx] * self.hu.spacing_mm[::-1])

    @property
    def slice_mm(self) -> float:
        """The largest voxel spacing, or the stated thickness where slices overlap."""
        return round(max(float(self.hu.spacing_mm.max()), float(self.findings.get("slice_mm", 0))), 4)

    def with_margin(self, margin_ijk: Array) -> "Nodule":
        """Cut down to the bounding box and at most this many voxels round it."""
        box = grown(self.box_zyx, margin_ijk, self.mask_zyx.shape)
        return replace(self, hu=self.hu.crop(box), mask_zyx=self.mask_zyx[box])

    def has_margin(self, margin_ijk: Array) -> bool:
        """Whether real image, not the scan's edge or its padding, reaches this far from the bounding box."""
        wanted = [part.stop - part.start for part in self.box_zyx] + 2 * margin_ijk[::-1]
        found = self.with_margin(margin_ijk).hu.array_zyx
        return bool(np.array_equal(found.shape, wanted) and found.min() > PADDING_BELOW_HU)

    def overlaps(self, other: "Nodule") -> bool:
        """Whether the two share a voxel: the same place and the same HU, as crops may have lost their origins."""
        if math.dist(self.centre_lps, other.centre_lps) > self._diagonal_mm + other._diagonal_mm:
            return False
        points = self.hu.to_lps(marked_ijk(self.mask_zyx))
        shared = other.mask.nearest(points)
        return bool(shared.any() and np.array_equal(other.hu.nearest(points[shared]), self.values_hu[shared]))


def overlapping_pairs(nodules: Sequence[Nodule]) -> list[tuple[int, int]]:
    """The positions of every two outlines that share a voxel."""
    return [(a, b) for a, b in itertools.combinations(range(len(nodules)), 2) if nodules[a].overlaps(nodules[b])]
