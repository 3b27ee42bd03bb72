"""Adding and correcting nodules with the mouse and the keys, from a bare CT."""

import sys
from pathlib import Path

import numpy as np
import qt
import slicer

sys.path.insert(0, str(Path(__file__).parent))

from driving import CASE, FOLDER, load_case, open_panel, pause, press, run_checks, screenshot, select, wait_until
from mouse import click_button, drag, look_at, press_key, type_letter

from nodulesuite.imaging.formats.reading import read_case
from nodulesuite.imaging.volume import marked_ijk
from nodulesuite.panels import workers
from nodulesuite.panels.outline_queue import outline_queue
from nodulesuite.panels.selection import selection
from nodulesuite.panels.side_by_side import side_by_side
from nodulesuite.panels.widgets import scroll_area_of
from nodulesuite.scene import marks, results, segments
from nodulesuite.scene.reading import get_finding
from nodulesuite.scene.stored import analysis_of, comparison_of

# The readers' nodules, the largest first.
READERS = sorted(
    read_case(CASE / "ct.nii.gz", CASE / "nodules.nii.gz").outlines, key=lambda one: -one.mask.array_zyx.sum()
)
CENTRES = [one.mask.to_lps(np.rint(marked_ijk(one.mask.array_zyx).mean(axis=0))[None])[0] for one in READERS]
ALONG_X = np.array([1.0, 0, 0])


def bare_ct(module="NoduleRisk"):
    slicer.mrmlScene.Clear()
    volume = slicer.util.loadVolume(str(CASE / "ct.nii.gz"))
    return open_panel(module), volume


def click_on(point, view="Red"):
    look_at(point)
    drag(view, point, point)


def settle(panel):
    """Wait until every request is done and the results are current, and give their rows by segment id."""
    wait_until(lambda: not outline_queue().requests, 90)
    pause(0.6, least_turns=30)
    wait_until(lambda: not (panel.job.worker or (panel.results.node and results.is_stale(panel.results.node))), 90)
    assert not panel.job.ui.message.styleSheet, panel.job.ui.message.text
    table = panel.results.node
    return {row["segment_id"]: row for row in analysis_of(table).rows} if table else {}


def is_in_sight(widget):
    return widget.visible and widget.visibleRegion().boundingRect().height() == widget.height


def check_clicks_on_a_bare_ct_give_outlines_and_scores():
    panel, volume = bare_ct()
    click_button(panel.add_bar.ui.add)
    assert volume.GetDisplayNode().GetWindow() == 1500
    click_on(CENTRES[0])
    (row,) = settle(panel).values()
    assert (row["nodule"], row["outline_source"], 0 < row["risk_score"] < 1) == ("Nodule 1", "model", True)
    screenshot("Click")
    for point, view in ((CENTRES[1], "Green"), (CENTRES[1], "Green"), (CENTRES[2], "Yellow"), (CENTRES[0], "Red")):
        click_on(point, view)
    rows = settle(panel)
    assert [one["nodule"] for one in rows.values()] == ["Nodule 1", "Nodule 2", "Nodule 3"]
    assert (selection().segment_id, rows[row["segment_id"]]["volume_mm3"]) == (row["segment_id"], row["volume_mm3"])
    click_on(CENTRES[0] * (0, 0, 1) + (0, -165, 0))
    assert len(settle(panel)) == 3
    assert panel.job.ui.message.text.startswith("No nodule found here")
    screenshot("ClickNotFound")
    press_key(qt.Qt.Key_Escape)
    click_on(CENTRES[3])
    assert (len(settle(panel)), panel.add_bar.ui.add.checked) == (3, False)
    press_key(qt.Qt.Key_N)
    assert panel.add_bar.ui.add.checked
    press_key(qt.Qt.Key_Z)
    assert len(settle(panel)) == 2
    click_button(panel.add_bar.ui.redo)
    assert len(settle(panel)) == 3
    rules = open_panel("NoduleRules")
    assert (len(settle(rules)), panel.add_bar.ui.add.checked) == (3, False)


def check_each_correction_renews_the_results_and_can_be_undone():
    panel = open_panel("NoduleRisk")
    ui, first = panel.correction.ui, settle(panel)
    key, *others = first
    selection().choose(key)
    volumes = [first[key]["volume_mm3"]]

    def after(source):
        rows = settle(panel)
        assert rows[key]["outline_source"] == source
        assert [rows[other]["volume_mm3"] for other in others] == [first[other]["volume_mm3"] for other in others]
        volumes.append(rows[key]["volume_mm3"])
        return volumes[-1] - volumes[-2]

    for _ in range(2):
        click_button(ui.looser)
    assert after("model") > 0
    click_button(ui.diameter)
    radius = first[key]["long_axis_mm"] / 2
    look_at(CENTRES[0])
    drag("Red", CENTRES[0] - 0.7 * radius * ALONG_X, CENTRES[0] + 0.7 * radius * ALONG_X)
    assert (after("model") < 0, ui.diameter.checked) == (True, False)

    click_button(ui.touchUp)
    editor = panel.correction.touch_up.editor
    click_button(editor.findChild(qt.QToolButton, "Erase"))
    drag("Red", CENTRES[0], CENTRES[0] + 2 * radius * ALONG_X)
    erased = after("edited")
    assert erased < 0
    click_button(editor.findChild(qt.QToolButton, "Paint"))
    # The stroke leaves a hole at the centre, and runs on far into the lung, of which it must take next to nothing.
    drag("Red", CENTRES[0] + 2 * ALONG_X, CENTRES[0] + 2 * radius * ALONG_X)
    painted = after("edited")
    assert 0 < painted < -1.3 * erased, (painted, erased)
    screenshot("TouchUp", ui.touchUpArea)
    press_key(qt.Qt.Key_Escape)
    assert not ui.touchUpArea.visible

    top = ui.tighter.mapToGlobal(qt.QPoint(0, 0)).y()
    click_button(ui.tighter)
    assert (after("edited") < 0, "keeps its shape" in ui.remark.text) == (True, True)
    assert ui.tighter.mapToGlobal(qt.QPoint(0, 0)).y() == top
    click_button(ui.remove)
    assert list(settle(panel)) == others
    undone = []
    for _ in range(5):
        click_button(panel.add_bar.ui.undo)
        undone.append(settle(panel)[key]["volume_mm3"])
    assert undone == volumes[:0:-1]


def check_an_edit_in_segment_editor_is_renewed_on_return():
    panel = open_panel("NoduleRisk")
    key, before = next(iter(settle(panel).items()))
    table, (volume, segmentation) = panel.results.node, selection().settings.inputs
    selection().choose(key)
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(segmentation)
    editor.setSourceVolumeNode(volume)
    editor.setCurrentSegmentID(key)
    editor.setActiveEffectByName("Erase")
    click_on(CENTRES[0])
    wait_until(lambda: results.is_stale(table))
    row = settle(open_panel("NoduleRisk"))[key]
    assert (row["outline_source"], row["volume_mm3"] < before["volume_mm3"]) == ("edited", True)


def check_a_click_stays_with_its_ct_and_outlives_its_worker():
    panel, first = bare_ct()
    panel.add_bar.arm()
    workers.OUTLINING.release()
    click_on(CENTRES[0])
    second = slicer.util.loadVolume(str(CASE / "ct.nii.gz"))
    assert settle(panel) == {}
    assert [len(segments.nodules_on(volume)) for volume in (first, second)] == [1, 0]
    assert first.GetName() in panel.job.ui.message.text
    click_on(CENTRES[1])
    panel, volume = bare_ct()
    assert (settle(panel), segments.nodules_on(volume), panel.job.ui.message.text) == ({}, [], "")
    assert not panel.add_bar.ui.add.checked


def check_earlier_nodules_are_carried_over_and_confirmed():
    panel, earlier = bare_ct()
    panel.add_bar.arm()
    for point in CENTRES[:2]:
        click_on(point)
    first, second = settle(panel)
    press_key(qt.Qt.Key_Escape)
    later = slicer.util.loadVolume(str(CASE / "ct.nii.gz"))
    later.SetOrigin(np.add(later.GetOrigin(), (12, -7, 20)))
    pause()
    section = panel.follow_up
    section.ui.section.collapsed = False
    section.ui.volume.setCurrentNode(earlier)
    carry = section.carry
    wait_until(lambda: carry.job.ui.progress.findChild(qt.QLabel, "stage").text == "Aligning the scans", 60)
    wait_until(lambda: [one.state for one in carry.proposals.unsettled()] == ["proposed"] * 2, 120)
    assert settle(panel) == {}

    def button(name):
        pause(0.8)
        return carry.rows.findChild(qt.QToolButton, name)

    assert not button(f"Confirm {first}").enabled
    click_button(button(f"Look {first}"))
    assert side_by_side().is_on
    screenshot("Proposal", carry.rows)
    display = slicer.util.getNode("Proposed outlines").GetDisplayNode()
    open_panel("NoduleRules")
    assert not display.GetSegmentVisibility(first)
    open_panel("NoduleRisk")
    assert display.GetSegmentVisibility(first)
    click_button(button(f"Look {first}"))
    click_button(button(f"Confirm {first}"))
    assert not carry.rows.findChild(qt.QToolButton, f"Confirm {second}").enabled
    settle(panel)
    assert is_in_sight(button(f"Confirm {second}"))
    assert (panel.card.widget.visible, panel.correction.ui.tighter.visible) == (False, False)
    screenshot("ProposalNext")
    look_at(CENTRES[1] + (0, 0, 60))
    assert not button(f"Confirm {second}").enabled
    click_button(button(f"Look {second}"))
    click_button(button(f"Reject {second}"))
    press_key(qt.Qt.Key_Z)
    assert button(f"Confirm {second}").enabled
    selection().choose(selection().segment_id, zoom=False)
    assert (button(f"Confirm {second}").enabled, panel.card.widget.visible) == (False, True)
    click_button(button(f"Look {second}"))
    click_button(button(f"Reject {second}"))
    assert len(settle(panel)) == 1

    def pairings():
        is_current = section.node and not section.ui.stale.text
        return [row["pairing"] for row in comparison_of(section.node).rows] if is_current else []

    wait_until(lambda: pairings() == ["paired", "unpaired"], 120)
    screenshot("ProposalRejected", section.ui.table)
    click_button(button(f"It is gone {second}"))
    wait_until(lambda: pairings() == ["paired", "vanished"], 120)
    assert not panel.card.widget.visible
    assert abs(comparison_of(section.node).rows[0]["volume_change"]) < 0.25
    assert slicer.util.saveScene(str(FOLDER / "carried.mrb"))
    log = slicer.app.errorLogModel()
    logged = log.logEntryCount()
    slicer.mrmlScene.Clear()
    pause()
    assert not [n for n in range(logged, log.logEntryCount()) if "subject hierarchy" in log.logEntryDescription(n)]
    slicer.util.loadScene(str(FOLDER / "carried.mrb"))
    assert len(settle(panel)) == 1
    assert (len(marks.nodes_of(slicer.mrmlScene, marks.SEGMENTATION)), pairings()) == (2, ["paired", "vanished"])


def check_slips_of_the_hand_change_nothing():
    _volume, node = load_case()
    panel = open_panel("NoduleRisk")
    press(panel.job)
    qt.QApplication.setActiveWindow(slicer.util.mainWindow())
    panel.job.ui.run.setFocus()
    press(panel.job)
    assert scroll_area_of(panel.widget).verticalScrollBar().value == 0

    ui = panel.correction.ui
    select(panel, panel.nodules.rows[-1].segment_id)
    click_button(ui.remove)
    ui.remove.click()
    assert (len(settle(panel)), ui.remove.enabled, "is removed" in panel.job.ui.message.text) == (7, False, True)
    press_key(qt.Qt.Key_Z)
    select(panel, panel.nodules.rows[0].segment_id)
    assert ui.remove.enabled

    box, segment = panel.card.editors["spiculation"].widget, marks.segments_of(node)[selection().segment_id]
    box.setFocus(qt.Qt.TabFocusReason)
    type_letter(box, "y")
    assert (get_finding(segment, "spiculation"), len(settle(panel))) == ("yes", 8)
    click_button(box)
    box.hidePopup()
    pause()
    type_letter(box, "n")
    assert (get_finding(segment, "spiculation"), panel.add_bar.ui.add.checked) == ("yes", True)
    box.setFocus(qt.Qt.MouseFocusReason)
    type_letter(box, "z")
    assert get_finding(segment, "spiculation") == "yes"
    click_button(panel.add_bar.ui.undo)
    assert (get_finding(segment, "spiculation"), len(settle(panel)), box.currentIndex) == ("", 8, 0)

    click_button(ui.touchUp)
    pause(least_turns=30)
    screenshot("TouchUpBelowEight")
    assert is_in_sight(panel.correction.touch_up.editor.findChild(qt.QToolButton, "Scissors"))
    press_key(qt.Qt.Key_Escape)


def check_a_late_outline_leaves_the_reader_where_they_are():
    panel, _volume = bare_ct()
    panel.add_bar.arm()
    red = slicer.app.layoutManager().sliceWidget("Red").sliceLogic()
    workers.OUTLINING.release()
    click_on(CENTRES[0])
    assert panel.add_bar.ui.add.text == "Outlining..."
    red.SetSliceOffset(offset := red.GetSliceOffset() + 30)
    (first,) = settle(panel)
    assert (red.GetSliceOffset(), selection().segment_id) == (offset, first)
    look_at(CENTRES[0] + 40)
    wait_until(lambda: not panel.correction.ui.tighter.enabled)
    workers.OUTLINING.release()
    click_on(CENTRES[1])
    box = panel.card.editors["spiculation"].widget
    box.showPopup()
    assert (len(settle(panel)), selection().segment_id) == (2, first)
    box.hidePopup()
    assert panel.job.ui.message.text.startswith("'Nodule 2' is outlined")


def check_a_scene_that_is_saved_right_after_an_edit_opens_out_of_date():
    _volume, node = load_case()
    panel = open_panel("NoduleRisk")
    press(panel.job)
    slicer.util.selectModule("Data")
    node.GetSegmentation().RemoveSegment(next(iter(marks.segments_of(node))))
    assert slicer.mrmlScene.WriteToMRB(str(FOLDER / "hasty.mrb"))
    assert not results.is_stale(panel.results.node)
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(FOLDER / "hasty.mrb"))
    slicer.app.processEvents()
    (table,) = marks.result_tables(slicer.mrmlScene)
    assert table.GetName().endswith("(out of date)")
    assert len(settle(open_panel("NoduleRisk"))) == 7


sys.exit(run_checks(globals()))
