"""Zarr arrays, which are folders of chunks."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from fcmseg.io.formats.handler import Handler
from fcmseg.io.geometry import Geometry
from fcmseg.io.layer import Layer
from fcmseg.io.raster import Box, ChannelLayout, Raster, StoredRaster, check_size, decoding


class Zarr(Handler):
    def read(self, path: Path, max_pixels: int, channel_axis: Any) -> Raster:
        array = _array(path)
        layout = ChannelLayout.of(array, channel_axis)
        bands = 1 if layout.axis is None else array.shape[layout.axis]
        check_size(path, _without_channels(array.shape, layout), bands, max_pixels)
        return layout.raster(array[...], name=str(path))

    def is_large(self, path: Path) -> bool:
        return True

    def open_large(self, path: Path, channel_axis: Any) -> StoredRaster:
        array = _array(path.absolute())
        layout = ChannelLayout.of(array, channel_axis)
        shape, piece = (_without_channels(sides, layout) for sides in (array.shape, array.chunks))
        read = functools.partial(_read_box, path, array, layout)
        return StoredRaster(read, shape, piece, Geometry.of_volume(len(shape)), str(path))

    def can_hold(self, layer: Layer) -> bool:
        return True

    def write(self, path: Path, layer: Layer) -> None:
        values = layer.values()
        if layer.in_memory:
            zarr.create_array(path, data=np.asarray(values))
            return
        chunks = values.chunksize
        target = zarr.create_array(path, shape=values.shape, chunks=chunks, dtype=values.dtype)
        values.rechunk(chunks).store(target, lock=False)  # no two blocks share a chunk


def _array(path: Path) -> Any:
    array = zarr.open(path, mode="r")
    if not isinstance(array, zarr.Array):
        names = ", ".join(sorted(array.keys()))
        raise ValueError(f"it is a group; name one of its arrays ({names})")
    return array


def _without_channels(sides: tuple[int, ...], layout: ChannelLayout) -> tuple[int, ...]:
    return tuple(side for axis, side in enumerate(sides) if axis != layout.axis)


def _read_box(path: Path, array: Any, layout: ChannelLayout, box: Box) -> Raster:
    if layout.axis is not None:
        box = (*box[: layout.axis], slice(None), *box[layout.axis :])
    with decoding(path):
        return layout.raster(array[box])
