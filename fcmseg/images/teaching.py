"""Learn classes from marked images, choosing what to look at by marks that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fcmseg.engine import prototypes
from fcmseg.engine.classes import Classes, pick
from fcmseg.engine.samples import Coordinates
from fcmseg.engine.threads import Crew
from fcmseg.images import features
from fcmseg.images.cells import Cells, cell_size, shrunk
from fcmseg.images.features import KINDS, Sight
from fcmseg.images.pixels import Pixels
from fcmseg.kernels.jit import Array
from fcmseg.kernels.labelling import LEFT_OUT

EXPOSURES = (1.0, 0.72, 1.2)  # each image also teaches how it would look darker and brighter
LARGEST_CELL = 4
ROWS = 12_000
ROWS_OF_A_FRAME = 4000  # of each class
BALANCE = 0.7  # a class's share of the rows is its share of the marks to this power
TRIAL_STEPS, FINAL_STEPS = 120, 600
MOST_HELD_OUT = 6
REACH = 2.0
NEAR_PERFECT = 0.985
CLEARLY = 0.08  # held-out scores are noisy; a plainer choice must win by this much


@dataclass(frozen=True, eq=False)
class Lesson:
    """One marked frame, in cells."""

    cells: Cells
    coordinates: Coordinates
    marks: Array

    def seen(self, kind: str, is_lab: bool, exposure: float = 1.0) -> Array:
        planes = self.cells.planes(self.coordinates, Crew(), exposure)
        return features.features(planes, self.cells.counts, kind, is_lab)


@dataclass(frozen=True, eq=False)
class Taught:
    classes: Classes
    sight: Sight
    centers: Array  # each class's mean, in coordinates
    areas: Array
    rms: float


def largest_cell(marks: Sequence[Array]) -> int:
    """The largest cell in which every class survives: thin things need small ones."""
    size = LARGEST_CELL
    while size > 1:
        marked, kept = np.zeros((2, 256))
        for numbers in marks:
            side = min(size, cell_size(numbers.shape, features.CELLS))
            for frame in numbers.reshape(-1, *numbers.shape[-2:]) if side > 1 else ():
                present, counts = _counts_in_cells(frame, side)
                marked[present] += counts.sum(axis=(1, 2))
                kept[present] += (counts * (2 * counts > counts.sum(axis=0))).sum(axis=(1, 2))
        if (kept >= 0.7 * marked).all():
            break
        size //= 2
    return size


def _counts_in_cells(frame: Array, size: int) -> tuple[Array, Array]:
    padded = np.pad(frame, [(0, -n % size) for n in frame.shape], constant_values=LEFT_OUT)
    present = np.flatnonzero(np.bincount(frame.ravel(), minlength=256)[:LEFT_OUT])
    counts = np.zeros((len(present), len(padded) // size, padded.shape[1] // size), np.uint8)
    for y in range(size):
        for x in range(size):
            counts += padded[y::size, x::size] == present[:, None, None]
    return present, counts


def lessons_of(
    pixels: Pixels, coordinates: Coordinates, marks: Array, largest: int, crew: Crew
) -> list[Lesson]:
    size = min(largest, cell_size(pixels.shape, features.CELLS))
    lessons = []
    for cells, frame in zip(
        shrunk(pixels, size, crew), marks.reshape(-1, *marks.shape[-2:]), strict=True
    ):
        present, counts = _counts_in_cells(frame, size)
        if len(present):
            marked = counts.any(axis=0) & (cells.counts > 0)
            numbers = np.where(marked, present[counts.argmax(axis=0)], LEFT_OUT).astype(np.uint8)
            # The pixels are not needed again, and there may be many images.
            small = replace(cells, image=np.empty((0, 0)), keep=np.empty(0))
            lessons.append(Lesson(small, coordinates, numbers))
    return lessons


@dataclass
class _Examples:
    rows: Array  # (exposures, examples, features)
    marks: Array
    weights: Array  # how many cells each stands for
    folds: Array

    def drawn(
        self, among: Array, exposures: int, n_features: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        weights = self.weights * among
        totals = np.bincount(self.marks, weights)
        chances = weights * np.maximum(totals, 1)[self.marks] ** (BALANCE - 1)
        firsts = np.flatnonzero(among)[np.unique(self.marks[among], return_index=True)[1]]
        picks = np.concatenate([firsts, rng.choice(len(chances), ROWS, p=chances / chances.sum())])
        return self.rows[rng.integers(exposures, size=len(picks)), picks, :n_features], self.marks[
            picks
        ]


def teach(
    lessons: list[Lesson], largest: int, is_lab: bool, seed: int | None, crew: Crew
) -> Taught:
    marked = sum(np.bincount(lesson.marks.ravel(), minlength=256)[:LEFT_OUT] for lesson in lessons)
    present = np.flatnonzero(marked)
    if len(present) < 2:
        found = f"only class {present[0]}" if len(present) else "no class"
        raise ValueError(
            f"the marks show {found}, and teaching needs at least two; mark the background too"
        )
    teacher = _Teacher(lessons, largest, is_lab, int(present[-1]) + 1, seed, crew)
    kind, exposures, reach = teacher.choose()
    everything = np.ones(len(teacher.examples.marks), bool)
    classes, sight = teacher.learn(kind, exposures, everything, FINAL_STEPS)
    sums, areas, error = np.zeros((classes.count, lessons[0].coordinates.dims)), np.zeros(256), 0.0
    for lesson in lessons:
        counts, marks = lesson.cells.counts, lesson.marks.ravel()
        error += features.graded(lesson.seen(kind, is_lab), counts, sight, classes, crew)[1]
        areas += np.bincount(marks, counts.ravel(), 256)
        for column, plane in enumerate(lesson.cells.planes(lesson.coordinates, crew)):
            sums[:, column] += np.bincount(marks, (plane * counts).ravel(), 256)[: classes.count]
    with np.errstate(invalid="ignore"):
        centers = sums / areas[: classes.count, None]
    rms = float(np.sqrt(error / areas.sum()))
    return Taught(classes, replace(sight, reach=reach), centers, areas[: classes.count], rms)


class _Teacher:
    def __init__(
        self,
        lessons: list[Lesson],
        largest: int,
        is_lab: bool,
        n_classes: int,
        seed: int | None,
        crew: Crew,
    ) -> None:
        self.lessons, self.largest, self.is_lab, self.n_classes = (
            lessons,
            largest,
            is_lab,
            n_classes,
        )
        self.seed, self.crew = seed, crew
        # Whole images are held out if either half shows every class, and otherwise patches.
        halves = [
            {int(k) for lesson in lessons[i::2] for k in np.unique(lesson.marks)} - {LEFT_OUT}
            for i in (0, 1)
        ]
        self.by_image = halves[0] == halves[1]
        parts = crew.map(self._examples_of, range(len(lessons)))
        self.examples = _Examples(
            np.concatenate([part.rows for part in parts], axis=1),
            *(
                np.concatenate([getattr(part, name) for part in parts])
                for name in ("marks", "weights", "folds")
            ),
        )

    def _folds(self, index: int) -> Array:
        shape = self.lessons[index].marks.shape
        if self.by_image:
            return np.full(shape, index % 2)
        rows, columns = (np.arange(n) * 8 // n for n in shape)
        return np.asarray((rows[:, None] + columns) % 2)

    def _examples_of(self, index: int) -> _Examples:
        lesson, rng = (
            self.lessons[index],
            np.random.default_rng(None if self.seed is None else (self.seed, index)),
        )
        marks, picks, weights = lesson.marks.ravel(), [], []
        most = max(200, min(ROWS_OF_A_FRAME, 10 * ROWS // len(self.lessons)))
        for mark in np.setdiff1d(marks, LEFT_OUT):
            where = np.flatnonzero(marks == mark)
            picks.append(rng.choice(where, min(most, len(where)), replace=False))
            weights.append(np.full(len(picks[-1]), len(where) / len(picks[-1])))
        chosen = np.concatenate([np.empty(0, int), *picks])
        views = (lesson.seen(KINDS[-1], self.is_lab, exposure) for exposure in EXPOSURES)
        rows = np.stack([view.reshape(len(view), -1)[:, chosen].T for view in views])
        return _Examples(
            rows, marks[chosen], np.concatenate([[], *weights]), self._folds(index).ravel()[chosen]
        )

    def learn(self, kind: str, exposures: int, among: Array, steps: int) -> tuple[Classes, Sight]:
        rng = np.random.default_rng(self.seed)
        count = features.n_features(kind, self.lessons[0].coordinates.dims, self.is_lab)
        rows, marks = self.examples.drawn(among, exposures, count, rng)
        classes, scales = prototypes.learn(rows, marks, self.n_classes, steps, rng)
        return classes, Sight(kind, self.largest, 0.0, scales)

    def score(self, kind: str, exposures: int) -> tuple[float, float]:
        """The mean overlap of the classes with held-out marks, without and with a vote."""
        n = self.n_classes
        confusion = np.zeros((2, n * n))
        for fold in (0, 1):
            among = self.examples.folds != fold
            if among.all() or not among.any():
                continue
            classes, sight = self.learn(kind, exposures, among, TRIAL_STEPS)
            held = range(fold, len(self.lessons), 2) if self.by_image else range(len(self.lessons))
            for index in held[:: -(-len(held) // MOST_HELD_OUT)]:
                lesson = self.lessons[index]
                counts, scored = (
                    lesson.cells.counts,
                    (lesson.marks != LEFT_OUT) & (self._folds(index) == fold),
                )
                u, _ = features.graded(
                    lesson.seen(kind, self.is_lab), counts, sight, classes, self.crew
                )
                for row, reach in zip(confusion, (0.0, REACH), strict=True):
                    labels = pick(features.voted(u, counts, reach), "max")[scored]
                    row += np.bincount(
                        lesson.marks[scored].astype(int) * n + labels, minlength=n * n
                    )
        tables = confusion.reshape(2, n, n)
        right, marked = tables.diagonal(axis1=1, axis2=2), tables[0].sum(axis=1) > 0
        overlaps = right / np.maximum(tables.sum(axis=1) + tables.sum(axis=2) - right, 1)
        plain, with_vote = overlaps[:, marked].sum(axis=1) / max(1, marked.sum())
        return float(plain), float(with_vote)

    def choose(self) -> tuple[str, int, float]:
        """Return the features, how many of EXPOSURES to learn, and the reach of the vote.

        The plainest features that leave nothing to gain are the safest on other images.
        """
        every = len(EXPOSURES)
        # Colour against the frame's is just colour, until there are frames to compare.
        kinds, scores = KINDS if self.by_image else KINDS[:-1], {}
        for kind in kinds:
            scores[kind, every] = self.score(kind, every)
            if max(scores[kind, every]) < NEAR_PERFECT and kind in (kinds[0], kinds[-1]):
                scores[kind, 1] = self.score(kind, 1)  # the classes may differ in brightness alone
            for choice, (plain, with_vote) in scores.items():
                if max(plain, with_vote) >= NEAR_PERFECT:
                    return *choice, 0.0 if plain >= with_vote else REACH
        richest = kinds[-1], every
        choice = max(scores, key=lambda key: max(scores[key]) + CLEARLY * (key == richest))
        plain, with_vote = scores[choice]
        return *choice, 0.0 if plain > with_vote + CLEARLY / 2 else REACH
