"""Zarr arrays, which are folders of chunks, and OME-Zarr images."""

import base64
import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from fcmseg.io.axes import AxisLayout, letters_for
from fcmseg.io.formats.handler import Handler
from fcmseg.io.geometry import Geometry
from fcmseg.io.layer import Layer
from fcmseg.io.raster import Box, Raster, Request, StoredRaster, check_size, decoding
from fcmseg.lengths import Length

_UNITS = {
    **{"angstrom": "Å", "nanometer": "nm", "micrometer": "µm", "millimeter": "mm", "meter": "m"},
    **{"centimeter": "cm", "millisecond": "ms", "second": "s", "minute": "min", "hour": "h"},
}
_OME_UNITS = {short: long for long, short in _UNITS.items()} | {"um": "micrometer", "sec": "second"}


class Zarr(Handler):
    def read(self, path: Path, request: Request) -> Raster:
        image = _Opened.at(path, request)
        *shape, bands = image.layout.arranged_shape(image.array.shape)
        check_size(path, tuple(shape), bands, request.max_pixels)
        return image.raster(image.array[...])

    def is_large(self, path: Path) -> bool:
        return True

    def open_large(self, path: Path, request: Request) -> StoredRaster:
        image = _Opened.at(path, request)
        *shape, bands = image.layout.arranged_shape(image.array.shape)
        *piece, _ = image.layout.arranged_shape(image.array.chunks)
        read = functools.partial(_read_box, image)
        return StoredRaster(read, tuple(shape), tuple(piece), bands, image.geometry, str(path))

    def can_hold(self, layer: Layer) -> bool:
        return True

    def write(self, path: Path, layer: Layer) -> None:
        values, geometry = layer.values(), layer.geometry
        names = list(geometry.axes.lower() + "c" * bool(layer.bands))
        target = zarr.create_array(
            path,
            shape=values.shape,
            dtype=values.dtype,
            chunks="auto" if layer.in_memory else values.chunksize,
            dimension_names=names,
            attributes=_attributes(layer, names),
        )
        if layer.in_memory:
            target[...] = values
        else:
            values.rechunk(values.chunksize).store(target, lock=False)  # no two share a chunk


@dataclass(frozen=True, eq=False)
class _Opened:
    path: Path
    array: Any
    layout: AxisLayout
    geometry: Geometry
    nodata: tuple[float, ...]

    @classmethod
    def at(cls, path: Path, request: Request) -> "_Opened":
        array, axes = _array_and_axes(path.absolute())
        # xarray's own key, from before Zarr had one.
        names = array.attrs.get("_ARRAY_DIMENSIONS") or getattr(
            array.metadata, "dimension_names", None
        )
        names = [axis["name"] for axis in axes] or names or ()
        letters = letters_for(names, request.channel_axis)
        layout = AxisLayout.of(array.shape, request.channel_axis, letters)
        if len(layout.time) > 1:
            raise ValueError("its axis of channels must be that of channel_axis")
        spacing = {
            letter: Length(axes[i]["scale"], _UNITS.get(axes[i]["unit"], axes[i]["unit"]))
            for letter, i in zip(layout.axes, layout.time + layout.space, strict=True)
            if axes and axes[i].get("unit")
        }
        geometry = Geometry(layout.axes, spacing, convention="OME" if "X" in spacing else None)
        return cls(path, array, layout, geometry, _nodata(array))

    def raster(self, values: Any) -> Raster:
        raster = Raster.of(values, self.layout, name=str(self.path))
        scale, offset = (self.array.attrs.get(key) for key in ("scale_factor", "add_offset"))
        if scale is None and offset is None:
            return replace(raster, geometry=self.geometry, nodata=self.nodata)
        # Packed by xarray
        masked = np.isin(raster.values, self.nodata) if self.nodata else None
        values = raster.values * float(scale or 1) + float(offset or 0)
        return replace(raster, geometry=self.geometry, values=values, masked=masked)


def _read_box(image: _Opened, box: Box) -> Raster:
    with decoding(image.path):
        return image.raster(image.array[image.layout.index_of(box)])


def _array_and_axes(path: Path) -> tuple[Any, list[dict[str, Any]]]:
    """Of an OME-Zarr image, the finest level. Each of its axes has a name, scale and unit."""
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        if "axes" in node.attrs.get("fcmseg", {}):  # type: ignore[operator]
            return node, node.attrs["fcmseg"]["axes"]  # type: ignore
        in_group = any((path.parent / name).is_file() for name in ("zarr.json", ".zgroup"))
        pyramid = _pyramid(zarr.open(path.parent, mode="r")) if in_group else {}
        levels = [level for level in pyramid.get("datasets", ()) if level["path"] == path.name]
        return node, _axes(pyramid, levels[0]) if levels else []
    if not _pyramid(node) and list(node.group_keys()) in (["0"], ["0", "OME"], ["OME", "0"]):
        return _array_and_axes(path / "0")  # the only image, as bioformats2raw writes it
    if not (pyramid := _pyramid(node)):
        raise ValueError(f"it is a group; name one of its arrays ({', '.join(sorted(node))})")
    return node[pyramid["datasets"][0]["path"]], _axes(pyramid, pyramid["datasets"][0])


def _pyramid(group: Any) -> dict[str, Any]:
    return (group.attrs.get("ome", group.attrs).get("multiscales") or [{}])[0]


def _axes(pyramid: dict[str, Any], level: dict[str, Any]) -> list[dict[str, Any]]:
    axes = pyramid.get("axes", "tczyx")  # which the first versions always had
    scales = np.ones(len(axes))
    for holder in (level, pyramid):
        for step in holder.get("coordinateTransformations", ()):
            scales *= step.get("scale", 1)
    return [
        ({"name": axis} if isinstance(axis, str) else axis) | {"scale": scale}
        for axis, scale in zip(axes, scales.tolist(), strict=True)
    ]


def _nodata(array: Any) -> tuple[float, ...]:
    """As xarray has it. To Zarr itself, the fill value is only what an unwritten chunk holds."""
    by_xarray = "_ARRAY_DIMENSIONS" in array.attrs
    value = array.fill_value if by_xarray else array.attrs.get("_FillValue")
    if isinstance(value, str):  # a float's bytes
        value = np.frombuffer(base64.b64decode(value), "<f8")[0]
    return () if value is None else (float(value),)


def _attributes(layer: Layer, names: list[str]) -> dict[str, Any]:
    """Each axis's step and unit, as OME-Zarr words them; the classes, and the place on a map."""
    axes: list[dict[str, Any]] = [{"name": name} for name in names]
    for axis in axes:
        if length := layer.geometry.spacing.get(axis["name"].upper()):
            axis |= {"scale": length.value, "unit": _OME_UNITS.get(length.unit, length.unit)}
    place = {"crs": layer.geometry.crs, "affine": layer.geometry.affine}
    return {"fcmseg": {"axes": axes, "classes": layer.classes} | (place if place["affine"] else {})}
