"""Taking the reader's clicks and corrections in turn, while the window stays live. The three modules share this."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from nodulesuite.api.needs import Needs
from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Volume
from nodulesuite.panels import application, views, workers
from nodulesuite.panels.job_box import WARM_POLL_MILLISECONDS, JobBox
from nodulesuite.panels.keyboard import entry_in_use
from nodulesuite.panels.logic import results_from
from nodulesuite.panels.outline_steps import Outcome, Steps
from nodulesuite.panels.selection import selection
from nodulesuite.panels.side_by_side import side_by_side
from nodulesuite.panels.watcher import watcher
from nodulesuite.running.process import Job
from nodulesuite.scene import marks, showing
from nodulesuite.scene.geometry import as_array

NEEDS = Needs(["core"], radiomics=False)


@dataclass(frozen=True)
class Attention:
    """What the reader is busy with: their last choice of a nodule, an entry, and the places that the views show."""

    choices: int
    entry: Any
    views: list[list[float]]

    @classmethod
    def now(cls) -> "Attention":
        places = [as_array(view.GetSliceToRAS()).ravel().tolist() for view in showing.open_views(slicer.mrmlScene)]
        return cls(selection().choices, entry_in_use(), places)


@dataclass(frozen=True, eq=False)
class Request:
    """`box` shows what comes of it, unless `say` does; errors always go to the box.

    A request with a `topic` is not the reader's own, and lets theirs go first.
    """

    volume_node: Any
    steps: Steps[Outcome]
    box: JobBox
    topic: object = None
    say: Callable[[str], None] | None = None
    asked_at: Attention = field(default_factory=Attention.now)


class OutlineQueue:
    def __init__(self) -> None:
        self._waiting: list[Request] = []
        self._current: Request | None = None
        self._job: Job[Volume | None] | None = None
        self._has_packages = False
        self._timer = qt.QTimer()
        self._timer.setInterval(WARM_POLL_MILLISECONDS)
        self._timer.connect("timeout()", self._poll)

    @property
    def requests(self) -> list[Request]:
        return [self._current, *self._waiting] if self._current else self._waiting

    @property
    def keeps_reader_waiting(self) -> bool:
        return any(request.topic is None for request in self.requests)

    def prepare(self) -> None:
        """Offer any package that the outliner lacks, and have the workers ready."""
        if not self._has_packages:
            application.ensure_packages(NEEDS)
            self._has_packages = not application.other_python()
        warm_up()

    def add(self, request: Request) -> None:
        self._waiting = sorted([*self._waiting, request], key=lambda one: one.topic is not None)
        self._timer.start()
        if request.topic is None:
            self._poll()
            if request in self.requests:
                watcher().redraw()

    def _poll(self) -> None:
        if self._current and self._job and not self._job.is_running:
            with closing(self._job) as job:
                self._advance(self._current, partial(_resume, self._current.steps, job))
        while self._current is None and self._waiting:
            request = self._waiting.pop(0)
            self._advance(request, partial(next, request.steps))
        if self._current is None:
            self._timer.stop()

    def _advance(self, request: Request, step: Callable[[], Callable[..., Volume | None]]) -> None:
        """A request ends with its CT, so that nothing of it reaches the next scene."""

        def advance() -> None:
            try:
                self._job = workers.OUTLINING.submit(application.worker_python(), step())
            except StopIteration as end:
                _show(request, end.value, is_last=not self.keeps_reader_waiting)
            else:
                self._current = request

        self._current = self._job = None
        if request.volume_node.GetScene():
            request.box.guarded(advance)()
        if self._current is None:
            # Even one that failed has changed what the panel shows.
            watcher().note_edit()


def _resume(steps: Steps[Outcome], job: Job[Volume | None]) -> Callable[..., Volume | None]:
    try:
        mask = results_from(job)
    except InputError as error:
        return steps.throw(error)
    return steps.send(mask)


def _show(request: Request, outcome: Outcome, *, is_last: bool) -> None:
    """An outline that comes late takes neither the selection nor the views from a reader who has gone on."""
    watcher().note_edit()
    message, is_current = outcome.message, request.volume_node is selection().settings.current.volume
    then, now = request.asked_at, Attention.now()
    has_gone_on = now.choices != then.choices or now.entry not in (None, then.entry)
    if outcome.segment_id and is_current and has_gone_on:
        segment = marks.segments_of(selection().settings.current.segmentation)[outcome.segment_id]
        message = message or _("'{}' is outlined. Click its row to see it.").format(segment.GetName())
    elif outcome.segment_id and is_current:
        selection().take_up(outcome.segment_id)
        if is_last and now.views == then.views:
            selection().show(zoom=False)
    elif outcome.earlier_id and is_current:
        side_by_side().show("", outcome.earlier_id, outcome.place)
        selection().settle()
    elif outcome.removed and is_current:
        side_by_side().leave_earlier_nodule()
        views.bring_views_to(request.volume_node, outcome.removed)
        selection().settle()
    watcher().check()
    if request.topic is None and not is_current:
        message = _("On the CT '{}': {}").format(request.volume_node.GetName(), message or _("the outline is ready."))
    if request.say and is_current:
        request.say(message)
    elif message:
        request.box.say(message)


def warm_up() -> None:
    """Start the workers for a click, if they are not running. A Python that cannot be started is named at the click."""
    try:
        for worker in (workers.OUTLINING, workers.SCORING):
            worker.prepare(application.worker_python())
    except InputError:
        return


@cache
def outline_queue() -> OutlineQueue:
    return OutlineQueue()
