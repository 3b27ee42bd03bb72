"""The choice of volume, segmentation and segments, and the reader's findings. All three modules show the same."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from NoduleLogic.imaging.admission import HABITAT_TAG
from NoduleLogic.imaging.findings import FIELDS, parse_number
from NoduleLogic.panels.widgets import Choice, fill_table, fit_table, load_ui, silenced, swatch
from NoduleLogic.scene.marks import nodes_of
from NoduleLogic.scene.reading import get_finding, segment_tag, set_finding
from NoduleLogic.scene.settings import SceneSettings

UNKNOWN = "unknown"


class InputsSection:
    def __init__(self, changed: Callable[[], None]) -> None:
        self.widget, self.ui = load_ui("inputs")
        self.settings = SceneSettings(slicer.mrmlScene)
        self.changed = changed
        self._shown: list[Any] = []
        for selector in (self.ui.volume, self.ui.segmentation):
            selector.setMRMLScene(slicer.mrmlScene)
            selector.connect("nodeActivated(vtkMRMLNode*)", self._choose)
            selector.connect("currentNodeChanged(vtkMRMLNode*)", self._choose)
        self.ui.contrast.addItems([UNKNOWN, *FIELDS["contrast"].choices])
        self.ui.contrast.connect("currentTextChanged(QString)", partial(self._set_scan_finding, "contrast"))
        self.ui.slice_mm.connect("valueChanged(double)", partial(self._set_scan_finding, "slice_mm"))
        self.ui.segments.connect("itemChanged(QTableWidgetItem*)", self._tick)
        self.ui.edit.connect("clicked()", self._edit)

    def segment_ids(self) -> list[str]:
        """Those that are ticked."""
        return [key for key in self._segments() if key not in self.settings.get("unticked", [])]

    def choose_defaults(self) -> None:
        """Fill an empty choice with the CT on show and the newest segmentation that is not of habitats."""
        scene, (volume, segmentation) = slicer.mrmlScene, self.settings.inputs
        shown = scene.GetNodeByID(slicer.app.applicationLogic().GetSelectionNode().GetActiveVolumeID() or "")
        volumes = [
            node for node in nodes_of(scene, "vtkMRMLScalarVolumeNode") if not node.IsA("vtkMRMLLabelMapVolumeNode")
        ]
        drawn = [node for node in nodes_of(scene, "vtkMRMLSegmentationNode") if not _holds_habitats(node)]
        volume = volume or (shown if shown in volumes else next(iter(volumes), None))
        self.settings.choose(volume, segmentation or next(reversed(drawn), None))

    def refresh(self, findings: Sequence[str]) -> None:
        """`findings` names those that the module's model can use."""
        volume, segmentation = self.settings.inputs
        with silenced(self.ui.volume, self.ui.segmentation, self.ui.contrast, self.ui.slice_mm):
            self.ui.volume.setCurrentNode(volume)
            self.ui.segmentation.setCurrentNode(segmentation)
            self.ui.contrast.currentText = (get_finding(volume, "contrast") if volume else "") or UNKNOWN
            self.ui.slice_mm.value = parse_number(get_finding(volume, "slice_mm") if volume else "") or 0
        self.ui.contrast.enabled = self.ui.slice_mm.enabled = self.ui.edit.enabled = volume is not None
        self.ui.contrast.visible = self.ui.contrastLabel.visible = "contrast" in findings
        self._show_segments([name for name in findings if not FIELDS[name].of_scan])

    def _segments(self) -> dict[str, Any]:
        node = self.settings.inputs[1]
        return (
            {key: node.GetSegmentation().GetSegment(key) for key in node.GetSegmentation().GetSegmentIDs()}
            if node
            else {}
        )

    def _show_segments(self, findings: list[str]) -> None:
        segments, ticked, table = self._segments(), self.segment_ids(), self.ui.segments
        described = [(key, one, one.GetName(), one.GetColor()) for key, one in segments.items()]
        # Rebuilding would close a list that the reader has open, so it is only done when the rows change.
        if [described, findings] != self._shown:
            self._shown = [described, findings]
            fill_table(
                table,
                [_("Segment"), *(FIELDS[name].title for name in findings)],
                [[one.GetName()] for one in segments.values()],
            )
            for row, segment in enumerate(segments.values()):
                for column, name in enumerate(findings, 1):
                    combo = Choice()
                    combo.addItems([UNKNOWN, *FIELDS[name].choices])
                    combo.connect("currentTextChanged(QString)", partial(self._set_finding, segment, name))
                    table.setCellWidget(row, column, combo)
        with silenced(table):
            for row, (key, segment) in enumerate(segments.items()):
                table.item(row, 0).setIcon(swatch(segment.GetColor()))
                table.item(row, 0).setCheckState(qt.Qt.Checked if key in ticked else qt.Qt.Unchecked)
                for column, name in enumerate(findings, 1):
                    with silenced(table.cellWidget(row, column)):
                        table.cellWidget(row, column).currentText = get_finding(segment, name) or UNKNOWN
        fit_table(table, max_rows=5)
        table.visible = bool(segments)
        self.ui.hint.visible = not segments

    def _choose(self, *_: Any) -> None:
        if not slicer.mrmlScene.IsBatchProcessing() and self.widget.visible:
            self.settings.choose(self.ui.volume.currentNode(), self.ui.segmentation.currentNode())
            self.changed()

    def _tick(self, *_: Any) -> None:
        states = (self.ui.segments.item(row, 0).checkState() for row in range(self.ui.segments.rowCount))
        self.settings.set(
            "unticked",
            [shown[0] for shown, state in zip(self._shown[0], states, strict=True) if state != qt.Qt.Checked],
        )

    def _set_scan_finding(self, name: str, value: str | float) -> None:
        self._set_finding(self.settings.inputs[0], name, value)

    def _set_finding(self, holder: Any, name: str, value: str | float) -> None:
        set_finding(holder, name, "" if value in (UNKNOWN, 0) else str(value))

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
