"""The examples in the public functions' docstrings, and in the manual's page on Python, run as they are written."""

import doctest
import inspect
import shutil

import pandas
import pytest
from crops import write_crops
from readers import second_reader
from support import ROOT, make_cohort, read_csv, write_csv

import nodulesuite
from nodulesuite.imaging.phantom import write_phantom

FUNCTIONS = [name for name in nodulesuite.__all__ if inspect.isfunction(getattr(nodulesuite, name))]
CLASSES = ("benign", "malignant")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The files that the examples name."""
    folder = tmp_path_factory.mktemp("examples")
    for file, name in zip(write_phantom(folder), ("ct.nrrd", "nodules.seg.nrrd"), strict=True):
        file.rename(folder / name)
    write_crops(folder / "crops")
    rows = read_csv(make_cohort(folder, 24, classes=CLASSES))
    for column, ending in (("image", ""), ("mask", "_mask")):
        for number, old in enumerate(dict.fromkeys(row[column] for row in rows)):
            new = f"files/case{number:02}{ending}.nii.gz"
            (folder / old).rename(folder / new)
            rows = [row | {column: new} if row[column] == old else row for row in rows]
    write_csv(folder / "cohort.csv", rows)
    write_csv(folder / "readers.csv", second_reader(folder, rows[:6]))
    for seed, name, scanners, count in ((1, "two-scanners.csv", "ab", 40), (2, "third-scanner.csv", "cc", 14)):
        made = make_cohort(
            folder / name[:3], count, seed=seed, classes=CLASSES, scanner=lambda n, _, s=scanners: s[n // 2 % 2]
        )
        write_csv(
            folder / name,
            [row | {key: f"{name[:3]}/{row[key]}" for key in ("image", "mask")} for row in read_csv(made)],
        )
    return folder


@pytest.mark.parametrize("name", ["the package", *FUNCTIONS, "the manual"])
def test_examples(name, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    if name == "the manual":
        text, names = (
            (ROOT / "docs" / "python.md").read_text(encoding="utf-8").replace("```pycon", "").replace("```", ""),
            {},
        )
    else:
        text, names = getattr(nodulesuite, name, nodulesuite).__doc__, {"nodulesuite": nodulesuite, "pandas": pandas}
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    failed, tried = runner.run(doctest.DocTestParser().get_doctest(text, names, name, None, 0))
    assert (failed, tried > 0) == (0, True)
