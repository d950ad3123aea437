"""An image made ready for one representation, and its labels, block by block."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fcmseg.blocks import Blocks
from fcmseg.caching import cached_property
from fcmseg.engine.classes import Classes
from fcmseg.engine.samples import Coordinates
from fcmseg.image_space import ImageSpace
from fcmseg.io.image import Image, Pixels
from fcmseg.kernels.views import Array
from fcmseg.measure import exposure
from fcmseg.model import BaseModel
from fcmseg.representations.representation import Labelled, Representation


class PreparedBlock(NamedTuple):
    pixels: Pixels  # as they came
    prepared: Any  # as the representation sees them


class LabelledBlock(NamedTuple):
    pixels: Pixels  # as they came, without the margin
    labelled: Labelled

    def light(self) -> Array:
        assert self.labelled.light
        return self.labelled.light()

    def evened(self) -> Array:
        return np.divide(self.pixels.array, self.light()[..., None], dtype=np.float32)


class Totals(NamedTuple):
    """What the blocks of a labelled image add up to."""

    areas: Array
    error: float
    sample: Array  # of the pixels, to judge the exposure

    @property
    def rms(self) -> float:
        return float(np.sqrt(self.error / max(1, self.areas.sum())))


@dataclass(frozen=True, eq=False)
class LabelledImage:
    image: Image
    blocks: Blocks[LabelledBlock]

    @cached_property
    def totals(self) -> Totals:
        return self.blocks.map(_totals_of).reduce(_added)

    @property
    def levels(self) -> Array | None:
        return exposure.levels_in(self.totals.sample, self.image.value_range)

    def cleaned(self, min_size: int) -> "LabelledImage":
        """Regions below `min_size` pixels join their neighbours."""
        if min_size < 2:
            return self
        self.image.whole("min_size")
        return LabelledImage(self.image, self.blocks.map(functools.partial(_cleaned, min_size)))


@dataclass(eq=False)
class PreparedImage:
    image: Image
    space: ImageSpace
    blocks: Blocks[PreparedBlock]
    # Fitting one image measures its labels, and applying the new model then wants the same.
    _last: tuple[Classes, LabelledImage] | None = field(default=None, init=False)

    @classmethod
    def of(
        cls, image: Image, representation: Representation[Any], space: ImageSpace
    ) -> "PreparedImage":
        if representation.needs_whole_image:
            image.whole(representation.needs_whole_image)
        space.gain_for(image.value_range, image.name)  # refuses now, and not in a lazy block
        prepare, margin = representation.preparation(image, space)
        job = functools.partial(_prepared, space, prepare)
        return cls(image, space, image.blocks(margin).map(job))

    def labelled(
        self, representation: Representation[Any], classes: Classes, defuzzify: str
    ) -> LabelledImage:
        if self._last is None or self._last[0] is not classes:
            job = functools.partial(_labelled, representation, classes, defuzzify)
            self._last = classes, LabelledImage(self.image, self.blocks.map(job))
        return self._last[1]


def with_borders(
    image: Image, model: BaseModel, border: int, job: Callable[[LabelledBlock], Array]
) -> Blocks[Array]:
    """What `job` makes of each block, when it sees the labels of a border around it too."""
    representation, space = model.representation, model.image_space
    prepare, margin = representation.preparation(image, space)

    def of_block(pixels: Pixels) -> Array:
        wider, core = pixels.widened(border)
        block = _prepared(space, prepare, wider)
        return job(_labelled(representation, model.classes, model.defuzzify, block))[core]

    return image.blocks(margin + border).map(of_block)


def _prepared(
    space: ImageSpace, prepare: Callable[[Pixels, Coordinates], Any], pixels: Pixels
) -> PreparedBlock:
    return PreparedBlock(pixels, prepare(*space.admit(pixels)))


def _labelled(
    representation: Representation[Any], classes: Classes, defuzzify: str, block: PreparedBlock
) -> LabelledBlock:
    labelled = representation.label(block.prepared, classes, defuzzify)
    return LabelledBlock(block.pixels.without_margin(), labelled)


def _totals_of(block: LabelledBlock) -> Totals:
    return Totals(block.labelled.areas, block.labelled.error, block.pixels.sample())


def _added(parts: Sequence[Totals]) -> Totals:
    areas, errors, samples = zip(*parts, strict=True)
    return Totals(np.sum(areas, axis=0), sum(errors), np.concatenate(samples))


def _cleaned(min_size: int, block: LabelledBlock) -> LabelledBlock:
    pixels, before = block
    return LabelledBlock(pixels, before.cleaned(min_size, pixels.geometry.is_volume))
