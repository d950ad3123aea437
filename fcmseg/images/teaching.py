"""Learn classes from marked images, choosing what to look at by marks that were held out."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fcmseg.engine import prototypes
from fcmseg.engine.classes import Classes, pick
from fcmseg.engine.threads import Crew
from fcmseg.images import backdrop, features
from fcmseg.images.features import KINDS, Sight
from fcmseg.images.lessons import Lesson
from fcmseg.images.spaces import is_lab
from fcmseg.kernels.jit import Array
from fcmseg.kernels.labelling import LEFT_OUT

EXPOSURES = (1.0, 0.72, 1.2)  # each image also teaches how it would look darker and brighter
ROUNDS = 2  # of guessing the backdrop, where most cells are unmarked
ROWS = 12_000
ROWS_OF_A_FRAME = 4000  # of each class
BALANCE = 0.7  # a class's share of the rows is its share of the marks to this power
TRIAL_STEPS, FINAL_STEPS = 120, 600
MOST_HELD_OUT = 6
REACH = 2.0
NEAR_PERFECT = 0.985
CLEARLY = 0.08  # held-out scores are noisy; a plainer choice must win by this much


@dataclass(frozen=True, eq=False)
class Taught:
    classes: Classes
    sight: Sight
    centers: Array  # each class's mean, in coordinates
    areas: Array
    rms: float


@dataclass(frozen=True, eq=False)
class _Examples:
    rows: Array  # (exposures, examples, features)
    marks: Array
    weights: Array  # how many cells each stands for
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

    def drawn(
        self, exposures: int, n_features: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        totals = np.bincount(self.marks, self.weights)
        chances = self.weights * np.maximum(totals, 1)[self.marks] ** (BALANCE - 1)
        usable = np.flatnonzero(self.weights)
        firsts = usable[np.unique(self.marks[usable], return_index=True)[1]]
        picks = np.concatenate([firsts, rng.choice(len(chances), ROWS, p=chances / chances.sum())])
        return self.rows[rng.integers(exposures, size=len(picks)), picks, :n_features], self.marks[
            picks
        ]


@dataclass(frozen=True)
class _Choice:
    kind: str
    exposures: int  # how many of EXPOSURES to learn
    reach: float = 0.0


def teach(lessons: list[Lesson], largest: int, seed: int | None, crew: Crew) -> Taught:
    marked = np.sum(
        [np.zeros(256), *(np.bincount(lesson.marks.ravel(), minlength=256) for lesson in lessons)],
        axis=0,
    )
    present = np.flatnonzero(marked[:LEFT_OUT])
    if len(present) < 2:
        found = f"only class {present[0]}" if len(present) else "no class"
        raise ValueError(
            f"the marks show {found}, and teaching needs at least two; mark the background too"
        )
    teacher = _Teacher(lessons, largest, int(present[-1]) + 1, seed, crew)
    examples = given = teacher.examples_of(lessons)
    choice = teacher.choose(given)
    sparse = 2 * marked[:LEFT_OUT].sum() < sum(
        np.count_nonzero(lesson.cells.counts) for lesson in lessons
    )
    for _ in range(ROUNDS * sparse):
        filled, areas = backdrop.guessed(
            lessons, *teacher.learn(examples, choice, 2 * TRIAL_STEPS), crew
        )
        examples = _Examples.joined(
            [given.weighing(areas), teacher.examples_of(filled).weighing(areas)]
        )
    return _measured(lessons, *teacher.learn(examples, choice, FINAL_STEPS), crew)


def _measured(lessons: list[Lesson], classes: Classes, sight: Sight, crew: Crew) -> Taught:
    sums, areas, error = np.zeros((256, lessons[0].coordinates.dims)), np.zeros(256), 0.0
    for lesson in lessons:
        counts, marks = lesson.cells.counts, lesson.marks.ravel()
        error += features.graded(lesson.seen(sight.kind), counts, sight, classes, crew)[1]
        areas += np.bincount(marks, counts.ravel(), 256)
        for column, plane in enumerate(lesson.cells.planes(lesson.coordinates, crew)):
            sums[:, column] += np.bincount(marks, (plane * counts).ravel(), 256)
    with np.errstate(invalid="ignore"):
        centers = (sums / areas[:, None])[: classes.count]
    return Taught(
        classes, sight, centers, areas[: classes.count], float(np.sqrt(error / areas.sum()))
    )


@dataclass(frozen=True, eq=False)
class _Teacher:
    lessons: list[Lesson]
    largest: int
    n_classes: int
    seed: int | None
    crew: Crew

    @functools.cached_property
    def by_image(self) -> bool:
        """Whole images are held out if either half shows every class, and otherwise patches."""
        shown = [set(np.unique(lesson.marks).tolist()) - {LEFT_OUT} for lesson in self.lessons]
        return set().union(*shown[::2]) == set().union(*shown[1::2])

    def folds(self, index: int) -> Array:
        marks = self.lessons[index].marks
        if self.by_image:
            return np.full(marks.shape, index % 2)
        rows, columns = (np.arange(n) * 8 // n for n in marks.shape)
        folds = ((rows[:, None] + columns) % 2).ravel()
        for mark in np.setdiff1d(marks, LEFT_OUT):
            where = np.flatnonzero(marks == mark)
            if not 0.2 < folds[where].mean() < 0.8:  # a short stroke is cut in two
                folds[where] = np.arange(len(where)) * 2 // len(where)
        return np.asarray(folds.reshape(marks.shape))

    def examples_of(self, lessons: list[Lesson]) -> _Examples:
        most = max(200, min(ROWS_OF_A_FRAME, 10 * ROWS // len(lessons)))

        def draw(index: int) -> _Examples:
            rng = np.random.default_rng(None if self.seed is None else (self.seed, index))
            marks = lessons[index].marks.ravel()
            picks, weights = [np.empty(0, int)], [np.empty(0)]
            for mark in np.setdiff1d(marks, LEFT_OUT):
                where = np.flatnonzero(marks == mark)
                picks.append(rng.choice(where, min(most, len(where)), replace=False))
                weights.append(np.full(len(picks[-1]), len(where) / len(picks[-1])))
            chosen = np.concatenate(picks)
            views = (lessons[index].seen(KINDS[-1], exposure) for exposure in EXPOSURES)
            rows = np.stack([view.reshape(len(view), -1)[:, chosen].T for view in views])
            return _Examples(
                rows, marks[chosen], np.concatenate(weights), self.folds(index).ravel()[chosen]
            )

        return _Examples.joined(self.crew.map(draw, range(len(lessons))))

    def learn(self, examples: _Examples, choice: _Choice, steps: int) -> tuple[Classes, Sight]:
        rng, at = np.random.default_rng(self.seed), self.lessons[0].coordinates
        rows, marks = examples.drawn(
            choice.exposures, features.n_features(choice.kind, at.dims, is_lab(at)), rng
        )
        classes, scales = prototypes.learn(rows, marks, self.n_classes, steps, rng)
        return classes, Sight(choice.kind, self.largest, choice.reach, scales)

    def score(self, examples: _Examples, choice: _Choice) -> tuple[float, float]:
        """The mean overlap of the classes with held-out marks, without and with a vote."""
        n = self.n_classes
        confusion = np.zeros((2, n * n))
        for fold in (0, 1) if np.ptp(examples.folds) else ():
            others = replace(examples, weights=examples.weights * (examples.folds != fold))
            classes, sight = self.learn(others, choice, TRIAL_STEPS)
            held = range(fold, len(self.lessons), 2) if self.by_image else range(len(self.lessons))
            for index in held[:: -(-len(held) // MOST_HELD_OUT)]:
                lesson = self.lessons[index]
                counts, scored = (
                    lesson.cells.counts,
                    (lesson.marks != LEFT_OUT) & (self.folds(index) == fold),
                )
                u, _ = features.graded(lesson.seen(choice.kind), counts, sight, classes, self.crew)
                for row, reach in zip(confusion, (0.0, REACH), strict=True):
                    labels = pick(features.voted(u, counts, reach), "max")[scored]
                    row += np.bincount(
                        lesson.marks[scored].astype(int) * n + labels, minlength=n * n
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
