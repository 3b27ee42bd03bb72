"""The acquisition settings of a row's scan: what the sheet's columns say, and else what its file says."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from nodulesuite.cohorts.sheet import Row, Sheet
from nodulesuite.cohorts.workbook import ERROR_VALUES, NOT_AVAILABLE
from nodulesuite.errors import InputError
from nodulesuite.imaging.acquisition import FROM_FINDINGS, WORDS, Acquisition
from nodulesuite.imaging.findings import FIELDS, UNKNOWN_WORDS, parse_number, plain_words

# Matched against a heading's letters alone. A bare "Model" or "Dose" may mean anything, and is not among them.
HEADINGS = {
    "maker": r"(ct|scanner)?(manufacturer|vendor|maker)",
    "model": r"manufacturers?model(name)?|ctmodel",
    "kernel": r"(ct|convolution|recon|reconstruction)?kernel|(recon|reconstruction)filter",
    "kvp": r"kvp?|(peak)?tubevoltage(kvp?)?",
    "current_ma": r"ma|(xray)?tubecurrent(ma)?",
    "exposure_mas": r"mas|exposuremas|tubecurrent(timeproduct(mas)?|mas)",
    "ctdi_mgy": r"ctdi(vol)?(mgy)?",
    "interval_mm": r"((slice|recon|reconstruction)(interval|spacing|increment)|spacingbetweenslices)(mm)?",
    "pixel_mm": r"pixel(size|spacing)(mm)?",
}
UNITS = {"kvp": "kvp?", "current_ma": "ma", "exposure_mas": "mas", "ctdi_mgy": "mgy"}


@lru_cache(4096)
def setting_of(title: str) -> str:
    """The setting that a heading names, or blank."""
    if title == "MA":
        # In capitals it is as likely someone's initials.
        return ""
    letters = re.sub(r"[\W_]+", "", title).casefold()
    return next((name for name, pattern in HEADINGS.items() if re.fullmatch(pattern, letters)), "")


def setting_columns(sheet: Sheet) -> dict[str, str]:
    """By key, the setting that each such column holds. One with broken formulas is not worth stopping a run for."""
    broken = ERROR_VALUES - {NOT_AVAILABLE}
    found = {key: name for key, title in sorted(sheet.titles.items()) if (name := setting_of(title))}
    return {key: name for key, name in found.items() if broken.isdisjoint(row[key] for row in sheet.rows)}


def stated_settings(rows: Sequence[Row], columns: Mapping[str, str]) -> Acquisition:
    """What the `rows` of one scan say in `columns` and in their findings. A cell that is no number stays text."""
    settings: Acquisition = {}
    for row in rows:
        for key, name in columns.items():
            if plain_words(text := " ".join(row[key].split())) not in UNKNOWN_WORDS:
                number = parse_number(re.sub(rf"{UNITS.get(name, 'mm')}$", "", text.casefold()))
                settings.setdefault(name, text if name in WORDS or number is None else number)
        for name, finding in {**FROM_FINDINGS, "scanner": "scanner"}.items():
            if (value := finding_in(row, finding)) is not None:
                settings.setdefault(name, value)
    return settings


def finding_in(row: Row, name: str) -> str | float | None:
    """A plain table's findings are only checked if its model reads them, so a cell may hold any text."""
    try:
        return FIELDS[name].parse(row[name])
    except InputError:
        return row[name]
