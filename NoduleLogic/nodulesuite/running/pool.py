"""Running tasks in other processes, so that a crash costs one task and nothing else."""

import logging
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

from nodulesuite.errors import InputError
from nodulesuite.logs import Logged, collected_warnings
from nodulesuite.optional import require
from nodulesuite.running.cluster import Cluster
from nodulesuite.running.garbage import collect_seldom

Item = TypeVar("Item")
Result = TypeVar("Result")
QUIET_TRACKER = "ignore:resource_tracker:UserWarning"
ATTEMPTS = 2
CHECK_EVERY_SECONDS = 1.0
# A cohort gets its speed from processes, so libraries in each use one thread.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"), "1"
)
# A worker that holds a large scan needs about this much.
WORKER_BYTES = 2_000_000_000


@dataclass(frozen=True)
class Workers:
    """`jobs` local processes (None: as many as cores and memory allow), or the Dask cluster at `scheduler`."""

    jobs: int | None = None
    scheduler: str = ""

    def __post_init__(self) -> None:
        if self.jobs is not None and not (hasattr(self.jobs, "__index__") and self.jobs >= 1):
            raise InputError(f"--jobs is {self.jobs!r}. Give a whole number of 1 or more.")
        if self.scheduler:
            require("dask", "--scheduler")

    @property
    def count(self) -> int:
        """How many processes there are on this computer. It stands in for a cluster's, which may change at any time."""
        import loky
        import psutil

        return self.jobs or max(1, min(loky.cpu_count(), psutil.virtual_memory().total // WORKER_BYTES))

    def run(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[tuple[int, Result | None]]:
        """Each item's position and result as it finishes; None if it killed its process every time."""
        if not items:
            return
        with ExitStack() as stack:
            if self.scheduler:
                cluster = stack.enter_context(Cluster(self.scheduler))
                slots = _Slots(cluster.window, cluster.executor, cluster.crash, cluster.check)
            else:
                slots = _local_slots(self.count, stack)
            yield from _spread(function, items, slots)


@dataclass(frozen=True)
class _Slots:
    """`count` executors, made by `new`, each run one task at a time. A task that kills its process raises `crash`."""

    count: int
    new: Callable[[], Executor]
    crash: type[Exception]
    check: Callable[[], None] = lambda: None
    """Called while no task finishes. It raises if none ever will."""


def _spread(
    function: Callable[[Item], Result], items: Sequence[Item], slots: _Slots
) -> Iterator[tuple[int, Result | None]]:
    waiting = deque((position, 1) for position in range(len(items)))
    running: dict[Future[tuple[Result, list[Logged]]], tuple[int, int, Executor]] = {}

    def give_work(executor: Executor) -> None:
        position, attempt = waiting.popleft()
        with _children_deaf_to_ctrl_c():
            try:
                future = executor.submit(_with_warnings, function, items[position])
            except BrokenExecutor:
                executor = slots.new()
                future = executor.submit(_with_warnings, function, items[position])
        running[future] = position, attempt, executor

    for _ in range(min(slots.count, len(items))):
        give_work(slots.new())
    while running:
        finished = wait(running, CHECK_EVERY_SECONDS, FIRST_COMPLETED).done
        if not finished:
            slots.check()
        for future in finished:
            position, attempt, executor = running.pop(future)
            crashed = isinstance(future.exception(), slots.crash)
            if crashed and attempt < ATTEMPTS:
                waiting.appendleft((position, attempt + 1))
            if waiting:
                give_work(executor)
            if not crashed:
                result, warnings = future.result()
                for warning in warnings:
                    logging.getLogger(warning.logger).warning("%s", warning.text)
                yield position, result
            elif attempt == ATTEMPTS:
                yield position, None


@contextmanager
def _children_deaf_to_ctrl_c() -> Iterator[None]:
    """A terminal sends Ctrl-C to every process, and one that is still starting would print a traceback.

    A child inherits this thread's blocked signals, and the signal reaches this process all the same.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def _with_warnings(function: Callable[[Item], Result], item: Item) -> tuple[Result, list[Logged]]:
    with collected_warnings() as warnings:
        return function(item), warnings


def _local_slots(count: int, stack: ExitStack) -> _Slots:
    """Each process has an executor of its own, because an executor gives up all its tasks when one process dies.

    Unlike the standard library, loky does not run the caller's script again, and can send what a notebook defines.
    """
    from multiprocessing import resource_tracker

    import loky

    if os.name == "posix":
        # Starting this helper unblocks Ctrl-C, so it must not be left to the first child's start.
        resource_tracker.ensure_running()
    _start_quiet_tracker()

    def new() -> Executor:
        executor = loky.ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD)
        stack.callback(executor.shutdown, kill_workers=True)
        return executor  # type: ignore[no-any-return]

    return _Slots(count, new, BrokenExecutor)


def _start_quiet_tracker() -> None:
    """After Ctrl-C, loky's helper process may warn of a semaphore that is already gone. It takes our ``-W`` options."""
    from loky.backend import resource_tracker

    sys.warnoptions.append(QUIET_TRACKER)
    try:
        resource_tracker.ensure_running()
    finally:
        sys.warnoptions.remove(QUIET_TRACKER)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it if it is killed."""
    import psutil

    def end_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
