"""A place at which the user says that there is a nodule."""

from collections.abc import Iterable
from dataclasses import dataclass

from nodulesuite.imaging.findings import parse_number

Coordinates = tuple[float, float, float]
AXES = ("x", "y", "z")
IN_LPS = "Points must be in LPS mm: convert any that are in RAS or in voxels before you rename their headings."
# No scanner's table reaches this far, and larger numbers would overflow as the index of a voxel.
MAX_COORDINATE_MM = 1e6


@dataclass(frozen=True)
class Point:
    """In LPS mm. With `to_lps`, the two are the ends of a diameter. `name` is blank unless the user gave one."""

    lps: Coordinates
    to_lps: Coordinates | None = None
    name: str = ""

    @property
    def text(self) -> str:
        """As results record it, to a thousandth of a mm."""
        ends = (", ".join(f"{round(mm, 3):z.10g}" for mm in end) for end in (self.lps, self.to_lps) if end)
        return " to ".join(f"({end})" for end in ends)


def parse_mm(value: object) -> float | None:
    """One coordinate, from a number or from text with a decimal point or comma. None if it is no such thing."""
    number = parse_number(str(value).strip().removesuffix("mm"))
    return number if number is not None and abs(number) < MAX_COORDINATE_MM else None


def parse_coordinates(values: object) -> Coordinates | None:
    """None unless there are exactly three coordinates."""
    if isinstance(values, str | bytes | dict | set) or not isinstance(values, Iterable):
        return None
    match [parse_mm(value) for value in values]:
        case [float(x), float(y), float(z)]:
            return x, y, z
    return None


def mirrored(point: Coordinates) -> Coordinates:
    """From RAS to LPS, or back."""
    return -point[0], -point[1], point[2]


def as_text(point: Iterable[float]) -> str:
    return "(" + ", ".join(f"{mm:z.1f}" for mm in point) + ")"
