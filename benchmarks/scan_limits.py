"""How often the scan's edge is taken to cut a nodule off, and how often other voxels pass for growth.

python benchmarks/scan_limits.py
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from growth import DEMONSTRATION_SCANS, located
from measure import DATA
from outlines import rows_of

from nodulesuite.errors import InputError
from nodulesuite.imaging.cutting import cut_nodule
from nodulesuite.imaging.formats.reading import read_case
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.imaging.outline import Outline
from nodulesuite.imaging.outline_source import model_tags
from nodulesuite.imaging.scan_edge import CUT_OFF_UNSEEN
from nodulesuite.imaging.volume import Array, Volume, affine, marked_ijk
from nodulesuite.methods.growth.pairing import PAIRED, REPEATABILITY, Link
from nodulesuite.outlining.click import Click
from nodulesuite.outlining.outliner import outline_at

# Of the LIDC crops, every so many also get a point, and coarser pixels.
POINT_STEP, PIXEL_STEP = 7, 18
# The cubes that were resampled from slices no thicker than this stand for scans of 1 mm.
THIN_MM = 1.3
SLICES_MM = (2, 3, 5)
LOST_SHARE = 0.25
outcomes: dict[str, list[bool]] = defaultdict(list)


def cases(folder: str, column: str) -> Iterator[tuple[dict[str, str], Volume, Nodule]]:
    for row in rows_of(DATA / folder / "cohort.csv"):
        if row[column] and row["patient"] not in DEMONSTRATION_SCANS:
            case = read_case(DATA / folder / row["image"], DATA / folder / row[column])
            if nodule := measured(case.scan, case.outlines[0]):
                yield row, case.scan, nodule


def measured(scan: Volume, outline: Outline) -> Nodule | None:
    try:
        return cut_nodule(scan, outline, Margin())
    except InputError:
        return None


def outlined(scan: Volume, lps: Array) -> Nodule | None:
    try:
        mask = outline_at(scan, Click(tuple(lps)))
    except InputError:
        return None
    return measured(scan, Outline("1", "1", mask, model_tags(mask, scan)))


def coarser(scan: Volume, factors_ijk: tuple[int, int, int]) -> Volume:
    """Each block of voxels averaged into one."""
    factors = np.array(factors_ijk)
    counts = scan.size_ijk // factors
    whole = scan.array_zyx[tuple(slice(size) for size in (counts * factors)[::-1])]
    blocks = whole.reshape(np.column_stack([counts, factors])[::-1].ravel())
    return Volume(blocks.mean(axis=(1, 3, 5)), scan.ijk_to_lps @ affine(np.diag(factors), (factors - 1) / 2))


def compare(title: str, now: Nodule | None, before: Nodule | None) -> None:
    """The two show one unchanged nodule. Only the guard on voxels is judged, so crops' ends do not count."""
    if not (now and before):
        return
    link = Link(PAIRED, *(replace(located(one), is_cut_off=False) for one in (now, before)))
    if link.change is not None:
        changes = abs(link.change) > REPEATABILITY
        outcomes[f"{title}: changes by over 25%"].append(changes)
        outcomes[f"{title}: and gets a doubling time"].append(changes and link.doubling_days(1) is not None)


def cut_through(scan: Volume, whole: Nodule) -> None:
    """End the scan, or begin its padding, at the plane beyond which `LOST_SHARE` of the nodule lies."""
    ijk = np.rint(scan.to_ijk(whole.hu.to_lps(marked_ijk(whole.mask_zyx))))
    i, _, k = np.quantile(ijk, 1 - LOST_SHARE, axis=0, method="lower").astype(int)
    padded = scan.array_zyx.copy()
    padded[:, :, i + 1 :] = -2048
    for title, voxels, kept in (
        ("the last slice", scan.array_zyx[: k + 1], ijk[:, 2] <= k),
        ("padding", padded, ijk[:, 0] <= i),
    ):
        part = replace(scan, array_zyx=voxels)
        if found := outlined(part, scan.to_lps(ijk[kept].mean(axis=0))):
            outcomes[f"Cut by {title}, points: cut off"].append(bool(found.cut_off))
        mask = replace(part, array_zyx=whole.mask.sampled_on(part) & (voxels > -2048))
        if found := measured(part, Outline("1", "1", mask)):
            outcomes[f"Cut by {title}, masks: cut off"].append(bool(found.cut_off))


def main() -> None:
    for position, (_, scan, nodule) in enumerate(cases("lidc", "mask")):
        outcomes["Whole in crops, masks: cut off"].append(bool(nodule.cut_off))
        if position % POINT_STEP == 0 and (found := outlined(scan, nodule.centre_lps)):
            outcomes["Whole in crops, points: cut off"].append(bool(found.cut_off))
            outcomes["Whole in crops, points: and not scored"].append(found.cut_off == CUT_OFF_UNSEEN)
        if position % PIXEL_STEP == 0:
            compare(
                "Pixels twice as wide", *(outlined(one, nodule.centre_lps) for one in (coarser(scan, (2, 2, 1)), scan))
            )
    for row, scan, nodule in cases("lidc-cubes", "consensus"):
        if float(row["slice_mm"]) > THIN_MM or not (thin := outlined(scan, nodule.centre_lps)):
            continue
        outcomes["Whole in cubes, points: cut off"].append(bool(thin.cut_off))
        cut_through(scan, nodule)
        for mm in SLICES_MM:
            compare(f"Slices of {mm} mm after 1 mm", outlined(coarser(scan, (1, 1, mm)), nodule.centre_lps), thin)
    for title, found_in in sorted(outcomes.items()):
        print(f"{title}: {sum(found_in)} of {len(found_in)}")


if __name__ == "__main__":
    main()
