from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support import cut, make_scan, read_csv, with_voxels

from nodulesuite.files import digest
from nodulesuite.imaging import fingerprints
from nodulesuite.imaging.fingerprints import Fingerprinter
from nodulesuite.imaging.formats.reading import read_case


def hashes(scan, labels):
    return set(Fingerprinter(scan).of(cut(scan, labels)))


@pytest.mark.parametrize("turn", [lambda a: a, lambda a: a[:, ::-1, ::-1], lambda a: a[::-1].swapaxes(1, 2)])
def test_a_crop_is_recognised_under_an_outline_without_its_densest_voxel_and_with_lost_axes(turn):
    scan, labels = make_scan()
    other = ndimage.binary_erosion(labels.array_zyx == 1)
    other &= scan.array_zyx < scan.array_zyx[labels.array_zyx == 1].max()
    crop = (slice(6, 24), slice(4, 34), slice(4, 36))
    seen_again = hashes(with_voxels(scan, turn(scan.array_zyx[crop])), with_voxels(labels, turn(other[crop])))
    assert seen_again & hashes(scan, labels)
    assert not seen_again & hashes(*make_scan(seed=1))


def test_the_hashes_that_the_first_release_stored_are_still_made():
    scan, labels = make_scan()
    voxels = scan.array_zyx
    k, j, i = np.unravel_index(np.where(labels.array_zyx == 1, voxels, -9999).argmax(), voxels.shape)
    parts = voxels[19], voxels[k, j - 2 : j + 3, i - 2 : i + 3]
    assert {digest(part.astype("<i4").tobytes())[:16] for part in parts} <= hashes(scan, labels)


def test_every_lidc_patient_is_recognised_from_one_readers_outlines(data):
    import SimpleITK

    lidc, owners, found = data / "lidc", {}, set()
    for row in read_csv(lidc / "cohort.csv"):
        if row["patient"] in found:
            continue
        case = read_case(lidc / row["image"], lidc / row["mask"])
        stored = Fingerprinter(case.scan).of(cut(case.scan, case.outlines[0].mask))
        assert {owners.setdefault(one, row["patient"]) for one in stored} == {row["patient"]}
        readers = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(lidc / row["mask"].replace("masks", "readers")))
        # The first hash is of the crop's middle slice, which a whole scan does not share.
        if hashes(case.scan, replace(case.scan, array_zyx=readers & 1)) & set(stored[1:]):
            found.add(row["patient"])
    assert len(found) == 409


def test_the_sample_of_tiles_is_the_same_however_many_are_keyed_at_once(chest, monkeypatch):
    found = []
    for count in (7, 10**6):
        monkeypatch.setattr(fingerprints, "TILES_AT_ONCE", count)
        found.append(Fingerprinter(chest[0]).of(cut(*chest)))
    assert found[0] == found[1]
    assert len(found[0]) > fingerprints.SAMPLED_TILES
