import pickle
from dataclasses import replace

import numpy as np
import pytest
from support import make_scan, with_voxels

from nodulesuite.api.one_scan import analyze, analyze_cut
from nodulesuite.api.settings import Settings
from nodulesuite.core.analysis import margin_of
from nodulesuite.core.scan import Scan
from nodulesuite.core.segments import SegmentChoice, cut_segments
from nodulesuite.imaging.formats.itk import to_sitk
from nodulesuite.imaging.formats.reading import Case
from nodulesuite.imaging.outline import Outline, masks_by_label
from nodulesuite.methods.risk.inputs import Preprocessing
from nodulesuite.panels.worker_calls import analyse


@pytest.fixture
def case(chest):
    return Case(chest[0], [Outline(f"s{n}", f"s{n}", mask) for n, mask in masks_by_label(chest[1]).items()])


def sent(case, settings):
    """The scan as a worker receives it."""
    choices = {outline.id: SegmentChoice(0) for outline in case.outlines}
    return pickle.loads(pickle.dumps(Scan(cut_segments(case, choices, margin_of(settings.analyses())), id="scan")))


def test_after_any_change_the_results_are_those_of_a_fresh_analysis(case):
    first, *others = case.outlines
    halved = first.mask.array_zyx & (np.indices(first.mask.array_zyx.shape)[2] > 2)
    usual = Settings.of()
    for changed, settings in (
        (case, usual),
        (replace(case, outlines=others), usual),
        (replace(case, outlines=[replace(first, mask=replace(first.mask, array_zyx=halved)), *others]), usual),
        (replace(case, findings={"age": 70, "contrast": "yes"}), usual),
        (case, Settings.of(ignore_scope=True, options={"habitat_radius": 2.5})),
    ):
        warm, fresh = analyse(sent(changed, settings), None, settings), analyze_cut(sent(changed, settings), settings)
        assert warm.rows == fresh.rows
        assert warm.findings_text == fresh.findings_text


def test_only_a_new_nodule_is_prepared_for_the_network(case, monkeypatch):
    settings, prepared, prepare = Settings.of("risk"), [], Preprocessing.prepare
    analyse(sent(case, settings), None, settings)
    monkeypatch.setattr(Preprocessing, "prepare", lambda self, one: prepared.append(one.name) or prepare(self, one))
    renamed = replace(case, outlines=[replace(case.outlines[0], name="new"), *case.outlines[1:]])
    analyse(sent(renamed, settings), None, settings)
    assert set(prepared) == {"new"}


def test_analyze_keeps_the_last_scans_nodules_and_no_others(chest, monkeypatch):
    scan, labels = map(to_sitk, chest)
    first, prepared, prepare = analyze(scan, labels), [], Preprocessing.prepare
    expected = [dict(row) for row in first.rows]
    first.rows[0]["risk_score"] = 2.0
    first.maps[0]["habitat_map"] *= 0
    monkeypatch.setattr(Preprocessing, "prepare", lambda self, one: prepared.append(one.name) or prepare(self, one))

    again = analyze(scan, labels)
    assert (again.rows, prepared) == (expected, [])
    assert max(again.maps[0]["habitat_map"]) > 0

    corrected = chest[1].array_zyx.copy()
    corrected[tuple(np.argwhere(corrected == 2)[0])] = 0
    assert analyze(scan, to_sitk(with_voxels(chest[1], corrected))).rows[1]["volume_mm3"] < expected[1]["volume_mm3"]
    assert set(prepared) == {"2"}

    analyze(*map(to_sitk, make_scan(seed=1)))
    prepared.clear()
    assert analyze(scan, labels).rows == expected
    assert set(prepared) == {"1", "2", "3"}
