"""A logistic model as a nomogram: points for each predictor, and from their total the probability."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import expit, logit

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.metrics.plots import drawing
from nodulesuite.methods.features.model import SCORE, Equation, FeatureModel

PROBABILITIES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
# An axis covers these percentiles of the training values, so that one huge nodule does not squeeze all the others.
COVERED = (2.5, 97.5)
# Beyond these probabilities nothing can be read off.
READABLE = (0.005, 0.995)
WIDTH_POINTS = 100.0
# The width of a character of a label, and of the space between two labels, on that scale.
CHARACTER, GAP = 1.0, 0.8
STEPS = (1, 2, 5, 10)
HOW_TO_READ = (
    "In the nomogram, read each predictor's points on the top scale, add them up, and read the probability under their "
    "total. The axes cover the middle 95% of the training values, but stop where the probability is under 0.5% or over "
    "99.5% whatever the other predictors are. Beyond them, use the equation."
)

# The positions of a scale's marks, by their labels.
Marks = Mapping[str, float]


@dataclass(frozen=True)
class Scale:
    title: str
    marks: Marks
    is_numeric: bool = True
    anchor: str = ""
    """A label that is drawn however crowded the scale is."""


def nomogram_scales(model: FeatureModel, terms: Array, outcome: str) -> list[Scale]:
    """All that is drawn, with positions from 0 to 100. `terms` are those of the training nodules."""
    assert isinstance(model.head, Equation)
    effects = _effects(model, terms, model.head)
    least = [min(scale.marks.values()) for scale in effects]
    spans = [max(scale.marks.values()) - low for scale, low in zip(effects, least, strict=True)]
    per_point, at_no_points = max(*spans, 1e-12) / WIDTH_POINTS, model.head.intercept + sum(least)
    predictors = [
        Scale(one.title, {label: (effect - low) / per_point for label, effect in one.marks.items()}, one.is_numeric)
        for one, low in zip(effects, least, strict=True)
    ]
    points = Scale("Points", {str(value): float(value) for value in range(0, 101, 10)})
    return [points, *predictors, *_total_scales(at_no_points, per_point, sum(spans) / per_point, outcome)]


def _effects(model: FeatureModel, terms: Array, equation: Equation) -> list[Scale]:
    """Each predictor's scale, with its marks in log-odds."""
    weights, column = equation.weights, 0
    scales: list[Scale] = []
    columns: dict[int, int] = {}
    for coding in [*model.clinical, None] if model.score else model.codings:
        title = coding.predictor.title if coding else SCORE
        if coding and coding.seen:
            own = [0.0, *weights[column : column + len(coding.seen) - 1]]
            scales.append(Scale(title, dict(zip(coding.seen, own, strict=True)), is_numeric=False))
            column += len(coding.seen) - 1
        else:
            columns[len(scales)] = column
            scales.append(Scale(title, _number_marks(terms[:, column], weights[column])))
            column += 1
    for position, column in columns.items():
        if weight := weights[column]:
            others = [scale.marks.values() for n, scale in enumerate(scales) if n != position]
            rest = equation.intercept + np.array([sum(map(max, others)), sum(map(min, others))])
            useful = sorted((logit(READABLE) - rest) / weight)
            scales[position] = Scale(scales[position].title, _number_marks(terms[:, column], weight, useful))
    return scales


def _number_marks(values: Array, weight: float, useful: Sequence[float] = (-math.inf, math.inf)) -> Marks:
    """Round values, which never pass those of training. Outside `useful`, the probability no longer changes."""
    low, high = np.percentile(values, COVERED)
    if low == high:
        low, high = values.min(), values.max()
    if max(low, useful[0]) < min(high, useful[1]):
        low, high = max(low, useful[0]), min(high, useful[1])
    is_whole = bool(np.all(values % 1 == 0))
    ticks = MaxNLocator(10, steps=STEPS, integer=is_whole).tick_values(low, high)
    fine = max((ticks[1] - ticks[0]) / 10, float(is_whole))
    first, last = math.ceil(round(values.min() / fine, 6)) * fine, math.floor(round(values.max() / fine, 6)) * fine
    return {f"{tick:z.10g}": weight * float(tick) for tick in np.clip(ticks, first, last)}


def _total_scales(at_no_points: float, per_point: float, most: float, outcome: str) -> list[Scale]:
    """The totals are drawn only as far as the probability still changes, so that it can be read."""
    ends = np.clip((logit(READABLE) - at_no_points) / per_point, 0, most)
    ticks = MaxNLocator(12, steps=STEPS).tick_values(*(ends if ends[1] > ends[0] else (0, max(most, 1))))

    def position(total: float) -> float:
        return float((total - ticks[0]) / (ticks[-1] - ticks[0]) * WIDTH_POINTS)

    low, high = expit(at_no_points + per_point * np.array([ticks[0], ticks[-1]]))
    shown = [one for one in PROBABILITIES if low <= one <= high]
    if len(shown) < 4:
        shown = [
            one for one in MaxNLocator(8, steps=STEPS).tick_values(low, high) if low <= one <= high and 0 < one < 1
        ]
    chances = {f"{one:.6g}": position((logit(one) - at_no_points) / per_point) for one in shown}
    totals = {f"{tick:zg}": position(tick) for tick in ticks}
    return [Scale("Total points", totals), Scale(outcome, chances, anchor="0.5")]


def draw_nomogram(scales: Sequence[Scale]) -> str:
    with drawing(size=(9.0, 0.3 + 0.56 * len(scales))) as plot:
        for row, scale in enumerate(scales):
            _draw_scale(plot.axes, row, scale)
        plot.axes.set(xlim=(-8, 108), ylim=(len(scales) - 0.4, -0.6), xticks=[])
        plot.axes.set_yticks(range(len(scales)), [textwrap.fill(one.title, 34) for one in scales])
        plot.axes.tick_params(length=0)
        plot.axes.spines[:].set_visible(False)
    return plot.svg


def _draw_scale(axes: Axes, row: int, scale: Scale) -> None:
    """A number's label is left out where it would touch the last or the anchor; a category's moves to another line."""
    marks = sorted(scale.marks.items(), key=lambda mark: mark[1])
    if not marks:
        return
    axes.plot([marks[0][1], marks[-1][1]], [row, row], color="black", linewidth=0.8)
    # The heights of the lines of labels, and how far to the right each is filled.
    filled = dict.fromkeys((-0.2, 0.24, -0.4, 0.44), -np.inf)
    for order, (label, position) in enumerate(marks):
        half, is_last = CHARACTER * len(label) / 2, order == len(marks) - 1
        free = [height for height, end in filled.items() if position - half >= end + GAP]
        to_anchor = scale.marks.get(scale.anchor, -np.inf) - position
        is_in_the_way = order > 0 and 0 < to_anchor < half + GAP + CHARACTER * len(scale.anchor) / 2
        if scale.is_numeric and (-0.2 not in free or is_in_the_way) and not is_last and label != scale.anchor:
            continue
        height = free[0] if free else min(filled, key=lambda line: filled[line])
        filled[height] = position + half
        axes.plot([position, position], [row, row + np.sign(height) * 0.08], color="black", linewidth=0.8)
        axes.text(position, row + height, label, ha="center", va="center", fontsize=8, gid=f"mark-{row}-{order}")
