"""Adding slices to a crop that ends where its nodule does.

A network that could see such an end would learn that nodules stop there. So the crop is continued with mirror images
of itself, from which the nodule is taken out, and which drift sideways as walls and vessels do.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.volume import Array, Volume, moved
from nodulesuite.learning.outliner.cases import Case
from nodulesuite.outlining.view import SIDE, spacing_for

SOLID_FROM_HU = -400
# Readers differ by about this much, so this rim may still hold nodule.
RIM_MM = 2.2


def deepened(case: Case, random: np.random.Generator) -> Volume:
    """The case's image, deep enough for any view of its nodule."""
    assert case.mask
    slab, slice_mm = case.hu.array_zyx.clip(-1024, 1500).astype(np.float32), case.hu.spacing_mm[2]
    hole = case.mask.sampled_on(case.hu).any(axis=0)
    hole = ndimage.distance_transform_edt(~hole, case.hu.spacing_mm[1::-1]) <= RIM_MM
    cleared = np.stack([_cleared(plane, hole, case.hu.spacing_mm[0], random) for plane in slab])

    reach_mm = max(20.0, 0.65 * SIDE * spacing_for(case.extent_mm))
    added = int(np.ceil(max(reach_mm - len(slab) * slice_mm / 2, 6) / slice_mm))
    image = np.pad(cleared, ((added, added), (0, 0), (0, 0)), "reflect")
    image[added:-added] = slab
    drift_voxels = random.normal(0, 0.35, 2) * slice_mm / case.hu.spacing_mm[0]
    for step in range(1, added + 1):
        for k, sign in ((added - step, -1), (added + len(slab) - 1 + step, 1)):
            image[k] = ndimage.shift(image[k], np.rint(sign * step * drift_voxels), order=0, mode="mirror")
    deep = Volume(image, moved(case.hu.ijk_to_lps, np.array([0, 0, -added])))
    first, last = _lay_over(deep, case.finer) if case.finer else (added, added + len(slab) - 1)
    for end, sign in ((min(first, added), -1), (max(last, added + len(slab) - 1), 1)):
        _fade_out(image, end, sign, hole, slice_mm, random)
    return replace(deep, array_zyx=image.round().astype(np.int16))


def _cleared(plane: Array, hole: Array, pixel_mm: float, random: np.random.Generator) -> Array:
    """The hole is filled with lung, or with wall where the wall runs through it."""
    sigma = max(np.sqrt(hole.sum()) / 4, 2 / pixel_mm)
    solid = plane > SOLID_FROM_HU

    def mean_near(values: Array, known: Array) -> Array:
        total, weight = (ndimage.gaussian_filter(part, sigma) for part in (values * known, known.astype(np.float32)))
        return np.asarray((total + 1e-6 * values.min()) / (weight + 1e-6))

    wall = ndimage.gaussian_filter((mean_near(solid.astype(np.float32), ~hole) > 0.5).astype(np.float32), 0.8)
    filling = wall * mean_near(plane.clip(-100, 100), solid & ~hole)
    filling += (1 - wall) * mean_near(plane.clip(-1024, -600), ~solid & ~hole)
    grain = (plane - ndimage.median_filter(plane, 3)).clip(-120, 120)
    filling += np.roll(grain, random.integers(len(plane) // 4, len(plane) // 2 + 1, 2), (0, 1))
    share = ndimage.gaussian_filter(hole.astype(np.float32), 0.7)
    return np.asarray(share * filling + (1 - share) * plane)


def _lay_over(deep: Volume, finer: Volume) -> tuple[int, int]:
    """Put a narrower crop of the same scan in its place, with a soft rim. Returns its first and last slice."""
    start = np.rint(deep.to_ijk(finer.ijk_to_lps[None, :3, 3])[0]).astype(int)[::-1]
    low, high = np.maximum(start, 0), np.minimum(start + finer.array_zyx.shape, deep.array_zyx.shape)
    patch = finer.array_zyx[tuple(map(slice, low - start, high - start))].clip(-1024, 1500)
    share = (ndimage.distance_transform_cdt(np.pad(np.ones(patch.shape[1:]), 1))[1:-1, 1:-1] / 4).clip(0, 1)
    under = deep.array_zyx[tuple(map(slice, low, high))]
    under += share * (patch - under)
    return int(low[0]), int(high[0]) - 1


def _fade_out(image: Array, end: int, sign: int, hole: Array, slice_mm: float, random: np.random.Generator) -> None:
    """What the last real slice shows of the nodule leaves a trace in the next ones, as CT blurs across slices."""
    if not 0 <= end + sign < len(image):
        return
    trace = ndimage.gaussian_filter((image[end] - image[end + sign]) * hole, 0.8)
    fading_mm = random.uniform(0.5, 1.2) * (0.5 * slice_mm + 0.3)
    for step in (1, 2, 3):
        if 0 <= end + sign * step < len(image):
            image[end + sign * step] += trace * np.exp(-step * slice_mm / fading_mm)
