"""From a click in desktop Slicer to the nodule's outline, and to its score.

It needs a display, and SLICER_EXECUTABLE. Each scan gets a new Slicer, in which `click_in_slicer.py` clicks on each of
the readers' nodules in turn. The first click comes at once after NoduleRisk is opened, while the workers still start.
"""

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import SimpleITK as sitk
from measure import DATA, ROOT, verdict

CASE = DATA / "lidc-0012"
THIN_SLICES = 500


def write_thin_scan(path: Path) -> Path:
    """The same chest, interpolated to thin slices."""
    scan = sitk.ReadImage(CASE / "ct.nii.gz")
    (columns, rows, slices), (dx, dy, dz) = scan.GetSize(), scan.GetSpacing()
    thin = sitk.Resample(
        scan,
        size=(columns, rows, THIN_SLICES),
        interpolator=sitk.sitkLinear,
        outputOrigin=scan.GetOrigin(),
        outputSpacing=(dx, dy, dz * (slices - 1) / (THIN_SLICES - 1)),
        outputDirection=scan.GetDirection(),
    )
    sitk.WriteImage(thin, path)
    return path


def nodule_centres() -> list[tuple[float, ...]]:
    """In LPS, the largest nodule first."""
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.Execute(sitk.Cast(sitk.ReadImage(CASE / "nodules.nii.gz"), sitk.sitkUInt8))
    return [shapes.GetCentroid(label) for label in sorted(shapes.GetLabels(), key=shapes.GetPhysicalSize, reverse=True)]


def timed_clicks(scan: Path, folder: Path) -> list[dict[str, float]]:
    """For each click that gave a nodule, the seconds to its `outline` and to its `score`."""
    task, times = folder / "task.json", folder / "times.json"
    task.write_text(json.dumps({"scan": str(scan), "points_lps": nodule_centres(), "times": str(times)}))
    script = Path(__file__).with_name("click_in_slicer.py")
    words = ["--no-splash", "--testing", "--additional-module-paths", ROOT / "NoduleRisk", "--python-script", script]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    # The tests' helpers, which work the mouse, need these two.
    environment |= {"NODULESUITE_DATA": str(DATA), "NODULESUITE_TEST_FOLDER": str(folder)}
    finished = subprocess.run(
        [os.environ["SLICER_EXECUTABLE"], *words],
        env=environment | {"NODULESUITE_CLICKS": str(task)},
        capture_output=True,
        text=True,
    )
    if finished.returncode:
        raise SystemExit(finished.stdout + finished.stderr)
    clicks: list[dict[str, float]] = json.loads(times.read_text())
    return clicks


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        scans = {"lidc-0012": CASE / "ct.nii.gz", f"{THIN_SLICES} slices": write_thin_scan(folder / "thin.nrrd")}
        for title, scan in scans.items():
            first, *warm = timed_clicks(scan, folder)
            print(f"{title}, first click: outline {first['outline']:.2f} s, score {first['score']:.2f} s")
            for what, target in (("outline", 0.5), ("score", 1.5)):
                seconds = [click[what] for click in warm]
                print(f"{title}, {len(warm)} warm clicks to {what}:", *(f"{one:.2f}" for one in seconds))
                verdict(f"{title}, median seconds to {what}", statistics.median(seconds), at_most=target)


if __name__ == "__main__":
    main()
