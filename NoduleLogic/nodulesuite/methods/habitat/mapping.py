"""From a nodule to its habitats at 1 mm, and their features."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nodulesuite.core.feature_set import FeatureSet
from nodulesuite.errors import InputError
from nodulesuite.imaging.admission import MIN_VOXELS
from nodulesuite.imaging.formats.own_segments import HABITAT_TAG, habitat_title
from nodulesuite.imaging.formats.segnrrd import SegmentStyle
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.imaging.resampling import resample
from nodulesuite.imaging.volume import Array, Volume, bounding_box
from nodulesuite.methods.habitat.moran import local_moran
from nodulesuite.radiomics.cache import Features
from nodulesuite.radiomics.extraction import BIN_WIDTH_HU, extract
from nodulesuite.radiomics.names import ORIGINAL_107

WHOLE = "nodule"
HABITATS = ("habitat1", "habitat2", "habitat3", "habitat4")
UNIFORM = "It has no habitats: all its voxels have the same value."
SPACING_MM = 1.0
DEFAULT_RADIUS_MM = 1.8
RADIUS_LIMITS_MM = (SPACING_MM, 6.0)
# Linear interpolation at the nodule's rim reads one voxel beyond it.
MARGIN = Margin(voxels=1)

# Okabe and Ito's colour-blind-safe palette: vermilion, blue, yellow, bluish green.
COLOURS = {1: (0.835, 0.369, 0.0), 2: (0.0, 0.447, 0.698), 3: (0.941, 0.894, 0.259), 4: (0.0, 0.62, 0.451)}
STYLES = {
    number: SegmentStyle(habitat_title(number), rgb, {HABITAT_TAG: str(number)}) for number, rgb in COLOURS.items()
}


@dataclass(frozen=True)
class HabitatMap:
    """All on one 1 mm grid, cut to the nodule."""

    hu: Volume
    labels_zyx: Array
    moran_zyx: Array

    @property
    def labels(self) -> Volume:
        return replace(self.hu, array_zyx=self.labels_zyx)

    def features(self, regions: Iterable[str]) -> Features:
        return region_features(self.labels, self.hu, regions)

    @property
    def is_uniform(self) -> bool:
        return bool(np.ptp(self.hu.array_zyx[self.labels_zyx > 0]) == 0)


def map_habitats(nodule: Nodule, *, radius_mm: float = DEFAULT_RADIUS_MM) -> HabitatMap:
    """Resample the nodule to 1 mm, and divide it into the four quadrants of Local Moran's I."""
    cut = nodule.with_margin(MARGIN.in_voxels(nodule.hu.spacing_mm))
    image, mask_zyx = resample(cut.hu, cut.mask_zyx, spacing_mm=SPACING_MM, order=1)
    if not mask_zyx.any():
        raise InputError("The outline is too thin to hold a voxel at 1 mm. Outline the whole nodule.")
    box = bounding_box(mask_zyx)
    return habitats_on(image.crop(box), mask_zyx[box], radius_mm=radius_mm)


def varied_habitats(nodule: Nodule, *, radius_mm: float) -> HabitatMap:
    """Like `map_habitats`, but it refuses a uniform nodule, which has no habitats to give features."""
    found = map_habitats(nodule, radius_mm=radius_mm)
    if found.is_uniform:
        raise InputError(f"{UNIFORM} Check the image.")
    return found


def habitats_on(image: Volume, mask_zyx: Array, *, radius_mm: float) -> HabitatMap:
    """Map the habitats of an image that is already at 1 mm."""
    if not mask_zyx.any():
        return HabitatMap(image, np.zeros(mask_zyx.shape, np.uint8), np.zeros(mask_zyx.shape))
    moran = local_moran(image.array_zyx, mask_zyx, radius_voxels=radius_mm / SPACING_MM)
    return HabitatMap(image, moran.habitats_zyx, moran.statistic_zyx)


def region_mask(labels_zyx: Array, region: str) -> Array:
    """A region is the whole ``nodule``, or a numbered one such as ``habitat2``."""
    return np.asarray(labels_zyx > 0 if region == WHOLE else labels_zyx == int(region[-1]))


def region_names(region: str) -> list[str]:
    """The names of a region's 107 features."""
    return [f"{region}_{name}" for name in ORIGINAL_107]


def region_features(labelled: Volume, image: Volume, regions: Iterable[str]) -> Features:
    """The 107 features of each region, under its name; all None for one too small to have a texture."""
    features: Features = {}
    for region in regions:
        mask_zyx = region_mask(labelled.array_zyx, region)
        found = extract(image, mask_zyx, ORIGINAL_107) if np.count_nonzero(mask_zyx) >= MIN_VOXELS else {}
        features |= {f"{region}_{name}": found.get(name) for name in ORIGINAL_107}
    return features


def region_set(regions: tuple[str, ...], radius_mm: float) -> FeatureSet:
    names = [name for region in regions for name in region_names(region)]
    recorded = {"set": regions, "radius_mm": radius_mm, "bin_width": BIN_WIDTH_HU}
    compute = partial(_features_of_regions, regions, radius_mm)
    text = f"CT was resampled linearly to {SPACING_MM:g} mm, and divided into habitats within {radius_mm:g} mm."
    defined_by = partial(definition_of, radius_mm=radius_mm)
    return FeatureSet(recorded, names, MARGIN, compute, defined_by=defined_by, preprocessing=text)


def definition_of(name: str, *, radius_mm: float) -> str:
    """As in `FeatureSet.definition`. The whole nodule's features do not depend on the radius."""
    return "habitat-whole" if name.startswith(f"{WHOLE}_") else f"habitat with a radius of {radius_mm:g} mm"


def _features_of_regions(regions: tuple[str, ...], radius_mm: float, nodule: Nodule) -> Features:
    return varied_habitats(nodule, radius_mm=radius_mm).features(regions)
