"""NoduleHabitat's Over time section: one nodule across the scans that the reader ticks."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from NoduleLogic.files import digest
from NoduleLogic.jobs import display
from NoduleLogic.panels.widgets import fill_table, fit_table, load_ui, show_text, silenced
from NoduleLogic.scene import marks, results
from NoduleLogic.scene.reading import get_finding


class OverTimeSection:
    """Nothing is ticked at first, since a scene may hold several patients with the same segment names."""

    def __init__(self) -> None:
        self.widget, self.ui = load_ui("over_time")
        self._tables: list[Any] = []
        self._name = ""
        self.ui.scans.connect("itemChanged(QTableWidgetItem*)", self._tick)

    def refresh(self, name: str) -> None:
        """`name` is that of the nodule selected in the results."""
        self._name = name
        tables = [
            t
            for t in marks.result_tables(slicer.mrmlScene)
            if t.GetAttribute(marks.MODULE) == "habitat" and all(marks.inputs_of(t))
        ]
        self._tables = sorted(tables, key=_date)
        fill_table(
            self.ui.scans,
            [_("Scan"), _("Date")],
            [[marks.inputs_of(t)[0].GetName(), _date(t) or _("none given")] for t in self._tables],
        )
        with silenced(self.ui.scans):
            for row, table in enumerate(self._tables):
                self.ui.scans.item(row, 0).setCheckState(
                    qt.Qt.Checked if table.GetAttribute(marks.OVER_TIME) else qt.Qt.Unchecked
                )
        fit_table(self.ui.scans)
        self._show_points()

    def _tick(self, item: Any) -> None:
        self._tables[item.row()].SetAttribute(marks.OVER_TIME, "1" if item.checkState() == qt.Qt.Checked else None)
        self._show_points()

    def _show_points(self) -> None:
        ticked = [table for table in self._tables if table.GetAttribute(marks.OVER_TIME)]
        runs = [results.results_of(table)["run"] for table in ticked]
        mixed = len({digest(run["settings"]["habitat"]["radius_mm"], run["models"]) for run in runs}) > 1
        points = [] if mixed else [_point(table, self._name) for table in ticked]
        header = list(dict.fromkeys(heading for point in points for heading in point))
        fill_table(self.ui.points, header, [[point.get(heading, "") for heading in header] for point in points])
        self.ui.points.visible = bool(points and self._name)
        show_text(
            self.ui.title,
            _("These scans had different radii or models. Apply to each again.")
            if mixed
            else self._name * bool(points),
        )


def _date(table: Any) -> str:
    return get_finding(marks.inputs_of(table)[0], "date")


def _point(table: Any, name: str) -> dict[str, str]:
    stored, volume = results.results_of(table), _("mm³")
    rows = [record["row"] for record in stored["records"] if record["row"]["nodule"] == name]
    point = {_("Scan"): _date(table) or marks.inputs_of(table)[0].GetName()}
    if results.is_stale(table) or len(rows) != 1:
        return point | {volume: _("out of date") if results.is_stale(table) else _("{} of this name").format(len(rows))}
    shares = {habitat: share for _number, habitat, share, *_rest in display.habitats(rows[0])}
    return point | {
        volume: display.number(rows[0].get("volume_mm3")),
        **shares,
        **display.class_probabilities(rows[0], stored["run"]),
    }
