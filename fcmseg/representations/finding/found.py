"""A recipe gives each pixel its evidence of a thing, from its own frame alone.

The two prototypes lie at an evidence of 0 and of 1, so a model holds little but the thing's name.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fcmseg.blocks import Blocks
from fcmseg.engine.classes import Classes, areas_of
from fcmseg.engine.fitting import Fit
from fcmseg.engine.methods.fcm import FCM
from fcmseg.engine.samples import Coordinates, Planes, Samples
from fcmseg.engine.settings import USUAL_M, Settings
from fcmseg.engine.solver import Solution
from fcmseg.errors import InputError, OptionError
from fcmseg.image_space import ImageSpace
from fcmseg.io.image import Image, Pixels
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.loading import ALL
from fcmseg.kernels.views import Array
from fcmseg.representations import patches
from fcmseg.representations.finding.picture import Picture
from fcmseg.representations.finding.recipes import RECIPES, Thing
from fcmseg.representations.representation import Clusterable, Fitted, Labelled, Preparation, Spec

CLASSES = Classes(FCM, FCM.iteration(1, USUAL_M), np.array([[0.0], [1.0]]), np.arange(2), 2)
AVERAGED = 4096  # pixels of each class at most, for its colour


class Judged(NamedTuple):
    pixels: Pixels
    coordinates: Coordinates
    labelled: Labelled


@dataclass(frozen=True)
class Found(Clusterable[Judged]):
    name: str

    needs_whole_image = "find"
    by_color = False
    shares_classes = False
    usual_class = 1
    kind_of_classes = "found"

    @classmethod
    def from_spec(cls, spec: Spec) -> Self | None:
        if spec.find and spec != Spec(find=spec.find):
            raise OptionError(f"smooth and flatten do not apply to find={spec.find!r}")
        return cls(spec.find) if spec.find else None

    @property
    def spec(self) -> Spec:
        return Spec(find=self.name)

    @property
    def thing(self) -> Thing:
        return RECIPES[self.name]

    @property
    def is_on_white(self) -> bool:  # type: ignore[override]
        return self.thing.is_on_white

    @property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.thing.rest, self.name

    def dims(self, space: ImageSpace) -> int:
        return 1

    def space_for(self, image: Image, color_space: str) -> ImageSpace:
        self._check_bands(image)
        return ImageSpace.of(
            image.value_range, "rgb" if image.value_range.channels == 3 else "gray", image.name
        )

    def preparation(self, image: Image, space: ImageSpace) -> Preparation[Judged]:
        self._check_bands(image)
        return Preparation(self._judged)

    def samples(self, prepared: Judged) -> Samples:
        """The mean colour of each class."""
        pixels, labels = prepared.pixels, prepared.labelled.labels.reshape(-1)
        black, white = pixels.value_range.of_a_camera
        usual = np.array([1 - np.array(self.thing.color), self.thing.color])[:, : pixels.channels]
        colors = black + (white - black) * usual
        for number, area in enumerate(prepared.labelled.areas):
            step = 1 + 2 * (area // AVERAGED // 2)
            if len(own := step * np.flatnonzero(labels[::step] == number)):
                colors[number] = pixels.values.take(own, axis=0).mean(axis=0, dtype=float)
        return Samples(colors, ALL, prepared.coordinates)

    def fit(self, samples: Blocks[Samples], space: ImageSpace, settings: Settings) -> Fitted:
        (colors,) = samples
        solution = Solution(CLASSES.iteration, CLASSES.prototypes, math.nan, [], True)
        centers = space.from_values(colors.values)
        return Fitted(self, Fit(CLASSES, solution, None), centers, samples)

    def label(self, prepared: Judged, classes: Classes, defuzzify: str) -> Labelled:
        if classes.count != 2:
            raise OptionError(f"the two classes of find={self.name!r} cannot be merged")
        return prepared.labelled

    def _check_bands(self, image: Image) -> None:
        if (count := image.value_range.channels) != 3 and (self.thing.needs_color or count != 1):
            raise InputError(
                f"find={self.name!r} needs a picture in colour, but {image.name} "
                + (
                    "is grey"
                    if count == 1
                    else f"has {count} bands; pick its red, green and blue with channels"
                )
            )

    def _judged(self, pixels: Pixels, at: Coordinates) -> Judged:
        if len(pixels.shape) == 2:
            return Judged(pixels, at, self._in_frame(pixels))
        frames = [self._in_frame(pixels.part(index)) for index in np.ndindex(pixels.shape[:-2])]
        labels = np.stack([own.labels for own in frames]).reshape(pixels.shape)

        def memberships() -> Array:
            return np.stack([own.memberships() for own in frames]).reshape(*pixels.shape, 2)

        return Judged(pixels, at, Labelled(labels, areas_of(labels, 2), 0.0, memberships))

    def _in_frame(self, pixels: Pixels) -> Labelled:
        if len(pixels.keep) and not pixels.keep.any():
            return _by_pixels(pixels, np.zeros(pixels.shape, np.float32))
        (black, white), thing = pixels.value_range.of_a_camera, self.thing
        own = pixels.value_range._replace(channels=pixels.channels)
        space = ImageSpace("rgb" if thing.needs_color else "gray", own, black, 1 / (white - black))
        size = patches.patch_size(pixels.shape, thing.patches) if thing.patches else 1
        picture = Picture(pixels, space.coordinates(), size)
        evidence = thing.evidence_in(picture)
        if size == 1:
            return _by_pixels(pixels, evidence)
        u = CLASSES.summed_memberships(_as_samples(evidence, ALL))[0].reshape(2, *evidence.shape)
        u *= picture.patches.counts > 0
        return patches.enlarged([picture.patches], [u], 0.0, pixels.shape, 2, "max")


def _by_pixels(pixels: Pixels, evidence: Array) -> Labelled:
    labels = (evidence > 0.5).view(np.uint8)
    if pixels.kept is not None:
        labels[pixels.kept == 0] = LEFT_OUT
    memberships = functools.partial(_memberships, evidence, pixels.keep)
    return Labelled(labels, areas_of(labels, 2), 0.0, memberships)


def _memberships(evidence: Array, keep: Array) -> Array:
    return CLASSES.memberships(_as_samples(evidence, keep)).reshape(*evidence.shape, 2)


def _as_samples(evidence: Array, keep: Array) -> Planes:
    return Planes.of(evidence.clip(0, 1).astype(np.float32, copy=False).reshape(1, -1), keep)
