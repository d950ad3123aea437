"""Neighbours vote on each pixel's class: mean-field steps under a Potts prior."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from fcmseg.engine.classes import Classes, areas_of, pick
from fcmseg.engine.samples import Coordinates, Samples
from fcmseg.engine.threads import Crew
from fcmseg.engine.validity import closest_pair
from fcmseg.images import filters
from fcmseg.images.filters import Tile
from fcmseg.images.noise import Noise, space_axes
from fcmseg.images.pixels import Pixels
from fcmseg.images.scenes import Labelled
from fcmseg.images.spaces import is_lab
from fcmseg.kernels import distances
from fcmseg.kernels.filters import to_evidence, vote
from fcmseg.kernels.jit import Array

NARROWEST, WIDEST = 0.7, 2.0  # of the reach that "auto" chooses
LEAST_SOFTNESS = 0.02  # of the squared gap between centres: a pixel on one can still be outvoted


@dataclass(frozen=True)
class Voting:
    reach: float
    noise: Noise

    @classmethod
    def of(cls, smooth: Any, noise: Noise) -> "Voting":
        if smooth != "auto":
            return cls(float(smooth), noise)
        # As far as the noise calls for, but not past the image's own detail.
        wanted = 1.5 if noise.impulses else 5.5 * noise.share
        return cls(max(NARROWEST, min(wanted, WIDEST, 0.3 / max(noise.roughness, 0.01))), noise)

    @property
    def strength(self) -> float:
        return float(np.interp(self.reach, (0, NARROWEST, 1.5, WIDEST), (0, 3, 11, 13)))

    @property
    def rounds(self) -> int:
        return 3 if self.reach < 1.2 else 5

    @property
    def margin(self) -> int:
        return self.rounds * filters.radius(self.reach)


@dataclass(frozen=True, eq=False)
class SmoothScene:
    pixels: Pixels  # with the noise already reduced
    coordinates: Coordinates
    voting: Voting

    def label(self, classes: Classes, defuzzify: str, crew: Crew) -> Labelled:
        labels = np.empty(self.pixels.shape, np.uint8)

        def label_tile(tile: Tile) -> float:
            u, error = self._voted(classes, tile)
            labels[tile.write] = pick(u, defuzzify)[tile.core]
            return error

        error = sum(crew.map(label_tile, self._tiles()))
        memberships = functools.partial(self.memberships, classes)
        return Labelled(labels, areas_of(labels, classes.count), error, memberships)

    def memberships(self, classes: Classes, crew: Crew) -> Array:
        out = np.zeros((*self.pixels.shape, classes.count), np.float32)

        def grade_tile(tile: Tile) -> None:
            for i, plane in enumerate(self._voted(classes, tile)[0]):
                out[tile.write][..., i] = plane[tile.core]

        crew.map(grade_tile, self._tiles())
        return out

    @property
    def _n_axes(self) -> int:
        return space_axes(self.pixels.shape, self.pixels.is_volume)

    def _tiles(self) -> list[Tile]:
        return filters.tiles(self.pixels.shape, self._n_axes, self.voting.margin)

    def _voted(self, classes: Classes, tile: Tile) -> tuple[Array, float]:
        part, voting = self.pixels.part(tile.read), self.voting
        shape, keep = part.shape, part.keep
        samples = Samples(part.values, keep, self.coordinates, Crew())
        evidence, closest = classes.distances(samples)
        error = float((closest * keep if len(keep) else closest).reshape(shape)[tile.core].sum())
        to_evidence(evidence, self._softness(classes))
        first, second = np.empty((2, len(evidence), *shape), np.float32)
        flat_shape = evidence.shape
        vote(evidence, evidence, 0.0, keep, first.reshape(flat_shape))
        for _ in range(voting.rounds):
            if filters.blur(first, voting.reach, range(-self._n_axes, 0), second) is second:
                first, second = second, first
            vote(
                evidence,
                first.reshape(flat_shape),
                voting.strength,
                keep,
                second.reshape(flat_shape),
            )
            first, second = second, first
        return first, error

    def _softness(self, classes: Classes) -> float:
        """What noise adds to every squared distance."""
        at = self.coordinates
        stretch = 100 if is_lab(at) else 1
        noise = at.dims * float(self.voting.noise.sigma * np.mean(at.scale) * stretch) ** 2
        gap = closest_pair(classes.prototypes[:, : at.dims]) if len(classes.owners) > 1 else 1.0
        softness = max(noise, LEAST_SOFTNESS * gap, 1e-12)
        relative = classes.method.measure is distances.relative
        return softness / float(classes.prototypes[:, -1].mean()) if relative else softness
