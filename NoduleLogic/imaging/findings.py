"""What the reader knows about a nodule and its scan. An unknown finding is absent from the mapping."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from NoduleLogic.errors import InputError

Findings = dict[str, str | float]

UNKNOWN_WORDS = {"", "unknown", "?", "na", "n a", "nan", "#n a", "null"}
YES_NO = {
    "yes": ("y", "1", "1.0", "1,0", "true", "t", "present", "positive", "wahr", "vrai", "ja"),
    "no": ("n", "0", "0.0", "0,0", "false", "f", "absent", "negative", "falsch", "faux", "nein"),
}


@dataclass(frozen=True)
class Field:
    """One kind of finding: one of `choices` (value -> other spellings), or with none, a positive number."""

    name: str
    title: str
    choices: Mapping[str, tuple[str, ...]]
    of_scan: bool = False

    def parse(self, text: str) -> str | float | None:
        word = plain_words(text)
        if word in UNKNOWN_WORDS:
            return None
        if not self.choices:
            number = parse_number(text.strip().removesuffix("mm"))
            if number is None or number <= 0:
                raise InputError(f"{self.name} is '{text}'. Give a number above 0, or leave it blank.")
            return number
        for value, spellings in self.choices.items():
            if not text.strip().startswith("-") and (word == plain_words(value) or word in spellings):
                return value
        raise InputError(f"{self.name} is '{text}'. Use {', '.join(self.choices)} or unknown.")


FIELDS = {
    field.name: field
    for field in (
        Field(
            "nodule_type",
            "Type",
            {
                "solid": (),
                "part-solid": ("partsolid", "semi solid", "semisolid", "mixed", "psn", "mggn"),
                "ground-glass": ("groundglass", "non solid", "nonsolid", "pure ground glass", "ggn", "pggn", "ggo"),
                "subsolid": ("sub solid", "ssn"),
            },
        ),
        Field("spiculation", "Spiculation", YES_NO),
        Field("pleural_indentation", "Pleural indentation", YES_NO),
        Field("contrast", "Contrast", YES_NO, of_scan=True),
        Field("slice_mm", "Slice thickness", {}, of_scan=True),
    )
}

# Findings travel with a segment as tags, in the scene and in .seg.nrrd files.
TAG_PREFIX = "NoduleSuite."


def plain_words(text: str) -> str:
    """Lower case, with any run of spaces, hyphens, slashes or underscores as one space."""
    return re.sub(r"[\s_/\u2010-\u2015-]+", " ", text).strip().casefold()


def parse_number(text: str) -> float | None:
    """A finite number written with a decimal point or comma, else None."""
    try:
        number = float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def parse_findings(cells: Mapping[str, str], *, prefix: str = "") -> Findings:
    """The findings among named cells of text. All that cannot be understood are reported together."""
    findings: Findings = {}
    problems = []
    for name, field in FIELDS.items():
        try:
            value = field.parse(cells.get(prefix + name, ""))
        except InputError as error:
            problems.append(str(error))
        else:
            if value is not None:
                findings[name] = value
    if problems:
        raise InputError(" ".join(problems))
    return findings
