"""Whose outline a segment is: a reader's, the outliner's, or the outliner's with changes.

The outliner's segments carry a hash of their voxels as a tag, in scenes and in .seg.nrrd files alike. So an edit is
noticed whichever tool made it, and an edit that was undone is none. A second hash, of the CT within the outline,
shows whether it still lies where it was made. Unlike coordinates, that holds when CT and outline are moved together.
"""

from collections.abc import Mapping

import numpy as np

from nodulesuite.files import digest
from nodulesuite.imaging.findings import parse_number
from nodulesuite.imaging.volume import Volume, bounding_box, marked_ijk

READER, MODEL, EDITED = "reader", "model", "edited"
SOURCE_TAG, DIGEST_TAG = "NoduleSuite.OutlineSource", "NoduleSuite.OutlineDigest"
IMAGE_TAG, DIAMETER_TAG = "NoduleSuite.OutlineImage", "NoduleSuite.OutlineDiameter"
SOURCE_TAGS = (SOURCE_TAG, DIGEST_TAG, IMAGE_TAG, DIAMETER_TAG)


def model_tags(mask: Volume, scan: Volume, diameter_mm: float | None = None) -> dict[str, str]:
    """The tags that mark these voxels of the scan as the outliner's, and give the diameter that it was held to."""
    tags = {SOURCE_TAG: MODEL, DIGEST_TAG: _digest_of(mask), IMAGE_TAG: _digest_within(mask, scan)}
    return tags if diameter_mm is None else tags | {DIAMETER_TAG: f"{diameter_mm:.2f}"}


def tags_on(scan: Volume, mask: Volume, tags: Mapping[str, str]) -> Mapping[str, str]:
    """A segment's tags as they hold on this scan: an outline that was moved, or made on another scan, is edited."""
    if source_of(mask, tags) == MODEL and tags.get(IMAGE_TAG) != _digest_within(mask, scan):
        return {**tags, SOURCE_TAG: EDITED}
    return tags


def source_of(mask: Volume, tags: Mapping[str, str]) -> str:
    if tags.get(SOURCE_TAG) not in (MODEL, EDITED):
        return READER
    return MODEL if tags[SOURCE_TAG] == MODEL and tags.get(DIGEST_TAG) == _digest_of(mask) else EDITED


def drawn_diameter_mm(tags: Mapping[str, str]) -> float | None:
    """The length of the line that set the size of the outliner's outline; None if a point gave it."""
    return parse_number(tags.get(DIAMETER_TAG, ""))


def _digest_of(mask: Volume) -> str:
    """The same for any extent and any order of axes. Users' files hold these hashes, so this can never change."""
    tight_zyx = mask.crop(bounding_box(mask.array_zyx)).turned_to_lps().array_zyx != 0
    return digest(tight_zyx.shape, np.packbits(tight_zyx).tobytes())[:16]


def _digest_within(mask: Volume, scan: Volume) -> str:
    """Of the HU in the outline, whatever their order and type. Like `_digest_of`, this can never change."""
    lps = mask.to_lps(marked_ijk(mask.array_zyx))
    hu = (scan.stack_holding(lps) or scan).nearest(lps)
    return digest(np.sort(np.rint(np.nan_to_num(hu, posinf=0, neginf=0))).astype("<i8").tobytes())[:16]
