"""The list of nodules, the views and the three modules, at the default width. test_desktop.py runs this."""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import qt
import slicer

# Slicer does not put a script's folder on the path.
sys.path.insert(0, str(Path(__file__).parent))
from driving import (
    CASE,
    FOLDER,
    LAYOUT_TURNS,
    MODULES,
    PANEL_WIDTH,
    cell_of,
    click_row,
    layout_faults,
    load_case,
    open_panel,
    pause,
    press,
    run_checks,
    screenshot,
    select,
    stop_renewal,
    type_in,
    wait_until,
)

from nodulesuite.panels.logic import drop_results
from nodulesuite.panels.sample import load_phantom
from nodulesuite.panels.watcher import watcher
from nodulesuite.scene import maps
from nodulesuite.scene.reading import get_finding

LAYOUTS = slicer.vtkMRMLLayoutNode


def order(panel):
    return [row.segment_id for row in panel.nodules.rows]


def selected(panel):
    return panel.inputs.settings.current.selected


def slice_node(name):
    return slicer.app.layoutManager().sliceWidget(name).mrmlSliceNode()


def centre_of(name):
    return slicer.util.arrayFromVTKMatrix(slice_node(name).GetSliceToRAS())[:3, 3]


def renderer():
    return slicer.app.layoutManager().threeDWidget(0).threeDView().renderWindow().GetRenderers().GetFirstRenderer()


def click_in_slice(name, ras, drag_pixels=0):
    x, y = (np.linalg.inv(slicer.util.arrayFromVTKMatrix(slice_node(name).GetXYToRAS())) @ [*ras, 1])[:2].round()
    widget = slicer.app.layoutManager().sliceWidget(name)
    slicer.util.clickAndDrag(widget, start=(int(x), int(y)), end=(int(x) + drag_pixels, int(y)), steps=2)
    pause()


def check_the_most_worrying_nodule_comes_first_and_is_shown_first():
    segmentation = load_case()[1]
    panel = open_panel("NoduleRisk")
    assert (len(order(panel)), order(panel)[0]) == (8, "Segment_4")
    type_in(panel.inputs.of_scan["age"], "67")
    select(panel, "Segment_1")
    panel.card.editors["lobe"].widget.currentText = "RLL"
    press(panel.job)
    urgencies = [max(one.urgency for one in panel.results.stored.find(key).advice) for key in order(panel)]
    assert (urgencies, selected(panel)) == (sorted(urgencies, reverse=True), "Segment_4")
    assert np.allclose(centre_of("Red"), segmentation.GetSegmentCenterRAS("Segment_4"), atol=2.6)
    assert cell_of(panel, "Segment_4", 3).text() == f"{panel.results.rows['Segment_4']['risk_score']:.2f}\ninterm."
    assert cell_of(panel, "Segment_1").text() == "Segment_1\nRLL, by reader"
    lobes = [get_finding(segmentation.GetSegmentation().GetSegment(key), "lobe") for key in ("Segment_1", "Segment_4")]
    assert (lobes, panel.card.editors["lobe"].widget.currentText) == (["RLL", ""], "unknown")
    assert not segmentation.GetDisplayNode().GetVisibility2DFill()
    select(panel, "Segment_3")
    press(panel.job)
    assert selected(panel) == "Segment_3"


def check_sorting_keeps_each_row_with_its_nodule():
    panel = open_panel("NoduleRisk")
    worrying, header = order(panel), panel.nodules.table.horizontalHeader()
    for descending in (True, False):
        header.sectionClicked(3)
        scores = [panel.results.rows[key]["risk_score"] for key in order(panel)]
        assert scores == sorted(scores, reverse=descending)
        assert panel.nodules.table.selectedItems()[0].text().startswith("Segment_3\n")
    click_row(panel.nodules.table, 7)
    assert (selected(panel), panel.card.ui.title.text) == ("Segment_4", "Segment_4")
    header.sectionClicked(3)
    assert order(panel) == worrying
    assert order(open_panel("NoduleHabitat")) == worrying


def check_a_click_in_a_slice_view_selects_and_a_drag_does_not():
    panel = open_panel("NoduleRisk")
    segmentation = panel.inputs.settings.inputs[1]
    slicer.util.resetSliceViews()
    for name in ("Green", "Yellow"):
        slice_node(name).JumpSliceByOffsetting(*segmentation.GetSegmentCenterRAS("Segment_4"))
    target = segmentation.GetSegmentCenterRAS("Segment_1")
    slice_node("Red").JumpSliceByOffsetting(*target)
    pause(1)
    click_in_slice("Red", np.add(target, (15, 0, 0)))
    click_in_slice("Red", target, drag_pixels=30)
    assert selected(panel) == "Segment_4"
    before = (centre_of("Red").tolist(), slice_node("Red").GetFieldOfView())
    click_in_slice("Red", target)
    assert (selected(panel), panel.card.ui.title.text, panel.results.notice.text) == ("Segment_1", "Segment_1", "")
    assert (centre_of("Red").tolist(), slice_node("Red").GetFieldOfView()) == before


def check_the_3d_view_shows_the_nodules_takes_a_click_and_leaves_nothing():
    panel = open_panel("NoduleRisk")
    centre = panel.inputs.settings.inputs[1].GetSegmentCenterRAS("Segment_4")
    renderer().SetWorldPoint(*centre, 1)
    renderer().WorldToDisplay()
    point = [round(value) for value in renderer().GetDisplayPoint()[:2]]
    interactor = renderer().GetRenderWindow().GetInteractor()
    interactor.SetEventPosition(*point)
    interactor.LeftButtonPressEvent()
    interactor.LeftButtonReleaseEvent()
    pause()
    assert selected(panel) == "Segment_4"
    before = set(renderer().GetViewProps())
    select(panel, "Segment_1")
    # Only the ring and the name are made anew.
    assert len(set(renderer().GetViewProps()) - before) == 2
    select(panel, "Segment_4")
    shown = renderer().GetViewProps().GetNumberOfItems()
    slicer.util.selectModule("Data")
    # The lungs and their two letters, eight nodules, and the selected one's ring and name.
    assert shown - renderer().GetViewProps().GetNumberOfItems() == 13
    assert all(node.GetHideFromEditors() for node in slicer.util.getNodesByClass("vtkMRMLModelNode"))


def check_each_module_shows_only_its_own_overlay_and_none_of_a_changed_outline():
    habitat, layers = (
        open_panel("NoduleHabitat"),
        slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode(),
    )
    press(habitat.job)
    habitat.own.convert.click()
    converted = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")[-1].GetDisplayNode()
    for name in (*MODULES, "NoduleHabitat"):
        open_panel(name)
        assert bool(layers.GetLabelVolumeID()) == converted.GetVisibility2D() == (name == "NoduleHabitat")
    habitat.inputs.settings.inputs[1].GetSegmentation().RemoveSegment("Segment_10")
    wait_until(lambda: not layers.GetLabelVolumeID())
    assert (len(order(habitat)), cell_of(habitat, "Segment_4", 1).text()[-11:]) == (7, "out of date")
    press(habitat.job)
    assert layers.GetLabelVolumeID()
    open_panel("NoduleRules")
    slicer.util.selectModule("Data")
    assert converted.GetVisibility2D()


def check_nothing_overlaps_or_leaves_the_panel_whichever_sections_are_open():
    slicer.mrmlScene.Clear()
    load_phantom()
    dock = slicer.util.mainWindow().findChild("QDockWidget", "PanelDockWidget")
    for name in MODULES * 2:
        panel = open_panel(name)
        type_in(panel.inputs.of_scan["age"], "67")
        panel.inputs.settings.current.guideline = "fleischner"
        press(panel.job)
        select(panel, "Segment_2")
        sections = panel.widget.findChildren("ctkCollapsibleButton")
        for section in sections:
            section.collapsed = False
            assert (layout_faults(panel), dock.width <= PANEL_WIDTH) == ([], True), (name, section.text, dock.width)
        for section in sections:
            section.collapsed = True


def check_a_message_can_be_read_in_the_dark_and_goes_with_its_scene():
    panel, light = open_panel("NoduleRisk"), qt.QPalette(slicer.app.palette())
    for job in panel.jobs:
        job.say("A fault.", error=True)
    slicer.app.setPalette(qt.QPalette(qt.QColor("#323232")))
    pause(least_turns=LAYOUT_TURNS)
    image = panel.job.ui.message.grab().toImage()
    lightness = [image.pixelColor(x, image.height() // 2).lightness() for x in range(6, 60)]
    slicer.app.setPalette(light)
    assert max(lightness) - min(lightness) > 120
    slicer.util.selectModule("Data")
    slicer.mrmlScene.Clear()
    assert {job.ui.message.text for job in open_panel("NoduleRisk").jobs} == {""}


def check_a_follow_up_stands_side_by_side_and_linked_until_another_patient_comes():
    earlier, shift = load_case(), np.array([20, -15, 30])
    earlier[1].GetSegmentation().RemoveSegment("Segment_7")
    now = slicer.util.loadVolume(str(CASE / "ct.nii.gz")), slicer.util.loadSegmentation(str(CASE / "nodules.nii.gz"))
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, np.column_stack([np.eye(4, 3), [*shift, 1]]))
    for node in now:
        node.SetAndObserveTransformNodeID(transform.GetID())
    panel, manager = open_panel("NoduleRisk"), slicer.app.layoutManager()
    panel.inputs.ui.segmentation.setCurrentNode(now[1])
    section, layout = panel.follow_up, manager.layout
    section.ui.section.collapsed = False
    section.ui.volume.setCurrentNode(earlier[0])
    section.ui.segmentation.setCurrentNode(earlier[1])
    press(section.job)
    assert (section.ui.table.item(0, 2).text(), layout_faults(panel)) == ("new", [])

    def backgrounds():
        layers = (manager.sliceWidget(name).mrmlSliceCompositeNode() for name in ("Red", "Yellow"))
        return [slicer.mrmlScene.GetNodeByID(one.GetBackgroundVolumeID()) for one in layers]

    # The second is new, so only registration knows its place on the earlier CT.
    for name, segment_id in (("NoduleRules", "Segment_9"), ("NoduleRisk", "Segment_7")):
        select(open_panel(name), segment_id)
        assert (manager.layout, backgrounds()) == (LAYOUTS.SlicerLayoutSideBySideView, [now[0], earlier[0]])
        assert np.allclose(centre_of("Red"), now[1].GetSegmentCenterRAS(segment_id), atol=2.6)
        assert np.allclose(centre_of("Red") - centre_of("Yellow"), shift, atol=0.5)
    screenshot("SideBySide", section.ui.export)
    height = centre_of("Red")[2]
    slice_node("Yellow").SetSliceOffset(slice_node("Yellow").GetSliceOffset() + 2.5)
    assert np.isclose(centre_of("Red")[2], height + 2.5)

    assert slicer.util.saveScene(str(FOLDER / "pair.mrb"))
    other = load_phantom()[0]
    pause(1)
    assert (manager.layout, backgrounds()) == (layout, [other, other])
    assert slice_node("Yellow").GetOrientation() == "Sagittal"


def check_a_scene_that_was_saved_side_by_side_opens_linked():
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(FOLDER / "pair.mrb"))
    pause(1)
    section = open_panel("NoduleRisk").follow_up
    slice_node("Red").SetSliceOffset(slice_node("Red").GetSliceOffset() + 2.5)
    assert np.allclose(centre_of("Red") - centre_of("Yellow"), (20, -15, 30), atol=0.5)
    assert section.ui.sideBySide.checked
    slicer.util.selectModule("Data")
    slicer.app.layoutManager().setLayout(LAYOUTS.SlicerLayoutFourUpView)
    pause()
    assert (slice_node("Yellow").GetOrientation(), slice_node("Yellow").GetViewGroup()) == ("Sagittal", 0)


def check_many_maps_come_and_go_as_one_change():
    slicer.mrmlScene.Clear()
    panel, tree = open_panel("NoduleHabitat"), slicer.mrmlScene.GetSubjectHierarchyNode()
    load_phantom()
    with mock.patch.object(maps, "MANY_NODES", 1):
        press(panel.job)
        nodes = maps.outputs_of(panel.results.node)
        folders = {tree.GetItemParent(tree.GetItemByDataNode(node)) for node in [panel.results.node, *nodes.values()]}
        assert (len(nodes), len(folders), tree.GetSceneItemID() in folders) == (4, 1, False)
        layers = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode()
        assert layers.GetLabelVolumeID() == nodes[maps.OVERLAY].GetID()
        drop_results(panel.results.node)
    pause()
    assert (slicer.util.getNodesByClass(maps.LABEL_MAP), layers.GetLabelVolumeID()) == ([], None)


def check_results_that_will_renew_themselves_do_not_ask_for_apply():
    panel = open_panel("NoduleRisk")
    press(panel.job)
    panel.inputs.settings.inputs[1].GetSegmentation().GetNthSegment(0).SetName("Renamed")
    watcher().check()
    assert panel.results.ui.stale.text.endswith("Apply again.")
    panel.renewal.is_on = True
    watcher().redraw()
    assert (panel.job.worker, panel.results.ui.stale.text.endswith("Updating...")) == (None, True)
    wait_until(lambda: not panel.results.is_stale, 120)


stop_renewal()
sys.exit(run_checks(globals()))
