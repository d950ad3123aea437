"""The table of file formats. A format's module, and its library, are imported on first use."""

import functools
import pkgutil
from pathlib import Path
from typing import Any, NamedTuple

from fcmseg.errors import FileError, InputError
from fcmseg.io import writing
from fcmseg.io.formats.handler import Handler
from fcmseg.io.layer import Layer
from fcmseg.io.raster import Raster, StoredRaster, decoding

HEAD_BYTES = 16  # of a file, enough for any signature


class Format(NamedTuple):
    handler_class: str
    suffixes: tuple[str, ...]  # by which a folder's files are found; the first is written
    signatures: tuple[bytes, ...] = ()  # how its files begin. Without any, the suffix tells
    markers: tuple[str, ...] = ()  # for a format that is a folder: a file that it holds
    by_blocks: bool = False  # it can read a large file so
    writes: bool = False
    own_masks: bool = False  # a batch writes its masks in this format, and not as PNG or TIFF

    def handler(self) -> Handler:
        return _resolved(self.handler_class)()


PNG = Format("png:Png", (".png", ".apng"), (b"\x89PNG",), writes=True)
TIFF = Format(
    "tiff:Tiff",
    (".tif", ".tiff", ".btf", ".svs"),
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    by_blocks=True,
    writes=True,
)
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
        *(".heif", ".jp2", ".j2k", ".ppm", ".pgm", ".pbm", ".pnm", ".tga"),
    ),
)
FORMATS = (PNG, TIFF, ZARR, VIDEO, PHOTO)

_READABLE = tuple(suffix for row in FORMATS if not row.markers for suffix in row.suffixes)
WRITTEN_SUFFIXES = tuple(row.suffixes[0] for row in FORMATS if row.writes)


@functools.cache
def _resolved(handler_class: str) -> type[Handler]:
    return pkgutil.resolve_name(f"{__name__}.{handler_class}")


def has_readable_name(path: Path) -> bool:
    return path.name.lower().endswith(_READABLE)


def is_video(path: Path) -> bool:
    return path.name.lower().endswith(VIDEO.suffixes)


def folder_format(path: Path) -> Format | None:
    """The format of a folder that is one image."""
    return next((row for row in FORMATS if any((path / n).is_file() for n in row.markers)), None)


def format_of(path: Path) -> Format:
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
    name = path.name.lower()
    by_content = (row for row in FORMATS if head.startswith(row.signatures))
    by_name = (row for row in FORMATS if not row.signatures and name.endswith(row.suffixes))
    return next(by_content, None) or next(by_name, PHOTO)


def named_format(path: Path) -> Format:
    """By a file's name, where that tells. It is quicker, but not to be trusted for reading."""
    name = path.name.lower()
    return next((row for row in FORMATS if name.endswith(row.suffixes)), None) or format_of(path)


def read(path: Path, max_pixels: int, channel_axis: Any = "auto") -> Raster:
    handler = format_of(path).handler()
    with decoding(path):
        return handler.read(path, max_pixels, channel_axis)


def is_large(path: Path) -> bool:
    if not named_format(path).by_blocks:
        return False
    handler = format_of(path).handler()
    with decoding(path):
        return handler.is_large(path)


def open_large(path: Path, channel_axis: Any) -> StoredRaster:
    handler = format_of(path).handler()
    with decoding(path):
        return handler.open_large(path, channel_axis)


def format_for(layer: Layer, source: Format | None) -> Format:
    """The format in which a batch saves a layer of an image that came in `source`."""
    rows = (source, PNG, TIFF) if source and source.own_masks else (PNG, TIFF)
    return next(row for row in rows if row.handler().keeps(layer))


def write(path: Path, layer: Layer) -> None:
    """Save a layer in the format that the name asks for."""
    name, writers = path.name.lower(), [row for row in FORMATS if row.writes]
    row = next((row for row in writers if name.endswith(row.suffixes)), None)
    if row is None or not row.handler().can_hold(layer):
        able = " or ".join(row.suffixes[0] for row in writers if row.handler().can_hold(layer))
        raise InputError(f"cannot save {path}: these labels are saved as {able}")
    if row.markers and path.exists():
        raise FileExistsError(f"{path} exists; a folder is never written over")
    with writing.replacing(path) as partial:
        row.handler().write(partial, layer)
