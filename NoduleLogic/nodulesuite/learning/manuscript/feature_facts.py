"""Facts that several kinds of model share: how their features were computed, and what their classifier is."""

from collections.abc import Sequence

from nodulesuite.learning.fitting.classifier_names import CLASSIFIERS, LOGISTIC
from nodulesuite.learning.manuscript.record import Family, ModelFacts
from nodulesuite.radiomics import lbp
from nodulesuite.radiomics.engine import PREBUILT
from nodulesuite.radiomics.names import CLASSES, FILTERS
from nodulesuite.running.provenance import library_versions

NO_WEIGHTING = "The classes were neither weighted nor resampled."
NO_CORRECTION = "No correction was made for scanners or centres."
FAMILIES: dict[str, Family] = {
    LOGISTIC: "regression",
    "svm": "kernel",
    "mlp": "network",
    **dict.fromkeys(("xgboost", "tree", "forest"), "trees"),
}


def pyradiomics_title() -> str:
    engine = [f"{name} {version}" for name, version in library_versions().items() if name.startswith("pyradiomics")]
    return f"PyRadiomics ({', '.join(engine) or 'version unknown'})"


def _extraction(images: Sequence[str]) -> str:
    """Which program computed what."""
    if version := library_versions().get(PREBUILT):
        return (
            f"{PREBUILT} {version} computed the features, in 3D, by PyRadiomics' definitions. NoduleSuite gave any "
            "filtered images, first-order and NGTDM features, principal axes, MCC and IMC2."
        )
    own = " NoduleSuite made the LBP images." if set(images) & set(lbp.NAMES) else ""
    return f"{pyradiomics_title()} computed the features, in 3D.{own}"


def extraction_facts(names: Sequence[str], bin_width: float) -> ModelFacts:
    """For features that `radiomics.extraction.extract` computed. A name may have a region in front of it."""
    parts = [name.split("_")[-3:] for name in names]
    images = [image for image in ("original", *FILTERS) if any(part[0] == image for part in parts)]
    classes = [kind for kind in CLASSES if any(part[1] == kind for part in parts)]
    return ModelFacts(
        extraction=_extraction(images),
        discretisation=f"A fixed bin width of {bin_width:g}.",
        filters="Only the original image." if images == ["original"] else f"These images: {', '.join(images)}.",
        feature_classes=f"In PyRadiomics' names: {', '.join(classes)}.",
        defaults="The other settings of PyRadiomics' feature classes and filters were its defaults.",
    )


def classifier_sentence(classifier: str) -> str:
    """For one that `classifiers.fit_classifier` fitted."""
    sentence = f"The classifier was {CLASSIFIERS[classifier]}, at its library's default settings, with no tuning."
    if classifier == LOGISTIC:
        return f"{sentence} That includes a ridge penalty."
    if classifier == "svm":
        return f"{sentence} Its scores were made probabilities by a sigmoid, fitted in five inner folds."
    return sentence
