"""The compared nodules as arrays, and the figures of agreement that follow from them."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypedDict

import numpy as np

from nodulesuite.imaging.findings import parse_number
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.agreement import limits
from nodulesuite.learning.agreement.intraclass import Intraclass, intraclass, is_crossed
from nodulesuite.learning.agreement.matching import ReadNodule
from nodulesuite.learning.agreement.readings import Measure
from nodulesuite.learning.data.groups import MEASUREMENTS, Grouping, in_order
from nodulesuite.learning.metrics.agreement import MIN_SUBJECTS
from nodulesuite.learning.metrics.records import Interval

READERS_DIFFER = "readers differ"
ANY_TWO = "any two"
Pair = tuple[str, str]


class DiceFigures(TypedDict):
    nodules: int
    mean: float
    mean_ci: Interval
    median: float
    quartiles: list[float]
    lowest: float


class IccFigures(TypedDict):
    icc: float | None
    icc_ci: Interval
    icc_jackknife_ci: Interval


@dataclass(frozen=True, kw_only=True)
class ReaderStudy:
    """`values` is nodules x readers x (`measures`, then `features`), and `dice` is nodules x pairs of readers.

    Both hold NaN where a reader gave none. Unless the model is `two_way`, a column is just one of each nodule's
    outlines, and no one reader's. That is so if the user has called the readers `anonymous`, or if they seldom meet.
    """

    readers: Sequence[str]
    measures: Sequence[Measure]
    features: Sequence[str]
    values: Array
    dice: Array
    patients: Array
    anonymous: bool
    two_way: bool
    min_icc: float

    @classmethod
    def of(
        cls,
        nodules: Sequence[ReadNodule],
        measures: Sequence[Measure],
        features: Sequence[str],
        *,
        anonymous: bool,
        min_icc: float,
    ) -> "ReaderStudy":
        """Each of the `nodules` has two or more outlines that are used."""
        names = [[reading.reader for reading in nodule.used] for nodule in nodules]
        readers = in_order(name for own in names for name in own)
        two_way = not anonymous and is_crossed(np.array([[reader in own for reader in readers] for own in names]))
        places = [[readers.index(name) for name in own] if two_way else range(len(own)) for own in names]
        width = 1 + max(map(max, places))
        values = np.full((len(nodules), width, len(measures) + len(features)), np.nan)
        dice = np.full((len(nodules), width, width), np.nan)
        for n, nodule in enumerate(nodules):
            values[n, places[n]] = [reading.values for reading in nodule.used]
            for (a, first), (b, second) in itertools.combinations(zip(places[n], names[n], strict=True), 2):
                dice[n, a, b] = dice[n, b, a] = nodule.dice[frozenset((first, second))]
        return cls(
            readers=readers,
            measures=measures,
            features=features,
            values=values,
            dice=dice[:, *np.triu_indices(width, 1)],
            patients=np.array([nodule.patient_key for nodule in nodules]),
            anonymous=anonymous,
            two_way=two_way,
            min_icc=min_icc,
        )

    def part(self, index: Array) -> "ReaderStudy":
        return replace(self, values=self.values[index], dice=self.dice[index], patients=self.patients[index])

    @property
    def design(self) -> Array:
        """Nodules x readers: who outlined which. Every outline has a size."""
        return np.isfinite(self.values[..., 0])

    @property
    def form(self) -> str:
        return "ICC(2,1)" if self.two_way else "ICC(1,1)"

    @property
    def is_clustered(self) -> bool:
        return len(set(self.patients)) < len(self.patients)

    @cached_property
    def pairs(self) -> dict[Pair, int]:
        """The position of each pair of readers who met. There are none if a reader's name is not one person's."""
        if not self.two_way:
            return {}
        named = [(self.readers[a], self.readers[b]) for a, b in limits.pairs_of(len(self.readers))]
        return {pair: n for n, pair in enumerate(named) if np.isfinite(self.dice[:, n]).any()}

    @cached_property
    def iccs(self) -> Intraclass:
        return intraclass(self.values, self.patients, two_way=self.two_way)

    @property
    def stable(self) -> Array:
        """For each feature, whether it is."""
        return np.asarray(self.iccs.icc[len(self.measures) :] >= self.min_icc)

    @property
    def stable_count(self) -> int | None:
        """None if there are too few nodules to tell."""
        return int(self.stable.sum()) if len(self.patients) >= MIN_SUBJECTS else None

    @property
    def quoted_intervals(self) -> Array:
        """The F distribution's are too narrow if patients have several nodules."""
        return self.iccs.robust if self.is_clustered else self.iccs.interval

    def icc_figures(self, position: int) -> IccFigures:
        """Of the measure or feature at this position."""
        found = self.iccs
        usual, robust = (
            one.tolist() if np.isfinite(one).all() else None
            for one in (found.interval[position], found.robust[position])
        )
        icc = float(found.icc[position]) if np.isfinite(found.icc[position]) else None
        return IccFigures(icc=icc, icc_ci=usual, icc_jackknife_ci=robust)

    def dice_figures(self, pair: Pair | None = None) -> DiceFigures:
        """Without a `pair`, of each nodule's mean over its pairs."""
        values = self.dice[:, self.pairs[pair]] if pair else limits.nodule_means(self.dice)
        known = np.isfinite(values)
        low, median, high = np.percentile(values[known], [25, 50, 75]).tolist()
        interval = limits.mean_interval(values[known], self.patients[known])
        return DiceFigures(
            nodules=int(known.sum()),
            mean=float(values[known].mean()),
            mean_ci=np.clip(interval, 0, 1).tolist() if interval else None,
            median=median,
            quartiles=[low, high],
            lowest=float(values[known].min()),
        )

    def differences(self, measure: Measure, pair: Pair | None = None) -> tuple[Array, Array]:
        """As `limits.differences_of`, for one `pair` or for all."""
        values = self.values[..., self.measures.index(measure)]
        means, differences = limits.differences_of(values, relative=measure.relative)
        columns = [self.pairs[pair]] if pair else slice(None)
        return means[:, columns], differences[:, columns]

    def limits_of(self, measure: Measure, pair: Pair | None = None) -> limits.Limits:
        differences = self.differences(measure, pair)[1]
        if pair:
            return limits.pair_limits(differences[:, 0], self.patients)
        return limits.pooled_limits(differences, self.patients)

    @property
    def comparisons(self) -> list[Pair | None]:
        """The pairs to report, the main one first. None stands for any two readers."""
        return [*self.pairs] if len(self.pairs) == 1 and len(self.readers) == 2 else [None, *self.pairs]


def pair_title(pair: Pair | None, link: str = "and") -> str:
    return f"{pair[0]} {link} {pair[1]}" if pair else ANY_TWO


def groups_of(nodules: Sequence[ReadNodule], grouping: Grouping) -> Array:
    """Each nodule's group, or blank.

    A measurement is averaged over the readers first, so that those who disagree across a limit still count.
    """
    values = [[grouping.value(reading.row, reading.known) for reading in nodule.used] for nodule in nodules]
    numbers = [[parse_number(str(value)) for value in own if value not in (None, "")] for own in values]
    if (grouping.name in MEASUREMENTS or grouping.limits) and not any(None in own for own in numbers):
        means = [float(np.mean(np.array(own, float))) if own else None for own in numbers]
        return np.array(grouping.groups(means, [True] * len(means)))
    every = [value for own in values for value in own]
    named = iter(grouping.groups(every, [True] * len(every)))
    return np.array([_majority([next(named) for _ in own]) for own in values])


def _majority(groups: Sequence[str]) -> str:
    given = Counter(filter(None, groups))
    if not given:
        return ""
    group, count = given.most_common(1)[0]
    return group if count > given.total() / 2 else READERS_DIFFER
