"""The cohort file: which nodules of which scans to analyse."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from NoduleLogic.errors import InputError
from NoduleLogic.imaging.findings import FIELDS, Field, Findings, is_of_scan, parse_findings
from NoduleLogic.imaging.outline import loose_key
from NoduleLogic.imaging.reading import series_drawn_on
from NoduleLogic.jobs.cohorts.dates import Dates, read_dates
from NoduleLogic.jobs.cohorts.sheet import Problems, Row, Sheet, read_sheet

# For an image and a mask: the image, and which of its series is meant.
Images = dict[tuple[Path, Path], tuple[Path, int]]


@dataclass(frozen=True)
class Request:
    """What one row asks for. A blank `segment` means every segment; a blank `nodule`, the segment's own name."""

    image: Path
    mask: Path
    segment: str = ""
    nodule: str = ""
    findings: Findings = field(default_factory=dict)


@dataclass(frozen=True)
class ScanSpec:
    """The rows that form one graph."""

    patient: str
    scan: str
    requests: tuple[Request, ...]
    split_pieces: bool = False


@dataclass(frozen=True)
class Cohort:
    """`places` gives, for each row of the sheet, the position of its scan and of its request there."""

    sheet: Sheet
    scans: list[ScanSpec]
    places: list[tuple[int, int]]
    dates: Dates
    left_out: int = 0

    def only(self, wanted: Callable[[Row], bool]) -> "Cohort":
        """Without the scans that have no wanted row. The others stay whole, so their nodules are still counted."""
        rows = list(zip(self.sheet.rows, self.places, strict=True))
        positions = {scan: n for n, scan in enumerate(sorted({scan for row, (scan, _) in rows if wanted(row)}))}
        kept = [(row, (positions[scan], index)) for row, (scan, index) in rows if scan in positions]
        sheet, scans = replace(self.sheet, rows=[row for row, _ in kept]), [self.scans[scan] for scan in positions]
        return Cohort(sheet, scans, [place for _, place in kept], self.dates, len(rows) - len(kept))


def read_cohort(
    path: Path,
    *,
    split_pieces: bool = False,
    fields: Mapping[str, Field] = FIELDS,
    also_check: Callable[[Sheet, Problems], object] | None = None,
) -> Cohort:
    """Read and check the whole file. Every fault, those found by `also_check` too, is reported at once."""
    sheet = read_sheet(path, {"image", "mask"}.issubset, "the columns 'image' and 'mask'")
    problems = Problems(path)
    groups: dict[tuple[str, str], list[tuple[Row, Request]]] = defaultdict(list)
    requests = [_request(row, path.parent, fields, problems) for row in sheet.rows]
    images = _image_identities(requests)
    scan_of_image: dict[tuple[Path, int], str] = {}
    places = []
    for row, request in zip(sheet.rows, requests, strict=True):
        image = images[request.image, request.mask]
        scan = (
            row["scan"]
            or scan_of_image.get(image)
            or row["image"].replace("\\", "/") + f" ({image[1] + 1})" * bool(image[1])
        )
        scan_of_image.setdefault(image, scan)
        places.append(((row["patient"], scan), len(groups[row["patient"], scan])))
        groups[row["patient"], scan].append((row, request))
    _check_repeats(groups, images, problems)
    scans = [ScanSpec(*key, _shared_findings(members, problems), split_pieces) for key, members in groups.items()]
    dates = read_dates(sheet, problems)
    for members in groups.values():
        days = [(row, dates[row.number]["date"]) for row, _ in members if "date" in dates.get(row.number, {})]
        for row in (row for row, day in days if day != days[0][1]):
            problems.add(
                row, f"Row {days[0][0].number} gives this scan another date. Make them agree, or name two scans."
            )
    if also_check:
        also_check(sheet, problems)
    problems.check()
    positions = {key: position for position, key in enumerate(groups)}
    return Cohort(sheet, scans, [(positions[key], index) for key, index in places], dates)


def _image_identities(requests: list[Request]) -> Images:
    """One DICOM folder can hold several scans, of which each mask picks its own."""
    masks: dict[Path, dict[Path, None]] = defaultdict(dict)
    for request in requests:
        masks[request.image][request.mask] = None
    identities = {}
    for image, own in masks.items():
        numbers: dict[frozenset[str], int] = {}
        for mask in own:
            series = series_drawn_on(image, mask) if len(own) > 1 else frozenset()
            identities[image, mask] = (image, numbers.setdefault(series, len(numbers)) if series else 0)
    return identities


def _request(row: Row, folder: Path, fields: Mapping[str, Field], problems: Problems) -> Request:
    paths = {}
    for column in ("image", "mask"):
        paths[column] = _located(row[column], folder)
        if not row[column]:
            problems.add(row, f"{column} is blank. Give a path, or remove the row.")
        elif not os.path.exists(paths[column]):
            problems.add(row, f"{column} '{row[column]}' does not exist. Paths start at the cohort file's folder.")
    try:
        findings = parse_findings(row.cells, fields)
    except InputError as error:
        problems.add(row, error)
        findings = {}
    return Request(paths["image"], paths["mask"], row["segment"], row["nodule"], findings)


def _located(text: str, folder: Path) -> Path:
    # Windows' "Copy as path" adds quotes; macOS stores accents as separate characters.
    typed = text.strip('"').replace("\\", "/").replace("\0", "")
    paths = [folder / os.path.expanduser(unicodedata.normalize(form, typed)) for form in ("NFC", "NFD")]
    return Path(os.path.abspath(next((path for path in paths if os.path.exists(path)), paths[0])))


def _check_repeats(
    groups: dict[tuple[str, str], list[tuple[Row, Request]]], images: Images, problems: Problems
) -> None:
    owners: dict[tuple[Path, int], Row] = {}
    asked: dict[tuple[Path, Path], dict[str, Row]] = defaultdict(dict)
    for members in groups.values():
        names: dict[str, Row] = {}
        for row, request in members:
            if not row["image"] or not row["mask"]:
                continue
            owner = owners.setdefault(images[request.image, request.mask], row)
            segments, segment = asked[request.image, request.mask], loose_key(request.segment)
            earlier = next((r for key, r in segments.items() if key == segment or "" in (key, segment)), None)
            segments.setdefault(segment, row)
            if earlier:
                problems.add(
                    row, f"It repeats a nodule of row {earlier.number}. Remove one, or name each row's segment."
                )
            elif owner["patient"] != row["patient"]:
                problems.add(
                    row, f"Row {owner.number} gives this image the patient '{owner['patient']}'. Make them agree."
                )
            elif request.nodule and names.setdefault(request.nodule, row) is not row:
                first = names[request.nodule].number
                problems.add(row, f"Row {first} also has a nodule '{request.nodule}' in this scan. Rename one.")


def _shared_findings(members: list[tuple[Row, Request]], problems: Problems) -> tuple[Request, ...]:
    """What one row says about the scan, such as contrast, holds for all its rows."""
    shared = scan_findings([(row, request.findings) for row, request in members], problems)
    return tuple(replace(request, findings=request.findings | shared) for _, request in members)


def scan_findings(rows: list[tuple[Row, Findings]], problems: Problems) -> Findings:
    shared: Findings = {}
    for row, findings in rows:
        for name, value in findings.items():
            if is_of_scan(name) and shared.setdefault(name, value) != value:
                problems.add(
                    row, f"{name} is {value} here and {shared[name]} in another row of this scan. Make them agree."
                )
    return shared
