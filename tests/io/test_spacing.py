import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from helpers import measured, scene, summary, truth

import fcmseg
from fcmseg.io import formats
from fcmseg.io.raster import Request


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


HYPERSTACK = np.array([[np.roll(truth(20, 30), t + z, 1) for z in range(3)] for t in range(2)])
CHANNELS = np.moveaxis(measured([(100, 50), (400, 90), (900, 70)], 5, np.uint16, HYPERSTACK), -1, 2)
OME_AXES = [
    {"name": "t", "unit": "second"},
    {"name": "c"},
    *({"name": name, "unit": "micrometer"} for name in "zyx"),
]


def imagej(path):
    metadata = {"axes": "TZCYX", "unit": "\\u00B5m", "spacing": 2, "finterval": 5}
    tifffile.imwrite(path / "a.tif", CHANNELS, imagej=True, resolution=(2, 2), metadata=metadata)
    return path / "a.tif"


def ome_tiff(path):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2000}
    metadata = {"axes": "ZCTYX", "PhysicalSizeZUnit": "nm", **sizes}
    tifffile.imwrite(path / "a.tif", CHANNELS.transpose(1, 2, 0, 3, 4), ome=True, metadata=metadata)
    return path / "a.tif"


def ome_zarr(path, version=3, inside=""):
    level = {
        "path": "0",
        "coordinateTransformations": [{"type": "scale", "scale": [5, 1, 2, 0.5, 0.5]}],
    }
    pyramid = {"multiscales": [{"axes": OME_AXES, "datasets": [level]}]}
    attributes = {"ome": pyramid} if version == 3 else pyramid
    group = zarr.create_group(path / "a.zarr", zarr_format=version, attributes=attributes)
    values = CHANNELS.swapaxes(1, 2)
    group.create_array("0", shape=values.shape, dtype="u2", chunks=(1, 1, 2, 16, 16))[:] = values
    return path / "a.zarr" / inside


@pytest.mark.parametrize("write", [imagej, ome_tiff, ome_zarr, lambda path: ome_zarr(path, 2, "0")])
def test_time_and_depth_together(tmp_path, write):
    path = write(tmp_path)
    result = fcmseg.segment(path, 3)
    np.testing.assert_array_equal(result.labels, HYPERSTACK)
    batch = fcmseg.segment_folder(path, tmp_path / "out", save="labels,color,memberships")
    rows = [(row["frame"], row["volume"], row["unit"]) for row in batch.rows()]
    volumes = [np.bincount(volume.ravel()) * 0.5 for volume in HYPERSTACK]
    assert rows == [(t, volumes[t][i], "µm³") for t in range(2) for i in range(3)]
    (written,) = (tmp_path / "out").glob("*.labels.*")
    np.testing.assert_array_equal(fcmseg.read_labels(written), HYPERSTACK)
    geometry = formats.read(written, Request(10**6, indices=True)).geometry
    assert (geometry.axes, geometry.pixel_size, geometry.depth) == ("TZYX", (0.5, 0.5, "µm"), 2)


def test_frames_in_time_are_not_neighbours():
    noisy = measured([100, 160, 220], 25, np.float32, HYPERSTACK)
    model = fcmseg.fit(noisy, 3, channel_axis=None)
    together = model.segment(noisy, channel_axis=None, min_size=6)
    np.testing.assert_array_equal(together.labels[1], model.segment(noisy[1], min_size=6).labels)


@pytest.mark.parametrize(
    ("given", "size"),
    [(0.5, (0.5, 0.5, "")), ("2 µm", (2, 2, "µm")), (["1mm", "0.2cm"], (0.1, 0.2, "cm"))],
)
def test_a_pixel_size_can_be_given(given, size):
    assert fcmseg.segment(scene(), pixel_size=given).pixel_size == pytest.approx(size)


@pytest.mark.parametrize("given", [0, "big", "1,5mm", "0,5", "1mm,2 parsec", [1, 1, 1, 1]])
def test_a_bad_pixel_size(given):
    with pytest.raises(fcmseg.OptionError, match="pixel_size must be"):
        fcmseg.segment(scene(), pixel_size=given)


def test_a_given_voxel_reaches_the_summary_and_the_files(tmp_path, command):
    tifffile.imwrite(tmp_path / "a.tif", CHANNELS[0, :, 0], photometric="minisblack")
    assert (
        command("segment", tmp_path / "a.tif", "-o", tmp_path, "--pixel-size", "4,0.5,0.5mm")[0]
        == 0
    )
    assert sum(float(row["volume"]) for row in summary(tmp_path)) == HYPERSTACK[0].size
    fcmseg.segment(CHANNELS[0, :, 0], pixel_size=(4, 0.5, "0.5mm")).save(tmp_path / "a.nii")
    assert nibabel.load(tmp_path / "a.nii").header.get_zooms() == (4, 0.5, 0.5)
