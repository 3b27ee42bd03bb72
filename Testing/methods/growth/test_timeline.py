"""Dated cohorts of a generated chest, which is wide enough to be registered."""

import html

import numpy as np
import pytest
from scipy import ndimage
from support import read_csv, run, save, write_csv

from nodulesuite.imaging.volume import Volume, affine
from nodulesuite.running.pool import Workers

LEFT, RIGHT = (0, 0, 36), (4, 6, -36)
STEP_MM = 1.5


def make_chest(nodules, seed, spare_mm=0):
    """`nodules` holds a centre (z, y, x) and a radius for each label; the first outline is `spare_mm` too wide."""
    z, y, x = np.meshgrid(*(np.arange(-half, half, STEP_MM) for half in (30, 66, 78)), indexing="ij")
    hu = np.where((y / 60) ** 2 + (x / 72) ** 2 < 1, 30.0, -1000.0)
    hu[(z / 50) ** 2 + (y / 44) ** 2 + ((abs(x) - 36) / 28) ** 2 < 1] = -850
    # Each scan has the same faint vessels, by which registration knows it for this patient's.
    vessels = ndimage.gaussian_filter(np.random.default_rng(99).normal(size=hu.shape), 1.5)
    hu += (hu == -850) * 25 * vessels / vessels.std()
    labels = np.zeros(hu.shape, np.uint8)
    for label, (centre, radius) in enumerate(nodules, 1):
        distance = np.linalg.norm([z - centre[0], y - centre[1], x - centre[2]], axis=0)
        hu[distance <= radius] = 20
        labels[distance <= radius + (spare_mm if label == 1 else 0)] = label
    hu = ndimage.gaussian_filter(hu, 0.4) + np.random.default_rng(seed).normal(0, 20, hu.shape)
    matrix = affine(np.eye(3) * STEP_MM, np.array([-78.0 + 5 * seed, -66.0, 20.0 * seed]))
    return Volume(np.rint(hu).astype(np.int16), matrix), Volume(labels, matrix)


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """Nothing grows, but the later scan's labels were drawn in the other order."""
    folder = tmp_path_factory.mktemp("over-time")
    small, large = (LEFT, 5), (RIGHT, 8)
    return {
        "first": save(folder, *make_chest([small, large], 0), ".nrrd", "a"),
        "swapped": save(folder, *make_chest([large, small], 1), ".nrrd", "b"),
        "third": save(folder, *make_chest([small, large], 2), ".nrrd", "c"),
        "too wide": save(folder, *make_chest([small, large], 3, spare_mm=6), ".nrrd", "d"),
    }


@pytest.fixture
def batch(scans, tmp_path, monkeypatch):
    """Runs visits, each a scan and the cells of one row. Gives the follow-up's rows, and the report as text."""
    monkeypatch.setattr(Workers, "run", lambda _, task, items: enumerate(map(task, items)))

    def run_visits(*visits, only="risk,habitat"):
        rows = [
            {"patient": "p", "date": f"202{year}-01-01", "image": scans[scan][0], "mask": scans[scan][1]}
            | {"segment": "1", "nodule": "", "earlier_nodule": ""}
            | cells
            for year, (scan, cells) in enumerate(visits)
        ]
        out = tmp_path / "out"
        assert run("batch", write_csv(tmp_path / "c.csv", rows), "-o", out, "--only", only) == 0
        changes = read_csv(out / "follow_up.csv") if "risk" in only else []
        return changes, html.unescape((out / "report.html").read_text(encoding="utf-8"))

    return run_visits


def followed(report):
    """The years that the table of habitats over time shows."""
    table = report.partition("Habitats over time")[2].partition("<h2>")[0]
    return [year for year in range(2020, 2024) if f">{year}-01-01<" in table]


@pytest.mark.parametrize("name", ["Segment_1", "1"])
def test_default_names_leave_the_pairing_to_registration(batch, name):
    changes, report = batch(("first", {"nodule": name}), ("swapped", {"nodule": name}))
    assert [(row["nodule"], row["earlier_nodule"], row["paired_by"]) for row in changes] == [
        (name, "2", "registration"),
        ("2", name, "registration"),
    ]
    assert [float(row["volume_change"]) for row in changes] == [0, 0]
    assert followed(report) == []


def test_a_name_that_we_put_together_pairs_nothing(batch):
    changes, report = batch(*((scan, {"nodule": "A", "segment": ""}) for scan in ("first", "swapped")))
    assert [(row["nodule"], row["earlier_nodule"]) for row in changes] == [("A 1", "A 2"), ("A 2", "A 1")]
    assert followed(report) == []


def test_a_contradicted_name_gives_no_growth_until_it_is_confirmed(batch):
    first = ("first", {"nodule": "A"})
    changes, report = batch(first, ("swapped", {"nodule": "A"}))
    assert [row["pairing"] for row in changes] == ["unconfirmed", "unpaired", "unpaired"]
    assert {row["volume_change"] + row["doubling_time_days"] for row in changes} == {""}
    assert "72 mm apart" in changes[0]["note"]
    assert followed(report) == []

    changes, report = batch(first, ("swapped", {"nodule": "A", "earlier_nodule": "A"}))
    assert float(changes[0]["volume_change"]) == pytest.approx((8 / 5) ** 3 - 1, rel=0.15)
    assert followed(report) == [2020, 2021]

    changes, _ = batch(first, ("swapped", {"nodule": "A", "earlier_nodule": "new"}))
    assert changes[0]["pairing"] == "new"
    ((failure,), _) = batch(first, ("swapped", {"nodule": "A", "earlier_nodule": "Z"}))
    assert (failure["pairing"], "has 0 of that name" in failure["note"]) == ("failed", True)


@pytest.mark.parametrize(("segment", "years"), [("1", [2020, 2022]), ("2", [])])
def test_a_name_that_skips_a_scan_is_checked_too_and_without_the_risk_module(batch, segment, years):
    visits = ("first", {"nodule": "A"}), ("swapped", {}), ("third", {"nodule": "A", "segment": segment})
    assert followed(batch(*visits, only="habitat")[1]) == years


def test_an_outline_that_fails_its_check_gives_no_change_over_time(batch):
    changes, report = batch(*((scan, {"nodule": "A"}) for scan in ("first", "too wide", "third")))
    named = [row for row in changes if row["nodule"] == "A"]
    assert [(row["pairing"], row["volume_change"], row["doubling_time_days"]) for row in named] == [
        ("paired", "", "")
    ] * 2
    assert "current outline says 'too wide'" in named[0]["note"]
    assert "earlier outline says 'too wide'" in named[1]["note"]
    assert followed(report) == [2020, 2022]
    assert "2021-01-01 is left out" in report


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        ({"date": ""}, "No follow-up for row 3 of patient p: date is blank."),
        ({"date": "2020-01-01"}, "No follow-up between rows 2, 3 of patient p: each is dated 2020-01-01."),
    ],
)
def test_a_scan_that_its_date_keeps_out_of_the_follow_up_is_named(batch, capsys, cells, note):
    _, report = batch(("first", {"nodule": "A"}), ("third", {"nodule": "A"} | cells), only="habitat")
    assert note in report
    assert note in capsys.readouterr().out
    assert followed(report) == []


@pytest.mark.parametrize("order", [1, -1])
def test_a_nodule_whose_partner_could_not_be_measured_is_neither_new_nor_vanished(scans, tmp_path, order):
    spoiled = save(tmp_path, *make_chest([(LEFT, 5), (RIGHT, 1)], 1), ".nrrd")
    now, earlier = (spoiled, scans["first"])[::order]
    assert run("analyze", *now, "--earlier", *earlier, "--only", "habitat", "-o", tmp_path / "out") in (0, 1)
    rows = read_csv(tmp_path / "out" / "follow_up.csv")
    assert [row["pairing"] for row in rows] == ["paired", "unpaired"]
    assert "could not be measured" in rows[1]["note"]
