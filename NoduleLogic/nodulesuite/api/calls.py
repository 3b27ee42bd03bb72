"""What every public function does round its own work."""

import errno
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ParamSpec, Protocol, TypeVar

from nodulesuite.core.options import Option, brief
from nodulesuite.errors import InputError, NoduleSuiteError, StorageError
from nodulesuite.logs import collected_warnings
from nodulesuite.optional import require

# Libraries that fail to write often give no error number.
REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, None), "Free some space"),
    errno.EFBIG: "Raise the limit on the size of files, or choose another disk for the output",
}


class _HasWarnings(Protocol):
    warnings: list[str]


Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned", bound=_HasWarnings)


def public(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Check the packages and arguments, raise only our own errors, and return warnings in place of printing them."""
    parameters = inspect.signature(function).parameters

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        require("core", f"'{function.__name__}'")
        with collected_warnings() as warnings, storage_errors():
            results = function(*arguments, **_checked(keywords, parameters))
        results.warnings = [warning.text for warning in warnings]
        return results

    return call


def _checked(keywords: Mapping[str, object], parameters: Mapping[str, inspect.Parameter]) -> dict[str, Any]:
    """None stands for the default. Switches and text are checked, since the text "False" would count as true."""
    checked = {}
    for name, value in keywords.items():
        if (parameter := parameters.get(name)) is None:
            checked[name] = value
        elif value is None and parameter.default is not parameter.empty:
            continue
        elif parameter.annotation in (bool, str):
            checked[name] = Option(name=name, type=parameter.annotation, help="").checked(value)
        elif name == "progress" and not callable(value):
            raise InputError(f"progress is {brief(value)}. Give a function of a stage, the steps done and all steps.")
        else:
            checked[name] = value
    return checked


@contextmanager
def storage_errors() -> Iterator[None]:
    try:
        yield
    except NoduleSuiteError:
        raise
    except OSError as error:
        remedy = REMEDIES.get(error.errno, "Check the path and its permissions")
        raise StorageError(f"{error}. {remedy}, then run the same command again; finished work is kept.") from error
