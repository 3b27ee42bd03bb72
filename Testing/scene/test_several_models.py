"""Several models of one kind: a batch's rows show each under its name, and a scene takes only one."""

import pytest
from support import ROOT

from nodulesuite.api.settings import Settings
from nodulesuite.errors import InputError
from nodulesuite.panels.batch_rows import cells_of
from nodulesuite.panels.listing import ListCell
from nodulesuite.panels.logic import require_own_models


class ClassPanel:
    def summarise(self, row, run):
        return {"Volume": ListCell(str(row["volume_mm3"])), **self.model_cells(row, run)}

    def model_cells(self, row, run):
        return {"Class": ListCell(row["habitat_class"])} if "habitat" in run["models"] else {}


def test_each_model_of_a_batch_has_its_own_cells_and_only_in_its_own_module():
    models = {
        f"{name}_habitat": {"kind": "habitat", "name": name, "prefix": f"{name}_"}
        | {"columns": {"habitat_class": f"{name}_habitat_class"}}
        for name in ("ours", "theirs")
    }
    run = {"settings": {key: {} for key in models}, "models": models}
    row = {"volume_mm3": "12.5", "ours_habitat_class": "01", "theirs_habitat_class": "02"}
    texts = {heading: cell.text for heading, cell in cells_of(row, run, "habitat", ClassPanel()).items()}
    assert texts == {"Volume": "12.5", "ours: Class": "01", "theirs: Class": "02"}
    assert cells_of(row, run, "rules", ClassPanel()) == {}


def test_a_scene_refuses_two_models_of_one_kind():
    with pytest.raises(InputError, match="both rules models"):
        require_own_models(Settings.of("rules", ["rules", ROOT / "Testing" / "core" / "version1" / "rules"]))
