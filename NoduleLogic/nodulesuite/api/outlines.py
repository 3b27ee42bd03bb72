"""Outlining the nodules at some points of one scan."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import SimpleITK as sitk

from nodulesuite.api.calls import public, storage_errors
from nodulesuite.api.inputs import ImageLike, PathLike, PointsLike, as_path, as_scan
from nodulesuite.api.marked_scan import MarkedScan, given_points
from nodulesuite.api.results import Results, Rows
from nodulesuite.core.columns import OUTLINE_MAP
from nodulesuite.core.options import one_or_more
from nodulesuite.core.scan import Scan
from nodulesuite.core.segments import SegmentChoice
from nodulesuite.errors import InputError
from nodulesuite.files import creating, require_unused
from nodulesuite.imaging.formats.segnrrd import Segmentation
from nodulesuite.imaging.nodule import Margin
from nodulesuite.progress import Progress, silent
from nodulesuite.reports.results import Tally, overview
from nodulesuite.running.analysing import analyse_scan, columns_of
from nodulesuite.running.points import outliner_for
from nodulesuite.running.provenance import RunRecord, describe_run


@dataclass(kw_only=True, repr=False, eq=False)
class OutlineResults(Results):
    """The outlines on one scan, and a row with each one's size. They are only in memory until they are saved."""

    run: RunRecord
    """Versions, and the outliner."""
    outlines: Segmentation | None
    """None if no point gave an outline."""

    @property
    def segmentation(self) -> sitk.Image:
        """A label map on the scan's grid, with its segments' names. Where outlines overlap, it has several layers."""
        return self._found().to_sitk()

    def save(self, output: PathLike) -> None:
        """Write the outlines to a new ``.seg.nrrd`` file."""
        path, outlines = _new_file(output), self._found()
        with storage_errors(), creating(path) as scratch:
            outlines.write(scratch)
        self.output = path

    def _found(self) -> Segmentation:
        if self.outlines is None:
            raise InputError("No point gave an outline, so there is no segmentation. Each row's message says why.")
        return self.outlines


@public
def outline(
    image: ImageLike,
    at: PointsLike = (),
    output: PathLike | None = None,
    *,
    points: PathLike | Iterable[PathLike] = (),
    models: PathLike | Iterable[PathLike] = (),
    progress: Progress = silent,
) -> OutlineResults:
    """Outline the nodule at each point. Nothing is written unless `output` names a new ``.seg.nrrd`` file.

    `image` is a path or a SimpleITK image. `at` holds points in LPS mm, and `points` names Markups files. `models`
    may name an outliner of your own. A point with no nodule raises no error: its row has the status ``failed``.

    >>> results = nodulesuite.outline("ct.nrrd", at=[(-78, -18, -14), (72, 22, 4)])
    >>> [(row["nodule"], row["outline_source"]) for row in results.rows]
    [('Nodule 1', 'model'), ('Nodule 2', 'model')]
    >>> results.segmentation.GetSize()
    (380, 280, 90)
    >>> results.save("outlined.seg.nrrd")
    """
    if output is not None:
        _new_file(output)
    if not (marks := given_points(at, points)):
        raise InputError("No point is given. Add --at X Y Z for each nodule, or a Markups file with --points.")
    own = [as_path(model, "--model") for model in one_or_more(models)]
    if len(own) > 1:
        raise InputError("'outline' uses one model, an outliner. Give --model once.")
    outliner = outliner_for(own[0] if own else None, has_points=True)
    marked = MarkedScan.read(as_scan(image, "The image"), marks, outliner)
    segments = marked.segments({one.id: SegmentChoice(0) for one in marked.case.outlines}, Margin())
    outlines = marked.segmentation(segments)
    if outlines is None and any(segment.made for segment in segments):
        raise InputError(
            "The series changes its slice interval between these nodules, so one file cannot hold their outlines. "
            "Outline each in a run of its own."
        )
    columns = [column for column in columns_of({}) if column.name not in ("patient", "scan", OUTLINE_MAP.name)]
    tally = Tally(columns)
    rows = [tally.add(nodule.row) for nodule in analyse_scan(Scan(segments), {}, progress=progress).nodules]
    summary = replace(tally.summary(), saved=" The outlines are in {}")
    if outlines is None:
        summary = replace(summary, lines=[*summary.lines, "There is no outline to save."], empty=True)
    results = OutlineResults(
        table=Rows.of(columns, rows),
        summary=summary,
        preview=overview(columns, rows, for_notebook=True),
        run=describe_run("outline", {}, outliner),
        outlines=outlines,
    )
    if output is not None and outlines is not None:
        results.save(output)
    return results


def _new_file(output: PathLike) -> Path:
    path = as_path(output, "The output")
    if not path.name.lower().endswith(".nrrd") or path.is_dir():
        raise InputError(f"{path} cannot say whose outlines it holds. Give a file whose name ends in .seg.nrrd.")
    require_unused(path)
    return path
