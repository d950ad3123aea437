"""One set of classes for many images."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import PIL.Image

from fcmseg import pipeline, threads
from fcmseg.api.models import Model
from fcmseg.errors import warn
from fcmseg.fit_data import FitData, OneImage, Pool, contribution_of
from fcmseg.io import folders, formats
from fcmseg.io.file_sets import Source
from fcmseg.io.formats.video import Frame, read_frames
from fcmseg.io.image import Image
from fcmseg.io.opening import is_path, open_image
from fcmseg.io.selection import is_dask
from fcmseg.io.stored_image import on_threads
from fcmseg.io.xarrays import is_xarray
from fcmseg.options import FitOptions, Options, check, parse, shows
from fcmseg.output_names import is_output

MOST_NOTES = 20  # on how images were read; a long series would repeat them without end


def frames(
    path: str | os.PathLike[str], every: int = 1, *, max_pixels: int = Options.max_pixels
) -> Iterator[Frame]:
    """Stream every Nth frame of a video. Each has `index`, `time` in seconds, and `pixels`."""
    check("every", every)
    check("max_pixels", max_pixels)
    return read_frames(Path(path), every, max_pixels)


@shows(FitOptions)
def fit(images: Any, n_clusters: int | str | None = None, **options: Unpack[FitOptions]) -> Model:
    """Find one set of classes for many images, reading each once.

    Parameters
    ----------
    images : iterable of images, folders and videos; or just one
        A generator will do. Memory does not grow with the number of images.
    n_clusters : int or "auto"; default 3, or as many as `init` has
    **options

    Examples
    --------
    >>> model = fit([np.full((4, 4), 20, np.uint8), np.full((4, 4), 200, np.uint8)], 2)
    >>> model.centers.tolist()
    [[20.0], [200.0]]
    """
    checked = parse(options, FitOptions, n_clusters)
    with threads.using(checked.n_threads):
        notes: list[str] = []
        model, warnings = pipeline.fit(_gathered(images, checked, notes), checked, Model)
    warn(*notes, *warnings)
    return model


def is_one_image(images: Any, stack: bool = False) -> bool:
    """An array is one: as a stack or as many frames, its pixels are the same."""
    kinds = str, os.PathLike, np.ndarray, PIL.Image.Image, Frame
    if stack and isinstance(images, (list, tuple)):
        return all(is_path(image) and not folders.holds_images(Path(image)) for image in images)
    is_array = isinstance(images, kinds) or is_dask(images) or is_xarray(images)
    return is_array or not isinstance(images, Iterable)


def _gathered(images: Any, options: Options, notes: list[str]) -> FitData:
    """One image is fitted just as `segment` fits it, however it was passed."""
    opened = _opened([images] if is_one_image(images, options.stack) else images, options, notes)
    first = list(itertools.islice(opened, 2 if pipeline.shares_classes(options) else 1))
    if len(first) == 1:
        return OneImage(first[0], options)
    pool = Pool(options)
    while first:  # and let go of each
        pool.add(contribution_of(first.pop(0), options))
    for image in opened:
        pool.add(contribution_of(image, options))
    return pool


def _opened(images: Iterable[Any], options: Options, notes: list[str]) -> Iterator[Image]:
    stream = on_threads if pipeline.works_by_blocks(options) else None
    sources = (source for image in images for source in _sources_in(image, options))
    for index, source in enumerate(sources):
        # A generator may fill the first image's buffer again before that image is used.
        copy = index == 0 and not isinstance(images, (list, tuple))
        image = open_image(source, options, copy=copy, stream=stream)
        notes += image.notes[: MOST_NOTES - len(notes)]
        yield image


def _sources_in(image: Any, options: Options) -> Iterator[Any]:
    if not is_path(image):
        yield image
        return
    found: list[Source] = [Path(image)]
    if folders.holds_images(Path(image)):
        found = folders.Search(is_output, options.stack).add_folder(Path(image)).sources
    for source in found:
        if isinstance(source, Path) and formats.is_video(source):
            yield from read_frames(source, options.every, options.max_pixels)
        else:
            yield source
