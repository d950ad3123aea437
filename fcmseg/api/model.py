"""A set of classes, with all that is needed to give them to other images or rows."""

import functools
import os
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.api.results import Clustering, Segmentation
from fcmseg.engine import options as option_rules
from fcmseg.engine.classes import Classes
from fcmseg.engine.ladders import FINE_CELLS
from fcmseg.engine.normalizing import to_rows
from fcmseg.engine.options import Options
from fcmseg.engine.samples import Coordinates, Planes, Samples
from fcmseg.engine.summaries import ALL
from fcmseg.engine.tables import TableSpace
from fcmseg.engine.threads import Crew
from fcmseg.errors import OptionError
from fcmseg.images import noise, pictures, regions
from fcmseg.images.features import Sight, TaughtScene
from fcmseg.images.pixels import Pixels, is_chunked, to_pixels
from fcmseg.images.scenes import PlainScene, Scene
from fcmseg.images.smoothing import SmoothScene, Voting
from fcmseg.images.spaces import Space, brightness, samples_of, shown_range
from fcmseg.images.superpixels import RegionScene
from fcmseg.kernels.jit import Array

FOR_A_MODEL = (*option_rules.READING, "smooth", "min_size")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Made by `fit`, `teach` and `load`, and found on every result as `.model`."""

    space: Space | TableSpace
    classes: Classes
    class_centers: Array
    class_sizes: Array  # in the data that it was fitted on
    rms: float  # of those data's distances to the centres, in coordinates
    defuzzify: str = "max"
    names: tuple[str, ...] | None = None
    smooth: Any = 0
    min_size: int = 0
    superpixels: int = 0
    region_scales: Array | None = None
    sight: Sight | None = None  # if it was taught
    levels: Array | None = None  # how bright the fitted images were
    n_iter: int = 0
    converged: bool = True
    objective: float = float("nan")
    history: Array = field(default_factory=lambda: np.empty(0))
    scores: dict[int, float] | None = None

    @property
    def centers(self) -> Array:
        """(classes, channels), in the data's own units; NaN for a spare class."""
        return self.class_centers.copy()

    @property
    def n_classes(self) -> int:
        return self.classes.count

    @property
    def method(self) -> str:
        return self.classes.method_name

    @property
    def m(self) -> float:
        return self.classes.m

    def segment(self, image: Any, **options: Any) -> Segmentation:
        """Label an image with these classes.

        It takes `mask`, `roi`, `channel_axis`, `max_pixels` and `n_threads`; `smooth` and
        `min_size` replace the model's own.
        """
        began, checked = time.perf_counter(), option_rules.parse(options, FOR_A_MODEL)
        model = self.adjusted(checked, options)
        if is_chunked(image):
            from fcmseg.api.lazy import segment_with

            return segment_with(model, image, checked, began)
        with Crew(checked.n_threads) as crew:
            return model.segment_pixels(to_pixels(image, checked, crew), crew, began)

    def predict(self, rows: Any, *, n_threads: int | None = None) -> Clustering:
        """Give these classes to rows; for a model of images, to rows of colours in its units."""
        began = time.perf_counter()
        option_rules.check("n_threads", n_threads)
        if self.superpixels or self.sight:
            raise ValueError(
                "this model looks at a pixel's surroundings, so use segment, not predict"
            )
        values, names = to_rows(rows)
        if np.ndim(rows) == 1 and len(values) == self.space.channels:
            values = values.T
        columns = getattr(self.space, "columns", None)
        if names and columns and names != columns:
            if missing := [name for name in columns if name not in names]:
                raise ValueError(
                    f"the rows lack the column {missing[0]!r}, which the model was fitted on"
                )
            values = values.take([names.index(name) for name in columns], axis=1)
        if values.shape[1] != self.space.channels:
            raise ValueError(
                f"the rows have {values.shape[1]} columns, but the model has {self.space.channels}"
            )
        with Crew(n_threads) as crew:
            return self.classify(
                Samples(values, ALL, self.space.coordinates(), crew).packed(), began
            )

    def named(self, names: Sequence[str]) -> "Model":
        """Return the model with a name for each class. A repeated name merges classes."""
        listed = self.checked_names(names, self.n_classes)
        kept = tuple(dict.fromkeys(map(str, listed)))
        if len(kept) == len(listed):
            return replace(self, names=kept)
        merged = np.array([kept.index(name) for name in listed])
        weights = (merged == np.arange(len(kept))[:, None]) * (self.class_sizes + 1e-9 * self._live)
        with np.errstate(invalid="ignore"):
            centers = (
                weights @ np.nan_to_num(self.class_centers) / weights.sum(axis=1, keepdims=True)
            )
        classes = replace(self.classes, owners=merged[self.classes.owners], count=len(kept))
        sizes = np.bincount(merged, self.class_sizes)
        return replace(self, names=kept, classes=classes, class_centers=centers, class_sizes=sizes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save as JSON, for `fcmseg.load`."""
        from fcmseg.api.storage import save

        save(self, Path(path))

    @staticmethod
    def checked_names(names: Sequence[str], count: int) -> tuple[str, ...]:
        listed = () if isinstance(names, str) else tuple(names)
        if len(listed) != count or not all(isinstance(name, str) and name for name in listed):
            raise OptionError(
                f"names must be a list of {count} names, one for each class, not {names!r}"
            )
        return listed

    def adjusted(self, options: Options, given: Collection[str]) -> "Model":
        """The model with the `smooth` and `min_size` of `options`, where those were `given`."""
        changes = {name: getattr(options, name) for name in ("smooth", "min_size") if name in given}
        if self.sight and changes.get("smooth", 0) != 0:
            raise OptionError(
                "smooth does not apply to a taught model, which has a vote of its own"
            )
        return replace(self, **changes) if changes else self

    @property
    def image_space(self) -> Space:
        if not isinstance(self.space, Space):
            raise ValueError("this model was fitted on a table, so use predict, not segment")
        return self.space

    def scene(self, pixels: Pixels, coordinates: Coordinates, crew: Crew) -> Scene:
        space = self.image_space
        if self.sight:
            return TaughtScene(pixels, coordinates, self.sight)
        if not self.smooth and not self.superpixels:
            return PlainScene(pixels, coordinates)
        pixels, found = noise.treated(pixels, self.smooth, crew)
        if self.superpixels:
            return replace(
                RegionScene.of(pixels, space, coordinates, self.superpixels, crew),
                scales=self.region_scales,
            )
        return SmoothScene(pixels, coordinates, Voting.of(self.smooth, found))

    def segment_pixels(self, pixels: Pixels, crew: Crew, began: float) -> Segmentation:
        labelled = self.scene(*self.image_space.admit(pixels), crew).label(
            self.classes, self.defuzzify, crew
        )
        labelled = regions.cleaned(labelled, self.min_size, pixels.is_volume)
        return Segmentation(self, time.perf_counter() - began, crew.size, labelled, pixels)

    def classify(self, rows: Planes, began: float, fitted: bool = False) -> Clustering:
        """Label packed rows. Of the `fitted` ones, the model learns the sizes and RMS."""
        labels = np.empty(len(rows), np.int64)
        sizes, error = self.classes.label(rows, self.defuzzify, labels)
        every = rows
        if not rows.weights.all():  # rows of no weight get a class too
            every = Planes.of(rows.planes, np.ones_like(rows.weights), rows.crew)
            self.classes.label(every, self.defuzzify, labels)
        rms, memberships = float(np.sqrt(error / sizes.sum())), self.classes.memberships(every)
        model = replace(self, class_sizes=sizes, rms=rms) if fitted else self
        kept, elapsed = Planes.of(rows.planes, rows.weights, Crew()), time.perf_counter() - began
        return Clustering(
            model, elapsed, rows.crew.size, labels, memberships, model.misfit(rms), kept
        )

    def summarised(self, pixels: Pixels, crew: Crew) -> Planes:
        if self.superpixels or self.sight:
            raise ValueError("validity is not defined with superpixels, or for a taught model")
        samples = samples_of(*self.image_space.admit(pixels), crew)
        summary = samples.summarise(FINE_CELLS)
        return Samples(summary.means, summary.weights, samples.coordinates, crew).packed()

    def misfit(self, rms: float) -> float:
        """Compare an RMS distance with that of the fitted data, or with rounding if more."""
        floor = 0.25 if isinstance(self.space, Space) and not self.sight else 1e-9
        return max(float(rms), floor) / max(self.rms, floor)

    def palette(self, colors: Any = None) -> Array:
        """256 RGB colours: those given, or else those of the classes."""
        if colors is None:
            return self._own_palette.copy()
        if isinstance(colors, str) or not self.n_classes <= len(colors) <= 256:
            raise OptionError(
                f"palette must be a list of {self.n_classes} colours, not {colors!r:.60}"
            )
        return pictures.full_palette(colors)

    def find(self, classes: Any) -> list[int]:
        """The numbers of classes given as numbers, names, "brightest" or "darkest"."""
        several = isinstance(classes, (list, tuple, set, range)) or np.ndim(classes) > 0
        return [self._number(one) for one in (classes if several else [classes])]

    def class_near(self, color: Any) -> int:
        gaps = np.abs(self._colors.astype(float) - pictures.rgb_of(color)) ** 2
        return int(np.argmin(np.where(self._live, gaps.sum(axis=1), np.inf)))

    def _number(self, one: Any) -> int:
        if isinstance(one, str) and self.names and one in self.names:
            return self.names.index(one)
        if isinstance(one, str) and one in ("brightest", "darkest"):
            pick = np.nanargmax if one == "brightest" else np.nanargmin
            return int(pick(brightness(self.class_centers)))
        if option_rules.is_whole(one, 0, self.n_classes - 1):
            return int(one)
        known = "".join(f"{name!r}, " for name in self.names or ())
        raise OptionError(
            f'there is no class {one!r}; use 0 to {self.n_classes - 1}, {known}"brightest" or '
            f'"darkest"'
        )

    @property
    def _live(self) -> Array:
        return np.asarray(~np.isnan(self.class_centers[:, 0]))

    @functools.cached_property
    def _colors(self) -> Array:
        return pictures.shown(
            np.array(self.class_centers, order="C"), *shown_range(self.image_space), Crew()
        )

    @functools.cached_property
    def _own_palette(self) -> Array:
        natural = self.space.channels in (1, 3)
        return pictures.full_palette(self._colors) if natural else pictures.distinct_palette()

    def __repr__(self) -> str:
        kind = "taught" if self.sight else self.method
        names = f" ({', '.join(self.names)})" if self.names else ""
        return f"<Model: {self.n_classes} {kind} classes{names}, of {self.space.channels} channels>"
