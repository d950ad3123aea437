"""The table of representations."""

from typing import Any

from fcmseg.options import Options
from fcmseg.representations.plain import Plain
from fcmseg.representations.representation import Clusterable, Representation, Spec
from fcmseg.representations.smoothing import Smoothed
from fcmseg.representations.superpixels import Superpixels
from fcmseg.representations.taught import Taught
from fcmseg.representations.taught_format_1 import TaughtInFormat1

# The first that takes a spec gets it.
REPRESENTATIONS: tuple[type[Representation[Any]], ...] = (
    Taught,
    TaughtInFormat1,
    Superpixels,
    Smoothed,
    Plain,
)


def from_spec(spec: Spec) -> Representation[Any]:
    return next(filter(None, (kind.from_spec(spec) for kind in REPRESENTATIONS)))


def from_options(options: Options) -> Clusterable[Any]:
    representation = from_spec(Spec(options.smooth, options.superpixels))
    assert isinstance(representation, Clusterable)
    return representation
