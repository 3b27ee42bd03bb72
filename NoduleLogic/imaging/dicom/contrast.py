"""Whether a CT was taken with intravenous contrast, as far as its header says so clearly.

ContrastBolusAgent is free text, which technicians use for agents, routes, timing and for saying that there was none.
Many scanners leave it blank when an agent was given, so blank says nothing.
"""

import re

import pydicom

YES, NO = "yes", "no"

AGENT = re.compile(
    r"(?<![a-z])(ml|cc)?(io(hex|pam|me[pr]|prom|dix|ver|bitr|xil|xag|xit|thal|din)|jo[dp]|omni|isov|ultrav|visi(?![bt])|opti(ray|ject)"
    r"|accupa|xenetix|niopam|imeron|solutrast|hexabrix|conray|oxilan|telebrix|scanlux|pamiray|diatriz)[a-z]*"
)
INTRAVENOUS = r"(iv|intraven[a-z]*)"
CONTRAST = r"([ck]ontrast[a-z]*|km|cm|enhanced|enhancement)"
# Siemens writes APPLIED and Canon CE when no agent was typed.
GIVEN = re.compile(rf"\b({INTRAVENOUS}|{CONTRAST}|ionic|nonionic|applied|ce|yes)\b|^(y|with|\+ ?c|c ?\+)$")
OTHER_ROUTE = re.compile(
    r"\b(oral[a-z]*|po|per os|mouth|rectal[a-z]*|enteric|ent(er)?al|ng|barium|baro[a-z]*|readi ?cat|redi ?cat|volumen"
    r"|gastro[a-z]*|water|intra ?(thecal|articular|arterial)|it|ia)\b"
)
NEGATION = r"(no|non|none|not|nil|without|wo|ohne|keine?|sans|sin|senza)"
NOT_GIVEN = re.compile(
    rf"({NEGATION}|n|0+(\.0+)?( ?(ml|cc))?|false|nativ|native|plain|unenhanced|non(contrast|enhanced)|nc|nce)"
    rf"( ({INTRAVENOUS}|{CONTRAST}|agent|medium|media|given|used|administered))*"
)
# These negate something other than the contrast.
HARMLESS = re.compile(r"\b(no|without|wo) (delay|reaction|complication)s?\b|\bnon ionic\b")
DOUBT = re.compile(
    rf"\b({NEGATION}|wwo|pre|nativ|native|unenhanced|noncontrast|unknown|anonym[a-z]*|removed|allerg[a-z]*|refused"
    r"|declined|cancell?ed|held|withheld|failed|extravas[a-z]*|prior|previous|if"
    r"|free)\b|\?|(?<![\d.])0+(\.0+)? ?(ml|cc)\b"
)


def contrast_of(tags: pydicom.Dataset) -> str | None:
    """`yes`, `no`, or None if the header is silent, unclear or contradicts itself."""
    route = _route(tags)
    readings = {read_agent(_text(tags, "ContrastBolusAgent"), route)}
    for item in tags.get("ContrastBolusAgentSequence") or ():
        # A coded route belongs to its agent, so it shows that an agent unknown to us was injected.
        readings.add(read_agent(f"{_text(item, 'CodeMeaning')} {_route(item)}", "" if _route(item) else route))
    readings |= _usage(tags)
    readings.discard(None)
    if NO in readings and re.search("[1-9]", _text(tags, "ContrastBolusVolume")):
        return None
    return readings.pop() if len(readings) == 1 else None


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
    if AGENT.search(words):
        return YES
    return YES if GIVEN.search(words) and not re.search(r"\b(saline|nacl|sodium chloride|flush)\b", words) else None


def _plain(text: str) -> str:
    words = re.sub(r"\bw\s*[/\\]\s*o(ut)?\b", "wo", text.casefold())
    words = re.sub(r"\bi\.\s?v\b\.?", "iv", words)
    return " ".join(re.sub(r"[^a-z0-9+?.]|\.(?!\d)", " ", words).split())


def _text(tags: pydicom.Dataset, keyword: str) -> str:
    value = tags.get(keyword)
    return "" if value is None else str(value)


def _route(tags: pydicom.Dataset) -> str:
    coded = [_text(item, "CodeMeaning") for item in tags.get("ContrastBolusAdministrationRouteSequence") or ()]
    return " ".join([_text(tags, "ContrastBolusRoute"), *coded]).strip()


def _usage(tags: pydicom.Dataset) -> set[str]:
    """An enhanced file lists the study's agents, and says by frame whether each had been given yet."""
    groups = [
        *(tags.get("SharedFunctionalGroupsSequence") or ()),
        *(tags.get("PerFrameFunctionalGroupsSequence") or ()),
    ]
    given = {
        _text(usage, "ContrastBolusAgentAdministered")
        for group in groups
        for usage in group.get("ContrastBolusUsageSequence") or ()
    }
    return {NO} if "NO" in given else set()
