"""What the Train section offers from a cohort file."""

from support import write_csv

from nodulesuite.panels.cohort_columns import CohortColumns


def columns_of(tmp_path, row, labels):
    return CohortColumns.read(write_csv(tmp_path / "c.csv", [row | {"Result": label} for label in labels]))


def test_ids_files_and_the_label_are_no_predictors_and_a_column_replaces_our_measurement(tmp_path):
    row = {"Patient ID": "7", "image": "a.nii.gz", "mask": "b.nii.gz", "CEA, ng/ml": "2.5", "Nodule type": "solid"}
    columns = columns_of(tmp_path, row, ["benign", "Malignant", "malignant", "", "unknown"])
    offered = list(columns.predictors("Result"))
    assert (offered[:3], "nodule_type" in offered) == (["CEA, ng/ml", "Nodule type", "volume_mm3"], False)
    assert columns.predictors("Result")["log2_volume_mm3"] == "Log2 of volume (mm³), from the images"
    assert list(columns.subgroups("Result")) == ["CEA, ng/ml", "Nodule type", "long_axis_mm", "slice_mm"]
    assert (columns.has_images, columns.has_several_classes("Result")) == (True, False)


def test_a_plain_table_offers_neither_its_features_nor_measurements(tmp_path):
    row = {"patient": "7", "age": "61", "original_firstorder_Mean": "-310.5", "original_shape_Sphericity": "0.8"}
    columns = columns_of(tmp_path, row, ["AIS", "MIA", "IAC"])
    assert (list(columns.predictors("Result")), list(columns.subgroups("Result"))) == (["age"], ["age"])
    assert (columns.has_images, columns.has_several_classes("Result")) == (False, True)
