"""Finished classes, and the labels and memberships that they give to any samples."""

from dataclasses import dataclass, replace

import numpy as np

from fcmseg.engine.methods import Method, method_for
from fcmseg.engine.samples import Samples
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
        """Write `labels`; return each prototype's weight, and Σ weight * least distance."""
        method, at, tuning = self.method, samples.coordinates, self.tuning
        rule = labelling.unused if defuzzify == "max" else method.rule
        kernel = labelling.labeller(*samples.steps, method.measure, rule, PICKS[defuzzify], at.real)
        arguments = samples.arguments

        def label_span(start: int, stop: int) -> Array:
            totals = np.zeros(len(self.owners) + 1)
            kernel(
                *arguments,
                start,
                stop,
                self.prototypes,
                at.dims,
                tuning,
                self.owners,
                labels,
                totals,
            )
            return totals

        totals = sum(samples.over(label_span, len(self.owners)))
        return totals[:-1], float(totals[-1])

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
