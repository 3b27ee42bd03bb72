"""Timing a cold process, and where the public data is."""

import csv
import os
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("NODULESUITE_DATA", ROOT.parent / "shared" / "data"))
LIDC = DATA / "lidc"
NODULESUITE = [sys.executable, "-m", "nodulesuite"]


def lidc_rows() -> list[dict[str, str]]:
    """With absolute paths, so that they can be written to a cohort file anywhere."""
    rows = csv.DictReader((LIDC / "cohort.csv").read_text().splitlines())
    return [row | {key: str(LIDC / row[key]) for key in ("image", "mask")} for row in rows]


def write_rows(path: Path, rows: list[dict[str, str]]) -> Path:
    with path.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@dataclass(frozen=True)
class Cost:
    """`peak_mb` is the sum of each process's own peak."""

    seconds: float
    cpu_seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.peak_mb:6.0f} MB"


def measure(words: list[object], **variables: object) -> Cost:
    """Linux only, as it reads each process's high-water mark of memory."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    with tempfile.TemporaryFile("w+") as log:
        started, cpu_before, peaks = time.perf_counter(), _cpu_of_children(), {}
        process = psutil.Popen(list(map(str, words)), env=environment, stdout=log, stderr=log)
        family, turn = [process], 0
        while process.poll() is None:
            with suppress(psutil.Error, OSError, ValueError):
                family = [process, *process.children(recursive=True)] if (turn := turn + 1) % 50 == 0 else family
                for member in family:
                    status = Path(f"/proc/{member.pid}/status").read_text().split()
                    peaks[member.pid] = int(status[status.index("VmHWM:") + 1]) / 1024
            time.sleep(0.01)
        cost = Cost(time.perf_counter() - started, _cpu_of_children() - cpu_before, sum(peaks.values()))
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{log.read()[-3000:]}\n{words} ended with status {process.returncode}")
    return cost


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def verdict(what: str, value: float, *, at_most: float | None = None, at_least: float | None = None) -> None:
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    target = f"at most {at_most:g}" if at_most is not None else f"at least {at_least:g}"
    print(f"{what}: {value:.3g} (target {target}): {'met' if met else 'MISSED'}")
