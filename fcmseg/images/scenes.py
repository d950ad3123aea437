"""A scene is an image made ready for one way of labelling. This is the plain way."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.engine.samples import Coordinates
from fcmseg.engine.summaries import flat
from fcmseg.engine.threads import Crew
from fcmseg.images.pixels import Pixels
from fcmseg.images.spaces import samples_of
from fcmseg.kernels import labelling
from fcmseg.kernels.jit import Array


@dataclass(frozen=True, eq=False)
class Labelled:
    labels: Array
    areas: Array
    error: float  # Σ over the pixels of the least squared distance, in coordinates
    memberships: Callable[[Crew], Array]  # they are large, and seldom wanted

    @property
    def rms(self) -> float:
        return float(np.sqrt(self.error / max(1, self.areas.sum())))


class Scene(Protocol):
    def label(self, classes: Classes, defuzzify: str, crew: Crew) -> Labelled: ...


@dataclass(frozen=True, eq=False)
class PlainScene:
    """Each pixel is labelled by its own colour."""

    pixels: Pixels
    coordinates: Coordinates

    def label(self, classes: Classes, defuzzify: str, crew: Crew) -> Labelled:
        labels = np.empty(self.pixels.shape, np.uint8)
        samples = samples_of(self.pixels, self.coordinates, crew)
        areas, error = classes.label(samples, defuzzify, labels.reshape(-1))
        return Labelled(labels, areas, error, functools.partial(self.memberships, classes))

    def memberships(self, classes: Classes, crew: Crew) -> Array:
        samples = samples_of(self.pixels, self.coordinates, crew)
        return classes.memberships(samples).reshape(*self.pixels.shape, classes.count)


def uncertainty(memberships: Array, crew: Crew) -> Array:
    out, rows = (
        np.empty(memberships.shape[:-1], np.float32),
        flat(memberships).reshape(-1, memberships.shape[-1]),
    )
    crew.over(out.size, lambda a, b: labelling.doubt(rows, a, b, out.reshape(-1)))
    return out
