"""A `Case` as new nodes, so that a case from a batch opens just as the batch read it."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import slicer

from NoduleLogic.imaging.findings import FIELDS, TAG_PREFIX
from NoduleLogic.imaging.outline import Outline
from NoduleLogic.imaging.reading import Case
from NoduleLogic.imaging.volume import Volume, moved
from NoduleLogic.scene.geometry import RAS_TO_LPS, fill_image, fill_node, to_vtk_matrix
from NoduleLogic.scene.reading import LABELMAP, TAGS, set_finding

OUTLINE_COLOURS = ((0.90, 0.62, 0.0), (0.80, 0.47, 0.65), (0.34, 0.71, 0.91), (0.0, 0.62, 0.45))


def add_case(scene: Any, case: Case, name: str) -> tuple[Any, Any]:
    """The new volume node and segmentation node."""
    volume_node = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", scene.GenerateUniqueName(name))
    fill_node(volume_node, case.scan)
    volume_node.CreateDefaultDisplayNodes()
    for finding, value in case.findings.items():
        if FIELDS[finding].of_scan:
            set_finding(volume_node, finding, str(value))
    segmentation_node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", scene.GenerateUniqueName(f"{name} nodules"))
    grid = next((outline.mask for outline in case.outlines if outline.mask.array_zyx.size), case.scan)
    fill_segmentation(segmentation_node, case.outlines, grid, itertools.cycle(OUTLINE_COLOURS))
    segmentation_node.SetReferenceImageGeometryParameterFromVolumeNode(volume_node)
    return volume_node, segmentation_node


def fill_segmentation(
    node: Any, outlines: Sequence[Outline], grid: Volume, colours: Iterable[tuple[float, ...]]
) -> None:
    """Masks that lie on `grid`'s lattice get its very matrix, so that saving them together moves no voxel."""
    node.CreateDefaultDisplayNodes()
    for outline, colour in zip(outlines, colours, strict=False):
        segment, image = slicer.vtkSegment(), slicer.vtkOrientedImageData()
        segment.SetName(outline.name)
        segment.SetColor(*colour)
        for tag in set(TAGS) & set(outline.tags):
            segment.SetTag(tag, outline.tags[tag])
        mask = outline.mask
        if mask.array_zyx.size:
            matrix = fill_image(image, replace(mask, array_zyx=mask.array_zyx.astype(np.uint8)))
            start = np.rint(grid.to_ijk(mask.ijk_to_lps[None, :3, 3])[0]).astype(int)
            if np.allclose(moved(grid.ijk_to_lps, start), mask.ijk_to_lps, atol=1e-3):
                matrix = to_vtk_matrix(RAS_TO_LPS @ grid.ijk_to_lps)
                image.SetExtent(np.column_stack([start, start + mask.size_ijk - 1]).ravel().tolist())
            image.SetImageToWorldMatrix(matrix)
        segment.AddRepresentation(LABELMAP, image)
        node.GetSegmentation().AddSegment(segment, outline.id)


def with_findings(outline: Outline, findings: dict[str, Any]) -> Outline:
    own = {TAG_PREFIX + name: str(value) for name, value in findings.items() if not FIELDS[name].of_scan}
    return replace(outline, tags={**outline.tags, **own})
