"""Where the iteration begins, and the choice among several beginnings."""

import math
from collections.abc import Callable

import numpy as np

from fcmseg.engine import iteration
from fcmseg.engine.descent import Plan, Runs, descend
from fcmseg.engine.sample_sets import SampleSets
from fcmseg.engine.samples import Planes
from fcmseg.kernels.seeding import seed
from fcmseg.kernels.views import Array

Rng = np.random.Generator
Draw = Callable[[SampleSets, Plan, int, int, Rng], Array]  # for (classes, starts): their prototypes

HARD_SWEEPS = 6  # enough to spread the seeds out; the method's own iteration does the rest
SEARCH_SWEEPS = 100
SEARCH_TOLERANCE = 5e-4  # of the spread: enough to tell optima apart
SAME_OPTIMUM = 0.04  # of the spread: runs that end closer than this would end as one


def usual_starts(n_classes: int) -> int:
    """Enough to end within 0.1% of the best of 30 on nearly all photos, for up to 8 classes."""
    # With many classes the optima differ little, and each start costs far more.
    return min(max(8, 3 * n_classes), 32, max(6, 4096 // n_classes**2))


def seeded(samples: Planes, centers: Array, given: int, rng: Rng) -> Array:
    """Return `centers` (starts, classes, dims), with those from `given` on drawn by k-means++."""
    starts, n_classes, _ = centers.shape
    draws = rng.random((starts, n_classes, 2 + int(math.log(n_classes))))
    centers = np.array(centers, float, order="C")
    work = np.empty((4, max(samples.planes.shape)), samples.planes.dtype)
    seed(samples.planes, samples.weights, draws, given, work, centers)
    return centers


def from_hard(sets: SampleSets, plan: Plan, n_classes: int, count: int, rng: Rng) -> Array:
    dims = plan.iteration.dims
    centers = seeded(sets.small, np.empty((count, n_classes, dims)), 0, rng)
    brief = Plan(iteration.hard(dims, plan.iteration.m), loose(plan, sets).tolerance, HARD_SWEEPS)
    return plan.iteration.prototypes_at(descend(sets.small, brief, centers).prototypes)


def from_samples(sets: SampleSets, plan: Plan, n_classes: int, count: int, rng: Rng) -> Array:
    """Distinct samples, drawn by weight."""
    values, which = np.unique(sets.small.values, axis=0, return_inverse=True)
    weights = np.bincount(which.ravel(), sets.small.weights)
    with np.errstate(divide="ignore"):
        picks = np.argsort(rng.exponential(size=(count, len(values))) / weights, axis=1)
    return plan.iteration.prototypes_at(values[picks.take(range(n_classes), axis=1, mode="wrap")])


def from_memberships(sets: SampleSets, plan: Plan, n_classes: int, count: int, rng: Rng) -> Array:
    """The centres of random memberships."""
    centers = []
    for _ in range(count):
        u = rng.random((n_classes, len(sets.small)))
        pulls = (u / u.sum(axis=0)) ** plan.iteration.m * sets.small.weights
        centers.append(pulls @ sets.small.values / pulls.sum(axis=1, keepdims=True))
    return plan.iteration.prototypes_at(np.array(centers))


DRAWS: dict[str, Draw] = {
    "hcm": from_hard,
    "random": from_samples,
    "memberships": from_memberships,
    "genetic": from_hard,  # its first generation
}


def parted(centers: Array, sets: SampleSets, rng: Rng) -> Array:
    """Draw a new centre for each repeated one: equal centres would move as one for ever."""
    first = np.sort(np.unique(centers, axis=0, return_index=True)[1])
    if len(first) == len(centers):
        return centers
    return seeded(sets.small, np.resize(centers[first], centers.shape)[None], len(first), rng)[0]


def loose(plan: Plan, sets: SampleSets) -> Plan:
    tolerance = max(plan.tolerance, SEARCH_TOLERANCE * sets.spread)
    return Plan(plan.iteration, tolerance, min(plan.max_sweeps, SEARCH_SWEEPS))


def distinct_best(runs: Runs, sets: SampleSets, most: int, margin: float = np.inf) -> list[int]:
    """Return the best runs that ended in different places, within `margin` times the best."""
    objectives = runs.objectives
    # Sorting each channel forgets the order of the classes.
    places = np.sort(runs.prototypes[..., : sets.source.coordinates.dims], axis=1)
    order = np.argsort(objectives, kind="stable")
    waiting = order[~(objectives[order] > margin * max(objectives[order[0]], 1e-300))]
    chosen: list[int] = []
    while len(waiting) and len(chosen) < most:
        chosen.append(int(waiting[0]))
        gaps = np.abs(places[waiting] - places[waiting[0]]).max(axis=(1, 2))
        waiting = waiting[gaps > SAME_OPTIMUM * sets.spread]
    return chosen
