"""The Python that workers run in, and installing what it lacks on first use."""

import importlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar

import slicer
import slicer.packaging
from slicer.i18n import tr as _

from nodulesuite import optional
from nodulesuite.api.needs import Needs, needs_of
from nodulesuite.errors import MissingPackageError
from nodulesuite.panels import workers
from nodulesuite.running.process import Python

OTHER_PYTHON = "NoduleSuite/OtherPython"
PYTHON_VARIABLE = "NODULESUITE_PYTHON"
USE_OTHER_PYTHON = _(
    "You can install nodulesuite in another Python instead, and choose that Python under Setup "
    "or in the variable NODULESUITE_PYTHON."
)
NOT_INSTALLED = _("The packages that this needs were not installed.")
Consent = Literal["ask", "given", "refused"]
T = TypeVar("T")

# The requirements of each installation that has succeeded since Slicer started.
_installations: list[list[str]] = []
# The dialogs run the event loop, in which another job may start by itself. It must not bring a second dialog or pip.
_installing = threading.Lock()


def installation_count() -> int:
    """When this rises, a job that lacked packages may have them, whichever module asked for them."""
    return len(_installations)


def python_from_environment() -> str:
    return os.environ.get(PYTHON_VARIABLE, "")


def other_python() -> str:
    return python_from_environment() or str(slicer.app.userSettings().value(OTHER_PYTHON) or "")


def set_other_python(path: str) -> None:
    """This is a setting of the application. Kept in a scene, it would let a colleague's file run a program."""
    slicer.app.userSettings().setValue(OTHER_PYTHON, path)


def worker_python() -> Python:
    if other := other_python():
        return Python(other, slicer.util.startupEnvironment())
    launcher = shutil.which("PythonSlicer") or str(Path(slicer.app.slicerHome, "bin", "PythonSlicer"))
    # Other extensions, SlicerRadiomics among them, are only on the running application's path.
    return Python(launcher, {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))})


def ensure_packages(needs: Needs, consent: Consent = "ask") -> None:
    """Install what Slicer's Python lacks. Another Python is the user's own, and is never changed."""
    if other_python():
        return
    importlib.invalidate_caches()
    if needs.radiomics and not optional.HAS_PREBUILT_WHEEL:
        if not find_spec("radiomics") and not optional.has_features():
            _install_extension("SlicerRadiomics", "Computing radiomic features", consent)
        optional.require_features()
    if needs.parameter_file and not find_spec("radiomics"):
        # pip cannot supply it, so nothing is downloaded for a job that would then be refused.
        optional.require_radiomics()
    requirements = _lacking(needs)
    if optional.PACKAGES["deep"]["torch"] in requirements:
        _install_torch(consent)
    _install(requirements, consent)


def _lacking(needs: Needs) -> list[str]:
    """The feature engine comes with the core packages, so that there is one question whichever job is the first."""
    lacking = {extra: optional.missing(extra) for extra in needs.extras}
    engine = optional.missing_engine() if needs.radiomics or lacking.get("core") else []
    return list(dict.fromkeys(chain(*lacking.values(), engine)))


def needs_of_call(call: "partial[Any]", consent: Consent = "ask") -> Needs:
    """What Slicer's Python needs for a call of the API. Finding out can take reading its cohort and its models."""
    if other_python():
        return Needs([], radiomics=False)
    return with_packages(partial(needs_of, call), consent)


def with_packages(step: Callable[[], T], consent: Consent = "ask") -> T:
    """Take a step in Slicer's own process. If it lacks a package, offer that and take the step again.

    So the step must change nothing before it asks for its packages.
    """
    offered: set[str] = set()
    while True:
        try:
            return step()
        except MissingPackageError as error:
            if offered.issuperset(error.requirements):
                raise
            # If the workers run in this Python too, they will need the rest, and one question is enough.
            rest = [] if other_python() else _lacking(Needs(["core"], radiomics=False))
            requirements = list(dict.fromkeys([*error.requirements, *rest]))
        offered.update(requirements)
        _install(requirements, consent)


def ensure_writable(path: Path) -> None:
    """Slicer's own process writes tables, so it needs openpyxl for a workbook whichever Python the workers use."""
    if path.suffix.lower() == ".xlsx":
        with_packages(partial(optional.require_package, "openpyxl", "Writing XLSX"))


def _install(requirements: list[str], consent: Consent) -> None:
    if not requirements:
        return
    if consent == "refused":
        raise MissingPackageError(
            _("These packages are missing: {}. Add --install to install them.").format(", ".join(requirements))
        )
    declined = MissingPackageError(f"{NOT_INSTALLED} {_('Try again, and agree to the installation.')}")
    if _installing.locked():
        raise declined
    with _installing:
        if consent == "ask" and not user_agrees(requirements):
            raise declined
        _install_agreed(requirements, consent)


def _install_agreed(requirements: list[str], consent: Consent) -> None:
    workers.release_all()
    try:
        _run_pip(requirements, show_progress=consent == "ask")
    except (RuntimeError, subprocess.CalledProcessError) as error:
        remedy = _("Slicer's log has pip's own message. The usual cause is the network: check it, and try again.")
        if consent != "ask":
            # No dialog has listed them.
            remedy += " " + _("The packages are: {}.").format(", ".join(requirements))
        raise MissingPackageError(f"{NOT_INSTALLED} {remedy}") from error
    finally:
        importlib.invalidate_caches()
    _installations.append(requirements)


def user_agrees(requirements: list[str]) -> bool:
    if _installations:
        need = _("The packages that you have installed are ready, but this job needs some more.")
    else:
        need = _("NoduleSuite needs further Python packages.")
    question = need + _(
        " Download them and install them into Slicer's Python now?\n\nYou will not need to restart Slicer."
    )
    title = _("NoduleSuite - Install Python Packages")
    return bool(slicer.util.confirmOkCancelDisplay(question, title, detailedText="\n".join(requirements)))


def _run_pip(requirements: list[str], *, show_progress: bool) -> None:
    """Slicer's `pip_ensure` would ask the question too, but cannot leave out one package's dependencies."""
    bare = [one for one in requirements if one == optional.PYKWALIFY]
    words = [one for one in requirements if one not in bare]
    if bare:
        words += [optional.RUAMEL_YAML, "--no-warn-conflicts"]
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text(optional.slicers_constraints())
        slicer.packaging.pip_install(
            words,
            constraints=constraints,
            no_deps_requirements=bare or None,
            requester="NoduleSuite",
            show_progress=show_progress,
        )


def _install_torch(consent: Consent) -> None:
    """The PyTorch extension picks the build that suits the graphics card."""
    if (sys.platform, platform.machine()) == ("darwin", "x86_64"):
        cause = _(
            "A network needs torch, and there is no current torch for Slicer on macOS. Clinical, radiomics, habitat "
            "and rule models can be trained without it."
        )
        raise MissingPackageError(f"{cause} {USE_OTHER_PYTHON}")
    if not find_spec("PyTorchUtils"):
        _install_extension("PyTorch", "Training", consent)
    if consent == "refused":
        raise MissingPackageError(_("torch is missing. Add --install to install it."))
    logic = importlib.import_module("PyTorchUtils").PyTorchUtilsLogic()
    version = optional.PACKAGES["deep"]["torch"].removeprefix("torch")
    try:
        installed = logic.installTorch(askConfirmation=consent == "ask", torchVersionRequirement=version)
    except subprocess.CalledProcessError:
        installed = None
    if installed is None:
        raise MissingPackageError(_("torch was not installed.") + " " + USE_OTHER_PYTHON)


def _install_extension(name: str, purpose: str, consent: Consent) -> None:
    """This always raises, since an extension can only be used after a restart."""
    lacking = _("{purpose} needs the {name} extension.").format(purpose=purpose, name=name)
    if consent == "refused":
        raise MissingPackageError(f"{lacking} {_('Add --install to install it.')} {USE_OTHER_PYTHON}")
    manager = slicer.app.extensionsManagerModel() if hasattr(slicer.app, "extensionsManagerModel") else None
    if manager and (
        consent == "given" or slicer.util.confirmOkCancelDisplay(f"{lacking} {_('Download and install it now?')}")
    ):
        interactive, manager.interactive = manager.interactive, False
        try:
            if manager.installExtensionFromServer(name, False):
                raise MissingPackageError(
                    _("The {} extension is installed. Save your work and restart Slicer.").format(name)
                )
        finally:
            manager.interactive = interactive
    raise MissingPackageError(f"{lacking} {_('It was not installed.')} {USE_OTHER_PYTHON}")
