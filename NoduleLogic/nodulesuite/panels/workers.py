"""The warm workers, which the three modules share. Batches and training each get a process of their own.

There are three, so that a click never waits for a score, and a score never waits for a registration.
"""

import atexit

from nodulesuite.panels import worker_calls
from nodulesuite.running.warm import WarmWorker

OUTLINING = WarmWorker(worker_calls.warm_up_outlining)
SCORING = WarmWorker(worker_calls.warm_up_scoring)
# For follow-up and Explain. It starts when it is first needed.
SLOW_WORK = WarmWorker(worker_calls.warm_up_imports)
ALL = (OUTLINING, SCORING, SLOW_WORK)


def release_all() -> None:
    """Before packages are installed: Windows cannot replace a file that a process has loaded."""
    for worker in ALL:
        worker.release()


@atexit.register
def stop_all() -> None:
    for worker in ALL:
        worker.stop()
