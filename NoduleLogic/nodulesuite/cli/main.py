"""The ``nodulesuite`` command."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from nodulesuite.cli.interruption import INTERRUPTED, CtrlC
from nodulesuite.cli.parser import parse_call
from nodulesuite.errors import NoduleSuiteError
from nodulesuite.logs import LIBRARY_LOG, is_for_the_user

SUCCESS, SOME_FAILED, REFUSED = 0, 1, 2
# These commands resume in their output. The others refuse an output that exists.
RESUMED_IN_PLACE = ("batch", "features")
# These are over before a bar could be read.
QUICK_STAGES = ("Analysing",)


class Bars:
    """A progress bar with time left for each stage in turn; in a log file, a line now and then."""

    def __init__(self) -> None:
        self.stage = ""
        self.bar: Any = None

    def __call__(self, stage: str, done: float, total: float) -> None:
        from tqdm import tqdm

        if stage != self.stage and total and stage not in QUICK_STAGES:
            self.close()
            layout = "{desc}: {percentage:3.0f}%|{bar}| {postfix[0]}/{total} [{elapsed}, {remaining} left]"
            # The time left goes by the recent pace alone, since a resumed job passes its finished work at once.
            interval, smoothing = (0.2, 0.05) if sys.stderr.isatty() else (30, 1)
            self.stage = stage
            self.bar = tqdm(
                desc=stage,
                total=total,
                bar_format=layout,
                ascii=None if sys.stderr.isatty() else True,
                mininterval=interval,
                maxinterval=60,
                miniters=0,
                smoothing=smoothing,
                postfix=[0],
            )
        if self.bar is not None and stage == self.stage:
            # Only whole steps are counted; tqdm's own count would round a step up to finished.
            self.bar.postfix[0] = int(min(done, total))
            self.bar.update(min(done, total) - self.bar.n)
            if done >= total:
                self.close()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None


def main(words: Sequence[str] | None = None) -> int:
    """Run a command, tell the user how it ended, and give the exit status."""
    with CtrlC() as ctrl_c, _log_on_terminal():
        try:
            call = parse_call(sys.argv[1:] if words is None else words)
            ctrl_c.watch(call.keywords.get("output"), resumes=call.func.__name__ in RESUMED_IN_PLACE)
            with closing(Bars()) as bars:
                results = call(progress=bars)
            ctrl_c.ignore()
        except BaseException as error:
            # A library that is interrupted while it loads may raise any error of its own.
            if ctrl_c.pressed or isinstance(error, KeyboardInterrupt):
                LIBRARY_LOG.error("%s", ctrl_c.advice())
                return INTERRUPTED
            if isinstance(error, MemoryError):
                error = NoduleSuiteError("Memory ran out. Close other programs, or give fewer --jobs, and run again.")
            if not isinstance(error, NoduleSuiteError):
                raise
            LIBRARY_LOG.error("Error: %s", error)
            return REFUSED
        encoding = sys.stdout.encoding or "utf-8"
        print(results.summary.text(results.output).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    return REFUSED if results.summary.empty else SOME_FAILED if results.failed else SUCCESS


class _Terminal(logging.Handler):
    """Says each thing once, on a line of its own above any progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := self.format(record)) in self.said:
            return
        self.said.add(text)
        # The bars' package may be the very one that an error says is missing.
        write = sys.modules["tqdm"].tqdm.write if "tqdm" in sys.modules else print
        write(text, file=sys.stderr)


@contextmanager
def _log_on_terminal() -> Iterator[None]:
    handler, level = _Terminal(), LIBRARY_LOG.level
    handler.addFilter(is_for_the_user)
    LIBRARY_LOG.addHandler(handler)
    LIBRARY_LOG.setLevel(logging.INFO)
    try:
        yield
    finally:
        LIBRARY_LOG.removeHandler(handler)
        LIBRARY_LOG.setLevel(level)
