"""Whether the scan ends, or its padding begins, within a nodule. Its size is then only a lower limit.

A crop that was made to fit a whole nodule also ends at its outline, and must be told apart. docs/outlines.md explains
the rule, and benchmarks/scan_limits.py measures it.
"""

import math
from collections.abc import Sequence

import numpy as np

from nodulesuite.imaging.nodule import PADDING_BELOW_HU, Nodule
from nodulesuite.imaging.outline_source import MODEL
from nodulesuite.imaging.volume import Array, Volume

# The scan's edge cuts the nodule off; and it does so where nobody has looked, and no crop explains it.
CUT_OFF, CUT_OFF_UNSEEN = "cut off", "cut off unseen"
ADVICE = (
    "The outline runs into the edge of the scan or of its field of view, so its size is a lower limit. Use a scan that "
    "holds the whole nodule."
)
# Of the outline's largest section. A ball that is cut where its section is this large loses 3.5% of its volume.
MIN_SECTION_AT_EDGE = 0.4
# The outliner rounds its outline off over this distance before the edge.
ROUNDED_MM = 2.0
# A narrower image is a crop. It fits the outline along an axis if it ends this near to it on both sides.
MIN_WIDTH_MM, MAX_ROOM_MM = 120, 6.0
# Of an outline's width. Whole nodules are seldom flatter, so then even a crop that fits has cut it.
MIN_HEIGHT = 0.5


def is_crop(image: Volume) -> bool:
    return bool((image.size_ijk * image.spacing_mm)[:2].min() < MIN_WIDTH_MM)


def cut_by_edge(nodule: Nodule, scan: Volume) -> str:
    """`CUT_OFF`, `CUT_OFF_UNSEEN`, or blank for a whole nodule. The nodule must have over `MAX_ROOM_MM` of margin."""
    is_fitted = np.array([is_crop(scan) and _room_mm(nodule, axis) <= MAX_ROOM_MM for axis in range(3)])
    if nodule.source == MODEL:
        # The outliner knows nothing of how a crop was made. Only those that end at the first and last slice are usual.
        if _is_cut(nodule, [1, 2] if is_fitted[0] else [0, 1, 2], ROUNDED_MM):
            return CUT_OFF_UNSEEN
        return CUT_OFF if _is_cut(nodule, [0]) else ""
    unexplained = [axis for axis in range(3) if not (is_fitted[axis] and _height(nodule, axis) >= MIN_HEIGHT)]
    return CUT_OFF if _is_cut(nodule, unexplained) else ""


def _is_cut(nodule: Nodule, axes_zyx: Sequence[int], depth_mm: float = 0.0) -> bool:
    """Whether the outline is large where it meets the edge, or up to `depth_mm` before that, along these axes.

    The shares of the axes add up as the sides of a slanting cut do.
    """
    layers_ijk = np.maximum(1, np.floor(depth_mm / nodule.hu.spacing_mm + 0.5)).astype(int)
    near, room = nodule.with_margin(layers_ijk), int(layers_ijk.max())
    mask_zyx, is_blank = np.pad(near.mask_zyx, room), ~np.pad(near.hu.array_zyx > PADDING_BELOW_HU, room)
    shares = []
    for axis in axes_zyx:
        layers = range(1, layers_ijk[2 - axis] + 1)
        at_edge = (
            np.any([mask_zyx & np.roll(is_blank, side * layer, axis) for layer in layers], axis=(0, axis + 1)).sum()
            for side in (1, -1)
        )
        shares.append(max(at_edge) / _largest_section(mask_zyx, axis))
    return math.hypot(*shares) >= MIN_SECTION_AT_EDGE


def _largest_section(mask_zyx: Array, axis: int) -> int:
    return int(np.moveaxis(mask_zyx, axis, 0).sum(axis=(1, 2)).max())


def _room_mm(nodule: Nodule, axis: int) -> float:
    """How far the image goes on beyond the outline, on the side where that is further."""
    span = nodule.box_zyx[axis]
    return float(max(span.start, nodule.mask_zyx.shape[axis] - span.stop) * nodule.hu.spacing_mm[::-1][axis])


def _height(nodule: Nodule, axis: int) -> float:
    """The outline's extent along an axis, over the diameter of a disc as large as its largest section."""
    spacing_zyx, span = nodule.hu.spacing_mm[::-1], nodule.box_zyx[axis]
    area_mm2 = _largest_section(nodule.mask_zyx[nodule.box_zyx], axis) * np.delete(spacing_zyx, axis).prod()
    return float((span.stop - span.start) * spacing_zyx[axis] / (2 * math.sqrt(area_mm2 / math.pi)))
