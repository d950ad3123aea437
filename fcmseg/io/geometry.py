"""Where an image's pixels lie: its axes, their spacing, and its place on a map or in a scanner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fcmseg.errors import InputError
from fcmseg.forking import imported
from fcmseg.lengths import Length

Matrix = tuple[tuple[float, ...], ...]

_NOT_OF_THE_SCENE = ("", "in")  # dots per inch describe a print


class ControlPoint(NamedTuple):
    row: float
    column: float
    x: float
    y: float
    z: float


class ScanPlace(NamedTuple):
    """Where a medical scan lies in the patient."""

    affine: Matrix  # from a voxel's indices, in the labels' order, to RAS in mm
    header: bytes | None = None  # of a NIfTI file, which its masks repeat


@dataclass(frozen=True)
class Geometry:
    axes: str = "YX"  # of the labels: "YX", "ZYX" for a volume, and either after "T" for time
    spacing: Mapping[str, Length] = field(default_factory=dict)  # by axis; T's is the time step
    # Rows of a matrix from (column, row, 1) at a pixel's corner to the CRS's (x, y)
    affine: Matrix | None = None
    control_points: tuple[ControlPoint, ...] = ()  # in place of an affine
    crs: str | None = None  # as WKT
    # Where a map distorts: a pixel's area on the ground, on a grid from corner to corner
    ground_areas: Matrix | None = None
    scan: ScanPlace | None = None
    convention: str | None = None  # in which the file stated the spacing; its masks do the same
    given: bool = False  # the spacing is the user's, and not the file's
    dpi: tuple[float, float] | None = None  # of a PNG or a photo, across and down; OCR goes by it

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
        if width is None or (width.unit in _NOT_OF_THE_SCENE and not self.given):
            return None
        return (height and height.value_in(width.unit)) or width.value, width.value, width.unit

    @property
    def depth(self) -> float | None:
        """The step between a volume's slices, in the unit of `pixel_size`."""
        if not (self.is_volume and self.pixel_size and "Z" in self.spacing):
            return None
        return self.spacing["Z"].value_in(self.pixel_size[2])

    def steps(self, n_axes: int) -> tuple[float, ...]:
        """The spacing of the last axes over the finest of them; 1 where it is not known."""
        if self.pixel_size is None:
            return (1.0,) * n_axes
        height, width, _ = self.pixel_size
        sides = (self.depth or min(height, width), height, width)[-n_axes:]
        return tuple(side / min(sides) for side in sides)

    def lies_apart_from(self, other: "Geometry", shape: tuple[int, ...]) -> bool:
        """Whether both state a place for an image of this shape, and the two differ."""
        one, two = (own.scan.affine[:3] if own.scan else own.affine for own in (self, other))
        if one is None or two is None or len(one) != len(two):
            return False
        if self.crs and other.crs and self.crs != other.crs:
            crs_from = imported("rasterio").CRS.from_wkt
            if crs_from(self.crs) != crs_from(other.crs):
                return True
        sides = (*shape[-3:], 1)[:3] if self.scan else shape[:-3:-1]
        drift = np.abs(np.subtract(one, two)) @ [*sides, 1]
        return bool(drift.max() > np.abs(np.array(one)[:, :-1]).max() / 2)

    def with_pixel_size(self, lengths: Sequence[Length], name: str) -> "Geometry":
        """With one length for all axes of space, or one for each."""
        axes = self.axes.lstrip("T")
        if len(lengths) not in (1, 2, len(axes)):
            raise InputError(
                f"pixel_size has {len(lengths)} lengths, but {name} has {len(axes)} axes of space"
            )
        if len(lengths) == 1:  # a depth that the file states is seldom a pixel's side
            lengths = [lengths[0]] * (2 if self.depth else len(axes))
        spacing = {**self.spacing, **dict(zip(axes[-len(lengths) :], lengths, strict=True))}
        convention = self.convention or "ImageJ"
        return replace(self, spacing=spacing, ground_areas=None, convention=convention, given=True)
