"""How well labels agree with the truth."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fcmseg.forking import imported
from fcmseg.kernels.views import Array
from fcmseg.measure.overlaps import Confusion, overlaps_in


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """Arrays have an entry for each class. It is NaN for one in neither labels nor truth."""

    images: Mapping[str, Array]  # the pixels of each, as (true class, found class)
    names: tuple[str, ...] | None = None
    matching: Array | None = None  # the true class of each found one, if that was asked for

    @property
    def confusion(self) -> Array:
        """The pixels of all images, as (true class, found class)."""
        return np.asarray(sum(self.images.values()))

    @property
    def iou(self) -> Array:
        """The overlap: intersection over union."""
        return _overlaps(self.confusion)

    @property
    def dice(self) -> Array:
        return 2 * self.iou / (1 + self.iou)

    @property
    def accuracy(self) -> float:
        """The share of the pixels that are right."""
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def kappa(self) -> float:
        """Cohen's."""
        return Confusion(self.confusion).kappa

    @property
    def recall(self) -> Array:
        """A class's own accuracy: the share of its true pixels that were found."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.confusion.diagonal() / self.confusion.sum(axis=1))

    @property
    def area_error(self) -> Array:
        """The found area less the true one, over the true one: 0.1 is a tenth too large."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(self.confusion.sum(axis=0) / self.confusion.sum(axis=1) - 1)

    @property
    def worst(self) -> list[tuple[str, float]]:
        """Each image's name and its classes' mean overlap, from the lowest up."""
        means = (
            (name, float(np.nanmean(_overlaps(own))))
            for name, own in self.images.items()
            if own.any()
        )
        return sorted(means, key=lambda pair: pair[1])

    def __repr__(self) -> str:
        listed = ", ".join(f"{overlap:.3f}" for overlap in self.iou[:8])
        more = ", ..." * (len(self.iou) > 8)
        return f"<Score: accuracy {self.accuracy:.3f}, overlaps {listed}{more}>"


def _overlaps(table: Array) -> Array:
    return np.where(table.any(axis=0) | table.any(axis=1), overlaps_in(table), np.nan)


def best_matching(table: Array) -> Array:
    """For each found class, the true one, such that the most pixels are right."""
    # Among equal ways, a class keeps its number.
    gains = table.T + np.eye(len(table)) / (2 * len(table))
    return np.asarray(imported("scipy.optimize:linear_sum_assignment")(gains, maximize=True)[1])


def matched(table: Array, matching: Array) -> Array:
    return table[:, np.argsort(matching)]
