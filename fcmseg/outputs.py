"""The table of the kinds of output that a batch can save for each image.

This module imports no kernel: `fcmseg --help` reads it.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fcmseg.io.formats import SUFFIXES, WRITTEN_SUFFIXES
from fcmseg.io.layer import Layer
from fcmseg.io.raster import Array

if TYPE_CHECKING:
    from fcmseg.results import Segmentation

    Result = Segmentation[Any]


class OutputKind(NamedTuple):
    layer: Callable[["Result", Any], Layer]  # of a result, and the batch's option `binary`
    usual: bool = False  # it is saved by default
    usual_by_blocks: bool = False  # even for an image too large to load
    needs: str | None = None  # an option, or the same key of a model


def _labels(result: "Result", binary: Any) -> Layer:
    return result.label_layer()


def _color(result: "Result", binary: Any) -> Layer:
    indexed = result.labels, result.model.palette()
    return result.layer(result.colored, bands="rgb", indexed=indexed)


def _binary(result: "Result", binary: Any) -> Layer:
    by_color = is_color(binary, result.names)
    if result.model.representation.is_on_white:
        return result.layer(lambda: _mapped(result.binary(), _black_where))
    color, classes = (binary, None) if by_color else (None, binary)
    return result.layer(lambda: _mapped(result.binary(classes, color=color), _white_where))


def _overlay(result: "Result", binary: Any) -> Layer:
    return result.layer(result.overlay, bands="rgb")


def _memberships(result: "Result", binary: Any) -> Layer:
    return result.layer(lambda: result.memberships, bands="floats", classes=result.class_names)


def _uncertainty(result: "Result", binary: Any) -> Layer:
    return result.layer(lambda: _mapped(result.uncertainty, _as_grey))


def _shading(result: "Result", binary: Any) -> Layer:
    return result.layer(
        lambda: result.for_each_pixel(lambda b: b.light()[..., None], np.float32, 1), bands="floats"
    )


def _evened(result: "Result", binary: Any) -> Layer:
    """A picture of 8 bits stays one."""
    own = result.image.value_range
    if own.dtype == "uint8" and own.channels in (1, 3):
        bands: Any = "rgb" if own.channels == 3 else None
        return result.layer(lambda: _mapped(result.evened(), _as_bytes), bands=bands)
    return result.layer(
        lambda: result.for_each_pixel(lambda b: b.evened(), np.float32, own.channels),
        bands="floats",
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
}

_ENDING = rf"\.(?P<kind>{'|'.join(OUTPUTS)})({'|'.join(map(re.escape, WRITTEN_SUFFIXES))})$"
# As b.jpg in b.jpg.labels.png, and clip.mp4.000012 in clip.mp4.000012.color.png
_INPUT_NAME = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})(\.\d{{6,}})?$", re.IGNORECASE)


def is_output(path: Path) -> bool:
    """Whether it is named as a batch names its outputs: after an image, or a file beside it."""
    if not (found := re.search(_ENDING, path.name)) or not (stem := path.name[: found.start()]):
        return False
    return bool(_INPUT_NAME.search(stem)) or os.path.isfile(path.with_name(stem))


def kind_in(name: str) -> str | None:
    """The kind of a file that a batch wrote."""
    return found["kind"] if (found := re.search(_ENDING, name)) else None


def is_color(binary: Any, names: tuple[str, ...] | None) -> bool:
    """Whether the option `binary` is a colour. Painted classes have names that look like one."""
    return isinstance(binary, str) and binary.startswith("#") and binary not in (names or ())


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
