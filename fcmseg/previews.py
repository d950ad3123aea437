"""Smaller copies of an image and its labels."""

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


class Thinned(NamedTuple):
    rgb: Array
    labels: Array

    def picture(self, longest: int) -> Array:
        every = thinning(self.labels.shape, longest)[-1]
        # As whole pixels, which NumPy copies far more quickly than their channels
        return np.ascontiguousarray(self.rgb.view("V3")[every, every]).view(np.uint8)

    def side_by_side(self, palette: Array, longest: int) -> Array:
        index = thinning(self.labels.shape, longest)
        return np.hstack(
            [self.picture(longest), pictures.colored(self.labels[index].copy(), palette)]
        )


def thinned(labelled: LabelledImage, longest: int) -> Thinned:
    *frame, every, _ = thinning(labelled.image.shape, longest)
    pieces = labelled.blocks.map(functools.partial(_thinned, frame, every.step)).reduce(_listed)
    if len(pieces) == 1:
        return Thinned(pieces[0].rgb, pieces[0].labels)
    rows, columns = (-(-length // every.step) for length in labelled.image.shape[-2:])
    whole = Thinned(np.empty((rows, columns, 3), np.uint8), np.empty((rows, columns), np.uint8))
    for top, left, rgb, labels in pieces:
        place = np.s_[top : top + labels.shape[0], left : left + labels.shape[1]]
        whole.rgb[place], whole.labels[place] = rgb, labels
    return whole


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
