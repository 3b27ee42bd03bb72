"""Holding an output for one job, so that no two jobs mix their results and a stopped job can be run again."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from nodulesuite.errors import InputError
from nodulesuite.files import (
    digest,
    is_partial,
    read_stored_json,
    require_unused,
    unused_name,
    write_json,
)
from nodulesuite.running.outputs import STAGING_FOLDER, staging
from nodulesuite.running.provenance import code_fingerprint

STATE_FOLDER = ".nodulesuite"
OWNER_FILE, LOCK_FILE = "owner.json", "lock"
# In a workplace: the folder whose files go beside the target.
BESIDE_FOLDER = "beside"
OUTLINES_ENDING = "-outlines"


class InMemory(Protocol):
    """A cohort with no file. Two of them count as one cohort if they share any of their `marks`."""

    @property
    def marks(self) -> list[str]: ...


@contextmanager
def _locked(target: Path, state: Path) -> Iterator[None]:
    """Keep every other job out of `target`. Unless a job has claimed it for good, `state` is gone afterwards."""
    from filelock import FileLock, Timeout

    state.mkdir(parents=True, exist_ok=True)
    lock = FileLock(state / LOCK_FILE, timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(f"Another run is writing to {target}. Wait for it, or choose another name.") from error
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            if not _has_results(state):
                (state / LOCK_FILE).unlink(missing_ok=True)
                state.rmdir()


def _has_results(state: Path) -> bool:
    """What a killed job had half written is no result."""
    entries = state.iterdir() if state.is_dir() else ()
    return any(entry.name not in (LOCK_FILE, STAGING_FOLDER) and not is_partial(entry) for entry in entries)


def require_new(folder: Path) -> None:
    """Refuse a folder that holds anything, or that a batch has begun in."""
    require_unused(folder, ignoring="" if _has_results(folder / STATE_FOLDER) else STATE_FOLDER)


@contextmanager
def reserved(folder: Path) -> Iterator[Path]:
    """Hold a new or empty folder for a job that cannot be resumed, and give a place to write its files in.

    They move to `folder` only when the block succeeds, so after any failure the same job can be run again.
    """
    require_new(folder)
    state = folder / STATE_FOLDER
    with _locked(folder, state):
        require_new(folder)
        with staging(state) as staged, ExitStack() as undo:
            yield staged
            require_new(folder)
            # A copy of a batch's results brings its own state.
            for path in [
                *staged.glob(f"{STATE_FOLDER}/*"),
                *(one for one in staged.iterdir() if one.name != state.name),
            ]:
                target = folder / path.relative_to(staged)
                undo.callback(_move_if_there, target, path)
                path.rename(target)
            undo.pop_all()


def _move_if_there(path: Path, target: Path) -> None:
    with suppress(FileNotFoundError):
        path.rename(target)


@contextmanager
def claimed(target: Path, state: Path, command: str, source: Path | InMemory) -> Iterator[None]:
    """Hold `target` for one process. It must be unused, or belong to the same command on the same cohort."""
    if not _has_results(state):
        require_unused(target, ignoring=state.name)
    with _locked(target, state):
        if not _has_results(state):
            require_unused(target, ignoring=state.name)
        places = _places(source, state) if isinstance(source, Path) else source.marks
        if owner := read_stored_json(state / OWNER_FILE):
            # Release 0.1.0 kept the paths themselves.
            known = owner.get("places") or [digest(owner["absolute"]), digest(owner["relative"])]
            if owner["command"] != command or set(known).isdisjoint(places):
                other = " on another cohort" if owner["command"] == command else ""
                raise InputError(
                    f"{target} holds the results of '{owner['command']}'{other}. "
                    "Choose another name, or remove it first."
                )
        write_json(state / OWNER_FILE, {"command": command, "places": places})
        yield


def _places(source: Path, state: Path) -> list[str]:
    """Hashes of the cohort file's path. The relative one still matches when cohort and results have moved together."""
    absolute, state = source.resolve(), state.resolve()
    relative = os.path.relpath(absolute, state) if absolute.anchor == state.anchor else str(absolute)
    return [digest(str(absolute)), digest(relative)]


@contextmanager
def workplace(target: Path, command: str, source: Path | InMemory) -> Iterator[tuple[Path, Path]]:
    """A folder for checkpoints beside `target`, and one to fill that becomes `target` when the block succeeds.

    After an interruption the same command finds its checkpoints again; `target` never exists half made.
    Files that belong beside `target` are written to `beside_result`, and get there with it.
    """
    require_unused(target)
    target = target.absolute()
    work = target.with_name(f"{target.name}.unfinished")
    state, staged, beside = work / "state", work / "result", work / BESIDE_FOLDER
    refused = None
    with claimed(work, state, command, source):
        _drop_checkpoints_of_other_code(state)
        for folder in (staged, beside):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        try:
            yield state, staged
        except InputError as error:
            # Only a cohort that was refused before any work leaves nothing behind.
            if any(path.is_dir() for path in state.iterdir()):
                raise
            refused = error
        else:
            refused = _hand_over(staged, target)
    for folder in (staged, beside, state):
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        work.rmdir()
    if refused:
        raise refused


def beside_result(staged: Path) -> Path:
    return staged.with_name(BESIDE_FOLDER)


def outlines_beside(target: Path) -> Path:
    """The folder for the outlines of a job whose output has no place for them: a table, or a model to be shared."""
    target = target.absolute()
    return target.with_name(f"{target.name}{OUTLINES_ENDING}")


def _drop_checkpoints_of_other_code(state: Path) -> None:
    """Fits are found again by their data and settings, which say nothing of the release that made them."""
    if read_stored_json(state / "code.json") != code_fingerprint():
        for folder in [path for path in state.iterdir() if path.is_dir()]:
            shutil.rmtree(folder)
        write_json(state / "code.json", code_fingerprint())


def _hand_over(staged: Path, target: Path) -> InputError | None:
    """If something else has taken `target` meanwhile, the results get a name of their own, which the error gives."""
    refused = None
    try:
        if target.is_dir():
            target.rmdir()
        staged.rename(target)
    except OSError:
        other = staged.rename(unused_name(target))
        refused = InputError(f"{target} came into use during this run, and is untouched. The results are in {other}")
    for file in beside_result(staged).iterdir():
        file.rename(unused_name(target.with_name(file.name)))
    return refused
