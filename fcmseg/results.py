"""What the public calls return."""

import functools
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np

from fcmseg import options, palettes, pictures, threads
from fcmseg.caching import cached_property
from fcmseg.engine import validity
from fcmseg.engine.sample_sets import FINE_BINS
from fcmseg.engine.samples import BlockSamples, Planes, Samples
from fcmseg.errors import InputError, OptionError
from fcmseg.image_space import samples_of
from fcmseg.io import formats
from fcmseg.io.formats.png import encode_png
from fcmseg.io.image import Image, Pixels
from fcmseg.io.layer import Layer
from fcmseg.io.opening import open_image
from fcmseg.io.raster import size_text
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import Array
from fcmseg.measure import exposure, objects
from fcmseg.measure.objects import Picking
from fcmseg.measure.region_table import Regions
from fcmseg.model import BaseModel
from fcmseg.prepared import LabelledBlock, LabelledImage, with_borders
from fcmseg.previews import thinned

Model = TypeVar("Model", bound=BaseModel)

PREVIEW = 480  # pixels on the longer side, in a notebook


@dataclass(frozen=True, eq=False, repr=False)
class Result(Generic[Model]):
    """What images and tables have in common. The run's figures are those of the model's fit."""

    model: Model
    elapsed: float  # seconds, for the whole call

    @property
    def centers(self) -> Array:
        """(classes, channels), in the data's units."""
        return self.model.centers

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.model.names

    @property
    def m(self) -> float:
        return self.model.m

    @property
    def n_iter(self) -> int:
        return self.model.record.n_iter

    @property
    def converged(self) -> bool:
        return self.model.record.converged

    @property
    def objective(self) -> float:
        return self.model.record.objective

    @property
    def history(self) -> Array:
        """The objective before each iteration."""
        return self.model.record.history

    @property
    def scores(self) -> dict[int, float] | None:
        """The silhouette of each count that "auto" tried."""
        return self.model.record.scores

    @property
    def areas(self) -> Array:
        raise NotImplementedError

    @property
    def shares(self) -> Array:
        """Each class's share of the samples that were not left out."""
        return np.asarray(self.areas / (self.areas.sum() or 1))

    def _describe(self, what: str) -> str:
        shares = [f"{share:.1%}" for share in self.shares[:8]]
        if self.names:
            shares = [f"{name} {share}" for name, share in zip(self.names, shares, strict=False)]
        listed = ", ".join(shares) + ", ..." * (len(self.shares) > 8)
        return f"<{type(self).__name__} of {what}: {len(self.shares)} classes ({listed})>"


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(Result[Model]):
    """The classes of a table's rows. As an array, it is its labels."""

    labels: Array
    misfit: float
    _rows: Planes
    _n_threads: int

    @cached_property
    def memberships(self) -> Array:
        """(rows, classes)"""
        with threads.using(self._n_threads):
            return self.model.classes.memberships(self._rows.unweighted())

    @cached_property
    def areas(self) -> Array:
        """The number of rows in each class, or their total weight."""
        return np.bincount(self.labels, self._rows.weights, self.model.n_classes)

    @cached_property
    def validity(self) -> dict[str, float]:
        """Partition coefficient and entropy, Xie-Beni, Fukuyama-Sugeno and fuzzy silhouette."""
        return validity.indices(self._rows, self.model.classes, self.model.space.unit)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.labels, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return self._describe(f"{len(self)} rows")


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation(Result[Model]):
    """An image's classes. It keeps its own copy of the pixels.

    For a Dask array, whatever has a value for each pixel is a lazy Dask array too.
    """

    labelled: LabelledImage
    _n_threads: int

    @classmethod
    def of(cls, model: Model, elapsed: float, labelled: LabelledImage) -> Self:
        return cls(model, elapsed, labelled, threads.count())

    @property
    def image(self) -> Image:
        return self.labelled.image

    @cached_property
    def labels(self) -> Array:
        """uint8; 0 is the darkest class, and 255 is left out."""
        return self.for_each_pixel(lambda block: block.labelled.labels, np.uint8)

    @property
    def areas(self) -> Array:
        """The number of pixels in each class."""
        return self.labelled.totals.areas

    @property
    def misfit(self) -> float:
        """RMS distance to the centres, over that of the pixels that the model was fitted on."""
        return self.model.misfit(self.labelled.totals.rms)

    @property
    def exposure(self) -> float:
        """Below 1 if the whole image is darker than those of the model's fit, above if brighter."""
        own, fitted = self.image.value_range, self.model.image_space.value_range
        if own.white != fitted.white and not own.has_full_scale:
            return 1.0  # the white of plain numbers is a guess
        return exposure.ratio(self.labelled.levels, self.model.record.levels)

    @property
    def pixel_size(self) -> tuple[float, float, str] | None:
        """A pixel's height, width and their unit, if the file or the option states them."""
        return self.image.geometry.pixel_size

    @cached_property
    def memberships(self) -> Array:
        """float32, of the labels' shape + (classes,); 0 where left out."""
        count = self.model.n_classes
        return self.for_each_pixel(lambda block: block.labelled.memberships(), np.float32, count)

    @cached_property
    def uncertainty(self) -> Array:
        """The second largest membership over the largest: 0 where sure, 1 on a tie."""
        if self.image.in_memory:  # where the memberships are kept, and need not be made again
            with threads.using(self._n_threads):
                return pictures.uncertainty(self.memberships)
        return self.for_each_pixel(
            lambda b: pictures.uncertainty(b.labelled.memberships()), np.float32
        )

    @cached_property
    def shading(self) -> Array | None:
        """With `flatten`: the light that was divided out, as float32; 1 is even light."""
        is_flattened = self.model.representation.spec.flatten
        return self.for_each_pixel(LabelledBlock.light, np.float32) if is_flattened else None

    def evened(self) -> Array:
        """With `flatten`: the image over its `shading`; float32, with channels last if several."""
        if not self.model.representation.spec.flatten:
            raise OptionError("only a result of flatten has an evened image")
        if (channels := self.image.value_range.channels) == 1:
            return self.for_each_pixel(lambda block: block.evened()[..., 0], np.float32)
        return self.for_each_pixel(LabelledBlock.evened, np.float32, channels)

    @cached_property
    def validity(self) -> dict[str, float]:
        """The validity indices of the classes, on a fine summary of the pixels."""
        model, space = self.model, self.model.image_space
        if not model.representation.by_color:
            raise InputError("validity is not defined for a model that sees more than colours")
        with threads.using(self._n_threads):
            blocks = self.image.blocks().map(lambda pixels: samples_of(*space.admit(pixels)))
            source = BlockSamples(blocks, space.coordinates())
            summary = source.summarise(FINE_BINS)
            gain = space.gain_for(self.image.value_range, self.image.name)
            at = space.coordinates(summary.means.shape[1], gain)
            samples = Samples(summary.means, summary.weights, at).packed()
            return validity.indices(samples, model.classes, space.unit)

    def colored(self, palette: Any = None) -> Array:
        """RGB, with each pixel in its class's colour, or in `palette`; black where left out."""
        colors = self.model.palette(palette)
        return self.for_each_pixel(
            lambda b: pictures.colored(b.labelled.labels, colors), np.uint8, 3
        )

    def binary(self, classes: Any = None, *, color: Any = None, at: Any = None) -> Array:
        """True in some classes: numbers, names, "brightest" or "darkest".

        By default that is the thing of `find`, and else the brightest class.
        Or in the class nearest to `color`, or that of the pixel `at` (row, column).
        """
        classes = self.model.representation.usual_class if classes is None else classes
        if color is not None:
            picked = [self.model.class_near(color)]
        else:
            picked = self.model.numbers_of(classes) if at is None else [self._class_at(at)]
        return self.for_each_pixel(lambda b: pictures.binary(b.labelled.labels, picked), bool)

    def overlay(
        self, palette: Any = None, opacity: float | None = None, *, classes: Any = None
    ) -> Array:
        """RGB: the image with its classes outlined; or with some `classes` outlined and tinted.

        `opacity` is that of the tint. Given without `classes`, it tints all.
        """
        if opacity is not None and not options.is_number(opacity, 0, 1):
            raise OptionError(f"opacity must be from 0 to 1, not {opacity!r}")
        classes = "all" if classes is None and opacity else classes
        draw = functools.partial(
            pictures.overlay,
            palette=palettes.distinct_palette() if palette is None else self.model.palette(palette),
            tinted=[] if classes is None else self.model.numbers_of(classes),
            opacity=palettes.TINT if opacity is None else opacity,
            width=(width := pictures.line_width(self.image.shape)),
        )

        def drawn(block: LabelledBlock) -> Array:
            return draw(block.labelled.labels, pictures.display(block.pixels))

        if self.image.in_memory:
            return self.for_each_pixel(drawn, np.uint8, 3)
        return with_borders(self.image, self.model, width, drawn).joined(np.uint8, 3)

    def regions(
        self, classes: Any = None, split: bool = False, fill_holes: bool = False,
        largest: int | None = None, intensity: Any = None, scaled: bool = False,
    ) -> Regions:  # fmt: skip
        """Measure the connected regions of some classes, or of all.

        Parameters
        ----------
        classes : numbers, names, "brightest" or "darkest"
        split : part roundish objects that touch
        fill_holes : give a region what it encloses, but for the other classes that are measured
        largest : keep so many of each class in each frame, largest first
        intensity : another image of this size, for the column `mean`
        scaled : in the unit of the pixel size, and not in pixels
        """
        options.check_picking(split, fill_holes, largest)
        pixels = other = self.image.whole("regions")
        numbers = None if classes is None else self.model.numbers_of(classes)
        with threads.using(self._n_threads):
            if intensity is not None:
                other = _of_one_size(intensity, pixels)
            runs = objects.picked(self.labels, pixels, Picking(numbers, split, fill_holes, largest))
        return Regions(runs, pixels, other, self.class_names, bool(scaled))

    def cleaned(self, min_size: int) -> Self:
        """A result in which regions below `min_size` pixels have joined their neighbours."""
        options.check("min_size", min_size)
        return replace(self, labelled=self.labelled.cleaned(min_size))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the labels: as PNG, or with their place and scale as TIFF, NIfTI or Zarr."""
        with threads.using(self._n_threads):
            formats.write(Path(path), self.label_layer())

    def preview(self, longest: int = PREVIEW) -> Array:
        """RGB: a small copy of the image beside its classes; of a stack, the middle frame."""
        with threads.using(self._n_threads):
            return thinned(self.labelled, longest).side_by_side(self.model.palette(), longest)

    def for_each_pixel(
        self, job: Callable[[LabelledBlock], Array], dtype: Any, *trailing: int
    ) -> Array:
        """Put what `job` makes of each block together: one number a pixel, or `trailing`."""
        with threads.using(self._n_threads):
            return self.labelled.blocks.map(job).joined(dtype, *trailing)

    def layer(self, values: Callable[[], Any], **meaning: Any) -> Layer:
        """An array of this result, to be saved with the image's geometry."""
        return Layer(values, self.image.geometry, self.image.in_memory, self._used, **meaning)

    def label_layer(self) -> Layer:
        indexed = self.labels, palettes.distinct_palette()
        return self.layer(
            lambda: self.labels, nodata=LEFT_OUT, indexed=indexed, classes=self.class_names
        )

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.names or tuple(f"class {i}" for i in range(self.model.n_classes))

    def _used(self) -> Array | None:
        if self.areas.sum() == math.prod(self.image.shape):
            return None
        return self.for_each_pixel(_used_in, bool)

    def _class_at(self, at: Any) -> int:
        shape, place = self.image.shape, tuple(np.ravel(at).tolist())
        if len(place) != len(shape) or not all(
            options.is_whole(i, -n, n - 1) for i, n in zip(place, shape, strict=True)
        ):
            raise OptionError(
                f"at must be a pixel of the image, which is {size_text(shape)}, not {at!r}"
            )
        if (label := int(self.labels[place])) == LEFT_OUT:
            raise OptionError(f"the pixel at {at!r} was left out, so it has no class")
        return label

    def __repr__(self) -> str:
        size = size_text(self.image.shape)
        if not self.image.in_memory:  # the shares would cost a pass
            return f"<lazy Segmentation of {size}: {self.model.n_classes} classes>"
        return self._describe(size)

    def _repr_png_(self) -> bytes:
        return encode_png(self.preview())


def _of_one_size(intensity: Any, pixels: Pixels) -> Pixels:
    shape = getattr(intensity, "shape", None)
    axis = None if shape == pixels.shape else -1 if shape and shape[:-1] == pixels.shape else "auto"
    other = open_image(intensity, options.Options(channel_axis=axis), copy=True).whole("intensity")
    if other.shape != pixels.shape:
        raise InputError(
            f"intensity is {size_text(other.shape)}, but {pixels.name} is {size_text(pixels.shape)}"
        )
    return other


def _used_in(block: LabelledBlock) -> Array:
    return np.asarray(block.labelled.labels != LEFT_OUT)
