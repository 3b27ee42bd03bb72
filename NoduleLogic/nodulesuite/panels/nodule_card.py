"""The selected nodule's name and picture, with its findings beside them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import qt

from nodulesuite.imaging.findings import Field
from nodulesuite.imaging.volume import Array
from nodulesuite.panels.findings import FindingEditor
from nodulesuite.panels.widgets import load_ui, show_text
from nodulesuite.reports.pictures import close_up
from nodulesuite.scene import marks
from nodulesuite.scene.drawing import Drawing

PICTURE_PIXELS = 112


class NoduleCard:
    def __init__(self) -> None:
        self.widget, self.ui = load_ui("nodule_card")
        self.editors: dict[str, FindingEditor] = {}
        self._pictured: object = None

    def show(self, drawing: Drawing, segmentation_node: Any, segment_id: str, fields: Sequence[Field]) -> None:
        if list(fields) != [editor.field for editor in self.editors.values()]:
            self._make_editors(fields)
        for editor in self.editors.values():
            editor.show(marks.segments_of(segmentation_node).get(segment_id))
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

    def commit_typing(self) -> None:
        for editor in self.editors.values():
            editor.commit()

    def _make_editors(self, fields: Sequence[Field]) -> None:
        self.commit_typing()
        layout = self.ui.findingArea.layout()
        while layout.rowCount():
            layout.removeRow(0)
        self.editors = {field.name: FindingEditor(field) for field in fields}
        for editor in self.editors.values():
            # A model's own finding is named after a column of the user's cohort, which may be long.
            label = qt.QLabel()
            label.wordWrap = True
            show_text(label, f"{editor.field.title}:")
            editor.widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
            layout.addRow(label, editor.widget)


def _pixmap(rgb: Array, scale: float) -> Any:
    height, width, _channels = rgb.shape
    pixmap = qt.QPixmap()
    pixmap.loadFromData(qt.QByteArray(f"P6 {width} {height} 255\n".encode() + rgb.astype(np.uint8).tobytes()), "PPM")
    pixmap.setDevicePixelRatio(scale)
    return pixmap
