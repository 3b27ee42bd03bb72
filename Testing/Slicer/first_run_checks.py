"""The first run in a Slicer as it is downloaded. This runs without --testing, so its dialogs are real."""

import math
import os
import shutil
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
import qt
import slicer

sys.path.insert(0, str(Path(__file__).parent))
from driving import CASE, FOLDER, MODULES, finish, load_case, open_panel, read_csv, run_checks, screenshot, wait_until
from mouse import click_button, drag, look_at

from nodulesuite import optional
from nodulesuite.panels import report_box
from nodulesuite.scene.stored import analysis_of

EXPECTED = read_csv(FOLDER / "expected" / "nodules.csv")
TOLERANCE = 0.001


class Reader:
    """Clicks OK in every message box, and keeps what each one listed."""

    def __init__(self):
        self.dialogs, self.has_seen_progress = [], False
        self.timer = qt.QTimer()
        self.timer.connect("timeout()", self.look)
        self.timer.start(500)

    def look(self):
        dialog = qt.QApplication.activeModalWidget()
        if dialog and dialog.inherits("QMessageBox"):
            self.dialogs.append(dialog.detailedText.splitlines())
            self.photograph(dialog, f"FirstRunDialog{len(self.dialogs)}")
            click_button(dialog.button(qt.QMessageBox.Ok))
        elif dialog and self.dialogs and not self.has_seen_progress:
            self.has_seen_progress = True
            self.photograph(dialog, "FirstRunProgress")

    def photograph(self, dialog, name):
        if folder := os.environ.get("NODULESUITE_SCREENSHOTS"):
            dialog.grab().save(f"{folder}/{name}.png")


reader = Reader()


def check_this_slicer_is_as_it_was_downloaded():
    assert not find_spec("radiomics")
    assert not find_spec("flash_radiomics")
    assert not find_spec("onnxruntime")
    assert not any(map(shutil.which, ("cc", "gcc", "clang", "c++", "g++")))
    # To upgrade a package in our temporary folder, pip would remove Slicer's own copy.
    pins = FOLDER / "slicers_own.txt"
    pins.write_text("\n".join(f"{one.name}=={one.version}" for one in metadata.distributions()))
    os.environ["PIP_CONSTRAINT"] = str(pins)
    for name in MODULES:
        open_panel(name)
    assert reader.dialogs == []


def apply(name):
    panel = open_panel(name)
    panel.ui.ignore_scope.checked = True
    click_button(panel.job.ui.run)
    finish(panel.job)
    screenshot(f"FirstRun{name}")
    panel.results.export(FOLDER / f"{name}.csv")
    return read_csv(FOLDER / f"{name}.csv")


def is_close(cell, wanted):
    try:
        return math.isclose(float(cell), float(wanted), rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    except ValueError:
        return cell.replace("Segment_", "") == wanted.replace("Segment_", "")


def apply_in_each_panel():
    load_case()
    for name, column in zip(MODULES, ("risk_score", "habitat1_fraction", "rule_score_low"), strict=True):
        rows = apply(name)
        assert any(row[column] for row in rows)
        for row, wanted in zip(rows, EXPECTED, strict=True):
            for key in row.keys() - {"nodule", "message"}:
                assert is_close(row[key], wanted[key]), (key, row[key], wanted[key])
    panel = open_panel("NoduleRisk")
    with mock.patch.object(report_box, "open_in_browser") as browser:
        click_button(panel.report.job.ui.run)
        finish(panel.report.job)
    assert "High-High" in browser.call_args.args[0].read_text(encoding="utf-8")


def click_on_a_nodule():
    slicer.mrmlScene.Clear()
    slicer.util.loadVolume(str(CASE / "ct.nii.gz"))
    panel = open_panel("NoduleRisk")
    largest = max(EXPECTED, key=lambda row: float(row["volume_mm3"]))
    centre = np.array([float(largest[axis]) for axis in "xyz"])
    click_button(panel.add_bar.ui.add)
    look_at(centre)
    drag("Red", centre, centre)
    wait_until(lambda: panel.results.node, 120)
    (row,) = analysis_of(panel.results.node).rows
    assert (row["outline_source"], 0 < row["risk_score"] < 1) == ("model", True)
    screenshot("FirstRunClick")


def check_one_dialog_brings_all_three_panels():
    by_click = os.environ["NODULESUITE_FIRST_STEP"] == "click"
    for step in (click_on_a_nodule, apply_in_each_panel) if by_click else (apply_in_each_panel, click_on_a_nodule):
        step()
    (listed,) = reader.dialogs
    assert {*optional.PACKAGES["core"].values(), *optional.PACKAGES["prebuilt"].values()} == set(listed)
    assert not find_spec("radiomics")
    assert not {"flash_radiomics", "h5py", "onnxruntime"} & sys.modules.keys()


sys.exit(run_checks(globals()))
