"""Cohorts in which several readers have outlined the same nodules."""

from scipy import ndimage
from support import with_voxels

from nodulesuite.imaging.formats.itk import write_image
from nodulesuite.imaging.formats.reading import read_image


def second_reader(folder, rows):
    """The rows as reader A's, and as those of B, whose outlines are a voxel wider along x."""
    for mask in {row["mask"] for row in rows}:
        labels = read_image(folder / mask).layers[0]
        write_image(folder / "B" / mask, with_voxels(labels, ndimage.grey_dilation(labels.array_zyx, (1, 1, 2))))
    wider = [row | {"reader": "B", "mask": f"B/{row['mask']}"} for row in rows]
    return [*(row | {"reader": "A"} for row in rows), *wider]
