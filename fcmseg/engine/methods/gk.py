"""Gustafson and Kessel (1979): FCM in which each class has a shape of its own, of equal volume."""

from dataclasses import replace

import numpy as np

from fcmseg.engine import starts
from fcmseg.engine.descent import Plan, descend
from fcmseg.engine.iteration import Iteration, State, fuzzy
from fcmseg.engine.methods.method import Method
from fcmseg.engine.sample_sets import SampleSets
from fcmseg.engine.starts import Draw, Rng
from fcmseg.kernels import covariances
from fcmseg.kernels.views import Array


def _identity(dims: int) -> Array:
    return np.eye(dims).ravel()


WHITENING = State("whitening", _identity)  # the inverse root of the class's covariance, scaled


class GustafsonKessel(Method):
    thins = False  # on pure noise, a sample's chance shapes lead it far astray

    def iteration(self, dims: int, m: float, floor: float = 0.0) -> Iteration:
        plain = fuzzy(dims, m)
        return replace(
            plain,
            distance=(covariances.whitened,),
            add=(*plain.add, covariances.add_scatters),
            update=covariances.update_shapes,
            state=(WHITENING,),
            accelerated=False,
            round_classes=False,
        )

    def draw(self, init: str) -> Draw:
        own: dict[Draw, Draw] = {
            starts.from_hard: _from_both,
            starts.from_memberships: _from_memberships,
        }
        return own.get(starts.DRAWS[init], starts.DRAWS[init])

    @property
    def counted_by(self) -> str:
        return self.name


def _from_memberships(sets: SampleSets, plan: Plan, n_classes: int, count: int, rng: Rng) -> Array:
    """Random memberships give every class about the shape of the whole."""
    prototypes = starts.from_memberships(sets, plan, n_classes, count, rng)
    state_of = plan.iteration.state_of
    whole = descend(sets.small, replace(plan, max_sweeps=1), prototypes[:1, :1])
    state_of(prototypes, WHITENING)[:] = state_of(whole.prototypes, WHITENING)
    return prototypes


def _from_both(sets: SampleSets, plan: Plan, n_classes: int, count: int, rng: Rng) -> Array:
    """A hard start cuts long classes across, and their shapes never recover; so half are not."""
    hard = starts.from_hard(sets, plan, n_classes, count - count // 2, rng)
    if count < 2:
        return hard
    return np.concatenate([hard, _from_memberships(sets, plan, n_classes, count // 2, rng)])
