"""From whatever a user passes as an image to an `Image`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from fcmseg.errors import OptionError
from fcmseg.forking import imported
from fcmseg.io import bands, folders, formats, outliers, xarrays
from fcmseg.io.axes import AxisLayout
from fcmseg.io.file_sets import FileSet
from fcmseg.io.formats.photos import from_pillow
from fcmseg.io.formats.video import Frame
from fcmseg.io.geometry import Geometry
from fcmseg.io.image import Image, Pixels, pixels_of, whole_box
from fcmseg.io.raster import Raster, Request, check_size
from fcmseg.io.selection import Selection, is_dask
from fcmseg.io.stored_image import Runner, StoredImage
from fcmseg.lengths import lengths_in
from fcmseg.options import Options


def open_image(
    source: Any, options: Options, *, copy: bool = False, stream: Runner | None = None
) -> Image:
    """With `copy`, the image shares no memory with the caller.

    With `stream`, a large file is not loaded: that runner works on its blocks.
    """
    request, source = Request(options.max_pixels, options.channel_axis), _named(source, options)
    if isinstance(source, Path) and stream and formats.is_large(source):
        stored = formats.open_large(source, request)
        stored = replace(stored, geometry=_sized(stored.geometry, stored.name, options))
        return outliers.surveyed(StoredImage(stored, options, stream))
    raster = _raster(source, request)
    if options.pixel_size is not None:
        raster = replace(raster, geometry=_sized(raster.geometry, raster.name, options))
    if is_dask(raster.values):
        return outliers.surveyed(imported("fcmseg.io.dask_image").DaskImage(raster, options))
    is_callers = not isinstance(source, (Path, FileSet, PIL.Image.Image))
    return outliers.surveyed(_pixels(raster, options, copy and is_callers))


def is_path(source: Any) -> bool:
    return isinstance(source, (str, os.PathLike))


def _named(source: Any, options: Options) -> Any:
    """A Path or a FileSet, if the source names files."""
    if is_path(source):
        path = Path(source)
        return folders.one_image_in(path, options.stack) if folders.holds_images(path) else path
    if not options.stack or isinstance(source, FileSet):
        return source
    if not (isinstance(source, (list, tuple)) and source and all(map(is_path, source))):
        raise OptionError("stack needs a list of files, or a folder, with a file for each band")
    return FileSet(tuple(map(Path, source)), as_bands=True)


def _raster(source: Any, request: Request) -> Raster:
    if isinstance(source, Path):
        return formats.read(source, request)
    if isinstance(source, FileSet):
        return source.read(request)
    if isinstance(source, PIL.Image.Image):
        return from_pillow(source, request)
    if isinstance(source, Frame):
        return source.raster
    if hasattr(source, "dataobj") and hasattr(source, "affine"):
        return imported("fcmseg.io.formats.nifti").raster_of(source, request, "the scan")
    if xarrays.is_xarray(source):
        return xarrays.raster_of(source, request)
    if is_dask(source):
        return imported("fcmseg.io.dask_image").raster_of(source, request)
    array = np.asarray(source)
    masked = np.ma.getmaskarray(source) if array is not source and np.ma.is_masked(source) else None
    raster = Raster.of(array, AxisLayout.of(array.shape, request.channel_axis, None), masked)
    check_size("the image", raster.values.shape[:-1], raster.values.shape[-1], request.max_pixels)
    return raster


def _sized(geometry: Geometry, name: str, options: Options) -> Geometry:
    if options.pixel_size is None:
        return geometry
    return geometry.with_pixel_size(lengths_in(options.pixel_size), name)


def _pixels(raster: Raster, options: Options, copy: bool) -> Pixels:
    choice, shape = bands.Choice.of(raster, options.channels), raster.values.shape[:-1]
    selection = Selection.of(options, shape, raster.geometry, raster.name)
    pixels = pixels_of(choice.applied(raster), selection.within(whole_box(shape)), copy)
    notes = choice.notes + selection.notes
    return replace(pixels, notes=notes) if notes else pixels
