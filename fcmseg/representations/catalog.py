"""The table of representations."""

from typing import Any

from fcmseg.errors import OptionError
from fcmseg.options import Options
from fcmseg.representations.finding.found import Found
from fcmseg.representations.plain import Plain
from fcmseg.representations.representation import Clusterable, FlattenSpec, Representation, Spec
from fcmseg.representations.shading.flattening import Flattened
from fcmseg.representations.smoothing import Smoothed
from fcmseg.representations.superpixels import Superpixels
from fcmseg.representations.taught import Taught
from fcmseg.representations.taught_format_1 import TaughtInFormat1

# The first that takes a spec gets it. `Flattened` goes around one of the last three.
REPRESENTATIONS: tuple[type[Representation[Any]], ...] = (
    Found,
    Taught,
    TaughtInFormat1,
    Superpixels,
    Smoothed,
    Plain,
)


def from_spec(spec: Spec) -> Representation[Any]:
    inner = next(filter(None, (kind.from_spec(spec) for kind in REPRESENTATIONS)))
    if spec.flatten is None:
        return inner
    if not isinstance(inner, Clusterable):
        raise OptionError("flatten does not apply to a taught model")
    return Flattened(inner, spec.flatten)


def from_options(options: Options) -> Clusterable[Any]:
    flatten = FlattenSpec(options.flatten, options.n_clusters) if options.flatten else None
    spec = Spec(options.smooth, options.superpixels, flatten=flatten, find=options.find)
    representation = from_spec(spec)
    assert isinstance(representation, Clusterable)
    return representation
