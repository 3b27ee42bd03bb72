"""Making a call in a worker process, and watching it without threads, which Slicer's event loop would starve.

The call and its result cross as pickles, in a folder that only this user can open. Both sides run this same copy of
the library, though perhaps not the same Python.
"""

import json
import logging
import pickle
import shutil
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, Generic, TypeVar

from nodulesuite.errors import InputError
from nodulesuite.files import read_stored_json
from nodulesuite.logs import LIBRARY_LOG, is_for_the_user

T = TypeVar("T")
WORKER = Path(__file__).with_name("worker.py")
CALL_FILE, RESULT_FILE, REMARKS_FILE = "call.pickle", "result.pickle", "remarks.txt"
# The exit status of a warm worker that finds its packages changed, and leaves its calls to a new one.
OUTDATED = 75
REPORT_EVERY_SECONDS = 0.2


@dataclass(frozen=True)
class Python:
    """The interpreter that runs workers, and its environment."""

    executable: str
    environment: Mapping[str, str]


@dataclass
class StatusFile:
    """A `Progress` that is called in the worker and read in the application."""

    path: Path
    last: tuple[str, float, float] = ("Starting", 0.0, 0.0)
    written: float = 0.0

    def __call__(self, stage: str, done: float, total: float) -> None:
        if time.monotonic() - self.written > REPORT_EVERY_SECONDS or done in (0, total):
            self.written = time.monotonic()
            self.path.write_text(json.dumps([stage, done, total]), encoding="utf-8")

    def read(self) -> tuple[str, float, float]:
        # A file caught half written reads as none.
        stage, done, total = read_stored_json(self.path) or self.last
        self.last = stage, done, total
        return self.last


class Job(ABC, Generic[T]):
    """One call in another process, with the folder through which it passes. Whoever makes a job must `close` it."""

    def __init__(self, call: Callable[..., T], *, with_progress: bool) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="nodulesuite-"))
        self.status = StatusFile(self.folder / "status.json")
        with self._removed_on_failure():
            send(self.folder / CALL_FILE, (call, {"progress": self.status} if with_progress else {}))

    @property
    @abstractmethod
    def is_running(self) -> bool:
        """True until it has ended, with or without a result."""

    @abstractmethod
    def wait(self) -> int:
        """Wait for the end. The exit status is 0 if there is a result; for a signal it is 128 plus its number."""

    @abstractmethod
    def close(self) -> None:
        """Stop the call if it is still running, and remove its files."""

    @abstractmethod
    def log(self) -> str:
        """Whatever the process wrote, such as a traceback, for the application's own log."""

    def abandon(self) -> None:
        """Like `close`, but a call may run to its end unheeded if stopping it would cost more."""
        self.close()

    @property
    def has_result(self) -> bool:
        return (self.folder / RESULT_FILE).exists()

    def remarks(self) -> str:
        """What the call has logged so far, which the command line would have printed as it went."""
        return text_of(self.folder / REMARKS_FILE)

    def result(self) -> T:
        """Wait for the end, and return what the call returned or raise what it raised."""
        status = self.wait()
        if not self.has_result:
            raise InputError(
                f"The worker stopped with status {status} and no result; Slicer's log has what it wrote. If you chose "
                "another Python under Setup, check that nodulesuite is installed there."
            )
        result: T | Exception = receive(self.folder / RESULT_FILE)
        if isinstance(result, Exception):
            raise result
        return result

    @contextmanager
    def _removed_on_failure(self) -> Iterator[None]:
        with ExitStack() as on_failure:
            on_failure.callback(shutil.rmtree, self.folder, ignore_errors=True)
            yield
            on_failure.pop_all()


class Worker(Job[T]):
    """A call of a function that takes `progress`, in a process of its own, which starts at once.

    With `in_terminal`, it writes to this process's own terminal, and is given no `progress`.
    """

    def __init__(self, python: Python, call: Callable[..., T], *, in_terminal: bool = False) -> None:
        super().__init__(call, with_progress=not in_terminal)
        self._log = self.folder / "log.txt"
        with self._removed_on_failure():
            self._process = start_process(python, [str(self.folder)], None if in_terminal else self._log)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def wait(self) -> int:
        return exit_status(self._process)

    def close(self) -> None:
        stop_process(self._process)
        shutil.rmtree(self.folder, ignore_errors=True)

    def log(self) -> str:
        return text_of(self._log)


def text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


def start_process(python: Python, arguments: Sequence[str], log: Path | None) -> "subprocess.Popen[bytes]":
    """Run ``worker.py``. It writes to the file `log`, or else to this process's terminal."""
    with ExitStack() as files:
        output = files.enter_context(log.open("ab")) if log else None
        try:
            return subprocess.Popen(
                [python.executable, str(WORKER), *arguments],
                env={**python.environment, "PYTHONIOENCODING": "utf-8"},
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0) if log else 0,
            )
        except OSError as error:
            raise InputError(
                f"{python.executable} cannot be started ({error}). Choose another Python under Setup."
            ) from error


def stop_process(process: "subprocess.Popen[bytes]") -> None:
    if process.stdin:
        process.stdin.close()
    try:
        process.wait(3)
    except subprocess.TimeoutExpired:
        process.kill()


def exit_status(process: "subprocess.Popen[bytes]") -> int:
    """Wait for the process, and give its status as a shell would."""
    status = process.wait()
    return status if status >= 0 else 128 - status


@contextmanager
def keeping_remarks(folder: Path) -> Iterator[None]:
    """In the worker: write the library's log to where `Job.remarks` reads it."""
    handler = logging.FileHandler(folder / REMARKS_FILE, encoding="utf-8", errors="replace")
    handler.addFilter(is_for_the_user)
    LIBRARY_LOG.addHandler(handler)
    LIBRARY_LOG.setLevel(logging.INFO)
    try:
        yield
    finally:
        LIBRARY_LOG.removeHandler(handler)
        handler.close()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """The module that defines paths differs between versions of Python."""
        return (_path, (str(value),)) if isinstance(value, PurePath) else NotImplemented


def _path(text: str) -> Path:
    return Path(text)


def send(path: Path, value: object) -> None:
    with path.with_suffix(".part").open("wb") as stream:
        _Pickler(stream, protocol=4).dump(value)
    path.with_suffix(".part").replace(path)


def receive(path: Path) -> Any:
    return pickle.loads(path.read_bytes())
