"""Which names tell one nodule from another across scans.

Tools number their segments in the order of drawing, so ``Segment_1`` or ``Nodule 1`` says nothing across scans.
"""

import re
import unicodedata

# What tools call any outline, or any lesion, before the user names it.
GENERIC_WORDS = frozenset(
    [
        "segment",
        "segmentation",
        "segmento",
        "seg",
        "label",
        "labelmap",
        "labels",
        "mask",
        "roi",
        "voi",
        "region",
        "structure",
        "contour",
        "object",
        "obj",
        "outline",
        "annotation",
        "markup",
        "measurement",
        "finding",
        "class",
        "value",
        "layer",
        "volume",
        "area",
        "shape",
        "polygon",
        "surface",
        "component",
        "cluster",
        "island",
        "part",
        "piece",
        "file",
        "copy",
        "of",
        "new",
        "default",
        "untitled",
        "unnamed",
        "unknown",
        "undefined",
        "none",
        "foreground",
        "clear",
        "auto",
        "manual",
        "result",
        "prediction",
        "output",
        "preview",
        "threshold",
        "no",
        "nr",
        "number",
        "id",
        "nodule",
        "nod",
        "lesion",
        "tumor",
        "tumour",
        "mass",
        "neoplasm",
        "primary",
        "cancer",
        "target",
        "gtv",
        "gtvp",
        "gtvn",
        "ctv",
        "ptv",
        "itv",
        "lung",
        "pulmonary",
        "rundherd",
        "läsion",
        "lésion",
        "nódulo",
        "分段",
        "结节",
        "セグメント",
    ]
)
# Slicer names the values of an imported label map after the first entries of its colour table.
COLOUR_TABLE_NAMES = frozenset(
    [
        "tissue",
        "bone",
        "skin",
        "connective",
        "blood",
        "organ",
        "muscle",
        "foreign",
        "waste",
        "jake",
        "elwood",
        "gato",
        "avery",
        "mambazo",
        "domino",
        "monk",
        "forest",
        "dylan",
        "kales",
    ]
)


def is_default_name(name: str) -> bool:
    """Whether a name holds nothing but numbers and words that fit any outline.

    >>> [is_default_name(name) for name in ("Segment_1", "3", "GTV-1", "Nodule 2", "RUL apical", "Nodule A")]
    [True, True, True, True, False, False]
    """
    text = _folded(name)
    # The LIDC's SEG files end each label in a random id.
    words = re.findall(r"[^\W\d_]+", re.sub(r"\bannotation\b.*|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "", text))
    return all(word in GENERIC_WORDS or word in COLOUR_TABLE_NAMES for word in words)


def name_key(name: str) -> str:
    """Equal for two spellings of one typed name; empty for a default name, which pairs nothing."""
    return "" if is_default_name(name) else " ".join(_folded(name).split())


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
