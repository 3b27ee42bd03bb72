"""Setting aside the guessed columns of a cohort that do not fit its files, or contradict themselves within a scan."""

import re
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

from nodulesuite.cohorts.date_text import read_date_column
from nodulesuite.cohorts.ids import Image
from nodulesuite.cohorts.paths import is_path
from nodulesuite.cohorts.sheet import Sheet
from nodulesuite.imaging.findings import FIELDS, is_of_scan
from nodulesuite.imaging.formats.reading import stem_of

# Keys of columns that we do not take for the patient, but that show when another column is not.
RECORD_NUMBER = re.compile(r"(patient_?)?mrn|(medical_?record|hospital)_?(id|no\.?|number)")


def without_doubtful_guesses(
    sheet: Sheet, images: Sequence[Image], masks: Sequence[Path | None], readers: Sequence[str]
) -> Sheet:
    """The sequences have an entry for each row. An id that was guessed must not join or split what the files show."""
    for name in ("patient", "scan", "nodule"):
        if name in sheet.sources and (cause := _file_name(sheet, name, images, masks)):
            sheet = sheet.without(name, cause)
    if "patient" in sheet.sources and (cause := _why_not_patients(sheet, images)):
        sheet = sheet.without("patient", cause)
    if "scan" in sheet.sources:
        ids = [row["scan"] or None for row in sheet.rows]
        if rows := _clash(sheet, ids, images):
            remedy = "give each image its own value. Only if those images are crops of one scan, rename it to 'scan'"
            sheet = sheet.without("scan", f"{rows} give one value to different images", remedy)
        elif rows := _clash(sheet, images, ids):
            sheet = sheet.without("scan", f"{rows} give one image different values")
    named = {image: row["scan"] for row, image in zip(sheet.rows, images, strict=True) if row["scan"]}
    scans = [
        (row["patient"], row["scan"] or named.get(image) or image)
        for row, image in zip(sheet.rows, images, strict=True)
    ]
    if "nodule" in sheet.sources:
        nodules = [
            (scan, reader, row["nodule"]) if row["nodule"] else None
            for scan, reader, row in zip(scans, readers, sheet.rows, strict=True)
        ]
        if rows := _clash(sheet, nodules, range(len(nodules))):
            sheet = sheet.without("nodule", f"{rows} give one name to two nodules of a scan")
    if "earlier_nodule" in sheet.sources:
        known = {"", "new", *(row[name].casefold() for row in sheet.rows for name in ("nodule", "segment"))}
        if row := next((row for row in sheet.rows if row["earlier_nodule"].casefold() not in known), None):
            sheet = sheet.without("earlier_nodule", f"row {row.number} names no nodule of this sheet")
    return without_contradictions(sheet, scans)


def without_contradictions(sheet: Sheet, scans: Sequence[Hashable]) -> Sheet:
    """Without the guessed dates and findings of a scan that differ between its rows. `scans` has each row's scan."""
    for name in list(sheet.sources):
        values: list[object]
        if name == "date":
            dates, _ = read_date_column({row.number: row[name] for row in sheet.rows}, name, sheet.epoch)
            values = [dates.get(row.number) for row in sheet.rows]
        elif is_of_scan(name):
            values = [FIELDS[name].parse(row[name]) for row in sheet.rows]
        else:
            continue
        if rows := _clash(sheet, scans, values):
            sheet = sheet.without(name, f"{rows} give one scan different values")
    return sheet


def _file_name(sheet: Sheet, name: str, images: Sequence[Image], masks: Sequence[Path | None]) -> str:
    """Files are often named after a patient's or a nodule's id, so only for a scan does a bare name count."""
    for row, image, mask in zip(sheet.rows, images, masks, strict=True):
        names = (image.path.name, stem_of(image.path), stem_of(mask or image.path)) if name == "scan" else ()
        if row[name] and (row[name] in names or is_path(row[name], "", sheet.path.parent)):
            return f"row {row.number} has the name of a file"
    return ""


def _why_not_patients(sheet: Sheet, images: Sequence[Image]) -> str:
    if rows := _clash(sheet, images, [row["patient"] for row in sheet.rows]):
        return f"{rows} give one image different values"
    patients = [row["patient"] or None for row in sheet.rows]
    for key in filter(RECORD_NUMBER.fullmatch, sheet.titles):
        records = [row[key] or None for row in sheet.rows]
        if rows := _clash(sheet, patients, records) or _clash(sheet, records, patients):
            return f"it and '{sheet.titles[key]}' disagree on whether {rows} are one patient"
    return ""


def _clash(sheet: Sheet, keys: Iterable[Hashable], values: Iterable[object]) -> str:
    """The first two rows, in words, that have one key and different values. None stands for unknown."""
    first: dict[Hashable, tuple[int, object]] = {}
    for row, key, value in zip(sheet.rows, keys, values, strict=True):
        if key is not None and value is not None:
            number, expected = first.setdefault(key, (row.number, value))
            if value != expected:
                return f"rows {number} and {row.number}"
    return ""
