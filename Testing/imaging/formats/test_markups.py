import json

import pytest

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.markups import read_markups
from nodulesuite.imaging.point import Point

SLICER_4 = """\
# Markups fiducial file version = 4.10
# CoordinateSystem = 0
# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID
vtkMRMLMarkupsFiducialNode_0,78.5,-18,-14,0,0,0,1,1,1,0,"RUL, apical",,vtkMRMLScalarVolumeNode1
"""


def written(folder, *markups):
    (folder / "F.mrk.json").write_text(json.dumps({"markups": markups}), encoding="utf-8")
    return folder / "F.mrk.json"


@pytest.mark.parametrize("text", [SLICER_4, "\ufeff" + SLICER_4.replace("\n", "\r\n") + "\r\n,,,\r\n"])
def test_slicer_4_wrote_ras_as_a_number(tmp_path, text):
    (tmp_path / "F.fcsv").write_bytes(text.encode())
    assert read_markups(tmp_path / "F.fcsv") == [Point((-78.5, 18, -14), name="RUL, apical")]


def test_a_file_with_only_what_the_schema_requires_is_in_lps(tmp_path):
    path = written(tmp_path, {"type": "Fiducial", "controlPoints": [{"position": [1, 2, 3]}]})
    assert read_markups(path) == [Point((1, 2, 3))]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("# CoordinateSystem = 0\n", "", "LPS or RAS"),
        ("= 0", "= 2", "'2', and not LPS or RAS"),
        ("78.5", "", "Line 4 of F.fcsv does not have three numbers"),
        ("78.5", "nan", "three numbers"),
        ("78.5", "78,5", "Line 4"),
        (",", ";", "Line 4"),
    ],
)
def test_a_faulty_fcsv_file_is_refused(tmp_path, old, new, cause):
    (tmp_path / "F.fcsv").write_text(SLICER_4.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        read_markups(tmp_path / "F.fcsv")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"type": "Curve"}, "type 'Curve'"),
        ({"type": "Line"}, "two ends"),
        ({"coordinateUnits": ["um", "UCUM", "micrometer"]}, "not in mm"),
        ({"coordinateSystem": "IJK"}, "not LPS or RAS"),
        ({"controlPoints": []}, "no point"),
        ({"controlPoints": [{"position": [1, 2]}]}, "three numbers"),
        ({"controlPoints": [{"position": [1, 2, 3], "positionStatus": "Defined"}]}, "damaged"),
        ({"controlPoints": 3}, "damaged"),
    ],
)
def test_a_markup_that_marks_no_nodule_is_refused(tmp_path, fields, cause):
    with pytest.raises(InputError, match=cause):
        read_markups(written(tmp_path, {"type": "Fiducial", "controlPoints": [{"position": [1, 2, 3]}]} | fields))
