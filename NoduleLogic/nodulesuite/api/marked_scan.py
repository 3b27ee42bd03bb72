"""One scan with its nodules, which the user gave as a segmentation or as points."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from nodulesuite.api.inputs import ImageLike, PathLike, PointsLike, as_image, as_path, as_points
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.options import one_or_more
from nodulesuite.core.segments import Segment, SegmentChoice, cut_segments
from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.markups import is_markups, read_markups
from nodulesuite.imaging.formats.reading import Case, check_outline_count, read_case
from nodulesuite.imaging.formats.segnrrd import Segmentation
from nodulesuite.imaging.lattice import grid_holding
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.point import Point, as_text
from nodulesuite.running.points import OutlinedPoint, check_coordinates, outline_point, repeats_among

# How a scan's nodules are given.
Marks: TypeAlias = "Path | sitk.Image | list[Point]"
log = logging.getLogger(__name__)


def as_marks(value: "ImageLike | PointsLike", what: str) -> Marks:
    """A segmentation, a Markups file, or points in a list, an array or a table."""
    is_table = hasattr(value, "columns") or (isinstance(value, np.ndarray) and value.ndim in (1, 2) and value.size > 0)
    if is_table or (isinstance(value, list | tuple) and value):
        return as_points(value)
    mask = as_image(value, what)
    return read_markups(mask) if isinstance(mask, Path) and is_markups(mask) else mask


def given_points(at: PointsLike, files: PathLike | Iterable[PathLike]) -> list[Point]:
    """Those of ``--at``, and then those of ``--points``."""
    paths = [as_path(file, "--points", "a Markups file's path; coordinates go in 'at'") for file in one_or_more(files)]
    return [*as_points(at), *(point for path in paths for point in read_markups(path))]


@dataclass(frozen=True)
class MarkedScan:
    """`points` holds the point behind each outline that was made here, and `notes` what its row says; both by id."""

    case: Case
    points: Mapping[str, OutlinedPoint] = field(default_factory=dict)
    notes: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(
        cls, image: "Path | sitk.Image", marks: Marks, outliner: ModelFolder | None, *, split_pieces: bool = False
    ) -> "MarkedScan":
        if not isinstance(marks, list):
            return cls(read_case(image, marks, split_pieces=split_pieces))
        check_outline_count(len(marks))
        case = read_case(image, None)
        points = []
        for number, point in enumerate(marks, 1):
            points.append(outline_point(case.scan, point, number, outliner))
            if not points[-1].is_inside:
                raise InputError(f"'{points[-1].outline.name}': {points[-1].outline.fault}")
        check_coordinates(Counter(point.fate for point in points))
        repeats, notes = repeats_among(points), dict[str, str]()
        for position, first in repeats.items():
            repeat, counted = points[position], points[first].outline
            note = (
                f"The {_kind(repeat.point)} '{repeat.outline.name}' at {as_text(repeat.point.lps)} marks the same "
                f"nodule as the {_kind(points[first].point)} '{counted.name}', which is counted once."
            )
            log.warning("%s", note)
            notes[counted.id] = f"{notes.get(counted.id, '')} {note}".strip()
        kept = {point.outline.id: point for position, point in enumerate(points) if position not in repeats}
        _check_names(point.outline.name for point in kept.values())
        return cls(replace(case, outlines=[point.outline for point in kept.values()]), kept, notes)

    def segments(self, choices: Mapping[str, SegmentChoice], margin: Margin) -> list[Segment]:
        segments = cut_segments(self.case, choices, margin)
        return [self._with_point(one) if one.segment_id in self.points else one for one in segments]

    def segmentation(self, segments: Iterable[Segment]) -> Segmentation | None:
        """The outlines that were made for these segments. None if there are none, or if no one grid holds them."""
        made = [self.points[segment.segment_id].outline for segment in segments if segment.made]
        grid = grid_holding(self.case.scan, [outline.mask for outline in made]) if made else None
        return Segmentation.on(grid, made) if grid else None

    def _with_point(self, segment: Segment) -> Segment:
        message = f"{segment.message} {self.notes.get(segment.segment_id, '')}".strip()
        return replace(self.points[segment.segment_id].added_to(segment, self.case.scan), message=message)


def _kind(point: Point) -> str:
    return "line" if point.to_lps else "point"


def _check_names(names: Iterable[str]) -> None:
    """Rows, findings and pairs tell nodules apart by name."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{count} points are called '{name}'. Give each a label of its own; a point with none is called "
                "'Nodule 1', 'Nodule 2' and so on, by its place among all the points."
            )
