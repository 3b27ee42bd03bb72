"""A thin rim of ground glass round a solid core, as against the blur that every solid nodule has."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.nodule import Nodule
from nodulesuite.imaging.solid_part import SOLID_FROM_HU
from nodulesuite.imaging.tissue import tissue_of

# The ring lies this far from the solid tissue, where its blur has faded.
RING_MM = (0.9, 1.4)
STEPS_IN_PIXEL = 3


@dataclass(frozen=True)
class Halo:
    """On the slice with most solid tissue: the share of a ring round it that the outline holds, by how much three
    quarters of the ring are denser than the lung, and the peak of the solid tissue.
    """

    outlined_share: float = 0.0
    contrast_hu: float = 0.0
    core_hu: float = -np.inf


def halo_of(nodule: Nodule) -> Halo:
    tissue = tissue_of(nodule)
    cut, smooth_hu = tissue.cut, tissue.smooth_hu
    fullest = (cut.mask_zyx & (smooth_hu >= SOLID_FROM_HU)).sum(axis=(1, 2)).argmax()
    hu_yx, outline_yx = (
        ndimage.zoom(values[fullest].astype(np.float32), STEPS_IN_PIXEL, order=1, grid_mode=True, mode="nearest")
        for values in (smooth_hu, cut.mask_zyx)
    )
    is_outlined, is_dense = outline_yx > 0.5, hu_yx >= SOLID_FROM_HU
    core = is_outlined & is_dense
    away_mm = ndimage.distance_transform_edt(~core, cut.hu.spacing_mm[1::-1] / STEPS_IN_PIXEL)
    ring = (away_mm > RING_MM[0]) & (away_mm <= RING_MM[1]) & ~is_dense
    if not (core.any() and ring.any()):
        return Halo()
    contrast_hu = np.percentile(hu_yx[ring], 25) - tissue.levels.lung_hu
    return Halo(float(is_outlined[ring].mean()), float(contrast_hu), float(hu_yx[core].max()))
