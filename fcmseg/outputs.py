"""The table of the kinds of output that a batch can save.

This module imports no kernel: `fcmseg --help` reads it.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fcmseg.io.layer import Layer
from fcmseg.io.raster import Array
from fcmseg.subject import Subject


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
    result, palette = subject.result, subject.wanted.palette
    indexed = result.labels, result.model.palette(palette)
    return result.layer(lambda: result.colored(palette), bands="rgb", indexed=indexed)


def _binary(subject: Subject) -> Layer:
    result, wanted = subject.result, subject.wanted.binary
    if result.model.representation.is_on_white:
        return result.layer(lambda: _mapped(result.binary(), _black_where))
    classes = None if wanted is None else subject.numbers_of(wanted)
    return result.layer(lambda: _mapped(result.binary(classes), _white_where))


def _overlay(subject: Subject) -> Layer:
    result = subject.result
    return result.layer(
        lambda: result.overlay(
            subject.wanted.palette, opacity=subject.wanted.opacity, classes=subject.chosen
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
