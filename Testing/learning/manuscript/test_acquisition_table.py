from pathlib import Path

import pydicom
from dicom_files import write_series
from support import make_scan, save

from nodulesuite.cohorts.sheet import Frame, read_labelled_sheet
from nodulesuite.imaging.acquisition import acquisition_settings
from nodulesuite.imaging.formats.reading import Case, read_case
from nodulesuite.imaging.volume import Volume
from nodulesuite.learning.data.labelled import CohortNodule
from nodulesuite.learning.data.settings_columns import setting_columns, stated_settings
from nodulesuite.learning.manuscript.acquisition import acquisition_table

SCAN, LABELS = make_scan((), shape=(5, 24, 24), spacing=(0.7, 0.7, 1.25))


def test_a_header_gives_its_settings_and_nothing_else(tmp_path):
    settings = {"ManufacturerModelName": "Force", "ConvolutionKernel": ["Br40d", "3"], "KVP": 120, "CTDIvol": 0}
    write_series(tmp_path, SCAN, SliceThickness=2.5, StationName="CT2", InstitutionName="St Mary", **settings)
    for path, current in zip(sorted(tmp_path.iterdir()), [90, 100, 110, 400, 500], strict=True):
        tags = pydicom.dcmread(path)
        tags.XRayTubeCurrent = current
        tags.save_as(path)
    assert acquisition_settings(read_case(tmp_path, None)) == {
        "maker": "Maker",
        "model": "Force",
        "kernel": "Br40d/3",
        "kvp": 120,
        "current_ma": 110,
        "thickness_mm": 2.5,
        "interval_mm": 1.25,
        "pixel_mm": 0.7,
    }


def test_any_other_file_gives_an_interval_and_no_thickness_whatever_the_order_of_its_axes(tmp_path):
    turned = Volume(SCAN.array_zyx.T, SCAN.ijk_to_lps[:, [2, 1, 0, 3]])
    for case in (read_case(save(tmp_path, SCAN, LABELS)[0], None), Case(turned, [])):
        assert acquisition_settings(case) == {"interval_mm": 1.25, "pixel_mm": 0.7}


def test_a_sheet_gives_settings_under_the_headings_that_people_use():
    cells = {"label": "1", "Vendor": "GE", "Tube voltage (kV)": "120 kVp", "mAs": "auto", "Section thickness": "1,5"}
    cells |= {"Kernel": "#REF!", "Model": "ours", "MA": "3", "Pixel size, mm": "n/a"}
    sheet = read_labelled_sheet(Frame(Path("table"), list(cells), [list(cells.values())]), "label")
    found = stated_settings(sheet.rows, setting_columns(sheet))
    assert found == {"maker": "GE", "kvp": 120, "exposure_mas": "auto", "thickness_mm": 1.5}


def test_each_analysed_scan_is_counted_once():
    def nodule(scan, **settings):
        return CohortNodule(row=0, patient="a", scan=str(scan), set="test", acquisition=settings)

    nodules = [nodule(0, kernel="B30f", pixel_mm=0.9)] * 9 + [nodule(1, kernel="b30F", kvp=120), nodule(1)]
    nodules += [nodule(n, pixel_mm=n / 10) for n in range(2, 6)]
    nodules.append(CohortNodule(row=0, patient="b", left_out="No label", acquisition={"kernel": "other"}))
    rows = acquisition_table(nodules, ["test"]).rows
    assert rows[:6] == [
        ["Scans", "", "6"],
        ["Maker and model", "not recorded", "6"],
        ["Kernel", "b30F", "2"],
        ["", "not recorded", "4"],
        ["Tube voltage, kVp", "120", "1"],
        ["", "not recorded", "5"],
    ]
    assert rows[-3:] == [
        ["Pixel size, mm", "median (range)", "0.4 (0.2 to 0.9)"],
        ["", "recorded", "5"],
        ["", "not recorded", "1"],
    ]
