"""Finished classes, and the labels and memberships that they give to any samples."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from fcmseg.caching import cached_property
from fcmseg.engine.iteration import Iteration
from fcmseg.engine.methods.method import Method
from fcmseg.engine.samples import Planes, Samples
from fcmseg.kernels import distances, labelling
from fcmseg.kernels.loading import ALL
from fcmseg.kernels.passes import Pass
from fcmseg.kernels.tiles import Step
from fcmseg.kernels.views import Array

# What follows the pick of the largest membership
_OTHER_PICKS: dict[str, tuple[Step, ...]] = {
    "max": (),
    "median": (labelling.pick_median,),
    "mean": (labelling.pick_mean,),
}


@dataclass(frozen=True, eq=False)
class Classes:
    """Prototypes in coordinates. A class may own several prototypes, or none if it is spare."""

    method: Method
    iteration: Iteration
    prototypes: Array  # a centre, then the method's state
    owners: Array  # the class of each
    count: int

    @property
    def centers(self) -> Array:
        return self.prototypes[:, : self.iteration.dims]

    @cached_property
    def _merged(self) -> bool:
        return not np.array_equal(self.owners, np.arange(len(self.owners)))

    def label(self, samples: Samples, defuzzify: str, labels: Array) -> tuple[Array, float]:
        """Write `labels`; return each class's weight, and Σ weight * least distance."""
        steps = *self.iteration.distance, distances.nearest, labelling.add_error
        if picks := _OTHER_PICKS[defuzzify]:  # the largest membership is that of the least distance
            steps += (*self.iteration.rule, *picks)
        steps += (labelling.pick_owner,) * self._merged + (labelling.write_labels,)
        weights, out = samples.weights, labels[None]

        def label_span(start: int, stop: int) -> tuple[Array, float]:
            error, part = self._pass(samples, steps, out).run(start, stop), labels[start:stop]
            if weights.dtype == np.uint8 == labels.dtype:
                return areas_of(part, self.count), error
            shares = weights[start:stop] if len(weights) else None
            return np.bincount(part, shares, self.count)[: self.count], error

        sizes, errors = zip(*samples.over(label_span, len(self.owners)), strict=True)
        return functools.reduce(np.add, sizes), sum(errors)

    def memberships(self, samples: Samples) -> Array:
        """Return (samples, classes)."""
        if self._merged and self.owners.max() >= len(self.owners):  # a tile has no row for it
            live, owners = np.unique(self.owners, return_inverse=True)
            out = np.zeros((len(samples), self.count), samples.coordinates.real)
            out[:, live] = replace(self, owners=owners, count=len(live)).memberships(samples)
            return out
        steps = *self.iteration.distance, *self.iteration.rule
        steps += (labelling.merge_owners,) * self._merged
        steps += (labelling.clear_left_out,) * bool(len(samples.weights))
        make = np.empty if len(self.owners) >= self.count else np.zeros
        out = make((len(samples), self.count), samples.coordinates.real)
        return self._written(samples, (*steps, labelling.write_memberships), out)

    def distances(self, samples: Samples) -> tuple[Array, Array]:
        """Return planes of each live class's least squared distance, and the least of all."""
        return self._by_class(samples, (labelling.keep_owners_least,), np.inf)

    def summed_memberships(self, samples: Samples) -> tuple[Array, Array]:
        """Return planes of each live class's total membership, and the least squared distance."""
        return self._by_class(samples, (*self.iteration.rule, labelling.add_to_owners), 0.0)

    def one_for_each_prototype(self) -> "Classes":
        return replace(self, owners=np.arange(len(self.owners)), count=len(self.owners))

    def _by_class(
        self, samples: Samples, steps: tuple[Step, ...], initial: float
    ) -> tuple[Array, Array]:
        out = np.full((self.owners.max() + 2, len(samples)), initial, np.float32)
        self._written(samples, (*self.iteration.distance, labelling.write_least, *steps), out)
        return out[:-1], out[-1]

    def _written(self, samples: Samples, steps: tuple[Step, ...], out: Array) -> Array:
        samples.over(lambda a, b: self._pass(samples, steps, out).run(a, b), len(self.owners))
        return out

    def _pass(self, samples: Samples, steps: tuple[Step, ...], out: Array) -> Pass:
        m, floor = self.iteration.m, self.iteration.floor
        return Pass(samples.reading, steps, self.prototypes, m, floor, owners=self.owners, out=out)


def pick(memberships: Array, defuzzify: str) -> Array:
    """Return uint8 labels for planes of memberships. A sample that has none is left out."""
    labels, count = np.empty(memberships.shape[1:], np.uint8), len(memberships)
    reading = Planes.of(memberships.reshape(count, -1), ALL).reading
    steps = labelling.largest, *_OTHER_PICKS[defuzzify], labelling.write_labels
    Pass(reading, steps, np.empty((count, 0)), out=labels.reshape(1, -1)).run(0, labels.size)
    return labels


def areas_of(labels: Array, n_classes: int) -> Array:
    areas = np.zeros(n_classes, np.int64)
    labelling.count_labels(labels.reshape(-1), areas)
    return areas
