"""The start of the ``nodulesuite`` command."""

import gc
import signal
import sys

from nodulesuite.running.garbage import collect_seldom


def run() -> None:
    """Ctrl-C before the command has begun, or after it has ended, needs no advice and must print no traceback."""
    collect_seldom()
    try:
        from nodulesuite.cli.main import main

        status = main()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        status = 130
    # On its way out Python would search every module's objects for garbage, which takes a tenth of a second.
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()
