import openpyxl

from nodulesuite.learning.workbook import write_workbook
from nodulesuite.reports.document import Span, Table
from nodulesuite.reports.page import Section

ROWS = [
    ["1", "12", "0.50", "-0.27", "+0.10", "7%"],
    ["=1+1", "007", "1e3", "0.9 (0.8 to 1.0)", "#N/A", (Span("a", "bold"), "\x07")],
]
SECTIONS = [
    Section("Test: a/b [c]?" + "\U0001d400" * 20, tables=[Table("=Caption", ["", "2", "b", "c", "d", "e"], ROWS)] * 2),
    Section("Model", tables=[Table("", [], [["Name", "2024"]])]),
]


def test_numbers_are_numbers_with_their_digits_and_words_are_never_formulas(tmp_path):
    write_workbook(tmp_path / "tables.xlsx", SECTIONS)
    contents, first, _, card = book = openpyxl.load_workbook(tmp_path / "tables.xlsx")
    assert [cell.value for cell in contents["A"][2:]] == book.sheetnames[1:]
    assert all(len(name.encode("utf-16-le")) <= 62 for name in book.sheetnames)
    assert first["A1"].value == f"{SECTIONS[0].title}: =Caption"
    assert [cell.value for cell in first[3]] == ["1", 12, 0.5, -0.27, 0.1, 0.07]
    assert [cell.number_format for cell in first[3][1:]] == ["0", "0.00", "0.00", "+0.00;-0.00", "0%"]
    assert [cell.value for cell in first[4]] == [*ROWS[1][:-1], "a\\x07"]
    assert {cell.data_type for cell in (*first[4], first["B2"], card["B2"])} == {"s"}


def test_the_same_tables_give_the_same_file_on_any_day(tmp_path, monkeypatch):
    write_workbook(tmp_path / "first.xlsx", SECTIONS)
    monkeypatch.setattr("time.time", lambda: 2e9)
    write_workbook(tmp_path / "second.xlsx", SECTIONS)
    assert (tmp_path / "first.xlsx").read_bytes() == (tmp_path / "second.xlsx").read_bytes()
    assert openpyxl.load_workbook(tmp_path / "first.xlsx").properties.modified.year == 1980


def test_captions_say_nothing_twice_and_sheets_keep_their_notes_and_tell_their_sets_apart(tmp_path):
    tables = [Table(f"Clinical predictors by class: {name}", ["a"], [["b"]]) for name in ("training", "test")]
    write_workbook(tmp_path / "tables.xlsx", [Section("Clinical predictors", ["* A footnote."], tables)])
    _, training, test = openpyxl.load_workbook(tmp_path / "tables.xlsx")
    assert (training.title, test.title) == ("1 Clinical predictors, training", "2 Clinical predictors, test")
    assert [cell.value for cell in test["A"]] == [tables[1].caption, "a", "b", None, "* A footnote."]
