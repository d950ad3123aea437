import numpy as np
import pytest
import tifffile

import fcmseg


@pytest.mark.parametrize(
    ("axes", "steps"),
    [
        ("TYX", {"finterval": 5.0}),
        ("TYX", {"finterval": 5.0, "tunit": "min"}),
        ("ZYX", {"spacing": 2.5}),
        ("ZYX", {"spacing": 2.5, "zunit": "mm"}),
    ],
)
def test_the_labels_of_an_imagej_stack_keep_each_step_with_its_unit(tmp_path, axes, steps):
    stack = np.random.default_rng(0).integers(0, 256, (5, 20, 30), np.uint8)
    metadata = {"axes": axes, "unit": "um", **steps}
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    fcmseg.segment(tmp_path / "a.tif", 2).save(tmp_path / "labels.tif")
    with tifffile.TiffFile(tmp_path / "labels.tif") as labels:
        header = labels.imagej_metadata
    keys = {"unit", "finterval", "tunit", "spacing", "zunit"} & set(header)
    assert {key: header[key] for key in keys} == {"unit": "um", **steps}
