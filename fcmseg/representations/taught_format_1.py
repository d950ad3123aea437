"""The taught models of format 1: one member, in patches that grow with the frame."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.io.image import Pixels
from fcmseg.kernels.views import Array
from fcmseg.representations.committee import Committee, Member
from fcmseg.representations.patches import enlarged, patch_size, shrunk
from fcmseg.representations.representation import Labelled, Spec, TaughtSpec
from fcmseg.representations.scale_space import Bands
from fcmseg.representations.taught import Taught, refuse_other_options

KINDS = "color", "texture", "surroundings", "contrast"  # each has the features before it too
PATCHES = 130_000  # in a frame: those of 4 pixels at 1080p


@dataclass(frozen=True, eq=False)
class TaughtInFormat1(Taught):
    @classmethod
    def from_spec(cls, spec: Spec) -> Self | None:
        if (own := spec.taught) is None:
            return None
        refuse_other_options(spec)
        member = Member(KINDS[: 1 + KINDS.index(own.kind)], np.diag(own.scales), np.empty(0))
        return cls((member,), own.largest_patch, own.reach)

    @property
    def spec(self) -> Spec:
        scales = self.members[0].projection.diagonal().tolist()
        return Spec(taught=TaughtSpec(self.features[-1], self.patch, self.reach, scales))

    def patch_for(self, shape: tuple[int, ...]) -> int:
        return min(self.patch, patch_size(shape, PATCHES))

    def committee(self, classes: Classes, bands: Bands) -> Committee:
        member = self.members[0]._replace(weights=np.ones(len(classes.owners)))
        return Committee.of([member], classes, self.features, bands)

    def reaches(self, steps: tuple[float, ...]) -> tuple[float, ...]:
        return self.reach, self.reach

    def at_pixels(
        self, pixels: Pixels, patch: int, u: Array, count: int, defuzzify: str
    ) -> Labelled:
        return enlarged(shrunk(pixels, patch), [u], 0.0, pixels.shape, count, defuzzify)
