"""The buttons for the CT's one report: the page, the PDF, the findings paragraph and the DICOM export."""

import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import qt
import slicer
from slicer.i18n import tr as _

from nodulesuite.api.settings import Settings
from nodulesuite.errors import InputError
from nodulesuite.files import digest, replacing
from nodulesuite.panels import application, workers
from nodulesuite.panels.cutting import Cutters
from nodulesuite.panels.inputs import InputsSection
from nodulesuite.panels.job_box import JobBox, JobSection
from nodulesuite.panels.renewal import Renewal
from nodulesuite.panels.reporting import NodeReport, modules_used, report_key
from nodulesuite.panels.widgets import open_in_browser, show_text
from nodulesuite.reports.findings import is_findings_text
from nodulesuite.running.warm import WarmWorker
from nodulesuite.scene.dicom_source import why_not_exportable

T = TypeVar("T")
NO_SCRIPTS = (
    '<!DOCTYPE html><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
)
PARAGRAPH_LINES = 10
COPIED, NOT_COPIED = _("The findings are copied."), _("Nothing is copied.")
CHANGED = _("The CT or its nodules changed while the report was being made. Press the button again.")


class ReportBox(JobSection):
    """`settings_of` gives a module's present settings."""

    def __init__(
        self, inputs: InputsSection, settings_of: Callable[[str], Settings], catch_up: Callable[[], None]
    ) -> None:
        super().__init__("report", _("Report"), catch_up)
        self.inputs, self.settings_of = inputs, settings_of
        self._cutters = Cutters()
        # What the paragraph on show was made from.
        self._paragraph_key = ""
        # The four buttons share a row, under which the progress bar comes.
        self.ui.buttons.layout().insertWidget(0, self.job.ui.run)
        self.job.ui.run.toolTip = _("Open the report of this CT in a web browser, with all that is known of it.")
        self.paragraph_job = JobBox("", self._write_paragraph)
        # It has no button to show, but its timers must end with the panel.
        self.paragraph_job.widget.setParent(self.widget)
        self.paragraph_job.widget.hide()
        self.ui.paragraphArea.layout().addWidget(self.paragraph_job.ui.message)
        self.renewal = Renewal(self.paragraph_job, self._paragraph_due, self._write_paragraph)
        self.ui.paragraph.setFixedHeight(PARAGRAPH_LINES * self.widget.fontMetrics().lineSpacing())
        self.ui.pdf.connect("clicked()", self.job.guarded(self._ask_and_save_pdf))
        self.ui.copy.connect("clicked()", self.job.guarded(self.copy_findings))
        self.ui.dicom.connect("clicked()", self.job.guarded(self._ask_and_export))
        self.ui.read.connect("toggled(bool)", self.job.guarded(self.refresh))

    def refresh(self) -> None:
        current = self.settings.current
        self.widget.visible = bool(modules_used(current) and self.inputs.segment_ids())
        if self._paragraph_key and self._paragraph_key != self._key():
            self._show_paragraph("", "")
            self.job.take_back(COPIED)
        reason = why_not_exportable(current.volume) if current.volume else ""
        is_idle = self.job.worker is None
        self.ui.pdf.enabled = self.ui.copy.enabled = is_idle
        self.ui.dicom.enabled = is_idle and not reason
        show_text(self.ui.noDicom, reason)
        self.ui.read.arrowType = qt.Qt.UpArrow if self.ui.read.checked else qt.Qt.DownArrow
        self.ui.paragraphArea.visible = self.ui.read.checked
        is_refused = self.inputs.complaints or self.paragraph_job.ui.message.text
        self.ui.paragraph.placeholderText = _("No findings can be given yet.") if is_refused else _("Updating...")
        self.renewal.refresh()

    def run(self) -> None:
        report = self._report(self._read_all)
        self._start(report, report.page, lambda page: open_in_browser(self.write_page(page)))

    def forget_case(self) -> None:
        super().forget_case()
        self.paragraph_job.clear()

    def write_page(self, page: str) -> Path:
        """A page may come out of a stranger's scene, so it may run no script."""
        path = Path(self._pages.name, f"report-{digest(page)[:8]}.html")
        path.write_text(NO_SCRIPTS + page.removeprefix("<!DOCTYPE html>"), encoding="utf-8", errors="replace")
        return path

    def save_pdf(self, path: Path) -> None:
        if path.suffix.lower() != ".pdf":
            raise InputError(_("End the file's name in .pdf."))

        def save(content: bytes) -> str:
            with replacing(path) as scratch:
                scratch.write_bytes(content)
            return str(_("Saved {}").format(path))

        report = self._report(self._read_all)
        self._start(report, report.pdf, save)

    def copy_findings(self) -> None:
        def copy(text: str) -> str:
            qt.QApplication.clipboard().setText(text)
            self._show_paragraph(text, report.key)
            self.ui.read.checked = True
            return str(COPIED)

        # Should this fail, the next paste must not be an older report, or another patient's.
        if is_findings_text(qt.QApplication.clipboard().text()):
            qt.QApplication.clipboard().setText("")
        try:
            report = self._report(self._read_for_findings)
        except InputError as error:
            raise InputError(f"{NOT_COPIED} {error}") from error
        self._start(report, report.findings, copy, report.findings_worker)

    def export_dicom(self, parent: Path) -> None:
        report = self._report(self._read_all)

        def finished(summary: str) -> str:
            later: str = _("They are from before your last change. Export again to have it in them.")
            return summary if report.key == self._key() else f"{summary}\n{later}"

        with slicer.util.WaitCursor():
            call = report.dicom(parent)
        self.job.start(call, report.needs, finished, workers.SLOW_WORK)
        self.refresh()

    def _report(self, read: Callable[[], NodeReport]) -> NodeReport:
        self.catch_up()
        with slicer.util.WaitCursor():
            return application.with_packages(read)

    def _read_all(self) -> NodeReport:
        settings = {module: self.settings_of(module) for module in modules_used(self.settings.current)}
        return NodeReport(self.settings.current, self.inputs.segment_ids(), settings)

    def _read_for_findings(self) -> NodeReport:
        """They hold no research score. So the first module, which gives any categories, says all that they do."""
        settings = {module: self.settings_of(module) for module in modules_used(self.settings.current)[:1]}
        return NodeReport(self.settings.current, self.inputs.segment_ids(), settings, self._cutters)

    def _start(
        self,
        report: NodeReport,
        call: Callable[..., T],
        use: Callable[[T], str | None],
        worker: WarmWorker = workers.SLOW_WORK,
    ) -> None:
        def finished(made: T) -> str | None:
            if report.key != self._key():
                raise InputError(CHANGED)
            return use(made)

        self.job.start(call, report.needs, finished, worker)
        self.refresh()

    def _key(self) -> str:
        current = self.settings.current
        return report_key(current, self.inputs.segment_ids()) if all(current.nodes) else ""

    def _paragraph_due(self) -> object:
        is_due = self.ui.paragraphArea.visible and not self._paragraph_key and not self.inputs.complaints
        return self._key() if is_due else None

    def _write_paragraph(self) -> None:
        report = self._read_for_findings()

        def finished(text: str) -> None:
            self._show_paragraph(text, report.key)
            self.job.take_back(NOT_COPIED)

        self.paragraph_job.start(report.findings, report.needs, finished, report.findings_worker, background=True)

    def _show_paragraph(self, text: str, key: str) -> None:
        self._paragraph_key = key
        self.ui.paragraph.setPlainText(text)

    @cached_property
    def _pages(self) -> "tempfile.TemporaryDirectory[str]":
        """A folder that is private to this user, and is removed when Slicer ends."""
        return tempfile.TemporaryDirectory(prefix="nodulesuite-")

    def _ask_and_save_pdf(self) -> None:
        if name := qt.QFileDialog.getSaveFileName(self.widget, _("Save the report"), "report.pdf", "PDF (*.pdf)"):
            self.save_pdf(Path(name))

    def _ask_and_export(self) -> None:
        title = _("Choose where to put the folder of DICOM files, which name the patient")
        if name := qt.QFileDialog.getExistingDirectory(self.widget, title):
            self.export_dicom(Path(name))
