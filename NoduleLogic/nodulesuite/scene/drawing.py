"""The segments of a CT as they are drawn now, whether or not they have results."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.imaging.admission import MAX_EXTENT_MM
from nodulesuite.imaging.outline import Outline
from nodulesuite.imaging.volume import Array, Volume, all_ijk
from nodulesuite.scene import marks
from nodulesuite.scene.reading import Place, get_finding, places_in, read_nodes

# A click this far outside an outline still means that nodule.
CLICK_REACH_MM = 1.5


@dataclass(frozen=True)
class DrawnSegment:
    """A segment that is empty or unreadable has no `outline` and no `place`."""

    id: str
    name: str
    colour: tuple[float, ...]
    lobe: str
    outline: Outline | None
    place: Place | None

    @property
    def width_mm(self) -> float:
        return self.place.width_mm if self.place else 0.0

    @property
    def may_be_nodule(self) -> bool:
        return 0 < self.width_mm <= MAX_EXTENT_MM

    @property
    def centre_lps(self) -> Array:
        """The middle of its box, on a voxel's centre, so that a view through it shows one slice and no blend of two."""
        assert self.outline is not None
        middle_ijk = (self.outline.mask.size_ijk - 1) // 2
        return np.asarray(self.outline.mask.to_lps(np.array([middle_ijk], float))[0])


@dataclass(frozen=True)
class Drawing:
    """`scan` is None if the nodes cannot be read."""

    scan: Volume | None = None
    segments: dict[str, DrawnSegment] = field(default_factory=dict)

    @classmethod
    def of(cls, volume_node: Any, segmentation_node: Any) -> "Drawing":
        try:
            case = read_nodes(volume_node, segmentation_node)
        except InputError:
            scan, places, outlines = None, {}, {}
        else:
            scan, places = case.scan, places_in(case)
            outlines = {outline.id: outline for outline in case.outlines if outline.id in places}
        segments = {
            key: DrawnSegment(
                key, one.GetName() or key, one.GetColor(), get_finding(one, "lobe"), outlines.get(key), places.get(key)
            )
            for key, one in marks.segments_of(segmentation_node).items()
        }
        return cls(scan, segments)

    @property
    def nodules(self) -> list[DrawnSegment]:
        """The segments that could be nodules, which leaves out lungs, lobes and the like."""
        return [segment for segment in self.segments.values() if segment.may_be_nodule]

    def nodule_at(self, point_lps: Array) -> str:
        """The id of the nodule at this point or just beside it, and of the smallest if several are; else empty."""
        around_lps = point_lps + (all_ijk((3, 3, 3)) - 1) * CLICK_REACH_MM
        for points_lps in (np.array([point_lps]), around_lps):
            hits = [one for one in self.nodules if one.outline and one.outline.mask.nearest(points_lps).any()]
            if hits:
                return min(hits, key=lambda one: one.width_mm).id
        return ""
