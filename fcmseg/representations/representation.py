"""What every representation says of itself, and what the pipeline may ask of one."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Generic, Literal, NamedTuple, Protocol, Self, TypeVar

import msgspec
import numpy as np

from fcmseg.blocks import Blocks
from fcmseg.engine.classes import Classes, areas_of
from fcmseg.engine.fitting import Fit
from fcmseg.engine.samples import Coordinates, Samples
from fcmseg.engine.settings import Settings
from fcmseg.image_space import ImageSpace
from fcmseg.io.image import Image, Pixels
from fcmseg.kernels.views import Array
from fcmseg.measure import regions
from fcmseg.options import FINEST_SHADING, WIDEST_SMOOTH

Prepared = TypeVar("Prepared")


class TaughtSpec(msgspec.Struct, frozen=True):
    kind: str
    largest_patch: Annotated[int, msgspec.Meta(ge=1, le=64)] = msgspec.field(name="largest_cell")
    reach: Annotated[float, msgspec.Meta(ge=0, le=WIDEST_SMOOTH)]
    scales: list[float]


class MemberSpec(msgspec.Struct, frozen=True):
    features: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    projection: Annotated[list[list[float]], msgspec.Meta(min_length=1)]
    weights: Annotated[list[Annotated[float, msgspec.Meta(gt=0)]], msgspec.Meta(min_length=1)]


class LearntSpec(msgspec.Struct, frozen=True):
    patch: Annotated[int, msgspec.Meta(ge=1, le=64)]
    reach: Annotated[float, msgspec.Meta(ge=0, le=WIDEST_SMOOTH)]
    axes: Annotated[int, msgspec.Meta(ge=2, le=3)]
    members: Annotated[list[MemberSpec], msgspec.Meta(min_length=1)]


class FlattenSpec(msgspec.Struct, frozen=True):
    size: Annotated[float, msgspec.Meta(ge=FINEST_SHADING)] | Literal["auto"]
    classes: Annotated[int, msgspec.Meta(ge=1)] | Literal["auto"]  # that were asked for
    centers: list[list[float]] | None = None  # of the fitted ones, in coordinates


class Spec(msgspec.Struct, frozen=True):
    """A representation as plain data: its keys in a saved model, or the options that ask for it."""

    smooth: int | float | Literal["auto"] = 0
    superpixels: int = 0
    superpixel_scales: list[float] | None = None  # None until they are fitted
    taught: TaughtSpec | None = None  # of format 1
    learnt: LearntSpec | None = None
    flatten: FlattenSpec | None = None
    find: str | None = None


@dataclass(frozen=True, eq=False)
class Labelled:
    """The labels of one block, without its margin."""

    labels: Array
    areas: Array
    error: float  # Σ over the pixels of the least squared distance, in coordinates
    memberships: Callable[[], Array]  # they are large, and seldom wanted
    light: Callable[[], Array] | None = None  # that the pixels were divided by

    def cleaned(self, min_size: int, is_volume: bool) -> "Labelled":
        """Regions below `min_size` pixels join their neighbours."""
        if min_size < 2:
            return self
        labels = regions.without_small(self.labels, min_size, is_volume)
        memberships = functools.partial(self._agreeing, labels)
        areas = areas_of(labels, len(self.areas))
        return replace(self, labels=labels, areas=areas, memberships=memberships)

    def _agreeing(self, labels: Array) -> Array:
        """Where a label changed, its new class and its old one swap memberships."""
        memberships = self.memberships()
        where = np.nonzero(labels != self.labels)
        old, new = (*where, self.labels[where]), (*where, labels[where])
        memberships[old], memberships[new] = memberships[new], memberships[old]
        return memberships


class Preparation(NamedTuple, Generic[Prepared]):
    """The work on a block that needs no classes, which fitting and labelling share."""

    prepare: Callable[[Pixels, Coordinates], Prepared]
    margin: int = 0  # the pixels of its neighbours that a block needs


class Representation(ABC, Generic[Prepared]):
    # What users call it, if it must see the whole image at once; None if it works by blocks
    needs_whole_image: str | None = None
    by_color = True  # its prototypes are colours, so they can be given to pixels one by one
    least_rms = 0.25  # in coordinates: rounding to 8 bits leaves about this distance
    kind_of_classes: str | None = None  # for a model's repr, if its method would mislead
    features: tuple[str, ...] = ()  # what it measures of a pixel, if not just the colour
    n_prototypes = 0  # that its own numbers are for, if it has any
    usual_class: int | str = "brightest"  # of a binary mask
    is_on_white = False  # that class is saved as black on white

    @classmethod
    def from_spec(cls, spec: Spec) -> Self | None:
        """Return the representation, if `spec` is of this kind."""
        return None

    @property
    @abstractmethod
    def spec(self) -> Spec: ...

    def dims(self, space: ImageSpace) -> int:
        """The coordinates of its prototypes. Raises ValueError if it does not suit `space`."""
        return space.dims

    @abstractmethod
    def preparation(self, image: Image, space: ImageSpace) -> Preparation[Prepared]:
        """How to prepare the blocks of this image. It may first look at the image as a whole."""

    @abstractmethod
    def label(self, prepared: Prepared, classes: Classes, defuzzify: str) -> Labelled: ...


class Fitted(NamedTuple):
    representation: Representation[Any]  # with whatever it has learnt of the samples
    fit: Fit
    centers: Array  # the colour of each prototype, in coordinates
    samples: Blocks[Samples]  # as they were clustered


class Tally(Protocol):
    """Adds up the samples of many images, in memory that does not grow with their number."""

    def add(self, parts: Iterable[Samples], space: ImageSpace, name: str) -> None: ...
    def finish(self) -> tuple[ImageSpace, Samples]: ...


class Clusterable(Representation[Prepared]):
    """A representation whose classes are found by clustering, and not taught."""

    shares_classes = True  # between images; else the first image's fit is that of all
    names: tuple[str, ...] | None = None  # of classes that have a meaning, and so an order

    def space_for(self, image: Image, color_space: str) -> ImageSpace:
        return ImageSpace.of(image.value_range, color_space, image.name)

    @abstractmethod
    def samples(self, prepared: Prepared) -> Samples:
        """Those of the block without its margin."""

    def tally(self, color_space: str, strict: bool) -> Tally:
        """Images that cannot join the others are an error if `strict`, and else passed over."""
        raise NotImplementedError  # only if it shares no classes

    @abstractmethod
    def fit(self, samples: Blocks[Samples], space: ImageSpace, settings: Settings) -> Fitted:
        """Cluster the samples of one image, or a tally's."""
