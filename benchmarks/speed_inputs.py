"""The inputs of `speed.py`, made from the public data. Another seed gives other nodules and other noise.

`python speed_inputs.py FOLDER [SEED]` writes them, to profile one by hand.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from measure import DATA, LIDC, ROOT, lidc_rows, write_rows
from scipy import ndimage

from nodulesuite.imaging.volume import Volume, affine

sys.path.insert(0, str(ROOT / "Testing"))
from dicom_files import write_series

CASE = DATA / "lidc-0012"
THIN_SLICES, MANY_NODULES, WHOLE_SCANS = 600, 100, 6
TRAINING_NODULES, OTHER_NODULES, READERS_OUTLINES = 146, 100, 200
MASS_VOXEL_MM = 0.6


def like(array: np.ndarray, image: sitk.Image) -> sitk.Image:
    made = sitk.GetImageFromArray(array)
    made.CopyInformation(image)
    return made


def with_noise(scan: sitk.Image, random: np.random.Generator) -> sitk.Image:
    hu = sitk.GetArrayFromImage(scan)
    for plane in hu:
        plane += random.integers(-12, 13, plane.shape, np.int16) * (plane > -1024)
    return like(hu, scan)


def write_case(folder: Path, scan: sitk.Image, mask: sitk.Image) -> None:
    folder.mkdir(parents=True)
    sitk.WriteImage(scan, folder / "ct.nii.gz")
    sitk.WriteImage(mask, folder / "nodules.nii.gz")


def write_mass(folder: Path, diameter_mm: float, random: np.random.Generator) -> None:
    """A lobulated, uneven mass with 15 mm of lung on all sides."""
    size = round((diameter_mm + 30) / MASS_VOXEL_MM)
    z, y, x = ((index - size / 2).astype(np.float32) * MASS_VOXEL_MM for index in np.indices([size] * 3, sparse=True))

    def blotches(count: int) -> np.ndarray:
        return ndimage.zoom(random.standard_normal([count] * 3, np.float32), size / count, order=1)

    inside = np.sqrt(x**2 + y**2 + z**2) * (1 + 0.03 * blotches(8)) < diameter_mm / 2
    hu = ndimage.gaussian_filter(np.where(inside, 30 + 25 * blotches(30), -850), 0.8)
    hu += 20 * random.standard_normal(hu.shape, np.float32)
    scan = sitk.GetImageFromArray(np.rint(hu).astype(np.int16))
    scan.SetSpacing([MASS_VOXEL_MM] * 3)
    scan.SetOrigin((-120.0, -60.0, -200.0))
    write_case(folder, scan, like(inside.astype(np.uint8), scan))


def write_many_nodules(folder: Path, chest: sitk.Image, random: np.random.Generator) -> None:
    """Solid and ground-glass balls of 6 to 14 mm in the lungs of a real chest."""
    hu, spacing = sitk.GetArrayFromImage(chest), np.array(chest.GetSpacing()[::-1])
    labels, reach = np.zeros(hu.shape, np.uint8), np.ceil(10 / spacing).astype(int)
    distance = np.linalg.norm(np.moveaxis(np.indices(2 * reach + 1), 0, -1) * spacing - reach * spacing, axis=-1)
    placed = 0
    while placed < MANY_NODULES:
        corner = random.integers(0, hu.shape - 2 * reach)
        box = tuple(slice(start, start + size) for start, size in zip(corner, distance.shape, strict=True))
        # The air round the patient is darker than a lung, and has no vessels.
        if labels[box].any() or not -900 < hu[box].mean() < -700 or not -750 < np.percentile(hu[box], 97) < -300:
            continue
        placed += 1
        inside = distance <= random.uniform(3, 7)
        share = ndimage.gaussian_filter(inside.astype(float), 0.5 / spacing)
        density = random.choice([30, 30, -550]) + 30 * random.standard_normal(inside.shape)
        hu[box] = np.rint(share * density + (1 - share) * hu[box])
        labels[box][inside] = placed
    write_case(folder, like(hu, chest), like(labels, chest))


def write_thin_series(
    folder: Path, chest: sitk.Image, mask: sitk.Image, move: sitk.Transform, random: np.random.Generator
) -> None:
    """The chest as DICOM, interpolated to thin slices, and a mask on the same voxels."""
    (columns, rows, slices), (dx, dy, dz) = chest.GetSize(), chest.GetSpacing()
    spacing = (dx, dy, round(dz * (slices - 1) / THIN_SLICES, 2))
    grid = sitk.Image([columns, rows, THIN_SLICES], sitk.sitkUInt8)
    grid.SetSpacing(spacing)
    grid.SetOrigin(chest.GetOrigin())
    thin = with_noise(sitk.Resample(chest, grid, move, sitk.sitkLinear, -1024), random)
    write_series(folder / "ct", Volume(sitk.GetArrayFromImage(thin), affine(np.diag(spacing), grid.GetOrigin())))
    sitk.WriteImage(sitk.Resample(mask, grid, move, sitk.sitkNearestNeighbor), folder / "nodules.nii.gz")


def write_follow_up(folder: Path, chest: sitk.Image, labels: sitk.Image, random: np.random.Generator) -> None:
    """Two thin series with one of the chest's nodules. On the earlier one the patient lies a little otherwise."""
    one = labels == int(random.choice(np.unique(sitk.GetArrayViewFromImage(labels))[1:]))
    middle = chest.TransformContinuousIndexToPhysicalPoint([size / 2 for size in chest.GetSize()])
    move = sitk.Euler3DTransform(middle, 0, 0, random.uniform(0.03, 0.06), random.uniform(-8, 8, 3).tolist())
    write_thin_series(folder / "series", chest, one, sitk.Transform(), random)
    write_thin_series(folder / "earlier", chest, one, move, random)
    centre_ijk = np.argwhere(sitk.GetArrayViewFromImage(one)).mean(axis=0)[::-1]
    point = ",".join(map(str, chest.TransformContinuousIndexToPhysicalPoint(centre_ijk.tolist())))
    (folder / "series" / "point.fcsv").write_text(f"# CoordinateSystem = LPS\n# columns = id,x,y,z\n1,{point}\n")


def write_crop_cohorts(folder: Path, random: np.random.Generator) -> None:
    """The scanners are made up, so that a habitat model has two to harmonise and a third to add."""
    rows = lidc_rows()
    for kind in ("images", "masks"):
        shutil.copytree(LIDC / kind, folder / "crops" / kind)
    patients = random.permutation(sorted({row["patient"] for row in rows})).tolist()
    labelled = sorted((row for row in rows if row["malignant"]), key=lambda row: patients.index(row["patient"]))
    training = [row | {"scanner": "thin" if float(row["slice_mm"]) <= 1.25 else "thick"} for row in labelled]
    write_rows(folder / "labelled.csv", training[:TRAINING_NODULES])
    write_rows(folder / "others.csv", [row | {"scanner": "new"} for row in labelled[-OTHER_NODULES:]])
    subprocess.run([sys.executable, Path(__file__).with_name("lidc_readers.py"), LIDC, folder / "readers"], check=True)
    outlines = (folder / "readers" / "agreement.csv").read_text().splitlines(keepends=True)
    (folder / "readers" / "some.csv").write_text("".join(outlines[: READERS_OUTLINES + 1]))


def write_whole_scans(folder: Path, chest: sitk.Image, labels: sitk.Image, random: np.random.Generator) -> None:
    whole = []
    for number in range(WHOLE_SCANS):
        write_case(case := folder / "whole" / str(number), with_noise(chest, random), labels)
        whole.append({"patient": f"P{number}", "image": str(case / "ct.nii.gz"), "mask": str(case / "nodules.nii.gz")})
    write_rows(folder / "whole-scans.csv", whole)


def write_small_nodule(folder: Path, random: np.random.Generator) -> None:
    """A real nodule of 100 to 300 mm³, on thin slices."""
    for row in random.permutation([row for row in lidc_rows() if float(row["slice_mm"]) <= 1.25]):
        mask = sitk.ReadImage(row["mask"])
        if 100 < np.count_nonzero(sitk.GetArrayViewFromImage(mask)) * np.prod(mask.GetSpacing()) < 300:
            return write_case(folder, sitk.ReadImage(row["image"]), mask)
    raise SystemExit("The cohort has no small nodule on thin slices.")


def write_inputs(folder: Path, seed: int) -> None:
    random = np.random.default_rng(seed)
    chest = sitk.DICOMOrient(sitk.ReadImage(CASE / "ct.nii.gz", sitk.sitkInt16), "LPS")
    labels = sitk.DICOMOrient(sitk.ReadImage(CASE / "nodules.nii.gz", sitk.sitkUInt8), "LPS")
    write_small_nodule(folder / "small", random)
    write_mass(folder / "mass-60", 60, random)
    write_mass(folder / "mass-90", 90, random)
    write_many_nodules(folder / "hundred", chest, random)
    write_follow_up(folder, chest, labels, random)
    write_whole_scans(folder, chest, labels, random)
    write_crop_cohorts(folder, random)


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 0)
