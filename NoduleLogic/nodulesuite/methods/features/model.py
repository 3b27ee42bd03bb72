"""A clinical, radiomics or combined model: from a nodule's values to its probability."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit

from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.runtime import run_classifier
from nodulesuite.files import JsonObject
from nodulesuite.imaging.findings import Field
from nodulesuite.imaging.volume import Array
from nodulesuite.methods.features.predictors import Coding, Values

SCORE = "Radiomics score"
# The most combinations of unknown values that are tried on a classifier that has no equation.
MOST_COMBINATIONS = 20_000


@dataclass(frozen=True)
class Equation:
    """Log-odds from terms in their own units."""

    intercept: float
    weights: list[float]

    def __call__(self, terms: Array) -> Array:
        return np.asarray(self.intercept + terms @ self.weights)


@dataclass(frozen=True)
class Classifier:
    """Any classifier but the logistic one. `run` gives rows x classes from z-scores."""

    mean: list[float]
    deviation: list[float]
    run: Callable[[Array], Array]

    def __call__(self, terms: Array) -> Array:
        return np.asarray(self.run(((terms - self.mean) / self.deviation).astype(np.float32))[:, 1], float)


def terms_of(codings: Sequence[Coding], values: Values) -> Array:
    return np.hstack([coding.terms(values[coding.predictor.name]) for coding in codings])


@dataclass(frozen=True, kw_only=True)
class ModelInputs:
    """A model's predictors as training saw them, which is all that it takes to tell whether a nodule fits it."""

    clinical: list[Coding]
    features: list[Coding]

    @property
    def codings(self) -> list[Coding]:
        return [*self.clinical, *self.features]

    def faults(self, nodule: Mapping[str, float]) -> list[str]:
        """Why the model cannot speak about a nodule with these values."""
        faults = [fault for one in self.codings if (fault := one.fault(nodule[one.predictor.name]))]
        if len(self.undefined(nodule)) > len(self.features) / 2:
            faults.append("most of its radiomics features are undefined")
        return faults

    def unknown(self, nodule: Mapping[str, float]) -> list[str]:
        """The titles of the clinical predictors that are not known."""
        return [one.predictor.title for one in self.clinical if one.is_unknown(nodule[one.predictor.name])]

    def undefined(self, nodule: Mapping[str, float]) -> list[str]:
        """The radiomics features that have no value."""
        return [one.predictor.name for one in self.features if math.isnan(nodule[one.predictor.name])]


@dataclass(frozen=True, kw_only=True)
class FeatureModel(ModelInputs):
    """`head` takes the terms of the `clinical` predictors, and then the `score` or, without one, the `features`."""

    score: Equation | None
    head: Equation | Classifier

    @classmethod
    def open(cls, folder: ModelFolder) -> "FeatureModel":
        with folder.reading(Path(__file__).parent):
            stored = folder.model.parameters
            equation, scaling = stored["equation"], stored["scaling"]
            model = cls(
                clinical=[Coding.from_json(one) for one in stored["clinical"]],
                features=[Coding.from_json(one) for one in stored["features"]],
                score=Equation(**stored["score"]) if stored["score"] else None,
                head=Equation(**equation) if equation else Classifier(**scaling, run=partial(run_classifier, folder)),
            )
            model._check()
        return model

    def _check(self) -> None:
        """NumPy would hide some of these faults by broadcasting."""
        head = self.head
        sizes = {len(head.weights)} if isinstance(head, Equation) else {len(head.mean), len(head.deviation)}
        if not self.codings or sizes != {len(self.term_titles)}:
            raise ValueError("it needs one number for each term")
        if self.score and len(self.score.weights) != len(self.features):
            raise ValueError("its score needs one weight for each feature")

    def to_json(self) -> JsonObject:
        head = self.head
        return {
            "clinical": [coding.to_json() for coding in self.clinical],
            "features": [coding.to_json() for coding in self.features],
            "score": asdict(self.score) if self.score else None,
            "equation": asdict(head) if isinstance(head, Equation) else None,
            "scaling": None if isinstance(head, Equation) else {"mean": head.mean, "deviation": head.deviation},
        }

    @property
    def findings(self) -> dict[str, Field]:
        """Those that the user must give."""
        predictors = [coding.predictor for coding in self.clinical]
        return {one.name: one.as_finding for one in predictors if one.source == "finding"}

    @property
    def term_titles(self) -> list[str]:
        own = [title for coding in (self.clinical if self.score else self.codings) for title in coding.term_titles]
        return [*own, SCORE] if self.score else own

    def terms(self, values: Values) -> Array:
        if self.score is None:
            return terms_of(self.codings, values)
        return np.column_stack([terms_of(self.clinical, values), self.score(terms_of(self.features, values))])

    def probability(self, values: Values) -> Array:
        """Of the positive class, with what is missing filled in as in training."""
        result = self.head(self.terms(values))
        return np.asarray(expit(result)) if isinstance(self.head, Equation) else result

    def probability_of(self, nodule: Mapping[str, float]) -> float:
        return float(self.probability({name: np.array([number]) for name, number in nodule.items()})[0])

    def probability_range(self, nodule: Mapping[str, float]) -> tuple[float, float]:
        """The least and the greatest probability over all that training saw of each unknown clinical predictor."""
        possible = {one.predictor.name: one.possible(nodule[one.predictor.name]) for one in self.clinical}
        if isinstance(self.head, Equation):
            possible = {name: self._extremes(nodule, name, numbers) for name, numbers in possible.items()}
            combinations = np.array(list(possible.values())).reshape(-1, 2).T
        elif math.prod(map(len, possible.values())) <= MOST_COMBINATIONS:
            combinations = np.array(list(itertools.product(*possible.values())))
        else:
            random = np.random.default_rng(0)
            combinations = np.column_stack([random.choice(one, MOST_COMBINATIONS) for one in possible.values()])
        found = self.probability(_repeated(nodule, dict(zip(possible, combinations.T, strict=True))))
        return float(found.min()), float(found.max())

    def _extremes(self, nodule: Mapping[str, float], name: str, numbers: list[float]) -> list[float]:
        """In an equation, a predictor's lowest and highest contributions do not depend on the other predictors."""
        assert isinstance(self.head, Equation)
        order = np.argsort(self.head(self.terms(_repeated(nodule, {name: np.array(numbers)}))))
        return [numbers[order[0]], numbers[order[-1]]]


def _repeated(nodule: Mapping[str, float], changes: Values) -> Values:
    """Copies of one nodule that differ in the `changes`."""
    count = max(map(len, changes.values()), default=1)
    return {name: changes.get(name, np.full(count, number)) for name, number in nodule.items()}
