"""One set of classes for many images."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fcmseg.api.building import Notes
from fcmseg.api.model import Model
from fcmseg.api.pool import Pool, digest
from fcmseg.engine.options import FOR_IMAGES, Options, parse
from fcmseg.engine.threads import Crew
from fcmseg.errors import warn
from fcmseg.files import folders, video
from fcmseg.files.reading import is_video
from fcmseg.images.pixels import Pixels, is_chunked, to_pixels


def frames(path: str | os.PathLike[str], every: int = 1, **options: Any) -> Iterator[video.Frame]:
    """Stream every Nth frame of a video. Each has `index`, `time` in seconds, and `pixels`."""
    checked = parse({"every": every, **options}, ("every", "max_pixels"))
    return video.read_frames(Path(path), checked.every, checked.max_pixels)


def fit(images: Any, n_clusters: int | str | None = None, **options: Any) -> Model:
    """Find one set of classes for many images, reading each once.

    Parameters
    ----------
    images : iterable of images, folders and videos; or just one
        A generator will do. Memory does not grow with the number of images.
    n_clusters : int or "auto", default 3
    **options
        Those of `segment`, and `every` for every Nth frame of a video.

    Examples
    --------
    >>> model = fit([np.full((4, 4), 20, np.uint8), np.full((4, 4), 200, np.uint8)], 2)
    >>> model.centers.tolist()
    [[20.0], [200.0]]
    """
    checked = parse({"n_clusters": n_clusters, **options}, (*FOR_IMAGES, "every"))
    notes: Notes = []
    with Crew(checked.n_threads) as crew:
        if is_chunked(images):
            from fcmseg.api.lazy import fit_chunks

            model = fit_chunks(images, checked, crew, notes)
        else:
            pool = Pool(checked)
            for image in each_image(images, checked):
                for part in _in_memory(image, checked, crew):
                    pool.add(digest(part, checked, crew), crew)
            model = pool.fit(crew, notes)
    for note in notes:
        warn(note)
    return model


def is_one_image(images: Any) -> bool:
    if isinstance(images, np.ndarray):  # one stack, or many frames: it is the same pixels
        return True
    return isinstance(images, (str, os.PathLike, Image.Image, video.Frame)) or not isinstance(
        images, Iterable
    )


def each_image(images: Any, options: Options) -> Iterator[Any]:
    for image in [images] if is_one_image(images) else images:
        if not isinstance(image, (str, os.PathLike)):
            yield image
            continue
        for path in folders.walk(Path(image)) if Path(image).is_dir() else [Path(image)]:
            yield from (
                video.read_frames(path, options.every, options.max_pixels)
                if is_video(path)
                else [path]
            )


def _in_memory(image: Any, options: Options, crew: Crew) -> Iterator[Pixels]:
    if is_chunked(image):
        from fcmseg.api.lazy import blocks_for_a_pool

        yield from blocks_for_a_pool(image, options)
    else:
        yield to_pixels(image, options, crew, private=False)
