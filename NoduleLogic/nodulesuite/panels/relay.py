"""Passing a worker's output on through Python's own streams.

Slicer intercepts what a child process writes and takes it for Latin-1, which garbles every name that is not ASCII.
"""

import codecs
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TextIO

from nodulesuite.descriptors import redirected


class Relay:
    """Collects in the file `path` what children write to one file descriptor, and repeats it on `stream`."""

    def __init__(self, descriptor: int, stream: TextIO, path: Path) -> None:
        self.descriptor, self.stream, self.path = descriptor, stream, path
        self._bytes_read = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def capturing(self) -> AbstractContextManager[None]:
        """A child that is started in this context writes to the file for as long as it lives."""
        return redirected(self.descriptor, self.path)

    def pass_on(self) -> None:
        """Repeat what has been written since the last call."""
        with self.path.open("rb") as file:
            file.seek(self._bytes_read)
            written = file.read()
        if written:
            self._bytes_read += len(written)
            self.stream.write(self._decoder.decode(written))
            self.stream.flush()
