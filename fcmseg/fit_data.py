"""What a fit takes: one image as it is, or the sum of many."""

import functools
from typing import Any, NamedTuple, Protocol

import numpy as np

from fcmseg.blocks import Blocks, OneBlock
from fcmseg.engine.classes import Classes
from fcmseg.engine.samples import Samples
from fcmseg.errors import InputError
from fcmseg.image_space import ImageSpace
from fcmseg.io.image import Image
from fcmseg.kernels.views import Array
from fcmseg.measure import exposure, moments
from fcmseg.options import Options
from fcmseg.prepared import PreparedBlock, PreparedImage
from fcmseg.representations import catalog
from fcmseg.representations.representation import Clusterable, Fitted

MOST_LEVELS = 4096  # images whose brightness is kept; beyond that, every second, and so on


class Measures(NamedTuple):
    """How the fitted data lie among the finished classes."""

    sizes: Array
    error: float  # Σ weight * least squared distance
    levels: Array | None


class FitData(Protocol):
    representation: Clusterable[Any]

    def samples(self) -> tuple[ImageSpace, Blocks[Samples]]: ...
    def measure(self, fitted: Fitted, classes: Classes, defuzzify: str) -> Measures: ...


class OneImage:
    """Its own pixels are swept, so the answer is exact for any type."""

    def __init__(self, image: Image, options: Options) -> None:
        self.representation = catalog.from_options(options)
        space = self.representation.space_for(image, options.color_space)
        if not self.representation.needs_whole_image:  # else its size would decide what is refused
            image = image.loaded_if_small()
        if options.normalize:
            space = space.normalized(options.normalize, moments.of_image(image))
        self.prepared = PreparedImage.of(image, self.representation, space)

    def samples(self) -> tuple[ImageSpace, Blocks[Samples]]:
        job = functools.partial(_samples_of, self.representation)
        return self.prepared.space, self.prepared.blocks.map(job)

    def measure(self, fitted: Fitted, classes: Classes, defuzzify: str) -> Measures:
        labelled = self.prepared.labelled(fitted.representation, classes, defuzzify)
        return Measures(labelled.totals.areas, labelled.totals.error, labelled.levels)


def _samples_of(representation: Clusterable[Any], block: PreparedBlock) -> Samples:
    return representation.samples(block.prepared)


class Contribution(NamedTuple):
    """What one image adds to a pool. It may be made on any thread or machine."""

    space: ImageSpace
    samples: Blocks[Samples]
    name: str
    levels: Array | None


def contribution_of(image: Image, options: Options) -> Contribution | None:
    if image.value_range.is_empty:
        return None
    one = OneImage(image, options)
    levels = exposure.levels_in(one.prepared.image.sample(), image.value_range)
    return Contribution(*one.samples(), image.name, levels)


class Pool:
    """Images that cannot join the others are an error if `strict`, and else passed over."""

    def __init__(self, options: Options, strict: bool = True) -> None:
        self.representation = catalog.from_options(options)
        self.n_images = 0
        self._tally = self.representation.tally(options.color_space, strict)
        self._levels: list[Array] = []
        self._level_step = 1

    def add(self, part: Contribution | None) -> None:
        if part is None:
            return
        self._tally.add(part.samples, part.space, part.name)
        if part.levels is not None and self.n_images % self._level_step == 0:
            self._levels.append(part.levels)
        if len(self._levels) > MOST_LEVELS:
            self._levels, self._level_step = self._levels[::2], 2 * self._level_step
        self.n_images += 1

    def samples(self) -> tuple[ImageSpace, Blocks[Samples]]:
        if not self.n_images:
            raise InputError("there are no images to fit, or no pixels to use in them")
        space, samples = self._tally.finish()
        return space, OneBlock(samples)

    def measure(self, fitted: Fitted, classes: Classes, defuzzify: str) -> Measures:
        (samples,) = fitted.samples
        sizes, error = classes.label(samples, "max", np.empty(len(samples), np.int64))
        return Measures(sizes, error, np.median(self._levels, axis=0) if self._levels else None)
