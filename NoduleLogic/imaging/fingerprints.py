"""Hashes by which a scan is recognised again, whatever its file's name, format or axis order."""

import numpy as np

from NoduleLogic.files import digest
from NoduleLogic.imaging.nodule import Nodule
from NoduleLogic.imaging.volume import Array, Volume

# Fewer different values than this, as in a drawn test image, would not identify anything.
MIN_DISTINCT_VALUES = 8


def fingerprints(scan: Volume, nodule: Nodule) -> list[str]:
    """Hashes of the scan's middle slice, and of 5 x 5 pixels round the nodule's densest voxel.

    The first survives another outline; the second also survives cropping.
    """
    voxels = scan.turned_to_lps().array_zyx
    k, j, i = np.argwhere(nodule.mask_zyx)[nodule.values_hu.argmax()]
    peak = nodule.hu.array_zyx[k, max(j - 2, 0) : j + 3, max(i - 2, 0) : i + 3]
    return [_hashed(part) for part in (voxels[len(voxels) // 2], peak) if _is_telling(part)]


def _is_telling(pixels: Array) -> bool:
    step = max(1, min(pixels.shape) // 16)
    return len(np.unique(pixels[::step, ::step])) >= MIN_DISTINCT_VALUES


def _hashed(pixels: Array) -> str:
    return digest(np.rint(np.nan_to_num(pixels)).astype("<i4").tobytes())[:16]
