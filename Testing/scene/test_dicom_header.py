"""A CT from DICOM gets the command line's findings from its header, and keeps them without its files."""

import shutil
import zipfile

import pydicom
import pytest
import SimpleITK as sitk
from dicom_files import write_series
from pydicom.encaps import encapsulate, generate_frames
from support import make_scan, numbers, read_csv, run, save, write_csv

from nodulesuite.api.settings import Settings
from nodulesuite.cohorts.collecting import add_to_cohort
from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.reading import Case, read_case
from nodulesuite.panels.batch_case import open_batch_case
from nodulesuite.panels.logic import NodeAnalysis
from nodulesuite.scene import marks, ownership, results
from nodulesuite.scene.dicom_source import (
    refusal_of_slices,
    source_header,
    take_header,
    take_header_unless_analysed,
    untaken_header,
    why_header_is_missing,
)
from nodulesuite.scene.header import INSTANCE_UIDS, kept_header
from nodulesuite.scene.reading import entered_findings, findings_of, read_nodes, set_finding
from nodulesuite.scene.stored import analysis_of
from nodulesuite.scene.writing import add_case

RULES = Settings.of("rules")
TAGS = {
    "SliceThickness": 2.5,
    "ContrastBolusAgent": "Omnipaque 350",
    "ManufacturerModelName": 'A&B "64"',
    "PatientAge": "067Y",
    "PatientSex": "F",
    "PatientBirthDate": "19520304",
}
HEADER = {"slice_mm": 2.5, "contrast": "yes", "scanner": 'Maker A&B "64"'}


@pytest.fixture
def files(chest, tmp_path):
    write_series(tmp_path / "series", chest[0], **TAGS)
    return tmp_path / "series", save(tmp_path, *chest)[1]


@pytest.fixture
def plain(scene, files):
    """The case as nodes that say nothing of where they came from."""
    case = read_case(*files)
    return add_case(scene, Case(case.scan, case.outlines), "CT")


@pytest.fixture
def nodes(plain, files, database):
    """The case as the DICOM module loads it."""
    database.update({f"1.2.{n}": str(path) for n, path in enumerate(files[0].iterdir())})
    plain[0].SetAttribute(INSTANCE_UIDS, " ".join(database))
    return plain


def as_added_data(volume, folder):
    paths = sorted(map(str, folder.iterdir()))
    volume.AddDefaultStorageNode(paths[0])
    for path in paths:
        volume.GetStorageNode().AddFileName(path)


def test_the_rows_are_the_command_lines(nodes, files, python, tmp_path):
    assert run("analyze", *files, "-o", tmp_path / "out", "--only", "rules") == 0
    expected = read_csv(tmp_path / "out" / "nodules.csv")
    rows = analysis_of(NodeAnalysis(*nodes, RULES).run(python)).rows
    assert [(row["rules_scope"], numbers(row)) for row in rows] == [(r["rules_scope"], numbers(r)) for r in expected]
    assert all(reason in rows[0]["rules_scope"] for reason in ("2.5 mm slices", "contrast-enhanced"))


def test_an_entry_overrules_the_header_until_it_is_cleared(nodes):
    take_header(nodes[0])
    set_finding(nodes[0], "contrast", "no")
    assert read_nodes(*nodes).findings == HEADER | {"contrast": "no"}
    set_finding(nodes[0], "contrast", "")
    assert read_nodes(*nodes).findings == HEADER


def test_age_and_sex_are_offered_and_reach_neither_a_cohort_nor_the_scene(nodes, tmp_path):
    take_header(nodes[0])
    assert source_header(nodes[0]).patient == {"age": 67, "sex": "female"}
    add_to_cohort(tmp_path / "study" / "c.csv", read_nodes(*nodes), "7")
    row = read_csv(tmp_path / "study" / "c.csv")[0]
    assert {name: row.get(name) for name in (*HEADER, "age", "sex")} == {
        **{name: str(value) for name, value in HEADER.items()},
        "age": None,
        "sex": None,
    }
    assert kept_header(nodes[0]) == HEADER


def test_results_hold_in_a_scene_whose_database_is_gone(scene, nodes, database, python, reopen, tmp_path):
    NodeAnalysis(*nodes, RULES).run(python)
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    with zipfile.ZipFile(tmp_path / "scene.mrb") as archive:
        text = next(archive.read(name).decode() for name in archive.namelist() if name.endswith(".mrml"))
    assert not any(word in text for word in ("Secret", "female", "19520304", str(tmp_path / "series")))
    database.clear()
    opened = reopen(tmp_path / "scene.mrb")
    (volume,), (table,) = ownership.scans_in(opened), marks.result_tables(opened)
    take_header(volume)
    results.refresh_staleness(table)
    assert (findings_of(volume), results.is_stale(table), why_header_is_missing(volume)) == (HEADER, False, "")


def test_results_made_without_the_header_stand_until_the_next_analysis(nodes, database, python):
    kept = dict(database)
    database.clear()
    table = NodeAnalysis(*nodes, RULES).run(python)
    assert "not in the DICOM database" in why_header_is_missing(nodes[0])

    database.update(kept)
    take_header_unless_analysed(nodes[0])
    results.refresh_staleness(table)
    assert (findings_of(nodes[0]), untaken_header(nodes[0]), results.is_stale(table)) == ({}, HEADER, False)
    NodeAnalysis(*nodes, Settings.of("habitat"))
    results.refresh_staleness(table)
    assert (findings_of(nodes[0]), results.is_stale(table)) == (HEADER, True)


def test_a_clone_keeps_the_header_until_it_is_given_another_series(scene, nodes, database):
    take_header(nodes[0])
    database.clear()
    clone = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    clone.CopyContent(nodes[0])
    assert findings_of(clone) == HEADER
    clone.SetAttribute(INSTANCE_UIDS, "9.9.1 9.9.2")
    assert findings_of(clone) == {}


def test_add_data_gives_the_header_too(plain, files):
    as_added_data(plain[0], files[0])
    take_header(plain[0])
    assert read_nodes(*plain).findings == HEADER


def test_slices_that_add_data_has_spaced_wrongly_are_refused(plain, files):
    plain[0].SetSpacing(0.8, 0.8, 1.28)
    as_added_data(plain[0], files[0])
    with pytest.raises(InputError, match="Load it through the DICOM module"):
        NodeAnalysis(*plain, RULES)


def test_another_patients_files_at_the_same_paths_give_nothing(plain, files):
    as_added_data(plain[0], files[0])
    shutil.rmtree(files[0])
    write_series(files[0], make_scan(seed=5)[0], **TAGS)
    take_header(plain[0])
    assert (findings_of(plain[0]), source_header(plain[0]).patient) == ({}, {})
    assert "now hold another image" in why_header_is_missing(plain[0])


def test_open_case_tells_the_header_from_the_cohorts_findings(scene, files, tmp_path):
    cohort = write_csv(tmp_path / "c.csv", [{"image": "series", "mask": files[1].name, "contrast": "no"}])
    assert run("batch", cohort, "-o", tmp_path / "out", "--only", "rules", "--jobs", "1") == 0
    opened = open_batch_case(scene, tmp_path / "out", read_csv(tmp_path / "out" / "nodules.csv")[0])
    assert (kept_header(opened.volume), entered_findings(opened.volume)) == (HEADER, {"contrast": "no"})


def test_open_case_finds_the_readers_own_ct_unedited(scene, nodes, files, tmp_path):
    cohort = write_csv(tmp_path / "c.csv", [{"image": "series", "mask": files[1].name}])
    assert run("batch", cohort, "-o", tmp_path / "out", "--only", "rules", "--jobs", "1") == 0
    opened = open_batch_case(scene, tmp_path / "out", read_csv(tmp_path / "out" / "nodules.csv")[0])
    assert (opened.volume, opened.caveat, entered_findings(opened.volume)) == (nodes[0], "", {})


@pytest.mark.parametrize("is_damaged", [False, True])
@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_a_damaged_compressed_slice_is_refused_though_slicer_loaded_it(nodes, files, tmp_path, compressor, is_damaged):
    tags = pydicom.dcmread(path := next(files[0].iterdir()))
    writer = sitk.ImageFileWriter()
    writer.SetImageIO("GDCMImageIO")
    writer.SetCompressor(compressor)
    writer.Execute(sitk.GetImageFromArray(tags.pixel_array), str(tmp_path / "packed.dcm"), True, -1)
    packed = pydicom.dcmread(tmp_path / "packed.dcm")
    stream = next(generate_frames(packed.PixelData, number_of_frames=1))
    if is_damaged:
        packed.PixelData = encapsulate([stream[:500] + bytes(2048) + stream[500:]])
    tags.file_meta.TransferSyntaxUID, tags["PixelData"] = packed.file_meta.TransferSyntaxUID, packed["PixelData"]
    tags.save_as(path)
    take_header(nodes[0])
    assert kept_header(nodes[0]) == HEADER
    assert ("is damaged" in refusal_of_slices(nodes[0])) == is_damaged
