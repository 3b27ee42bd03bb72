"""A document as a PDF of A4 pages. The same document gives the same bytes."""

import io
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

from reportlab import platypus, rl_config
from reportlab.lib.pagesizes import A4
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader

from nodulesuite.files import digest
from nodulesuite.reports.document import (
    PAGE_WIDTH_MM,
    RESEARCH_USE,
    Beside,
    Blanks,
    Block,
    Document,
    Figure,
    Figures,
    Heading,
    LineBreak,
    Paragraph,
    Span,
    Swatch,
    Table,
    Text,
    Together,
)
from nodulesuite.reports.pdf_paragraph import Run, Style, TextBlock, colour, width_of
from nodulesuite.reports.pdf_text import BOLD, REGULAR, Typesetter, is_plain

INK, GREY, BLUE, RULE, NOTE = "#1b1f23", "#4a525a", "#0072b2", "#dde1e5", "#fff3d6"
WIDTH, MARGIN, GAP, CELL_GAP = PAGE_WIDTH_MM * mm, 14 * mm, 2 * mm, 7.0
SIZE, SMALL, LARGE = 8.0, 7.0, 10.0
BODY = Style(font=REGULAR, size=SIZE, ink=INK, leading=10)
STRONG = replace(BODY, font=BOLD)
FINE = Style(font=REGULAR, size=SMALL, ink=GREY, leading=8.4)
PARAGRAPHS = {
    "plain": replace(BODY, space_before=2, space_after=2),
    "small": replace(FINE, space_before=2, space_after=2),
    "note": replace(BODY, background=NOTE, padding=2, space_before=5, space_after=5),
}
HEADINGS = {
    1: replace(STRONG, size=15, leading=18),
    2: replace(STRONG, size=11, leading=13, ink=BLUE, space_before=6),
    3: replace(STRONG, size=9, leading=11, space_before=6, space_after=2),
}
NO_BREAK_SPACE, SPACES = "\xa0", re.compile("  +")
# A heading starts the next page if less than this is left under it.
ROOM_FOR_HEADING = 25 * mm
# A word that is wider is broken, rather than taking the room of other columns.
WIDEST_WORD = 28 * mm
MOST_LINES_IN_ROW = 30
UNPADDED = [(f"{side}PADDING", (0, 0), (-1, -1), 0) for side in ("LEFT", "RIGHT", "TOP", "BOTTOM")]
FROM_TOP = [*UNPADDED, ("VALIGN", (0, 0), (-1, -1), "TOP")]
SPELT_OUT = "[U+...] is the Unicode number of a character that this PDF cannot show. The HTML report shows it."
log = logging.getLogger(__name__)


def as_pdf(document: Document, identity: str = "") -> bytes:
    layout, buffer = _Layout(identity), io.BytesIO()
    story = layout.flowables(document.blocks, WIDTH)
    head = layout.text(identity or _shortened(document.subject), FINE)
    head_height = head.wrap(WIDTH, A4[1])[1]
    foot = f"{document.title}, made by NoduleSuite. {RESEARCH_USE}"
    if layout.typesetter.spelt_out:
        log.warning("The PDF cannot show some characters of names on this computer, and gives their Unicode numbers.")

    def decorate(canvas: Any, page: Any) -> None:
        head.drawOn(canvas, MARGIN, A4[1] - 8 * mm - head_height)
        canvas.setFont(REGULAR, SMALL)
        canvas.setFillColor(colour(GREY))
        canvas.drawString(MARGIN, 9 * mm, foot)
        if layout.typesetter.spelt_out:
            canvas.drawString(MARGIN, 6 * mm, SPELT_OUT)
        canvas.drawRightString(MARGIN + WIDTH - 8 * mm, 9 * mm, f"Page {page.page} of")
        canvas.doForm("count")

    height = A4[1] - MARGIN - 10 * mm - head_height
    frame = platypus.Frame(MARGIN, MARGIN, WIDTH, height, 0, 0, 0, 0)
    template = platypus.BaseDocTemplate(
        buffer, pagesize=A4, title=document.title, author="", creator="NoduleSuite", invariant=True
    )
    template.addPageTemplates(platypus.PageTemplate(frames=[frame], onPage=decorate))
    with _binary_streams():
        template.build([*story, _PageCount()])
    return buffer.getvalue()


class _Jpeg:
    """A picture that ReportLab embeds as it is. Given an `ImageReader`, it would decode the picture to name it."""

    def __init__(self, content: bytes) -> None:
        self.content = content

    def __str__(self) -> str:
        return digest(self.content)

    def jpeg_fh(self) -> io.BytesIO:
        return io.BytesIO(self.content)


class _Picture(platypus.Flowable):
    def __init__(self, figure: Figure) -> None:
        super().__init__()
        reader = ImageReader(io.BytesIO(figure.image))
        self.image = _Jpeg(figure.image) if figure.media_type == "image/jpeg" else reader
        across, down = reader.getSize()
        self.width, self.height = figure.width_mm * mm, figure.width_mm * mm * down / across
        self.hAlign = "CENTER"

    def draw(self) -> None:
        self.canv.drawImage(self.image, 0, 0, self.width, self.height, mask="auto")


class _PageCount(platypus.Flowable):
    """At the end of the last page, this fills in the form by which every page shows how many there are."""

    _ZEROSIZE = True

    def wrap(self, width: float, height: float) -> tuple[float, float]:
        return 0, 0

    def drawOn(self, canvas: Any, *place: float, **options: object) -> None:
        count = str(canvas.getPageNumber())
        canvas.beginForm("count")
        canvas.setFont(REGULAR, SMALL)
        canvas.setFillColor(colour(GREY))
        canvas.drawString(MARGIN + WIDTH - 7.3 * mm, 9 * mm, count)
        canvas.endForm()


@contextmanager
def _binary_streams() -> Iterator[None]:
    """By default ReportLab turns every picture into ASCII, which takes longer than all the rest."""
    before, rl_config.useA85 = rl_config.useA85, 0
    try:
        yield
    finally:
        rl_config.useA85 = before


def _shortened(text: str) -> str:
    return text if len(text) <= 300 else f"{text[:300]}..."


class _Layout:
    def __init__(self, identity: str) -> None:
        self.identity, self.typesetter = identity, Typesetter()

    def flowables(self, blocks: Sequence[Block], width: float) -> list[Any]:
        return [flowable for block in blocks for flowable in self._block(block, width)]

    def text(self, text: Text, style: Style) -> TextBlock:
        lines: list[list[Run]] = [[]]
        for part in (text,) if isinstance(text, str) else text:
            match part:
                case str():
                    self._add(lines[-1], part, style.font, style.size, style.ink)
                case Span(words, "bold"):
                    self._add(lines[-1], words, BOLD, style.size, style.ink)
                case Span(words, "large"):
                    self._add(lines[-1], words, BOLD, LARGE, style.ink)
                case Span(words):
                    self._add(lines[-1], words, REGULAR, SMALL, GREY)
                case Swatch():
                    space = Run(NO_BREAK_SPACE, style.font, style.size, style.ink)
                    lines[-1] += [space._replace(text=3 * NO_BREAK_SPACE, background=part.hex), space]
                case LineBreak():
                    lines.append([])
        return TextBlock([line or [Run("", style.font, style.size, style.ink)] for line in lines], style)

    def _add(self, line: list[Run], words: str, helvetica: str, size: float, ink: str) -> None:
        """As in a browser, spaces in a row count as one, and those that start a line as none."""
        for piece, font in self.typesetter.pieces(words, helvetica):
            piece = SPACES.sub(" ", piece if line and not line[-1].text.endswith(" ") else piece.lstrip(" "))
            if piece:
                line.append(Run(piece, font, size, ink))

    def _block(self, block: Block, width: float) -> list[Any]:
        match block:
            case Heading():
                room = platypus.PageBreak() if block.starts_page else platypus.CondPageBreak(ROOM_FOR_HEADING)
                return [room, self.text(block.text, HEADINGS[block.level])]
            case Paragraph():
                return [self.text(block.text, PARAGRAPHS[block.style])]
            case Table():
                return self._table(block, width)
            case Figures():
                return self._figures(block.figures, width)
            case Blanks():
                return [self._blanks(block, width)]
            case Beside():
                widths = [block.left_width_mm * mm, width - block.left_width_mm * mm]
                cells = [self.flowables(block.left, widths[0]), self.flowables(block.right, widths[1])]
                return [platypus.Table([cells], widths, style=FROM_TOP, splitInRow=1)]
            case Together():
                inner = self.flowables(block.blocks, width)
                return [platypus.KeepTogether([one for one in inner if not isinstance(one, platypus.CondPageBreak)])]

    def _table(self, table: Table, width: float) -> list[Any]:
        rows = [table.header, *table.rows] if table.header else table.rows
        widths = _column_widths(rows, width)
        cells = [
            [
                self.text(text, BODY if (row if table.header else column) else STRONG)
                for column, text in enumerate(texts)
            ]
            for row, texts in enumerate(rows)
        ]
        everywhere = (0, 0), (-1, -1)
        style = [
            *FROM_TOP,
            ("RIGHTPADDING", *everywhere, CELL_GAP),
            ("TOPPADDING", *everywhere, 1),
            ("BOTTOMPADDING", *everywhere, 2.5),
            ("LINEBELOW", *everywhere, 0.5, colour(RULE)),
        ]
        # A row is kept whole unless it may not fit a page. ReportLab misplaces repeated headers if it splits rows.
        tallest = max(
            sum(map(_width, _lines(text))) / room for row in rows for text, room in zip(row, widths, strict=True)
        )
        breaks = {"splitInRow": 1} if tallest > MOST_LINES_IN_ROW else {"repeatRows": int(bool(table.header))}
        grid = platypus.Table(cells, widths, style=style, hAlign="LEFT", spaceAfter=4, **breaks)
        if not table.caption:
            return [grid]
        caption = self.text((Span(table.caption, "bold"),), PARAGRAPHS["plain"])
        return [platypus.KeepTogether([caption, grid])] if width == WIDTH else [caption, grid]

    def _figures(self, figures: Sequence[Figure], width: float) -> list[Any]:
        rows: list[list[Figure]] = [[]]
        for figure in figures:
            if rows[-1] and sum(map(_room_for, [*rows[-1], figure])) > width + 1:
                rows.append([])
            rows[-1].append(figure)
        style = [*FROM_TOP, ("RIGHTPADDING", (0, 0), (-1, -1), GAP), ("BOTTOMPADDING", (0, 0), (-1, -1), 1)]
        return [
            platypus.Table([list(map(self._figure, row))], list(map(_room_for, row)), style=style, hAlign="LEFT")
            for row in rows
        ]

    def _figure(self, figure: Figure) -> list[Any]:
        return [_Picture(figure), self.text(figure.caption, FINE)]

    def _blanks(self, blanks: Blanks, width: float) -> Any:
        if blanks.of_patient and self.identity:
            return self.text((Span(self.identity, "bold"),), PARAGRAPHS["plain"])
        gap, count = 3 * GAP, len(blanks.labels)
        cells = [text for label in blanks.labels for text in (label, "")][:-1]
        widths = [gap if n % 2 else (width - gap * (count - 1)) / count for n in range(len(cells))]
        style = [*FROM_TOP, ("FONT", (0, 0), (-1, -1), REGULAR, SMALL, 9), ("TEXTCOLOR", (0, 0), (-1, -1), GREY)]
        lines = [("LINEABOVE", (n, 0), (n, 0), 0.5, GREY) for n in range(0, len(cells), 2)]
        return platypus.Table([cells], widths, style=[*style, *lines], spaceBefore=6.5 * mm)


def _room_for(figure: Figure) -> float:
    return float(figure.width_mm * mm + GAP)


def _column_widths(rows: Sequence[Sequence[Text]], room: float) -> list[float]:
    """As a browser does: each column gets its widest word, and shares the rest by how much more it could use."""
    least, most = [], []
    for column in zip(*rows, strict=True):
        lines = {line for text in column for line in _lines(text)}
        words = {word for line in lines for word in line.split()}
        least.append(min(max(map(_width, words), default=0), WIDEST_WORD) + CELL_GAP + 1)
        most.append(max(map(_width, lines)) + CELL_GAP + 1)
    if sum(most) <= room:
        return most
    if sum(least) >= room:
        return [one * room / sum(least) for one in least]
    # The power keeps a column of long sentences from squeezing those of a few words into one word a line.
    wanted = [(wide - narrow) ** 0.7 for narrow, wide in zip(least, most, strict=True)]
    scale = (room - sum(least)) / sum(wanted)
    widths = [min(narrow + scale * share, wide) for narrow, share, wide in zip(least, wanted, most, strict=True)]
    widths[wanted.index(max(wanted))] += room - sum(widths)
    return widths


def _lines(text: Text) -> list[str]:
    lines = [""]
    for part in (text,) if isinstance(text, str) else text:
        if isinstance(part, LineBreak):
            lines.append("")
        else:
            lines[-1] += "MM" if isinstance(part, Swatch) else part if isinstance(part, str) else part.text
    return lines


@lru_cache(maxsize=8192)
def _width(text: str) -> float:
    """In bold, which is the wider. Other fonts' letters are taken to be square."""
    if is_plain(text):
        return width_of(Run(text, BOLD, SIZE, INK))
    return sum(_width(letter) if is_plain(letter) else SIZE for letter in text)
