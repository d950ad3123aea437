"""Stream a video's frames, one in memory at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.errors import FileError
from fcmseg.io.formats.handler import Handler
from fcmseg.io.raster import Array, Raster, check_size, decoding

# A playlist named .mp4 would otherwise make FFmpeg open other files or addresses.
_CONTAINERS = {"format_whitelist": "mov,avi,matroska,webm"}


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
        return Raster(self.pixels, name=f"frame {self.index} of {self.source}")


class Video(Handler):
    def read(self, path: Path, max_pixels: int, channel_axis: Any) -> Raster:
        raise FileError(f"{path} is a video, not one image; use segment_folder, or fit and frames")


def count_frames(path: Path) -> int:
    """The number of frames that the header states, or 0 if it does not."""
    av = _pyav(path)
    with decoding(path), path.open("rb") as file, av.open(file, options=_CONTAINERS) as container:
        return int(_stream(container).frames)


def read_frames(path: Path, every: int, max_pixels: int) -> Iterator[Frame]:
    av = _pyav(path)
    with decoding(path), path.open("rb") as file, av.open(file, options=_CONTAINERS) as container:
        stream = _stream(container)
        check_size(path, (stream.height, stream.width), 1, max_pixels)
        stream.thread_type = "AUTO"
        rate = float(stream.average_rate or stream.guessed_rate or 25)
        # AVI stores no presentation times, and FFmpeg's guesses are out of order with B-frames.
        timed = container.format.name != "avi" or not stream.codec_context.has_b_frames
        index, start, stored, end = 0, None, 0, 0.0
        for packet in container.demux(stream):
            if packet.is_corrupt:
                raise ValueError(f"it is cut short or damaged after frame {index}")
            stored += packet.size > 0
            for frame in packet.decode():
                time = frame.time if timed and frame.time is not None else index / rate
                start = time if start is None else start
                end = time - start + 1 / rate
                if index % every == 0:
                    pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                    yield Frame(index, time - start, pixels, str(path))
                index += 1
        # A camera may drop frames, so a file is short only if it also ends early.
        if stream.frames:
            short = stored < stream.frames and end < (stream.frames - 0.5) / rate
        else:
            short = (
                len(container.streams) == 1
                and end < 0.9 * (container.duration or 0) / av.time_base - 0.1
            )
        if short or not index:
            raise ValueError(f"it is cut short after {index} frames")


def _stream(container: Any) -> Any:
    if not container.streams.video:
        raise ValueError("it holds no video")
    return container.streams.video[0]


def _pyav(path: Path) -> Any:
    try:
        import av
    except ImportError:
        raise FileError(f"cannot read {path}: video needs `pip install av`") from None
    return av
