"""What a run did, in sentences for the methods paragraph and the checklists."""

from collections.abc import Sequence
from dataclasses import replace

from nodulesuite.files import JsonObject
from nodulesuite.learning.fitting.classifier_names import LOGISTIC
from nodulesuite.learning.fitting.selection import MAX_P, SPEARMAN_LIMIT
from nodulesuite.learning.manuscript.feature_facts import (
    NO_CORRECTION,
    NO_WEIGHTING,
    classifier_sentence,
    extraction_facts,
)
from nodulesuite.learning.manuscript.record import ModelFacts
from nodulesuite.methods.features.definition import Definition
from nodulesuite.methods.features.learner import COMBINED, FeaturesLearner
from nodulesuite.methods.features.signature import EVENTS_PER_FEATURE, INNER_FOLDS
from nodulesuite.radiomics.extraction import BIN_WIDTH_HU


def facts_of(learner: FeaturesLearner, *, is_study: bool) -> ModelFacts:
    """All but the models' sizes."""
    is_explained = learner.classifier == LOGISTIC and not is_study
    return replace(
        _extraction(learner.definition, learner.candidates),
        predictors=_predictors(learner),
        clinical=[one.title for one in learner.clinical if one.source == "finding"],
        missing="A missing value took the training data's median, or its commonest category.",
        scaling=_scaling(learner),
        selection=_selection(learner),
        algorithm=_algorithm(learner),
        imbalance=NO_WEIGHTING,
        confounders=NO_CORRECTION,
        explanation="The report gives the equation, the odds ratios and a nomogram." if is_explained else "",
    )


def _extraction(definition: Definition | None, names: Sequence[str]) -> ModelFacts:
    if not (definition and names):
        return ModelFacts()
    if definition.name:
        facts = extraction_facts(names, definition.settings["bin_width"])
        return replace(facts, preprocessing=definition.feature_set.preprocessing)
    stored = definition.settings
    return ModelFacts(
        extraction="PyRadiomics computed the features by a parameter file, which the table of settings repeats.",
        preprocessing=_preprocessing(stored["setting"]),
        discretisation=_discretisation(stored),
        filters=f"These image types: {', '.join(stored['imageType'])}.",
        feature_classes=f"In PyRadiomics' names: {', '.join(stored['featureClass'])}.",
        defaults="What the parameter file does not set was at PyRadiomics' defaults.",
    )


def methods_text(learner: FeaturesLearner) -> str:
    facts = facts_of(learner, is_study=False)
    sentences = [facts.predictors, facts.missing, facts.scaling, facts.selection, facts.algorithm]
    return " ".join([*filter(None, sentences), "All of this was repeated within each fold."])


def _predictors(learner: FeaturesLearner) -> str:
    sentences = []
    for source, origin in {"finding": "given in the cohort file", "measurement": "measured by NoduleSuite"}.items():
        if titles := [one.title for one in learner.clinical if one.source == source]:
            sentences.append(f"The clinical predictors {origin} were: {'; '.join(titles)}.")
    if learner.candidates:
        origin = learner.definition.title if learner.definition else "the user's table"
        sentences.append(f"The radiomics candidates were {len(learner.candidates)} features from {origin}.")
    return " ".join(sentences)


def _discretisation(parameters: JsonObject) -> str:
    settings = parameters["setting"]
    if any("binWidth" in own or "binCount" in own for own in parameters["imageType"].values()):
        return "The parameter file sets the bins by image type."
    if settings.get("binCount"):
        return f"A fixed number of {settings['binCount']} bins."
    return f"A fixed bin width of {settings.get('binWidth', BIN_WIDTH_HU):g}."


def _preprocessing(settings: JsonObject) -> str:
    sentences = ["Images were not resampled."]
    if spacing := settings.get("resampledPixelSpacing"):
        sentences = [f"Images were resampled to {spacing} mm with the interpolator {settings['interpolator']}."]
    if settings.get("normalize"):
        sentences.append(f"They were normalised to z-scores, times {settings['normalizeScale']}.")
    if limits := settings.get("resegmentRange"):
        sentences.append(f"Outlines were resegmented to {limits} ({settings.get('resegmentMode', 'absolute')}).")
    return " ".join(sentences)


def _scaling(learner: FeaturesLearner) -> str:
    sentences = []
    if any(one.categories for one in learner.clinical):
        sentences.append("Categories were coded as indicators against 'no', the first code, or else the commonest.")
    if learner.classifier != LOGISTIC:
        sentences.append("The classifier's inputs were z-scored.")
    else:
        sentences.append("Numbers entered the regression linearly, in their own units.")
    return " ".join(sentences)


def _selection(learner: FeaturesLearner) -> str:
    sentences = ["All the named clinical predictors were kept."] if learner.clinical else []
    if learner.candidates:
        sentences.append(
            "Radiomics features that were nearly constant, or undefined in over a fifth of the nodules, were dropped. "
            f"The others were z-scored and selected by F-test (p at most {MAX_P}), Spearman correlation (at most "
            f"{SPEARMAN_LIMIT}) and LASSO by the one-standard-error rule, whose penalty was raised where necessary to "
            f"leave at most one feature for every {EVENTS_PER_FEATURE} nodules of the smaller class."
        )
    return " ".join(sentences)


def _algorithm(learner: FeaturesLearner) -> str:
    text = classifier_sentence(learner.classifier)
    if learner.classifier == LOGISTIC:
        text = "Logistic regression was fitted by maximum likelihood or, under separation, with Firth's penalty."
    if learner.part == COMBINED:
        text += (
            " The combined model took the clinical predictors and a radiomics score, which is the log-odds of a "
            "logistic regression on the selected features. It learned from pre-validated scores: selection and "
            f"regression were repeated in up to {INNER_FOLDS} inner folds of patients, and each nodule was scored by "
            "the fit that had not seen its patient."
        )
    return text
