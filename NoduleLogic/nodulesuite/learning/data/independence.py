"""Recognising, by hashes alone, the nodules that a model was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nodulesuite.core.folder import Model
from nodulesuite.files import digest
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.runs import in_known_runs

# Marks a hash of feature values, by which a row of a table is recognised; the others are hashes of pixels.
OF_VALUES = "v"
HASHED_COLUMNS = 12
# Fewer fractions than this could be the same in two nodules by chance.
MIN_FRACTIONS = 3


def hashed_columns(names: Sequence[str]) -> list[str]:
    """Choose a few features to hash: unfiltered ones if there are any, since those do not depend on the crop."""
    chosen = sorted([name for name in names if name.startswith("original_")] or names)
    return chosen[:: max(1, len(chosen) // HASHED_COLUMNS)][:HASHED_COLUMNS]


def add_value_hashes(labelled: LabelledCohort, columns: list[str]) -> None:
    """Give each nodule a hash of these features, to five digits, so that a table that is saved again still matches."""
    for record, values in zip(labelled.records, labelled.data.matrix(columns), strict=True):
        if np.sum(values % 1 > 0) >= MIN_FRACTIONS:
            record.fingerprints.append(OF_VALUES + digest([f"{value:.5g}" for value in values])[:15])
    labelled.hashed_columns = columns
    labelled.check_distinct_patients()


@dataclass(frozen=True)
class Independence:
    """For each nodule, whether its patient was `seen` in training, and whether that could be `checked`."""

    seen: Array
    checked: Array

    @classmethod
    def of(cls, model: Model, labelled: LabelledCohort) -> "Independence":
        stored, patients = set(model.training.get("fingerprints", ())), labelled.data.patients
        hashes = [record.fingerprints for record in labelled.records]
        seen = np.isin(patients, patients[[not stored.isdisjoint(own) for own in hashes]])
        # A hash of pixels can only match another of pixels, and one of values only another of values.
        kinds = {found.startswith(OF_VALUES) for found in stored}
        checked = np.array([any(found.startswith(OF_VALUES) in kinds for found in own) for own in hashes])
        if runs := model.training.get("runs"):
            # They can show that patients were seen, but not that they were not.
            seen |= ~checked & in_known_runs(labelled, model.training.get("hashed_findings", []), runs)
        return cls(seen, checked)

    def holds(self, index: Array) -> bool | None:
        """Whether the nodules in `index` are independent of training; None if that cannot be checked."""
        if self.seen[index].any():
            return False
        return True if self.checked[index].all() else None

    def verdict(self, index: Array) -> str:
        return {
            False: f"NOT INDEPENDENT: the model was trained or tuned on the patients of {self.seen[index].sum()} of "
            f"these {len(index)} nodules, so the figures flatter it.",
            None: "Independence cannot be checked: no training case was recognised, but the model cannot "
            "recognise these nodules one by one.",
            True: "Independent, as far as can be checked: no nodule was recognised from training. Other scans of the "
            "same patients would not be.",
        }[self.holds(index)]
