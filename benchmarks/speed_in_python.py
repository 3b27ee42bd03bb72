"""The part of `speed.py` that times the API, in a session that has already analysed another scan.

Its arguments are a command line, or `in-memory CT SEGMENTATION`, or `again CT SEGMENTATION` for a second call with
the same images. It prints the seconds.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import SimpleITK as sitk
from measure import lidc_rows

import nodulesuite
from nodulesuite.cli.parser import parse_call


def main(words: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        crop = lidc_rows()[0]
        nodulesuite.analyze(crop["image"], crop["mask"], Path(folder, "out"))
    if words[0] in ("in-memory", "again"):
        call = partial(nodulesuite.analyze, *map(sitk.ReadImage, words[1:]))
    else:
        call = parse_call(words)
    if words[0] == "again":
        call()
    started = time.perf_counter()
    results = call()
    print(time.perf_counter() - started)
    if results.failed:
        raise SystemExit(results.summary.text(results.output))


if __name__ == "__main__":
    main(sys.argv[1:])
