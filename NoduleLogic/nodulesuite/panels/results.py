"""The selected nodule's results, with the export of the table."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from nodulesuite.api.settings import Settings
from nodulesuite.core.display import ShownRow, outline_fault
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.results import NoduleResult
from nodulesuite.core.segments import FAILED
from nodulesuite.errors import InputError
from nodulesuite.panels import application
from nodulesuite.panels.calliper_view import ARE_HIDDEN
from nodulesuite.panels.job_box import ERROR_STYLE, JobBox
from nodulesuite.panels.logic import export_results, have_settings_changed
from nodulesuite.panels.selection import selection
from nodulesuite.panels.watcher import watcher
from nodulesuite.panels.widgets import add_notice, load_ui, show_text
from nodulesuite.scene import marks, results
from nodulesuite.scene.choices import ScanChoices
from nodulesuite.scene.dicom_source import untaken_header
from nodulesuite.scene.reading import findings_of
from nodulesuite.scene.stored import RESULTS, StoredAnalysis, analysis_of


class ResultsSection:
    """`show_details` draws the module's own part of the selected nodule's results."""

    # The results of `node`. They are read only while there is one.
    stored: StoredAnalysis

    def __init__(self, job: JobBox, show_details: Callable[[NoduleResult], None]) -> None:
        self.widget, self.ui = load_ui("results")
        self.job, self.show_details = job, show_details
        self.node: Any = None
        self._encoded = ""
        # Whether the results were made with another model, or other options, than the panel has now.
        self._is_superseded = False
        # The table and the segment whose details are drawn.
        self._drawn: tuple[Any, str] = (None, "")
        self.notice = add_notice(self.ui.stale)
        self.ui.measurements.connect("clicked()", job.guarded(self._toggle_measurements))
        self.ui.export.connect("clicked()", job.guarded(self._ask_and_export))

    @property
    def rows(self) -> dict[str, ShownRow]:
        """The rows of the results, by segment id."""
        return {str(row["segment_id"]): row for row in self.stored.rows} if self.node else {}

    @property
    def is_stale(self) -> bool:
        """Whether Apply could give other numbers, since the inputs, the model or the options have changed."""
        return self.node is not None and (results.is_stale(self.node) or self._is_superseded)

    @property
    def nodule(self) -> NoduleResult | None:
        """The results of the selected nodule, which is the same in all three modules."""
        return None if self.node is None else self.stored.find(self._choices.selected)

    def refresh(
        self,
        node: Any,
        settings: Settings,
        model: ModelFolder | None,
        *,
        has_rejected_entry: bool,
        will_be_renewed: Callable[[], bool],
    ) -> None:
        """`settings` and `model` are the panel's present ones, to compare with those of the results."""
        if node is None or node.GetAttribute(RESULTS) != self._encoded:
            # Should the new results be unreadable, the last ones must not stay.
            self.node, self._encoded, self._drawn = None, "", (None, "")
            self.widget.visible = False
            if node is None:
                return
            self.stored = analysis_of(node)
            # A volume's name may be the patient's, so an id takes its place.
            show_text(self.ui.scan, _("The report and the export call this CT {}.").format(self.stored.rows[0]["scan"]))
            self._encoded = node.GetAttribute(RESULTS)
        self.node, self.widget.visible = node, True
        stale = results.is_stale(node)
        used = {one["fingerprint"] for one in self.stored.run["models"].values()}
        is_other_model = model is not None and model.summary()["fingerprint"] not in used
        self._is_superseded = is_other_model or have_settings_changed(self.stored, settings)
        if stale and has_rejected_entry:
            warning = _("Out of date: an entry cannot be understood. Correct or clear the orange field.")
        elif stale and (self.job.worker or will_be_renewed()):
            warning = _("Out of date: a contour, finding, position or follow-up has changed. Updating...")
        elif stale:
            warning = _("Out of date: a contour, finding, position or follow-up has changed. Apply again.")
        elif "outline_check" not in self.stored.columns:
            warning = _("These results are from an earlier release, which did not check the outlines. Apply again.")
        elif _lacks_header(marks.inputs_of(node)[0]):
            warning = _("These results were made without the CT's DICOM header, which can change them. Apply again.")
        elif self.stored.is_of_earlier_release:
            warning = _("These results are from an earlier release, which measured less. Apply again.")
        elif self._is_superseded:
            warning = _("The options or the model have changed since these results. Apply again.")
        else:
            warning = ""
        show_text(self.ui.stale, warning)
        self.ui.savedReport.visible = bool(self.stored.report)
        self.ui.savedReport.enabled = not stale
        # An earlier release's model cannot be chosen again, so its table stays within reach.
        self.ui.export.enabled = not (stale if self.stored.is_of_earlier_release else self.is_stale)
        # The tables of rules, habitats and effects are greyed.
        for table in self.widget.findChildren("QTableWidget"):
            table.enabled = not self.is_stale
        self.ui.measurements.checked = not selection().settings.get(ARE_HIDDEN)

    def show_nodule(self) -> None:
        """Show the results of the selected nodule."""
        nodule, segment = self.nodule, selection().segment
        if nodule or segment is None:
            show_text(self.notice, selection().notice())
        elif segment.id in self._choices.unticked:
            show_text(self.notice, _("'{}' has no results. Tick it in the list and apply.").format(segment.name))
        else:
            show_text(self.notice, "")
        self.ui.detailArea.visible = nodule is not None
        if nodule is None:
            self._drawn = (self.node, "")
            for widget in (self.ui.message, self.ui.explain, self.ui.explanation):
                widget.visible = False
        elif self._drawn != (self.node, self._choices.selected):
            self._drawn = (self.node, self._choices.selected)
            row: ShownRow = nodule.row
            faulty = bool(outline_fault(row))
            show_text(self.ui.message, row["message"])
            self.ui.message.styleSheet = ERROR_STYLE if faulty or row["status"] == FAILED else ""
            self.show_details(nodule)

    def export(self, path: Path) -> None:
        if path.suffix.lower() not in (".csv", ".xlsx"):
            raise InputError(_("End the file's name in .csv or .xlsx."))
        application.ensure_writable(path)
        export_results(self.node, path)
        self.job.say(_("Saved {}").format(path))

    def _toggle_measurements(self) -> None:
        selection().settings.set(ARE_HIDDEN, not self.ui.measurements.checked)
        watcher().redraw()

    def _ask_and_export(self) -> None:
        formats = "CSV (*.csv);;Excel (*.xlsx)"
        if name := qt.QFileDialog.getSaveFileName(self.widget, _("Export the full table"), "nodules.csv", formats):
            self.export(Path(name))

    @property
    def _choices(self) -> ScanChoices:
        return ScanChoices(marks.inputs_of(self.node)[0])


def _lacks_header(volume_node: Any) -> bool:
    """Whether the header would add to the findings that are in use."""
    untaken = untaken_header(volume_node)
    return bool(untaken and untaken.keys() - findings_of(volume_node).keys())
