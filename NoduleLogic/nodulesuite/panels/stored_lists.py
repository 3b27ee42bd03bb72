"""Lists whose entries the user ticks or adds. Their state is kept with the scene, and they only show it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from nodulesuite.api.settings import open_known_model
from nodulesuite.errors import InputError
from nodulesuite.methods.registry import METHODS
from nodulesuite.panels import application
from nodulesuite.panels.widgets import Widget, show_text, silenced, tooltip
from nodulesuite.scene.settings import SceneSettings

# Half a row shows that there are more.
ROWS_IN_SIGHT = 6.5
SHIPPED = [name for name, method in METHODS.items() if method.shipped_model]


class StoredList:
    """A list in `area`. The scene keeps the user's words under `key`."""

    def __init__(self, area: Widget, key: str) -> None:
        self.key = key
        self.widget = qt.QListWidget()
        self.widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.widget.horizontalScrollBarPolicy, self.widget.textElideMode = qt.Qt.ScrollBarAlwaysOff, qt.Qt.ElideMiddle
        self.note = qt.QLabel()
        self.note.wordWrap = True
        self.note.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)
        area.layout().addWidget(self.widget)
        area.layout().addWidget(self.note)
        self._titles: dict[str, str] = {}

    @property
    def _stored(self) -> list[str]:
        return list(SceneSettings(slicer.mrmlScene).get(self.key, []))

    def _store(self, words: list[str]) -> None:
        SceneSettings(slicer.mrmlScene).set(self.key, list(dict.fromkeys(words)))

    def _fill(self, titles: Mapping[str, str]) -> None:
        """`titles` holds each row's text, by its word. An unchanged list keeps its place and its selection."""
        self.widget.visible = bool(titles)
        if list(titles.items()) == list(self._titles.items()):
            return
        self._titles = dict(titles)
        self.widget.clear()
        for word, title in titles.items():
            qt.QListWidgetItem(title, self.widget).setToolTip(tooltip(word))
        row_height = max(self.widget.sizeHintForRow(0), self.widget.fontMetrics().height() + 4)
        for row in range(len(titles)):
            self.widget.item(row).setSizeHint(qt.QSize(1, row_height))
        self.widget.setFixedHeight(int(min(len(titles), ROWS_IN_SIGHT) * row_height) + 2 * self.widget.frameWidth)


class TickList(StoredList):
    """A tick counts only while its entry is on offer. The ticked ones are named below, as some may be out of sight.

    Ticks are kept by title, since the word for one of our measurements may be a column's in the next cohort.
    """

    def __init__(self, area: Widget, key: str) -> None:
        super().__init__(area, key)
        # In the dark theme, an empty box has the colour of a list's own background.
        self.widget.viewport().setBackgroundRole(qt.QPalette.Window)
        self.widget.selectionMode = qt.QAbstractItemView.NoSelection
        self.widget.connect("itemChanged(QListWidgetItem*)", self._on_tick)

    @property
    def ticked(self) -> list[str]:
        stored = self._stored
        return [word for word, title in self._titles.items() if title in stored]

    def show(self, offered: Mapping[str, str]) -> None:
        with silenced(self.widget):
            self._fill(offered)
            ticked = self.ticked
            for row, word in enumerate(offered):
                self.widget.item(row).setCheckState(qt.Qt.Checked if word in ticked else qt.Qt.Unchecked)
        names = "; ".join(offered[word] for word in ticked)
        if offered:
            lines = [_("Ticked: {}").format(names) if names else _("None is ticked.")]
            if dropped := [title for title in self._stored if title not in offered.values()]:
                lines.append(_("Ticked before, but not on offer here: {}").format("; ".join(dropped)))
            show_text(self.note, "\n".join(lines))
        else:
            show_text(self.note, _("Choose a cohort that has such columns."))

    def _on_tick(self, item: Any) -> None:
        others = [self._titles[word] for word in self.ticked if self._titles[word] != item.text()]
        self._store([*others, item.text()] if item.checkState() == qt.Qt.Checked else others)
        self.show(self._titles)


class ModelList(StoredList):
    """Model folders and shipped models, in the order of adding. `guarded` makes a slot that shows what went wrong."""

    def __init__(self, area: Widget, key: str, guarded: Callable[[Callable[[], object]], Callable[..., None]]) -> None:
        super().__init__(area, key)
        self.add_folder, self.remove = qt.QPushButton(_("Add folder...")), qt.QPushButton(_("Remove"))
        self.add_shipped = {kind: qt.QPushButton(_("Add shipped {}").format(kind)) for kind in SHIPPED}
        self.add_folder.connect("clicked()", guarded(self._ask_and_add))
        self.remove.connect("clicked()", guarded(self._remove_selected))
        for kind, button in self.add_shipped.items():
            button.connect("clicked()", guarded(partial(self._add, kind)))
        for buttons in ([self.add_folder, self.remove], self.add_shipped.values()):
            line = qt.QHBoxLayout()
            for button in buttons:
                button.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
                line.addWidget(button)
            area.layout().addLayout(line)
        self._when_empty = ""

    @property
    def models(self) -> list[str]:
        """As the API takes them: the kind of a shipped model, or a folder's whole path."""
        return self._stored

    def show(self, when_empty: str) -> None:
        self._when_empty, models = when_empty, self.models
        self._fill({model: _title_of(model) for model in models})
        show_text(self.note, "" if models else when_empty)
        self.remove.enabled = bool(models)
        for kind, button in self.add_shipped.items():
            button.enabled = kind not in models

    def _ask_and_add(self) -> None:
        last = next((str(Path(model).parent) for model in reversed(self.models) if model not in SHIPPED), "")
        if name := qt.QFileDialog.getExistingDirectory(self.widget, _("Add a model's folder"), last):
            self._add(str(application.with_packages(partial(open_known_model, Path(name))).path))

    def _add(self, model: str) -> None:
        self._store([*self.models, model])
        self.show(self._when_empty)

    def _remove_selected(self) -> None:
        selected = [list(self._titles)[self.widget.row(item)] for item in self.widget.selectedItems()]
        if not selected:
            raise InputError(_("Select the model to remove first. Its folder stays as it is."))
        self._store([model for model in self.models if model not in selected])
        self.show(self._when_empty)


def _title_of(model: str) -> str:
    """A folder comes with its parent, since every combined model has one called clinical."""
    return str(_("The shipped {} model").format(model) if model in SHIPPED else Path(*Path(model).parts[-2:]))
