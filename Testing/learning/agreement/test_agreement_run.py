from pathlib import Path

import numpy as np
import pytest
from readers import second_reader
from support import make_cohort, read_csv, with_voxels, write_csv

import nodulesuite
from nodulesuite.cli.parser import parse_call, parse_more_options
from nodulesuite.imaging.formats.itk import write_image
from nodulesuite.imaging.formats.reading import read_image
from nodulesuite.learning.agreement.matching import NOT_MEASURED
from nodulesuite.learning.data.stable_file import read_stable


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Seven nodules of five patients. B has a crop of one scan, C gave one point, and D saved an empty mask."""
    folder = tmp_path_factory.mktemp("readers")
    rows = second_reader(folder, read_csv(make_cohort(folder, 5, centre=lambda patient, _: "ab"[patient % 2])))
    scan, labels = (read_image(folder / rows[2][column]).layers[0] for column in ("image", "mask"))
    write_image(folder / "crop.nrrd", scan.crop((slice(1, 19), slice(2, 27), slice(3, 40))))
    rows[9]["image"] = "crop.nrrd"
    write_image(folder / "empty.nrrd", with_voxels(labels, 0 * labels.array_zyx))
    point = dict(zip("xyz", scan.to_lps(np.array([13, 13, 9])), strict=True))
    rows += [
        rows[2] | {"reader": "C", "mask": "", "segment": ""} | point,
        rows[2] | {"reader": "D", "mask": "empty.nrrd"},
    ]
    write_csv(folder / "readers.csv", [{"scan": row["patient"], "x": "", "y": "", "z": ""} | row for row in rows])
    return folder


@pytest.fixture(scope="module")
def results(folder):
    cohort = folder / "readers.csv"
    return nodulesuite.agreement(cohort, folder / "out", reader="reader", set="original", by="centre", jobs=1)


def test_dice_is_that_of_the_masks_whatever_the_crop(folder, results):
    found = {row["nodule"]: row["dice"] for row in results.tables["dice"].rows if row["other_reader"] == "B"}
    for row in read_csv(folder / "readers.csv")[:7]:
        a, b = (
            read_image(place / row["mask"]).layers[0].array_zyx == int(row["segment"])
            for place in (folder, folder / "B")
        )
        assert found[row["nodule"]] == pytest.approx(2 * (a & b).sum() / (a.sum() + b.sum()))


def test_a_readers_scores_are_those_of_a_batch_of_their_rows_alone(folder, results):
    own = [row for row in read_csv(folder / "readers.csv") if (row["reader"], row["patient"]) == ("B", "P0-000")]
    alone = nodulesuite.batch(write_csv(folder / "b.csv", own), only="risk", jobs=1).rows
    found = [row for row in results.tables["outlines"].rows if (row["reader"], row["patient"]) == ("B", "P0-000")]
    assert [row["score"] for row in found] == [row["risk_score"] for row in alone]
    assert all(row["risk_score"] != row["risk_score_alone"] for row in alone)


def test_a_point_is_a_reader_and_an_empty_mask_is_counted(folder, results):
    metrics, by_point = results.metrics, results.tables["outlines"].rows[-2]
    assert (metrics["readers"], metrics["nodules"], metrics["outlines"]) == (["A", "B", "C"], 7, 15)
    assert (metrics["excluded_outlines"], results.failed) == ({NOT_MEASURED: 1}, 1)
    assert (folder / "out" / by_point["outline_map"]).is_file()


def test_the_wider_reader_shows_as_a_bias_and_subgroups_add_up(results):
    assert results.metrics["pairs"]["A minus B"]["measures"]["volume_mm3"]["bias_ci"][1] < 0
    assert {name: part["nodules"] for name, part in results.metrics["by"]["centre"].items()} == {"a": 4, "b": 3}


def test_only_the_limits_of_volume_are_in_per_cent(results):
    (line,) = [line for line in str(results).splitlines() if "Volume" in line]
    assert (line.split()[:3], line[-1]) == (["Volume,", "mm³", "ICC"], "%")


def test_the_folder_and_its_table_of_iccs_give_the_stable_features(folder, results):
    expected = [row["feature"] for row in results.rows[4:] if row["icc"] is not None and row["icc"] >= 0.75]
    assert 0 < len(expected) < 107
    for path in (Path(results), folder / "out" / "icc.csv"):
        found = read_stable(path)
        assert (dict(found.stable), len(found.tested)) == (dict.fromkeys(expected, "original"), 107)
        assert "ICC(2,1) of at least 0.75" in found.origin
    assert (folder / "out" / "tables.xlsx").is_file()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [rows[0] | {"reader": ""}, *rows[1:]], "row 2: reader is blank"),
        (lambda rows: [rows[0], rows[7] | {"reader": "a"}], "second reading"),
        (lambda rows: [rows[0], rows[0] | {"reader": "B"}], "repeats a nodule"),
        (lambda rows: rows[:7], "only one reader"),
        (lambda rows: [row | {"nodule": "", "segment": "", "reader": "A"} for row in (rows[2], rows[9])], "names no"),
    ],
)
def test_a_cohort_that_does_not_say_whose_outline_is_which_is_refused(folder, change, message):
    cohort = write_csv(folder / "wrong.csv", change(read_csv(folder / "readers.csv")))
    with pytest.raises(nodulesuite.InputError, match=message):
        nodulesuite.agreement(cohort, reader="reader", set="original")


def test_the_command_line_and_a_panel_give_the_same_options():
    options = ["--reader", "r", "--set", "rules", "--min-icc", "0.9", "--anonymous-readers", "--model", "m"]
    expected = {"reader": "r", "set": "rules", "min_icc": 0.9, "anonymous_readers": True, "models": ["m"]}
    assert parse_more_options(options, "agreement") == expected
    assert parse_call(["agreement", "c.csv", "-o", "o", *options]).keywords == expected | {
        "cohort": "c.csv",
        "output": "o",
    }
