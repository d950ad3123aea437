"""The table of the kinds of output that a batch can save, and how its files are named.

This module imports no kernel: `fcmseg --help` reads it.
"""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fcmseg.caching import cached_property
from fcmseg.io.formats import SUFFIXES, WRITTEN_SUFFIXES
from fcmseg.io.layer import Layer
from fcmseg.io.raster import Array
from fcmseg.lengths import Length
from fcmseg.palettes import TINT

if TYPE_CHECKING:
    from fcmseg.measure.region_table import Regions
    from fcmseg.results import Segmentation

MODEL, SUMMARY, REGIONS, REPORT = "model.json", "summary.csv", "regions.csv", "report.html"
PICTURES = "report.files"  # the folder of the report's
SEQUENCE = "sequence"  # the name of a folder's frames together


class Measuring(NamedTuple):
    classes: Any
    split: bool = False
    fill_holes: bool = False
    largest: int | None = None
    pixel_size: Length | None = None  # in place of the file's


class Wishes(NamedTuple):
    """The options of a batch that change no label."""

    binary: Any = None
    palette: list[str] | None = None
    measuring: Measuring | None = None

    @property
    def chosen(self) -> Any:
        """The classes that an overlay outlines, if not all."""
        return (
            self.binary if self.binary is not None or not self.measuring else self.measuring.classes
        )

    @property
    def opacity(self) -> float:
        """Of the tint on those. What is only measured keeps its own colours."""
        return TINT * (self.binary is not None)


@dataclass(eq=False)
class Subject:
    """What outputs are made of."""

    result: "Segmentation[Any]"
    wishes: Wishes

    def numbers_of(self, classes: Any) -> list[int]:
        model = self.result.model
        return (
            [model.class_near(classes)]
            if is_color(classes, model.names)
            else model.numbers_of(classes)
        )

    @property
    def chosen(self) -> list[int]:
        return [] if self.wishes.chosen is None else self.numbers_of(self.wishes.chosen)

    @property
    def measured(self) -> list[int]:
        wanted = self.wishes.measuring and self.wishes.measuring.classes
        return self.numbers_of("all" if wanted is None else wanted)

    @cached_property
    def regions(self) -> "Regions":
        assert self.wishes.measuring
        _, split, fill_holes, largest, size = self.wishes.measuring
        return self.result.regions(self.measured, split, fill_holes, largest).scaled_if_known(size)


class Document(NamedTuple):
    suffix: str
    data: bytes


class OutputKind(NamedTuple):
    make: Callable[[Subject], Layer | Document] | None  # None if it is of a whole sequence
    usual: bool = False  # it is saved by default
    usual_by_blocks: bool = False  # even for an image too large to load
    needs: str | None = None  # an option, or the same key of a model


def _labels(subject: Subject) -> Layer:
    return subject.result.label_layer()


def _color(subject: Subject) -> Layer:
    result, palette = subject.result, subject.wishes.palette
    indexed = result.labels, result.model.palette(palette)
    return result.layer(lambda: result.colored(palette), bands="rgb", indexed=indexed)


def _binary(subject: Subject) -> Layer:
    result, wanted = subject.result, subject.wishes.binary
    if result.model.representation.is_on_white:
        return result.layer(lambda: _mapped(result.binary(), _black_where))
    classes = None if wanted is None else subject.numbers_of(wanted)
    return result.layer(lambda: _mapped(result.binary(classes), _white_where))


def _overlay(subject: Subject) -> Layer:
    result = subject.result
    return result.layer(
        lambda: result.overlay(
            subject.wishes.palette, opacity=subject.wishes.opacity, classes=subject.chosen
        ),
        bands="rgb",
    )


def _memberships(subject: Subject) -> Layer:
    result = subject.result
    return result.layer(lambda: result.memberships, bands="floats", classes=result.class_names)


def _uncertainty(subject: Subject) -> Layer:
    return subject.result.layer(lambda: _mapped(subject.result.uncertainty, _as_grey))


def _shading(subject: Subject) -> Layer:
    def values() -> Array:
        return subject.result.for_each_pixel(lambda block: block.light()[..., None], np.float32, 1)

    return subject.result.layer(values, bands="floats")


def _evened(subject: Subject) -> Layer:
    """A picture of 8 bits stays one."""
    result, own = subject.result, subject.result.image.value_range
    if own.dtype == "uint8" and own.channels in (1, 3):
        bands = "rgb" if own.channels == 3 else None
        return result.layer(lambda: _mapped(result.evened(), _as_bytes), bands=bands)

    def values() -> Array:
        return result.for_each_pixel(lambda block: block.evened(), np.float32, own.channels)

    return result.layer(values, bands="floats")


def _polygons(subject: Subject) -> Document:
    return Document(
        ".geojson", json.dumps(subject.regions.polygons(), separators=(",", ":")).encode()
    )


OUTPUTS = {
    "labels": OutputKind(_labels, usual=True, usual_by_blocks=True),
    "color": OutputKind(_color, usual=True),
    "binary": OutputKind(_binary),
    "overlay": OutputKind(_overlay),
    "memberships": OutputKind(_memberships),
    "uncertainty": OutputKind(_uncertainty),
    "shading": OutputKind(_shading, needs="flatten"),
    "evened": OutputKind(_evened, needs="flatten"),
    "polygons": OutputKind(_polygons),
    "presence": OutputKind(None),
    "video": OutputKind(None),
}

_WRITTEN = *WRITTEN_SUFFIXES, ".geojson", ".mp4"
_ENDING = rf"\.(?P<kind>{'|'.join(OUTPUTS)})({'|'.join(map(re.escape, _WRITTEN))})$"
# As b.jpg in b.jpg.labels.png, and clip.mp4.000012 in clip.mp4.000012.color.png
_INPUT_NAME = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})(\.\d{{6,}})?$", re.IGNORECASE)


def is_output(path: Path) -> bool:
    """Whether it is named as a batch names its outputs: after an image, or a file beside it."""
    if not (found := re.search(_ENDING, path.name)) or not (stem := path.name[: found.start()]):
        return path.name == PICTURES
    if stem == SEQUENCE and not OUTPUTS[found["kind"]].make:
        return True
    return bool(_INPUT_NAME.search(stem)) or os.path.isfile(path.with_name(stem))


def kind_in(name: str) -> str | None:
    """The kind of a file that a batch wrote."""
    return found["kind"] if (found := re.search(_ENDING, name)) else None


def is_color(classes: Any, names: tuple[str, ...] | None) -> bool:
    """Whether a class is asked for by its colour. Painted classes have names that look like one."""
    return isinstance(classes, str) and classes.startswith("#") and classes not in (names or ())


def _mapped(array: Any, job: Callable[[Array], Array]) -> Any:
    return job(array) if isinstance(array, np.ndarray) else array.map_blocks(job, dtype=np.uint8)


def _white_where(mask: Array) -> Array:
    return mask * np.uint8(255)


def _black_where(mask: Array) -> Array:
    return _white_where(~mask)


def _as_bytes(values: Array) -> Array:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _as_grey(shares: Array) -> Array:
    return (shares * 255 + 0.5).astype(np.uint8)
