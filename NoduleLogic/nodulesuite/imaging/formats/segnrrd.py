"""Slicer's .seg.nrrd: label layers, with names and tags in the header."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.image_file import ImageFile
from nodulesuite.imaging.formats.itk import to_sitk, write_image
from nodulesuite.imaging.outline import Outline, masks_by_label
from nodulesuite.imaging.volume import Array, Volume, marked_ijk

OUTLINE_COLOURS = (
    (0.90, 0.62, 0.0),
    (0.80, 0.47, 0.65),
    (0.34, 0.71, 0.91),
    (0.0, 0.62, 0.45),
    (0.90, 0.20, 0.15),
    (0.20, 0.35, 0.95),
    (0.50, 0.85, 0.25),
    (0.60, 0.25, 0.90),
    (0.62, 0.40, 0.22),
    (0.25, 0.95, 0.85),
    (1.0, 0.20, 0.75),
    (1.0, 0.72, 0.62),
)
# A line break or a NUL would end a field, and half of a surrogate pair cannot be encoded.
NOT_IN_HEADER = re.compile("[\x00-\x1f\ud800-\udfff]+")


@dataclass(frozen=True)
class SegmentStyle:
    """How one label value is written. Without an `id`, it gets the one that Slicer gives to that value."""

    name: str
    colour: tuple[float, float, float]
    tags: Mapping[str, str]
    id: str = ""
    layer: int = 0


def segment_numbers(image: ImageFile) -> list[int]:
    return sorted(int(found[1]) for key in image.fields if (found := re.fullmatch(r"Segment(\d+)_ID", key)))


def segments_of(image: ImageFile) -> list[Outline]:
    layers = [masks_by_label(layer, image.used_slices) for layer in image.layers]
    empty = replace(image.layers[0], array_zyx=np.zeros((0, 0, 0), bool))
    outlines = []
    for number in segment_numbers(image):
        prefix = f"Segment{number}_"
        fields = {key.removeprefix(prefix): value for key, value in image.fields.items() if key.startswith(prefix)}
        try:
            # Files from before Slicer 4.11 have one layer for each segment and name neither layer nor value.
            masks: dict[int, Volume] = layers[int(fields.get("Layer", number)) if len(layers) > 1 else 0]
            value = int(fields.get("LabelValue", min(masks, default=1)))
        except (ValueError, IndexError) as error:
            raise InputError(
                f"The header of segment '{fields['ID']}' is damaged. Save the segmentation again."
            ) from error
        tags = dict(tag.split(":", 1) for tag in fields.get("Tags", "").split("|") if ":" in tag)
        name = (fields.get("Name") or fields["ID"]).encode(errors="surrogateescape").decode(errors="replace")
        outlines.append(Outline(fields["ID"], name, masks.get(value, empty), tags))
    return outlines


def header_fields(labels: Volume, styles: Mapping[int, SegmentStyle]) -> dict[str, str]:
    """The fields that make a label map open in Slicer as a segmentation."""
    fields = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ConversionParameters": "Smoothing factor|0|Smoothing would erase thin segments.&",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for number, (value, style) in enumerate(styles.items()):
        segment = {
            "ID": style.id or f"Segment_{value}",
            "Name": style.name,
            "Color": " ".join(f"{part:.6g}" for part in style.colour),
            "LabelValue": str(value),
            "Layer": str(style.layer),
            "Extent": " ".join(f"0 {size - 1}" for size in labels.array_zyx.shape[2::-1]),
            "Tags": "".join(f"{key}:{text}|" for key, text in style.tags.items()),
        }
        fields |= {f"Segment{number}_{key}": text for key, text in segment.items()}
    return fields


@dataclass(frozen=True)
class Segmentation:
    """Outlines whose voxels are all those of one grid, and that grid. The label map is only made when it is needed."""

    outlines: Sequence[Outline]
    shape_zyx: tuple[int, ...]
    ijk_to_lps: Array

    @classmethod
    def on(cls, grid: Volume, outlines: Sequence[Outline]) -> "Segmentation":
        return cls(outlines, grid.array_zyx.shape, grid.ijk_to_lps)

    def labels(self) -> tuple[Volume, dict[int, SegmentStyle]]:
        """If any outlines overlap, the map has several layers along a fourth axis, so that each keeps its voxels."""
        first = Volume(np.zeros(self.shape_zyx, np.min_scalar_type(len(self.outlines))), self.ijk_to_lps)
        layers, styles = [first.array_zyx], {}
        for value, outline in enumerate(self.outlines, 1):
            ijk = first.to_ijk(outline.mask.to_lps(marked_ijk(outline.mask.array_zyx)))
            voxels = tuple(np.rint(ijk).astype(int).T[::-1])
            layer = next((number for number, labels in enumerate(layers) if not labels[voxels].any()), len(layers))
            if layer == len(layers):
                layers.append(np.zeros_like(first.array_zyx))
            layers[layer][voxels] = value
            colour = OUTLINE_COLOURS[(value - 1) % len(OUTLINE_COLOURS)]
            styles[value] = SegmentStyle(NOT_IN_HEADER.sub(" ", outline.name), colour, outline.tags, outline.id, layer)
        return first if len(layers) == 1 else replace(first, array_zyx=np.stack(layers, axis=-1)), styles

    def to_sitk(self) -> sitk.Image:
        labels, styles = self.labels()
        return to_sitk(labels, header_fields(labels, styles))

    def write(self, path: Path) -> None:
        labels, styles = self.labels()
        write_image(path, labels, header_fields(labels, styles))
