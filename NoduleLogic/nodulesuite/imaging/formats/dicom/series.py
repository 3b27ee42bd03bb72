"""Reading one CT series as a volume in HU."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
from pydicom.pixels.processing import apply_modality_lut

from nodulesuite.errors import InputError, UnreadableScanError, listed
from nodulesuite.imaging.findings import Findings
from nodulesuite.imaging.formats.dicom.acquisition import acquisition_of
from nodulesuite.imaging.formats.dicom.frames import Frame, frames_of
from nodulesuite.imaging.formats.dicom.headers import MALFORMED, Header, ct_series, quietly, read_headers, value_of
from nodulesuite.imaging.formats.dicom.phases import one_phase
from nodulesuite.imaging.formats.dicom.pixels import one_of_each_kind, stored_frame, stored_values
from nodulesuite.imaging.formats.dicom.references import References, conflict, identity_of, references_of
from nodulesuite.imaging.lazy_voxels import LazyVoxels
from nodulesuite.imaging.limits import check_voxel_count
from nodulesuite.imaging.stacks import stacked
from nodulesuite.imaging.volume import Array, Volume

AGAIN = "Export the whole series again."


@dataclass(frozen=True)
class Series:
    """`slices` are all that the series holds, with the copies and other phases that `scan` leaves out.

    `used` are those that `scan` was made from, in order of position.
    """

    scan: Volume
    findings: Findings
    slices: list[Frame]
    used: list[Frame]


def read_series(path: Path, drawings: Sequence[Header], files: Sequence[Path] = ()) -> Series:
    """The series on which the SEG or RTSTRUCT files were drawn, or else the only CT series under `path`.

    If `files` are given, only those are read, and `path` merely names them in messages. Slices are decoded when they
    are used, which can raise `UnreadableScanError`.
    """
    with _reading(path):
        headers = [header for one in files or [path] for header in read_headers(one)]
        slices, claims = _chosen_series(path, headers, [references_of(drawing) for drawing in drawings])
        read_hu = _hounsfield_reader()
        named = frozenset(image for claim in claims for image in claim.images)
        used = one_phase(_of_usual_layout(slices), named, read_hu)
        return Series(_volume(path, used, read_hu), acquisition_of(used), slices, used)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with quietly():
            yield
    except MALFORMED as error:
        raise InputError(f"The DICOM series in {path.name} is corrupt or incomplete ({error}). {AGAIN}") from error


def _chosen_series(
    path: Path, headers: Sequence[Header], claims: Sequence[References]
) -> tuple[list[Frame], list[References]]:
    """Its slices, and the references of the drawings that belong to it."""
    series = _series_in(path, headers)
    # A coronal or axial reference image sometimes comes as a series of one slice.
    stacks = [slices for slices in series if len(slices) > 1] or series
    identities = [identity_of(slices) for slices in stacks]
    matches = [
        (slices, [claim for claim in claims if not conflict(claim, identity)])
        for slices, identity in zip(stacks, identities, strict=True)
    ]
    named = [(slices, own) for slices, own in matches if any(claim.series or claim.images for claim in own)]
    chosen = named or [(slices, own) for slices, own in matches if own or not claims]
    if len(chosen) == 1:
        return chosen[0]
    choices = listed([_description(slices) for slices in series])
    if not chosen:
        reasons = dict.fromkeys(conflict(claim, identity) for claim in claims for identity in identities)
        raise InputError(
            f"The segmentation was drawn on a series that is not in {path.name}: {', or '.join(reasons)}. "
            f"That holds {choices}. Give the scan that it was drawn on, or this scan's own segmentation."
        )
    raise InputError(f"{path.name} holds several CT series: {choices}. Put the one to analyse in a folder of its own.")


def _description(slices: Sequence[Frame]) -> str:
    count = len({(frame.text("SOPInstanceUID"), frame.text("ImagePositionPatient")) for frame in slices})
    return f"series {slices[0].text('SeriesNumber') or '?'} ({count} slices, e.g. {slices[0].header.path.name})"


def _series_in(path: Path, headers: Sequence[Header]) -> list[list[Frame]]:
    if series := ct_series(headers):
        return [[frame for header in files for frame in frames_of(header)] for files in series.values()]
    found = listed(sorted({str(header.tags.get("Modality", "unknown")) for header in headers}))
    raise InputError(
        f"{path.name} holds no CT slices, only DICOM of type {found}. If image and mask are swapped, give the CT first."
        if headers
        else f"{path.name} is not NIfTI, NRRD or MetaImage, and holds no DICOM. Unpack or convert it."
    )


def _of_usual_layout(slices: Sequence[Frame]) -> list[Frame]:
    """Without the one reference image that some scanners put into a series, and any copies of it."""
    layouts: list[list[Frame]] = []
    for frame in slices:
        name, tags = frame.header.path.name, frame.header.tags
        if frame.missing_geometry:
            raise InputError(f"{name} has no {listed(frame.missing_geometry)}, so it cannot be placed. {AGAIN}")
        stated = int(value_of(tags, "NumberOfFrames") or 1)
        if stated != len(value_of(tags, "PerFrameFunctionalGroupsSequence") or [tags]):
            raise InputError(f"{name} does not give a position for each of its {stated} frames. {AGAIN}")
        if alike := next((layout for layout in layouts if frame.has_layout_of(layout[0])), None):
            alike.append(frame)
        else:
            layouts.append([frame])
    usual = max(layouts, key=len)
    if len({tuple(frame.position) for layout in layouts if layout is not usual for frame in layout}) > 1:
        raise InputError(f"The series mixes slices of different sizes or orientations. {AGAIN}")
    return usual


def _hounsfield_reader() -> Callable[[Frame], Array]:
    """A function that gives a slice in HU, and decodes a compressed multi-frame file only once."""
    decoded: dict[Path, Array] = {}

    def read_stored(header: Header, index: int) -> Array:
        if (plane := stored_frame(header, index)) is not None:
            return plane
        stored = decoded[header.path] if header.path in decoded else stored_values(header)
        if len(stored) > 1:
            decoded[header.path] = stored
        return np.asarray(stored[index])

    def read_hu(frame: Frame) -> Array:
        stored = read_stored(frame.header, frame.index)
        if _has_table(frame):
            return np.asarray(apply_modality_lut(stored, frame.header.tags), float)
        return _rescaled(stored, *_slope_and_intercept(frame))

    return read_hu


def _has_table(frame: Frame) -> bool:
    return bool(value_of(frame.header.tags, "ModalityLUTSequence"))


def _slope_and_intercept(frame: Frame) -> tuple[float, float]:
    return float(frame.get("RescaleSlope") or 1), float(frame.get("RescaleIntercept") or 0)


def _rescaled(stored: Array, slope: float, intercept: float) -> Array:
    """Nearly every CT only adds a whole number, and then needs no floats."""
    if slope == 1 and intercept.is_integer() and stored.dtype.kind in "iu":
        ends = np.array([0, stored.min(), stored.max()], float)
        if np.abs([ends, ends + intercept]).max() <= np.iinfo(np.int16).max:
            return np.add(stored, int(intercept), dtype=np.int16, casting="unsafe")
    return np.asarray(stored * slope + intercept)


def _volume(path: Path, ordered: Sequence[Frame], read_hu: Callable[[Frame], Array]) -> Volume:
    first = ordered[0]
    if len(ordered) < 2:
        raise InputError(f"{first.header.path.name} is a single slice. Give the folder that holds the whole series.")
    check_voxel_count("The series", (*first.shape_yx[::-1], len(ordered)))
    _check_decodable(ordered, read_hu)

    def read_plane(k: int) -> Array:
        """As int16, or as float32 if that cannot hold it."""
        try:
            with _reading(path):
                plane = read_hu(ordered[k])
                whole = plane.astype(np.int16, copy=False)
                return whole if whole is plane or np.array_equal(plane, whole) else plane.astype(np.float32)
        except InputError as error:
            raise UnreadableScanError(str(error)) from error

    planes = cast(Array, LazyVoxels.of(read_plane, (len(ordered), *first.shape_yx)))
    return stacked(planes, np.array([frame.position for frame in ordered]), first.pixel_steps)


def _check_decodable(frames: Sequence[Frame], read_hu: Callable[[Frame], Array]) -> None:
    """Refuse a series at once for any fault that can be found without decoding all of it."""
    by_file = {frame.header.path: frame for frame in frames}
    for header in one_of_each_kind(frame.header for frame in by_file.values()):
        read_hu(by_file[header.path])
    for frame in frames:
        if _has_table(frame):
            apply_modality_lut(np.zeros(1, np.int16), frame.header.tags)
        else:
            _slope_and_intercept(frame)
