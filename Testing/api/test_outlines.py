"""Points in place of a segmentation, on one scan."""

import json

import numpy as np
import pandas
import pydicom
import pytest
import SimpleITK as sitk
from dicom_files import write_series
from points import LUNG, SMALL, SOLID, SOLID_TOO, SUBSOLID, centre_of, own_outliner
from support import make_scan, numbers, read_csv, read_json, run, save
from uneven_series import NODULES, write_uneven_series

import nodulesuite
from nodulesuite import InputError
from nodulesuite.api.inputs import as_points
from nodulesuite.imaging.formats.itk import to_sitk
from nodulesuite.imaging.phantom import write_phantom
from nodulesuite.imaging.point import mirrored
from nodulesuite.imaging.volume import Volume, moved


@pytest.fixture
def ct(tmp_path, chest):
    return save(tmp_path, *chest)[0]


def markups(path, kind="Fiducial", **points):
    controls = [{"label": label, "position": position} for label, position in points.items()]
    path.write_text(json.dumps({"markups": [{"type": kind, "controlPoints": controls}]}), encoding="utf-8")
    return path


def test_saved_outlines_lie_on_the_scans_grid_and_give_the_same_rows(ct, chest, tmp_path):
    at, saved = ("--at", *SUBSOLID, "--at", *SOLID), tmp_path / "nodules.seg.nrrd"
    assert run("outline", ct, *at, "-o", saved) == run("analyze", ct, *at, "-o", tmp_path / "direct") == 0
    scan, labels = sitk.ReadImage(ct), sitk.ReadImage(saved)
    assert (labels.GetSize(), labels.GetOrigin()) == (scan.GetSize(), scan.GetOrigin())
    found, truth = sitk.GetArrayFromImage(labels) == 2, chest[1].array_zyx == 2
    assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) > 0.7

    direct = read_csv(tmp_path / "direct" / "nodules.csv")
    assert "outliner" in read_json(tmp_path / "direct" / "run.json")["models"]
    for number, file in enumerate((saved, tmp_path / "direct" / "outlines.seg.nrrd")):
        # An option may stand before the segmentation.
        assert run("analyze", ct, "-o", tmp_path / f"again{number}", file) == 0
        again = read_csv(tmp_path / f"again{number}" / "nodules.csv")
        assert [(row["outline_source"], numbers(row)) for row in again] == [("model", numbers(row)) for row in direct]
    (alone,) = nodulesuite.analyze(ct, tmp_path / "direct" / direct[1]["outline_map"], only="habitat").rows
    assert (alone["nodule"], alone["volume_mm3"]) == ("Nodule 2", float(direct[1]["volume_mm3"]))
    assert run("outline", ct, *at, "-o", saved) == 2


def test_nothing_is_written_until_asked(chest, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = to_sitk(chest[0])
    outlined = nodulesuite.outline(image, np.array([SOLID]))
    results = nodulesuite.analyze(image, at=SOLID, only="habitat")
    (again,) = nodulesuite.analyze(image, outlined.segmentation, only="habitat").rows
    assert (again["outline_source"], again["volume_mm3"]) == ("model", results.rows[0]["volume_mm3"])
    assert centre_of(outlined.rows[0]) == pytest.approx(SOLID, abs=1)
    assert "outline_map" in results.maps[0]
    assert list(tmp_path.iterdir()) == []


def test_negative_coordinates_in_any_notation_are_no_options(ct, tmp_path):
    words = [f"{SUBSOLID[0]:.3e}", SUBSOLID[1], str(SUBSOLID[2]).replace(".", ",")]
    assert run("outline", ct, "--at", *words, "-o", tmp_path / "a.seg.nrrd") == 0


def test_two_points_in_one_nodule_give_one_row(ct):
    results = nodulesuite.analyze(ct, at=[SOLID, SMALL, SOLID_TOO], only="habitat")
    assert [row["nodule"] for row in results.rows] == ["Nodule 1", "Nodule 2"]
    assert "'Nodule 3'" in results.warnings[0]
    assert results.warnings[0] in results.rows[0]["message"]


def test_a_point_with_no_nodule_fails_only_its_own_row(ct, tmp_path):
    assert run("analyze", ct, "--at", *LUNG, "--at", *SOLID, "-o", tmp_path / "out") == 1
    missed, found = read_csv(tmp_path / "out" / "nodules.csv")
    assert (missed["status"], missed["outline_source"], numbers(missed)) == ("failed", "", {})
    assert ("No nodule found here" in missed["message"], missed["given_point"]) == (True, "(-20, 50, -104)")
    assert numbers(found) == numbers(nodulesuite.analyze(ct, at=SOLID).rows[0])
    assert run("outline", ct, "--at", *LUNG, "--at", *SOLID, "-o", tmp_path / "one.seg.nrrd") == 1
    assert run("outline", ct, "--at", *LUNG, "-o", tmp_path / "none.seg.nrrd") == 2
    assert [path.name for path in tmp_path.glob("*.seg.nrrd")] == ["one.seg.nrrd"]


def test_a_point_in_ras_is_recognised_outside_the_scan_and_inside_it(ct, chest):
    with pytest.raises(InputError, match=r"outside the scan.*RAS"):
        nodulesuite.analyze(ct, at=[SMALL, mirrored(SOLID)])
    centred = Volume(chest[0].array_zyx, moved(chest[0].ijk_to_lps, np.array([0, -46, 0])))
    (row,) = nodulesuite.outline(to_sitk(centred), mirrored((SOLID[0], SOLID[1] - 36.8, SOLID[2]))).rows
    assert (row["status"], "in RAS" in row["message"]) == ("failed", True)


def test_labels_name_the_nodules_for_findings(ct, tmp_path):
    file = markups(tmp_path / "F.mrk.json", RUL=SUBSOLID, LLL=SOLID)
    (tmp_path / "findings.csv").write_text("nodule,nodule_type\nLLL,part-solid\n")
    rows = nodulesuite.analyze(ct, points=file, findings=tmp_path / "findings.csv", only="habitat").rows
    assert [(row["nodule"], row["nodule_type_source"]) for row in rows] == [("RUL", "estimated"), ("LLL", "reader")]


def test_a_line_outlines_the_nodule_that_it_crosses(ct, tmp_path):
    ends = {"L-1": (SOLID[0] - 6, *SOLID[1:]), "L-2": (SOLID[0] + 6, *SOLID[1:])}
    (row,) = nodulesuite.outline(ct, points=markups(tmp_path / "L.mrk.json", "Line", **ends)).rows
    assert (row["nodule"], row["long_axis_mm"]) == ("Nodule 1", pytest.approx(12, abs=2.5))


def test_an_earlier_scan_takes_points_and_slicers_labels_pair_nothing(ct, tmp_path):
    now = markups(tmp_path / "now.mrk.json", **{"F-1": SOLID, "index": SMALL})
    then = markups(tmp_path / "then.mrk.json", **{"F-1": SUBSOLID, "index": SMALL})
    assert run("analyze", ct, "--points", now, "--earlier", ct, then, "--only", "habitat", "-o", tmp_path / "out") == 0
    pairs = [row for row in read_csv(tmp_path / "out" / "follow_up.csv") if row["pairing"] == "paired"]
    assert [(row["nodule"], float(row["volume_change"])) for row in pairs] == [("index", 0)]
    assert (tmp_path / "out" / "earlier-outlines.seg.nrrd").exists()


def test_a_table_of_points_is_read_by_its_headings(chest):
    named = pandas.DataFrame([SOLID, SMALL], columns=list("xyz")).assign(note="a")[["z", "note", "y", "x"]]
    for at in (pandas.DataFrame([SOLID, SMALL]), named, [named.iloc[0], named.iloc[1].to_dict()]):
        assert [point.lps for point in as_points(at)] == [SOLID, SMALL]
    assert [point.lps for point in as_points(named.iloc[0])] == [SOLID]
    image = to_sitk(chest[0])
    for then in (named, np.array([SOLID, SMALL])):
        results = nodulesuite.analyze(image, at=SOLID, earlier=(image, then), only="habitat")
        assert results.run["settings"]["earlier_points"] == [str(SOLID).replace(".0", ""), str(SMALL).replace(".0", "")]


def test_a_line_overrules_a_point_and_its_row_says_so_also_once_saved(ct, tmp_path):
    line = markups(tmp_path / "L.mrk.json", "Line", a=(-3, 45.5, -115), b=(10, 45.5, -115))
    results = nodulesuite.analyze(ct, None, tmp_path / "out", at=SOLID, points=line, only="habitat")
    (row,), (alone,) = results.rows, nodulesuite.outline(ct, points=line).rows
    assert (row["volume_mm3"], row["given_point"]) == (alone["volume_mm3"], "(-3, 45.5, -115) to (10, 45.5, -115)")
    assert "automatic from a drawn diameter" in results.report
    (again,) = nodulesuite.analyze(ct, tmp_path / "out" / "outlines.seg.nrrd", only="habitat").rows
    assert row["drawn_diameter_mm"] == again["drawn_diameter_mm"] == 13


def test_a_point_that_fails_on_the_earlier_scan_has_a_row_and_fails_the_run(ct, tmp_path):
    then = markups(tmp_path / "then.mrk.json", index=SOLID, lost=LUNG)
    assert run("analyze", ct, "--at", *SOLID, "--earlier", ct, then, "--only", "habitat", "-o", tmp_path / "out") == 1
    lost = read_csv(tmp_path / "out" / "follow_up.csv")[-1]
    assert (lost["earlier_nodule"], lost["pairing"], "(-20, 50, -104)" in lost["note"]) == ("lost", "unpaired", True)
    with pytest.raises(InputError, match="The earlier scan: 'Nodule 1'"):
        nodulesuite.analyze(ct, at=SOLID, earlier=(ct, [(900, 0, 0)]))


def test_a_nodule_with_no_point_on_one_scan_is_not_simply_gone(tmp_path):
    ct, _ = write_phantom(tmp_path)
    both = [(-78, -18, -14), (72, 22, 4)]
    results = nodulesuite.analyze(ct, at=both[0], earlier=(ct, both), only="habitat")
    gone = results.tables["follow_up"].rows[-1]
    assert (gone["pairing"], "No point was given" in gone["note"]) == ("vanished", True)


def test_two_nodules_cannot_have_one_name(ct, tmp_path):
    with pytest.raises(InputError, match="2 points are called 'Nodule 1'"):
        nodulesuite.outline(ct, at=SOLID, points=markups(tmp_path / "F.mrk.json", **{"Nodule 1": SMALL}))


def test_a_line_in_air_gets_advice_for_points(tmp_path):
    air = to_sitk(make_scan((), lung_hu=-1000)[0])
    line = markups(tmp_path / "L.mrk.json", "Line", a=LUNG, b=(LUNG[0] + 8, *LUNG[1:]))
    assert "Put each point in a nodule" in repr(nodulesuite.outline(air, points=line))


def test_the_part_of_a_nodule_before_a_gap_is_not_saved(chest, tmp_path):
    write_series(ct := tmp_path / "ct", chest[0])
    sorted(ct.iterdir(), key=lambda file: float(_z(file)))[23].unlink()
    assert run("outline", ct, "--at", *SOLID, "-o", tmp_path / "part.seg.nrrd") == 2
    assert run("analyze", ct, "--at", *SOLID, "--only", "habitat", "-o", tmp_path / "out") == 1
    assert "gap" in read_csv(tmp_path / "out" / "nodules.csv")[0]["message"]
    assert not list(tmp_path.rglob("*.nrrd"))


def test_an_own_outliner_is_used_and_recorded(ct, chest, tmp_path):
    folder = own_outliner(tmp_path / "ours")
    shipped, ours = (nodulesuite.analyze(ct, at=SOLID, only="habitat", models=models) for models in ([], [folder]))
    assert ours.rows[0]["volume_mm3"] > shipped.rows[0]["volume_mm3"]
    assert ours.run["models"]["outliner"]["name"] == "Ours"
    assert nodulesuite.outline(ct, SOLID, models=folder).rows[0]["volume_mm3"] == ours.rows[0]["volume_mm3"]
    with pytest.raises(InputError, match="would not be used"):
        nodulesuite.analyze(*save(tmp_path, *chest), models=folder)


@pytest.mark.parametrize("kind", ["gap", "tilt", "two intervals", "turned"])
def test_outlines_on_an_irregular_series_are_saved_exactly(tmp_path, kind):
    scan, _ = make_scan(NODULES, shape=(80, 62, 66))
    if kind == "tilt":
        scan.ijk_to_lps[1, 2] = 0.2637
    at = scan.to_lps(np.array(NODULES[2][0][::-1]))
    if kind == "turned":
        ct = save(tmp_path, *[Volume(scan.array_zyx.T[::-1], scan.ijk_to_lps[:, [2, 1, 0, 3]] @ _flip(66))] * 2)[0]
    elif kind == "two intervals":
        write_series(ct := tmp_path / "ct", scan)
        files = sorted(ct.iterdir(), key=lambda file: float(_z(file)))
        for file in files[41::2]:
            file.unlink()
    else:
        ct, _ = write_uneven_series(tmp_path, kind)
    (row,) = nodulesuite.analyze(ct, None, tmp_path / "out", at=at, only="risk").rows
    for file in ("outlines.seg.nrrd", row["outline_map"]):
        (again,) = nodulesuite.analyze(ct, tmp_path / "out" / file, only="risk").rows
        assert (again["outline_source"], numbers(again)) == ("model", pytest.approx(numbers(row), rel=1e-5))


def _flip(size):
    return np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, size - 1], [0, 0, 0, 1]])


def _z(file):
    return pydicom.dcmread(file).ImagePositionPatient[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "No nodule is given"),
        ({"at": [SOLID], "mask": "mask.nii.gz"}, "Both"),
        ({"at": [(1, 2)]}, "not three numbers"),
        ({"at": [SOLID, (1, 2, float("nan"))]}, r"Point 2, \(1, 2, nan\), is not three numbers"),
        ({"at": pandas.DataFrame([SOLID], columns=list("RAS"))}, "headings R, A, S.*LPS mm"),
        ({"at": {1.0, 2.0, 3.0}}, "not three numbers"),
        ({"at": "1 2 3"}, "not three numbers"),
        ({"points": [SOLID]}, "coordinates go in 'at'"),
        ({"points": "absent.fcsv"}, "does not exist"),
    ],
)
def test_what_gives_no_points_is_refused(ct, arguments, cause):
    with pytest.raises(InputError, match=cause):
        nodulesuite.analyze(ct, **arguments)
