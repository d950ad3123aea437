"""Each pixel is a sample, and is labelled by its own colour."""

import functools
from typing import NamedTuple, Self, TypeVar

import numpy as np

from fcmseg.blocks import Blocks
from fcmseg.engine.classes import Classes
from fcmseg.engine.fitting import classes_to_expect, fit_classes
from fcmseg.engine.methods.method import method_named
from fcmseg.engine.sample_sets import BinnedSets
from fcmseg.engine.samples import BlockSamples, Coordinates, Samples
from fcmseg.engine.settings import Settings
from fcmseg.image_space import ImageSpace, samples_of
from fcmseg.io.image import Image, Pixels
from fcmseg.kernels.views import Array
from fcmseg.representations.representation import (
    Clusterable,
    Fitted,
    Labelled,
    Preparation,
    Spec,
)
from fcmseg.representations.tally import PixelTally

Prepared = TypeVar("Prepared")


class OfPixels(Clusterable[Prepared]):
    """What the representations whose samples are pixels have in common."""

    def tally(self, color_space: str, strict: bool) -> PixelTally:
        return PixelTally(color_space, strict)

    def fit(self, samples: Blocks[Samples], space: ImageSpace, settings: Settings) -> Fitted:
        source = BlockSamples(samples, space.coordinates())
        sets = BinnedSets(source, classes_to_expect(settings), method_named(settings.method).thins)
        given = space.start_at(settings.init) if settings.centers_given else None
        fit = fit_classes(sets, settings, given, space.unit)
        return Fitted(self, fit, fit.classes.centers, samples)


class PixelSamples(NamedTuple):
    samples: Samples
    shape: tuple[int, ...]


class Plain(OfPixels[PixelSamples]):
    @classmethod
    def from_spec(cls, spec: Spec) -> Self:
        return cls()

    @property
    def spec(self) -> Spec:
        return Spec()

    def preparation(self, image: Image, space: ImageSpace) -> Preparation[PixelSamples]:
        return Preparation(_as_samples)

    def samples(self, prepared: PixelSamples) -> Samples:
        return prepared.samples

    def label(self, prepared: PixelSamples, classes: Classes, defuzzify: str) -> Labelled:
        labels = np.empty(prepared.shape, np.uint8)
        areas, error = classes.label(prepared.samples, defuzzify, labels.reshape(-1))
        return Labelled(labels, areas, error, functools.partial(_memberships, prepared, classes))


def _as_samples(pixels: Pixels, coordinates: Coordinates) -> PixelSamples:
    return PixelSamples(samples_of(pixels, coordinates), pixels.shape)


def _memberships(prepared: PixelSamples, classes: Classes) -> Array:
    return classes.memberships(prepared.samples).reshape(*prepared.shape, classes.count)
