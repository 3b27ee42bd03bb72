"""Synthetic crops from which an outliner can be trained."""

import numpy as np
from support import write_csv

from nodulesuite.imaging.formats.itk import write_image
from nodulesuite.imaging.volume import Volume, affine


def make_crop(seed, *, nodule_hu=20):
    """A ball in lung, with a vessel beside it and a wall along one side. Returns the image and the mask."""
    random = np.random.default_rng(seed)
    z, y, x = np.indices((32, 48, 48)) - np.reshape((16, 24, 24), (3, 1, 1, 1))
    mask = np.sqrt(x**2 + y**2 + z**2) < random.uniform(3, 5)
    hu = np.where((x > 13) | (np.hypot(x + 11, y - 9) < 1.6), 30, np.where(mask, nodule_hu, -850))
    matrix = affine(np.eye(3), np.array([5.0, 5, 5]))
    return Volume((hu + random.normal(0, 15, hu.shape)).astype(np.int16), matrix), Volume(mask.astype(np.uint8), matrix)


def write_crops(folder, count=8):
    folder.mkdir(exist_ok=True)
    rows = [{"patient": f"P{n}", "image": f"{n}.nii.gz", "mask": f"{n}-mask.nii.gz"} for n in range(count)]
    for seed, row in enumerate(rows):
        for column, volume in zip(("image", "mask"), make_crop(seed), strict=True):
            write_image(folder / row[column], volume, {})
    return write_csv(folder / "crops.csv", rows)
