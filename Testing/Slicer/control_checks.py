"""The controls must show what is used. test_desktop.py runs this inside Slicer, with NODULESUITE_PYTHON set."""

import json
import os
import sys
from pathlib import Path

import slicer

# Slicer does not put a script's folder on the path.
sys.path.insert(0, str(Path(__file__).parent))
from driving import FOLDER, finish, open_panel, pause, press, run_checks, stop_renewal, untick

from nodulesuite.panels import application
from nodulesuite.panels.sample import load_phantom
from nodulesuite.scene import maps


def clear(path_field):
    editor = path_field.findChild("QLineEdit")
    editor.selectAll()
    editor.backspace()
    pause()


def start_training(panel, name, more=""):
    ui = panel.train.ui
    ui.cohort.currentPath, ui.output.currentPath = str(FOLDER / "cohort.csv"), str(FOLDER / name)
    ui.label.currentText, ui.more.text = "label", f"--folds 2 {more}"
    panel.train.job.ui.run.click()


def radius_of(name):
    return json.loads((FOLDER / name / "model.json").read_text(encoding="utf-8"))["preprocessing"]["radius_mm"]


def check_the_python_of_the_environment_is_shown_and_not_saved():
    application.set_other_python("")
    field = open_panel("NoduleRules").ui.python
    assert (field.currentPath, field.enabled) == (os.environ["NODULESUITE_PYTHON"], False)
    assert slicer.app.userSettings().value(application.OTHER_PYTHON) == ""


def check_other_python_can_be_cleared():
    python = os.environ.pop("NODULESUITE_PYTHON")
    field = open_panel("NoduleRisk").ui.python
    field.currentPath = str(FOLDER / "wrong")
    assert application.other_python() == str(FOLDER / "wrong")
    clear(field)
    assert application.other_python() == ""
    os.environ["NODULESUITE_PYTHON"] = python


def check_every_path_field_stays_cleared():
    panel = open_panel("NoduleRisk")
    train, batch = panel.train.ui, panel.batch.ui
    for field in (panel.ui.model, train.cohort, train.output, batch.cohort, batch.output):
        field.currentPath = str(FOLDER / "absent")
        clear(field)
        panel.refresh()
        assert field.currentPath == "", field.objectName
    assert panel.settings().models == ()


def check_help_in_more_options_names_the_manuals_page():
    train = open_panel("NoduleHabitat").train
    train.ui.more.text = "--help"
    train.job.ui.run.click()
    assert "docs/options.md, under 'nodulesuite train habitat'" in train.job.ui.message.text


def check_training_takes_the_panels_radius_and_spares_the_next_scene():
    panel = open_panel("NoduleHabitat")
    panel.options.controls["habitat_radius"].value = 2.5
    start_training(panel, "outlived")
    slicer.mrmlScene.Clear()
    assert f"Its result is in {FOLDER / 'outlived'}" in finish(panel.train.job)
    assert (radius_of("outlived"), panel.ui.model.currentPath) == (2.5, "")


def check_a_models_radius_is_shown_and_the_users_comes_back():
    panel = open_panel("NoduleHabitat")
    box = panel.options.controls["habitat_radius"]
    box.value = 3.0
    start_training(panel, "typed", "--habitat-radius 2.25")
    finish(panel.train.job)
    panel.ui.ignore_scope.click()
    assert (radius_of("typed"), box.value, box.enabled) == (2.25, 2.25, False)
    clear(panel.ui.model)
    assert (box.value, box.decimals, box.enabled) == (3.0, 1, True)


def check_a_batch_with_other_options_or_another_model_is_marked():
    panel = open_panel("NoduleHabitat")
    batch, box = panel.batch, panel.options.controls["habitat_radius"]
    box.value = 2.5
    batch.ui.all_analyses.checked = False
    batch.ui.cohort.currentPath, batch.ui.output.currentPath = str(FOLDER / "cohort.csv"), str(FOLDER / "batch")
    press(batch.job)
    assert not batch.other_settings.text
    for radius in (1.8, 2.5):
        box.value = radius
        assert bool(batch.other_settings.text) == (radius != 2.5)
    panel.ui.model.currentPath = str(FOLDER / "outlived")
    assert "another model" in batch.other_settings.text
    assert not open_panel("NoduleRisk").batch.other_settings.text


def check_no_other_map_takes_the_place_of_one_that_is_removed():
    slicer.mrmlScene.Clear()
    load_phantom()
    panel = open_panel("NoduleHabitat")
    panel.options.controls["moran_map"].checked = True
    press(panel.job)
    moran = [node for key, node in maps.outputs_of(panel.results.node).items() if key.startswith("moran_map")]
    slicer.util.setSliceViewerLayers(foreground=moran[0], foregroundOpacity=0.5)
    untick(panel, "Segment_1")
    press(panel.job)
    assert [bool(slicer.mrmlScene.IsNodePresent(node)) for node in moran] == [False, True, True]
    for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        assert not layers.GetForegroundVolumeID()


stop_renewal()
sys.exit(run_checks(globals()))
