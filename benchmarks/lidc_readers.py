"""Write each LIDC reader's outline as a mask of its own, and the file that `train risk --other-outlines` takes.

    python benchmarks/lidc_readers.py LIDC_FOLDER OUT

In ``LIDC_FOLDER/readers``, bit j of a nodule's image is the outline of the j-th reader in its ``ratings``.
"""

import argparse
import csv
from pathlib import Path

import SimpleITK as sitk


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lidc", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    options.out.mkdir(parents=True)
    with (options.lidc / "cohort.csv").open(newline="") as cohort:
        nodules = list(csv.DictReader(cohort))
    with (options.out / "readers.csv").open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["patient", "nodule", "mask"])
        for row in nodules:
            bits = sitk.ReadImage(options.lidc / "readers" / f"{row['nodule']}.nii.gz")
            for reader in range(len(row["ratings"].split())):
                name = f"{row['nodule']}-reader{reader + 1}.nrrd"
                sitk.WriteImage((bits & (1 << reader)) > 0, options.out / name, useCompression=True)
                writer.writerow([row["patient"], row["nodule"], name])


if __name__ == "__main__":
    main()
