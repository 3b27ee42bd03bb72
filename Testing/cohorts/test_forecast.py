"""What a job says of its cohort, and of its time, before it starts."""

import logging

import pytest
from support import make_cohort

import nodulesuite
from nodulesuite.cohorts import forecast
from nodulesuite.cohorts.cohort import read_cohort


class StartedError(Exception):
    pass


def stop(stage, done, total):
    raise StartedError


def said_before_the_scans(caplog, function, *arguments, **keywords):
    caplog.clear()
    with caplog.at_level(logging.INFO, "nodulesuite"), pytest.raises(StartedError):
        function(*arguments, progress=stop, **keywords)
    (line,) = [message for message in caplog.messages if "should take" in message]
    return line


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (0, "under a minute"),
        (30, "under a minute"),
        (31, "up to 2 minutes"),
        (600, "5 to 20 minutes"),
        (3000, "20 to 100 minutes"),
        (4 * 3600, "2 to 8 hours"),
        (4 * 86400, "2 to 8 days"),
    ],
)
def test_a_time_is_given_as_a_round_range(seconds, words):
    assert forecast.in_words(seconds) == words


def test_a_training_counts_its_labels_and_takes_longer_with_more_epochs(tmp_path, caplog):
    make_cohort(tmp_path, 24, classes=("no", "yes"))
    cohort = tmp_path / "cohort.csv"
    rows = len(cohort.read_text().splitlines()) - 1
    positive = sum(",yes" in line for line in cohort.read_text().splitlines())

    line = said_before_the_scans(caplog, nodulesuite.train, "risk", cohort, label="label", epochs=1)
    assert line.startswith(f"Found {rows} rows in 24 scans of 24 patients.")
    assert f"'1' in {positive} (the positive class)" in line
    assert "under a minute" in line
    assert " hours" in said_before_the_scans(caplog, nodulesuite.train, "risk", cohort, label="label", epochs=20000)
    assert said_before_the_scans(caplog, nodulesuite.batch, cohort).endswith("This should take under a minute.")


def test_a_heavier_network_is_forecast_to_take_longer(tmp_path, caplog):
    make_cohort(tmp_path, 24, classes=("no", "yes"))

    def said(job, **options):
        return said_before_the_scans(caplog, job, "risk", tmp_path / "cohort.csv", label="label", epochs=600, **options)

    assert " minutes" in said(nodulesuite.train)
    assert " hours" in said(nodulesuite.train, variant="resnet")
    assert " minutes" in said(nodulesuite.study, variants=["mlp"])
    assert " hours" in said(nodulesuite.study, variants=["swin"])


def test_larger_files_take_longer_to_read(tmp_path):
    make_cohort(tmp_path, 2)
    scans = read_cohort(tmp_path / "cohort.csv").scans
    before = forecast.scan_seconds(scans, 0)
    with scans[0].requests[0].image.open("ab") as image:
        image.truncate(int(10 * forecast.BYTES_READ_A_SECOND))
    assert forecast.scan_seconds(scans, 0) - before == pytest.approx(10, abs=0.1)


def test_a_set_that_is_too_small_is_refused_before_any_scan_is_read(tmp_path):
    make_cohort(tmp_path, 30, split=lambda patient, kind: "external" if patient >= 26 else "train")
    with pytest.raises(nodulesuite.InputError, match=r"5 patients in the external set.*Add cases to it"):
        nodulesuite.train("habitat", tmp_path / "cohort.csv", label="label", progress=stop)
