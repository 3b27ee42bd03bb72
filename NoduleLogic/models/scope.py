"""The nodules that a model may speak about."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from NoduleLogic.imaging.findings import Findings
from NoduleLogic.imaging.measurements import Measurements

# Partial volume makes small solid nodules look subsolid, and a solid core does the reverse, so without the reader's
# word only a clearly solid nodule is ruled out.
CLEARLY_SOLID_ABOVE_HU = -100


@dataclass(frozen=True)
class Verdict:
    """Why a nodule is outside a scope, and which conditions could not be checked."""

    reasons: tuple[str, ...] = ()
    unconfirmed: tuple[str, ...] = ()

    def but(self, reasons: Iterable[str]) -> "Verdict":
        return Verdict((*self.reasons, *reasons), self.unconfirmed)

    def __str__(self) -> str:
        if self.reasons:
            return "outside: " + "; ".join(self.reasons)
        return "inside" + (", unconfirmed: " + " and ".join(self.unconfirmed) if self.unconfirmed else "")

    def withholds(self, *, ignore_scope: bool) -> bool:
        return bool(self.reasons) and not ignore_scope

    def notes(self, what: str, *, ignore_scope: bool) -> list[str]:
        if self.reasons:
            action = "given on request, outside its scope" if ignore_scope else "withheld"
            return [f"{what} {action}: {'; '.join(self.reasons)}."]
        return [f"{what} assumes, unconfirmed: {' and '.join(self.unconfirmed)}."] if self.unconfirmed else []


@dataclass(frozen=True)
class Scope:
    """`*_from_mm` and `*_up_to_mm` include their limit; `*_below_mm` do not."""

    long_axis_from_mm: float | None = None
    long_axis_below_mm: float | None = None
    slice_up_to_mm: float | None = None
    slice_below_mm: float | None = None
    subsolid_only: bool = False
    unenhanced_only: bool = False

    def judge(self, measured: Measurements, findings: Findings) -> Verdict:
        reasons, unconfirmed = [], []
        if self.subsolid_only:
            if findings.get("nodule_type") == "solid":
                reasons.append("solid by the reader's word")
            elif "nodule_type" not in findings and measured.median_hu > CLEARLY_SOLID_ABOVE_HU:
                reasons.append(f"taken as solid (median {measured.median_hu:.0f} HU)")
            elif "nodule_type" not in findings:
                unconfirmed.append("subsolid type")
        reasons += self.size_reasons(measured.long_axis_mm, measured.slice_mm)
        if self.unenhanced_only:
            if findings.get("contrast") == "yes":
                reasons.append("contrast-enhanced")
            elif "contrast" not in findings:
                unconfirmed.append("no contrast")
        return Verdict(tuple(reasons), tuple(unconfirmed))

    def size_reasons(self, long_axis: float, slice_mm: float) -> list[str]:
        reasons = []
        if self.long_axis_from_mm is not None and long_axis < self.long_axis_from_mm:
            reasons.append(f"{long_axis:.1f} mm long, under {self.long_axis_from_mm:g} mm")
        if self.long_axis_below_mm is not None and long_axis >= self.long_axis_below_mm:
            reasons.append(f"{long_axis:.1f} mm long, not under {self.long_axis_below_mm:g} mm")
        # Slice positions are rounded in DICOM, which leaves 2 mm as 1.999 or 2.001.
        if self.slice_up_to_mm is not None and round(slice_mm, 2) > round(self.slice_up_to_mm, 2):
            reasons.append(f"{slice_mm:.3g} mm slices, over {self.slice_up_to_mm:g} mm")
        if self.slice_below_mm is not None and round(slice_mm, 2) >= self.slice_below_mm:
            reasons.append(f"{slice_mm:.3g} mm slices, not under {self.slice_below_mm:g} mm")
        return reasons

    def excludes(self, findings: Findings) -> bool:
        """By the findings alone, as for a row of a table."""
        solid, enhanced = findings.get("nodule_type") == "solid", findings.get("contrast") == "yes"
        thick = self.size_reasons(math.nan, float(findings.get("slice_mm", math.nan)))
        return (self.subsolid_only and solid) or (self.unenhanced_only and enhanced) or bool(thick)

    def __str__(self) -> str:
        parts = [
            (self.subsolid_only, "subsolid"),
            (self.long_axis_from_mm, f"long axis from {self.long_axis_from_mm or 0:g} mm"),
            (self.long_axis_below_mm, f"long axis under {self.long_axis_below_mm or 0:g} mm"),
            (self.unenhanced_only, "unenhanced"),
            (self.slice_up_to_mm, f"slices up to {self.slice_up_to_mm or 0:g} mm"),
            (self.slice_below_mm, f"slices under {self.slice_below_mm or 0:g} mm"),
        ]
        return ", ".join(text for limit, text in parts if limit) or "no stated limits"
