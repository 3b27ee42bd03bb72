"""The progress bars, as a log file gets them."""

import pytest
import tqdm.std

from nodulesuite.cli.main import Bars


@pytest.fixture
def line_after(monkeypatch, capsys):
    """Report (seconds since the start, steps done of 100) in turn, and give the last line that was written."""
    clock = [0]
    monkeypatch.setattr(tqdm.std, "time", lambda: clock[0])

    def report(*moments):
        bars = Bars()
        for seconds, done in moments:
            clock[0] = seconds
            bars("Work", done, 100)
        line = capsys.readouterr().err.split("\r")[-1]
        bars.close()
        return line

    return report


def test_a_step_is_not_counted_until_it_is_finished(line_after):
    assert " 99/100 " in line_after((0, 0), (30, 99.6))


def test_work_that_was_resumed_does_not_shorten_the_time_left(line_after):
    assert "09:00 left" in line_after((0, 0), (30, 81), (60, 82))
