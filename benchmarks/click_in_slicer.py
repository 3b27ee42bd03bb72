"""The part of `click.py` that runs inside Slicer. A time ends when the window has drawn what was waited for."""

import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import slicer

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "Testing" / "Slicer"))
from mouse import click_button, drag, look_at

from nodulesuite.panels.outline_queue import outline_queue
from nodulesuite.panels.selection import selection

PATIENCE_SECONDS = 120
# A reader takes at least this long to find the next nodule.
REST_SECONDS = 2.0


def run_until(condition: Callable[[], object]) -> None:
    end = time.perf_counter() + PATIENCE_SECONDS
    while not condition():
        if time.perf_counter() > end:
            raise TimeoutError("The panel did not answer.")
        slicer.app.processEvents()
        time.sleep(0.002)


def rest(seconds: float) -> None:
    end = time.perf_counter() + seconds
    run_until(lambda: time.perf_counter() > end)


def timed_click(panel: Any, point_lps: Any) -> dict[str, float] | None:
    """None if the click gave no new nodule."""
    before, started = len(selection().drawing.segments), time.perf_counter()
    drag("Red", point_lps, point_lps)
    run_until(lambda: not outline_queue().requests)
    if len(selection().drawing.segments) == before:
        return None
    slicer.app.layoutManager().sliceWidget("Red").sliceView().forceRender()
    outline = time.perf_counter() - started
    run_until(lambda: selection().segment_id in panel.results.rows)
    panel.widget.repaint()
    score = time.perf_counter() - started
    if panel.results.rows[selection().segment_id]["risk_score"] is None:
        print("This nodule's score is withheld; its time is that of its other results.")
    return {"outline": outline, "score": score}


def main() -> None:
    task = json.loads(Path(os.environ["NODULESUITE_CLICKS"]).read_text())
    slicer.util.mainWindow().resize(1500, 1000)
    slicer.util.loadVolume(task["scan"])
    slicer.util.selectModule("NoduleRisk")
    panel = slicer.util.getModuleWidget("NoduleRisk").panel
    slicer.app.processEvents()
    click_button(panel.add_bar.ui.add)
    clicks = []
    for point_lps in map(np.array, task["points_lps"]):
        look_at(point_lps)
        rest(REST_SECONDS if clicks else 0)
        if click := timed_click(panel, point_lps):
            clicks.append(click)
    Path(task["times"]).write_text(json.dumps(clicks))


try:
    main()
except Exception:
    traceback.print_exc()
    sys.exit(1)
sys.exit(0)
