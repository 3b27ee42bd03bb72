"""Turning the points on one scan into outlines, one for each nodule."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.segments import Segment
from nodulesuite.errors import InputError, MissingPackageError, UnreadableScanError
from nodulesuite.imaging.lattice import with_room
from nodulesuite.imaging.outline import Outline
from nodulesuite.imaging.outline_source import model_tags
from nodulesuite.imaging.point import Point, as_text, mirrored
from nodulesuite.imaging.volume import Volume
from nodulesuite.outlining.click import Click, holds
from nodulesuite.outlining.outliner import network_in, open_outliner, outline_at
from nodulesuite.outlining.repeats import same_nodule
from nodulesuite.outlining.view import CHANNELS, SIDE

# What became of a point. After the last two it gave no nodule, but would have if it had been read in that way.
FOUND, NOT_FOUND, OUTSIDE, FITS_AS_RAS, FITS_AS_VOXEL = "found", "not found", "outside", "RAS", "voxel"
# Round a saved outline, so that a reader can enlarge it.
ROOM_MM = 20.0
# A point that is read in another way can hit a nodule by chance, and one or two outside their scans may be slips.
MIN_FITS, MIN_MISPLACED = 2, 3
# This is well under 1, since some points in the wrong coordinates count as found.
MAX_FITS_PER_FOUND = 0.5


@dataclass(frozen=True)
class OutlinedPoint:
    """A point, its `fate`, and its outline. Unless a nodule was found, that is empty and its `fault` says why."""

    point: Point
    outline: Outline
    fate: str
    is_inside: bool = True

    def marks(self, mask: Volume) -> bool:
        """Whether it means the nodule that has this outline."""
        if self.point.to_lps is None and mask.nearest(np.array([self.point.lps]))[0]:
            return True
        return self.fate == FOUND and same_nodule(self.outline.mask, mask)

    def added_to(self, segment: Segment, scan: Volume) -> Segment:
        """The segment that was cut from its outline, with its fate and with that outline as it will be saved.

        An outline that could not be measured is not saved: beside a gap in the series, it is only part of a nodule.
        """
        segment = replace(segment, given_point=self.point.text, point_fate=self.fate)
        if segment.nodule is None:
            return segment
        made = replace(self.outline, name=segment.name, mask=with_room(self.outline.mask, scan, ROOM_MM))
        return replace(segment, made=made)


def outliner_for(path: Path | None, *, has_points: bool) -> ModelFolder | None:
    """The user's outliner or else the shipped one; None if there is nothing to outline."""
    if not has_points and path:
        raise InputError(
            f"{path} is an outliner, which would not be used: no nodule is given by a point. Leave it out."
        )
    outliner = open_outliner(path) if has_points else None
    if outliner and not outliner.is_shipped:
        # A network that does not fit is refused now, before it fails on every point.
        network_in(outliner)(np.zeros((1, CHANNELS, SIDE, SIDE, SIDE), np.float32))
    return outliner


def outline_point(scan: Volume, point: Point, number: int, outliner: ModelFolder | None) -> OutlinedPoint:
    """`number` gives the segment its id, and a name if the point has none."""
    segment_id, name = f"Segment_{number}", point.name or f"Nodule {number}"
    click = Click(point.lps, point.to_lps)
    try:
        mask = outline_at(scan, click, outliner)
    except (MissingPackageError, UnreadableScanError):
        raise
    except InputError as error:
        is_inside = holds(scan, click.centre_lps)
        fate, hint = _other_reading(scan, point, outliner) or (NOT_FOUND if is_inside else OUTSIDE, "")
        fault = str(error) if fate == FITS_AS_RAS and not is_inside else f"{error} {hint}".strip()
        nothing = Volume(np.zeros((0, 0, 0), bool), scan.ijk_to_lps)
        return OutlinedPoint(point, Outline(segment_id, name, nothing, fault=fault), fate, is_inside)
    return OutlinedPoint(point, Outline(segment_id, name, mask, model_tags(mask, scan, click.diameter_mm)), FOUND)


def _other_reading(scan: Volume, point: Point, outliner: ModelFolder | None) -> tuple[str, str] | None:
    """The fate of a point that would mark a nodule if it were not in LPS mm, and a sentence that says so."""
    if point.to_lps:
        return None
    x, y, z = scan.to_lps(np.array(point.lps)).tolist()
    readings = {FITS_AS_RAS: ("in RAS", mirrored(point.lps)), FITS_AS_VOXEL: ("a voxel's index", (x, y, z))}
    for fate, (meaning, lps) in readings.items():
        try:
            outline_at(scan, Click(lps), outliner)
        except UnreadableScanError:
            raise
        except InputError:
            continue
        return fate, f"If the point is {meaning}, it does mark one: give that as {as_text(lps)}, in LPS mm."
    return None


def repeats_among(points: Sequence[OutlinedPoint]) -> dict[int, int]:
    """For the position of each point that marks the same nodule as another, the position of the one that counts.

    That is the first line across the nodule, since a line is drawn to correct a point; or else the first point to have
    found it.
    """
    counted: list[int] = []
    repeats = {}
    for position in sorted(range(len(points)), key=lambda n: (points[n].fate != FOUND, points[n].point.to_lps is None)):
        first = next((other for other in counted if points[position].marks(points[other].outline.mask)), None)
        if first is not None:
            repeats[position] = first
        elif points[position].fate == FOUND:
            counted.append(position)
    return repeats


def check_coordinates(counts: Counter[str]) -> None:
    """Refuse points of which many are misplaced, given how many had each fate.

    The rest have then hit something by chance, whose numbers would pass for those of the user's nodule.
    """
    fits = counts[FITS_AS_RAS] + counts[FITS_AS_VOXEL]
    misplaced = fits + counts[OUTSIDE]
    many_fit = fits >= MIN_FITS and fits > MAX_FITS_PER_FOUND * counts[FOUND]
    if not (many_fit or (misplaced >= MIN_MISPLACED and misplaced > counts[FOUND])):
        return
    if counts[FITS_AS_RAS] > counts[FITS_AS_VOXEL]:
        cause = f"{counts[FITS_AS_RAS]} others would as RAS. If they are in RAS, change the signs of x and y"
    elif fits:
        cause = f"{counts[FITS_AS_VOXEL]} others would as the indices of voxels. Convert them with each scan's geometry"
    else:
        cause = (
            f"{counts[OUTSIDE]} lie outside their scans. Check that they belong to these scans, and are neither in RAS "
            "nor the indices of voxels"
        )
    raise InputError(
        f"The points do not seem to be in LPS mm, so none is used. Of {counts.total()} that were tried, "
        f"{counts[FOUND]} gave an outline, and {cause}."
    )
