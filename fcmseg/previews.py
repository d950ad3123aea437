"""A small picture of an image beside its classes."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fcmseg import pictures
from fcmseg.kernels.views import Array
from fcmseg.prepared import LabelledBlock, LabelledImage


class _Piece(NamedTuple):
    top: int
    left: int
    rgb: Array
    labels: Array


def thinning(shape: tuple[int, ...], longest: int) -> tuple[Any, ...]:
    """An index that takes evenly spread pixels of the middle frame, at most `longest` a side."""
    every = slice(None, None, -(-max(shape[-2:]) // longest))
    return *(length // 2 for length in shape[:-2]), every, every


def side_by_side(labelled: LabelledImage, palette: Array, longest: int) -> Array:
    *frame, every, _ = thinning(labelled.image.shape, longest)
    rows, columns = (-(-length // every.step) for length in labelled.image.shape[-2:])
    before, after = both = np.empty((2, rows, columns, 3), np.uint8)
    pieces = labelled.blocks.map(functools.partial(_thinned, frame, every.step)).reduce(_listed)
    for top, left, rgb, labels in pieces:
        place = np.s_[top : top + labels.shape[0], left : left + labels.shape[1]]
        before[place], after[place] = rgb, pictures.colored(labels, palette)
    return np.hstack(list(both))


def _thinned(frame: list[int], step: int, block: LabelledBlock) -> list[_Piece]:
    *frames, rows, columns = block.pixels.box
    places = list(zip(frame, frames, strict=True))
    if not all(own.start <= place < own.stop for place, own in places):
        return []
    index = (
        *(place - own.start for place, own in places),
        slice(-rows.start % step, None, step),
        slice(-columns.start % step, None, step),
    )
    labels = np.ascontiguousarray(block.labelled.labels[index])
    top, left = -(-rows.start // step), -(-columns.start // step)
    return (
        [_Piece(top, left, pictures.display(block.pixels.part(index)), labels)]
        if labels.size
        else []
    )


def _listed(parts: Sequence[list[_Piece]]) -> list[_Piece]:
    return [piece for part in parts for piece in part]
