"""Which of an array's axes are time, space and bands."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fcmseg.errors import InputError, OptionError

UNKNOWN = "?"
_NAMES = {
    "T": ("t", "time", "frame", "frames", "date"),
    "Z": ("z", "depth", "slice", "plane", "level"),
    "Y": ("y", "lat", "latitude", "row", "rows", "height"),
    "X": ("x", "lon", "longitude", "col", "column", "columns", "width"),
    "C": ("c", "s", "band", "bands", "channel", "channels", "rgb", "wavelength", "variable"),
}
_LETTERS = {name: letter for letter, names in _NAMES.items() for name in names}


def letters_for(names: Sequence[Hashable], channel_axis: Any) -> str | None:
    """T, Z, Y, X or C for each of the names that xarray or Zarr give; None if none is known."""
    letters = "".join(_LETTERS.get(str(name).lower(), UNKNOWN) for name in names)
    if set(letters) <= {UNKNOWN}:
        return None
    if UNKNOWN in letters and {"Y", "X"} <= set(letters) and channel_axis == "auto":
        axis = letters.index(UNKNOWN)
        raise InputError(
            f"the axis {names[axis]!r} may be bands or slices; pass channel_axis={axis} for bands, "
            "or name it band, z or time"
        )
    return letters


class AxisLayout(NamedTuple):
    """The numbers of an array's axes, by their kind. Several of time, or of bands, are merged."""

    time: tuple[int, ...]
    space: tuple[int, ...]
    bands: tuple[int, ...]
    guessed: bool  # the last axis is taken for bands by its length alone

    @classmethod
    def of(cls, shape: tuple[int, ...], channel_axis: Any, letters: str | None) -> "AxisLayout":
        """`letters` are what the array's source says of each axis, if it does."""
        kinds, guessed = list(letters or UNKNOWN * len(shape)), False
        if channel_axis == "auto":
            free = "C" not in kinds and kinds[-1:] == [UNKNOWN]
            if guessed := free and len(shape) > 2 and shape[-1] in (1, 3, 4):
                kinds[-1] = "C"
        else:
            kinds = [UNKNOWN if kind == "C" else kind for kind in kinds]
            if channel_axis is not None and not -len(shape) <= channel_axis < len(shape):
                raise OptionError(
                    f"channel_axis is {channel_axis}, but the image has shape {shape}"
                )
            if channel_axis is not None:
                kinds[channel_axis] = "C"
        bands = [axis for axis, kind in enumerate(kinds) if kind == "C"]
        rest = [axis for axis, kind in enumerate(kinds) if kind != "C"]
        rest.sort(key=lambda axis: {"T": 0, "Z": 1}.get(kinds[axis], 2))
        unsaid = letters is None and channel_axis == "auto" and len(rest) == 4
        if len(rest) < 2 or 0 in shape or unsaid or (letters is None and len(rest) > 4):
            hint = "; pass channel_axis, or None for time and depth" * unsaid
            raise InputError(
                "an image needs pixels on two or three axes, besides channels, "
                f"not shape {shape}{hint}"
            )
        n_space = min(3, max(2, sum(kinds[axis] != "T" for axis in rest)))
        return cls(tuple(rest[:-n_space]), tuple(rest[-n_space:]), tuple(bands), guessed)

    @property
    def axes(self) -> str:
        """Those of the labels."""
        return "T" * bool(self.time) + "ZYX"[-len(self.space) :]

    def arranged_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        time, bands = (math.prod(shape[axis] for axis in own) for own in (self.time, self.bands))
        return (time,) * bool(self.time) + tuple(shape[axis] for axis in self.space) + (bands,)

    def arranged(self, array: Any) -> Any:
        """Bring a NumPy or Dask array to the labels' axes, with one of bands after them."""
        ordered = np.transpose(array, self.time + self.space + self.bands)
        if len(self.time) > 1 or len(self.bands) > 1:
            return ordered.reshape(self.arranged_shape(array.shape))
        return ordered if self.bands else ordered[..., None]

    def index_of(self, box: Sequence[slice]) -> tuple[slice, ...]:
        """The part of the array that a box of the labels covers. No axes may be merged."""
        sides = dict(zip(self.time + self.space, box, strict=True))
        return tuple(sides.get(axis, slice(None)) for axis in range(len(sides) + len(self.bands)))
