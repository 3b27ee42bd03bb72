"""Recognising a training table by its findings alone, where it has no features or pixels to hash.

One patient's age and sex are those of many, and a hash of them could be undone by trying them all. So a hash covers a
run of patients who follow each other in the order of their ids. No id goes into it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from nodulesuite.files import digest
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.source import EXCLUDED_LABEL, NO_LABEL

RUN = 8
# A run that says less than this about its patients could recur in another cohort by chance.
LEAST_BITS = 32


def run_hashes(labelled: LabelledCohort, findings: Sequence[str], index: Array) -> list[str]:
    """Of the runs among the nodules at `index`, which are whole sets."""
    hashes = set()
    for _, contents in _sequences(labelled, findings, index):
        counts = Counter(contents)
        # Runs that overlapped could be undone one patient at a time, once one was known.
        for run in _runs(contents)[::RUN]:
            if sum(math.log2(len(contents) / counts[one]) for one in set(run)) >= LEAST_BITS:
                hashes.add(_hash(run))
    return sorted(hashes)


def in_known_runs(labelled: LabelledCohort, findings: Sequence[str], hashes: Sequence[str]) -> Array:
    """For each nodule, whether its patient is in one of those runs, or in a short break of them."""
    stored, seen = set(hashes), []
    for patients, contents in _sequences(labelled, findings, np.arange(len(labelled.data))):
        starts = [start for start, run in enumerate(_runs(contents)) if _hash(run) in stored]
        # A corrected cell or a dropped row breaks every run that it is in, so the patients near a run count too.
        seen += [patient for start in starts for patient in patients[max(0, start - RUN) : start + 2 * RUN]]
    return np.isin(labelled.data.patients, seen)


def _sequences(
    labelled: LabelledCohort, findings: Sequence[str], index: Array
) -> Iterator[tuple[list[str], list[str]]]:
    """For each set, its labelled patients in order, and the findings of each as a text."""
    by_set: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    order = {}
    for position in index:
        record, patient = labelled.records[position], str(labelled.data.patients[position])
        if record.row and record.left_out not in (NO_LABEL, EXCLUDED_LABEL):
            by_set[record.split][patient].add(repr([record.findings.get(name) for name in findings]))
            order[patient] = (patient, 0) if record.names["patient"] else ("", record.row.number)
    for contents in by_set.values():
        patients = sorted(contents, key=order.__getitem__)
        yield patients, [repr(sorted(contents[patient])) for patient in patients]


def _runs(contents: list[str]) -> list[list[str]]:
    return [contents[start : start + RUN] for start in range(len(contents) - RUN + 1)]


def _hash(run: list[str]) -> str:
    return digest(run)[:15]
