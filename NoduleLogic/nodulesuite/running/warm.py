"""A worker process that stays between calls, so that only the first waits for imports and models."""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from nodulesuite.errors import InputError
from nodulesuite.running.process import OUTDATED, Job, Python, exit_status, start_process, stop_process, text_of

T = TypeVar("T")
POLL_SECONDS = 0.005
# The status of a call that was stopped, as a worker's whose input has closed.
STOPPED = 130


class WarmJob(Job[T]):
    """A call that a `WarmWorker` makes in its turn. `exit_status` and `output` are set when it has ended."""

    def __init__(self, worker: "WarmWorker", call: Callable[..., T]) -> None:
        super().__init__(call, with_progress=True)
        self.worker = worker
        self.exit_status: int | None = None
        self.output = ""
        self.is_wanted = True

    @property
    def is_running(self) -> bool:
        self.worker.advance()
        return self.exit_status is None

    def wait(self) -> int:
        while self.is_running:
            time.sleep(POLL_SECONDS)
        return self.exit_status or 0

    def log(self) -> str:
        return self.output

    def close(self) -> None:
        self.is_wanted = False
        self.worker.withdraw(self, interrupt=True)

    def abandon(self) -> None:
        self.is_wanted = False
        self.worker.withdraw(self, interrupt=False)

    def end(self, status: int) -> None:
        self.exit_status = status
        if not self.is_wanted:
            shutil.rmtree(self.folder, ignore_errors=True)


class WarmWorker:
    """Makes calls one after another in one process. Whoever makes it must `stop` it.

    A crash or a cancelled call costs that call alone: a new process takes over the rest. `warm_up` is a call that loads
    what the others will need.
    """

    def __init__(self, warm_up: Callable[..., object]) -> None:
        self._warm_up = warm_up
        self._python: Python | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._log: Path | None = None
        self._characters_logged = 0
        self._current: WarmJob[Any] | None = None
        self._waiting: list[WarmJob[Any]] = []

    @property
    def is_idle(self) -> bool:
        """Whether a call would begin at once."""
        self.advance()
        return self._process is not None and self._current is None

    def prepare(self, python: Python) -> None:
        """Have a process of this Python ready for the next call."""
        self._use(python)
        if self._process is None:
            self.submit(python, self._warm_up).abandon()

    def submit(self, python: Python, call: Callable[..., T]) -> WarmJob[T]:
        """`call` is a function that takes `progress`."""
        self._use(python)
        if self._process is None:
            self._start(python)
        job = WarmJob(self, call)
        self._waiting.append(job)
        self.advance()
        return job

    def advance(self) -> None:
        """Take note of a call or a process that has ended, and begin the next call."""
        # In this order, so that a result is not missed if the process ends just after it.
        has_ended = self._process is not None and self._process.poll() is not None
        if self._current and self._current.has_result:
            self._end_current(0)
        if self._process and has_ended:
            if (status := exit_status(self._process)) == OUTDATED:
                self.release()
            else:
                # If warming up is what failed, it would fail again.
                is_worth_restarting = self._current is not None and self._current.is_wanted
                self._end_current(status)
                self._end_process()
                if is_worth_restarting:
                    self._warm_up_again()
        while self._waiting and self._current is None:
            self._begin(self._waiting.pop(0))

    def withdraw(self, job: WarmJob[Any], *, interrupt: bool) -> None:
        """Give up a job. If it is under way, `interrupt` ends the process for it, and warms up another."""
        if job in self._waiting:
            self._waiting.remove(job)
        if job is self._current and job.has_result:
            self._end_current(0)
        if job is not self._current:
            job.end(STOPPED if job.exit_status is None else job.exit_status)
        elif interrupt:
            self._current = None
            self._end_process()
            job.end(STOPPED)
            self._warm_up_again()

    def release(self) -> None:
        """End the process, which frees the files of its packages. A call that was under way will begin again."""
        self._end_process()
        job, self._current = self._current, None
        if job and job.is_wanted:
            self._waiting.insert(0, job)
        elif job:
            job.end(STOPPED)

    def stop(self) -> None:
        """End the process and all of its calls."""
        self.release()
        for job in self._waiting[:]:
            job.close()

    def _warm_up_again(self) -> None:
        if self._python:
            with suppress(InputError):
                self.prepare(self._python)

    def _use(self, python: Python) -> None:
        if python != self._python:
            self.release()
            self._python = Python(python.executable, dict(python.environment))
        self.advance()

    def _start(self, python: Python) -> None:
        self._log, self._characters_logged = Path(tempfile.mkdtemp(prefix="nodulesuite-"), "log.txt"), 0
        try:
            self._process = start_process(python, [], self._log)
        except InputError:
            self._end_process()
            raise

    def _begin(self, job: WarmJob[Any]) -> None:
        assert self._python is not None
        if self._process is None:
            try:
                self._start(self._python)
            except InputError as error:
                job.output = str(error)
                job.end(STOPPED)
                return
        assert self._process is not None
        assert self._process.stdin is not None
        self._current = job
        # If the process has just died, the next look at it says so.
        with suppress(OSError):
            self._process.stdin.write(json.dumps(str(job.folder)).encode() + b"\n")

    def _end_current(self, status: int) -> None:
        job, self._current = self._current, None
        if job and self._log:
            written = text_of(self._log)
            job.output, self._characters_logged = written[self._characters_logged :], len(written)
            job.end(status)

    def _end_process(self) -> None:
        if self._process:
            stop_process(self._process)
        if self._log:
            shutil.rmtree(self._log.parent, ignore_errors=True)
        self._process = self._log = None
