"""A model's own findings that the reader has declared the same for all nodules of a segmentation, like smoking.

Each segment still holds its own entry, so whatever reads findings needs to know nothing of this.
"""

from typing import Any

from nodulesuite.scene import marks
from nodulesuite.scene.notes import Note
from nodulesuite.scene.reading import get_finding, set_finding

TOPIC = "shared findings"


def shared_names(node: Any) -> list[str]:
    return list(Note(TOPIC, node).get("names", []))


def set_shared(node: Any, name: str, *, is_shared: bool) -> None:
    others = [one for one in shared_names(node) if one != name]
    Note(TOPIC, node).set("names", [*others, name] if is_shared else others)


def values_of(node: Any, name: str) -> list[str]:
    """The different values that the segments have for this finding, without unknown."""
    return sorted({get_finding(segment, name) for segment in marks.segments_of(node).values()} - {""})


def give_to_new_segments(node: Any) -> None:
    """A segment that comes with another value keeps it, and the finding is then no longer shared."""
    for name in shared_names(node):
        values = values_of(node, name)
        if len(values) > 1:
            set_shared(node, name, is_shared=False)
        elif values:
            for segment in marks.segments_of(node).values():
                if not get_finding(segment, name):
                    set_finding(segment, name, values[0])
