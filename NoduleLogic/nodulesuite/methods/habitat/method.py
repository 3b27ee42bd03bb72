"""The habitats' entry in the registry."""

from nodulesuite.learning.method import TrainableMethod
from nodulesuite.methods.habitat.analysis import HabitatAnalysis
from nodulesuite.methods.habitat.columns import COLUMNS
from nodulesuite.methods.habitat.mapping import DEFAULT_RADIUS_MM, HABITATS, WHOLE, region_set
from nodulesuite.methods.habitat.options import HabitatOptions

HABITAT = TrainableMethod(
    name="habitat",
    title="Local Moran's I habitats, and a classifier on their features",
    module="habitat",
    analysis=HabitatAnalysis,
    columns=COLUMNS,
    feature_sets={
        "habitat": region_set(HABITATS, DEFAULT_RADIUS_MM),
        "habitat-whole": region_set((*HABITATS, WHOLE), DEFAULT_RADIUS_MM),
    },
    training_options=HabitatOptions,
    recipe="nodulesuite.methods.habitat.recipe:HabitatRecipe",
    extra="tabular",
    libraries=("scikit-learn", "xgboost", "xgboost-cpu", "shap"),
    harmoniser="nodulesuite.methods.habitat.harmonise:harmonise",
)
