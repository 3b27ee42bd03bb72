"""What the three files say, and what no other file may."""

import numpy as np
import pydicom
import pytest
from dicom_files import edited
from exported import FILES, dicom_case, export, items_in, numbers_in, value_of
from support import make_scan, run

from nodulesuite.core.advice import Advice
from nodulesuite.export.codes import coded_category, site_of
from nodulesuite.export.document import patient_line
from nodulesuite.export.source import SourceSeries
from nodulesuite.export.study import TYPE_2, stand_in
from nodulesuite.imaging.formats.segnrrd import Segmentation
from nodulesuite.imaging.location import Location
from nodulesuite.imaging.outline import Outline, tight_mask

VOLUME, LONG_AXIS, SHORT_AXIS, DIAMETER, ATTENUATION = "118565006", "103339001", "103340004", "81827009", "112031"


def test_all_three_are_new_series_of_the_source_study_and_only_they_name_the_patient(tmp_path, chest, capsys):
    image, mask = dicom_case(tmp_path, *chest)
    assert run("analyze", image, mask, "--dicom", "-o", tmp_path / "out") == 0
    source = pydicom.dcmread(next(image.iterdir()))
    made = [pydicom.dcmread(tmp_path / "out" / "dicom" / name) for name in FILES]
    assert [one.Modality for one in made] == ["SEG", "SR", "DOC"]
    for one in made:
        assert (one.StudyInstanceUID, one.PatientID) == (source.StudyInstanceUID, "Secret-7")
        assert "research use" in one.SeriesDescription
    assert len({one.SeriesInstanceUID for one in [*made, source]}) == 4
    assert made[1].VerificationFlag == "UNVERIFIED"
    assert made[2].EncapsulatedDocument[: made[2].EncapsulatedDocumentLength].strip().endswith(b"%%EOF")
    others = [path.read_bytes() for path in (tmp_path / "out").rglob("*.*") if path.suffix != ".dcm" and path.is_file()]
    for content in [*others, "".join(capsys.readouterr()).encode()]:
        assert b"Secret" not in content
        assert source.StudyInstanceUID.encode() not in content


def test_a_group_holds_the_rows_numbers_and_no_score(tmp_path, chest):
    done = export(tmp_path / "out", *dicom_case(tmp_path, *chest), segments=2)
    [row], [group] = done.results.rows, done.groups
    columns = ("volume_mm3", "long_axis_mm", "short_axis_mm", "mean_diameter_mm", "mean_hu")
    expected = dict(zip((VOLUME, LONG_AXIS, SHORT_AXIS, DIAMETER, ATTENUATION), map(row.get, columns), strict=True))
    assert numbers_in(group) == pytest.approx(expected | {"HU-INNER": row["inner_hu"]})
    [whole] = items_in(group, "Attenuation Coefficient")
    assert value_of(whole, "Measurement Method") == "WITH-RIM"
    assert expected[VOLUME] == pytest.approx((chest[1].array_zyx == 2).sum() * 0.8)
    assert value_of(group, "Nodule type, estimated by software") == "RID50151"
    assert value_of(group, "Nodule type") is None
    [site] = items_in(group, "Finding Site")
    assert value_of(site, "Laterality") is None
    texts = [element.value for element in done.sr.iterall() if element.keyword == "TextValue"]
    assert "suspicion" not in " ".join(texts).lower()
    assert "These were outlined too, but are left out as asked: '1', '3'." in texts


def test_a_solid_part_is_measured_but_is_no_segment(tmp_path):
    scan, labels = make_scan([((18, 30, 30), 9, -600), ((18, 30, 30), 4, 20)])
    labels.array_zyx[labels.array_zyx > 0] = 1
    findings = {"nodule_type": "part-solid", "lobe": "LUL"}
    done = export(tmp_path / "out", *dicom_case(tmp_path, scan, labels), findings=findings)
    [row], [group] = done.results.rows, done.groups
    assert len(done.seg.SegmentSequence) == 1
    numbers = numbers_in(group)
    assert numbers["SOLID-LONG"] == pytest.approx(row["solid_diameter_mm"]) == pytest.approx(8, abs=1.5)
    assert numbers["SOLID-VOL"] == pytest.approx(row["solid_volume_mm3"])
    assert value_of(group, "Nodule type") == "RID50152"
    assert value_of(group, "Finding Site") == "45653009"
    assert value_of(items_in(group, "Finding Site")[0], "Laterality") == "7771000"


def test_a_group_tells_of_a_new_solid_part_in_the_reports_words(tmp_path):
    glass, labels = make_scan([((18, 30, 30), 9, -600)])
    with_core, _ = make_scan([((18, 30, 30), 9, -600), ((18, 30, 30), 4, 20)])
    (tmp_path / "then").mkdir()
    earlier = dicom_case(tmp_path / "then", glass, labels)
    now = dicom_case(tmp_path, with_core, labels)
    done = export(tmp_path / "out", *now, earlier=earlier, interval_days=365, pairs={"1": "1"})
    [change] = [one.TextValue for one in items_in(done.groups[0], "Comment") if "365 days" in one.TextValue]
    assert change.startswith("New solid part")
    assert "no solid part" in change
    assert change in done.results.findings_text


def test_sizes_that_are_cut_off_or_faulty_have_no_standard_code(tmp_path):
    scan, labels = make_scan([((1, 20, 20), 6, 20), ((20, 42, 44), 3, 20)])
    labels.array_zyx[13:28, 32:53, 34:55] = 2
    done = export(tmp_path / "out", *dicom_case(tmp_path, scan, labels))
    assert [(row["cut_off"], row["outline_check"]) for row in done.results.rows] == [("yes", "ok"), (None, "too wide")]
    cut_off, faulty = done.groups
    assert set(numbers_in(cut_off)) == {"VOL-MIN", "LONG-MIN", "SHORT-MIN", "DIAM-MIN"}
    assert set(numbers_in(faulty)) == {"VOL-FAULTY"}
    assert "too wide" in value_of(faulty, "Comment")


def test_the_guidelines_answers_are_given_for_each_nodule_and_for_the_scan(tmp_path, chest):
    done = export(tmp_path / "out", *dicom_case(tmp_path, *chest))
    analysed = done.results.analysed
    holders = [*done.groups, *items_in(done.sr, "Qualitative Evaluations")]
    for holder, advice in zip(holders, [*(one.advice for one in analysed.nodules), analysed.advice], strict=True):
        assert len(advice) == 3
        for item, one in zip(items_in(holder, "Guideline advice"), advice, strict=True):
            assert all(
                text.rstrip(".").replace("³", "3") in item.TextValue
                for text in (one.guideline, one.category, *one.to_confirm)
            )
        assert value_of(holder, "Lung-RADS assessment") is None


def test_a_settled_lung_rads_category_is_coded_for_nodule_and_scan(tmp_path):
    findings = {"nodule_type": "solid", "guideline_feature": "none", "guideline_context": "none"}
    case = dicom_case(tmp_path, *make_scan([((20, 30, 30), 6, 20)]))
    done = export(tmp_path / "out", *case, findings=findings, guideline="lung-rads")
    assert done.results.rows[0]["lung_rads"] == "4A"
    holders = [*done.groups, *items_in(done.sr, "Qualitative Evaluations")]
    assert [value_of(holder, "Lung-RADS assessment") for holder in holders] == ["RID50139"] * 2


def test_only_a_settled_category_of_the_chosen_guideline_is_coded():
    def advice(category, guideline="Lung-RADS v2022", to_confirm=()):
        return Advice(guideline, "", category, "", "", to_confirm, (), 0, "")

    assert coded_category([advice("4A")]).value == "RID50139"
    assert coded_category([advice("2")]).value == "RID50137"
    assert coded_category([advice("4A", to_confirm=("Is it new?",))]) is None
    assert coded_category([advice("4A (2 to 4X)")]) is None
    assert coded_category([advice("2", "BTS 2015")]) is None
    assert coded_category([advice("4A"), advice("PET", "BTS 2015")]) is None


@pytest.mark.parametrize(
    ("location", "lobe", "expected"),
    [
        (Location(), "", ("Lung", None)),
        (Location(side="right"), "", ("Lung", "Right")),
        (Location(), "lower", ("Lower lobe of lung", None)),
        (Location(side="left"), "upper", ("Upper lobe of lung", "Left")),
        (Location(contradicts_lobe=True), "RUL", ("Lung", None)),
    ],
)
def test_a_site_says_only_what_is_known(location, lobe, expected):
    site, laterality = site_of(location, {"lobe": lobe})
    assert (site.meaning, laterality and laterality.meaning) == expected


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう"),
        ("GB18030", "王^小东"),
        ("ISO_IR 144", "Преображенская-Константинопольская^Александра"),
        ("ISO_IR 100", "Müller^Zoë"),
    ],
)
def test_names_keep_their_letters(tmp_path, chest, character_set, name):
    described = name[-2:]
    tags = {"SpecificCharacterSet": character_set, "PatientName": name, "StudyDescription": described}
    image, mask = dicom_case(tmp_path, *chest, **tags)
    done = export(tmp_path / "out", image, mask, segments=2)
    for made in (done.seg, done.sr, done.report):
        assert (str(made.PatientName), made.StudyDescription) == (name, described)
    source = SourceSeries.read([image])
    assert all(part in patient_line(source) for part in name.replace("=", "^").split("^"))
    assert stand_in(source).SpecificCharacterSet == "ISO_IR 192"


def test_a_long_name_is_in_utf_8_if_its_own_character_set_lacks_the_nodules_letters(tmp_path, chest):
    name = "Преображенская-Константинопольская^Александра"
    image, _ = dicom_case(tmp_path, *chest, SpecificCharacterSet="ISO_IR 144", PatientName=name)
    Segmentation.on(chest[0], [Outline("a", "結節", tight_mask(chest[1], 2))]).write(tmp_path / "named.seg.nrrd")
    done = export(tmp_path / "out", image, tmp_path / "named.seg.nrrd")
    assert (str(done.seg.PatientName), done.seg.SegmentSequence[0].SegmentLabel) == (name, "結節")
    assert (str(done.sr.PatientName), value_of(done.groups[0], "Nodule name")) == (name, "結節")


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    "changes",
    [
        dict.fromkeys((*TYPE_2, "SliceThickness", "Manufacturer", "SeriesNumber", "InstanceNumber")),
        {"PatientBirthDate": "00000000", "PatientSex": "UNKNOWN", "StudyDate": "ANON", "StudyTime": "XXXXXX"},
        {"FrameOfReferenceUID": None},
        {"StudyInstanceUID": "4fa1b2c3", "SeriesInstanceUID": "1.02.003", "PatientName": "Anonymous"},
    ],
)
def test_anonymised_headers_are_exported(tmp_path, chest, changes):
    image, mask = dicom_case(tmp_path, *chest)
    for path in image.iterdir():
        with edited(path) as tags:
            for keyword, value in changes.items():
                delattr(tags, keyword) if value is None else setattr(tags, keyword, value)
    done = export(tmp_path / "out", image, mask, segments=2)
    assert done.results.failed == 0
    assert done.seg.pixel_array.sum() == np.count_nonzero(chest[1].array_zyx == 2)
    for made in (done.seg, done.sr, done.report):
        assert made.StudyInstanceUID == tags.StudyInstanceUID
        assert all(keyword in made for keyword in TYPE_2)
        assert (made.PatientBirthDate, made.PatientSex) in (("", ""), ("", "O"))


def test_a_series_that_cannot_be_referred_to_keeps_its_other_results(tmp_path, chest, capsys):
    image, mask = dicom_case(tmp_path, *chest, StudyInstanceUID="")
    assert run("analyze", image, mask, "--only", "risk", "--dicom", "-o", tmp_path / "out") == 1
    assert "failed: DICOM export: The CT has no StudyInstanceUID" in capsys.readouterr().out
    assert (tmp_path / "out" / "nodules.csv").exists()
    assert not (tmp_path / "out" / "dicom").exists()
