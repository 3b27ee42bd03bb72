"""Keeping the terminal quiet: warnings are collected for the caller, and other libraries are kept from printing."""

import logging
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

LIBRARY_LOG = logging.getLogger("nodulesuite")
# Python's own warnings come from other libraries, and speak to programmers.
PYTHON_WARNINGS = LIBRARY_LOG.getChild("python_warnings")


class Logged(NamedTuple):
    logger: str
    text: str


def is_for_the_user(record: logging.LogRecord) -> bool:
    """A filter for the terminal and the panels. Python's ``-W`` or ``PYTHONWARNINGS`` lets everything through."""
    return record.name != PYTHON_WARNINGS.name or bool(sys.warnoptions)


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.thread = threading.get_ident()
        self.messages: list[Logged] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.messages.append(Logged(record.name, self.format(record)))


def shared(change: Callable[[], AbstractContextManager[object]]) -> Callable[[], AbstractContextManager[None]]:
    """For a context that changes a setting of the whole process: the first thread makes it, and the last undoes it.

    If each thread put back what it had found, the last to leave could put back another's change for good.
    """
    lock, undo, users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def use() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                undo.enter_context(change())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    undo.close()

    return use


@shared
@contextmanager
def _python_warnings_logged() -> Iterator[None]:
    """Those of threads that are not in our code are printed as before."""
    show = warnings.showwarning

    def log_or_show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if any(isinstance(one, _Collector) and one.thread == threading.get_ident() for one in LIBRARY_LOG.handlers[:]):
            PYTHON_WARNINGS.warning("%s: %s", category.__name__, message)
        else:
            show(message, category, *where, **more)

    with warnings.catch_warnings():
        warnings.showwarning = log_or_show
        # From a thread of its own, loky tells when it replaces a worker that a large scan has made grow.
        warnings.filterwarnings("ignore", "A worker ", UserWarning, "loky")
        yield


@contextmanager
def collected_warnings() -> Iterator[list[Logged]]:
    """A list that fills with the warnings and errors that this thread logs inside the block.

    Python's own warnings are logged too, in place of being printed.
    """
    collector = _Collector()
    LIBRARY_LOG.addHandler(collector)
    try:
        with _python_warnings_logged():
            yield collector.messages
    finally:
        LIBRARY_LOG.removeHandler(collector)


@contextmanager
def _silence(logger: logging.Logger) -> Iterator[None]:
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)


_silencers: dict[str, Callable[[], AbstractContextManager[None]]] = {}


@contextmanager
def silenced(*logger_names: str) -> Iterator[None]:
    """Inside the block these loggers say nothing. Afterwards they have the user's own levels again."""
    with ExitStack() as stack:
        for name in logger_names:
            stack.enter_context(_silencers.setdefault(name, shared(partial(_silence, logging.getLogger(name))))())
        yield
