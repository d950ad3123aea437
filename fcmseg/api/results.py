"""What the public calls return."""

from __future__ import annotations

import functools
import numbers
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fcmseg.engine import options, validity
from fcmseg.engine.samples import Samples
from fcmseg.engine.threads import Crew
from fcmseg.errors import OptionError
from fcmseg.files import writing
from fcmseg.files.reading import TIFF_SUFFIXES
from fcmseg.images import exposure, pictures, regions, scenes
from fcmseg.images.pixels import Pixels, size_text
from fcmseg.images.scenes import Labelled
from fcmseg.images.spaces import FULL_SCALE, white_of
from fcmseg.kernels.jit import Array
from fcmseg.kernels.labelling import LEFT_OUT

if TYPE_CHECKING:
    from fcmseg.api.model import Model

PREVIEW = 480  # pixels on the longer side, in a notebook


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What images and tables have in common. The run's figures are those of the model's fit."""

    model: Model
    elapsed: float  # seconds, for the whole call
    _n_threads: int | None

    centers = property(
        lambda self: self.model.centers, doc="(classes, channels), in the data's units."
    )
    names = property(lambda self: self.model.names)
    m = property(lambda self: self.model.m)
    n_iter = property(lambda self: self.model.n_iter)
    converged = property(lambda self: self.model.converged)
    objective = property(lambda self: self.model.objective)
    history = property(lambda self: self.model.history, doc="The objective before each iteration.")
    scores = property(
        lambda self: self.model.scores, doc='The silhouette of each count that "auto" tried.'
    )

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
class Clustering(Result):
    """The classes of a table's rows. As an array, it is its labels."""

    labels: Array
    memberships: Array
    misfit: float
    _samples: Samples

    @functools.cached_property
    def areas(self) -> Array:
        """The number of rows in each class, or their total weight."""
        weights = self._samples.weights if len(self._samples.weights) else None
        return np.bincount(self.labels, weights, self.model.n_classes)

    @functools.cached_property
    def validity(self) -> dict[str, float]:
        """Partition coefficient and entropy, Xie-Beni, Fukuyama-Sugeno and fuzzy silhouette."""
        return validity.indices(self._samples.packed(), self.model.classes, self.model.space.unit)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.labels, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return self._describe(f"{len(self)} rows")


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation(Result):
    """An image's classes. It keeps its own copy of the pixels."""

    _labelled: Labelled
    _pixels: Pixels

    @property
    def labels(self) -> Array:
        """uint8; 0 is the darkest class, and 255 is left out."""
        return self._labelled.labels

    @property
    def areas(self) -> Array:
        """The number of pixels in each class."""
        return self._labelled.areas

    @property
    def misfit(self) -> float:
        """RMS distance to the centres, over that of the pixels that the model was fitted on."""
        return self.model.misfit(self._labelled.rms)

    @property
    def exposure(self) -> float:
        """Below 1 if the whole image is darker than those of the model's fit, above if brighter."""
        if (
            white_of(self._pixels) != white_of(self.model.image_space)
            and self._pixels.kind not in FULL_SCALE
        ):
            return 1.0  # the white of plain numbers is a guess
        return exposure.ratio(exposure.levels_of(self._pixels), self.model.levels)

    @property
    def pixel_size(self) -> tuple[float, float, str] | None:
        """A pixel's height, width and their unit, if the file states them."""
        return self._pixels.pixel_size

    @functools.cached_property
    def memberships(self) -> Array:
        """float32, of the labels' shape + (classes,); 0 where left out."""
        with Crew(self._n_threads) as crew:
            return self._labelled.memberships(crew)

    @functools.cached_property
    def uncertainty(self) -> Array:
        """The second largest membership over the largest: 0 where sure, 1 on a tie."""
        with Crew(self._n_threads) as crew:
            return scenes.uncertainty(self.memberships, crew)

    @functools.cached_property
    def validity(self) -> dict[str, float]:
        """The validity indices of the classes, on a fine summary of the pixels."""
        with Crew(self._n_threads) as crew:
            samples = self.model.summarised(self._pixels, crew)
            return validity.indices(samples, self.model.classes, self.model.space.unit)

    def colored(self, palette: Any = None) -> Array:
        """RGB, with each pixel in its class's colour, or in `palette`; black where left out."""
        with Crew(self._n_threads) as crew:
            return pictures.colored(self.labels, self.model.palette(palette), crew)

    def binary(self, classes: Any = "brightest", *, color: Any = None, at: Any = None) -> Array:
        """True in some classes: numbers, names, "brightest" or "darkest".

        Or in the class nearest to `color`, or that of the pixel `at` (row, column).
        """
        with Crew(self._n_threads) as crew:
            return pictures.binary(self.labels, self._picked(classes, color, at), crew)

    def overlay(self, palette: Any = None, opacity: float = 0.5) -> Array:
        """RGB: the image, with each class tinted in a colour of its own."""
        if not options.is_number(opacity, 0, 1):
            raise OptionError(f"opacity must be from 0 to 1, not {opacity!r}")
        colors = pictures.distinct_palette() if palette is None else self.model.palette(palette)
        with Crew(self._n_threads) as crew:
            return pictures.overlay(
                self.labels, pictures.display(self._pixels, crew), colors, opacity, crew
            )

    def regions(self) -> dict[str, Array]:
        """Connected regions: `class`, `area`, `centroid`, and `box` (top, left, bottom, right)."""
        return regions.table(self.labels, self._pixels.is_volume)

    def cleaned(self, min_size: int) -> Segmentation:
        """A result in which regions below `min_size` pixels have joined their neighbours."""
        options.check("min_size", min_size)
        labelled = regions.cleaned(self._labelled, min_size, self._pixels.is_volume)
        return Segmentation(self.model, self.elapsed, self._n_threads, labelled, self._pixels)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the labels as a palette PNG, or as a TIFF, which keeps a TIFF's place and scale."""
        path = Path(path)
        if path.suffix.lower() in TIFF_SUFFIXES:
            writing.write_tiff(path, self.labels, self._pixels.axes, self._pixels.placement)
        elif path.suffix.lower() != ".png" or self.labels.ndim > 2:
            wanted = (
                ".png or .tif" if self.labels.ndim == 2 else ".tif, as they have several frames"
            )
            raise ValueError(f"cannot save {path}: the labels are saved as {wanted}")
        else:
            png = writing.IndexedPng(self.labels).under(pictures.distinct_palette())
            writing.write_bytes(path, png)

    def preview(self, longest: int = PREVIEW) -> Array:
        """RGB: a small copy of the image beside its classes; of a stack, the middle frame."""
        part = self._preview_part(longest)
        labels = np.ascontiguousarray(self.labels[part])
        before = pictures.display(self._pixels.part(part), Crew())
        return np.hstack([before, pictures.colored(labels, self.model.palette(), Crew())])

    def _preview_part(self, longest: int) -> tuple[Any, ...]:
        shape = self.labels.shape
        every = slice(None, None, -(-max(shape[-2:]) // longest))
        return *(shape[0] // 2,) * (len(shape) - 2), every, every

    def _picked(self, classes: Any, color: Any, at: Any) -> list[int]:
        if color is not None:
            return [self.model.class_near(color)]
        if at is None:
            return self.model.find(classes)
        shape = self.labels.shape
        place = tuple(np.ravel(at).tolist())
        if len(place) != len(shape) or not all(
            isinstance(i, numbers.Integral) and -n <= i < n
            for i, n in zip(place, shape, strict=True)
        ):
            raise OptionError(
                f"at must be a pixel of the image, which is {size_text(shape)}, not {at!r}"
            )
        if (label := int(self.labels[place])) == LEFT_OUT:
            raise OptionError(f"the pixel at {at!r} was left out, so it has no class")
        return [label]

    def __repr__(self) -> str:
        return self._describe(size_text(self.labels.shape))

    def _repr_png_(self) -> bytes:
        return writing.encode_png(self.preview())
