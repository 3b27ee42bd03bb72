"""What the panels ask of their workers, besides the API. Workers import this, so it must import nothing of Slicer's."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nodulesuite.api.one_scan import analyze_cut, compare_cut
from nodulesuite.api.results import ScanResults
from nodulesuite.api.settings import Settings
from nodulesuite.core.analysis import margin_of
from nodulesuite.core.reuse import recognised
from nodulesuite.core.scan import Scan
from nodulesuite.core.segments import SegmentChoice, cut_segments
from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.reading import Case
from nodulesuite.imaging.outline import Outline, tight_mask
from nodulesuite.imaging.registration import coarse, locate
from nodulesuite.imaging.volume import Array, Volume
from nodulesuite.methods.registry import modules
from nodulesuite.outlining.click import Click
from nodulesuite.progress import Progress, silent
from nodulesuite.reports.results import ReportOrder
from nodulesuite.running.process import receive, send


@dataclass(frozen=True)
class Overview:
    """A scan as registration sees it, kept in the file `path`.

    The first worker to need it makes it from the voxels in `whole`, which lie at `ijk_to_lps`.
    """

    path: Path
    ijk_to_lps: Array

    @property
    def whole(self) -> Path:
        return self.path.with_suffix(".npy")

    def read(self) -> Volume:
        if not self.path.exists():
            send(self.path, coarse(Volume(np.load(self.whole), self.ijk_to_lps)))
            self.whole.unlink()
        overview: Volume = receive(self.path)
        return overview


def outline(region: Volume, click: Click, *, progress: Progress = silent) -> Volume | None:
    """The nodule's mask; None if there is no nodule."""
    from nodulesuite.outlining.outliner import NoNoduleError, outline_at

    try:
        return outline_at(region, click)
    except NoNoduleError:
        return None


def analyse(scan: Scan, settings: Settings, order: ReportOrder, *, progress: Progress = silent) -> ScanResults:
    """What this worker has worked out before about a nodule is not worked out again."""
    return analyze_cut(recognised(scan), settings, order=order, progress=progress)


def compare(scan: Scan, now: Overview, earlier: Overview, *, progress: Progress = silent) -> ScanResults:
    assert scan.earlier is not None
    progress("Aligning the scans", 0, 1)
    before = replace(recognised(scan.earlier), overview=earlier.read())
    return compare_cut(replace(recognised(scan), overview=now.read(), earlier=before), progress=progress)


def carry(points_lps: list[Array], earlier: Overview, now: Overview, *, progress: Progress = silent) -> list[Array]:
    """Where each point of the earlier scan lies on the present one."""
    progress("Aligning the scans", 0, 1)
    alignment = locate(points_lps, earlier.read(), now.read())
    if not alignment.holds:
        raise InputError(
            "The two scans could not be aligned, so no nodule was carried over. Check that they show one patient's "
            "chest; if they do, use Add nodule."
        )
    return alignment.located


def warm_up_outlining(*, progress: Progress = silent) -> None:
    outline(_ball_in_lung().scan, Click(lps=(24.0, 24.0, 24.0)))


def warm_up_scoring(*, progress: Progress = silent) -> None:
    case = _ball_in_lung()
    for module in modules():
        # A module that lacks a package says so when it is used.
        with suppress(InputError):
            settings = Settings.of(module)
            segments = cut_segments(case, {"ball": SegmentChoice(0)}, margin_of(settings.analyses()))
            analyze_cut(Scan(segments, id="ball"), settings)


def warm_up_imports(*, progress: Progress = silent) -> None:
    """Receiving this call has imported the library."""


def _ball_in_lung() -> Case:
    inside = np.linalg.norm(np.indices((48, 48, 48)) - 24, axis=0) <= 5
    hu = np.where(inside, 20, -850) + np.random.default_rng(0).normal(0, 20, inside.shape)
    mask = tight_mask(Volume(inside, np.eye(4)), True)
    return Case(Volume(hu.astype(np.int16), np.eye(4)), [Outline("ball", "ball", mask)])
