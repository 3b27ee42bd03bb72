"""Whether each group of packages that Slicer is offered resolves to wheels, for Slicer's Python on each platform.

It needs the network, uv, and pip 25.3 or later. pip's --platform chooses wheels but leaves environment markers as they
are on this machine, so uv resolves each group and pip then confirms its answer. Both read only the wheels' metadata.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from nodulesuite.optional import PACKAGES, PYKWALIFY

PROJECT = tomllib.loads((Path(__file__).resolve().parent.parent / "pyproject.toml").read_text())["project"]
# From SuperBuild/External_python-*.cmake of Slicer 5.12.
SLICERS_OWN = "numpy==2.4.6 scipy==1.17.1 SimpleITK==2.5.5 pydicom==3.0.2 highdicom==0.27.0 pillow==12.2.0"
SLICERS_OLDEST_MACOS = "14.0"
# The platform as uv names it, and as pip does. pip adds older versions of macOS by itself, but not those of glibc.
PLATFORMS = {
    "Windows": ("x86_64-pc-windows-msvc", ["win_amd64"]),
    "macOS": ("x86_64-apple-darwin", ["macosx_14_0_x86_64"]),
    "Linux": ("x86_64-manylinux_2_28", ["manylinux2014_x86_64", *(f"manylinux_2_{n}_x86_64" for n in range(5, 29))]),
}
WHEELS_ONLY = ("--only-binary", ":all:", "--python-version", "3.12")


def requirements_of(group: str) -> list[str]:
    """The group with what Slicer installs before it. The extras have the markers for other platforms."""
    if group == "core":
        return list(PACKAGES[group].values())
    if group == "prebuilt":
        return [*requirements_of("core"), *PACKAGES[group].values()]
    own = [one for one in PROJECT["optional-dependencies"][group] if not one.startswith("nodulesuite")]
    return [*requirements_of("evaluation" if group in ("tabular", "deep") else "core"), *own]


def run(*words: str | Path, given: str = "") -> str:
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": SLICERS_OLDEST_MACOS, "UV_PYTHON_DOWNLOADS": "never"}
    command = [sys.executable, "-m", *words]
    return subprocess.run(command, input=given, env=environment, capture_output=True, text=True, check=True).stdout


def wheels_for(group: str, platform: str, folder: Path) -> list[str]:
    uv_name, pip_names = PLATFORMS[platform]
    (constraints := folder / "constraints.txt").write_text(SLICERS_OWN.replace(" ", "\n"))
    wanted = requirements_of(group)
    # Slicer installs this one without its dependencies.
    bare = [one for one in wanted if one == PYKWALIFY]
    pins = run(
        *("uv", "pip", "compile", "-", "--quiet", "--no-annotate", "--no-header", *WHEELS_ONLY),
        *("--python-platform", uv_name, "--constraints", constraints),
        given="\n".join(one for one in wanted if one not in bare),
    )
    report = run(
        *("pip", "install", "--dry-run", "--quiet", "--report", "-", "--no-deps", "--use-feature", "fast-deps"),
        *(*WHEELS_ONLY, "--target", folder / "unused", *(f"--platform={name}" for name in pip_names)),
        *(*pins.split(), *bare),
    )
    return [one["download_info"]["url"].rpartition("/")[2] for one in json.loads(report)["install"]]


def oldest_macos(wheels: list[str]) -> str:
    """The first version that the wheels run on, Slicer's own apart, and the wheels that set it."""
    needs = {
        wheel: min((int(major), int(minor)) for major, minor in tags)
        for wheel in wheels
        if (tags := re.findall(r"macosx_(\d+)_(\d+)", wheel)) and f"{wheel.split('-')[0]}==" not in SLICERS_OWN
    }
    major, minor = newest = max(needs.values())
    names = [" ".join(wheel.split("-")[:2]) for wheel, version in needs.items() if version == newest]
    return f"from macOS {major}.{minor} ({', '.join(names)})"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for group in sys.argv[1:] or PACKAGES:
            for platform in PLATFORMS:
                try:
                    wheels = wheels_for(group, platform, Path(scratch))
                except subprocess.CalledProcessError as error:
                    answer = f"NO. {' '.join(error.stderr.split())}"
                else:
                    answer = f"{len(wheels)} wheels {oldest_macos(wheels) if platform == 'macOS' else ''}"
                print(f"{group:<11}{platform:<8}{answer}", flush=True)
