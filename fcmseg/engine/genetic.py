"""The genetic start: sets of centres evolve by selection, crossover and mutation."""

from dataclasses import replace

import numpy as np

from fcmseg.engine.ladders import Ladder
from fcmseg.engine.solver import Plan, Runs, descend
from fcmseg.engine.starts import Rng, distinct_best, loose, seeded
from fcmseg.kernels.jit import Array

POPULATION = 12
CHILDREN = 16
GENERATIONS = 12
CHILD_SWEEPS = 30
MUTATION = 0.6


def evolve(ladder: Ladder, plan: Plan, founders: Array, rng: Rng) -> Array:
    """Return the fittest set of classes, judged on the coarse samples."""
    samples, dims = ladder.coarse, ladder.source.coordinates.dims
    brief = replace(loose(plan, ladder), max_sweeps=CHILD_SWEEPS)
    population = descend(samples, brief, founders)
    for _ in range(GENERATIONS):
        fit = distinct_best(population, ladder, POPULATION)
        # `fit` is sorted, so the lower of two draws wins a tournament.
        parents = population.classes[fit][rng.integers(len(fit), size=(CHILDREN, 2, 2)).min(axis=2)]
        children = np.array([_crossed(mother, father, dims, rng) for mother, father in parents])
        mutants = rng.random(CHILDREN) < MUTATION
        kept = children.shape[1] - 1
        children[mutants, :, :dims] = seeded(samples, children[mutants, :, :dims], kept, rng)
        grown = descend(samples, brief, children)
        population = Runs(
            np.concatenate([population.classes[fit], grown.classes]),
            np.concatenate([population.sums[fit], grown.sums]),
            np.concatenate([population.logs[fit], grown.logs]),
        )
    return np.asarray(population.classes[distinct_best(population, ladder, 3)])


def _crossed(mother: Array, father: Array, dims: int, rng: Rng) -> Array:
    """Take the mother's classes from one end of a random direction, the father's from the other."""
    direction, cut = rng.normal(size=dims), rng.integers(len(mother) + 1)
    hers, his = (parent[np.argsort(parent[:, :dims] @ direction)] for parent in (mother, father))
    return np.asarray(rng.permutation(np.concatenate([hers[:cut], his[cut:]])))
