"""Decoding the stored values of a file's frames, in any transfer syntax.

pydicom decodes with Pillow and pyjpegls, which Slicer has. Lossless and 12-bit JPEG go to `gdcm_jpeg`.
"""

import math
import struct
import zlib
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import as_pixel_options

from nodulesuite.errors import InputError, NoduleSuiteError
from nodulesuite.imaging.formats.dicom.damage import CHECKED_SYNTAXES, is_damaged
from nodulesuite.imaging.formats.dicom.gdcm_jpeg import END_OF_JPEG, LOSSY_JPEG, decoded_by_gdcm
from nodulesuite.imaging.formats.dicom.headers import Header, value_of
from nodulesuite.imaging.limits import check_voxel_count
from nodulesuite.imaging.volume import Array

LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)
HIGH_THROUGHPUT_JPEG_2000 = (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
# pydicom has no decoder for these two, which only wrap each frame's plain bytes.
ENCAPSULATED_UNCOMPRESSED = "1.2.840.10008.1.2.1.98"
DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
ANY_JPEG = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
# With the size of its frames, all that a decoder reads of a header.
STORAGE = (
    "NumberOfFrames",
    "SamplesPerPixel",
    "PhotometricInterpretation",
    "BitsAllocated",
    "BitsStored",
    "PixelRepresentation",
)


def stored_values(header: Header) -> Array:
    """Every frame of the file, as frames x rows x columns, before any rescaling."""
    name = header.path.name
    shape = (int(header.tags.get("NumberOfFrames") or 1), int(header.tags.Rows), int(header.tags.Columns))
    check_voxel_count(name, shape[::-1])
    if header.tags.get("SamplesPerPixel", 1) != 1:
        raise InputError(f"{name} is a colour image. Give the original CT, in Hounsfield units.")
    with _decoding(header):
        tags = _with_pixels(header)
        tags.file_meta.TransferSyntaxUID = _syntax_of(header.tags)
        return _decoded(tags, shape, name).reshape(shape)


def stored_frame(header: Header, index: int) -> Array | None:
    """One frame, read from its own place in the file. None unless the data is just uncompressed frames of 16 bits."""
    tags, syntax = header.tags, _syntax_of(header.tags)
    count, rows, columns, samples, bits = (
        value_of(tags, keyword) for keyword in ("NumberOfFrames", "Rows", "Columns", "SamplesPerPixel", "BitsAllocated")
    )
    is_plain = syntax in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian) and (samples, bits) == (1, 16)
    if not is_plain or len(header.pixel_span) != 2 * int(count or 1) * rows * columns:
        return None
    with _decoding(header), header.reopened() as stream:
        stream.seek(header.pixel_span.start)
        options = as_pixel_options(tags, pixel_keyword="PixelData")
        return get_decoder(syntax).as_array(stream, index=index, **options)[0]


def shows_damage(header: Header) -> bool:
    """For pixels that Slicer has decoded: whether the file has the kinds of damage that decoders pass over."""
    syntax = _syntax_of(header.tags)
    if not (syntax in CHECKED_SYNTAXES or _needs_gdcm(header.tags)):
        return False
    try:
        tags = _with_pixels(header)
        for stream in _streams(tags, int(tags.get("NumberOfFrames") or 1)):
            if _needs_gdcm(tags):
                decoded_by_gdcm(stream, tags)
            elif is_damaged(stream, syntax, tags.Rows * tags.Columns):
                return True
    except (ValueError, EOFError, struct.error):
        return True
    except (OSError, RuntimeError, NoduleSuiteError):
        # That the file cannot be checked now says nothing against what Slicer read from it.
        return False
    return False


def _needs_gdcm(tags: pydicom.Dataset) -> bool:
    syntax = _syntax_of(tags)
    return syntax in LOSSLESS_JPEG or (syntax in LOSSY_JPEG and tags.BitsStored > 8)


@contextmanager
def _decoding(header: Header) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise InputError(
            f"The pixels of {header.path.name} are compressed in a way that cannot be read: "
            f"{_syntax_of(header.tags).name}, with {header.tags.BitsAllocated}-bit samples. Export it uncompressed."
        ) from error
    except (AttributeError, ValueError, RuntimeError, EOFError, StopIteration, struct.error, zlib.error) as error:
        raise InputError(f"The pixels of {header.path.name} are truncated or corrupt. Export it again.") from error


def values_if_padded(header: Header) -> Array | None:
    """The other reading of a few one-bit frames whose length is the same whether or not each starts on a new byte."""
    tags = header.tags
    count, pixels = int(tags.get("NumberOfFrames") or 1), tags.Rows * tags.Columns
    has_same_length = _rounded_up(count * pixels, 16) == _rounded_up(count * _rounded_up(pixels, 8), 16)
    is_packed = tags.BitsAllocated == 1 and _syntax_of(tags) in uid.UncompressedTransferSyntaxes
    if not (is_packed and has_same_length and count > 1 and pixels % 8):
        return None
    whole = _with_pixels(header)
    whole.PixelData += bytes(len(whole.PixelData) % 2)
    return _unpacked_bits(whole, (count, tags.Rows, tags.Columns), header.path.name, is_padded=True)


def one_of_each_kind(headers: Iterable[Header]) -> list[Header]:
    """Files whose decoding shows every fault of any, but for damage within a compressed frame.

    A file that may be cut short is a kind of its own. Others are alike if their pixels are stored in the same way.
    """
    kinds: dict[Hashable, Header] = {}
    for header in headers:
        tags, syntax = header.tags, _syntax_of(header.tags)
        length = len(header.pixel_span) if syntax in uid.UncompressedTransferSyntaxes else None
        is_whole = header.pixel_span and (syntax not in ANY_JPEG or _ends_as_jpeg(header))
        storage = [str(value_of(tags, keyword)) for keyword in STORAGE]
        kinds.setdefault((syntax, length, *storage) if is_whole else header.path, header)
    return list(kinds.values())


def _ends_as_jpeg(header: Header) -> bool:
    """The last frame may be padded, and is followed by a delimiter of 8 bytes."""
    with header.reopened() as stream:
        stream.seek(header.pixel_span.stop - 24)
        return END_OF_JPEG in stream.read(16)


def _with_pixels(header: Header) -> pydicom.FileDataset:
    with header.reopened() as stream:
        return pydicom.dcmread(stream, force=True)


def _syntax_of(tags: pydicom.Dataset) -> uid.UID:
    """A file without the standard's own header has the encoding that pydicom found in it."""
    if stated := tags.file_meta.get("TransferSyntaxUID"):
        return uid.UID(stated)
    is_implicit, is_little_endian = tags.original_encoding
    if is_implicit:
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian


def _decoded(tags: pydicom.Dataset, shape: tuple[int, int, int], name: str) -> Array:
    syntax = tags.file_meta.TransferSyntaxUID
    if _needs_gdcm(tags):
        return np.stack([decoded_by_gdcm(stream, tags) for stream in _streams(tags, shape[0])])
    pixels = shape[1] * shape[2]
    if syntax in CHECKED_SYNTAXES and any(is_damaged(stream, syntax, pixels) for stream in _streams(tags, shape[0])):
        raise ValueError("A frame is damaged.")
    if syntax in (ENCAPSULATED_UNCOMPRESSED, DEFLATED_FRAMES):
        _unwrap(tags, shape)
    elif syntax in LOSSY_JPEG:
        tags.BitsAllocated = 8
    elif syntax in HIGH_THROUGHPUT_JPEG_2000:
        # Pillow's OpenJPEG decodes these too, but pydicom only offers it plain JPEG 2000.
        tags.file_meta.TransferSyntaxUID = uid.JPEG2000
    if tags.BitsAllocated == 1 and tags.file_meta.TransferSyntaxUID in uid.UncompressedTransferSyntaxes:
        return _unpacked_bits(tags, shape, name, is_padded=syntax in (ENCAPSULATED_UNCOMPRESSED, DEFLATED_FRAMES))
    if tags.BitsAllocated == 1 and syntax == uid.RLELossless:
        raise NotImplementedError
    return np.asarray(tags.pixel_array)


def _streams(tags: pydicom.Dataset, count: int) -> list[bytes]:
    return list(generate_frames(tags.PixelData, number_of_frames=count))


def _unwrap(tags: pydicom.Dataset, shape: tuple[int, int, int]) -> None:
    """Turn `tags` into an uncompressed file's."""
    size = math.ceil(shape[1] * shape[2] * tags.BitsAllocated / 8)
    streams = _streams(tags, shape[0])
    if tags.file_meta.TransferSyntaxUID == DEFLATED_FRAMES:
        streams = [zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream, size) for stream in streams]
    tags.PixelData = b"".join(stream[:size] for stream in streams)
    tags.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian


def _unpacked_bits(tags: pydicom.Dataset, shape: tuple[int, int, int], name: str, *, is_padded: bool) -> Array:
    """The standard packs one-bit frames end to end, but some writers start each frame, or row, on a new byte.

    Read the wrong way, each frame lies a few pixels further aside than the last. The data's length tells which way.
    """
    count, rows, columns = shape
    data = np.frombuffer(tags.PixelData, np.uint8)
    bits = np.unpackbits(data, bitorder="little")
    pixels, padded_row = rows * columns, _rounded_up(columns, 8)
    # Each layout is the number of bits from one frame to the next, and from one row to the next.
    layouts = [(_rounded_up(pixels, 8), columns), (_rounded_up(pixels, 16), columns), (rows * padded_row, padded_row)]
    if not is_padded:
        layouts.insert(0, (pixels, columns))
    fitting = [one for one in layouts if _rounded_up(count * one[0], 16) == _rounded_up(len(bits), 16)]
    if len(bits) < count * pixels:
        raise EOFError
    # Where no layout needs padding, spare zeros at the end can mean nothing else.
    if not fitting and len(set(layouts)) == 1 and not bits[count * pixels :].any():
        fitting = layouts
    if not fitting:
        raise InputError(
            f"The pixel data of {name} has a length of {len(data)} bytes, where its frames need "
            f"{math.ceil(count * pixels / 8)}, so it is unclear where each starts. Export it again, or as a label map."
        )
    frame_bits, row_bits = fitting[0]
    frames = bits[: count * frame_bits].reshape(count, frame_bits)
    return frames[:, : rows * row_bits].reshape(count, rows, row_bits)[:, :, :columns]


def _rounded_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit
