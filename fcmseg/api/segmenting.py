"""Segment one image."""

import os
import time
from dataclasses import replace
from typing import Any

import numpy as np

from fcmseg.api import building
from fcmseg.api.building import Notes
from fcmseg.api.results import Segmentation
from fcmseg.engine.options import FOR_IMAGES, Options, parse
from fcmseg.engine.threads import Crew
from fcmseg.errors import FileError, warn
from fcmseg.files import reading
from fcmseg.images import exposure, noise, regions, superpixels
from fcmseg.images.pixels import Pixels, is_chunked, to_pixels
from fcmseg.images.scenes import PlainScene, Scene
from fcmseg.images.smoothing import SmoothScene, Voting
from fcmseg.images.spaces import Space, samples_of
from fcmseg.images.superpixels import RegionScene
from fcmseg.kernels.jit import Array


def segment(image: Any, n_clusters: int | str | None = None, **options: Any) -> Segmentation:
    """Split an image into classes of colour by fuzzy c-means.

    Parameters
    ----------
    image : path, array, PIL image or Dask array
        Grey, colour or any number of bands, of any real dtype, in two or three dimensions.
    n_clusters : int or "auto", default 3
    **options
        `method`, `m`, `init`, `mask`, `roi`, `color_space`, `smooth`, `superpixels` and the
        others in docs/api.md.

    Examples
    --------
    >>> result = segment([[10, 12, 200], [11, 201, 203]], 2)
    >>> result.labels.tolist()
    [[0, 0, 1], [0, 1, 1]]
    """
    began, checked = time.perf_counter(), parse({"n_clusters": n_clusters, **options}, FOR_IMAGES)
    notes: Notes = []
    result: Segmentation
    with Crew(checked.n_threads) as crew:
        if is_chunked(image):
            from fcmseg.api.lazy import segment_chunks

            result = segment_chunks(image, checked, crew, notes, began)
        else:
            result = segment_pixels(to_pixels(image, checked, crew), checked, crew, notes, began)
    for note in notes:
        warn(note)
    return result


def read_labels(path: str | os.PathLike[str], max_pixels: int = Options.max_pixels) -> Array:
    """Return the labels in a mask that fcmseg saved. Most readers give a palette PNG's colours."""
    indices = reading.read_indices(path, max_pixels)
    if indices is not None:
        return indices
    values = reading.read_image(path, max_pixels).values
    if values.dtype != np.uint8 or values.shape[-1] != 1:
        raise FileError(f"{path} is not a label mask")
    return values[..., 0]


def segment_pixels(
    pixels: Pixels, options: Options, crew: Crew, notes: Notes, began: float
) -> Segmentation:
    make_space = Space.for_cells if options.superpixels else Space.of
    space = make_space(pixels, options.color_space, pixels.name)
    coordinates = space.coordinates()
    seen, found = noise.treated(pixels, options.smooth, crew)
    scene: Scene
    if options.superpixels:
        parts = RegionScene.of(
            seen, space, coordinates, superpixels.count_of(options.superpixels), crew
        )
        model, _ = building.of_regions(
            parts.rows, parts.colors, parts.areas, space, options, crew, notes
        )
        scene = replace(parts, scales=model.region_scales)
    else:
        model = building.of_pixels(samples_of(seen, coordinates, crew), space, options, crew, notes)
        voting = Voting.of(options.smooth, found)
        scene = (
            SmoothScene(seen, coordinates, voting)
            if options.smooth
            else PlainScene(seen, coordinates)
        )
    labelled = scene.label(model.classes, model.defuzzify, crew)
    model = building.measured(model, labelled.areas, labelled.error, exposure.levels_of(pixels))
    labelled = regions.cleaned(labelled, options.min_size, pixels.is_volume)
    return Segmentation(model, time.perf_counter() - began, crew.size, labelled, pixels)
