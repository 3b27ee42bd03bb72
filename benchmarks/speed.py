"""Every command through every interface, on small and large inputs, beside its peer: one table, then the targets.

    python benchmarks/speed.py [--only TEXT] [--seed N]

The two columns for Slicer need a display and SLICER_EXECUTABLE, whose Python has the packages for tabular training.
Every run has an empty feature cache and a new output. The rows of `evaluate`, `compare` and `harmonise` use the models
of the `train` rows. The networks' trainings take up to hours, and are timed where their figures are measured.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from measure import LIDC, NODULESUITE, ROOT, Cost, lidc_rows, measure, verdict
from speed_inputs import CASE, write_inputs

T = TypeVar("T")
HERE = Path(__file__).resolve().parent
SLICER = os.environ.get("SLICER_EXECUTABLE")
HEADLESS = [SLICER, "--no-splash", "--no-main-window"]
# Stands among a command's words for a new folder.
OUT = "{out}"
# A run that is shorter than this is made three times, and the median counts.
REPEATED_UNDER_SECONDS = 8


@dataclass(frozen=True)
class Work:
    """A row of the table. A peer has only the first column. `keep_as` leaves the output for later rows."""

    title: str
    words: list[object]
    is_peer: bool = False
    has_panel: bool = True
    keep_as: Path | None = None


@dataclass
class Timing:
    command: Cost
    python: float | None = None
    script: Cost | None = None
    panel: list[float] = field(default_factory=list)


def all_work(inputs: Path) -> Iterator[Work]:
    def case(folder: Path) -> list[Path]:
        return [folder / "ct" if (folder / "ct").is_dir() else folder / "ct.nii.gz", folder / "nodules.nii.gz"]

    def analyze(title: str, folder: Path, *more: object) -> Work:
        return Work(f"analyze: {title}", ["analyze", *case(folder), *more, "-o", OUT])

    def peer(title: str, *words: object) -> Work:
        return Work(f"... {title}", [HERE / "speed_peers.py", *words], is_peer=True)

    crops, whole, labelled = LIDC / "cohort.csv", inputs / "whole-scans.csv", inputs / "labelled.csv"
    yield Work("demo", ["demo", "-o", OUT], has_panel=False)
    yield analyze("one small nodule", inputs / "small")
    yield analyze("LIDC-IDRI-0012", CASE)
    yield peer("SimpleITK only reading its files", "read", *case(CASE))
    yield peer("PyRadiomics, the rules' features alone", "rule_features", *case(CASE))
    yield analyze("a 60 mm mass", inputs / "mass-60")
    yield analyze("a 90 mm mass", inputs / "mass-90")
    yield analyze("100 nodules", inputs / "hundred")
    yield analyze("600 DICOM slices", inputs / "series")
    yield analyze("two such series", inputs / "series", "--earlier", *case(inputs / "earlier"), "--interval-days", 365)
    at_point = ["outline", inputs / "series" / "ct", "--points", inputs / "series" / "point.fcsv"]
    yield Work("outline: 600 DICOM slices", [*at_point, "-o", f"{OUT}.seg.nrrd"], has_panel=False)
    yield Work("cohort: 749 crops", ["cohort", inputs / "crops", "-o", f"{OUT}.csv"], has_panel=False)
    yield Work("batch: 749 crops, one worker", ["batch", crops, "--jobs", 1, "-o", OUT])
    yield Work("batch: 6 whole scans", ["batch", whole, "-o", OUT])
    for title, cohort in (("749 crops", crops), ("6 whole scans", whole)):
        yield Work(f"features: {title}", ["features", cohort, "--set", "original", "-o", f"{OUT}.csv"], has_panel=False)
        yield peer(f"a PyRadiomics loop, {title}", "features", cohort, f"{OUT}.csv")
    for kind in ("rules", "features", "habitat"):
        training = ["train", kind, labelled, "--label", "malignant", "-o", OUT]
        yield Work(f"train {kind}: 146 crops", training, keep_as=inputs / kind)
    others = [inputs / "others.csv", "--label", "malignant", "-o", OUT]
    yield Work("evaluate: 100 crops", ["evaluate", inputs / "features", *others])
    yield Work("compare: 100 crops", ["compare", inputs / "features", inputs / "rules", *others])
    yield Work("harmonise: 100 crops", ["harmonise", inputs / "habitat", *others], has_panel=False)
    readers = [inputs / "readers" / "some.csv", "--reader", "reader", "--anonymous-readers", "--set", "original"]
    yield Work("agreement: 200 outlines", ["agreement", *readers, "-o", OUT])


def in_new_folder(words: list[object], run: Callable[[list[str], Path], T], keep_as: Path | None = None) -> T:
    with tempfile.TemporaryDirectory() as name:
        out = Path(name, "out")
        os.environ["NODULESUITE_CACHE"] = str(Path(name, "cache"))
        found = run([str(word).replace(OUT, str(out)) for word in words], Path(name))
        if keep_as and not keep_as.exists():
            out.rename(keep_as)
        return found


def median_of(run: Callable[[], T], seconds: Callable[[T], float]) -> T:
    first = run()
    return first if seconds(first) > REPEATED_UNDER_SECONDS else sorted([first, run(), run()], key=seconds)[1]


def cold(start: list[object], work: Work) -> Cost:
    def once() -> Cost:
        return in_new_folder(work.words, lambda words, _: measure([*start, *words]), work.keep_as)

    return median_of(once, lambda cost: cost.seconds)


def in_python(words: list[object]) -> float:
    def once(given: list[str], _: Path) -> float:
        script = [sys.executable, str(HERE / "speed_in_python.py")]
        return float(subprocess.run([*script, *given], stdout=subprocess.PIPE, check=True).stdout)

    return median_of(lambda: in_new_folder(words, once), float)


def in_panel(words: list[str], folder: Path) -> list[float]:
    task, times = folder / "task.json", folder / "times.json"
    task.write_text(json.dumps({"words": words, "times": str(times)}))
    start = [SLICER, "--no-splash", "--testing", "--additional-module-paths", ROOT / "NoduleRisk"]
    measure([*start, "--python-script", HERE / "speed_in_slicer.py"], NODULESUITE_SPEED=task)
    return list(json.loads(times.read_text()))


def time_work(work: Work) -> Timing:
    if work.is_peer:
        return Timing(cold([sys.executable], work))
    timing = Timing(cold(NODULESUITE, work), in_python(work.words))
    if SLICER:
        script = [*HEADLESS, "--python-script", ROOT / "NoduleLogic" / "batch.py", "--"]
        timing.script = in_new_folder(work.words, lambda words, _: measure([*script, *words]))
        timing.panel = in_new_folder(work.words, in_panel) if work.has_panel else []
    return timing


def print_row(title: str, timing: Timing) -> None:
    def shown(*seconds: float | None) -> str:
        return ", ".join(f"{one:.{2 if one < 10 else 1}f}" for one in seconds if one is not None)

    cells = [title, shown(timing.command.seconds), f"{timing.command.peak_mb:.0f}", shown(timing.python)]
    cells += [shown(timing.script and timing.script.seconds), shown(*timing.panel)]
    print("|", " | ".join(cells), "|", flush=True)


def judge(timings: dict[str, Timing]) -> None:
    """Only the targets whose rows were run."""

    def target(what: str, row: str, value: Callable[[Timing], float], **limit: float) -> None:
        if row in timings:
            verdict(f"{row}, {what}", value(timings[row]), **limit)

    def against(what: str, row: str, peer: str, **limit: float) -> None:
        """With `at_least`, how many times as fast we are; otherwise how many times as long we take."""
        if other := timings.get(f"... {peer}"):
            power = -1 if "at_least" in limit else 1
            target(what, row, lambda own: (own.command.seconds / other.command.seconds) ** power, **limit)

    scan = "analyze: LIDC-IDRI-0012"
    against("times as long as reading", scan, "SimpleITK only reading its files", at_most=2.5)
    against("times as fast as PyRadiomics", scan, "PyRadiomics, the rules' features alone", at_least=4)
    target("CPU seconds", "analyze: 600 DICOM slices", lambda own: own.command.cpu_seconds, at_most=2.1)
    for row, seconds in (("analyze: a 90 mm mass", 8.4), ("analyze: two such series", 8.3)):
        target("seconds", row, lambda own: own.command.seconds, at_most=seconds)
    for row, megabytes in (("600 DICOM slices", 396), ("a 90 mm mass", 1000), ("two such series", 667)):
        target("MB", f"analyze: {row}", lambda own: own.command.peak_mb, at_most=megabytes)
    files = [CASE / "ct.nii.gz", CASE / "nodules.nii.gz"]
    target("seconds from memory, after another scan", scan, lambda _: in_python(["in-memory", *files]), at_most=0.4)
    target("seconds from memory, a second time", scan, lambda _: in_python(["again", *files]), at_most=0.4)
    if SLICER:
        target("seconds for a second Apply", scan, lambda own: own.panel[1], at_most=0.4)
    for cohort, times in (("749 crops", 1.5), ("6 whole scans", 8)):
        against("times as fast", f"features: {cohort}", f"a PyRadiomics loop, {cohort}", at_least=times)
    batch = "batch: 749 crops, one worker"
    target("ms a nodule", batch, lambda own: 1000 * own.command.seconds / len(lidc_rows()), at_most=36.5)
    target("seconds", "train rules: 146 crops", lambda own: own.command.seconds, at_most=45)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", action="append", metavar="TEXT", help="the rows whose title has this text")
    parser.add_argument("--seed", type=int, default=0, help="another seed gives other inputs")
    options, timings = parser.parse_args(), {}
    # Users' Python stores its bytecode, and Slicer must not import this Python's packages.
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH"):
        os.environ.pop(name, None)
    print("| Work | Command, s | MB | Python, s | `--python-script`, s | Panel, s |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as inputs:
        write_inputs(Path(inputs), options.seed)
        for work in all_work(Path(inputs)):
            if any(text in work.title for text in options.only or [""]):
                timings[work.title] = time_work(work)
                print_row(work.title, timings[work.title])
    if SLICER:
        idle = median_of(
            lambda: measure([*HEADLESS, "--python-code", "import sys; sys.exit()"]), lambda one: one.seconds
        )
        print(f"Slicer alone starts and ends in {idle.seconds:.2f} s")
    judge(timings)


if __name__ == "__main__":
    main()
