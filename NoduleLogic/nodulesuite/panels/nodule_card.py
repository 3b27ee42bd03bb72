"""The selected nodule's name and picture, with its findings beside them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import qt
from slicer.i18n import tr as _

from nodulesuite.core.results import NoduleResult
from nodulesuite.imaging.findings import FIELDS, Field
from nodulesuite.imaging.volume import Array
from nodulesuite.panels.description import where_of
from nodulesuite.panels.findings import UNKNOWN, FindingEditor, add_editor
from nodulesuite.panels.watcher import watcher
from nodulesuite.panels.widgets import add_button, fill_buttons, load_ui, show_text, strike_out
from nodulesuite.reports.pictures import close_up
from nodulesuite.scene import marks
from nodulesuite.scene.drawing import Drawing
from nodulesuite.scene.history import enter_as_step
from nodulesuite.scene.reading import get_finding
from nodulesuite.scene.rejected import rejected_entries

PICTURE_PIXELS = 112
# A model's own findings stand there too. The others are under More findings.
BESIDE_PICTURE = ("nodule_type", "spiculation", "pleural_indentation", "lobe")


class NoduleCard:
    def __init__(self) -> None:
        self.widget, self.ui = load_ui("nodule_card")
        self.editors: dict[str, FindingEditor] = {}
        self._pictured: object = None
        self._segmentation: Any = None
        # By finding, the buttons that give a segment's entries to the other segments, and that segment.
        self.offers: dict[str, Any] = {}
        self._offered_for: object = None
        self.ui.more.connect("toggled(bool)", self._show_more)

    def show(self, drawing: Drawing, segmentation_node: Any, segment_id: str, fields: Sequence[Field]) -> None:
        if list(fields) != [editor.field for editor in self.editors.values()]:
            self._make_editors(fields)
        for editor in self.editors.values():
            editor.show(marks.segments_of(segmentation_node).get(segment_id))
        self._show_more()
        self._segmentation = segmentation_node
        self._offer_to_others(marks.segments_of(segmentation_node).get(segment_id))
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
        self._offer_to_others(None)
        self.editors = {field.name: add_editor(below if _is_rare(field) else beside, field) for field in fields}

    def _offer_to_others(self, segment: Any) -> None:
        """A model's own finding may be the patient's, like smoking. Only the reader knows, so each has a button.

        A button stays for as long as its nodule is selected, or Remove would slide under the mouse.
        """
        if segment is not self._offered_for:
            self._offered_for, self.offers = segment, {}
            fill_buttons(self.ui.offerArea, [])
        for name, editor in self.editors.items():
            value = get_finding(segment, name) if segment and name not in FIELDS else ""
            is_of_use = bool(value and self._lacking(name))
            if is_of_use and name not in self.offers:
                self.offers[name] = add_button(self.ui.offerArea, "", partial(self._give, name))
            if name in self.offers:
                shown = (value.removesuffix(".0") if editor.field.limits else value) or UNKNOWN
                text = _("For all nodules that lack it: {}, {}").format(editor.field.title, shown)
                self.offers[name].text, self.offers[name].enabled = text.replace("&", "&&"), is_of_use
        self.ui.offerArea.visible = bool(self.offers)

    def _lacking(self, name: str) -> list[Any]:
        """The current CT's segments that have no entry for this finding."""
        segments = marks.segments_of(self._segmentation).values()
        return [one for one in segments if not get_finding(one, name) and name not in rejected_entries(one)]

    def _give(self, name: str) -> None:
        self.commit_typing()
        editor = self.editors[name]
        for segment in self._lacking(name):
            enter_as_step(segment, editor.field, get_finding(editor.holder, name))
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
