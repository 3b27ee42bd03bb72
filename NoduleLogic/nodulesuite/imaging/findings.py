"""What the reader knows about a nodule and its scan. An unknown finding is absent from the mapping."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from nodulesuite.errors import InputError

Findings = dict[str, str | float]

# Chinese and Japanese keyboards type wide forms of ASCII's characters.
_FULL_WIDTH = {0xFEE0 + code: code for code in range(0x21, 0x7F)}
UNKNOWN_WORDS = {"", "unknown", "?", "na", "n a", "nan", "#n a", "null", "unbekannt", "inconnu", "未知", "不详"}
YES_NO = {
    "yes": ("y", "1", "1.0", "1,0", "true", "t", "present", "positive", "wahr", "vrai", "ja", "oui", "是", "有"),
    "no": ("n", "0", "0.0", "0,0", "false", "f", "absent", "negative", "falsch", "faux", "nein", "non", "否", "无"),
}


@dataclass(frozen=True)
class Field:
    """One kind of finding: one of `choices` (value -> other spellings), a number within `limits`, or any text."""

    name: str
    title: str
    choices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    limits: tuple[float, float] | None = None
    of_scan: bool = False
    units: str = "mm|y|yo|y/o|yrs?|years?( old)?"
    """A pattern for what may follow its number."""

    def parse(self, text: str) -> str | float | None:
        word = plain_words(text)
        if word in UNKNOWN_WORDS:
            return None
        if self.limits:
            number = parse_number(re.sub(rf"({self.units})$", "", text.strip().casefold()))
            if number is None or not self.limits[0] <= number <= self.limits[1]:
                span = f" from {self.limits[0]:g} to {self.limits[1]:g}" if math.isfinite(self.limits[0]) else ""
                raise InputError(f"{self._called} is '{text}'. Give a number{span}, or leave it blank.")
            return number
        if not self.choices:
            return " ".join(text.split())
        if not text.strip().startswith("-"):
            if value := self._choice(word) or self._choice(word.removesuffix(".")):
                return value
            # As in "Right upper lobe (RUL)".
            both = re.fullmatch(r"(.+?) ?\((.+)\)", word)
            if both and (value := self._choice(both[1])) and value == self._choice(both[2]):
                return value
        if parse_number(text) is not None and self.name in ("sex", "nodule_type", "lobe"):
            first, second, *_ = self.choices
            raise InputError(
                f"{self.name} is '{text}', a code that differs between sheets. Use {', '.join(self.choices)}, or give "
                f"your codes in the heading, in the form '{self.name} (1={first}, 2={second})'."
            )
        grades = " A column of grades needs another heading." if self.choices is YES_NO and self.name in FIELDS else ""
        raise InputError(f"{self._called} is '{text}'. Use {', '.join(self.choices)} or unknown.{grades}")

    @property
    def _called(self) -> str:
        """A user knows a column of their own, such as ``CEA (ng/mL)``, by its heading and not by its key."""
        return self.name if self.name.isidentifier() else self.title

    def _choice(self, word: str) -> str | None:
        spelled = (value for value, others in self.choices.items() if word == plain_words(value) or word in others)
        return next(spelled, None)


def _phrases(*parts: tuple[str, ...]) -> tuple[str, ...]:
    """Every phrase that takes one of the words of each part, in turn."""
    return tuple(" ".join(filter(None, words)) for words in itertools.product(*parts))


def _lobe(side: str, *levels: str) -> tuple[str, ...]:
    sides, lobe = (side, side[0], f"{side[0]}t"), ("", "lobe")
    return _phrases(sides, levels, lobe) + _phrases(levels, (side,), lobe) + _phrases(levels, ("lobe",), (side,))


_NOUNS = ("", "nodule", "opacity", "lesion", "density")
_GROUND_GLASS = ("ground glass", "groundglass", "gg", "ggo", "ggn")
_PART_SOLID = ("part solid", "partsolid", "partly solid", "partially solid", "semi solid", "semisolid", "mixed")
_TYPES = {
    "solid": ("sn", *_phrases(("", "pure"), ("solid",), _NOUNS)),
    "part-solid": ("psn", "mggn", "mggo", "m ggn", "m ggo", *_phrases(_PART_SOLID, ("", *_GROUND_GLASS), _NOUNS)),
    "ground-glass": (
        *("pggn", "pggo", "p ggn", "p ggo", "nsn"),
        *_phrases(("", "pure"), (*_GROUND_GLASS, "non solid", "nonsolid"), _NOUNS),
    ),
    "subsolid": ("ssn", *_phrases(("subsolid", "sub solid"), _NOUNS)),
}
_LOBES = {
    "RUL": _lobe("right", "upper", "superior"),
    "RML": ("middle", "middle lobe", *_lobe("right", "middle", "mid")),
    "RLL": _lobe("right", "lower", "inferior"),
    "LUL": ("lingula", "left lingula", "lingular", *_lobe("left", "upper", "superior")),
    "LLL": _lobe("left", "lower", "inferior"),
    "upper": ("upper lobe",),
    "lower": ("lower lobe",),
}
_NONE = ("no", "nil", "none of these")
_FEATURES = {
    "none": _NONE,
    "suspicious": ("4x", "suspicious feature", "suspicious features"),
    "juxtapleural": ("perifissural", "pfn", "intrapulmonary lymph node"),
    "benign calcification": _phrases(("complete", "central", "popcorn", "concentric", "laminated"), ("calcification",)),
    "fat": ("fat containing",),
    "subsegmental airway": ("subsegmental airway nodule",),
    "segmental airway": _phrases(("segmental", "proximal"), ("airway",), ("", "nodule")),
    "secretions": ("airway secretions",),
    "thick-walled cyst": (),
    "multilocular cyst": (),
    "proven benign": (),
}
_CHANGES = {
    "baseline": ("first scan",),
    "new": (),
    "stable": ("unchanged", "smaller", "shrinking", "decreased"),
    "growing": (),
    "slowly growing": ("slow growing",),
    "solid part growing": ("new solid part", "wall growing"),
    "cystic part growing": (),
}
_CONTEXTS = {
    "none": _NONE,
    "priors awaited": (),
    "lungs incomplete": (),
    "infection": (),
    "significant other finding": ("s",),
    "known cancer": (),
    "immunosuppressed": ("immunocompromised",),
}
_CATEGORIES = {**{one: (f"{one}.0", f"{one},0") for one in "123"}, "4A": (), "4B": (), "4X": ()}
# A column with a finding's very name must hold its values. So the guidelines' findings have names that a sheet does not
# use for anything else, as it well may "calcification", "risk" or "prior Lung-RADS".
FIELDS = {
    one.name: one
    for one in (
        Field("nodule_type", "Type", _TYPES),
        Field("spiculation", "Spiculation", YES_NO),
        Field("pleural_indentation", "Indentation", YES_NO),
        Field("lobe", "Lobe", _LOBES),
        Field("guideline_feature", "Special feature", _FEATURES),
        Field("reader_solid_mm", "Solid part, mm", limits=(0, 100), units="mm"),
        Field("reader_change", "Change", _CHANGES),
        Field("reader_stable_months", "Months stable", limits=(0, 600), units="mo|months?"),
        Field("earlier_nodule_category", "Earlier Lung-RADS", _CATEGORIES),
        Field("contrast", "Contrast", YES_NO, of_scan=True),
        Field("slice_mm", "Slice thickness, mm", limits=(0.05, 20), of_scan=True),
        Field("scanner", "Scanner", of_scan=True),
        Field("age", "Age", limits=(0, 120), of_scan=True),
        Field("sex", "Sex", {"female": ("f", "w", "woman", "女"), "male": ("m", "man", "男")}, of_scan=True),
        Field("family_history", "Lung cancer in family", YES_NO, of_scan=True),
        Field("emphysema", "Emphysema", YES_NO, of_scan=True),
        Field("nodule_count", "Nodules counted", limits=(1, 500), of_scan=True),
        Field("guideline_context", "Special context", _CONTEXTS, of_scan=True),
        Field("guideline_risk", "Fleischner risk", {"low": ("low risk",), "high": ("high risk",)}, of_scan=True),
    )
}

# Findings travel with a segment as tags, in the scene and in .seg.nrrd files.
TAG_PREFIX = "NoduleSuite."
# Findings that a user's own model asks for share this tag, written like the query of a web address.
OTHER_TAG = TAG_PREFIX + "other"


def plain_words(text: str) -> str:
    """Lower case, with any run of spaces, hyphens, slashes or underscores as one space."""
    return re.sub(r"[\s_/\u2010-\u2015-]+", " ", text.translate(_FULL_WIDTH)).strip().casefold()


def parse_number(text: str) -> float | None:
    """A finite number written with a decimal point or comma, else None."""
    try:
        number = float(text.translate(_FULL_WIDTH).replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def parse_findings(cells: Mapping[str, str], fields: Mapping[str, Field] = FIELDS) -> Findings:
    """The findings among named cells of text. All that cannot be understood are reported together."""
    findings: Findings = {}
    problems = []
    for name, one in fields.items():
        try:
            value = one.parse(cells.get(name, ""))
        except InputError as error:
            problems.append(str(error))
        else:
            if value is not None:
                findings[name] = value
    if problems:
        raise InputError(" ".join(problems))
    return findings


def findings_in_tags(tags: Mapping[str, str]) -> Findings:
    """Those that only some model knows stay as text, for that model to read."""
    own = {tag.removeprefix(TAG_PREFIX): text for tag, text in tags.items() if tag.startswith(TAG_PREFIX)}
    return {**dict(parse_qsl(tags.get(OTHER_TAG, ""))), **parse_findings(own)}


def is_of_scan(name: str) -> bool:
    return name in FIELDS and FIELDS[name].of_scan


def scanner_key(name: object) -> str:
    """Names that differ only in case are one scanner."""
    return str(name).casefold()
