"""Running the analyses on one scan, in order, which gives a result for each of its nodules."""

from collections.abc import Callable
from dataclasses import asdict

from nodulesuite.core.analysis import Analyses, Analysis, Failure, Map, Outcome
from nodulesuite.core.columns import (
    CENTRE,
    FIRST_COLUMNS,
    MEASURED,
    OF_OUTLINE,
    OUTLINE_MAP,
    PLACE,
    SEGMENT_ID,
    Cells,
    Column,
)
from nodulesuite.core.results import AnalysedScan, NoduleResult
from nodulesuite.core.scan import Scan
from nodulesuite.core.segments import FAILED
from nodulesuite.files import safe_name
from nodulesuite.imaging import scan_edge
from nodulesuite.imaging.formats.segnrrd import Segmentation
from nodulesuite.imaging.measurements import check_of, measure, outline_advice
from nodulesuite.imaging.nodule import Nodule
from nodulesuite.imaging.outline import Outline
from nodulesuite.progress import Progress, silent

# What training and evaluation call their one analysis. These names mean nothing to the user.
STEPS = ("prepare", "evaluate")
# From a nodule to its pictures, by caption.
Draw = Callable[[Nodule], dict[str, str]]


def columns_of(analyses: Analyses) -> list[Column]:
    analysed = [column for analysis in analyses.values() for column in analysis.named_columns]
    columns = (*FIRST_COLUMNS, *MEASURED, *analysed, *OF_OUTLINE, *PLACE, SEGMENT_ID)
    return list({column.name: column for column in columns}.values())


class _Draft:
    """A nodule's result while the analyses add to it. The names of its maps begin with `stem`."""

    def __init__(self, result: NoduleResult, nodule: Nodule, stem: str, *, measured: bool) -> None:
        self.result, self.stem = result, stem
        self.errors: list[str] = []
        self.notes = [str(result.row["message"]), outline_advice(nodule)]
        self.maps: dict[str, Map] = {}
        if nodule.cut_off:
            result.row["cut_off"] = "yes"
            self.notes.append(scan_edge.ADVICE)
        result.row |= asdict(measure(nodule)) if measured else {"outline_check": check_of(nodule).finding}
        result.centre_lps, result.findings = nodule.centre_lps.tolist(), nodule.findings
        # File formats store a scan's origin with different precision, and must all give the same row.
        result.row |= {column.name: round(mm, 3) + 0 for column, mm in zip(CENTRE, result.centre_lps, strict=True)}
        self._write_message()

    def add(self, name: str, analysis: Analysis, outcome: Outcome | Failure) -> None:
        row = self.result.row
        if isinstance(outcome, Failure):
            row["status"] = FAILED
            whose = analysis.naming.title if analysis.naming else name.capitalize()
            self.errors.append(outcome.message if name in STEPS else f"{whose}: {outcome.message}")
        else:
            outcome = outcome.under(analysis.naming)
            row |= outcome.values
            self.result.details[name] = outcome.details
            self.result.advice += outcome.advice
            if analysis.warning:
                row |= dict.fromkeys(outcome.calls)
                self.notes.append(analysis.warning)
            self.notes += outcome.notes
            for column, found in outcome.maps.items():
                row[column] = path = f"{found.folder}/{self.stem}{found.ending(column)}"
                self.maps[path] = found
        self._write_message()

    def _write_message(self) -> None:
        self.result.row["message"] = " ".join(dict.fromkeys(filter(None, [*self.errors, *self.notes])))


def _outline_file(outline: Outline, scan: Scan) -> tuple[str, Map]:
    """Its name changes with its voxels, so that a new outline never takes the place of one that the user corrected."""
    name = safe_name(outline.name, outline.id, dict(outline.tags))
    labels, styles = Segmentation.on(outline.mask, [outline]).labels()
    return f"outlines/{safe_name(scan.id, scan.patient)}/{name}.seg.nrrd", Map(labels, "outline", styles)


def _serves_whole_scan(analysis: Analysis, analyses: Analyses) -> bool:
    """Whether it covers the whole scan itself, or gives a column to an analysis that does."""
    read = {name for other in analyses.values() if other.covers_scan for name in other.reads}
    return analysis.covers_scan or any(one.name in read for one in (*analysis.columns, *analysis.table_columns))


def analyse_scan(
    scan: Scan,
    analyses: Analyses,
    *,
    draw: Draw | None = None,
    with_neighbours: bool = False,
    measured: bool = True,
    progress: Progress = silent,
) -> AnalysedScan:
    """Results for the segments that were asked for; `with_neighbours` adds the scan's other nodules.

    Work that shows no measurement saves their cost with ``measured=False``. Outlines are checked all the same.
    """
    analysed, drafts = AnalysedScan([], fault=scan.earlier_fault), {}
    for position, segment in enumerate(scan.segments):
        if segment.request is None and not (with_neighbours and segment.nodule):
            continue
        names = {"patient": scan.patient, "scan": scan.id, "nodule": segment.name, "segment_id": segment.segment_id}
        state = {"status": segment.status, "message": segment.message, "outline_source": segment.source}
        given: Cells = {"given_point": segment.given_point, "drawn_diameter_mm": segment.drawn_diameter_mm}
        result = NoduleResult({**names, **state}, segment.request)
        result.row |= {name: cell for name, cell in given.items() if cell}
        result.point_fate, result.repeats = segment.point_fate, segment.repeats
        result.acquisition = segment.acquisition
        analysed.nodules.append(result)
        if segment.made:
            path, analysed.maps[path] = _outline_file(segment.made, scan)
            result.row[OUTLINE_MAP.name], result.files = path, [path]
        if segment.nodule:
            result.fingerprints, result.nodules_in_scan = segment.fingerprints, len(scan.nodules)
            result.row |= {column.name: getattr(segment.location, column.name) for column in PLACE}
            if segment.location.contradicts_lobe:
                result.row["message"] = f"{segment.message} {segment.location.side_note}".strip()
            own_name = safe_name(segment.name, segment.segment_id, segment.request, position)
            stem = f"{safe_name(scan.id, scan.patient)}/{own_name}"
            drafts[segment.nodule] = _Draft(result, segment.nodule, stem, measured=measured)

    left_out: dict[Nodule, Cells] = {nodule: {} for nodule in scan.nodules if nodule not in drafts}
    for done, (name, analysis) in enumerate(analyses.items()):
        progress("Analysing", done, len(analyses))
        rows = {nodule: draft.result.row for nodule, draft in drafts.items()}
        if _serves_whole_scan(analysis, analyses):
            rows |= left_out
        wanted = {nodule: {read: row.get(read) for read in analysis.reads} for nodule, row in rows.items()}
        outcome = analysis.run(scan, wanted)
        for nodule, row in left_out.items():
            if isinstance(found := outcome.nodules.get(nodule), Outcome):
                row.update(analysis.naming.renamed(found.values))
        for nodule, draft in drafts.items():
            draft.add(name, analysis, outcome.nodules[nodule])
        if analysis.table and outcome.rows:
            analysed.tables[analysis.table.name] = outcome.rows
        analysed.fault = analysed.fault or outcome.fault
        analysed.advice += outcome.advice
        analysed.memory |= outcome.memory
    progress("Analysing", len(analyses), len(analyses))

    for nodule, draft in drafts.items():
        analysed.maps |= draft.maps
        draft.result.files += draft.maps
        draft.result.pictures = draw(nodule) if draw else {}
    return analysed
