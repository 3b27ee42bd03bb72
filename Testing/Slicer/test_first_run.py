"""Installing on first use, in the Slicer named by SLICER_FRESH_EXECUTABLE, which has no extension and no added package.

It needs a display and the network. The packages go into a temporary folder, so that Slicer stays fresh.
"""

import os
import subprocess
from pathlib import Path

import pytest
from support import DATA, ROOT, read_csv, run

from nodulesuite import optional

SLICER = os.environ.get("SLICER_FRESH_EXECUTABLE")
MODULES = [ROOT / name for name in ("NoduleRisk", "NoduleHabitat", "NoduleRules")]
pytestmark = [
    pytest.mark.skipif(not SLICER, reason="SLICER_FRESH_EXECUTABLE is not set"),
    pytest.mark.skipif(not optional.HAS_PREBUILT_WHEEL, reason="there is no prebuilt engine"),
]


def fresh_slicer(folder, *words, **variables):
    packages = folder / "packages" / "lib" / "python3.12" / "site-packages"
    packages.mkdir(parents=True, exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if name != "NODULESUITE_PYTHON"} | {
        "PATH": str(folder / "no programs"),
        "PIP_PREFIX": str(folder / "packages"),
        "PYTHONPATH": str(packages),
        "NODULESUITE_CACHE": str(folder / "cache"),
    }
    command = [SLICER, "--no-splash", "--disable-settings", "--ignore-slicerrc", *words]
    return subprocess.run(command, env=environment | variables, capture_output=True, text=True, timeout=900)


@pytest.fixture
def case(tmp_path, data):
    """The files of a scan, whose results by PyRadiomics are in the folder 'expected'."""
    assert optional.has_radiomics()
    files = data / "lidc-0012" / "ct.nii.gz", data / "lidc-0012" / "nodules.nii.gz"
    # Its slices are too thick for the rules.
    assert run("analyze", *files, "--ignore-scope", "-o", tmp_path / "expected") == 0
    return files


@pytest.mark.parametrize("first_step", ["apply", "click"])
@pytest.mark.usefixtures("case")
def test_one_dialog_brings_all_three_panels(tmp_path, first_step):
    finished = fresh_slicer(
        tmp_path,
        *("--additional-module-paths", *MODULES, "--python-script", Path(__file__).with_name("first_run_checks.py")),
        NODULESUITE_DATA=str(DATA),
        NODULESUITE_TEST_FOLDER=str(tmp_path),
        NODULESUITE_CHECKS="check_",
        NODULESUITE_FIRST_STEP=first_step,
    )
    said = finished.stdout + finished.stderr
    assert (finished.returncode, "Traceback" in said, "Building wheel" in said) == (0, False, False), said


def test_the_script_installs_the_same_with_consent_and_explains_a_parameter_file(tmp_path, case):
    def script(*words):
        return fresh_slicer(
            tmp_path, "--no-main-window", "--python-script", ROOT / "NoduleLogic/batch.py", "--", *words
        )

    refused = script("analyze", *case, "-o", tmp_path / "out")
    assert (refused.returncode, "flash-radiomics" in refused.stderr, "--install" in refused.stderr) == (2, True, True)
    finished = script("analyze", *case, "--ignore-scope", "-o", tmp_path / "out", "--install")
    assert finished.returncode == 0, finished.stdout + finished.stderr
    scores = [
        [
            float(row[key])
            for row in read_csv(tmp_path / name / "nodules.csv")
            for key in ("risk_score", "rule_score_low")
        ]
        for name in ("out", "expected")
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.001)

    (tmp_path / "cohort.csv").write_text("image,mask\n{},{}\n".format(*case))
    (tmp_path / "own.yaml").write_text("imageType:\n  Original: {}\n")
    refused = script("features", tmp_path / "cohort.csv", "--set", tmp_path / "own.yaml", "-o", tmp_path / "own.csv")
    assert (refused.returncode, "parameter file needs PyRadiomics" in refused.stderr) == (2, True), refused.stderr
