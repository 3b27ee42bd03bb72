"""A guideline's open points, with the findings that would settle them right beside."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from nodulesuite.core.display import ShownRow
from nodulesuite.imaging.findings import FIELDS
from nodulesuite.panels.findings import FindingEditor, add_editor
from nodulesuite.panels.verdicts import QuickAnswer, quick_answers
from nodulesuite.panels.watcher import watcher
from nodulesuite.panels.widgets import add_notice, fill_buttons, load_ui, show_text, tooltip
from nodulesuite.scene.history import enter_as_step
from nodulesuite.scene.reading import get_finding


class QuestionBox:
    """The findings in `elsewhere` have editors close by, and get at most a button here.

    A question stays until the reader turns to another nodule or guideline. So an answer can be changed where it was
    given, and no other button slides under the mouse.
    """

    def __init__(self, elsewhere: Collection[str] = ()) -> None:
        self.widget, self.ui = load_ui("questions")
        self.elsewhere = elsewhere
        self.complaint = add_notice(self.ui.editors)
        self.editors: dict[str, FindingEditor] = {}
        self.buttons: dict[str, Any] = {}
        self._answers: dict[str, QuickAnswer] = {}
        self._holders: dict[str, Any] = {}
        self._subject: object = None

    def show(
        self, subject: object, points: Sequence[str], holders: Mapping[str, Any], row: ShownRow | None = None
    ) -> None:
        """`holders` has the CT or the segment of each finding that is asked for. `row` has the nodule's estimates."""
        if subject != self._subject:
            self._subject = subject
            self._clear()
        self._holders |= holders
        show_text(self.ui.points, "\n".join(f"\u2022 {point}" for point in points))
        for name in holders:
            if name not in self.editors and name not in self.elsewhere:
                self.editors[name] = add_editor(self.ui.editors.layout(), FIELDS[name], changed=watcher().check)
        for name, editor in self.editors.items():
            editor.show(self._holders[name])
        show_text(self.complaint, "\n".join(filter(None, (one.complaint for one in self.editors.values()))))
        for answer in quick_answers(list(holders), row or {}):
            self._offer(answer)
        for name, button in self.buttons.items():
            button.enabled = not get_finding(self._holders[name], name)
        self.ui.editors.visible, self.ui.buttons.visible = bool(self.editors), bool(self.buttons)
        self.widget.visible = bool(points or self.editors or self.buttons)

    def commit_typing(self) -> None:
        for editor in self.editors.values():
            editor.commit()

    def _offer(self, answer: QuickAnswer) -> None:
        if answer.finding not in self.buttons:
            button = self.buttons[answer.finding] = qt.QPushButton(self.ui.buttons)
            button.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
            button.connect("clicked()", partial(self._give, answer.finding))
            self.ui.buttons.layout().addWidget(button)
        self._answers[answer.finding], button = answer, self.buttons[answer.finding]
        button.text, button.toolTip = _(answer.text), tooltip(_(answer.meaning))

    def _give(self, name: str) -> None:
        enter_as_step(self._holders[name], FIELDS[name], self._answers[name].value)
        watcher().check()

    def _clear(self) -> None:
        self.commit_typing()
        for editor in self.editors.values():
            editor.show(None)
        while self.ui.editors.layout().rowCount():
            self.ui.editors.layout().removeRow(0)
        fill_buttons(self.ui.buttons, [])
        self.editors, self.buttons, self._answers, self._holders = {}, {}, {}, {}
