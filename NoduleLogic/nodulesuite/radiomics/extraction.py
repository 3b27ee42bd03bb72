"""Computing exactly the named features, and no others."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.volume import Array, Volume, bounding_box
from nodulesuite.radiomics import axes
from nodulesuite.radiomics.cache import Features, remembered
from nodulesuite.radiomics.engine import Region, Values, Wanted, engine
from nodulesuite.radiomics.filters import filtered_images
from nodulesuite.radiomics.library import as_number
from nodulesuite.radiomics.names import CLASSES, FILTERS, POINTWISE

# The wavelet reaches three voxels. With less real image than that, it reads the far side of the crop.
NEEDED_VOXELS = 3
BIN_WIDTH_HU = 25.0


def is_feature(name: str) -> bool:
    image, kind, feature = (*name.split("_", 2), "", "")[:3]
    return feature in CLASSES.get(kind, ()) and (image == "original" or (image in FILTERS and kind != "shape"))


def needs_surroundings(name: str) -> bool:
    """Whether a feature depends on voxels outside the nodule."""
    return not name.startswith("original_")


def depends_on_crop(name: str) -> bool:
    """These filters scale by the largest value in the image, so the crop is part of their definition."""
    return name.split("_")[0] in POINTWISE


def extract(image: Volume, mask_zyx: Array, names: Sequence[str], *, bin_width: float = BIN_WIDTH_HU) -> Features:
    """Features by their PyRadiomics names, in the order given; None for one that is undefined on this mask.

    Filters see all of `image`, so the caller decides how much of the surroundings that is.
    """
    array = image.array_zyx
    if not any(map(needs_surroundings, names)):
        box = bounding_box(mask_zyx)
        array, mask_zyx = array[box], mask_zyx[box]
    settings = [array.shape, str(array.dtype), image.spacing_mm.tolist(), list(names), bin_width]
    chosen = engine()
    versions = [chosen.name, chosen.version, np.__version__, sitk.__version__]
    return remembered(
        lambda: _compute(array, mask_zyx, image.spacing_mm, names, bin_width),
        array.tobytes(),
        mask_zyx.tobytes(),
        settings,
        versions,
    )


def all_defined(features: Features) -> dict[str, float]:
    if undefined := [name for name, value in features.items() if value is None]:
        raise InputError(
            f"These features are undefined for this outline: {listed(undefined, 4)}. Outline it more fully."
        )
    return {name: value for name, value in features.items() if value is not None}


def _compute(array_zyx: Array, mask_zyx: Array, spacing_mm: Array, names: Sequence[str], bin_width: float) -> Features:
    wanted: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in names:
        image_name, kind, feature = name.split("_", 2)
        wanted[image_name][kind].append(feature)
    box = bounding_box(mask_zyx)
    found: Features = {}
    with np.errstate(all="ignore"):
        for image_name, filtered in filtered_images(array_zyx, mask_zyx, spacing_mm, wanted):
            region = Region(filtered[box], mask_zyx[box].astype(bool), spacing_mm, bin_width)
            for kind, values in _measure(region, wanted[image_name]).items():
                found |= {f"{image_name}_{kind}_{feature}": as_number(value) for feature, value in values.items()}
    return {name: found.get(name) for name in names}


def _measure(region: Region, wanted: Wanted) -> Values:
    """The engine gives all but the principal axes."""
    others = {kind: [name for name in features if name not in axes.NAMES] for kind, features in wanted.items()}
    values = engine().measure(region, {kind: features for kind, features in others.items() if features})
    if any(name in axes.NAMES for name in wanted.get("shape", ())):
        values["shape"] = {**values.get("shape", {}), **axes.axis_features(region.mask_zyx, region.spacing_mm)}
    return values
