"""Keeping what was worked out about a nodule from one call to the next, in a process that stays.

A reader who adds or corrects one nodule, in a panel or a notebook, then waits for that one alone. Nodules are
recognised by their whole content, so nothing kept can be out of date.
"""

import pickle
import threading
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, TypeVar

from nodulesuite.core.scan import Scan
from nodulesuite.files import digest
from nodulesuite.imaging.nodule import Nodule

T = TypeVar("T")
# Enough for an undo in a panel, or a return to another scan or module.
SPARE_NODULES = 48

# By content, with the one that was seen last at the end.
_nodules: dict[str, Nodule] = {}
_results: dict[Nodule, dict[str, Any]] = {}
_lock = threading.Lock()


def recognised(scan: Scan, spare: int = SPARE_NODULES) -> Scan:
    """The scan with each nodule that has been seen before as the very object that it was then.

    Besides its own nodules, `spare` others stay in memory.
    """
    with _lock:
        segments = [
            replace(one, nodule=_recognised(one.nodule, one.segment_id)) if one.nodule else one for one in scan.segments
        ]
        for key in list(_nodules)[: -(len(segments) + spare)]:
            del _results[_nodules.pop(key)]
    return replace(scan, segments=segments)


def reused(compute: Callable[[Nodule], T], nodule: Nodule, *depends_on: object) -> T:
    """``compute(nodule)``, which is done only once for a nodule that `recognised` has given. It must not be changed.

    `depends_on` says, in bytes and values that JSON can hold, what is computed and from what else than the nodule.
    """
    if (results := _results.get(nodule)) is None:
        return compute(nodule)
    if (key := digest(*depends_on)) not in results:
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
