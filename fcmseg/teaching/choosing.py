"""Choose what to look at, and at what resolution, by the marks that were held out.

Scores on a few images are noisy, so a choice that costs time or trust must win by a margin.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fcmseg.kernels.views import Array
from fcmseg.measure.overlaps import Confusion
from fcmseg.teaching import candidates
from fcmseg.teaching.candidates import Candidate
from fcmseg.teaching.examples import Examples
from fcmseg.teaching.lessons import Lessons
from fcmseg.teaching.trials import Trial
from fcmseg.teaching.tuning import Versions

PATCHES = 4, 2, 1
FEWEST_PATCHES = 200  # along a frame's shorter side
LARGEST_FRAME = 2_200_000  # in patches, that may be looked at as a whole
FEWEST_STEPS, EXAMPLES_FOR_A_STEP = 70, 100
REACHES, USUAL_REACH = (0.0, 0.7, 2.1), 0.7  # of the vote, in patches
# The share of the error that may be left by finer patches, the whole frame, and one exposure
FINER, WHOLE, UNVARIED = 0.95, 0.88, 0.6
COARSER = 0.97  # the same, by larger patches on strokes
NEAR_PERFECT = 0.015  # an error
MARGIN = 0.03  # by which a member may err more than the best, and stay


class Choice(NamedTuple):
    trial: Trial
    members: list[Versions]
    reach: float
    error: float  # 1 less the classes' mean overlap with held-out marks
    fold_errors: Array

    @property
    def is_plainest(self) -> bool:
        return [own.features for own in self.members] == [("color",)]

    def beats(self, other: "Choice", share: float) -> bool:
        """Whether it leaves at most that share of the other's error, and wins most folds."""
        is_better = self.error < share * other.error
        return bool(is_better and (self.fold_errors <= other.fold_errors).mean() > 0.5)


def choose(lessons: Lessons, examples: Examples, seed: int, on_step: Callable[[], None]) -> Choice:
    """`on_step` is called after each trial."""
    shares = examples.sizes / examples.sizes.sum()
    patches, steps = _patches_for(lessons), steps_for(examples)

    def begun(kinds: Sequence[Candidate], patch: int) -> tuple[Trial, list[Candidate]]:
        own = candidates.suited(kinds, lessons.bands, lessons.n_axes)
        return Trial.of(lessons, examples, patch, own), own

    def tried(trial: Trial, own: list[Candidate]) -> Choice:
        choice = _best_of(trial, trial.learn(own, shares, steps, seed), shares)
        on_step()
        return choice

    trial, usual = begun(candidates.USUAL, patches[0])
    if examples.are_strokes:
        shares = trial.likely_shares(trial.learn(usual, shares, steps // 2, seed))
    best = tried(trial, usual)
    for patch in patches[1:]:
        finer = tried(*begun(usual, patch))
        # Strokes seldom reach an edge, so they cannot show what larger patches lose there.
        if best.beats(finer, COARSER) if examples.are_strokes else not finer.beats(best, FINER):
            break
        best = finer
    patch = best.trial.patch
    rivals: list[tuple[Sequence[Candidate], float]] = [(candidates.OF_ONE_EXPOSURE, UNVARIED)]
    largest = max(math.prod(shape[-2:]) for shape in lessons.shapes) / patch**2
    # Strokes on two frames are too few to show that the rest of a frame matters.
    is_judged = examples.by_frame and (examples.n_folds > 2 or not examples.are_strokes)
    if is_judged and lessons.n_axes == 2 and largest <= LARGEST_FRAME:
        rivals += [(candidates.BY_CONTRAST, WHOLE), (candidates.BY_PLACE, WHOLE)]
    for kinds, share in rivals:
        if not (best.is_plainest and best.error < NEAR_PERFECT):
            rival = tried(*begun(kinds, patch))
            is_enough = rival.is_plainest and rival.error <= min(best.error, NEAR_PERFECT)
            best = rival if is_enough or rival.beats(best, share) else best
    return best


def steps_for(examples: Examples) -> int:
    """Of a trial."""
    return max(FEWEST_STEPS, len(examples.marks) // EXAMPLES_FOR_A_STEP)


def most_trials(lessons: Lessons) -> int:
    return len(_patches_for(lessons)) + 3


def _patches_for(lessons: Lessons) -> list[int]:
    side = min(min(shape[-2:]) for shape in lessons.shapes) if lessons.n_axes == 2 else 0
    return [patch for patch in PATCHES if patch == 1 or side >= patch * FEWEST_PATCHES]


def scored(trial: Trial, members: list[Versions], reach: float, shares: Array) -> Choice:
    folds = trial.held_out(members, reach, shares)
    errors = np.array([1 - fold.score for fold in folds])
    return Choice(trial, members, reach, 1 - Confusion.total(folds).score, errors)


def _best_of(trial: Trial, members: list[Versions], shares: Array) -> Choice:
    """Without the members that are far worse than the best, and with the best vote."""

    def with_best_vote(own: list[Versions]) -> Choice:
        votes = (scored(trial, own, r, shares) for r in REACHES if r or trial.patch == 1)
        return min(votes, key=lambda choice: choice.error)

    # Where colour leaves nothing to gain, it is the safest on what the marks do not show.
    if (plainest := with_best_vote(members[:1])).error < NEAR_PERFECT:
        return plainest
    alone = [scored(trial, [own], USUAL_REACH, shares) for own in members]
    best = min(alone, key=lambda choice: choice.error)
    # The more the folds disagree, the less is known of any member.
    margin = min(MARGIN + float(np.ptp(best.fold_errors)), 2 * best.error)
    kept = [own.members[0] for own in alone if own.error <= best.error + margin]
    return with_best_vote(kept)
