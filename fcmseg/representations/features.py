"""The table of what a taught model can measure. Saved models depend on these, to the digit.

A feature is measured in proportion to the image's values, so that a product stands for another
exposure. It is then finished: brought to a form in which equal steps matter about equally.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from fcmseg import filters
from fcmseg.kernels import scales
from fcmseg.kernels.stencils import barrier
from fcmseg.kernels.views import Array
from fcmseg.representations.scale_space import LEVELS, Bands, Runs, ScaleSpace

KNEE = 1.0  # of 100 for white: a few times the noise of a photo

Measure = Callable[[ScaleSpace, Runs, Array], None]


class Feature(NamedTuple):
    measure: Measure  # writes a row for each of its numbers
    width: Callable[[Bands], int]  # how many those are
    finish: Callable[[Array, Bands], None]  # in place
    reach: int | None  # in patches; None if it needs the whole frame
    is_color: bool = False  # its numbers begin with the bands


def _as_it_is(rows: Array, bands: Bands) -> None:
    pass


def _compressed(rows: Array, bands: Bands) -> None:
    scales.compress(rows.reshape(-1), KNEE)


def _as_hue_and_chroma(rows: Array, bands: Bands) -> None:
    """In Lab: lightness, the direction of the hue, and chroma."""
    if bands.is_lab:
        scales.to_hue_and_chroma(*rows[1:])


def _logarithms(rows: Array, bands: Bands) -> None:
    for row, least in zip(rows, (0.3, 0.2), strict=False):
        np.log(row + least, out=row)


def _color(space: ScaleSpace, runs: Runs, out: Array) -> None:
    space.take(space.planes, runs, out[: space.bands.dims])
    out[space.bands.dims :] = 0


def _blurred_color(level: int, space: ScaleSpace, runs: Runs, out: Array) -> None:
    space.blurs(level, runs, out)
    out[space.bands.blurred :] = 0


def _blobs(level: int, first: int, space: ScaleSpace, runs: Runs, out: Array) -> None:
    """A difference of Gaussians, of the bands from `first` on."""
    space.differences(level, first, runs, out)


def _edges(level: int, first: int, space: ScaleSpace, runs: Runs, out: Array) -> None:
    space.slopes(level, first, runs, out)


def _ridges(level: int, space: ScaleSpace, runs: Runs, out: Array) -> None:
    space.curvatures(level, runs, out)


def _energy(level: int, space: ScaleSpace, runs: Runs, out: Array) -> None:
    space.energies(level, runs, out)


def _by_planes(make: Callable[[ScaleSpace], list[Array]]) -> Measure:
    """For a feature of flat images that is worked out everywhere at once."""

    def measure(space: ScaleSpace, runs: Runs, out: Array) -> None:
        if make.__name__ not in space.kept:
            space.kept[make.__name__] = np.stack(make(space))
        space.take(space.kept[make.__name__], runs, out)

    return measure


@_by_planes
def _texture(space: ScaleSpace) -> list[Array]:
    """How busy the lightness is nearby, and the colour a little farther."""
    planes = space.planes
    if not space.bands.is_lab:
        return [filters.blur(filters.gradient(planes), 1.5)]
    lightness, color = filters.gradient(planes[:1]), filters.gradient(planes[1:])
    return [filters.blur(lightness, 1.5), filters.blur(color, 5.0)]


@_by_planes
def _surroundings(space: ScaleSpace) -> list[Array]:
    """Whether an edge cuts it off from the top of the frame."""
    edges = filters.gradient(filters.blur(space.planes, 1.0))
    cut_off = np.empty_like(edges)
    barrier(edges, cut_off)
    return [cut_off]


@_by_planes
def _contrast(space: ScaleSpace) -> list[Array]:
    """Its colour against that of the whole frame."""
    usual = np.einsum("cyx,yx->c", space.planes, space.counts) / max(1, space.counts.sum())
    return list(space.planes - usual[:, None, None])


def _at_level(level: int) -> dict[str, Feature]:
    def of_shapes(measure: Measure, reach: int, count: int = 1) -> Feature:
        return Feature(measure, lambda bands: count * bands.shaped, _compressed, reach * level)

    def of_tints(measure: Measure, reach: int) -> Feature:
        """Of Lab's a and b."""
        return Feature(measure, lambda bands: 2 * bands.is_lab, _compressed, reach * level)

    color = partial(_blurred_color, level)
    return {
        f"color-{level}": Feature(
            color, lambda bands: bands.blurred + bands.is_lab, _as_hue_and_chroma, 4 * level, True
        ),
        f"blobs-{level}": of_shapes(partial(_blobs, level, 0), 4),
        f"edges-{level}": of_shapes(partial(_edges, level, 0), 5),
        f"ridges-{level}": of_shapes(partial(_ridges, level), 5, 2),
        f"texture-{level}": of_shapes(partial(_energy, level), 10),
        f"tint-blobs-{level}": of_tints(partial(_blobs, level, 1), 4),
        f"tint-edges-{level}": of_tints(partial(_edges, level, 1), 5),
    }


FEATURES = {
    "color": Feature(_color, lambda bands: bands.dims + bands.is_lab, _as_hue_and_chroma, 0, True),
    "texture": Feature(_texture, lambda bands: 1 + bands.is_lab, _logarithms, 14),
    "surroundings": Feature(_surroundings, lambda bands: 1, _logarithms, None),
    "contrast": Feature(_contrast, lambda bands: bands.dims, _as_it_is, None),
    **{name: feature for level in LEVELS for name, feature in _at_level(level).items()},
}


PLACE = "surroundings"  # the one that tells where in the frame a pixel lies
OF_VOLUMES = FEATURES.keys() - {"texture", "surroundings", "contrast"}


def union(lists: Iterable[Sequence[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in lists for name in names))


def need_whole_frame(names: Sequence[str]) -> bool:
    return any(FEATURES[name].reach is None for name in names)


def reach_of(names: Sequence[str]) -> int:
    return max(FEATURES[name].reach or 0 for name in names)


@lru_cache(256)
def rows_of(names: tuple[str, ...], bands: Bands) -> dict[str, slice]:
    """Where each lies, if they are measured in this order."""
    ends = np.cumsum([0, *(FEATURES[name].width(bands) for name in names)]).tolist()
    return dict(zip(names, map(slice, ends, ends[1:]), strict=False))


def width_of(names: Sequence[str], bands: Bands) -> int:
    return sum(FEATURES[name].width(bands) for name in names)


def measured(names: tuple[str, ...], space: ScaleSpace, runs: Runs) -> Array:
    """Return (numbers, places)."""
    out = np.empty((width_of(names, space.bands), runs.size), np.float32)
    for name, rows in rows_of(names, space.bands).items():
        FEATURES[name].measure(space, runs, out[rows])
    return out


def work_out(names: tuple[str, ...], space: ScaleSpace) -> None:
    """Make all that they are taken from, so that threads can then share the space."""
    measured(names, space, Runs((np.empty(0, np.intp),) * space.counts.ndim))


def finished(names: tuple[str, ...], bands: Bands, values: Array) -> Array:
    """It overwrites the measured `values`."""
    for name, rows in rows_of(names, bands).items():
        FEATURES[name].finish(values[rows], bands)
    return values
