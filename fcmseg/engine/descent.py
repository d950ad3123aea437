"""Repeat an iteration to its fixed point, on few samples where that gives the same answer."""

from dataclasses import dataclass, field, replace

import numpy as np

from fcmseg import threads
from fcmseg.engine.iteration import Iteration, zero_sums
from fcmseg.engine.sample_sets import SampleSets
from fcmseg.engine.samples import Planes, Sweepable
from fcmseg.kernels import iterating, loading
from fcmseg.kernels.passes import Pass, address_of_step
from fcmseg.kernels.sums import MASS, OBJECTIVE
from fcmseg.kernels.views import Array

SMALL_SWEEP = 1 << 20  # samples x prototypes' numbers that one thread iterates without Python
SHARED_WORK = 1 << 18  # the same, over all starts, from which threads pay
TIGHTER = 16  # coarse sweeps are cheap, so they run this much closer to the fixed point
INNER_SWEEPS = 150  # of the coarse samples in one round; a round that needs more has stalled
FEW_ROUNDS, MOST_ROUNDS = 5, 16  # after which sweeping the exact samples is quicker
FEW_SAMPLES = 200_000  # up to here, that is so after FEW_ROUNDS
FLAT = 1e-4  # of the objective: a round that gains less is not worth its sweep
ROUNDING = 2e-8  # of an objective summed from float32
TRUSTED = 64  # in tolerances: how far a last round may move without another exact sweep


@dataclass(frozen=True)
class Plan:
    """An iteration, and when to stop it."""

    iteration: Iteration
    tolerance: float  # the largest shift of a centre that counts as none; below 0, never stop
    max_sweeps: int


@dataclass
class Run:
    prototypes: Array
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

    prototypes: Array
    sums: Array
    logs: Array

    @property
    def objectives(self) -> Array:
        last = iterating.HISTORY - 1 + self.logs[:, iterating.SWEEPS].astype(int)
        return np.asarray(self.logs[np.arange(len(last)), last])

    def __getitem__(self, index: int) -> Run:
        log = self.logs[index]
        history = log[iterating.HISTORY :][: int(log[iterating.SWEEPS])].tolist()
        shifts = float(log[iterating.SHIFT]), float(log[iterating.FIRST_SHIFT])
        return Run(self.prototypes[index], self.sums[index], history, *shifts)


def descend(source: Sweepable, plan: Plan, starts: Array) -> Runs:
    """Iterate from each of `starts`."""
    if isinstance(source, Planes) and _work(source, starts) <= SMALL_SWEEP:
        return _descend_compiled(source, plan, starts, zero_sums(starts[0]))
    runs, iteration = _begun(source, plan, starts), plan.iteration
    no_samples = loading.of_planes(np.empty((iteration.dims, 0)), np.empty(0))._replace(steps=())
    for prototypes, sums, log in zip(runs.prototypes, runs.sums, runs.logs, strict=True):
        tiles = Pass(no_samples, (), prototypes, iteration.m, iteration.floor, sums=sums)
        advancing = _advancing(iteration, len(prototypes))
        while not log[iterating.OVER]:
            sums[:] = source.sweep(iteration, prototypes)
            iterating.advance_once(tiles.untyped_tile, *advancing, log)
    return runs


def _descend_compiled(source: Planes, plan: Plan, starts: Array, correction: Array) -> Runs:
    """Each run stays on one thread. `correction` is added to every sweep."""
    runs, iteration, reading = _begun(source, plan, starts), plan.iteration, source.reading
    steps = iteration.distance + iteration.rule + iteration.add

    def iterate_some(start: int, stop: int) -> None:
        tiles = Pass(reading, steps, starts[0], iteration.m, iteration.floor, sums=correction)
        iterating.iterate(
            tiles.untyped_tile, *_advancing(iteration, starts.shape[1]), len(source), correction,
            runs.prototypes[start:stop], runs.sums[start:stop], runs.logs[start:stop],
        )  # fmt: skip

    threads.over(len(starts), iterate_some, max(1, SHARED_WORK // _work(source, starts)))
    return runs


def _work(source: Planes, starts: Array) -> int:
    return len(source) * starts.shape[1] * (starts.shape[2] + 1)


def _begun(source: Sweepable, plan: Plan, starts: Array) -> Runs:
    accelerate = plan.iteration.accelerated and plan.tolerance >= 0
    rounding = 1e-6 if source.coordinates.real is np.float32 else 1e-13
    logs = np.zeros((len(starts), iterating.HISTORY + plan.max_sweeps))
    logs[:, : iterating.SWEEPS] = plan.tolerance, plan.max_sweeps, accelerate, rounding
    return Runs(starts.copy(), zero_sums(starts), logs)


def _advancing(iteration: Iteration, count: int) -> tuple[int, int, Array, Array]:
    """The steps and the room that the kernels need to move `count` prototypes on."""
    dims = iteration.dims
    steps = address_of_step(iterating.advance), address_of_step(iteration.update)
    return *steps, np.empty((3, count * dims)), np.empty(dims * (dims + 8))


def settle(source: Sweepable, sets: SampleSets, plan: Plan, prototypes: Array) -> Run:
    """One run, in which a class that falls empty moves to the sample farthest from the others."""
    history: list[float] = []
    dims = plan.iteration.dims
    while True:
        run = descend(source, plan, prototypes[None])[0]
        history += run.history
        prototypes, empty = run.prototypes, ~(run.sums[:, MASS] > 0)
        if not empty.any() or empty.all():
            break
        for i in np.flatnonzero(empty):
            gaps = np.min([sets.coarse.distances_to(v) for v in prototypes[~empty, :dims]], axis=0)
            prototypes[i, :dims] = sets.coarse.values[np.argmax(gaps * (sets.coarse.weights > 0))]
            empty[i] = False
        plan = replace(plan, max_sweeps=plan.max_sweeps - len(run.history))
        if plan.max_sweeps <= 0:
            break
    run.history = history
    return run


def tighter(plan: Plan, sets: SampleSets) -> Plan:
    return Plan(plan.iteration, max(plan.tolerance / TIGHTER, sets.rounding), plan.max_sweeps)


def refine(sets: SampleSets, plan: Plan, prototypes: Array) -> Run:
    """From a fixed point of the coarse samples to that of the exact ones.

    An exact sweep, less a coarse one at the same centres, tells what the bins have lost. With
    that added to every step, the coarse problem has nearly the exact answer. If a round raises
    the objective, the bins were too wide; finer ones follow, and at last the exact samples.
    """
    history: list[float] = []
    source, coarse, iteration = sets.exact, sets.coarse, plan.iteration
    best = Run(prototypes, zero_sums(prototypes), history)
    # Slow rounds stop far from the fixed point. A small image can afford to go all the way.
    small = sets.n_samples <= FEW_SAMPLES
    while len(history) < (FEW_ROUNDS if small else MOST_ROUNDS):
        sums = source.sweep(iteration, prototypes)
        objective = float(sums[:, OBJECTIVE].sum())
        if not history or (objective <= history[-1] * (1 + ROUNDING) and sums[:, MASS].all()):
            best = Run(prototypes, sums, history)
            history.append(objective)
        elif iteration.continuous and (closer := sets.closer_than(coarse)):
            source, coarse = sets.compact, closer
        else:
            break
        solved = _corrected(coarse, tighter(plan, sets), best)
        best.shift = solved.first_shift
        if best.shift <= plan.tolerance:
            close = np.abs(solved.prototypes - best.prototypes).max() <= TRUSTED * plan.tolerance
            if close and solved.shift < best.shift and iteration.continuous:
                best.prototypes = solved.prototypes
            return best
        if _is_flat(history) and best.shift <= _when_flat(plan, sets):
            return replace(best, shift=0.0)
        if len(history) >= plan.max_sweeps:
            return best
        prototypes = solved.prototypes
    rest = replace(
        tighter(plan, sets) if small else plan, max_sweeps=plan.max_sweeps - len(history)
    )
    run = settle(sets.compact, sets, rest, best.prototypes)
    return replace(run, history=history + run.history)


def _is_flat(history: list[float]) -> bool:
    """Classes of pure noise can turn about their middle for ever, at no gain."""
    return len(history) > 2 and history[-2] - history[-1] <= FLAT * history[-1]


def _when_flat(plan: Plan, sets: SampleSets) -> float:
    """The tolerance where the objective is flat: `tol` times 0.8 of the range, not the spread.

    With 8 bits that is still under 0.01 of a grey level. It is one to five times the usual one.
    """
    return plan.tolerance * float(np.clip(0.8 * sets.extent / sets.spread, 1, 5))


def _corrected(coarse: Planes, plan: Plan, exact: Run) -> Run:
    """Solve the coarse problem, corrected so that its first step is the exact one."""
    correction = exact.sums - coarse.sweep(plan.iteration, exact.prototypes)
    correction[:, OBJECTIVE] = 0
    brief = Plan(plan.iteration, plan.tolerance, min(plan.max_sweeps, INNER_SWEEPS))
    return _descend_compiled(coarse, brief, exact.prototypes[None], correction)[0]
