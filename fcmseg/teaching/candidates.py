"""The members that a taught model may have."""

from collections.abc import Sequence
from typing import NamedTuple

from fcmseg.representations.features import FEATURES, OF_VOLUMES, PLACE
from fcmseg.representations.scale_space import LEVELS, Bands

# The reach of the widest feature, by the number of axes. A volume's margin grows with its cube.
WIDEST = {2: 80, 3: 20}


class Candidate(NamedTuple):
    features: tuple[str, ...]
    jitter: float  # in deviations: noise that keeps it from resting on slight differences
    varied: bool = True  # it also learns how the examples would look in other images


def _at(kinds: str, levels: Sequence[int]) -> tuple[str, ...]:
    return tuple(f"{kind}-{level}" for level in levels for kind in kinds.split())


_NEAR = (
    "color",
    "texture",
    *_at("color", LEVELS[:2]),
    *_at("blobs edges ridges texture", LEVELS[:3]),
)
_WIDE = *_NEAR, *_at("blobs edges ridges", LEVELS[3:]), "texture-8"
_TINTS = _at("tint-blobs tint-edges", LEVELS)

USUAL = (
    Candidate(("color",), 0.4),
    Candidate(("color", "texture"), 0.2),
    Candidate((*_NEAR, *_at("tint-blobs tint-edges", LEVELS[:3])), 0.7),
    Candidate(_WIDE, 0.4),
    Candidate((*_WIDE, *_TINTS), 0.6),
)
# Where classes differ in brightness alone, other exposures cannot be learnt.
OF_ONE_EXPOSURE = Candidate(("color",), 0.1, varied=False), Candidate(_NEAR, 0.2, varied=False)
# These need the whole frame: its mean colour, or a way from its top.
BY_CONTRAST = (
    Candidate(("color", "texture", "contrast"), 0.3),
    Candidate((*_WIDE, *_TINTS, "contrast"), 0.6),
)
BY_PLACE = Candidate(("color", "texture", PLACE), 0.2), Candidate((*_WIDE, PLACE), 0.3)


def suited(candidates: Sequence[Candidate], bands: Bands, n_axes: int) -> list[Candidate]:
    """With the features that such images have. Of two that are then alike, the later stays."""

    def suits(name: str) -> bool:
        feature = FEATURES[name]
        fits = (n_axes == 2 or name in OF_VOLUMES) and (feature.reach or 0) <= WIDEST[n_axes]
        return fits and feature.width(bands) > 0

    found = (own._replace(features=tuple(filter(suits, own.features))) for own in candidates)
    return list({own.features: own for own in found}.values())
