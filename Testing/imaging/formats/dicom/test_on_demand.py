import os

import numpy as np
import pydicom
import pytest
from dicom_files import write_seg, write_series, write_structures
from pydicom import uid
from support import make_scan, read_csv, run, save

from nodulesuite.core.segments import cut_segments
from nodulesuite.errors import InputError, UnreadableScanError
from nodulesuite.imaging.formats.dicom import series
from nodulesuite.imaging.formats.reading import read_case
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.point import Point
from nodulesuite.running.points import outline_point


def slice_file(folder, k):
    return next(folder.glob(f"*-k{k}"))


def test_a_nodule_needs_only_some_of_a_long_series_slices_however_it_is_given(tmp_path, monkeypatch):
    scan, labels = make_scan([((40, 30, 30), 5, 30)], shape=(160, 62, 66))
    slices, mask = write_series(tmp_path / "ct", scan), save(tmp_path, scan, labels)[1]
    centre = scan.to_lps(np.argwhere(labels.array_zyx).mean(axis=0)[::-1].round())
    contours = [np.add(centre, [[-3, -3, z], [3, -3, z], [3, 3, z], [-3, 3, z]]) for z in (-1.25, 0, 1.25)]
    seg = write_seg(tmp_path / "seg", slices, labels.array_zyx[..., None] > 0)
    decoded, decode = set(), series.stored_frame
    monkeypatch.setattr(series, "stored_frame", lambda header, index: decoded.add(header.path) or decode(header, index))
    for marks in (mask, seg, write_structures(tmp_path / "rt", slices, {"a": contours}), None):
        decoded.clear()
        case = read_case(tmp_path / "ct", marks)
        if marks is None:
            case.outlines.append(outline_point(case.scan, Point(tuple(centre)), 1, None).outline)
        assert cut_segments(case, {}, Margin())[0].nodule
        assert 0 < len(decoded) < 100


@pytest.mark.parametrize("change", ["pixels", "another slice", "removed"])
def test_a_file_that_changes_after_its_header_was_read_is_refused(tmp_path, chest, change):
    write_series(tmp_path / "ct", chest[0])
    case = read_case(tmp_path / "ct", save(tmp_path, *chest)[1])
    k = int(np.argwhere(chest[1].array_zyx == 1)[0, 0])
    path = slice_file(tmp_path / "ct", k)
    before, data = path.stat(), path.read_bytes()
    if change == "removed":
        path.unlink()
    elif change == "pixels":
        path.write_bytes(data[:-2] + b"\1\1")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns + 10**10))
    else:
        path.write_bytes(data.replace(b"Secret-7", b"Secret-8"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(UnreadableScanError, match=f"{path.name} was changed|can no longer be read"):
        cut_segments(case, {}, Margin())


@pytest.mark.parametrize(
    ("syntax", "fault"),
    [
        (uid.ExplicitVRLittleEndian, "cut"),
        (uid.RLELossless, "cut"),
        (uid.ImplicitVRLittleEndian, {"PixelData": bytes(100)}),
        (uid.ExplicitVRLittleEndian, {"BitsStored": 20}),
        (uid.ExplicitVRLittleEndian, {"SamplesPerPixel": 3}),
        (uid.ExplicitVRLittleEndian, {"RescaleSlope": [1, 2]}),
    ],
)
def test_a_fault_in_a_slice_that_no_nodule_needs_still_refuses_the_series(tmp_path, chest, syntax, fault):
    write_series(tmp_path / "ct", chest[0].crop((slice(0, 4), slice(0, 20), slice(0, 20))))
    for k in range(4):
        tags = pydicom.dcmread(slice_file(tmp_path / "ct", k))
        if syntax.is_compressed:
            tags.compress(syntax)
        tags.file_meta.TransferSyntaxUID = syntax
        tags.update(fault if k == 2 and fault != "cut" else {})
        tags.save_as(tags.filename, implicit_vr=syntax.is_implicit_VR)
    if fault == "cut":
        path = slice_file(tmp_path / "ct", 2)
        path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=r"corrupt|colour"):
        read_case(tmp_path / "ct", None)


def test_in_a_batch_a_damaged_slice_fails_its_scan_and_is_not_named(tmp_path, chest):
    write_series(tmp_path / "ct", chest[0])
    mask = save(tmp_path, *chest)[1]
    for k in range(len(chest[0].array_zyx)):
        tags = pydicom.dcmread(slice_file(tmp_path / "ct", k))
        tags.compress(uid.RLELossless)
        if k == np.argwhere(chest[1].array_zyx == 1)[0, 0]:
            tags.PixelData, name = pydicom.encaps.encapsulate([bytes(80)]), os.path.basename(tags.filename)
        tags.save_as(tags.filename)
    (tmp_path / "cohort.csv").write_text(f"patient,image,mask\nP,ct,{mask.name}\n")
    run("features", tmp_path / "cohort.csv", "--set", "original", "--jobs", "1", "-o", tmp_path / "f.csv")
    (row,) = read_csv(tmp_path / "f.csv")
    assert row["status"] == "failed"
    assert "are truncated or corrupt" in row["message"]
    assert name not in row["message"]


@pytest.mark.parametrize(("low", "intercept"), [(0, -1024), (40000, -32768), (32000, 1024), (0, -0.5)])
def test_rescaling_never_wraps_round(low, intercept):
    stored = np.array([[low, low + 700]], np.uint16)
    assert np.array_equal(series._rescaled(stored, 1.0, float(intercept)), stored.astype(float) + intercept)
