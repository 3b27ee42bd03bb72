"""Uses the three panels as a reader would. test_desktop.py runs this inside Slicer."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import qt
import slicer

# Slicer does not put a script's folder on the path.
sys.path.insert(0, str(Path(__file__).parent))
from driving import (
    CASE,
    FOLDER,
    cell_of,
    finish,
    load_case,
    open_panel,
    open_section,
    pause,
    press,
    read_csv,
    row_of,
    run_checks,
    screenshot,
    select,
    stop_renewal,
    type_in,
    untick,
    wait_until,
)

from nodulesuite import optional
from nodulesuite.core.analysis import Analysis
from nodulesuite.core.method import Method
from nodulesuite.core.options import option
from nodulesuite.methods.registry import registered
from nodulesuite.panels.options import OptionControls
from nodulesuite.scene import maps, results
from nodulesuite.scene.stored import analysis_of, comparison_of


def check_each_panel_equals_the_command_line():
    load_case()
    expected = read_csv(FOLDER / "expected" / "nodules.csv")
    for name, column in (
        ("NoduleRisk", "risk_score"),
        ("NoduleRules", "rule_score_low"),
        ("NoduleHabitat", "habitat1_fraction"),
    ):
        panel = open_panel(name)
        press(panel.job)
        assert panel.nodules.table.rowCount == 8
        panel.results.export(FOLDER / f"{name}.csv")
        exported = read_csv(FOLDER / f"{name}.csv")
        assert column in exported[0]
        for row, wanted in zip(exported, expected, strict=True):
            for key in row.keys() - {"nodule", "message"}:
                assert row[key].replace("Segment_", "") == wanted[key].replace("Segment_", ""), (
                    key,
                    row[key],
                    wanted[key],
                )
        panel.job.say("")


def check_a_row_centres_its_nodule_in_a_lung_window_under_the_overlay():
    panel = open_panel("NoduleHabitat")
    select(panel, "Segment_9")
    volume, segmentation = panel.inputs.settings.inputs
    view = slicer.app.layoutManager().sliceWidget("Red")
    centre = slicer.util.arrayFromVTKMatrix(view.mrmlSliceNode().GetSliceToRAS())[:3, 3]
    assert np.allclose(centre, segmentation.GetSegmentCenterRAS("Segment_9"), atol=2.6), centre
    assert min(view.mrmlSliceNode().GetFieldOfView()[:2]) < 60
    assert (volume.GetDisplayNode().GetWindow(), volume.GetDisplayNode().GetLevel()) == (1500, -600)
    assert view.mrmlSliceCompositeNode().GetLabelVolumeID() == maps.outputs_of(panel.results.node)["overlay"].GetID()
    panel.own.convert.click()
    pause()
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 9
    assert panel.inputs.settings.inputs == (volume, segmentation)


def check_findings_and_contours_make_results_stale_until_applied_again():
    panel = open_panel("NoduleRules")
    table, count = panel.results.node, slicer.mrmlScene.GetNumberOfNodes()
    assert not panel.results.ui.stale.visible
    select(panel, "Segment_4")
    panel.card.editors["spiculation"].widget.currentText = "yes"
    wait_until(lambda: panel.results.ui.stale.visible)
    assert table.GetName().endswith("(out of date)")
    assert not panel.own.rules.visible
    panel.ui.ignore_scope.checked = True
    press(panel.job)
    assert (panel.results.node, slicer.mrmlScene.GetNumberOfNodes()) == (table, count)
    assert "R5" in row_of(panel, 3)["rules_fired"]
    assert not panel.results.ui.stale.visible

    panel.inputs.ui.edit.click()
    pause()
    assert slicer.util.selectedModule() == "SegmentEditor"
    volume, segmentation = panel.inputs.settings.inputs
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, "Segment_1", volume)
    slicer.util.updateSegmentBinaryLabelmapFromArray(voxels | np.roll(voxels, 1, 2), segmentation, "Segment_1", volume)
    pause(0.8, least_turns=100)
    assert results.is_stale(table)


def check_a_saved_scene_keeps_settings_and_results():
    panel = open_panel("NoduleHabitat")
    radius = panel.options.controls["habitat_radius"]
    radius.value = 2.5
    untick(panel, "Segment_1")
    panel.inputs.settings.inputs[1].GetSegmentation().GetSegment("Segment_2").SetName("<b>=1+1</b>")
    press(panel.job)
    before = analysis_of(panel.results.node)
    assert slicer.util.saveScene(str(FOLDER / "scene.mrb"))
    slicer.mrmlScene.Clear()
    pause()
    assert (radius.value, panel.results.widget.visible) == (1.8, False)
    slicer.util.loadScene(str(FOLDER / "scene.mrb"))
    pause(1)
    assert radius.value == 2.5
    assert (analysis_of(panel.results.node), panel.results.ui.stale.visible) == (before, False)
    assert (len(panel.results.rows), cell_of(panel, "Segment_2").text()) == (7, "<b>=1+1</b>\nby reader")
    assert cell_of(panel, "Segment_1").checkState() == qt.Qt.Unchecked
    assert open_panel("NoduleRules").card.editors["spiculation"].widget.currentText == "yes"


def check_cancel_stops_the_worker_and_errors_are_plain():
    load_case()
    panel = open_panel("NoduleRisk")
    panel.job.ui.run.click()
    # With no pause, in which a warm worker could finish.
    worker = panel.job.worker
    panel.job.ui.cancel.click()
    pause()
    assert (worker.is_running, worker.status.path.parent.exists(), panel.results.node) == (False, False, None)
    slicer.mrmlScene.Clear()
    pause()
    panel.job.ui.run.click()
    assert panel.job.ui.message.text == "Choose a CT volume."


def check_a_batch_runs_and_a_row_opens_its_case():
    panel = open_panel("NoduleRules")
    batch = panel.batch
    open_section(panel, batch)
    batch.ui.cohort.currentPath, batch.ui.output.currentPath = str(FOLDER / "cohort.csv"), str(FOLDER / "batch")
    assert "32 ok" in press(batch.job)
    batch.ui.table.selectRow(1)
    batch.ui.open_case.click()
    pause()
    screenshot("Batch")
    press(panel.job)
    row, wanted = (
        row_of(panel, 1),
        read_csv(FOLDER / "batch" / "nodules.csv")[1],
    )
    assert (row["nodule"], row["rule_score_low"]) == (wanted["nodule"], float(wanted["rule_score_low"]))


def train(panel, method, more, name, label="label"):
    section = panel.train
    open_section(panel, section)
    section.ui.cohort.currentPath, section.ui.output.currentPath = str(FOLDER / "cohort.csv"), str(FOLDER / name)
    section.ui.label.currentText, section.ui.method.currentText, section.ui.more.text = (
        label,
        method,
        f"--folds 2 {more}",
    )
    assert "AUC" in press(section.job)
    assert (panel.ui.model.currentPath, panel.ui.modelSection.text) == (str(FOLDER / name), f"Model: {name}")
    assert section.ui.report.visible


def load_cohort_case(patient):
    files = [str(FOLDER / "files" / f"s0p{patient}-{name}.nii.gz") for name in ("ct", "mask")]
    return slicer.util.loadVolume(files[0]), slicer.util.loadSegmentation(files[1])


def check_the_sample_brock_and_saving_a_case_into_a_cohort():
    slicer.mrmlScene.Clear()
    slicer.util.selectModule("SampleData")
    slicer.util.findChild(slicer.util.mainWindow(), "Synthetic lung nodulesPushButton").click()
    panel = open_panel("NoduleRisk")
    type_in(panel.inputs.of_scan["age"], "old")
    assert "Give a number" in panel.inputs.complaint.text
    type_in(panel.inputs.of_scan["age"], "65")
    press(panel.job)
    assert 0 < row_of(panel)["brock_probability_low"] < row_of(panel)["brock_probability_high"]
    assert open_panel("NoduleRules").inputs.of_scan["age"].widget.text == "65"
    panel.inputs.save_case(FOLDER / "collected.csv", "007")
    assert "phantom" not in (FOLDER / "collected.csv").read_text(encoding="utf-8")
    assert [(row["patient"], row["age"], row["contrast"]) for row in read_csv(FOLDER / "collected.csv")] == [
        ("007", "65.0", "no")
    ] * 3


def check_follow_up_pairs_nodules_and_takes_a_correction():
    earlier = load_case()
    now = slicer.util.loadVolume(str(CASE / "ct.nii.gz")), slicer.util.loadSegmentation(str(CASE / "nodules.nii.gz"))
    matrix = np.eye(4)
    matrix[:3, 3] = (20, -15, 30)
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    for node in now:
        node.SetAndObserveTransformNodeID(transform.GetID())
    now[1].GetSegmentation().RemoveSegment("Segment_2")
    panel = open_panel("NoduleRisk")
    panel.inputs.ui.volume.setCurrentNode(now[0])
    panel.inputs.ui.segmentation.setCurrentNode(now[1])
    section = panel.follow_up
    section.ui.section.collapsed = False
    section.ui.volume.setCurrentNode(earlier[0])
    section.ui.segmentation.setCurrentNode(earlier[1])
    section.ui.interval_days.value = 180
    press(section.job)
    assert [row["pairing"] for row in comparison_of(section.node).rows] == ["paired"] * 7 + ["vanished"]
    table = section.ui.table
    combo = next(table.cellWidget(n, 1) for n in range(table.rowCount) if table.item(n, 0).text() == "Segment_1")
    combo.activated(combo.findText("Segment_2"))
    finish(section.job)
    screenshot("FollowUp")
    first = comparison_of(section.node).rows[0]
    assert (first["earlier_nodule"], first["paired_by"]) == ("Segment_2", "reader")
    earlier[1].GetSegmentation().RemoveSegment("Segment_3")
    wait_until(lambda: section.ui.stale.visible)
    section.ui.section.collapsed = True


def check_with_training_explain_shows_the_features_in_words():
    load_case()
    panel = open_panel("NoduleRisk")
    press(panel.job)
    select(panel, "Segment_4")
    panel.results.ui.explain.click()
    finish(panel.job)
    features = [panel.results.ui.effects.item(row, 0).text() for row in range(11)]
    assert panel.results.ui.effects.visible
    assert any("diameter" in words for words in features)
    assert not any("glcm" in words or "_" in words for words in features)
    screenshot("Explain", panel.results.ui.explain)


def check_with_training_a_habitat_model_is_made_applied_and_followed_over_time():
    slicer.mrmlScene.Clear()
    panel = open_panel("NoduleHabitat")
    train(panel, "Habitats 1 and 2, SVM", "", "habitat-model")
    panel.options.controls["habitat_stability"].checked = True
    for patient, date in ((1, "2021-06-01"), (2, "2020-01-15")):
        volume, segmentation = load_cohort_case(patient)
        segmentation.GetSegmentation().GetNthSegment(0).SetName("Right upper")
        pause()
        panel.inputs.ui.volume.setCurrentNode(volume)
        panel.inputs.ui.segmentation.setCurrentNode(segmentation)
        type_in(panel.inputs.of_scan["date"], date)
        press(panel.job)
        assert row_of(panel)["habitat_class"] == str(patient % 2)
    panel.results.ui.explain.click()
    finish(panel.job)
    panel.over_time.ui.section.collapsed = False
    panel.over_time.ui.scans.item(1, 0).setCheckState(qt.Qt.Checked)
    pause(0.1)
    # A warm worker may have matched these small scans already.
    if panel.over_time.job.worker:
        finish(panel.over_time.job)
    points = panel.over_time.ui.points
    assert [points.item(row, 0).text() for row in range(2)] == ["2020-01-15", "2021-06-01"]
    assert all(0 <= float(points.item(row, points.columnCount - 1).text().strip("<>")) <= 1 for row in range(2))
    screenshot("HabitatModel", panel.over_time.ui.points)


def check_with_training_mined_rules_are_made_and_applied():
    slicer.mrmlScene.Clear()
    panel = open_panel("NoduleRules")
    train(panel, "Mine and fuse new rules", "--max-rules 5 --predictors halo", "rule-model", "sign")
    load_cohort_case(1)
    pause()
    panel.card.editors["halo"].widget.currentText = "yes"
    press(panel.job)
    assert row_of(panel)["rule_probability_low"] == row_of(panel)["rule_probability_high"] > 0.5
    screenshot("Train", panel.train.ui.report)


def check_with_training_an_ae_gcn_model_shows_its_attention_and_slices():
    slicer.mrmlScene.Clear()
    panel = open_panel("NoduleRisk")
    train(panel, "AE-GCN, frozen VGG16", f"--patch 32 --epochs 6 --backbone {FOLDER / 'vgg'}", "slice-model")
    load_cohort_case(1)
    panel.options.controls["attention_map"].checked = True
    pause()
    press(panel.job)
    assert 0 < row_of(panel)["label_probability"] < 1
    shown = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode().GetForegroundVolumeID()
    assert (slicer.mrmlScene.GetNodeByID(shown).GetName(), panel.own.slicePlot.visible) == ("Segment_1 attention", True)
    slices = panel.results.nodule.details["slicegraph"]
    plotted = panel.slice_chart.view.chart().GetPlot(0).GetInput().GetColumnByName("probability")
    assert [plotted.GetValue(n) for n in range(plotted.GetNumberOfValues())] == slices["slice_probabilities"]
    assert not slicer.util.getNodesByClass("vtkMRMLPlotSeriesNode") + slicer.util.getNodesByClass(
        "vtkMRMLPlotChartNode"
    )
    screenshot("SliceGraph", panel.own.slicePlot)


def check_with_training_slicers_own_process_has_imported_none_of_the_workers_packages():
    """All jobs so far ran in another Python. Slicer's pydicom imports tqdm, and we read scans and validate models."""
    ours = {"markupsafe", *(name for packages in optional.PACKAGES.values() for name in packages)}
    assert ours & sys.modules.keys() <= {"tqdm", "fastjsonschema", "zlib_ng"}


def check_a_new_option_gets_a_control():
    @dataclass(kw_only=True)
    class Toy(Analysis):
        repeats: int = option(2, "how often", title="Repeats")
        hidden: bool = option(False, "not for panels")

    section = qt.QWidget()
    qt.QFormLayout(section)
    with registered(Method(name="toy", title="A toy", module="rules", analysis=Toy)):
        options = OptionControls("rules", section, None)
        assert (list(options.controls), options.values()) == (["repeats"], {})
        options.controls["repeats"].text = "5"
        assert options.values() == {"repeats": 5}


def check_the_logic_classes_and_self_tests():
    import NoduleHabitat
    import NoduleRisk
    import NoduleRules

    nodes = load_case()
    assert NoduleRisk.NoduleRiskLogic().process(*nodes, ["Segment_4"]).GetNumberOfRows() == 1
    for name in ("radius_mm", "habitat_radius"):
        table = NoduleHabitat.NoduleHabitatLogic().process(*nodes, ["Segment_4"], moran_map=True, **{name: 2.5})
        assert (
            analysis_of(table).run["settings"]["habitat"]["radius_mm"]
            == analysis_of(table).settings["radius_mm"]
            == 2.5
        )
        assert "moran_map Segment_4" in maps.outputs_of(table)
    slicer.mrmlScene.Clear()
    for test in (NoduleRisk.NoduleRiskTest, NoduleHabitat.NoduleHabitatTest, NoduleRules.NoduleRulesTest):
        test().runTest()


stop_renewal()
sys.exit(run_checks(globals()))
