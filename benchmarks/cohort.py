"""`batch` on the 749 LIDC nodules with all three analyses: workers, growth with the cohort, and resuming."""

import tempfile
from pathlib import Path

from measure import LIDC, NODULESUITE, Cost, lidc_rows, measure, verdict, write_rows

COHORT = LIDC / "cohort.csv"


def tenth(folder: Path) -> tuple[Path, float]:
    """A tenth of the rows, spread over the cohort, and how many times more rows the whole cohort has."""
    rows = lidc_rows()
    scans = set(list(dict.fromkeys(row["scan"] for row in rows))[::10])
    kept = [row for row in rows if row["scan"] in scans][: len(rows) // 10]
    return write_rows(folder / "tenth.csv", kept), len(rows) / len(kept)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def batch(title: str, cohort: Path, name: str, jobs: int) -> Cost:
            """Each output has an empty feature cache of its own. A failed nodule ends the benchmark."""
            words = [*NODULESUITE, "batch", cohort, "-o", folder / name, "--jobs", jobs]
            cost = measure(words, NODULESUITE_CACHE=folder / f"{name}-cache")
            print(f"{title:28}{cost}")
            return cost

        small, factor = tenth(folder)
        part = batch("A tenth, one worker", small, "tenth", 1)
        one = batch("All, one worker", COHORT, "one", 1)
        two = batch("All, two workers", COHORT, "two", 2)
        resumed = batch("Resuming the finished run", COHORT, "one", 1)
        if (folder / "one" / "nodules.csv").read_bytes() != (folder / "two" / "nodules.csv").read_bytes():
            raise SystemExit("The tables of one and two workers differ.")
    verdict("Speed-up with two workers", one.seconds / two.seconds, at_least=1.7)
    verdict(f"Time for {factor:.1f} times the rows", one.seconds / part.seconds, at_most=1.1 * factor)
    verdict(f"Memory for {factor:.1f} times the rows", one.peak_mb / part.peak_mb, at_most=1.3)
    verdict("Resuming, as a share of the one-worker run", resumed.seconds / one.seconds, at_most=0.05)


if __name__ == "__main__":
    main()
