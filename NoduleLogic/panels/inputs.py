"""The choice of volume, segmentation and segments, and the reader's findings. All three modules show the same."""

import datetime
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from NoduleLogic.errors import InputError
from NoduleLogic.imaging.admission import HABITAT_TAG
from NoduleLogic.imaging.findings import FIELDS, Field
from NoduleLogic.jobs.collecting import add_to_cohort
from NoduleLogic.panels import application
from NoduleLogic.panels.findings import FindingEditor
from NoduleLogic.panels.job_box import JobBox
from NoduleLogic.panels.watcher import watcher
from NoduleLogic.panels.widgets import fill_table, fit_table, load_ui, silenced, swatch
from NoduleLogic.scene import maps
from NoduleLogic.scene.marks import nodes_of
from NoduleLogic.scene.reading import get_finding, read_nodes, segment_tag
from NoduleLogic.scene.settings import SceneSettings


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
        self.job, self.complain = job, partial(job.say, error=True)
        self._shown: list[Any] = []
        self._editors: list[list[FindingEditor]] = []
        for selector in (self.ui.volume, self.ui.segmentation):
            selector.setMRMLScene(slicer.mrmlScene)
            selector.connect("currentNodeChanged(vtkMRMLNode*)", self._choose)
        of_scan = [DateField("date", _("Date")), *(field for field in FIELDS.values() if field.of_scan)]
        self.of_scan = {field.name: FindingEditor(field, self.complain) for field in of_scan}
        for editor in self.of_scan.values():
            self.ui.scanSection.layout().addRow(f"{editor.field.title}:", editor.widget)
        self.ui.segments.connect("itemChanged(QTableWidgetItem*)", self._tick)
        self.ui.edit.connect("clicked()", self._edit)
        self.ui.save.connect("clicked()", job.guarded(self._ask_and_save))

    def segment_ids(self) -> list[str]:
        """Those that are ticked."""
        return [key for key in self._segments() if key not in self.settings.get("unticked", [])]

    def choose_defaults(self) -> None:
        """Fill an empty choice with the CT on show and the newest segmentation that is not of habitats."""
        scene, (volume, segmentation) = slicer.mrmlScene, self.settings.inputs
        shown = scene.GetNodeByID(slicer.app.applicationLogic().GetSelectionNode().GetActiveVolumeID() or "")
        volumes = [
            node
            for node in nodes_of(scene, "vtkMRMLScalarVolumeNode")
            if not node.IsA("vtkMRMLLabelMapVolumeNode") and not node.GetAttribute(maps.KEY)
        ]
        drawn = [node for node in nodes_of(scene, "vtkMRMLSegmentationNode") if not _holds_habitats(node)]
        volume = volume or (shown if shown in volumes else next(iter(volumes), None))
        self.settings.choose(volume, segmentation or next(reversed(drawn), None))

    def refresh(self, extra: Mapping[str, Field]) -> None:
        """`extra` holds the findings that the chosen model asks for besides the usual ones."""
        volume, segmentation = self.settings.inputs
        with silenced(self.ui.volume, self.ui.segmentation):
            self.ui.volume.setCurrentNode(volume)
            self.ui.segmentation.setCurrentNode(segmentation)
        for editor in self.of_scan.values():
            editor.show(volume)
        self.ui.edit.enabled, self.ui.save.enabled = volume is not None, bool(volume and segmentation)
        self._show_segments([field for field in (FIELDS | dict(extra)).values() if not field.of_scan])

    def save_case(self, path: Path, patient: str) -> None:
        volume, segmentation = self.settings.inputs
        application.ensure_packages(["core"] * (path.suffix.lower() == ".xlsx"), radiomics=False)
        names = {"patient": patient.strip(), "scan": volume.GetName(), "date": get_finding(volume, "date")}
        with slicer.util.WaitCursor():
            count = add_to_cohort(path, read_nodes(volume, segmentation), names)
        self.settings.set("cohort", str(path))
        self.job.say(_("Added {count} nodules to {path}").format(count=count, path=path))

    def _ask_and_save(self) -> None:
        title, start = _("Add the case to a cohort"), self.settings.get("cohort", "cohort.csv")
        name = qt.QFileDialog.getSaveFileName(
            self.widget, title, start, "Cohort (*.csv *.xlsx)", "", qt.QFileDialog.DontConfirmOverwrite
        )
        if name and (
            patient := qt.QInputDialog.getText(
                self.widget, title, _("The patient's id in the cohort (not their name):")
            )
        ):
            self.save_case(Path(name), patient)

    def _segments(self) -> dict[str, Any]:
        node = self.settings.inputs[1]
        return (
            {key: node.GetSegmentation().GetSegment(key) for key in node.GetSegmentation().GetSegmentIDs()}
            if node
            else {}
        )

    def _show_segments(self, fields: list[Field]) -> None:
        segments, ticked, table = self._segments(), self.segment_ids(), self.ui.segments
        described = [(key, one.GetName()) for key, one in segments.items()]
        # Rebuilding would close a list that the reader has open, so it is only done when the rows change.
        if [described, fields] != self._shown:
            self._shown = [described, fields]
            fill_table(table, [_("Segment"), *(field.title for field in fields)], [[name] for _key, name in described])
            self._editors = [[FindingEditor(field, self.complain) for field in fields] for _key in segments]
            for row, editors in enumerate(self._editors):
                for column, editor in enumerate(editors, 1):
                    table.setCellWidget(row, column, editor.widget)
        with silenced(table):
            for row, (key, segment) in enumerate(segments.items()):
                table.item(row, 0).setIcon(swatch(segment.GetColor()))
                table.item(row, 0).setCheckState(qt.Qt.Checked if key in ticked else qt.Qt.Unchecked)
                for editor in self._editors[row]:
                    editor.show(segment)
        fit_table(table, max_rows=4)
        table.visible = bool(segments)
        self.ui.hint.visible = not segments

    def _choose(self, *_: Any) -> None:
        if not slicer.mrmlScene.IsBatchProcessing() and self.widget.visible:
            self.settings.choose(self.ui.volume.currentNode(), self.ui.segmentation.currentNode())
            watcher().check()

    def _tick(self, *_: Any) -> None:
        states = (self.ui.segments.item(row, 0).checkState() for row in range(self.ui.segments.rowCount))
        self.settings.set(
            "unticked",
            [shown[0] for shown, state in zip(self._shown[0], states, strict=True) if state != qt.Qt.Checked],
        )

    def _edit(self) -> None:
        volume, segmentation = self.settings.inputs
        if segmentation is None:
            segmentation = slicer.mrmlScene.AddNewNodeByClass(
                "vtkMRMLSegmentationNode", slicer.mrmlScene.GenerateUniqueName("Nodules")
            )
            segmentation.CreateDefaultDisplayNodes()
            segmentation.SetReferenceImageGeometryParameterFromVolumeNode(volume)
            self.settings.choose(volume, segmentation)
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(segmentation)
        editor.setSourceVolumeNode(volume)


def _holds_habitats(node: Any) -> bool:
    segmentation = node.GetSegmentation()
    return segmentation.GetNumberOfSegments() > 0 and bool(segment_tag(segmentation.GetNthSegment(0), HABITAT_TAG))
