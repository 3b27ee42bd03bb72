"""The evaluation figures, as SVG text."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.metrics.calibration import reliability
from nodulesuite.learning.metrics.decisions import net_benefit
from nodulesuite.learning.metrics.records import Interval

# Each curve is the truth and the score of one model or class, by its name in the legend.
Curves = Mapping[str, tuple[Array, Array]]
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
STYLE: Any = {
    # A class named $x$ is not a formula.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "NoduleSuite",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "legend.frameon": False,
}
DECISION_THRESHOLDS = np.linspace(0.01, 0.95, 95)
GUIDE: Any = {"color": "#999999", "linestyle": ":", "linewidth": 1}


class Plot:
    """`svg` is filled in when the `drawing` block ends."""

    def __init__(self, size: tuple[float, float]) -> None:
        self.figure = Figure(size, layout="constrained")
        self.axes: Axes = self.figure.add_subplot()
        self.svg = ""


@contextmanager
def drawing(x: str = "", y: str = "", size: tuple[float, float] = (3.9, 3.5)) -> Iterator[Plot]:
    """Draw one plot without pyplot. It neither takes on nor changes the user's backend, style and open figures."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # Text stays text in the SVG, so the browser finds a font for a label in any script.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        plot = Plot(size)
        plot.axes.set(xlabel=x, ylabel=y)
        yield plot
        if plot.axes.get_legend_handles_labels()[0]:
            plot.axes.legend(fontsize=8)
        text = io.StringIO()
        plot.figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None}, bbox_inches="tight")
        plot.svg = text.getvalue()


def roc(curves: Curves) -> str:
    with drawing("1 - specificity", "Sensitivity") as plot:
        plot.axes.plot([0, 1], [0, 1], **GUIDE)
        for name, (truth, score) in curves.items():
            plot.axes.plot(*roc_curve(truth, score)[:2], label=name)
    return plot.svg


def precision_recall(curves: Curves) -> str:
    with drawing("Sensitivity", "PPV") as plot:
        for name, (truth, score) in curves.items():
            precision, recall, _ = precision_recall_curve(truth, score)
            plot.axes.step(recall, precision, where="post", label=name)
        plot.axes.set_ylim(0, 1.03)
    return plot.svg


def calibration(curves: Curves) -> str:
    with drawing("Predicted", "Observed (area: nodules)") as plot:
        plot.axes.plot([0, 1], [0, 1], **GUIDE)
        for name, (truth, score) in curves.items():
            predicted, observed, counts = reliability(truth, score)
            (line,) = plot.axes.plot(predicted, observed, label=name, linewidth=1)
            plot.axes.scatter(predicted, observed, 8 + 200 * counts / counts.sum(), line.get_color())
    return plot.svg


def decision_curves(curves: Curves) -> str:
    thresholds = DECISION_THRESHOLDS
    with drawing("Threshold probability", "Net benefit (dotted: act on all, none)") as plot:
        plot.axes.axhline(0, **GUIDE)
        for name, (truth, score) in curves.items():
            plot.axes.plot(thresholds, net_benefit(truth, np.ones(len(truth)), thresholds), **GUIDE)
            plot.axes.plot(thresholds, net_benefit(truth, score, thresholds), label=name)
        top = max(truth.mean() for truth, _ in curves.values())
        plot.axes.set_ylim(-0.15 * top, 1.1 * top)
    return plot.svg


def confusion(counts: Sequence[Sequence[int]], classes: Sequence[str]) -> str:
    table = np.array(counts)
    with drawing("Called", "Label") as plot:
        plot.axes.pcolormesh(table, cmap="Blues", vmin=0)
        plot.axes.invert_yaxis()
        plot.axes.set_xticks(np.arange(len(classes)) + 0.5, classes)
        plot.axes.set_yticks(np.arange(len(classes)) + 0.5, classes)
        for (row, column), count in np.ndenumerate(table):
            colour = "white" if count > table.max() / 2 else "black"
            plot.axes.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", color=colour)
    return plot.svg


def boxes(groups: Mapping[str, Array], title: str, *, guide: float | None = None) -> str:
    with drawing(title, size=(4.6, 1 + 0.3 * len(groups))) as plot:
        if guide is not None:
            plot.axes.axvline(guide, **GUIDE)
        if groups:
            plot.axes.boxplot(
                list(groups.values()), tick_labels=list(groups), orientation="horizontal", flierprops={"markersize": 2}
            )
        plot.axes.invert_yaxis()
    return plot.svg


def distributions(groups: Mapping[str, Array], limits: Sequence[float]) -> str:
    """Histograms on shared bins, with a dashed line at each limit. The outer 1% of values join the end bins."""
    low, high = np.percentile(np.concatenate(list(groups.values())), [1, 99])
    edges = np.histogram_bin_edges([low, high], 25)
    with drawing(y="Nodules", size=(3.3, 2.2)) as plot:
        for name, values in groups.items():
            plot.axes.hist(values.clip(low, high), edges.tolist(), alpha=0.55, label=name)
        plot.axes.locator_params(axis="x", nbins=4)
        for limit in limits:
            plot.axes.axvline(limit, color="black", linestyle="--", linewidth=0.8)
    return plot.svg


def intervals(estimates: Mapping[str, tuple[float, Interval]], title: str, *, guide: float | None = None) -> str:
    """A forest plot of values and their intervals."""
    with drawing(title, size=(6.5, 1 + 0.24 * len(estimates))) as plot:
        if guide is not None:
            plot.axes.axvline(guide, **GUIDE)
        for row, (value, interval) in enumerate(estimates.values()):
            if interval:
                plot.axes.plot(interval, [row, row], color=PALETTE[0])
            plot.axes.plot(value, row, "o", color=PALETTE[0])
        plot.axes.set_yticks(range(len(estimates)), list(estimates))
        plot.axes.invert_yaxis()
    return plot.svg
