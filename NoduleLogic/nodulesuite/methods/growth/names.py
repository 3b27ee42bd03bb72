"""Which names tell one nodule from another across scans.

Tools number their segments in the order of drawing, so ``Segment_1`` or ``Nodule 1`` says nothing across scans.
No list holds every tool's word, so where registration cannot check a name, it must be of a kind that people give.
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
        "nodulo",
        "分段",
        "guzek",
        "nodulus",
        "noduli",
        "узел",
        "очаг",
        "结节",
        "結節",
        "결절",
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
# Slicer labels the points of a list that was not renamed F-1, F-2, and those of the next F_1-1.
MARKUPS_LABEL = re.compile(r"^(f|markupsfiducial)(_\d+)?-\d+$")
# A lobe, a side or a part of the lung.
PLACE = re.compile(
    r"[rl][uml]l|[rl]s|right|left|upper|middle|lower|lingula|apex|apical|basal|hilar|anterior|posterior|superior"
    r"|inferior|medial|lateral|central|peripheral|(sub|juxta)?pleural|(peri)?fissural|[左右][肺上中下叶葉]+"
)


def is_default_name(name: str) -> bool:
    """Whether a name holds nothing but numbers and words that fit any outline.

    >>> [is_default_name(name) for name in ("Segment_1", "3", "GTV-1", "Nodule 2", "F-1", "RUL apical", "Nodule A")]
    [True, True, True, True, True, False, False]
    """
    return not _own_words(name)


def stands_alone(name: str) -> bool:
    """Whether a name is plainly a person's, so that it pairs unchecked.

    Tools number what they name, so a name with a number in it must also give a place, or have only single letters.

    >>> [stands_alone(name) for name in ("index", "Nodule B", "T1", "RUL 2", "nnInteractive 1", "tool v2")]
    [True, True, True, True, False, False]
    """
    words = _own_words(name)
    if not any(character.isdigit() for character in name):
        return bool(words)
    only_letters = bool(words) and all(len(word) == 1 and word.isascii() for word in words)
    return only_letters or any(PLACE.fullmatch(word) for word in words)


def _own_words(name: str) -> list[str]:
    """The words that do not fit just any outline."""
    text = MARKUPS_LABEL.sub("", _folded(name))
    # The LIDC's SEG files end each label in a random id.
    words = re.findall(r"[^\W\d_]+", re.sub(r"\bannotation\b.*|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "", text))
    generic = GENERIC_WORDS | COLOUR_TABLE_NAMES
    return [word for word in words if word not in generic and word.removesuffix("s") not in generic]


def name_key(name: str) -> str:
    """Equal for two spellings of one typed name; empty for a default name, which pairs nothing."""
    return "" if is_default_name(name) else " ".join(_folded(name).split())


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
