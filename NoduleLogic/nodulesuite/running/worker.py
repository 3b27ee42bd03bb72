"""The script that worker processes run. It ends as soon as its standard input closes.

``worker.py FOLDER`` makes the call in that folder. With no folder, it makes one for each line of its input, which
names a folder in JSON.
"""

import json
import os
import queue
import sys
import threading
import traceback
from pathlib import Path


def _read_input() -> "queue.SimpleQueue[bytes]":
    """Killing Slicer's launcher leaves its Python running, so a closed pipe is the signal to stop."""
    pipe = os.fdopen(os.dup(0), "rb", buffering=0)
    # On Windows, a thread that waits on the real standard input blocks the loading of libraries.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def watch() -> None:
        for line in pipe:
            lines.put(line)
        os._exit(130)

    threading.Thread(target=watch, daemon=True).start()
    return lines


def _arrange_path() -> None:
    """Use the library beside this file, and hide Slicer's `slicer` package from shap, which has one of its own."""
    here = Path(__file__).resolve().parent
    marks = ("slicer/ScriptedLoadableModule.py", "slicer/slicer_core.py")
    others = [
        entry for entry in sys.path if Path(entry).resolve() != here and not any(Path(entry, m).exists() for m in marks)
    ]
    sys.path[:] = [str(here.parent.parent), *others]


def _installed() -> set[Path]:
    """The records of the installed packages, whose names hold their versions."""
    return {record for entry in sys.path for record in Path(entry).glob("*.dist-info")}


def _make_call(folder: Path) -> None:
    from nodulesuite.errors import MissingPackageError, NoduleSuiteError, unexpected
    from nodulesuite.running.process import CALL_FILE, RESULT_FILE, keeping_remarks, receive, send

    with keeping_remarks(folder):
        try:
            call, keywords = receive(folder / CALL_FILE)
            result = call(**keywords)
        except NoduleSuiteError as error:
            result = error
        except ModuleNotFoundError as error:
            result = MissingPackageError(f"{sys.executable} lacks {error.name}. Install nodulesuite in that Python.")
        except Exception as error:
            traceback.print_exc()
            result = NoduleSuiteError(unexpected(error))
    sys.stdout.flush()
    send(folder / RESULT_FILE, result)


def _serve(lines: "queue.SimpleQueue[bytes]") -> None:
    """Modules that are already imported would outlast an upgrade of their package, so that ends the process."""
    from nodulesuite.running.process import OUTDATED

    installed = _installed()
    while True:
        folder = Path(json.loads(lines.get()))
        if _installed() != installed:
            sys.exit(OUTDATED)
        _make_call(folder)


def main(arguments: list[str]) -> None:
    lines = _read_input()
    _arrange_path()
    if arguments:
        _make_call(Path(arguments[0]))
    else:
        _serve(lines)


if __name__ == "__main__":
    main(sys.argv[1:])
