"""Segment Editor's brushes inside the panel, set up for one nodule."""

from functools import cached_property
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from nodulesuite.errors import InputError
from nodulesuite.panels import views
from nodulesuite.panels.job_box import JobBox
from nodulesuite.panels.mouse_mode import mouse_mode
from nodulesuite.panels.outline_steps import paintable_from_hu, paintable_segmentation
from nodulesuite.panels.pointer import Pointer
from nodulesuite.panels.selection import selection
from nodulesuite.panels.watcher import watcher
from nodulesuite.panels.widgets import SightKeeper

# The effects that suit one small outline.
EFFECTS = ("Paint", "Erase", "Draw", "Scissors")
ADDING_EFFECTS = ("Paint", "Draw")
BRUSH_MM = 3.0
HIGHEST_HU = 32767


class TouchUp:
    """`ui` has the button `touchUp`, and a `touchUpArea` with the check box `tissueOnly`.

    Segment Editor's own brush is a share of the view, and marks the lung that it passes over, so that a nodule comes
    out too large. This one is a few millimetres wide and marks only what is as dense as the nodule's edge.
    """

    def __init__(self, ui: Any, job: JobBox) -> None:
        self.ui, self.job = ui, job
        self._settings: Any = None
        # The CT, the segmentation and the segment that are being edited.
        self._target: tuple[Any, Any, str] = (None, None, "")
        self._from_hu = 0.0
        # A stroke over another CT would land on this one's segment.
        self._guard = Pointer(
            lambda *_points: job.say(_("That view shows another CT. Touch up in a view of this one."))
        )
        self._sight = SightKeeper(ui.touchUpArea, lambda: ui.touchUpArea)
        ui.touchUpArea.visible = False
        ui.tissueOnly.connect("toggled(bool)", lambda _checked: self._limit_brush())

    @property
    def is_on(self) -> bool:
        return self._settings is not None

    @cached_property
    def editor(self) -> Any:
        editor = slicer.qMRMLSegmentEditorWidget()
        editor.segmentationNodeSelectorVisible = editor.sourceVolumeNodeSelectorVisible = False
        editor.switchToSegmentationsButtonVisible = editor.show3DButtonVisible = False
        editor.addRemoveSegmentButtonsVisible = editor.specifyGeometryButtonVisible = False
        editor.autoShowSourceVolumeNode = editor.unorderedEffectsVisible = False
        editor.undoEnabled = editor.jumpToSelectedSegmentEnabled = False
        editor.setMaximumNumberOfUndoStates(0)
        editor.setEffectNameOrder(EFFECTS)
        for name in ("SegmentsTableResizableFrame", "EffectHelpBrowser"):
            editor.findChild(qt.QWidget, name).hide()
        for effect in map(editor.effectByName, EFFECTS):
            # These would let a stroke reach other segments, or other slices than the one on show.
            for option in effect.optionsFrame().findChildren("QCheckBox"):
                option.enabled = option.visible = False
        editor.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Maximum)
        self.ui.touchUpArea.layout().addWidget(editor)
        return editor

    def toggle(self) -> None:
        if self.is_on:
            mouse_mode().end()
        else:
            self.begin()

    def begin(self) -> None:
        self.ui.touchUp.checked = self.is_on
        if self.is_on:
            return
        volume, segment_id = selection().settings.current.volume, selection().segment_id
        if selection().segment is None:
            raise InputError(_("Select a nodule in the list first."))
        segmentation = paintable_segmentation(volume)
        selection().choose(segment_id, zoom=False)
        mouse_mode().begin(self._end)
        views.show_nodules_clearly(volume)
        self._settings = slicer.vtkMRMLSegmentEditorNode()
        self._settings.SetSaveWithScene(False)
        self._settings.SetOverwriteMode(slicer.vtkMRMLSegmentEditorNode.OverwriteNone)
        slicer.mrmlScene.AddNode(self._settings)
        # These come before the scene, from which the editor's lists would choose any CT and segmentation.
        self._settings.SetAndObserveSegmentationNode(segmentation)
        self._settings.SetAndObserveSourceVolumeNode(volume)
        self.editor.setMRMLSegmentEditorNode(self._settings)
        self.editor.setMRMLScene(slicer.mrmlScene)
        self.editor.maskingSectionVisible = False
        self._aim_at(volume, segmentation, segment_id)
        self._settings.AddObserver("ModifiedEvent", lambda *_: self._limit_brush())
        self.editor.setActiveEffectByName(EFFECTS[0])
        self.editor.activeEffect().setCommonParameter("BrushDiameterIsRelative", 0)
        self.editor.activeEffect().setCommonParameter("BrushAbsoluteDiameter", BRUSH_MM)
        self._guard.start(except_on=volume)
        self.ui.touchUp.checked = self.ui.touchUpArea.visible = True
        self._sight.follow()

    def refresh(self) -> None:
        """The brush follows the selection, and is put down when the CT or its segmentation changes."""
        if not self.is_on:
            return
        volume, segmentation = selection().settings.inputs
        if (volume, segmentation) != self._target[:2] or selection().segment is None:
            mouse_mode().end()
        elif selection().segment_id != self._target[2] or self.editor.currentSegmentID() != self._target[2]:
            self._aim_at(volume, segmentation, selection().segment_id)

    def _aim_at(self, volume: Any, segmentation: Any, segment_id: str) -> None:
        self._target = (volume, segmentation, segment_id)
        self.editor.setSegmentationNode(segmentation)
        self.editor.setSourceVolumeNode(volume)
        self.editor.setCurrentSegmentID(segment_id)
        self._from_hu = paintable_from_hu(volume, segment_id)
        self.ui.tissueOnly.text = _("Paint only tissue, from {:.0f} HU up").format(self._from_hu)
        self._limit_brush()

    def _limit_brush(self) -> None:
        """Erasing is never limited, since lung inside the outline is what most needs it."""
        if self._settings:
            is_limited = self.ui.tissueOnly.checked and self._settings.GetActiveEffectName() in ADDING_EFFECTS
            self._settings.SetSourceVolumeIntensityMaskRange(self._from_hu, HIGHEST_HU)
            self._settings.SetSourceVolumeIntensityMask(is_limited)

    def _end(self) -> None:
        settings, self._settings, self._target = self._settings, None, (None, None, "")
        self._guard.stop()
        self.editor.setActiveEffect(None)
        self.editor.setSegmentationNode(None)
        self.editor.setMRMLSegmentEditorNode(None)
        self.editor.setMRMLScene(None)
        settings.RemoveObservers("ModifiedEvent")
        slicer.mrmlScene.RemoveNode(settings)
        self.ui.touchUp.checked = self.ui.touchUpArea.visible = False
        watcher().note_edit()
