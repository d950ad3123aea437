"""DICOM, through pydicom: one file, or a series with a file for each slice."""

import collections
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut

from fcmseg.errors import FileError
from fcmseg.io.formats.handler import Handler
from fcmseg.io.geometry import Geometry, ScanPlace
from fcmseg.io.raster import Array, Raster, Request, check_size, decoding
from fcmseg.lengths import Length

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
UNEVEN = 0.05  # of the step between slices; scanners round their positions by less
SAME_DIRECTION = 0.01
SAME_PLACE = 1e-3  # mm


class _Slice(NamedTuple):
    values: Array  # (rows, columns, bands), in the scanner's units
    padding: Array | None
    position: Array | None  # of its first pixel, in mm
    directions: Array | None  # along a row, then down a column
    spacing: Array | None  # between rows, then between columns
    thickness: float | None
    number: int


class Dicom(Handler):
    def read(self, path: Path, request: Request) -> Raster:
        return self.read_series([path], request)

    def series_in(self, paths: Sequence[Path]) -> list[list[Path]]:
        series, directions, seen = collections.defaultdict(list), list[Array](), set[Any]()
        for path in paths:
            key = None
            with contextlib.suppress(OSError), decoding(path):  # reading it will say why
                header = _header(path)
                key = _series_key(header, directions)
                copy = key, header.get("SOPInstanceUID"), str(header.get("ImagePositionPatient"))
                if _is_other_than_image(header) or (key and copy in seen):
                    continue
                seen.add(copy)
            series[key or path].append(path)
        return list(series.values())

    def read_series(self, paths: Sequence[Path], request: Request) -> Raster:
        slices: list[_Slice] = []
        for path in paths:
            with decoding(path):
                if not slices:
                    _check_size(_header(path), paths, request)
                slices += _slices_in(pydicom.dcmread(path, force=True))
        name = str(paths[0]) if len(paths) == 1 else f"the series of {paths[0]}"
        grid, geometry = _arranged(slices, name)
        shape = (len(grid),) * ("T" in geometry.axes) + (len(grid[0]),) * geometry.is_volume
        slices = [one for volume in grid for one in volume]
        values = np.stack([one.values for one in slices]).reshape(shape + slices[0].values.shape)
        raster = Raster(values, None, geometry, name)
        if any(one.padding is None for one in slices):
            return raster
        padding = np.array([one.padding for one in slices])
        return replace(raster, keep=~padding.reshape(values.shape[:-1]))


def _header(path: Path) -> Any:
    # With `force`, since older scanners write no preamble.
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def _is_other_than_image(header: Any) -> bool:
    """As a report, or the index of a disc. A slice that is cut short still says that it is one."""
    kind = header.file_meta.get("MediaStorageSOPClassUID")
    return bool(kind) and "Rows" not in header and "Image" not in kind.name


def _n_frames(dataset: Any) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def _series_key(header: Any, directions: list[Array]) -> tuple[Any, ...] | None:
    """A localizer, another echo or the phase may share a series with the slices.

    `directions` are those of the slices so far, and this one's is added if it is new.
    """
    if _n_frames(header) > 1 or not header.get("ImagePositionPatient"):
        return None
    own = np.array(header.get("ImageOrientationPatient") or [0] * 6, float)
    alike = [i for i, other in enumerate(directions) if np.abs(other - own).max() < SAME_DIRECTION]
    directions.extend([] if alike else [own])
    others = ("SeriesInstanceUID", "Rows", "Columns", "EchoNumbers", "ImageType")
    return (alike or [len(directions) - 1])[0], *(str(header.get(key)) for key in others)


def _check_size(header: Any, paths: Sequence[Path], request: Request) -> None:
    if "Rows" not in header:
        raise ValueError("it is damaged, or DICOM that holds no image")
    count = len(paths) * _n_frames(header)
    shape = (count,) * (count > 1) + (header.Rows, header.Columns)
    check_size(paths[0], shape, 1, request.max_pixels)


def _slices_in(dataset: Any) -> list[_Slice]:
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    stored = dataset.pixel_array.reshape(_n_frames(dataset), dataset.Rows, dataset.Columns, -1)
    return [_slice(dataset, index, frame) for index, frame in enumerate(stored)]


def _slice(dataset: Any, index: int, stored: Array) -> _Slice:
    def holder(group: str) -> Any:
        """A file of many frames keeps its values in groups, for each frame or for all."""
        own = dataset.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1]
        shared = dataset.get("SharedFunctionalGroupsSequence", [])[:1]
        return next((item.get(group)[0] for item in (*own, *shared) if item.get(group)), dataset)

    def numbers(group: str, key: str) -> Array | None:
        value = holder(group).get(key)
        return np.array(value, float) if value else None

    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(stored[..., 0], dataset)[..., :3]
    else:
        values = apply_modality_lut(stored, holder("PixelValueTransformationSequence"))
        values = values * float(dataset.DoseGridScaling) if "DoseGridScaling" in dataset else values
        narrow = values.astype(np.float32) if values.dtype == np.float64 else values
        values = narrow if np.array_equal(narrow, values) else values
    padding = None
    if (first := dataset.get("PixelPaddingValue")) is not None:
        low, high = sorted((first, dataset.get("PixelPaddingRangeLimit", first)))
        padding = (stored[..., 0] >= low) & (stored[..., 0] <= high)
    position = numbers("PlanePositionSequence", "ImagePositionPatient")
    directions = numbers("PlaneOrientationSequence", "ImageOrientationPatient")
    if position is not None and directions is not None and "GridFrameOffsetVector" in dataset:
        offsets = np.atleast_1d(np.array(dataset.GridFrameOffsetVector, float))  # as a dose has
        position += (offsets[index] - offsets[0]) * np.cross(directions[:3], directions[3:])
    spacing_key = (
        "PixelSpacing"
        if "PixelSpacing" in holder("PixelMeasuresSequence")
        else "ImagerPixelSpacing"
    )
    thickness = numbers("PixelMeasuresSequence", "SliceThickness")
    return _Slice(
        values,
        padding,
        position,
        directions,
        numbers("PixelMeasuresSequence", spacing_key),
        None if thickness is None else float(thickness),
        int(dataset.get("InstanceNumber") or 0),
    )


def _arranged(slices: list[_Slice], name: str) -> tuple[list[list[_Slice]], Geometry]:
    """Return the slices by time and then by depth, and their geometry."""
    first, spacing = slices[0], {}
    if first.spacing is not None:
        spacing = {
            axis: Length(float(side), "mm") for axis, side in zip("YX", first.spacing, strict=True)
        }
    if first.directions is None or first.spacing is None or any(s.position is None for s in slices):
        axes = "TYX" if len(slices) > 1 else "YX"
        return [[one] for one in slices], Geometry(axes, spacing, convention="ImageJ")
    across, down = first.directions.reshape(2, 3)
    normal = np.cross(across, down)
    places = _by_depth(slices, normal, name)
    positions = np.array([place[0].position for place in places])
    axes = "T" * (len(places[0]) > 1) + "Z" * (len(places) > 1) + "YX"
    columns = [down * first.spacing[0], across * first.spacing[1]]
    if len(places) > 1:
        step = _step(positions, name)
        # Along the normal, since a tilted gantry shears the volume and does not stretch it.
        spacing["Z"] = Length(float(f"{step @ normal:.9g}"), "mm")
        columns = [step, *columns]
    else:
        columns = [*columns, normal * (first.thickness or 1.0)]
    affine = LPS_TO_RAS @ np.vstack([np.transpose([*columns, positions[0]]), [0, 0, 0, 1]])
    place = ScanPlace(tuple(map(tuple, affine.tolist())))
    geometry = Geometry(axes, spacing, scan=place, convention="ImageJ")
    return [list(volume) for volume in zip(*places, strict=True)], geometry


def _by_depth(slices: list[_Slice], normal: Array, name: str) -> list[list[_Slice]]:
    """The slices at each place, in the order in which they were taken."""
    depths = np.array([one.position for one in slices]) @ normal
    order = np.argsort(depths, kind="stable")
    groups = np.split(order, 1 + np.flatnonzero(np.diff(depths[order]) > SAME_PLACE))
    if len({len(group) for group in groups}) > 1:
        raise FileError(
            f"cannot read {name}: some places have more slices than others, "
            "so files are missing or are there twice"
        )
    return [sorted((slices[i] for i in group), key=lambda one: one.number) for group in groups]


def _step(positions: Array, name: str) -> Array:
    steps = np.diff(positions, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    if np.linalg.norm(steps - steps.mean(axis=0), axis=1).max() > UNEVEN * lengths.min():
        raise FileError(
            f"cannot read {name}: its slices are from {lengths.min():g} to {lengths.max():g} mm "
            "apart, so one may be missing; pass only slices that are evenly spaced"
        )
    return np.asarray(steps.mean(axis=0))
