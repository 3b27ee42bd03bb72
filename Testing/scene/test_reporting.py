"""The one report of a CT, and its DICOM export."""

import numpy as np
import pydicom
import pytest
import vtk
from clicking import erase_a_corner
from dicom_files import write_series
from support import save

import nodulesuite
from nodulesuite.api.settings import Settings
from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.reading import Case, read_case
from nodulesuite.panels.logic import NodeAnalysis
from nodulesuite.panels.reporting import NodeReport, modules_used, report_key
from nodulesuite.scene import marks
from nodulesuite.scene.choices import ScanChoices
from nodulesuite.scene.dicom_source import why_not_exportable
from nodulesuite.scene.geometry import volume_of
from nodulesuite.scene.header import INSTANCE_UIDS
from nodulesuite.scene.pairing import Pairing
from nodulesuite.scene.writing import add_case, add_scan

pytestmark = pytest.mark.usefixtures("conversions")
RISK = {"risk": Settings.of("risk")}


@pytest.fixture
def files(chest, tmp_path):
    write_series(tmp_path / "series", chest[0])
    return tmp_path / "series", save(tmp_path, *chest)[1]


@pytest.fixture
def scan(scene, files, database):
    """The case as the DICOM module loads it."""
    case = read_case(*files)
    volume, segmentation = add_case(scene, Case(case.scan, case.outlines), "Doe_Jane")
    database.update({f"1.2.{n}": str(path) for n, path in enumerate(files[0].iterdir())})
    volume.SetAttribute(INSTANCE_UIDS, " ".join(database))
    ScanChoices(volume).choose_segmentation(segmentation)
    return ScanChoices(volume)


def report(scan, settings=RISK):
    return NodeReport(scan, list(marks.segments_of(scan.segmentation)), settings)


def test_a_module_is_in_the_report_once_it_has_been_used_on_this_ct(scan):
    assert modules_used(scan) == []
    analysis = NodeAnalysis(*scan.nodes, Settings.of("habitat"))
    analysis.publish(analysis.call())
    assert modules_used(scan) == ["habitat"]
    scan.guideline = "bts"
    assert modules_used(scan) == ["risk", "habitat"]


def test_the_findings_are_the_command_lines_with_the_chosen_guideline_alone(scan, files):
    scan.guideline = "fleischner"
    text = report(scan).findings()
    assert text == nodulesuite.analyze(*files, only="risk", guideline="fleischner").findings_text
    assert ("Fleischner" in text, "Lung-RADS" in text) == (True, False)


def test_each_module_has_its_own_settings_in_the_one_page(scan):
    settings = RISK | {"habitat": Settings.of("habitat", options={"habitat_radius": 2.7})}
    scan.guideline = "bts"
    page = report(scan, settings).page()
    assert ["Suspicion score" in page, "High-High" in page, "Doe_Jane" in page] == [True, True, False]
    assert page != report(scan, RISK | {"habitat": Settings.of("habitat")}).page()
    assert "High-High" not in report(scan).page()


def test_a_report_is_of_the_outlines_as_they_are_now(scan):
    first = report(scan)
    erase_a_corner(scan.volume, "Segment_1")
    assert first.key != report_key(scan, list(marks.segments_of(scan.segmentation))) == report(scan).key
    assert first.findings() != report(scan).findings()
    assert report(scan).pdf().startswith(b"%PDF")


def test_each_export_gets_a_new_folder_and_reads_back_with_the_same_volumes(scan, files, tmp_path):
    for _ in range(2):
        report(scan).dicom(tmp_path)()
    assert sorted(path.name for path in tmp_path.glob("nodules-dicom*")) == ["nodules-dicom", "nodules-dicom-2"]
    exported, original = (read_case(files[0], mask) for mask in (tmp_path / "nodules-dicom" / "seg.dcm", files[1]))
    counts = [sorted(one.mask.array_zyx.sum() for one in case.outlines) for case in (exported, original)]
    assert counts[0] == counts[1]


def test_a_ct_that_is_not_its_files_any_more_is_not_exported(scene, scan, database, tmp_path):
    assert why_not_exportable(scan.volume) == ""
    transform, shift = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode"), vtk.vtkMatrix4x4()
    shift.SetElement(0, 3, 1.6)
    transform.SetMatrixTransformToParent(shift)
    for node in scan.nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())
    assert "under the transform" in why_not_exportable(scan.volume)
    for node in scan.nodes:
        node.HardenTransform()
    with pytest.raises(InputError, match="DICOM"):
        report(scan).dicom(tmp_path)()
    assert not list(tmp_path.glob("nodules-dicom*/*.dcm"))


def test_a_filtered_ct_or_one_without_files_is_not_exported(scan, database, tmp_path):
    voxels = volume_of(scan.volume).array_zyx
    voxels[:] = np.roll(voxels, 1, axis=2)
    scan.volume.GetImageData().Modified()
    with pytest.raises(InputError, match="DICOM"):
        report(scan).dicom(tmp_path)()
    scan.volume.RemoveAttribute(INSTANCE_UIDS)
    assert "a copy of a DICOM series" in why_not_exportable(scan.volume)


def test_a_series_that_a_batch_has_opened_is_not_said_to_come_from_elsewhere(scene, files):
    case = read_case(*files)
    assert "under Batch" in why_not_exportable(add_scan(scene, case, "opened", case.findings))


def test_a_ct_from_another_format_is_not_exported(scene, chest, tmp_path):
    case = read_case(*save(tmp_path, *chest))
    assert "not loaded from DICOM" in why_not_exportable(add_scan(scene, case, "opened", case.findings))


def test_a_nodule_keeps_its_tracking_id_from_the_first_of_three_scans(scene, chest, database, tmp_path):
    ids, earlier = [], None
    for number in range(3):
        write_series(tmp_path / f"series{number}", chest[0], number=number + 1)
        case = read_case(tmp_path / f"series{number}", save(tmp_path, *chest)[1])
        volume, segmentation = add_case(scene, Case(case.scan, case.outlines), f"CT {number}")
        own = {f"1.{number}.{n}": str(path) for n, path in enumerate((tmp_path / f"series{number}").iterdir())}
        database.update(own)
        volume.SetAttribute(INSTANCE_UIDS, " ".join(own))
        scan = ScanChoices(volume)
        scan.choose_segmentation(segmentation)
        if earlier:
            scan.choose_earlier(earlier.volume)
            Pairing(scan.nodes, earlier.nodes).confirm("Segment_1", "Segment_1")
        report(scan).dicom(tmp_path / str(number))()
        segments = pydicom.dcmread(tmp_path / str(number) / "nodules-dicom" / "seg.dcm").SegmentSequence
        ids.append([one.TrackingUID for one in segments])
        earlier = scan
    assert [len(set(of_nodule)) for of_nodule in zip(*ids, strict=True)] == [1, 3, 3]
    scan.earlier.earlier.choose_earlier(volume)
    with pytest.raises(InputError, match="both an earlier and a later"):
        report(scan).dicom(tmp_path)
