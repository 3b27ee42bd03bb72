from dataclasses import replace

import pytest
from support import ROOT, analyze, make_scan, numbers, read_csv, run, save, write_csv

from nodulesuite.cohorts.cohort import read_cohort
from nodulesuite.cohorts.collecting import add_to_cohort
from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.reading import Case, read_case


def test_a_saved_case_gives_the_same_numbers_and_the_users_columns_stay(tmp_path, chest):
    case, cohort = read_case(*save(tmp_path, *chest)), tmp_path / "study" / "cohort.csv"
    assert add_to_cohort(cohort, case, "007") == 3
    lines = cohort.read_text().replace(",", ";").splitlines()
    edited = "\n".join(["My study", lines[0] + ";Histology", *(line + ";IAC" for line in lines[1:])])
    cohort.write_text(edited)
    add_to_cohort(cohort, Case(make_scan(seed=8)[0], case.outlines[:1], {"age": 61.0}), "../8", "2021-01-02")

    assert [(row["patient"], row["Histology"], row["age"]) for row in read_csv(cohort)][2:] == [
        ("007", "IAC", ""),
        ("../8", "", "61.0"),
    ]
    assert next(cohort.parent.glob("cohort before *")).read_text() == edited
    assert run("batch", cohort, "-o", tmp_path / "out", "--jobs", 1) == 0
    assert [numbers(row) for row in read_csv(tmp_path / "out" / "nodules.csv")[:3]] == [
        numbers(row) for row in analyze(tmp_path, *chest)[1]
    ]
    for patient in ("007", "another"):
        with pytest.raises(InputError, match="already has this scan, in row 2, as patient '007'"):
            add_to_cohort(cohort, case, patient)


def test_a_scan_that_the_first_release_added_under_its_name_is_not_added_twice(tmp_path, chest):
    image, mask = save(tmp_path, *chest, suffix=".nrrd")
    cohort = write_csv(tmp_path / "c.csv", [{"patient": "007", "scan": "CT", "image": image.name, "mask": mask.name}])
    case = read_case(image, mask)
    with pytest.raises(InputError, match="already has this scan"):
        add_to_cohort(cohort, case, "007")
    assert add_to_cohort(cohort, Case(make_scan(seed=8)[0], case.outlines), "007") == 3


def test_the_example_cohort_is_valid(tmp_path):
    example = ROOT / "Resources" / "example-cohort.csv"
    for name in {row[column] for row in read_csv(example) for column in ("image", "mask")}:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "c.csv").write_bytes(example.read_bytes())
    assert [len(scan.requests) for scan in read_cohort(tmp_path / "c.csv").scans] == [1, 1, 2, 1]


def test_the_documented_luna25_script_gives_a_valid_cohort(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "LUNA25_Public_Training_Development_Data.csv").write_bytes(
        (data / "tables" / "luna25_annotations.csv").read_bytes()
    )
    (tmp_path / "luna25_images").mkdir()
    for row in read_csv(data / "tables" / "luna25_annotations.csv"):
        (tmp_path / "luna25_images" / f"{row['SeriesInstanceUID']}.mha").touch()
    exec((ROOT / "docs" / "training.md").read_text(encoding="utf-8").split("```python")[1].split("```")[0], {})
    cohort = read_cohort(tmp_path / "luna25.csv")
    assert (len(cohort.scans), len(cohort.places)) == (4069, 6163)
    spec, first = cohort.scans[0], cohort.scans[0].requests[0]
    assert (spec.patient, first.nodule, first.point.lps) == ("100570", "100570_1", (61.14, -163.28, -177.75))
    assert (first.findings, str(cohort.dates[2]["date"])) == ({"age": 63, "sex": "male"}, "1999-01-02")


def test_a_case_joins_a_sheet_with_other_headings_and_units(tmp_path, chest):
    files = save(tmp_path, *chest)
    old = {"Patient ID": "P1", "CT file": files[0], "Mask": files[1], "Age (months)": 756}
    path = write_csv(tmp_path / "theirs.csv", [old])
    add_to_cohort(path, replace(read_case(*files), findings={"age": 50.0}), "P2")
    found = {(scan.patient, scan.requests[0].findings["age"]) for scan in read_cohort(path).scans}
    assert found == {("P1", 63), ("P2", 50)}
