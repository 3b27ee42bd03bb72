"""Adding a case to a cohort file, with copies of its scan and outlines."""

import contextlib
import datetime
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from nodulesuite.cohorts.cohort import read_cohort_sheet
from nodulesuite.cohorts.headings import meaning_of
from nodulesuite.cohorts.ids import id_of_voxels
from nodulesuite.cohorts.sheet import Row, Sheet, column_key
from nodulesuite.cohorts.tables import write_table
from nodulesuite.core.segments import FAILED, cut_segments
from nodulesuite.errors import InputError
from nodulesuite.files import safe_name
from nodulesuite.imaging.formats.itk import write_image
from nodulesuite.imaging.formats.reading import Case, read_image
from nodulesuite.imaging.formats.segnrrd import Segmentation
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.outline import Outline
from nodulesuite.imaging.outline_source import READER, SOURCE_TAGS
from nodulesuite.imaging.volume import Volume


def add_to_cohort(path: Path, case: Case, patient: str, date: str = "", headings: Iterable[str] = ()) -> int:
    """Add a row for each nodule, and return how many. The scan's id comes from its voxels, so it names no one.

    `headings` are the user's own spellings, for any of the findings that need a new column.
    """
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError("End the cohort file's name in .csv or .xlsx.")
    if not patient.strip():
        raise InputError("Give the patient an id. It keeps their scans together when a model is trained.")
    if case.scan.stacks:
        raise InputError(
            "The series has a gap, or changes its slice interval, which a copy would hide. List its DICOM folder and "
            "its segmentation in the cohort file yourself."
        )
    if case.scan.warp or any(outline.mask.warp for outline in case.outlines):
        raise InputError("A non-linear transform cannot be saved into a cohort. Harden it in the Data module first.")
    sheet = read_cohort_sheet(path) if path.exists() else None
    names = {"patient": patient.strip(), "scan": id_of_voxels(case.scan), "date": date}
    folder = Path("cases", safe_name(f"{names['patient']} {names['scan']}"))
    if sheet and (row := _row_of_scan(sheet, path.parent, case.scan, names)):
        raise InputError(
            f"{path.name} already has this scan, in row {row.number}, as patient '{row['patient']}'. "
            "To replace it, remove its rows and their files first."
        )
    if (path.parent / folder).exists():
        raise InputError(f"{path.parent / folder} already holds this scan's files. Remove that folder first.")
    segments = cut_segments(case, {}, Margin(), located=False)
    if failed := next((segment for segment in segments if segment.status == FAILED), None):
        raise InputError(f"Segment '{failed.name}' cannot be analysed, so the case was not saved. {failed.message}")
    nodules = [(outline, one.nodule) for outline, one in zip(case.outlines, segments, strict=True) if one.nodule]
    if not nodules or len({nodule.name for _, nodule in nodules}) < len(nodules):
        raise InputError("The case needs at least one nodule, and each needs a name of its own.")

    rows = []
    try:
        write_image(path.parent / folder / "ct.nrrd", case.scan)
        for number, (outline, nodule) in enumerate(nodules, 1):
            mask = folder / f"nodule-{number}.nrrd"
            _write_mask(path.parent / mask, outline)
            files = {"nodule": nodule.name, "image": (folder / "ct.nrrd").as_posix(), "mask": mask.as_posix()}
            rows.append({**names, **files, **nodule.findings})
        _append(path, sheet, rows, {column_key(heading): heading for heading in headings})
    except OSError:
        shutil.rmtree(path.parent / folder, ignore_errors=True)
        raise
    return len(rows)


def _write_mask(path: Path, outline: Outline) -> None:
    """The outliner's work keeps the tags that say so. Findings go into the cohort file alone."""
    if outline.source == READER:
        write_image(path, replace(outline.mask, array_zyx=outline.mask.array_zyx.astype(np.uint8)))
    else:
        tags = {tag: text for tag, text in outline.tags.items() if tag in SOURCE_TAGS}
        Segmentation.on(outline.mask, [replace(outline, tags=tags)]).write(path)


def _row_of_scan(sheet: Sheet, folder: Path, scan: Volume, names: dict[str, str]) -> Row | None:
    """Release 0.1.0 named scans after their volumes, so the patient's own copies are also compared by content."""
    if named := next((row for row in sheet.rows if row["scan"] == names["scan"]), None):
        return named
    own = {row["image"]: row for row in reversed(sheet.rows) if row["patient"] == names["patient"]}
    for image, row in own.items():
        if image.endswith(".nrrd") and (folder / image).is_file():
            with contextlib.suppress(InputError):
                if np.array_equal(read_image(folder / image).layers[0].array_zyx, scan.array_zyx):
                    return row
    return None


def _takes_our_values(sheet: Sheet, name: str) -> bool:
    """Whether a column that was understood has our unit. Years cannot be added under ``Age (months)``."""
    meaning = meaning_of(sheet.titles[sheet.key_of(name)])
    return meaning is not None and not meaning.note.summary


def _append(path: Path, sheet: Sheet | None, rows: list[dict[str, str | float]], headings: Mapping[str, str]) -> None:
    """Rewriting loses a title row or formatting, so a file that has any is first copied."""
    titles = dict(sheet.titles) if sheet else {}
    old = [{title: row[key] for key, title in titles.items()} for row in sheet.rows] if sheet else []
    if sheet:
        with tempfile.TemporaryDirectory() as scratch:
            write_table(Path(scratch, path.name), list(titles.values()), old)
            if Path(scratch, path.name).read_bytes() != path.read_bytes():
                shutil.copy2(path, path.with_stem(f"{path.stem} before {datetime.datetime.now():%Y-%m-%d %H%M%S}"))
        for name, key in sheet.sources.items():
            if not _takes_our_values(sheet, name):
                # Our own column comes first, so it must also hold what the old rows say.
                for row, cells in zip(sheet.rows, old, strict=True):
                    cells[titles.setdefault(name, name)] = row[name]
            else:
                rows = [{key if own == name else own: value for own, value in row.items()} for row in rows]
    new = [
        {titles.setdefault(key, headings.get(key, key)): value for key, value in row.items() if value != ""}
        for row in rows
    ]
    write_table(path, list(titles.values()), [*old, *new])
