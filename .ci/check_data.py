"""Checks on outside data: python .ci/check_data.py DATA"""

import sys
import warnings
from pathlib import Path

import numpy as np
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
