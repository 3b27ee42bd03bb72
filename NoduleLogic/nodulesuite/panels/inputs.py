"""The choice of CT and segmentation, and the findings about the patient. All three modules show the same."""

import datetime
from collections.abc import Collection
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from nodulesuite.cohorts.collecting import add_to_cohort
from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import FIELDS, Field
from nodulesuite.panels import application, views
from nodulesuite.panels.findings import FindingEditor, finding_text
from nodulesuite.panels.header_box import ACQUISITION, HeaderBox
from nodulesuite.panels.job_box import JobBox
from nodulesuite.panels.watcher import watcher
from nodulesuite.panels.widgets import NodeSelector, add_notice, load_ui, show_text
from nodulesuite.scene import marks, ownership, rejected
from nodulesuite.scene.choices import ForeignSegmentationError, ScanChoices
from nodulesuite.scene.dicom_source import take_header, take_header_unless_analysed
from nodulesuite.scene.reading import entered_findings, get_finding, read_nodes
from nodulesuite.scene.settings import SceneSettings
from nodulesuite.scene.writing import add_empty_segmentation

NOT_STARTED = _("Not started. Correct or clear this entry first.")


class DateField(Field):
    """A scan's date is no finding, since no result depends on it, but it is edited like one."""

    def parse(self, text: str) -> str | None:
        try:
            return datetime.date.fromisoformat(text.strip()).isoformat() if text.strip() else None
        except ValueError as error:
            raise InputError(_("The date is '{}'. Write it like 2021-03-28.").format(text)) from error


class InputsSection:
    def __init__(self, job: JobBox) -> None:
        self.widget, self.ui = load_ui("inputs")
        self.settings = SceneSettings(slicer.mrmlScene)
        self.job = job
        self.complaint = add_notice(self.ui.scanSection)
        self.header = HeaderBox(self.ui.header, self.ui.headerWarning, self.ui.offerArea)
        self.complaints: list[str] = []
        # The headings that the model's own findings had in its cohort.
        self._own_headings: list[str] = []
        # Each segmentation node and segment id that the reader has ticked again.
        self.ticked_again: set[tuple[Any, str]] = set()
        # The CT, and the other CT's segmentation that the reader has just asked for.
        self._refused: tuple[Any, Any] = (None, None)
        self.selectors = (
            NodeSelector(self.ui.volume, self._choose_volume),
            NodeSelector(self.ui.segmentation, self._choose_segmentation),
        )
        # Those of the patient come first, since no header gives them unasked.
        of_scan = sorted((field for field in FIELDS.values() if field.of_scan), key=lambda one: one.name in ACQUISITION)
        self.of_scan = {field.name: FindingEditor(field) for field in [*of_scan, DateField("date", _("Date"))]}
        for editor in self.of_scan.values():
            self.ui.findingArea.layout().addRow(f"{editor.field.title}:", editor.widget)
        self.ui.share.connect("clicked()", self._share)
        self.ui.edit.connect("clicked()", self.edit)

    def segment_ids(self) -> list[str]:
        """The ids of the segments that are ticked."""
        unticked = self.settings.current.unticked
        return [key for key in self._segments() if key not in unticked]

    def tick(self, segment_id: str, ticked: bool) -> None:
        current = self.settings.current
        others = [key for key in current.unticked if key != segment_id]
        current.unticked = others if ticked else [*others, segment_id]
        if ticked:
            self.ticked_again.add((current.segmentation, segment_id))
        # The list cannot be filled again while it reports a change in one of its items.
        qt.QTimer.singleShot(0, watcher().redraw)

    def commit_typing(self) -> None:
        for editor in self.of_scan.values():
            editor.commit()

    def refresh(self, of_segments: Collection[Field]) -> None:
        """`of_segments` are the findings that each nodule has, whose entries are checked with the patient's."""
        volume, segmentation = self.settings.inputs
        for selector, node in zip(self.selectors, (volume, segmentation), strict=True):
            selector.show(node)
        if volume is not self._refused[0] or not (self._refused[1] and self._refused[1].GetScene()):
            self._refused = (None, None)
        self.ui.refusal.visible = self._refused[0] is not None
        others = len(marks.rest_of_scan(segmentation))
        about_others = _("Other images of this scan, whose nodules count as neighbours: {}.").format(others)
        show_text(self.ui.neighbours, about_others if others else "")
        take_header_unless_analysed(volume)
        self.header.show(volume)
        for editor in self.of_scan.values():
            editor.show(volume)
        self._show_patient(volume)
        self.ui.edit.enabled = volume is not None
        fields = [*(editor.field for editor in self.of_scan.values()), *of_segments]
        self._own_headings = [field.title for field in of_segments if field.name not in FIELDS]
        self.complaints = rejected.complaints(slicer.mrmlScene, fields)
        show_text(self.complaint, "\n".join(self.complaints))

    def edit(self) -> None:
        """Open Segment Editor on this CT's segmentation, which is made if it has none."""
        volume, segmentation = self.settings.inputs
        if segmentation is None:
            segmentation = add_empty_segmentation(volume)
            self.settings.choose(volume, segmentation)
        segment_id = self.settings.current.selected
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(segmentation)
        editor.setSourceVolumeNode(volume)
        if segment_id in self._segments():
            editor.setCurrentSegmentID(segment_id)

    def save_case(self, path: Path, patient: str) -> None:
        volume, segmentation = self.settings.inputs
        application.ensure_writable(path)
        with slicer.util.WaitCursor():
            take_header(volume)
            case, date = read_nodes(volume, segmentation), get_finding(volume, "date")
            count = add_to_cohort(path, case, patient, date, self._own_headings)
        self.settings.set("cohort", str(path))
        message = _("Added {count} nodules to {path}").format(count=count, path=path)
        if left_out := len(self._segments()) - count:
            message += "\n" + _("The number of segments left out as no nodules is {}. Apply names them.").format(
                left_out
            )
        self.job.say(message)

    def ask_and_save(self) -> None:
        title, start = _("Add the case to a cohort"), self.settings.get("cohort", "cohort.csv")
        name = qt.QFileDialog.getSaveFileName(
            self.widget, title, start, "Cohort (*.csv *.xlsx)", "", qt.QFileDialog.DontConfirmOverwrite
        )
        question = _("The patient's id in the cohort (not their name):")
        if name and (patient := qt.QInputDialog.getText(self.widget, title, question)):
            self.save_case(Path(name), patient)

    def _segments(self) -> dict[str, marks.Node]:
        return marks.segments_of(self.settings.inputs[1])

    def _show_patient(self, volume: Any) -> None:
        """The section is usually closed, so its heading says what is known."""
        entered = entered_findings(volume) if volume else {}
        age = _("age {}").format(finding_text(entered["age"])) if "age" in entered else _("age unknown")
        known = [age, entered.get("sex"), get_finding(volume, "date")] if volume else []
        summary = ", ".join(str(part) for part in known if part)
        self.ui.scanSection.text = _("Patient and scan: {}").format(summary) if summary else _("Patient and scan")

    def _choose_volume(self, node: Any) -> None:
        if scan := ownership.scan_behind(node):
            views.show_case(scan)

    def _choose_segmentation(self, node: Any) -> None:
        current = self.settings.current
        self._refused = (None, None)
        try:
            current.choose_segmentation(node)
        except ForeignSegmentationError as error:
            self._refused = (current.volume, node)
            show_text(self.ui.reason, str(error))

    def _share(self) -> None:
        (volume, segmentation), self._refused = self._refused, (None, None)
        ScanChoices(volume).choose_segmentation(segmentation, same_patient=True)
        watcher().check()
