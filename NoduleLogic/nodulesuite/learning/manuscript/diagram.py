"""A flow diagram as SVG: boxes of text, which any drawing program can edit."""

import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from nodulesuite.cohorts.forecast import counted
from nodulesuite.cohorts.tables import fit_for_xml
from nodulesuite.learning.manuscript.flow import Exclusion, Flow, Tally, set_title

# All are in pixels. A letter of the font is on average narrower than `LETTER`.
FONT, LETTER, LINE, PADDING, GAP = 12, 6.6, 16, 10, 28
MAIN_WIDTH, SIDE_WIDTH, SET_WIDTH = 250, 440, 200
ARROW = 7


@dataclass(frozen=True)
class Box:
    """`middle` is the x of its centre. Its text is centred, unless it is a list."""

    middle: float
    top: float
    width: float
    title: str
    lines: Sequence[str]
    is_list: bool = False

    @property
    def rows(self) -> list[tuple[str, bool]]:
        """Each line after wrapping, and whether it is of the title."""
        texts = [(self.title, True), *((line, False) for line in self.lines)]
        return [(row, is_title) for text, is_title in texts for row in self._wrapped(text, is_title)]

    @property
    def bottom(self) -> float:
        return self.top + 2 * PADDING + LINE * len(self.rows)

    def _wrapped(self, text: str, is_bold: bool) -> list[str]:
        is_wide = any(unicodedata.east_asian_width(letter) in "WF" for letter in text)
        letter = FONT if is_wide else LETTER * 1.1 if is_bold else LETTER
        indent = "\u2003" if self.is_list and not is_bold else ""
        return textwrap.wrap(fit_for_xml(text), int((self.width - 2 * PADDING) / letter), subsequent_indent=indent)


def flow_diagram(flow: Flow, uses: Mapping[str, str]) -> str:
    """`uses` says in a few words what each set was used for."""
    row_width = len(flow.sets) * (SET_WIDTH + GAP) - GAP
    middle = PADDING + max(MAIN_WIDTH, row_width) / 2
    given = Box(middle, PADDING, MAIN_WIDTH, f"Cohort file: {counted(flow.rows, 'row')}", [_size(flow.given)])
    boxes, arrows, top = [given], [], given.bottom + GAP
    if flow.left_out:
        side = _exclusions(flow, middle + MAIN_WIDTH / 2 + SIDE_WIDTH / 2 - GAP, given.bottom + GAP / 2)
        level, top = (side.top + side.bottom) / 2, side.bottom + GAP / 2
        boxes.append(side)
        arrows.append([(middle, level), (side.middle - SIDE_WIDTH / 2, level)])
    sets = {name: [*_lines(tally), *filter(None, [uses.get(name)])] for name, tally in flow.sets.items()}
    title = "Analysed" if flow.left_out else "Analysed, with none left out"
    lines = next(iter(sets.values())) if len(sets) == 1 else _lines(flow.analysed)
    analysed = Box(middle, top, MAIN_WIDTH, title, lines)
    boxes.append(analysed)
    arrows.append([(middle, given.bottom), (middle, top)])
    if len(sets) > 1:
        fork, top = analysed.bottom + GAP / 2, analysed.bottom + 1.5 * GAP
        for count, (name, lines) in enumerate(sets.items()):
            across = PADDING + SET_WIDTH / 2 + count * (SET_WIDTH + GAP)
            boxes.append(Box(across, top, SET_WIDTH, set_title(name), lines))
            arrows.append([(middle, analysed.bottom), (middle, fork), (across, fork), (across, top)])
    return _drawn(boxes, arrows)


def _size(tally: Tally) -> str:
    return f"{counted(tally.nodules, 'nodule')} of {counted(tally.patients, 'patient')}"


def _lines(tally: Tally) -> list[str]:
    return [_size(tally), *(f"{count} labelled '{name}'" for name, count in tally.classes.items())]


def _exclusions(flow: Flow, middle: float, top: float) -> Box:
    def unbroken(part: Exclusion) -> str:
        return f"{counted(part.nodules, 'nodule')} ({counted(part.patients_lost, 'patient')} lost)".replace(" ", "\xa0")

    title, *lines = (f"{why}: {unbroken(part)}" for why, part in [("Left out", flow.excluded), *flow.left_out.items()])
    return Box(middle, top, SIDE_WIDTH, title, [f"\u2022 {line}" for line in lines], is_list=True)


def _drawn(boxes: Sequence[Box], arrows: Sequence[Sequence[tuple[float, float]]]) -> str:
    width = max(box.middle + box.width / 2 for box in boxes) + PADDING
    height = max(box.bottom for box in boxes) + PADDING
    svg = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width:g} {height:g}")
    svg.attrib |= {"width": f"{width:g}", "height": f"{height:g}"}
    svg.attrib |= {"font-family": "Arial, Helvetica, sans-serif", "font-size": str(FONT)}

    def add(tag: str, **attributes: object) -> ElementTree.Element:
        return ElementTree.SubElement(svg, tag, {key.replace("_", "-"): str(one) for key, one in attributes.items()})

    def points(corners: Sequence[tuple[float, float]]) -> str:
        return " ".join(f"{x:g},{y:g}" for x, y in corners)

    for corners in arrows:
        (_, before), (x, y), half = corners[-2], corners[-1], ARROW / 2
        back = [(x - ARROW, y - half), (x - ARROW, y + half)]
        if before < y:
            back = [(x - half, y - ARROW), (x + half, y - ARROW)]
        add("polyline", points=points(corners), fill="none", stroke="black")
        add("polygon", points=points([(x, y), *back]))
    for box in boxes:
        left = box.middle - box.width / 2
        add("rect", x=left, y=box.top, width=box.width, height=box.bottom - box.top, fill="white", stroke="black")
        x, anchor = (left + PADDING, "start") if box.is_list else (box.middle, "middle")
        for count, (row, is_title) in enumerate(box.rows):
            y, weight = box.top + PADDING + FONT + count * LINE, "bold" if is_title else "normal"
            add("text", x=x, y=y, text_anchor=anchor, font_weight=weight).text = row
    return ElementTree.tostring(svg, encoding="unicode")
