"""Segment one image."""

import os
import time
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from fcmseg import pipeline, threads
from fcmseg.api.models import Model
from fcmseg.errors import FileError, warn
from fcmseg.io import formats
from fcmseg.io.opening import open_image
from fcmseg.io.raster import Request
from fcmseg.kernels.views import Array
from fcmseg.options import Options, SegmentOptions, parse, shows
from fcmseg.results import Segmentation


@shows(SegmentOptions)
def segment(
    image: Any, n_clusters: int | str | None = None, **options: Unpack[SegmentOptions]
) -> Segmentation[Model]:
    """Split an image into classes of colour by fuzzy c-means.

    Parameters
    ----------
    image : path, array, PIL image, video frame, Dask array or xarray
        Grey, colour or any number of bands, of any real dtype, in two or three dimensions.
    n_clusters : int or "auto"; default 3, or as many as `init` has
    **options

    Examples
    --------
    >>> result = segment([[10, 12, 200], [11, 201, 203]], 2)
    >>> result.labels.tolist()
    [[0, 0, 1], [0, 1, 1]]
    """
    began, checked = time.perf_counter(), parse(options, SegmentOptions, n_clusters)
    with threads.using(checked.n_threads):
        opened = open_image(image, checked, copy=True)
        result, warnings = pipeline.fit_and_apply(opened, checked, Model, began)
    warn(*opened.notes, *warnings)
    return result


def read_labels(path: str | os.PathLike[str], max_pixels: int = Options.max_pixels) -> Array:
    """Return the labels in a mask that fcmseg saved. Most readers give a palette PNG's colours."""
    path = Path(path)
    # An array of labels may be 3 or 4 wide, and only a Zarr array does not say that it is grey.
    channel_axis = None if formats.format_of(path) is formats.ZARR else "auto"
    values = formats.read(path, Request(max_pixels, channel_axis, indices=True)).values
    if values.dtype != np.uint8 or values.shape[-1] != 1:
        raise FileError(f"{path} is not a label mask")
    return values[..., 0]
