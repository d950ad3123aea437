"""Another representation, of an image that has first been divided by its light."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from fcmseg.blocks import Blocks
from fcmseg.engine.classes import Classes
from fcmseg.engine.samples import Coordinates, Samples
from fcmseg.engine.settings import Settings
from fcmseg.errors import InputError, OptionError
from fcmseg.image_space import ImageSpace
from fcmseg.io.image import Image, Pixels
from fcmseg.io.raster import Box
from fcmseg.kernels.loading import ALL
from fcmseg.kernels.views import Array
from fcmseg.representations import noise
from fcmseg.representations.representation import (
    Clusterable,
    Fitted,
    FlattenSpec,
    Labelled,
    Preparation,
    Spec,
    Tally,
)
from fcmseg.representations.shading import bumps, lattice
from fcmseg.representations.shading.bumps import Axis
from fcmseg.representations.shading.evening import Shading
from fcmseg.representations.shading.light import FieldChoice, light_on

# What "auto" tries in turn: the shading's size as a share of the image's longest side, then the
# rest of a `FieldChoice`.
AUTO = (1.0, 0.25, 0.95, 0.4), (0.5, 0.01, 0.7, 1.0)
STIFFNESS = 1.0  # for a size that is given, over the number of patches of that size
POINTS_ACROSS = 8  # of the lattice, across the finest shading
NOISY, MEDIAN_REACH = 0.1, {2: 2, 3: 1}  # with `smooth`: above this, medians stand for the points
MOST_BUMPS = 50_000
MOST_CLASSES = 8  # that are fitted with the light. More could stand in for it
GAINS = 2 ** np.linspace(-1, 1, 49)  # of a whole image, against a model's classes
GAIN_LEAVES = 0.7  # of the error, at most
GAIN_COST = 2.0  # in the logarithm of the error, for each unit of its own
NEAR_ENOUGH = 0.05  # of a pixel's value: closer to a class than this, it gains little
JUDGED = 400  # points on which the gains are tried


class Evened(NamedTuple):
    inner: Any  # as the inner representation has prepared it
    pixels: Pixels  # as they came
    shading: Shading


@dataclass(frozen=True, eq=False)
class Flattened(Clusterable[Evened]):
    inner: Clusterable[Any]
    own: FlattenSpec

    by_color = False

    @property
    def needs_whole_image(self) -> str | None:  # type: ignore[override]
        return self.inner.needs_whole_image

    @property
    def spec(self) -> Spec:
        return msgspec.structs.replace(self.inner.spec, flatten=self.own)

    def dims(self, space: ImageSpace) -> int:
        if not self.own.centers or any(len(row) != space.dims for row in self.own.centers):
            raise ValueError("the centres of 'flatten' do not suit its colour space")
        return self.inner.dims(space)

    def space_for(self, image: Image, color_space: str) -> ImageSpace:
        return self.inner.space_for(image, color_space)

    def preparation(self, image: Image, space: ImageSpace) -> Preparation[Evened]:
        shading = Shading() if image.value_range.is_empty else self._shading_of(image, space)
        prepare, margin = self.inner.preparation(image, space)

        def evened(pixels: Pixels, at: Coordinates) -> Evened:
            return Evened(prepare(shading.evened(pixels), at), pixels, shading)

        return Preparation(evened, margin)

    def samples(self, prepared: Evened) -> Samples:
        return self.inner.samples(prepared.inner)

    def tally(self, color_space: str, strict: bool) -> Tally:
        return self.inner.tally(color_space, strict)

    def fit(self, samples: Blocks[Samples], space: ImageSpace, settings: Settings) -> Fitted:
        fitted = self.inner.fit(samples, space, settings)
        assert isinstance(fitted.representation, Clusterable)
        own = msgspec.structs.replace(self.own, centers=fitted.centers.tolist())
        return fitted._replace(representation=replace(self, inner=fitted.representation, own=own))

    def label(self, prepared: Evened, classes: Classes, defuzzify: str) -> Labelled:
        light = functools.partial(prepared.shading.in_box, prepared.pixels.box)
        return replace(self.inner.label(prepared.inner, classes, defuzzify), light=light)

    def _shading_of(self, image: Image, space: ImageSpace) -> Shading:
        places, choices = _plan(image, self.own.size)
        noisy = self.inner.spec.smooth and _is_noisy(noise.assess(image))
        points = lattice.read(
            image, places, space, MEDIAN_REACH[image.n_space_axes] if noisy else 0
        )
        values = points.values.clip(*image.value_range.usual) * points.used[..., None]
        rows = values[points.used]
        mean = float(rows.mean(dtype=float)) if len(rows) else 0.0
        if mean < 0:
            raise InputError(
                f"flatten divides by the light, but the values of {image.name} are mostly below 0; "
                "add what makes black 0"
            )
        if not mean:
            return Shading()
        shading, count = Shading(), self.own.classes
        count = count if count == "auto" else min(count, MOST_CLASSES)
        if light := light_on(points._replace(values=values / np.float32(mean)), count, choices):
            logs = light.logs[points.used]
            shading = Shading(light.field, float(logs.mean()))
            rows = rows / np.exp(logs - shading.mean)[:, None]
        if not self.own.centers:
            return shading
        at = space.coordinates(rows.shape[1], space.gain_for(image.value_range, image.name))
        return shading._replace(gain=_gain(rows, at, np.array(self.own.centers)))


def _plan(image: Image, size: Any) -> tuple[list[Array], list[FieldChoice]]:
    """The lattice's places, and the fields to try."""
    box, steps = image.used_box(), image.geometry.steps(image.n_space_axes)
    sides = np.multiply([side.stop - side.start for side in box[-len(steps) :]], steps).tolist()
    tried: list[tuple[Any, ...]] = [(share * max(sides), *rest) for share, *rest in AUTO]
    if size != "auto":
        _check_size(size, box, steps, image.name)
        patches = math.prod(max(1.0, side / size) for side in sides)
        coarse = max(sides), STIFFNESS / 4, 0.0  # is never taken, but gives a start
        tried = [coarse, (min(size, 4 * max(sides)), STIFFNESS / patches, 1.0)]
    places = lattice.places_in(box, steps, min(own for own, *_ in tried) / POINTS_ACROSS)
    return places, [FieldChoice(_axes(own, box, steps, places), *rest) for own, *rest in tried]


def _is_noisy(found: noise.Noise) -> bool:
    return found.share > NOISY or found.impulses is not None


def _widths(size: float, box: Box, steps: tuple[float, ...]) -> list[float]:
    """Of the bumps along each axis. Frames in time share one field."""
    return [math.inf] * (len(box) - len(steps)) + [size / 2 / step for step in steps]


def _axes(size: float, box: Box, steps: tuple[float, ...], places: list[Array]) -> list[Axis]:
    return list(map(Axis.over, box, _widths(size, box, steps), places))


def _check_size(size: float, box: Box, steps: tuple[float, ...], name: str) -> None:
    def is_too_fine(size: float) -> bool:
        counts = list(map(bumps.count_along, box, _widths(size, box, steps)))
        return math.prod(counts) > MOST_BUMPS or max(counts) ** 2 > 4 * MOST_BUMPS

    least = size
    while is_too_fine(least):
        least = math.ceil(1.05 * least)
    if least > size:
        raise OptionError(f"flatten={size:g} is too fine for {name}; pass {least} or more")


def _gain(rows: Array, at: Coordinates, centers: Array) -> float:
    """How much brighter the evened pixels are than the classes; 1 unless that is clear.

    Light is known only up to a factor, which depends on the part of it that an image shows.
    """
    some = rows[:: 1 + len(rows) // JUDGED]
    scaled = (some / GAINS[:, None, None]).reshape(-1, some.shape[1]).astype(np.float32)
    points = Samples(scaled, ALL, at).packed()
    least = np.min([points.distances_to(center) for center in centers], axis=0)
    floor = NEAR_ENOUGH**2 * np.square(points.values).sum(axis=1).mean() + 1e-6
    errors = least.reshape(len(GAINS), -1).mean(axis=1) * GAINS**2 + floor
    best = np.argmin(np.log(errors) + GAIN_COST * np.abs(np.log(GAINS)))
    return float(GAINS[best]) if errors[best] < GAIN_LEAVES * errors[len(GAINS) // 2] else 1.0
