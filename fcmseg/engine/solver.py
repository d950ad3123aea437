"""What every method may ask for: a search among starts, and a run to the exact answer."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fcmseg.engine import starts
from fcmseg.engine.descent import Plan, Run, descend, settle, tighter
from fcmseg.engine.genetic import evolve
from fcmseg.engine.iteration import Iteration, closest_pair
from fcmseg.engine.refining import refine
from fcmseg.engine.sample_sets import SampleSets
from fcmseg.engine.samples import Source
from fcmseg.engine.settings import USUAL_M, Settings
from fcmseg.engine.starts import Draw, Rng
from fcmseg.kernels.sums import MASS, OBJECTIVE
from fcmseg.kernels.views import Array

RIVAL = 1.03  # the small set can misrank optima whose objectives are this close
MOST_RIVALS = 3
COLLAPSED = 0.1  # centres this close, relative to the classes' radius, are one
HIDDEN_BY_BINS = 0.3  # share of the objective; above it, the bins were too wide for the search
# A photo's spread is under 20 times the radius of even 64 classes. Beyond this, a far class set it.
FAR_CLASS = 64
# Of one class's part of the objective. To win a class, a rare colour must add about all of that.
MISSED = 0.2
OTHER_MASS = 0.25


@dataclass
class Solution:
    iteration: Iteration
    prototypes: Array
    objective: float  # in the data's own units, like the history
    history: list[float]
    converged: bool
    warnings: list[str] = field(default_factory=list)


class Found(NamedTuple):
    """The best optimum of the coarse samples."""

    plan: Plan
    run: Run
    ends: Array  # where all the starts ended


@dataclass
class Solver:
    """Takes every shortcut that keeps the answer."""

    sets: SampleSets
    settings: Settings
    given: Array | None  # centres to start from, in coordinates
    unit: float = 1.0  # the length of a coordinate, in the data's units

    @property
    def dims(self) -> int:
        return self.sets.source.coordinates.dims

    @property
    def m(self) -> float:
        return self.settings.m or USUAL_M

    @property
    def exact(self) -> Source:
        return self.sets.exact

    @property
    def compact(self) -> Source:
        return self.sets.compact

    def rng(self) -> Rng:
        seed = self.settings.random_state
        return Rng(np.random.PCG64(None if seed is None else _seed_sequence(seed)))

    def plan(self, iteration: Iteration) -> Plan:
        tolerance = max(self.settings.tol * self.sets.spread, 2 * self.sets.rounding)
        return Plan(iteration, tolerance, self.settings.max_iter)

    def converging(self) -> "Solver":
        """A solver for a run that must end at its fixed point, as one that gives a start."""
        return self

    def few_values(self, most: int) -> Array | None:
        return self.sets.few_values(most)

    def parted(self, centers: Array) -> Array:
        return starts.parted(centers, self.sets, self.rng())

    def coincide(self, centers: Array, within: float) -> bool:
        return closest_pair(centers) <= within**2

    def collapsed(self, run: Run) -> bool:
        """Whether two centres are far closer to each other than to their samples."""
        return self.coincide(run.prototypes[:, : self.dims], COLLAPSED * run.radius)

    def search(self, iterations: Sequence[Iteration], count: int, draw: Draw) -> Found:
        """Try several starts, with the first of `iterations` whose centres stay apart."""
        for iteration in iterations:
            found = self._search(self.plan(iteration), count, draw)
            if iteration is iterations[-1] or not self.collapsed(found.run):
                break
        return found

    def _search(self, plan: Plan, count: int, draw: Draw) -> Found:
        sets, n_init = self.sets, self.settings.n_init
        if self.given is not None:
            start = plan.iteration.prototypes_at(self.parted(self.given))[None]
            return Found(plan, self._best_coarse(plan, start), start)
        n_starts = starts.usual_starts(count) if n_init == "auto" else n_init
        begun = draw(sets, plan, count, n_starts, self.rng())
        runs = descend(sets.small, starts.loose(plan, sets), begun)
        chosen = starts.distinct_best(runs, sets, MOST_RIVALS, RIVAL)
        # Where the small set is all the samples, the history should tell the whole run.
        rivals = (begun if sets.small is sets.exact else runs.prototypes)[chosen]
        return Found(plan, self._best_coarse(plan, rivals), runs.prototypes)

    def solve(self, iterations: Sequence[Iteration], count: int, draw: Draw) -> tuple[Plan, Run]:
        """Search, and bring the best optimum to the exact samples."""
        plan, coarse_run, ends = self.search(iterations, count, draw)
        run = self._made_exact(plan, coarse_run)
        if self._misled_by_sample(plan, run):
            self.sets = self.sets.unthinned()
            return self.solve(iterations, count, draw)
        if plan.iteration.round_classes and (closer := self._beside_a_far_class(run)):
            self.sets = closer
            return self.solve(iterations, count, draw)
        if self.given is not None:
            return plan, run
        hidden = coarse_run.objective < (1 - HIDDEN_BY_BINS) * run.objective
        if hidden and plan.iteration.round_classes and (finer := self.sets.finer()):
            self.sets = finer
            return self.solve(iterations, count, draw)
        if self.settings.init == "genetic":
            fittest = self._best_coarse(plan, evolve(self.sets, plan, ends, self.rng()))
            run = min(run, self._made_exact(plan, fittest), key=lambda run: run.objective)
        return plan, run

    def _misled_by_sample(self, plan: Plan, run: Run) -> bool:
        """Whether the exact sums show something rare that the sample lacks, or has too much of."""
        if not (self.sets.are_of_thinned and (thinned := self.sets.thinned)):
            return False
        own = run.thinned_sums
        own = thinned.sweep(plan.iteration, run.prototypes) if own is None else own
        missed = abs(own[:, OBJECTIVE].sum() - run.objective) * len(own)
        off = np.abs(own[:, MASS] - run.sums[:, MASS]) > OTHER_MASS * run.sums[:, MASS]
        return bool(missed > MISSED * abs(run.objective) or off.any())

    def _beside_a_far_class(self, run: Run) -> SampleSets | None:
        """Sets of a smaller scale, if a far class has made the tolerance too wide for the rest."""
        centers = run.prototypes[:, : self.dims]
        if len(centers) < 3 or not self.sets.spread > FAR_CLASS * run.radius:
            return None
        length = max(run.radius, float(np.sqrt(closest_pair(centers))))
        if not self.sets.spread > FAR_CLASS * length > 0:
            return None
        gaps = np.linalg.norm(centers[:, None] - centers, axis=-1)
        crowded = centers[(gaps <= 2 * length).sum(axis=1) > 1]
        return self.sets.at_scale(length, np.abs(crowded).max(axis=0))

    def converge(self, plan: Plan, prototypes: Array) -> Run:
        """Run from one start, by way of the coarse samples."""
        return self._made_exact(plan, self._best_coarse(plan, prototypes[None]))

    def converge_exactly(self, plan: Plan, prototypes: Array) -> Run:
        """Run from one start on the exact samples alone."""
        return settle(self.compact, self.sets, plan, prototypes)

    def solution(self, plan: Plan, run: Run) -> Solution:
        """For an objective that is a sum of squared distances."""
        objective, area = run.objective, self.unit**2
        if run.shift > plan.tolerance:  # the last step was long, so the last sweep is out of date
            objective = float(self.exact.sweep(plan.iteration, run.prototypes)[:, OBJECTIVE].sum())
        history, converged = [area * x for x in run.history], run.shift <= max(plan.tolerance, 0)
        return Solution(plan.iteration, run.prototypes, area * objective, history, converged)

    def _best_coarse(self, plan: Plan, rivals: Array) -> Run:
        sets = self.sets
        if sets.exact is sets.coarse:
            plan = tighter(plan, sets)
        elif plan.iteration.repels:  # others creep together, and must be followed to the end
            plan = Plan(plan.iteration, plan.tolerance, min(plan.max_sweeps, starts.SEARCH_SWEEPS))
        runs = [settle(sets.coarse, sets, plan, rival) for rival in rivals]
        return min(runs, key=lambda run: run.objective)

    def _made_exact(self, plan: Plan, run: Run) -> Run:
        sets = self.sets
        return run if sets.exact is sets.coarse else refine(sets, plan, run)


_seed_sequence = functools.lru_cache(16)(np.random.SeedSequence)  # which is slow to make


class TextbookSolver(Solver):
    """For `tol=0` from given centres: exactly `max_iter` iterations on every sample."""

    given: Array

    @property
    def exact(self) -> Source:
        return self.sets.source

    @property
    def compact(self) -> Source:
        return self.sets.source

    def plan(self, iteration: Iteration) -> Plan:
        return Plan(iteration, -1.0, self.settings.max_iter)

    def converging(self) -> Solver:
        usual = replace(self.settings, tol=Settings.tol, max_iter=Settings.max_iter)
        return Solver(self.sets, usual, self.given, self.unit)

    def few_values(self, most: int) -> None:
        return None

    def parted(self, centers: Array) -> Array:
        return centers

    def coincide(self, centers: Array, within: float) -> bool:
        return False

    def solve(self, iterations: Sequence[Iteration], count: int, draw: Draw) -> tuple[Plan, Run]:
        plan = self.plan(iterations[0])
        return plan, self.converge(plan, plan.iteration.prototypes_at(self.given))

    def converge(self, plan: Plan, prototypes: Array) -> Run:
        return self.converge_exactly(plan, prototypes)
