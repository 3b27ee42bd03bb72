"""The report that a batch makes of each scan."""

import html
import re

import pytest
from support import make_cohort, read_csv, run, write_csv

from nodulesuite.reports import paging
from nodulesuite.running.outputs import Earlier, Outputs
from nodulesuite.running.pool import Workers

FORMS = ("findings.txt", "report.html", "report.pdf")


@pytest.fixture
def batch(tmp_path, monkeypatch):
    monkeypatch.setattr(Workers, "run", lambda _, task, specs: enumerate(map(task, specs)))
    cohort = make_cohort(tmp_path, 2, date=lambda patient, _: f"2024-03-0{patient + 1}")
    out = tmp_path / "out"

    def again(*options):
        assert run("batch", cohort, "-o", out, "--jobs", 1, "--only", "risk", *options) == 0
        return [out / link for link in re.findall(r'href="(.+?)"', (out / "report.html").read_text(encoding="utf-8"))]

    return cohort, out, again


def test_the_cohorts_report_lists_each_scans_next_step_and_links_its_files(batch):
    _, out, again = batch
    links = again("--guideline", "lung-rads")
    assert sorted(links) == sorted(out.glob("reports/*/*"))
    assert sorted(link.name for link in links) == sorted(FORMS * 2)
    listing = html.unescape((out / "report.html").read_text(encoding="utf-8"))
    for scan, page in zip(read_csv(out / "scans.csv"), links[::3], strict=True):
        line = next(one for one in listing.split("<tr>") if page.parent.name in one)
        assert f"<b>{scan['lung_rads']}</b>. {scan['lung_rads_next_step']}" in line
        assert f"Patient: {scan['patient']}, Scan: {scan['scan']}, Date: {scan['date']}" in page.read_text("utf-8")
        assert scan["lung_rads_next_step"] in page.with_name("findings.txt").read_text("utf-8")


def test_resuming_keeps_edits_and_makes_only_what_is_missing(batch):
    _, out, again = batch
    _, first_pdf, first_text, *second = again()
    whole, stamps = first_pdf.read_bytes(), [file.stat().st_mtime_ns for file in second]
    first_text.write_text("My own words.")
    first_pdf.unlink()
    again()
    assert (first_pdf.read_bytes(), first_text.read_text()) == (whole, "My own words.")
    assert [file.stat().st_mtime_ns for file in second] == stamps
    assert not (out / "earlier").exists()


def test_a_report_that_was_cut_short_is_made_again(batch):
    *_, again = batch
    page, _, _, _, pdf, _ = again()
    whole = {file: file.read_bytes() for file in (page, pdf)}
    for file, content in whole.items():
        file.write_bytes(content[:-100])
    again()
    assert {file: file.read_bytes() for file in whole} == whole


def test_a_report_that_is_out_of_date_is_set_aside_with_its_edits(batch):
    cohort, out, again = batch
    page, _, text, *leaving = again()
    text.write_text("My own words.")
    write_csv(cohort, [row | {"date": "2024-04-09"} for row in read_csv(cohort) if row["patient"] == "P0-000"])
    assert sorted(again("--guideline", "bts")) == sorted(out.glob("reports/*/*"))
    assert not leaving[0].parent.exists()
    assert "Date: 2024-04-09" in page.read_text("utf-8")
    assert "BTS" in text.read_text()
    assert next(out.glob(f"earlier/*/{text.relative_to(out)}")).read_text() == "My own words."


def test_long_lists_get_pages_on_which_every_row_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(Workers, "run", lambda _, task, specs: enumerate(map(task, specs)))
    monkeypatch.setattr(paging, "ROWS_ON_PAGE", 2)
    monkeypatch.setattr(paging, "FIRST_ROWS", 1)
    cohort, out = make_cohort(tmp_path, 5), tmp_path / "out"
    names = {f"P0-00{n}": name for n, name in enumerate(["e", "<i>d", "C", "b", "a"])}
    write_csv(cohort, [row | {"patient": names[row["patient"]]} for row in read_csv(cohort)])
    sound = {path: path.read_bytes() for path in {tmp_path / row["image"] for row in read_csv(cohort)[:3]}}
    for path in sound:
        path.write_bytes(b"no image")
    arguments = "batch", cohort, "-o", out, "--jobs", 1, "--only", "habitat"
    assert run(*arguments) == 1

    def pages():
        """By path, every page of the cohort's that a reader reaches by links."""
        found, waiting = {}, ["report.html"]
        while waiting:
            found[path] = (out / (path := waiting.pop())).read_text(encoding="utf-8")
            links = re.findall(r'<a href="([^#].*?)"', found[path])
            assert all((out / link).is_file() for link in links)
            waiting += [link for link in links if link.startswith("reports/pages/") and link not in found]
        assert {out / path for path in found} == {out / "report.html", *out.glob("reports/pages/*")}
        return found

    def listed(title):
        texts = [text for _, text in sorted(pages().items()) if f"<h1>{title}: " in text]
        assert all('<base href="../../">' in text for text in texts)
        return [html.unescape(name) for text in texts for name in re.findall("(?:<tr><td>|<figcaption>)(.*?)<", text)]

    rows = read_csv(out / "nodules.csv")
    assert not any("<i>" in text for text in pages().values())
    assert listed("Failed") == [row["patient"] for row in rows if row["status"] == "failed"]
    assert listed("Scans") == list(names.values())
    assert sorted(listed("Index"), key=str.casefold) == ["<i>d", "a", "b", "C", "e"]
    entries = re.findall("<tr><td>([^<]*)</td><td>(<a .*)", "".join(pages().values()))
    assert len(entries) == len(names)
    for name, links in entries:
        assert all(f">{name}<" in pages()[link] for link in re.findall('href="(.+?)"', links))

    for path, content in sound.items():
        path.write_bytes(content)
    assert run(*arguments) == 0
    assert not listed("Failed")
    assert listed("Outlines") == [row["patient"] for row in read_csv(out / "nodules.csv")]


def test_pages_that_a_shorter_list_leaves_over_are_set_aside(tmp_path):
    outputs = Outputs(tmp_path / "state", ["pages"], earlier := Earlier(tmp_path, tmp_path / "earlier"))
    for count in (3, 2):
        with outputs.writing("the same inputs") as folder:
            (folder / "pages").mkdir()
            for number in range(count):
                (folder / "pages" / str(number)).write_text(f"of {count}")
    assert [file.read_text() for file in (tmp_path / "pages").iterdir()] == ["of 2", "of 2"]
    assert (earlier.folder / "pages" / "2").read_text() == "of 3"
