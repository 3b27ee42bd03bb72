"""Drawing training examples: views of nodules as the search would ask for them, and views of what is no nodule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Array, Volume, affine
from nodulesuite.learning.outliner.cases import Case
from nodulesuite.learning.outliner.scanner import Scanner, random_pose
from nodulesuite.learning.outliner.sources import SOFT_TISSUE_HU, Graft, Source
from nodulesuite.outlining.outliner import MAX_SLICE_MM
from nodulesuite.outlining.view import (
    AIR_HU,
    FIRST_SPACING_MM,
    MAX_SPACING_MM,
    MIN_SPACING_MM,
    WIDE_SPACING_MM,
    View,
    spacing_for,
)

# The shares of the examples that get each treatment.
GRAFTED, TUMBLED, THICKENED, CUT_OFF, WITH_NEIGHBOUR = 0.22, 0.2, 0.22, 0.08, 0.06
FIRST_LOOKS, WITH_DIAMETER = 0.3, 0.12
# Of the larger nodules, the shares that are enlarged to a mass, and that are given a cavity.
ENLARGED, HOLLOWED = 0.38, 0.08
# Of grafts, the shares that are faded to ground glass, and of those, that keep a solid core.
FADED, WITH_CORE = 0.45, 0.4
THIN_UP_TO_MM = 1.3
LARGEST_MM, MAX_ZOOM = 58.0, 2.6


@dataclass(frozen=True)
class Example:
    channels: Array
    target: Array | None = None


@dataclass(frozen=True)
class Site:
    """A point in no nodule, and the voxel size at which it is looked at."""

    source: Source
    lps: Array
    spacing_mm: float


class Examples:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.nodules = [source for source in sources if source.case.mask]
        self.grafts = [source.graft for source in sources if source.graft]
        self.beds = [source for source in sources if source.bed]
        self.with_spots = [source for source in sources if len(source.spots_lps)]
        self.with_solid = [source for source in sources if len(source.solid_lps)]
        if not all((self.nodules, self.grafts, self.beds, self.with_spots, self.with_solid)):
            raise InputError(
                "The training patients need nodules that lie free in the lung, and images with lung and chest wall "
                "on all sides of the nodule or with no nodule. Add such cases."
            )

    def nodule(self, random: np.random.Generator) -> Example:
        return self._grafted(random) if random.random() < GRAFTED else self._in_place(random)

    def decoy_site(self, random: np.random.Generator) -> Site:
        """Mostly a vessel, in the close view that the search would settle on; else solid tissue, in any view."""
        is_spot = random.random() < 0.72
        source = _one_of(self.with_spots if is_spot else self.with_solid, random, enclosed_weight=6)
        point = random.choice(source.spots_lps if is_spot else source.solid_lps)
        extent_mm = random.lognormal(np.log(7), 0.5) if is_spot else random.uniform(4, 70)
        return Site(source, point, FIRST_SPACING_MM if random.random() < 0.15 else spacing_for(extent_mm))

    def decoy(self, site: Site, random: np.random.Generator) -> Example:
        source, pointer = site.source, random.normal(0, 0.4, 3)
        spacing_mm = site.spacing_mm if site.spacing_mm == FIRST_SPACING_MM else _jittered(site.spacing_mm, random)
        view = View(pointer + random.normal(0, 0.4, 3) * (random.random() < 0.15), spacing_mm, pointer)
        tumble = _may_tumble(source.case, random)
        scanner = Scanner(view, _slice_mm(source.case, tumble, random), random)
        pose = random_pose(site.lps, _zoom(random), random, tumble=tumble)
        return Example(view.channels(scanner.hu(_tissue(source, source.case.hu, scanner, pose, random), random)))

    def _in_place(self, random: np.random.Generator) -> Example:
        source = _one_of(self.nodules, random, enclosed_weight=2.5)
        case, zoom = source.case, _zoom(random)
        if case.extent_mm > 14 and random.random() < ENLARGED:
            zoom = min(random.uniform(28, LARGEST_MM) / case.extent_mm, MAX_ZOOM)
        tumble = _may_tumble(case, random)
        pose = random_pose(case.points_lps.mean(axis=0), min(zoom, LARGEST_MM / case.extent_mm), random, tumble=tumble)
        scanner = Scanner(_view_of(case, pose, random), _slice_mm(case, tumble, random), random)
        planes = _tissue(source, case.finer or case.hu, scanner, pose, random)
        if case.extent_mm < 11 or random.random() > HOLLOWED:
            return self._finished(case, pose, scanner, planes, 1.0, random)
        # Another nodule lends the cavity its shape. Readers leave a cavity out of the outline.
        mould = self.grafts[random.integers(len(self.grafts))]
        scale = random.uniform(0.45, 0.85) * np.ptp(_posed(case, pose), axis=0).min() / mould.case.extent_mm
        mould_pose = random_pose(mould.case.points_lps.mean(axis=0), scale, random, tumble=True)
        air = scanner.planes(mould.density, mould_pose, beyond=0).clip(0, 1)
        return self._finished(case, pose, scanner, planes + air * (AIR_HU - planes), 1 - air, random)

    def _grafted(self, random: np.random.Generator) -> Example:
        graft, source = self.grafts[random.integers(len(self.grafts))], self.beds[random.integers(len(self.beds))]
        case, bed, fading = graft.case, source.bed, 1.0
        assert bed
        zoom = _zoom(random)
        if random.random() < FADED and (case.texture or 5) > 3:
            fading, zoom = random.uniform(0.15, 0.55), min(zoom * random.uniform(1.1, 2.4), 32 / case.extent_mm)
        # Half of the grafts lean on a wall.
        wanted_mm = zoom * case.extent_mm / 2 * (random.uniform(0.35, 1) if random.random() < 0.5 else 1.5)
        site = random.choice(np.argsort(np.abs(bed.room_mm - wanted_mm))[:30])
        if bed.room_mm[site] < 0.15 * zoom * case.extent_mm:
            return self._in_place(random)
        pose = random_pose(case.points_lps.mean(axis=0), zoom, random)
        bed_pose = random_pose(bed.points_lps[site], 1.0, random)
        scanner = Scanner(_view_of(case, pose, random), _slice_mm(case, False, random), random)
        planes = scanner.planes(source.hu, bed_pose, beyond=None)
        planes = _with_graft(planes, scanner, graft, pose, fading)
        if fading < 1 and random.random() < WITH_CORE:
            shrinking = affine(np.eye(3) * random.uniform(0.25, 0.65), random.normal(0, zoom * case.extent_mm / 16, 3))
            planes = _with_graft(planes, scanner, graft, shrinking @ pose, random.uniform(0.7, 1))
        return self._finished(case, pose, scanner, planes, 1 - scanner.planes(bed.wall, bed_pose, beyond=None), random)

    def _finished(
        self,
        case: Case,
        pose: Array,
        scanner: Scanner,
        planes: Array,
        in_lung: Array | float,
        random: np.random.Generator,
    ) -> Example:
        assert case.mask
        if random.random() < WITH_NEIGHBOUR:
            other = self.grafts[random.integers(len(self.grafts))]
            apart_mm = np.abs(_posed(case, pose)).max() + other.case.extent_mm / 2 + random.uniform(0.5, 5)
            other_pose = random_pose(other.case.points_lps.mean(axis=0), 1.0, random)
            planes = _with_graft(
                planes, scanner, other, affine(np.eye(3), apart_mm * _direction(random)) @ other_pose, 1
            )
        target = scanner.target(scanner.planes(case.mask, pose, beyond=0) * in_lung)
        return Example(scanner.view.channels(scanner.hu(planes, random)), target)


def _one_of(sources: Sequence[Source], random: np.random.Generator, *, enclosed_weight: float) -> Source:
    """Images with real tissue all round are scarce, as are subsolid and large nodules, so they are drawn more often."""
    while True:
        source = sources[int(random.integers(len(sources)))]
        is_scarce = (source.case.texture or 5) < 4 or source.case.extent_mm > 22
        weight = enclosed_weight if source.case.is_enclosed else 1.7 if is_scarce else 1
        if random.random() * enclosed_weight < weight:
            return source


def _tissue(source: Source, crop: Volume, scanner: Scanner, pose: Array, random: np.random.Generator) -> Array:
    """Now and then the crop is shown as it is, with air beyond it, since a scan can end near a nodule too."""
    if random.random() < CUT_OFF:
        return scanner.planes(crop, pose, beyond=AIR_HU)
    return scanner.planes(source.hu, pose, beyond=None)


def _with_graft(planes: Array, scanner: Scanner, graft: Graft, pose: Array, strength: float) -> Array:
    density = scanner.planes(graft.density, pose, beyond=0) * np.float32(strength)
    return np.asarray(planes + density * (SOFT_TISSUE_HU - planes).clip(0))


def _posed(case: Case, pose: Array) -> Array:
    return np.asarray(case.points_lps @ pose[:3, :3].T + pose[:3, 3])


def _view_of(case: Case, pose: Array, random: np.random.Generator) -> View:
    """A first look from any click, a look along a drawn diameter, or one that is more or less well fitted."""
    points = _posed(case, pose)
    extent_mm = float(np.ptp(points, axis=0).max()) + 0.8
    kind = random.random()
    if kind < FIRST_LOOKS:
        click = random.choice(points) + random.uniform(-0.4, 0.4, 3)
        if random.random() < 0.3:
            direction = _direction(random)
            click = points[(points @ direction).argmax()] + direction * random.uniform(0.3, 2.6)
        is_wide = random.random() < (0.5 if extent_mm > 16 else 0.1)
        return View(click, WIDE_SPACING_MM if is_wide else FIRST_SPACING_MM, click)
    if kind < FIRST_LOOKS + WITH_DIAMETER:
        ends = _diameter(points, random)
        length_mm = float(np.linalg.norm(ends[1] - ends[0]) + 0.7) * random.lognormal(0, 0.06)
        middle = ends.mean(axis=0) + random.normal(0, 0.3, 3)
        return View(middle * random.random(), _jittered(spacing_for(extent_mm), random), middle, length_mm)
    badly = random.random() < 0.25
    centre = random.normal(0, (0.13 if badly else 0.03) * extent_mm + 0.2, 3)
    nearest = points[np.linalg.norm(points - centre, axis=1).argmin()]
    spacing_mm = _jittered(spacing_for(extent_mm * random.lognormal(0, 0.35 if badly else 0.05)), random)
    return View(centre, spacing_mm, centre if np.linalg.norm(nearest - centre) < 1 else nearest)


def _diameter(points: Array, random: np.random.Generator) -> Array:
    """The two ends of a long line across the nodule near its middle, most often in an axial slice."""
    across = 2 if random.random() < 0.8 else random.integers(2)
    heights = np.abs(points[:, across] - random.normal(0, 0.3) * points[:, across].std())
    in_slice = points[heights <= heights.min() + 0.5]
    directions = random.normal(size=(4, 3)) * (np.arange(3) != across)
    along = in_slice @ (directions / np.linalg.norm(directions, axis=1, keepdims=True)).T
    longest = along[:, np.ptp(along, axis=0).argmax()]
    return np.asarray(in_slice[[longest.argmin(), longest.argmax()]])


def _may_tumble(case: Case, random: np.random.Generator) -> bool:
    return bool(case.hu.spacing_mm[2] <= THIN_UP_TO_MM and random.random() < TUMBLED)


def _slice_mm(case: Case, tumble: bool, random: np.random.Generator) -> float | None:
    if random.random() < THICKENED:
        return min(random.uniform(min(1.5 * case.hu.spacing_mm[2], 4), 5.6), MAX_SLICE_MM)
    return random.uniform(1, 2.5) if tumble else None


def _zoom(random: np.random.Generator) -> float:
    return random.lognormal(0, 0.1)


def _jittered(spacing_mm: float, random: np.random.Generator) -> float:
    return float(np.clip(spacing_mm * random.lognormal(0, 0.04), 0.95 * MIN_SPACING_MM, MAX_SPACING_MM))


def _direction(random: np.random.Generator) -> Array:
    vector = random.normal(size=3)
    return np.asarray(vector / np.linalg.norm(vector))
