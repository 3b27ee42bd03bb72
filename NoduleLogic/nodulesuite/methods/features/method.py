"""The entry in the registry of the clinical, radiomics and combined models."""

from nodulesuite.learning.method import TrainableMethod
from nodulesuite.methods.features.analysis import FeaturesAnalysis
from nodulesuite.methods.features.columns import COLUMNS
from nodulesuite.methods.features.options import FeaturesOptions

FEATURES = TrainableMethod(
    name="features",
    title="Clinical, radiomics and combined models, from a cohort or a plain table",
    module="risk",
    analysis=FeaturesAnalysis,
    columns=COLUMNS,
    needs_model=True,
    training_options=FeaturesOptions,
    recipe="nodulesuite.methods.features.recipe:FeaturesRecipe",
    extra="tabular",
    libraries=("scikit-learn", "xgboost", "xgboost-cpu"),
    table_scorer="nodulesuite.methods.features.loading:score_table",
    cohort_describer="nodulesuite.methods.features.evaluation:describe_cohort",
)
