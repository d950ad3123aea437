"""The noise is reduced, and neighbours vote on each pixel's class.

The vote is a few mean-field steps under a Potts prior. The constants were chosen for the share of
right pixels on noisy scenes and a brain scan.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fcmseg import filters, threads
from fcmseg.engine.classes import Classes, areas_of, pick
from fcmseg.engine.iteration import closest_pair
from fcmseg.engine.samples import Coordinates, Samples
from fcmseg.filters import Window
from fcmseg.image_space import LAB_WHITE, ImageSpace, samples_of
from fcmseg.io.image import Image, Pixels
from fcmseg.kernels.stencils import to_evidence, vote
from fcmseg.kernels.views import Array
from fcmseg.representations import noise
from fcmseg.representations.noise import Noise
from fcmseg.representations.plain import OfPixels
from fcmseg.representations.representation import Labelled, Preparation, Spec

NARROWEST, WIDEST = 0.7, 2.0  # of the reach that "auto" chooses, in pixels
LEAST_SOFTNESS = 0.02  # of the squared gap between centres: a pixel on one can still be outvoted


@dataclass(frozen=True)
class Voting:
    reach: float

    @classmethod
    def of(cls, smooth: Any, found: Noise) -> "Voting":
        if smooth != "auto":
            return cls(float(smooth))
        # As far as the noise calls for, but not past the image's own detail.
        wanted = 1.5 if found.impulses else 5.5 * found.share
        return cls(max(NARROWEST, min(wanted, WIDEST, 0.3 / max(found.roughness, 0.01))))

    @property
    def strength(self) -> float:
        """A wide vote rests on more pixels, so it may count for more."""
        return float(np.interp(self.reach, (0, NARROWEST, 1.5, WIDEST), (0, 3, 11, 13)))

    @property
    def rounds(self) -> int:
        return 3 if self.reach < 1.2 else 5

    @property
    def margin(self) -> int:
        return self.rounds * filters.radius(self.reach)


class Denoised(NamedTuple):
    pixels: Pixels
    coordinates: Coordinates
    voting: Voting
    noise_distance: float  # what the noise added to every squared distance, in coordinates

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(side.stop - side.start for side in self.pixels.core)

    def windows(self) -> list[Window]:
        return filters.windows(self.pixels, self.pixels.core, self.voting.margin)


@dataclass(frozen=True)
class Smoothed(OfPixels[Denoised]):
    smooth: Any

    @classmethod
    def from_spec(cls, spec: Spec) -> Self | None:
        return cls(spec.smooth) if spec.smooth else None

    @property
    def spec(self) -> Spec:
        return Spec(smooth=self.smooth)

    def preparation(self, image: Image, space: ImageSpace) -> Preparation[Denoised]:
        # Of the whole image, so that all blocks vote alike
        found = noise.assess(image, space.scale / np.mean(space.scale))
        voting = Voting.of(self.smooth, found)
        stretch = LAB_WHITE if space.is_lab else 1

        def denoised(pixels: Pixels, at: Coordinates) -> Denoised:
            distance = at.dims * float(found.sigma * np.mean(at.scale) * stretch) ** 2
            return Denoised(noise.reduced(pixels, found), at, voting, distance)

        return Preparation(denoised, found.margin + voting.margin)

    def samples(self, prepared: Denoised) -> Samples:
        return samples_of(prepared.pixels.without_margin(), prepared.coordinates)

    def label(self, prepared: Denoised, classes: Classes, defuzzify: str) -> Labelled:
        labels, softness = np.empty(prepared.shape, np.uint8), _softness(prepared, classes)

        def label_window(window: Window) -> float:
            u, error = _voted(prepared, classes, softness, window)
            labels[window.write] = pick(u, defuzzify)[window.core]
            return error

        error = sum(threads.each(label_window, prepared.windows()))
        memberships = functools.partial(_memberships, prepared, classes, softness)
        return Labelled(labels, areas_of(labels, classes.count), error, memberships)


def _memberships(prepared: Denoised, classes: Classes, softness: float) -> Array:
    out = np.zeros((*prepared.shape, classes.count), np.float32)

    def fill_window(window: Window) -> None:
        for i, plane in enumerate(_voted(prepared, classes, softness, window)[0]):
            out[window.write][..., i] = plane[window.core]

    threads.each(fill_window, prepared.windows())
    return out


def _voted(
    prepared: Denoised, classes: Classes, softness: float, window: Window
) -> tuple[Array, float]:
    """Return planes of a window's memberships, and the error of its core."""
    part, voting = prepared.pixels.part(window.read), prepared.voting
    keep, axes = part.keep, range(-prepared.pixels.n_space_axes, 0)
    evidence, least = classes.distances(Samples(part.values, keep, prepared.coordinates))
    error = float((least * keep if len(keep) else least).reshape(part.shape)[window.core].sum())
    to_evidence(evidence, softness)
    u, spare = np.empty((2, len(evidence), *part.shape), np.float32)
    vote(evidence, evidence, 0.0, keep, u.reshape(evidence.shape))
    reach = filters.by_axis(voting.reach, prepared.pixels)
    for _ in range(voting.rounds):
        votes = filters.blur(u, reach, axes, spare)
        u, spare = spare if votes is u else u, votes
        vote(
            evidence,
            votes.reshape(evidence.shape),
            voting.strength,
            keep,
            u.reshape(evidence.shape),
        )
    return u, error


def _softness(prepared: Denoised, classes: Classes) -> float:
    """What is added to every distance before they are compared, in the method's own units."""
    gap = closest_pair(classes.centers) if len(classes.owners) > 1 else 1.0
    softness = max(prepared.noise_distance, LEAST_SOFTNESS * gap, 1e-12)
    return softness / classes.method.distance_unit(classes.iteration, classes.prototypes)
