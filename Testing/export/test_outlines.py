"""The SEG: where its voxels lie, and what we find when we read it again."""

from dataclasses import replace

import highdicom
import numpy as np
import pydicom
import pytest
from dicom_files import edited, store, write_seg, write_series
from exported import dicom_case, export, numbers_in
from support import make_scan, run, save, write_csv

import nodulesuite
from nodulesuite.errors import UnreadableScanError
from nodulesuite.export import writing
from nodulesuite.imaging.formats.itk import write_image
from nodulesuite.imaging.formats.segnrrd import Segmentation
from nodulesuite.imaging.outline import Outline, tight_mask
from nodulesuite.imaging.volume import Volume, affine
from nodulesuite.running.pool import Workers

VOLUME = "118565006"


def check_read_back(done, image, columns=("nodule", "outline_source", "volume_mm3", "long_axis_mm", "mean_hu", *"xyz")):
    again = nodulesuite.analyze(image, done.folder / "seg.dcm", only="risk").rows
    for row, same, group in zip(done.results.rows, again, done.groups, strict=True):
        assert {name: same[name] for name in columns} == pytest.approx({name: row[name] for name in columns}, abs=2e-3)
        assert volume_in(group) == pytest.approx(row["volume_mm3"])


def volume_in(group):
    return next(value for code, value in numbers_in(group).items() if code in (VOLUME, "VOL-MIN", "VOL-FAULTY"))


def check_lies_on_its_slices(seg, folder):
    """Each frame is at the slice that it names, and marks what is denser than lung there."""
    slices = {tags.SOPInstanceUID: tags for tags in map(pydicom.dcmread, folder.iterdir())}
    for groups, marked in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        named = slices[groups.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID]
        assert groups.PlanePositionSequence[0].ImagePositionPatient == pytest.approx(named.ImagePositionPatient)
        assert (named.pixel_array[marked > 0] - 1024).mean() > -720


def test_a_sole_nodule_is_exported_where_highdicom_names_it_once_for_all_frames(tmp_path, chest, monkeypatch):
    def as_from_release_0_28(made, *arguments, **options):
        construct(made, *arguments, **options)
        for groups in made.PerFrameFunctionalGroupsSequence:
            if segment := groups.pop("SegmentIdentificationSequence", None):
                made.SharedFunctionalGroupsSequence[0].add(segment)

    construct = highdicom.seg.Segmentation.__init__
    monkeypatch.setattr(highdicom.seg.Segmentation, "__init__", as_from_release_0_28)
    image, mask = dicom_case(tmp_path, *chest)
    done = export(tmp_path / "out", image, mask, segments=2)
    assert "SegmentIdentificationSequence" not in done.seg.SharedFunctionalGroupsSequence[0]
    check_lies_on_its_slices(done.seg, image)
    check_read_back(done, image)


def test_a_slice_that_only_reading_back_needs_is_a_fault_of_the_scan(tmp_path, chest, monkeypatch):
    def unreadable(*arguments):
        raise UnreadableScanError("A slice was changed.")

    image, mask = dicom_case(tmp_path, *chest)
    monkeypatch.setattr(Workers, "run", lambda _, task, specs: enumerate(map(task, specs)))
    monkeypatch.setattr(writing, "cut_nodule", unreadable)
    (tmp_path / "cohort.csv").write_text(f"patient,image,mask,segment\nP,{image},{mask},2\n")
    results = nodulesuite.batch(tmp_path / "cohort.csv", tmp_path / "out", only="risk", dicom=True, jobs=1)
    (row,) = results.tables["dicom"].rows
    assert row["message"].startswith("A slice was changed.")


def placed(volume, axes):
    return replace(volume, ijk_to_lps=affine(np.array(axes, float).T * (0.8, 0.8, 1.25), volume.ijk_to_lps[:3, 3]))


@pytest.mark.parametrize(
    "axes",
    [
        pytest.param([(1, 0, 0), (0, 1, 0), (0, 0, 1)], id="plain"),
        pytest.param([(1, 0, 0), (0, 1, 0), (0, 0, -1)], id="from the head"),
        pytest.param([(-1, 0, 0), (0, -1, 0), (0, 0, 1)], id="prone"),
        pytest.param([(-1, 0, 0), (0, 1, 0), (0, 0, 1)], id="feet first"),
        pytest.param([(1, 0, 0), (0, 0, -1), (0, 1, 0)], id="coronal"),
        pytest.param([(1, 0, 0), (0, 0.96, -0.28), (0, 0, 1)], id="tilted"),
    ],
)
def test_the_seg_lies_on_the_slices_and_reads_back_the_same(tmp_path, chest, axes):
    scan, labels = (placed(volume, axes) for volume in chest)
    slices = write_series(tmp_path / "ct", scan, ImageOrientationPatient=[*axes[0], *axes[1]])
    pixels = np.stack([labels.array_zyx == n for n in (1, 2, 3)], axis=-1)
    done = export(tmp_path / "out", tmp_path / "ct", write_seg(tmp_path / "given.dcm", slices, pixels))
    check_lies_on_its_slices(done.seg, tmp_path / "ct")
    assert done.seg.pixel_array.sum() == pixels.sum()
    check_read_back(done, tmp_path / "ct")


def test_a_mask_with_its_axes_in_another_order_lies_on_the_slices(tmp_path, chest):
    scan, labels = chest
    turned = Volume(labels.array_zyx.T, labels.ijk_to_lps[:, [2, 1, 0, 3]])
    image, mask = dicom_case(tmp_path, scan, turned, SliceThickness=2.5)
    done = export(tmp_path / "out", image, mask)
    check_lies_on_its_slices(done.seg, image)
    check_read_back(done, image)
    measures = done.seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    assert measures.SliceThickness == measures.SpacingBetweenSlices == 1.25


def resampled(labels, spacing_mm):
    shape_zyx = (labels.size_ijk * labels.spacing_mm / spacing_mm).astype(int)[::-1]
    grid = Volume(np.empty(shape_zyx), affine(np.diag(spacing_mm), labels.ijk_to_lps[:3, 3] + 0.1))
    return replace(grid, array_zyx=labels.sampled_on(grid))


@pytest.mark.parametrize("spacing_mm", [(1, 1, 1), (0.5, 0.5, 0.5), (1, 1, 1.22), (0.7, 0.9, 2.5)])
def test_a_mask_on_another_grid_keeps_that_grid_and_its_volumes(tmp_path, chest, spacing_mm):
    image, mask = dicom_case(tmp_path, chest[0], resampled(chest[1], spacing_mm))
    done = export(tmp_path / "out", image, mask)
    assert "mask's own grid" in str(done.results)
    assert done.seg.pixel_array.sum() * np.prod(spacing_mm) == pytest.approx(sum(map(volume_in, done.groups)))
    check_read_back(done, image)


def test_outlines_on_two_grids_are_refused_and_keep_their_results(tmp_path, chest):
    image, mask = dicom_case(tmp_path, *chest)
    write_image(tmp_path / "other.nrrd", resampled(chest[1], (1, 1, 1)))
    rows = [{"image": image, "mask": file, "segment": n} for n, file in ((1, mask), (2, tmp_path / "other.nrrd"))]
    results = nodulesuite.batch(write_csv(tmp_path / "cohort.csv", rows), tmp_path / "out", only="risk", dicom=True)
    assert "not all drawn on one rectangular grid" in results.tables["dicom"].rows[0]["message"]
    assert [row["status"] for row in results.rows] == ["ok", "ok"]
    assert results.failed == 1
    assert not list(tmp_path.glob("out/**/*.dcm"))


def test_each_nodule_keeps_its_volume_where_the_slice_interval_changes(tmp_path):
    scan, labels = make_scan([((20, 20, 20), 5, 20), ((90, 20, 20), 6, 20)], shape=(120, 40, 40))
    kept = [*range(46), *range(46, 120, 2)]
    slices = write_series(tmp_path / "all", scan)
    for k in kept:
        store(slices[k], tmp_path / "ct" / str(k))
    pixels = np.stack([labels.array_zyx[kept] == n for n in (1, 2)], axis=-1)
    given = write_seg(tmp_path / "given.dcm", [slices[k] for k in kept], pixels)
    done = export(tmp_path / "out", tmp_path / "ct", given)
    check_lies_on_its_slices(done.seg, tmp_path / "ct")
    check_read_back(done, tmp_path / "ct")
    assert "unevenly spaced slices" in str(done.results)
    depths = [groups.PixelMeasuresSequence[0].SliceThickness for groups in done.seg.PerFrameFunctionalGroupsSequence]
    assert done.seg.pixel_array.sum(axis=(1, 2)) @ depths * 0.64 == pytest.approx(sum(map(volume_in, done.groups)))


@pytest.mark.parametrize("files", [1, 2])
def test_frames_of_multi_frame_files_are_named_by_number(tmp_path, chest, files):
    slices, series = write_series(tmp_path / "single", chest[0])[::-1], highdicom.UID()
    for n in range(files):
        own = slices[n * 38 // files : (n + 1) * 38 // files]
        store(highdicom.legacy.LegacyConvertedEnhancedCTImage(own, series, 5, highdicom.UID(), 1), tmp_path / f"ct/{n}")
    done = export(tmp_path / "out", tmp_path / "ct", save(tmp_path, *chest)[1])
    sources = {tags.SOPInstanceUID: tags for tags in map(pydicom.dcmread, (tmp_path / "ct").iterdir())}
    for groups in done.seg.PerFrameFunctionalGroupsSequence:
        named = groups.DerivationImageSequence[0].SourceImageSequence[0]
        source = sources[named.ReferencedSOPInstanceUID]
        assert named.ReferencedSOPClassUID == source.SOPClassUID
        frame = source.PerFrameFunctionalGroupsSequence[named.ReferencedFrameNumber - 1]
        assert frame.PlanePositionSequence == groups.PlanePositionSequence
    check_read_back(done, tmp_path / "ct")


def test_overlapping_outlines_keep_their_voxels_and_their_whole_names(tmp_path, chest):
    scan, labels = chest
    whole = tight_mask(labels, 2)
    names = ["右上葉の結節 " * 20 + "A", "left\\right"]
    outlines = [Outline("a", names[0], whole), Outline("b", names[1], whole.crop(np.s_[1:20, 0:30, 0:30]))]
    Segmentation.on(scan, outlines).write(tmp_path / "two.seg.nrrd")
    image, _ = dicom_case(tmp_path, *chest)
    done = export(tmp_path / "out", image, tmp_path / "two.seg.nrrd")
    assert done.seg.SegmentsOverlap == "YES"
    assert [row["nodule"] for row in done.results.rows] == names
    assert all(len(item.SegmentLabel.encode()) <= 64 for item in done.seg.SegmentSequence)
    assert len(set(done.tracking)) == 2
    check_read_back(done, image)


@pytest.mark.parametrize("slice_step", [(0, 0, 1), (0, 0.3, 1)], ids=["upright", "tilted"])
def test_the_outliners_work_is_automatic_and_stays_so_when_read_back(tmp_path, chest, slice_step):
    scan = placed(chest[0], [(1, 0, 0), (0, 1, 0), slice_step])
    write_series(tmp_path / "ct", scan)
    done = export(tmp_path / "out", tmp_path / "ct", at=[scan.to_lps(np.array([44, 42, 20]))])
    assert [item.SegmentAlgorithmType for item in done.seg.SegmentSequence] == ["AUTOMATIC"]
    check_lies_on_its_slices(done.seg, tmp_path / "ct")
    check_read_back(done, tmp_path / "ct", ("nodule", "outline_source", "volume_mm3"))

    with edited(done.folder / "seg.dcm") as seg:
        pixels = seg.pixel_array
        pixels[tuple(np.argwhere(pixels)[0])] = 0
        seg.PixelData = pydicom.pixels.pack_bits(pixels.ravel())
    again = export(tmp_path / "again", tmp_path / "ct", done.folder / "seg.dcm")
    assert again.results.rows[0]["outline_source"] == "edited"
    assert again.seg.SegmentSequence[0].SegmentAlgorithmType == "SEMIAUTOMATIC"
    check_read_back(again, tmp_path / "ct")


def test_another_programs_outline_does_not_become_manual(tmp_path, chest):
    slices = write_series(tmp_path / "ct", chest[0])
    given = write_seg(tmp_path / "given.dcm", slices, np.stack([chest[1].array_zyx == n for n in (1, 2)], axis=-1))
    with edited(given) as seg:
        seg.SegmentSequence[1].SegmentAlgorithmType, seg.SegmentSequence[1].SegmentAlgorithmName = "AUTOMATIC", "Other"
    items = export(tmp_path / "out", tmp_path / "ct", given).seg.SegmentSequence
    found = [(item.SegmentAlgorithmType, item.get("SegmentAlgorithmName")) for item in items]
    assert found == [("MANUAL", None), ("AUTOMATIC", "Other")]


def test_a_scan_that_is_not_dicom_is_refused_before_it_is_read(tmp_path, capsys):
    (tmp_path / "ct.nii.gz").write_text("not even an image")
    assert run("analyze", tmp_path / "ct.nii.gz", "mask.nrrd", "--dicom", "-o", tmp_path / "out") == 2
    assert "needs the CT as DICOM" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
