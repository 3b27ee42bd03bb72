"""Features as the rule paper computes them: on the scan's own grid, with the image round the nodule."""

from collections.abc import Sequence

import numpy as np

from NoduleLogic.features.cache import Features
from NoduleLogic.features.extraction import BIN_WIDTH_HU, depends_on_crop, extract, needs_surroundings
from NoduleLogic.imaging.nodule import Nodule

# With this margin the wavelet and LBP features equal those of the whole scan.
MARGIN_VOXELS = 10
# The wavelet reaches three voxels. With less real image than that, it reads the far side of the crop.
NEEDED_VOXELS = 3
SHORT_MARGIN = "too little image round it for the filters"


def rule_features(
    nodule: Nodule, names: Sequence[str], *, bin_width: float = BIN_WIDTH_HU, margin_voxels: int = MARGIN_VOXELS
) -> Features:
    cut = nodule.with_margin(np.full(3, margin_voxels))
    return extract(cut.hu, cut.mask_zyx, names, bin_width=bin_width)


def has_enough_image(nodule: Nodule, names: Sequence[str], *, margin_voxels: int = MARGIN_VOXELS) -> bool:
    needed = margin_voxels if any(map(depends_on_crop, names)) else NEEDED_VOXELS
    return not any(map(needs_surroundings, names)) or nodule.has_margin(np.full(3, needed))
