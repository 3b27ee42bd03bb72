"""Finding the DICOM files in a folder, whatever they are called."""

import logging
import os
import struct
import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import pydicom
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.errors import BytesLengthException
from pydicom.filereader import data_element_generator
from pydicom.tag import Tag
from pydicom.valuerep import STANDARD_VR, VR

from nodulesuite.errors import InputError, UnreadableScanError

DRAWING_MODALITIES = ("SEG", "RTSTRUCT")
# pydicom parses a value when it is first used, so a damaged header can raise any of these at any time.
MALFORMED = (AttributeError, KeyError, TypeError, ValueError, RuntimeError, EOFError, IndexError, BytesLengthException)
UNDEFINED_LENGTH = 0xFFFFFFFF
MAX_SHARED_BYTES = 1024
LEAVE = "Leave the files as they are until the run has ended, and run it again."


@dataclass(frozen=True)
class Stamp:
    """Shows whether a file is still the one whose header was read."""

    file_bytes: int
    modified_ns: int
    header_bytes: int
    header_checksum: int

    @classmethod
    def of(cls, stream: BinaryIO, header_bytes: int) -> "Stamp":
        stream.seek(0)
        status = os.fstat(stream.fileno())
        return cls(status.st_size, status.st_mtime_ns, header_bytes, zlib.crc32(stream.read(header_bytes)))


@dataclass(frozen=True)
class Header:
    """`pixel_span` is where in the file the pixel data lies. It is empty unless all of that is seen to be there."""

    path: Path
    tags: pydicom.Dataset
    stamp: Stamp
    pixel_span: range
    absolute_path: Path
    """Pixels may be read after the working directory has changed."""

    @contextmanager
    def reopened(self) -> Iterator[BinaryIO]:
        """The file. If it has changed by the end of the block, what was read belongs to another header."""
        try:
            with self.absolute_path.open("rb") as stream:
                try:
                    yield stream
                finally:
                    if Stamp.of(stream, self.stamp.header_bytes) != self.stamp:
                        raise UnreadableScanError(f"{self.path.name} was changed while it was being read. {LEAVE}")
        except OSError as error:
            # Its name may identify the patient, and a batch can only hide the names of files that are there.
            raise UnreadableScanError(
                f"One of the DICOM files can no longer be read ({error.strerror or error}). {LEAVE}"
            ) from error

    @property
    def is_drawing(self) -> bool:
        return value_of(self.tags, "Modality") in DRAWING_MODALITIES

    @property
    def is_ct_slice(self) -> bool:
        """Scouts, dose reports and screen captures also carry the modality CT."""
        tags = self.tags
        placed = any(
            _tag_of(keyword) in tags for keyword in ("ImagePositionPatient", "PerFrameFunctionalGroupsSequence")
        )
        return value_of(tags, "Modality") == "CT" and placed and "LOCALIZER" not in (value_of(tags, "ImageType") or ())


@contextmanager
def quietly() -> Iterator[None]:
    """pydicom and highdicom warn about harmless departures from the standard, quoting header values."""
    for name in ("pydicom", "highdicom"):
        if (logger := logging.getLogger(name)).level != logging.ERROR:
            logger.setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def read_header(path: Path) -> Header | None:
    """None for a file that is not DICOM."""
    with path.open("rb") as stream, quietly():
        start = stream.read(132)
        # Some planning systems write no preamble; such a file starts with a tag of group 2 or 8.
        if start[128:] != b"DICM" and start[:2] not in (b"\x02\x00", b"\x08\x00"):
            return None
        stream.seek(0)
        try:
            tags = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
        except Exception as error:
            if start[128:] != b"DICM":
                return None
            raise InputError(f"{path.name} is a truncated or corrupt DICOM file. Export the series again.") from error
        if "SeriesInstanceUID" in tags and _is_cut_short(tags):
            raise InputError(f"{path.name} is a truncated DICOM file. Export it again.")
        if "SeriesInstanceUID" in tags:
            header_bytes, pixel_span = stream.tell(), _pixel_span(stream, tags)
            stamp = Stamp.of(stream, header_bytes)
            return Header(
                path, tags, stamp, pixel_span if pixel_span.stop <= stamp.file_bytes else range(0), path.absolute()
            )
        if start[128:] == b"DICM" and "DirectoryRecordSequence" not in tags and "FileSetID" not in tags:
            raise InputError(f"{path.name} is a truncated or corrupt DICOM file. Export the series again.")
        return None


def _is_cut_short(tags: pydicom.Dataset) -> bool:
    """pydicom reads a file that ends early without complaint. Its last value is then shorter than it claims."""
    last = tags.get_item(max(map(int, tags.keys())))
    return isinstance(last, RawDataElement) and len(last.value or b"") < last.length < UNDEFINED_LENGTH


def _pixel_span(stream: BinaryIO, tags: pydicom.Dataset) -> range:
    """Step over the pixel data, at which the stream stands. In a file that is cut short, this may pass its end."""
    is_implicit, is_little_endian = map(bool, tags.original_encoding)
    with suppress(*MALFORMED, OSError, struct.error):
        for element in data_element_generator(stream, is_implicit, is_little_endian, defer_size=0):
            return range(element.value_tell, stream.tell()) if isinstance(element, RawDataElement) else range(0)
    return range(0)


def read_headers(path: Path) -> list[Header]:
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    return [header for file in files if (header := read_header(file))]


def ct_series(headers: Iterable[Header]) -> dict[str, list[Header]]:
    """CT files by series, copies included."""
    series = defaultdict(list)
    for header in headers:
        if header.is_ct_slice:
            series[str(value_of(header.tags, "SeriesInstanceUID"))].append(header)
    return dict(series)


def value_of(tags: pydicom.Dataset, keyword: str) -> Any:
    """None if the attribute is absent or empty. The value may be shared with other files, so it must not be changed.

    The slices of a series repeat nearly all of each other's values, and parsing those takes longer than reading them.
    """
    element = tags.get_item(_tag_of(keyword))
    if element is None:
        return None
    if isinstance(element, RawDataElement):
        if _is_plain(keyword) and element.VR != "SQ" and element.length <= MAX_SHARED_BYTES:
            encodings = tags.original_character_set
            return _parsed(
                element._replace(value_tell=0), encodings if isinstance(encodings, str) else tuple(encodings)
            )
        element = tags[element.tag]
    return None if element.is_empty else element.value


_tag_of = cache(Tag)


@cache
def _is_plain(keyword: str) -> bool:
    """Whether its bytes and the character set are all that its value depends on."""
    return dictionary_VR(keyword) in STANDARD_VR - {VR.SQ}


@lru_cache(256)
def _parsed(raw: RawDataElement, encodings: str | tuple[str, ...]) -> Any:
    element = convert_raw_data_element(raw, encoding=encodings if isinstance(encodings, str) else list(encodings))
    return None if element.is_empty else element.value


def scanner_of(tags: pydicom.Dataset) -> str:
    return " ".join(f"{value_of(tags, 'Manufacturer') or ''} {value_of(tags, 'ManufacturerModelName') or ''}".split())


def referenced_series(drawings: Iterable[Header]) -> set[str]:
    """The series on which SEG or RTSTRUCT files say they were drawn."""
    found: set[str] = set()
    for drawing in drawings:
        items = list(drawing.tags.get("ReferencedSeriesSequence", ()))
        for study in drawing.tags.get("StudiesContainingOtherReferencedInstancesSequence", ()):
            items += study.get("ReferencedSeriesSequence", ())
        for frame in drawing.tags.get("ReferencedFrameOfReferenceSequence", ()):
            for study in frame.get("RTReferencedStudySequence", ()):
                items += study.get("RTReferencedSeriesSequence", ())
        found |= {str(item.SeriesInstanceUID) for item in items if item.get("SeriesInstanceUID")}
    return found
