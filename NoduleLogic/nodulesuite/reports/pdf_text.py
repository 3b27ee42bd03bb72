"""Choosing a font for each character of a PDF.

Helvetica has Western European letters only. Any other character is set in the first font of this computer that has
it, which is then embedded. One that cannot be set is spelt as its Unicode number, so that nothing vanishes.
"""

import itertools
import unicodedata
from functools import cache

from PIL import ImageFont
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFError, TTFont

REGULAR, BOLD = "Helvetica", "Helvetica-Bold"
# The first comes with ReportLab, and has signs such as ≥. The others come with Windows, macOS or Linux.
BUNDLED_FONT = "Vera.ttf"
SYSTEM_FONTS = (
    *("arial.ttf", "Arial.ttf", "LiberationSans-Regular.ttf", "DejaVuSans.ttf", "NotoSans-Regular.ttf"),
    *("Arial Unicode.ttf", "msyh.ttc", "YuGothR.ttc", "msgothic.ttc", "malgun.ttf", "simsun.ttc"),
    *("DroidSansFallbackFull.ttf", "DroidSansFallback.ttf", "wqy-microhei.ttc", "wqy-zenhei.ttc", "NanumGothic.ttf"),
)


class Typesetter:
    """Remembers in `spelt_out` the characters that it could not set."""

    def __init__(self) -> None:
        self.spelt_out: set[str] = set()

    def pieces(self, text: str, helvetica: str) -> list[tuple[str, str]]:
        """The text in pieces, each with its font. `helvetica` is `REGULAR` or `BOLD`; other fonts have no bold."""
        if is_plain(text):
            return [(text, helvetica)]
        pieces = []
        spaced = "".join(" " if one.isspace() else one for one in unicodedata.normalize("NFC", text))
        for font, group in itertools.groupby(spaced, _font_of):
            piece = "".join(group)
            if font is None:
                self.spelt_out.update(piece)
                piece = "".join(f"[U+{ord(one):04X}]" for one in piece)
            pieces.append((piece, font if font and font != REGULAR else helvetica))
        return pieces


def is_plain(text: str) -> bool:
    """Whether Helvetica can set it as it is."""
    return text.isprintable() and (text.isascii() or text.encode("cp1252", "replace").decode("cp1252") == text)


@cache
def _font_of(character: str) -> str | None:
    if is_plain(character):
        return REGULAR
    # Letters are set one by one from left to right, which would misspell scripts that join, combine or run leftwards.
    if unicodedata.bidirectional(character) in ("R", "AL") or unicodedata.category(character)[0] in "MC":
        return None
    fonts = (_load(file) for file in (BUNDLED_FONT, *SYSTEM_FONTS))
    return next((font.fontName for font in fonts if font and font.face.charToGlyph.get(ord(character))), None)


@cache
def _load(file: str) -> TTFont | None:
    """None if it is not installed, or may not be embedded. Pillow knows where each system keeps its fonts."""
    try:
        font = TTFont(f"NoduleSuite-{file}", file if file == BUNDLED_FONT else ImageFont.truetype(file).path)
    except (OSError, TTFError):
        return None
    pdfmetrics.registerFont(font)
    return font
