"""From marks to a taught model's parts; and quickly again, when the marks have changed a little."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.errors import InputError
from fcmseg.kernels.views import Array
from fcmseg.representations.taught import Taught
from fcmseg.teaching import choosing, overlaps, tuning
from fcmseg.teaching.backdrop import with_backdrop
from fcmseg.teaching.examples import Examples, drawn, in_squares
from fcmseg.teaching.lessons import Lessons
from fcmseg.teaching.overlaps import Confusion
from fcmseg.teaching.trials import OF_ALL, Trial
from fcmseg.teaching.tuning import Versions

FINISHING = 4  # times the steps of a trial
GROWTH = 2  # of the marks, after which what to look at is chosen anew
# Kappas that are no better than chance. A few strokes of a rare class can score low, and be right.
CHANCE_OF_MASKS, CHANCE_OF_STROKES = 0.2, 0.1
FEWEST_JUDGED = 1000  # marked pixels of the second largest class; fewer may fail by bad luck

MISPLACED = "check that each belongs to its image, and is not turned, flipped or shifted"

Progress = Callable[[str, int, int], None]  # the stage, the steps done, and their total


@dataclass(frozen=True, eq=False)
class Learnt:
    taught: Taught
    classes: Classes
    centers: Array  # each class's mean, in the images' units
    sizes: Array  # of its marks
    held_out: Array
    rms: float
    # For learning again
    members: list[Versions]
    shares: Array
    chosen_on: Examples


def learn(
    lessons: Lessons, numbers: Sequence[Array], n_classes: int, seed: int | None,
    progress: Progress, last: Learnt | None,
) -> Learnt:  # fmt: skip
    """`numbers` are each image's marks."""
    rng, total, done = (
        np.random.default_rng(seed),
        choosing.most_trials(lessons) + 1,
        itertools.count(1),
    )
    examples, own_seed = drawn(numbers, n_classes, lessons, rng), int(rng.integers(1 << 32))
    progress("Learning", 0, total)
    steps = choosing.steps_for(examples)
    if last and _are_alike(examples, last.chosen_on):
        trial, reach = (
            Trial.of(lessons, examples, last.taught.patch, last.members),
            last.taught.reach,
        )
        # The new marks come first, or the last model's view of the backdrop would outweigh them.
        begun = trial.learn(last.members, last.shares, steps // 2, own_seed)
        steps, chosen_on = steps // 2, last.chosen_on
    else:
        trial, begun, reach, *_ = choosing.choose(
            lessons, examples, own_seed, lambda: progress("Learning", next(done), total)
        )
        steps, chosen_on = FINISHING * steps, examples
        lessons.keep_only(trial.patch)
    shares = trial.likely_shares(begun)
    trial = with_backdrop(trial, begun, shares)
    members = trial.learn(begun, shares, steps, own_seed)
    weights = _weights(trial, members, reach, shares)
    held_out = Confusion.total(trial.held_out(members, reach, shares, weights))
    _check_not_chance(trial, members, shares, held_out)
    own, classes = tuning.joined(members, OF_ALL, weights)
    taught = Taught(own, trial.patch, reach, lessons.n_axes)
    centers, rms = _centers(lessons, examples), trial.rms(members)
    progress("Learning", total, total)
    return Learnt(
        taught, classes, centers, examples.sizes, held_out.overlaps, rms, members, shares, chosen_on
    )


def _are_alike(now: Examples, then: Examples) -> bool:
    same_folds = (now.n_folds, now.by_frame) == (then.n_folds, then.by_frame)
    same_classes = np.array_equal(now.sizes > 0, then.sizes > 0)
    return same_folds and same_classes and 1 / GROWTH < now.sizes.sum() / then.sizes.sum() < GROWTH


def _centers(lessons: Lessons, examples: Examples) -> Array:
    values = lessons.values(examples.places)
    centers = np.full((len(examples.sizes), values.shape[1]), np.nan)
    for mark in np.unique(examples.marks):
        centers[mark] = values[examples.marks == mark].mean(axis=0)
    return centers


def _weights(trial: Trial, members: list[Versions], reach: float, shares: Array) -> Array:
    """From the marks that were learnt. Those held out of a few images mislead more than help."""
    examples, weights = trial.examples, np.ones(len(shares))
    marks, u = examples.marks[examples.scored], trial.on_own_marks(members, reach)
    if not examples.are_strokes:  # nearly all of which are right under any weights
        weights = overlaps.best_weights(marks, u, shares)
    return overlaps.keeping_all(marks, u, weights)


def _check_not_chance(
    trial: Trial, members: list[Versions], shares: Array, held_out: Confusion
) -> None:
    examples = trial.examples
    chance = CHANCE_OF_STROKES if examples.are_strokes else CHANCE_OF_MASKS
    if np.sort(examples.sizes)[-2] < FEWEST_JUDGED or (kappa := held_out.kappa) >= chance:
        return
    if examples.by_frame:  # the images may just be unlike each other
        again = Trial.of(trial.lessons, in_squares(examples, trial.lessons), trial.patch, members)
        fresh = again.learn(
            [own.candidate for own in members], shares, choosing.steps_for(examples), 0
        )
        if Confusion.total(again.held_out(fresh, 0.0, shares)).kappa >= 2 * chance:
            return
    raise InputError(
        f"the marks were learnt no better than chance (a kappa of {kappa:.2f} where they were held "
        f"out); {MISPLACED}"
    )
