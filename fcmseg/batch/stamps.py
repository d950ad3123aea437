"""Tell whether a file has changed."""

import zlib
from collections.abc import Sequence
from pathlib import Path

from fcmseg.batch.inputs import Input, files_in
from fcmseg.batch.records import Checksum, Stamp


def checksum(content: bytes | Path) -> Checksum:
    """The size and CRC of some bytes, a file, or a Zarr array's folder."""
    if isinstance(content, bytes):
        return len(content), zlib.crc32(content)
    return _checksum_of(files_in(content))


def _checksum_of(files: Sequence[Path]) -> Checksum:
    size = crc = 0
    for path in files:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                size, crc = size + len(block), zlib.crc32(block, crc)
    return size, crc


def _times(files: Sequence[Path]) -> tuple[int, int, int]:
    stats = [file.stat() for file in files]
    size = sum(stat.st_size for stat in stats)
    return size, sum(stat.st_mtime_ns for stat in stats), sum(stat.st_ctime_ns for stat in stats)


def stamp_of(source: Input) -> Stamp:
    files = source.files()
    return Stamp(_times(files), _checksum_of(files), source.place)


def unchanged(source: Input, before: Stamp) -> bool:
    """By its times if they are the same, and else by its content: a copied folder is no change."""
    try:
        files = source.files()
        return _times(files) == before.times or _checksum_of(files) == before.content
    except OSError:
        return False
