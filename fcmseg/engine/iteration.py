"""One iteration of a method: the steps of its sweep and update, and what may be assumed of it."""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcmseg.kernels import distances, rules, sums
from fcmseg.kernels.tiles import Step
from fcmseg.kernels.views import Array


class State(NamedTuple):
    """Something that a method keeps for each prototype, in the columns after its centre."""

    name: str
    initial: Callable[[int], Array]  # its numbers for a round class, given the dimensions
    positive: bool = False


def one(dims: int) -> Array:
    return np.ones(1)


@dataclass(frozen=True)
class Iteration:
    dims: int
    m: float
    distance: tuple[Step, ...]
    rule: tuple[Step, ...]
    add: tuple[Step, ...]
    update: Step = sums.update_centers
    state: tuple[State, ...] = ()
    floor: float = 0.0  # the least squared distance, for rules that need one
    join: Callable[[Array, Array], Array] = np.add  # of the sums of two parts of the samples

    accelerated: bool = True  # extrapolating leads to the same answer
    continuous: bool = True  # memberships change little when the centres do
    repels: bool = True  # centres push each other apart
    round_classes: bool = True  # so that close centres mean alike classes

    @property
    def smooth(self) -> bool:
        """Whether it is plain descent on a smooth objective, so that bins and samples model it."""
        return self.accelerated and self.continuous

    def prototypes_at(self, centers: Array) -> Array:
        """Return round classes at `centers`, which may have any leading axes."""
        state = [part.initial(self.dims) for part in self.state]
        prototypes = np.empty((*centers.shape[:-1], self.dims + sum(map(len, state))))
        prototypes[..., : self.dims] = centers
        if state:
            prototypes[..., self.dims :] = np.concatenate(state)
        return prototypes

    def state_of(self, prototypes: Array, wanted: State) -> Array:
        """Return the columns of `prototypes` that hold `wanted`, as a view."""
        before = self.state[: self.state.index(wanted)]
        first = self.dims + sum(len(part.initial(self.dims)) for part in before)
        return prototypes[..., first : first + len(wanted.initial(self.dims))]


@functools.lru_cache(64, typed=True)
def fuzzy(dims: int, m: float) -> Iteration:
    """Fuzzy c-means, from which the other methods' iterations differ in a few fields."""
    return Iteration(dims, m, distances.euclidean(dims), (rules.fuzzy(m),), sums.add_means(dims))


@functools.lru_cache(64, typed=True)
def hard(dims: int, m: float) -> Iteration:
    """Hard c-means, which also gives the usual start."""
    rule = distances.nearest, rules.hard
    return Iteration(
        dims, m, distances.euclidean(dims), rule, sums.add_means(dims), continuous=False
    )


def zero_sums(prototypes: Array) -> Array:
    return np.zeros((*prototypes.shape[:-1], sums.MOMENT + prototypes.shape[-1]))


def closest_pair(centers: Array) -> float:
    """The least squared distance between two centres."""
    points = centers.tolist()  # for a few centres, far quicker than NumPy
    least = min(itertools.starmap(math.dist, itertools.combinations(points, 2)), default=np.inf)
    return least * least
