"""Folds that keep each patient's nodules together."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Array

MIN_TRAINING_PATIENTS = 10
MIN_TEST_PATIENTS = 5


def patient_folds(labels: Array, patients: Array, count: int, *, seed: int = 0) -> list[Array]:
    """The positions held out in each fold, stratified by label; unlabelled nodules (-1) are a stratum of their own."""
    _, groups = np.unique(patients, return_inverse=True)
    # The splitter's own shuffling spoils its stratification, so patients get random numbers instead.
    groups = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return [held for _, held in StratifiedGroupKFold(count).split(labels, labels + 1, groups)]


def require_patients(labels: Array, patients: Array, classes: Sequence[str], needed: int, where: str) -> None:
    """Refuse a set in which a class has fewer patients than `needed`. `where` names the set in the message."""
    found = {name: len(set(patients[labels == number])) for number, name in enumerate(classes)}
    if short := [f"'{name}' has {count}" for name, count in found.items() if count < needed]:
        remedy = "Add cases, or join small classes with --merge" if len(classes) > 2 else "Add cases to it"
        raise InputError(f"Each class needs at least {needed} patients in {where}, and {', '.join(short)}. {remedy}.")


def matched_by_size(labels: Array, volumes: Array, *, seed: int = 0) -> Array:
    """Positions of a subset in which, within every 1.5-fold band of volume, all classes are equally many."""
    random = np.random.default_rng(seed)
    bands = np.floor(np.log(volumes) / np.log(1.5))
    chosen = [np.empty(0, int)]
    for band in np.unique(bands):
        members = [np.flatnonzero((bands == band) & (labels == label)) for label in np.unique(labels)]
        chosen += [random.permutation(group)[: min(map(len, members))] for group in members]
    return np.sort(np.concatenate(chosen))
