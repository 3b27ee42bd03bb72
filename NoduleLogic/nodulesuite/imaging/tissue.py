"""Telling the lesion from the lung inside an outline, so that a result follows the image more than the hand."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.admission import MIN_VOXELS
from nodulesuite.imaging.nodule import Nodule
from nodulesuite.imaging.pieces import NEIGHBOURS_26, without_holes
from nodulesuite.imaging.variations import AIR_HU, IN_PLANE_NEIGHBOURS, narrowed, with_outline
from nodulesuite.imaging.volume import Array, grown

# Only the nodule's own slices and this rim are looked at, which even a tight crop holds.
RIM_MM = 2.5
SMOOTHING_MM = 0.3
# Calcium and contrast count as no denser than this.
DENSEST_HU = 400
LUNG_BELOW_HU = -600
USUAL_LUNG_HU = -850.0
# Noise and the lung's own texture stay within this of its level.
LUNG_SPREAD_HU = 60
# The lesion's edge is this share of the way from the lung's level to its own, within these steps above the lung.
EDGE_SHARE, EDGE_STEP_HU = 0.4, (40, 400)
LEAST_LESION_MM3 = 15.0
SOFT_TISSUE_HU = 50


@dataclass(frozen=True)
class Levels:
    """The HU of the lung round a nodule, and of the dense part of what its outline holds."""

    lung_hu: float
    lesion_hu: float

    @property
    def edge_hu(self) -> float:
        return self.lung_hu + float(np.clip(EDGE_SHARE * (self.lesion_hu - self.lung_hu), *EDGE_STEP_HU))

    @property
    def plain_below_hu(self) -> float:
        """Hardly denser than the lung."""
        return self.lung_hu + float(np.clip(0.2 * self._contrast_hu, 30, 150))

    @property
    def dense_from_hu(self) -> float:
        """As dense as the lesion: clear of its blurred rim and, for a faint lesion, of the noise."""
        return self.lung_hu + max(0.6 * self._contrast_hu, 120)

    @property
    def _contrast_hu(self) -> float:
        """Calcium does not raise it, or the soft tissue beside it would count as lung."""
        return min(self.lesion_hu, SOFT_TISSUE_HU) - self.lung_hu


def smoothed_hu(nodule: Nodule) -> Array:
    """The image with less noise, smoothed in-plane, and with a scanner's padding as air."""
    values = nodule.hu.array_zyx.clip(AIR_HU, DENSEST_HU).astype(np.float32)
    sigma_zyx = (0, *(SMOOTHING_MM / nodule.hu.spacing_mm[1::-1]))
    return np.asarray(ndimage.gaussian_filter(values, sigma_zyx, mode="nearest"))


def rim_ijk(spacing_mm: Array, rim_mm: float = RIM_MM) -> Array:
    """The margin, in voxels, that is `rim_mm` in-plane and adds no slice."""
    return np.asarray(np.floor(rim_mm / spacing_mm + 1e-4) * (1, 1, 0), int)


class Tissue:
    """What lies in an outline and its rim, which is the `cut`. Each part is worked out when it is first asked for."""

    def __init__(self, nodule: Nodule) -> None:
        rim = rim_ijk(nodule.hu.spacing_mm)
        self._shape_zyx, self._box = nodule.mask_zyx.shape, grown(nodule.box_zyx, rim, nodule.mask_zyx.shape)
        self.cut = nodule.with_margin(rim)
        self.smooth_hu = smoothed_hu(self.cut)

    @cached_property
    def levels(self) -> Levels:
        smooth, mask_zyx = self.smooth_hu, self.cut.mask_zyx
        lung = smooth[~mask_zyx & (smooth < LUNG_BELOW_HU)]
        lung_hu = float(np.percentile(lung, 40)) if lung.size > MIN_VOXELS else USUAL_LUNG_HU
        dense = smooth[mask_zyx & (smooth > lung_hu + LUNG_SPREAD_HU)]
        return Levels(lung_hu, float(np.percentile(dense, 90)) if dense.size else lung_hu)

    @cached_property
    def lesion_zyx(self) -> Array:
        """The outline, drawn in to the lesion's edge. Cavities stay inside it."""
        smooth, mask_zyx = self.smooth_hu, self.cut.mask_zyx
        inside = np.sort(smooth[mask_zyx])
        least = min(inside.size, max(MIN_VOXELS, round(LEAST_LESION_MM3 / self.cut.hu.spacing_mm.prod())))
        edge_hu = min(self.levels.edge_hu, inside[-least])
        lesion = without_holes(mask_zyx & (smooth >= edge_hu)) & mask_zyx
        pieces, _ = ndimage.label(lesion, NEIGHBOURS_26)
        sizes = np.bincount(pieces[lesion])
        # Small pieces are vessels that a wide outline took in.
        return np.asarray((sizes >= sizes.max() / 3)[pieces])

    @cached_property
    def plain_zyx(self) -> Array:
        is_faint = self.smooth_hu < self.levels.plain_below_hu
        return np.asarray(self.cut.mask_zyx & is_faint & ~without_holes(self.lesion_zyx))

    def uncut(self, marked_zyx: Array) -> Array:
        """A mask of the cut, on the nodule's own array."""
        whole_zyx = np.zeros(self._shape_zyx, bool)
        whole_zyx[self._box] = marked_zyx
        return whole_zyx


# The outline's check, the type and the models all ask, so the answers are kept for as long as the nodule is.
_tissues: WeakKeyDictionary[Nodule, Tissue] = WeakKeyDictionary()


def tissue_of(nodule: Nodule) -> Tissue:
    if nodule not in _tissues:
        _tissues[nodule] = Tissue(nodule)
    return _tissues[nodule]


def levels_of(nodule: Nodule) -> Levels:
    return tissue_of(nodule).levels


def trimmed(nodule: Nodule) -> Nodule:
    """The nodule with its outline drawn in to the lesion's edge. Cavities stay inside it."""
    tissue = tissue_of(nodule)
    return with_outline(nodule, tissue.uncut(tissue.lesion_zyx))


def plain_lung(nodule: Nodule) -> Array:
    """The voxels of the outline that are hardly denser than the lung round it. Cavities are not among them."""
    tissue = tissue_of(nodule)
    return tissue.uncut(tissue.plain_zyx)


def plausible_outlines(nodule: Nodule) -> list[Nodule]:
    """The nodule outlined a pixel wider and a pixel narrower on each slice, as two careful readers differ.

    The narrower one starts inside any plain lung, so that it comes near the lesion even from a generous outline.
    """
    wider = with_outline(nodule, ndimage.binary_dilation(nodule.mask_zyx, IN_PLANE_NEIGHBOURS))
    narrower = narrowed(with_outline(nodule, nodule.mask_zyx & ~plain_lung(nodule)))
    return [wider] if np.array_equal(narrower.mask_zyx, nodule.mask_zyx) else [wider, narrower]
