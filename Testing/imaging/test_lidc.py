"""The measurements of radiologists' own outlines, on the public data."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score
from support import read_csv

from nodulesuite.imaging.cutting import cut_nodule
from nodulesuite.imaging.formats.reading import read_case
from nodulesuite.imaging.measurements import measure
from nodulesuite.imaging.nodule import Margin


def measured(folder):
    """Each row of the folder's cohort, with its nodule's measurements."""
    for row in read_csv(folder / "cohort.csv"):
        case = read_case(folder / row["image"], folder / row["mask"])
        yield row, measure(cut_nodule(case.scan, case.outlines[0], Margin()))


@pytest.fixture(scope="module")
def lidc(data):
    return list(measured(data / "lidc"))


def test_99_in_100_of_radiologists_outlines_pass(lidc, data):
    findings = [found.outline_check for _, found in (*lidc, *measured(data / "lidc-deep"))]
    assert findings.count("ok") >= 0.99 * len(findings) > 700


def test_every_outline_is_admitted_and_typed_much_as_its_readers_did(lidc):
    estimated = [found.nodule_type or "none" for _, found in lidc]
    bands = np.digitize([float(row["texture_mean"]) for row, _ in lidc], [7 / 3, 11 / 3])
    rated = [("ground-glass", "part-solid", "solid")[band] for band in bands]
    assert len(estimated) == 749
    # The model was fitted to these nodules, so this shows only that it still fits the code.
    assert cohen_kappa_score(estimated, rated) > 0.7
