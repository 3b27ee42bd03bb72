"""What every exported object shares: the patient and study of its source, the product's name, and the encoding."""

import copy
import io
import re
import uuid
from collections.abc import Callable, Collection
from typing import Any

import highdicom
import pydicom
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR, DA, TM

import nodulesuite
from nodulesuite.export.source import SourceSeries
from nodulesuite.imaging.formats.dicom.frames import Frame
from nodulesuite.imaging.formats.dicom.seg_items import PRODUCT

RESEARCH_USE = "For research use only"
UTF_8 = "ISO_IR 192"
# The most that a label or a name holds.
LONG_STRING_BYTES = 64
# These must be present, but may be empty. Anonymisers often remove them.
TYPE_2 = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
COPIED_IF_PRESENT = (
    *("IssuerOfPatientID", "IssuerOfPatientIDQualifiersSequence", "IssuerOfAccessionNumberSequence"),
    *("PatientIdentityRemoved", "DeidentificationMethod", "DeidentificationMethodCodeSequence", "StudyDescription"),
    *("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod"),
    *("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "FrameOfReferenceUID", "PositionReferenceIndicator"),
)
# Each raises ValueError for what an anonymiser may leave in its attribute, such as a date of 00000000.
CHECKS: dict[str, Callable[[str], object]] = {
    "PatientBirthDate": DA,
    "StudyDate": DA,
    "StudyTime": TM,
    "PatientSex": highdicom.PatientSexValues,
}
# Archives hold UIDs that were made with this, so it can never change.
UID_NAMESPACE = uuid.UUID("6f0f1b6e-52f1-4c0b-9d0e-7a4c5b1d8e23")
SURROGATES = re.compile("[\ud800-\udfff]")
CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f]+")


def lasting_uid(*parts: object) -> str:
    """The same UID for the same parts, anywhere and at any time (DICOM PS3.5, B.2). It does not reveal them."""
    return f"2.25.{uuid.uuid5(UID_NAMESPACE, '|'.join(map(str, parts))).int}"


def stand_in(source: SourceSeries) -> pydicom.Dataset:
    """A sound header of one slice, from which highdicom copies the patient and the study.

    Real headers lack attributes that highdicom needs, and hold others that are invalid.
    """
    made = pydicom.Dataset()
    for keyword in (*TYPE_2, *COPIED_IF_PRESENT):
        if source.tags.get(keyword) and _is_valid(keyword, source.text(keyword)):
            made.add(copy.deepcopy(source.tags[keyword]))
        elif keyword in TYPE_2:
            setattr(made, keyword, "")
    # Text is decoded now, while its character set is still the source's.
    made.SpecificCharacterSet = source.tags.get("SpecificCharacterSet")
    made.decode()
    # From 0.28, highdicom refuses some sets that scanners write. `encoded` chooses the one for the files.
    made.SpecificCharacterSet = UTF_8
    made.SOPClassUID, made.Modality = CTImageStorage, "CT"
    if "FrameOfReferenceUID" not in made:
        made.FrameOfReferenceUID = lasting_uid("frame of reference", made.StudyInstanceUID, made.SeriesInstanceUID)
    return made


def _is_valid(keyword: str, text: str) -> bool:
    try:
        CHECKS.get(keyword, str)(text)
    except ValueError:
        return False
    return True


def new_series(number: int, content: str) -> dict[str, Any]:
    """The arguments that highdicom takes for any object. Every export gets new UIDs, whatever it holds."""
    return {
        "series_instance_uid": highdicom.UID(),
        "sop_instance_uid": highdicom.UID(),
        "series_number": number,
        "instance_number": 1,
        "series_description": f"{PRODUCT} {content}, research use only",
        "manufacturer": PRODUCT,
        "manufacturer_model_name": PRODUCT,
        "software_versions": nodulesuite.__version__,
        "transfer_syntax_uid": ExplicitVRLittleEndian,
    }


def reference_to(instance: pydicom.Dataset) -> pydicom.Dataset:
    item = pydicom.Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = instance.SOPClassUID, instance.SOPInstanceUID
    return item


def files_of(source: SourceSeries) -> list[pydicom.Dataset]:
    """The header of each of its files, once."""
    return list({frame.header.path: frame.header.tags for frame in source.slices}.values())


def frame_numbers(frames: list[Frame]) -> list[int] | None:
    """What a reference to these slices of one file must add: None unless that is a multi-frame file."""
    return (
        [frame.index + 1 for frame in frames] if "PerFrameFunctionalGroupsSequence" in frames[0].header.tags else None
    )


def plain_text(text: str, most_bytes: int | None = None) -> str:
    """On one line, and cut short if it must be. Lengths count characters, but many programs count bytes."""
    encoded = CONTROL_CHARACTERS.sub(" ", SURROGATES.sub("\ufffd", text)).strip().encode()
    if most_bytes is None or len(encoded) <= most_bytes:
        return encoded.decode()
    return encoded[: most_bytes - 3].decode(errors="ignore") + "..."


def encoded(instance: pydicom.Dataset, source: SourceSeries) -> bytes:
    """In UTF-8, unless a long name would then pass 64 bytes and the CT's own character set holds all the text."""
    own_set = source.tags.get("SpecificCharacterSet")
    short_texts = _texts_in(instance, ("PN", "LO"))
    if own_set and any(len(text.encode()) > LONG_STRING_BYTES for text in short_texts):
        content = _written(instance, own_set)
        if _texts_in(pydicom.dcmread(io.BytesIO(content))) == _texts_in(instance):
            return content
    return _written(instance, UTF_8)


def _texts_in(instance: pydicom.Dataset, types: Collection[str] = CUSTOMIZABLE_CHARSET_VR) -> list[str]:
    return [str(element.value).strip() for element in instance.iterall() if element.VR in types and element.value]


def _written(instance: pydicom.Dataset, character_set: object) -> bytes:
    instance.SpecificCharacterSet = character_set
    stream = io.BytesIO()
    instance.save_as(stream, enforce_file_format=True)
    return stream.getvalue()
