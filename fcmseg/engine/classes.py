"""Finished classes, and the labels and memberships that they give to any samples."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from fcmseg.engine.methods import Method, method_for
from fcmseg.engine.samples import Samples
from fcmseg.engine.summaries import flat
from fcmseg.kernels import labelling
from fcmseg.kernels.jit import Array, Step

PICKS = {"max": labelling.pick_max, "median": labelling.pick_median, "mean": labelling.pick_mean}


@dataclass(frozen=True, eq=False)
class Classes:
    """Prototypes in coordinates. A class may own several prototypes, or none if it is spare."""

    method_name: str
    m: float
    floor: float
    prototypes: Array  # a centre, then the method's scale or shape
    owners: Array
    count: int

    @property
    def method(self) -> Method:
        return method_for(self.method_name, self.m)

    @property
    def tuning(self) -> Array:
        return np.array([self.m, self.floor], float)

    def in_order(self, order: Array) -> "Classes":
        return replace(self, prototypes=self.prototypes[order])

    def label(self, samples: Samples, defuzzify: str, labels: Array) -> tuple[Array, float]:
        """Write `labels`; return each class's weight, and Σ weight * least distance."""
        method, at, weights = self.method, samples.coordinates, samples.weights
        rule = labelling.unused if defuzzify == "max" else method.rule
        kernel = labelling.labeller(*samples.steps, method.measure, rule, PICKS[defuzzify], at.real)
        arguments, rest = (
            samples.arguments,
            (self.prototypes, at.dims, self.tuning, self.owners, labels),
        )

        def label_span(start: int, stop: int) -> tuple[Array, float]:
            error, part = kernel(*arguments, start, stop, *rest), labels[start:stop]
            if weights.dtype == np.uint8 == labels.dtype:
                return areas_of(part, self.count), error
            shares = weights[start:stop] if len(weights) else None
            return np.bincount(part, shares, self.count)[: self.count], error

        sizes, errors = zip(*samples.over(label_span, len(self.owners)), strict=True)
        return functools.reduce(np.add, sizes), sum(errors)

    def memberships(self, samples: Samples) -> Array:
        method, at, tuning = self.method, samples.coordinates, self.tuning
        kernel = labelling.grader(*samples.steps, method.measure, method.rule, at.real)
        out = (np.empty if self.owners.max() + 1 == self.count else np.zeros)(
            (len(samples), self.count), at.real
        )
        arguments = samples.arguments
        rest = self.prototypes, at.dims, tuning, self.owners, self.count, out.reshape(-1)
        samples.over(lambda start, stop: kernel(*arguments, start, stop, *rest), len(self.owners))
        return out

    def distances(self, samples: Samples) -> tuple[Array, Array]:
        """Return planes of each live class's least squared distance, and the least of all."""
        return self._pooled(samples, labelling.unused, labelling.least_of, np.inf)

    def summed_memberships(self, samples: Samples) -> tuple[Array, Array]:
        """Return planes of each live class's total membership, and the least squared distance."""
        return self._pooled(samples, self.method.rule, labelling.sum_of, 0.0)

    def _pooled(
        self, samples: Samples, rule: Step, fold: Step, start: float
    ) -> tuple[Array, Array]:
        kernel = labelling.pooler(*samples.steps, self.method.measure, rule, fold)
        out = np.full((self.owners.max() + 1, len(samples)), start, np.float32)
        closest, arguments = np.empty(len(samples), np.float32), samples.arguments
        rest = self.prototypes, samples.coordinates.dims, self.tuning, self.owners, closest, out
        samples.over(lambda a, b: kernel(*arguments, a, b, *rest), len(self.owners))
        return out, closest


def pick(memberships: Array, defuzzify: str) -> Array:
    """Return uint8 labels for planes of memberships."""
    labels = np.empty(memberships.shape[1:], np.uint8)
    labelling.picker(PICKS[defuzzify])(
        memberships.reshape(len(memberships), -1), labels.reshape(-1)
    )
    return labels


def areas_of(labels: Array, n_classes: int) -> Array:
    areas = np.zeros(n_classes, np.int64)
    labelling.count_labels(flat(labels), areas)
    return areas
