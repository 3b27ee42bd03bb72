"""Whether registration tells two patients apart, and still aligns one patient's scan with a deformed copy of it."""

import itertools
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.formats.reading import read_case, read_image
from nodulesuite.imaging.registration import coarse, locate
from nodulesuite.imaging.volume import Volume, all_ijk

DATA = Path(os.environ.get("NODULESUITE_DATA", "../shared/data"))


def breathed(scan: Volume, depth: float) -> Volume:
    """Stretched by up to 8% and bent by up to 14 mm for each unit of `depth`, with new noise."""
    shape_zyx, centre = scan.array_zyx.shape, scan.to_lps(scan.size_ijk / 2)
    points = scan.to_lps(all_ijk(shape_zyx)) - centre
    x, y, z = points.T
    bend = np.column_stack([4 * np.sin(z / 40), 4 * np.sin(x / 45), 10 * np.sin(y / 60) + 4 * np.sin(x / 35)])
    moved = centre + points + depth * (bend - points * (0.02, 0.05, 0.08))
    hu = ndimage.map_coordinates(scan.array_zyx, scan.to_ijk(moved).T[::-1], order=1, mode="nearest")
    noisy = hu.reshape(shape_zyx) + np.random.default_rng(0).normal(0, 12, shape_zyx)
    return replace(scan, array_zyx=noisy.astype(np.float32))


def main() -> None:
    scans = {
        "lidc-0012": coarse(read_image(DATA / "lidc-0012" / "ct.nii.gz").layers[0]),
        "CTChest4": coarse(read_image(DATA / "slicer-files" / "CTChest4.nrrd").layers[0]),
        "lidc-0001": coarse(read_case(DATA / "lidc-0001" / "CT", DATA / "lidc-0001" / "SEG").scan),
        "r01-001": coarse(read_case(DATA / "r01-001" / "CT", DATA / "r01-001" / "RTSTRUCT").scan),
    }
    pairs = {f"{one} and {other}": (scans[one], scans[other]) for one, other in itertools.permutations(scans, 2)}
    for (name, scan), depth in itertools.product(scans.items(), (1, 2)):
        pairs[f"{name} and its copy at depth {depth}"] = (scan, breathed(scan, depth))
    for name, pair in pairs.items():
        found = locate([], *pair)
        print(f"{name}: correlation {found.agreement:.2f}, vessels {found.vessel_match:.2f}, aligned: {found.holds}")


if __name__ == "__main__":
    main()
