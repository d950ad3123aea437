"""The table of the things that `find` knows."""

import math
from collections.abc import Callable
from typing import NamedTuple

from fcmseg.kernels.views import Array
from fcmseg.representations.finding import flame, green, ink, sky
from fcmseg.representations.finding.picture import Picture, two_centers


class Thing(NamedTuple):
    measure: Callable[[Picture], Array]  # a number for each patch; the higher class is the thing
    method: str  # by which those are clustered into two classes
    # From the measure and the two centres: 1 where it surely is the thing, and 0 where surely not
    evidence: Callable[[Picture, Array, float, float], Array]
    rest: str  # the name of class 0
    color: tuple[float, float, float]  # of its class, where a picture has none of it
    least: float = -math.inf  # of the measures that are clustered
    patches: int | None = None  # about how many it looks at; None for every pixel
    needs_color: bool = True
    is_on_white: bool = False

    def evidence_in(self, picture: Picture) -> Array:
        measured = self.measure(picture)
        some = picture.sample_of(measured)
        return self.evidence(picture, measured, *two_centers(some[some > self.least], self.method))


RECIPES = {
    "flame": Thing(
        flame.glow, "fcm", flame.evidence, "rest", (1, 0.55, 0), flame.FAINTEST, 130_000
    ),
    "green": Thing(green.excess, "fcm", green.evidence, "rest", (0.3, 0.6, 0.2)),
    "sky": Thing(sky.openness, "fcm", sky.evidence, "rest", (0.5, 0.7, 1), patches=60_000),
    "ink": Thing(
        ink.darkness, "hcm", ink.evidence, "paper", (0, 0, 0), needs_color=False, is_on_white=True
    ),
}
