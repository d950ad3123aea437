"""Learn classes from marked images, choosing what to look at by marks that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fcmseg import threads
from fcmseg.caching import cached_property
from fcmseg.engine.classes import Classes, pick
from fcmseg.errors import InputError
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import Array
from fcmseg.representations.features import KINDS, n_features
from fcmseg.representations.taught import Taught, voted
from fcmseg.teaching import backdrop, tuning
from fcmseg.teaching.marked_frames import MarkedFrame

# These were chosen for the overlap on held-out frames of fire and sky.
EXPOSURES = (1.0, 0.72, 1.2)  # each image also teaches how it would look darker and brighter
ROUNDS = 2  # of guessing the backdrop, where most patches are unmarked
ROWS = 12_000  # that are drawn to learn from
ROWS_OF_A_FRAME = 4000  # of each class
BALANCE = 0.7  # a class's share of the rows is its share of the marks to this power
TRIAL_STEPS, FINAL_STEPS = 120, 600
MOST_HELD_OUT = 6
REACH = 2.0  # of the neighbours' vote, in patches
NEAR_PERFECT = 0.985  # an overlap that ends the search for better features
CLEARLY = 0.08  # held-out scores are noisy; a plainer choice must win by this much


@dataclass(frozen=True, eq=False)
class Learnt:
    classes: Classes
    taught: Taught
    centers: Array  # each class's mean, in coordinates
    areas: Array
    rms: float


@dataclass(frozen=True, eq=False)
class _Examples:
    rows: Array  # (exposures, examples, features)
    marks: Array
    weights: Array  # how many patches each stands for
    folds: Array

    @classmethod
    def joined(cls, parts: Sequence["_Examples"]) -> "_Examples":
        rest = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("marks", "weights", "folds")
        )
        return cls(np.concatenate([part.rows for part in parts], axis=1), *rest)

    def weighing(self, areas: Array) -> "_Examples":
        """The same, with each class standing for its area."""
        totals = np.bincount(self.marks, self.weights)
        return replace(self, weights=self.weights * areas[self.marks] / totals[self.marks])

    def drawn(self, exposures: int, width: int, rng: np.random.Generator) -> tuple[Array, Array]:
        totals = np.bincount(self.marks, self.weights)
        chances = self.weights * np.maximum(totals, 1)[self.marks] ** (BALANCE - 1)
        usable = np.flatnonzero(self.weights)
        firsts = usable[np.unique(self.marks[usable], return_index=True)[1]]
        picks = np.concatenate([firsts, rng.choice(len(chances), ROWS, p=chances / chances.sum())])
        return self.rows[rng.integers(exposures, size=len(picks)), picks, :width], self.marks[picks]


@dataclass(frozen=True)
class _Choice:
    kind: str
    exposures: int  # how many of EXPOSURES to learn
    reach: float = 0.0


def learn(frames: list[MarkedFrame], largest: int, seed: int | None) -> Learnt:
    marked = np.sum(
        [np.zeros(256), *(np.bincount(frame.marks.ravel(), minlength=256) for frame in frames)],
        axis=0,
    )
    present = np.flatnonzero(marked[:LEFT_OUT])
    if len(present) < 2:
        found = f"only class {present[0]}" if len(present) else "no class"
        raise InputError(
            f"the marks show {found}, and teaching needs at least two; mark the background too, "
            "or pass unmarked=None if it is what the marks leave blank"
        )
    learner = _Learner(frames, largest, int(present[-1]) + 1, seed)
    examples = given = learner.examples_of(frames)
    choice = learner.choose(given)
    sparse = 2 * marked[:LEFT_OUT].sum() < sum(
        np.count_nonzero(frame.patches.counts) for frame in frames
    )
    for _ in range(ROUNDS * sparse):
        filled, areas = backdrop.guessed(frames, *learner.learn(examples, choice, 2 * TRIAL_STEPS))
        examples = _Examples.joined(
            [given.weighing(areas), learner.examples_of(filled).weighing(areas)]
        )
    return _measured(frames, *learner.learn(examples, choice, FINAL_STEPS))


def _measured(frames: list[MarkedFrame], classes: Classes, taught: Taught) -> Learnt:
    sums, areas, error = np.zeros((256, frames[0].coordinates.dims)), np.zeros(256), 0.0
    for frame in frames:
        counts, marks = frame.patches.counts, frame.marks.ravel()
        error += taught.memberships(frame.features(taught.kind), counts, classes)[1]
        areas += np.bincount(marks, counts.ravel(), 256)
        for column, plane in enumerate(frame.patches.planes(frame.coordinates)):
            sums[:, column] += np.bincount(marks, (plane * counts).ravel(), 256)
    with np.errstate(invalid="ignore"):
        centers = (sums / areas[:, None])[: classes.count]
    return Learnt(
        classes, taught, centers, areas[: classes.count], float(np.sqrt(error / areas.sum()))
    )


@dataclass(frozen=True, eq=False)
class _Learner:
    frames: list[MarkedFrame]
    largest: int
    n_classes: int
    seed: int | None

    @cached_property
    def by_image(self) -> bool:
        """Whole images are held out if either half shows every class; else, squares of each."""
        shown = [set(np.unique(frame.marks).tolist()) - {LEFT_OUT} for frame in self.frames]
        return set().union(*shown[::2]) == set().union(*shown[1::2])

    def folds(self, index: int) -> Array:
        marks = self.frames[index].marks
        if self.by_image:
            return np.full(marks.shape, index % 2)
        rows, columns = (np.arange(n) * 8 // n for n in marks.shape)
        folds = ((rows[:, None] + columns) % 2).ravel()
        for mark in np.setdiff1d(marks, LEFT_OUT):
            where = np.flatnonzero(marks == mark)
            if not 0.2 < folds[where].mean() < 0.8:  # a short stroke is cut in two
                folds[where] = np.arange(len(where)) * 2 // len(where)
        return np.asarray(folds.reshape(marks.shape))

    def examples_of(self, frames: list[MarkedFrame]) -> _Examples:
        most = max(200, min(ROWS_OF_A_FRAME, 10 * ROWS // len(frames)))

        def draw(index: int) -> _Examples:
            rng = np.random.default_rng(None if self.seed is None else (self.seed, index))
            marks = frames[index].marks.ravel()
            picks, weights = [np.empty(0, int)], [np.empty(0)]
            for mark in np.setdiff1d(marks, LEFT_OUT):
                where = np.flatnonzero(marks == mark)
                picks.append(rng.choice(where, min(most, len(where)), replace=False))
                weights.append(np.full(len(picks[-1]), len(where) / len(picks[-1])))
            chosen = np.concatenate(picks)
            views = (frames[index].features(KINDS[-1], exposure) for exposure in EXPOSURES)
            rows = np.stack([view.reshape(len(view), -1)[:, chosen].T for view in views])
            return _Examples(
                rows, marks[chosen], np.concatenate(weights), self.folds(index).ravel()[chosen]
            )

        return _Examples.joined(threads.each(draw, range(len(frames))))

    def learn(self, examples: _Examples, choice: _Choice, steps: int) -> tuple[Classes, Taught]:
        rng, first = np.random.default_rng(self.seed), self.frames[0]
        rows, marks = examples.drawn(
            choice.exposures, n_features(choice.kind, first.coordinates.dims, first.is_lab), rng
        )
        classes, scales = tuning.learn(rows, marks, self.n_classes, steps, rng)
        return classes, Taught(choice.kind, self.largest, choice.reach, scales)

    def score(self, examples: _Examples, choice: _Choice) -> tuple[float, float]:
        """The mean overlap of the classes with held-out marks, without and with a vote."""
        n = self.n_classes
        confusion = np.zeros((2, n * n))
        for fold in (0, 1) if np.ptp(examples.folds) else ():
            others = replace(examples, weights=examples.weights * (examples.folds != fold))
            classes, taught = self.learn(others, choice, TRIAL_STEPS)
            held = range(fold, len(self.frames), 2) if self.by_image else range(len(self.frames))
            for index in held[:: -(-len(held) // MOST_HELD_OUT)]:
                frame = self.frames[index]
                counts, scored = (
                    frame.patches.counts,
                    (frame.marks != LEFT_OUT) & (self.folds(index) == fold),
                )
                u, _ = taught.memberships(frame.features(choice.kind), counts, classes)
                for row, reach in zip(confusion, (0.0, REACH), strict=True):
                    labels = pick(voted(u, counts, reach), "max")[scored]
                    row += np.bincount(
                        frame.marks[scored].astype(int) * n + labels, minlength=n * n
                    )
        if not confusion.any():  # too few marks to hold any out
            return 1.0, 1.0
        tables = confusion.reshape(2, n, n)
        right, marked = tables.diagonal(axis1=1, axis2=2), tables[0].sum(axis=1) > 0
        overlaps = right / np.maximum(tables.sum(axis=1) + tables.sum(axis=2) - right, 1)
        plain, with_vote = overlaps[:, marked].mean(axis=1)
        return float(plain), float(with_vote)

    def choose(self, examples: _Examples) -> _Choice:
        """The plainest features that leave nothing to gain are the safest on other images."""
        # Colour against the frame's is just colour, until there are frames to compare.
        kinds = KINDS if self.by_image else KINDS[:-1]
        scores: dict[_Choice, tuple[float, float]] = {}
        for kind in kinds:
            # Other exposures do harm where the classes differ in brightness alone.
            for exposures in (len(EXPOSURES), 1)[: 1 + (kind in (kinds[0], kinds[-1]))]:
                choice = _Choice(kind, exposures)
                plain, with_vote = scores[choice] = self.score(examples, choice)
                if max(plain, with_vote) >= NEAR_PERFECT:
                    return replace(choice, reach=0.0 if plain >= with_vote else REACH)
        richest = _Choice(kinds[-1], len(EXPOSURES))
        choice = max(scores, key=lambda key: max(scores[key]) + CLEARLY * (key == richest))
        plain, with_vote = scores[choice]
        return replace(choice, reach=0.0 if plain > with_vote + CLEARLY / 2 else REACH)
