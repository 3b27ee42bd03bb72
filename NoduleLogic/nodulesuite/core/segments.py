"""A scan's segments, each cut out as a nodule or with the reason why it is none."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from nodulesuite.errors import InputError, NotANoduleError, SpeckError, UnreadableScanError
from nodulesuite.imaging.acquisition import Acquisition
from nodulesuite.imaging.cutting import cut_nodule
from nodulesuite.imaging.findings import Findings
from nodulesuite.imaging.fingerprints import Fingerprinter
from nodulesuite.imaging.formats.reading import Case
from nodulesuite.imaging.location import Location, Locator
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.imaging.outline import Outline
from nodulesuite.imaging.outline_source import MODEL, drawn_diameter_mm
from nodulesuite.imaging.volume import Volume

OK, FAILED, SKIPPED = "ok", "failed", "skipped"
EMPTY_MASK = "The mask is empty: it has 0 voxels marked, and a nodule needs 10. Check that the outline was saved."


@dataclass(frozen=True)
class Segment:
    """One segment. `request` is the position of what asked for its row; None if it is only another's neighbour.

    `name_is_ours` marks a name that we put together, which cannot identify the nodule on another scan. `source` says
    whose outline it is, also if that cannot be measured; it is blank if there is no outline.
    """

    name: str
    segment_id: str
    request: int | None
    nodule: Nodule | None = None
    status: str = OK
    message: str = ""
    fingerprints: list[str] = field(default_factory=list)
    name_is_ours: bool = False
    source: str = ""
    drawn_diameter_mm: float | None = None
    """The length of the line to which the outliner was held, if this is its outline."""
    given_point: str = ""
    """The point or line by which it was given, as text."""
    point_fate: str = ""
    """If it was given by a point: what became of that, in the words of `running.points`."""
    made: Outline | None = None
    """The outline that was made from that point, to be saved for review."""
    repeats: tuple[int, str] | None = None
    """If the point marks a nodule that is already counted: that one's request and segment id."""
    outline: Outline | None = None
    """The outline of its `nodule` on the grid that it was drawn on, which a DICOM export writes."""
    location: Location = field(default_factory=Location)
    whole_slice: Volume | None = None
    """The scan's whole axial slice on which the nodule's axial axes lie, in HU and turned to LPS."""
    is_speck: bool = False
    """Whether it failed because it is too small to be measured."""
    acquisition: Acquisition = field(default_factory=dict)
    """What the file of its scan says, if the scan was read from a file."""


@dataclass(frozen=True)
class SegmentChoice:
    """What the user has said about one segment. Its fields become those of the `Segment`."""

    request: int | None = None
    name: str = ""
    findings: Findings = field(default_factory=dict)
    name_is_ours: bool = False


def cut_segments(
    case: Case, choices: Mapping[str, SegmentChoice], margin: Margin, *, located: bool = True
) -> list[Segment]:
    """A segment for every outline of the case; `choices` is keyed by segment id.

    Work that shows no `location` or `whole_slice` saves their cost with ``located=False``.
    """
    segments, fingerprinter = [], Fingerprinter(case.scan)
    for outline in case.outlines:
        choice = choices.get(outline.id, SegmentChoice())
        name, source = choice.name or outline.name, "" if outline.fault else outline.source
        segment = Segment(name, outline.id, choice.request, name_is_ours=choice.name_is_ours, source=source)
        if source == MODEL:
            segment = replace(segment, drawn_diameter_mm=drawn_diameter_mm(outline.tags))
        try:
            nodule = cut_nodule(case.scan, outline, margin, case.findings | choice.findings)
        except UnreadableScanError:
            raise
        except InputError as error:
            status = SKIPPED if isinstance(error, NotANoduleError) else FAILED
            segments.append(replace(segment, status=status, message=str(error), is_speck=isinstance(error, SpeckError)))
        else:
            named = replace(nodule, name=segment.name)
            # A warp cannot be sent to a worker, and the stacks of an uneven scan would take all of it along.
            drawn = nodule.mask if outline.mask.warp else Volume(outline.mask.array_zyx, outline.mask.ijk_to_lps)
            segment = replace(segment, outline=replace(outline, mask=drawn))
            segments.append(replace(segment, nodule=named, fingerprints=fingerprinter.of(nodule)))
    return with_locations(segments, Locator(case.scan, case.claims)) if located else segments


def with_locations(segments: Iterable[Segment], locator: Locator) -> list[Segment]:
    """`locator` is that of the scan from which they were cut."""
    located = []
    for segment in segments:
        if segment.nodule:
            location, whole_slice = locator.locate(segment.nodule)
            segment = replace(segment, location=location, whole_slice=whole_slice)
        located.append(segment)
    return located
