"""What only a whole cohort shows of how well it fits a saved model's predictors."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.methods.features.model import FeatureModel

# A predictor that is unknown in a greater share of the nodules is not a predictor any more.
MOST_MISSING = 0.5
JUDGE_ANYWAY = "To judge the model anyway, give --ignore-scope."


def judged_cohort_remarks(
    model: FeatureModel, nodules: Sequence[Mapping[str, float | None]], *, ignore_scope: bool
) -> list[str]:
    """Count what was filled in. Refuse a column that is mostly unknown, or whose unit is not that of training."""
    if not nodules:
        return []
    missing: Counter[str] = Counter()
    is_filled, faults = np.zeros(len(nodules), bool), []
    for coding in model.codings:
        title, column = coding.predictor.title, np.array([one[coding.predictor.name] for one in nodules], float)
        unknown = np.array([coding.is_unknown(number) or not coding.possible(number) for number in column])
        missing[title], is_filled = int(unknown.sum()), is_filled | unknown
        if unknown.mean() > MOST_MISSING:
            faults.append(
                f"{title} is unknown in {unknown.sum()} of {len(nodules)} nodules. Fill it in, under the heading that "
                "it had in training."
            )
        elif not coding.seen and not coding.low <= (median := np.nanmedian(column)) <= coding.high:
            faults.append(
                f"The median of {title} is {median:.3g}, and training saw only {coding.low:.3g} to {coding.high:.3g}. "
                "Check its unit and scale."
            )
    if faults and not ignore_scope:
        raise InputError(" ".join([*faults[:3], JUDGE_ANYWAY]))
    if not is_filled.any():
        return faults
    counts = ", ".join(f"{title}: {count}" for title, count in (+missing).most_common())
    return [
        *faults,
        f"{is_filled.sum()} of {len(nodules)} nodules lack a predictor ({counts}). As in training, it took the "
        "training set's median or commonest category.",
    ]
