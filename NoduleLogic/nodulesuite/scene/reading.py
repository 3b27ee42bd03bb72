"""A volume node and a segmentation node as a `Case`, and the findings kept on them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

import numpy as np
import slicer
import vtk

from nodulesuite.errors import InputError
from nodulesuite.files import digest
from nodulesuite.imaging.findings import FIELDS, OTHER_TAG, TAG_PREFIX, Findings, parse_findings
from nodulesuite.imaging.formats.own_segments import OWN_TAGS
from nodulesuite.imaging.formats.reading import Case, check_outline_count
from nodulesuite.imaging.limits import MAX_VOXELS, check_scan_grid, check_voxel_count
from nodulesuite.imaging.outline import Outline, masks_by_label
from nodulesuite.imaging.outline_source import SOURCE_TAGS
from nodulesuite.imaging.volume import Array, Volume
from nodulesuite.scene import marks
from nodulesuite.scene.dicom_source import refusal_of_slices, source_slices
from nodulesuite.scene.geometry import linear_to_world, matrix_of, to_vtk_matrix, view_of, with_transform
from nodulesuite.scene.header import kept_header
from nodulesuite.scene.source_slices import claims_of_node
from nodulesuite.scene.uneven_slices import scan_of

LABELMAP = "Binary labelmap"
TAGS = (*OWN_TAGS, *SOURCE_TAGS, OTHER_TAG, *(TAG_PREFIX + name for name in FIELDS))
# Reading a layer that fills a scan takes up to seconds, and a panel asks at each redraw. So the last few are kept.
LARGE_LAYER_VOXELS, LAYERS_KEPT = 2_000_000, 6

# By the time at which a layer was last changed, and its size.
_large_layers: dict[tuple[int, ...], dict[int, Volume]] = {}


@dataclass(frozen=True)
class Place:
    """The box round a segment."""

    corners_lps: Array

    @property
    def centre_lps(self) -> list[float]:
        return list(map(float, self.corners_lps.mean(axis=0)))

    @property
    def width_mm(self) -> float:
        return float(np.ptp(self.corners_lps, axis=0).max())


def read_nodes(volume_node: Any, segmentation_node: Any) -> Case:
    _require_volume(volume_node)
    if not isinstance(segmentation_node, slicer.vtkMRMLSegmentationNode):
        raise InputError("Choose a segmentation. To use a label map, right-click it in the Data module and convert it.")
    if segmentation_node.GetAttribute(marks.PROPOSALS):
        raise InputError("These outlines are only proposed. Confirm them under Follow-up in NoduleRisk.")
    scan = read_scan(volume_node)
    claims = claims_of_node(volume_node, source_slices(volume_node))
    return Case(scan, _outlines(segmentation_node, volume_node, scan), findings_of(volume_node), claims=claims)


def read_scan(volume_node: Any) -> Volume:
    _require_volume(volume_node)
    image = volume_node.GetImageData()
    if image.GetNumberOfScalarComponents() != 1:
        raise InputError(f"{volume_node.GetName()} has several values a voxel (RGB or 4D). Choose a 3D CT volume.")
    check_voxel_count(volume_node.GetName(), image.GetDimensions())
    if refusal := refusal_of_slices(volume_node):
        raise InputError(refusal)
    scan = scan_of(volume_node)
    check_scan_grid(scan, volume_node.GetName())
    return scan


def mask_of(segment: Any) -> Volume | None:
    """A segment's voxels, cut to their box, before any transform of its node. None if it has none."""
    image = segment.GetRepresentation(LABELMAP)
    return None if image is None else _masks_in(image).get(segment.GetLabelValue())


def masks_of(segments: Mapping[str, Any]) -> dict[str, Volume | None]:
    """As `mask_of` for each segment, by id. Segments share layers, so each layer is read once."""
    images = {key: segment.GetRepresentation(LABELMAP) for key, segment in segments.items()}
    layers = {image: {} if image is None else _masks_in(image) for image in dict.fromkeys(images.values())}
    return {key: layers[images[key]].get(segment.GetLabelValue()) for key, segment in segments.items()}


def forget_layers() -> None:
    """Read every layer afresh, in case a script has changed its voxels without telling VTK."""
    _large_layers.clear()


def places_in(case: Case) -> dict[str, Place]:
    masks = {outline.id: outline.mask for outline in case.outlines}
    return {key: Place(mask.to_lps(mask.corners_ijk())) for key, mask in masks.items() if mask.array_zyx.size}


def get_tag(holder: Any, tag: str) -> str:
    """An attribute of a node, or a tag of a segment. It is empty if there is none."""
    if holder.IsA("vtkMRMLNode"):
        return holder.GetAttribute(tag) or ""
    value = vtk.reference("")
    return str(value) if holder.GetTag(tag, value) else ""


def set_tag(holder: Any, tag: str, value: str) -> None:
    if holder.IsA("vtkMRMLNode"):
        holder.SetAttribute(tag, value or None)
    elif value:
        holder.SetTag(tag, value)
    else:
        holder.RemoveTag(tag)


def findings_of(volume_node: Any) -> Findings:
    """As on the command line, what the reader has entered overrules the header."""
    return (kept_header(volume_node) or {}) | entered_findings(volume_node)


def entered_findings(volume_node: Any) -> Findings:
    return parse_findings({name: get_finding(volume_node, name) for name in FIELDS})


def get_finding(holder: Any, name: str) -> str:
    """`holder` is a volume node for a finding of the scan, else a segment. An unknown finding is empty."""
    if holder.IsA("vtkMRMLNode"):
        return unquote(get_tag(holder, TAG_PREFIX + name))
    if name in FIELDS:
        return get_tag(holder, TAG_PREFIX + name)
    return dict(parse_qsl(get_tag(holder, OTHER_TAG))).get(name, "")


def set_finding(holder: Any, name: str, value: str) -> None:
    if holder.IsA("vtkMRMLNode"):
        set_tag(holder, TAG_PREFIX + name, quote(value))
    elif name in FIELDS:
        set_tag(holder, TAG_PREFIX + name, value)
    else:
        others = dict(parse_qsl(get_tag(holder, OTHER_TAG))) | {name: value}
        set_tag(holder, OTHER_TAG, urlencode(sorted(item for item in others.items() if item[1])))


def input_fingerprint(case: Case) -> str:
    """A hash that changes with any contour, name, finding or position, but not when the scene is saved and opened."""

    def place(volume: Volume) -> list[float]:
        # The odd offset keeps round coordinates away from the points where rounding could go either way.
        return [int(value) for value in np.floor(volume.to_lps(volume.corners_ijk()).ravel() * 100 + 0.318)]

    parts: list[object] = [place(case.scan), case.scan.array_zyx[::3, ::7, ::7].tobytes(), case.findings]
    for outline in case.outlines:
        voxels = outline.mask.array_zyx
        parts += [outline.id, outline.name, outline.tags, voxels.tobytes(), place(outline.mask) if voxels.size else []]
    return digest(*parts)


def _require_volume(volume_node: Any) -> None:
    if volume_node is not None and not isinstance(volume_node, slicer.vtkMRMLVolumeNode):
        raise InputError(f"The CT is of type {type(volume_node).__name__}. Give a volume node, then a segmentation.")
    if volume_node is None or volume_node.GetImageData() is None:
        raise InputError("Choose a CT volume.")


def _masks_in(image: Any) -> dict[int, Volume]:
    layer = view_of(image, matrix_of(image.GetImageToWorldMatrix))
    if layer.array_zyx.size < LARGE_LAYER_VOXELS:
        return masks_by_label(layer)
    key = (image.GetMTime(), *image.GetDimensions())
    masks = _large_layers.pop(key, None)
    _large_layers[key] = masks = masks_by_label(Volume(layer.array_zyx, np.eye(4))) if masks is None else masks
    for old in list(_large_layers)[:-LAYERS_KEPT]:
        del _large_layers[old]
    return {label: replace(mask, ijk_to_lps=layer.ijk_to_lps @ mask.ijk_to_lps) for label, mask in masks.items()}


def _outlines(node: Any, volume_node: Any, scan: Volume) -> list[Outline]:
    segmentation = node.GetSegmentation()
    check_outline_count(segmentation.GetNumberOfSegments())
    if segmentation.GetNumberOfSegments() and segmentation.GetSourceRepresentationName() != LABELMAP:
        segmentation = rasterised(node, volume_node)
    nothing = replace(scan, array_zyx=np.zeros((0, 0, 0), bool))
    layers: dict[Any, dict[int, Volume]] = {}
    outlines, transform = [], node.GetParentTransformNode()
    for segment_id in segmentation.GetSegmentIDs():
        segment = segmentation.GetSegment(segment_id)
        image = segment.GetRepresentation(LABELMAP)
        # Segments share layers, so each layer is read once.
        layer = segmentation.GetLayerIndex(segment_id)
        if image is not None and layer not in layers:
            layers[layer] = {label: with_transform(mask, transform) for label, mask in _masks_in(image).items()}
        mask = layers[layer].get(segment.GetLabelValue(), nothing) if image is not None else nothing
        tags = {tag: text for tag in TAGS if (text := get_tag(segment, tag))}
        outlines.append(Outline(segment_id, segment.GetName() or segment_id, mask, tags).read_on(scan))
    return outlines


def _check_size_in_voxels(node: Any, ijk_to_ras: Array) -> None:
    """A surface in the wrong units would fill the memory as a label map."""
    for segment in marks.segments_of(node).values():
        bounds = [0.0] * 6
        segment.GetBounds(bounds)
        extents_mm = np.diff(np.reshape(bounds, (3, 2))).ravel().clip(0)
        size_ijk = np.abs(np.linalg.inv(ijk_to_ras[:3, :3])) @ extents_mm
        if not size_ijk.prod() <= MAX_VOXELS:
            raise InputError(
                f"Segment '{segment.GetName()}' is {extents_mm.max():.5g} mm across, which is over 2 billion of the "
                "CT's voxels. Check its units and the CT's voxel spacing, or remove it."
            )


def rasterised(node: Any, volume_node: Any) -> Any:
    """A copy of a segmentation made of surfaces or contours, with label maps on the volume's grid."""
    grid = matrix_of(volume_node.GetIJKToRASMatrix)
    own, volumes = linear_to_world(node), linear_to_world(volume_node)
    if own is not None and volumes is not None:
        if not np.linalg.det(own):
            raise InputError(f"The transform of {node.GetName()} flattens it. Correct or remove that transform.")
        grid = np.linalg.inv(own) @ volumes @ grid
    _check_size_in_voxels(node, grid)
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
