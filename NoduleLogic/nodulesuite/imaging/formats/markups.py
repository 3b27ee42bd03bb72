"""Slicer's Markups files, .mrk.json and the older .fcsv, as the points that they mark."""

import csv
import json
import logging
import re
from pathlib import Path
from typing import Any

from nodulesuite.errors import InputError, listed
from nodulesuite.files import JsonObject
from nodulesuite.imaging.point import Coordinates, Point, mirrored, parse_coordinates

SUFFIXES = (".json", ".fcsv")
# Slicer 4 wrote numbers for the coordinate systems.
IS_RAS = {"LPS": False, "1": False, "RAS": True, "0": True}
IS_DEFINED = {"defined": True, "undefined": False, "preview": False, "missing": False}
# The columns of an .fcsv file are fixed. Its heading leaves out the status, which is 2 for a point that was placed.
POSITION_COLUMNS, LABEL_COLUMN, STATUS_COLUMN, COLUMNS = slice(1, 4), 11, 14, 16
IS_PLACED = {"": True, "0": False, "1": False, "2": True, "3": False}
SAVE_AGAIN = "Save the points again from Slicer's Markups module, as .mrk.json."
log = logging.getLogger(__name__)


def is_markups(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_markups(path: Path) -> list[Point]:
    """Each point of a point list, named by its label, and each line as a diameter."""
    if not path.is_file():
        raise InputError(f"{path} does not exist, or is not a file. Give a .mrk.json or .fcsv file.")
    if not is_markups(path):
        raise InputError(f"{path.name} is not a Markups file: its name ends in neither .mrk.json nor .fcsv.")
    unplaced: list[str] = []
    try:
        points = _read_fcsv(path, unplaced) if path.suffix.lower() == ".fcsv" else _read_json(path, unplaced)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, csv.Error) as error:
        raise InputError(f"{path.name} is damaged, or is not a Markups file. {SAVE_AGAIN}") from error
    if not points:
        raise InputError(f"{path.name} holds no point that has been placed. Place one in each nodule, and save it.")
    if unplaced:
        log.warning("These points of %s have not been placed, and are left out: %s.", path.name, listed(unplaced))
    return points


def _read_json(path: Path, unplaced: list[str]) -> list[Point]:
    points = []
    for markup in json.loads(path.read_bytes())["markups"]:
        if markup["type"] not in ("Fiducial", "Line"):
            raise InputError(
                f"{path.name} holds a markup of the type '{markup['type']}'. Use a point list with a point in each "
                "nodule, or a line across one."
            )
        placed = _control_points(markup, path, unplaced)
        if markup["type"] == "Fiducial":
            points += placed
        elif len(placed) == 2:
            # A line's labels are those of its ends.
            points.append(Point(placed[0].lps, placed[1].lps))
        elif placed:
            raise InputError(f"A line in {path.name} does not have two ends. Finish it, and save it again.")
    return points


def _control_points(markup: JsonObject, path: Path, unplaced: list[str]) -> list[Point]:
    # The format's schema gives these defaults. A unit is a word, or a coded entry that starts with one.
    is_ras, unit = _is_ras(markup.get("coordinateSystem", "LPS"), path), markup.get("coordinateUnits") or "mm"
    if (unit if isinstance(unit, str) else unit[0]) != "mm":
        raise InputError(
            f"The coordinates in {path.name} are not in mm. Set Slicer's unit of length to mm. {SAVE_AGAIN}"
        )
    points = []
    for number, control in enumerate(markup.get("controlPoints", ()), 1):
        label = " ".join(str(control.get("label") or "").split())
        if IS_DEFINED[control.get("positionStatus", "defined")] and control.get("position"):
            points.append(Point(_in_lps(control["position"], is_ras, f"Point {number} of {path.name}"), name=label))
        else:
            unplaced.append(label or f"point {number}")
    return points


def _read_fcsv(path: Path, unplaced: list[str]) -> list[Point]:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    # Without this line, Slicer 4 takes the points for RAS and Slicer 5 for LPS.
    if not (system := re.search(r"^\W*#\s*CoordinateSystem\s*=\s*(\w+)", text, re.MULTILINE | re.IGNORECASE)):
        raise InputError(f"{path.name} does not say whether its points are in LPS or RAS. {SAVE_AGAIN}")
    is_ras, points = _is_ras(system[1], path), []
    for number, line in enumerate(csv.reader(text.splitlines()), 1):
        cells = dict(enumerate(" ".join(cell.split()) for cell in line))
        if not any(cells.values()) or cells[0].startswith("#"):
            continue
        label, is_placed = cells.get(LABEL_COLUMN, ""), IS_PLACED.get(cells.get(STATUS_COLUMN, ""))
        if is_placed is None or any(line[COLUMNS:]):
            raise InputError(
                f"Line {number} of {path.name} has a comma too many, which shifts its columns. {SAVE_AGAIN}"
            )
        if is_placed:
            points.append(Point(_in_lps(line[POSITION_COLUMNS], is_ras, f"Line {number} of {path.name}"), name=label))
        else:
            unplaced.append(label or f"line {number}")
    return points


def _is_ras(system: object, path: Path) -> bool:
    if (is_ras := IS_RAS.get(str(system).upper())) is None:
        raise InputError(f"The coordinate system of {path.name} is '{system}', and not LPS or RAS. {SAVE_AGAIN}")
    return is_ras


def _in_lps(position: Any, is_ras: bool, where: str) -> Coordinates:
    if (found := parse_coordinates(position)) is None:
        raise InputError(f"{where} does not have three numbers for its position. {SAVE_AGAIN}")
    return mirrored(found) if is_ras else found
