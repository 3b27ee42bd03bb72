import json
import shutil

import pytest
from support import read_json

from nodulesuite.api.settings import Settings
from nodulesuite.errors import InputError
from nodulesuite.methods.registry import METHODS

SHIPPED = {name: method.shipped_model for name, method in METHODS.items()}


@pytest.mark.parametrize(
    ("kind", "spoil", "message"),
    [
        ("rules", lambda fields: fields.update(format_version=2), "Update NoduleSuite"),
        ("rules", lambda fields: fields.update(kind="other"), "kind 'other'"),
        ("rules", lambda fields: fields.pop("classes"), "not a valid model"),
        ("rules", lambda fields: fields["parameters"]["rules"][0].update(coefficient="high"), "not a valid model"),
        ("rules", lambda fields: fields["parameters"].update(intercept=float("nan")), "not finite"),
        ("rules", lambda fields: fields.update(files={"../elsewhere.onnx": ""}), "not a file in the folder"),
        ("risk", lambda fields: fields["files"].update({"graph.onnx": "0"}), "damaged or from another model"),
        ("risk", lambda fields: fields["parameters"].pop("scaling"), "not a valid model"),
    ],
)
def test_a_damaged_or_later_model_is_refused_with_the_cause(tmp_path, kind, spoil, message):
    folder = shutil.copytree(SHIPPED[kind], tmp_path / "model")
    fields = read_json(folder / "model.json")
    spoil(fields)
    (folder / "model.json").write_text(json.dumps(fields))
    with pytest.raises(InputError, match=message):
        Settings.of(models=folder).analyses()


def test_a_model_that_would_go_unused_is_refused():
    with pytest.raises(InputError, match="would not be used"):
        Settings.of("habitat", SHIPPED["rules"]).analyses()
