"""The decision rules' entry in the registry."""

from functools import partial

from nodulesuite.core.feature_set import FeatureSet, named_settings
from nodulesuite.imaging.nodule import Margin
from nodulesuite.learning.method import TrainableMethod
from nodulesuite.methods.rules.analysis import SHIPPED_MODEL, RulesAnalysis
from nodulesuite.methods.rules.columns import COLUMNS, FEATURES
from nodulesuite.methods.rules.features import FULL_MARGIN, RULE_SET, TIGHT_MARGIN, definition_of, rule_features
from nodulesuite.methods.rules.options import RulesOptions
from nodulesuite.radiomics.names import ORIGINAL_107

MARGIN = Margin(voxels=max(FULL_MARGIN))
OWN_GRID = "Features were computed on each scan's own grid, without resampling."
RULES = TrainableMethod(
    name="rules",
    title="Decision rules, from a cohort or a plain table of features",
    module="rules",
    analysis=RulesAnalysis,
    columns=(*COLUMNS, FEATURES),
    shipped_model=SHIPPED_MODEL,
    feature_sets={
        "original": FeatureSet(
            named_settings("original"),
            ORIGINAL_107,
            Margin(),
            partial(rule_features, names=ORIGINAL_107),
            preprocessing=OWN_GRID,
        ),
        "rules": FeatureSet(
            named_settings("rules"),
            RULE_SET,
            MARGIN,
            partial(rule_features, names=RULE_SET),
            filter_margin=MARGIN,
            scaled_by_crop=True,
            defined_by=definition_of,
            preprocessing=OWN_GRID,
        ),
        "rules-tight": FeatureSet(
            named_settings("rules-tight"),
            RULE_SET,
            Margin(voxels=max(TIGHT_MARGIN)),
            partial(rule_features, names=RULE_SET, margin_voxels=TIGHT_MARGIN),
            defined_by=partial(definition_of, margin_voxels=TIGHT_MARGIN),
            preprocessing=OWN_GRID,
        ),
    },
    training_options=RulesOptions,
    recipe="nodulesuite.methods.rules.recipe:RulesRecipe",
    extra="evaluation",
    libraries=("scikit-learn", "shap"),
    evaluation_note="A nodule with an unknown finding was judged at the middle of its score's range.",
    table_scorer="nodulesuite.methods.rules.tables:score_table",
)
