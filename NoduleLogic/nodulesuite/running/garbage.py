"""Python's garbage collector, in processes that are wholly ours."""

import gc

NEW_OBJECTS = 20_000


def collect_seldom() -> None:
    """Imports make a great many objects that all stay, and are by default searched for garbage again and again."""
    gc.set_threshold(NEW_OBJECTS)
