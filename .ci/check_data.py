"""Checks on outside data: python .ci/check_data.py DATA"""

import sys
import tempfile
import warnings
from pathlib import Path

import nibabel
import numpy as np
import rasterio
from PIL import Image, ImageOps

import fcmseg

data = Path(sys.argv[1])
warnings.simplefilter("ignore", fcmseg.ClusteringWarning)  # some files have only two colours

suite = sorted((data / "pngsuite").glob("*.png"))
assert suite
for path in suite:
    with Image.open(path) as image:
        assert fcmseg.segment(path, 3).labels.shape == image.size[::-1], path
print(f"{len(suite)} files of PngSuite segmented")

# The files differ by a printed digit and by JPEG's noise; a wrong turn would leave far less alike.
paths = sorted((data / "exif").glob("*.jpg"))
first, *others = results = [fcmseg.segment(path, 3).labels for path in paths]
assert others and all(np.mean(labels == first) > 0.95 for labels in others)
for path, labels in zip(paths, results, strict=True):
    with Image.open(path) as image:
        assert np.mean(labels == fcmseg.segment(ImageOps.exif_transpose(image), 3).labels) > 0.999
print(f"{1 + len(others)} orientations agree")

with tempfile.TemporaryDirectory() as folder:
    scan, tissues = (data / "ibsr" / f"IBSR_01{end}.nii.gz" for end in ("", "_seg"))
    rows = fcmseg.segment_folder(scan, folder, mask=tissues).rows()
    labels, brain = nibabel.load(Path(folder, f"{scan.name}.labels.nii.gz")), nibabel.load(tissues)
    assert np.array_equal(labels.affine, brain.affine)
    assert np.array_equal(labels.get_fdata() < 255, brain.get_fdata() > 0)
    for row in rows:
        count = np.sum(labels.get_fdata() == row["class"])
        assert np.isclose(row["volume"], count * np.prod(brain.header.get_zooms()[:3]) / 1000)
    print("a brain's labels overlay it, and its millilitres are its voxels'")

with tempfile.TemporaryDirectory() as folder, rasterio.open(data / "landcover/scene.tif") as scene:
    kinds = "labels", "color", "binary", "overlay", "memberships", "uncertainty"
    fcmseg.segment_folder(scene.name, folder, 5, save=kinds)
    for kind in kinds:
        with rasterio.open(Path(folder, f"scene.tif.{kind}.tif")) as file:
            assert (file.crs, file.transform) == (scene.crs, scene.transform)
            assert np.array_equal(file.dataset_mask(), scene.read_masks().min(axis=0))
            assert kind != "labels" or len({file.colormap(1)[i] for i in range(5)}) == 5
    print("a map's outputs lie in its place, with its nodata")
