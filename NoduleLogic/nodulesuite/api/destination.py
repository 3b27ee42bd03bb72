"""Where a job on a cohort keeps its files."""

import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

from nodulesuite.api.inputs import PathLike, as_path
from nodulesuite.core.folder import MODEL_FILE
from nodulesuite.errors import InputError
from nodulesuite.files import require_unused
from nodulesuite.running.claims import LOCK_FILE, OUTLINES_ENDING, STATE_FOLDER, reserved
from nodulesuite.running.outputs import FINISHED_FILE, content_of
from nodulesuite.running.provenance import RUN_FILE

# The files that lie beside a job's output are named after it, with these endings.
BESIDE = (".key.csv", f".{RUN_FILE}", "-predictions.csv", OUTLINES_ENDING)
# Another job in the same place changes at least one of these, and the user has no reason to.
WITNESSES = (f"/{STATE_FOLDER}/{FINISHED_FILE}", f"/{RUN_FILE}", f".{RUN_FILE}", f"/{MODEL_FILE}", "/metrics.json")


class Destination:
    """The user's `output` or, without one, a temporary place called `name`, which lasts as long as this object."""

    def __init__(self, output: PathLike | None, name: str) -> None:
        self.output = None if output is None and name else as_path(output, "The output")
        self.path = self.output or Path(tempfile.mkdtemp(prefix="nodulesuite-"), name)
        if self.output is None:
            weakref.finalize(self, shutil.rmtree, self.path.parent, ignore_errors=True)
        # The working directory may change before the results are read.
        self.absolute = self.path.absolute()
        self._sealed: list[str] = []

    def __deepcopy__(self, memo: object) -> "Destination":
        """A copy of the results keeps their temporary files too."""
        return self

    def seal(self) -> None:
        """Note which job's files are here now."""
        self._sealed = self._witnesses()

    def unchanged(self) -> Path:
        """The place, if it still holds the files that it held when it was sealed."""
        if not self.absolute.exists() or self._witnesses() != self._sealed:
            raise InputError(
                f"{self.absolute} no longer holds these results: it was removed, or a later run wrote there. Run the "
                "job again, and give each run that you want to keep an output of its own."
            )
        return self.absolute

    def _witnesses(self) -> list[str]:
        return [content_of(Path(f"{self.absolute}{ending}")) for ending in WITNESSES]

    def copy_to(self, target: Path, write_table: Callable[[Path], None]) -> None:
        """An output that is one table is written anew, since `target` may ask for another format."""
        source = self.unchanged()
        if target.is_relative_to(source):
            raise InputError(f"{target} is where these results already are, or inside it. Choose another place.")
        beside = [ending for ending in BESIDE if Path(f"{source}{ending}").exists()]
        for ending in beside:
            require_unused(Path(f"{target}{ending}"))
        if source.is_dir():
            with reserved(target) as staged:
                shutil.copytree(source, staged, ignore=shutil.ignore_patterns(LOCK_FILE), dirs_exist_ok=True)
        else:
            require_table_name(target)
            require_unused(target)
            write_table(target)
        for ending in beside:
            if ending == OUTLINES_ENDING:
                shutil.copytree(f"{source}{ending}", f"{target}{ending}", dirs_exist_ok=True)
            else:
                shutil.copy(f"{source}{ending}", f"{target}{ending}")


def require_table_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"{path} is not a table's name. End it in .csv or .xlsx.")
