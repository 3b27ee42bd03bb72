"""One image plane, whether it has a file of its own or is one of many in a file."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pydicom

from nodulesuite.imaging.formats.dicom.headers import Header, value_of
from nodulesuite.imaging.volume import Array


@dataclass(frozen=True, eq=False)
class Frame:
    """`index` counts from 0 within the file. `sources` hold its attributes, the most specific first."""

    header: Header
    index: int
    sources: tuple[pydicom.Dataset, ...]

    def get(self, keyword: str) -> Any:
        """None if the attribute is absent or empty."""
        for source in self.sources:
            if (value := value_of(source, keyword)) is not None:
                return value
        return None

    def text(self, keyword: str) -> str:
        value = self.get(keyword)
        return "" if value is None else str(value).strip()

    @cached_property
    def missing_geometry(self) -> list[str]:
        needed = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
        return [keyword for keyword in needed if self.get(keyword) is None]

    @cached_property
    def position(self) -> Array:
        return np.array(self.get("ImagePositionPatient"), float).reshape(3)

    @cached_property
    def directions(self) -> Array:
        """Two rows: the directions across and down the image."""
        return np.array(self.get("ImageOrientationPatient"), float).reshape(2, 3)

    @cached_property
    def pixel_steps(self) -> Array:
        """Two rows: the steps in mm to the next column and to the next row."""
        return np.asarray(self.directions * np.array(self.get("PixelSpacing"), float).reshape(2, 1)[::-1])

    @property
    def normal(self) -> Array:
        return np.cross(self.directions[0], self.directions[1])

    @cached_property
    def shape_yx(self) -> tuple[int, int]:
        # Where one is missing, pydicom's own error names it.
        tags = self.header.tags
        return int(value_of(tags, "Rows") or tags.Rows), int(value_of(tags, "Columns") or tags.Columns)

    def has_layout_of(self, other: "Frame") -> bool:
        """The same size, pixel spacing and orientation, but for rounding."""
        return self.shape_yx == other.shape_yx and bool(np.abs(self.pixel_steps - other.pixel_steps).max() < 1e-3)


def frames_of(header: Header) -> list[Frame]:
    """An enhanced file keeps each frame's attributes in functional groups, its own or shared ones."""
    tags = header.tags
    shared = [item for group in value_of(tags, "SharedFunctionalGroupsSequence") or () for item in _items_of(group)]
    own = [_items_of(group) for group in value_of(tags, "PerFrameFunctionalGroupsSequence") or ()]
    return [Frame(header, index, (*items, *shared, tags)) for index, items in enumerate(own or [[]])]


def _items_of(group: pydicom.Dataset) -> list[pydicom.Dataset]:
    """Vendors' private groups repeat standard attributes with other meanings."""
    return [item for element in group if element.VR == "SQ" and not element.is_private for item in element.value]
