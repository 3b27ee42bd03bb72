"""What the training of a habitat classifier did, for the manuscript."""

from dataclasses import replace

from nodulesuite.learning.fitting.validation import Validation
from nodulesuite.learning.manuscript import feature_facts
from nodulesuite.learning.manuscript.record import ModelFacts, ModelSize
from nodulesuite.methods.habitat.learner import FittedHabitat
from nodulesuite.methods.habitat.mapping import SPACING_MM, WHOLE, region_names
from nodulesuite.methods.habitat.selection import MIN_ICC
from nodulesuite.radiomics.extraction import BIN_WIDTH_HU


def habitat_facts(validation: Validation) -> ModelFacts:
    """The filter on stability sees no labels, so the candidates are the features that pass it."""
    assert isinstance(validation.fitted, FittedHabitat)
    learner, selection = validation.fitted.learner, validation.fitted.selection
    steps, relaxed = selection.facts["steps"], selection.facts["relaxed"]
    names = learner.stable or [name for region in learner.regions for name in region_names(region)]
    regions = " and ".join(
        "the whole nodule" if region == WHOLE else f"habitat {region[-1]}" for region in learner.regions
    )
    preprocessing = f"CT was resampled linearly to {SPACING_MM:g} mm."
    if learner.regions != (WHOLE,):
        preprocessing += f" Each nodule was divided into habitats by Local Moran's I within {learner.radius_mm:g} mm."
    size = ModelSize(
        title=validation.title,
        family=feature_facts.FAMILIES[learner.classifier],
        candidates=steps["stable"],
        final=len(selection.transform.inputs),
    )
    return replace(
        feature_facts.extraction_facts(names, BIN_WIDTH_HU),
        sizes=[size],
        predictors=f"{steps['extracted']} radiomics features of {regions}, of which {steps['stable']} were kept as "
        "stable. A mark of whether a region was too small to have features was also on offer.",
        preprocessing=preprocessing,
        stability="Features were computed again after noise, a shift and a turn of the image, and were to have an "
        f"ICC(1,1) of {MIN_ICC} or more between the two.",
        missing="A missing feature took the median of the training nodules.",
        scaling="Features were z-scored on the training nodules.",
        selection="Within the training data of each fit: stability, an F-test, Spearman correlation, and LASSO by the "
        "one-standard-error rule." + (f" In the final fit, {'; '.join(relaxed)}." if relaxed else ""),
        algorithm=feature_facts.classifier_sentence(learner.classifier),
        imbalance=feature_facts.NO_WEIGHTING,
        confounders="ComBat, fitted on the training data, corrected the features for the scanner."
        if selection.transform.combat
        else feature_facts.NO_CORRECTION,
        explanation="SHAP values of the final model; see 'SHAP'.",
        unlabelled="Unlabelled nodules of the training set still counted for the features' stability and scaling.",
    )
