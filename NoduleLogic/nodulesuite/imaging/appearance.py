"""The numbers from which a nodule's type is estimated: how dense, how even and how sharp it is on its middle slices."""

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.nodule import Nodule
from nodulesuite.imaging.solid_part import SOLID_FROM_HU
from nodulesuite.imaging.tissue import tissue_of
from nodulesuite.imaging.variations import AIR_HU
from nodulesuite.imaging.volume import Array

SMOOTHING_MM = 0.5
# Calcium and contrast make a nodule no more solid than this.
DENSEST_HU = 100
# A middle slice holds at least this share of the tissue of the fullest one.
MIDDLE_FROM_SHARE = 0.75
# The blur of an edge reaches this far in.
BLUR_MM = 1.4
# Ground glass is this much denser than the lung and, unlike a blurred edge, changes by less than this.
GLASS_ABOVE_LUNG_HU, GLASS_BELOW_HU_PER_MM = 80, 130
# Beyond this width, more of a core or of a halo makes no difference to the type.
AMPLE_MM = 6.0


def appearance_of(nodule: Nodule) -> dict[str, float]:
    """Only the nodule's own slices and a thin rim are read, so a tight crop gives the same as its scan.

    Most numbers are taken twice: within the outline, and within the lesion's edge, which depends less on the hand.
    """
    tissue = tissue_of(nodule)
    cut, lung_hu, lesion_zyx = tissue.cut, tissue.levels.lung_hu, tissue.lesion_zyx
    pixel_mm_yx = cut.hu.spacing_mm[1::-1]
    raw_hu = cut.hu.array_zyx.clip(AIR_HU, DENSEST_HU).astype(np.float32)
    smooth_hu = ndimage.gaussian_filter(raw_hu, (0, *(SMOOTHING_MM / pixel_mm_yx)), mode="nearest")
    areas_mm2 = lesion_zyx.sum(axis=(1, 2)) * pixel_mm_yx.prod()
    numbers = {
        "lung_hu": lung_hu,
        "log_noise": np.log1p(np.median(np.abs(raw_hu - smooth_hu))),
        "log_slice": np.log(nodule.slice_mm),
        "log_width": np.log(areas_mm2.max()) / 2,
        "log_height": np.log(np.count_nonzero(areas_mm2) * cut.hu.spacing_mm[2]),
    }
    for name, mask_zyx in (("outline", cut.mask_zyx), ("lesion", lesion_zyx)):
        numbers |= {f"{name}_{key}": value for key, value in _within(mask_zyx, smooth_hu, lung_hu, pixel_mm_yx).items()}
    return {name: float(value) for name, value in numbers.items()}


def _within(mask_zyx: Array, smooth_hu: Array, lung_hu: float, pixel_mm_yx: Array) -> dict[str, float]:
    tissue = ((smooth_hu - lung_hu).clip(0) * mask_zyx).sum(axis=(1, 2))
    is_middle = (tissue >= MIDDLE_FROM_SHARE * tissue.max()) & mask_zyx.any(axis=(1, 2))
    mask_zyx, smooth_hu = mask_zyx[is_middle], smooth_hu[is_middle]
    padded = np.pad(smooth_hu, ((0, 0), (1, 1), (1, 1)), mode="edge")
    slope = np.hypot(*np.gradient(padded, *pixel_mm_yx, axis=(1, 2)))[:, 1:-1, 1:-1]
    depth_mm = _depth_mm(mask_zyx, pixel_mm_yx)
    inner_hu = smooth_hu[depth_mm >= min(BLUR_MM, 0.7 * depth_mm.max())]
    is_rim = mask_zyx & (depth_mm <= 1.2 * pixel_mm_yx.max())
    is_solid = mask_zyx & (smooth_hu >= SOLID_FROM_HU)
    is_glass = mask_zyx & ~is_solid & (smooth_hu > lung_hu + GLASS_ABOVE_LUNG_HU) & (slope < GLASS_BELOW_HU_PER_MM)
    core_mm = min(2 * _depth_mm(is_solid, pixel_mm_yx).max(), AMPLE_MM)
    halo_mm = min(np.sqrt(is_glass.sum(axis=(1, 2)).mean() * pixel_mm_yx.prod()), AMPLE_MM)
    return {
        "median_hu": np.median(smooth_hu[mask_zyx]),
        "high_hu": np.percentile(smooth_hu[mask_zyx], 90),
        "inner_low_hu": np.percentile(inner_hu, 25),
        "inner_mean_hu": inner_hu.mean(),
        "inner_spread_hu": inner_hu.std(),
        "inner_solid_share": np.mean(inner_hu >= SOLID_FROM_HU),
        "rim_hu": np.median(smooth_hu[is_rim]),
        "rim_slope": np.median(slope[is_rim]),
        "high_slope": np.percentile(slope[mask_zyx], 90),
        "glass_share": is_glass.sum() / mask_zyx.sum(),
        "core_mm": core_mm,
        "halo_mm": halo_mm,
        "core_and_halo_mm": min(core_mm, halo_mm),
    }


def _depth_mm(mask_zyx: Array, pixel_mm_yx: Array) -> Array:
    """On each slice, how far each pixel lies inside the mask."""
    return np.array([ndimage.distance_transform_edt(np.pad(one, 1), pixel_mm_yx)[1:-1, 1:-1] for one in mask_zyx])
