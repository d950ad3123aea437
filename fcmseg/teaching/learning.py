"""From marks to a taught model's parts; and quickly again, when the marks have changed a little."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.errors import InputError
from fcmseg.kernels.views import Array
from fcmseg.measure.overlaps import Confusion
from fcmseg.representations.taught import Taught
from fcmseg.teaching import choosing, weighing
from fcmseg.teaching.backdrop import with_backdrop
from fcmseg.teaching.choosing import Choice
from fcmseg.teaching.examples import Examples, drawn, in_squares
from fcmseg.teaching.lessons import Lessons
from fcmseg.teaching.trials import Trial
from fcmseg.teaching.tuning import Versions

FINISHING = 4  # times the steps of a trial
# What to look at is chosen anew once the marks have grown this much, or the held-out error has.
GROWTH, WORSE = 2, 0.08
# Kappas that are no better than chance. A few strokes of a rare class can score low, and be right.
CHANCE_OF_MASKS, CHANCE_OF_STROKES = 0.2, 0.1
FEWEST_JUDGED = 1000  # marked pixels of the second largest class; fewer may fail by bad luck

MISPLACED = "check that each belongs to its image, and is not turned, flipped or shifted"

Progress = Callable[[str, int, int], None]  # the stage, the steps done, and their total


class _Chosen(NamedTuple):
    """On what the features were last chosen, and how well that did."""

    examples: Examples
    error: float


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
    chosen: _Chosen


def learn(
    lessons: Lessons, numbers: Sequence[Array], n_classes: int, seed: int | None,
    progress: Progress, last: Learnt | None,
) -> Learnt:  # fmt: skip
    """`numbers` are each image's marks."""
    rng = np.random.default_rng(seed)
    examples, own_seed = drawn(numbers, n_classes, lessons, rng), int(rng.integers(1 << 32))
    total, done = choosing.most_trials(lessons) + 1, itertools.count(1)
    progress("Learning", 0, total)
    steps = choosing.steps_for(examples) // 2
    if last and (choice := _continued(lessons, examples, last, steps, own_seed)):
        chosen = last.chosen
    else:
        choice = choosing.choose(
            lessons, examples, own_seed, lambda: progress("Learning", next(done), total)
        )
        steps, chosen = FINISHING * choosing.steps_for(examples), _Chosen(examples, choice.error)
        lessons.keep_only(choice.trial.patch)
    shares, reach = choice.trial.likely_shares(choice.members), choice.reach
    trial = with_backdrop(choice.trial, choice.members, shares)
    members = trial.learn(choice.members, shares, steps, own_seed)
    weights = weighing.weights_for(trial, members, reach, shares)
    held_out = Confusion.total(trial.held_out(members, reach, shares, weights))
    _check_not_chance(trial, members, shares, held_out)
    taught, classes = weighing.taught_by(trial, members, reach, weights)
    centers, rms = _centers(lessons, examples), trial.rms(members)
    progress("Learning", total, total)
    return Learnt(
        taught, classes, centers, examples.sizes, held_out.overlaps, rms, members, shares, chosen
    )


def _continued(
    lessons: Lessons, examples: Examples, last: Learnt, steps: int, seed: int
) -> Choice | None:
    """The last choice on the new marks, unless they may need other features.

    It learns them before it is asked about the backdrop, or its old view would outweigh them.
    """
    if not _are_alike(examples, last.chosen.examples):
        return None
    trial = Trial.of(lessons, examples, last.taught.patch, last.members)
    members = trial.learn(last.members, last.shares, steps, seed)
    choice = choosing.scored(trial, members, last.taught.reach, last.shares)
    return choice if choice.error <= last.chosen.error + WORSE else None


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
