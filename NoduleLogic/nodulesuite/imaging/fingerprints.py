"""Hashes by which a scan is recognised again, whatever its file's name, format, axis order or outline."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nodulesuite.files import digest
from nodulesuite.imaging.nodule import Nodule
from nodulesuite.imaging.volume import Array, Volume, marked_ijk

# Fewer different values than this, as in a drawn test image, would not identify anything.
MIN_DISTINCT_VALUES = 8
TILE = 5
# Two outlines that share a third of their voxels then have no tile in common once in 3,000 times.
SAMPLED_TILES = 20
# Stored models hold tiles chosen by these weights, so they can never change.
WEIGHTS = np.array([pow(6364136223846793005, n + 1, 2**64) for n in range(TILE * TILE)], np.uint64)
_SQUARE = np.arange(TILE * TILE).reshape(TILE, TILE)
# The order of a tile's pixels when it is turned or mirrored, and a column of weights for each such order.
ORIENTATIONS = [np.rot90(side, turns).ravel() for side in (_SQUARE, _SQUARE.T) for turns in range(4)]
ORIENTED_WEIGHTS = np.array([WEIGHTS[np.argsort(order)] for order in ORIENTATIONS]).T
# A large mass has millions.
TILES_AT_ONCE = 4096


class Fingerprinter:
    """For the nodules of one scan."""

    def __init__(self, scan: Volume) -> None:
        self._scan = scan

    def of(self, nodule: Nodule) -> list[str]:
        """Hashes of the scan's middle slice, of 5 x 5 pixels round the densest voxel, and of a sample of tiles.

        The first survives another outline, the second cropping, and the sample both, as well as mirrored or turned
        axes. Models of release 0.1.0 hold only the first two.
        """
        own = [*filter(_is_telling, [_peak(nodule)]), *_sampled_tiles(nodule)]
        return list(dict.fromkeys([*self._of_middle_slice, *map(_hashed, own)]))

    @cached_property
    def _of_middle_slice(self) -> list[str]:
        voxels = self._scan.turned_to_lps().array_zyx
        middle = voxels[len(voxels) // 2]
        return [_hashed(middle)] if _is_telling(middle) else []


def _peak(nodule: Nodule) -> Array:
    i, j, k = marked_ijk(nodule.mask_zyx)[nodule.values_hu.argmax()]
    return nodule.hu.array_zyx[k, max(j - 2, 0) : j + 3, max(i - 2, 0) : i + 3]


def _sampled_tiles(nodule: Nodule) -> list[Array]:
    """Of the tiles centred in the nodule, those with the lowest keys: a min-hash sample (Broder 1997).

    A tile's key depends on its pixels alone, so overlapping outlines tend to pick the same ones.
    """
    reach = TILE // 2
    near = nodule.with_margin(np.array([reach, reach, 0]))
    if min(near.mask_zyx.shape[1:]) < TILE:
        return []
    windows = sliding_window_view(near.hu.array_zyx, (TILE, TILE), axis=(1, 2))
    centres_zyx = marked_ijk(near.mask_zyx[:, reach:-reach, reach:-reach]).T[::-1]
    best, best_keys = np.empty((0, TILE * TILE), windows.dtype), np.empty((0, len(ORIENTATIONS)), np.uint64)
    for first in range(0, centres_zyx.shape[1], TILES_AT_ONCE):
        tiles = windows[tuple(centres_zyx[:, first : first + TILES_AT_ONCE])].reshape(-1, TILE * TILE)
        tiles = tiles[np.count_nonzero(np.diff(np.sort(tiles, axis=1), axis=1), axis=1) + 1 >= MIN_DISTINCT_VALUES]
        keys = np.vstack([best_keys, tiles.astype(np.uint64) @ ORIENTED_WEIGHTS])
        chosen = np.argsort(keys.min(axis=1))[:SAMPLED_TILES]
        best, best_keys = np.vstack([best, tiles])[chosen], keys[chosen]
    return [tile[ORIENTATIONS[keys.argmin()]] for tile, keys in zip(best, best_keys, strict=True)]


def _is_telling(pixels: Array) -> bool:
    step = max(1, min(pixels.shape) // 16)
    return len(np.unique(pixels[::step, ::step])) >= MIN_DISTINCT_VALUES


def _hashed(pixels: Array) -> str:
    whole = np.rint(np.nan_to_num(pixels, posinf=0, neginf=0)) if pixels.dtype.kind == "f" else pixels
    return digest(whole.astype("<i4").tobytes())[:16]
