"""The genetic start: sets of centres evolve by selection, crossover and mutation."""

from dataclasses import replace

import numpy as np

from fcmseg.engine.descent import Plan, Runs, descend
from fcmseg.engine.sample_sets import SampleSets
from fcmseg.engine.starts import Rng, distinct_best, loose, seeded
from fcmseg.kernels.views import Array

# Together these cost about three times the default search.
POPULATION = 12
CHILDREN = 16
GENERATIONS = 12
CHILD_SWEEPS = 30
MUTATION = 0.6  # the share of children that have one centre drawn anew


def evolve(sets: SampleSets, plan: Plan, founders: Array, rng: Rng) -> Array:
    """Return the three fittest sets of prototypes, judged on the coarse samples."""
    samples, dims = sets.coarse, sets.source.coordinates.dims
    brief = replace(loose(plan, sets), max_sweeps=CHILD_SWEEPS)
    population = descend(samples, brief, founders)
    for _ in range(GENERATIONS):
        fittest = distinct_best(population, sets, POPULATION)
        # `fittest` is sorted, so the lower of two draws wins a tournament.
        winners = rng.integers(len(fittest), size=(CHILDREN, 2, 2)).min(axis=2)
        parents = population.prototypes[fittest][winners]
        children = np.array([_crossed(mother, father, dims, rng) for mother, father in parents])
        mutants = rng.random(CHILDREN) < MUTATION
        kept = children.shape[1] - 1
        children[mutants, :, :dims] = seeded(samples, children[mutants, :, :dims], kept, rng)
        grown = descend(samples, brief, children)
        population = Runs(
            np.concatenate([population.prototypes[fittest], grown.prototypes]),
            np.concatenate([population.sums[fittest], grown.sums]),
            np.concatenate([population.logs[fittest], grown.logs]),
        )
    return np.asarray(population.prototypes[distinct_best(population, sets, 3)])


def _crossed(mother: Array, father: Array, dims: int, rng: Rng) -> Array:
    """Take the mother's classes from one end of a random direction, the father's from the other."""
    direction, cut = rng.normal(size=dims), rng.integers(len(mother) + 1)
    hers, his = (parent[np.argsort(parent[:, :dims] @ direction)] for parent in (mother, father))
    return np.asarray(rng.permutation(np.concatenate([hers[:cut], his[cut:]])))
