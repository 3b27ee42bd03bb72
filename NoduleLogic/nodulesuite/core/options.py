"""Options, each declared once, as a field of a dataclass.

The Python keyword, the command-line flag, the panel's control and the line in the manual all come from that field.
"""

import difflib
import math
import os
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from numbers import Integral, Number
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar

import numpy as np

from nodulesuite.errors import InputError, listed

T = TypeVar("T")
_IN_WORDS = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path",
}
# A panel asks for the options over a hundred times in one Apply.
_type_hints = cache(typing.get_type_hints)


@dataclass(frozen=True, kw_only=True)
class Option:
    """One option. Its `type` is bool, int, float, str or Path, or a tuple of one of them.

    An int is a count, from 1 up, unless the option has `limits`.
    """

    help: str
    metavar: str | tuple[str, ...] | None = None
    choices: tuple[str, ...] = ()
    title: str = ""
    """Its label in a panel. Without one, panels do not offer it."""
    tooltip: str = ""
    unit: str = ""
    initial: float | None = None
    """The number that a panel shows at first, if the default is None."""
    limits: tuple[float, float] | None = None
    command: Literal["train", "study", ""] = ""
    """For a training option that only one of the two commands takes."""
    recorded_as: str = ""
    """Its key in ``run.json``, where that differs from its name."""
    needs_its_module: bool = False
    """Whether it asks for a result, so that giving it without its module is an error."""
    name: str = ""
    type: Any = bool
    default: object = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def length(self) -> int | None:
        """How many values it takes, if that is fixed and more than one."""
        parts = typing.get_args(self.type)
        return len(parts) if parts and ... not in parts else None

    def checked(self, value: object) -> Any:
        """The value in the option's own type. Text is read as the command line reads it."""
        if not (parts := typing.get_args(self.type)):
            return self._single(value, self.type)
        items = several(value)
        if self.length not in (None, len(items)):
            raise InputError(f"{self.flag} is {brief(value)}. Give {self.length} values.")
        return tuple(self._single(item, parts[0]) for item in items)

    def _single(self, value: Any, kind: Any) -> object:
        try:
            found = _converted(value, kind)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{self.flag} is {brief(value)}. Give {_IN_WORDS[kind]}.") from None
        if self.choices and found not in self.choices:
            raise InputError(f"{self.flag} is {brief(value)}. Choose among {listed(list(self.choices), 20)}.")
        if kind is int and not self.limits and found < 1:
            raise InputError(f"{self.flag} is {found}. Give 1 or more.")
        if self.limits and not self.limits[0] <= found <= self.limits[1]:
            raise InputError(f"{self.flag} is {found:g}. Use {self.limits[0]:g} to {self.limits[1]:g}.")
        return found


def _converted(value: Any, kind: Any) -> Any:
    if kind is Path:
        return Path(os.path.expanduser(value))
    is_switch = isinstance(value, bool | np.bool_)
    if kind is bool:
        is_sound = is_switch or (isinstance(value, Integral) and value in (0, 1))
    elif is_switch or isinstance(value, np.timedelta64):
        is_sound = False
    elif kind is str:
        is_sound = isinstance(value, str | Integral)
    else:
        is_sound = math.isfinite(kind(value)) and kind(value) == float(value)
    if not is_sound:
        raise ValueError(value)
    return kind(value)


def brief(value: object) -> str:
    """A wrong value as a message quotes it."""
    return repr(value) if isinstance(value, str | Number) else f"of type {type(value).__name__}"


def several(value: Any) -> tuple[Any, ...]:
    """Several values, given as a list, as text with commas, or as the only one."""
    if isinstance(value, str):
        return tuple(word.strip() for word in value.split(",") if word.strip())
    return one_or_more(value)


def one_or_more(value: Any) -> tuple[Any, ...]:
    """Like `several`, for names and paths, which may have commas in them."""
    is_single = isinstance(value, str | os.PathLike) or not isinstance(value, Iterable)
    return (value,) if is_single else tuple(value)


def option(default: T, help: str, **details: Any) -> T:
    """Declare a field of a dataclass as an option. `details` are further fields of `Option`."""
    return field(default=default, metadata={"option": Option(help=help, **details)})


def options_of(owner: Any) -> list[Option]:
    """The options that a dataclass declares."""
    types = _type_hints(owner)
    return [
        replace(item.metadata["option"], name=item.name, type=_without_none(types[item.name]), default=item.default)
        for item in fields(owner)
        if "option" in item.metadata
    ]


def _without_none(hint: Any) -> Any:
    if isinstance(hint, UnionType):
        return next(part for part in typing.get_args(hint) if part is not NoneType)
    return hint


def checked_options(
    given: Mapping[str, object], declared: Iterable[Option], others: Iterable[str] = ()
) -> dict[str, Any]:
    """Each given value in its option's type. None stands for the default, and is left out.

    `others` are further names that the user may have meant.
    """
    by_name = {one.name: one for one in declared}
    if unknown := [name for name in given if name not in by_name]:
        near = difflib.get_close_matches(unknown[0], [*by_name, *others], 1)
        hint = f"Did you mean '{near[0]}'? " if near else ""
        raise InputError(
            f"There is no option '{unknown[0]}'. {hint}The methods' options are {listed(list(by_name), 20)}."
        )
    return {name: by_name[name].checked(value) for name, value in given.items() if value is not None}
