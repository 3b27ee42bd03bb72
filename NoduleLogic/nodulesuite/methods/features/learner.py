"""Fitting a clinical, a radiomics or a combined model."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from nodulesuite.core.calibration import Calibration
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.runtime import CLASSIFIER_FILE
from nodulesuite.files import JsonObject
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting.classifier_names import CLASSIFIERS, LOGISTIC
from nodulesuite.learning.fitting.classifiers import classifier_to_onnx, fit_classifier
from nodulesuite.learning.fitting.learner import TABLES_ONLY, ModelParts
from nodulesuite.learning.fitting.logistic import LogisticFit
from nodulesuite.learning.fitting.selection import Scaling, SelectionFacts
from nodulesuite.methods.features.analysis import FROM_TABLE
from nodulesuite.methods.features.definition import CROPPED, WHOLE, Definition
from nodulesuite.methods.features.loading import HAS_SURROUNDINGS, values_of
from nodulesuite.methods.features.model import Classifier, Equation, FeatureModel, ModelInputs, terms_of
from nodulesuite.methods.features.predictors import Coding, Predictor
from nodulesuite.methods.features.signature import Signature
from nodulesuite.progress import Progress

COMBINED, CLINICAL, RADIOMICS = "combined", "clinical", "radiomics"
# A model speaks about crops, or about whole scans, if this share of its training nodules were such.
LEAST_SHARE = 0.1


class FitFacts(TypedDict):
    """`terms` counts the classifier's inputs. `firth` tells whether a logistic regression needed that penalty."""

    terms: int
    firth: NotRequired[bool]
    selection: NotRequired[SelectionFacts]


@dataclass(frozen=True, kw_only=True)
class FeaturesLearner:
    """`definition` is None for a plain table. Learners with the same `signatures` share their choice of features."""

    classifier: str
    clinical: Sequence[Predictor] = ()
    references: Mapping[str, str] = field(default_factory=dict)
    """By predictor, the reference category that the user named."""
    candidates: Sequence[str] = ()
    definition: Definition | None = None
    signatures: dict[Hashable, Signature] = field(default_factory=dict)
    needs_calibration = False

    @property
    def part(self) -> str:
        return RADIOMICS if not self.clinical else COMBINED if self.candidates else CLINICAL

    @property
    def title(self) -> str:
        return f"{self.part.capitalize()}, {CLASSIFIERS[self.classifier]}"

    def settings(self) -> dict[str, object]:
        settings: dict[str, object] = {"classifier": CLASSIFIERS[self.classifier]}
        if self.clinical:
            settings["clinical_predictors"] = "; ".join(one.title for one in self.clinical)
        if named := [
            f"{one.title}: {self.references[one.name]}" for one in self.clinical if one.name in self.references
        ]:
            settings["reference_categories"] = "; ".join(named)
        if self.candidates:
            settings["candidate_features"] = len(self.candidates)
            settings["feature_settings"] = self.definition.settings if self.definition else "unknown (a plain table)"
        return settings

    def inputs(self, data: Dataset, known: Array) -> ModelInputs:
        """Those of the model that learns from the labelled nodules at `known`."""
        values = values_of(data, known)
        clinical = [Coding.fit(one, values[one.name], self.references.get(one.name, "")) for one in self.clinical]
        return ModelInputs(clinical=clinical, features=self._signature(data, known).features if self.candidates else [])

    def surroundings(self, data: Dataset, known: Array) -> list[str]:
        """Whether that model speaks about whole scans, about crops, or about both."""
        names = [coding.predictor.name for coding in self.inputs(data, known).features]
        if not (self.definition and names and self.definition.depends_on_surroundings(names)):
            return [WHOLE, CROPPED]
        whole = data.matrix([HAS_SURROUNDINGS])[known].mean()
        return [kind for kind, share in {WHOLE: whole, CROPPED: 1 - whole}.items() if share >= LEAST_SHARE]

    def fit(self, data: Dataset, train: Array, work: Path, progress: Progress) -> "FittedFeatures":
        known = data.labelled(train)
        values, labels = values_of(data, known), data.labels[known]
        inputs = self.inputs(data, known)
        clinical, features = inputs.clinical, inputs.features
        signature = self._signature(data, known) if self.candidates else None
        if signature and clinical:
            score, terms = signature.score, np.column_stack([terms_of(clinical, values), signature.unseen_scores])
        else:
            score, terms = None, terms_of([*clinical, *features], values)
        head: Equation | Classifier
        # A fold may hold only one category of the only predictor. An intercept is then all that can be learned.
        if self.classifier == LOGISTIC or not terms.size:
            fit = LogisticFit.of(terms, labels == 1)
            head = Equation(fit.intercept, fit.weights.tolist())
        else:
            scaling = Scaling.fit(terms)
            fit = fit_classifier(self.classifier, scaling(terms).astype(np.float32), labels, data.patients[known])
            head = Classifier(scaling.mean.tolist(), scaling.deviation.tolist(), fit.predict_proba)
        model = FeatureModel(clinical=clinical, features=features, score=score, head=head)
        return FittedFeatures(self, model, known, fit, signature.facts if signature else None)

    def _signature(self, data: Dataset, known: Array) -> Signature:
        key = (data.fingerprint, known.tobytes())
        if key not in self.signatures:
            self.signatures[key] = Signature.fit(data, known, self.candidates)
        return self.signatures[key]


@dataclass(frozen=True)
class FittedFeatures:
    """`fit` is a `LogisticFit` or the library's classifier, as it learned from the nodules at `train`."""

    learner: FeaturesLearner
    model: FeatureModel
    train: Array
    fit: Any
    selection: SelectionFacts | None

    def predict(self, data: Dataset, index: Array) -> Array:
        return _both_classes(self.model, data, index)[None]

    def facts(self) -> FitFacts:
        facts: FitFacts = {"terms": len(self.model.term_titles)}
        if isinstance(self.fit, LogisticFit):
            facts["firth"] = self.fit.is_firth
        return {**facts, "selection": self.selection} if self.selection else facts

    def store(self, data: Dataset, calibration: Calibration) -> ModelParts:
        classifier, files = self.learner.classifier, {}
        if classifier != LOGISTIC:
            files[CLASSIFIER_FILE] = classifier_to_onnx(classifier, self.fit, len(self.model.term_titles))
        parameters = {"classifier": classifier, **self.model.to_json()}
        preprocessing, card = self._preprocessing(data), self._card()
        if preprocessing.get("surroundings") == [CROPPED]:
            card["Crops"] = "Its filtered features were learned on tight crops, so whole scans are outside its scope."
        return ModelParts(preprocessing, parameters, files, card)

    def predict_stored(self, folder: ModelFolder, data: Dataset, index: Array) -> Array:
        return _both_classes(FeatureModel.open(folder), data, index)

    def _preprocessing(self, data: Dataset) -> JsonObject:
        definition, names = self.learner.definition, [coding.predictor.name for coding in self.model.features]
        if not (definition and names):
            return {}
        surroundings = self.learner.surroundings(data, self.train)
        return {"set": definition.name, "settings": definition.settings, "surroundings": surroundings}

    def _card(self) -> dict[str, str]:
        definition, used = self.learner.definition, [_described(coding) for coding in self.model.clinical]
        if count := len(self.model.features):
            origin = definition.title if definition else "a plain table"
            used.append(f"{count} radiomics feature{'' if count == 1 else 's'} from {origin}")
        card = {"Predictors": "; ".join(used) + "."}
        if count and not definition:
            card[TABLES_ONLY] = FROM_TABLE
        if self.learner.classifier == "svm":
            card["Privacy"] = "It holds support vectors: the predictors of some training nodules, with no ids."
        if self.selection and self.selection["relaxed"]:
            card["Warning"] = f"Feature selection found little: {'; '.join(self.selection['relaxed'])}."
        return card


def _described(coding: Coding) -> str:
    seen = ", ".join(coding.seen) or f"{coding.low:.3g} to {coding.high:.3g}"
    origin = "measured" if coding.predictor.source == "measurement" else "given"
    return f"{coding.predictor.title}, {origin}: {seen}"


def _both_classes(model: FeatureModel, data: Dataset, index: Array) -> Array:
    positive = model.probability(values_of(data, index))
    return np.column_stack([1 - positive, positive])
