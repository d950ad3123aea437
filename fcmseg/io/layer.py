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
    bands: Literal["rgb", "floats"] | None = None  # on a last axis; without, values are bytes
    nodata: int | None = None
    indexed: tuple[Array, Array] | None = None  # labels and a palette that show the same
