"""RGGA-Net's entry in the registry."""

from nodulesuite.core.feature_set import FeatureSet, named_settings
from nodulesuite.imaging.nodule import Nodule
from nodulesuite.learning.method import TrainableMethod
from nodulesuite.methods.risk.analysis import SHIPPED_MODEL, RiskAnalysis
from nodulesuite.methods.risk.columns import COLUMNS
from nodulesuite.methods.risk.inputs import FEATURE_SET, RGGA_56, Preprocessing
from nodulesuite.methods.risk.options import RiskOptions
from nodulesuite.radiomics.cache import Features

RESAMPLED = "CT was clipped to {} to {} HU, and resampled to {:g} mm by B-spline.".format(
    *Preprocessing.clip_hu, Preprocessing.spacing_mm
)


def _features(nodule: Nodule) -> Features:
    return dict(Preprocessing().prepare(nodule)[1])


RISK = TrainableMethod(
    name="risk",
    title="RGGA-Net and its variants",
    module="risk",
    analysis=RiskAnalysis,
    columns=COLUMNS,
    shipped_model=SHIPPED_MODEL,
    feature_sets={
        FEATURE_SET: FeatureSet(
            named_settings(FEATURE_SET), RGGA_56, Preprocessing().margin, _features, preprocessing=RESAMPLED
        )
    },
    training_options=RiskOptions,
    recipe="nodulesuite.methods.risk.recipe:RiskRecipe",
    extra="deep",
    libraries=("torch", "torch-geometric", "monai", "scikit-learn"),
)
