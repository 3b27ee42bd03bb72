"""The cohort file: which nodules of which scans to analyse."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from nodulesuite.cohorts.dates import Dates, read_dates
from nodulesuite.cohorts.guessed_ids import without_doubtful_guesses
from nodulesuite.cohorts.guessing import FILES
from nodulesuite.cohorts.ids import Image, ids_of_files
from nodulesuite.cohorts.mask_values import with_mask_values, without_foreign_segments
from nodulesuite.cohorts.paths import check_base_folder, located
from nodulesuite.cohorts.points import has_points, point_of, with_points, without_blank_words
from nodulesuite.cohorts.sheet import Problems, Row, Sheet, SheetSource, gives_nodules, read_sheet
from nodulesuite.cohorts.usage import announce
from nodulesuite.core.folder import ModelFolder
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.findings import FIELDS, Field, Findings, is_of_scan, parse_findings, plain_words
from nodulesuite.imaging.formats.reading import series_drawn_on
from nodulesuite.imaging.outline import loose_key
from nodulesuite.imaging.point import AXES, IN_LPS
from nodulesuite.running.points import outliner_for
from nodulesuite.running.scans import Request, ScanSpec, Source

COLUMNS = ("patient", "scan", "nodule", *FILES, "segment", "earlier_nodule", "date")
# Only training and evaluation read these.
STUDY_COLUMNS = ("surgery_date", "split")
SECOND_READING = "Both are this reader's: remove one, or give a second reading a name of its own, such as 'A again'."
# For an image and a mask: the image, and which of its series is meant.
Images = dict[Source, Image]
# The rows of each patient, scan and reader.
Groups = dict[tuple[str, str, str], list[tuple[Row, Request]]]


@dataclass(frozen=True)
class Cohort:
    """`places` gives, for each row of the sheet, the position of its scan and of its request there.

    `left_out` holds the rows of each scan that `only` has taken out.
    """

    sheet: Sheet
    scans: list[ScanSpec]
    places: list[tuple[int, int]]
    dates: Dates
    left_out: tuple[tuple[Row, ...], ...] = ()

    @property
    def needs_key(self) -> bool:
        """Whether results refer to a scan or a mask by anything that the file does not show."""
        rows = zip(self.sheet.rows, self.places, strict=True)
        return any(
            not row["scan"] or (not row["nodule"] and len(set(self.scans[scan].sources)) > 1) for row, (scan, _) in rows
        )

    @property
    def outliner(self) -> ModelFolder | None:
        """None unless some row has a point."""
        return next((spec.outliner for spec in self.scans if spec.outliner), None)

    @property
    def whole_sheet(self) -> Sheet:
        """With the rows that `only` has taken out."""
        return replace(self.sheet, rows=[*self.sheet.rows, *(row for rows in self.left_out for row in rows)])

    def only(self, wanted: Callable[[Row], bool]) -> "Cohort":
        """Without the scans that have no wanted row. The others stay whole, so their nodules are still counted."""
        rows = list(zip(self.sheet.rows, self.places, strict=True))
        positions = {scan: n for n, scan in enumerate(sorted({scan for row, (scan, _) in rows if wanted(row)}))}
        kept = [(row, (positions[scan], index)) for row, (scan, index) in rows if scan in positions]
        sheet, scans = replace(self.sheet, rows=[row for row, _ in kept]), [self.scans[scan] for scan in positions]
        others: dict[int, list[Row]] = defaultdict(list)
        for row, (scan, _) in rows:
            if scan not in positions:
                others[scan].append(row)
        left_out = (*self.left_out, *map(tuple, others.values()))
        return Cohort(sheet, scans, [place for _, place in kept], self.dates, left_out)


def read_cohort(
    source: SheetSource,
    *,
    split_pieces: bool = False,
    outliner: Path | None = None,
    fields: Mapping[str, Field] = FIELDS,
    also_check: Callable[[Sheet, Problems], object] | None = None,
    known_ids: Mapping[Source, str] | None = None,
    roles: Mapping[str, str] | None = None,
    unused: str | None = "Not used",
    also_used: Callable[[Sheet], Mapping[str, str]] | None = None,
    reader: str = "",
) -> Cohort:
    """Read and check the whole file. Every fault, those found by `also_check` too, is reported at once.

    `known_ids` holds, by image and mask, the ids that an earlier run made up for scans with none. `roles` says what
    the headings that a study names are for, such as its label. The use of each column is logged, and `unused` says
    there what becomes of the others; with None, nothing is logged. `outliner` replaces the shipped one.
    `also_used` gives further roles for that log, which change nothing in how the file is read.

    With `reader`, the heading of a column that names each row's reader, one scan has a `ScanSpec` for each reader.
    """
    own = [name for name in fields if name not in FIELDS]
    sheet = read_cohort_sheet(source, kept=roles or (), doubted=own)
    sheet, folder = without_blank_words(sheet), sheet.path.parent
    files = [
        (located(row["image"], folder), located(row["mask"], folder) if row["mask"] else None) for row in sheet.rows
    ]
    axes = AXES if has_points(sheet) else ()
    model = outliner_for(outliner, has_points=bool(axes))
    images = _image_identities(files)
    sheet = without_foreign_segments(sheet)
    if "label" not in {*own, *map(sheet.key_of, roles or ())}:
        sheet = with_mask_values(sheet)
    readers = [plain_words(row[reader]) for row in sheet.rows]
    sheet = without_doubtful_guesses(sheet, [images[pair] for pair in files], [mask for _, mask in files], readers)
    if unused is not None:
        uses = {**(also_used(sheet) if also_used else {}), **(roles or {})}
        announce(sheet, [*COLUMNS, *axes, *(STUDY_COLUMNS if roles and not reader else ()), *fields], uses, unused)
    check_base_folder(sheet, FILES)
    problems = Problems(sheet.path)
    groups: Groups = defaultdict(list)
    requests = [
        _request(sheet, row, pair, fields, problems, is_point=bool(axes) and not row["mask"])
        for row, pair in zip(sheet.rows, files, strict=True)
    ]
    default_ids = _default_ids(sheet.rows, requests, images, known_ids or {})
    places = []
    for row, request, whose in zip(sheet.rows, requests, readers, strict=True):
        key = row["patient"], row["scan"] or default_ids[images[request.image, request.mask]], whose
        places.append((key, len(groups[key])))
        groups[key].append((row, request))
    _check_repeats(groups, images, problems)
    scans = [ScanSpec(*key[:2], _shared_findings(members, problems), split_pieces) for key, members in groups.items()]
    scans = [replace(spec, outliner=model) if any(one.point for one in spec.requests) else spec for spec in scans]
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


def read_cohort_sheet(source: SheetSource, *, kept: Iterable[str] = (), doubted: Iterable[str] = ()) -> Sheet:
    """The cohort file with its headings understood, as in `Sheet.understood`, but its cells unchecked."""
    sheet = read_sheet(source, gives_nodules, "the columns 'image' and 'mask' (or 'image', 'x', 'y' and 'z')", IN_LPS)
    sheet = with_points(sheet.understood([*COLUMNS, *STUDY_COLUMNS, *FIELDS], kept=kept, doubted=doubted), kept)
    if lacking := [column for column in (["image"] if has_points(sheet) else FILES) if column not in sheet]:
        for name in filter(sheet.set_aside.__contains__, [lacking[0], *AXES]):
            sheet.require(name)
        other = f" Or give each nodule's point in the columns x, y and z. {IN_LPS}" if lacking[0] == "mask" else ""
        raise InputError(
            f"{sheet.path.name} has no column of paths for the {lacking[0]}. It has "
            f"{listed(list(sheet.titles.values()), 30)}. Add one, or rename it to '{lacking[0]}'.{other}"
        )
    return sheet


def _image_identities(files: list[Source]) -> Images:
    """One DICOM folder can hold several scans, of which each mask picks its own."""
    masks: dict[Path, dict[Path | None, None]] = defaultdict(dict)
    for image, mask in files:
        masks[image][mask] = None
    identities = {}
    for image, own in masks.items():
        drawn_on = {mask: tuple(sorted(series_drawn_on(image, mask))) if len(own) > 1 else () for mask in own}
        series = sorted(set(drawn_on.values()) - {()})
        for mask in own:
            # A point does not say which of several series it is on.
            identities[image, mask] = Image(image, (drawn_on[mask] or series[0]) if mask and len(series) > 1 else ())
    return identities


def _default_ids(
    rows: list[Row], requests: list[Request], images: Images, known: Mapping[Source, str]
) -> dict[Image, str]:
    """The scan of a row that names none: the one that another row gives its image, or else a made-up id."""
    typed: dict[Image, str] = {}
    spellings: dict[Image, str] = {}
    for row, request in zip(rows, requests, strict=True):
        image, spelling = images[request.image, request.mask], posixpath.normpath(row["image"].replace("\\", "/"))
        spellings[image] = min(spellings.get(image, spelling), spelling)
        if row["scan"]:
            typed[image] = min(typed.get(image, row["scan"]), row["scan"])
    unnamed = {image: spelling for image, spelling in spellings.items() if image not in typed}
    return typed | ids_of_files(unnamed, {images[files]: scan for files, scan in known.items() if files in images})


def _request(
    sheet: Sheet, row: Row, files: Source, fields: Mapping[str, Field], problems: Problems, *, is_point: bool
) -> Request:
    for column, path in zip(FILES, files, strict=True):
        heading = sheet.heading_of(column)
        if not row[column] and not (is_point and column == "mask"):
            problems.add(row, f"{heading} is blank. Give a path, or remove the row.")
        elif path and not os.path.exists(path):
            problems.add(row, f"{heading} '{row[column]}' does not exist. Paths start at the cohort file's folder.")
    try:
        findings = parse_findings(row.cells, fields)
    except InputError as error:
        problems.add(row, error)
        findings = {}
    if is_point:
        return Request(*files, "", row["nodule"], findings, row["earlier_nodule"], point_of(sheet, row, problems))
    return Request(*files, row["segment"], row["nodule"], findings, row["earlier_nodule"])


def _check_repeats(groups: Groups, images: Images, problems: Problems) -> None:
    owners: dict[Image, tuple[Row, str]] = {}
    asked: dict[Source, dict[str, Row]] = defaultdict(dict)
    pointed_at = {images[one.image, one.mask] for members in groups.values() for _, one in members if one.point}
    for (_, scan, reader), members in groups.items():
        names: dict[str, Row] = {}
        for row, request in members:
            if not row["image"] or not (request.mask or request.point):
                continue
            image = images[request.image, request.mask]
            owner, owners_scan = owners.setdefault(image, (row, scan))
            segments, segment = asked[request.image, request.mask], loose_key(request.segment)
            earlier = next((r for key, r in segments.items() if key == segment or "" in (key, segment)), None)
            segments.setdefault(segment, row)
            # Whether two points mark one nodule shows only in the image, and only within one scan.
            if earlier and request.mask:
                problems.add(
                    row, f"It repeats a nodule of row {earlier.number}. Remove one, or name each row's segment."
                )
            elif owner["patient"] != row["patient"]:
                problems.add(
                    row, f"Row {owner.number} gives this image the patient '{owner['patient']}'. Make them agree."
                )
            elif image in pointed_at and owners_scan != scan:
                problems.add(row, f"Row {owner.number} gives this image another scan id. Make them agree.")
            elif request.nodule and names.setdefault(request.nodule, row) is not row:
                first = names[request.nodule].number
                remedy = SECOND_READING if reader else "Rename one."
                problems.add(row, f"Row {first} also has a nodule '{request.nodule}' in this scan. {remedy}")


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
