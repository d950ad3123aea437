"""A set of classes, with all that is needed to give them to other images or rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fcmseg import palettes, pictures
from fcmseg.caching import cached_property
from fcmseg.engine.classes import Classes
from fcmseg.engine.table_space import TableSpace
from fcmseg.errors import InputError, OptionError
from fcmseg.image_space import ImageSpace, brightness
from fcmseg.kernels.views import Array
from fcmseg.options import Options, is_whole
from fcmseg.representations.features import PLACE
from fcmseg.representations.representation import Representation


@dataclass(frozen=True, eq=False)
class FitRecord:
    """The figures of a fit. Labels do not depend on them."""

    sizes: Array  # of the classes, in the data that were fitted
    rms: float  # of those data's distances to the prototypes, in coordinates
    levels: Array | None = None  # how bright the images were
    n_iter: int = 0
    converged: bool = True
    objective: float = float("nan")
    history: Array = field(default_factory=lambda: np.empty(0))
    scores: dict[int, float] | None = None
    held_out: Array | None = None  # if taught: each class's overlap with marks that it had not seen


@dataclass(frozen=True, eq=False, repr=False)
class BaseModel:
    """What a model holds. `fcmseg.Model` adds the calls that segment with it, and save it."""

    space: ImageSpace | TableSpace
    representation: Representation[Any]
    classes: Classes
    class_centers: Array
    record: FitRecord
    defuzzify: str = "max"
    min_size: int = 0
    names: tuple[str, ...] | None = None
    bands: tuple[int, ...] | None = None  # the option `channels` of its fit

    @property
    def centers(self) -> Array:
        """(classes, channels), in the data's own units; NaN for a spare class."""
        return self.class_centers.copy()

    @property
    def n_classes(self) -> int:
        return self.classes.count

    @property
    def method(self) -> str:
        return self.classes.method.name

    @property
    def m(self) -> float:
        return self.classes.iteration.m

    @property
    def held_out(self) -> Array | None:
        """If taught: each class's overlap with marks that it had not seen, or NaN if none were."""
        return None if self.record.held_out is None else self.record.held_out.copy()

    @property
    def features(self) -> tuple[str, ...]:
        """What a taught model measures."""
        return self.representation.features

    @property
    def uses_place(self) -> bool:
        """Whether a pixel's class depends on where in the frame it lies."""
        return PLACE in self.features

    @property
    def image_space(self) -> ImageSpace:
        if not isinstance(self.space, ImageSpace):
            raise InputError("this model was fitted on a table, so use predict, not segment")
        return self.space

    @property
    def works_by_blocks(self) -> bool:
        return not self.representation.needs_whole_image and self.min_size < 2

    def opening(self, options: Options) -> Options:
        """The options by which to open an image for this model: it takes the same bands."""
        return (
            replace(options, channels=self.bands)
            if self.bands and not options.channels
            else options
        )

    def named(self, names: Sequence[str]) -> Self:
        """Return the model with a name for each class. A repeated name merges classes."""
        listed = checked_names(names, self.n_classes)
        kept = tuple(dict.fromkeys(map(str, listed)))
        if len(kept) == len(listed):
            return replace(self, names=kept)
        merged, sizes = np.array([kept.index(name) for name in listed]), self.record.sizes
        weights = (merged == np.arange(len(kept))[:, None]) * (sizes + 1e-9 * self._live)
        with np.errstate(invalid="ignore"):
            centers = weights @ np.nan_to_num(self.class_centers) / weights.sum(axis=1)[:, None]
        classes = replace(self.classes, owners=merged[self.classes.owners], count=len(kept))
        record = replace(self.record, sizes=np.bincount(merged, sizes))
        if record.held_out is not None:  # a merged class is at least as right as its worst part
            worst = [np.fmin.reduce(record.held_out[merged == i]) for i in range(len(kept))]
            record = replace(record, held_out=np.array(worst))
        return replace(self, names=kept, classes=classes, class_centers=centers, record=record)

    def misfit(self, rms: float) -> float:
        """Compare an RMS distance with that of the fitted data, or with rounding if more."""
        least = self.representation.least_rms if isinstance(self.space, ImageSpace) else 1e-9
        return max(float(rms), least) / max(self.record.rms, least)

    def palette(self, colors: Any = None) -> Array:
        """256 RGB colours: those given, or else those of the classes."""
        if colors is None:
            return self._own_palette.copy()
        if isinstance(colors, str) or not self.n_classes <= len(colors) <= 256:
            raise OptionError(
                f"palette must be a list of {self.n_classes} colours, not {colors!r:.60}"
            )
        return palettes.full_palette(colors)

    def numbers_of(self, classes: Any) -> list[int]:
        """The numbers of classes given as numbers, names, "brightest", "darkest" or "all"."""
        if isinstance(classes, str) and classes == "all" and "all" not in (self.names or ()):
            return list(range(self.n_classes))
        several = isinstance(classes, (list, tuple, set, range)) or np.ndim(classes) > 0
        return [self._number(one) for one in (classes if several else [classes])]

    def class_near(self, color: Any) -> int:
        gaps = palettes.unlikeness(self._colors, palettes.rgb_of(color))
        return int(np.argmin(np.where(self._live, gaps, np.inf)))

    def _number(self, one: Any) -> int:
        if isinstance(one, str) and self.names and one in self.names:
            return self.names.index(one)
        if isinstance(one, str) and one in ("brightest", "darkest"):
            pick = np.nanargmax if one == "brightest" else np.nanargmin
            return int(pick(brightness(self.class_centers)))
        if is_whole(one, 0, self.n_classes - 1):
            return int(one)
        known = "".join(f"{name!r}, " for name in self.names or ())
        raise OptionError(
            f"there is no class {one!r}; use 0 to {self.n_classes - 1}, "
            f'{known}"brightest" or "darkest"'
        )

    @property
    def _live(self) -> Array:
        return np.asarray(~np.isnan(self.class_centers[:, 0]))

    @cached_property
    def _colors(self) -> Array:
        centers = np.ascontiguousarray(self.class_centers)
        return pictures.shown(centers, *self.image_space.value_range.shown)

    @cached_property
    def _own_palette(self) -> Array:
        natural = self.space.channels in (1, 3)
        return palettes.full_palette(self._colors) if natural else palettes.distinct_palette()

    def __repr__(self) -> str:
        names = f" ({', '.join(self.names)})" if self.names else ""
        kind, channels = self.representation.kind_of_classes or self.method, self.space.channels
        place = ", by their place in the frame" * self.uses_place
        return f"<Model: {self.n_classes} {kind} classes{names}, of {channels} channels{place}>"


def checked_names(names: Sequence[str], count: int) -> tuple[str, ...]:
    listed = () if isinstance(names, str) else tuple(names)
    if len(listed) != count or not all(isinstance(name, str) and name for name in listed):
        raise OptionError(
            f"names must be a list of {count} names, one for each class, not {names!r}"
        )
    return listed
