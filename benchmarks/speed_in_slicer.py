"""The part of `speed.py` that times NoduleRisk's panel, once its workers are warm and the scan is loaded.

A time runs from the press of the button until the panel has drawn the results. A cohort's job is handed to the panel's
Train section as a call, in place of filling in its form.
"""

import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import slicer

from nodulesuite.cli.parser import parse_call
from nodulesuite.panels import application, workers
from nodulesuite.panels.job_box import summary_of

# After loading, the views and the panel's timers need this long to come to rest.
REST_SECONDS = 2.0


def run_until(condition: Callable[[], object]) -> None:
    while not condition():
        slicer.app.processEvents()
        time.sleep(0.002)


def rest() -> None:
    end = time.perf_counter() + REST_SECONDS
    run_until(lambda: time.perf_counter() > end and workers.SCORING.is_idle and workers.OUTLINING.is_idle)


def timed(panel: Any, job: Any, start: Callable[[], None]) -> float:
    rest()
    started = time.perf_counter()
    start()
    run_until(lambda: not job.worker)
    panel.widget.repaint()
    if job.ui.message.styleSheet:
        raise RuntimeError(job.ui.message.text)
    return time.perf_counter() - started


def load(scan: Path, outlines: Path) -> tuple[Any, Any]:
    """Slicer reads a whole series from any one of its files."""
    file = next(scan.iterdir()) if scan.is_dir() else scan
    return slicer.util.loadVolume(str(file)), slicer.util.loadSegmentation(str(outlines))


def time_scan(panel: Any, call: "partial[Any]") -> list[float]:
    """Compare if there is an earlier scan; otherwise a first and a second Apply."""
    earlier = load(*map(Path, call.keywords["earlier"])) if call.keywords.get("earlier") else None
    panel.inputs.settings.choose(*load(Path(call.keywords["image"]), Path(call.keywords["mask"])))
    rest()
    if earlier is None:
        return [timed(panel, panel.job, panel.job.ui.run.click) for _ in range(2)]
    section = panel.follow_up
    section.ui.volume.setCurrentNode(earlier[0])
    section.ui.segmentation.setCurrentNode(earlier[1])
    section.ui.interval_days.value = call.keywords["interval_days"]
    return [timed(panel, section.job, section.job.ui.run.click)]


def main() -> None:
    task = json.loads(Path(os.environ["NODULESUITE_SPEED"]).read_text())
    slicer.util.mainWindow().resize(1500, 1000)
    slicer.util.selectModule("NoduleRisk")
    panel, call = slicer.util.getModuleWidget("NoduleRisk").panel, parse_call(task["words"])
    if task["words"][0] == "analyze":
        seconds = time_scan(panel, call)
    else:
        job = panel.train.job
        seconds = [timed(panel, job, partial(job.start, call, application.needs_of_call(call), summary_of))]
    Path(task["times"]).write_text(json.dumps(seconds))


try:
    main()
except Exception:
    traceback.print_exc()
    sys.exit(1)
sys.exit(0)
