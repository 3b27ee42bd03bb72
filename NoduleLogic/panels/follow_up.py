"""NoduleRisk's Follow-up section: pairing with an earlier scan, and correcting a pair."""

import datetime
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from NoduleLogic.jobs import display
from NoduleLogic.jobs.running.process import Worker
from NoduleLogic.panels import application
from NoduleLogic.panels.job_box import JobBox
from NoduleLogic.panels.logic import NodeFollowUp, export_results
from NoduleLogic.panels.watcher import watcher
from NoduleLogic.panels.widgets import Choice, Form, fill_table, fit_table, load_ui, show_text, silenced
from NoduleLogic.scene import marks, results
from NoduleLogic.scene.reading import get_finding
from NoduleLogic.scene.settings import SceneSettings


class FollowUpSection:
    def __init__(self) -> None:
        self.widget, self.ui = load_ui("follow_up")
        self.settings = SceneSettings(slicer.mrmlScene)
        self.job = JobBox(_("Compare"), self.compare)
        self.ui.jobArea.layout().addWidget(self.job.widget)
        self.form = Form("follow-up", [self.ui.interval_days], self.refresh)
        self.node: Any = None
        self._stored = ""
        for selector, role in zip((self.ui.volume, self.ui.segmentation), marks.EARLIER_ROLES, strict=True):
            selector.setMRMLScene(slicer.mrmlScene)
            selector.connect("currentNodeChanged(vtkMRMLNode*)", partial(self._choose, role))
        self.ui.export.connect("clicked()", self.job.guarded(self._export))

    @property
    def earlier(self) -> tuple[Any, ...]:
        return marks.earlier_of(self.settings.node)

    @property
    def interval_days(self) -> float | None:
        """The one typed, else that between the two volumes' dates."""
        dates = [get_finding(node, "date") if node else "" for node in (self.settings.inputs[0], self.earlier[0])]
        if self.ui.interval_days.value or not all(dates):
            return self.ui.interval_days.value or None
        return (datetime.date.fromisoformat(dates[0]) - datetime.date.fromisoformat(dates[1])).days

    def refresh(self) -> None:
        self.form.restore()
        with silenced(self.ui.volume, self.ui.segmentation):
            self.ui.volume.setCurrentNode(self.earlier[0])
            self.ui.segmentation.setCurrentNode(self.earlier[1])
        table = marks.find_table(slicer.mrmlScene, marks.FOLLOW_UP, *self.settings.inputs)
        self.node = table if table and marks.earlier_of(table) == self.earlier else None
        self.ui.resultArea.visible = self.node is not None
        if self.node:
            stored = results.results_of(self.node)
            stale = results.is_stale(self.node) or stored["interval_days"] != self.interval_days
            show_text(self.ui.stale, _("Out of date: a contour or the interval has changed. Compare again.") * stale)
            self.ui.export.enabled = not stale
            if self.node.GetAttribute(results.RESULTS) != self._stored:
                self._stored = self.node.GetAttribute(results.RESULTS)
                self._fill([record["row"] for record in stored["records"]])

    def compare(self, corrections: dict[str, str] | None = None) -> None:
        """The reader's earlier corrections stay, as far as their segments still exist."""
        given = results.results_of(self.node)["given"] if self.node else {}
        given = {key: other for key, other in given.items() if not other or other not in (corrections or {}).values()}
        with slicer.util.WaitCursor():
            job = NodeFollowUp(self.settings.inputs, self.earlier, self.interval_days, given | (corrections or {}))
        application.ensure_packages(["core"], radiomics=False)

        def finished(worker: Worker) -> str:
            self._stored = ""
            try:
                job.publish(worker)
            finally:
                watcher().check()
            return ""

        self.job.start(lambda worker: job.start(application.worker_python(), worker), finished)

    def _fill(self, rows: list[dict[str, Any]]) -> None:
        cells = [display.change(row) for row in rows]
        fill_table(
            self.ui.table,
            list(cells[0]) if cells else [],
            [list(one.values()) for one in cells],
            tips=[row["note"] for row in rows],
        )
        partners = {row["earlier_segment_id"]: row["earlier_nodule"] for row in rows if row.get("earlier_segment_id")}
        for position, row in enumerate(rows):
            if row.get("segment_id"):
                combo, keys = Choice(), ["", *partners]
                combo.addItems([_("none"), *partners.values()])
                combo.currentIndex = keys.index(row.get("earlier_segment_id", ""))
                combo.connect("activated(int)", partial(self._correct, row["segment_id"], keys))
                self.ui.table.setCellWidget(position, 1, combo)
        fit_table(self.ui.table)
        show_text(self.ui.notes, "\n".join(dict.fromkeys(row["note"] for row in rows if row["note"])))

    def _correct(self, segment_id: str, keys: list[str], index: int) -> None:
        # If the comparison is cancelled or refused, the next refresh puts the list back.
        self._stored = ""
        self.job.guarded(lambda: self.compare({segment_id: keys[index]}))()

    def _choose(self, role: str, node: Any) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self.settings.node.SetNodeReferenceID(role, node.GetID() if node else None)
            self.refresh()

    def _export(self) -> None:
        if name := qt.QFileDialog.getSaveFileName(
            self.widget, _("Export the follow-up"), "follow_up.csv", "CSV (*.csv)"
        ):
            export_results(self.node, Path(name))
