"""``python -m nodulesuite.cli.requirements [EXTRA...]`` prints what pip must add after ``pip install --no-deps``.

A package's metadata cannot say "this or that", so a plain ``pip install`` builds PyRadiomics on Linux, and writes
onnxruntime over onnxruntime-gpu. This list takes the prebuilt engine and keeps what is there. It imports only
`packaging`.
"""

import argparse
from collections.abc import Sequence
from importlib import metadata

from packaging.requirements import Requirement

from nodulesuite import optional

EXTRAS = [name for name in optional.PACKAGES if name != "core"]


def requirements(extras: Sequence[str]) -> list[str]:
    groups = ["core", *extras, *(["evaluation"] if {"tabular", "deep"} & set(extras) else [])]
    lacking = [requirement for group in groups for requirement in optional.missing(group)]
    if not optional.has_features():
        lacking += optional.missing_engine() or [optional.PYRADIOMICS]
    # What Slicer brings itself is in no group.
    handled = {optional.PYRADIOMICS, *(Requirement(one).name for one in optional.PACKAGES["core"].values())}
    declared = map(Requirement, metadata.requires("nodulesuite") or [])
    basic = [str(one) for one in declared if not one.marker and one.name not in handled]
    return list(dict.fromkeys([*basic, *lacking]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m nodulesuite.cli.requirements")
    parser.add_argument("extras", nargs="*", metavar="EXTRA", help=", ".join(EXTRAS))
    chosen = parser.parse_args().extras
    if unknown := set(chosen) - set(EXTRAS):
        parser.error(f"There is no extra called {min(unknown)}. Choose from: {', '.join(EXTRAS)}")
    print("\n".join(requirements(chosen)))
