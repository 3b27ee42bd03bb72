"""The text of a fault as it goes into results, which hold no name of the user's files or folders."""

import logging
import re
from pathlib import Path

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.reading import files_of

# A file with such a name identifies nobody, and replacing it would garble the message's own words.
HARMLESS_NAME = re.compile(r"\d{1,3}|.|ct|dicom|seg|rtstruct|(image|mask|scan|slice|segmentation|file)s?|series", re.I)
log = logging.getLogger(__name__)


def reading_fault(error: InputError | OSError, image: Path, mask: Path | None) -> str:
    """Why a scan's files cannot be read. The terminal gets the whole message, with its names."""
    log.warning("%s: %s", image, error)
    if isinstance(error, OSError):
        return f"The image or the mask cannot be opened ({error.strerror}). Check the files and their permissions."
    text = str(error)
    for role, path in (("image", image), ("mask", mask)):
        text = _without_names(text, role, path) if path else text
    if error.__cause__:
        # A library's own reason quotes header values, and parts of paths.
        text = re.sub(r" \(.*\)(?=\. )", "", text, flags=re.DOTALL)
    return text[:1].upper() + text[1:]


def unexpected_fault(error: Exception) -> str:
    """An error that we did not foresee can quote anything, so only the terminal gets its text."""
    log.error("Unexpected error", exc_info=error)
    return f"Unexpected {type(error).__name__}. Please report this with the command's log, and the case if you can."


def _without_names(text: str, role: str, path: Path) -> str:
    try:
        files = files_of(path)
    except (InputError, OSError):
        files = []
    if path.is_dir():
        part = f"one of the {role}'s files"
    else:
        part = "a separate file" if path.name in text else f"the {role}'s data file"
    for file in files:
        # An example that cannot be named is of no use.
        text = re.sub(rf", e\.g\. {re.escape(file.name)}(?=\)|\.$)", "", text)
    names = {file.name: part for file in files} | dict.fromkeys((path.name, str(path)), f"the {role}")
    found = sorted(
        (name for name in names if name in text and not HARMLESS_NAME.fullmatch(name)), key=len, reverse=True
    )
    if not found:
        return text
    return re.sub(rf"(?<![\w.-])({'|'.join(map(re.escape, found))})(?![\w-]|\.\w)", lambda one: names[one[0]], text)
