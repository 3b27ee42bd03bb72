import re
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from nodulesuite.learning.data.labelled import CohortNodule
from nodulesuite.learning.manuscript.diagram import flow_diagram
from nodulesuite.learning.manuscript.flow import Exclusion, Flow

CLASSES = ["<benign>", "malignant"]
REASONS = ["No label", "Label named by --exclude", "Could not be read or analysed", "Same nodule as another row"]
FATES = st.lists(st.tuples(st.integers(0, 8), st.sampled_from(["", "", *REASONS]), st.sampled_from(CLASSES)))


def nodules_of(fates):
    """A patient's number decides their set."""
    return [
        CohortNodule(row=n, patient=str(who), left_out=why, set="" if why else "ab"[who % 2], label=label)
        for n, (who, why, label) in enumerate(fates)
    ]


@given(FATES)
def test_the_nodules_and_the_patients_in_the_diagram_add_up(fates):
    fates = [(0, "", CLASSES[0]), (1, "", CLASSES[1]), *fates]
    flow = Flow.of(nodules_of(fates), CLASSES)
    text = " ".join(" ".join(ElementTree.fromstring(flow_diagram(flow, {})).itertext()).split())
    whole, analysed, *sets = (tuple(map(int, pair)) for pair in re.findall(r"(\d+) nodules? of (\d+) pat", text))
    lost = [tuple(map(int, pair)) for pair in re.findall(r"(\d+) nodules? \((\d+) patients? lost", text)]
    left_out, *reasons = lost or [(0, 0)]

    def total(parts):
        return sum(nodules for nodules, _ in parts), sum(patients for _, patients in parts)

    assert whole == (len(fates), len({who for who, _, _ in fates})) == total([left_out, analysed])
    assert analysed == (sum(not why for _, why, _ in fates), len({who for who, why, _ in fates if not why}))
    assert (total(reasons), total(sets)) == (left_out, analysed)
    assert len(reasons) == len({why for _, why, _ in fates} - {""})
    assert all(sum(tally.classes.values()) == tally.nodules for tally in (flow.analysed, *flow.sets.values()))


def test_a_patient_is_lost_once_and_only_with_their_last_nodule():
    fates = [(0, REASONS[2], ""), (0, REASONS[0], ""), (1, REASONS[0], ""), (1, "", CLASSES[0])]
    assert Flow.of(nodules_of(fates), CLASSES).left_out == {REASONS[0]: Exclusion(2, 0), REASONS[2]: Exclusion(1, 1)}
