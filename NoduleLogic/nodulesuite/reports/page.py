"""Rendering a template, with everything escaped, into one file."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from nodulesuite.core import display
from nodulesuite.core.analysis import Analyses
from nodulesuite.files import replacing
from nodulesuite.reports.document import RESEARCH_USE, Swatch, Table

REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Section:
    """`figures` holds SVG text by caption."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    figures: dict[str, str] = field(default_factory=dict)


def data_uri(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


@cache
def _environment() -> Any:
    import jinja2

    def load(name: str) -> str:
        """Our own templates go by their names, and those of methods by their full paths."""
        return (Path(__file__).parent / "templates" / name).read_text(encoding="utf-8")

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(load),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(display=display, cohort_sections=cohort_sections, research_use=RESEARCH_USE)
    environment.filters["svg_uri"] = lambda svg: data_uri(svg.encode(), "image/svg+xml")
    environment.filters["css_colour"] = lambda rgb: Swatch(rgb).hex
    environment.filters["css_text"] = lambda text: "".join(f"\\{ord(character):06x}" for character in text)
    environment.filters["data_uri"] = data_uri
    environment.filters["kind"] = lambda thing: type(thing).__name__
    return environment


def cohort_sections(analyses: Analyses, outcomes: Mapping[str, object], paged: object) -> str:
    """What the methods add to a cohort's report.

    A method's `template` has the macro ``cohort``, which is given the analysis and each method's `CohortOutcome`.
    It runs once for each model, so it takes its heading and its rows through the analysis's `naming`.
    A list that grows with the cohort goes through `paged`, which is a `Pager`.
    """
    from markupsafe import Markup

    return Markup().join(
        _environment().get_template(str(analysis.template)).make_module({"paged": paged}).cohort(analysis, outcomes)
        for analysis in analyses.values()
        if analysis.template
    )


def render(template: str, **context: object) -> str:
    return str(_environment().get_template(template).render(**context))


def fragment(template: str, macro: str, *arguments: object) -> str:
    """What one of a template's macros gives, which another template inserts as HTML."""
    html: str = getattr(_environment().get_template(template).module, macro)(*arguments)
    return html


def write_page(path: Path, template: str, **context: object) -> None:
    """Written piece by piece, so `context` may hold generators of any length."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace") as stream:
        stream.writelines(_environment().get_template(template).generate(**context))
