"""What the public functions accept, and turning that into what the library works with."""

import datetime
import numbers
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import SimpleITK as sitk

from nodulesuite.cohorts.headings import meaning_of
from nodulesuite.cohorts.sheet import Frame, SheetSource
from nodulesuite.cohorts.workbook import moment_text
from nodulesuite.core.options import Option, brief
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.point import AXES, IN_LPS, Point, parse_coordinates

if TYPE_CHECKING:
    import pandas

PathLike: TypeAlias = str | os.PathLike[str]
ImageLike: TypeAlias = "PathLike | sitk.Image"
TableLike: TypeAlias = "PathLike | pandas.DataFrame"
# Several points, or one, in LPS mm.
PointsLike: TypeAlias = Iterable[Iterable[float]] | Iterable[float]


def as_path(value: object, what: str, accepted: str = "a path") -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{what} is {brief(value)}. Give {accepted}.")
    if not os.fspath(value):
        raise InputError(f"{what} is empty. Give a path.")
    return Path(os.path.expanduser(value))


def as_image(value: ImageLike, what: str) -> "Path | sitk.Image":
    """An array is refused, since without its voxel spacing every size would be wrong."""
    return value if isinstance(value, sitk.Image) else as_path(value, what, "a path or a SimpleITK image")


def as_scan(value: ImageLike, what: str) -> "Path | sitk.Image":
    """An image that was made from an array has voxels of 1 mm, whatever the scan had, so every size would be wrong."""
    is_in_memory_only = isinstance(value, sitk.Image) and not value.GetMetaDataKeys()
    if is_in_memory_only and value.GetSpacing() == (1, 1, 1) and not any(value.GetOrigin()):  # type: ignore[union-attr]
        raise InputError(
            f"{what} seems to have lost its header: like any image made from an array, it has voxels of 1 mm and "
            "starts at 0. Give image and mask the scan's geometry, with CopyInformation. If the voxels really are "
            "1 mm, give both an origin other than 0."
        )
    return as_image(value, what)


def as_points(value: object) -> list[Point]:
    """One point or several: in a list, in an array, or in a table with the columns x, y and z."""
    value = _by_heading(value)
    given = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if given and not isinstance(value, set | frozenset) and all(map(_is_single, given)):
        given = [given]
    points = []
    for number, one in enumerate(map(_by_heading, given), 1):
        if (lps := parse_coordinates(one)) is None:
            raise InputError(f"Point {number}, {_quoted(one)}, is not three numbers. Give x, y and z, in LPS mm.")
        points.append(Point(lps))
    return points


def _is_single(value: object) -> bool:
    return isinstance(value, str) or not isinstance(value, Iterable)


def _by_heading(value: Any) -> object:
    """The x, y and z of a table's rows, or of one such row, whatever their order. Anything else is left as it is."""
    is_table = hasattr(value, "columns")
    if not is_table and not hasattr(value, "keys"):
        return value
    headings = list(value.columns if is_table else value.keys())
    meanings = [meaning.name if (meaning := meaning_of(str(heading))) else "" for heading in headings]
    if all(meanings.count(axis) == 1 for axis in AXES):
        headings = [headings[meanings.index(axis)] for axis in AXES]
    elif not is_table and not isinstance(value, Mapping) and not any(map(_is_single, value)):
        # A column that holds a whole point in each cell.
        return list(value)
    elif headings != [0, 1, 2]:
        raise InputError(f"The points have the headings {listed(list(map(str, headings)))}. Give x, y and z. {IN_LPS}")
    cells = [value[heading] for heading in headings]
    return list(zip(*cells, strict=True)) if is_table else cells


def _quoted(point: object) -> str:
    if isinstance(point, list | tuple | np.ndarray) and np.iterable(point):
        return f"({listed([str(one) if _is_single(one) else '...' for one in point], 4)})"
    return brief(point)


def as_days(value: object) -> float:
    if isinstance(value, datetime.timedelta):
        value = value / datetime.timedelta(days=1)
    elif isinstance(value, np.timedelta64):
        value = value / np.timedelta64(1, "D")
    days: float = Option(name="interval_days", type=float, help="").checked(value)
    return days


def as_sheet(value: Any, what: str) -> SheetSource:
    """Paths in a table that is in memory start at the working directory. A mapping is a table of one row."""
    if isinstance(value, Mapping):
        name, header, lines = f"the {what}", list(map(str, value)), [tuple(value.values())]
    elif hasattr(value, "itertuples"):
        if levels := [level for level in value.index.names if level is not None and level not in value.columns]:
            value = value.reset_index(levels)
        name, header, lines = "the DataFrame", list(map(str, value.columns)), list(value.itertuples(index=False))
    else:
        return as_path(value, f"The {what}", "a path or a pandas DataFrame")
    with_text = {position for line in lines for position, cell in enumerate(line) if isinstance(cell, str) and cell}
    return Frame(Path.cwd() / name, header, [list(map(_cell_text, header, line)) for line in lines], with_text)


def _cell_text(column: str, value: object) -> str:
    """As a spreadsheet shows it. A column of whole numbers with a blank holds floats, and 4.0 must name segment 4."""
    if isinstance(value, sitk.Image):
        raise InputError(f"The column '{column}' holds images. Save them, and give their paths.")
    if not isinstance(value, str) and str(value) in ("None", "nan", "NaT", "<NA>"):
        return ""
    if isinstance(value, datetime.datetime):
        return moment_text(value)
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def as_whole_number(flag: str, value: object, *, least: int) -> int:
    """NumPy's integers count too, and become Python's, which JSON can hold."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{flag} is {value!r}. Give a whole number of {least} or more.")
    return int(value)
