"""One entrant's row of the table, computed as `evaluate` computes it."""

from typing import TypedDict, cast

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.comparison.scores import THRESHOLD, Scores
from nodulesuite.learning.metrics.records import Interval
from nodulesuite.learning.metrics.summary import counts, discrimination, summarise

RATES = ("sensitivity", "specificity", "ppv", "npv")
# Each of these also has an interval.
ESTIMATES = ("auc", "pr_auc", "brier", "calibration_slope", "calibration_intercept", *RATES)


class Figures(TypedDict, total=False):
    """An entrant that only ranks has no figure after the PR-AUC. With several classes, each is their mean."""

    nodules: int
    patients: int
    class_counts: dict[str, int]
    independent: bool | None
    auc: float
    auc_ci: Interval
    pr_auc: float
    pr_auc_ci: Interval
    brier: float
    brier_ci: Interval
    calibration_slope: float | None
    calibration_slope_ci: Interval
    calibration_intercept: float | None
    calibration_intercept_ci: Interval
    ece: float
    thresholds: dict[str, float]
    """By class. If it is empty, the rates are those of calling the likeliest class."""
    sensitivity: float
    sensitivity_ci: Interval
    specificity: float
    specificity_ci: Interval
    ppv: float | None
    ppv_ci: Interval
    npv: float | None
    npv_ci: Interval


def figures_of(scores: Scores, index: Array, *, with_line: bool = True) -> Figures:
    """For the nodules at `index`, all of which it scored. `with_line` is for the calibration slope and intercept."""
    predictions = scores.predictions(index)
    independent = scores.independence.holds(index) if scores.independence else None
    found: dict[str, object] = {**counts(predictions), "independent": independent, **discrimination(predictions)}
    if scores.entrant.only_ranks:
        return cast(Figures, found)
    metrics = summarise(predictions)
    found |= {"brier": metrics["brier"], "brier_ci": metrics["brier_ci"], "ece": metrics["ece"]}
    if with_line:
        found |= {key: value for key, value in metrics.items() if key.startswith("calibration_")}
    found["thresholds"] = {predictions.classes[c]: threshold for c, threshold in scores.thresholds.items()}
    point = metrics["operating_points"][THRESHOLD if scores.thresholds else "most_likely"]
    return cast(Figures, found | {key: point[key] for rate in RATES for key in (rate, f"{rate}_ci")})
