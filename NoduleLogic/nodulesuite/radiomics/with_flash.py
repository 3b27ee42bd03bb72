"""flash-radiomics 1.0.0 as the engine, with its departures from PyRadiomics put right.

It is given our grey levels and used on the CPU alone, where it starts no threads and keeps nothing between calls. These
features are not taken from it:

- First-order ones. It rounds the image to 32 bits, and its kurtosis is the excess.
- MCC, which it can get wrong by more than half where there are few grey levels, and IMC2, which the published rules use
  on an image of two levels. See `cooccurrence`.
- Those of the NGTDM. It leaves out a voxel that has no neighbour, and fails if none has one.
"""

from collections.abc import Mapping, Sequence

import flash_radiomics
import numpy as np

from nodulesuite.radiomics import cooccurrence
from nodulesuite.radiomics.engine import PREBUILT, Engine, Region, Values, Wanted
from nodulesuite.radiomics.formulas import first_order, tone_differences

CLASSES = {
    "shape": flash_radiomics.RadiomicsShape,
    "glcm": flash_radiomics.RadiomicsGLCM,
    "gldm": flash_radiomics.RadiomicsGLDM,
    "glrlm": flash_radiomics.RadiomicsGLRLM,
    "glszm": flash_radiomics.RadiomicsGLSZM,
}
FROM_MATRIX = ("Imc2", "MCC")


def _measure(region: Region, wanted: Wanted) -> Values:
    return {kind: _of_class(kind, features, region) for kind, features in wanted.items()}


def _of_class(kind: str, features: Sequence[str], region: Region) -> Mapping[str, object]:
    if kind == "firstorder":
        voxel_mm3 = float(np.prod(region.spacing_mm))
        return first_order(region.image_zyx[region.mask_zyx], region.levels_zyx[region.mask_zyx], voxel_mm3)
    if kind == "ngtdm":
        return tone_differences(region.levels_zyx)
    if kind != "glcm":
        return _execute(kind, features, region)
    shares, greys = cooccurrence.cooccurrences(region.levels_zyx)
    if not shares.size:
        return dict.fromkeys(features, np.nan)
    corrected = {
        feature: cooccurrence.FEATURES[feature](shares, greys) for feature in FROM_MATRIX if feature in features
    }
    return _execute(kind, [feature for feature in features if feature not in corrected], region) | corrected


def _execute(kind: str, features: Sequence[str], region: Region) -> dict[str, object]:
    # With no feature enabled it would compute them all.
    if not features:
        return {}
    calculator = CLASSES[kind](
        region.image_zyx,
        region.mask_zyx,
        spacing=tuple(region.spacing_mm),
        discretized=region.levels_zyx,
        ng=region.levels_zyx.max(),
        backend="cpu",
        num_threads=1,
    )
    for feature in features:
        calculator.enableFeatureByName(feature)
    return dict(calculator.execute())


ENGINE = Engine(PREBUILT, flash_radiomics.__version__, _measure)
