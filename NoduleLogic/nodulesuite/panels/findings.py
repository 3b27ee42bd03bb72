"""An editor for one finding of a segment or a volume."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import Field
from nodulesuite.panels.keyboard import IS_FINDING
from nodulesuite.panels.place_keeper import KEEPS_PLACE
from nodulesuite.panels.widgets import WARNING_COLOUR, Choice, show_text, silenced, tooltip
from nodulesuite.scene.header import kept_header
from nodulesuite.scene.history import enter_as_step
from nodulesuite.scene.reading import get_finding
from nodulesuite.scene.rejected import complaint_about, rejected_entries

UNKNOWN = "unknown"
# Padding would make the field taller, and move those below it.
REJECTED_STYLE = f"background: {WARNING_COLOUR}; color: black;"


class FindingEditor:
    """A list for a choice, else a line of text. What cannot be understood stays as typed, and is marked.

    With no entry, it shows what is used instead: the value in the CT's header, or that the finding is unknown.
    `changed` is called soon after each entry.
    """

    def __init__(self, field: Field, changed: Callable[[], None] | None = None) -> None:
        self.field, self.changed = field, changed
        self.holder: Any = None
        if field.choices:
            self.widget = Choice()
            self.widget.setProperty(IS_FINDING, True)
            self.widget.addItems([UNKNOWN, *field.choices])
            self.widget.connect("currentIndexChanged(int)", lambda n: self._store(self.widget.itemText(n) if n else ""))
        else:
            self.widget = qt.QLineEdit()
            self.widget.connect("editingFinished()", lambda: self._store(self.widget.text))
        self.widget.setProperty(KEEPS_PLACE, True)

    @property
    def complaint(self) -> str:
        """Why the entry on show was rejected; empty if it was not."""
        return complaint_about(self.holder, self.field) if self.holder else ""

    def show(self, holder: Any) -> None:
        if holder is not self.holder:
            self.commit()
            if self.field.choices:
                # A list that is open was opened for the last one.
                self.widget.hidePopup()
        typing = holder is self.holder and not self.field.choices and self.widget.isModified()
        self.holder, self.widget.enabled = holder, holder is not None
        text = get_finding(holder, self.field.name) if holder else ""
        rejected = rejected_entries(holder).get(self.field.name, "") if holder else ""
        with silenced(self.widget):
            if self.field.choices:
                self.widget.setItemText(0, self._without_entry())
                self._show_choice(text)
            else:
                self.widget.placeholderText = self._without_entry()
                if not typing:
                    self.widget.text = rejected or (text.removesuffix(".0") if self.field.limits else text)
                    self.widget.styleSheet = REJECTED_STYLE if rejected else ""
                    self.widget.toolTip = tooltip(self.complaint)

    def commit(self) -> None:
        """Keep what is typed but not yet entered, with the scan or the segment for which it was typed."""
        if not self.field.choices and self.widget.isModified():
            self._store(self.widget.text)

    def _show_choice(self, text: str) -> None:
        """Another model may have had other words for this finding. What is used must not pass for unknown."""
        try:
            choice = self.field.parse(text)
        except InputError:
            choice = text
        foreign = len(self.field.choices) + 1
        if self.widget.itemText(foreign) != choice:
            self.widget.removeItem(foreign)
        if choice and self.widget.findText(choice) < 0:
            self.widget.addItem(choice)
        self.widget.currentIndex = self.widget.findText(choice) if choice else 0

    def _without_entry(self) -> str:
        header = kept_header(self.holder) if self.holder and self.field.of_scan else None
        if header and self.field.name in header:
            return str(_("{} (from the header)").format(finding_text(header[self.field.name])))
        return UNKNOWN

    def _store(self, text: str) -> None:
        if not self.field.choices:
            self.widget.setModified(False)
        if self.holder is None:
            return
        enter_as_step(self.holder, self.field, text)
        self.show(self.holder)
        if self.changed:
            qt.QTimer.singleShot(0, self.changed)


def add_editor(
    layout: Any, field: Field, changed: Callable[[], None] | None = None, beside: Any = None
) -> FindingEditor:
    """Add a row to a form layout. `beside` is a widget to stand at its end."""
    editor, label = FindingEditor(field, changed), qt.QLabel()
    # A model's own finding is named after a column of the user's cohort, which may be long.
    label.wordWrap = True
    show_text(label, f"{field.title}:")
    editor.widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
    if beside is None:
        layout.addRow(label, editor.widget)
    else:
        line = qt.QHBoxLayout()
        line.addWidget(editor.widget, 1)
        line.addWidget(beside)
        layout.addRow(label, line)
    return editor


def finding_text(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:g}"
