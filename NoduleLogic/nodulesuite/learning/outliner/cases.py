"""The images that the outliner learns from, and which patients it may not see."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from nodulesuite.cohorts.sheet import Problems, read_sheet
from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import parse_number
from nodulesuite.imaging.formats.reading import read_image
from nodulesuite.imaging.hounsfield import check_hounsfield
from nodulesuite.imaging.volume import Array, Volume, bounding_box, marked_ijk
from nodulesuite.progress import Progress

TRAINING, TUNING, TEST = "training", "tuning", "test"
# A nodule is enclosed if its image reaches this far beyond it on every side.
ENCLOSED_MM = 8.0
# All images are held in memory, and a whole scan would have nodules that its one mask does not mark.
MAX_CROP_MM = 130.0


@dataclass(frozen=True, eq=False)
class Case:
    """A crop in HU round one nodule, or round no nodule. `finer` is a second crop of it, which may add slices."""

    patient: str
    name: str
    hu: Volume
    mask: Volume | None
    finer: Volume | None = None
    texture: float | None = None
    """The readers' mean, from 1 for ground glass to 5 for solid."""

    @cached_property
    def points_lps(self) -> Array:
        """The nodule's voxels."""
        return self.mask.to_lps(marked_ijk(self.mask.array_zyx)) if self.mask else np.empty((0, 3))

    @property
    def extent_mm(self) -> float:
        return float((self.mask.size_ijk * self.mask.spacing_mm).max()) if self.mask else 0.0

    @cached_property
    def is_enclosed(self) -> bool:
        """Whether real tissue lies on all sides of the nodule."""
        ijk = self.hu.to_ijk(self.points_lps)
        return bool(np.all(np.minimum(ijk + 1, self.hu.size_ijk - ijk) * self.hu.spacing_mm >= ENCLOSED_MM))


def read_cases(sheets: Sequence[Path], progress: Progress) -> list[Case]:
    """Rows that name the same mask file are one case. A sheet without masks lists images without a nodule."""
    listed: dict[Path, list[_Entry]] = defaultdict(list)
    for sheet in sheets:
        for entry in _entries(sheet):
            listed[entry.mask or entry.image].append(entry)
    textures = {(one.patient, one.name): one.texture for same in listed.values() for one in same if one.texture}
    cases: list[Case] = []
    for entries in listed.values():
        progress("Reading", len(cases), len(listed))
        first = entries[0]
        widest, *others = sorted((_read(one.image) for one in entries), key=lambda image: -image.size_ijk[:2].prod())
        mask, texture = _mask(first.mask) if first.mask else None, textures.get((first.patient, first.name))
        case = Case(first.patient, first.name, widest, mask, others[0] if others else None, texture)
        _check(case, first.image)
        cases.append(case)
    progress("Reading", len(listed), len(listed))
    return cases


@dataclass(frozen=True)
class _Entry:
    patient: str
    name: str
    image: Path
    mask: Path | None
    texture: float | None


def _entries(path: Path) -> list[_Entry]:
    """A column ``consensus`` stands in for ``mask``. Rows in which that is blank are left out."""
    sheet = read_sheet(path, lambda keys: {"patient", "image"} <= keys, "the columns patient and image")
    masks = next((column for column in ("consensus", "mask") if column in sheet), None)
    entries, problems = [], Problems(path)
    for row in sheet.rows:
        if masks and not row[masks]:
            continue
        image, mask = (path.parent / row["image"]).resolve(), (path.parent / row[masks]).resolve() if masks else None
        if not row["patient"]:
            problems.add(row, "it names no patient")
        for file in (image, mask):
            if file and not file.is_file():
                problems.add(row, f"'{file}' is not a file")
        texture = parse_number(row["texture_mean"])
        if row["texture_mean"] and not (texture and 1 <= texture <= 5):
            problems.add(row, f"texture_mean is '{row['texture_mean']}'. Give a number from 1 to 5, or leave it blank")
        entries.append(_Entry(row["patient"], row["nodule"] or (mask or image).name, image, mask, texture))
    problems.check()
    return entries


def _check(case: Case, file: Path) -> None:
    if not case.hu.is_rectangular or (case.hu.size_ijk * case.hu.spacing_mm).max() > MAX_CROP_MM:
        raise InputError(f"{file.name} is tilted, or over {MAX_CROP_MM:g} mm across. Give an upright crop of it.")
    if case.finer and not np.allclose(case.finer.ijk_to_lps[:3, :3], case.hu.ijk_to_lps[:3, :3], atol=0.01):
        raise InputError(f"{file.name} shares its mask with an image of other voxels. Give each its own mask file.")
    if case.mask:
        if not case.hu.contains(case.hu.to_ijk(case.points_lps)).mean() > 0.9:
            raise InputError(f"The mask of {file.name} lies outside it. Check that the two belong together.")
        check_hounsfield(case.hu.array_zyx, case.mask.sampled_on(case.hu), case.hu.array_zyx)


def _read(file: Path) -> Volume:
    return read_image(file).layers[0].turned_to_lps()


def _mask(file: Path) -> Volume:
    mask = _read(file)
    if len(np.unique(mask.array_zyx[mask.array_zyx > 0])) != 1:
        raise InputError(f"{file.name} is empty, or has several labels. Give each nodule a mask of its own.")
    return replace(mask, array_zyx=mask.array_zyx > 0).crop(bounding_box(mask.array_zyx))


def split(cases: Sequence[Case]) -> dict[str, list[Case]]:
    """By patient. Only enclosed nodules show how the outliner does on a scan, so more of their patients are held out.

    Patients are ranked by a hash of their ids, so the order of the rows has no say.
    """
    backgrounds = {case.patient for case in cases if not case.mask}
    enclosed = {case.patient for case in cases if case.is_enclosed} - backgrounds
    others = {case.patient for case in cases} - enclosed - backgrounds
    set_of = {}
    for patients, test_share, tuning_share in ((backgrounds, 0.33, 0.0), (enclosed, 0.4, 0.15), (others, 0.1, 0.06)):
        for rank, patient in enumerate(sorted(patients, key=lambda name: hashlib.sha256(name.encode()).digest())):
            share = (rank + 0.5) / len(patients)
            set_of[patient] = TEST if share < test_share else TUNING if share < test_share + tuning_share else TRAINING
    return {name: [case for case in cases if set_of[case.patient] == name] for name in (TRAINING, TUNING, TEST)}
