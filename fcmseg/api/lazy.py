"""The public calls on Dask arrays. Each block is segmented by the code for images in memory."""

import functools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from fcmseg.api import building
from fcmseg.api.building import Notes
from fcmseg.api.model import Model
from fcmseg.api.results import PREVIEW, Segmentation
from fcmseg.engine.classes import areas_of
from fcmseg.engine.options import Options
from fcmseg.engine.samples import Pieces, Samples
from fcmseg.engine.threads import Crew
from fcmseg.errors import OptionError
from fcmseg.files import large
from fcmseg.files.reading import TIFF_SUFFIXES
from fcmseg.images import noise, pictures
from fcmseg.images.chunks import Chunks, Core
from fcmseg.images.noise import Noise
from fcmseg.images.pixels import Pixels, size_text
from fcmseg.images.scenes import PlainScene, Scene
from fcmseg.images.smoothing import SmoothScene, Voting
from fcmseg.images.spaces import Space, samples_of
from fcmseg.kernels.jit import Array


def _refuse(what: str) -> NoReturn:
    raise OptionError(
        f"{what} cannot work by chunks, as it looks across the whole image; compute the array, or "
        f"a part, first"
    )


def _check(settings: Options | Model) -> None:
    if settings.superpixels:
        _refuse("superpixels")
    if settings.min_size > 1:
        _refuse("min_size")
    if isinstance(settings, Model) and settings.sight:
        _refuse("a taught model")


def blocks_for_a_pool(image: Any, options: Options) -> Iterator[Pixels]:
    _check(options)
    return Chunks.of(image, options).blocks()


def fit_chunks(image: Any, options: Options, crew: Crew, notes: Notes) -> Model:
    return segment_chunks(image, options, crew, notes, 0.0).model


def segment_chunks(
    image: Any, options: Options, crew: Crew, notes: Notes, began: float
) -> "LazySegmentation":
    _check(options)
    chunks = Chunks.of(image, options)
    space = Space.of(chunks, options.color_space, chunks.raster.name)
    found = chunks.assess_noise() if options.smooth else Noise()

    def fold(job: Callable[[Samples], Any], join: Callable[[Sequence[Any]], Any]) -> Any:
        return chunks.fold(functools.partial(_on_samples, job, space, found), join, found.margin)

    model = building.of_pixels(Pieces(fold, space.coordinates()), space, options, crew, notes)
    totals = _Work(model, chunks, found).totals()
    work = _Work(building.measured(model, totals[:-1], totals[-1]), chunks, found)
    result = LazySegmentation.of(work, began)
    result.__dict__["_totals"] = totals
    return result


def segment_with(model: Model, image: Any, options: Options, began: float) -> "LazySegmentation":
    _check(model)
    chunks = Chunks.of(image, options)
    model.image_space.gain_for(chunks, chunks.raster.name)
    return LazySegmentation.of(
        _Work(model, chunks, chunks.assess_noise() if model.smooth else Noise()), began
    )


def _on_samples(
    job: Callable[[Samples], Any], space: Space, found: Noise, pixels: Pixels, core: Core
) -> Any:
    return job(
        samples_of(noise.reduced(pixels, found, Crew()).part(core), space.coordinates(), Crew())
    )


def _block_result(model: Model, found: Noise, pixels: Pixels) -> Segmentation:
    seen, coordinates = model.image_space.admit(pixels)
    scene: Scene = PlainScene(seen, coordinates)
    if model.smooth:  # with the noise of the whole image, so that all blocks vote alike
        scene = SmoothScene(
            noise.reduced(seen, found, Crew()), coordinates, Voting.of(model.smooth, found)
        )
    return Segmentation(model, 0.0, 1, scene.label(model.classes, model.defuzzify, Crew()), pixels)


def _block_view(
    model: Model, found: Noise, view: Callable[[Segmentation], Array], pixels: Pixels
) -> Array:
    return view(_block_result(model, found, pixels))


def _block_totals(model: Model, found: Noise, pixels: Pixels, core: Core) -> Array:
    labelled = _block_result(model, found, pixels)._labelled
    if not model.smooth:
        return np.append(labelled.areas, labelled.error)
    seen, coordinates = model.image_space.admit(pixels)
    inside = PlainScene(noise.reduced(seen, found, Crew()).part(core), coordinates)
    areas = areas_of(np.ascontiguousarray(labelled.labels[core]), model.n_classes)
    return np.append(areas, inside.label(model.classes, "max", Crew()).error)


@dataclass(frozen=True, eq=False)
class _Work:
    model: Model
    chunks: Chunks
    noise: Noise

    @property
    def margin(self) -> int:
        smooth = self.model.smooth
        return self.noise.margin + Voting.of(smooth, self.noise).margin if smooth else 0

    def view(self, view: Callable[[Segmentation], Array], dtype: Any, *trailing: int) -> Any:
        job = functools.partial(_block_view, self.model, self.noise, view)
        return self.chunks.mapped(job, self.margin, dtype, *trailing)

    def totals(self) -> Array:
        """Each class's area, then Σ least squared distance."""
        return self.chunks.fold(
            functools.partial(_block_totals, self.model, self.noise), sum, self.margin
        )


@dataclass(frozen=True, eq=False, repr=False)
class LazySegmentation(Segmentation):
    """The classes of a Dask array. Whatever has a value for each pixel is a lazy Dask array."""

    _work: _Work

    @classmethod
    def of(cls, work: _Work, began: float) -> "LazySegmentation":
        nothing: Any = None
        return cls(work.model, time.perf_counter() - began, 1, nothing, nothing, work)

    @functools.cached_property
    def _totals(self) -> Array:
        return self._work.totals()

    @functools.cached_property
    def labels(self) -> Any:
        return self._work.view(lambda block: block.labels, np.uint8)

    @property
    def areas(self) -> Array:
        return self._totals[:-1].astype(np.int64)

    @property
    def misfit(self) -> float:
        return self.model.misfit(np.sqrt(self._totals[-1] / max(1, self.areas.sum())))

    @property
    def exposure(self) -> float:
        """Not measured by chunks."""
        return 1.0

    @property
    def pixel_size(self) -> tuple[float, float, str] | None:
        return self._work.chunks.raster.pixel_size

    @functools.cached_property
    def memberships(self) -> Any:
        return self._work.view(lambda block: block.memberships, np.float32, self.model.n_classes)

    @functools.cached_property
    def uncertainty(self) -> Any:
        return self._work.view(lambda block: block.uncertainty, np.float32)

    @functools.cached_property
    def validity(self) -> dict[str, float]:
        _refuse("validity")

    def colored(self, palette: Any = None) -> Any:
        colors = self.model.palette(palette)
        return self._work.view(
            lambda block: pictures.colored(block.labels, colors, Crew()), np.uint8, 3
        )

    def binary(self, classes: Any = "brightest", *, color: Any = None, at: Any = None) -> Any:
        picked = self._picked(classes, color, at)
        return self._work.view(lambda block: block.binary(picked), bool)

    def overlay(self, palette: Any = None, opacity: float = 0.5) -> Any:
        return self._work.view(lambda block: block.overlay(palette, opacity), np.uint8, 3)

    def regions(self) -> NoReturn:
        _refuse("regions")

    def cleaned(self, min_size: int) -> NoReturn:
        _refuse("min_size")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Stream the labels to a tiled TIFF, or to a new Zarr array."""
        self.write(Path(path), self.labels)

    def write(self, path: Path, array: Any) -> None:
        """Stream one of this result's lazy arrays to disk."""
        if path.suffix.lower() == ".zarr":
            large.write_zarr(path, array)
        elif path.suffix.lower() in TIFF_SUFFIXES and self.labels.ndim == 2:
            large.write_tiff(
                path, array, self._work.chunks.raster.placement, array.dtype == np.uint8
            )
        else:
            raise ValueError(
                f"cannot save {path}: by chunks, labels go to .zarr or, if flat, to .tif"
            )

    def preview(self, longest: int = PREVIEW) -> Array:
        """From a sample of the pixels, and so without `smooth`."""
        chunks = self._work.chunks
        part = self._preview_part(longest)
        keep = None if chunks.raster.keep is None else np.asarray(chunks.raster.keep[part])
        small = chunks.in_memory(np.asarray(chunks.values[part]), keep)
        return _block_result(replace(self.model, smooth=0), Noise(), small).preview(longest)

    def __repr__(self) -> str:
        return (
            f"<lazy Segmentation of {size_text(self.labels.shape)}: {self.model.n_classes} classes>"
        )
