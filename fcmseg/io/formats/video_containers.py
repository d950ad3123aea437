"""Tell a video that is cut or has a hole, by following its container's chain of lengths.

FFmpeg passes over such damage, and a header's count of frames does not tell: an edit list, or a
camera that drops frames, makes an intact file hold fewer.
"""

import os
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

_MATROSKA_PARENTS = (0x18538067, 0x1F43B675)  # a segment and a cluster
_UNKNOWN_AVI_LENGTHS = (0, 0xFFFFFFFF)  # of a file that was written to a pipe


class _Part(NamedTuple):
    header: int  # bytes
    content: int  # bytes after those; 0 if it was not known when the header was written
    is_parent: bool = False  # its content is a chain of parts too


def _mp4_box(head: bytes) -> _Part | None:
    length, header = int.from_bytes(head[:4]), 8
    if not head[4:8].replace(b" ", b"").isalnum():
        return None
    if length == 1:
        length, header = int.from_bytes(head[8:16]), 16
    return _Part(header, length - header) if length >= header else None


def _avi_chunk(head: bytes) -> _Part | None:
    name, length = head[:4], int.from_bytes(head[4:8], "little")
    if not name.replace(b" ", b"").isalnum():
        return None
    if name == b"RIFF" or (name, head[8:12]) == (b"LIST", b"movi"):
        return _Part(12, 0 if length in _UNKNOWN_AVI_LENGTHS else length - 4, True)
    return _Part(8, length + length % 2)


def _matroska_element(head: bytes) -> _Part | None:
    """Its name and its length each say their own width, by their leading zero bits."""
    name_width = 9 - head[0].bit_length()
    if name_width > 4 or len(head) <= name_width or not head[name_width]:
        return None
    width = 9 - head[name_width].bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(head[name_width : name_width + width]) & unknown
    is_parent = int.from_bytes(head[:name_width]) in _MATROSKA_PARENTS
    return _Part(name_width + width, 0 if length == unknown else length, is_parent)


_READERS: dict[str, Callable[[bytes], _Part | None]] = {
    "mov": _mp4_box,
    "avi": _avi_chunk,
    "matroska": _matroska_element,
}


def is_whole(file: BinaryIO, container: str) -> bool:
    """`container` is FFmpeg's name for it. What follows the last part, as padding, is no damage."""
    read_part, size = _READERS[container.split(",")[0]], os.fstat(file.fileno()).st_size
    place = promised = 0
    while place < size:
        file.seek(place)
        if (part := read_part(file.read(16))) is None:
            break
        end = place + part.header + part.content
        promised, place = max(promised, end), place + part.header if part.is_parent else end
    return promised <= min(place, size)
