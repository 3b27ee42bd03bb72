"""The pictures are measured as a reader would measure them on paper: with the scale bar that each one has."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from nodulesuite.core.analysis import Map
from nodulesuite.core.segments import cut_segments
from nodulesuite.imaging.formats.reading import Case
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.outline import Outline, tight_mask
from nodulesuite.imaging.volume import Volume, affine, all_ijk
from nodulesuite.methods.habitat.mapping import STYLES
from nodulesuite.reports import pictures
from nodulesuite.reports.nodule_figures import close_ups, whole_slice
from nodulesuite.reports.nodule_pages import _pictured

# In the patient's left half, towards the front. The image spans 160 by 128 mm round x = y = 0.
CENTRE_LPS = np.array([40.0, -24.0, 0.0])
EXTENT_MM = np.array([160, 128, 48])
# A dense bead lies 13 mm to the nodule's left, and a faint one 10 mm above it.
LEFT_BEAD, UPPER_BEAD = CENTRE_LPS + np.array([13, 0, 0]), CENTRE_LPS + np.array([0, 0, 10])
STORAGE = {
    "plain": ((0.8, 0.8, 1.0), np.eye(3)),
    "flipped": ((0.8, 0.8, 1.0), np.diag([-1, -1, -1])),
    "mirrored": ((0.8, 0.8, 1.0), np.diag([-1, 1, 1])),
    "oblong pixels": ((0.5, 1.0, 1.0), np.eye(3)),
    "oblong and transposed": ((0.5, 1.0, 1.0), np.eye(3)[:, [1, 0, 2]]),
}


def segment_of(storage="plain", diameters_mm=(16, 10, 8), core_mm=0, extent_mm=EXTENT_MM, known=True, margin_mm=16):
    spacing, directions = STORAGE[storage]
    size = np.rint(np.abs(directions.T) @ extent_mm / spacing).astype(int)
    axes = directions * spacing
    middle = np.zeros(3) if extent_mm is EXTENT_MM else CENTRE_LPS
    matrix = affine(axes, middle - axes @ (size - 1) / 2)
    shape = tuple(size[::-1])
    lps = Volume(np.empty(shape), matrix).to_lps(all_ijk(shape)).reshape(*shape, 3)
    inside = np.linalg.norm((lps - CENTRE_LPS) / diameters_mm * 2, axis=-1) <= 1
    hu = np.where(inside, -600 if core_mm else 30, -850)
    for centre, radius, value in ((CENTRE_LPS, core_mm / 2, 30), (LEFT_BEAD, 2, 150), (UPPER_BEAD, 2, -300)):
        hu[np.linalg.norm(lps - centre, axis=-1) < radius] = value
    findings = {"nodule_type": "part-solid" if core_mm else "solid"}
    outline = Outline("1", "1", tight_mask(Volume(inside, matrix), True))
    case = Case(Volume(hu.astype(np.int16), matrix), [outline], findings=findings)
    (segment,) = cut_segments(case, {}, Margin(mm=margin_mm))
    return replace(segment, location=replace(segment.location, sides_are_known=known))


def where(picture, rgb):
    """The (across, down) of each pixel of a colour, from the picture's corner to the pixel's centre."""
    return np.argwhere((np.asarray(picture) == rgb).all(axis=-1))[:, ::-1] + 0.5


def mm_per_pixel(picture, bar_mm):
    row = np.asarray(picture)[picture.height - 10]
    label = pictures._label(f"{bar_mm} mm", 20)
    shown = picture.crop((6, picture.height - 15 - label.height, 6 + label.width, picture.height - 15))
    is_opaque = np.asarray(label)[..., 3] == 255
    assert np.array_equal(np.asarray(shown)[is_opaque], np.asarray(label)[is_opaque][:, :3])
    return bar_mm / (row == 255).all(axis=1).sum()


def corner_letter(picture, edge):
    """R encloses a hole, and L does not."""
    corner = np.asarray(picture)[:34, :34] if edge == "left" else np.asarray(picture)[:34, -34:]
    white = corner.min(axis=-1) > 150
    return "" if not white.any() else "R" if ndimage.binary_fill_holes(white).sum() > white.sum() else "L"


@pytest.mark.parametrize("storage", STORAGE)
def test_the_ring_is_on_the_nodule_under_the_letter_of_its_side(storage):
    picture = whole_slice(segment_of(storage)).picture
    scale = mm_per_pixel(picture, 50)
    assert scale * picture.width == pytest.approx(160, rel=0.01)
    ring = where(picture, pictures.MARKER_RGB)
    assert (ring.mean(axis=0) - picture.width / 2) * scale == pytest.approx(CENTRE_LPS[:2], abs=0.8)
    across, down = np.rint(ring.mean(axis=0)).astype(int)
    nodule = ndimage.label(np.asarray(picture).min(axis=-1) > 160)[0]
    extents = np.ptp(np.argwhere(nodule == nodule[down, across]), axis=0)[::-1] + 1
    assert extents * scale == pytest.approx([16, 10], abs=1.1)
    assert (corner_letter(picture, "left"), corner_letter(picture, "right")) == ("R", "L")


@pytest.mark.parametrize("storage", STORAGE)
def test_close_ups_are_the_right_way_round_and_their_axes_are_as_long_as_they_say(storage):
    axial, coronal, _ = close_ups(segment_of(storage))
    scale = mm_per_pixel(axial.picture, 10)
    said = [float(word) for word in axial.caption.split() if word[0].isdigit()]
    assert said == pytest.approx([16, 10], abs=1)
    offsets_mm = (where(axial.picture, pictures.AXES_RGB) - axial.picture.width / 2) * scale
    farthest = offsets_mm[np.linalg.norm(offsets_mm, axis=1).argmax()]
    along = farthest / np.linalg.norm(farthest)
    assert [np.ptp(offsets_mm @ along), np.ptp(offsets_mm @ [-along[1], along[0]])] == pytest.approx(said, abs=0.5)
    assert np.abs(offsets_mm).max(axis=0) == pytest.approx([8, 5], abs=0.8)

    def grey_at(picture, across_mm, down_mm):
        return picture.getpixel(tuple(round(picture.width / 2 + mm / scale) for mm in (across_mm, down_mm)))[0]

    lung, dense, faint = (int(((hu + 600) / 1500 + 0.5) * 255) for hu in (-850, 150, -300))
    for picture in (axial.picture, coronal.picture):
        assert [grey_at(picture, 13, 0), grey_at(picture, -13, 0)] == pytest.approx([dense, lung], abs=1)
        assert (corner_letter(picture, "left"), corner_letter(picture, "right")) == ("R", "L")
    assert [grey_at(coronal.picture, 0, -10), grey_at(coronal.picture, 0, 10)] == pytest.approx([faint, lung], abs=1)


def test_no_letter_is_printed_unless_the_sides_are_known():
    segment = segment_of(known=False)
    for one in (whole_slice(segment), *close_ups(segment)):
        assert (corner_letter(one.picture, "left"), corner_letter(one.picture, "right")) == ("", "")
    assert "sides not known" in whole_slice(segment).caption


def test_a_crop_has_no_whole_slice_and_what_lies_beyond_it_is_not_drawn_as_air():
    segment = segment_of(extent_mm=np.array([40, 40, 16]))
    assert whole_slice(segment) is None
    coronal = close_ups(segment)[1].picture
    assert coronal.getpixel((coronal.width // 2, 2)) == pictures.NO_IMAGE_RGB


def test_the_earlier_scan_has_the_same_scale_and_window():
    now, then, *_ = close_ups(segment_of(diameters_mm=(18, 14, 10)), segment_of("oblong pixels", (9, 7, 6)))
    assert then.caption.startswith("Earlier, 9.")
    scale = mm_per_pixel(now.picture, 10)
    assert mm_per_pixel(then.picture, 10) == scale
    for one, diameters_mm in ((now, (18, 14)), (then, (9, 7))):
        assert np.ptp(where(one.picture, pictures.OUTLINE_RGB), axis=0) * scale == pytest.approx(diameters_mm, abs=1.4)
    assert now.picture.getpixel((128, 20)) == then.picture.getpixel((128, 20))


@pytest.mark.parametrize(
    ("now_mm", "then_mm"), [((8, 7, 6), (22, 18, 16)), ((22, 18, 16), (8, 7, 6)), ((22, 6, 6), (22, 6, 6))]
)
def test_no_close_up_lacks_image_in_the_middle_of_the_scan_and_all_are_printed_at_one_scale(now_mm, then_mm):
    now, then = (segment_of(diameters_mm=one, margin_mm=0) for one in (now_mm, then_mm))
    near = close_ups(now, then)
    assert not any(len(where(one.picture, pictures.NO_IMAGE_RGB)) for one in near)
    printed = _pictured("", now, then, []).blocks[1].right[0].figures
    on_paper = []
    for one, figure, diameters_mm in zip(near, printed, (now_mm, then_mm), strict=False):
        scale = mm_per_pixel(one.picture, 10)
        outline = where(one.picture, pictures.OUTLINE_RGB)
        assert np.ptp(outline, axis=0) * scale == pytest.approx(diameters_mm[:2], abs=1.4)
        assert where(one.picture, pictures.AXES_RGB).mean(axis=0) == pytest.approx(outline.mean(axis=0), abs=6)
        on_paper.append(figure.width_mm / one.picture.width / scale)
    assert on_paper[0] == pytest.approx(on_paper[1])


def test_a_nodule_that_is_longest_from_top_to_bottom_shows_those_axes_too():
    by_plane = {one.caption.split(",")[0]: one for one in close_ups(segment_of(diameters_mm=(10, 6, 15)))}
    coronal = by_plane["Coronal"].picture
    extents_mm = np.ptp(where(coronal, pictures.AXES_RGB), axis=0) * mm_per_pixel(coronal, 10)
    assert extents_mm == pytest.approx([10, 15], abs=1.2)
    assert not len(where(by_plane["Sagittal"].picture, pictures.AXES_RGB))


def test_only_a_part_solid_nodule_has_its_solid_part_drawn():
    solid_part = close_ups(segment_of(diameters_mm=(18, 16, 12), core_mm=8))[-1]
    assert solid_part.caption.startswith("Solid part")
    extents_mm = np.ptp(where(solid_part.picture, pictures.SOLID_RGB), axis=0) * mm_per_pixel(solid_part.picture, 10)
    assert extents_mm == pytest.approx([8, 8], abs=1.2)
    assert not any(len(where(one.picture, pictures.SOLID_RGB)) for one in close_ups(segment_of()))


@pytest.mark.parametrize("corner_mm", [(-6, -5, -4), (5, -30, -2), (-200, 200, 0)])
def test_a_label_map_tints_the_pixels_that_lie_in_it_wherever_it_is(corner_mm):
    nodule = segment_of("oblong and transposed").nodule
    turned = np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]])
    labels = Volume(np.random.default_rng(0).integers(0, 2, (9, 30, 12)), affine(turned, CENTRE_LPS + corner_mm))
    for plane, picture in pictures.tinted_planes(nodule, Map(labels, "", {1: STYLES[1]})).items():
        view = replace(pictures.View.of(nodule, plane, pictures.field_mm(nodule)), pixels=pictures.MAP_PIXELS)
        is_tinted = np.ptp(np.asarray(picture), axis=-1) > 0
        assert np.array_equal(is_tinted.ravel(), labels.nearest(nodule.hu.to_lps(view.ijk())) == 1)
