"""Putting results in place without losing what is there, which the user may have edited or added."""

import datetime
import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from nodulesuite.files import read_stored_json, replacing, unused_name, write_json

FINISHED_FILE, STAGING_FOLDER = "finished.json", "staging"
log = logging.getLogger(__name__)


def content_of(path: Path) -> str:
    """A hash of a file; empty if it is none."""
    if not path.is_file():
        return ""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def staging(state: Path) -> Iterator[Path]:
    """An empty folder in which to write files before they are put in place."""
    folder = state / STAGING_FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def put_in_place(new: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.move(new, scratch)


class Earlier:
    """Where one run keeps the files of `root` that are in its way: a folder under `parent`, named by the time."""

    def __init__(self, root: Path, parent: Path) -> None:
        self.root = root
        self.folder = parent / datetime.datetime.now().strftime("%Y-%m-%d-%H%M%S-%f")

    def keep(self, name: str) -> None:
        if not (self.root / name).exists():
            return
        if not self.folder.exists():
            log.warning("Files that this run replaces, with any edits of yours, are kept in %s", self.folder)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.root / name, unused_name(self.folder / name))


def _files_at(path: Path) -> list[Path]:
    return sorted(path.iterdir()) if path.is_dir() else [path] if path.exists() else []


class Outputs:
    """A run's tables and report. One is overwritten only if it is as we wrote it, for the same inputs and settings.

    A folder among the `names` stands for the files that the run writes in it.
    """

    def __init__(self, state: Path, names: Sequence[str], earlier: Earlier) -> None:
        self.state, self.names, self.earlier = state, names, earlier
        self.marker = state / FINISHED_FILE

    def set_aside(self, version: str) -> None:
        """Called before any work, so that an interrupted run never leaves a table that looks current."""
        written_for, written = self._last_run()
        if written_for != version:
            for name in written:
                self.earlier.keep(name)

    @contextmanager
    def writing(self, version: str) -> Iterator[Path]:
        """A folder to write the files in. They take their places when the block ends, the first of `names` last."""
        with staging(self.state) as folder:
            yield folder
            _, written = self._last_run()
            files = (file for name in self.names for file in _files_at(folder / name))
            contents = {file.relative_to(folder).as_posix(): content_of(file) for file in files}
            for name in reversed(contents):
                if content_of(self.earlier.root / name) not in {contents[name], written.get(name)} - {""}:
                    self.earlier.keep(name)
                put_in_place(folder / name, self.earlier.root / name)
            # A list gets shorter when scans that had failed succeed, and its last pages must not stay behind.
            for name in written.keys() - contents.keys() - set(self.names):
                self.earlier.keep(name)
            write_json(self.marker, {"version": version, "files": contents})

    def _last_run(self) -> tuple[str, dict[str, str]]:
        """Its version, and the hash of each file that it wrote. Release 0.1.0 kept no hashes."""
        marker = read_stored_json(self.marker)
        if isinstance(marker, dict):
            return marker["version"], marker["files"]
        return "", dict.fromkeys(self.names, "")
