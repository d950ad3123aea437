"""What every writer takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from fcmseg.io.geometry import Geometry
from fcmseg.io.raster import Array


@dataclass(frozen=True, eq=False)
class Layer:
    """Numbers for each pixel of an image, and what they mean."""

    values: Callable[[], Any]  # makes a NumPy array or, if `in_memory` is false, a lazy one
    geometry: Geometry
    in_memory: bool
    # Makes an array that is False at the pixels that were left out; None if there are none
    used: Callable[[], Any]
    bands: Literal["rgb", "floats"] | None = None  # on a last axis; without, values are bytes
    nodata: int | None = None  # labels have one, and need no `used`
    indexed: tuple[Array, Array] | None = None  # labels and a palette that show the same
    classes: tuple[str, ...] = ()  # the name of each label, or of each band

    @property
    def palette(self) -> Array | None:
        """The colours of the values, if those are labels."""
        return self.indexed[1] if self.indexed and not self.bands else None
