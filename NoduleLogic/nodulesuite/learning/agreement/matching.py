"""Which outlines are of one nodule. The user's ids say so, and the images must bear them out."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse.csgraph import connected_components

from nodulesuite.cohorts.cohort import SECOND_READING
from nodulesuite.cohorts.sheet import Problems
from nodulesuite.core.segments import SKIPPED
from nodulesuite.learning.agreement.overlap import Overlap, overlap_of
from nodulesuite.learning.agreement.readers import NAME_NODULES
from nodulesuite.learning.agreement.readings import Reading
from nodulesuite.learning.data.source import CohortSource

NOT_MEASURED = "Could not be read or measured"
NO_NODULE = "No nodule, or one that its reader had already marked"
ALONE = "No second reader"
APART = "Does not touch the other readers' outlines"
OTHER_IMAGE = "Drawn on another image than the other readers' outlines"
REMEDIES = {
    APART: "Check that these rows name the right nodule and files.",
    OTHER_IMAGE: "Readers must outline the same scan, or crops of it that have kept their origin.",
}
# A label value, a name that Slicer gave, or one that we put together, tells only the order of drawing.
NO_IDENTITY = re.compile(r"(segment[ _]?)?\d*|.*( part \d+|\(mask \d+\))", re.IGNORECASE)


@dataclass
class ReadNodule:
    """One nodule with all its outlines, of which some may be `left_out`. `dice` is by pair of readers."""

    readings: list[Reading]
    dice: dict[frozenset[str], float] = field(default_factory=dict)

    @property
    def used(self) -> list[Reading]:
        return [reading for reading in self.readings if not reading.left_out]

    @property
    def name(self) -> str:
        """The one that a row gives it, or else its segments' if they agree."""
        typed = sorted(reading.row["nodule"] for reading in self.readings if reading.row["nodule"])
        names = sorted(reading.name for reading in self.readings)
        return typed[0] if typed else names[0] if len(set(map(_folded, names))) == 1 else ""

    @property
    def patient(self) -> str:
        return self.readings[0].patient

    @property
    def patient_key(self) -> str:
        """Equal for the nodules of one patient or, if the cohort names none, of one scan."""
        return min(CohortSource.patient(reading.row) for reading in self.readings)

    @property
    def scan(self) -> str:
        return min(reading.scan for reading in self.readings)

    @property
    def left_out(self) -> str:
        """Why it has no two outlines to compare; blank if it has."""
        if self.used:
            return ""
        reasons = {reading.left_out for reading in self.readings}
        return next(reason for reason in (OTHER_IMAGE, APART, NOT_MEASURED, NO_NODULE, ALONE) if reason in reasons)


def nodules_of(readings: Sequence[Reading], problems: Problems) -> list[ReadNodule]:
    """The nodules, in an order that does not depend on the rows'. Each reading that cannot be used is told why."""
    by_scan: dict[tuple[str, str], list[Reading]] = defaultdict(list)
    for reading in readings:
        if reading.voxels is None:
            reading.left_out = NO_NODULE if reading.cells["status"] == SKIPPED else NOT_MEASURED
        if not reading.is_anatomy:
            by_scan[reading.patient, reading.scan].append(reading)
    groups = [group for of_scan in by_scan.values() for group in _by_name(of_scan, problems)]
    problems.check()
    nodules = [ReadNodule(sorted(group, key=lambda reading: reading.reader)) for group in _across_crops(groups)]
    for nodule in nodules:
        _compare(nodule)
    return sorted(nodules, key=lambda nodule: (nodule.patient, nodule.scan, nodule.name))


def left_out_counts(things: Sequence[Reading] | Sequence[ReadNodule]) -> dict[str, int]:
    """How many were left out, by reason."""
    return dict(sorted(Counter(thing.left_out for thing in things if thing.left_out).items()))


def _by_name(readings: Sequence[Reading], problems: Problems) -> Iterable[list[Reading]]:
    """The outlines of one scan, by nodule. If each reader has only one, they need no name."""
    typed = {_folded(reading.row["nodule"]) for reading in readings} - {""}
    if len(typed) <= 1 and len({reading.reader for reading in readings}) == len(readings):
        return [list(readings)]
    groups: dict[str, list[Reading]] = defaultdict(list)
    per_row = Counter(reading.row.number for reading in readings)
    for reading in readings:
        row = reading.row
        if row["nodule"] and per_row[row.number] > 1:
            message = (
                f"It gives one name to a mask with {per_row[row.number]} nodules. Give each a row with its 'segment'."
            )
            problems.add(row, message)
        elif row["nodule"] or row["segment"] or (row["mask"] and not NO_IDENTITY.fullmatch(reading.name)):
            same = groups[_folded(reading.name)]
            if twice := next((one for one in same if one.reader == reading.reader), None):
                problems.add(row, f"Row {twice.row.number} also has a nodule '{reading.name}'. {SECOND_READING}")
            same.append(reading)
        elif reading.voxels:
            problems.add(
                row,
                f"This scan has several nodules, and '{reading.name}' does not say which this is. {NAME_NODULES} If "
                "a mask holds several, give each a row with its 'segment', or name the segments alike for all readers.",
            )
    return groups.values()


def _across_crops(groups: Sequence[list[Reading]]) -> list[list[Reading]]:
    """Without scan ids, each reader's own crop or copy of a scan passes for another scan.

    They are joined if the patient and the nodule's name leave no choice: every file has another reader.
    """
    by_ids: dict[tuple[str, str], list[list[Reading]]] = defaultdict(list)
    joined = []
    for group in groups:
        ids = group[0].patient, _folded(group[0].row["nodule"])
        if any(ids) and not any(reading.row["scan"] for reading in group):
            by_ids[ids].append(group)
        else:
            joined.append(group)
    for alike in by_ids.values():
        readings = [reading for group in alike for reading in group]
        is_plain = len({reading.reader for reading in readings}) == len(readings) == len(alike)
        joined += [readings] if is_plain else alike
    return joined


def _compare(nodule: ReadNodule) -> None:
    """Outlines that do not touch are of different things, whatever their ids say.

    If more than half of them hang together, only the others are left out. Two that are joined only through a third
    count, with a Dice of 0.
    """
    readings = nodule.used
    volumes = [reading.voxels.read() for reading in readings if reading.voxels]
    overlaps: dict[tuple[int, int], Overlap] = {}
    touching, foreign = np.zeros((2, len(readings), len(readings)), bool)
    for a, b in itertools.combinations(range(len(readings)), 2):
        found = overlaps[a, b] = overlap_of(volumes[a], volumes[b])
        # A tilted scan is straightened round each outline, so even one file can give other values.
        is_same_image = found.same_hu or readings[a].image == readings[b].image
        touching[a, b] = found.dice > 0 and is_same_image
        foreign[a, b] = foreign[b, a] = not is_same_image
    part = connected_components(touching, directed=False)[1]
    kept = np.bincount(part)[part] > max(len(readings) / 2, 1)
    for n, reading in enumerate(readings):
        if not kept[n]:
            reading.left_out = ALONE if len(readings) == 1 else OTHER_IMAGE if foreign[n].any() else APART
    for (a, b), found in overlaps.items():
        if kept[a] and kept[b]:
            nodule.dice[frozenset((readings[a].reader, readings[b].reader))] = found.dice


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())
