"""Where an image's pixels lie: its axes, their spacing, and its place on a map."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

_NOT_OF_THE_SCENE = ("", "in")  # dots per inch describe a print


class Length(NamedTuple):
    value: float
    unit: str


class ControlPoint(NamedTuple):
    row: float
    column: float
    x: float
    y: float
    z: float


@dataclass(frozen=True)
class Geometry:
    axes: str = "YX"  # of the labels: "YX", "ZYX" for a volume, or "TYX" for frames in time
    spacing: Mapping[str, Length] = field(default_factory=dict)  # by axis; T's is the time step
    # Rows of a matrix from (column, row, 1) at a pixel's corner to the CRS's (x, y)
    affine: tuple[tuple[float, ...], ...] | None = None
    control_points: tuple[ControlPoint, ...] = ()  # in place of an affine
    crs: str | None = None  # as WKT
    convention: str | None = None  # in which the file stated the spacing; its masks do the same

    @classmethod
    def of_volume(cls, n_axes: int) -> "Geometry":
        return _FLAT if n_axes == 2 else cls("ZYX")

    @property
    def is_volume(self) -> bool:
        return "Z" in self.axes

    @property
    def is_on_a_map(self) -> bool:
        return bool(self.affine or self.control_points or self.crs)

    @property
    def is_bare(self) -> bool:
        """Whether a plain picture says all that there is to say."""
        return self.axes == "YX" and not self.spacing and not self.is_on_a_map

    @property
    def pixel_size(self) -> tuple[float, float, str] | None:
        """A pixel's height, width and their unit."""
        height, width = self.spacing.get("Y"), self.spacing.get("X")
        if width is None or width.unit in _NOT_OF_THE_SCENE:
            return None
        return (height or width).value, width.value, width.unit


_FLAT = Geometry()
