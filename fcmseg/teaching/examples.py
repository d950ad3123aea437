"""Draw marked pixels to learn from, and part them into folds that are held out in turn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fcmseg.engine.classes import areas_of
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import Array
from fcmseg.teaching.lessons import Lessons, Places

EXAMPLES, SCORED = 14_000, 5000  # that are learnt from; those of them that are scored
FEWEST_OF_A_CLASS = 400
STROKES = 0.25  # marks on less of the pixels than this do not show how common each class is
ANYWHERE = 3000  # pixels at least, that show how much of the images each class covers
SQUARES = 4  # along a side. Smaller ones would lie within the reach of the widest features
NO_FOLD = -1  # a class's only pixel cannot be held out


@dataclass(frozen=True, eq=False)
class Examples:
    places: Places
    marks: Array
    folds: Array
    by_frame: bool  # whole frames are held out, and not squares of each
    sizes: Array  # the marked pixels of each class
    scored: Array  # the indices of some
    anywhere: Places
    unmarked: Places  # of those
    n_unmarked: int  # in all
    are_strokes: bool

    @property
    def n_folds(self) -> int:
        return max(2, int(self.folds.max()) + 1)


def drawn(
    numbers: Sequence[Array], n_classes: int, lessons: Lessons, rng: np.random.Generator
) -> Examples:
    """`numbers` are each image's marks. A rare class gets more examples than its share."""
    counts = np.array([areas_of(own, n_classes) for own in numbers])
    sizes = counts.sum(axis=0)
    wanted = np.maximum(FEWEST_OF_A_CLASS, EXAMPLES * np.sqrt(sizes) / np.sqrt(sizes).sum())
    quotas = np.minimum(counts, np.ceil(counts * wanted / np.maximum(sizes, 1))).astype(int)
    pixels = [_picks(own, quota, rng) for own, quota in zip(numbers, quotas, strict=True)]
    places = Places.of(pixels)
    are_strokes = bool(sizes.sum() < STROKES * sum(lessons.n_pixels))
    # Beside strokes, these may become examples too, and must then be as many.
    anywhere = lessons.anywhere(max(ANYWHERE, are_strokes * len(places.pixels)), rng)
    marks = places.values_in(numbers).astype(np.intp)
    folds = _by_frame(places, marks, lessons.shapes, lessons.n_axes)
    by_frame = folds is not None
    folds = _by_squares(places, marks, lessons.shapes) if folds is None else folds
    chances = np.maximum(SCORED / len(marks), FEWEST_OF_A_CLASS / 2 / np.bincount(marks)[marks])
    scored = np.flatnonzero(rng.random(len(marks)) < chances)
    unmarked = anywhere.part(anywhere.values_in(numbers) == LEFT_OUT)
    n_unmarked = sum(lessons.n_pixels) - int(sizes.sum())
    return Examples(
        places, marks, folds, by_frame, sizes, scored, anywhere, unmarked, n_unmarked, are_strokes
    )


def _picks(numbers: Array, quotas: Array, rng: np.random.Generator) -> Array:
    picks = [np.empty(0, np.intp)]
    for mark in np.flatnonzero(quotas).tolist():
        picks.append(rng.choice(np.flatnonzero(numbers == mark), quotas[mark], replace=False))
    return np.sort(np.concatenate(picks))


def in_squares(examples: Examples, lessons: Lessons) -> Examples:
    folds = _by_squares(examples.places, examples.marks, lessons.shapes)
    return replace(examples, folds=folds, by_frame=False)


def _by_frame(
    places: Places, marks: Array, shapes: Sequence[tuple[int, ...]], n_axes: int
) -> Array | None:
    """Three folds or two, if every class can then be learnt without any one of them."""
    areas = np.array([math.prod(shape[-n_axes:]) for shape in shapes])
    frames = places.pixels // areas[places.images]
    turns = np.unique(places.images * (frames.max() + 1) + frames, return_inverse=True)[1]
    for count in range(min(3, turns.max() + 1), 1, -1):
        folds = turns % count
        shown = np.bincount(marks * count + folds, minlength=(marks.max() + 1) * count).reshape(
            -1, count
        )
        if (shown.max(axis=1) <= 0.98 * shown.sum(axis=1)).all():
            return folds
    return None


def _by_squares(places: Places, marks: Array, shapes: Sequence[tuple[int, ...]]) -> Array:
    heights, widths = np.array([shape[-2:] for shape in shapes])[places.images].T
    rows, columns = np.divmod(places.pixels % (heights * widths), widths)
    folds = (rows * SQUARES // heights + columns * SQUARES // widths) % 2
    for mark in np.unique(marks):
        where = np.flatnonzero(marks == mark)
        if not 0.2 < folds[where].mean() < 0.8:  # a short stroke is cut in two
            folds[where] = np.arange(len(where)) * 2 // len(where) if len(where) > 1 else NO_FOLD
    return folds
