"""Adding and correcting nodules in a scene. The outliner runs in this process, on the phantom."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
import slicer
import vtk

from nodulesuite.api.settings import Settings
from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import FIELDS
from nodulesuite.imaging.formats.reading import Case
from nodulesuite.imaging.matching import best_match
from nodulesuite.imaging.outline import Outline, tight_mask
from nodulesuite.imaging.outline_source import drawn_diameter_mm
from nodulesuite.imaging.phantom import LESIONS, make_phantom
from nodulesuite.imaging.volume import Volume, affine, marked_ijk
from nodulesuite.methods.growth.columns import narrow_change
from nodulesuite.panels import listing, outline_steps
from nodulesuite.panels.logic import NodeAnalysis, NodeComparison
from nodulesuite.panels.proposals import FOUND_GONE, NodeCarrying, Proposals
from nodulesuite.scene import history, marks, segments
from nodulesuite.scene.choices import ScanChoices
from nodulesuite.scene.clicks import NodeClick
from nodulesuite.scene.cuts import Cutter
from nodulesuite.scene.geometry import volume_of
from nodulesuite.scene.history import history_of
from nodulesuite.scene.ownership import scans_in
from nodulesuite.scene.pairing import Pairing
from nodulesuite.scene.reading import get_finding, mask_of, read_nodes, set_finding
from nodulesuite.scene.writing import add_case, add_scan

SOLID, PART_SOLID, GROUND_GLASS = (np.array(lesion.centre_lps, float) for lesion in LESIONS)
AIR = np.array([-145.0, -105.0, 0.0])
ACROSS = np.array([4.5, 0, 0])


@pytest.fixture(scope="module")
def phantom():
    return make_phantom()


@pytest.fixture(autouse=True)
def conversions(scene):
    """The application registers these as it starts. Without them, saving an empty segmentation aborts."""
    slicer.vtkSlicerSegmentationsModuleLogic().SetMRMLScene(scene)


@pytest.fixture
def ct(scene, phantom):
    return add_scan(scene, Case(phantom[0], []), "CT")


def take(steps, meanwhile=lambda: None):
    """Each call is pickled, as for a worker. `meanwhile` is what the reader does while that works."""
    try:
        call = next(steps)
        while True:
            result = pickle.loads(pickle.dumps(call))()
            meanwhile()
            call = steps.send(result)
    except StopIteration as end:
        return end.value


def click(ct, point, **more):
    return take(outline_steps.add_at_point(ct, NodeClick.at(ct, [point])), **more)


def drag(ct, start, end):
    return take(outline_steps.outline_across(ct, NodeClick.at(ct, [start, end])))


def loosen(ct, key, steps, **more):
    return take(outline_steps.change_looseness(ct, key, steps), **more)


def undo(ct, backwards=True, earlier_since=None):
    return take(outline_steps.revert(ct, earlier_since, backwards=backwards))


def outlines(ct):
    choices = ScanChoices(ct)
    return {one.id: one for one in read_nodes(*choices.nodes).outlines} if choices.segmentation else {}


def voxels(ct, key):
    """The CT's voxels that a segment covers, which must be whole ones."""
    mask = outlines(ct)[key].mask
    ijk = volume_of(ct).to_ijk(mask.to_lps(marked_ijk(mask.array_zyx)))
    assert np.abs(ijk - np.rint(ijk)).max() < 0.02
    return set(map(tuple, np.rint(ijk).astype(int).tolist()))


def erase_a_corner(ct, key):
    node = ScanChoices(ct).segmentation
    mask = mask_of(marks.segments_of(node)[key])
    kept = mask.array_zyx & (np.indices(mask.array_zyx.shape)[2] > 1)
    segments.replace_mask(node, key, tight_mask(replace(mask, array_zyx=kept), True))


def with_labels(scene, phantom, *more, numbers=(1,)):
    own = [Outline(f"Segment_{n}", f"Mine {n}", tight_mask(phantom[1], n)) for n in numbers]
    volume, segmentation = add_case(scene, Case(phantom[0], [*own, *more]), "CT")
    ScanChoices(volume).choose_segmentation(segmentation)
    return volume, segmentation


def lungs(phantom):
    scan = phantom[0]
    marked = np.zeros(scan.array_zyx.shape, bool)
    marked[:, 50:230, 40:340] = True
    return Outline("lungs", "lungs", tight_mask(replace(scan, array_zyx=marked), True))


def turn(scene, *nodes):
    matrix = vtk.vtkTransform()
    matrix.Translate(30, -12, 7)
    matrix.RotateZ(20)
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    transform.SetMatrixTransformToParent(matrix.GetMatrix())
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())


def warp(scene, *nodes):
    corners, moved = vtk.vtkPoints(), vtk.vtkPoints()
    for n, corner in enumerate(np.indices((2, 2, 2)).reshape(3, -1).T * 400 - 200):
        corners.InsertNextPoint(corner)
        moved.InsertNextPoint(np.add(corner, (25, 10 * (n % 3), 5)))
    spline = vtk.vtkThinPlateSplineTransform()
    spline.SetBasisToR()
    spline.SetSourceLandmarks(corners)
    spline.SetTargetLandmarks(moved)
    transform = scene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetAndObserveTransformToParent(spline)
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())


def truth(phantom, number):
    return set(map(tuple, marked_ijk(phantom[1].array_zyx == number).tolist()))


def dice(one, other):
    return 2 * len(one & other) / (len(one) + len(other))


def test_a_click_on_a_bare_ct_gives_a_named_segment_of_the_model(ct, phantom):
    key = click(ct, SOLID).segment_id
    assert [(one.name, one.source) for one in outlines(ct).values()] == [("Nodule 1", "model")]
    assert dice(voxels(ct, key), truth(phantom, 1)) > 0.6


def test_a_click_on_air_adds_nothing_and_says_what_to_do(ct):
    assert "drag across" in click(ct, AIR).message
    assert ScanChoices(ct).segmentation is None
    with pytest.raises(InputError, match="outside the CT"):
        click(ct, AIR * 3)


def test_a_click_in_or_beside_an_outlined_nodule_selects_it(ct, phantom, scene):
    key = click(ct, SOLID).segment_id
    assert click(ct, SOLID + 1).segment_id == key
    erase_a_corner(ct, key)
    beside = SOLID - (3.9, 0, 0)
    assert not outlines(ct)[key].mask.nearest(beside[None])[0]
    assert click(ct, beside).segment_id == key
    assert list(outlines(ct)) == [key]


@pytest.mark.parametrize("move", [turn, warp])
@pytest.mark.parametrize("when", ["before", "meanwhile"])
def test_under_a_transform_the_outline_is_on_the_cts_own_voxels(ct, phantom, scene, move, when):
    if when == "before":
        move(scene, ct)
    point = volume_of(ct).to_lps(phantom[0].to_ijk(SOLID[None]))[0]
    key = click(ct, point, meanwhile=lambda: when == "meanwhile" and move(scene, ct)).segment_id
    assert dice(voxels(ct, key), truth(phantom, 1)) > 0.6
    before = len(voxels(ct, key))
    loosen(ct, key, 2)
    assert (len(voxels(ct, key)) > before, outlines(ct)[key].source) == (True, "model")


def test_lungs_neither_block_a_click_nor_change(scene, phantom):
    ct, node = with_labels(scene, phantom, lungs(phantom), numbers=[2])
    node.GetSegmentation().CollapseBinaryLabelmaps(False)
    before = {key: one.mask.array_zyx.copy() for key, one in outlines(ct).items()}
    key = click(ct, SOLID).segment_id
    loosen(ct, key, 1)
    assert list(outlines(ct)) == [*before, key]
    assert all(np.array_equal(outlines(ct)[other].mask.array_zyx, mask) for other, mask in before.items())


def test_a_segmentation_of_anatomy_alone_is_left_to_itself(scene, phantom):
    ct, node = with_labels(scene, phantom, lungs(phantom), numbers=[])
    key = click(ct, SOLID).segment_id
    assert (list(marks.segments_of(node)), list(outlines(ct))) == (["lungs"], [key])


def test_surfaces_are_kept_and_their_nodules_join_the_new_one(scene, phantom):
    ct, node = with_labels(scene, phantom, numbers=[2])
    node.GetSegmentation().CreateRepresentation("Closed surface")
    node.GetSegmentation().SetSourceRepresentationName("Closed surface")
    before = voxels(ct, "Segment_2")
    key = click(ct, SOLID).segment_id
    assert (list(outlines(ct)), voxels(ct, "Segment_2")) == (["Segment_2", key], before)
    assert node.GetSegmentation().GetSourceRepresentationName() == "Closed surface"
    assert list(marks.segments_of(node)) == ["Segment_2"]


def test_a_surface_that_is_removed_comes_back_and_its_file_is_spared(scene, phantom):
    ct, node = with_labels(scene, phantom, numbers=[2])
    node.GetSegmentation().CreateRepresentation("Closed surface")
    node.GetSegmentation().SetSourceRepresentationName("Closed surface")
    before = voxels(ct, "Segment_2")
    take(outline_steps.remove(ct, "Segment_2"))
    assert (outlines(ct), list(marks.segments_of(node))) == ({}, ["Segment_2"])
    undo(ct)
    assert voxels(ct, "Segment_2") == before


def test_a_grid_that_would_change_the_volume_is_refused(scene, phantom):
    coarse = Outline("c", "c", Volume(np.ones((1, 1, 1), bool), affine(np.eye(3) * 15, PART_SOLID)))
    ct, _node = with_labels(scene, phantom, coarse, numbers=[])
    with pytest.raises(InputError, match="Specify geometry"):
        click(ct, SOLID)
    assert list(outlines(ct)) == ["c"]


def test_voxels_that_change_during_the_work_get_no_outline(ct):
    with pytest.raises(InputError, match="Click on it again"):
        click(ct, SOLID, meanwhile=ct.GetImageData().Modified)
    assert outlines(ct) == {}


def test_tighter_and_looser_go_by_the_model_also_in_a_reopened_scene(ct, scene, reopen, tmp_path):
    key = click(ct, SOLID).segment_id
    click(ct, PART_SOLID)
    usual = voxels(ct, key)
    loosen(ct, key, 2)
    looser = voxels(ct, key)
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    opened = reopen(tmp_path / "scene.mrb")
    (again,) = scans_in(opened)
    assert (voxels(again, key), outlines(again)[key].source) == (looser, "model")
    others = {other: voxels(again, other) for other in outlines(again) if other != key}
    loosen(again, key, -2)
    assert voxels(again, key) == usual
    loosen(again, key, -2)
    assert (len(voxels(again, key)) < len(usual) < len(looser), outlines(again)[key].source) == (True, "model")
    assert {other: voxels(again, other) for other in others} == others


def test_looser_keeps_the_readers_edits(ct):
    key = click(ct, SOLID).segment_id
    erased = voxels(ct, key)
    loosen(ct, key, 1, meanwhile=lambda: erase_a_corner(ct, key))
    edited = voxels(ct, key)
    assert edited < erased
    loosen(ct, key, 1)
    steps = ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))
    assert voxels(ct, key) == {(i + di, j + dj, k) for i, j, k in edited for di, dj in steps}
    assert outlines(ct)[key].source == "edited"


def test_a_diameter_adds_a_nodule_or_replaces_one_and_says_if_that_was_the_readers(scene, phantom):
    ct, _node = with_labels(scene, phantom)
    added = drag(ct, GROUND_GLASS - ACROSS, GROUND_GLASS + ACROSS)
    assert (dice(voxels(ct, added.segment_id), truth(phantom, 3)) > 0.4, added.message) == (True, "")
    replaced = drag(ct, SOLID - ACROSS, SOLID + ACROSS)
    assert (replaced.segment_id, "Undo brings" in replaced.message) == ("Segment_1", True)
    assert [(one.name, one.source) for one in outlines(ct).values()] == [("Mine 1", "model"), ("Nodule 1", "model")]
    undo(ct)
    assert (voxels(ct, "Segment_1"), outlines(ct)["Segment_1"].source) == (truth(phantom, 1), "reader")


def test_each_change_is_undone_and_redone_in_turn_whoever_made_it(ct):
    def state():
        return {key: (voxels(ct, key), one.source, one.name) for key, one in outlines(ct).items()}

    states = [state()]
    key = click(ct, SOLID).segment_id
    node = ScanChoices(ct).segmentation
    set_finding(marks.segments_of(node)[key], "lobe", "RUL")
    for change in (
        lambda: loosen(ct, key, 2),
        lambda: erase_a_corner(ct, key),
        lambda: click(ct, PART_SOLID),
        lambda: take(outline_steps.remove(ct, key)),
    ):
        states.append(state())
        change()
    last = state()
    for expected in reversed(states):
        undo(ct)
        assert list(state().items()) == list(expected.items())
    for expected in [*states[1:], last]:
        undo(ct, backwards=False)
        assert state() == expected
    undo(ct)
    assert get_finding(marks.segments_of(node)[key], "lobe") == "RUL"


def test_undo_takes_back_a_finding_before_any_outline_and_says_what_it_did(ct):
    key = click(ct, SOLID).segment_id
    node = ScanChoices(ct).segmentation
    history.enter_as_step(marks.segments_of(node)[key], FIELDS["spiculation"], "yes")
    for typed in ("61", "61"):
        history.enter_as_step(ct, FIELDS["age"], typed)
    undo(ct)
    assert (get_finding(ct, "age"), get_finding(marks.segments_of(node)[key], "spiculation")) == ("", "yes")
    assert (undo(ct).segment_id, get_finding(marks.segments_of(node)[key], "spiculation")) == (key, "")
    undone = undo(ct)
    assert undone.message == "Undone: 'Nodule 1' is removed."
    assert undone.removed.centre_lps == pytest.approx(SOLID, abs=2)
    assert undo(ct, backwards=False).message == "Redone: 'Nodule 1' is restored."
    undo(ct, backwards=False)
    assert get_finding(marks.segments_of(node)[key], "spiculation") == "yes"
    loosen(ct, key, 2)
    assert undo(ct).message == "Undone: the outline of 'Nodule 1' is changed back."


def test_hardening_a_transform_ends_the_history(ct, scene):
    key = click(ct, SOLID).segment_id
    node = ScanChoices(ct).segmentation
    turn(scene, ct, node)
    take(outline_steps.remove(ct, key))
    assert history_of(node).done
    node.HardenTransform()
    assert not history_of(node).done


def test_only_what_changed_is_cut_again(scene, phantom):
    nodes, cutter, risk = with_labels(scene, phantom, numbers=[1, 2]), Cutter(), Settings.of("risk")

    def cut():
        return NodeAnalysis(*nodes, risk, cutter=cutter).call.args[0].nodules

    first = cut()
    erase_a_corner(nodes[0], "Segment_1")
    second = cut()
    assert [a is b for a, b in zip(first, second, strict=True)] == [False, True]
    set_finding(nodes[0], "age", "70")
    assert [nodule.findings["age"] for nodule in cut()] == [70, 70]
    volume_of(nodes[0]).array_zyx[:] += 10
    nodes[0].GetImageData().Modified()
    assert cut()[1].values_hu.mean() == pytest.approx(first[1].values_hu.mean() + 10)


def test_a_large_layer_is_read_again_when_it_changes_or_moves(scene, phantom):
    ct, node = with_labels(scene, phantom, lungs(phantom), numbers=[])
    before = outlines(ct)["lungs"].mask
    erase_a_corner(ct, "lungs")
    assert outlines(ct)["lungs"].mask.size_ijk[0] == before.size_ijk[0] - 2
    layer = marks.segments_of(node)["lungs"].GetRepresentation("Binary labelmap")
    start = outlines(ct)["lungs"].mask.ijk_to_lps[2, 3]
    layer.SetOrigin(np.add(layer.GetOrigin(), (0, 0, 5)))
    assert outlines(ct)["lungs"].mask.ijk_to_lps[2, 3] == pytest.approx(start + 5)


def test_the_best_match_undoes_an_error_of_registration(phantom):
    found = best_match(phantom[0], SOLID, phantom[0], np.add(SOLID, (4, -5, 3)))
    assert found == pytest.approx(SOLID)


SHIFT = np.array([14.0, -9.0, 6.0])


@pytest.fixture
def follow_up(scene, phantom):
    """A later CT, which lies elsewhere, and from which the solid nodule has gone. Both are carried to it."""
    earlier = with_labels(scene, phantom, numbers=[1, 2])
    later = replace(phantom[0], array_zyx=phantom[0].array_zyx.copy())
    k, j, i = np.rint(later.to_ijk(SOLID[None])[0]).astype(int)[::-1]
    later.array_zyx[k - 10 : k + 11, j - 12 : j + 13, i - 12 : i + 13] = -860
    ct = add_scan(scene, Case(replace(later, ijk_to_lps=affine(np.eye(3), SHIFT) @ later.ijk_to_lps), []), "later")
    segments.segmentation_for_nodules(ct)
    ScanChoices(ct).choose_earlier(earlier[0])
    proposals = Proposals(ct, earlier)
    carrying = NodeCarrying(proposals)
    carrying.publish(carrying.call())
    for proposal in proposals.unsettled():
        take(proposals.outline(proposal.earlier_id))
    return proposals


def compared(proposals):
    comparison = NodeComparison(Pairing(ScanChoices(proposals.volume).nodes, proposals.earlier), 90, {})
    return {row["earlier_segment_id"]: row for row in comparison.keep_pairs(comparison.call()).rows}


def states(proposals):
    return {one.earlier_id: one.state for one in proposals.unsettled()}


def test_a_carried_nodule_counts_only_once_the_reader_has_answered(follow_up, phantom):
    proposals, ct = follow_up, follow_up.volume
    assert states(proposals) == {"Segment_1": "not found", "Segment_2": "proposed"}
    assert proposals.place("Segment_1").centre_lps == pytest.approx(SOLID + SHIFT, abs=4)
    assert outlines(ct) == {}
    (drawn,) = (node for node in marks.nodes_of(ct.GetScene(), marks.SEGMENTATION) if node.GetHideFromEditors())
    with pytest.raises(InputError, match="only proposed"):
        NodeAnalysis(ct, drawn, Settings.of("risk"))
    rows = compared(proposals)
    assert [row["pairing"] for row in rows.values()] == ["unpaired"] * 2

    key = proposals.confirm("Segment_2")
    assert (outlines(ct)[key].name, outlines(ct)[key].source) == ("Mine 2", "model")
    assert dice(voxels(ct, key), truth(phantom, 2)) > 0.4
    assert not proposals.have_changed_since(list(rows.values()))
    proposals.settle("Segment_1", "closed")
    assert proposals.have_changed_since(list(rows.values()))
    assert {key: row["pairing"] for key, row in compared(proposals).items()} == {
        "Segment_1": "vanished",
        "Segment_2": "paired",
    }
    assert states(proposals) == {}
    undo(ct)
    assert states(proposals) == {"Segment_2": "proposed"}


def test_undo_takes_back_an_answer_and_spares_what_was_done_on_the_earlier_ct_before(follow_up):
    ct, (earlier, node) = follow_up.volume, follow_up.earlier
    history_of(node)
    erase_a_corner(earlier, "Segment_2")
    history_of(node)
    baseline, since = voxels(earlier, "Segment_2"), history.now()
    follow_up.answer("Segment_2", "rejected")
    follow_up.answer("Segment_1", "closed")
    shown = [undo(ct, earlier_since=since).earlier_id for _ in range(3)]
    assert (shown, voxels(earlier, "Segment_2")) == (["Segment_1", "Segment_2", ""], baseline)
    assert states(follow_up) == {"Segment_1": "not found", "Segment_2": "proposed"}
    undo(ct, backwards=False)
    assert states(follow_up)["Segment_2"] == "rejected"

    loosen(earlier, "Segment_2", 1)
    undone = undo(ct, earlier_since=since)
    assert (undone.earlier_id, "on the earlier CT, 'CT'" in undone.message) == ("Segment_2", True)
    assert voxels(earlier, "Segment_2") == baseline


def test_undo_of_a_confirmation_goes_back_to_its_nodule(follow_up):
    ct, key = follow_up.volume, follow_up.confirm("Segment_2")
    pair = marks.segments_of(ScanChoices(ct).segmentation)[key], marks.segments_of(follow_up.earlier[1])["Segment_2"]
    assert pair[0].GetColor() == pair[1].GetColor()
    assert (undo(ct).earlier_id, outlines(ct), states(follow_up)["Segment_2"]) == ("Segment_2", {}, "proposed")
    assert undo(ct, backwards=False).segment_id == follow_up.partner_of("Segment_2") == key


def test_answers_outlast_another_search_and_stand_in_the_rows(follow_up):
    follow_up.answer("Segment_1", "closed")
    follow_up.answer("Segment_2", "rejected")
    follow_up.keep_places({"Segment_1": np.ones(3)})
    assert (follow_up.uncarried(), states(follow_up)) == ([], {"Segment_2": "rejected"})
    assert not follow_up.is_outlined("Segment_2")
    click(follow_up.volume, PART_SOLID + SHIFT)
    assert follow_up.is_outlined("Segment_2")
    assert compared(follow_up)["Segment_1"]["note"] == FOUND_GONE


def test_a_nodule_that_is_added_takes_no_name_of_the_other_ct(follow_up):
    ct, (earlier, node) = follow_up.volume, follow_up.earlier
    for number, segment in enumerate(marks.segments_of(node).values(), 1):
        segment.SetName(f"Nodule {number}")
    drag(ct, GROUND_GLASS + SHIFT - ACROSS, GROUND_GLASS + SHIFT + ACROSS)
    follow_up.confirm("Segment_2")
    assert [one.name for one in outlines(ct).values()] == ["Nodule 3", "Nodule 2"]
    assert segments.unused_name(earlier) == "Nodule 4"


def test_ten_nodules_have_ten_colours(ct):
    node = segments.segmentation_for_nodules(ct)
    for number in range(10):
        segments.add_segment(node, Volume(np.ones((2, 2, 2), bool), volume_of(ct).ijk_to_lps), str(number))
    assert len({one.GetColor() for one in marks.segments_of(node).values()}) == 10


def test_the_report_has_the_lists_order_and_the_table_the_segmentations(scene, phantom):
    found = NodeAnalysis(*with_labels(scene, phantom, numbers=[1, 2, 3]), Settings.of("risk")).call()
    names = [row["nodule"] for row in sorted(found.rows, key=lambda row: -row["risk_score"])]
    assert [row["nodule"] for row in found.rows] == ["Mine 1", "Mine 2", "Mine 3"] != names
    assert sorted(names, key=found.report.index) == re.findall(r"<h2>Nodule: (Mine \d)", found.report) == names


def test_a_nodule_that_the_scan_cuts_off_has_lower_limits_in_the_list_and_the_follow_up(scene, phantom):
    box = (slice(0, 50), slice(0, 280), slice(0, 380))
    nodes = with_labels(scene, [one.crop(box) for one in phantom], numbers=[2])
    (row,) = NodeAnalysis(*nodes, Settings.of("risk")).call().rows
    assert listing.size_cell(row).text.startswith("\u2265 ")
    comparison = NodeComparison(Pairing(nodes, with_labels(scene, phantom, numbers=[2])), 90, {})
    (shown,) = map(narrow_change, comparison.keep_pairs(comparison.call()).rows)
    assert (shown["Change"], [("\u2265" in line) for line in shown["mm³"].splitlines()]) == ("cut off", [False, True])


def test_a_like_chest_with_other_vessels_gets_nothing_carried_and_has_nothing_new_or_vanished(scene, phantom):
    earlier, stranger = with_labels(scene, phantom), with_labels(scene, make_phantom(seed=1), numbers=[2])
    with pytest.raises(InputError, match="could not be aligned"):
        NodeCarrying(Proposals(stranger[0], earlier)).call()
    comparison = NodeComparison(Pairing(stranger, earlier), 90, {})
    rows = comparison.keep_pairs(comparison.call()).rows
    assert [(row["pairing"], "one patient" in row["note"]) for row in rows] == [("unpaired", True)] * 2


def test_a_pair_that_is_confirmed_during_a_comparison_stays(follow_up):
    pairing = Pairing(ScanChoices(follow_up.volume).nodes, follow_up.earlier)
    comparison = NodeComparison(pairing, 90, {})
    key = follow_up.confirm("Segment_2")
    assert comparison.keep_pairs(comparison.call()).given == {}
    assert pairing.given == {key: "Segment_2"}


def test_a_saved_scene_holds_no_proposed_outline_and_makes_it_again(follow_up, scene, reopen, tmp_path):
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    opened = reopen(tmp_path / "scene.mrb")
    earlier, later = scans_in(opened)
    assert len(marks.nodes_of(opened, marks.SEGMENTATION)) == 2
    proposals = Proposals(later, ScanChoices(earlier).nodes)
    assert states(proposals) == {"Segment_1": "not found", "Segment_2": "waiting"}
    take(proposals.outline("Segment_2"))
    assert states(proposals)["Segment_2"] == "proposed"


def test_nothing_is_carried_to_a_scan_that_does_not_align(scene, phantom):
    noise = np.random.default_rng(0).normal(-400, 300, (40, 60, 60)).astype(np.int16)
    stranger = add_scan(scene, Case(Volume(noise, affine(np.eye(3) * 3, np.zeros(3))), []), "stranger")
    with pytest.raises(InputError, match="could not be aligned"):
        NodeCarrying(Proposals(stranger, with_labels(scene, phantom))).call()


def test_an_outline_records_its_diameter_and_is_edited_once_it_is_moved_off_its_place(scene, ct):
    drag(ct, SOLID - ACROSS, SOLID + ACROSS)
    (made,) = outlines(ct).values()
    assert (made.source, drawn_diameter_mm(made.tags)) == ("model", 9)
    transform, shift = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode"), vtk.vtkMatrix4x4()
    shift.SetElement(0, 3, 2)
    transform.SetMatrixTransformToParent(shift)
    ScanChoices(ct).segmentation.SetAndObserveTransformNodeID(transform.GetID())
    assert outlines(ct)[made.id].source == "edited"
    ct.SetAndObserveTransformNodeID(transform.GetID())
    assert outlines(ct)[made.id].source == "model"
