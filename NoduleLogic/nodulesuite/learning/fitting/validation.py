"""Running a learner on folds or on the user's own split, with nothing fitted on the nodules it is judged by."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np

from nodulesuite.core.calibration import Calibration
from nodulesuite.core.folder import threshold_name
from nodulesuite.files import digest, read_stored_json, write_json
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import CROSS_VALIDATION, TRAIN, VALIDATION, Dataset
from nodulesuite.learning.fitting.learner import Fitted, Learner
from nodulesuite.learning.metrics.calibration import fit_calibration, fit_share_calibration
from nodulesuite.learning.metrics.decisions import POINTS, choose_thresholds
from nodulesuite.learning.metrics.splits import (
    MIN_TEST_PATIENTS,
    MIN_TRAINING_PATIENTS,
    patient_folds,
    require_patients,
)
from nodulesuite.learning.metrics.summary import Predictions, positive_classes
from nodulesuite.progress import Progress, part_of


@dataclass(frozen=True)
class SplitPlan:
    """The positions of each set of a cohort. `folds` divides `train`, unless `held_out` has a validation set."""

    train: Array
    folds: list[Array]
    held_out: dict[str, Array]

    @property
    def tuning_set(self) -> str:
        """Where calibration, thresholds and any choice between models come from."""
        return CROSS_VALIDATION if self.folds else VALIDATION

    @property
    def sets(self) -> dict[str, Array]:
        return ({CROSS_VALIDATION: self.train} if self.folds else {}) | self.held_out

    @property
    def headline_set(self) -> str:
        """The set that reports lead with: the first test set, if there is one."""
        return next(iter(testing_sets(self.held_out)), self.tuning_set)


def testing_sets(names: Iterable[str]) -> list[str]:
    """The sets among these that are only tested on: ``test``, and then the others in alphabetical order."""
    return sorted(set(names) - {TRAIN, VALIDATION}, key=lambda name: (name != "test", name))


def require_sets(labels: Array, patients: Array, splits: Array, classes: list[str], folds: int) -> None:
    """Refuse a cohort in which any set has too few patients of a class."""
    train = splits == TRAIN
    require_patients(labels[train], patients[train], classes, max(MIN_TRAINING_PATIENTS, folds), "the training set")
    for name in sorted(set(splits.tolist()) - {TRAIN}):
        members = splits == name
        require_patients(labels[members], patients[members], classes, MIN_TEST_PATIENTS, f"the {name} set")


def make_plan(data: Dataset, splits: Array, *, folds: int, seed: int) -> SplitPlan:
    """`splits` names each nodule's set: train, validation, or any other, which is only tested on."""
    train = np.flatnonzero(splits == TRAIN)
    require_sets(data.labels, data.patients, splits, data.classes, folds)
    names = [name for name in (VALIDATION, *testing_sets(splits.tolist())) if name in splits]
    held_out = {name: np.flatnonzero(splits == name) for name in names}
    if VALIDATION in held_out:
        return SplitPlan(train, [], held_out)
    parts = patient_folds(data.labels[train], data.patients[train], folds, seed=seed)
    return SplitPlan(train, [train[part] for part in parts], held_out)


@dataclass(frozen=True)
class Tuning:
    """The calibration, and each operating point's threshold by class, as fitted on nodules new to the learner."""

    calibration: Calibration
    thresholds: dict[str, list[float]]

    def probability(self, raw: Array) -> Array:
        if self.calibration == Calibration():
            return raw
        positive = self.calibration(raw[:, 1])
        return np.column_stack([1 - positive, positive])

    def named(self, classes: list[str]) -> dict[str, float]:
        """As ``model.json`` holds them."""
        positives = positive_classes(len(classes))
        return {threshold_name(p, classes, c): values[c] for p, values in self.thresholds.items() for c in positives}


def fit_tuning(data: Dataset, index: Array, raw: Array, *, calibrate: bool) -> Tuning:
    """Fit on the nodules in `index`. `raw` holds an uncalibrated prediction for each nodule of the data set."""
    known = data.labelled(index)
    labels = data.labels[known]
    if not calibrate:
        calibration = Calibration()
    elif data.shares is None:
        calibration = fit_calibration(labels == 1, raw[known, 1])
    else:
        rated = index[~np.isnan(data.shares[index])]
        calibration = fit_share_calibration(data.shares[rated], raw[rated, 1])
    probability = Tuning(calibration, {}).probability(raw[known])
    chosen = [choose_thresholds(labels == c, probability[:, c]) for c in range(raw.shape[1])]
    return Tuning(calibration, {point: [of_class[point] for of_class in chosen] for point in POINTS})


class FitResult(TypedDict):
    """What is kept on disk of a finished fit. `members` is seeds x nodules x classes."""

    members: list[list[list[float]]]
    facts: Mapping[str, object]


@dataclass(frozen=True, kw_only=True)
class Validation:
    """A learner's predictions for every set, each made by a fit that never saw that nodule's patient."""

    title: str
    members: Array
    """Seeds x nodules x classes, before calibration."""
    probability: Array
    cutoffs: Mapping[str, Array]
    tuning: Tuning
    fold_facts: list[Mapping[str, object]]
    final_facts: Mapping[str, object]
    """Of the fit on the whole training set; empty if none was needed."""
    fitted: Fitted | None

    def predictions(self, data: Dataset, index: Array) -> Predictions:
        """For the labelled nodules in `index`."""
        everyone = Predictions(data.classes, data.labels, data.patients, self.probability, self.cutoffs)
        return everyone.subset(data.labelled(index))


def validate(
    learner: Learner, data: Dataset, plan: SplitPlan, work: Path, progress: Progress, *, keep: bool = False
) -> Validation:
    """Fit without each fold, and on the whole training set for the held-out sets. Fits found in `work` are reused.

    `keep` asks for the model fitted on the whole training set, even if no held-out set needs it.
    """
    fits = [(np.setdiff1d(plan.train, fold), [data.labelled_or_rated(fold)]) for fold in plan.folds]
    if keep or plan.held_out:
        fits.append((plan.train, [data.labelled_or_rated(index) for index in plan.held_out.values()]))
    results, tested, fitted = [], [], None
    for number, (train, test_sets) in enumerate(fits):
        progress(learner.title, number, len(fits))
        test = np.concatenate([np.empty(0, int), *test_sets])
        folder = work / digest(data.fingerprint, learner.title, learner.settings(), train.tobytes(), test.tobytes())
        result: FitResult | None = read_stored_json(folder / "result.json")
        is_kept = keep and number == len(plan.folds)
        if result is None or is_kept:
            fitted = learner.fit(data, train, folder, part_of(progress, learner.title, number, len(fits)))
            # Each set is predicted by itself, so that one cannot move another's scores.
            predicted = [fitted.predict(data, index) for index in test_sets]
            result = {
                "members": np.concatenate(predicted, axis=1).tolist() if predicted else [],
                "facts": fitted.facts(),
            }
            write_json(folder / "result.json", result)
        if not is_kept:
            for checkpoint in folder.glob("*.pt"):
                checkpoint.unlink()
        results.append(result)
        tested.append(test)
    progress(learner.title, len(fits), len(fits))

    members = np.full((len(results[0]["members"]), len(data), len(data.classes)), np.nan)
    for test, result in zip(tested, results, strict=True):
        if test.size:
            members[:, test] = result["members"]
    probability, cutoffs, tuning = _tuned(data, plan, members.mean(axis=0), calibrate=learner.needs_calibration)
    return Validation(
        title=learner.title,
        members=members,
        probability=probability,
        cutoffs=cutoffs,
        tuning=tuning,
        fold_facts=[result["facts"] for result in results[: len(plan.folds)]],
        final_facts=results[-1]["facts"] if len(results) > len(plan.folds) else {},
        fitted=fitted if keep else None,
    )


def _tuned(data: Dataset, plan: SplitPlan, raw: Array, *, calibrate: bool) -> tuple[Array, dict[str, Array], Tuning]:
    """Each nodule's calibrated probability and thresholds, and the tuning of the final model.

    A fold is tuned on the other folds, and a held-out set on the whole tuning set.
    """
    final = fit_tuning(data, plan.sets[plan.tuning_set], raw, calibrate=calibrate)
    folds = [(fold, fit_tuning(data, np.setdiff1d(plan.train, fold), raw, calibrate=calibrate)) for fold in plan.folds]
    probability = np.full(raw.shape, np.nan)
    cutoffs = {point: probability.copy() for point in POINTS}
    for index, tuning in [*folds, *((index, final) for index in plan.held_out.values())]:
        probability[index] = tuning.probability(raw[index])
        for point in POINTS:
            cutoffs[point][index] = tuning.thresholds[point]
    return probability, cutoffs, final
