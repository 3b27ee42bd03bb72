"""Clinical predictors from which no honest model can be made. Only training nodules are looked at."""

import logging
from collections.abc import Sequence

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.leaks import MOST_MISSING_IN_A_CLASS, tells_label
from nodulesuite.learning.fitting.logistic import independent_columns
from nodulesuite.learning.metrics.splits import MIN_TRAINING_PATIENTS
from nodulesuite.methods.features.clinical import REMOVE
from nodulesuite.methods.features.cohort_check import MOST_MISSING
from nodulesuite.methods.features.predictors import Coding, Predictor, Values

# In classes of fewer nodules than this, a strong but honest number, such as the diameter, may well sort them all.
TOO_MANY_FOR_LUCK = 40
log = logging.getLogger(__name__)


def check_predictors(predictors: Sequence[Predictor], values: Values, labels: Array, classes: Sequence[str]) -> None:
    """`values` and `labels` are those of the labelled training nodules."""
    if np.bincount(labels, minlength=2).min() < MIN_TRAINING_PATIENTS:
        # Such a cohort is refused for its size.
        return
    earlier: list[Array] = []
    for predictor in predictors:
        title, column = f"'{predictor.title}'", values[predictor.name]
        known = ~np.isnan(column)
        if not known.all() and {predictor.text(number) for number in column[known]} == {"yes"}:
            raise InputError(
                f"{title} is yes in {known.sum()} training nodules and blank in the other {np.sum(~known)}, and a "
                "blank means unknown. Write no where it is absent."
            )
        if np.mean(~known) > MOST_MISSING:
            raise InputError(
                f"{title} is blank in {np.sum(~known)} of the {len(known)} training nodules, so the model would mostly "
                "see a stand-in. Fill it in, or remove it from --clinical."
            )
        for number, name in enumerate(classes):
            if np.mean(~known[labels == number]) > MOST_MISSING_IN_A_CLASS:
                raise InputError(
                    f"{title} is blank in nearly all nodules labelled '{name}', so its blanks would give the label "
                    "away. Fill it in, or remove it from --clinical."
                )
        if np.ptp(column[known]) == 0:
            raise InputError(f"{title} is {predictor.text(column[known][0])} in every training nodule. {REMOVE}")
        is_telling = tells_label(column[known], labels[known], in_categories=bool(predictor.categories))
        may_be_luck = not predictor.categories and np.bincount(labels[known]).min() < TOO_MANY_FOR_LUCK
        if predictor.source == "finding" and is_telling and may_be_luck:
            log.warning(
                "%s alone sorts the training nodules into their classes. Among so few that can be luck, but check that "
                "it was known before the label was.",
                title,
            )
        elif predictor.source == "finding" and is_telling:
            raise InputError(
                f"{title} alone gives the label of practically every nodule, so it must have been made from the label, "
                f"or the label from it. {REMOVE}"
            )
        earlier.append(Coding.fit(predictor, column).terms(column))
        if not _are_independent(np.hstack(earlier)):
            pairs = zip(predictors, earlier[:-1], strict=False)
            twins = [f"'{one.title}'" for one, terms in pairs if not _are_independent(np.hstack([terms, earlier[-1]]))]
            raise InputError(
                f"{title} follows, wholly or in part, from {twins[0] if twins else 'the predictors named before it'}, "
                "so their effects cannot be told apart. Remove one of them from --clinical."
            )


def _are_independent(terms: Array) -> bool:
    return len(independent_columns(terms)) == len(terms.T)
