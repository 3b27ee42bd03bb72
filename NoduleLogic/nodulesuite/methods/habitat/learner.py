"""Training a classifier on habitat features."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nodulesuite.core.calibration import Calibration
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.runtime import CLASSIFIER_FILE
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting.classifier_names import CLASSIFIERS
from nodulesuite.learning.fitting.classifiers import classifier_to_onnx, fit_classifier
from nodulesuite.learning.fitting.learner import ModelParts
from nodulesuite.learning.fitting.selection import SelectionFacts
from nodulesuite.methods.habitat import perturbation
from nodulesuite.methods.habitat.mapping import SPACING_MM
from nodulesuite.methods.habitat.predictor import HabitatPredictor, Transform, scanner_card
from nodulesuite.methods.habitat.selection import MIN_ICC, Selection, scanners_of, select
from nodulesuite.progress import Progress
from nodulesuite.radiomics.extraction import BIN_WIDTH_HU


@dataclass(frozen=True, kw_only=True)
class HabitatLearner:
    """Learners that are given the same `selections` share the choice of features, which needs no classifier."""

    name: str
    regions: tuple[str, ...]
    classifier: str
    radius_mm: float
    stable: tuple[str, ...] = ()
    """If given, the only features of its regions that are candidates."""
    selections: dict[Hashable, Selection] = field(default_factory=dict)
    needs_calibration = False

    @property
    def title(self) -> str:
        return f"{self.name}, {CLASSIFIERS[self.classifier]}"

    def settings(self) -> dict[str, object]:
        return {
            "regions": list(self.regions),
            "classifier": CLASSIFIERS[self.classifier],
            **self.preprocessing,
            "noise_hu": perturbation.NOISE_HU,
            "shift_voxels": perturbation.SHIFT_VOXELS,
            "rotation_degrees": perturbation.ROTATION_DEGREES,
            "minimum_icc": MIN_ICC,
            **({"stable_features": list(self.stable)} if self.stable else {}),
        }

    @property
    def preprocessing(self) -> dict[str, float]:
        return {"radius_mm": self.radius_mm, "spacing_mm": SPACING_MM, "bin_width": BIN_WIDTH_HU}

    def fit(self, data: Dataset, train: Array, work: Path, progress: Progress) -> "FittedHabitat":
        key = (data.fingerprint, self.regions, self.stable, train.tobytes())
        if key not in self.selections:
            self.selections[key] = select(data, train, self.regions, self.stable)
        chosen, known = self.selections[key], data.labelled(train)
        inputs = inputs_of(chosen.transform, data, known)
        model = fit_classifier(self.classifier, inputs, data.labels[known], data.patients[known])
        return FittedHabitat(self, chosen, model)


def inputs_of(transform: Transform, data: Dataset, index: Array) -> Array:
    """A scanner that was not trained on stays uncorrected: its effect cannot be told from its mix of cases."""
    return transform(data.matrix(transform.stable)[index], scanners_of(data)[index])


@dataclass(frozen=True)
class FittedHabitat:
    learner: HabitatLearner
    selection: Selection
    model: Any

    def probabilities(self, inputs: Array) -> Array:
        return np.asarray(self.model.predict_proba(inputs.astype(np.float32)), float)

    def predict(self, data: Dataset, index: Array) -> Array:
        return self.probabilities(inputs_of(self.selection.transform, data, index))[None]

    def facts(self) -> SelectionFacts:
        return self.selection.facts

    def store(self, data: Dataset, calibration: Calibration) -> ModelParts:
        transform, classifier = self.selection.transform, self.learner.classifier
        card = scanner_card(transform)
        if classifier == "svm":
            card["Privacy"] = "It holds support vectors: the selected features of some training nodules, with no ids."
        if relaxed := self.selection.facts["relaxed"]:
            card["Warning"] = f"Feature selection found little: {'; '.join(relaxed)}."
        files = {CLASSIFIER_FILE: classifier_to_onnx(classifier, self.model, len(transform.inputs))}
        parameters = {"classifier": classifier, "transform": transform.to_json()}
        return ModelParts(self.learner.preprocessing, parameters, files, card)

    def predict_stored(self, folder: ModelFolder, data: Dataset, index: Array) -> Array:
        predictor = HabitatPredictor(folder)
        return predictor.probabilities(inputs_of(predictor.transform, data, index))
