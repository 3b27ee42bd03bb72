"""Filling a table widget, and keeping its one selected row."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import qt

from nodulesuite.panels.widgets import WARNING_COLOUR, silenced, tooltip

MAX_COLUMN_WIDTH, MAX_ROWS = 170, 10
# The room round a cell's text, and that of a tick box or an icon.
PADDING, ICON_WIDTH = 8, 20
# A longer word may be cut short, so that one name cannot push the numbers out of the panel.
MAX_WORD_WIDTH = 95
# A cell that has several lines already grows tall if they wrap. So many of them stay whole, or fewer if room is short.
WHOLE_LINES = (None, 1, 0)


def fill(table: Any, lines: Sequence[Mapping[str, str]], tips: Sequence[str] = ()) -> None:
    """Each line holds its cells by heading. A line's tip takes the place of its cells' own texts as their tooltip."""
    header = list(dict.fromkeys(heading for line in lines for heading in line))
    fill_rows(table, header, [[line.get(heading, "") for heading in header] for line in lines], tips)


def fill_rows(table: Any, header: Sequence[str], rows: Sequence[Sequence[str]], tips: Sequence[str] = ()) -> None:
    with silenced(table):
        table.clear()
        table.setColumnCount(len(header))
        table.setRowCount(len(rows))
        table.setHorizontalHeaderLabels(list(header))
        for column, title in enumerate(header):
            table.horizontalHeaderItem(column).setData(qt.Qt.UserRole, title)
        for row, cells in enumerate(rows):
            for column, text in enumerate(cells):
                item = qt.QTableWidgetItem(text)
                item.setToolTip(tooltip(tips[row] if tips and tips[row] else text))
                table.setItem(row, column, item)
    fit(table)


def fit(table: Any) -> None:
    """Make the table as tall as its rows, so that the panel scrolls as one.

    A table with `wordWrap` also keeps to the panel's width, then and whenever that changes.
    """
    header, row_height = table.horizontalHeader(), table.fontMetrics().height() + PADDING
    table.verticalHeader().setMinimumSectionSize(row_height)
    table.verticalHeader().setDefaultSectionSize(row_height)
    table.verticalHeader().hide()
    header.setDefaultAlignment(qt.Qt.AlignLeft | qt.Qt.AlignVCenter)
    if table.wordWrap:
        if table.property("fittedWidth") is None:
            header.connect("geometriesChanged()", lambda: _refit(table))
        _fit_to_panel(table)
    else:
        header.setStretchLastSection(False)
        table.resizeColumnsToContents()
        for column in range(table.columnCount):
            table.setColumnWidth(column, min(table.columnWidth(column), MAX_COLUMN_WIDTH))
        header.setStretchLastSection(True)
    rows = range(min(table.rowCount, _row_limit(table)))
    scrolls = not table.wordWrap or header.length() > _room(table)
    bar = table.horizontalScrollBar().sizeHint.height() if scrolls else 0
    table.setFixedHeight(sum(map(table.rowHeight, rows)) + header.sizeHint.height() + bar + 2 * table.frameWidth)


def limit_rows(table: Any, rows: int) -> None:
    """With more rows than this, the table scrolls."""
    if rows != _row_limit(table):
        table.setProperty("rowLimit", rows)
        fit(table)


def _row_limit(table: Any) -> int:
    return int(table.property("rowLimit") or MAX_ROWS)


def _room(table: Any) -> int:
    bar = table.verticalScrollBar().sizeHint.width() if table.rowCount > _row_limit(table) else 0
    return int(table.width - 2 * table.frameWidth - bar)


def _refit(table: Any) -> None:
    if table.width != table.property("fittedWidth"):
        fit(table)


def _fit_to_panel(table: Any) -> None:
    """Each column gets the width of its longest word, and a share of what is left. The first gets any surplus."""
    table.setProperty("fittedWidth", table.width)
    for whole_lines in WHOLE_LINES:
        limits = [_width_limits(table, column, whole_lines) for column in range(table.columnCount)]
        narrowest = [least if column else min(least, MAX_WORD_WIDTH) for column, (least, _) in enumerate(limits)]
        if whole_lines is not None:
            limits = [(least, most) for least, (_, most) in zip(narrowest, limits, strict=True)]
        if sum(narrowest) <= _room(table):
            break
    spare, wanted = _room(table) - sum(least for least, _ in limits), sum(most - least for least, most in limits)
    share = min(max(spare / wanted, 0), 1) if wanted else 0
    widths = [least + int(share * (most - least)) for least, most in limits]
    for column, width in enumerate(widths):
        table.setColumnWidth(
            column, width if column else max(_room(table) - sum(widths[1:]), min(width, MAX_WORD_WIDTH))
        )
        _wrap_heading(table, column)
    table.resizeRowsToContents()


def _width_limits(table: Any, column: int, whole_lines: int | None) -> tuple[int, int]:
    """The width that the column needs with its text wrapped, and without."""
    title = _title_of(table, column)
    least = max(_heading_width(table, word) for word in _words_of(title))
    most = _heading_width(table, title)
    for row in range(table.rowCount):
        item, widget = table.item(row, column), table.cellWidget(row, column)
        if widget:
            width = widget.sizeHint.width() + 1
            least = max(least, width if widget.inherits("QLabel") else min(width, MAX_WORD_WIDTH + ICON_WIDTH))
            most = max(most, width)
        elif item:
            has_tick, has_icon = item.data(qt.Qt.CheckStateRole) is not None, not item.icon().isNull()
            margin = PADDING + ICON_WIDTH * (has_tick + has_icon)
            metrics = qt.QFontMetrics(item.data(qt.Qt.FontRole) or table.font)
            lines = item.text().split("\n")
            whole = lines[:whole_lines] if len(lines) > 1 else []
            parts = [*whole, *_words_of(item.text())]
            least = max(least, margin + min(max(map(metrics.width, parts)), MAX_WORD_WIDTH))
            most = max(most, margin + max(map(metrics.width, lines)))
    return least, max(least, most)


def _words_of(text: str) -> list[str]:
    """The parts between which a line may break."""
    return re.split(r"\s+|(?<=[a-z]-)", text)


def _title_of(table: Any, column: int) -> str:
    return str(table.horizontalHeaderItem(column).data(qt.Qt.UserRole))


def _heading_width(table: Any, text: str) -> int:
    font = table.horizontalHeader().font
    # The heading of a selected column is bold.
    font.setBold(font.bold() or table.horizontalHeader().highlightSections)
    return int(qt.QFontMetrics(font).width(text) + PADDING)


def _wrap_heading(table: Any, column: int) -> None:
    """Qt's headings do not grow taller for wrapped text, but do for a line break."""
    lines = [""]
    for word in re.split(r"(?<=[ -])", _title_of(table, column)):
        if lines[-1] and _heading_width(table, (lines[-1] + word).strip()) > table.columnWidth(column):
            lines.append("")
        lines[-1] += word
    table.horizontalHeaderItem(column).setText("\n".join(line.strip() for line in lines))


def make_bold(table: Any, row: int) -> None:
    font = table.font
    font.setBold(True)
    for column in range(table.columnCount):
        table.item(row, column).setFont(font)


def mark_as_warning(item: Any) -> None:
    item.setBackground(qt.QBrush(qt.QColor(WARNING_COLOUR)))
    item.setForeground(qt.QBrush(qt.QColor("black")))


def on_row_chosen(table: Any, slot: Callable[[], None]) -> None:
    """Call the slot when the reader changes the selection, and when they click the selected row again."""
    table.connect("itemSelectionChanged()", slot)
    table.connect("cellClicked(int,int)", lambda *_: slot())


def selected_row(table: Any) -> int | None:
    return next((int(index.row()) for index in table.selectionModel().selectedRows()), None)


def select_row(table: Any, row: int | None) -> None:
    """Select the row, or none, without telling the table's slots."""
    with silenced(table):
        if row is None:
            table.clearSelection()
        elif row != selected_row(table):
            table.setCurrentCell(row, 0, qt.QItemSelectionModel.ClearAndSelect | qt.QItemSelectionModel.Rows)
