"""A Run button with progress, Cancel and a message, for work done in a worker; and a section that has one."""

import datetime
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing
from typing import Any, TypeVar

import qt
import slicer
from slicer.i18n import tr as _

from nodulesuite.api.needs import Needs
from nodulesuite.api.results import Results
from nodulesuite.errors import InputError, NoduleSuiteError, unexpected
from nodulesuite.panels import application
from nodulesuite.panels.logic import results_from
from nodulesuite.panels.watcher import watcher
from nodulesuite.panels.widgets import SightKeeper, load_ui, show_text
from nodulesuite.running.process import Job, Worker
from nodulesuite.running.warm import WarmWorker
from nodulesuite.scene.settings import SceneSettings

T = TypeVar("T")
# A warm worker answers within tenths of a second, and the reader is waiting.
POLL_MILLISECONDS, WARM_POLL_MILLISECONDS = 100, 10
# A job in the background shows no progress until then, or the button would flicker at every edit.
QUIET_SECONDS = 1.5
# What a job says at its start ends with how long it will take, so remarks have more room than a message.
MESSAGE_LINES, REMARK_LINES = 14, 30
# By then the panel has made room for new text.
LAYOUT_SECONDS = 3
TICK_IGNORE_SCOPE = _('tick "Also judge nodules outside a model\'s scope"')
# It names both of its colours, since a label with a style sheet does not follow a change of theme.
ERROR_STYLE = "background: #fbe3d6; color: black; border: none; border-left: 3px solid #d55e00; padding: 4px;"


class JobBox:
    """With `shows_remarks`, what a job says as it goes, such as which columns it uses, stands below its message."""

    def __init__(self, title: str, run: Callable[[], None], *, shows_remarks: bool = False) -> None:
        self.widget, self.ui = load_ui("job")
        self.shows_remarks = shows_remarks
        self.worker: Job[Any] | None = None
        self._in_background = self._is_about_scene = False
        self._started = self._remarked = 0.0
        self._sight_keeper = SightKeeper(self.widget, self._wanted_in_sight)
        self.message_lines = MESSAGE_LINES
        # What the last job in the background had to say.
        self._background_message = ""
        self._finish: Callable[[Any], str | None] = summary_of
        self._stage = ("", 0.0, 0.0)
        self._stage_name = _label_over(self.ui.progress)
        self._timer = qt.QTimer(self.widget)
        self._timer.connect("timeout()", self._poll)
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, self._on_scene_closing)
        self.ui.run.text = title
        self.ui.run.connect("clicked()", self.guarded(run))
        self.ui.cancel.connect("clicked()", self.cancel)
        self._show_running()
        self.clear()

    def guarded(self, action: Callable[[], object]) -> Callable[..., None]:
        """A slot that shows what went wrong here, in plain words."""

        def slot(*_: Any) -> None:
            try:
                action()
            except (NoduleSuiteError, OSError) as error:
                self.say(str(error), error=True)
            except Exception as error:
                logging.getLogger(__name__).exception("Unexpected error")
                self.say(unexpected(error), error=True)

        return slot

    def quietly(self, action: Callable[[], str | None]) -> None:
        """Take a step that the reader did not ask for. What it says replaces only what the last such step said."""

        def step() -> None:
            if text := action():
                self.say(text)

        if self._background_message:
            self.take_back(self._background_message)
        before = self.ui.message.text
        self.guarded(step)()
        self._background_message = "" if self.ui.message.text == before else self.ui.message.text

    def start(
        self,
        call: Callable[..., T],
        needs: Needs,
        finish: Callable[[T], str | None],
        warm: WarmWorker | None = None,
        *,
        background: bool = False,
    ) -> None:
        """Make a call in the `warm` worker, or else in a new one. `finish` takes its results, and gives any message.

        A job in the `background` is one that the reader did not ask for. It leaves other messages on show, and gives
        way to any job that is started after it.
        """
        if self.worker and not self._in_background:
            raise InputError(_("The last job is still running. Wait for it, or cancel it."))
        application.ensure_packages(needs)
        if superseded := self._take_worker():
            superseded.abandon()
        python = application.worker_python()
        self.worker = warm.submit(python, call) if warm else Worker(python, call)
        self._finish, self._stage, self._in_background = finish, ("", 0.0, 0.0), background
        self._is_about_scene, self._started = warm is not None, time.monotonic()
        if not background:
            self.clear()
            self._show_running()
        self._timer.start(WARM_POLL_MILLISECONDS if warm else POLL_MILLISECONDS)

    def cancel(self) -> None:
        if worker := self._take_worker():
            worker.close()
            self.say(_("Cancelled."))

    def say(self, text: str, *, error: bool = False) -> None:
        lines = text.replace("give --ignore-scope", TICK_IGNORE_SCOPE).splitlines()
        if len(lines) > self.message_lines:
            logging.getLogger(__name__).info(text)
            lines[self.message_lines - 2 : -1] = [_("(more in Slicer's log)")]
        show_text(self.ui.message, "\n".join(lines))
        self.ui.message.styleSheet = ERROR_STYLE if error else ""

    def clear(self) -> None:
        self.say("")
        show_text(self.ui.remarks, "")

    def take_back(self, opening: str) -> None:
        """Remove the message if it opens with these words."""
        if self.ui.message.text.startswith(opening):
            self.say("")

    def _on_scene_closing(self, *_: Any) -> None:
        """Batches and training work on files, and go on."""
        if self.worker and self._is_about_scene and (worker := self._take_worker()):
            worker.abandon()

    def _poll(self) -> None:
        if self.worker and self.worker.is_running:
            if not self._in_background or time.monotonic() - self._started > QUIET_SECONDS:
                self._show_progress(*self.worker.status.read())
            self._show_remarks(self.worker)
        elif worker := self._take_worker():
            # It may hold a scan's nodes, which must be freed with their scene.
            finish, self._finish = self._finish, summary_of
            with closing(worker):
                self._show_remarks(worker)
                if self._in_background:
                    self.quietly(lambda: finish(results_from(worker)))
                else:
                    self.guarded(lambda: self.say(finish(results_from(worker)) or ""))()
            if self.shows_remarks:
                self._bring_into_sight()
            watcher().check()

    def _show_remarks(self, worker: Job[Any]) -> None:
        if self.shows_remarks:
            lines = worker.remarks().splitlines()
            if len(lines) > REMARK_LINES:
                lines[REMARK_LINES - 1 :] = [_("(more in Slicer's log)")]
            if (text := "\n".join(lines)) != self.ui.remarks.text:
                show_text(self.ui.remarks, text)
                self._bring_into_sight()

    def _bring_into_sight(self) -> None:
        self._remarked = time.monotonic()
        self._sight_keeper.follow()

    def _wanted_in_sight(self) -> Any:
        """New text appears below the button, often at the panel's foot. A reader who has scrolled away is left."""
        are_new = time.monotonic() - self._remarked < LAYOUT_SECONDS
        watched = self.ui.progress if self.worker else self.ui.run
        return self.widget if are_new and not watched.visibleRegion().isEmpty() else None

    def _show_progress(self, stage: str, done: float, total: float) -> None:
        if self.ui.progress.isHidden():
            self._show_running()
        if stage != self._stage[0]:
            self._stage = (stage, time.monotonic(), done)
        elapsed, gained = time.monotonic() - self._stage[1], done - self._stage[2]
        text = f"{stage}: %p%"
        if gained > 0 and elapsed > 3 and (seconds := round(elapsed / gained * (total - done))):
            text += _(", {} left").format(datetime.timedelta(seconds=seconds))
        self._stage_name.text = stage if total <= 1 and self._fits(stage) else ""
        if not self._fits(text):
            self.ui.progress.toolTip, text = stage, "%p%"
        # With no steps to count, the bar moves by itself.
        self.ui.progress.maximum = 1000 if total > 1 else 0
        self.ui.progress.value, self.ui.progress.format = int(1000 * done / max(total, 1)), text

    def _fits(self, text: str) -> bool:
        return bool(self.ui.progress.fontMetrics().width(text) <= self.ui.progress.width)

    def _take_worker(self) -> Job[Any] | None:
        worker, self.worker = self.worker, None
        self._timer.stop()
        self._show_running()
        return worker

    def _show_running(self) -> None:
        running = self.worker is not None
        self.ui.run.visible = not running
        self.ui.progress.visible = self.ui.cancel.visible = running
        self.ui.progress.maximum, self._stage_name.text = 0, ""


def _label_over(bar: Any) -> Any:
    """Qt draws no text on a bar that moves by itself."""
    label, layout = qt.QLabel(), qt.QHBoxLayout(bar)
    label.objectName, label.alignment, label.textFormat = "stage", qt.Qt.AlignCenter, qt.Qt.PlainText
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(label)
    return label


class JobSection(ABC):
    """A section of a panel with a job of its own. `catch_up` takes in the inputs, and is called before any work."""

    def __init__(self, form: str, button: str, catch_up: Callable[[], None], *, shows_remarks: bool = False) -> None:
        self.widget, self.ui = load_ui(form)
        self.catch_up = catch_up
        self.settings = SceneSettings(slicer.mrmlScene)
        self.job = JobBox(button, self.run, shows_remarks=shows_remarks)
        self.ui.jobArea.layout().addWidget(self.job.widget)

    @abstractmethod
    def run(self) -> None:
        """Start the job."""

    @abstractmethod
    def refresh(self) -> None:
        """Show the scene as it is now."""

    def leave(self) -> None:  # noqa: B027
        """Take out of the views what only this section shows."""

    def forget_case(self) -> None:
        """What was said about one case must not stand beside the next."""
        self.job.say("")


def summary_of(results: Results) -> str:
    """What the command line would print. As there, a cohort with no nodules is an error."""
    text = results.summary.text(results.output)
    if results.summary.empty:
        raise InputError(text)
    return text
