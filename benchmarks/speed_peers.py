"""What `speed.py` compares with: scripts as people write them with SimpleITK and PyRadiomics."""

import csv
import os
import sys
from multiprocessing import Pool
from pathlib import Path

import SimpleITK as sitk


def read(*files: str) -> None:
    for file in files:
        sitk.ReadImage(file)


def labels_in(mask: sitk.Image) -> list[int]:
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.ComputePerimeterOff()
    shapes.Execute(sitk.Cast(mask, sitk.sitkUInt8))
    return list(shapes.GetLabels())


def rule_features(scan: str, outlines: str) -> None:
    """Its LBP-3D filter cannot run on this scipy, which spares PyRadiomics two of the eight features."""
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    extractor = RadiomicsFeatureExtractor(preCrop=True)
    extractor.enableImageTypes(Wavelet={}, LBP3D={})
    extractor.disableAllFeatures()
    extractor.enableFeaturesByName(
        shape=["MajorAxisLength"],
        firstorder=["10Percentile", "90Percentile", "Maximum"],
        glcm=["JointEntropy", "Imc2"],
        glszm=["LargeAreaHighGrayLevelEmphasis"],
        glrlm=["LongRunEmphasis"],
    )
    image, mask = sitk.ReadImage(scan), sitk.ReadImage(outlines)
    for label in labels_in(mask):
        extractor.execute(image, mask, label=label)


def features_of_row(row: dict[str, str]) -> list[dict[str, object]]:
    """The 107 unfiltered features of each label. The two files are read once."""
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    extractor = RadiomicsFeatureExtractor(minimumROIDimensions=1)
    image, mask = sitk.ReadImage(row["image"]), sitk.ReadImage(row["mask"])
    return [extractor.execute(image, mask, label=label) for label in labels_in(mask)]


def features(cohort: str, table: str) -> None:
    """With one process for each core, as `nodulesuite features` has. One thread in each is the quickest."""
    from threadpoolctl import threadpool_limits

    os.chdir(Path(cohort).parent)
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        scans = pool.map(features_of_row, list(csv.DictReader(Path(cohort).read_text().splitlines())))
    rows = [row for scan in scans for row in scan]
    with open(table, "w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    {"read": read, "rule_features": rule_features, "features": features}[sys.argv[1]](*sys.argv[2:])
