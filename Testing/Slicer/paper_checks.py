"""A researcher's paper from the Train section, and its model in NoduleRisk. test_desktop.py runs this inside Slicer."""

import html
import json
import sys
import time
from pathlib import Path
from unittest import mock

import qt
import slicer

# Slicer does not put a script's folder on the path.
sys.path.insert(0, str(Path(__file__).parent))
from driving import (
    FOLDER,
    LAYOUT_TURNS,
    PANEL_WIDTH,
    cell_of,
    finish,
    layout_faults,
    open_panel,
    open_section,
    pause,
    read_csv,
    run_checks,
    screenshot,
    select,
    type_in,
    wait_until,
)
from mouse import choose, click_box, click_button, click_item

from nodulesuite import optional
from nodulesuite.panels import report_box, stored_lists, train_section
from nodulesuite.panels.train_form import FIELDS, LISTS
from nodulesuite.panels.widgets import scroll_area_of
from nodulesuite.scene.reading import get_finding, set_finding
from nodulesuite.scene.settings import SceneSettings

ALWAYS = {"action", "cohort", "by", "more", "output"}
TRIO = "Clinical, radiomics and combined"


def open_train(name="NoduleRisk"):
    panel = open_panel(name)
    open_section(panel, panel.train)
    pause(least_turns=LAYOUT_TURNS)
    return panel, panel.train.ui, panel.train.form


def on_show(ui):
    return {name for name in (*FIELDS, *LISTS) if getattr(ui, name).visible} - ALWAYS


def headings(table):
    return [table.horizontalHeaderItem(n).data(qt.Qt.UserRole) for n in range(table.columnCount)]


def look(panel, name, showing):
    """In both themes."""
    dock = slicer.util.mainWindow().findChild("QDockWidget", "PanelDockWidget")
    for theme in ("Dark", "Light"):
        slicer.app.setStyle(f"{theme} Slicer")
        slicer.app.setPalette(slicer.app.style().standardPalette())
        faults = layout_faults(panel)
        assert (faults, dock.width <= PANEL_WIDTH) == ([], True), (name, theme, faults, dock.width)
        screenshot(f"{name}{theme}", showing)


def run_job(panel, section, output):
    """The button is at the very foot of the panel, and what the job says at its start must come into sight."""
    job = section.job
    section.ui.output.currentPath = str(FOLDER / output)
    pause(least_turns=LAYOUT_TURNS)
    area = scroll_area_of(panel.widget)
    area.verticalScrollBar().value = 0
    area.ensureWidgetVisible(job.ui.run, 0, 0)
    click_button(job.ui.run)
    wait_until(lambda: "This should take" in job.ui.remarks.text or not job.worker, 180)
    pause(least_turns=LAYOUT_TURNS)
    wait_until(lambda: job.ui.remarks.visibleRegion().boundingRect() == job.ui.remarks.rect or not job.worker)
    assert job.worker, job.ui.message.text
    screenshot(f"Running-{output}")
    message = finish(job)
    wait_until(lambda: job.ui.message.visibleRegion().contains(qt.QPoint(1, 1)))
    screenshot(f"Finished-{output}")
    return message


def settle(panel):
    pause(1)
    wait_until(lambda: panel.results.rows and not (panel.job.worker or panel.results.is_stale), 120)
    pause()


def load_patient(panel, number):
    files = [str(FOLDER / "files" / f"s1p{number}-{name}.nii.gz") for name in ("ct", "mask")]
    nodes = slicer.util.loadVolume(files[0]), slicer.util.loadSegmentation(files[1])
    pause(1)
    # All these scans have one grid, so the segmentation is not chosen for the reader.
    panel.inputs.ui.segmentation.setCurrentNode(nodes[1])
    pause()


def check_the_settings_of_an_earlier_release_open_to_the_same_task():
    panel, ui, form = open_train()
    for task, action in (("Repeat the paper's study", "study"), ("Evaluate the chosen model", "evaluate")):
        stored = {"cohort": str(FOLDER / "paper.csv"), "label": "label", "positive": "", "action": task, "more": ""}
        SceneSettings(slicer.mrmlScene).set("train risk", stored | {"method": "AE-GCN, frozen VGG16", "output": "out"})
        panel.refresh()
        files = {"cohort": FOLDER / "paper.csv", "output": Path("out").absolute(), "label": "label"}
        assert (form.action, form.arguments()) == (action, files | ({"kind": "slicegraph"} if form.kind else {}))
    assert on_show(ui) == {"label", "positive", "ignore_scope"}
    slicer.mrmlScene.Clear()


def check_reader_agreement():
    panel, ui, _form = open_train()
    assert on_show(ui) == {"method", "label", "positive", "stable"}
    choose(ui.action, "Reader agreement")
    assert on_show(ui) == {"reader", "anonymous_readers", "feature_set", "models", "ignore_scope"}
    ui.cohort.currentPath = str(FOLDER / "readers.csv")
    click_button(panel.train.job.ui.run)
    assert "its reader column" in panel.train.job.ui.message.text
    choose(ui.reader, "by")
    choose(ui.feature_set, "From a parameter file")
    assert ui.parameters.visible
    choose(ui.feature_set, "original")
    click_box(ui.anonymous_readers)
    assert "Stable features" in run_job(panel, panel.train, "readers")
    assert json.loads((FOLDER / "readers" / "metrics.json").read_text(encoding="utf-8"))["icc_form"] == "ICC(1,1)"
    assert panel.ui.model.currentPath == ""
    look(panel, "Agreement", ui.section)


def check_the_three_models_are_trained_with_no_more_options():
    panel, ui, form = open_train()
    choose(ui.action, "Train a model")
    choose(ui.method, TRIO)
    ui.cohort.currentPath = str(FOLDER / "paper.xlsx")
    choose(ui.label, "histology")
    assert on_show(ui) == {
        *("method", "label", "merge", "exclude", "positive", "feature_set", "stable", "clinical", "classifier")
    }
    ui.merge.text, ui.stable.currentPath = "AIS,MIA", str(FOLDER / "readers")
    for title in ("Age (years)", "centre", "sex", "Smoking", "Long axis (mm), from the images", "centre"):
        click_item(form.clinical.widget, title)
    assert form.clinical.note.text == "Ticked: Age (years); sex; Smoking; Long axis (mm), from the images"
    assert not form.clinical.widget.findItems("histology", qt.Qt.MatchExactly)
    click_item(form.by.widget, "centre")
    look(panel, "TrainFeatures", ui.section)
    assert "AUC" in run_job(panel, panel.train, "trio")
    assert (panel.ui.modelSection.text, set(panel.chosen.findings)) == ("Model: trio", {"age", "sex", "smoking"})
    assert panel.model.model.training["settings"]["stable_features"]
    assert {"north", "south"} <= {row["group"] for row in read_csv(FOLDER / "trio" / "subgroups.csv")}
    with mock.patch.object(train_section, "open_in_browser") as opened:
        click_button(ui.report)
        click_button(ui.tables)
    assert [call.args[0] for call in opened.mock_calls] == [FOLDER / "trio" / n for n in ("report.html", "tables.xlsx")]
    look(panel, "Trained", ui.tables)


def check_a_tick_and_a_jobs_text_do_not_pass_to_another_cohort():
    panel, ui, form = open_train()
    (FOLDER / "other.csv").write_text("patient,image,mask,sex,long_axis_mm\n1,a.nrrd,b.nrrd,F,9\n")
    ui.cohort.currentPath = str(FOLDER / "other.csv")
    assert (form.clinical.ticked, panel.train.job.ui.message.text) == (["sex"], "")
    assert "not on offer here: Age (years); Smoking; Long axis (mm), from the images" in form.clinical.note.text
    assert "no such column" in ui.label.lineEdit().toolTip
    look(panel, "OtherCohort", ui.section)
    ui.cohort.currentPath = str(FOLDER / "paper.xlsx")
    assert (form.clinical.ticked[-1], ui.label.lineEdit().styleSheet) == ("long_axis_mm", "")


def add_folder(form, path):
    with mock.patch.object(stored_lists, "qt") as stand_in:
        stand_in.QFileDialog.getExistingDirectory.return_value = str(path)
        stand_in.QListWidgetItem, stand_in.QSize = qt.QListWidgetItem, qt.QSize
        click_button(form.models.add_folder)


def check_models_are_compared():
    panel, ui, form = open_train()
    choose(ui.action, "Compare models")
    assert on_show(ui) == {"label", "merge", "exclude", "positive", "models", "ignore_scope"}
    add_folder(form, FOLDER / "files")
    assert ("holds no model.json" in panel.train.job.ui.message.text, form.models.models) == (True, [])
    folders = [FOLDER / "trio", FOLDER / "trio" / "clinical"]
    for folder in [*folders, folders[0]]:
        add_folder(form, folder)
    click_button(form.models.add_shipped["rules"])
    click_item(form.models.widget, "The shipped rules model")
    click_button(form.models.remove)
    assert form.models.models == list(map(str, folders))
    assert "AUC" in run_job(panel, panel.train, "comparison")
    assert (ui.report.visible, ui.tables.visible, panel.ui.model.currentPath) == (True, True, str(folders[0]))
    look(panel, "Compare", ui.section)


def check_the_model_asks_for_its_findings_beside_the_shipped_scores():
    panel = open_panel("NoduleRisk")
    panel.ui.research.collapsed = True
    load_patient(panel, 3)
    click_button(panel.guideline.buttons["lung-rads"])
    click_button(panel.job.ui.run)
    settle(panel)
    box, table = panel.feature_model, panel.nodules.table
    select(panel, "Segment_1")
    assert headings(table)[2:] == ["Lung-RADS", "Suspicion score (research)", "Model 'trio' (research)"]
    # On an idle machine, the new results would come before the check.
    with mock.patch.object(panel.renewal, "is_on", False):
        choose(box.questions.editors["sex"].widget, "male")
        assert box.result.font.strikeOut()
    panel.refresh()
    settle(panel)
    assert box.result.text.startswith("Probability that histology is IAC: ")
    assert "Still unknown: Age; Smoking." in box.result.text
    for key in ("Segment_1", "Segment_2"):
        assert any(mark in cell_of(panel, key, 4).text() for mark in (" to ", "2 unknown"))
    panel.results.export(FOLDER / "unknown.csv")
    look(panel, "ModelAsks", box.widget)
    for word in ("fleischner", "bts", "lung-rads"):
        click_button(panel.guideline.buttons[word])
        assert layout_faults(panel) == [], word
        screenshot(f"ModelBeside-{word}", table)

    type_in(box.questions.editors["age"], "61")
    choose(panel.card.editors["smoking"].widget, "former")
    settle(panel)
    assert panel.inputs.of_scan["age"].widget.text == "61"
    assert [panel.results.rows[key]["features_unknown"] or "" for key in ("Segment_1", "Segment_2")] == ["", "Smoking"]
    look(panel, "ModelOffers", panel.nodules.table)
    click_box(panel.card.for_all["smoking"])
    settle(panel)
    assert [row["features_unknown"] or "" for row in panel.results.rows.values()] == ["", ""]
    assert "Brock" in panel.own.facts.text
    panel.results.export(FOLDER / "known.csv")
    look(panel, "ModelKnows", box.widget)


def check_a_field_keeps_its_place_and_its_typing_while_results_arrive():
    panel = open_panel("NoduleRisk")
    age, area = panel.feature_model.questions.editors["age"], scroll_area_of(panel.widget)
    qt.QApplication.setActiveWindow(slicer.util.mainWindow())
    area.ensureWidgetVisible(age.widget)
    age.widget.setFocus()
    pause()
    tops = set()
    # Without an age, the list and the guideline's answer have other texts.
    age.widget.text = ""
    age.widget.editingFinished()
    age.widget.insert("6")
    end = time.monotonic() + 120
    while time.monotonic() < end and not panel.results.nodule.row["features_unknown"]:
        pause(0.02)
        tops.add(age.widget.mapToGlobal(qt.QPoint(0, 0)).y())
    assert (age.widget.hasFocus(), get_finding(age.holder, "age"), len(tops)) == (True, "", 1), tops
    age.widget.insert("1")
    age.widget.editingFinished()
    settle(panel)
    assert (get_finding(age.holder, "age"), panel.results.nodule.row["features_unknown"] or "") == ("61.0", "")
    type_in(age, "61 kg")
    assert "is '61 kg'. Give a number" in panel.feature_model.questions.complaint.text
    assert "Correct or clear" in panel.results.ui.stale.text
    type_in(age, "61")
    settle(panel)


def check_another_models_numbers_are_struck_out():
    panel = open_panel("NoduleRisk")
    for folder, is_other in ((FOLDER / "trio" / "clinical", True), ("", True), (FOLDER / "trio", False)):
        panel.ui.model.currentPath = str(folder)
        pause()
        fonts = [cell_of(panel, "Segment_1", 4).font(), panel.feature_model.result.font, panel.own.facts.font]
        assert [font.strikeOut() for font in fonts] == [is_other] * 3
        assert ("no longer" in panel.feature_model.title.text, not panel.results.ui.export.enabled) == (is_other,) * 2


def check_the_model_is_in_the_report():
    panel = open_panel("NoduleRisk")
    with mock.patch.object(report_box, "open_in_browser") as browser:
        click_button(panel.report.job.ui.run)
        finish(panel.report.job)
    page = browser.call_args.args[0].read_text(encoding="utf-8")
    title, value = panel.feature_model.result.text.splitlines()[0].split(": ")
    assert [text for text in (title, html.escape(value), "trio", "former", "Suspicion score") if text not in page] == []


def check_findings_and_settings_stay_with_the_scene_and_reach_no_other_patient():
    panel, ui, form = open_train()
    known = panel.feature_model.result.text
    choose(ui.action, "Train a model")
    arguments, models = form.arguments(), form.models.models
    assert slicer.util.saveScene(str(FOLDER / "paper.mrb"))
    slicer.mrmlScene.Clear()
    pause()
    assert (form.kind, form.clinical.ticked, form.models.models, ui.label.count) == ("risk", [], [], 0)
    slicer.util.loadScene(str(FOLDER / "paper.mrb"))
    settle(panel)
    assert (form.arguments(), form.models.models) == (arguments, models)
    assert (panel.feature_model.result.text, panel.results.ui.stale.text) == (known, "")
    assert panel.card.editors["smoking"].widget.currentText == "former"

    # It is typed for this patient, and not yet entered as the next one arrives.
    age = panel.feature_model.questions.editors["age"].widget
    age.text = "62"
    age.setModified(True)
    load_patient(panel, 4)
    assert not panel.feature_model.widget.visible
    click_button(panel.job.ui.run)
    settle(panel)
    assert "Still unknown: Age; Sex; Smoking." in panel.feature_model.result.text
    assert panel.card.editors["smoking"].widget.currentText == "unknown"


def check_another_models_word_for_a_finding_does_not_pass_for_unknown():
    panel = open_panel("NoduleRisk")
    editor = panel.card.editors["smoking"]
    set_finding(editor.holder, "smoking", "heavy")
    settle(panel)
    assert (editor.widget.currentText, panel.results.nodule.row.get("features_probability_low")) == ("heavy", None)
    assert panel.results.nodule.row["risk_score"] is not None
    choose(editor.widget, "unknown")
    assert (editor.widget.count, get_finding(editor.holder, "smoking")) == (4, "")


def check_a_batch_applies_the_model_and_its_case_gives_the_same_probability():
    panel = open_panel("NoduleRisk")
    batch = panel.batch
    open_section(panel, batch)
    panel.train.ui.section.collapsed = True
    batch.ui.all_analyses.checked, batch.ui.cohort.currentPath = False, str(FOLDER / "paper.xlsx")
    run_job(panel, batch, "batch")
    assert (headings(batch.ui.table)[3], batch.other_settings.text) == ("Model 'trio' (research)", "")
    batch.ui.table.selectRow(0)
    click_button(batch.ui.open_case)
    click_button(panel.job.ui.run)
    settle(panel)
    wanted = float(read_csv(FOLDER / "batch" / "nodules.csv")[0]["features_probability"])
    assert panel.results.nodule.row["features_probability"] == wanted


def check_a_batch_of_several_models_shows_each_under_its_name():
    row = read_csv(FOLDER / "several" / "nodules.csv")[0]
    models = json.loads((FOLDER / "several" / "run.json").read_text(encoding="utf-8"))["models"].values()
    for name, kind in (("NoduleRules", "rules"), ("NoduleRisk", "risk")):
        panel = open_panel(name)
        open_section(panel, panel.batch)
        panel.batch.ui.output.currentPath = str(FOLDER / "several")
        table, own = panel.batch.ui.table, [model for model in models if model["kind"] == kind]
        cells = {heading: table.item(0, n).text() for n, heading in enumerate(headings(table))}
        assert len(own) == 2
        for model in own:
            column = "risk_score" if kind == "risk" else f"{model['probability_column']}_low"
            text = next(text for heading, text in cells.items() if heading.startswith(f"{model['name']}: "))
            assert abs(float(text[:5].strip("<>, t")) - float(row[model["prefix"] + column])) <= 0.01, (text, row)
            assert model["name"] in panel.batch.other_settings.text
        assert not any(heading.startswith(("Suspicion", "Similar")) for heading in cells)
    look(panel, "SeveralModels", panel.batch.other_settings)


def check_slicers_own_process_has_imported_no_package_for_training():
    for extra in ("evaluation", "tabular", "deep"):
        assert not optional.PACKAGES[extra].keys() & sys.modules.keys()


sys.exit(run_checks(globals()))
