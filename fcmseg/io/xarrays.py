"""What an xarray object says of itself, by its dims and the CF conventions."""

from dataclasses import replace
from typing import Any

import numpy as np

from fcmseg.forking import imported
from fcmseg.io.axes import AxisLayout, letters_for
from fcmseg.io.geometry import Geometry
from fcmseg.io.raster import Raster, Request, check_size
from fcmseg.io.selection import is_dask
from fcmseg.lengths import Length

_NODATA_KEYS = ("_FillValue", "missing_value", "nodata")
UNEVEN = 0.01  # of a step, beyond the rounding of the coordinates


def is_xarray(source: Any) -> bool:
    return hasattr(source, "dims") and hasattr(source, "coords")


def raster_of(source: Any, request: Request) -> Raster:
    """Its values are a Dask array if the source's are."""
    attributes, masked = dict(source.attrs), None
    if hasattr(source, "data_vars"):  # a Dataset, whose variables are the bands
        space = set(max(source.data_vars.values(), key=lambda one: one.size).dims[-2:])
        bands = source[[name for name, one in source.data_vars.items() if space <= set(one.dims)]]
        masked = bands.map(lambda band: band.isin(_nodata(band))).to_dataarray("band").data
        source = bands.to_dataarray("band").assign_coords(_scalars_in(source))
    letters = letters_for(source.dims, request.channel_axis)
    layout = AxisLayout.of(source.shape, request.channel_axis, letters)
    if source.chunks is None:  # before its values are asked for, as they may still be in a file
        *shape, n_bands = layout.arranged_shape(source.shape)
        check_size("the image", tuple(shape), n_bands, request.max_pixels)
    array = source.data if is_dask(source.data) else source.values
    raster = Raster.of(array, layout, masked)
    return replace(
        raster,
        geometry=_geometry(source, layout, letters or "", attributes),
        nodata=_nodata(source),
    )


def _nodata(array: Any) -> tuple[float, ...]:
    stated = [array.attrs[key] for key in _NODATA_KEYS if array.attrs.get(key) is not None]
    return tuple({float(value) for values in stated for value in np.ravel(values)})


def _scalars_in(dataset: Any) -> dict[Any, Any]:
    return {name: value.variable for name, value in dataset.data_vars.items() if value.ndim == 0}


def _grid_attributes(source: Any) -> dict[str, Any]:
    """Those of the scalar coordinate that holds the CRS."""
    found = (one.attrs for one in source.coords.values() if one.ndim == 0)
    return next((attrs for attrs in found if {"crs_wkt", "spatial_ref"} & set(attrs)), {})


def _start_and_step(source: Any, axis: int) -> tuple[float, float] | None:
    """Of the first pixel's corner, if the axis has evenly spaced coordinates."""
    name = source.dims[axis]
    if name not in source.coords or source[name].dtype.kind not in "fiu" or source.shape[axis] < 2:
        return None
    places = source[name].values.astype(float)
    step = (places[-1] - places[0]) / (len(places) - 1)
    rounding = 2 * float(np.spacing(np.abs(source[name].values).max()))
    if not step or np.abs(np.diff(places) - step).max() > UNEVEN * abs(step) + rounding:
        return None
    return places[0] - step / 2, step


def _plane(places: Any) -> tuple[float, float, float]:
    """One coordinate's step for a column and for a row, and its value at the corner."""
    across, down = (float(np.diff(places, axis=axis).mean()) for axis in (1, 0))
    return across, down, float(places[0, 0]) - (across + down) / 2


def _geometry(
    source: Any, layout: AxisLayout, letters: str, attributes: dict[str, Any]
) -> Geometry:
    grid, (rows, columns) = _grid_attributes(source), layout.space[-2:]
    crs = grid.get("crs_wkt") or grid.get("spatial_ref") or attributes.get("crs")
    if not crs and str(source.dims[columns]).lower().startswith(("lon", "lat")):
        crs = "EPSG:4326"
    steps = {axis: _start_and_step(source, axis) for axis in layout.space}
    down, across = steps[rows], steps[columns]
    affine: tuple[float, ...] = ()
    if crs and down and across:
        x, y = (across[1], 0, across[0]), (0, down[1], down[0])
        affine = y + x if letters[rows : rows + 1] == "X" else x + y
    elif crs and {"xc", "yc"} <= set(source.coords):  # rioxarray's, for a rotated grid
        affine = tuple(number for name in ("xc", "yc") for number in _plane(source[name].values))
    elif crs and "GeoTransform" in grid and not {*source.dims[-2:]} & set(source.coords):
        # Only as the last resort, since it stays as it was when the array is cut.
        numbers = [float(word) for word in grid["GeoTransform"].split()]
        affine = tuple(numbers[i] for i in (1, 2, 0, 4, 5, 3))
    if affine:
        shape = source.shape[rows], source.shape[columns]
        return imported("fcmseg.io.maps").geometry_of(layout.axes, shape, affine, crs)
    spacing = {
        letter: Length(abs(step[1]), str(source[source.dims[axis]].attrs["units"]))
        for letter, (axis, step) in zip(layout.axes.lstrip("T"), steps.items(), strict=True)
        if step and "units" in source[source.dims[axis]].attrs
    }
    return Geometry(layout.axes, spacing if {"Y", "X"} <= set(spacing) else {}, convention="ImageJ")
