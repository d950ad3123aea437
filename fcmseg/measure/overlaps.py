"""How well labels agree with marks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fcmseg.kernels.views import Array


class Confusion(NamedTuple):
    table: Array  # (marked class, found class), in shares of the images

    @classmethod
    def of(cls, marks: Array, labels: Array, amounts: Array, count: int) -> "Confusion":
        return cls(np.bincount(marks * count + labels, amounts, count**2).reshape(count, count))

    @classmethod
    def total(cls, parts: Sequence["Confusion"]) -> "Confusion":
        return cls(np.sum([part.table for part in parts], axis=0))

    @property
    def overlaps(self) -> Array:
        """Intersection over union; NaN for a class with no marks."""
        return np.where(self.table.any(axis=1), overlaps_in(self.table), np.nan)

    @property
    def score(self) -> float:
        return float(np.nanmean(self.overlaps)) if self.table.any() else 0.0

    @property
    def kappa(self) -> float:
        """Cohen's: 0 for chance, and 1 if all are right."""
        shares = self.table / self.table.sum()
        chance = shares.sum(axis=0) @ shares.sum(axis=1)
        return float((shares.trace() - chance) / max(1 - chance, 1e-12))


def amounts_of(marks: Array, shares: Array) -> Array:
    """What each mark stands for, so that those of a class add up to its share."""
    return np.asarray(shares[marks] / np.bincount(marks, minlength=1)[marks])


def overlaps_in(tables: Array) -> Array:
    right = tables.diagonal(axis1=-2, axis2=-1)
    return np.asarray(right / np.maximum(tables.sum(axis=-1) + tables.sum(axis=-2) - right, 1e-30))
