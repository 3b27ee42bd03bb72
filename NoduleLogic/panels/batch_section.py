"""The Batch section: the `batch` job, with the panel's own options, and opening a row's case."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from NoduleLogic.errors import InputError
from NoduleLogic.files import read_json
from NoduleLogic.imaging.findings import parse_number
from NoduleLogic.jobs.analyses import MODULES, Settings
from NoduleLogic.jobs.cohorts.tables import read_rows
from NoduleLogic.jobs.provenance import RUN_FILE
from NoduleLogic.jobs.records import FIRST_COLUMNS, TABLE_FILE
from NoduleLogic.jobs.report.page import REPORT_FILE
from NoduleLogic.jobs.running.process import Worker
from NoduleLogic.panels import views
from NoduleLogic.panels.batch_case import OpenedCase, open_batch_case, row_key
from NoduleLogic.panels.job_box import JobBox
from NoduleLogic.panels.results import fault_of
from NoduleLogic.panels.watcher import watcher
from NoduleLogic.panels.widgets import Form, fill_table, load_ui, open_in_browser, silenced
from NoduleLogic.scene.settings import SceneSettings


class BatchSection:
    def __init__(
        self,
        module: str,
        settings: Callable[[], Settings],
        summarise: Callable[[dict[str, Any], dict[str, Any]], dict[str, str]],
    ) -> None:
        self.widget, self.ui = load_ui("batch")
        self.module, self.settings, self.summarise = module, settings, summarise
        self.job = JobBox(_("Run or resume"), self.run)
        self.ui.jobArea.layout().addWidget(self.job.widget)
        self.form = Form(
            "batch", [self.ui.cohort, self.ui.output, self.ui.all_analyses, self.ui.split_pieces], self.refresh
        )
        self._rows: list[dict[str, str]] = []
        self._shown: object = None
        self.scene = SceneSettings(slicer.mrmlScene)
        self._opened: OpenedCase | None = None
        self.ui.table.connect("itemSelectionChanged()", self._select)
        self.ui.table.connect("cellDoubleClicked(int,int)", self.job.guarded(self.open_case))
        self.ui.open_case.connect("clicked()", self.job.guarded(self.open_case))
        self.ui.report.connect("clicked()", lambda: open_in_browser(self.out / REPORT_FILE))

    @property
    def out(self) -> Path:
        return Path(self.ui.output.currentPath)

    def run(self) -> None:
        if not self.ui.cohort.currentPath or not self.ui.output.currentPath:
            raise InputError(_("Choose a cohort file and a folder for the results."))
        settings = self.settings()
        words = ["batch", str(Path(self.ui.cohort.currentPath).absolute()), f"--output={self.out.absolute()}"]
        words += [f"--only={','.join(MODULES if self.ui.all_analyses.checked else settings.only)}"]
        words += [f"--model={path}" for path in settings.models]
        words += [f"--habitat-radius={settings.radius_mm}"] * (settings.radius_mm is not None)
        flags = {
            "--ignore-scope": settings.ignore_scope,
            "--habitat-features": settings.habitat_features,
            "--moran-map": settings.moran_map,
            "--habitat-stability": settings.habitat_stability,
            "--attention-map": settings.attention_map,
            "--split-pieces": self.ui.split_pieces.checked,
        }
        self.job.start_command([*words, *(flag for flag, wanted in flags.items() if wanted)], self._finished)

    def refresh(self) -> None:
        self.form.restore()
        table = self.out / TABLE_FILE
        present = bool(self.ui.output.currentPath) and table.is_file() and (self.out / RUN_FILE).is_file()
        self.ui.resultArea.visible = present
        if present and (table, table.stat().st_mtime_ns) != self._shown:
            self._shown = (table, table.stat().st_mtime_ns)
            self.job.guarded(self._fill)()
        if self._segment_on_show(self._selected_position()) not in (None, self.scene.current.selected):
            self.ui.table.clearSelection()
        self._say_if_elsewhere()

    def open_case(self) -> None:
        position = self._selected_position()
        if position is None:
            raise InputError(_("Select a row first."))
        with slicer.util.WaitCursor():
            self._opened = open_batch_case(slicer.mrmlScene, self.out, self._rows[position])
        views.show_case(self._opened.volume, self._opened.segmentation)
        self._show_nodule(position)
        with silenced(self.ui.table):
            self.ui.table.selectRow(position)
        self._say_if_elsewhere()
        self.job.say(self._opened.caveat)

    def _selected_position(self) -> int | None:
        return next((int(index.row()) for index in self.ui.table.selectionModel().selectedRows()), None)

    def _segment_on_show(self, position: int | None) -> str | None:
        """The row's segment, if its case is open and is the current one."""
        opened = self._opened
        if position is None or opened is None or self.scene.inputs != (opened.volume, opened.segmentation):
            return None
        return opened.segment_ids.get(row_key(self._rows[position]))

    def _show_nodule(self, position: int | None) -> None:
        if segment_id := self._segment_on_show(position):
            self.scene.current.selected = segment_id
            views.show_segment(*self.scene.inputs, segment_id)
        watcher().check()

    def _select(self) -> None:
        if self._segment_on_show(position := self._selected_position()):
            self._show_nodule(position)
        self._say_if_elsewhere()

    def _say_if_elsewhere(self) -> None:
        position = self._selected_position()
        self.ui.elsewhere.visible = (
            position is not None and self._segment_on_show(position) != self.scene.current.selected
        )

    def _finished(self, worker: Worker) -> str:
        self.refresh()
        return worker.result()

    def _fill(self) -> None:
        run = read_json(self.out / RUN_FILE)
        self._rows, cells, tips = [], [], []
        for row in read_rows(self.out / TABLE_FILE):
            typed = {
                k: v if k in FIRST_COLUMNS else parse_number(v) if parse_number(v) is not None else v or None
                for k, v in row.items()
            }
            case = " ".join(filter(None, [row["patient"], row.get("date")])) or row["scan"]
            names = {_("Case"): case, _("Nodule"): row["nodule"], _("Status"): fault_of(row) or row["status"]}
            self._rows.append({key: row.get(key, "") for key in ("patient", "scan", "date", "nodule", "segment_id")})
            cells.append(names | (self.summarise(typed, run) if self.module in run["settings"] else {}))
            tips.append(row["message"])
        fill_table(self.ui.table, list(cells[0]) if cells else [], [list(line.values()) for line in cells], tips=tips)
