"""The outputs of a whole sequence: a video, a stack in time, or the other images of one folder."""

import functools
import hashlib
import itertools
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fcmseg import palettes, pictures
from fcmseg.batch import parts
from fcmseg.batch.failures import attempted
from fcmseg.batch.image_task import ImageTask
from fcmseg.batch.inputs import Input
from fcmseg.batch.records import SEQUENCE_KEYS, SequenceRecord, Stamped
from fcmseg.batch.runner import Run
from fcmseg.batch.summary import Entry, Failed, Finished
from fcmseg.errors import InputError
from fcmseg.io import formats, writing
from fcmseg.io.formats import video
from fcmseg.io.image import Pixels
from fcmseg.io.layer import Layer
from fcmseg.io.opening import open_image
from fcmseg.io.raster import size_text
from fcmseg.kernels.views import Array
from fcmseg.output_names import SEQUENCE

KINDS = "presence", "video"
USUAL_FPS = 10  # of frames that state no time


class Frames(NamedTuple):
    stem: str  # of its outputs
    entries: list[Finished]


def sequences_in(entries: list[Finished]) -> list[Frames]:
    found: dict[str, list[Finished]] = {}
    for entry in entries:
        is_own = entry.frame is not None or entry.is_stack
        stem = entry.file if is_own else _of_folder(entry)
        found.setdefault(stem, []).append(entry)
    return list(itertools.starmap(Frames, found.items()))


def _of_folder(entry: Entry) -> str:
    return posixpath.join(posixpath.dirname(entry.file), SEQUENCE)


def timed(entries: list[Finished | Failed], fps: float | None) -> list[Finished | Failed]:
    """Give frames their times. A file that failed keeps its place among those of its folder."""
    places: dict[str, Iterator[int]] = {}

    def with_time(entry: Finished | Failed) -> Finished | Failed:
        is_stack = isinstance(entry, Finished) and entry.is_stack
        first = 0 if is_stack else entry.frame
        if first is None:
            first = next(places.setdefault(posixpath.dirname(entry.file), itertools.count()))
        return replace(entry, clock=(first, fps)) if fps and isinstance(entry, Finished) else entry

    return list(map(with_time, entries))


@dataclass
class Joining:
    """The stage that makes them, from the labels that the images have left."""

    run: Run
    task: ImageTask

    def __post_init__(self) -> None:
        self._sources: dict[str, Input] = {source.name: source for source in self.run.sources}

    def do(self, every: list[Finished | Failed]) -> tuple[list[str], list[Failed]]:
        """Return the files, and those that could not be made."""
        journal, files, failed = self.run.journal, list[str](), list[Failed]()
        entries = [entry for entry in every if isinstance(entry, Finished)]
        wanted = list(itertools.product(sequences_in(entries), self.task.kinds_of_sequences))
        for done, (sequence, kind) in enumerate(wanted):
            self.run.progress("Joining the frames", done, len(wanted))
            key = f"{SEQUENCE_KEYS}{sequence.stem}.{kind}"
            if failure := attempted(self._make, key, sequence, kind):
                failed.append(Failed(f"{sequence.stem}.{kind}", None, failure.cause))
                journal.commit(key)
            files += journal.files_of(key)
        self._remove_stale(sequences_in(entries), [e for e in every if isinstance(e, Failed)])
        return files, failed

    def _remove_stale(self, sequences: list[Frames], failures: list[Failed]) -> None:
        """They would pass for this run's: those of frames that have changed, or have no masks."""
        journal = self.run.journal
        signatures = {sequence.stem: self._signature(sequence) for sequence in sequences}
        lost = [entry for entry in failures if not journal.get(entry.key, Stamped)]
        stems = {*signatures, *(entry.file for entry in lost), *map(_of_folder, lost)}
        for stem, kind in itertools.product(sorted(stems), KINDS):
            record = journal.get(key := f"{SEQUENCE_KEYS}{stem}.{kind}", SequenceRecord)
            if record and record.of != signatures.get(stem):
                journal.commit(key)

    def _make(self, key: str, sequence: Frames, kind: str) -> None:
        journal, record = self.run.journal, SequenceRecord(self._signature(sequence))
        if journal.get(key, SequenceRecord) == record and journal.holds(journal.files_of(key)):
            return
        path, suffix = {"presence": self._presence, "video": self._video}[kind](sequence)
        journal.commit(key, record, {f"{sequence.stem}.{kind}{suffix}": path})

    def _signature(self, sequence: Frames) -> str:
        digest = hashlib.sha256()
        for entry in sequence.entries:
            digest.update(
                ascii((entry.key, entry.version, entry.clock, entry.legend.names)).encode()
            )
        return digest.hexdigest()[:20]

    def _labels(self, sequence: Frames) -> Iterator[Array]:
        """Those of each entry, which must all be of one size."""
        shape = None
        for entry in sequence.entries:
            labels = parts.labels_in(
                self.run.journal.folder / parts.name_of(entry.key, parts.LABELS)
            )
            if labels.shape != (shape := shape or labels.shape):
                raise InputError(
                    f"frames must be of one size, but {entry.title} is {size_text(labels.shape)}, "
                    f"and {sequence.entries[0].title} is {size_text(shape)}"
                )
            yield labels

    def _images(self, sequence: Frames) -> Iterator[Pixels]:
        options = replace(self.task.opening, mask=None, roi=None)
        first, frames = self._sources[sequence.entries[0].file], {e.frame for e in sequence.entries}
        sources: Iterator[object] = (self._sources[entry.file].source for entry in sequence.entries)
        if first.is_video:
            read = video.read_frames(first.path, options.every, options.max_pixels)
            sources = itertools.islice(
                (frame for frame in read if frame.index in frames), len(frames)
            )
        return (open_image(source, options).whole("a sequence") for source in sources)

    def _presence(self, sequence: Frames) -> tuple[Path, str]:
        first, entries = next(self._images(sequence)), sequence.entries
        is_stack = entries[0].is_stack
        shape, count = first.shape[is_stack:], max(len(entry.legend.colors) for entry in entries)
        sums = np.zeros((count, *shape), np.uint32)
        for labels in self._labels(sequence):
            for frame, (number, own) in itertools.product(
                labels.reshape(-1, *shape), enumerate(sums)
            ):
                own += frame == number
        total, names = sums.sum(axis=0), entries[0].legend.names
        shares = np.moveaxis(np.divide(sums, np.maximum(total, 1), dtype=np.float32), 0, -1)
        layer = Layer(
            lambda: shares, replace(first.geometry, axes=first.geometry.axes[is_stack:]), True,
            lambda: None if total.all() else total > 0, "floats",
            classes=names or tuple(f"class {i}" for i in range(count)),
        )  # fmt: skip
        row = formats.TIFF if is_stack else formats.format_for(layer, None)
        row.handler().write(path := self._scratch(row.suffixes[0]), layer)
        return path, row.suffixes[0]

    def _video(self, sequence: Frames) -> tuple[Path, str]:
        video.write(path := self._scratch(".mp4"), self._drawn(sequence), _rate(sequence.entries))
        return path, ".mp4"

    def _drawn(self, sequence: Frames) -> Iterator[Array]:
        colors = self.task.wanted.palette
        palette = palettes.full_palette(colors) if colors else palettes.distinct_palette()
        for entry, labels, image in zip(
            sequence.entries, self._labels(sequence), self._images(sequence), strict=True
        ):
            draw = functools.partial(pictures.overlay, labels, pictures.display(image), palette)
            drawn = draw(
                entry.record.chosen or [],
                self.task.wanted.opacity,
                pictures.line_width(labels.shape),
            )
            yield from drawn.reshape(-1, *drawn.shape[-3:])

    def _scratch(self, suffix: str) -> Path:
        return self.run.journal.scratch / writing.partial_name(Path(f"sequence{suffix}"))


def _rate(entries: list[Finished]) -> float:
    times = [entry.time_at(i) for entry in entries for i in range(len(entry.record.areas))]
    first, last = times[0], times[-1]
    return (
        (len(times) - 1) / (last - first)
        if last and first is not None and last > first
        else USUAL_FPS
    )
