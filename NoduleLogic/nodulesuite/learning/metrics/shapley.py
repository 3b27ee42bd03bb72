"""SHAP values through the shap library, and their plots."""

import base64
import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from nodulesuite.core.explanation import SHOWN_FEATURES, Explanation, largest_effects
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.metrics.plots import PALETTE, drawing

# Longer words are wrapped on an axis.
LABEL_CHARACTERS = 44


def shapley_values(function: Callable[[Array], Array], background: Array, rows: Array) -> tuple[Array, Array]:
    """Kernel SHAP of a function from rows x features to rows x outputs.

    Returns the values as rows x features x outputs and the mean output on the background; together they add up to
    each row's output. With ten features or fewer the values are exact.
    """
    import shap

    explainer = shap.KernelExplainer(function, background)
    with _seeded():
        values = explainer.shap_values(rows, nsamples=1024, l1_reg=0, silent=True)
    return np.reshape(values, (*rows.shape, -1)), np.atleast_1d(explainer.expected_value)


def explanation(names: Sequence[str], values: Array, base: float, *, of: str) -> Explanation:
    """`of` names the output that is explained, for the plot's caption."""
    by_name = dict(zip(names, values.tolist(), strict=True))
    effects = largest_effects(by_name)
    lengths = [effect.value for effect in effects]
    with drawing(size=(5.8, 0.7 + 0.3 * len(effects))) as plot:
        plot.figure.supxlabel(f"Change in {of}: from {base:.2f} to {base + values.sum():.2f}", fontsize=9)
        drawn = plot.axes.barh(range(len(effects)), lengths, color=[PALETTE[length > 0] for length in lengths])
        plot.axes.bar_label(drawn, fmt="%+.3f", padding=2, fontsize=8)
        plot.axes.set_yticks(range(len(effects)), [textwrap.fill(one.words, LABEL_CHARACTERS) for one in effects])
        plot.axes.axvline(0, color="black", linewidth=0.8)
        plot.axes.use_sticky_edges = False
        plot.axes.margins(x=0.3, y=0.02)
        plot.axes.invert_yaxis()
        png = io.BytesIO()
        plot.figure.savefig(png, format="png", dpi=140, metadata={"Software": None})
    return {
        "of": of,
        "base": base,
        "values": by_name,
        "png": base64.b64encode(png.getvalue()).decode(),
    }


def importance(names: Sequence[str], by_class: Mapping[str, Array]) -> str:
    """Mean absolute SHAP values as SVG, stacked by class. Each class has rows x features."""
    means = {name: np.abs(values).mean(axis=0) for name, values in by_class.items()}
    order = np.argsort(np.sum(list(means.values()), axis=0))[-2 * SHOWN_FEATURES :]
    with drawing("Mean absolute SHAP value", size=(6.5, 1 + 0.24 * len(order))) as plot:
        left = np.zeros(len(order))
        for name, values in means.items():
            plot.axes.barh(range(len(order)), values[order], left=left, label=name)
            left += values[order]
        plot.axes.set_yticks(range(len(order)), [_short(names[n]) for n in order])
    return plot.svg


def beeswarm(names: Sequence[str], values: Array, features: Array) -> str:
    import shap

    explained = shap.Explanation(values, data=features, feature_names=list(map(_short, names)))
    with drawing(size=(7.5, 1.2 + 0.3 * min(len(names), 2 * SHOWN_FEATURES))) as plot, _seeded():
        shap.plots.beeswarm(explained, 2 * SHOWN_FEATURES, ax=plot.axes, plot_size=None, show=False, s=8)
        plot.axes.tick_params(labelsize=8)
        plot.axes.set_xlabel("SHAP value", fontsize=9)
    return plot.svg


@contextmanager
def _seeded() -> Iterator[None]:
    """shap draws from NumPy's global generator, and warns about its own internals."""
    state = np.random.get_state()
    np.random.seed(0)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        np.random.set_state(state)


def _short(name: str) -> str:
    return name.replace("original_", "").replace("_", " ")
