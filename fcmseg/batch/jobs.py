"""A batch's inputs as jobs: each file or frame, the end of each video, and what cannot be read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fcmseg.batch import stamps
from fcmseg.batch.failures import FILE_ERRORS, Failure
from fcmseg.batch.inputs import Input
from fcmseg.batch.records import Stamp, key_of
from fcmseg.io import formats
from fcmseg.io.formats import video
from fcmseg.io.formats.video import Frame
from fcmseg.options import Options

PROBES = 24  # images on which to see what classes of their own would gain


@dataclass(frozen=True, eq=False)
class ImageJob:
    """A file, or one frame of a video."""

    source: Input
    probe: bool
    streamed: bool = False  # it is too large to load, and is read by blocks
    frame: Frame | None = None
    stamp: Stamp | None = None  # of a frame's video

    @property
    def key(self) -> str:
        return key_of(self.source.name, self.frame.index if self.frame else None)

    @property
    def stem(self) -> str:
        return self.source.name + (f".{self.frame.index:06}" if self.frame else "")


@dataclass(frozen=True, eq=False)
class VideoEnd:
    source: Input
    stamp: Stamp
    n_frames: int  # that were taken


@dataclass(frozen=True, eq=False)
class Unreadable:
    source: Input
    failure: Failure
    n_frames: int  # of a video, that were taken before it failed
    stamp: Stamp | None = None  # of that video


Job = ImageJob | VideoEnd | Unreadable


@dataclass
class Jobs:
    """They are made as they are taken, so that only a few frames are in memory."""

    sources: Sequence[Input]
    options: Options
    may_stream: bool
    is_done: Callable[[ImageJob], bool] = lambda frame: False

    def __post_init__(self) -> None:
        self.expected = sum(map(self._count, self.sources))

    def __iter__(self) -> Iterator[Job]:
        gap = max(1, self.expected // PROBES)
        for index, source in enumerate(self.sources):
            if source.is_video:
                yield from self._of_video(source, gap)
                continue
            try:
                is_file = isinstance(source.source, Path)
                streamed = self.may_stream and is_file and formats.is_large(source.path)
            except FILE_ERRORS as error:
                yield Unreadable(source, Failure.of(error), 0)
            else:
                yield ImageJob(source, index % gap == 0, streamed)

    def _of_video(self, source: Input, gap: int) -> Iterator[Job]:
        taken, stamp = 0, None
        try:
            stamp = stamps.stamp_of(source)
            for frame in video.read_frames(
                source.path, self.options.every, self.options.max_pixels
            ):
                job, taken = ImageJob(source, taken % gap == 0, frame=frame, stamp=stamp), taken + 1
                if not self.is_done(job):
                    yield job
        except FILE_ERRORS as error:
            yield Unreadable(source, Failure.of(error), taken, stamp)
        else:
            yield VideoEnd(source, stamp, taken)

    def _count(self, source: Input) -> int:
        if not source.is_video:
            return 1
        try:
            return 1 + -(-video.count_frames(source.path) // self.options.every)
        except FILE_ERRORS:  # its job will say why
            return 1
