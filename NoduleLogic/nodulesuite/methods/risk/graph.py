"""The graph of a scan: each nodule listens to itself and to its nearest neighbours in feature space."""

from collections.abc import Iterable, Sequence

import numpy as np

from nodulesuite.imaging.volume import Array

NEIGHBOURS = 5
EDGE_ATTRIBUTES = 4


def nearest_edges(features: Array, overlaps: Iterable[Sequence[int]] = (), *, k: int = NEIGHBOURS) -> Array:
    """A 2 x E array of (source, target). Pairs in `overlaps` outline one nodule twice, and are not joined."""
    distances = np.array([np.linalg.norm(one.astype(float) - features, axis=-1) for one in features])
    for first, second in overlaps:
        distances[first, second] = distances[second, first] = np.inf
    np.fill_diagonal(distances, -1)
    sources = np.argsort(distances, axis=1, kind="stable")[:, : k + 1]
    targets = np.broadcast_to(np.arange(len(features))[:, None], sources.shape)
    allowed = np.isfinite(distances[targets, sources])
    return np.stack([sources[allowed], targets[allowed]]).astype(np.int64)


def edge_attributes(features: Array, edges: Array) -> Array:
    """Two distances and two directions between standardised features.

    In order: root-mean-square difference, mean absolute difference, cosine similarity, and mean signed difference
    (source minus target).
    """
    source, target = features[edges[0]], features[edges[1]]
    step = source - target
    lengths = np.linalg.norm(source, axis=1) * np.linalg.norm(target, axis=1)
    cosine = (source * target).sum(axis=1) / np.maximum(lengths, 1e-6)
    columns = [np.sqrt((step**2).mean(axis=1)), np.abs(step).mean(axis=1), cosine, step.mean(axis=1)]
    return np.column_stack(columns).astype(np.float32)
