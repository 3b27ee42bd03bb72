"""The list of nodules: one row for each segment, with or without results."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from nodulesuite.panels import listing, tables
from nodulesuite.panels.listing import ListCell, ListedNodule
from nodulesuite.panels.selection import selection
from nodulesuite.panels.widgets import WARNING_COLOUR, silenced, swatch

NEXT_KEY, PREVIOUS_KEY = "Ctrl+Down", "Ctrl+Up"
MIN_ROWS, MAX_ROWS = 3, 12
LEAVE_CHECK_MILLISECONDS = 300


class NoduleList:
    """`tick` is told of each segment that the reader ticks or unticks."""

    def __init__(self, table: Any, tick: Callable[[str, bool], None]) -> None:
        self.table, self.tick = table, tick
        # The rows as they stand in the table.
        self.rows: list[ListedNodule] = []
        self._given: Sequence[ListedNodule] = []
        self._headings: list[str] = []
        self._stale = False
        # The column that the reader sorts by, and whether they have reversed it.
        self._sorting: tuple[int, bool] | None = None
        # After a tick the rows keep this order until the mouse leaves, or a second click would tick another nodule.
        self._held: list[str] = []
        self._leave_timer = qt.QTimer(table)
        self._leave_timer.connect("timeout()", self._release_if_left)
        tables.on_row_chosen(table, self._select)
        table.connect("itemChanged(QTableWidgetItem*)", self._on_tick)
        # Names differ at their ends, as in Segment_1 and Segment_2.
        table.textElideMode = qt.Qt.ElideMiddle
        header = table.horizontalHeader()
        header.highlightSections = False
        header.toolTip = _("Click a heading to sort by it. A third click puts the most worrying nodule first again.")
        header.connect("sectionClicked(int)", self._sort)
        # These work wherever in the window the keyboard's focus is, for as long as the list can be seen.
        for key, step in ((NEXT_KEY, 1), (PREVIOUS_KEY, -1)):
            qt.QShortcut(qt.QKeySequence(key), table).connect("activated()", partial(self._step, step))

    @property
    def most_worrying(self) -> str:
        """Its segment's id, however the list is sorted."""
        return self._given[0].segment_id

    def show(self, nodules: Sequence[ListedNodule], *, stale: bool) -> None:
        """`nodules` come with the most worrying first. With `stale`, their numbers are marked as out of date."""
        if (nodules, stale) != (self._given, self._stale):
            self._given, self._stale = nodules, stale
            self._fill()
        self.table.visible = bool(nodules)

    def show_selection(self, segment_id: str) -> None:
        tables.select_row(self.table, self.position_of(segment_id))

    def position_of(self, segment_id: str) -> int | None:
        return next((n for n, row in enumerate(self.rows) if row.segment_id == segment_id), None)

    def forget_sorting(self) -> None:
        self._sorting, self._held = None, []
        self._fill()

    def limit_height(self, pixels: int) -> None:
        """Scroll within the list if it would be taller than this."""
        row_height = 2 * self.table.fontMetrics().lineSpacing() + tables.PADDING
        tables.limit_rows(self.table, min(max(pixels // row_height - 1, MIN_ROWS), MAX_ROWS))

    def _fill(self) -> None:
        table, headings = self.table, list(dict.fromkeys(heading for one in self._given for heading in one.cells))
        if headings != self._headings:
            self._headings, self._sorting = headings, None
        self.rows, scrolled = self._in_order(), table.verticalScrollBar().value
        lines = [[ListCell(row.name, row.note), *self._cells(row)] for row in self.rows]
        texts = [[_lines_of(cell) for cell in line] for line in lines]
        tables.fill_rows(table, [_("Nodule"), *headings], texts, [row.message for row in self.rows])
        with silenced(table):
            for position, (row, line) in enumerate(zip(self.rows, lines, strict=True)):
                table.item(position, 0).setIcon(swatch(row.colour))
                table.item(position, 0).setCheckState(qt.Qt.Checked if row.ticked else qt.Qt.Unchecked)
                for column, cell in enumerate(line[1:], 1):
                    self._style(position, column, cell, is_fault=column == 1 and bool(row.fault))
        self._show_sorting()
        tables.fit(table)
        table.verticalScrollBar().value = scrolled

    def _cells(self, row: ListedNodule) -> list[ListCell]:
        cells = [row.cells.get(heading, ListCell("")) for heading in self._headings]
        if not cells:
            return []
        if not row.cells:
            cells[0] = ListCell(_("no results yet") if row.ticked else _("left out"))
        elif self._stale:
            cells[0] = ListCell(row.fault or cells[0].text, _("out of date"))
        elif row.fault:
            cells[0] = ListCell(row.fault)
        return cells

    def _style(self, position: int, column: int, cell: ListCell, *, is_fault: bool) -> None:
        if self._stale:
            font = self.table.font
            font.setStrikeOut(column > 1)
            font.setItalic(True)
            self.table.item(position, column).setFont(font)
        elif is_fault:
            self.table.setCellWidget(position, column, _warning(cell))
        elif cell.is_bold:
            font = self.table.font
            font.setBold(True)
            self.table.item(position, column).setFont(font)

    def _in_order(self) -> list[ListedNodule]:
        """Names begin in the order of the alphabet, and numbers with the highest."""
        if self._held:
            return listing.in_order_of(self._given, self._held)
        if self._sorting is None:
            return list(self._given)
        column, is_reversed = self._sorting
        if column == 0:
            return listing.sorted_by_name(self._given, descending=is_reversed)
        return listing.sorted_by_column(self._given, self._headings[column - 1], descending=not is_reversed)

    def _show_sorting(self) -> None:
        header = self.table.horizontalHeader()
        header.setSortIndicatorShown(self._sorting is not None)
        if self._sorting:
            column, is_reversed = self._sorting
            descending = is_reversed if column == 0 else not is_reversed
            header.setSortIndicator(column, qt.Qt.DescendingOrder if descending else qt.Qt.AscendingOrder)

    def _sort(self, column: int) -> None:
        self._held = []
        if self._sorting == (column, True):
            self._sorting = None
        else:
            self._sorting = (column, self._sorting == (column, False))
        self._fill()
        self.show_selection(selection().segment_id)

    def _select(self) -> None:
        if (position := tables.selected_row(self.table)) is not None:
            selection().choose(self.rows[position].segment_id)

    def _step(self, step: int) -> None:
        position = self.position_of(selection().segment_id)
        selection().choose(self.rows[0 if position is None else (position + step) % len(self.rows)].segment_id)

    def _release_if_left(self) -> None:
        if not self.table.underMouse():
            self._leave_timer.stop()
            self._held, selected = [], tables.selected_row(self.table)
            segment_id = "" if selected is None else self.rows[selected].segment_id
            self._fill()
            self.show_selection(segment_id)

    def _on_tick(self, item: Any) -> None:
        if self.table.underMouse():
            self._held = [row.segment_id for row in self.rows]
            self._leave_timer.start(LEAVE_CHECK_MILLISECONDS)
        self.tick(self.rows[item.row()].segment_id, item.checkState() == qt.Qt.Checked)


def _lines_of(cell: ListCell) -> str:
    return f"{cell.text}\n{cell.note}" if cell.note else cell.text


def _warning(cell: ListCell) -> Any:
    """A label over the cell, since the colour of the selected row would hide a cell's own."""
    label = qt.QLabel(f"! {_lines_of(cell)}")
    label.textFormat = qt.Qt.PlainText
    label.styleSheet = f"background: {WARNING_COLOUR}; color: black; padding: 0 3px;"
    label.setAttribute(qt.Qt.WA_TransparentForMouseEvents)
    return label
