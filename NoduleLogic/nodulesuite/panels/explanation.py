"""Explain's table: in plain words, the features that raised and lowered a nodule's result."""

from typing import Any

import qt
from slicer.i18n import tr as _

from nodulesuite.core.display import signed
from nodulesuite.core.explanation import Explanation, largest_effects
from nodulesuite.panels import tables
from nodulesuite.panels.widgets import show_text, tooltip

BAR_WIDTH, BAR_HEIGHT = 70, 12
# Okabe and Ito's vermilion and sky blue, which stand out from a light and from a dark ground.
RAISES, LOWERS = "#d55e00", "#56b4e9"


def show_explanation(ui: Any, explanation: Explanation | None) -> None:
    """`ui` holds the widgets of the results."""
    ui.explanation.visible = explanation is not None
    if explanation is None:
        return
    start, end = explanation["base"], explanation["base"] + sum(explanation["values"].values())
    words = _("With average features, {of} would be {start:.2f}. This nodule's own take it to {end:.2f}:")
    show_text(ui.explained, words.format(of=explanation.get("of", _("the result")), start=start, end=end))
    table, effects = ui.effects, largest_effects(explanation["values"])
    tables.limit_rows(table, len(effects))
    tables.fill_rows(table, [_("Feature"), _("Effect"), ""], [[one.words, signed(one.value, 3), ""] for one in effects])
    largest = max(abs(one.value) for one in effects) or 1.0
    for row, effect in enumerate(effects):
        table.item(row, 0).setToolTip(tooltip(effect.feature))
        table.setCellWidget(row, 2, _bar(effect.value / largest))
    tables.fit(table)


def _bar(share: float) -> Any:
    """A bar from the middle: to the right for a share up to 1, and to the left for one down to -1."""
    pixmap, middle, length = qt.QPixmap(BAR_WIDTH, BAR_HEIGHT), BAR_WIDTH // 2, round(abs(share) * BAR_WIDTH / 2)
    pixmap.fill(qt.QColor(0, 0, 0, 0))
    painter = qt.QPainter(pixmap)
    start, colour = (middle, RAISES) if share > 0 else (middle - length, LOWERS)
    painter.fillRect(start, 0, max(length, 1), BAR_HEIGHT, qt.QColor(colour))
    painter.end()
    label = qt.QLabel()
    label.setPixmap(pixmap)
    return label
