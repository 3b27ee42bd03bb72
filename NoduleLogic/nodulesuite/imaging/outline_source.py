"""Whose outline a segment is: a reader's, the outliner's, or the outliner's with changes.

The outliner's segments carry a hash of their voxels as a tag, in scenes and in .seg.nrrd files alike. So an edit is
noticed whichever tool made it, and an edit that was undone is none.
"""

from collections.abc import Mapping

import numpy as np

from nodulesuite.files import digest
from nodulesuite.imaging.volume import Volume, bounding_box

READER, MODEL, EDITED = "reader", "model", "edited"
SOURCE_TAG, DIGEST_TAG = "NoduleSuite.OutlineSource", "NoduleSuite.OutlineDigest"
SOURCE_TAGS = (SOURCE_TAG, DIGEST_TAG)


def model_tags(mask: Volume) -> dict[str, str]:
    """The tags that mark these voxels as the outliner's."""
    return {SOURCE_TAG: MODEL, DIGEST_TAG: _digest_of(mask)}


def source_of(mask: Volume, tags: Mapping[str, str]) -> str:
    if tags.get(SOURCE_TAG) not in (MODEL, EDITED):
        return READER
    return MODEL if tags.get(DIGEST_TAG) == _digest_of(mask) else EDITED


def _digest_of(mask: Volume) -> str:
    """The same for any extent and any order of axes. Users' files hold these hashes, so this can never change."""
    tight_zyx = mask.crop(bounding_box(mask.array_zyx)).turned_to_lps().array_zyx != 0
    return digest(tight_zyx.shape, np.packbits(tight_zyx).tobytes())[:16]
