"""One model's figures within each group of a column, at thresholds that were chosen without regard to the groups."""

from typing import cast

import numpy as np

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.groups import NOT_GIVEN, in_order
from nodulesuite.learning.metrics.decisions import rates
from nodulesuite.learning.metrics.intervals import Resampled
from nodulesuite.learning.metrics.records import GroupMetrics
from nodulesuite.learning.metrics.splits import MIN_TEST_PATIENTS
from nodulesuite.learning.metrics.summary import Predictions, counts, summarise

# A calibration line has two coefficients, and on fewer patients of a class they are noise.
MIN_CALIBRATION_PATIENTS = 10


def group_metrics(predictions: Predictions, groups: Array) -> dict[str, GroupMetrics]:
    """`groups` names the group of each of the predictions, and is blank where that is unknown."""
    return {
        name or NOT_GIVEN: _metrics(predictions.subset(np.flatnonzero(groups == name)))
        for name in in_order(groups.tolist())
    }


def _metrics(part: Predictions) -> GroupMetrics:
    """A class that has enough patients gets its own rate, even if the group holds none of the other class."""
    patients = [part.patients_among(part.labels == c) for c in range(len(part.classes))]
    found: dict[str, object] = {**counts(part)}
    if min(patients) >= MIN_TEST_PATIENTS:
        whole = summarise(part)
        found |= {key: whole[key] for key in ("auc", "auc_ci", "brier", "brier_ci")}
        if min(patients) >= MIN_CALIBRATION_PATIENTS:
            found |= {key: whole[key] for key in ("calibration_slope", "calibration_intercept")}
        if len(patients) == 2:
            found |= {"observed": float(part.labels.mean()), "predicted": float(part.probability[:, 1].mean())}
        else:
            likeliest = whole["operating_points"]["most_likely"]
            found |= {key: value for key, value in likeliest.items() if key.startswith(("sensitivity", "specificity"))}
    if len(patients) == 2 and max(patients) >= MIN_TEST_PATIENTS:
        resampled = rates(part.labels == 1, part.calls() == 1, part.weights)
        for name, count in (("sensitivity", patients[1]), ("specificity", patients[0])):
            if count >= MIN_TEST_PATIENTS:
                rate = Resampled.share(resampled[name], count)
                found |= {name: rate.value, f"{name}_ci": rate.interval}
    return cast(GroupMetrics, found)
