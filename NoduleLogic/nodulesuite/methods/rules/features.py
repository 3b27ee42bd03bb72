"""Features as the rule paper computes them: on the scan's own grid, with the image round the nodule."""

from collections.abc import Sequence

import numpy as np

from nodulesuite.imaging.nodule import Nodule
from nodulesuite.radiomics.cache import Features
from nodulesuite.radiomics.extraction import BIN_WIDTH_HU, NEEDED_VOXELS, depends_on_crop, extract, needs_surroundings
from nodulesuite.radiomics.names import FILTERED, ORIGINAL_107

RULE_SET = (*ORIGINAL_107, *FILTERED)
# Along i, j and k. With this margin the wavelet and LBP features equal those of the whole scan.
FULL_MARGIN = (10, 10, 10)
# What even a tight crop holds. A model trained on crops cuts every scan down to it, and so sees the same edges.
TIGHT_MARGIN = (2, 2, 0)
SHORT_MARGIN = "too little image round it for the filters"


def rule_features(
    nodule: Nodule, names: Sequence[str], *, bin_width: float = BIN_WIDTH_HU, margin_voxels: Sequence[int] = FULL_MARGIN
) -> Features:
    cut = nodule.with_margin(np.array(margin_voxels))
    return extract(cut.hu, cut.mask_zyx, names, bin_width=bin_width)


def definition_of(name: str, *, margin_voxels: Sequence[int] = FULL_MARGIN) -> str:
    """The named set that gives this feature. Only a filtered one depends on the margin."""
    if not needs_surroundings(name):
        return "original"
    return "rules" if tuple(margin_voxels) == FULL_MARGIN else "rules-tight"


def has_enough_image(nodule: Nodule, names: Sequence[str], *, margin_voxels: Sequence[int] = FULL_MARGIN) -> bool:
    """Whether the image reaches as far round the nodule as the filters of these features read."""
    needed = np.minimum(margin_voxels, max(margin_voxels) if any(map(depends_on_crop, names)) else NEEDED_VOXELS)
    return not any(map(needs_surroundings, names)) or nodule.has_margin(needed)
