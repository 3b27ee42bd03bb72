"""A volume node and a segmentation node as a `Case`, and the findings kept on them."""

from dataclasses import replace
from typing import Any

import numpy as np
import slicer
import vtk

from NoduleLogic.errors import InputError
from NoduleLogic.files import digest
from NoduleLogic.imaging.admission import HABITAT_TAG
from NoduleLogic.imaging.findings import FIELDS, TAG_PREFIX, parse_findings
from NoduleLogic.imaging.itk import check_voxel_count
from NoduleLogic.imaging.outline import Outline, masks_by_label
from NoduleLogic.imaging.reading import Case, check_outline_count
from NoduleLogic.imaging.volume import Volume
from NoduleLogic.scene.geometry import linear_to_world, matrix_of, placed, to_vtk_matrix

LABELMAP = "Binary labelmap"
TAGS = (HABITAT_TAG, *(TAG_PREFIX + name for name in FIELDS))


def read_nodes(volume_node: Any, segmentation_node: Any) -> Case:
    if volume_node is None or volume_node.GetImageData() is None:
        raise InputError("Choose a CT volume.")
    if segmentation_node is None or not segmentation_node.IsA("vtkMRMLSegmentationNode"):
        raise InputError("Choose a segmentation. To use a label map, right-click it in the Data module and convert it.")
    image = volume_node.GetImageData()
    if image.GetNumberOfScalarComponents() != 1:
        raise InputError(f"{volume_node.GetName()} has several values a voxel (RGB or 4D). Choose a 3D CT volume.")
    check_voxel_count(volume_node.GetName(), image.GetDimensions())
    scan = placed(image, matrix_of(volume_node.GetIJKToRASMatrix), volume_node)
    of_scan = {name: volume_node.GetAttribute(TAG_PREFIX + name) or "" for name in FIELDS}
    return Case(scan, _outlines(segmentation_node, volume_node, scan), parse_findings(of_scan))


def segment_tag(segment: Any, tag: str) -> str:
    value = vtk.reference("")
    return str(value) if segment.GetTag(tag, value) else ""


def get_finding(holder: Any, name: str) -> str:
    """`holder` is a volume node for a finding of the scan, else a segment. Empty if unknown."""
    if FIELDS[name].of_scan:
        return str(holder.GetAttribute(TAG_PREFIX + name) or "")
    return segment_tag(holder, TAG_PREFIX + name)


def set_finding(holder: Any, name: str, value: str) -> None:
    if FIELDS[name].of_scan:
        holder.SetAttribute(TAG_PREFIX + name, value or None)
    elif value:
        holder.SetTag(TAG_PREFIX + name, value)
    else:
        holder.RemoveTag(TAG_PREFIX + name)


def input_fingerprint(case: Case) -> str:
    """Changes with any contour, name, finding or position, and is the same after the scene is saved and opened."""

    def place(volume: Volume) -> list[float]:
        # The odd offset keeps round coordinates away from the points where rounding could go either way.
        return [int(value) for value in np.floor(volume.to_lps(volume.corners_ijk()).ravel() * 100 + 0.318)]

    parts: list[Any] = [place(case.scan), case.scan.array_zyx[::3, ::7, ::7].tobytes(), case.findings]
    for outline in case.outlines:
        voxels = outline.mask.array_zyx
        parts += [outline.id, outline.name, outline.tags, voxels.tobytes(), place(outline.mask) if voxels.size else []]
    return digest(*parts)


def _outlines(node: Any, volume_node: Any, scan: Volume) -> list[Outline]:
    segmentation = node.GetSegmentation()
    check_outline_count(segmentation.GetNumberOfSegments())
    if segmentation.GetNumberOfSegments() and segmentation.GetSourceRepresentationName() != LABELMAP:
        segmentation = _rasterised(node, volume_node)
    nothing = replace(scan, array_zyx=np.zeros((0, 0, 0), bool))
    layers: dict[Any, dict[int, Volume]] = {}
    outlines = []
    for segment_id in segmentation.GetSegmentIDs():
        segment = segmentation.GetSegment(segment_id)
        image = segment.GetRepresentation(LABELMAP)
        # Segments share layers, so each layer is read once.
        layer = segmentation.GetLayerIndex(segment_id)
        if image is not None and layer not in layers:
            layers[layer] = masks_by_label(placed(image, matrix_of(image.GetImageToWorldMatrix), node))
        mask = layers[layer].get(segment.GetLabelValue(), nothing) if image is not None else nothing
        tags = {tag: text for tag in TAGS if (text := segment_tag(segment, tag))}
        outlines.append(Outline(segment_id, segment.GetName() or segment_id, mask, tags))
    return outlines


def _rasterised(node: Any, volume_node: Any) -> Any:
    """A copy of a segmentation made of surfaces or contours, with label maps on the volume's grid."""
    grid = matrix_of(volume_node.GetIJKToRASMatrix)
    own, volumes = linear_to_world(node), linear_to_world(volume_node)
    if own is not None and volumes is not None:
        grid = np.linalg.inv(own) @ volumes @ grid
    copy = slicer.vtkSegmentation()
    copy.DeepCopy(node.GetSegmentation())
    converter = slicer.vtkSegmentationConverter
    geometry = converter.SerializeImageGeometry(to_vtk_matrix(grid), volume_node.GetImageData())
    copy.SetConversionParameter(converter.GetReferenceImageGeometryParameterName(), geometry)
    copy.SetConversionParameter("Oversampling factor", "1")
    copy.SetConversionParameter("Crop to reference image geometry", "0")
    if not copy.CreateRepresentation(LABELMAP, True):
        raise InputError(
            f"{node.GetName()} cannot be turned into voxels. Create its label map in the Segmentations module."
        )
    return copy
