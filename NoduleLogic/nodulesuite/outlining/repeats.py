"""Whether two clicks found the same nodule."""

from nodulesuite.imaging.volume import Volume, marked_ijk

# Two nodules that touch may share a few voxels of their rims.
MIN_SHARED = 0.25


def same_nodule(a: Volume, b: Volume) -> bool:
    """Whether a good part of either mask lies inside the other."""
    return _share_inside(a, b) >= MIN_SHARED or _share_inside(b, a) >= MIN_SHARED


def _share_inside(mask: Volume, other: Volume) -> float:
    ijk = marked_ijk(mask.array_zyx)
    return float(other.nearest(mask.to_lps(ijk)).astype(bool).mean()) if len(ijk) else 0.0
