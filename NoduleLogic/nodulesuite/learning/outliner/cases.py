"""The images that the outliner learns from, and which patients it may not see."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.reading import read_image
from nodulesuite.imaging.volume import Array, Volume, bounding_box, marked_ijk
from nodulesuite.progress import Progress

TRAINING, TUNING, TEST = "training", "tuning", "test"
# A nodule is enclosed if its image reaches this far beyond it on every side.
ENCLOSED_MM = 8.0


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
    rows_by_file = defaultdict(list)
    for sheet in sheets:
        table = pd.read_csv(sheet, dtype=str, keep_default_na=False)
        if not {"patient", "image"} <= set(table):
            raise InputError(f"{sheet.name} needs the columns patient and image, and mask unless it shows no nodules.")
        masks = next((column for column in ("consensus", "mask") if column in table), None)
        for row in table.to_dict("records"):
            if masks is None or row[masks]:
                file = (sheet.parent / row[masks or "image"]).resolve()
                rows_by_file[file, masks is not None].append(row | {"image": sheet.parent / row["image"]})
    cases = []
    for (file, has_nodule), rows in rows_by_file.items():
        progress("Reading", len(cases), len(rows_by_file))
        images = sorted((_read(row["image"]) for row in rows), key=lambda image: -image.size_ijk[:2].prod())
        first = rows[0]
        case = Case(first["patient"], first.get("nodule") or file.name, images[0], _mask(file) if has_nodule else None)
        cases.append(replace(case, finer=images[1] if len(images) > 1 else None))
        if first.get("texture_mean"):
            cases[-1] = replace(cases[-1], texture=float(first["texture_mean"]))
    textures = {(case.patient, case.name): case.texture for case in cases if case.texture}
    return [replace(case, texture=textures.get((case.patient, case.name))) for case in cases]


def _read(file: Path) -> Volume:
    return read_image(file).layers[0].turned_to_lps()


def _mask(file: Path) -> Volume:
    mask = _read(file)
    if not mask.array_zyx.any():
        raise InputError(f"{file.name} is empty. Remove its row.")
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
