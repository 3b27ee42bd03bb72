"""Cohorts that give x, y and z in place of a mask."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from points import LUNG, SMALL, SOLID, SOLID_TOO, SUBSOLID, own_outliner, xyz
from support import make_scan, numbers, read_csv, run, save, write_csv

import nodulesuite
from nodulesuite import InputError
from nodulesuite.cohorts.cohort import read_cohort
from nodulesuite.imaging.formats import reading
from nodulesuite.imaging.formats.reading import read_case
from nodulesuite.imaging.formats.segnrrd import Segmentation
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.point import mirrored
from nodulesuite.imaging.volume import Volume, moved
from nodulesuite.running.points import FITS_AS_RAS, FOUND, NOT_FOUND, OUTSIDE, check_coordinates
from nodulesuite.running.scans import load_scan


@pytest.fixture
def folder(tmp_path, chest):
    save(tmp_path, *chest)
    return tmp_path


def cohort_of(folder, *rows):
    """Each row is a point, or the cells that it has."""
    filled = [{"image": "ct.nii.gz"} | (row if isinstance(row, dict) else xyz(row)) for row in rows]
    blank = dict.fromkeys((column for row in filled for column in row), "")
    return write_csv(folder / "cohort.csv", [blank | row for row in filled])


def batch(cohort, **options):
    return nodulesuite.batch(cohort, cohort.with_name("out"), only="risk", jobs=1, **options)


def points_in(cohort):
    return [request.point and request.point.lps for spec in read_cohort(cohort).scans for request in spec.requests]


def test_a_scan_is_read_once_for_all_its_points_and_masks(folder, monkeypatch):
    (spec,) = read_cohort(cohort_of(folder, SOLID, {"mask": "mask.nii.gz", "segment": 1}, SMALL)).scans
    read, read_image = [], reading.read_image
    monkeypatch.setattr(reading, "read_image", lambda path: read.append(path) or read_image(path))
    assert len(load_scan(spec, Margin()).nodules) == 3
    assert [path.name for path in read] == ["ct.nii.gz", "mask.nii.gz"]


def test_a_batch_equals_analyze(folder):
    expected = nodulesuite.analyze(folder / "ct.nii.gz", at=[SOLID, SUBSOLID], only="risk").rows
    results = batch(cohort_of(folder, SOLID, SUBSOLID))
    assert [row.pop("x (sheet)") for row in results.rows] == [SOLID[0], SUBSOLID[0]]
    for row, alone in zip(results.rows, expected, strict=True):
        assert numbers(row).items() >= numbers(alone).items()
    assert "automatic" in (folder / "out" / "report.html").read_text(encoding="utf-8")


def test_a_changed_point_or_outliner_redoes_the_scan(folder):
    def volume(point, **options):
        stages = []
        results = batch(cohort_of(folder, point), progress=lambda *step: stages.append(step), **options)
        return results.rows[0]["volume_mm3"], ("Scans", 1, 1) in stages

    first, _ = volume(SOLID)
    assert volume(SOLID) == (first, False)
    assert volume(SMALL)[0] < first / 2
    assert volume(SOLID) == (first, True)
    assert volume(SOLID, models=own_outliner(folder / "ours"))[0] > first


def test_an_outline_that_was_corrected_in_place_can_be_its_rows_mask(folder):
    first = batch(cohort_of(folder, SOLID, SUBSOLID)).rows
    file = folder / "out" / first[0]["outline_map"]
    (outline,) = read_case(folder / "ct.nii.gz", file).outlines
    voxels = outline.mask.array_zyx.copy()
    voxels[0] = False
    Segmentation.on(outline.mask, [replace(outline, mask=replace(outline.mask, array_zyx=voxels))]).write(file)
    assert "those of the outliner's: 2." in batch(folder / "cohort.csv").warnings[-1]
    for _ in range(2):
        rows = batch(cohort_of(folder, {"mask": file} | xyz(SOLID), SUBSOLID)).rows
        assert [(row["outline_source"], row["outline_map"]) for row in rows] == [
            ("edited", None),
            ("model", first[1]["outline_map"]),
        ]
        assert rows[0]["volume_mm3"] == pytest.approx(voxels.sum() * 0.8)


def test_a_nodule_counts_once_however_many_rows_and_masks_have_it(folder):
    drawn = {"mask": "mask.nii.gz", "segment": 1, "x": "NA"}
    results = batch(cohort_of(folder, SUBSOLID, drawn, SOLID, {"mask": "NA"} | xyz(SOLID_TOO)))
    assert [(row["status"], row["outline_source"]) for row in results.rows] == [
        ("skipped", None),
        ("ok", "reader"),
        ("ok", "model"),
        ("skipped", None),
    ]
    assert "counted once: 2, 5." in results.warnings[-1]
    # The third segment is a neighbour, and the second has given way to the point's outline.
    assert len(load_scan(read_cohort(folder / "cohort.csv").scans[0], Margin()).nodules) == 3


def test_one_image_with_points_cannot_be_two_scans(folder):
    with pytest.raises(InputError, match="another scan id"):
        read_cohort(cohort_of(folder, {"scan": "a"} | xyz(SOLID), {"scan": "b"} | xyz(SOLID_TOO)))


def test_a_misplaced_point_fails_only_its_own_row(folder):
    rows = batch(cohort_of(folder, SOLID, mirrored(SMALL), LUNG)).rows
    assert [row["status"] for row in rows] == ["ok", "failed", "failed"]
    assert "RAS" in rows[1]["message"]
    assert "No nodule found" in rows[2]["message"]


@pytest.mark.parametrize(("frame", "cause"), [("ras", "change the signs"), ("ijk", "indices of voxels")])
def test_a_cohort_in_other_coordinates_is_refused_although_one_point_hits_a_nodule(tmp_path, frame, cause):
    # The origin lies amid the scan, so every point in RAS is inside it, and the first nodule is on the axis.
    nodules = [((12, 40, 40), 4, 20), ((28, 20, 22), 4, 20), ((28, 22, 60), 4, 20)]
    scan, _ = make_scan(nodules, shape=(40, 81, 81))
    scan = Volume(scan.array_zyx, moved(scan.ijk_to_lps, scan.to_ijk(np.zeros(3)) - (40, 40, 0)))
    save(tmp_path, scan, scan)
    indices = np.array([zyx[::-1] for zyx, _, _ in nodules])
    wrong = indices if frame == "ijk" else [mirrored(point) for point in scan.to_lps(indices)]
    with pytest.raises(InputError, match=cause):
        batch(cohort_of(tmp_path, *wrong))
    assert not (tmp_path / "out" / "nodules.csv").exists()
    assert batch(cohort_of(tmp_path, *scan.to_lps(indices))).failed == 0


def test_a_few_slips_refuse_no_cohort_but_many_chance_hits_do_not_save_one():
    check_coordinates(Counter({FOUND: 90, NOT_FOUND: 500, FITS_AS_RAS: 5, OUTSIDE: 5}))
    check_coordinates(Counter({FOUND: 1, FITS_AS_RAS: 1, OUTSIDE: 1}))
    for fates in ({FOUND: 5, FITS_AS_RAS: 3}, {FOUND: 2, OUTSIDE: 3}):
        with pytest.raises(InputError, match="do not seem to be in LPS"):
            check_coordinates(Counter(fates))


def test_a_cohort_with_masks_keeps_its_own_x_y_and_z(folder):
    with_mask = {"mask": "mask.nii.gz", "segment": 2}
    (plain,) = batch(cohort_of(folder, with_mask)).rows
    results = batch(cohort_of(folder, with_mask | {"x": "left", "y": 3, "z": "#REF!"}))
    assert results.rows == [plain | {"x (sheet)": "left", "y (sheet)": 3, "z (sheet)": "#REF!"}]


@pytest.mark.parametrize(
    "headings", ["x;y;z", "CoordX;CoordY;CoordZ", "X (mm);Y (mm);Z (mm)", "centre_x_mm;y_lps;Z [LPS, mm]"]
)
def test_headings_and_decimal_commas(folder, headings):
    (folder / "c.csv").write_text(f"CT file;{headings};Label\nct.nii.gz;-1,5;2;\u22123,25;4\nct.nii.gz;1;2;3 mm;5\n")
    assert points_in(folder / "c.csv") == [(-1.5, 2, -3.25), (1, 2, 3)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,x (RAS),y (RAS),z (RAS),label\nct.nii.gz,1,2,3,0", "convert it to LPS mm"),
        ("image,x (voxel),y (voxel),z (voxel)\nct.nii.gz,1,2,3", "'x', 'y' and 'z'"),
        ("image,x,y,z\nct.nii.gz,1,,3", "row 2: y is blank"),
        ("image,x,y,z\nct.nii.gz,1,2,left", "row 2: z is 'left'"),
        ("image,mask,x,y,z\nct.nii.gz,,,,", "neither a mask nor a point"),
        ("image,mask\nct.nii.gz,", "mask is blank"),
    ],
)
def test_what_is_no_point_in_lps_is_refused_before_any_work(folder, text, cause):
    (folder / "c.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_cohort(folder / "c.csv")


def test_features_keep_their_outlines_beside_the_table(folder):
    assert run("features", cohort_of(folder, SOLID), "--set", "original", "-o", folder / "f.csv", "--jobs", 1) == 0
    (row,) = read_csv(folder / "f.csv")
    assert (row["outline_source"], (folder / "f.csv-outlines" / row["outline_map"]).is_file()) == ("model", True)
    results = nodulesuite.features(folder / "cohort.csv", set="original", jobs=1)
    results.save(folder / "g.xlsx")
    assert list(results.maps[0]) == ["outline_map"]


def test_a_copy_of_the_image_gives_no_second_nodule_but_another_image_at_that_place_does(folder):
    (folder / "copy.nii.gz").write_bytes((folder / "ct.nii.gz").read_bytes())
    save(folder, *make_scan(seed=1), stem="other-")
    rows = [
        {"image": f"{name}.nii.gz", "patient": "P", "scan": "S", **xyz(SOLID)} for name in ("ct", "copy", "other-ct")
    ]
    assert [row["status"] for row in batch(cohort_of(folder, *rows)).rows] == ["ok", "skipped", "ok"]


@pytest.mark.parametrize("heading", ["{} (RAS)", "{}_ras", "{} (voxel)"])
def test_headings_of_other_coordinates_are_not_just_to_be_renamed(folder, heading):
    with pytest.raises(InputError, match="convert any that are in RAS or in voxels"):
        read_cohort(cohort_of(folder, {heading.format(axis): 1 for axis in "xyz"}))


def test_markups_as_a_mask_lead_to_x_y_and_z(folder):
    (folder / "F.mrk.json").write_text("{}")
    (row,) = batch(cohort_of(folder, {"mask": "F.mrk.json"})).rows
    assert "x, y and z" in row["message"]
