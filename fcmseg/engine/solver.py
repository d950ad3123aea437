"""Iterate a method to its fixed point, on few samples where that gives the same answer."""

from dataclasses import dataclass, field, replace

import numpy as np

from fcmseg.engine.ladders import Ladder
from fcmseg.engine.methods import CLOSEST_SAMPLE, Method
from fcmseg.engine.samples import Planes, Source, blank_sums
from fcmseg.kernels import solver
from fcmseg.kernels.jit import Array
from fcmseg.kernels.rules import OBJECTIVE
from fcmseg.kernels.sums import MASS

SMALL_SWEEP = 1 << 20  # samples x classes x dimensions that one thread iterates without Python
SHARED_WORK = 1 << 18  # the same, over all starts, from which threads pay
TIGHTER = 16  # coarse sweeps are cheap, so they run this much closer to the fixed point
INNER_SWEEPS = 150
FEW_ROUNDS, MOST_ROUNDS = 5, 16
FEW_SAMPLES = 200_000
FLAT = 1e-4  # of the objective: a round that gains less is not worth its sweep
ROUNDING = 2e-8  # of an objective summed from float32
TRUSTED = 64  # in tolerances: how far a last round may move without another exact sweep


@dataclass(frozen=True)
class Plan:
    """A method, its numbers, and when to stop."""

    method: Method
    m: float
    tolerance: float  # the largest shift of a centre that counts as none; below 0, never stop
    max_sweeps: int
    floor: float = 0.0

    @property
    def tuning(self) -> Array:
        return np.array([self.m, self.floor], float)

    def limits(self, real: type) -> Array:
        leaps = self.method.leaps and self.tolerance >= 0
        return np.array(
            [self.tolerance, self.max_sweeps, leaps, 1e-6 if real is np.float32 else 1e-13]
        )


@dataclass
class Run:
    classes: Array
    sums: Array  # of the last sweep
    history: list[float] = field(default_factory=list)
    shift: float = 0.0
    first_shift: float = 0.0

    @property
    def objective(self) -> float:
        return self.history[-1]


@dataclass
class Runs:
    """Several runs, as arrays."""

    classes: Array
    sums: Array
    logs: Array

    @property
    def objectives(self) -> Array:
        last = solver.HISTORY - 1 + self.logs[:, solver.SWEEPS].astype(int)
        return np.asarray(self.logs[np.arange(len(last)), last])

    def __getitem__(self, index: int) -> Run:
        log = self.logs[index]
        history = log[solver.HISTORY : solver.HISTORY + int(log[solver.SWEEPS])].tolist()
        shifts = float(log[solver.SHIFT]), float(log[solver.FIRST_SHIFT])
        return Run(self.classes[index], self.sums[index], history, *shifts)


def descend(source: Source, plan: Plan, starts: Array, correction: Array | None = None) -> Runs:
    """Iterate from each of `starts`. `correction` is added to every sweep, of small Planes."""
    method, dims = plan.method, source.coordinates.dims
    logs = np.zeros((len(starts), solver.HISTORY + plan.max_sweeps))
    runs = Runs(starts.copy(), blank_sums(starts), logs)
    tuning, limits = plan.tuning, plan.limits(source.coordinates.real)
    work = len(source) * starts[0].size if isinstance(source, Planes) else np.inf
    if (
        isinstance(source, Planes)
        and not method.lands
        and (work <= SMALL_SWEEP or correction is not None)
    ):
        iterate = solver.iterator(method.measure, method.rule, method.add, method.update)
        added = blank_sums(starts[0]) if correction is None else correction

        def iterate_span(start: int, stop: int) -> None:
            part, trail = slice(start, stop), np.empty((3, starts.shape[1], dims))
            iterate(
                *source.arguments, runs.classes[part], tuning, limits,
                added, trail, runs.sums[part], logs[part],
            )  # fmt: skip

        source.crew.over(len(starts), iterate_span, max(1, int(SHARED_WORK // work)))
        return runs
    advance, trail = solver.advancer(method.update), np.empty((3, starts.shape[1], dims))
    for classes, sums, log in zip(runs.classes, runs.sums, logs, strict=True):
        while True:
            if method.lands:
                scale_to_closest(source, classes, tuning)
            sums[:] = source.sweep(method, classes, tuning)
            if method.lands:
                sums[:, OBJECTIVE] = lee_logarithm(classes, sums, plan.m) / len(sums)
            if advance(classes, sums, dims, limits, trail, log):
                break
    return runs


def scale_to_closest(source: Source, classes: Array, tuning: Array) -> None:
    """Scale each class by its smallest distance, so that Lee's powers stay in range."""
    classes[:, -1] = 1 / source.sweep(CLOSEST_SAMPLE, classes, tuning)[:, OBJECTIVE]


def lee_logarithm(classes: Array, sums: Array, m: float) -> float:
    """log Σ Σ w d^(1/(1-m)), which fixes both objectives, and itself overflows for m near 1."""
    return float(np.logaddexp.reduce(np.log(sums[:, OBJECTIVE]) - np.log(classes[:, -1]) / (m - 1)))


def settle(source: Source, ladder: Ladder, plan: Plan, classes: Array) -> Run:
    """One run, in which a class that falls empty moves to the sample farthest from the others."""
    history: list[float] = []
    while True:
        run = descend(
            source, replace(plan, max_sweeps=plan.max_sweeps - len(history)), classes[None]
        )[0]
        history += run.history
        classes, empty = run.classes, ~(run.sums[:, MASS] > 0)
        if not empty.any() or empty.all():
            break
        samples, dims = ladder.coarse, source.coordinates.dims
        for i in np.flatnonzero(empty):
            gaps = np.min(
                [samples.distances_to(center[:dims]) for center in classes[~empty]], axis=0
            )
            classes[i, :dims] = samples.values[np.argmax(gaps * (samples.weights > 0))]
            empty[i] = False
        if len(history) >= plan.max_sweeps:
            break
    return replace(run, history=history)


def tighter(plan: Plan, ladder: Ladder) -> Plan:
    return replace(plan, tolerance=max(plan.tolerance / TIGHTER, ladder.grain))


def refine(ladder: Ladder, plan: Plan, classes: Array) -> Run:
    """From a fixed point of the coarse samples to that of the exact ones.

    An exact sweep, less a coarse one at the same centres, tells what the cells have lost. With
    that added to every step, the coarse problem has nearly the exact answer. If a round raises
    the objective, the cells were too wide; finer ones follow, and at last the exact samples.
    """
    history: list[float] = []
    source, coarse = ladder.exact, ladder.coarse
    best = Run(classes, blank_sums(classes), history)
    # Slow rounds stop far from the fixed point. A small image can afford to go all the way.
    small = ladder.n_samples <= FEW_SAMPLES
    while len(history) < (FEW_ROUNDS if small else MOST_ROUNDS):
        sums = source.sweep(plan.method, classes, plan.tuning)
        objective = float(sums[:, OBJECTIVE].sum())
        if not history or (objective <= best.objective * (1 + ROUNDING) and sums[:, MASS].all()):
            best = Run(classes, sums, history)
            history.append(objective)
        elif not plan.method.hard and (closer := ladder.closer_than(coarse)):
            source, coarse = ladder.compact, closer
        else:
            break
        solved = _corrected(coarse, tighter(plan, ladder), best)
        best.shift = solved.first_shift
        if best.shift <= plan.tolerance:
            close = np.abs(solved.classes - best.classes).max() <= TRUSTED * plan.tolerance
            polished = close and solved.shift < best.shift and not plan.method.hard
            return replace(best, classes=solved.classes) if polished else best
        # Classes of pure noise can turn about their middle for ever, at no gain.
        flat = len(history) > 2 and history[-2] - history[-1] <= FLAT * history[-1]
        if flat and best.shift <= plan.tolerance * ladder.leeway:
            return replace(best, shift=0.0)
        if len(history) >= plan.max_sweeps:
            return best
        classes = solved.classes
    left = replace(
        tighter(plan, ladder) if small else plan, max_sweeps=plan.max_sweeps - len(history)
    )
    run = settle(ladder.compact, ladder, left, best.classes)
    return replace(run, history=history + run.history)


def _corrected(coarse: Planes, plan: Plan, exact: Run) -> Run:
    """Solve the coarse problem, corrected so that its first step is the exact one."""
    start, once = exact.classes[None], replace(plan, max_sweeps=1)
    correction = exact.sums - descend(coarse, once, start, blank_sums(exact.classes)).sums[0]
    correction[:, OBJECTIVE] = 0
    brief = replace(plan, max_sweeps=min(plan.max_sweeps, INNER_SWEEPS))
    return descend(coarse, brief, start, correction)[0]
