"""Reading the voxels of an image file, and checking that they are all there, undamaged.

ITK ignores the checksums of compressed NRRD and MetaImage data, and reports no error.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Array

try:
    zlib = import_module("zlib_ng.zlib_ng")
except ImportError:
    # It does the same, in twice the time.
    zlib = import_module("zlib")

CHUNK_BYTES = 1 << 20
# Up to this size a file is read while it is being checked. A larger claim is checked before memory is spent on it.
TRUSTED_BYTES = 500_000_000
REMEDY = "Copy or export it again."


@dataclass(frozen=True)
class Payload:
    """Where a file's voxels are stored."""

    path: Path
    offset: int = 0
    compressed: bool = False

    def voxels(self, dtype: np.dtype[Any], shape: tuple[int, ...], skip_bytes: int = 0) -> tuple[Array, slice]:
        """The array, from one pass that also verifies the data; and slices of it outside which it holds only zeros.

        Zeros are never written, so the empty parts of a mask take up no memory.
        """
        count = math.prod(shape) * dtype.itemsize
        if skip_bytes + count > TRUSTED_BYTES:
            self.check_complete(skip_bytes + count)
        data = np.zeros(count, np.uint8)
        position, used_from, used_to = -skip_bytes, count, 0
        for chunk in self.chunks():
            first, stop = max(position, 0), min(position + len(chunk), count)
            if first < stop and (part := np.frombuffer(chunk, np.uint8, stop - first, first - position)).max():
                data[first:stop] = part
                used_from, used_to = min(used_from, first), stop
            position += len(chunk)
        self.check_length(skip_bytes + position, skip_bytes + count)
        self.check_no_excess(position, count)
        slice_bytes = count // shape[0]
        used = slice(used_from // slice_bytes, -(-used_to // slice_bytes))
        array = data.view(dtype.newbyteorder("=")).reshape(shape)
        if not dtype.isnative:
            array[used].byteswap(inplace=True)
        return array, used

    def start(self, count: int) -> bytes:
        """The first `count` bytes, or all if there are fewer."""
        start = b""
        for chunk in self.chunks(count):
            start += chunk
            if len(start) >= count:
                break
        return start[:count]

    def chunks(self, size: int = CHUNK_BYTES) -> Iterator[bytes]:
        """The data, inflated if need be. Its checksum is verified once the last chunk has been taken."""
        try:
            yield from _inflated(self._stored_chunks(size), 4 * size) if self.compressed else self._stored_chunks(size)
        except zlib.error as error:
            raise InputError(f"{self.path.name} is truncated or corrupt ({error}). {REMEDY}") from error

    def check_complete(self, needed_bytes: int) -> int:
        """Gives the number of bytes that it holds."""
        found = sum(map(len, self.chunks())) if self.compressed else self.path.stat().st_size - self.offset
        self.check_length(found, needed_bytes)
        return found

    def check_no_excess(self, found_bytes: int, voxel_bytes: int) -> None:
        """An uncompressed file may hold other things after the voxels."""
        if self.compressed and found_bytes >= 2 * voxel_bytes:
            raise InputError(
                f"{self.path.name} holds {found_bytes:,} bytes of voxels where its header describes {voxel_bytes:,}, "
                f"so the header's size or type of voxel is wrong. {REMEDY}"
            )

    def check_length(self, found_bytes: int, needed_bytes: int) -> None:
        if found_bytes < needed_bytes:
            raise InputError(
                f"{self.path.name} is truncated: its header promises {needed_bytes:,} bytes and it holds "
                f"{found_bytes:,}. {REMEDY}"
            )

    def ends_within(self, stored_bytes: int) -> bool:
        """Whether that much of the file holds all of the compressed data."""
        try:
            for _ in _inflated(itertools.islice(self._stored_chunks(max(stored_bytes, 1)), 1), CHUNK_BYTES):
                pass
        except zlib.error:
            return False
        return True

    def _stored_chunks(self, size: int) -> Iterator[bytes]:
        with self.path.open("rb") as stream:
            stream.seek(self.offset)
            while chunk := stream.read(size):
                yield chunk


def check_present(part: Path, given: Path, holding: str) -> None:
    """Refuse a file whose header or voxels are in another file, `part`, that is not there."""
    if not part.is_file():
        raise InputError(f"{given.name} keeps its {holding} in {part.name}, which is missing. {REMEDY}")


def _inflated(chunks: Iterator[bytes], most_bytes: int) -> Iterator[bytes]:
    """Inflate zlib or gzip data, of one member or several. Anything after the last member is ignored."""
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    data = next(chunks, b"")
    while data:
        if inflater.eof:
            if not data.startswith(b"\x1f"):
                break
            inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
        yield inflater.decompress(data, most_bytes)
        data = (inflater.unused_data if inflater.eof else inflater.unconsumed_tail) or next(chunks, b"")
    yield inflater.flush()
    if not inflater.eof:
        raise zlib.error("the compressed data ends early")
