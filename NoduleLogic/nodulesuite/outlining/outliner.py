"""Outlining the nodule at a click with a trained network."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from nodulesuite.core.folder import ModelFolder, open_model
from nodulesuite.core.runtime import run_onnx
from nodulesuite.errors import InputError
from nodulesuite.imaging.hounsfield import LUNG_BELOW_HU, check_hounsfield
from nodulesuite.imaging.nodule import PADDING_BELOW_HU
from nodulesuite.imaging.volume import Array, Volume, grown, marked_ijk, moved
from nodulesuite.outlining.click import Click, region_round
from nodulesuite.outlining.drawing import distance_to, drawn
from nodulesuite.outlining.search import Network, Opinion, settled_opinion
from nodulesuite.outlining.view import SIDE

KIND = "outliner"
NETWORK_FILE = "outliner.onnx"
SHIPPED = Path(__file__).parent / "lidc"
MAX_SLICE_MM = 5.0
# How far outside an outline its click may lie: this many mm or, as on the spicule of a mass, this share of its extent.
MAX_MISS_MM, MAX_MISS_SHARE = 3.0, 0.2
# A mass is this wide along every axis. It lies free if this share of a shell, one to two rims outside it, is lung.
MASS_FROM_MM, MIN_LUNG_ROUND_MASS, RIM_MM = 30.0, 0.85, 3.0
# Whether the image is in HU is judged this far round the click.
JUDGED_MM = 20.0


class NoNoduleError(InputError):
    """The click is sound, but the outliner sees no nodule there."""


@dataclass(frozen=True)
class Cuts:
    """The probability from which a voxel is marked, and the log-odds from which a nodule counts as found."""

    voxel: float
    nodule: float


def open_outliner(path: Path | None = None) -> ModelFolder:
    """A folder that `train-outliner` wrote, or else the one that is shipped."""
    if path is None:
        return _shipped()
    folder = open_model(path)
    if folder.model.kind != KIND:
        raise InputError(f"'{folder.model.name}' is a {folder.model.kind} model, not an outliner. Give an outliner.")
    if folder.unfitness:
        raise InputError(f"The outliner '{folder.model.name}' is not fit for use. {folder.unfitness}")
    with folder.reading(schema_in=Path(__file__).parent):
        return folder


@cache
def _shipped() -> ModelFolder:
    return open_model(SHIPPED)


def cuts_of(outliner: ModelFolder) -> Cuts:
    return Cuts(**outliner.model.parameters["cuts"])


def network_in(outliner: ModelFolder) -> Network:
    def network(views: Array) -> tuple[Array, Array]:
        shapes = [(len(views), SIDE, SIDE, SIDE), (len(views),)]
        voxels, nodule = run_onnx(outliner, NETWORK_FILE, shapes, views=views)
        return voxels, nodule

    return network


def outline_at(scan: Volume, click: Click, outliner: ModelFolder | None = None) -> Volume:
    """The nodule's mask, on a crop of the scan's own grid. Raises `NoNoduleError` if there is none at the click."""
    outliner = outliner or open_outliner()
    region = region_round(scan, click)
    _check_image(region, click)
    mask = accepted(region, click, settled_opinion(region, click, network_in(outliner)), cuts_of(outliner))
    if mask is None:
        raise NoNoduleError("No nodule found here. Point nearer to the nodule's centre, or draw a diameter across it.")
    return mask


def accepted(region: Volume, click: Click, opinion: Opinion, cuts: Cuts) -> Volume | None:
    """The outline, unless the network takes it for no nodule or has strayed from the click. A diameter is believed."""
    mask = drawn(region, replace(click, looseness=0), opinion, cuts.voxel)
    if mask is None:
        return None
    if not click.to_lps:
        is_nodule = opinion.nodule_log_odds >= cuts.nodule or _is_free_mass(region, mask)
        if not is_nodule or _is_missed(mask, click):
            return None
    return drawn(region, click, opinion, cuts.voxel) if click.looseness else mask


def _is_free_mass(region: Volume, mask: Volume) -> bool:
    """The network has seen few masses, and doubts the largest. But no organ of that size has lung all round it."""
    if (mask.size_ijk * mask.spacing_mm).min() < MASS_FROM_MM:
        return False
    margin = np.ceil(2 * RIM_MM / mask.spacing_mm).astype(int)
    padded = Volume(np.pad(mask.array_zyx, margin[::-1, None]), moved(mask.ijk_to_lps, -margin))
    distance_mm = ndimage.distance_transform_edt(~padded.array_zyx, mask.spacing_mm[::-1])
    rim_lps = padded.to_lps(marked_ijk((distance_mm > RIM_MM) & (distance_mm <= 2 * RIM_MM)))
    # Beyond the scan the value is 0, which is no lung.
    rim_hu, inside_hu = region.nearest(rim_lps), region.nearest(mask.to_lps(marked_ijk(mask.array_zyx)))
    is_lung = (rim_hu > PADDING_BELOW_HU) & (rim_hu < LUNG_BELOW_HU)
    return bool(np.median(inside_hu) > LUNG_BELOW_HU and is_lung.mean() >= MIN_LUNG_ROUND_MASS)


def _is_missed(mask: Volume, click: Click) -> bool:
    extent_mm = float((mask.size_ijk * mask.spacing_mm).max())
    return distance_to(mask, click.centre_lps) > max(MAX_MISS_MM, MAX_MISS_SHARE * extent_mm)


def _check_image(region: Volume, click: Click) -> None:
    slice_mm = float(region.spacing_mm.max())
    if round(slice_mm, 1) > MAX_SLICE_MM:
        raise InputError(
            f"The slices are {slice_mm:.3g} mm apart, and nodules are outlined only up to {MAX_SLICE_MM:g} mm. Use a "
            "thinner series, or draw the outline."
        )
    hu = region.array_zyx
    zyx = np.rint(region.to_ijk(click.centre_lps[None])[0]).clip(0, region.size_ijk - 1)[::-1]
    at_click = tuple(slice(int(index), int(index) + 1) for index in zyx)
    clicked = np.zeros(hu.shape, bool)
    clicked[at_click] = True
    near = grown(at_click, np.ceil(JUDGED_MM / region.spacing_mm), hu.shape)
    check_hounsfield(hu[near], clicked[near], hu)
