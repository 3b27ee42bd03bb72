"""The click behind a model's outline, and the part of a CT node that the outliner is sent."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.imaging.outline import Outline
from nodulesuite.imaging.outline_source import DIAMETER_TAG, MODEL, model_tags
from nodulesuite.imaging.volume import Array, Volume, affine, marked_ijk
from nodulesuite.outlining.click import MAX_LOOSENESS, Click, region_round
from nodulesuite.scene import marks
from nodulesuite.scene.geometry import volume_of, with_transform
from nodulesuite.scene.reading import get_tag, mask_of, read_scan
from nodulesuite.scene.segments import set_tags

CLICK_TAG = "NoduleSuite.OutlineClick"
CENTRE_TOLERANCE_VOXELS = 0.05


@dataclass(frozen=True)
class NodeClick:
    """One point, or the two ends of a diameter, in a CT node's voxels. It stays on its nodule under any transform."""

    points_ijk: Array
    looseness: int = 0

    @classmethod
    def at(cls, volume_node: Any, points_lps: Array) -> "NodeClick":
        read_scan(volume_node)
        grid = volume_of(volume_node)
        ijk = grid.to_ijk(np.asarray(points_lps, float)).round(3)
        if not grid.contains(ijk).all():
            raise InputError("That point is outside the CT. Click on a nodule.")
        return cls(ijk)

    def points_lps(self, volume_node: Any) -> Array:
        return volume_of(volume_node).to_lps(self.points_ijk)


class Region:
    """`image` and `click` are for the outliner. They have no warp, which could not be sent to another process."""

    def __init__(self, volume_node: Any, click: NodeClick) -> None:
        self.volume_node, self._changed_at = volume_node, volume_node.GetImageData().GetMTime()
        scan, points = read_scan(volume_node), click.points_lps(volume_node)
        region = region_round(scan, _click_at(points, click.looseness))
        points_ijk = region.to_ijk(points)
        self.image = Volume(region.array_zyx.copy(), _tangent(region, points_ijk.mean(axis=0)))
        self.click = _click_at(self.image.to_lps(points_ijk), click.looseness)
        self._lps_to_scan_ijk = (
            np.linalg.inv(scan.ijk_to_lps) @ region.ijk_to_lps @ np.linalg.inv(self.image.ijk_to_lps)
        )

    def in_world(self, mask: Volume) -> Volume:
        """The outliner's mask where the CT lies now, as it may have been moved in the meantime."""
        scan = read_scan(self.volume_node)
        if self.volume_node.GetImageData().GetMTime() != self._changed_at:
            raise InputError("The CT's voxels changed while the nodule was being outlined. Click on it again.")
        return Volume(mask.array_zyx, scan.ijk_to_lps @ self._lps_to_scan_ijk @ mask.ijk_to_lps, scan.warp)


def mark_as_models(volume_node: Any, node: Any, segment_id: str, click: NodeClick) -> None:
    """Record that the outliner made this segment's voxels, and from which click."""
    own = mask_of(marks.segments_of(node)[segment_id])
    assert own is not None
    mask = with_transform(own, node.GetParentTransformNode())
    numbers = [click.looseness, _centre_ijk(volume_node, mask).round(3).tolist(), *click.points_ijk.tolist()]
    tags = model_tags(mask, read_scan(volume_node), _click_at(click.points_lps(volume_node), 0).diameter_mm)
    # The blank removes the diameter of an earlier outline of this segment.
    set_tags(node, segment_id, {DIAMETER_TAG: "", **tags, CLICK_TAG: json.dumps(numbers, separators=(",", ":"))})


def click_behind(volume_node: Any, segment: Any, outline: Outline) -> NodeClick | None:
    """The click that gives this very outline on this CT. There is none once it is edited, or lies on another grid."""
    try:
        looseness, centre_ijk, *points_ijk = json.loads(get_tag(segment, CLICK_TAG))
        click = NodeClick(np.array(points_ijk, float).reshape(-1, 3), int(looseness))
        strays = np.abs(_centre_ijk(volume_node, outline.mask) - np.array(centre_ijk, float))
    except (ValueError, TypeError):
        return None
    is_sound = len(click.points_ijk) in (1, 2) and abs(click.looseness) <= MAX_LOOSENESS
    return click if is_sound and outline.source == MODEL and strays.max() <= CENTRE_TOLERANCE_VOXELS else None


def loosened(click: NodeClick, steps: int) -> NodeClick | None:
    """None beyond the outliner's range."""
    looseness = click.looseness + steps
    return replace(click, looseness=looseness) if abs(looseness) <= MAX_LOOSENESS else None


def _centre_ijk(volume_node: Any, mask: Volume) -> Array:
    return np.asarray(volume_of(volume_node).to_ijk(mask.to_lps(marked_ijk(mask.array_zyx).mean(axis=0)[None]))[0])


def _click_at(points_lps: Array, looseness: int) -> Click:
    first, *others = ((x, y, z) for x, y, z in points_lps.tolist())
    return Click(lps=first, to_lps=others[0] if others else None, looseness=looseness)


def _tangent(region: Volume, ijk: Array) -> Array:
    """The matrix that does what the region's own matrix and warp do near this point."""
    if region.warp is None:
        return region.ijk_to_lps
    axes = region.jacobians(ijk[None])[0]
    return affine(axes, region.to_lps(ijk[None])[0] - axes @ ijk)
