"""Long lists of a report, on pages of their own, so that the report of any cohort opens at once.

The pages are plain HTML with relative links. They need no script and no server, and move with their folder.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodulesuite.reports.page import REPORT_FILE, fragment, write_page

PAGES_FOLDER = "reports/pages"
ROWS_ON_PAGE = 1000
# How much of a longer list the report itself shows.
FIRST_ROWS = 20
INDEX_TITLE = "Index"


@dataclass(frozen=True)
class Page:
    """Holds the rows `first` to `last` of a list, counted from 1. `names` says whose the first and the last are."""

    title: str
    path: str
    first: int
    last: int
    names: tuple[str, str]


class Pager:
    """Writes the further pages of the report in `folder`. A template uses it so:

    ``{% call(rows) paged("Title", all_rows) %}`` the HTML of those rows ``{% endcall %}``
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._numbers = itertools.count(1)
        self._pages_of: dict[str, list[Page]] = defaultdict(list)

    def __call__(self, title: str, rows: Iterable[Any], caller: Callable[[Sequence[Any]], str]) -> str:
        """What stands in the report: the whole list if it fits a page, else its start and links to its pages."""
        remaining = iter(rows)
        start = list(itertools.islice(remaining, ROWS_ON_PAGE + 1))
        if len(start) <= ROWS_ON_PAGE:
            return caller(start)
        pages = self._write(title, itertools.chain(start, remaining), caller)
        return fragment("pages.html", "long_list", caller(start[:FIRST_ROWS]), FIRST_ROWS, pages)

    def index(self) -> str:
        """Links to pages that say, in alphabetical order, which pages name each patient. Blank with no long list."""
        entries = [{"patient": name, "pages": pages} for name, pages in self._pages_of.items()]
        entries.sort(key=lambda entry: _name_of(entry).casefold())
        self._pages_of = defaultdict(list)
        pages = self._write(INDEX_TITLE, entries, lambda part: fragment("pages.html", "entries", part))
        return fragment("pages.html", "index", pages) if pages else ""

    def _write(self, title: str, rows: Iterable[Any], as_html: Callable[[Sequence[Any]], str]) -> list[Page]:
        """Only two pages' rows are in memory at a time."""
        remaining = iter(rows)
        parts = iter(lambda: list(itertools.islice(remaining, ROWS_ON_PAGE)), [])
        pages: list[Page] = []
        path, before = self._new_path(), ""
        for part, following in itertools.pairwise(itertools.chain(parts, [[]])):
            names = [_name_of(row) for row in part]
            done = len(pages) * ROWS_ON_PAGE
            page = Page(title, path, done + 1, done + len(part), (names[0], names[-1]))
            pages.append(page)
            for name in filter(None, dict.fromkeys(names)):
                self._pages_of[name].append(page)
            after = self._new_path() if following else ""
            links = {"Whole report": REPORT_FILE, "Previous": before, "Next": after}
            write_page(self.folder / path, "further_page.html", page=page, links=links, content=as_html(part))
            path, before = after, path
        return pages

    def _new_path(self) -> str:
        """A title may hold a model's name, which no file name should."""
        return f"{PAGES_FOLDER}/{next(self._numbers)}.html"


def _name_of(row: object) -> str:
    """The patient of a row, or its scan if it has none. A sentence has neither."""
    return str(row.get("patient") or row.get("scan") or "") if isinstance(row, Mapping) else ""
