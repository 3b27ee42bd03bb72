"""Saying which findings come from the CT's DICOM header, and offering its age and sex."""

from typing import Any

from slicer.i18n import tr as _

from nodulesuite.imaging.findings import FIELDS, Findings
from nodulesuite.panels.findings import finding_text
from nodulesuite.panels.watcher import watcher
from nodulesuite.panels.widgets import fill_buttons, show_text
from nodulesuite.scene.dicom_source import refusal_of_slices, source_header, untaken_header, why_header_is_missing
from nodulesuite.scene.header import kept_header
from nodulesuite.scene.reading import entered_findings
from nodulesuite.scene.rejected import enter_finding, rejected_entries

ACQUISITION = {"slice_mm": _("slices of {} mm"), "contrast": _("contrast {}"), "scanner": _("scanner {}")}
SUBJECTS = {"slice_mm": _("slice thickness"), "contrast": _("contrast"), "scanner": _("scanner")}
PATIENT = {"age": _("age {}"), "sex": _("sex {}")}


class HeaderBox:
    """`label` says what the header gives, and `warning` what is wrong with it.

    `area` holds the button that accepts what the header only offers.
    """

    def __init__(self, label: Any, warning: Any, area: Any) -> None:
        self.label, self.warning, self.area = label, warning, area
        self._offer: tuple[Any, Findings] | None = None

    def show(self, volume_node: Any) -> None:
        if volume_node is None:
            show_text(self.label, "")
            show_text(self.warning, "")
            self._show_offer(None, {})
            return
        entered = entered_findings(volume_node)
        warning = refusal_of_slices(volume_node)
        if not warning and not ACQUISITION.keys() <= entered.keys():
            warning = why_header_is_missing(volume_node)
        show_text(self.label, "" if warning else _account(volume_node, entered))
        show_text(self.warning, warning)
        taken, patient = {*entered, *rejected_entries(volume_node)}, source_header(volume_node).patient
        self._show_offer(volume_node, {name: value for name, value in patient.items() if name not in taken})

    def _show_offer(self, volume_node: Any, offered: Findings) -> None:
        if (volume_node, offered) != self._offer:
            self._offer = (volume_node, offered)
            text = _("Accept the header's {}").format(_(" and ").join(_phrases(PATIENT, offered).values()))
            fill_buttons(self.area, [(text, lambda: _accept(volume_node, offered))] if offered else [])


def _account(volume_node: Any, entered: Findings) -> str:
    if untaken := untaken_header(volume_node):
        later: str = _("From the next Apply, the DICOM header gives: {}.")
        return later.format("; ".join(_phrases(ACQUISITION, untaken).values()))
    header = kept_header(volume_node)
    if header is None:
        return ""
    phrases, own = _phrases(ACQUISITION, header), _phrases(ACQUISITION, entered)
    overruled = [name for name in phrases if entered.get(name, header[name]) != header[name]]
    sentences = {
        _("From the DICOM header: {}."): [phrase for name, phrase in phrases.items() if name not in overruled],
        _("Your entries overrule the header: {}."): [
            _("{}, not {}").format(own[name], finding_text(header[name])) for name in overruled
        ],
        _("Not in the header, so unknown: {}."): [
            words for name, words in SUBJECTS.items() if name not in header and name not in entered
        ],
    }
    return " ".join(sentence.format("; ".join(parts)) for sentence, parts in sentences.items() if parts)


def _phrases(wordings: dict[str, str], findings: Findings) -> dict[str, str]:
    return {name: words.format(finding_text(findings[name])) for name, words in wordings.items() if name in findings}


def _accept(volume_node: Any, offered: Findings) -> None:
    """What the reader has entered since the offer was made stays."""
    for name in offered.keys() - entered_findings(volume_node).keys():
        enter_finding(volume_node, FIELDS[name], str(offered[name]))
    watcher().check()
