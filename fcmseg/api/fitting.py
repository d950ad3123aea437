"""One set of classes for many images."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fcmseg.api import building
from fcmseg.api.building import Notes
from fcmseg.api.model import Model
from fcmseg.engine import summaries
from fcmseg.engine.options import FOR_IMAGES, Options, parse
from fcmseg.engine.samples import Samples
from fcmseg.engine.summaries import Summary
from fcmseg.engine.threads import Crew
from fcmseg.errors import warn
from fcmseg.files import folders, video
from fcmseg.files.reading import is_video
from fcmseg.images import noise, superpixels
from fcmseg.images.pixels import Pixels, is_chunked, to_pixels
from fcmseg.images.spaces import Space, bounds_of
from fcmseg.images.superpixels import RegionScene
from fcmseg.images.tally import Tally

MOST_REGIONS = 1 << 16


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
                    pool.add(pool.digest(part, crew), crew)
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


Digest = Pixels | tuple[Space, Summary, str] | None


class Pool:
    """What many images add up to. `digest` may run on any thread or machine; `add` keeps order."""

    def __init__(self, options: Options, strict: bool = True) -> None:
        self.options, self.strict = options, strict
        self.tally = Tally(options.color_space)
        self.space: Space | None = None
        self.regions: list[Summary] = []
        self.n_regions = 0

    @property
    def is_empty(self) -> bool:
        return not self.tally.groups and not self.space

    def digest(self, pixels: Pixels, crew: Crew) -> Digest:
        options = self.options
        if pixels.is_empty:
            return None
        make_space = Space.for_cells if options.superpixels else Space.of
        space = make_space(pixels, options.color_space, pixels.name)
        pixels, _ = noise.treated(pixels, options.smooth, crew)
        if not options.superpixels:
            return pixels
        scene = RegionScene.of(
            pixels, space, space.coordinates(), superpixels.count_of(options.superpixels), crew
        )
        rows = scene.rows
        values = np.hstack([space.to_values(rows[:, :-2]), rows[:, -2:]])
        return space, Summary(values, scene.areas, 0.0), pixels.name

    def add(self, digest: Digest, crew: Crew) -> None:
        if isinstance(digest, Pixels):
            self.tally.add(digest, crew)
        elif digest is not None:
            self._add_regions(*digest)

    def _add_regions(self, own: Space, regions: Summary, name: str) -> None:
        """Regions are described in the space of the first image."""
        space = self.space or own
        try:
            gain = space.gain_for(own, name)
        except ValueError:
            if self.strict:
                raise
            return
        self.space = replace(space, channels=max(space.channels, own.channels))
        rows = np.hstack(
            [space.from_values(regions.means[:, :-2] * gain), 32 * regions.means[:, -2:]]
        )
        self.regions.append(Summary(rows, regions.weights, 0.0))
        self.n_regions += len(rows)
        if self.n_regions > 2 * MOST_REGIONS:
            self.regions, self.n_regions = (
                [summaries.total(self.regions, MOST_REGIONS)],
                MOST_REGIONS,
            )

    def fit(self, crew: Crew, notes: Notes) -> Model:
        if self.space:
            regions = summaries.joined(self.regions)
            regions.means[:, -2:] /= 32  # they were stretched to get cells as fine as the colours'
            return building.measured_on(
                *building.of_regions(
                    regions.means, regions.weights, self.space, self.options, crew, notes
                )
            )
        space, summary = self.tally.finish(crew, self.strict)
        samples = Samples(
            summary.means, summary.weights, space.coordinates(), crew, bounds_of(space)
        )
        return building.measured_on(
            building.of_pixels(samples, space, self.options, crew, notes), samples
        )
