"""What a batch found, and its table."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fcmseg.api.models import Model
from fcmseg.batch.records import ImageRecord, Legend
from fcmseg.io.text import for_a_cell

COLUMNS = (
    *("file", "frame", "time", "class", "name", "center", "color", "pixels", "share"),
    *("area", "unit", "misfit", "exposure", "flag", "error"),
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
    def title(self) -> str:
        return self.file if self.frame is None else f"{self.file}, frame {self.frame}"


@dataclass(frozen=True, eq=False)
class Failed(Entry):
    cause: str


@dataclass(frozen=True, eq=False)
class Finished(Entry):
    record: ImageRecord
    legend: Legend

    @property
    def is_misfit(self) -> bool:
        return self.record.misfit > MISFIT or not 1 / EXPOSURE < self.record.exposure < EXPOSURE

    @property
    def shares(self) -> list[float]:
        return shares_of([sum(column) for column in zip(*self.record.areas, strict=True)])

    def rows(self, pixel_size: tuple[float, float, str] | None) -> Iterator[dict[str, Any]]:
        record, legend, size = self.record, self.legend, pixel_size or self.record.pixel_size
        shared = {
            "time": record.time and round(record.time, 6),
            "unit": size and size[2] and f"{size[2]}²",
            "misfit": round(record.misfit, 3),
            "exposure": round(record.exposure, 3),
            "flag": "misfit" if self.is_misfit else None,
        }
        for index, areas in enumerate(record.areas):
            for i, share in enumerate(shares_of(areas)):
                yield shared | {
                    "frame": index if len(record.areas) > 1 else self.frame,
                    "class": i,
                    "name": legend.names and legend.names[i],
                    "center": legend.centers[i],
                    "color": legend.centers[i] and legend.colors[i],
                    "pixels": areas[i],
                    "share": round(share, 9),
                    "area": size and float(f"{areas[i] * size[0] * size[1]:.10g}"),
                }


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
    pixel_size: tuple[float, float, str] | None = None

    @property
    def finished(self) -> list[Finished]:
        return [entry for entry in self.entries if isinstance(entry, Finished)]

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
        shared, own = (
            math.sqrt(sum(x * x for x in side) / len(probes)) for side in zip(*probes, strict=True)
        )
        return shared > UNLIKE * own and shared - own > VISIBLE

    def rows(self) -> Iterator[dict[str, Any]]:
        """The rows of summary.csv."""
        for entry in self.entries:
            row = dict.fromkeys(COLUMNS) | {"file": entry.file, "frame": entry.frame}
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
    writer.writerow(COLUMNS)
    writer.writerows([_cell(value) for value in row.values()] for row in batch.rows())
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = value[0] if len(value) == 1 else " ".join(f"{x:g}" for x in value)
    return for_a_cell(value) if isinstance(value, str) else value
