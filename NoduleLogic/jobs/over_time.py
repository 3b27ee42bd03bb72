"""A cohort's dated scans: each patient's follow-up, and each named nodule's habitats from scan to scan."""

import datetime
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from NoduleLogic.clinical.registration import coarse
from NoduleLogic.errors import InputError
from NoduleLogic.files import digest, read_stored_json, write_json
from NoduleLogic.imaging.nodule import Margin
from NoduleLogic.imaging.reading import read_case
from NoduleLogic.jobs.cohorts.cohort import Cohort, ScanSpec
from NoduleLogic.jobs.cohorts.sheet import Row
from NoduleLogic.jobs.entries import FAILED, load_entries
from NoduleLogic.jobs.follow_up import COLUMNS, Visit, follow_up
from NoduleLogic.jobs.provenance import code_fingerprint
from NoduleLogic.jobs.records import Record
from NoduleLogic.jobs.running.pool import Workers
from NoduleLogic.jobs.running.store import Store, input_key
from NoduleLogic.models.analysis import unexpected
from NoduleLogic.progress import Progress

COHORT_COLUMNS = [
    "patient",
    "scan",
    "date",
    "earlier_scan",
    *(column for column in COLUMNS if "segment_id" not in column),
]


@dataclass(frozen=True)
class Dated:
    date: datetime.date
    spec: ScanSpec


def date_of(cohort: Cohort, row: Row) -> str:
    found = cohort.dates.get(row.number, {}).get("date")
    return found.isoformat() if found else ""


def follow_ups(cohort: Cohort, store: Store, workers: Workers, progress: Progress) -> list[dict[str, Any]]:
    """Each dated scan against the patient's last one before it. Comparisons are stored, like scans, as they finish."""
    by_patient: dict[str, dict[int, Dated]] = defaultdict(dict)
    for row, (scan, _) in zip(cohort.sheet.rows, cohort.places, strict=True):
        if row["patient"] and (date := cohort.dates.get(row.number, {}).get("date")):
            by_patient[row["patient"]][scan] = Dated(date, cohort.scans[scan])
    in_order = [sorted(scans.values(), key=lambda one: one.date) for scans in by_patient.values()]
    pairs = [(before, now) for scans in in_order for before, now in itertools.pairwise(scans) if before.date < now.date]
    paths = [
        store.state
        / "follow-up"
        / f"{digest(code_fingerprint(), [(input_key(one.spec), str(one.date)) for one in pair])}.json"
        for pair in pairs
    ]
    rows = [read_stored_json(path) for path in paths]
    due = [position for position, found in enumerate(rows) if found is None]
    for done, (position, found) in enumerate(workers.run(compare, [pairs[n] for n in due]), 1):
        number = due[position]
        rows[number] = [_failure(pairs[number], "The process comparing these scans died.")] if found is None else found
        if all(row["pairing"] != FAILED for row in rows[number]):
            write_json(paths[number], found)
        progress("Follow-up", done, len(due))
    return [row for found in rows for row in found]


def compare(pair: tuple[Dated, Dated]) -> list[dict[str, Any]]:
    """A fault in one comparison is that patient's alone."""
    try:
        return _compare(pair)
    except Exception as error:
        return [_failure(pair, str(error) if isinstance(error, InputError) else unexpected(error))]


def _compare(pair: tuple[Dated, Dated]) -> list[dict[str, Any]]:
    """Nodules that the cohort calls the same are paired; the rest are paired by registration."""
    before, now = (_visit(one.spec) for one in pair)
    earlier, current = (
        {
            e.name: e.segment_id
            for e in visit.entries
            if e.nodule and e.request is not None and one.spec.requests[e.request].nodule
        }
        for visit, one in zip((before, now), pair, strict=True)
    )
    given = {current[name]: earlier[name] for name in current.keys() & earlier.keys()}
    return [_heading(pair) | row for row in follow_up(now, before, (pair[1].date - pair[0].date).days, given)]


def _visit(spec: ScanSpec) -> Visit:
    # Segment ids repeat between the masks of one scan.
    entries = [replace(entry, segment_id=str(n)) for n, entry in enumerate(load_entries(spec, Margin()))]
    if len({request.image for request in spec.requests}) > 1:
        return Visit(None, entries)
    try:
        return Visit(coarse(read_case(spec.requests[0].image, spec.requests[0].mask).scan), entries)
    except (InputError, OSError):
        return Visit(None, entries)


def _heading(pair: tuple[Dated, Dated]) -> dict[str, Any]:
    before, now = pair
    return {
        "patient": now.spec.patient,
        "scan": now.spec.scan,
        "date": now.date.isoformat(),
        "earlier_scan": before.spec.scan,
    }


def _failure(pair: tuple[Dated, Dated], note: str) -> dict[str, Any]:
    return _heading(pair) | {"pairing": FAILED, "note": note}


def timeline(cohort: Cohort, records: Iterable[tuple[Row, Record]]) -> list[dict[str, Any]]:
    """The rows of nodules that the cohort names on more than one date, by patient, nodule and date."""
    rows = [
        {key: value for key, value in record.row.items() if "_original_" not in key} | {"date": date}
        for row, record in records
        if row["patient"]
        and row["nodule"]
        and (date := date_of(cohort, row))
        and record.row.get("habitat1_fraction") is not None
    ]
    counts = Counter((row["patient"], row["nodule"]) for row in rows)
    repeated = (row for row in rows if counts[row["patient"], row["nodule"]] > 1)
    return sorted(repeated, key=lambda row: (str(row["patient"]), str(row["nodule"]), str(row["date"])))
