"""Candidate rules: every path from the root of a tree, in three kinds of ensemble with the paper's settings."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from nodulesuite.imaging.volume import Array

BOOSTING, FOREST, ADABOOST = "gradient boosting", "random forest", "AdaBoost"
SOURCES = (BOOSTING, FOREST, ADABOOST)
# The longest of the paper's rules.
MAX_DEPTH = 5
MIN_SUPPORT = 0.05

# A column, whether its rank is above or at most the limit, and the limit. A path is all of its tests together.
Test = tuple[int, bool, int]
Path = tuple[Test, ...]


class RankedFeatures:
    """Features as ranks among their distinct training values, so that trees never meet scale or rounding."""

    def __init__(self, features: Array) -> None:
        self.values, ranks = zip(*(np.unique(column, return_inverse=True) for column in features.T), strict=True)
        self.ranks = np.column_stack(ranks)

    def covers(self, path: Path) -> Array:
        covered = np.ones(len(self.ranks), bool)
        for column, above, limit in path:
            covered &= (self.ranks[:, column] > limit) == above
        return covered

    def threshold(self, column: int, limit: int) -> float:
        """The shortest decimal that parts the same training nodules."""
        low, high = self.values[column][limit : limit + 2]
        shortened = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
        return next((value for value in shortened if low < value < high), float(low))

    def simplified(self, path: Path) -> Path:
        """Without the tests that change nothing on the training nodules."""
        covered = self.covers(path)
        for test in path:
            rest = tuple(other for other in path if other != test)
            if rest and np.array_equal(self.covers(rest), covered):
                path = rest
        return path


# Checking the same settings and ranks for each of a thousand small trees would take longer than growing them.
@config_context(skip_parameter_validation=True, assume_finite=True)
def _trees(source: str, ranks: Array, truth: Array) -> list[Any]:
    if source == BOOSTING:
        boosted = GradientBoostingClassifier(n_estimators=500, max_depth=5, learning_rate=0.1, random_state=0)
        return list(boosted.fit(ranks, truth).estimators_[:, 0])
    if source == FOREST:
        return list(RandomForestClassifier(500, min_samples_leaf=1, random_state=0).fit(ranks, truth).estimators_)
    adaptive = AdaBoostClassifier(DecisionTreeClassifier(max_depth=5), n_estimators=30, random_state=0)
    return list(adaptive.fit(ranks, truth).estimators_)


def candidates(source: str, ranked: RankedFeatures, truth: Array) -> dict[Path, Array]:
    """Each rule with the nodules it covers. Of rules that cover the same nodules, the shortest stands."""
    smallest = max(3, MIN_SUPPORT * len(truth))

    def walk(tree: Any, node: int, path: Path, covered: Array) -> Iterator[tuple[Path, Array]]:
        if tree.children_left[node] < 0 or len(path) == MAX_DEPTH:
            return
        column, limit = int(tree.feature[node]), int(tree.threshold[node])
        higher = ranked.ranks[:, column] > limit
        for child, above in ((tree.children_left[node], False), (tree.children_right[node], True)):
            part = covered & (higher == above)
            if (count := np.count_nonzero(part)) >= smallest:
                if count <= len(truth) - smallest:
                    yield (*path, (column, above, limit)), part
                yield from walk(tree, child, (*path, (column, above, limit)), part)

    found = [
        rule
        for model in _trees(source, ranked.ranks, truth)
        for rule in walk(model.tree_, 0, (), np.ones(len(truth), bool))
    ]
    distinct: dict[bytes, tuple[Path, Array]] = {}
    for path, covered in sorted(found, key=lambda rule: len(rule[0])):
        distinct.setdefault(coverage_key(covered), (path, covered))
    return dict(distinct.values())


def coverage_key(covered: Array) -> bytes:
    """A key for the nodules that a rule covers. A rule and its exact opposite tell the same, so they share one."""
    return np.packbits(covered ^ covered[0]).tobytes()
