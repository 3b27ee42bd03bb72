"""Small helpers for Qt. Users' text always goes in as plain text."""

import html
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qt
import slicer

from nodulesuite.panels.keyboard import list_typing
from nodulesuite.panels.watcher import watcher
from nodulesuite.scene.settings import SceneSettings

# Qt's classes have no type information.
Widget = Any
WARNING_COLOUR = "#e69f00"
WARNING_STYLE = f"background: {WARNING_COLOUR}; color: black; padding: 4px;"
UI_FOLDER = Path(__file__).with_name("ui")
# For each class of input widget: the property that holds its value, and the signal of a change.
VALUES = {
    "QCheckBox": ("checked", "toggled(bool)"),
    "QDoubleSpinBox": ("value", "valueChanged(double)"),
    "QComboBox": ("currentText", "currentTextChanged(QString)"),
    "QLineEdit": ("text", "textChanged(QString)"),
    "ctkPathLineEdit": ("currentPath", "currentPathChanged(QString)"),
}


def load_ui(path: Path | str) -> tuple[Any, Any]:
    """The widget, and its children as attributes by name. A bare name is one of the shared forms."""
    widget = slicer.util.loadUI(str(UI_FOLDER / f"{path}.ui" if isinstance(path, str) else path))
    for path_field in widget.findChildren("ctkPathLineEdit"):
        # Its validator rejects empty text, so the field would send no signal when it is cleared.
        path_field.findChild("QLineEdit").setValidator(None)
    for box in widget.findChildren("QComboBox"):
        if box.className() == "QComboBox":
            box.installEventFilter(list_typing())
    return widget, slicer.util.childWidgetVariables(widget)


@contextmanager
def silenced(widget: Any) -> Iterator[None]:
    was_blocked = widget.blockSignals(True)
    try:
        yield
    finally:
        widget.blockSignals(was_blocked)


def value_of(widget: Any) -> object:
    return getattr(widget, VALUES[widget.className()][0])


class Form:
    """Input widgets whose values are kept with the scene, under `key` and their own names.

    A disabled widget may show a value that is not the user's, so the user's last value is kept for it.
    """

    def __init__(self, key: str, widgets: Sequence[Any], changed: Callable[[], None]) -> None:
        self.key, self.changed = key, changed
        self.widgets = {widget.objectName: widget for widget in widgets}
        self.defaults = self.values()
        for widget in widgets:
            widget.connect(VALUES[widget.className()][1], self._store)

    def values(self) -> dict[str, object]:
        return {name: value_of(widget) for name, widget in self.widgets.items()}

    def restore(self) -> None:
        current = self.values()
        for name, value in (self.defaults | SceneSettings(slicer.mrmlScene).get(self.key, {})).items():
            if name in current and value != current[name]:
                with silenced(self.widgets[name]):
                    setattr(self.widgets[name], VALUES[self.widgets[name].className()][0], value)

    def _store(self, *_: Any) -> None:
        settings = SceneSettings(slicer.mrmlScene)
        entered = {name: value for name, value in self.values().items() if self.widgets[name].enabled}
        settings.set(self.key, settings.get(self.key, {}) | entered)
        self.changed()


class NodeSelector:
    """A node list that reports only the reader's choices. By itself it moves to any node when the scene changes."""

    def __init__(self, widget: Any, choose: Callable[[Any], None]) -> None:
        self.widget, self.choose = widget, choose
        widget.setMRMLScene(slicer.mrmlScene)
        widget.connect("currentNodeChanged(vtkMRMLNode*)", self._on_change)

    def show(self, node: Any) -> None:
        with silenced(self.widget):
            self.widget.setCurrentNode(node)

    def _on_change(self, node: Any) -> None:
        if not watcher().scene_is_changing:
            self.choose(node)
            watcher().check()


class HeightKeeper(qt.QObject):
    """Keeps a widget as tall as its wrapped text needs, so that no text is drawn over a table.

    From the second time that a module is opened, Slicer's panel goes by the first height it was told for each width.
    It does still honour a minimum height.
    """

    def __init__(self, widget: Any) -> None:
        super().__init__(widget)
        widget.installEventFilter(self)

    def eventFilter(self, widget: Any, event: Any) -> bool:
        if event.type() in (qt.QEvent.LayoutRequest, qt.QEvent.Resize):
            widget.setMinimumHeight(max(0, widget.layout().totalHeightForWidth(widget.width)))
        return False


class TypeOver(qt.QObject):
    """Lets typing replace what a spin box shows until a value `is_typed`, wherever in it the cursor stands."""

    def __init__(self, box: Any, is_typed: Callable[[], bool]) -> None:
        super().__init__(box)
        self.is_typed = is_typed
        box.installEventFilter(self)

    def eventFilter(self, box: Any, event: Any) -> bool:
        if event.type() == qt.QEvent.KeyPress and not self.is_typed():
            box.selectAll()
        return False


class Choice(qt.QComboBox):
    """Scrolling the panel past it must not change a finding."""

    def __init__(self) -> None:
        super().__init__()
        self.installEventFilter(list_typing())

    def wheelEvent(self, event: Any) -> None:
        event.ignore()


def tooltip(text: str) -> str:
    """Qt takes a tooltip for HTML if it looks like it."""
    return f"<qt>{html.escape(text)}</qt>" if text else ""


def show_text(label: Any, text: str) -> None:
    label.textFormat = qt.Qt.PlainText
    label.text = text
    label.visible = bool(text)


def strike_out(labels: Sequence[Any], *, is_stale: bool) -> None:
    """Text that is out of date keeps its room, so that nothing below it moves."""
    for label in labels:
        font = label.font
        font.setStrikeOut(is_stale)
        label.font = font


def add_notice(after: Any) -> Any:
    """A warning label below a widget in a box layout, hidden until `show_text` gives it a text."""
    label = qt.QLabel()
    label.wordWrap, label.styleSheet, label.visible = True, WARNING_STYLE, False
    layout = after.parentWidget().layout()
    layout.insertWidget(layout.indexOf(after) + 1, label)
    return label


def scroll_area_of(widget: Any) -> Any:
    """The scrolling area that holds the widget; None while its module is not open."""
    while widget is not None and not widget.inherits("QScrollArea"):
        widget = widget.parentWidget()
    return widget


class SightKeeper(qt.QObject):
    """Scrolls the panel so that `wanted` stays in sight while what stands above it grows or shrinks."""

    def __init__(self, parent: Any, wanted: Callable[[], Any]) -> None:
        """`wanted` gives a widget within `parent`, or None."""
        super().__init__(parent)
        self.wanted = wanted
        self._timer = qt.QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._scroll)
        self._widget = parent

    def follow(self) -> None:
        """Bring it into sight now, and after each later change of the panel's layout."""
        area, widget = scroll_area_of(self._widget), self._widget
        while area and widget is not area:
            widget.installEventFilter(self)
            widget = area if widget is area.widget() else widget.parentWidget()
        self._timer.start(0)

    def eventFilter(self, widget: Any, event: Any) -> bool:
        if event.type() == qt.QEvent.Resize:
            self._timer.start(0)
        return False

    def _scroll(self) -> None:
        widget = self.wanted()
        if widget and widget.visible and (area := scroll_area_of(widget)):
            margin = 2 * widget.fontMetrics().height()
            if widget.height + 2 * margin > area.viewport().height:
                # Qt would show its middle.
                area.verticalScrollBar().value = widget.mapTo(area.widget(), qt.QPoint(0, 0)).y() - margin
            else:
                area.ensureWidgetVisible(widget, 0, margin)


def swatch(rgb: Sequence[float]) -> Any:
    pixmap = qt.QPixmap(12, 12)
    pixmap.fill(qt.QColor.fromRgbF(*rgb))
    return qt.QIcon(pixmap)


def fill_buttons(area: Any, buttons: Sequence[tuple[str, Callable[..., None]]]) -> None:
    """Replace the area's buttons with one for each text and slot."""
    for old in area.findChildren("QPushButton"):
        old.hide()
        area.layout().removeWidget(old)
        old.deleteLater()
    for text, slot in buttons:
        button = qt.QPushButton(text.replace("&", "&&"), area)
        # A long name must not widen the panel.
        button.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        button.connect("clicked()", slot)
        area.layout().addWidget(button)
    area.visible = bool(buttons)


def open_in_browser(path: Path) -> None:
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
