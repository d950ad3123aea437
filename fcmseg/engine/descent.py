"""Repeat an iteration to its fixed point, on one set of samples."""

from dataclasses import dataclass, field, replace

import numpy as np

from fcmseg import threads
from fcmseg.caching import cached_property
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
    thinned_sums: Array | None = None  # of the thinned samples at the same centres, if known

    @property
    def objective(self) -> float:
        return self.history[-1]

    @cached_property
    def radius(self) -> float:
        """The RMS distance from the centres to their samples."""
        return float(np.sqrt(abs(self.sums[:, OBJECTIVE].sum()) / self.sums[:, MASS].sum()))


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
    return max(1, len(source)) * starts.shape[1] * (starts.shape[2] + 1)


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
    return *steps, np.zeros((iterating.TRAIL_ROWS, count * dims)), np.empty(dims * (dims + 8))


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


def corrected(coarse: Planes, plan: Plan, exact: Run) -> Run:
    """Solve the coarse problem, corrected so that its first step is the exact one."""
    correction = exact.sums - coarse.sweep(plan.iteration, exact.prototypes)
    correction[:, OBJECTIVE] = 0
    return _descend_compiled(coarse, plan, exact.prototypes[None], correction)[0]
