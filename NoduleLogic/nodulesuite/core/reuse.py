"""Keeping what was worked out about a nodule from one call to the next, in a process that stays.

A reader who adds or corrects one nodule then waits for that one alone. Nodules are recognised by their whole content,
so nothing kept can be out of date.
"""

import pickle
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, TypeVar

from nodulesuite.core.scan import Scan
from nodulesuite.files import digest
from nodulesuite.imaging.nodule import Nodule

T = TypeVar("T")
# Beyond those of the latest scan, this many nodules are kept, for an undo or a return to another scan or module.
SPARE_NODULES = 48

# By content, with the one that was seen last at the end.
_nodules: dict[str, Nodule] = {}
_results: dict[Nodule, dict[str, Any]] = {}


def recognised(scan: Scan) -> Scan:
    """The scan with each nodule that has been seen before as the very object that it was then."""
    segments = [
        replace(one, nodule=_recognised(one.nodule, one.segment_id)) if one.nodule else one for one in scan.segments
    ]
    for key in list(_nodules)[: -(len(segments) + SPARE_NODULES)]:
        del _results[_nodules.pop(key)]
    return replace(scan, segments=segments)


def reused(compute: Callable[[Nodule], T], nodule: Nodule, *depends_on: object) -> T:
    """``compute(nodule)``, which is done only once for a nodule that `recognised` has given. It must not be changed.

    `depends_on` says, in bytes and values that JSON can hold, what is computed and from what else than the nodule.
    """
    if nodule not in _results:
        return compute(nodule)
    results, key = _results[nodule], digest(*depends_on)
    if key not in results:
        results[key] = compute(nodule)
    result: T = results[key]
    return result


def _recognised(nodule: Nodule, segment_id: str) -> Nodule:
    if nodule.scan is not None:
        # A whole scan is too much to keep.
        return nodule
    key = digest(segment_id, *(pickle.dumps(getattr(nodule, field.name)) for field in fields(nodule)))
    _nodules[key] = known = _nodules.pop(key, nodule)
    _results.setdefault(known, {})
    return known
