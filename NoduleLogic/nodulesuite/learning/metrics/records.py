"""The records that ``metrics.json`` is made of. A key that ends in ``_ci`` holds a 95% interval."""

from typing import NotRequired, TypedDict

Interval = list[float] | None


class Counts(TypedDict):
    nodules: int
    patients: int
    class_counts: dict[str, int]


class Discrimination(TypedDict):
    auc: float
    auc_ci: Interval
    pr_auc: float
    pr_auc_ci: Interval


class Comparison(Discrimination):
    """A comparator's own discrimination, and by how much the model is ahead of it on the same nodules."""

    auc_difference: float
    auc_difference_ci: Interval
    auc_difference_p: float | None
    """The interval and the p-value come from one test by patient."""
    pr_auc_difference: float
    pr_auc_difference_ci: Interval
    delong_p: dict[str, float | None]
    """By class. It takes nodules as independent, so no report shows it."""


class CalibrationMetrics(TypedDict):
    calibration_slope: float | None
    calibration_intercept: float | None
    ece: float


class ClassMetrics(Discrimination, CalibrationMetrics):
    """Of one class against the rest, or the mean over several classes."""

    brier: float
    brier_ci: Interval
    calibration_slope_ci: Interval
    calibration_intercept_ci: Interval
    """A mean over several classes has neither of these two."""
    operating_points: dict[str, dict[str, float | Interval]]
    """At each point, the rates of `decisions.rates` and their intervals. A rate without cases is None."""


class Metrics(Counts, ClassMetrics):
    """Of the positive class of two, or the macro average of more, which also get `per_class`."""

    confusion: list[list[int]]
    per_class: NotRequired[dict[str, ClassMetrics]]


class ComparedMetrics(Counts, Discrimination):
    compared: dict[str, Comparison]


class GroupMetrics(Counts, total=False):
    """Of one group of ``--by``. A figure is absent if the group has too few patients for it."""

    auc: float
    auc_ci: Interval
    sensitivity: float
    sensitivity_ci: Interval
    specificity: float
    specificity_ci: Interval
    brier: float
    brier_ci: Interval
    observed: float
    predicted: float
    """The share of its nodules that are positive, and their mean probability. Only two classes have these."""
    calibration_slope: float | None
    calibration_intercept: float | None


class SetMetrics(Metrics, ComparedMetrics):
    """All that is reported of one set. A subgroup with too few of a class has only its counts."""

    subgroups: dict[str, ComparedMetrics | Counts]
    by: dict[str, dict[str, GroupMetrics]]
    """By each column of ``--by``, and then by group."""


class MetricsFile(SetMetrics):
    """The top level repeats the metrics of the set that the report leads with."""

    format_version: int
    model: str
    classes: list[str]
    sets: dict[str, SetMetrics]
    excluded: dict[str, int]
    points: dict[str, dict[str, int]]
    """By class, how many points were ``given``, and at how many a nodule was ``not_found``. Empty without points."""


class ExperimentMetrics(MetricsFile):
    """The file of `train` and `study`, to which each method may add keys of its own."""

    set: str


class EvaluationMetrics(MetricsFile):
    """Its top level is of all the judged nodules, whichever set the report leads with."""

    headline_set: str
    independent: bool | None
    nodules_seen_in_training: int


class StudyMetrics(Metrics):
    """Of one model in a study: its seeds together, and the areas of each seed alone."""

    auc_by_seed: list[float]
    pr_auc_by_seed: list[float]
