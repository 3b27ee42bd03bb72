"""Cases made ready for drawing training views from them quickly."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.volume import Array, Volume, bounding_box, grown, marked_ijk
from nodulesuite.learning.outliner.cases import Case
from nodulesuite.learning.outliner.deepening import SOLID_FROM_HU, deepened
from nodulesuite.progress import Progress

# A point this far from every known nodule is in none.
CLEAR_MM = 4.5
DECOYS_PER_IMAGE = 200
SOFT_TISSUE_HU = 50


@dataclass(frozen=True, eq=False)
class Graft:
    """A nodule that lies free in the lung, as the share by which it raises each voxel from lung to soft tissue."""

    case: Case
    density: Volume


@dataclass(frozen=True, eq=False)
class Bed:
    """Real lung into which nodules can be grafted: points, and how far each is from a wall or a large vessel."""

    wall: Volume
    points_lps: Array
    room_mm: Array


@dataclass(frozen=True, eq=False)
class Source:
    """`hu` has tissue on all sides. The decoys are points in no nodule: round bright spots, and solid tissue."""

    case: Case
    hu: Volume
    spots_lps: Array
    solid_lps: Array
    graft: Graft | None
    bed: Bed | None


def prepare(cases: Sequence[Case], progress: Progress) -> list[Source]:
    nodules_lps = defaultdict(list)
    for case in cases:
        nodules_lps[case.patient].append(case.points_lps)
    sources = []
    for number, case in enumerate(cases):
        progress("Preparing", number, len(cases))
        random = np.random.default_rng(number)
        hu = case.hu if case.is_enclosed else deepened(case, random)
        clear_mm = distance_from(case.hu, np.concatenate(nodules_lps[case.patient]))
        if case.is_enclosed:
            # The first and last slices have no tissue beyond them.
            outer = len(clear_mm) // 6
            clear_mm[:outer] = clear_mm[len(clear_mm) - outer :] = 0
        bed = _bed(case.hu, clear_mm, random) if case.is_enclosed else None
        decoys = decoy_points(case.hu, clear_mm > CLEAR_MM, random)
        sources.append(Source(case, hu, *decoys, _graft(case, hu) if case.mask else None, bed))
    progress("Preparing", len(cases), len(cases))
    return sources


def distance_from(image: Volume, lps: Array) -> Array:
    ijk = np.rint(image.to_ijk(lps)).astype(int)
    ijk = ijk[image.contains(ijk)]
    if not len(ijk):
        return np.full(image.array_zyx.shape, np.inf)
    unmarked = np.ones(image.array_zyx.shape, bool)
    unmarked[tuple(ijk.T[::-1])] = False
    return np.asarray(ndimage.distance_transform_edt(unmarked, image.spacing_mm[::-1]))


def _drawn_points(image: Volume, weights: Array, count: int, random: np.random.Generator) -> Array:
    """Voxels by their weights, leaving out the image's outer sixth in each slice."""
    inner = np.zeros(weights.shape)
    rows, columns = (slice(size // 6, size - size // 6) for size in weights.shape[1:])
    inner[:, rows, columns] = weights[:, rows, columns]
    if not inner.any():
        return np.empty((0, 3))
    return image.to_lps(random.choice(marked_ijk(inner), count, p=inner[inner > 0] / inner.sum()))


def decoy_points(image: Volume, clear: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Spots are what stands out within a slice, as vessels do; the more so, the more often one is drawn."""
    hu = image.array_zyx.clip(-1000, 100).astype(np.float32)
    blurred = [ndimage.gaussian_filter(hu, mm / image.spacing_mm[0], axes=(1, 2)) for mm in (1.0, 2.5, 6.0)]
    weights = np.zeros(hu.shape)
    for finer, coarser in pairwise(blurred):
        response = finer - coarser
        weights += (response == ndimage.maximum_filter(response, 3, axes=(1, 2))) * response.clip(0) ** 2
    spots = _drawn_points(image, weights * clear, DECOYS_PER_IMAGE, random)
    return spots, _drawn_points(image, (blurred[1] > SOLID_FROM_HU) & clear, DECOYS_PER_IMAGE, random)


def _bed(image: Volume, clear_mm: Array, random: np.random.Generator) -> Bed | None:
    sampling = image.spacing_mm[::-1]
    solid = image.array_zyx > SOLID_FROM_HU
    core = ndimage.distance_transform_edt(solid, sampling) > 2.5
    from_core_mm = ndimage.distance_transform_edt(~core, sampling) if core.any() else np.full(core.shape, 30.0)
    room = replace(image, array_zyx=np.minimum(from_core_mm - 2.5, clear_mm / 2 - 2))
    middle = np.zeros(solid.shape, bool)
    middle[len(middle) // 4 : len(middle) - len(middle) // 4] = True
    points = _drawn_points(image, (room.array_zyx > 0.5) & middle, 1000, random)
    wall = replace(image, array_zyx=solid & (from_core_mm <= 3.2))
    return Bed(wall, points, room.nearest(points)) if len(points) > 0 and solid.mean() < 0.8 else None


def _graft(case: Case, image: Volume) -> Graft | None:
    assert case.mask
    corners = np.rint(image.to_ijk(case.points_lps)).astype(int)
    box = tuple(slice(int(axis.min()), int(axis.max()) + 1) for axis in corners.T[::-1])
    near = image.crop(grown(box, np.ceil(4 / image.spacing_mm), image.array_zyx.shape))
    distance_mm = distance_from(near, case.points_lps)
    around = near.array_zyx[(distance_mm > 1.8) & (distance_mm < 4)]
    if not around.size or np.mean(around > SOLID_FROM_HU) > 0.06:
        return None
    lung_hu = np.median(around)
    share = (1 - (distance_mm - 1.2) / 2).clip(0, 1)
    density = (share * (near.array_zyx - lung_hu) / (SOFT_TISSUE_HU - lung_hu)).astype(np.float32)
    return Graft(case, replace(near, array_zyx=density).crop(bounding_box(share > 0)))
