"""Fill in, from a few strokes, where the backdrop is: the class that covers the most.

Strokes dwell on a small class, and miss most of what lies behind it. Taken as they are, they
teach that the small class is common, and that whatever resembles it belongs to it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fcmseg.engine.classes import Classes, pick
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import Array
from fcmseg.measure import regions
from fcmseg.representations.taught import Taught, voted
from fcmseg.teaching.marked_frames import MarkedFrame

EXAMPLES = 128  # of each class, to judge how typical a region is
TYPICAL = 0.7  # a quantile of the distances within regions that hold a mark


def guessed(
    frames: Sequence[MarkedFrame], classes: Classes, taught: Taught
) -> tuple[list[MarkedFrame], Array]:
    """Return the frames with the backdrop marked, and the likely area of each class."""
    examples = _examples(frames, classes, taught)
    guesses = [_guess(frame, classes, examples, taught) for frame in frames]
    areas = sum(np.bincount(guess.ravel(), minlength=256) for guess in guesses)[:LEFT_OUT]  # type: ignore[index]
    backdrop = areas.argmax()
    filled = [
        replace(frame, marks=np.where(guess == backdrop, guess, frame.marks))
        for frame, guess in zip(frames, guesses, strict=True)
    ]
    return filled, areas


def _examples(frames: Sequence[MarkedFrame], classes: Classes, taught: Taught) -> Classes:
    """Some marked patches of each class, as prototypes."""
    rows = np.concatenate(
        [frame.features(taught.kind)[:, frame.marks != LEFT_OUT].T for frame in frames]
    )
    marks = np.concatenate([frame.marks[frame.marks != LEFT_OUT] for frame in frames])
    rng = np.random.default_rng(0)
    picks = np.concatenate(
        [rng.permutation(np.flatnonzero(marks == mark))[:EXAMPLES] for mark in np.unique(marks)]
    )
    prototypes = classes.iteration.prototypes_at(rows[picks] * taught.scales)
    return replace(classes, prototypes=prototypes, owners=marks[picks].astype(np.int64))


def _guess(frame: MarkedFrame, classes: Classes, examples: Classes, taught: Taught) -> Array:
    """The model's labels, less the regions that hold no mark and look unlike their class's."""
    found, counts = frame.features(taught.kind), frame.patches.counts
    u, _ = taught.memberships(found, counts, classes)
    labels = pick(voted(u, counts, taught.reach), "max")[None]
    numbers, count = regions.numbered(labels, is_volume=False)
    marked = np.bincount(numbers[labels == frame.marks], minlength=count + 1)[numbers] > 0
    marked &= labels != LEFT_OUT
    distances, _ = examples.distances(taught.as_samples(found, counts))
    flat = labels.ravel()
    own = distances[np.minimum(flat, len(distances) - 1), np.arange(flat.size)]
    limits = np.full(256, np.inf)
    for label in np.unique(labels[marked]):
        limits[label] = np.quantile(own[marked.ravel() & (flat == label)], TYPICAL)
    far = np.bincount(numbers.ravel(), own > limits[flat]) / np.maximum(
        np.bincount(numbers.ravel()), 1
    )
    regions.absorb(labels, marked, ~marked & (far[numbers] > 0.5), is_volume=False)
    return np.where(frame.marks == LEFT_OUT, labels[0], frame.marks)
