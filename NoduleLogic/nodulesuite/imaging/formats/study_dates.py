"""When a scan was made, by its DICOM headers. Such a date checks the user's order of scans, and is never shown."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.reading import Case, is_dicom

if TYPE_CHECKING:
    from nodulesuite.imaging.formats.dicom.frames import Frame

# There was no CT before this year, so an earlier date is an anonymiser's placeholder.
FIRST_YEAR = 1971


def study_date(case: Case) -> datetime.date | None:
    """None unless it is DICOM, and its slices agree."""
    return date_of_slices(case.slices) if case.slices else None


def date_of_slices(slices: Sequence["Frame"]) -> datetime.date | None:
    """None unless they agree."""
    from nodulesuite.imaging.formats.dicom.headers import quietly, value_of

    with quietly():
        dates = {str(value_of(frame.header.tags, "StudyDate")) for frame in slices}
    return _date(dates.pop()) if len(dates) == 1 else None


def was_made_before(image: Path, date: datetime.date) -> bool:
    """Whether every CT slice of a DICOM file or folder says so. It reads headers only until one does not."""
    found = False
    with suppress(InputError, OSError):
        for own in _dates_in(image) if is_dicom(image) else ():
            if own is None or own >= date:
                return False
            found = True
    return found


def _dates_in(image: Path) -> Iterator[datetime.date | None]:
    from nodulesuite.imaging.formats.dicom.headers import quietly, read_header

    for file in filter(Path.is_file, image.rglob("*") if image.is_dir() else [image]):
        with quietly():
            header = read_header(file)
            dates = [_date(str(header.tags.get("StudyDate")))] if header and header.is_ct_slice else []
        yield from dates


def _date(text: str) -> datetime.date | None:
    try:
        date = datetime.datetime.strptime(text.strip(), "%Y%m%d").date()
    except ValueError:
        return None
    return date if date.year >= FIRST_YEAR else None
