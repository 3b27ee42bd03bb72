"""The CT series that an export refers to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pydicom

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.dicom.frames import Frame
from nodulesuite.imaging.formats.dicom.headers import Header, quietly
from nodulesuite.imaging.formats.dicom.series import read_series
from nodulesuite.imaging.nodule import PADDING_BELOW_HU, Nodule
from nodulesuite.imaging.volume import Array, Volume, bounding_box, grown, marked_ijk

# A crop that was interpolated from a tilted scan differs from a second interpolation only by rounding.
MAX_MEAN_DIFFERENCE_HU = 1.0


@dataclass(frozen=True)
class SourceSeries:
    """A scan, and the slices that it was made from."""

    scan: Volume
    slices: Sequence[Frame]

    @classmethod
    def read(cls, files: Sequence[Path], drawings: Sequence[Header] = ()) -> "SourceSeries":
        """`files` may be one folder. SEG or RTSTRUCT files choose among several series or phases."""
        series = read_series(files[0], drawings, files)
        return cls(series.scan, series.used)

    @property
    def tags(self) -> pydicom.Dataset:
        """The header of its first file, which stands for the patient and the study."""
        return self.slices[0].header.tags

    def text(self, keyword: str) -> str:
        with quietly():
            return str(self.tags.get(keyword) or "").strip()

    @cached_property
    def _heights_mm(self) -> Array:
        return np.array([frame.position @ self.slices[0].normal for frame in self.slices])

    def slice_nearest(self, point_lps: Array) -> Frame:
        return self.slices[int(np.abs(self._heights_mm - point_lps @ self.slices[0].normal).argmin())]

    def stack_of(self, nodule: Nodule) -> Volume:
        """The evenly spaced slices that hold the nodule."""
        return self.scan.stack_holding(nodule.hu.to_lps(marked_ijk(nodule.mask_zyx))) or self.scan

    @quietly()
    def check_can_be_referred_to(self) -> None:
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID"):
            if not all(frame.header.tags.get(keyword) for frame in self.slices):
                raise InputError(
                    f"The CT has no {keyword}, so an export could not refer to it. Export the series from the archive "
                    "again, and anonymise it with a tool that replaces UIDs rather than removing them."
                )
        if len({(frame.header.tags.SOPInstanceUID, frame.index) for frame in self.slices}) < len(self.slices):
            raise InputError(
                "Slices of the CT share one SOPInstanceUID, so an export could not say which it means. Export the "
                "series from the archive again."
            )

    def check_shows(self, nodule: Nodule) -> None:
        """Refuse a nodule that was not cut from these files as they are, since the export would lie elsewhere."""
        box = grown(bounding_box(nodule.mask_zyx), np.array([2, 2, 0]), nodule.mask_zyx.shape)
        near, stack = nodule.hu.crop(box), self.stack_of(nodule)
        is_real = near.array_zyx > PADDING_BELOW_HU
        ijk = stack.to_ijk(near.to_lps(marked_ijk(is_real)))
        for order in (0, 1):
            stored_hu = stack.interpolated(ijk, order=order)
            if np.abs(stored_hu - near.array_zyx[is_real]).mean() <= MAX_MEAN_DIFFERENCE_HU:
                return
        raise InputError(
            f"The image round '{nodule.name}' is not what the DICOM series shows at that place: the CT was moved, "
            "resampled or filtered, or it is another series. Analyse the series as it is stored."
        )
