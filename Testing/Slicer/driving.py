"""Working the panels from a script inside Slicer. Screenshots go to NODULESUITE_SCREENSHOTS, if that is set."""

import csv
import itertools
import os
import re
import time
import traceback
from pathlib import Path

import qt
import slicer

from nodulesuite.panels.watcher import watcher
from nodulesuite.scene.stored import analysis_of

CASE = Path(os.environ["NODULESUITE_DATA"]) / "lidc-0012"
FOLDER = Path(os.environ["NODULESUITE_TEST_FOLDER"])
# A change of size climbs one level of the panel's layouts in each turn of the event loop.
LAYOUT_TURNS = 30
PANEL_WIDTH = 440
MODULES = ("NoduleRisk", "NoduleHabitat", "NoduleRules")


def pause(seconds=0.4, least_turns=1):
    """Let the application run. Returns how many turns its event loop made."""
    end, turns = time.monotonic() + seconds, 0
    while time.monotonic() < end or turns < least_turns:
        slicer.app.processEvents()
        time.sleep(0.005)
        turns += 1
    return turns


def wait_until(condition, seconds=10):
    """For what follows after the watcher's quiet time, which a busy machine stretches."""
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        pause(0.05)


def open_panel(name):
    slicer.util.selectModule(name)
    pause()
    # With some fonts Slicer's own modules widen the dock, which never narrows again by itself.
    window = slicer.util.mainWindow()
    window.resizeDocks([window.findChild("QDockWidget", "PanelDockWidget")], [PANEL_WIDTH], qt.Qt.Horizontal)
    pause(0, least_turns=LAYOUT_TURNS)
    return slicer.util.getModuleWidget(name).panel


def finish(job):
    """Wait for a job that has been started, and give its message."""
    assert job.worker, job.ui.message.text
    while job.worker:
        pause(0.05)
    pause()
    assert not job.ui.message.styleSheet, job.ui.message.text
    return job.ui.message.text


def press(job):
    job.ui.run.click()
    return finish(job)


def click_row(table, row):
    table.selectRow(row)
    table.cellClicked(row, 0)
    pause()


def select(panel, segment_id):
    click_row(panel.nodules.table, panel.nodules.position_of(segment_id))


def cell_of(panel, segment_id, column=0):
    return panel.nodules.table.item(panel.nodules.position_of(segment_id), column)


def untick(panel, segment_id):
    cell_of(panel, segment_id).setCheckState(qt.Qt.Unchecked)
    pause()


def open_section(panel, section):
    """Batch and Train lie within another section."""
    panel.ui.research.collapsed = section not in (panel.batch, panel.train)
    section.ui.section.collapsed = False


def stop_renewal():
    """For checks of what stands on show between an edit and its new results."""
    for name in MODULES:
        slicer.util.getModuleWidget(name).panel.renewal.is_on = False
    slicer.util.getModuleWidget("NoduleRisk").panel.follow_up.renewal.is_on = False


def layout_faults(panel):
    """Widgets that overlap, text that is cut off, and whatever reaches beyond the panel's width."""
    pause(least_turns=LAYOUT_TURNS)
    faults = []
    for widget in (one for one in [panel.widget, *panel.widget.findChildren("QWidget")] if one.visible):
        name = f"{widget.className()} {widget.objectName}"
        if widget.inherits("QLabel") and widget.wordWrap and widget.height < widget.heightForWidth(widget.width):
            faults.append(f"{name} is cut off")
        if widget.inherits("QTableWidget") and widget.wordWrap and widget.horizontalScrollBar().maximum:
            faults.append(f"{name} is too wide")
        if widget.isWindow() or widget.layout() is None or widget.inherits("QAbstractScrollArea"):
            continue
        children = [one for one in widget.children() if one.isWidgetType() and one.visible]
        faults += [f"{one.objectName} leaves {name}" for one in children if not widget.rect.contains(one.geometry)]
        faults += [
            f"{one.objectName} overlaps {other.objectName}"
            for one, other in itertools.combinations(children, 2)
            if one.geometry.intersects(other.geometry)
        ]
    return faults


def screenshot(name, showing=None):
    if folder := os.environ.get("NODULESUITE_SCREENSHOTS"):
        if showing:
            pause(least_turns=LAYOUT_TURNS)
            slicer.util.mainWindow().findChild("qSlicerModulePanel").findChild("QScrollArea").ensureWidgetVisible(
                showing
            )
        slicer.util.forceRenderAllViews()
        pause(least_turns=LAYOUT_TURNS)
        slicer.util.mainWindow().grab().save(f"{folder}/{name}.png")


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def load_case():
    slicer.mrmlScene.Clear()
    return slicer.util.loadVolume(str(CASE / "ct.nii.gz")), slicer.util.loadSegmentation(str(CASE / "nodules.nii.gz"))


def type_in(editor, text):
    editor.widget.text = text
    editor.widget.editingFinished()
    pause()
    # A busy machine stretches the quiet time after which the panel takes in the entry.
    wait_until(lambda: not watcher()._timer.active)


def row_of(panel, position=0):
    return analysis_of(panel.results.node).rows[position]


def run_checks(names):
    """Run, in order, the functions that NODULESUITE_CHECKS matches, and give the exit status."""
    slicer.util.mainWindow().resize(1500, 1000)
    slicer.util.setDataProbeVisible(False)
    slicer.util.setApplicationLogoVisible(False)
    wanted = os.environ["NODULESUITE_CHECKS"]
    try:
        for name, check in list(names.items()):
            if re.match(wanted, name):
                print(name, flush=True)
                check()
    except Exception:
        traceback.print_exc()
        screenshot("Failure")
        return 1
    return 0
