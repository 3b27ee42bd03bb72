"""Cutting a scan's nodules from the scene, without cutting again those that have not changed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nodulesuite.core.segments import Segment, SegmentChoice, cut_segments
from nodulesuite.files import digest
from nodulesuite.imaging.formats.reading import Case
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.outline import Outline


class Cutter:
    """It keeps the segments of its last cut, by everything that they were cut from."""

    def __init__(self) -> None:
        self._segments: dict[str, Segment] = {}

    def cut(self, volume_node: Any, case: Case, choices: Mapping[str, SegmentChoice], margin: Margin) -> list[Segment]:
        """`cut_segments` for a case that was read from this volume node."""
        if case.scan.warp or case.scan.stacks or any(outline.mask.warp for outline in case.outlines):
            # No matrix tells whether a warp, or the place of a slice, has changed.
            return cut_segments(case, choices, margin)
        image = volume_node.GetImageData()
        scan = digest(image.GetMTime(), case.scan.ijk_to_lps.tobytes(), case.findings, repr(margin))
        segments = {}
        for outline in case.outlines:
            key = digest(scan, repr(choices.get(outline.id)), *_content_of(outline))
            alone = replace(case, outlines=[outline])
            segments[key] = self._segments.get(key) or cut_segments(alone, choices, margin)[0]
        self._segments = segments
        return list(segments.values())


def _content_of(outline: Outline) -> list[object]:
    voxels, matrix = outline.mask.array_zyx, outline.mask.ijk_to_lps
    return [outline.id, outline.name, outline.tags, voxels.shape, np.packbits(voxels).tobytes(), matrix.tobytes()]
