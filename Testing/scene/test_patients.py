"""Whatever is chosen for one patient stays with that patient's CT."""

import base64
import itertools
import json
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer
from support import make_scan

from nodulesuite.api.settings import Settings
from nodulesuite.imaging.formats.reading import Case
from nodulesuite.imaging.outline import Outline, masks_by_label
from nodulesuite.imaging.volume import moved
from nodulesuite.methods.habitat.mapping import STYLES
from nodulesuite.panels.logic import NodeAnalysis, have_settings_changed
from nodulesuite.scene import maps, marks, ownership, results, showing
from nodulesuite.scene.choices import ForeignSegmentationError, ScanChoices
from nodulesuite.scene.pairing import Pairing
from nodulesuite.scene.reading import get_finding, set_finding
from nodulesuite.scene.settings import SceneSettings
from nodulesuite.scene.stored import RESULTS, analysis_of, comparison_of, store_results
from nodulesuite.scene.writing import add_scan, add_segmentation

# Saved by release 0.1.0, and never to be made again. All three CTs share one grid. Anna's two were compared, with a
# typed interval and a corrected pair, and ticked under Over time. Then Bert's CT was chosen, and Apply scored Anna's
# outline on it.
VERSION_1 = Path(__file__).with_name("version1.mrb")


@pytest.fixture
def settings(scene):
    for name in ("Red", "Yellow"):
        for node in (slicer.vtkMRMLSliceNode(), slicer.vtkMRMLSliceCompositeNode()):
            node.SetLayoutName(name)
            scene.AddNode(node)
    return SceneSettings(scene)


def layers_of(scene):
    return marks.nodes_of(scene, showing.COMPOSITE)


def case_at(offset_voxels=0.0):
    scan, labels = (replace(one, ijk_to_lps=moved(one.ijk_to_lps, np.full(3, offset_voxels))) for one in make_scan())
    return Case(scan, [Outline(f"Segment_{n}", f"Segment_{n}", mask) for n, mask in masks_by_label(labels).items()])


def load_ct(scene, name, offset_voxels=0.0):
    """As Slicer does, this puts it into every view."""
    volume = add_scan(scene, case_at(offset_voxels), name)
    for layers in layers_of(scene):
        layers.SetBackgroundVolumeID(volume.GetID())
    return volume


def load_outlines(volume, offset_voxels=0.0):
    """From a file, a segmentation says nothing of its CT."""
    node = add_segmentation(volume, case_at(offset_voxels), {})
    node.RemoveNodeReferenceIDs(node.GetReferenceImageGeometryReferenceRole())
    return node


def load_patient(settings, name, offset_voxels=0.0):
    volume = load_ct(settings.scene, name, offset_voxels)
    segmentation = load_outlines(volume, offset_voxels)
    settings.follow_views()
    return volume, segmentation


def is_visible(node):
    return bool(node.GetDisplayNode().GetVisibility())


@pytest.mark.parametrize("offset_voxels", [0.0, 0.4])
def test_a_new_ct_never_inherits_a_segmentation_even_on_the_same_grid(scene, settings, offset_voxels):
    first = load_patient(settings, "Anna")
    assert settings.inputs == first
    second = load_ct(scene, "Bert", offset_voxels)
    settings.follow_views()
    assert (settings.inputs, is_visible(first[1])) == ((second, None), False)
    with pytest.raises(ForeignSegmentationError, match="belongs to the CT 'Anna', not to 'Bert'"):
        settings.current.choose_segmentation(first[1])
    assert settings.inputs == (second, None)

    settings.choose(first[0])
    assert (settings.inputs, is_visible(first[1])) == (first, True)
    assert showing.scans_on_show(scene) == [first[0]] * 2


def test_patients_loaded_together_are_told_apart_by_their_grids(scene, settings):
    anna, bert = load_ct(scene, "Anna"), load_ct(scene, "Bert", 0.4)
    of_bert, of_anna = load_outlines(bert, 0.4), load_outlines(anna)
    settings.follow_views()
    assert (settings.inputs, is_visible(of_anna)) == ((bert, of_bert), False)
    settings.choose(anna)
    assert (settings.inputs, is_visible(of_anna), is_visible(of_bert)) == ((anna, of_anna), True, False)


def test_a_grid_that_two_cts_share_decides_nothing(scene, settings):
    anna, bert = load_ct(scene, "Anna"), load_ct(scene, "Bert")
    outlines = load_outlines(anna)
    settings.follow_views()
    assert (settings.inputs, is_visible(outlines)) == ((bert, None), False)
    settings.choose(anna, outlines)
    assert (settings.inputs, is_visible(outlines)) == ((anna, outlines), True)


def test_outlines_loaded_before_their_ct_wait_for_it(scene, settings):
    anna = load_ct(scene, "Anna")
    of_bert = load_outlines(anna, 0.4)
    settings.follow_views()
    assert settings.inputs == (anna, None)
    bert = load_ct(scene, "Bert", 0.4)
    settings.follow_views()
    assert settings.inputs == (bert, of_bert)


def test_the_outlines_of_a_deleted_ct_do_not_pass_to_the_next(scene, settings):
    anna, outlines = load_patient(settings, "Anna")
    scene.RemoveNode(anna)
    bert = load_ct(scene, "Bert")
    settings.follow_views()
    assert (settings.inputs, is_visible(outlines)) == ((bert, None), False)


def test_the_reader_may_share_outlines_between_two_reconstructions(scene, settings):
    sharp, outlines = load_patient(settings, "sharp")
    smooth = load_ct(scene, "smooth", 0.4)
    ScanChoices(smooth).choose_segmentation(outlines, same_patient=True)
    for volume in (smooth, sharp):
        settings.choose(volume)
        assert (settings.inputs, is_visible(outlines)) == ((volume, outlines), True)
    ScanChoices(smooth).choose_segmentation(None)
    settings.choose(smooth)
    assert (settings.inputs, is_visible(outlines)) == ((smooth, None), False)
    assert ScanChoices(sharp).segmentation is outlines


def test_a_wrong_choice_can_be_taken_back(scene, settings):
    anna, bert = load_ct(scene, "Anna"), load_ct(scene, "Bert")
    of_anna = load_outlines(anna)
    settings.choose(bert, of_anna)
    settings.current.choose_segmentation(None)
    settings.choose(anna, of_anna)
    assert (settings.inputs, ownership.scans_of(of_anna)) == ((anna, of_anna), [anna])


def test_what_the_reader_hid_stays_hidden(settings):
    anna, outlines = load_patient(settings, "Anna")
    outlines.GetDisplayNode().SetVisibility(False)
    load_patient(settings, "Bert", 0.4)
    settings.choose(anna)
    assert not is_visible(outlines)


def chosen(choices):
    earlier = choices.earlier.volume
    series = [scan.GetName() for scan in choices.series]
    return earlier and earlier.GetName(), choices.interval_days, choices.unticked, choices.selected, series


def test_choices_stay_with_their_patient_also_in_a_scene_opened_into_another(scene, settings, reopen, tmp_path):
    before, now = load_patient(settings, "Anna 2020"), load_patient(settings, "Anna 2021", 0.2)
    choices = settings.current
    choices.choose_earlier(before[0])
    choices.typed_interval_days, choices.unticked, choices.selected = 137, ["Segment_1"], "Segment_3"
    choices.tick_in_series(before[0], True)
    assert choices.earlier.nodes == before
    load_patient(settings, "Bert", 0.4)
    assert chosen(settings.current) == (None, None, [], "", [])
    settings.choose(now[0])
    annas = ("Anna 2020", 137, ["Segment_1"], "Segment_3", ["Anna 2020"])
    assert chosen(settings.current) == annas

    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    other = slicer.vtkMRMLScene()
    carl = load_patient(SceneSettings(other), "Carl", 0.6)
    reopen(tmp_path / "scene.mrb", into=other)
    assert chosen(ScanChoices(other.GetFirstNodeByName("Anna 2021"))) == annas
    assert (ScanChoices(carl[0]).nodes, chosen(ScanChoices(carl[0]))) == (carl, (None, None, [], "", []))


def test_an_interval_belongs_to_two_scans_and_yields_to_their_dates(settings):
    first, second, now = (load_patient(settings, name, n / 5)[0] for n, name in enumerate("abc"))
    choices = settings.current
    choices.choose_earlier(second)
    choices.typed_interval_days = 137
    choices.choose_earlier(first)
    assert choices.interval_days is None
    choices.choose_earlier(second)
    assert choices.interval_days == 137
    set_finding(now, "date", "2023-01-16")
    assert choices.interval_days == 137
    set_finding(second, "date", "2020-01-01")
    assert (choices.interval_days, choices.typed_interval_days) == (1111, 137)


def test_only_the_earlier_ct_may_stand_beside_the_current_one(scene, settings):
    bert, before, now = (load_patient(settings, name, n / 5)[0] for n, name in enumerate(("Bert", "before", "now")))
    settings.current.choose_earlier(before)
    layers_of(scene)[1].SetBackgroundVolumeID(before.GetID())
    settings.follow_views()
    assert (settings.inputs[0], showing.scans_on_show(scene)) == (now, [now, before])
    displays = [ScanChoices(scan).segmentation.GetDisplayNode() for scan in (now, before, bert)]

    def drawn():
        views = marks.nodes_of(scene, showing.SLICE)
        return [[display.GetVisibility(view.GetID()) for view in views] for display in displays]

    assert drawn() == [[True, False], [False, True], [False, False]]
    settings.choose(now)
    assert drawn() == [[True, True], [False, False], [False, False]]
    layers_of(scene)[1].SetBackgroundVolumeID(bert.GetID())
    settings.follow_views()
    assert (settings.inputs[0], showing.scans_on_show(scene)) == (bert, [bert, bert])


def test_maps_and_converted_habitats_stay_off_another_ct(scene, settings, python):
    table = NodeAnalysis(*load_patient(settings, "Anna"), Settings.of("habitat", options={"moran_map": True})).run(
        python
    )
    converted, outputs, red = (
        maps.convert_to_segments(table, "habitats", STYLES),
        maps.outputs_of(table),
        layers_of(scene)[0],
    )
    red.SetLabelVolumeID(outputs["overlay"].GetID())
    settings.follow_views()
    assert red.GetLabelVolumeID() == outputs["overlay"].GetID()
    load_patient(settings, "Bert", 0.4)
    assert (red.GetLabelVolumeID(), any(map(is_visible, converted))) == (None, False)
    red.SetBackgroundVolumeID(outputs["moran_map Segment_1"].GetID())
    settings.follow_views()
    assert settings.inputs == marks.inputs_of(table)


def test_a_view_shows_a_nodule_if_it_cuts_it_on_the_screen(scene, settings):
    views = marks.nodes_of(scene, showing.SLICE)
    for view in views:
        view.SetFieldOfView(50, 50, 1)
        view.JumpSliceByCentering(-10, -20, 30)
    centres_lps = ([10, 20, 30], [30, 20, 33], [10, 20, 35], [40, 20, 30], [-10, -20, 30])
    cube = np.array(list(itertools.product((-4, 4), repeat=3)))
    assert showing.shares_of_views(views, [cube * (4, 4, 1) + (10, 20, 40)]) == [0]
    assert showing.shares_of_views(views, [cube + centre for centre in centres_lps]) == [1, 1, 0, 0, 0]
    assert showing.shares_of_views(views, []) == []
    view.JumpSliceByCentering(-10, -20, 60)
    assert showing.shares_of_views(views, [cube + centres_lps[0]]) == [0.5]


def test_a_scene_of_the_first_release_opens_whole_and_without_its_mix_ups(reopen):
    scene = reopen(VERSION_1)
    before, now, bert = (ScanChoices(scene.GetFirstNodeByName(name)) for name in ("Anna 2020", "Anna 2021", "Bert"))
    settings = SceneSettings(scene)
    settings.follow_views()
    assert settings.inputs == (bert.volume, None)
    assert chosen(bert) == (None, None, [], "", [])

    assert chosen(now) == ("Anna 2020", 137, [], "", ["Anna 2020"])
    assert [one.segmentation.GetName() for one in (before, now)] == ["Anna 2020 nodules", "Anna 2021 nodules"]
    assert Pairing(now.nodes, before.nodes).given == {"Segment_1": "Segment_1"}
    assert (get_finding(now.volume, "age"), settings.get("habitat")["radius_mm"]) == ("61", 1.8)
    assert ownership.scans_of(scene.GetFirstNodeByName("Segment_1 habitats segments")) == [now.volume]
    tables = marks.result_tables(scene)
    results.refresh_staleness(*tables)
    assert [results.is_stale(table) for table in tables] == [False] * 5
    for module, read in (("risk", analysis_of), ("habitat", analysis_of), (marks.FOLLOW_UP, comparison_of)):
        (row,) = read(marks.find_table(scene, module, *now.nodes)).rows
        assert row["volume_mm3"] == pytest.approx(4 / 3 * np.pi * 4.5**3 / 1.15, rel=0.05)


def test_results_of_the_first_release_keep_their_settings_and_lose_nothing_when_stored_again(reopen):
    def as_json(table):
        return json.loads(zlib.decompress(base64.b64decode(table.GetAttribute(RESULTS))))

    scene = reopen(VERSION_1)
    tables = {table.GetAttribute(marks.MODULE): table for table in marks.result_tables(scene)}
    assert not have_settings_changed(analysis_of(tables["risk"]), Settings.of("risk"))
    settings = [Settings.of("habitat", options={"habitat_radius": radius}) for radius in (1.8, 2.0)]
    assert [have_settings_changed(analysis_of(tables["habitat"]), one) for one in settings] == [False, True]

    for module, read in (("risk", analysis_of), ("habitat", analysis_of), (marks.FOLLOW_UP, comparison_of)):
        before = as_json(tables[module])
        store_results(tables[module], read(tables[module]))
        after = as_json(tables[module])
        for old, new in zip(before.pop("records"), after.pop("records"), strict=True):
            assert (new.keys(), new["row"]) == (old.keys(), old["row"])
            assert new.get("details", {}).items() >= old.get("details", {}).items()
        assert after == before
