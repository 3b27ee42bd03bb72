"""Catching what compiled code and child processes print, which bypasses Python's streams."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

STANDARD_ERROR = 2


@contextmanager
def redirected(descriptor: int, path: Path) -> Iterator[None]:
    """Within the block, whatever this process writes to the file descriptor is appended to the file `path`."""
    with path.open("ab") as file:
        original = os.dup(descriptor)
        try:
            os.dup2(file.fileno(), descriptor)
            yield
        finally:
            os.dup2(original, descriptor)
            os.close(original)
