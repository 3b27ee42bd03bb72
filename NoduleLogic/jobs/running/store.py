"""A run's finished scans on disk, from which it resumes."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from NoduleLogic.errors import InputError
from NoduleLogic.files import (
    PARTIAL_PREFIX,
    digest,
    is_safe_name,
    read_stored_json,
    require_unused,
    safe_name,
    write_json,
)
from NoduleLogic.imaging.reading import files_of
from NoduleLogic.jobs.cohorts.cohort import ScanSpec
from NoduleLogic.jobs.entries import FAILED
from NoduleLogic.jobs.records import Record, ScanResult

STATE_FOLDER = ".nodulesuite"


def input_key(spec: ScanSpec) -> str:
    """Changes with the scan's rows and with any of its files. Reading 5,000 scans to hash them would take an hour."""
    stamps = []
    for path in dict.fromkeys(path for request in spec.requests for path in (request.image, request.mask)):
        try:
            stats = [(str(file), file.stat()) for file in files_of(path)]
            stamps.append([(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats])
        except (OSError, InputError):
            stamps.append([])
    return digest(repr(spec), stamps)


class Store:
    """One JSON file for each scan in `state`; the maps that records name go under `root`.

    Maps that are out of date are moved under `earlier`, if that is given, since the user may have edited them.
    """

    def __init__(self, root: Path, state: Path, earlier: Path | None = None) -> None:
        self.root, self.state, self.earlier = root, state, earlier

    def is_current(self, spec: ScanSpec, key: str) -> bool:
        """Failures are never kept: their cause may have been the machine."""
        stored = self.stored(spec.patient, spec.scan)
        return bool(stored.get("key") == key) and all(
            record["row"]["status"] != FAILED and all((self.root / name).is_file() for name in record["files"])
            for record in stored["records"]
        )

    def has(self, spec: ScanSpec) -> bool:
        return self._path(spec.patient, spec.scan).exists()

    def records(self, spec: ScanSpec) -> list[Record]:
        return [Record(**fields) for fields in self.stored(spec.patient, spec.scan)["records"]]

    def stored(self, patient: str, scan: str) -> dict[str, Any]:
        return read_stored_json(self._path(patient, scan)) or {}

    def save(self, spec: ScanSpec, key: str, result: ScanResult) -> None:
        path = self._path(spec.patient, spec.scan)
        self._remove(path, outdated=self.stored(spec.patient, spec.scan).get("key", key) != key)
        result.write_maps(self.root)
        sources = [{"image": str(request.image), "mask": str(request.mask)} for request in spec.requests]
        records = [vars(record) for record in result.records]
        write_json(path, {"key": key, "split_pieces": spec.split_pieces, "sources": sources, "records": records})

    def keep_only(self, specs: list[ScanSpec]) -> None:
        """Remove the scans that have left the cohort, and what a kill left half written."""
        kept = {self._path(spec.patient, spec.scan).name for spec in specs}
        for path in (self.state / "scans").glob("*.json"):
            if path.name not in kept:
                self._remove(path, outdated=True)
        for folder in (self.root, self.state, self.state / "scans"):
            for path in folder.glob(f"{PARTIAL_PREFIX}*"):
                path.unlink()

    def _remove(self, path: Path, *, outdated: bool) -> None:
        """The record goes first, so that it never names maps that are not its own."""
        path.unlink(missing_ok=True)
        for kind in ("habitats", "patches"):
            folder = self.root / kind / path.stem
            if folder.is_dir():
                for file in folder.iterdir():
                    if outdated and self.earlier and is_safe_name(file.name):
                        (self.earlier / kind / folder.name).mkdir(parents=True, exist_ok=True)
                        file.rename(self.earlier / kind / folder.name / file.name)
                    elif file.name.startswith(PARTIAL_PREFIX) or is_safe_name(file.name):
                        file.unlink()
                if not any(folder.iterdir()):
                    folder.rmdir()

    def _path(self, patient: str, scan: str) -> Path:
        return self.state / "scans" / f"{safe_name(scan, patient)}.json"


@contextmanager
def claimed(target: Path, state: Path, command: str, source: Path) -> Iterator[None]:
    """Hold `target` for one process. It must be unused, or belong to the same command on the same file."""
    from filelock import FileLock, Timeout

    # The relative path still matches when cohort and results have moved together.
    absolute = source.resolve()
    relative = (
        os.path.relpath(absolute, state.resolve()) if absolute.anchor == state.resolve().anchor else str(absolute)
    )
    if not state.is_dir():
        require_unused(target)
        state.mkdir(parents=True, exist_ok=True)
    lock = FileLock(state / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(f"Another run is writing to {target}. Wait for it, or choose another name.") from error
    try:
        owner = read_stored_json(state / "owner.json")
        if owner and (
            owner["command"] != command or (owner["absolute"] != str(absolute) and owner["relative"] != relative)
        ):
            raise InputError(
                f"{target} holds the results of '{owner['command']}' on {owner['absolute']}. "
                "Choose another name, or remove it first."
            )
        write_json(state / "owner.json", {"command": command, "absolute": str(absolute), "relative": relative})
        yield
    finally:
        lock.release()


@contextmanager
def workplace(target: Path, command: str, source: Path) -> Iterator[tuple[Path, Path]]:
    """A folder for checkpoints beside `target`, and one to fill that becomes `target` when the block succeeds.

    After an interruption the same command finds its checkpoints again; `target` never exists half made.
    """
    require_unused(target)
    target = target.absolute()
    work = target.with_name(f"{target.name}.unfinished")
    staged, refused = work / "result", None
    with claimed(work, work / "state", command, source):
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        try:
            yield work / "state", staged
        except InputError as error:
            # Only a cohort that was refused before any work leaves nothing behind.
            if any(path.is_dir() for path in (work / "state").iterdir()):
                raise
            refused = error
        else:
            if target.is_dir():
                target.rmdir()
            staged.rename(target)
    shutil.rmtree(work)
    if refused:
        raise refused
