"""Checks on outside data: python .ci/check_data.py DATA"""

import sys
import warnings
from pathlib import Path

import numpy as np
from PIL import Image

import fcmseg

data = Path(sys.argv[1])
warnings.simplefilter("ignore", fcmseg.ClusteringWarning)  # some files have only two colours

suite = sorted((data / "pngsuite").glob("*.png"))
assert suite
for path in suite:
    with Image.open(path) as image:
        assert fcmseg.segment(path, 3).labels.shape == image.size[::-1], path
print(f"{len(suite)} files of PngSuite segmented")

first, *others = (fcmseg.segment(path, 3).labels for path in sorted((data / "exif").glob("*.jpg")))
assert others and all(np.mean(labels == first) > 0.98 for labels in others)
print(f"{1 + len(others)} orientations agree")
