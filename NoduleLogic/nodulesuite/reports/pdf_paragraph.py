"""Text that is broken into lines, as a flowable of ReportLab.

ReportLab's own paragraph parses markup and measures word by word, which takes longer than all the rest of a report.
Here text is never markup, so nothing in it needs escaping.
"""

import itertools
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

from reportlab.lib.colors import HexColor
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.platypus import Flowable

# A line that has been fitted must fit again, although its letters' widths are then added up from another start.
ROUNDING = 1e-6
# A paragraph leaves at least this many lines at the foot of a page, or none.
FEWEST_LINES = 2
# ReportLab would parse a colour's name anew at each use.
colour = cache(HexColor)


class Run(NamedTuple):
    """Text in one font. Colours are written as ``#rrggbb``."""

    text: str
    font: str
    size: float
    ink: str
    background: str = ""


Line = Sequence[Run]


@dataclass(frozen=True, kw_only=True)
class Style:
    """Lengths are in points. The background reaches `padding` beyond the text."""

    font: str
    size: float
    ink: str
    leading: float
    space_before: float = 0
    space_after: float = 0
    background: str = ""
    padding: float = 0


class TextBlock(Flowable):
    """Each of `given` starts a new line."""

    def __init__(self, given: Sequence[Line], style: Style) -> None:
        super().__init__()
        self.given, self.look = given, style
        self.spaceBefore, self.spaceAfter = style.space_before, style.space_after
        self.lines: list[Line] = []
        self.width = self.height = 0.0

    def wrap(self, width: float, height: float) -> tuple[float, float]:
        """Tables ask for the size of their cells several times."""
        if not self.lines or width != self.width:
            self.lines = [line for runs in self.given for line in broken(runs, width - 2 * self.look.padding)]
            self.width, self.height = width, len(self.lines) * self.look.leading
        return self.width, self.height

    def split(self, width: float, height: float) -> list["TextBlock"]:
        """The lines of the last `wrap` hold, since a table gives this the width of a cell with its padding."""
        if not self.lines:
            self.wrap(width, height)
        fitting = int(height / self.look.leading + ROUNDING)
        if fitting >= len(self.lines):
            return [self]
        if fitting < FEWEST_LINES:
            return []
        parts = [TextBlock(lines, self.look) for lines in (self.lines[:fitting], self.lines[fitting:])]
        for part in parts:
            part.wrap(self.width, height)
        return parts

    def drawOn(self, canvas: Any, x: float, y: float, **alignment: object) -> None:
        """It sets every font and colour that it uses, and so need not save the canvas's state, which is slow."""
        look = self.look
        if look.background:
            _fill(canvas, look.background, x, y - look.padding, self.width, self.height + 2 * look.padding)
        left, baseline = x + look.padding, y + self.height - max(run.size for run in self.lines[0])
        text = canvas.beginText(left, baseline)
        font, ink = None, None
        for number, line in enumerate(self.lines):
            for position, run in enumerate(line):
                if run.background:
                    start, low = left + sum(map(width_of, line[:position])), baseline - number * look.leading
                    _fill(canvas, run.background, start, low - 0.2 * run.size, width_of(run), 1.2 * run.size)
                if (run.font, run.size) != font:
                    font = run.font, run.size
                    text.setFont(*font, look.leading)
                if run.ink != ink:
                    ink = run.ink
                    text.setFillColor(colour(ink))
                (text.textOut if position < len(line) - 1 else text.textLine)(run.text)
        canvas.drawText(text)


def _fill(canvas: Any, background: str, *rectangle: float) -> None:
    canvas.setFillColor(colour(background))
    canvas.rect(*rectangle, stroke=0, fill=1)


def broken(runs: Line, width: float) -> Iterator[Line]:
    """Lines that end at a space, or within a word that is wider than a line. Each has at least one run."""
    text = "".join(run.text for run in runs)
    widths = itertools.chain.from_iterable(map(_letter_widths(run.font, run.size), run.text) for run in runs)
    edges = list(itertools.accumulate(widths, initial=0.0))
    if edges[-1] <= width + ROUNDING:
        yield runs
        return
    start = 0
    while start < len(text):
        end = max(bisect_right(edges, edges[start] + width + ROUNDING) - 1, start + 1)
        if end < len(text) and (space := text.rfind(" ", start + 1, end + 1)) > 0:
            end = space
        yield _part(runs, start, end)
        start = end + text.startswith(" ", end)


def _part(runs: Line, start: int, end: int) -> Line:
    """The letters from `start` up to `end`, counted through all the runs."""
    part, offset = [], 0
    for run in runs:
        if text := run.text[max(start - offset, 0) : max(end - offset, 0)]:
            part.append(Run(text, *run[1:]))
        offset += len(run.text)
    return part


def width_of(run: Run) -> float:
    return sum(map(_letter_widths(run.font, run.size), run.text))


@cache
def _letter_widths(font: str, size: float) -> Callable[[str], float]:
    return cache(partial(stringWidth, fontName=font, fontSize=size))
