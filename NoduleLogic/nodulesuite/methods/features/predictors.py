"""What a model is told of a nodule, and how training taught it to turn each value into numbers."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from nodulesuite.files import JsonObject
from nodulesuite.imaging.findings import FIELDS, UNKNOWN_WORDS, Field, plain_words
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.own_findings import VAGUE, field_of

LOG_VOLUME = "log2_volume_mm3"
# The measurements that can be clinical predictors, with their titles.
MEASUREMENTS = {
    "volume_mm3": "Volume (mm³)",
    LOG_VOLUME: "Log2 of volume (mm³)",
    "long_axis_mm": "Long axis (mm)",
    "short_axis_mm": "Short axis (mm)",
    "mean_diameter_mm": "Mean diameter (mm)",
    "diameter_3d_mm": "3D diameter (mm)",
    "mean_hu": "Mean attenuation (HU)",
    "median_hu": "Median attenuation (HU)",
    "inner_hu": "Inner attenuation (HU)",
    "nodule_type": "Nodule type",
    "solid_fraction": "Solid fraction",
    "solid_diameter_mm": "Solid diameter (mm)",
    "solid_mean_diameter_mm": "Solid mean diameter (mm)",
    "solid_volume_mm3": "Solid volume (mm³)",
    "consolidation_ratio": "Consolidation ratio",
    "calcified_fraction": "Calcified fraction",
    "fat_fraction": "Fat fraction",
    "cavity_fraction": "Cavity fraction",
    "slice_mm": "Slice thickness (mm)",
}
# How far beyond the training range a value may lie, in widths of that range. What we compute ourselves cannot be in
# another unit, and has long tails.
TYPED_ALLOWANCE, COMPUTED_ALLOWANCE = 0.5, 3.0
# A size in cm lies only a little below sizes in mm, so a typed size must also reach this share of the least.
LEAST_RATIO = 0.75
_SIZE = re.compile(
    r"(?<![a-z/])[mc]m(?![a-z/])|size|diamet|axis|length|größe|durchmesser|taille|径|大小", re.IGNORECASE
)
# A category that says that something is absent is the natural one to compare the others with.
_ABSENT = re.compile(
    r"(no|never|none|absent|negative|nie|nein|keine?|jamais|nunca)( .*)?|non ?smoker|[无否]|从[不未].*"
)
GRID_STEPS = 17

# By predictor, one number for each nodule: see `Predictor.number`.
Values = Mapping[str, Array]


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """A ``finding`` is given by the user under `name`; a ``measurement`` or a radiomics ``feature`` is computed."""

    name: str
    title: str
    source: Literal["finding", "measurement", "feature"]
    choices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The categories of a sheet's own column, each with its other spellings. The usual findings have theirs."""
    unit: str = ""
    """What may follow a number in a cell."""

    @cached_property
    def as_finding(self) -> Field:
        if self.name in FIELDS:
            return FIELDS[self.name]
        own = field_of(self.name, list(self.choices))
        return replace(own, title=self.title, choices=self.choices, units=re.escape(self.unit.casefold()))

    @cached_property
    def categories(self) -> list[str]:
        """Empty for a number."""
        return list(self.as_finding.choices)

    def number(self, given: object) -> float:
        """The value itself, or the position of its category; NaN if it is unknown."""
        value = self.as_finding.parse("" if given is None else str(given))
        # A heading may have a code for unknown.
        if value is None or (isinstance(value, str) and plain_words(value) in UNKNOWN_WORDS):
            return math.nan
        return float(self.categories.index(value)) if isinstance(value, str) else value

    def text(self, number: float) -> str:
        if math.isnan(number):
            return "unknown"
        return self.categories[int(number)] if self.categories else f"{number:zg}"


@dataclass(frozen=True, kw_only=True)
class Coding:
    """A predictor as the training nodules showed it."""

    predictor: Predictor
    usual: float | str
    """The median, or the commonest category. It stands for a missing value."""
    seen: tuple[str, ...] = ()
    """The categories that occurred. The first is the reference, and each other has a term."""
    low: float = 0.0
    high: float = 0.0
    """The range of a number."""

    @classmethod
    def fit(cls, predictor: Predictor, column: Array, reference: str = "") -> "Coding":
        """`reference` is the category that the user named as such, if any."""
        known = column[~np.isnan(column)]
        if not predictor.categories:
            known = known if known.size else np.zeros(1)
            low, high = float(known.min()), float(known.max())
            return cls(predictor=predictor, usual=float(np.median(known)), low=low, high=high)
        counts = np.bincount(known.astype(int), minlength=len(predictor.categories))
        usual = predictor.categories[int(counts.argmax())]
        seen = [name for name, count in zip(predictor.categories, counts, strict=True) if count]
        if reference not in seen:
            absent = [name for name in seen if _ABSENT.fullmatch(plain_words(name))]
            coded = seen if any(predictor.choices.values()) else []
            reference = next(iter([*absent, *coded]), usual)
        return cls(predictor=predictor, usual=usual, seen=(reference, *(one for one in seen if one != reference)))

    @classmethod
    def from_json(cls, fields: JsonObject) -> "Coding":
        choices = {name: tuple(spellings) for name, spellings in fields["predictor"]["choices"].items()}
        predictor = replace(Predictor(**fields["predictor"]), choices=choices)
        coding = replace(cls(**fields), predictor=predictor, seen=tuple(fields["seen"]))
        if predictor.categories:
            is_sound = coding.usual in coding.seen and set(coding.seen) <= set(predictor.categories)
        else:
            is_sound = not coding.seen and coding.low <= float(coding.usual) <= coding.high
        if not is_sound:
            raise ValueError(f"the values of '{predictor.name}' do not fit each other")
        if predictor.source == "measurement" and predictor.name not in MEASUREMENTS:
            raise ValueError(f"'{predictor.name}' is not a measurement")
        return coding

    def to_json(self) -> JsonObject:
        return asdict(self)

    @property
    def term_titles(self) -> list[str]:
        title = self.predictor.title
        return [f"{title}: {category}" for category in self.seen[1:]] if self.seen else [title]

    def terms(self, column: Array) -> Array:
        """Nodules x terms. A value that is missing, or a category that was not seen, takes the usual one."""
        if not self.seen:
            return np.asarray(np.where(np.isnan(column), self.usual, column)[:, None], float)
        filled = np.array([self._likeliest(number) for number in column], object)
        return np.asarray(filled[:, None] == np.array(self.seen[1:], object), float)

    def possible(self, number: float) -> list[float]:
        """The values that a nodule may have, as far as training saw them. For an unknown number, a grid."""
        if self.seen:
            return [float(self.predictor.categories.index(category)) for category in self._meant(number)]
        return np.linspace(self.low, self.high, GRID_STEPS).tolist() if math.isnan(number) else [number]

    def is_unknown(self, number: float) -> bool:
        return math.isnan(number) or len(self.possible(number)) > 1

    def fault(self, number: float) -> str:
        """Why the model cannot speak about this value, as a reason for `Verdict`; empty if it can."""
        title, low, high = self.predictor.title, *self.limits
        if self.seen:
            return "" if self._meant(number) else f"{title} '{self.predictor.text(number)}' was not seen in training"
        if number < low or number > high:
            return f"{title} is far outside its training range of {self.low:.3g} to {self.high:.3g}"
        return ""

    @property
    def limits(self) -> tuple[float, float]:
        """The numbers that the model accepts."""
        if self.predictor.source != "finding":
            reach = COMPUTED_ALLOWANCE * (self.high - self.low)
            return self.low - reach, self.high + reach
        reach = TYPED_ALLOWANCE * (self.high - self.low)
        if self.low <= 0:
            floor = 0.0 if self.low == 0 else -math.inf
        elif _SIZE.search(self.predictor.title):
            floor = self.low * LEAST_RATIO
        else:
            # The same allowance on a logarithmic scale, as suits a skewed laboratory value.
            floor = self.low * (self.low / self.high) ** TYPED_ALLOWANCE
        return max(self.low - reach, floor), self.high + reach

    def _meant(self, number: float) -> list[str]:
        """The categories of training that a value stands for: RUL may be its "upper", and "upper" its RUL or LUL."""
        if math.isnan(number):
            return list(self.seen)
        given = self.predictor.text(number)
        if given in self.seen:
            return [given]
        return [one for one in self.seen if one in VAGUE.get(given, ()) or given in VAGUE.get(one, ())]

    def _likeliest(self, number: float) -> float | str:
        meant = self._meant(number)
        return self.usual if self.usual in meant or not meant else meant[0]
