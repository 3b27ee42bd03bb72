"""A scan as a cohort's rows ask for it, and reading it from its files."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.scan import Scan
from nodulesuite.core.segments import EMPTY_MASK, FAILED, SKIPPED, Segment, SegmentChoice, cut_segments, with_locations
from nodulesuite.errors import InputError, UnreadableScanError, listed
from nodulesuite.files import JsonObject
from nodulesuite.imaging.acquisition import acquisition_settings
from nodulesuite.imaging.findings import Findings, is_of_scan
from nodulesuite.imaging.formats.reading import Case, read_case
from nodulesuite.imaging.formats.study_dates import study_date, was_made_before
from nodulesuite.imaging.location import Locator
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.outline import find_whole
from nodulesuite.imaging.point import Point
from nodulesuite.imaging.registration import coarse
from nodulesuite.running.faults import reading_fault, unexpected_fault
from nodulesuite.running.points import FOUND, outline_point, repeats_among

# An image and its mask, or None for the points on it.
Source = tuple[Path, Path | None]
# In the column earlier_nodule, these say that the nodule has no partner.
NEW_WORDS = ("new", "none")
NOT_THE_FIRST = "By their DICOM headers, a scan that is given as a later one was made earlier. Correct their dates."


@dataclass(frozen=True)
class Request:
    """What one row asks for. A blank `segment` means every segment; a blank `nodule`, the segment's own name.

    A row has a `point` if it has no `mask`.

    `earlier_nodule` confirms a pair. It matters only to a scan with an earlier one, so it is not in the `repr` that
    results are stored under.
    """

    image: Path
    mask: Path | None
    segment: str = ""
    nodule: str = ""
    findings: Findings = field(default_factory=dict)
    earlier_nodule: str = field(default="", repr=False)
    point: Point | None = None


@dataclass(frozen=True)
class ScanSpec:
    """The rows of one scan. `earlier` is the scan to compare it with, which is the one just before if `consecutive`.

    Only a scan with points has an `outliner`.
    """

    patient: str
    scan: str
    requests: tuple[Request, ...]
    split_pieces: bool = False
    earlier: "ScanSpec | None" = None
    interval_days: int | None = None
    older_days: int = 0
    earlier_memory: JsonObject = field(default_factory=dict)
    """Both are as in `Scan`."""
    consecutive: bool = True
    outliner: ModelFolder | None = None
    date: str = ""
    order_doubt: str = ""
    """As in `Scan`."""
    later_images: tuple[Path, ...] = field(default=(), repr=False)
    """For a patient's first scan, the images of the later ones. A further scan is no reason to analyse it again."""

    @property
    def sources(self) -> list[Source]:
        return [(request.image, request.mask) for request in self.requests]

    @property
    def mask_numbers(self) -> list[int]:
        """For each request, the number by which results refer to its image and mask, whatever the order of rows."""
        in_order = sorted(set(self.sources), key=lambda source: (source[0], source[1] or Path()))
        return [in_order.index(source) + 1 for source in self.sources]


@dataclass(frozen=True)
class _SegmentsOn:
    """The segments that one mask, or the points, gave on one image file."""

    image: Path
    segments: list[Segment]


def load_scan(spec: ScanSpec, margin: Margin, *, located: bool = True) -> Scan:
    """Every request gets at least one segment, even if its files cannot be read.

    A fault of the earlier scan, or of a pair, costs only the comparison. `located` is as in `cut_segments`.
    """
    scan = _read(spec, margin, with_overview=spec.earlier is not None, located=located)
    if spec.earlier is None:
        is_misplaced = scan.header_date and any(was_made_before(one, scan.header_date) for one in spec.later_images)
        return replace(scan, earlier_fault=NOT_THE_FIRST) if is_misplaced else scan
    try:
        earlier = _read(spec.earlier, margin, with_overview=True, located=located)
        confirmed = _confirmed_pairs(spec, scan, earlier)
        return replace(
            scan,
            earlier=earlier,
            interval_days=spec.interval_days,
            older_days=spec.older_days,
            earlier_memory=spec.earlier_memory,
            confirmed=confirmed,
        )
    except Exception as error:
        return replace(scan, earlier_fault=str(error) if isinstance(error, InputError) else unexpected_fault(error))


def failed_scan(spec: ScanSpec, message: str) -> Scan:
    segments = [_failed(index, request, message) for index, request in enumerate(spec.requests)]
    return Scan(segments, id=spec.scan, patient=spec.patient, earlier_fault=message if spec.earlier else "")


def _read(spec: ScanSpec, margin: Margin, *, with_overview: bool, located: bool) -> Scan:
    by_files: dict[Source, dict[int, Request]] = defaultdict(dict)
    for index, request in enumerate(spec.requests):
        by_files[request.image, request.mask][index] = request
    numbers = dict(zip(spec.sources, spec.mask_numbers, strict=True))
    has_one_image = len({image for image, _ in spec.sources}) == 1
    by_mask: dict[int, list[Segment]] = {}
    case: Case | None = None
    last_image = overview = None
    already_cut: list[_SegmentsOn] = []
    dates = set()
    # Points come last, since one may mark a nodule that a mask has.
    for (image, mask), requests in sorted(by_files.items(), key=lambda item: item[0][1] is None):
        try:
            same_scan: Case | None = case if image == last_image else None
            case = read_case(image, mask, split_pieces=spec.split_pieces, same_scan_as=same_scan)
            if same_scan is None or case.scan is not same_scan.scan:
                locator, acquisition = Locator(case.scan, case.claims), acquisition_settings(case)
                dates.add(study_date(case))
            last_image = image
        except (InputError, OSError) as error:
            by_mask[numbers[image, mask]] = _unread(requests, reading_fault(error, image, mask))
            continue
        try:
            if with_overview and has_one_image and overview is None:
                overview = coarse(case.scan)
            of_scan = {
                name: value for one in requests.values() for name, value in one.findings.items() if is_of_scan(name)
            }
            with_findings = replace(case, findings=case.findings | of_scan)
            if mask:
                choices, failures = _choices(case, requests)
                segments = cut_segments(with_findings, choices, margin, located=False) + failures
            else:
                segments = _at_points(with_findings, requests, already_cut, spec.outliner, margin)
            segments = [replace(segment, acquisition=acquisition) for segment in segments]
            by_mask[numbers[image, mask]] = with_locations(segments, locator) if located else segments
        except UnreadableScanError as error:
            by_mask[numbers[image, mask]] = _unread(requests, reading_fault(error, image, mask))
            continue
        already_cut.append(_SegmentsOn(image, by_mask[numbers[image, mask]]))
    header_date = dates.pop() if len(dates) == 1 else None
    segments = _told_apart(by_mask, spec)
    return Scan(segments, overview, spec.scan, spec.patient, order_doubt=spec.order_doubt, header_date=header_date)


def _unread(requests: Mapping[int, Request], message: str) -> list[Segment]:
    return [_failed(index, request, message) for index, request in requests.items()]


def _at_points(
    case: Case,
    requests: Mapping[int, Request],
    already_cut: Sequence[_SegmentsOn],
    outliner: ModelFolder | None,
    margin: Margin,
) -> list[Segment]:
    """A segment for each request with a point, such that no nodule is counted twice.

    `already_cut` holds the scan's other segments. One that no row asks for is removed if a point marks it.
    """
    points = [outline_point(case.scan, one.point, n + 1, outliner) for n, one in requests.items() if one.point]
    choices = {
        point.outline.id: SegmentChoice(index, request.nodule, request.findings)
        for point, (index, request) in zip(points, requests.items(), strict=True)
    }
    segments = cut_segments(replace(case, outlines=[point.outline for point in points]), choices, margin, located=False)
    image = next(iter(requests.values())).image

    def marks(position: int, other: Segment, other_image: Path) -> bool:
        """Another file may be a link, a copy or a crop of this one, or a crop of elsewhere that has lost its origin."""
        own = segments[position].nodule
        if other.nodule is None or not points[position].marks(other.nodule.mask):
            return False
        return other_image == image or (own is not None and own.overlaps(other.nodule))

    counted = {
        position: other
        for position in range(len(points))
        for group in already_cut
        for other in group.segments
        if other.request is not None and marks(position, other, group.image)
    }
    for position, first in repeats_among(points).items():
        counted.setdefault(position, counted.get(first, segments[first]))
    kept = [position for position, segment in enumerate(segments) if position not in counted and segment.nodule]
    for group in already_cut:
        group.segments[:] = [one for one in group.segments if not any(marks(n, one, group.image) for n in kept)]
    return [
        _repeat(segment, point.point, counted[position]) if position in counted else point.added_to(segment, case.scan)
        for position, (point, segment) in enumerate(zip(points, segments, strict=True))
    ]


def _repeat(segment: Segment, point: Point, counted: Segment) -> Segment:
    assert counted.request is not None
    return Segment(
        segment.name,
        segment.segment_id,
        segment.request,
        status=SKIPPED,
        message=f"Its point marks the same nodule as '{counted.name}', which is counted once.",
        given_point=point.text,
        point_fate=FOUND,
        repeats=(counted.request, counted.segment_id),
    )


def _told_apart(by_mask: Mapping[int, list[Segment]], spec: ScanSpec) -> list[Segment]:
    """With one binary mask for each nodule, all would be called 1; they get their mask's number."""
    numbered = [(mask, segment) for mask, segments in by_mask.items() for segment in segments]
    masks_of: dict[str, set[int]] = defaultdict(set)
    for mask, segment in numbered:
        masks_of[segment.name].add(mask)
    renamed = []
    for mask, segment in numbered:
        is_named = segment.request is not None and spec.requests[segment.request].nodule
        if len(masks_of[segment.name]) > 1 and not is_named:
            name = f"{segment.name} (mask {mask})".strip()
            nodule = replace(segment.nodule, name=name) if segment.nodule else None
            segment = replace(segment, name=name, nodule=nodule, name_is_ours=True)
        renamed.append(segment)
    return renamed


def _failed(index: int, request: Request, message: str) -> Segment:
    name, point = request.nodule or request.segment, request.point.text if request.point else ""
    return Segment(name, request.segment, index, status=FAILED, message=message, given_point=point)


def _choices(case: Case, requests: Mapping[int, Request]) -> tuple[dict[str, SegmentChoice], list[Segment]]:
    """By segment id, what the requests ask for; and a failed segment for each request that cannot be met."""
    choices: dict[str, SegmentChoice] = {}
    failures = []
    for index, request in requests.items():
        try:
            if not case.outlines:
                raise InputError(EMPTY_MASK)
            outlines = find_whole(case.outlines, request.segment) if request.segment else case.outlines
            if any(outline.id in choices for outline in outlines):
                raise InputError(f"Another row already asks for segment '{outlines[0].name}'. Remove one of them.")
        except InputError as error:
            failures.append(_failed(index, request, str(error)))
            continue
        shares_name = bool(request.nodule) and len(outlines) > 1
        for outline in outlines:
            name = f"{request.nodule} {outline.name}" if shares_name else request.nodule
            choices[outline.id] = SegmentChoice(index, name, request.findings, name_is_ours=shares_name)
    return choices, failures


def _confirmed_pairs(spec: ScanSpec, scan: Scan, earlier: Scan) -> dict[str, str]:
    """The pairs in the cohort's column earlier_nodule."""
    names = {key: segment.name for key, segment in earlier.by_key.items()}
    pairs = {}
    for key, segment in scan.by_key.items():
        name = "" if segment.request is None else spec.requests[segment.request].earlier_nodule
        if not name:
            continue
        partners = [other for other in names if names[other] == name] or [
            other for other in names if names[other].casefold() == name.casefold()
        ]
        # A nodule's own name holds for whichever scan last showed it; any other is of the scan before.
        is_own_name = name.casefold() == segment.name.casefold()
        if len(partners) == 1 and (is_own_name or spec.consecutive):
            pairs[key] = partners[0]
        elif is_own_name and not partners:
            continue
        elif name.casefold() in NEW_WORDS or not spec.consecutive:
            pairs[key] = ""
        else:
            raise InputError(
                f"The earlier_nodule of '{segment.name}' is '{name}', and the earlier scan has {len(partners)} of that "
                f"name among {listed(list(names.values())) or 'none'}. Give one nodule's name, or 'new'."
            )
    return pairs
