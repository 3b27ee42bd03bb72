"""Other libraries' warnings stay off the terminal, and ours reach it, from worker processes too."""

import logging
import os
import subprocess
import sys
import threading
import warnings

import pytest

from nodulesuite.cli.main import _log_on_terminal
from nodulesuite.logs import collected_warnings
from nodulesuite.running.pool import Workers


@pytest.mark.parametrize("asked_for", [False, True])
def test_a_librarys_warning_is_kept_but_printed_only_on_request(capsys, monkeypatch, asked_for):
    def warn_twice(item):
        warnings.warn("an old keyword", FutureWarning, stacklevel=1)
        logging.getLogger("nodulesuite.example").warning("check row 3")
        return item

    monkeypatch.setattr(sys, "warnoptions", ["default"] if asked_for else [])
    with _log_on_terminal(), collected_warnings() as kept:
        list(Workers(1).run(warn_twice, [1]))
    assert [one.text for one in kept] == ["FutureWarning: an old keyword", "check row 3"]
    assert capsys.readouterr().err == ("FutureWarning: an old keyword\n" if asked_for else "") + "check row 3\n"


def test_replacing_a_worker_that_has_grown_is_not_mentioned(recwarn):
    def as_loky_does():
        warnings.warn_explicit("A worker was restarted", UserWarning, "", 1, "loky.process_executor")
        warnings.warn("the user's own", stacklevel=1)

    with collected_warnings():
        thread = threading.Thread(target=as_loky_does)
        thread.start()
        thread.join()
    assert [str(one.message) for one in recwarn] == ["the user's own"]


@pytest.mark.skipif(os.name != "posix", reason="only there are semaphores tracked")
def test_a_semaphore_that_is_left_at_the_end_is_not_mentioned():
    script = (
        "from loky.backend import resource_tracker; from nodulesuite.running.pool import Workers;"
        "list(Workers(1).run(abs, [1])); resource_tracker.register('/nodulesuite-test-gone', 'semlock')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
