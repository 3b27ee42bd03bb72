"""The words of the command line. Each is stored under the name of the API's argument; one not given is left out."""

import argparse
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import nodulesuite
from nodulesuite.errors import InputError

# The methods take half a second to import, so only the commands that list their options import them.
if TYPE_CHECKING:
    from nodulesuite.core.options import Option

Parser = argparse.ArgumentParser


class _Parser(Parser):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.argument_default = argparse.SUPPRESS
        # Before Python 3.13, a coordinate such as -1e-05 or -12,5 would be taken for an option.
        self._negative_number_matcher = re.compile(r"-[.,]?\d")


class _RaisingParser(_Parser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}.")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        raise InputError(self.format_help())


def parse_call(words: Sequence[str]) -> "partial[Any]":
    """The call of the API that a command line means. Like any command, this exits on wrong words or ``--help``."""
    given = vars(build_parser(only=words[:1]).parse_args(words))
    command = given.pop("command")
    if "pairs" in given:
        given["pairs"] = dict(given["pairs"])
    if command in ("batch", "features"):
        given["keep_rows"] = False
    return partial(getattr(nodulesuite, "draft_cohort" if command == "cohort" else command.replace("-", "_")), **given)


def parse_more_options(words: Sequence[str], command: str, kind: str = "") -> dict[str, object]:
    """The arguments for a command on a cohort that a user has typed into a panel as options."""
    parser = _RaisingParser(f"nodulesuite {command} {kind}".strip())
    _running(parser)
    _outliner(parser)
    if command == "agreement":
        _agreement_options(parser, required=False)
        return vars(parser.parse_args(words))
    _labels(parser, required=False)
    if command == "evaluate":
        _scope(parser)
    elif command == "compare":
        _compare_options(parser)
    else:
        _experiment_options(parser, command, kind)
    return vars(parser.parse_args(words))


def build_parser(only: Sequence[str] | None = None) -> Parser:
    """With `only`, the other commands are listed without their options."""
    parser = _Parser("nodulesuite", description="Lung nodules on CT. For research use only.")
    parser.add_argument("--version", action="version", version=f"NoduleSuite {nodulesuite.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, add_arguments) in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        if only is None or name in only:
            add_arguments(command)
    return parser


def _demo(parser: Parser) -> None:
    _output(parser, "OUT", "a new folder (default: nodulesuite-demo)", required=False)


def _outline(parser: Parser) -> None:
    _image(parser)
    _points(parser)
    _output(parser, "NODULES.seg.nrrd", "a new file")
    parser.add_argument("--model", dest="models", action="append", metavar="DIR", help="an outliner of your own")


def _analyze(parser: Parser) -> None:
    _image(parser)
    text = "label map, .seg.nrrd, DICOM SEG or RTSTRUCT; leave it out if you give points"
    # With nargs="?", a segmentation that follows an option would not be recognised.
    parser.add_argument("mask", metavar="SEGMENTATION", help=text).required = False
    _points(parser)
    _output(parser, "OUT", "a new folder")
    parser.add_argument("--scan", metavar="ID", help="your id for the scan (default: a made-up one)")
    parser.add_argument("--segment", dest="segments", action="append", metavar="NAME", help="give rows only for these")
    parser.add_argument("--findings", metavar="CSV", help="type, spiculation and so on, by nodule")
    later = parser.add_argument_group("follow-up")
    later.add_argument(
        "--earlier",
        nargs=2,
        metavar=("CT", "SEGMENTATION"),
        help="an earlier scan to compare with, and its segmentation or Markups file",
    )
    later.add_argument("--interval-days", type=float, metavar="DAYS", help="since then, for the doubling time")
    later.add_argument(
        "--pair",
        dest="pairs",
        action="append",
        type=_pair,
        metavar="NOW=EARLIER",
        help="confirm or correct a pair; NOW= is new",
    )
    _analyses(parser)
    parser.add_argument("--explain", action="store_true", help="add SHAP plots of the scores to the report")
    _pieces(parser)


def _batch(parser: Parser) -> None:
    _cohort(parser, "OUT", "a new folder, or that of the run to resume")
    _analyses(parser)


def _features(parser: Parser) -> None:
    _cohort(parser, "TABLE.csv", "CSV or XLSX")
    _outliner(parser)
    _feature_set(parser, required=True)


def _feature_set(parser: Parser, *, required: bool) -> None:
    from nodulesuite.methods.registry import METHODS

    names = ", ".join(name for method in METHODS.values() for name in method.feature_sets)
    parser.add_argument("--set", required=required, metavar="NAME", help=f"{names}, or a PyRadiomics parameter file")


def _draft(parser: Parser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="DICOM studies, or images and masks")
    _output(parser, "COHORT", "the file to write (default: cohort.csv)", required=False)
    parser.add_argument("--labels", metavar="SHEET", help="a CSV or XLSX file to join by id")
    parser.add_argument("--id-column", metavar="COLUMN", help="the sheet's id column")
    parser.add_argument(
        "--keep-names", action="store_true", help="take ids from file names and DICOM headers, if those name nobody"
    )


def _about_model() -> str:
    from nodulesuite.methods.registry import METHODS

    shipped = " or ".join(f"'{name}'" for name, method in METHODS.items() if method.shipped_model)
    return f"a model folder, or {shipped} for the shipped one"


def _evaluate(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_about_model())
    _cohort(parser, "OUT", "a new folder")
    _outliner(parser)
    _labels(parser, required=True)
    _scope(parser)


def _compare(parser: Parser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help=_about_model())
    _cohort(parser, "OUT", "a new folder")
    _outliner(parser)
    _labels(parser, required=True)
    _compare_options(parser)


def _compare_options(parser: Parser) -> None:
    _scope(parser)
    parser.add_argument("--no-baselines", action="store_true", help="compare only the models that are given")


def _agreement(parser: Parser) -> None:
    _cohort(parser, "OUT", "a new folder")
    _outliner(parser)
    _agreement_options(parser, required=True)


def _agreement_options(parser: Parser, *, required: bool) -> None:
    parser.add_argument("--reader", required=required, metavar="COLUMN", help="the column with each outline's reader")
    parser.add_argument(
        "--anonymous-readers", action="store_true", help="that column only numbers a nodule's outlines, as in LIDC"
    )
    _feature_set(parser, required=required)
    parser.add_argument("--min-icc", type=float, metavar="ICC", help="from which a feature is stable (default 0.75)")
    parser.add_argument(
        "--model", dest="models", action="append", metavar="DIR", help="a model whose score replaces the shipped one"
    )
    _scope(parser)
    _by(parser)


def _harmonise(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model that was trained on two or more scanners")
    _cohort(parser, "NEW_MODEL", "a new folder")
    _outliner(parser)
    labels = parser.add_argument_group("labels")
    labels.add_argument("--label", metavar="COLUMN", help="the column with each nodule's class (default: the model's)")
    _classes(labels)


def _train_outliner(parser: Parser) -> None:
    parser.add_argument("sheets", nargs="+", metavar="SHEET", help="crops, with the columns patient, image and mask")
    _output(parser, "OUTLINER", "a new folder")
    parser.add_argument("--steps", type=int, metavar="N", help="of training (default 20000, which takes hours)")
    parser.add_argument("--seed", type=int, metavar="N", help="of the training (default 0)")
    parser.add_argument("--name", help="the outliner's name (default: its folder's)")
    parser.add_argument("--about", metavar="TEXT", help="where the images and outlines come from, for the card")


def _experiment(command: str, parser: Parser) -> None:
    from nodulesuite.methods.registry import trainable

    kinds = parser.add_subparsers(dest="kind", required=True, metavar="KIND")
    for kind, method in trainable().items():
        of_kind = kinds.add_parser(kind, help=method.title, description=f"{method.title}.")
        _cohort(of_kind, "MODEL" if command == "train" else "OUT", "a new folder")
        _outliner(of_kind)
        _labels(of_kind, required=True)
        _experiment_options(of_kind, command, kind)


def _experiment_options(parser: Parser, command: str, kind: str) -> None:
    from nodulesuite.methods.registry import trainable

    parser.add_argument("--folds", type=int, metavar="N", help="for cross-validation (default 5)")
    parser.add_argument("--seed", type=int, metavar="N", help="of the folds (default 0)")
    parser.add_argument("--stable", metavar="PATH", help="use only these features: an agreement's folder, or a list")
    if command == "train":
        parser.add_argument("--meaning", metavar="TEXT", help="what the result means, for the card")
        parser.add_argument("--caveat", metavar="TEXT", help="what the result is not, for the card")
        parser.add_argument("--name", help="the model's name (default: its folder's)")
        parser.add_argument("--about", metavar="TEXT", help="where the cohort and labels come from, for the card")
    _declared(parser.add_argument_group("model"), trainable()[kind].options_for(command))


def _analyses(parser: Parser) -> None:
    from nodulesuite.methods.registry import METHODS, analysis_options, modules

    shipped = " or ".join(name for name, method in METHODS.items() if method.shipped_model)
    parser.add_argument("--only", metavar=",".join(modules()), help="the modules to run (default: all)")
    parser.add_argument(
        "--model",
        dest="models",
        action="append",
        metavar="DIR",
        help=f"a model or an outliner of your own, or {shipped} for a shipped model; several run side by side",
    )
    _scope(parser)
    parser.add_argument(
        "--dicom",
        action="store_true",
        help="also write DICOM SEG, SR and PDF, which name the patient; needs a DICOM CT",
    )
    _declared(parser, analysis_options())


def _declared(group: Any, options: Iterable["Option"]) -> None:
    """The methods' own options. They stay text here, since the API converts and checks them."""
    for one in options:
        if one.type is bool:
            group.add_argument(one.flag, action="store_true", help=one.help)
        else:
            metavar = one.metavar or ("{" + ",".join(one.choices) + "}" if one.choices else "N")
            group.add_argument(one.flag, nargs=one.length, metavar=metavar, help=one.help)


def _image(parser: Parser) -> None:
    parser.add_argument("image", metavar="CT", help="NIfTI, NRRD, MetaImage, or a DICOM folder")


def _points(parser: Parser) -> None:
    parser.add_argument(
        "--at", action="append", nargs=3, metavar=("X", "Y", "Z"), help="a point in a nodule, in LPS mm"
    )
    parser.add_argument("--points", action="append", metavar="FILE", help="a Markups file: .mrk.json or .fcsv")


def _outliner(parser: Parser) -> None:
    parser.add_argument("--outliner", metavar="DIR", help="an outliner of your own, for rows with points")


def _output(parser: Parser, metavar: str, text: str, *, required: bool = True) -> None:
    parser.add_argument("-o", "--output", required=required, metavar=metavar, help=text)


def _pieces(parser: Parser) -> None:
    parser.add_argument(
        "--split-pieces", action="store_true", help="take pieces of a segment that lie over 4 mm apart as nodules"
    )


def _scope(parser: Parser) -> None:
    parser.add_argument("--ignore-scope", action="store_true", help="give probabilities outside a model's scope too")


def _cohort(parser: Parser, output: str, text: str) -> None:
    parser.add_argument(
        "cohort", metavar="COHORT", help="CSV or XLSX with the columns image and mask, or image, x, y and z"
    )
    _output(parser, output, text)
    _running(parser)


def _running(parser: Parser) -> None:
    _pieces(parser)
    parser.add_argument("--jobs", type=int, metavar="N", help="processes (default: one for each core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")


def _labels(parser: Parser, *, required: bool) -> None:
    group = parser.add_argument_group("labels")
    group.add_argument("--label", required=required, metavar="COLUMN", help="the column with each nodule's class")
    _classes(group)
    group.add_argument(
        "--scans-are-patients", action="store_true", help="with no patient column: each scan is another patient"
    )
    _by(group)


def _by(group: Any) -> None:
    group.add_argument(
        "--by",
        action="append",
        metavar="COLUMN",
        help="also give the figures for each group of this column, such as scanner, sex or age:50:70",
    )


def _classes(group: Any) -> None:
    group.add_argument("--positive", metavar="CLASS", help="the positive class of two")
    group.add_argument("--merge", action="append", metavar="A,B", help="count these as one class")
    group.add_argument("--exclude", action="append", metavar="VALUE", help="count this value as unlabelled")


def _pair(text: str) -> tuple[str, str]:
    now, equals, earlier = text.partition("=")
    if not equals:
        raise InputError(f"--pair is '{text}'. Write NOW=EARLIER, or NOW= for a new nodule.")
    return now, earlier


COMMANDS: dict[str, tuple[str, Callable[[Parser], None]]] = {
    "demo": ("analyse a synthetic chest phantom", _demo),
    "outline": ("outline the nodules at some points", _outline),
    "analyze": ("analyse one scan", _analyze),
    "batch": ("analyse a cohort; run it again to resume", _batch),
    "features": ("extract a feature set from a cohort", _features),
    "cohort": ("draft a cohort file from a folder", _draft),
    "evaluate": ("judge a model on a labelled cohort", _evaluate),
    "compare": ("judge several models on the same labelled cohort", _compare),
    "agreement": ("measure how well readers' outlines, and their features, agree", _agreement),
    "harmonise": ("teach a model new scanners from labelled scans", _harmonise),
    "train": ("train a model on a labelled cohort", partial(_experiment, "train")),
    "study": ("repeat a paper's comparisons", partial(_experiment, "study")),
    "train-outliner": ("train the network that outlines a nodule at a point", _train_outliner),
}
