"""SHAP values through the shap library, and their plots."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from NoduleLogic.evaluation.plots import PALETTE, drawing
from NoduleLogic.imaging.volume import Array

SHOWN_FEATURES = 10


def shapley_values(
    function: Callable[[Array], Array], background: Array, rows: Array, *, samples: int = 1000
) -> tuple[Array, Array]:
    """Kernel SHAP of a function from rows x features to rows x outputs.

    Returns the values as rows x features x outputs and the mean output on the background; together they add up to
    each row's output. With ten features or fewer the values are exact.
    """
    import shap

    explainer = shap.KernelExplainer(function, background)
    # shap draws from NumPy's global generator.
    state = np.random.get_state()
    np.random.seed(0)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            values = explainer.shap_values(rows, nsamples=max(samples, 1024), l1_reg=0, silent=True)
    finally:
        np.random.set_state(state)
    return np.reshape(values, (*rows.shape, -1)), np.atleast_1d(explainer.expected_value)


def explanation(names: Sequence[str], values: Array, base: float, *, of: str) -> dict[str, Any]:
    """One nodule's SHAP values as JSON, with a bar plot of the largest as a PNG image."""
    order = np.argsort(-np.abs(values), kind="stable")
    bars = {_short(names[n]): float(values[n]) for n in order[:SHOWN_FEATURES]}
    if len(order) > SHOWN_FEATURES:
        bars[f"{len(order) - SHOWN_FEATURES} other features"] = float(values[order[SHOWN_FEATURES:]].sum())
    with drawing(
        f"Change in {of}: from {base:.2f} to {base + values.sum():.2f}", size=(5.2, 0.7 + 0.22 * len(bars))
    ) as plot:
        drawn = plot.axes.barh(range(len(bars)), list(bars.values()), color=[PALETTE[v > 0] for v in bars.values()])
        plot.axes.bar_label(drawn, fmt="%+.3f", padding=2, fontsize=8)
        plot.axes.set_yticks(range(len(bars)), list(bars))
        plot.axes.axvline(0, color="black", linewidth=0.8)
        plot.axes.use_sticky_edges = False
        plot.axes.margins(x=0.3, y=0.02)
        plot.axes.invert_yaxis()
        png = io.BytesIO()
        plot.figure.savefig(png, format="png", dpi=140, metadata={"Software": None})
    return {
        "base": base,
        "values": dict(zip(names, values.tolist(), strict=True)),
        "png": base64.b64encode(png.getvalue()).decode(),
    }


def _short(name: str) -> str:
    return name.replace("original_", "").replace("_", " ")
