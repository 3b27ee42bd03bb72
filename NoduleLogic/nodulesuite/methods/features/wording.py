"""How a model is set up, in sentences for the methods paragraph and the checklists."""

from collections.abc import Sequence
from dataclasses import replace

from nodulesuite.files import JsonObject
from nodulesuite.learning.fitting.selection import MAX_P, SPEARMAN_LIMIT
from nodulesuite.learning.manuscript.feature_facts import (
    NO_CORRECTION,
    NO_WEIGHTING,
    extraction_facts,
    pyradiomics_title,
)
from nodulesuite.learning.manuscript.record import ModelFacts
from nodulesuite.methods.features.definition import Definition
from nodulesuite.methods.features.learner import FeaturesLearner
from nodulesuite.methods.features.signature import EVENTS_PER_FEATURE
from nodulesuite.radiomics.extraction import BIN_WIDTH_HU


def facts_of(learner: FeaturesLearner) -> ModelFacts:
    """Those that hold whatever the classifier, and however its fits went."""
    return replace(
        _extraction(learner.definition, learner.candidates),
        predictors=_predictors(learner),
        clinical=[one.title for one in learner.clinical],
        selection=_selection(learner),
        imbalance=NO_WEIGHTING,
        confounders=NO_CORRECTION,
    )


def _extraction(definition: Definition | None, names: Sequence[str]) -> ModelFacts:
    if not (definition and names):
        return ModelFacts()
    if definition.name:
        facts = extraction_facts(names, definition.settings["bin_width"])
        return replace(facts, preprocessing=definition.feature_set.preprocessing)
    stored = definition.settings
    return ModelFacts(
        extraction=f"{pyradiomics_title()} computed the features by a parameter file, which the table of settings "
        f"repeats. {_dimensions(stored['setting'])}",
        preprocessing=_preprocessing(stored["setting"]),
        discretisation=_discretisation(stored),
        filters=f"These image types: {'; '.join(_image_type(*one) for one in stored['imageType'].items())}.",
        feature_classes=f"In PyRadiomics' names: {', '.join(stored['featureClass'])}.",
        defaults="What the parameter file does not set was at PyRadiomics' defaults.",
    )


def _predictors(learner: FeaturesLearner) -> str:
    sentences = []
    for source, origin in {"finding": "given in the cohort file", "measurement": "measured by NoduleSuite"}.items():
        if titles := [one.title for one in learner.clinical if one.source == source]:
            sentences.append(f"The clinical predictors {origin} were: {'; '.join(titles)}.")
    if learner.candidates:
        origin = learner.definition.title if learner.definition else "the user's table"
        sentences.append(f"The radiomics candidates were {len(learner.candidates)} features from {origin}.")
    return " ".join(sentences)


def _dimensions(settings: JsonObject) -> str:
    if not settings.get("force2D"):
        return "Textures were computed in 3D."
    return f"Textures were computed in 2D, within slices across the axis {'zyx'[settings.get('force2Ddimension', 0)]}."


def _image_type(name: str, settings: JsonObject | None) -> str:
    own = ", ".join(f"{key} {value}" for key, value in (settings or {}).items())
    return f"{name} ({own})" if own else name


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
        steps = [f"{step:g} mm along {axis}" for step, axis in zip(spacing, "xyz", strict=True) if step]
        kept = [axis for step, axis in zip(spacing, "xyz", strict=True) if not step]
        if steps:
            sentences = [
                f"Images were resampled to {', '.join(steps)}, with the interpolator {settings['interpolator']}."
            ]
        if steps and kept:
            sentences.append(f"The spacing along {' and '.join(kept)} was left as it was.")
    if settings.get("normalize"):
        sentences.append(f"They were normalised to z-scores, times {settings['normalizeScale']}.")
    if limits := settings.get("resegmentRange"):
        sentences.append(f"Outlines were resegmented to {limits} ({settings.get('resegmentMode', 'absolute')}).")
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
