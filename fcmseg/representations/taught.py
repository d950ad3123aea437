"""Each patch is labelled by features of its colour and surroundings, under taught prototypes."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.engine.samples import Coordinates, Planes
from fcmseg.errors import OptionError
from fcmseg.image_space import ImageSpace
from fcmseg.io.image import Image, Pixels
from fcmseg.kernels.views import Array
from fcmseg.representations import filters
from fcmseg.representations.features import KINDS, features, n_features
from fcmseg.representations.patches import Patches, enlarged, patch_size, shrunk
from fcmseg.representations.representation import (
    Labelled,
    Preparation,
    Representation,
    Spec,
    TaughtSpec,
)

PATCHES = 130_000  # in a frame: those of 4 pixels at 1080p. Saved models depend on it


def side_of_patches(shape: tuple[int, ...], largest: int) -> int:
    """Teaching and applying must cut a frame into the same patches."""
    return min(largest, patch_size(shape, PATCHES))


class PatchedFrames(NamedTuple):
    frames: list[Patches]
    coordinates: Coordinates
    is_lab: bool
    shape: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Taught(Representation[PatchedFrames]):
    kind: str  # of features
    largest_patch: int
    reach: float  # of the neighbours' vote, in patches
    scales: Array  # of the features

    needs_whole_image = "a taught model"
    by_color = False
    least_rms = 1e-9  # its coordinates are not grey levels
    kind_of_classes = "taught"

    @classmethod
    def from_spec(cls, spec: Spec) -> Self | None:
        if (own := spec.taught) is None:
            return None
        if spec.smooth or spec.superpixels:
            option = "smooth" if spec.smooth else "superpixels"
            raise OptionError(
                f"{option} does not apply to a taught model, which has a vote of its own"
            )
        return cls(own.kind, own.largest_patch, own.reach, np.array(own.scales))

    @property
    def spec(self) -> Spec:
        scales = self.scales.tolist()
        return Spec(taught=TaughtSpec(self.kind, self.largest_patch, self.reach, scales))

    def dims(self, space: ImageSpace) -> int:
        count = len(self.scales)
        if self.kind not in KINDS or count != n_features(self.kind, space.dims, space.is_lab):
            raise ValueError(f"its {count} features are not those of {self.kind!r}")
        return count

    def preparation(self, image: Image, space: ImageSpace) -> Preparation[PatchedFrames]:
        def prepare(pixels: Pixels, at: Coordinates) -> PatchedFrames:
            frames = shrunk(pixels, side_of_patches(pixels.shape, self.largest_patch))
            return PatchedFrames(frames, at, space.is_lab, pixels.shape)

        return Preparation(prepare)

    def label(self, prepared: PatchedFrames, classes: Classes, defuzzify: str) -> Labelled:
        frames, at, is_lab, shape = prepared
        memberships, error = [], 0.0
        for patches in frames:
            found = features(patches.planes(at), patches.counts, self.kind, is_lab)
            u, more = self.memberships(found, patches.counts, classes)
            memberships.append(voted(u, patches.counts, self.reach))
            error += more
        return enlarged(frames, memberships, error, shape, classes.count, defuzzify)

    def as_samples(self, found: Array, counts: Array) -> Planes:
        planes = found.reshape(len(found), -1) * self.scales.astype(np.float32)[:, None]
        return Planes.of(planes, counts.reshape(-1))

    def memberships(self, found: Array, counts: Array, classes: Classes) -> tuple[Array, float]:
        """Return planes of memberships for a frame's features, and its squared error."""
        u, least = classes.summed_memberships(self.as_samples(found, counts))
        return u.reshape(-1, *counts.shape), float(np.einsum("k,k", least, counts.reshape(-1)))


def voted(u: Array, counts: Array, reach: float) -> Array:
    used = counts > 0
    u = filters.blur(u * used, reach)
    return np.asarray(u * (used / np.maximum(u.sum(axis=0), 1e-30)))
