"""Lung-RADS v2022 (Christensen et al. 2024), for screening."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from nodulesuite.imaging.findings import Findings
from nodulesuite.methods.guidelines import terms
from nodulesuite.methods.guidelines.answer import Answer, OpenPoint, Range
from nodulesuite.methods.guidelines.case import TRIED_MONTHS, Case
from nodulesuite.methods.guidelines.course import Threshold
from nodulesuite.methods.guidelines.guideline import Guideline
from nodulesuite.methods.guidelines.observations import Change, Lesion
from nodulesuite.methods.guidelines.possibilities import Question
from nodulesuite.methods.guidelines.rounding import in_months, in_tenths, to_tenth, whole
from nodulesuite.methods.guidelines.table import (
    WORK_UP_RANK,
    OneOf,
    Quantity,
    Value,
    Verdict,
    at_least,
    first_fitting,
    from_to_under,
    row,
    undecided,
    under,
)
from nodulesuite.methods.guidelines.terms import (
    BASELINE,
    CYSTIC_PART_GROWING,
    GROUND_GLASS,
    GROWING,
    LARGE_AIRWAY,
    MULTILOCULAR_CYST,
    NEW,
    PART_SOLID,
    PAST_A_LIMIT,
    SLOWLY_GROWING,
    SMALL_AIRWAY,
    SOLID,
    SOLID_PART_GROWING,
    STABLE,
    THICK_CYST,
)

PET_FROM_MM, MONTHS_IN_4A = 8, 3
_PET = f"; PET/CT is an option if {PET_FROM_MM} mm or more is solid"
_WORK_UP = f"Diagnostic chest CT, biopsy or referral{_PET}."
ONE = Verdict("1", 0, "Screening CT in 12 months.")
TWO = Verdict("2", 1, "Screening CT in 12 months.")
THREE = Verdict("3", 4, "Low-dose CT in 6 months.")
FOUR_A = Verdict("4A", 6, f"Low-dose CT in 3 months{_PET}.")
FOUR_B = Verdict("4B", 9, _WORK_UP)
FOUR_X = Verdict("4X", 10, _WORK_UP)
AIRWAY_4B = replace(FOUR_B, next_step="Refer for clinical evaluation, usually with bronchoscopy.")
# Category 0 is the examination's, not a nodule's.
INCOMPLETE = {
    terms.PRIORS_AWAITED: Verdict("0", 5, "Compare with the earlier CT.", on_scale=False),
    terms.LUNGS_INCOMPLETE: Verdict("0", 5, "Scan the part of the lungs that could not be judged.", on_scale=False),
    terms.INFECTION: Verdict("0", 5, "Low-dose CT in 1 to 3 months.", on_scale=False),
}

_NO_ROW = "Decide the category: Lung-RADS has no row for"
_PART_SOLID_GROWS = f"{_NO_ROW} a part-solid nodule that grows while its solid part does not."
_CYST_OR_NODULE = undecided(
    FOUR_A, FOUR_B, "Decide whether the nodule at the cyst is solid (4A), or the solid part of a part-solid one (4B)."
)
_SUSPICIOUS_2 = "With its suspicious feature, decide between screening CT in 12 months and work-up."
BY_SIZE = OneOf((BASELINE, terms.CHANGE_UNKNOWN, PAST_A_LIMIT), "baseline")
BY_SIZE_OR_NEW = OneOf((*BY_SIZE.values, NEW), "baseline or new")
NOT_GROWING = OneOf((*BY_SIZE_OR_NEW.values, STABLE), "baseline, new or stable")
UNCHANGED = OneOf((STABLE, PAST_A_LIMIT), "stable")
ANY_GROWTH = OneOf((GROWING, SLOWLY_GROWING, SOLID_PART_GROWING, CYSTIC_PART_GROWING), "growing in any way")
STABLE_OR_GROWING = OneOf((*UNCHANGED.values, *ANY_GROWTH.values), "stable or growing")
BY_SIZE_OR_GROWING = OneOf((*BY_SIZE.values, *ANY_GROWTH.values), "baseline or growing")
# A stable nodule steps down only from a category that is known.
UNKNOWN = {
    one.label: f"earlier category unknown ({one.label} by its size then)" for one in (TWO, THREE, FOUR_A, FOUR_B)
}
DENSE_OR_CYST = OneOf((SOLID, PART_SOLID, *terms.CYSTS), "solid, part-solid or cyst")

# fmt: off
TABLE = (
    row(ONE, feature=(terms.CALCIFIED, terms.FAT)),
    row(TWO, feature=(terms.PROVEN_BENIGN, terms.SECRETIONS)),
    row(TWO, kind=SOLID, feature=terms.JUXTAPLEURAL, size=under(10), course=NOT_GROWING),

    row(TWO, kind=SMALL_AIRWAY, course=NOT_GROWING),
    row(undecided(TWO, FOUR_B, f"{_NO_ROW} a growing subsegmental airway nodule."),
        kind=SMALL_AIRWAY, course=ANY_GROWTH),
    row(FOUR_A, kind=LARGE_AIRWAY, course=BY_SIZE_OR_NEW),
    row(AIRWAY_4B, kind=LARGE_AIRWAY, course=OneOf((STABLE, *ANY_GROWTH.values), "stable or growing")),

    row(FOUR_X, course=STABLE_OR_GROWING, earlier_category="was 4X"),
    row(FOUR_B, kind=MULTILOCULAR_CYST, course=ANY_GROWTH),
    row(FOUR_B, kind=THICK_CYST, course=SOLID_PART_GROWING),
    row(FOUR_B, kind=terms.CYSTS, course=BY_SIZE_OR_GROWING, nodule_at_cyst=at_least(15)),
    row(FOUR_B, kind=terms.CYSTS, course=NEW, nodule_at_cyst=at_least(8)),
    row(FOUR_B, kind=(SOLID, PART_SOLID), course=SLOWLY_GROWING),
    row(FOUR_B, kind=SOLID, course=BY_SIZE, size=at_least(15)),
    row(FOUR_B, kind=SOLID, course=(NEW, GROWING), size=at_least(8)),
    row(THREE, kind=PART_SOLID, course=NEW, size=under(6)),
    row(FOUR_B, kind=PART_SOLID, course=NEW, solid_part=at_least(4)),
    row(FOUR_B, course=SOLID_PART_GROWING, solid_part=at_least(4)),
    row(FOUR_B, kind=PART_SOLID, course=OneOf((*BY_SIZE.values, GROWING), "baseline or growing"), size=at_least(6),
        solid_part=at_least(8)),
    row(FOUR_B, course=STABLE_OR_GROWING, earlier_category=("was 4B", UNKNOWN["4B"])),

    row(_CYST_OR_NODULE, kind=terms.CYSTS, course=BY_SIZE_OR_GROWING, nodule_at_cyst=at_least(8)),
    row(_CYST_OR_NODULE, kind=terms.CYSTS, course=NEW, nodule_at_cyst=at_least(4)),
    row(FOUR_A, kind=terms.CYSTS, course=BY_SIZE_OR_NEW),
    row(THREE, kind=THICK_CYST, course=CYSTIC_PART_GROWING),
    row(undecided(THREE, FOUR_B, "Decide whether the cystic part has grown (3), or the wall (4B)."),
        kind=THICK_CYST, course=(GROWING, SLOWLY_GROWING)),

    row(FOUR_A, kind=DENSE_OR_CYST, course=UNCHANGED, earlier_category="was 4A", interval=under(3, or_unknown=True)),
    row(FOUR_A, kind=DENSE_OR_CYST, course=UNCHANGED, earlier_category=UNKNOWN["4A"]),
    row(FOUR_A, kind=SOLID, course=BY_SIZE, size=from_to_under(8, 15)),
    row(FOUR_A, kind=SOLID, course=NEW, size=from_to_under(6, 8)),
    row(FOUR_A, kind=SOLID, course=GROWING, size=under(8)),
    row(FOUR_A, kind=PART_SOLID, course=NEW, solid_part=under(4, or_unknown=True)),
    row(FOUR_A, course=SOLID_PART_GROWING, solid_part=under(4, or_unknown=True)),
    row(FOUR_A, kind=PART_SOLID, course=BY_SIZE, size=at_least(6), solid_part=from_to_under(6, 8)),
    row(undecided(FOUR_A, FOUR_B, _PART_SOLID_GROWS), kind=PART_SOLID, course=GROWING, solid_part=at_least(6)),
    row(undecided(THREE, FOUR_B, _PART_SOLID_GROWS), kind=PART_SOLID, course=GROWING, size=at_least(6)),
    row(undecided(THREE, FOUR_B, _PART_SOLID_GROWS), kind=PART_SOLID, course=GROWING,
        earlier_category=("was 3", "was 4A")),
    row(undecided(TWO, FOUR_B, _PART_SOLID_GROWS), kind=PART_SOLID, course=GROWING),

    row(THREE, kind=DENSE_OR_CYST, course=UNCHANGED, earlier_category="was 4A", interval=at_least(3)),
    row(THREE, kind=DENSE_OR_CYST, course=UNCHANGED, earlier_category="was 3", interval=under(6, or_unknown=True)),
    row(THREE, kind=DENSE_OR_CYST, course=UNCHANGED, earlier_category=UNKNOWN["3"]),
    row(THREE, kind=SOLID, course=BY_SIZE, size=from_to_under(6, 8)),
    row(THREE, kind=SOLID, course=NEW, size=from_to_under(4, 6)),
    row(THREE, kind=PART_SOLID, course=BY_SIZE, size=at_least(6), solid_part=under(6, or_unknown=True)),
    row(THREE, kind=GROUND_GLASS, course=BY_SIZE_OR_NEW, size=at_least(30)),
    row(undecided(THREE, FOUR_B, f"{_NO_ROW} a growing ground-glass nodule of 30 mm or more."),
        kind=GROUND_GLASS, course=GROWING, size=at_least(30)),

    row(undecided(TWO, FOUR_X, f"It has grown. {_SUSPICIOUS_2}"),
        kind=GROUND_GLASS, course=ANY_GROWTH, suspicion=terms.SUSPICIOUS),
    row(undecided(TWO, FOUR_X, f"It would step down from 3. {_SUSPICIOUS_2}"),
        course=STABLE, earlier_category="was 3", suspicion=terms.SUSPICIOUS),
    row(TWO, kind=GROUND_GLASS, size=under(30)),
    row(TWO, kind=GROUND_GLASS, course=(STABLE, SLOWLY_GROWING), size=at_least(30)),
    row(TWO, kind=(SOLID, PART_SOLID), course=BY_SIZE, size=under(6)),
    row(TWO, kind=SOLID, course=NEW, size=under(4)),
    row(TWO, course=STABLE, earlier_category="was 3", interval=at_least(6)),
    row(TWO, course=STABLE, earlier_category=("was 1", "was 2", UNKNOWN["2"])),
)
# fmt: on


class LungRadsCase(Case):
    table = TABLE
    quantities: ClassVar[Mapping[str, Quantity]] = {
        "size": Quantity("mean diameter", " mm", 1),
        "solid_part": Quantity("solid part", " mm", 1),
        "nodule_at_cyst": Quantity("nodule at the cyst", " mm", 1),
        "interval": Quantity("interval", " months"),
    }
    least_growth_tenths = 16
    uses_longest_solid_axis = False
    volume_limits = tuple((mm, mm - 0.05, whole(math.pi / 6 * mm**3)) for mm in (4, 6, 8, 10, 15, 30))

    def verdict(self) -> Verdict:
        verdict = self._raised(self.rule.verdict)
        return replace(verdict, next_step=verdict.next_step.replace(_PET, self._on_pet()))

    def _on_pet(self) -> str:
        """The condition is named only if the size of the solid part is not known."""
        sizes = {SOLID: self.lesion.mean_mm, PART_SOLID: self.lesion.solid_part_mm(longest=False), GROUND_GLASS: 0}
        solid_mm = None if self.lesion.findings.get("guideline_feature") in terms.CYSTS else sizes[self.type]
        if solid_mm is not None and to_tenth(solid_mm) >= PET_FROM_MM:
            return "; PET/CT is an option"
        return _PET if solid_mm is None or self.lesion.is_cut_off else ""

    def _raised(self, verdict: Verdict) -> Verdict:
        """A suspicious feature makes 4X of category 3 or 4."""
        mildest, gravest = verdict.between or (verdict, verdict)
        if gravest.rank < THREE.rank or self.suspicion != terms.SUSPICIOUS:
            return verdict
        return FOUR_X if mildest.rank >= THREE.rank else undecided(mildest, FOUR_X, verdict.next_step)

    @property
    def kind(self) -> str:
        return self.feature if self.feature in (*terms.AIRWAYS, *terms.CYSTS) else self.type

    @property
    def size(self) -> float:
        return to_tenth(self.mean_mm)

    @property
    def solid_part(self) -> float | None:
        if self.type == SOLID:
            return self.size
        return None if self.solid_part_mm is None else to_tenth(self.solid_part_mm)

    @cached_property
    def nodule_at_cyst(self) -> float | None:
        """A cyst with a nodule goes by the more worrying of the two. A measured solid part may be only its wall."""
        if self.lesion.reader_solid_mm is not None:
            return to_tenth(self.lesion.reader_solid_mm)
        answers: dict[float | None, str] = {None: "if it is the wall"}
        if self.type == PART_SOLID and self.lesion.core_mean_mm:
            answers[to_tenth(self.lesion.core_mean_mm)] = "if it is a nodule"
        text = "Is its solid part a nodule at the cyst?"
        return self.assumptions.answer(Question("that the cyst has no nodule", text, answers, ("reader_solid_mm",)))

    def threshold(self, change: Change) -> Threshold:
        """Growth is more than 1.5 mm within 12 months. Over several years, it must be more than that for each."""
        gain_tenths = in_tenths(self.lesion.mean_mm) - in_tenths(change.earlier.mean_mm)
        years = math.ceil(in_months(change.days) / 12) if change.days else math.inf
        is_fast = years <= 1 or gain_tenths > 15 * years
        return replace(super().threshold(change), may_be_slow=not is_fast)

    @cached_property
    def course(self) -> str:
        observed = self.observed_course
        if observed == STABLE and self.change:
            return self._course_without_growth(self.change)
        return observed if self.kind in terms.CYSTS or observed == SLOWLY_GROWING else super().course

    def _course_without_growth(self, change: Change) -> str:
        """A size limit that it had passed in its own plane is not passed anew, if it was judged in that plane."""
        now = self._rank_by_size(self.lesion)
        if now <= self._rank_by_size(change.earlier):
            return STABLE
        if not self.partner or now > self._rank_by_size(self.partner):
            return PAST_A_LIMIT
        is_from_batch = self.past and "earlier_nodule_category" not in self.findings
        milder = [f"was {one.label}" for one in (ONE, TWO, THREE, FOUR_A) if one.rank < now]
        if is_from_batch or self.earlier_category not in milder:
            return STABLE
        # The reader's category is below that of this size: it had stepped down, or was measured in the other plane.
        answers = {PAST_A_LIMIT: "if it was measured below it", STABLE: "if it had stepped down"}
        text = "Was it already over the size limit when it got its earlier category?"
        return self.assumptions.answer(Question("that it has passed a size limit", text, answers))

    @cached_property
    def interval(self) -> float | None:
        """The months since the nodule was given its earlier category."""
        if self.comparison and self.comparison.interval_days:
            is_ours = self.past and self.earlier_category == f"was {self.past.categories[0]}"
            held_days = self.past.category_days if self.past and is_ours else 0
            return in_months(self.comparison.interval_days + held_days)
        if "reader_stable_months" in self.findings:
            return self._months_in_category(float(self.findings["reader_stable_months"]))
        answers: dict[float | None, str] = dict.fromkeys([None, *TRIED_MONTHS[:2]], "depending on the time")
        text = "The time since the earlier scan is not known."
        return self.assumptions.answer(Question("the interval", text, answers, ("reader_stable_months",)))

    def _months_in_category(self, stable_months: float) -> float:
        """A nodule that stepped down to 3 spent the first months of its stability in 4A."""
        if self.earlier_category != "was 3" or stable_months < MONTHS_IN_4A:
            return stable_months
        answers = {stable_months: "if not", stable_months - MONTHS_IN_4A: "if so"}
        if self._rank_by_size(self.lesion) > THREE.rank:
            del answers[stable_months]
        return self.assumptions.answer(Question("the time in category 3", "Had it stepped down from 4A?", answers))

    @cached_property
    def earlier_category(self) -> str:
        """The reader's; else what the batch gave it; else whatever its earlier size and any history allow."""
        if given := self.findings.get("earlier_nodule_category"):
            return f"was {given}"
        answers: dict[str, str] = {}
        then, known = self.partner or self.lesion, self._earlier_course()
        if self.past:
            labels = list(self.earlier_categories)
        elif known:
            labels = list(self._raised(self._by_table(then, known)).categories)
        else:
            grown = SOLID_PART_GROWING if self.kind in (PART_SOLID, *terms.CYSTS) else GROWING
            verdicts = [self._by_table(then, one) for one in (BASELINE, NEW, grown)]
            answers[UNKNOWN.get(verdicts[0].categories[-1], UNKNOWN[TWO.label])] = "if unknown"
            if self.observed_course.endswith(GROWING):
                # Growth has its own rows, so a mere guess at a graver history does not reopen them.
                return next(iter(answers))
            labels = [label for one in verdicts for label in self._raised(one).categories]
            if self.kind != GROUND_GLASS:
                # It may already have stepped down.
                labels += [THREE.label, TWO.label]
        answers |= {f"was {label}": f"if {label}" for label in labels}
        text = "Which category did it have on the earlier scan?"
        return self.assumptions.answer(Question("the earlier category", text, answers, ("earlier_nodule_category",)))

    def _earlier_course(self) -> str:
        """The earlier scan counts as the baseline only if the reader has spoken for it, and we know of none older."""
        if not (self.comparison and self.partner):
            return ""
        findings = self.partner.findings
        if given := findings.get("reader_change"):
            return str(given) if given in (BASELINE, NEW) else ""
        is_first = not self.comparison.older_days and "reader_stable_months" not in findings
        return BASELINE if is_first and findings.get("guideline_context") == terms.NONE else ""

    def _rank_by_size(self, lesion: Lesion) -> float:
        return self._by_table(lesion, BASELINE).rank

    def _by_table(self, lesion: Lesion, course: str) -> Verdict:
        """What this nodule would be with the sizes of `lesion`, if it had no earlier category."""
        solid_mm = lesion.solid_part_mm(longest=False)
        facts: dict[str, Value] = {
            "feature": self.feature,
            "kind": self.kind,
            "course": course,
            "size": to_tenth(lesion.mean_mm),
            "solid_part": None if solid_mm is None else to_tenth(solid_mm),
            "nodule_at_cyst": to_tenth(lesion.reader_solid_mm or 0),
            "suspicion": terms.NONE,
            "earlier_category": None,
        }
        return first_fitting(TABLE, facts.__getitem__).verdict

    def named_first(self) -> tuple[str, ...]:
        return "kind", "size", *self.given_solid_part

    @property
    def uses_suspicion(self) -> bool:
        return super().uses_suspicion or self._is_raised

    @property
    def _is_raised(self) -> bool:
        return self.verdict().label != self.rule.verdict.label

    @property
    def uses_stable_months(self) -> bool:
        return "interval" in self.rule.conditions and not (self.comparison and self.comparison.interval_days)

    def unused_findings(self) -> list[str]:
        given = self.findings.get("earlier_nodule_category")
        return [f"earlier category {given}"] if given and "earlier_category" not in self.rule.conditions else []

    def remarks(self) -> list[str]:
        remarks = []
        if self.change and self.partner and self._rank_by_size(self.partner) != self._rank_by_size(self.change.earlier):
            remarks.append(f"In its own plane it was {to_tenth(self.partner.mean_mm):.1f} mm.")
        if "earlier_category" in self.rule.conditions and "earlier_nodule_category" not in self.findings:
            if self.past and len(self.earlier_categories) > 1:
                remarks.append(f"Its earlier answer was open: {self.past.cell}.")
            elif not self.past and (known := self._earlier_course()):
                remarks.append(f"The earlier category is worked out from that scan, as {known}.")
        if self.kind == THICK_CYST and self.type == SOLID:
            remarks.append("If the wall dominates, it is a cavitary nodule, and goes by its size as a solid one.")
        if self._is_raised:
            feature = "Spiculation" if self.findings.get("spiculation") == "yes" else "A suspicious feature"
            remarks.append(f"{feature} makes it 4X.")
        return remarks


def _for_scan(answer: Answer, findings: Findings) -> Answer:
    """Category 0, and the modifier S."""
    context = str(findings.get("guideline_context", ""))
    if context == terms.OTHER_FINDING:
        step = f"{answer.lead.next_step} Manage the other finding as it requires."
        return replace(answer, lead=replace(answer.lead, next_step=step), suffix="S")
    if zero := INCOMPLETE.get(context):
        reason = f"By the reader: {context}. The nodules alone give {answer.category}. {answer.reason}"
        if answer.lead.rank < WORK_UP_RANK:
            return Answer(lead=zero, range=Range.of([zero]), reason=reason)
        zero = replace(zero, next_step=f"{zero.next_step} For the nodule alone: {answer.lead.next_step}")
        point = OpenPoint("the next step", f"Decide whether a {answer.lead.label} nodule can wait for that.")
        return Answer(lead=zero, range=Range.of([zero, answer.lead]), reason=reason, points=(point,))
    if context:
        return answer
    text = "Is an earlier CT awaited, part of the lungs not seen, or infection likely? If so: 0."
    return replace(
        answer,
        range=replace(answer.range, others=(INCOMPLETE[terms.INFECTION],)),
        points=(*answer.points, OpenPoint("that the examination is complete", text, ("guideline_context",))),
    )


LUNG_RADS = Guideline(
    word="lung-rads",
    title="Lung-RADS v2022",
    applies_to="screening",
    credit="Lung-RADS® belongs to the American College of Radiology, which has not endorsed this software.",
    case=LungRadsCase,
    for_scan=_for_scan,
)
