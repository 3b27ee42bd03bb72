"""Write each LIDC reader's outline as a mask of its own, and a cohort file with a row for each.

    python benchmarks/lidc_readers.py LIDC_FOLDER OUT

`agreement` takes ``OUT/agreement.csv``, and `train risk --other-outlines` takes ``OUT/readers.csv``.
In ``LIDC_FOLDER/readers``, bit j of a nodule's image is the outline of the j-th reader in its ``ratings``.
"""

import argparse
import csv
import os
from pathlib import Path

import SimpleITK as sitk


def write_rows(path: Path, columns: list[str], rows: list[dict[str, str]]) -> None:
    with path.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lidc", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    options.out.mkdir(parents=True)
    with (options.lidc / "cohort.csv").open(newline="") as cohort:
        nodules = list(csv.DictReader(cohort))
    outlines = []
    for row in nodules:
        bits = sitk.ReadImage(options.lidc / "readers" / f"{row['nodule']}.nii.gz")
        image = os.path.relpath((options.lidc / row["image"]).resolve(), options.out.resolve())
        for reader in range(len(row["ratings"].split())):
            name = f"{row['nodule']}-reader{reader + 1}.nrrd"
            sitk.WriteImage((bits & (1 << reader)) > 0, options.out / name, useCompression=True)
            outlines.append(row | {"reader": str(reader + 1), "image": image, "mask": name})
    write_rows(options.out / "readers.csv", ["patient", "nodule", "mask"], outlines)
    columns = ["patient", "scan", "nodule", "reader", "image", "mask", "slice_mm", "contrast"]
    write_rows(options.out / "agreement.csv", columns, outlines)


if __name__ == "__main__":
    main()
