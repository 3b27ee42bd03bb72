"""The figures of an agreement, as SVG text."""

import numpy as np

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.agreement.limits import Limits
from nodulesuite.learning.agreement.readings import Measure
from nodulesuite.learning.metrics.plots import GUIDE, PALETTE, drawing

# With more points than these, each is drawn smaller and fainter.
CROWDED = 300


def bland_altman(measure: Measure, means: Array, differences: Array, found: Limits, order: str) -> str:
    """The bias is a solid line and the limits are dashed, each in the band of its interval."""
    known = np.isfinite(differences)
    unit = "% of the mean" if measure.relative else measure.unit
    x, y = (", ".join(filter(None, parts)) for parts in (["Mean of the two", measure.unit], [order, unit]))
    with drawing(x, y, size=(4.3, 3.2)) as plot:
        size, alpha = (5, 0.25) if known.sum() > CROWDED else (14, 0.7)
        plot.axes.scatter(means[known], differences[known], size, PALETTE[0], alpha=alpha, linewidths=0)
        plot.axes.axhline(0, **GUIDE)
        if measure.relative:
            plot.axes.set_xscale("log")
            plot.axes.xaxis.set_major_formatter("{x:g}")
            plot.axes.xaxis.set_minor_formatter("{x:g}" if np.ptp(np.log10(means[known])) < 1 else "")
        lines = [
            (found["bias"], found["bias_ci"], "-"),
            (found["lower"], found["lower_ci"], "--"),
            (found["upper"], found["upper_ci"], "--"),
        ]
        for value, interval, style in lines:
            if value is not None:
                plot.axes.axhline(value, color=PALETTE[1], linestyle=style, linewidth=1)
                label = f"{value:+z.{measure.digits}f}".replace("-", "\u2212")
                plot.axes.text(1.03, value, label, transform=plot.axes.get_yaxis_transform(), va="center", fontsize=8)
            if interval:
                plot.axes.axhspan(interval[0], interval[1], color=PALETTE[1], alpha=0.15, linewidth=0)
    return plot.svg


def dice_by_size(sizes_mm: Array, dice: Array) -> str:
    with drawing("Long axis, mm (mean of the readers)", "Dice (mean of the pairs)", size=(4.3, 3.2)) as plot:
        plot.axes.scatter(sizes_mm, dice, 10, PALETTE[0], alpha=0.5, linewidths=0)
        plot.axes.set_ylim(0, 1.02)
    return plot.svg


def ranked_iccs(iccs: Array, intervals: Array, min_icc: float) -> str:
    order = np.argsort(-iccs)[: np.isfinite(iccs).sum()]
    with drawing("Features, from the most stable", "ICC with its 95% interval", size=(5.5, 3.2)) as plot:
        ranks = np.arange(1, len(order) + 1)
        low, high = intervals[order].T
        plot.axes.fill_between(ranks, low, high, step="mid", color=PALETTE[0], alpha=0.25, linewidth=0)
        plot.axes.plot(ranks, iccs[order], ".", color=PALETTE[0], markersize=3)
        plot.axes.axhline(min_icc, color=PALETTE[1], linestyle="--", linewidth=1)
        plot.axes.set_ylim(min(0, np.nanmin(iccs)) - 0.02, 1.02)
    return plot.svg
