"""Signs of damage in a compressed frame, from which its decoder would give wrong pixels and no error."""

import itertools
import struct

from pydicom import uid

# A failed disk or download leaves such a run. The arithmetic coder of JPEG 2000 writes none.
ZEROED_BLOCK = bytes(2048)
# Some encoders pad a segment's bytes before they compress them.
RLE_PADDING_BYTES = 8
CHECKED_SYNTAXES = (uid.JPEG2000Lossless, uid.JPEG2000, uid.RLELossless)


def is_damaged(stream: bytes, syntax: uid.UID, pixels: int) -> bool:
    """For one frame of that many pixels, in one of `CHECKED_SYNTAXES`."""
    if syntax != uid.RLELossless:
        return ZEROED_BLOCK in stream.rstrip(b"\0")
    # pydicom refuses a segment that is too short, but only cuts one that is too long.
    count, *starts = struct.unpack_from("<16L", stream)
    segments = (stream[start:stop] for start, stop in itertools.pairwise([*starts[:count], len(stream)]))
    return any(_unpacked_length(segment) > pixels + RLE_PADDING_BYTES for segment in segments)


def _unpacked_length(segment: bytes) -> int:
    """A code under 128 is followed by its own bytes, and one over 128 by a byte to repeat."""
    length = position = 0
    while position < len(segment) - 1:
        code = segment[position]
        if code < 128:
            length, position = length + code + 1, position + code + 2
        elif code > 128:
            length, position = length + 257 - code, position + 2
        else:
            position += 1
    return length
