"""Breaking text into lines, against ReportLab's own measures."""

import random

import pytest
from reportlab.lib.utils import simpleSplit
from reportlab.pdfbase.pdfmetrics import stringWidth

from nodulesuite.reports.pdf_paragraph import Run, Style, TextBlock, broken

FONTS = ("Helvetica", "Helvetica-Bold")


def words(chance, longest):
    return " ".join("".join(chance.choices("ilMW.é<&", k=chance.randint(1, longest))) for _ in range(40))


@pytest.mark.parametrize("seed", range(5))
def test_lines_end_where_reportlab_ends_them(seed):
    chance = random.Random(seed)
    text, width = words(chance, 8), chance.uniform(70, 400)
    lines = broken([Run(text, FONTS[0], 8, "#000000")], width)
    assert [run.text for (run,) in lines] == simpleSplit(text, FONTS[0], 8, width)


@pytest.mark.parametrize("seed", range(5))
def test_every_letter_keeps_its_font_and_stays_within_the_width_also_over_a_page_break(seed):
    chance = random.Random(seed)
    runs = [Run(words(chance, 30), FONTS[n % 2], 7 + n, "#000000") for n in range(4)]
    width = chance.uniform(30, 200)
    block = TextBlock([runs], Style(font=FONTS[0], size=8, ink="#000000", leading=10))
    block.wrap(width, 1000)
    assert block.split(width, 19) == []
    first, rest = block.split(width + 7, 55)
    assert (first.height, first.lines + rest.lines) == (50, block.lines)
    assert all(sum(stringWidth(*run[:3]) for run in line) <= width + 1e-6 for line in block.lines)

    def letters(runs):
        return [(letter, *run[1:]) for run in runs for letter in run.text if letter != " "]

    assert letters(run for line in block.lines for run in line) == letters(runs)
