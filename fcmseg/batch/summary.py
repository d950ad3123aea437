"""What a batch found, and its table."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.api.models import Model
from fcmseg.batch import naming
from fcmseg.batch.records import ImageRecord, Legend, key_of
from fcmseg.io.text import for_a_cell
from fcmseg.lengths import Length

COLUMNS = (
    *("file", "frame", "time", "class", "name", "center", "color", "pixels", "share"),
    "regions",
    *("area", "volume", "unit", "misfit", "exposure", "flag", "error"),
)
MISFIT = 1.5  # above this, an image is flagged
EXPOSURE = 1.18  # and so is one that is this many times brighter or darker
UNLIKE = 1.3  # shared classes that leave this much more distance than each image's own,
VISIBLE = 0.04  # and by this share of black to white, do not suit the images


@dataclass(frozen=True, eq=False)
class Entry:
    """One image, or one frame of a video."""

    file: str
    frame: int | None

    @property
    def key(self) -> str:
        return key_of(self.file, self.frame)

    @property
    def title(self) -> str:
        return self.file if self.frame is None else f"{self.file}, frame {self.frame}"


@dataclass(frozen=True, eq=False)
class Failed(Entry):
    cause: str


@dataclass(frozen=True, eq=False)
class Finished(Entry):
    record: ImageRecord
    legend: Legend
    files: Sequence[str] = ()  # its outputs
    misnamed: Sequence[int] = ()  # the classes that are unlike those of their name elsewhere
    clock: tuple[int, float] | None = None  # with `fps`: its first frame's number, and that rate

    @property
    def is_stack(self) -> bool:
        return len(self.record.areas) > 1

    @property
    def version(self) -> str:
        """Changes with its content, options or classes."""
        return f"{self.record.signature[:6]}{self.record.stamp.content[1]:x}"

    def time_at(self, index: int) -> float | None:
        """In seconds, of one of its own frames."""
        time = (self.clock[0] + index) / self.clock[1] if self.clock else self.record.time
        return time and round(time, 9 if self.clock else 6)

    @property
    def exposure_side(self) -> int:
        """-1 if it is too dark, 1 if too bright, and else 0."""
        return (self.record.exposure >= EXPOSURE) - (self.record.exposure <= 1 / EXPOSURE)

    @property
    def is_misfit(self) -> bool:
        return bool(self.record.misfit > MISFIT or self.exposure_side or self.misnamed)

    @property
    def shares(self) -> list[float]:
        return shares_of([sum(column) for column in zip(*self.record.areas, strict=True)])

    def name_of(self, number: int) -> str | None:
        names = self.legend.names
        return names[number] if names and number not in self.misnamed else None

    def rows(self, pixel_size: Length | None) -> Iterator[dict[str, Any]]:
        record, legend = self.record, self.legend
        column, sizes, unit = _sizes(record, pixel_size)
        shared = {
            "unit": unit,
            "misfit": round(record.misfit, 3),
            "exposure": round(record.exposure, 3),
            "flag": "misnamed" if self.misnamed else "misfit" if self.is_misfit else None,
        }
        for index, areas in enumerate(record.areas):
            for i, share in enumerate(shares_of(areas)):
                yield (
                    shared
                    | {
                        "frame": index if self.is_stack else self.frame,
                        "time": self.time_at(index),
                        "class": i,
                        "name": self.name_of(i),
                        "center": legend.centers[i],
                        "color": legend.centers[i] and legend.colors[i],
                        "pixels": areas[i],
                        "share": round(share, 9),
                        column: None if sizes is None else float(f"{sizes[index][i]:.10g}"),
                    }
                    | ({"regions": record.counts[index][i]} if record.counts else {})
                )


def _sizes(record: ImageRecord, given: Length | None) -> tuple[str, Any, str | None]:
    """The column for the classes' sizes in real units, those for each frame, and their unit."""
    size = (given.value, given.value, given.unit) if given else record.pixel_size
    if size is None:
        return "area", None, None
    height, width, unit = size
    areas = (
        record.ground if record.ground and not given else np.multiply(record.areas, height) * width
    )
    if record.depth is None or record.pixel_size is None:
        return "area", areas, unit and f"{unit}²"
    if (depth := Length(record.depth, record.pixel_size[2]).value_in(unit)) is None:
        return "volume", None, None
    if record.is_scan and (centimetres := Length(1, unit).value_in("cm")):
        return "volume", np.multiply(areas, depth * centimetres**3), "mL"
    return "volume", np.multiply(areas, depth), unit and f"{unit}³"


def with_misnamed(entries: list[Finished | Failed]) -> list[Finished | Failed]:
    """Compare the images that have named classes of their own."""
    named = [e for e in entries if isinstance(e, Finished) and e.record.classes and e.legend.names]
    found = dict(zip(named, naming.misnamed([entry.legend for entry in named]), strict=True))
    return [
        replace(e, misnamed=found[e]) if isinstance(e, Finished) and e in found else e
        for e in entries
    ]


def shares_of(areas: Sequence[int]) -> list[float]:
    return [area / (sum(areas) or 1) for area in areas]


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    """The outcome of `segment_folder`."""

    out: Path
    model: Model | None  # the shared classes; None with `each`
    entries: list[Finished | Failed]
    n_skipped: int  # finished by an earlier run
    notes: list[str]
    pixel_size: Length | None = None
    passed_over: list[str] = field(default_factory=list)  # files that are no inputs
    files: list[str] = field(default_factory=list)  # the outputs that are of many images

    @property
    def finished(self) -> list[Finished]:
        return [entry for entry in self.entries if isinstance(entry, Finished)]

    @property
    def shares_classes(self) -> bool:
        """Whether a class means the same in every image."""
        return self.model is not None or all(entry.legend.names for entry in self.finished)

    @property
    def n_images(self) -> int:
        """The images and video frames that have a result, from this run or an earlier one."""
        return len(self.finished)

    @property
    def failures(self) -> dict[str, str]:
        return {entry.title: entry.cause for entry in self.entries if isinstance(entry, Failed)}

    @property
    def misfits(self) -> list[str]:
        return [entry.title for entry in self.finished if entry.is_misfit]

    @property
    def too_unlike(self) -> bool:
        """Whether the images would be much better served by classes of their own."""
        probes = [entry.record.probe for entry in self.finished if entry.record.probe]
        if len(probes) < 2:
            return False
        # A few frames that are all too dark, or all too bright, are flagged. Classes of their own
        # would hide them.
        sides = [entry.exposure_side for entry in self.finished if entry.exposure_side]
        if len(set(sides)) == 1 and len(sides) <= max(1, self.n_images // 4):
            return False
        shared, own = np.sqrt(np.mean(np.square(probes), axis=0))
        return bool(shared > UNLIKE * own and shared - own > VISIBLE)

    @property
    def columns(self) -> list[str]:
        has_volumes = any(entry.record.depth for entry in self.finished)
        has_counts = any(entry.record.counts for entry in self.finished)
        absent = {"volume": not has_volumes, "regions": not has_counts}
        return [column for column in COLUMNS if not absent.get(column)]

    def rows(self) -> Iterator[dict[str, Any]]:
        """The rows of summary.csv."""
        empty = dict.fromkeys(self.columns)
        for entry in self.entries:
            row = empty | {"file": entry.file, "frame": entry.frame}
            if isinstance(entry, Failed):
                yield row | {"flag": "failed", "error": entry.cause}
            else:
                yield from (row | own for own in entry.rows(self.pixel_size))

    def __repr__(self) -> str:
        return f"<Batch in {self.out}: {self.n_images} segmented, {len(self.failures)} failed>"


def table(batch: Batch) -> bytes:
    """CSV, with the byte order mark by which Excel knows UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(batch.columns)
    writer.writerows([_cell(value) for value in row.values()] for row in batch.rows())
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = value[0] if len(value) == 1 else " ".join(f"{x:g}" for x in value)
    return for_a_cell(value) if isinstance(value, str) else value
