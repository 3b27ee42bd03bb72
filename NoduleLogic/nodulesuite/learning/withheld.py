"""The nodules of a training's sets that count in its figures, although the saved model would withhold them."""

from collections import Counter

import numpy as np

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.scope_reasons import counted_reasons
from nodulesuite.learning.metrics.ranking import auc
from nodulesuite.learning.metrics.splits import MIN_TEST_PATIENTS
from nodulesuite.learning.metrics.summary import Predictions
from nodulesuite.learning.recipe import Recipe


def outside_reasons(recipe: Recipe, labelled: LabelledCohort, train: Array, index: Array) -> list[list[str]]:
    """For each nodule in `index`, why it is outside the scope of the model that learned from those in `train`."""
    data = labelled.data
    scope, found = recipe.scope(data, train), []
    for position, own in zip(index, recipe.outside_reasons(data, train, index), strict=True):
        reasons = scope.finding_reasons(labelled.records[position].findings)
        if labelled.has_images:
            reasons += scope.size_reasons(data.columns["long_axis_mm"][position], data.columns["slice_mm"][position])
            if data.columns["outline_doubted"][position] > 0:
                reasons.append("the outline does not fit the image")
        found.append(list(dict.fromkeys([*reasons, *own])))
    return found


def outside_note(reasons: list[list[str]], predictions: Predictions, *, is_held_out: bool) -> str:
    """Count them by reason. For a held-out set, also give the AUC that `evaluate` finds, which leaves them out."""
    inside = np.flatnonzero([not own for own in reasons])
    if not (count := len(reasons) - len(inside)):
        return ""
    note = (
        f"{count} of these nodules {'is' if count == 1 else 'are'} outside the model's scope "
        f"({counted_reasons(Counter(reason for own in reasons for reason in own))}). The figures include such nodules, "
        "but in use they would be withheld."
    )
    rest = predictions.subset(inside)
    if is_held_out and np.bincount(rest.labels, minlength=len(rest.classes)).min() >= MIN_TEST_PATIENTS:
        note += (
            f" Unless it is given --ignore-scope, 'evaluate' leaves them out; the AUC of the other {len(inside)} is "
            f"{rest.mean_area(auc, rest.probability):.3f}."
        )
    return note
