"""The Train section: the `train`, `evaluate`, `study`, `compare` and `agreement` jobs."""

import re
import shlex
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

import nodulesuite
from nodulesuite.cli.parser import parse_more_options
from nodulesuite.core.options import several
from nodulesuite.errors import InputError
from nodulesuite.learning.workbook import TABLES_FILE
from nodulesuite.methods.features.method import FEATURES
from nodulesuite.panels import application
from nodulesuite.panels.job_box import JobSection, summary_of
from nodulesuite.panels.train_form import AGREEMENT, COMPARE, EVALUATE, TRAIN, TrainForm, Trainings
from nodulesuite.panels.watcher import watcher
from nodulesuite.panels.widgets import open_in_browser
from nodulesuite.reports.page import REPORT_FILE

# A summary's warnings, such as that the cohort is too small, follow its figures and must not be cut off.
SUMMARY_LINES = 200
# The options that take several values. What More options gives for one of these adds to what its control shows.
ADDED_TO = ("by", "clinical", "exclude", "merge", "models")


class TrainSection(JobSection):
    """`model` is the panel's model chooser, which is given each model that is trained in the present scene.

    `panel_options` gives the options that the panel's own controls set. Those under More options take precedence.
    """

    def __init__(
        self,
        module: str,
        trainings: Trainings,
        model: Any,
        model_to_evaluate: Callable[[], Path],
        panel_options: Callable[[], Mapping[str, object]],
        catch_up: Callable[[], None],
    ) -> None:
        super().__init__("train", _("Run or resume"), catch_up, shows_remarks=True)
        self.model, self.model_to_evaluate, self.panel_options = model, model_to_evaluate, panel_options
        self.form = TrainForm(self.ui, f"train {module}", trainings, self.job, self.refresh)
        # The task and the cohort that the job's text is about.
        self._subject = ("", "")
        self.job.message_lines = SUMMARY_LINES
        self.job.widget.layout().insertWidget(1, self.ui.resultButtons)
        self._files = {self.ui.report: REPORT_FILE, self.ui.tables: TABLES_FILE}
        for button, name in self._files.items():
            button.connect("clicked()", partial(self._open, name))

    def refresh(self) -> None:
        self.form.restore()
        if (subject := (self.form.action, self.ui.cohort.currentPath)) != self._subject:
            self._subject = subject
            if not self.job.worker:
                self.job.clear()
        self.form.refresh()
        output = self.ui.output.currentPath
        for button, name in self._files.items():
            button.visible = bool(output) and Path(output, name).is_file()
        self.ui.resultButtons.visible = not all(button.isHidden() for button in self._files)

    def forget_case(self) -> None:
        """The message stays, since it is about a cohort."""

    def run(self) -> None:
        self.catch_up()
        action, kind, words = self.form.action, self.form.kind, _words_of(self.ui.more.text)
        if "--help" in words or "-h" in words:
            command = f"{action} {kind}".strip()
            self.job.say(_("The manual lists the options in docs/options.md, under 'nodulesuite {}'.").format(command))
            return
        arguments = self.form.arguments()
        if action == EVALUATE:
            arguments["model"] = self.model_to_evaluate()
        elif action not in (COMPARE, AGREEMENT):
            arguments |= self.panel_options()
        for name, value in parse_more_options(words, action, kind).items():
            arguments[name] = [*arguments.get(name, ()), *several(value)] if name in ADDED_TO else value
        if kind == "slicegraph" and not arguments.keys() & {"backbone", "download"}:
            arguments["download"] = _may_download()
        call = partial(getattr(nodulesuite, action), **arguments)
        self.job.start(call, application.needs_of_call(call), self._finisher(action, kind))

    def _finisher(self, action: str, kind: str) -> Callable[[nodulesuite.Results], str]:
        """The step that takes the results of a job that starts now."""
        scene_at_start = watcher().scenes
        # Such a model would stop Apply, and with it the categories.
        is_for_tables = kind == FEATURES.name and not self.form.has_images

        def finished(results: nodulesuite.Results) -> str:
            remark = ""
            if watcher().scenes != scene_at_start:
                remark = _("This job began in another scene, so the model here is unchanged. Its result is in {}.")
            elif action == TRAIN and is_for_tables:
                remark = _("This model learned from a plain table, so the panel's model is unchanged.")
            elif action == TRAIN:
                self.model.currentPath = str(results.output)
            elif action == AGREEMENT:
                remark = _("To train on the stable features alone, choose its folder under Stable features.")
            return f"{remark.format(results.output)}\n{_without_columns(summary_of(results))}".lstrip()

        return finished

    def _open(self, name: str) -> None:
        open_in_browser(Path(self.ui.output.currentPath, name).absolute())


def _without_columns(summary: str) -> str:
    """The panel is too narrow for a terminal's columns, and its font would leave them ragged."""
    gap = re.compile(r"(?<=\S) {2,}")
    return "\n".join(gap.sub(", ", gap.sub(": ", line, count=1)) for line in summary.splitlines())


def _words_of(text: str) -> list[str]:
    try:
        # Backslashes belong to Windows paths.
        return shlex.split(text.replace("\\", "\\\\"))
    except ValueError as error:
        raise InputError(_("More options: {}.").format(error)) from error


def _may_download() -> bool:
    question = _(
        "AE-GCN starts from pretrained weights. If they are not on this computer, download them (550 MB) "
        "from Hugging Face?"
    )
    return bool(slicer.util.confirmYesNoDisplay(question))
