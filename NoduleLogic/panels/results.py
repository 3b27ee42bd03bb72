"""The short table of results, with the report and the export."""

import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from NoduleLogic import optional
from NoduleLogic.errors import InputError
from NoduleLogic.files import digest
from NoduleLogic.jobs.entries import OK
from NoduleLogic.models.folder import ModelFolder
from NoduleLogic.panels import application, views
from NoduleLogic.panels.job_box import JobBox
from NoduleLogic.panels.logic import export_results
from NoduleLogic.panels.widgets import fill_table, load_ui, open_in_browser, show_text, silenced
from NoduleLogic.scene import marks, results

Record = dict[str, Any]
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
        self.ui.table.connect("itemSelectionChanged()", self._show_record)
        self.ui.table.connect("cellClicked(int,int)", self.show_in_views)
        self.ui.report.connect("clicked()", job.guarded(lambda: open_in_browser(self.write_report())))
        self.ui.export.connect("clicked()", job.guarded(self._ask_and_export))

    @property
    def record(self) -> Record | None:
        row = self.ui.table.currentRow()
        return self.results["records"][row] if self.node and row >= 0 else None

    def refresh(self, node: Any, settings: dict[str, Any], model: ModelFolder | None) -> None:
        """`settings` and `model` are the panel's present ones, to compare with those of the results."""
        self.node, self.widget.visible = node, node is not None
        if node is None:
            self._stored = ""
            return
        if node.GetAttribute(results.RESULTS) != self._stored:
            chosen = self.record["row"]["segment_id"] if self._stored and self.record else None
            self.results = results.results_of(node)
            self._stored = node.GetAttribute(results.RESULTS)
            self._fill(chosen)
        stale = results.is_stale(node)
        other_settings = any(
            self.results["settings"].get(name) != value for name, value in settings.items() if name != "explain"
        )
        used = {one["fingerprint"] for one in self.results["run"]["models"].values()}
        other_settings |= model is not None and model.summary()["fingerprint"] not in used
        warning = _("The options or the model have changed since these results. Apply again.") if other_settings else ""
        show_text(
            self.ui.stale,
            _("Out of date: a contour, finding or position has changed. Apply again.") if stale else warning,
        )
        self.ui.report.enabled = self.ui.export.enabled = not stale

    def show_in_views(self, *_: Any) -> None:
        record = self.record
        if record and "centre_lps" in record["details"]:
            views.show_nodule(
                marks.inputs_of(self.node)[0], record["details"]["centre_lps"], record["row"]["diameter_3d_mm"]
            )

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

    def _fill(self, chosen: str | None) -> None:
        rows = [record["row"] for record in self.results["records"]]
        cells = [{_("Nodule"): row["nodule"], **self.summarise(row, self.results["run"])} for row in rows]
        lines = [list(short.values()) for short in cells]
        for row, line in zip(rows, lines, strict=True):
            if row["status"] != OK:
                line[1] = row["status"]
        fill_table(self.ui.table, list(cells[0]), lines, tips=[row["message"] for row in rows])
        with silenced(self.ui.table):
            self.ui.table.selectRow(next((n for n, row in enumerate(rows) if row["segment_id"] == chosen), 0))
        self._show_record()

    def _show_record(self) -> None:
        if record := self.record:
            show_text(self.ui.message, record["row"]["message"])
            self.show_details(record)
