"""The table of regions. Each column is worked out when it is first asked for."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fcmseg.caching import cached_property
from fcmseg.errors import InputError
from fcmseg.forking import imported
from fcmseg.io.image import Pixels
from fcmseg.kernels.views import Array
from fcmseg.lengths import Length
from fcmseg.measure import frame_areas, perimeters
from fcmseg.measure.regions import Runs

_OF_ALL = "class", "area", "diameter", "perimeter", "height", "width", "major_axis", "minor_axis"
_OF_VOLUMES = "volume", "surface", "depth", "middle_axis"
_PLACES = "orientation", "centroid", "top", "box", "touches_border", "mean"


@dataclass(frozen=True, eq=False, repr=False)
class Regions(Mapping[str, Array]):
    """Columns by their names, with a row for each region. docs/measuring.md defines them."""

    _runs: Runs
    _pixels: Pixels
    _intensity: Pixels
    _names: Sequence[str]  # of the classes
    _scaled: bool

    def __post_init__(self) -> None:
        if self._scaled and not _has_scale(self._pixels):
            wanted = "the spacing of its slices" if self._pixels.geometry.pixel_size else "a size"
            raise InputError(
                f"scaled=True needs the size of a pixel, but {self._pixels.name} does not state "
                f"{wanted}; pass pixel_size when you segment it"
            )

    def __iter__(self) -> Iterator[str]:
        yield from ["frame"] * (len(self._runs.shape) > self._n_axes)
        yield from (*_OF_ALL, *_OF_VOLUMES * (self._n_axes == 3), *_PLACES)

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __contains__(self, name: object) -> bool:
        return name in tuple(iter(self))

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise KeyError(f"there is no column {name!r}, but {', '.join(self)}")
        return getattr(self, f"_{name}")

    def __repr__(self) -> str:
        return f"<Regions: {self.count}, in {self.unit}; {', '.join(self)}>"

    @property
    def count(self) -> int:
        return self._runs.n_regions

    @property
    def unit(self) -> str:
        """Of the lengths."""
        size = self._pixels.geometry.pixel_size
        return size[2] if size and self._scaled else "px"

    @cached_property
    def labels(self) -> Array:
        """int32: each region's row in the table, from 1; and 0 elsewhere."""
        runs = self._runs
        return np.repeat(runs.numbers.astype(np.int32), np.diff(runs.starts)).reshape(runs.shape)

    def scaled_if_known(self, side: Length | None) -> "Regions":
        """In units, if the image states a pixel's size or its `side` is given; else in pixels."""
        pixels = self._pixels
        if side:
            pixels = replace(pixels, geometry=pixels.geometry.with_pixel_size([side], pixels.name))
        return replace(self, _pixels=pixels, _scaled=_has_scale(pixels))

    def columns(self) -> dict[str, Array]:
        """One number in each, as for `pandas.DataFrame`: centroid_x, box_top, mean_0 and so on."""
        flat = {
            "region": np.arange(1, self.count + 1),
            **({"frame": self._frame} if "frame" in self else {}),
        }
        flat |= {"class": self._class, "name": np.array(self._names, object)[self._class]}
        axes, sides = "zyx"[-self._n_axes :], ("front", "top", "left", "back", "bottom", "right")
        for name in self:
            column = self[name]
            if name == "box":
                halves = np.split(column, 2, axis=1)
                column = np.hstack([half[:, -self._n_axes :] for half in halves])
                parts: Sequence[Any] = sides if self._n_axes == 3 else sides[1:3] + sides[4:]
            elif column.ndim == 2:
                parts = range(column.shape[1]) if name == "mean" else axes
            if column.ndim == 2:
                flat |= {
                    f"{name}_{part}": own
                    for part, own in zip(parts, column.T[-len(parts) :], strict=True)
                }
            elif not (self._n_axes == 3 and name in ("area", "perimeter")):
                flat[name] = column
        return flat

    def polygons(self) -> dict[str, Any]:
        """GeoJSON, with the columns as properties: in the image's CRS, or else in pixels."""
        flat = self.columns()
        rows = zip(*(column.tolist() for column in flat.values()), strict=True)
        properties = [dict(zip(flat, row, strict=True)) for row in rows]
        collection = imported("fcmseg.measure.polygons:collection")
        return collection(self.labels, self._pixels.geometry, properties)

    @property
    def _n_axes(self) -> int:
        return self._pixels.n_space_axes

    @cached_property
    def _sides(self) -> Array:
        """A pixel's, along the axes of space."""
        geometry = self._pixels.geometry
        if not (self._scaled and geometry.pixel_size):
            return np.ones(self._n_axes, int)
        return np.array((geometry.depth, *geometry.pixel_size[:2])[-self._n_axes :])

    def _in_units(self, places: Array) -> Array:
        return places * np.pad(self._sides, (places.shape[1] - self._n_axes, 0), constant_values=1)

    @cached_property
    def _extents(self) -> tuple[Array, Array, Array]:
        return self._runs.extents()

    @cached_property
    def _class(self) -> Array:
        return self._runs.classes[self._runs.firsts[1:]]

    @property
    def _frame(self) -> Array:
        return self._box[:, 0]

    @cached_property
    def _area(self) -> Array:
        runs, grid = self._runs, self._pixels.geometry.ground_areas
        if not (self._scaled and grid):
            return self._extents[0] * self._sides.prod()
        middles = np.unravel_index((runs.starts[:-1] + runs.starts[1:]) // 2, runs.shape)[-2:]
        return runs.by_region(
            np.diff(runs.starts) * frame_areas.at(middles, runs.shape[-2:], grid)
        )[1:]

    @property
    def _diameter(self) -> Array:
        area = self._area / math.pi
        return np.sqrt(4 * area) if self._n_axes == 2 else np.cbrt(6 * area)

    @cached_property
    def _perimeter(self) -> Array:
        return perimeters.perimeters(self._runs, self._extents[0], tuple(self._sides.tolist()))

    _volume = property(lambda self: self._area)
    _surface = property(lambda self: self._perimeter)

    @property
    def _box(self) -> Array:
        return self._extents[2]

    @property
    def _centroid(self) -> Array:
        return self._in_units(self._extents[1])

    @cached_property
    def _top(self) -> Array:
        starts, firsts = self._runs.starts, self._runs.firsts[1:]
        middles = (starts[firsts] + starts[firsts + 1] - 1) // 2
        return self._in_units(np.stack(np.unravel_index(middles, self._runs.shape), axis=1))

    @cached_property
    def _spans(self) -> Array:
        first, end = np.split(self._box, 2, axis=1)
        return self._in_units(end - first)

    _width = property(lambda self: self._spans[:, -1])
    _height = property(lambda self: self._spans[:, -2])
    _depth = property(lambda self: self._spans[:, -3])

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        """Of the ellipse with the same moments: their lengths, and the longest's direction."""
        centroids = self._extents[1][:, -self._n_axes :]
        moments = self._runs.moments(centroids) / self._extents[0][:, None, None]
        variances, directions = np.linalg.eigh(moments * np.outer(self._sides, self._sides))
        return 2 * np.sqrt((self._n_axes + 2) * np.maximum(variances, 0)), directions[..., -1]

    _minor_axis = property(lambda self: self._axes[0][:, 0])
    _middle_axis = property(lambda self: self._axes[0][:, 1])
    _major_axis = property(lambda self: self._axes[0][:, -1])

    @property
    def _orientation(self) -> Array:
        way = self._axes[1]
        if self._n_axes == 3:
            largest = np.take_along_axis(way, np.abs(way).argmax(axis=1)[:, None], axis=1)
            return np.asarray(way * np.sign(largest))
        return np.asarray(90 - (90 + np.degrees(np.arctan2(way[:, 0], way[:, 1])).round(9)) % 180)

    @cached_property
    def _touches_border(self) -> Array:
        found = self._runs.at_border(self._n_axes == 3)
        if (kept := self._pixels.kept) is not None:
            axes = tuple(range(kept.ndim)[-self._n_axes :])
            near = imported("scipy.ndimage").minimum_filter(kept, 3, axes=axes) == 0
            found |= self._runs.sums_of(near) > 0
        return found[1:]

    @cached_property
    def _mean(self) -> Array:
        runs, values, keep = self._runs, self._intensity.values, self._intensity.keep
        if not len(keep):
            return np.asarray(runs.sums_of_rows(values)[1:] / self._extents[0][:, None])
        with np.errstate(invalid="ignore"):
            sums = runs.sums_of_rows(np.where(keep[:, None], values, 0))
            return np.asarray((sums / runs.sums_of(keep)[:, None])[1:])


def _has_scale(pixels: Pixels) -> bool:
    geometry = pixels.geometry
    return bool(geometry.depth if pixels.n_space_axes == 3 else geometry.pixel_size)
