"""NoduleHabitat's Over time section: the selected nodule on the scans that the reader ticks as this patient's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from nodulesuite.api.results import ScanResults
from nodulesuite.core.columns import shown
from nodulesuite.core.display import MISSING, volume
from nodulesuite.methods.habitat.columns import habitat_lines, probability_columns
from nodulesuite.panels import series, tables
from nodulesuite.panels.job_box import JobSection
from nodulesuite.panels.logic import NodeComparison
from nodulesuite.panels.watcher import watcher
from nodulesuite.panels.widgets import fill_buttons, show_text, silenced
from nodulesuite.scene.choices import ScanChoices
from nodulesuite.scene.pairing import Pairing


class OverTimeSection(JobSection):
    """No other scan is ticked at first, since a scene may hold several patients."""

    def __init__(self, catch_up: Callable[[], None]) -> None:
        super().__init__("over_time", _("Match nodules"), catch_up)
        self._choices = ScanChoices(None)
        self._scans: list[ScanChoices] = []
        self._shown: object = None
        self.ui.scans.connect("itemChanged(QTableWidgetItem*)", self._tick)

    def refresh(self) -> None:
        self._choices = current = self.settings.current
        self._scans, ticked = series.analysed_scans(slicer.mrmlScene), [current.volume, *current.series]
        lines = [[scan.volume.GetName(), str(scan.date or _("none given"))] for scan in self._scans]
        points = series.points_of(current)
        self.job.widget.visible = bool(self.job.worker or series.unmatched(current) or self.job.ui.message.text)
        contents = [lines, [scan.volume for scan in self._scans], ticked, points]
        if contents != self._shown:
            self._shown = contents
            self._show_scans(lines, ticked)
            self._show_points(points)

    def run(self) -> None:
        """Compare the current scan with each ticked one for which that is still to do."""
        self.catch_up()
        if pairings := series.unmatched(self.settings.current):
            self._compare(pairings[0], {})

    def _compare(self, pairing: Pairing, corrections: dict[str, str]) -> None:
        with slicer.util.WaitCursor():
            comparison = NodeComparison(pairing, None, corrections)

        def finished(found: ScanResults) -> None:
            comparison.keep_pairs(found)
            self.run()

        self.job.start(comparison.call, comparison.needs, finished, comparison.worker)
        self.job.widget.visible = True

    def _show_scans(self, lines: list[list[str]], ticked: list[Any]) -> None:
        table = self.ui.scans
        tables.fill_rows(table, [_("Scan"), _("Date")], lines)
        with silenced(table):
            for row, scan in enumerate(self._scans):
                table.item(row, 0).setCheckState(qt.Qt.Checked if scan.volume in ticked else qt.Qt.Unchecked)
                if scan.volume is self._choices.volume:
                    table.item(row, 0).setFlags(qt.Qt.NoItemFlags)
        tables.fit(table)

    def _show_points(self, points: list[series.Point]) -> None:
        tables.fill(self.ui.points, [_cells(point) for point in points])
        self.ui.points.visible = bool(points)
        own = (point.nodule for point in points if point.volume is self._choices.volume)
        show_text(self.ui.title, next(own, ""))
        show_text(self.ui.notes, "\n".join(f"{point.scan}: {point.note}" for point in points if point.note))
        question = _("Confirm: the same nodule on {}")
        asked = [point for point in points if point.unconfirmed]
        buttons = [(question.format(point.scan), self.job.guarded(partial(self._confirm, point))) for point in asked]
        fill_buttons(self.ui.confirmArea, buttons)

    def _confirm(self, point: series.Point) -> None:
        self.catch_up()
        self._compare(Pairing.between(self._choices.nodes, ScanChoices(point.volume).nodes), point.unconfirmed)

    def _tick(self, item: Any) -> None:
        self._choices.tick_in_series(self._scans[item.row()].volume, item.checkState() == qt.Qt.Checked)
        # The table cannot be filled again while it reports a change in one of its items.
        qt.QTimer.singleShot(0, watcher().check if self.job.worker else self.job.guarded(self.run))


def _cells(point: series.Point) -> dict[str, str]:
    cells = {_("Scan"): point.scan, _("Nodule"): point.nodule or MISSING, _("mm³"): volume(point.row)}
    if not point.row:
        return cells
    # As in the list of nodules, the two small habitats give way to a model's results.
    lines = habitat_lines(point.row)[:2] if point.model else habitat_lines(point.row)
    shares = {line.name: line.share for line in lines}
    return cells | shares | shown(probability_columns(point.model), point.row)
