"""Telling the user, before a job on a cohort starts, what the cohort holds and how long the job will take.

The times here, and those that analyses and recipes declare, are for one core of an ordinary computer. Computers differ,
so the user is given a range. Once the work is under way, the progress bar has the measured time that is left.
"""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from nodulesuite.cohorts.cohort import Cohort
from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.reading import files_of
from nodulesuite.running.scans import ScanSpec

BYTES_READ_A_SECOND = 150e6
SECONDS_TO_MEASURE, SECONDS_TO_OUTLINE = 0.01, 0.15
# Comparing a scan with an earlier one takes this many times as long as reading it. Whole chests are registered on a
# coarse grid, so for them it takes about the same time however large their files are.
COMPARING, SECONDS_TO_COMPARE_CHESTS = 20, 4.5
# The sizes of this many scans stand for all.
SAMPLED_SCANS = 20
# The range runs from the estimate divided by this to the estimate times this.
UNCERTAINTY = 2
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sequel:
    """What a job adds to its forecast: sentences about the cohort, and the time of all that follows the scans."""

    about: str = ""
    seconds: float = 0.0
    may_use_gpu: bool = False
    contents: str = ""
    """What the cohort holds, if its rows are not simply nodules."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def contents(cohort: Cohort) -> str:
    """It counts rows, since how many nodules a mask holds is not known until it is read."""
    text = f"Found {counted(len(cohort.sheet.rows), 'row')} in {counted(len(cohort.scans), 'scan')}"
    if all(spec.patient for spec in cohort.scans):
        text += f" of {counted(len({spec.patient for spec in cohort.scans}), 'patient')}"
    if points := sum(request.point is not None for spec in cohort.scans for request in spec.requests):
        text += f"; {counted(points, 'point')} to outline"
    return f"{text}."


def scan_seconds(scans: Sequence[ScanSpec], seconds_per_nodule: float) -> float:
    """The work of reading these scans and analysing their nodules. Each row is taken to be one nodule."""
    if not scans:
        return 0.0
    sample = scans[:: math.ceil(len(scans) / SAMPLED_SCANS)]
    reading = sum(map(_image_bytes, sample)) / len(sample) / BYTES_READ_A_SECOND
    comparing = min(COMPARING * reading, SECONDS_TO_COMPARE_CHESTS) * sum(spec.earlier is not None for spec in scans)
    requests = [request for spec in scans for request in spec.requests]
    points = sum(request.point is not None for request in requests)
    analysing = len(requests) * (SECONDS_TO_MEASURE + seconds_per_nodule) + points * SECONDS_TO_OUTLINE
    return len(scans) * reading + comparing + analysing


def _image_bytes(spec: ScanSpec) -> int:
    size = 0
    for image in {request.image for request in spec.requests}:
        # A file that cannot be read is reported with its scan.
        with suppress(OSError, InputError):
            size += sum(file.stat().st_size for file in files_of(image))
    return size


def in_words(seconds: float) -> str:
    """The range round an estimate, in round numbers."""
    low, high = seconds / UNCERTAINTY / 60, seconds * UNCERTAINTY / 60
    if high <= 1:
        return "under a minute"
    if low < 1:
        return f"up to {math.ceil(high)} minutes"
    if low < 60:
        return f"{_rounded(low)} to {_rounded(high)} minutes"
    if low < 24 * 60:
        return f"{_rounded(low / 60)} to {_rounded(high / 60)} hours"
    return f"{_rounded(low / 60 / 24)} to {_rounded(high / 60 / 24)} days"


def _rounded(number: float) -> int:
    return round(number) if number < 20 else int(round(number, -1))


def announce(found: str, seconds_for_scans: float, sequel: Sequel) -> None:
    duration = in_words(seconds_for_scans + sequel.seconds)
    caveat = ", or less with a GPU or many cores" if sequel.may_use_gpu else ""
    log.info("%s This should take %s%s.", f"{found} {sequel.about}".strip(), duration, caveat)
