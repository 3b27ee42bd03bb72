"""Starts the desktop application named by SLICER_EXECUTABLE, which needs a display and PyRadiomics."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import SimpleITK as sitk
from support import DATA, ROOT, make_cohort, read_csv, run, tiny_vgg, write_csv
from uneven_series import SERIES, write_uneven_series

from nodulesuite.cohorts.tables import write_table

SLICER = os.environ.get("SLICER_EXECUTABLE")
MODULES = [ROOT / name for name in ("NoduleRisk", "NoduleHabitat", "NoduleRules")]
VERSION1 = ROOT / "Testing" / "core" / "version1"
pytestmark = pytest.mark.skipif(not SLICER, reason="SLICER_EXECUTABLE is not set")


def slicer(*words, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    return subprocess.run([SLICER, "--no-splash", *words], env=environment, capture_output=True, text=True, timeout=900)


def headless(*words, **variables):
    return slicer("--no-main-window", "--python-script", ROOT / "NoduleLogic" / "batch.py", "--", *words, **variables)


def test_a_batch_in_slicer_gives_the_command_lines_table_and_exit_status(tmp_path):
    cohort = make_cohort(tmp_path, 3)
    finished = headless("batch", cohort, "-o", tmp_path / "slicer", "--jobs", "2", "--install")
    assert finished.returncode == 0, finished.stderr
    assert "100%|##" in finished.stderr
    assert run("batch", cohort, "-o", tmp_path / "plain") == 0
    assert read_csv(tmp_path / "slicer" / "nodules.csv") == read_csv(tmp_path / "plain" / "nodules.csv")

    write_csv(cohort, [*read_csv(cohort), read_csv(cohort)[0] | {"segment": "9", "nodule": "absent"}])
    assert headless("batch", cohort, "-o", tmp_path / "slicer").returncode == 1
    refused = headless("batch", tmp_path / "Müller 肺.csv", "-o", tmp_path / "x")
    assert (refused.returncode, "Müller 肺.csv" in refused.stderr) == (2, True), refused.stderr
    assert headless("batch", "--no-such-option").returncode == 2


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a shell script and a signal")
def test_a_worker_that_a_signal_ends_gives_the_shells_exit_status(tmp_path):
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\nkill -TERM $$\n")
    python.chmod(0o700)
    assert headless("demo", "-o", tmp_path / "demo", NODULESUITE_PYTHON=str(python)).returncode == 128 + signal.SIGTERM


def check_panels(folder, pattern, script="panel_checks.py", **variables):
    # The halo tells the sign of all but one patient; a perfect copy of the label would be no predictor.
    make_cohort(folder, 24, sign=lambda n, _: int(n % 4 < 2), halo=lambda n, _: int(n % 4 < 2 and n != 4))
    words = [
        "--testing",
        "--additional-module-paths",
        *MODULES,
        "--python-script",
        Path(__file__).with_name(script),
    ]
    variables |= {"NODULESUITE_DATA": str(DATA), "NODULESUITE_TEST_FOLDER": str(folder), "NODULESUITE_CHECKS": pattern}
    finished = slicer(*words, **variables)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert "Traceback" not in finished.stdout + finished.stderr


def test_the_panels_in_slicers_own_python(tmp_path, data):
    case = data / "lidc-0012"
    assert run("analyze", case / "ct.nii.gz", case / "nodules.nii.gz", "-o", tmp_path / "expected") == 0
    check_panels(tmp_path, "check_(?!with_training)")


def test_the_list_the_views_and_the_three_modules_go_together(tmp_path, data):
    check_panels(tmp_path, "check_", "list_checks.py")


def test_one_patient_at_a_time(tmp_path, data):
    check_panels(tmp_path, "check_", "patient_checks.py")


def test_what_no_longer_goes_with_the_numbers_is_marked(tmp_path, data):
    check_panels(tmp_path, "check_", "notice_checks.py")


def test_nodules_are_added_and_corrected_with_the_mouse(tmp_path, data):
    check_panels(tmp_path, "check_", "click_checks.py")


def test_from_a_click_to_the_next_step_the_report_and_dicom(tmp_path, data):
    check_panels(tmp_path, "check_", "guideline_checks.py")


def test_the_controls_show_what_is_used(tmp_path):
    check_panels(tmp_path, "check_", "control_checks.py", NODULESUITE_PYTHON=sys.executable)


def as_workbook(cohort):
    rows = read_csv(cohort)
    write_table(cohort.with_suffix(".xlsx"), list(rows[0]), rows)
    return cohort.with_suffix(".xlsx")


def test_the_panels_offer_each_package_before_they_need_it(tmp_path):
    as_workbook(make_cohort(tmp_path, 2, halo=lambda patient, kind: kind))
    check_panels(tmp_path, "check_", "first_use_checks.py", NODULESUITE_PYTHON=sys.executable)


def test_the_script_offers_the_reader_of_a_workbook(tmp_path):
    cohort, model = as_workbook(make_cohort(tmp_path, 2)), VERSION1 / "rules"

    def on_first_use(*words, **variables):
        script = Path(__file__).with_name("hiding.py")
        return slicer("--no-main-window", "--python-script", script, "--", *words, **variables)

    refused = on_first_use("train", "rules", cohort, "--label", "label", "-o", tmp_path / "model")
    assert (refused.returncode, "openpyxl" in refused.stderr, "Add --install" in refused.stderr) == (2, True, True)
    batch = ("batch", cohort, "--only", "rules", "--model", model, "--jobs", "1", "-o")
    assert on_first_use(*batch, tmp_path / "own", "--install").returncode == 0
    assert on_first_use(*batch, tmp_path / "other", NODULESUITE_PYTHON=sys.executable).returncode == 0


def test_a_scan_from_dicom_has_the_command_lines_scope(tmp_path, data):
    for name, outlines in (("lidc-0001", "SEG"), ("r01-001", "RTSTRUCT")):
        assert run("analyze", data / name / "CT", data / name / outlines, "--only", "rules", "-o", tmp_path / name) == 0
    check_panels(tmp_path, "check_", "dicom_checks.py", NODULESUITE_PYTHON=sys.executable)


def test_a_series_that_is_no_even_stack_is_measured_as_on_the_command_line_or_refused(tmp_path):
    for name in SERIES:
        files = write_uneven_series(tmp_path / name, name)
        run("analyze", *files, "--only", "rules", "-o", tmp_path / name / "out")
    check_panels(tmp_path, "check_", "series_checks.py", NODULESUITE_PYTHON=sys.executable)


def paper_cohorts(folder):
    """A cohort with clinical columns, of which smoking is the model's own, and three readers' outlines of its start."""
    columns = {
        "Age (years)": lambda patient, _: 50 + 7 * patient % 23 + 6 * (patient % 2),
        "sex": lambda patient, _: "FM"[patient % 5 < 2],
        "Smoking": lambda patient, _: ("never", "former", "current")[patient % 7 % 3],
        "centre": lambda patient, _: "north" if patient % 4 < 2 else "south",
        "histology": lambda patient, kind: "IAC" if kind else ("AIS", "MIA")[patient % 4 < 2],
    }
    rows = read_csv(make_cohort(folder, 40, seed=1, name="paper.csv", **columns))
    outlines = []
    for number, row in enumerate(rows[:10]):
        labels = sitk.ReadImage(folder / row["mask"]) == int(row["segment"])
        for reader, radius in {"A": (0, 0, 0), "B": (1, 0, 0), "C": (0, 1, 0)}.items():
            mask = f"files/{number}{reader}.nii.gz"
            sitk.WriteImage(sitk.BinaryDilate(labels, radius), folder / mask)
            outlines.append({key: row[key] for key in ("patient", "nodule", "image")} | {"mask": mask, "by": reader})
    write_csv(folder / "readers.csv", outlines)
    return as_workbook(folder / "paper.csv"), folder / "readers.csv"


def test_a_whole_paper_from_the_panel_whose_model_then_gives_the_command_lines_numbers(tmp_path):
    paper_cohorts(tmp_path)
    models = [word for kind in ("risk", "rules") for word in ("--model", kind, "--model", VERSION1 / kind)]
    few = write_csv(tmp_path / "few.csv", read_csv(tmp_path / "paper.csv")[:4])
    assert run("batch", few, "--only", "risk,rules", *models, "--ignore-scope", "-o", tmp_path / "several") == 0
    check_panels(tmp_path, "check_", "paper_checks.py", NODULESUITE_PYTHON=sys.executable)

    files = [tmp_path / "files" / f"s1p3-{name}.nii.gz" for name in ("ct", "mask")]
    for name, findings in (("unknown", {"sex": "male"}), ("known", {"sex": "male", "age": 61, "Smoking": "former"})):
        given = ("--findings", write_csv(tmp_path / "findings.csv", [findings]), "--model", tmp_path / "trio")
        assert run("analyze", *files, *given, "--only", "risk", "-o", tmp_path / name) == 0
        exported, expected = read_csv(tmp_path / f"{name}.csv"), read_csv(tmp_path / name / "nodules.csv")
        for row, wanted in zip(exported, expected, strict=True):
            assert bool(row["features_probability"]) == (name == "known")
            compared = [key for key in wanted if key.startswith(("features_", "risk_score", "brock_", "lung_rads"))]
            assert [row[key] for key in compared] == [wanted[key] for key in compared]


def test_the_script_runs_a_papers_commands_and_installs_only_with_consent(tmp_path):
    (cohort, readers), python = paper_cohorts(tmp_path), {"NODULESUITE_PYTHON": sys.executable}
    labelled = (cohort, "--label", "label", "--by", "centre")
    for output, words in {
        "readers": ("agreement", readers, "--reader", "by", "--set", "original"),
        "trio": ("train", "features", *labelled, "--set", "original", "--clinical", "age", "--folds", "2"),
        "comparison": ("compare", tmp_path / "trio", tmp_path / "trio" / "clinical", "risk", *labelled),
    }.items():
        command = (*words, "--jobs", "1", "-o", tmp_path / output)
        script = Path(__file__).with_name("declining.py")
        for consent, answer in (([], "Add --install"), (["--install"], "were not installed")):
            refused = slicer("--no-main-window", "--python-script", script, "--", *command, *consent)
            assert (refused.returncode, "matplotlib" in refused.stderr, answer in refused.stderr) == (2, True, True)
        finished = headless(*command, **python)
        assert (finished.returncode, "This should take" in finished.stderr) == (0, True), finished.stderr
        assert (tmp_path / output / "tables.xlsx").is_file()


def test_the_tutorials_pictures(tmp_path, data):
    check_panels(tmp_path, "check_", "screenshots.py")


def test_training_from_the_panels_in_another_python(tmp_path, data):
    tiny_vgg(tmp_path / "vgg")
    check_panels(tmp_path, "check_with_training", NODULESUITE_PYTHON=sys.executable)
