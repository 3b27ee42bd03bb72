"""The radiomics score: the features that selection keeps, and the log-odds of a logistic regression on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting import selection
from nodulesuite.learning.fitting.logistic import LogisticFit
from nodulesuite.learning.fitting.selection import SelectionFacts
from nodulesuite.learning.metrics.splits import patient_folds
from nodulesuite.methods.features.loading import values_of
from nodulesuite.methods.features.model import Equation, terms_of
from nodulesuite.methods.features.predictors import Coding, Predictor

# A feature that is undefined in a greater share of the nodules is no candidate.
MOST_UNDEFINED = 0.2
EVENTS_PER_FEATURE = 10
INNER_FOLDS = 5


@dataclass(frozen=True)
class Signature:
    """Learned from the labelled nodules at `train` alone, with the features in `candidates`."""

    data: Dataset
    train: Array
    candidates: Sequence[str]
    features: list[Coding]
    facts: SelectionFacts

    @classmethod
    def fit(cls, data: Dataset, train: Array, candidates: Sequence[str]) -> "Signature":
        table, labels, patients = data.matrix(list(candidates))[train], data.labels[train], data.patients[train]
        scaling = selection.Scaling.fit(table)
        defined = np.flatnonzero(np.isnan(table).mean(axis=0) <= MOST_UNDEFINED)
        usable = np.intersect1d(defined, selection.varying(np.where(np.isnan(table), scaling.median, table)))
        if not usable.size:
            raise InputError(
                "Every radiomics feature is nearly constant, or is blank in over a fifth of the training nodules. "
                "Check the features, or choose another --set."
            )
        most = max(1, int(np.bincount(labels).min()) // EVENTS_PER_FEATURE)
        choice = selection.choose(
            scaling(table)[:, usable], labels, patients, most=most, folds=_folds(labels, patients)
        )
        chosen = {candidates[column]: table[:, column] for column in usable[choice.columns]}
        codings = [Coding.fit(Predictor(name=name, title=name, source="feature"), own) for name, own in chosen.items()]
        steps = {"extracted": len(candidates), "usable": len(usable), **choice.steps}
        return cls(data, train, candidates, codings, {"steps": steps, "features": [*chosen], "relaxed": choice.relaxed})

    def terms(self, index: Array) -> Array:
        return terms_of(self.features, values_of(self.data, index))

    @cached_property
    def score(self) -> Equation:
        fit = LogisticFit.of(self.terms(self.train), self.data.labels[self.train] == 1)
        return Equation(fit.intercept, fit.weights.tolist())

    @cached_property
    def unseen_scores(self) -> Array:
        """Each training nodule's score by a signature that was selected and fitted without its patient.

        A score fits its own training nodules too well, so a model that learned from it would trust it too much.
        """
        labels, patients = self.data.labels[self.train], self.data.patients[self.train]
        scores = np.empty(len(self.train))
        for held in patient_folds(labels, patients, _folds(labels, patients)):
            inner = Signature.fit(self.data, np.delete(self.train, held), self.candidates)
            scores[held] = inner.score(inner.terms(self.train[held]))
        return scores


def _folds(labels: Array, patients: Array) -> int:
    """The smallest cohorts have too few patients of a class for all the inner folds."""
    return max(2, min(INNER_FOLDS, *(len(set(patients[labels == label])) for label in (0, 1))))
