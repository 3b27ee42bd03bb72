"""Writing files so that an interruption never leaves half of one."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from NoduleLogic.errors import InputError

PARTIAL_PREFIX = ".partial-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block ends without error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: Any, *, indent: int | None = None) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=indent, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


def read_stored_json(path: Path) -> Any:
    """Read a file that can be computed again; None if it is absent or a power cut damaged it."""
    try:
        return read_json(path)
    except (FileNotFoundError, ValueError):
        return None


def digest(*parts: Any) -> str:
    """A hash of byte strings and of anything JSON can hold."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        hasher.update(len(data).to_bytes(8, "little") + data)
    return hasher.hexdigest()[:32]


def safe_name(text: str, *identity: Any) -> str:
    """A file name that recalls `text` and differs whenever `text` or `identity` does, on any file system."""
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_-")[-40:] or "unnamed"
    return f"{readable}-{digest(text, *identity)[:10]}"


def is_safe_name(name: str) -> bool:
    """Whether a map has a name from `safe_name`, and so is not a file that the user saved beside it."""
    return bool(re.fullmatch(r"[\w-]+-[0-9a-f]{10}(\.seg\.nrrd|-(moran|attention)\.nrrd|\.npy)", name))


def require_unused(path: Path) -> None:
    """Refuse a destination that already holds something."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise InputError(f"{path} already exists and would be overwritten. Choose another name, or remove it first.")
