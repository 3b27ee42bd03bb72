"""The short table of results, with the report and the export."""

import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from NoduleLogic import optional
from NoduleLogic.errors import InputError
from NoduleLogic.files import digest
from NoduleLogic.jobs import display
from NoduleLogic.jobs.entries import FAILED, OK
from NoduleLogic.models.folder import ModelFolder
from NoduleLogic.panels import application, views
from NoduleLogic.panels.job_box import ERROR_STYLE, JobBox
from NoduleLogic.panels.logic import export_results
from NoduleLogic.panels.widgets import fill_table, load_ui, mark_as_warning, open_in_browser, show_text, silenced
from NoduleLogic.scene import marks, results, showing
from NoduleLogic.scene.choices import ScanChoices

Record = dict[str, Any]
SELECT_ROW = qt.QItemSelectionModel.ClearAndSelect | qt.QItemSelectionModel.Rows
NO_SCRIPTS = (
    '<!DOCTYPE html><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
)


class ResultsSection:
    """`summarise` gives a row's short cells by heading; `show_details` draws the rest of the chosen record."""

    def __init__(
        self,
        job: JobBox,
        summarise: Callable[[Record, dict[str, Any]], dict[str, str]],
        show_details: Callable[[Record], None],
    ) -> None:
        self.widget, self.ui = load_ui("results")
        self.job, self.summarise, self.show_details = job, summarise, show_details
        self.node: Any = None
        self.results: dict[str, Any] = {}
        self._stored = ""
        # The table and the segment whose details are drawn.
        self._drawn: tuple[Any, str] = (None, "")
        self.ui.table.connect("itemSelectionChanged()", self._select)
        self.ui.table.connect("cellClicked(int,int)", self.show_in_views)
        self.ui.report.connect("clicked()", job.guarded(lambda: open_in_browser(self.write_report())))
        self.ui.export.connect("clicked()", job.guarded(self._ask_and_export))

    @property
    def record(self) -> Record | None:
        """That of the selected nodule, which is the same in all three modules."""
        if self.node is None:
            return None
        selected = self._choices.selected
        return next((one for one in self.results["records"] if _segment_of(one) == selected), None)

    def refresh(self, node: Any, settings: dict[str, Any], model: ModelFolder | None, *, entering: bool) -> None:
        """`settings` and `model` are the panel's present ones, to compare with those of the results."""
        if node is None or node.GetAttribute(results.RESULTS) != self._stored:
            # Should the new results be unreadable, the last ones must not stay.
            self.node, self._stored, self._drawn = None, "", (None, "")
            self.widget.visible = False
            if node is None:
                return
            self.results = results.results_of(node)
            self._fill()
            self._stored = node.GetAttribute(results.RESULTS)
        self.node, self.widget.visible = node, True
        self._agree_with_views(entering=entering)
        stale = results.is_stale(node)
        other_settings = any(
            self.results["settings"].get(name) != value for name, value in settings.items() if name != "explain"
        )
        used = {one["fingerprint"] for one in self.results["run"]["models"].values()}
        other_settings |= model is not None and model.summary()["fingerprint"] not in used
        if stale:
            warning = _("Out of date: a contour, finding or position has changed. Apply again.")
        elif "outline_check" not in self.results["columns"]:
            warning = _("These results are from an earlier release, which did not check the outlines. Apply again.")
        elif other_settings:
            warning = _("The options or the model have changed since these results. Apply again.")
        else:
            warning = ""
        show_text(self.ui.stale, warning)
        self.ui.report.enabled = self.ui.export.enabled = not stale

    def show_in_views(self, *_: Any) -> None:
        if record := self.record:
            volume, segmentation = marks.inputs_of(self.node)
            if place := self._analysed_place(record):
                views.show_nodule(volume, *place)
            else:
                views.show_segment(volume, segmentation, _segment_of(record))

    def write_report(self) -> Path:
        path = Path(self._reports.name, f"report-{digest(self._stored)[:8]}.html")
        # The page comes out of the scene, which may be a stranger's.
        path.write_text(NO_SCRIPTS + self.results["report"], encoding="utf-8")
        return path

    def export(self, path: Path) -> None:
        if path.suffix.lower() not in (".csv", ".xlsx"):
            raise InputError(_("End the file's name in .csv or .xlsx."))
        if path.suffix.lower() == ".xlsx":
            application.install([name for name in optional.missing("core") if name.startswith("openpyxl")])
        export_results(self.node, path)
        self.job.say(_("Saved {}").format(path))

    @cached_property
    def _reports(self) -> "tempfile.TemporaryDirectory[str]":
        """Private to this user, and removed when Slicer ends."""
        return tempfile.TemporaryDirectory(prefix="nodulesuite-")

    def _ask_and_export(self) -> None:
        name = qt.QFileDialog.getSaveFileName(
            self.widget, _("Export the full table"), "nodules.csv", "CSV (*.csv);;Excel (*.xlsx)"
        )
        if name:
            self.export(Path(name))

    @property
    def _choices(self) -> ScanChoices:
        return ScanChoices(marks.inputs_of(self.node)[0])

    def _analysed_place(self, record: Record) -> tuple[list[float], float] | None:
        if "centre_lps" not in record["details"] or results.is_stale(self.node):
            return None
        return record["details"]["centre_lps"], record["row"]["diameter_3d_mm"]

    def _agree_with_views(self, *, entering: bool) -> None:
        """If the reader has moved the views to another nodule, select it; else bring the selected one into view."""
        shares = {
            _segment_of(one): showing.share_of_views(slicer.mrmlScene, *place)
            for one in self.results["records"]
            if (place := self._analysed_place(one))
        }
        selected, best = self._choices.selected, max(shares, key=shares.__getitem__, default="")
        # After a change of CT or of selection, the views' position says nothing about what the reader wants.
        settled = self._drawn == (self.node, selected)
        if self.record is None:
            selected = best if shares.get(best) == 1 else _segment_of(self.results["records"][0])
        # Another module moves the views for its own reasons, so after one only a jump to a nodule counts.
        elif settled and selected in shares and shares[best] > shares[selected] and (shares[best] == 1 or not entering):
            selected = best
        self._choices.selected = selected
        if (entering or not settled) and shares.get(selected) != 1:
            self.show_in_views()
        self._show_record()

    def _fill(self) -> None:
        rows = [record["row"] for record in self.results["records"]]
        cells = [{_("Nodule"): row["nodule"], **self.summarise(row, self.results["run"])} for row in rows]
        lines = [list(short.values()) for short in cells]
        for row, line in zip(rows, lines, strict=True):
            line[1] = fault_of(row) or line[1]
        # Exports and reports carry this id in place of the CT's name.
        self.ui.section.text = _("Results for {}").format(rows[0]["scan"][:40].replace("&", "&&"))
        fill_table(self.ui.table, list(cells[0]), lines, tips=[row["message"] for row in rows])
        for position, row in enumerate(rows):
            if fault_of(row):
                mark_as_warning(self.ui.table.item(position, 1))

    def _select(self) -> None:
        if self.node is None:
            return
        if rows := self.ui.table.selectionModel().selectedRows():
            self._choices.selected = _segment_of(self.results["records"][rows[0].row()])
        self.show_in_views()
        self._show_record()

    def _show_record(self) -> None:
        record, table = self.record, self.ui.table
        if record is None:
            return
        position = self.results["records"].index(record)
        if [index.row() for index in table.selectionModel().selectedRows()] != [position]:
            with silenced(table):
                table.setCurrentCell(position, 0, SELECT_ROW)
        if self._drawn != (self.node, _segment_of(record)):
            self._drawn = (self.node, _segment_of(record))
            row = record["row"]
            faulty = bool(display.outline_fault(row))
            show_text(self.ui.title, row["nodule"])
            show_text(self.ui.message, row["message"])
            self.ui.message.styleSheet = ERROR_STYLE if faulty or row["status"] == FAILED else ""
            self.ui.correct.visible = faulty
            self.show_details(record)


def fault_of(row: Record) -> str:
    """In two or three words, why a row lacks its results; empty if nothing is wrong with it."""
    return display.outline_fault(row) if row["status"] == OK else str(row["status"])


def _segment_of(record: Record) -> str:
    return str(record["row"]["segment_id"])
