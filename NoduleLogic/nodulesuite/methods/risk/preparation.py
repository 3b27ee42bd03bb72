"""Preparing a scan's nodules for training: the views go to disk, so that memory does not grow with the cohort."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np

from nodulesuite.core.analysis import Analysis, Outcome, ScanOutcome, Wanted, training_patch
from nodulesuite.core.columns import Cell, Column
from nodulesuite.core.feature_set import feature_columns
from nodulesuite.core.scan import Scan
from nodulesuite.imaging.nodule import Margin, Nodule, overlapping_pairs
from nodulesuite.imaging.volume import Volume
from nodulesuite.methods.risk.inputs import RGGA_56, Preprocessing
from nodulesuite.methods.risk.views import REACH_MM, make_views


@dataclass
class RiskPreparation(Analysis):
    """`kinds` names the views to make of each nodule."""

    preprocessing: Preprocessing
    kinds: tuple[str, ...]
    needs_radiomics = True

    @property
    def margin(self) -> Margin:
        return Margin(mm=self.preprocessing.margin.mm + REACH_MM)

    @property
    def columns(self) -> list[Column]:
        return feature_columns(RGGA_56)

    @property
    def seconds_per_nodule(self) -> float:
        return len(self.kinds) * 0.008

    def settings(self) -> dict[str, object]:
        return asdict(self.preprocessing) | {"views": self.kinds}

    def run(self, scan: Scan, wanted: Wanted) -> ScanOutcome:
        prepared, pairs = super().run(scan, wanted), overlapping_pairs(scan.nodules)
        for node, nodule in enumerate(scan.nodules):
            if isinstance(outcome := prepared.nodules.get(nodule), Outcome):
                outcome.details = {"node": node, "overlaps": [first for first, second in pairs if second == node]}
        return prepared

    def analyse(self, nodule: Nodule, known: Mapping[str, Cell]) -> Outcome:
        views = make_views(nodule, self.preprocessing, self.kinds)
        features = dict(zip(RGGA_56, views[0]["features"].tolist(), strict=True))
        return Outcome(features, maps={"patch": training_patch(Volume(views, np.eye(4)))})
