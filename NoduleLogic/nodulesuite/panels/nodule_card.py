"""The selected nodule's name and picture, with its findings beside them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import qt
from slicer.i18n import tr as _

from nodulesuite.core.results import NoduleResult
from nodulesuite.errors import listed
from nodulesuite.imaging.findings import FIELDS, Field
from nodulesuite.imaging.volume import Array
from nodulesuite.panels.description import where_of
from nodulesuite.panels.findings import FindingEditor, add_editor
from nodulesuite.panels.place_keeper import KEEPS_PLACE
from nodulesuite.panels.watcher import watcher
from nodulesuite.panels.widgets import add_notice, load_ui, show_text, strike_out
from nodulesuite.reports.pictures import close_up
from nodulesuite.scene import marks
from nodulesuite.scene.drawing import Drawing
from nodulesuite.scene.history import share_as_step
from nodulesuite.scene.reading import get_finding
from nodulesuite.scene.rejected import entry_of
from nodulesuite.scene.shared_findings import set_shared, shared_names, values_of

PICTURE_PIXELS = 112
# A model's own findings stand there too. The others are under More findings.
BESIDE_PICTURE = ("nodule_type", "spiculation", "pleural_indentation", "lobe")


class NoduleCard:
    def __init__(self) -> None:
        self.widget, self.ui = load_ui("nodule_card")
        self.editors: dict[str, FindingEditor] = {}
        self._pictured: object = None
        self._segmentation: Any = None
        self._segment_id = ""
        # A model's own finding may be the patient's, like smoking. Only the reader knows, so each has a tick box.
        self.for_all: dict[str, Any] = {}
        self.complaint = add_notice(self.ui.others)
        self.ui.more.connect("toggled(bool)", self._show_more)

    def show(self, drawing: Drawing, segmentation_node: Any, segment_id: str, fields: Sequence[Field]) -> None:
        if list(fields) != [editor.field for editor in self.editors.values()]:
            self._make_editors(fields)
        for editor in self.editors.values():
            editor.show(marks.segments_of(segmentation_node).get(segment_id))
        self._show_more()
        self._segmentation, self._segment_id = segmentation_node, segment_id
        self._show_sharing()
        show_text(self.complaint, "\n".join(filter(None, (one.complaint for one in self.editors.values()))))
        segment = drawing.segments.get(segment_id)
        self.widget.visible = segment is not None
        show_text(self.ui.title, segment.name if segment else "")
        if segment is not self._pictured:
            self._pictured = segment
            self.ui.picture.clear()
            if drawing.scan and segment and segment.outline:
                scale = self.widget.devicePixelRatioF()
                pixels = round(PICTURE_PIXELS * scale)
                rgb = close_up(drawing.scan, segment.outline.mask, segment.centre_lps, segment.colour, pixels)
                self.ui.picture.setPixmap(_pixmap(rgb, scale))

    def show_place(self, result: NoduleResult | None, *, is_stale: bool) -> None:
        self.ui.place.text = where_of(result) if result else ""
        strike_out([self.ui.place], is_stale=is_stale)

    def commit_typing(self) -> None:
        for editor in self.editors.values():
            editor.commit()

    def _make_editors(self, fields: Sequence[Field]) -> None:
        self.commit_typing()
        beside, below = self.ui.findingArea.layout(), self.ui.moreArea.layout()
        for layout in (beside, below):
            while layout.rowCount():
                layout.removeRow(0)
        self.for_all = {field.name: self._make_tick_box(field) for field in fields if field.name not in FIELDS}
        self.editors = {
            field.name: add_editor(below if _is_rare(field) else beside, field, beside=self.for_all.get(field.name))
            for field in fields
        }

    def _make_tick_box(self, field: Field) -> Any:
        box = qt.QCheckBox(_("All"))
        box.toolTip = _("The same for all nodules of this CT, also after a correction and for nodules added later.")
        box.setProperty(KEEPS_PLACE, True)
        box.connect("clicked()", partial(self._toggle_sharing, field))
        return box

    def _show_sharing(self) -> None:
        """Where other nodules have another value, say so, since the finding may be the patient's."""
        shared, notes = shared_names(self._segmentation), []
        for name, box in self.for_all.items():
            editor, box.checked = self.editors[name], name in shared
            if editor.holder is None or editor.complaint:
                continue
            own = get_finding(editor.holder, name)
            if others := [value for value in values_of(self._segmentation, name) if value != own]:
                shown = [value.removesuffix(".0") if editor.field.limits else value for value in others]
                notes.append(_("Other nodules have {}: {}.").format(editor.field.title, listed(shown, 3)))
        advice = [_("If it is the patient's, tick All.")] if notes else []
        show_text(self.ui.others, " ".join([*notes, *advice]))

    def _toggle_sharing(self, field: Field) -> None:
        """A nodule with no entry takes that of the others, if they agree. It never wipes theirs out."""
        self.commit_typing()
        node, holder = self._segmentation, self.editors[field.name].holder
        if field.name in shared_names(node):
            set_shared(node, field.name, is_shared=False)
        elif holder:
            own, values = entry_of(holder, field.name), values_of(node, field.name)
            if own or len(values) < 2:
                share_as_step(node, self._segment_id, field, own or "".join(values))
        qt.QTimer.singleShot(0, watcher().check)

    def _show_more(self, *_checked: bool) -> None:
        """The button counts the findings that are given, since those are usually out of sight."""
        rare = [editor for editor in self.editors.values() if _is_rare(editor.field) and editor.holder]
        given = sum(bool(get_finding(editor.holder, editor.field.name)) for editor in rare)
        self.ui.more.text = _("More findings: {} given").format(given) if given else _("More findings")
        self.ui.more.arrowType = qt.Qt.UpArrow if self.ui.more.checked else qt.Qt.DownArrow
        self.ui.moreArea.visible = self.ui.more.checked


def _is_rare(field: Field) -> bool:
    return field.name in FIELDS and field.name not in BESIDE_PICTURE


def _pixmap(rgb: Array, scale: float) -> Any:
    height, width, _channels = rgb.shape
    pixmap = qt.QPixmap()
    pixmap.loadFromData(qt.QByteArray(f"P6 {width} {height} 255\n".encode() + rgb.astype(np.uint8).tobytes()), "PPM")
    pixmap.setDevicePixelRatio(scale)
    return pixmap
