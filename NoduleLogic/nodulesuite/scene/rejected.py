"""Entries that could not be understood. Each stays with its CT or segment, as typed, until the reader mends it."""

import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import parse_qsl, urlencode

from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import Field
from nodulesuite.scene import marks, ownership
from nodulesuite.scene.choices import ScanChoices
from nodulesuite.scene.reading import get_finding, get_tag, set_finding, set_tag

REJECTED = "NoduleSuiteRejected"
# A comma that may mark decimals or thousands.
AMBIGUOUS_NUMBER = re.compile(r"\s*(-?[1-9]\d{0,2}),(\d{3})(?!\d)")


def rejected_entries(holder: Any) -> dict[str, str]:
    """The rejected text of each finding, by name. `holder` is a volume node or a segment."""
    return dict(parse_qsl(get_tag(holder, REJECTED)))


def enter_finding(holder: Any, field: Field, text: str) -> None:
    """What was typed replaces the old value even if it is rejected, so that nothing goes on using that."""
    before = rejected_entries(holder)
    rejected = {name: typed for name, typed in before.items() if name != field.name}
    try:
        value = _parse(field, text)
    except InputError:
        value, rejected[field.name] = None, text
    set_finding(holder, field.name, "" if value is None else str(value))
    if rejected != before:
        set_tag(holder, REJECTED, urlencode(rejected))


def entry_of(holder: Any, name: str) -> str:
    """The finding's value, or else the text that was rejected."""
    return rejected_entries(holder).get(name) or get_finding(holder, name)


def complaint_about(holder: Any, field: Field) -> str:
    """Why the entry was rejected; empty if it was not."""
    try:
        _parse(field, rejected_entries(holder).get(field.name, ""))
    except InputError as error:
        return str(error)
    return ""


def complaints(scene: Any, fields: Collection[Field]) -> list[str]:
    """A line for each rejected entry of these fields, on any CT of the scene."""
    lines = []
    for place, holder in _holders(scene):
        rejected = rejected_entries(holder)
        reasons = [complaint_about(holder, field) for field in fields if field.name in rejected]
        lines += [f"{place}: {reason}" for reason in reasons if reason]
    return lines


def _parse(field: Field, text: str) -> str | float | None:
    """A number that could as well be a thousand times larger is refused."""
    value = field.parse(text)
    if field.limits and (parts := AMBIGUOUS_NUMBER.match(text)):
        thousands = parts[1] + parts[2]
        if field.limits[0] <= float(thousands) <= field.limits[1]:
            raise InputError(f"{field.title} is '{text}'. Write {thousands} or {parts[1]}.{parts[2]}.")
    return value


def _holders(scene: Any) -> Iterator[tuple[str, Any]]:
    for scan in ownership.scans_in(scene):
        yield f"CT '{scan.GetName()}'", scan
        for segment in marks.segments_of(ScanChoices(scan).segmentation).values():
            yield f"CT '{scan.GetName()}', {segment.GetName()}", segment
