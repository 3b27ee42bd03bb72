"""The table of acquisition settings: each set's scans, counted once however many nodules they hold."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median

from nodulesuite.core.display import MISSING
from nodulesuite.imaging.acquisition import Acquisition
from nodulesuite.learning.data.labelled import CohortNodule
from nodulesuite.learning.manuscript.flow import set_title
from nodulesuite.reports.document import Table

NOT_RECORDED = "not recorded"
TITLES = {
    "machine": "Maker and model",
    "scanner": "Scanner, as the cohort file names it",
    "kernel": "Kernel",
    "kvp": "Tube voltage, kVp",
    "current_ma": "Tube current, mA",
    "exposure_mas": "Exposure in the cohort file, mAs",
    "ctdi_mgy": "CTDIvol, mGy",
    "contrast": "Contrast",
    "thickness_mm": "Slice thickness, mm",
    "interval_mm": "Slice interval, mm",
    "pixel_mm": "Pixel size, mm",
}
# These have no row unless some scan gives them.
OPTIONAL = ("scanner", "exposure_mas", "ctdi_mgy")
# A number that takes more values than this is summarised.
LISTED_NUMBERS = 4
OPEN_UP_TO_ROWS = 50
Scans = Mapping[str, Sequence[Acquisition]]


def acquisition_table(nodules: Sequence[CohortNodule], sets: Sequence[str]) -> Table:
    scans = {name: _scans([nodule for nodule in nodules if nodule.set == name]) for name in sets}
    rows = [["Scans", "", *(str(len(own)) for own in scans.values())]]
    for key, title in TITLES.items():
        if key not in OPTIONAL or any(key in scan for own in scans.values() for scan in own):
            rows += [["" if count else title, *cells] for count, cells in enumerate(_setting_rows(key, scans))]
    header = ["Setting", "Value", *map(set_title, sets)]
    return Table("Number of scans, or median (range)", header, rows, folds=len(rows) > OPEN_UP_TO_ROWS)


def acquisition_note(*, has_images: bool) -> str:
    if not has_images:
        return (
            "A plain table has no headers, so these come from its own columns. A row that names no scan counts as one."
        )
    return (
        "A column of the cohort file comes before the DICOM header. A header's current and dose are medians "
        "along the scan. Any other format records only its grid: the slice interval and pixel size as the file was "
        "saved, perhaps after resampling, and no thickness."
    )


def _scans(nodules: Sequence[CohortNodule]) -> list[Acquisition]:
    scans: dict[tuple[str, str], Acquisition] = {}
    for nodule in nodules:
        key = (nodule.patient, nodule.scan)
        scans[key] = nodule.acquisition | scans.get(key, {})
    for scan in scans.values():
        if machine := " ".join(str(scan[key]) for key in ("maker", "model") if key in scan):
            scan["machine"] = machine
    return list(scans.values())


def _setting_rows(key: str, scans: Scans) -> list[list[str]]:
    """Every scan is counted in exactly one of the rows, apart from that of the median."""
    values = [[scan.get(key) for scan in own] for own in scans.values()]
    numbers = [[float(value) for value in own if isinstance(value, int | float)] for own in values]
    distinct = sorted({float(_short(number)) for own in numbers for number in own})
    rows = []
    if len(distinct) > LISTED_NUMBERS:
        rows.append(["median (range)", *map(_spread, numbers)])
        if any(len(known) < len(own) for known, own in zip(numbers, values, strict=True)):
            rows.append(["recorded", *(str(len(own)) for own in numbers)])
    else:
        rows += [
            [name, *(str(list(map(_short, own)).count(name)) for own in numbers)] for name in map(_short, distinct)
        ]
    words = [[value for value in own if isinstance(value, str)] for own in values]
    counts = [Counter(word.casefold() for word in own) for own in words]
    spellings = {word.casefold(): word for word in sorted(word for own in words for word in own)}
    for word in sorted(spellings, key=lambda word: (-sum(own[word] for own in counts), word)):
        rows.append([spellings[word], *(str(own[word]) for own in counts)])
    if any(None in own for own in values):
        rows.append([NOT_RECORDED, *(str(own.count(None)) for own in values)])
    return rows


def _spread(numbers: Sequence[float]) -> str:
    return f"{_short(median(numbers))} ({_short(min(numbers))} to {_short(max(numbers))})" if numbers else MISSING


def _short(number: float) -> str:
    return f"{number:.0f}" if abs(number) >= 100 else f"{number:.3g}"
