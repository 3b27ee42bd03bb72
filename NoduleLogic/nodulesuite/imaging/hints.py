"""What the image suggests of calcium, fat and air inside a nodule. Only a reader can confirm any of them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.distances import deeper_than, greatest_depth_mm
from nodulesuite.imaging.nodule import Nodule
from nodulesuite.imaging.pieces import NEIGHBOURS_4, without_holes
from nodulesuite.imaging.variations import AIR_HU
from nodulesuite.imaging.volume import Array

CALCIFICATION, FAT, CAVITY = "calcification", "fat", "cavity"
# A sharp kernel overshoots at an edge, and adds noise, so the image is first smoothed in-plane by this much.
SMOOTHING_MM = 0.7
CALCIUM_FROM_HU, RIM_MM = 200, 2.0
FAT_HU = (-120, -40)
# Between tissue and air every edge passes through the HU of fat, so fat counts only this far from anything lighter.
FAT_CLEAR_MM, LIGHTER_BELOW_HU = 2.5, -180
AIR_BELOW_HU, WALL_FROM_HU = -800, -600
# The least area on one slice that is worth a look.
LEAST_MM2 = {CALCIFICATION: 1.0, FAT: 8.0, CAVITY: 3.0}


@dataclass(frozen=True)
class Hints:
    """Each share is of the outline's voxels. `words` names those of which there is enough to look at."""

    calcified_fraction: float
    fat_fraction: float
    cavity_fraction: float
    words: tuple[str, ...]


def hints_of(nodule: Nodule) -> Hints:
    cut = nodule.with_margin(np.array([3, 3, 0]))
    spacing_zyx = cut.hu.spacing_mm[::-1]
    hu_zyx = cut.hu.array_zyx.clip(AIR_HU).astype(np.float32)
    smooth_hu = ndimage.gaussian_filter(hu_zyx, SMOOTHING_MM / spacing_zyx * (0, 1, 1), mode="nearest")
    found = {
        CALCIFICATION: _calcium(cut.mask_zyx, smooth_hu, spacing_zyx),
        FAT: _fat(cut.mask_zyx, smooth_hu, spacing_zyx),
        CAVITY: _cavity(cut.mask_zyx, smooth_hu),
    }
    words = [word for word, marked in found.items() if _largest_mm2(marked, spacing_zyx) >= LEAST_MM2[word]]
    calcified, fat, cavity = (float(marked.sum() / cut.mask_zyx.sum()) for marked in found.values())
    return Hints(calcified, fat, min(cavity, 1.0), tuple(words))


def _calcium(mask_zyx: Array, smooth_hu: Array, spacing_zyx: Array) -> Array:
    """Lung thins the rim of even a wholly calcified nodule, so the rim counts as the tissue nearest to it."""
    calcium = mask_zyx & (smooth_hu >= CALCIUM_FROM_HU)
    if not calcium.any():
        return np.asarray(calcium)
    under_rim_mm = np.nextafter(greatest_depth_mm(mask_zyx, spacing_zyx, up_to_mm=RIM_MM), 0)
    is_rim = ~calcium & ~deeper_than(mask_zyx, under_rim_mm, spacing_zyx)
    nearest = ndimage.distance_transform_edt(is_rim, spacing_zyx, return_distances=False, return_indices=True)
    return np.asarray(mask_zyx & calcium[tuple(nearest)])


def _fat(mask_zyx: Array, smooth_hu: Array, spacing_zyx: Array) -> Array:
    clear_mm = max(FAT_CLEAR_MM, spacing_zyx.max())
    is_deep = deeper_than(mask_zyx & (smooth_hu >= LIGHTER_BELOW_HU), clear_mm, spacing_zyx)
    return np.asarray(is_deep & (smooth_hu >= FAT_HU[0]) & (smooth_hu <= FAT_HU[1]))


def _cavity(mask_zyx: Array, smooth_hu: Array) -> Array:
    """Air that a denser wall encloses on its slice, whether or not the outline takes it in."""
    walled = without_holes(mask_zyx & (smooth_hu >= WALL_FROM_HU))
    return np.asarray(walled & (smooth_hu < AIR_BELOW_HU))


def _largest_mm2(marked: Array, spacing_zyx: Array) -> float:
    if not marked.any():
        return 0.0
    numbers, _ = ndimage.label(marked, NEIGHBOURS_4)
    return float(np.bincount(numbers[marked]).max() * spacing_zyx[1:].prod())
