"""Points in the synthetic scans of `support`, and cohorts of them."""

import json
import shutil

import numpy as np
from support import THREE_NODULES, make_scan, read_csv, write_csv

from nodulesuite.imaging.formats.reading import read_case
from nodulesuite.imaging.outline import find_outline
from nodulesuite.imaging.volume import marked_ijk
from nodulesuite.outlining.outliner import SHIPPED

_GRID = make_scan()[0]
SUBSOLID, SOLID, SMALL = (tuple(_GRID.to_lps(np.array(zyx[::-1])).round(2).tolist()) for zyx, _, _ in THREE_NODULES)
# In the same nodule as SOLID, and in empty lung.
SOLID_TOO = (SOLID[0] + 2, SOLID[1] - 1, SOLID[2] + 1)
LUNG = (-20.0, 50.0, -104.0)


def xyz(point):
    return dict(zip("xyz", point, strict=True))


def centre_of(row):
    return [float(row[axis]) for axis in "xyz"]


def as_points(cohort, name="points.csv"):
    """A cohort of `make_cohort`, with the centre of each segment in place of its mask."""
    rows = []
    for row in read_csv(cohort):
        case = read_case(cohort.parent / row["image"], cohort.parent / row.pop("mask"))
        mask = find_outline(case.outlines, row.pop("segment")).mask
        rows.append(row | xyz(mask.to_lps(marked_ijk(mask.array_zyx)).mean(axis=0).round(2).tolist()))
    return write_csv(cohort.with_name(name), rows)


def own_outliner(folder):
    """A copy of the shipped outliner under another name, with a lower cut, so that its outlines are larger."""
    shutil.copytree(SHIPPED, folder)
    model = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    model["name"], model["parameters"]["cuts"]["voxel"] = "Ours", 0.15
    (folder / "model.json").write_text(json.dumps(model), encoding="utf-8")
    return folder
