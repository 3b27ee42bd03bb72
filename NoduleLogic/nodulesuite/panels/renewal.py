"""Starting a job by itself when its results are out of date."""

from collections.abc import Callable

import qt

from nodulesuite.errors import MissingPackageError
from nodulesuite.panels.application import installation_count
from nodulesuite.panels.job_box import JobBox
from nodulesuite.panels.watcher import watcher


class Renewal:
    """`due` gives None if there is nothing to do, and else a value that changes with the job's inputs.

    `run` is called once for each such value, so a job that fails or is cancelled waits for the next edit. One that
    lacked packages waits for an installation.
    """

    def __init__(self, job: JobBox, due: Callable[[], object], run: Callable[[], None], *, delay_ms: int = 0) -> None:
        self.job, self.due, self.run, self.delay_ms = job, due, run, delay_ms
        self.is_on = True
        self._tried: object = None
        # The count of installations when the job last went without its packages.
        self._lacked_at: int | None = None
        self._timer = qt.QTimer(job.widget)
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", job.guarded(self._renew))

    def refresh(self) -> None:
        """The job starts once the panel is drawn."""
        self._timer.start(self.delay_ms)

    def will_run(self) -> bool:
        return self._may_run and self._is_new(self.due())

    @property
    def _may_run(self) -> bool:
        return self.is_on and self._lacked_at != installation_count()

    def _is_new(self, inputs: object) -> bool:
        return inputs is not None and (inputs != self._tried or self._lacked_at is not None)

    def _renew(self) -> None:
        if self.job.worker:
            # Only a press of the job's button asks for packages a second time, and this one has got them.
            self._lacked_at = None
        elif self._may_run:
            inputs = self.due()
            is_new = self._is_new(inputs)
            self._tried, self._lacked_at = inputs, None
            if is_new:
                self.job.quietly(self._run)
                watcher().redraw()

    def _run(self) -> None:
        try:
            self.run()
        except MissingPackageError:
            self._lacked_at = installation_count()
            raise
