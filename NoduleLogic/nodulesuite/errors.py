"""The errors whose text is meant for the user."""


class NoduleSuiteError(Exception):
    """The base of every error that NoduleSuite raises on purpose. Its message names the cause and the remedy."""


class InputError(NoduleSuiteError):
    """Something that the user supplied cannot be used."""


class NotANoduleError(InputError):
    """A segment is sound, but outlines something other than a nodule."""


class SpeckError(InputError):
    """A segment has too few voxels to be measured."""


class UnreadableScanError(InputError):
    """A slice could not be read when it was needed. That is a fault of the whole scan, whichever nodule met it."""


class MissingPackageError(InputError):
    """A step needs a Python package that is not installed. `requirements` is what pip could install for it."""

    def __init__(self, message: str, requirements: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.requirements = requirements


class StorageError(NoduleSuiteError, OSError):
    """A file could not be read or written, as when the disk is full."""


def unexpected(error: BaseException) -> str:
    """What to tell the user about an error that is our fault."""
    return f"Unexpected {type(error).__name__}: {error}. Please report this, with the case if you can share it."


def listed(items: list[str], limit: int = 12) -> str:
    """Join items for a message, cutting a long list short."""
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more
