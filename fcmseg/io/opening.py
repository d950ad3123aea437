"""From whatever a user passes as an image to an `Image`."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from fcmseg.io import formats
from fcmseg.io.formats.photos import from_pillow
from fcmseg.io.formats.video import Frame
from fcmseg.io.image import Image, Pixels, pixels_of, whole_box
from fcmseg.io.raster import ChannelLayout, Raster, check_size
from fcmseg.io.selection import Selection, is_dask
from fcmseg.io.stored_image import Runner, StoredImage
from fcmseg.options import Options


def open_image(
    source: Any, options: Options, *, copy: bool = False, stream: Runner | None = None
) -> Image:
    """With `copy`, the image shares no memory with the caller.

    With `stream`, a large file is not loaded: that runner works on its blocks.
    """
    if isinstance(source, (str, os.PathLike)):
        path = Path(source)
        if stream and formats.is_large(path):
            return StoredImage(formats.open_large(path, options.channel_axis), options, stream)
        return _pixels(formats.read(path, options.max_pixels, options.channel_axis), options)
    if is_dask(source):
        from fcmseg.io.dask_image import DaskImage

        return DaskImage(source, options)
    if isinstance(source, PIL.Image.Image):
        check_size("the image", source.size[::-1], 1, options.max_pixels)
        return _pixels(from_pillow(source), options)
    if isinstance(source, Frame):
        return _pixels(source.raster, options, copy)
    array = np.asarray(source)
    masked = np.ma.getmaskarray(source) if array is not source and np.ma.is_masked(source) else None
    raster = ChannelLayout.of(array, options.channel_axis).raster(array, masked)
    check_size("the image", raster.values.shape[:-1], raster.values.shape[-1], options.max_pixels)
    return _pixels(raster, options, copy)


def _pixels(raster: Raster, options: Options, copy: bool = False) -> Pixels:
    shape, chosen = raster.values.shape[:-1], None
    if options.mask is not None or options.roi is not None:
        chosen = Selection.of(options, shape, raster.name).within(whole_box(shape))
    return pixels_of(raster, chosen, copy)
