"""Deciding whether an image is in Hounsfield units, from the voxels near a nodule."""

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Array

LUNG_BELOW_HU = -500
# The densest padding, -2000, lands just under this when 1024 is added by mistake.
SHIFTED_PADDING_HU = -970
# With that offset the emptiest nodule, -850 HU, reads 174; no soft tissue does.
SOFT_TISSUE_BELOW_HU = 170
REMEDY = "Use the original CT, in Hounsfield units."


def check_hounsfield(near_zyx: Array, mask_zyx: Array, scan_zyx: Array) -> None:
    """Refuse an image unless lung, or failing that soft tissue, has its usual values round the nodule."""
    if not np.isfinite(near_zyx).all():
        raise InputError(f"The image holds NaN or infinite values near the nodule. {REMEDY}")
    low, high = float(near_zyx.min()), float(near_zyx.max())
    if low < -32768 or high > 32767:
        raise InputError(f"The image is not in HU: near the nodule it runs from {low:g} to {high:g}. {REMEDY}")
    real = near_zyx > low if low <= SHIFTED_PADDING_HU else np.ones(near_zyx.shape, bool)
    if not real.any() or np.mean(near_zyx[real] < LUNG_BELOW_HU) >= 0.02:
        return
    cause = _cause_without_lung(near_zyx, mask_zyx, real, scan_zyx)
    if cause:
        raise InputError(f"The image is not in HU: near the nodule it runs from {low:g} to {high:g}, {cause}. {REMEDY}")


def _cause_without_lung(near_zyx: Array, mask_zyx: Array, real: Array, scan_zyx: Array) -> str:
    """Why this is not a mass with only soft tissue beside it; empty if it is one."""
    around = near_zyx[real & ~mask_zyx]
    if around.size == 0:
        return "" if not real.all() or _range_of(scan_zyx)[0] < 0 else "and it has no negative value"
    low, high = float(near_zyx.min()), float(near_zyx.max())
    # Otherwise no lower value elsewhere could change the answer, and the rest of the scan need not be read.
    if low > -20 or np.mean(near_zyx == low) > 0.02:
        low, high = _range_of(scan_zyx)
    if low >= 0 and np.mean(near_zyx[~mask_zyx] == 0) > 0.9:
        return "like a label map; if image and mask are swapped, give the CT first"
    if low > -20 and high <= 20:
        return "as if normalised or scaled to 0-1"
    if low >= 0 and high <= 255:
        return "as if windowed and scaled to 0-255"
    excess_hu = max(np.median(around), np.median(near_zyx[mask_zyx])) - SOFT_TISSUE_BELOW_HU
    if low > -20 or (excess_hu > 0 and excess_hu > _lung_seen(scan_zyx)):
        return "as if 1024 had been added, or it were MR"
    if low > LUNG_BELOW_HU and np.mean(near_zyx == low) > 0.02:
        return "as if clipped to a soft-tissue window"
    return ""


def _range_of(scan_zyx: Array) -> tuple[float, float]:
    """The lowest and highest value but NaN. A few slices are read at a time, so that the scan need not be in memory."""
    slabs = (scan_zyx[first : first + 8] for first in range(0, len(scan_zyx), 8))
    lows, highs = np.transpose([(np.fmin.reduce(slab, None), np.fmax.reduce(slab, None)) for slab in slabs])
    return float(np.nanmin(lows)), float(np.nanmax(highs))


def _lung_seen(scan_zyx: Array) -> float:
    """Extra HU to allow a calcified or enhancing mass, when the scan shows real lung elsewhere."""
    sample = scan_zyx[::2, ::4, ::4]
    return 2000.0 if np.mean((sample > -950) & (sample < LUNG_BELOW_HU)) > 0.02 else 0.0
