"""Write the manual's lists and tables from the declarations in the code. A test fails while they are out of date."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

from nodulesuite.cli.parser import build_parser
from nodulesuite.core.columns import DATE, FIRST_COLUMNS, MEASURED, OF_OUTLINE, SEGMENT_ID, Column
from nodulesuite.methods.guidelines.guideline import Guideline
from nodulesuite.methods.guidelines.method import ALL as GUIDELINES
from nodulesuite.methods.guidelines.table import Rule, Span
from nodulesuite.methods.guidelines.terms import capitalised
from nodulesuite.methods.registry import METHODS

NOTICE = "<!-- Written by docs/make_reference.py. Change the declarations in the code, and run that script. -->"
ABOUT_COLUMNS = """\
The file `nodules.csv`, the table in Slicer and `results.rows` in Python have one row for each nodule, with the columns
below. A method's columns are there only if it ran, and a cell is blank where there is no result. Capital letters in a
name stand for something that varies, such as a class. A map's column holds the path of its file, from the output
folder; in Slicer the maps are nodes in the scene, so the table leaves those columns out. The [glossary](glossary.md)
explains the terms. In a batch, [your own columns](reference.md#your-own-columns) follow these. With
[several models of one kind](models.md#several-models-of-one-kind), each one's columns begin with its name."""
ABOUT_OPTIONS = """\
These are the arguments of every command, as `nodulesuite COMMAND --help` lists them. In [Python](python.md) an option
is a keyword with underscores, so `--ignore-scope` is `ignore_scope=True`."""
ABOUT_GUIDELINES = """\
These are the tables that NoduleSuite runs, in our own words and order. **No radiologist has yet checked them against
the originals.** The first row that fits a nodule gives its answer. [Guidelines](guidelines.md) says how sizes are
rounded, what counts as growth, and which rules are about the whole scan. In Lung-RADS, a suspicious feature then makes
4X of category 3 or 4, and *baseline* also covers a nodule that has passed a size limit."""


def table(header: str, rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join([f"| {header} | Meaning |", "|---|---|", *(f"| {name} | {meaning} |" for name, meaning in rows)])


def column_table(columns: Iterable[Column]) -> str:
    return table("Column", ((f"`{one.name}`" + (f" ({one.unit})" if one.unit else ""), one.meaning) for one in columns))


def columns_page() -> Iterator[str]:
    yield from ("# Columns of the results", NOTICE, ABOUT_COLUMNS)
    yield from ("## Names and status", column_table([*FIRST_COLUMNS, DATE, SEGMENT_ID]))
    yield from ("## Measurements", column_table(MEASURED))
    yield from ("## The outline and its place", column_table(OF_OUTLINE))
    for method in METHODS.values():
        if method.columns:
            yield from (f"## {method.title}", column_table(method.columns))
        if own := method.analysis.table:
            yield f"## {method.title}: `{own.name}.csv`"
            yield "This is a table of its own. In a batch it also names the patient, the scans and any date."
            yield column_table(own.columns)


def option_sections(parser: argparse.ArgumentParser) -> Iterator[str]:
    if commands := next((one for one in parser._actions if isinstance(one.choices, dict)), None):
        for command in commands.choices.values():
            yield from option_sections(command)
        return
    rows = []
    for action in (one for one in parser._actions if one.dest != "help"):
        values = action.metavar if isinstance(action.metavar, tuple) else [action.metavar or action.dest.upper()]
        words = " ".join([*action.option_strings[:1], *(values if action.nargs != 0 else [])])
        remarks = "; required" if action.required and action.option_strings else ""
        remarks += "; may be repeated" if isinstance(action, argparse._AppendAction) else ""
        rows.append((f"`{words}`", f"{action.help[0].upper()}{action.help[1:]}{remarks}"))
    yield from (f"## `{parser.prog}`", parser.description, table("Argument", rows))


def guideline_row(guideline: Guideline, number: int, rule: Rule) -> str:
    conditions = [
        guideline.case.quantities[fact].limited(one) if isinstance(one, Span) else one.words
        for fact, one in rule.conditions.items()
    ]
    verdict = rule.verdict
    answer = f"{verdict.label} ({' to '.join(verdict.categories)})" if verdict.between else verdict.label
    return f"| {number} | {capitalised('; '.join(conditions))} | {answer} | {verdict.next_step} |"


def guidelines_page() -> Iterator[str]:
    yield from ("# The guidelines' tables", NOTICE, ABOUT_GUIDELINES)
    for guideline in GUIDELINES:
        rows = [guideline_row(guideline, number, rule) for number, rule in enumerate(guideline.case.table, 1)]
        yield from (f"## {guideline.title}", f"For {guideline.applies_to}. {guideline.credit}")
        yield "\n".join(["| Row | Nodule | Answer | Next step |", "|---|---|---|---|", *rows])


def pages() -> dict[Path, str]:
    options = ["# Commands and their options", NOTICE, ABOUT_OPTIONS, *option_sections(build_parser())]
    parts = {"columns.md": columns_page(), "options.md": options, "guideline-tables.md": guidelines_page()}
    return {Path(__file__).with_name(name): "\n\n".join(blocks) + "\n" for name, blocks in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
