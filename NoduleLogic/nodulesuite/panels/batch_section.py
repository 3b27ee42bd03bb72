"""The Batch section: the `batch` job, with the panel's own options, and opening a row's case."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import slicer
from slicer.i18n import tr as _

import nodulesuite
from nodulesuite.api.settings import Settings
from nodulesuite.cohorts.tables import read_rows
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.results import TABLE_FILE
from nodulesuite.errors import InputError
from nodulesuite.files import digest, read_json
from nodulesuite.methods.guidelines.method import BY_WORD, GUIDELINES
from nodulesuite.methods.registry import modules
from nodulesuite.panels import application, tables, views
from nodulesuite.panels.batch_case import ROW_NAMES, OpenedCase, is_edited, row_key
from nodulesuite.panels.batch_history import open_with_history
from nodulesuite.panels.batch_rows import Summariser, cells_of, models_side_by_side
from nodulesuite.panels.job_box import JobSection, summary_of
from nodulesuite.panels.listing import fault_of
from nodulesuite.panels.logic import require_own_models, was_run_with, with_guideline
from nodulesuite.panels.selection import selection
from nodulesuite.panels.watcher import watcher
from nodulesuite.panels.widgets import Form, add_notice, open_in_browser, show_text
from nodulesuite.reports.page import REPORT_FILE
from nodulesuite.running.provenance import RUN_FILE, RunRecord
from nodulesuite.scene import marks
from nodulesuite.scene.notes import Note

# On an opened segmentation: the segment of each row, by the row's digest, and whether those rows are out of date.
ROWS_TOPIC = "batch rows"
STATUS_COLUMN = 2
# The most room for the case, the nodule and the status, in heights of a line. The main result must stay in sight.
WIDTHS_IN_LINES = (6.5, 4.5, 4.5)


class BatchSection(JobSection):
    def __init__(
        self,
        module: str,
        panel_settings: Callable[[], Settings],
        panel_model: Callable[[], ModelFolder | None],
        summariser: Summariser,
        catch_up: Callable[[], None],
    ) -> None:
        super().__init__("batch", _("Run or resume"), catch_up, shows_remarks=True)
        self.module, self.panel_settings, self.summariser = module, panel_settings, summariser
        self.panel_model = panel_model
        self.other_settings = add_notice(self.ui.table)
        titles = (_("{}, for {}").format(one.title, one.applies_to) for one in BY_WORD.values())
        self.ui.guideline.addItems([_("All three, each marked with whom it is for"), *titles])
        options = [self.ui.guideline, self.ui.all_analyses, self.ui.split_pieces, self.ui.dicom]
        self.form = Form("batch", [self.ui.cohort, self.ui.output, *options], self.refresh)
        self._rows: list[dict[str, str]] = []
        self._shown: object = None
        self._stale: set[str] = set()
        self._checked: object = None
        self._compared: object = None
        tables.on_row_chosen(self.ui.table, self._select)
        self.ui.table.connect("cellDoubleClicked(int,int)", self.job.guarded(self.open_case))
        self.ui.open_case.connect("clicked()", self.job.guarded(self.open_case))
        self.ui.report.connect("clicked()", lambda: open_in_browser(self.out / REPORT_FILE))

    @property
    def out(self) -> Path:
        return Path(self.ui.output.currentPath)

    @property
    def has_row_on_show(self) -> bool:
        """Whether the reader has come to the selected nodule through its row here."""
        return self._segment_on_show(tables.selected_row(self.ui.table)) is not None

    def run(self) -> None:
        self.catch_up()
        if not self.ui.cohort.currentPath or not self.ui.output.currentPath:
            raise InputError(_("Choose a cohort file and a folder for the results."))
        settings = self.panel_settings()
        if self.ui.all_analyses.checked:
            settings = replace(settings, only=modules())
        else:
            require_own_models(settings)
        settings = self._with_guideline(settings)
        call = partial(
            nodulesuite.batch,
            cohort=Path(self.ui.cohort.currentPath).absolute(),
            output=self.out.absolute(),
            only=settings.only,
            models=settings.models,
            ignore_scope=settings.ignore_scope,
            split_pieces=self.ui.split_pieces.checked,
            dicom=self.ui.dicom.checked,
            keep_rows=False,
            **settings.options,
        )
        self.job.start(call, application.needs_of_call(call), summary_of)

    def forget_case(self) -> None:
        tables.select_row(self.ui.table, None)

    def refresh(self) -> None:
        self.form.restore()
        self.ui.guideline.visible = self.ui.guidelineLabel.visible = self._gives_categories
        table = self.out / TABLE_FILE
        present = bool(self.ui.output.currentPath) and table.is_file() and (self.out / RUN_FILE).is_file()
        self.ui.resultArea.visible = present
        if present:
            shown, stale = (table, table.stat().st_mtime_ns), self._stale_rows()
            if (shown, stale) != (self._shown, self._stale):
                kept = tables.selected_row(self.ui.table) if shown == self._shown else None
                self._shown, self._stale = shown, stale
                self.job.guarded(self._fill)()
                tables.select_row(self.ui.table, kept)
            self._say_if_settings_differ()
        if self._segment_on_show(tables.selected_row(self.ui.table)) not in (None, self.settings.current.selected):
            tables.select_row(self.ui.table, None)
        self._say_if_elsewhere()

    def open_case(self) -> None:
        position = tables.selected_row(self.ui.table)
        if position is None:
            raise InputError(_("Select a row first."))
        opened = application.with_packages(partial(self._open, self._rows[position]))
        note, opened_rows = Note(ROWS_TOPIC, opened.segmentation), opened.segment_ids
        note.set("rows", {row["digest"]: key for row in self._rows if (key := opened_rows.get(row_key(row)))})
        note.set("files_changed", opened.files_changed)
        views.show_case(opened.volume, opened.segmentation)
        self._show_nodule(position)
        tables.select_row(self.ui.table, position)
        self._say_if_elsewhere()
        self.job.say(opened.caveat)

    @property
    def _gives_categories(self) -> bool:
        return self.module == GUIDELINES.module or bool(self.ui.all_analyses.checked)

    def _with_guideline(self, settings: Settings) -> Settings:
        return with_guideline(settings, ["", *BY_WORD][self.ui.guideline.currentIndex])

    def _open(self, row: dict[str, str]) -> OpenedCase:
        with slicer.util.WaitCursor():
            return open_with_history(slicer.mrmlScene, self.out, row)

    def _stale_rows(self) -> set[str]:
        """The digests of the rows whose open case differs from what the batch analysed."""
        inputs = self.settings.inputs
        current = Note(ROWS_TOPIC, inputs[1])
        if current.get("rows") and self._checked != (inputs, watcher().edits):
            self._checked = (inputs, watcher().edits)
            current.set("stale", current.get("files_changed") or is_edited(*inputs))
        notes = (Note(ROWS_TOPIC, node) for node in marks.nodes_of(slicer.mrmlScene, marks.SEGMENTATION))
        return {key for note in notes if note.get("stale") for key in note.get("rows")}

    def _segment_on_show(self, position: int | None) -> str | None:
        """The row's segment, if its case is open and is the current one."""
        segment_ids: dict[str, str] = Note(ROWS_TOPIC, self.settings.inputs[1]).get("rows", {})
        return None if position is None else segment_ids.get(self._rows[position]["digest"])

    def _show_nodule(self, position: int | None) -> None:
        if segment_id := self._segment_on_show(position):
            selection().choose(segment_id)
        watcher().check()

    def _select(self) -> None:
        if self._segment_on_show(position := tables.selected_row(self.ui.table)):
            self._show_nodule(position)
        self._say_if_elsewhere()

    def _say_if_settings_differ(self) -> None:
        """Comparing opens the models, so it is done only when something has changed."""
        settings, model = self._with_guideline(self.panel_settings()), self.panel_model()
        compared = (self._shown, settings, model and model.summary()["fingerprint"])
        if compared == self._compared:
            return
        self._compared = compared
        run: RunRecord = read_json(self.out / RUN_FILE)
        if several := models_side_by_side(run, self.module):
            notice = _(
                "This batch applied several models side by side: {}. Apply uses only the panel's model, and so would "
                "running the batch again from here, which replaces these results."
            ).format(", ".join(naming.name for naming, _alone in several))
        elif self.module in run["settings"] and not was_run_with(run, settings):
            notice = _(
                "This batch was run with other options or another model than the panel has now, so Apply may give "
                "other numbers. Run it again to renew its rows."
            )
        else:
            notice = ""
        show_text(self.other_settings, notice)

    def _say_if_elsewhere(self) -> None:
        position = tables.selected_row(self.ui.table)
        if position is None:
            notice = ""
        elif self._segment_on_show(position) != self.settings.current.selected:
            notice = _("The views do not show the selected row's nodule. Press Open case to see it.")
        elif self._rows[position]["digest"] in self._stale:
            notice = _("Out of date: the open case is not as the batch analysed it. Apply for its present results.")
        else:
            notice = selection().notice()
        show_text(self.ui.elsewhere, notice)

    def _fill(self) -> None:
        run: RunRecord = read_json(self.out / RUN_FILE)
        self._rows, lines, tips = [], [], []
        for row in read_rows(self.out / TABLE_FILE):
            names = {key: row.get(key, "") for key in ROW_NAMES}
            self._rows.append(names | {"digest": digest(list(row.items()))})
            case = " ".join(filter(None, [row["patient"], row.get("date")])) or row["scan"]
            status = _("out of date") if self._rows[-1]["digest"] in self._stale else fault_of(row) or row["status"]
            cells = cells_of(row, run, self.module, self.summariser)
            numbers = {heading: ", ".join(filter(None, [one.text, one.note])) for heading, one in cells.items()}
            lines.append({_("Case"): case, _("Nodule"): row["nodule"], _("Status"): status, **numbers})
            tips.append(row["message"] and f"{case}, {row['nodule']}: {row['message']}")
        table = self.ui.table
        tables.fill(table, lines, tips)
        for column, width in enumerate(WIDTHS_IN_LINES):
            table.setColumnWidth(column, min(table.columnWidth(column), int(width * table.fontMetrics().height())))
        for position, row in enumerate(self._rows):
            if row["digest"] in self._stale:
                tables.mark_as_warning(table.item(position, STATUS_COLUMN))
