"""The members of a taught model, and the memberships that they give together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.engine.samples import Planes
from fcmseg.kernels.loading import ALL
from fcmseg.kernels.projecting import multiply
from fcmseg.kernels.views import Array
from fcmseg.representations.features import rows_of, width_of
from fcmseg.representations.scale_space import Bands


class Member(NamedTuple):
    """Some features, and the map from them to where its prototypes lie."""

    features: tuple[str, ...]
    projection: Array  # (coordinates, the features' numbers)
    weights: Array  # of the membership in each of its prototypes


@dataclass(frozen=True, eq=False)
class Committee:
    """The members, ready to take the features `names`."""

    projections: list[Array]
    rows: list[slice]  # of the features, that each projection takes
    groups: list[Classes]  # each member's prototypes, owned by the groups of one class and weight
    weights: Array  # (classes, the groups of all members)

    @classmethod
    def of(
        cls, members: Sequence[Member], classes: Classes, names: tuple[str, ...], bands: Bands
    ) -> "Committee":
        places, first = rows_of(names, bands), 0
        projections, rows, groups, weights = [], [], [], []
        for member in members:
            columns = np.r_[*(places[name] for name in member.features)]
            projection = np.zeros((len(member.projection), width_of(names, bands)), np.float32)
            projection[:, columns] = member.projection
            rows.append(slice(columns.min(), columns.max() + 1))
            projections.append(projection[:, rows[-1]].copy())
            own, first = slice(first, first + len(member.weights)), first + len(member.weights)
            pairs = list(zip(classes.owners[own].tolist(), member.weights.tolist(), strict=True))
            distinct = sorted(set(pairs))
            owners = np.array([distinct.index(pair) for pair in pairs])
            groups.append(replace(classes, prototypes=classes.prototypes[own], owners=owners))
            weights += distinct
        table = np.zeros((classes.owners.max() + 1, len(weights)), np.float32)
        for column, (owner, weight) in enumerate(weights):
            table[owner, column] = weight
        return cls(projections, rows, groups, table)

    def memberships(self, values: Array) -> tuple[Array, Array]:
        """Return planes of the classes' memberships, and the members' mean least distance."""
        planes, distances = [], []
        for projection, rows, groups in zip(self.projections, self.rows, self.groups, strict=True):
            coordinates = np.empty((len(projection), values.shape[1]), np.float32)
            multiply(projection, values[rows], coordinates)
            u, least = groups.summed_memberships(Planes.of(coordinates, ALL))
            planes.append(u)
            distances.append(least)
        total = np.empty((len(self.weights), values.shape[1]), np.float32)
        multiply(self.weights, np.concatenate(planes), total)
        total /= total.sum(axis=0)
        return total, np.mean(distances, axis=0)
