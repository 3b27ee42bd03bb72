"""Which of its 56 features raised and lowered one nodule's score."""

import numpy as np

from nodulesuite.core.explanation import Explanation
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.metrics.shapley import explanation, shapley_values
from nodulesuite.methods.risk.inputs import RGGA_56
from nodulesuite.methods.risk.predictor import RiskPredictor

NODES_AT_ONCE = 256


def explain_score(predictor: RiskPredictor, encoded: Array, features: Array, edges: Array, node: int) -> Explanation:
    """SHAP values against the training mean. The nodule's image, its neighbours and the edges stay as they are."""
    # With two graph layers, only the neighbours and their neighbours can affect the score.
    relevant = edges[:, np.isin(edges[1], edges[0, edges[1] == node])]
    members, numbered = np.unique(relevant, return_inverse=True)
    local_edges, target = numbered.reshape(relevant.shape), int(np.searchsorted(members, node))
    size = len(members)
    outer = np.setdiff1d(np.arange(size), local_edges[1])
    local_edges = np.hstack([local_edges, [outer, outer]])

    def scores_of_copies(rows: Array) -> Array:
        varied = np.tile(features[members], (len(rows), 1))
        varied[target::size] = rows
        all_edges = np.hstack([local_edges + copy * size for copy in range(len(rows))])
        images = np.tile(encoded[members], (len(rows), 1, 1))
        return predictor.score_graph(images, varied, all_edges).scores[target::size]

    def scores(rows: Array) -> Array:
        step = NODES_AT_ONCE // size + 1
        return np.concatenate([scores_of_copies(rows[start : start + step]) for start in range(0, len(rows), step)])

    values, base = shapley_values(scores, np.zeros((1, len(RGGA_56))), features[[node]])
    return explanation(RGGA_56, values[0, :, 0], float(base[0]), of="the score")
