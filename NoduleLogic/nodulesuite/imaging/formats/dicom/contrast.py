"""Whether a CT was taken with intravenous contrast, as far as its header says so clearly.

ContrastBolusAgent is free text, which technicians use for agents, routes, timing and for saying that there was none.
Many scanners leave it blank when an agent was given, so blank says nothing. Any word that we do not know may
be a negation, so only an agent with its strength or dose counts beside such a word.
"""

import re
from functools import lru_cache

import pydicom

from nodulesuite.imaging.formats.dicom.headers import value_of

YES, NO = "yes", "no"

AGENT = re.compile(
    r"(?<![a-z])(ml|cc)?(io(hex|pam|me[pr]|prom|dix|ver|bitr|xil|xag|xit|thal|din)|jo[dp]|omni|isov|ultrav|visi(?![bt])|opti(ray|ject)"
    r"|accupa|xenetix|niopam|imeron|solutrast|hexabrix|conray|oxilan|telebrix|scanlux|pamiray|diatriz)[a-z]*"
)
INTRAVENOUS = r"(iv|intraven[a-z]*)"
CONTRAST = r"([ck]ontrast(e|o|mittel)?|km|enhanced|enhancement)"
# Siemens writes APPLIED and Canon CE when no agent was typed.
CUE = re.compile(rf"\b({INTRAVENOUS}|{CONTRAST}|ionic|nonionic|applied|ce|yes)\b|^(y|with|\+ c|c \+)$")
AMOUNT = r"(?<![\d.])0*(\.0*)?[1-9][\d.]*"
# Words that leave a cue's meaning as it is.
NEUTRAL = re.compile(
    rf"{AMOUNT}|\+|y|c|w|with|and|mit|und|avec|con|com|met|of|by|via|at|in|post|after|given|used|administered|injected"
    r"|injection|bolus|agent|medium|media|material|cm|iodine|iodinated|dose|route|ml|cc|mg|mgi|s|sec|seconds|delay|delayed"
    r"|arterial|venous|portal|phase|chest|thorax|ct|left|right|arm|hand|power"
)
OTHER_ROUTE = re.compile(
    r"\b(oral[a-z]*|po|per os|mouth|rectal[a-z]*|enteric|ent(er)?al|ng|barium|baro[a-z]*|readi ?cat|redi ?cat|volumen"
    r"|gastro[a-z]*|water|intra ?(thecal|articular|arterial)|it|ia)\b"
)
NEGATION = (
    r"(no|non|none|not|nil|without|wo|ohne|keine?|nicht|sans|pas|sin|sem|senza|zonder|geen|niet|bez|utan|uten|uden)"
)
OF_CONTRAST = rf"({INTRAVENOUS}|{CONTRAST}|ce|cm|agent|medium|media|given|used|administered)"
NOT_GIVEN = re.compile(
    rf"({NEGATION}|n|0+(\.0+)?( (ml|cc))?|false|nativ|native|plain|un ?enhanced|non(contrast|enhanced)|nc|nce)"
    rf"( {OF_CONTRAST})*|({OF_CONTRAST} )+(no|none|n|false)|ce? minus"
)
# These negate something other than the contrast.
HARMLESS = re.compile(r"\b(no|without|wo) (delay|reaction|complication)s?\b|\bnon ionic\b")
DOUBT = re.compile(
    rf"\b({NEGATION}|wwo|pre|nativ|native|unenhanced|noncontrast|unknown|anonym[a-z]*|removed|allerg[a-z]*|refused"
    r"|declined|cancell?ed|held|withheld|failed|extravas[a-z]*|prior|previous|if"
    r"|contraindic[a-z]*|omitted|aborted|n a|free)\b|\?|(?<![\d.])0+(\.0+)?(?![\d.])"
)


def contrast_of(tags: pydicom.Dataset) -> str | None:
    """`yes`, `no`, or None if the header is silent, unclear or contradicts itself."""
    route = _route(tags)
    readings = {read_agent(_text(tags, "ContrastBolusAgent"), route)}
    for item in value_of(tags, "ContrastBolusAgentSequence") or ():
        readings.add(_read_coded(_text(item, "CodeMeaning"), _route(item), route))
    readings |= _usage(tags)
    readings.discard(None)
    if NO in readings and re.search("[1-9]", _text(tags, "ContrastBolusVolume")):
        return None
    return readings.pop() if len(readings) == 1 else None


@lru_cache(16)
def read_agent(text: str, route: str = "") -> str | None:
    """What the words in an agent's field say of intravenous contrast.

    >>> [read_agent(text) for text in ("OMNIPAQUE NO DELAY", "W/O", "Oral & IV Omnipaque", "Oral Omnipaque", "W/WO")]
    ['yes', 'no', 'yes', None, None]
    """
    words, route = _plain(text), _plain(route)
    if NOT_GIVEN.fullmatch(words):
        return NO
    words = HARMLESS.sub(lambda found: "ionic" if "ionic" in found[0] else "", words)
    words = re.sub(rf"\b{NEGATION} (oral|po)( {CONTRAST})?\b", "", words)
    if DOUBT.search(words):
        return None
    by_vein = re.search(rf"\b{INTRAVENOUS}\b", f"{words} {route}")
    if OTHER_ROUTE.search(f"{words} {route}") and not by_vein:
        return None
    understood = _is_understood(words)
    if AGENT.search(words):
        return YES if understood or re.search(AMOUNT, words) else None
    return YES if understood and CUE.search(words) else None


def _read_coded(meaning: str, own_route: str, series_route: str) -> str | None:
    """A code's meaning is no free text: given by vein, it is a contrast agent even if we do not know its name."""
    words = _plain(meaning)
    is_agent = words and not (DOUBT.search(words) or re.search(r"saline|nacl|sodium chloride|flush|water", words))
    if is_agent and re.search(rf"\b{INTRAVENOUS}\b", _plain(own_route)):
        return read_agent(meaning, own_route) or YES
    return read_agent(meaning, own_route or series_route)


def _is_understood(words: str) -> bool:
    """Whether every word is one of ours. Saline is, after an agent; by itself it is what was injected."""
    if AGENT.search(words):
        words = re.sub(r"\b(saline|nacl|flush)\b", "", AGENT.sub("", words))
    elif "water" in words:
        return False
    return all(NEUTRAL.fullmatch(word) for word in OTHER_ROUTE.sub("", CUE.sub("", words)).split())


def _plain(text: str) -> str:
    """Words, numbers and the signs that carry meaning, with one space between them."""
    words = re.sub(r"\b(w[\s/\\.-]*o(ut)?|with[\s/-]*out)\b", "wo", text.casefold())
    words = re.sub(r"\bi\.\s?v\b\.?", "iv", words)
    words = re.sub(r"^\W*[-\u2013\u2212]|[-\u2013\u2212]\W*$|\(-\)", " minus ", words)
    return " ".join(re.findall(r"[^\W\d_]+|\d*\.?\d+|[+?]", words))


def _text(tags: pydicom.Dataset, keyword: str) -> str:
    value = value_of(tags, keyword)
    return "" if value is None else str(value)


def _route(tags: pydicom.Dataset) -> str:
    coded = [_text(item, "CodeMeaning") for item in value_of(tags, "ContrastBolusAdministrationRouteSequence") or ()]
    return " ".join([_text(tags, "ContrastBolusRoute"), *coded]).strip()


def _usage(tags: pydicom.Dataset) -> set[str]:
    """An enhanced file lists the study's agents, and says by frame whether each had been given yet."""
    groups = [
        *(value_of(tags, "SharedFunctionalGroupsSequence") or ()),
        *(value_of(tags, "PerFrameFunctionalGroupsSequence") or ()),
    ]
    given = {
        _text(usage, "ContrastBolusAgentAdministered")
        for group in groups
        for usage in value_of(group, "ContrastBolusUsageSequence") or ()
    }
    return {NO} if "NO" in given else set()
