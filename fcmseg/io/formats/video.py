"""Stream a video's frames, one in memory at a time."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.errors import FileError
from fcmseg.forking import imported
from fcmseg.io import formats
from fcmseg.io.formats import video_containers
from fcmseg.io.formats.handler import Handler
from fcmseg.io.raster import Array, Raster, Request, check_size, decoding

# A playlist named .mp4 would otherwise make FFmpeg open other files or addresses.
_CONTAINERS = {"format_whitelist": "mov,avi,matroska,webm"}
SLOWEST, FASTEST = 1, 120  # frames in a second, of a video that is written
_BT_601 = 6


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a video. Any call that takes an image takes it."""

    index: int
    time: float  # in seconds from the first frame
    pixels: Array
    source: str

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.pixels, dtype, copy=copy)

    @property
    def raster(self) -> Raster:
        return Raster(np.atleast_3d(self.pixels), name=f"frame {self.index} of {self.source}")


class Video(Handler):
    def read(self, path: Path, request: Request) -> Raster:
        raise FileError(f"{path} is a video, not one image; use segment_folder, or fit and frames")


def count_frames(path: Path) -> int:
    """The number of frames that the header states, or 0 if it does not."""
    with _opened(path) as (_, stream):
        return int(stream.frames)


def read_frames(path: Path, every: int, max_pixels: int) -> Iterator[Frame]:
    with _opened(path) as (container, stream):
        codec = stream.codec_context
        check_size(path, (codec.height, codec.width), 1, max_pixels)
        codec.thread_type = "AUTO"
        rate = float(stream.average_rate or stream.guessed_rate or 25)
        # AVI stores no presentation times, and FFmpeg's guesses are out of order with B-frames.
        timed = container.format.name != "avi" or not codec.has_b_frames
        index, start = 0, None
        for packet in container.demux(stream):
            if packet.is_corrupt:
                raise ValueError(f"it is cut short or damaged after frame {index}")
            for frame in packet.decode():
                if frame.is_corrupt:
                    raise ValueError(f"it is damaged at frame {index}")
                time = frame.time if timed and frame.time is not None else index / rate
                start = time if start is None else start
                if index % every == 0:
                    yield Frame(index, time - start, _upright(_pixels(frame), frame), str(path))
                index += 1
        with path.open("rb") as file:
            if not index or not video_containers.is_whole(file, container.format.name):
                raise ValueError(f"it is cut short or damaged: only {index} frames are left")


def write(path: Path, frames: Iterable[Array], rate: float) -> None:
    """H.264 in MP4, which browsers and slides play. That needs even sides, so an odd one grows."""
    av = library("saving a video")
    with path.open("wb") as file, av.open(file, "w", "mp4") as container:
        stream = None
        for rgb in frames:
            even = np.pad(rgb, [(0, len(rgb) % 2), (0, rgb.shape[1] % 2), (0, 0)], "edge")
            if stream is None:
                exact = Fraction(min(max(rate, SLOWEST), FASTEST)).limit_denominator(1001)
                stream = container.add_stream("libx264", exact, {"preset": "veryfast", "crf": "20"})
                codec = stream.codec_context
                codec.height, codec.width = even.shape[:2]
                # Without these, players take HD for BT.709, and the colours shift.
                codec.colorspace, codec.color_range = _BT_601, 1
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))
        assert stream
        container.mux(stream.encode())


def library(needed_for: str) -> Any:
    try:
        return imported("av")
    except ImportError:
        raise FileError(f"{needed_for} needs `pip install av`") from None


def _pixels(frame: Any) -> Array:
    """8-bit RGB; but deeper grey keeps its numbers, and deeper colour has 16 bits."""
    parts = frame.format.components
    if parts[0].bits <= 8:
        return frame.to_ndarray(format="rgb24")
    if len(parts) > 2:
        return frame.to_ndarray(format="rgb48le")
    depth = "f32" if parts[0].bits > 16 else parts[0].bits
    return frame.to_ndarray(format=f"gray{depth}le")


def _upright(pixels: Array, frame: Any) -> Array:
    """Obey the display matrix, which may turn and mirror."""
    if (side_data := frame.side_data.get("DISPLAYMATRIX")) is None:
        return pixels
    # A pixel at (x, y) is shown at (ax + cy, bx + dy).
    (a, b), (c, d) = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2].tolist()
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The container, and its first stream of video that is not a cover picture."""
    av = library(f"cannot read {path}: video")
    formats.recognised(path)  # names a format that is not read
    with (
        decoding(path),
        path.open("rb") as file,
        av.open(file, options=_CONTAINERS) as container,
    ):
        cover = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & cover]
        if not streams:
            raise ValueError("it holds no video")
        yield container, streams[0]
