"""Fill in, from a few strokes, where the backdrop is: the class that covers the most.

Strokes dwell on a small class, and miss most of what lies behind it. Taken as they are, they
teach that the small class is common, and that whatever resembles it belongs to it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fcmseg.engine.classes import Classes, pick
from fcmseg.engine.methods import METHODS
from fcmseg.engine.threads import Crew
from fcmseg.images import features, regions
from fcmseg.images.features import Sight
from fcmseg.images.lessons import Lesson
from fcmseg.kernels.jit import Array
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.regions import absorb

EXAMPLES = 128  # of each class, to judge how typical a region is
TYPICAL = 0.7  # a quantile of the distances within regions that hold a mark


def guessed(
    lessons: Sequence[Lesson], classes: Classes, sight: Sight, crew: Crew
) -> tuple[list[Lesson], Array]:
    """Return the lessons with the backdrop marked, and the likely area of each class."""
    examples = _examples(lessons, classes, sight)
    guesses = [_guess(lesson, classes, examples, sight, crew) for lesson in lessons]
    areas = sum(np.bincount(guess.ravel(), minlength=256) for guess in guesses)[:LEFT_OUT]  # type: ignore[index]
    backdrop = areas.argmax()
    filled = [
        replace(lesson, marks=np.where(guess == backdrop, guess, lesson.marks))
        for lesson, guess in zip(lessons, guesses, strict=True)
    ]
    return filled, areas


def _examples(lessons: Sequence[Lesson], classes: Classes, sight: Sight) -> Classes:
    """Some marked cells of each class, as prototypes."""
    rows = np.concatenate(
        [lesson.seen(sight.kind)[:, lesson.marks != LEFT_OUT].T for lesson in lessons]
    )
    marks = np.concatenate([lesson.marks[lesson.marks != LEFT_OUT] for lesson in lessons])
    rng = np.random.default_rng(0)
    picks = np.concatenate(
        [rng.permutation(np.flatnonzero(marks == mark))[:EXAMPLES] for mark in np.unique(marks)]
    )
    prototypes = METHODS["fcm"].blank(rows[picks] * sight.scales)
    return replace(classes, prototypes=prototypes, owners=marks[picks].astype(np.int64))


def _guess(lesson: Lesson, classes: Classes, examples: Classes, sight: Sight, crew: Crew) -> Array:
    """The model's labels, less the regions that hold no mark and look unlike their class's."""
    seen, counts = lesson.seen(sight.kind), lesson.cells.counts
    u, _ = features.graded(seen, counts, sight, classes, crew)
    labels = pick(features.voted(u, counts, sight.reach), "max")[None]
    numbers, count = regions.numbered(labels, is_volume=False)
    anchored = np.bincount(numbers[labels == lesson.marks], minlength=count + 1)[numbers] > 0
    anchored &= labels != LEFT_OUT
    distances, _ = examples.distances(features.as_samples(seen, counts, sight, crew))
    flat = labels.ravel()
    own = distances[np.minimum(flat, len(distances) - 1), np.arange(flat.size)]
    limits = np.full(256, np.inf)
    for label in np.unique(labels[anchored]):
        limits[label] = np.quantile(own[anchored.ravel() & (flat == label)], TYPICAL)
    far = np.bincount(numbers.ravel(), own > limits[flat]) / np.maximum(
        np.bincount(numbers.ravel()), 1
    )
    absorb(labels, anchored, ~anchored & (far[numbers] > 0.5), False)
    return np.where(lesson.marks == LEFT_OUT, labels[0], lesson.marks)
