"""The table of file formats. A format's module, and its library, are imported on first use."""

import contextlib
import re
from pathlib import Path
from typing import NamedTuple

from fcmseg.errors import FileError, InputError
from fcmseg.forking import imported
from fcmseg.io import writing
from fcmseg.io.formats import unread
from fcmseg.io.formats.handler import Handler
from fcmseg.io.layer import Layer
from fcmseg.io.raster import Raster, Request, StoredRaster, decoding

HEAD_BYTES = 132  # of a file, enough for any signature


class Format(NamedTuple):
    handler_class: str
    suffixes: tuple[str, ...]  # by which a folder's files are found; the first is written
    signature: bytes | None = None  # a pattern for how its files begin
    markers: tuple[str, ...] = ()  # for a format that is a folder: a file that it holds
    by_blocks: bool = False  # it can read a large file so
    in_series: bool = False  # an image may be a file for each slice
    joins_files: bool = False  # it names other files, which hold its pixels
    writes: bool = False
    own_masks: bool = False  # a batch writes its masks in this format, and not as PNG or TIFF

    def handler(self) -> Handler:
        return imported(f"{__name__}.{self.handler_class}")()

    def begins(self, head: bytes) -> bool:
        return bool(self.signature and re.match(self.signature, head, re.DOTALL))


DICOM = Format("dicom:Dicom", (".dcm", ".dicom", ".ima"), rb".{128}DICM", in_series=True)
PNG = Format("png:Png", (".png", ".apng"), rb"\x89PNG", writes=True)
TIFF = Format(
    "tiff:Tiff",
    (".tif", ".tiff", ".btf", ".tf8", ".svs", ".lsm", ".stk"),
    rb"II[*+]\0|MM\0[*+]",
    by_blocks=True,
    writes=True,
)
JPEG_2000 = Format(
    "gdal:Jpeg2000", (".jp2", ".j2k"), rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", by_blocks=True
)
VRT = Format("vrt:Vrt", (".vrt",), by_blocks=True, joins_files=True)
NIFTI = Format("nifti:Nifti", (".nii.gz", ".nii"), writes=True)
ZARR = Format(
    "zarr_arrays:Zarr",
    (".zarr",),
    markers=("zarr.json", ".zarray", ".zgroup"),
    by_blocks=True,
    writes=True,
    own_masks=True,
)
VIDEO = Format("video:Video", (".mp4", ".m4v", ".avi", ".mov", ".mkv", ".webm"))
PHOTO = Format(  # Pillow tells these apart, and gets any file that no other row claims
    "photos:Photo",
    (
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".bmp", ".gif", ".webp", ".avif", ".heic"),
        *(".heif", ".ppm", ".pgm", ".pbm", ".pnm", ".tga"),
    ),
    rb"\xff\xd8\xff|GIF8[79]a|RIFF....WEBP",
)
FORMATS = (DICOM, PNG, TIFF, JPEG_2000, VRT, NIFTI, ZARR, VIDEO, PHOTO)

SUFFIXES = tuple(suffix for row in FORMATS for suffix in row.suffixes)
WRITTEN_SUFFIXES = tuple(row.suffixes[0] for row in FORMATS if row.writes)


def is_video(path: Path) -> bool:
    return path.name.lower().endswith(VIDEO.suffixes)


def folder_format(path: Path) -> Format | None:
    """The format of a folder that is one image."""
    return next((row for row in FORMATS if any((path / n).is_file() for n in row.markers)), None)


def format_by_name(path: Path) -> Format | None:
    """It is quicker than by content, but not to be trusted for reading."""
    name = path.name.lower()
    return next((row for row in FORMATS if name.endswith(row.suffixes)), None)


def recognised(path: Path) -> Format | None:
    """By a file's content, where that tells; and else by its name."""
    if is_video(path):
        return VIDEO
    try:
        with decoding(path), path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except (IsADirectoryError, PermissionError):  # which Windows raises for a folder
        if not path.is_dir():
            raise
        if row := folder_format(path):
            return row
        next(path.iterdir(), None)  # raises the reason, if it cannot be listed
        raise FileError(f"{path} is a folder, not one image; use segment_folder or fit") from None
    if not head:
        raise FileError(f"cannot read {path}: the file is empty")
    if not DICOM.begins(head) and (kind := unread.name_of(path, head)):
        raise FileError(
            f"cannot read {path}: its format is {kind}, which fcmseg does not read; "
            "export it as TIFF or PNG, or pass its pixels as an array"
        )
    by_content, by_name = (
        next((row for row in FORMATS if row.begins(head)), None),
        format_by_name(path),
    )
    return by_content or (None if by_name in (PNG, TIFF, JPEG_2000) else by_name)


def unread_name(path: Path) -> str | None:
    """The name of a file's format, if that is known and not read."""
    head = b""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(HEAD_BYTES)
    return unread.name_of(path, head)


def format_of(path: Path) -> Format:
    return recognised(path) or PHOTO


def read(path: Path, request: Request) -> Raster:
    handler = format_of(path).handler()
    with decoding(path):
        return handler.read(path, request)


def is_large(path: Path) -> bool:
    if not (format_by_name(path) or format_of(path)).by_blocks:
        return False
    handler = format_of(path).handler()
    with decoding(path):
        return handler.is_large(path)


def open_large(path: Path, request: Request) -> StoredRaster:
    handler = format_of(path).handler()
    with decoding(path):
        return handler.open_large(path, request)


def format_for(layer: Layer, source: Format | None) -> Format:
    """The format in which a batch saves a layer of an image that came in `source`."""
    if layer.geometry.scan:
        return NIFTI
    rows = (source, PNG, TIFF) if source and source.own_masks else (PNG, TIFF)
    return next(row for row in rows if row.handler().keeps(layer))


def write(path: Path, layer: Layer) -> None:
    """Save a layer in the format that the name asks for."""
    row, writers = format_by_name(path), [row for row in FORMATS if row.writes]
    if row not in writers or not row.handler().can_hold(layer):
        able = " or ".join(row.suffixes[0] for row in writers if row.handler().can_hold(layer))
        raise InputError(f"cannot save {path}: these labels are saved as {able}")
    if row.markers and path.exists():
        raise FileExistsError(f"{path} exists; a folder is never written over")
    # In full, since Dask's workers may have another working folder.
    with writing.replacing(path.absolute()) as partial:
        row.handler().write(partial, layer)
