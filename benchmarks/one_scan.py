"""`analyze` with all three analyses, beside a PyRadiomics script that computes only the rule features."""

import csv
import statistics
import sys
import tempfile

from measure import DATA, NODULESUITE, measure, verdict

CASE = DATA / "lidc-0012"
REPEATS = 3


def peer() -> None:
    """As PyRadiomics is commonly used. Its LBP-3D filter cannot run on this scipy, which spares it two features."""
    import SimpleITK as sitk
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
    image, mask = (sitk.ReadImage(CASE / name) for name in ("ct.nii.gz", "nodules.nii.gz"))
    for row in csv.DictReader((CASE / "rule_features.csv").read_text().splitlines()):
        extractor.execute(image, mask, label=int(row["label"]))


def main() -> None:
    ours, theirs = [], []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as out:
            ours.append(measure([*NODULESUITE, "analyze", CASE / "ct.nii.gz", CASE / "nodules.nii.gz", "-o", out]))
        theirs.append(measure([sys.executable, __file__, "peer"]))
        print(f"nodulesuite {ours[-1]}    PyRadiomics {theirs[-1]}")
    medians = [statistics.median(cost.seconds for cost in costs) for costs in (ours, theirs)]
    verdict("Time, as a share of PyRadiomics'", medians[0] / medians[1], at_most=0.25)
    verdict("Peak memory, MB", max(cost.peak_mb for cost in ours), at_most=700)


if __name__ == "__main__":
    peer() if sys.argv[1:] == ["peer"] else main()
