"""Many models' curves in one plot. Each keeps its colour and dashes throughout, and the legend lies below the axes."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from sklearn.metrics import roc_curve

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.metrics.decisions import net_benefit
from nodulesuite.learning.metrics.plots import DECISION_THRESHOLDS, GUIDE, PALETTE, Plot, drawing

# There are three of these and eight colours, so no two of 24 models look alike, and neighbours differ even in grey.
DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)))
MARKERS = "osD^vP*X"
LEGEND_CHARACTERS = 46
# A calibration curve has a point for about this many nodules. Points of a few nodules each would be a tangle.
NODULES_A_POINT, FEWEST_POINTS, MOST_POINTS = 30, 3, 10


@dataclass(frozen=True)
class Curve:
    """`place` is the model's among all those of the comparison."""

    title: str
    place: int
    score: Array

    @property
    def style(self) -> dict[str, Any]:
        colour, dashes = PALETTE[self.place % len(PALETTE)], DASHES[self.place % len(DASHES)]
        return {"color": colour, "linestyle": dashes, "linewidth": 1.3}


@contextmanager
def _overlay(x: str, y: str, titles: Sequence[str]) -> Iterator[tuple[Plot, list[Line2D]]]:
    """The block adds a line to the list for each of the `titles`."""
    labels = [textwrap.fill(title, LEGEND_CHARACTERS) for title in titles]
    with drawing(x, y, size=(3.25, 3.2)) as plot:
        lines: list[Line2D] = []
        yield plot, lines
        # The axes are laid out first, so that they have one size however long the legend is.
        plot.figure.draw_without_rendering()
        plot.figure.set_layout_engine("none")
        plot.figure.legend(lines, labels, loc="upper left", bbox_to_anchor=(0, 0), fontsize=7.5, handlelength=3)


def roc(truth: Array, curves: Sequence[Curve]) -> str:
    with _overlay("1 - specificity", "Sensitivity", [one.title for one in curves]) as (plot, lines):
        plot.axes.plot([0, 1], [0, 1], **GUIDE)
        for one in curves:
            lines += plot.axes.plot(*roc_curve(truth, one.score)[:2], **one.style)
    return plot.svg


def calibration_points(truth: Array, probability: Array) -> tuple[Array, Array]:
    """The mean probability and the share of positives in groups of about equal size. Ties stay in one group."""
    count = int(np.clip(len(truth) // NODULES_A_POINT, FEWEST_POINTS, MOST_POINTS))
    limits = np.quantile(probability, np.arange(1, count) / count)
    _, groups = np.unique(np.searchsorted(limits, probability), return_inverse=True)
    sizes = np.bincount(groups)
    return np.bincount(groups, probability) / sizes, np.bincount(groups, truth) / sizes


def calibration(truth: Array, curves: Sequence[Curve]) -> str:
    with _overlay("Predicted", "Observed", [one.title for one in curves]) as (plot, lines):
        plot.axes.plot([0, 1], [0, 1], **GUIDE)
        for one in curves:
            marker = MARKERS[one.place % len(MARKERS)]
            lines += plot.axes.plot(*calibration_points(truth, one.score), marker=marker, markersize=4, **one.style)
    return plot.svg


def decisions(truth: Array, curves: Sequence[Curve]) -> str:
    thresholds, titles = DECISION_THRESHOLDS, [*(one.title for one in curves), "Act on all; act on none"]
    with _overlay("Threshold probability", "Net benefit", titles) as (plot, lines):
        for one in curves:
            lines += plot.axes.plot(thresholds, net_benefit(truth, one.score, thresholds), **one.style)
        plot.axes.axhline(0, **GUIDE)
        lines += plot.axes.plot(thresholds, net_benefit(truth, np.ones(len(truth)), thresholds), **GUIDE)
        plot.axes.set_ylim(-0.15 * truth.mean(), 1.1 * truth.mean())
    return plot.svg
