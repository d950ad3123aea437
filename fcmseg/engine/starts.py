"""Where the iteration begins, and the search among several beginnings."""

import math
from dataclasses import replace

import numpy as np

from fcmseg.engine.ladders import Ladder
from fcmseg.engine.methods import METHODS
from fcmseg.engine.samples import Planes
from fcmseg.engine.solver import Plan, Runs, descend
from fcmseg.kernels.jit import Array
from fcmseg.kernels.seeding import seed

Rng = np.random.Generator

HARD_SWEEPS = 6
SEARCH_SWEEPS = 100
SEARCH_TOLERANCE = 5e-4  # of the spread
SAME_OPTIMUM = 0.04  # of the spread
RIVAL = 1.03  # thin samples can misrank optima whose objectives are this close
MOST_RIVALS = 3


def usual_starts(n_classes: int) -> int:
    return min(max(8, 3 * n_classes), 32, max(2, 1024 // n_classes))


def seeded(samples: Planes, centers: Array, given: int, rng: Rng) -> Array:
    """Return `centers` (starts, classes, dims), with those from `given` on drawn by k-means++."""
    starts, n_classes, _ = centers.shape
    draws = rng.random((starts, n_classes, 2 + int(math.log(n_classes))))
    centers = np.array(centers, float, order="C")
    seed(samples.planes, samples.weights, draws, given, centers)
    return centers


def hard_starts(ladder: Ladder, plan: Plan, n_classes: int, count: int, rng: Rng) -> Array:
    thin, hard = ladder.thin, METHODS["hcm"]
    dims = thin.coordinates.dims
    centers = seeded(thin, np.empty((count, n_classes, dims)), 0, rng)
    brief = replace(loose(plan, ladder), method=hard, max_sweeps=HARD_SWEEPS)
    return plan.method.blank(descend(thin, brief, hard.blank(centers)).classes[..., :dims])


def random_starts(ladder: Ladder, plan: Plan, n_classes: int, count: int, rng: Rng) -> Array:
    """Distinct samples, drawn by weight."""
    thin = ladder.thin
    values, which = np.unique(thin.values, axis=0, return_inverse=True)
    weights = np.bincount(which.ravel(), thin.weights)
    with np.errstate(divide="ignore"):
        picks = np.argsort(rng.exponential(size=(count, len(values))) / weights, axis=1)
    return plan.method.blank(values[picks.take(range(n_classes), axis=1, mode="wrap")])


def membership_starts(ladder: Ladder, plan: Plan, n_classes: int, count: int, rng: Rng) -> Array:
    """The centres of random memberships. Those give every class about the shape of the whole."""
    thin = ladder.thin
    centers = []
    for _ in range(count):
        u = rng.random((n_classes, len(thin)))
        pulls = (u / u.sum(axis=0)) ** plan.m * thin.weights
        centers.append(pulls @ thin.values / pulls.sum(axis=1, keepdims=True))
    starts = plan.method.blank(np.array(centers))
    if plan.method.has_shapes:
        dims = thin.coordinates.dims
        whole = descend(thin, replace(plan, max_sweeps=1), starts[:1, :1])
        starts[..., dims:] = whole.classes[0, 0, dims:]
    return starts


def draw(init: str, ladder: Ladder, plan: Plan, n_classes: int, count: int, rng: Rng) -> Array:
    if init in ("random", "memberships"):
        kind = random_starts if init == "random" else membership_starts
        return kind(ladder, plan, n_classes, count, rng)
    # A hard start cuts long classes across, and their shapes never recover.
    shaped = count // 2 if plan.method.has_shapes else 0
    starts = hard_starts(ladder, plan, n_classes, count - shaped, rng)
    if shaped:
        return np.concatenate([starts, membership_starts(ladder, plan, n_classes, shaped, rng)])
    return starts


def parted(centers: Array, ladder: Ladder, rng: Rng) -> Array:
    """Draw a new centre for each repeated one: equal centres would move as one for ever."""
    first = np.sort(np.unique(centers, axis=0, return_index=True)[1])
    if len(first) == len(centers):
        return centers
    return np.asarray(
        seeded(ladder.thin, np.resize(centers[first], centers.shape)[None], len(first), rng)[0]
    )


def loose(plan: Plan, ladder: Ladder) -> Plan:
    tolerance = max(plan.tolerance, SEARCH_TOLERANCE * ladder.spread)
    return replace(plan, tolerance=tolerance, max_sweeps=min(plan.max_sweeps, SEARCH_SWEEPS))


def distinct_best(runs: Runs, ladder: Ladder, most: int, margin: float = np.inf) -> list[int]:
    """Return the best runs that ended in different places, within `margin` times the best."""
    objectives = runs.objectives
    # Sorting each channel forgets the order of the classes.
    places = np.sort(runs.classes[..., : ladder.source.coordinates.dims], axis=1)
    order = np.argsort(objectives, kind="stable")
    waiting = order[~(objectives[order] > margin * max(objectives[order[0]], 1e-300))]
    chosen: list[int] = []
    while len(waiting) and len(chosen) < most:
        chosen.append(int(waiting[0]))
        gaps = np.abs(places[waiting] - places[waiting[0]]).max(axis=(1, 2))
        waiting = waiting[gaps > SAME_OPTIMUM * ladder.spread]
    return chosen
