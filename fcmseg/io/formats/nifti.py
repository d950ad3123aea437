"""NIfTI, through nibabel. The axes of space keep nibabel's order, and time comes before them."""

import gzip
import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib import recfunctions

from fcmseg.io.axes import AxisLayout
from fcmseg.io.formats.handler import Handler
from fcmseg.io.geometry import Geometry, ScanPlace
from fcmseg.io.layer import Layer
from fcmseg.io.raster import Array, Raster, Request, check_size
from fcmseg.lengths import Length

_LETTERS = "ZYXTCCC"  # what the standard says of the seven axes
# Viewers take a length with no unit for millimetres.
_UNITS = {"unknown": "mm", "mm": "mm", "meter": "m", "micron": "µm"}
_RGB = np.dtype([(name, "u1") for name in "RGB"])
_GZIP = b"\x1f\x8b"
_LONGEST_HEADER = 540
# The keys of a header that say where its voxels lie. The others may name the patient.
_PLACE = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)


class Nifti(Handler):
    def read(self, path: Path, request: Request) -> Raster:
        with path.open("rb") as stored:
            is_packed = stored.peek(2).startswith(_GZIP)
            file: Any = gzip.GzipFile(fileobj=stored) if is_packed else stored
            kind = _class_for(file.read(_LONGEST_HEADER))
            file.seek(0)
            scan = kind.from_file_map(kind.make_file_map({"image": file}), mmap=False)
            raster = raster_of(scan, request, str(path))
            while is_packed and file.read(1 << 20):  # the checksum comes last
                pass
        return raster

    def can_hold(self, layer: Layer) -> bool:
        return layer.in_memory

    def write(self, path: Path, layer: Layer) -> None:
        path.write_bytes(self.encode(layer, path.name))

    def encode(self, layer: Layer, suffix: str) -> bytes:
        data = _image(layer).to_bytes()
        return gzip.compress(data, 1, mtime=0) if suffix.lower().endswith(".gz") else data


def raster_of(scan: Any, request: Request, name: str) -> Raster:
    """Of an image of nibabel, in any of its formats."""
    if not isinstance(scan, nibabel.Nifti1Image) or scan.affine is None:
        scan = nibabel.Nifti1Image(scan.dataobj, np.eye(4) if scan.affine is None else scan.affine)
    shape = _without_trailing_ones(scan.shape)
    letters = "YX" if len(shape) == 2 else _LETTERS[: len(shape)]
    if len(shape) > 4 and shape[3] == 1:  # a vector at each voxel, and no time
        shape, letters = shape[:3] + shape[4:], letters.replace("T", "")
    if colors := scan.get_data_dtype().names:
        shape, letters = (*shape, len(colors)), letters + "C"
    layout = AxisLayout.of(shape, request.channel_axis, letters)
    *size, bands = layout.arranged_shape(shape)
    check_size(name, tuple(size), bands, request.max_pixels)
    values = np.asanyarray(scan.dataobj)
    values = recfunctions.structured_to_unstructured(values) if colors else values
    raster = Raster.of(values.reshape(shape), layout, name=name)
    if layout.space != tuple(range(len(layout.space))):  # channel_axis took one of space
        return raster
    geometry = _geometry(scan, layout.axes)
    return replace(raster, geometry=geometry, may_end_in_alpha=len(colors or ()) == 4)


def _class_for(head: bytes) -> Any:
    for kind in (nibabel.Nifti1Image, nibabel.Nifti2Image):
        if kind.header_class.may_contain_header(head):
            return kind
    raise ValueError("it is damaged, or not NIfTI")


def _without_trailing_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    while len(shape) > 2 and shape[-1] == 1:
        shape = shape[:-1]
    return shape


def _geometry(scan: Any, axes: str) -> Geometry:
    header = scan.header
    of_space, of_time = header.get_xyzt_units()
    sides = nibabel.affines.voxel_sizes(scan.affine)
    spacing = {
        axis: Length(float(f"{side:.7g}"), _UNITS[of_space])  # the header's are float32
        for axis, side in zip(axes.lstrip("T"), sides, strict=False)
        if side > 0
    }
    if "T" in axes and header.get_zooms()[3] > 0:
        spacing["T"] = Length(float(header.get_zooms()[3]), of_time.replace("unknown", "sec"))
    in_mm = scan.affine * np.array([*[Length(1, _UNITS[of_space]).value_in("mm")] * 3, 1])[:, None]
    place = ScanPlace(tuple(map(tuple, in_mm.tolist())), header.binaryblock)
    return Geometry(axes, spacing, scan=place, convention="ImageJ")


def _image(layer: Layer) -> Any:
    geometry, values = layer.geometry, _in_file_order(layer)
    if geometry.scan and geometry.scan.header and not geometry.given:
        kind = _class_for(geometry.scan.header)
        theirs = kind.header_class.from_fileobj(io.BytesIO(geometry.scan.header), check=False)
        # The scan's own shape, with its trailing ones, if that has as many voxels.
        if values.size == np.prod(theirs.get_data_shape()) and layer.bands != "floats":
            values = values.reshape(theirs.get_data_shape())
        image = kind(values, theirs.get_best_affine())
        for key in _PLACE:
            image.header[key] = theirs[key]
    else:
        image = nibabel.Nifti1Image(values, _affine(geometry))
        image.header.set_xyzt_units("mm" if _millimetres(geometry, "X") else None)
    if layer.nodata is not None:
        image.header.set_intent("label")
        image.header["cal_max"] = max(1, len(layer.classes) - 1)  # so that 255 sets no scale
    return image


def _in_file_order(layer: Layer) -> Array:
    """Three axes of space, then time, then classes."""
    values, axes = layer.values(), layer.geometry.axes
    if layer.bands == "rgb":
        values = np.ascontiguousarray(values).view(_RGB)[..., 0]
    n_space = len(axes.lstrip("T"))
    if "T" in axes:
        values = np.moveaxis(values, 0, n_space)
    return np.expand_dims(values, 2) if n_space == 2 and values.ndim > 2 else values


def _millimetres(geometry: Geometry, axis: str) -> float | None:
    length = geometry.spacing.get(axis)
    return length and length.value_in("mm")


def _affine(geometry: Geometry) -> Array:
    """The scan's directions, or else the array's, with the geometry's spacing."""
    affine = np.array(geometry.scan.affine) if geometry.scan else np.eye(4)
    for column, axis in zip(affine.T, geometry.axes.lstrip("T"), strict=False):
        if side := _millimetres(geometry, axis):
            column *= side / np.linalg.norm(column)
    return affine
