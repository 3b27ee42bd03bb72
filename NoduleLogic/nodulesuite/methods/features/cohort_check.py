"""What only a whole cohort shows of how well it fits a saved model's predictors."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from nodulesuite.core.analysis import LACK_A_PREDICTOR
from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Array
from nodulesuite.methods.features.model import ModelInputs
from nodulesuite.methods.features.predictors import Coding

# A predictor that is unknown in a greater share of the nodules is not a predictor any more.
MOST_MISSING = 0.5
STAND_IN = "As in training, it took the training set's median or commonest category."
JUDGE_ANYWAY = "To judge the model anyway, give --ignore-scope."


def judged_cohort_remarks(
    model: ModelInputs, nodules: Sequence[Mapping[str, float | None]], *, ignore_scope: bool
) -> list[str]:
    """Count what was filled in. Refuse a column that is mostly unknown, or whose unit is not that of training."""
    faults = misfits(model, nodules)
    if faults and not ignore_scope:
        raise InputError(" ".join([*faults[:3], JUDGE_ANYWAY]))
    if filled := filled_in(model, nodules):
        return [*faults, f"{filled}. {STAND_IN}"]
    return faults


def misfits(model: ModelInputs, nodules: Sequence[Mapping[str, float | None]]) -> list[str]:
    """A sentence for each predictor that is mostly unknown, or whose median is outside the training range."""
    faults = []
    for coding in model.codings if nodules else ():
        title, column = coding.predictor.title, _column(coding, nodules)
        if (unknown := _unknown(coding, column)).mean() > MOST_MISSING:
            faults.append(
                f"{title} is unknown in {unknown.sum()} of {len(nodules)} nodules. Fill it in, under the heading that "
                "it had in training."
            )
        elif not coding.seen and not coding.low <= (median := np.nanmedian(column)) <= coding.high:
            faults.append(
                f"The median of {title} is {median:.3g}, and training saw only {coding.low:.3g} to {coding.high:.3g}. "
                "Check its unit and scale."
            )
    return faults


def filled_in(model: ModelInputs, nodules: Sequence[Mapping[str, float | None]]) -> str:
    """A clause that counts the values for which the model takes a stand-in; empty if there are none."""
    unknown = {coding.predictor.title: _unknown(coding, _column(coding, nodules)) for coding in model.codings}
    missing = +Counter({title: int(marks.sum()) for title, marks in unknown.items()})
    if not missing:
        return ""
    counts = ", ".join(f"{title}: {count}" for title, count in missing.most_common())
    return f"{np.any(list(unknown.values()), axis=0).sum()} of {len(nodules)} nodules {LACK_A_PREDICTOR} ({counts})"


def check_held_out(name: str, model: ModelInputs, nodules: Sequence[Mapping[str, float]]) -> None:
    """Refuse a set of a training's own cohort that `evaluate` would refuse."""
    if faults := misfits(model, nodules):
        raise InputError(
            f"The {name} set does not fit the training set. {' '.join(faults[:3])} Or train without that predictor, "
            "or without these rows, which 'evaluate --ignore-scope' can then judge."
        )


def _column(coding: Coding, nodules: Sequence[Mapping[str, float | None]]) -> Array:
    return np.array([one[coding.predictor.name] for one in nodules], float)


def _unknown(coding: Coding, column: Array) -> Array:
    return np.array([coding.is_unknown(number) or not coding.possible(number) for number in column], bool)
