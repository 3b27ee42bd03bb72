"""A scan's voxels, of which a slice is read only when it is needed."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

Array = NDArray[Any]

# Of slices that have been read. Cutting and locating one nodule come back to the same ones several times.
KEPT_VOXELS = 128 * 512 * 512


class _Planes:
    """The slices as they are stored. Once all have been asked for at once, all are kept."""

    def __init__(self, read: Callable[[int], Array], shape: tuple[int, int, int]) -> None:
        self.shape = shape
        self._read = read
        self._recent = lru_cache(max(1, KEPT_VOXELS // math.prod(shape[1:])))(read)
        self._whole: Array | None = None

    def __getitem__(self, k: int) -> Array:
        return self._recent(k) if self._whole is None else self._whole[k]

    def whole(self) -> Array:
        if self._whole is None:
            self._recent.cache_clear()
            self._whole = _filled(self.shape, ((k, self._read(k)) for k in range(self.shape[0])))
        return self._whole


@dataclass(frozen=True, eq=False)
class LazyVoxels(NDArrayOperatorsMixin):
    """Stands in for a read-only 3D array.

    Indexing it by integers and slices, or by three arrays of integers, gives a plain array and reads only the slices
    that this touches. Its shape, `transpose` and `flipped` read none. Any other use reads all the slices, and keeps
    them.
    """

    _planes: _Planes
    _axes: tuple[int, ...] = (0, 1, 2)
    """The stored axis that each of its own is."""
    _reversed: frozenset[int] = frozenset()
    """The stored axes that it runs through backwards."""

    ndim = 3

    @classmethod
    def of(cls, read_plane: Callable[[int], Array], shape: tuple[int, int, int]) -> "LazyVoxels":
        """The planes may differ in type. An array then has the type that holds all those that it was made from."""
        return cls(_Planes(read_plane, shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._planes.shape[axis] for axis in self._axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def transpose(self, order: Sequence[int]) -> "LazyVoxels":
        return replace(self, _axes=tuple(self._axes[axis] for axis in order))

    def flipped(self, axis: int) -> "LazyVoxels":
        return replace(self, _reversed=self._reversed ^ {self._axes[axis]})

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if len(parts) <= 3 and all(isinstance(part, slice | int | np.integer) for part in parts):
            return self._block((*parts, slice(None), slice(None), slice(None))[:3])
        if len(parts) == 3 and all(isinstance(part, np.ndarray) and part.dtype.kind in "iu" for part in parts):
            return self._at(parts)
        return np.asarray(self)[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        whole = np.flip(self._planes.whole(), tuple(self._reversed)).transpose(self._axes)
        return np.array(whole, dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __reduce__(self) -> Any:
        """Another process gets the voxels themselves, since the files may be gone by then."""
        return np.asarray(self).__reduce__()

    def _stored_positions(self, parts: Sequence[Any]) -> list[Any]:
        """For each stored axis, the positions that are picked: a range for a slice, or else an array."""
        picked: list[Any] = []
        for axis, size in enumerate(self._planes.shape):
            part = parts[self._axes.index(axis)]
            positions = range(size)[:: -1 if axis in self._reversed else 1]
            picked.append(positions[part] if isinstance(part, slice) else np.array(positions)[part])
        return picked

    def _block(self, parts: Sequence[Any]) -> Any:
        spans = [one if isinstance(one, range) else range(one, one + 1) for one in self._stored_positions(parts)]
        in_plane = tuple(slice(span.start, None if span.stop < 0 else span.stop, span.step) for span in spans[1:])
        shape = tuple(map(len, spans))
        ks = spans[0] if all(shape) else ()
        block = _filled(shape, ((n, self._planes[k][in_plane]) for n, k in enumerate(ks)))
        return block.transpose(self._axes)[tuple(slice(None) if isinstance(part, slice) else 0 for part in parts)]

    def _at(self, parts: Sequence[Array]) -> Array:
        ks, rows, columns = np.broadcast_arrays(*self._stored_positions(parts))
        on_plane = ((k, ks == k) for k in np.unique(ks).tolist())
        return _filled(ks.shape, ((on, self._planes[k][rows[on], columns[on]]) for k, on in on_plane))


def _filled(shape: tuple[int, ...], pieces: Iterable[tuple[Any, Array]]) -> Array:
    """An array with each piece at its index. The pieces come one by one, so that they are never all in memory."""
    filled = None
    for index, piece in pieces:
        if filled is None:
            filled = np.empty(shape, piece.dtype)
        elif filled.dtype != piece.dtype:
            filled = filled.astype(np.result_type(filled, piece), copy=False)
        filled[index] = piece
    return np.empty(shape, np.int16) if filled is None else filled
