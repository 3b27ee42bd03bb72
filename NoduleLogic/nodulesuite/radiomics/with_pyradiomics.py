"""PyRadiomics as the engine. Its feature classes are called directly, since the mask is already checked and cropped."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from nodulesuite.radiomics import cooccurrence
from nodulesuite.radiomics.engine import Engine, Region, Values, Wanted
from nodulesuite.radiomics.library import as_image, quiet_radiomics, radiomics, radiomics_version
from nodulesuite.radiomics.zones import zone_features

# PyRadiomics' formulas for these three repeat much work. They are worked out from its matrix, to the same bits.
FROM_MATRIX = ("ClusterProminence", "ClusterShade", "MCC")
# Up to this many voxels, its size zone matrix stays within about 100 MB for a CT's range of grey levels.
MOST_VOXELS_FOR_ZONES = 100_000


def _measure(region: Region, wanted: Wanted) -> Values:
    image, mask = as_image(region.image_zyx, region.spacing_mm), as_image(region.mask_zyx, region.spacing_mm)
    values: Values = {}
    with quiet_radiomics():
        for kind, features in wanted.items():
            if kind == "glszm" and np.count_nonzero(region.mask_zyx) > MOST_VOXELS_FOR_ZONES:
                values[kind] = zone_features(region.levels_zyx)
            else:
                values[kind] = _execute(_feature_class(kind)(image, mask, binWidth=region.bin_width), features)
    return values


def _execute(calculator: Any, features: Sequence[str]) -> Mapping[str, object]:
    for feature in features:
        calculator.enableFeatureByName(feature, feature not in FROM_MATRIX)
    return dict(calculator.execute()) | {
        feature: cooccurrence.FEATURES[feature](calculator.P_glcm[0], calculator.coefficients["grayLevels"])
        for feature in features
        if feature in FROM_MATRIX
    }


@cache
def _feature_class(kind: str) -> Any:
    """A subclass that lists its features once. PyRadiomics inspects the class anew for every image."""
    base = radiomics().getFeatureClasses()[kind]
    # The module names the logger, which `quiet_radiomics` must reach.
    members = {"getFeatureNames": staticmethod(cache(base.getFeatureNames)), "__module__": base.__module__}
    return type(base.__name__, (base,), members)


ENGINE = Engine("PyRadiomics", radiomics_version(), _measure)
