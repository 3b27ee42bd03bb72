"""The key from the ids in a job's results to the user's files.

It is the only file of ours that holds paths, so it lies beside the results and not among them.
"""

import csv
import io
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nodulesuite.cohorts.ids import is_made_up
from nodulesuite.cohorts.paths import from_url, survives
from nodulesuite.cohorts.sheet import read_sheet
from nodulesuite.cohorts.tables import guarded
from nodulesuite.errors import InputError
from nodulesuite.files import digest, replacing, unused_name
from nodulesuite.running.scans import ScanSpec, Source

TITLE = "Key from the ids in NoduleSuite's results to your files. Do not share it: paths can name patients."
COLUMNS = ("patient", "scan", "mask_number", "image", "mask")
log = logging.getLogger(__name__)


@dataclass(frozen=True, order=True)
class KeyRow:
    patient: str
    scan: str
    mask_number: str
    image: str
    mask: str
    """Blank for the points on the image."""

    @property
    def source(self) -> Source:
        return Path(self.image), Path(self.mask) if self.mask else None


def key_path(results: Path) -> Path:
    results = Path(os.path.abspath(results))
    return results.parent / f"{results.name}.key.csv"


def read_key(results: Path) -> list[KeyRow]:
    """Empty if there is no key, or none that can be read."""
    try:
        sheet = read_sheet(key_path(results), set(COLUMNS).issubset, "")
    except (InputError, OSError):
        return []
    return [
        KeyRow(row["patient"], row["scan"], row["mask_number"], from_url(row["image"]), from_url(row["mask"]))
        for row in sheet.rows
    ]


def known_ids(results: Path) -> dict[Source, str]:
    """The ids that an earlier run made up, by image and mask."""
    return {row.source: row.scan for row in read_key(results) if is_made_up(row.scan)}


def write_key(results: Path, scans: Sequence[ScanSpec]) -> list[str]:
    """Bring the key up to date, and give what to tell the user.

    Scans that have left the cohort stay in it, as earlier tables name them. A key that the user changed is kept.
    """
    path, old = key_path(results), read_key(results)
    current = {
        KeyRow(spec.patient, spec.scan, str(number), str(request.image), str(request.mask or ""))
        for spec in scans
        for number, request in zip(spec.mask_numbers, spec.requests, strict=True)
    }
    ids = {(row.patient, row.scan) for row in current}
    rows = sorted(current | {row for row in old if (row.patient, row.scan) not in ids})
    try:
        if rows != sorted(old):
            with replacing(path) as scratch:
                scratch.write_bytes(_as_csv(rows))
                if path.exists() and path.read_bytes() != _as_csv(old):
                    log.warning("Your own %s is kept as %s", path.name, path.rename(unused_name(path)))
    except OSError as error:
        return [f"The key from ids to your files could not be written to {path} ({error.strerror})."]
    return [f"The key from ids to your files is {path}. It can name patients, so keep it apart from the results."]


def _as_csv(rows: Sequence[KeyRow]) -> bytes:
    """The title ends in a hash of the rows, by which an edit is noticed."""
    cells = [(row.patient, row.scan, row.mask_number, _path_cell(row.image), _path_cell(row.mask)) for row in rows]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows([[f"{TITLE} ({digest(cells)[:8]})"], COLUMNS])
    writer.writerows(map(guarded, line) for line in cells)
    return text.getvalue().encode(errors="backslashreplace")


def _path_cell(path: str) -> str:
    return path if survives(path) or not os.path.isabs(path) else Path(path).as_uri()
