"""How well labels agree with marks, and the classes' weights under which they agree best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fcmseg.kernels.views import Array

TRIED = np.linspace(-3, 3, 31)  # log weights
SMOOTHING = np.array([1, 4, 8, 12, 14, 12, 8, 4, 1]) / 64  # over those: few examples decide each
PULL = 0.002  # of the overlaps' sum, that a log weight of 1 must gain
LEAST_FOUND = 0.2  # of a class's own marks get its label, however rare it is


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
        return np.where(self.table.any(axis=1), _overlaps(self.table), np.nan)

    @property
    def score(self) -> float:
        return float(np.nanmean(self.overlaps)) if self.table.any() else 0.0

    @property
    def kappa(self) -> float:
        """Cohen's: 0 for chance, and 1 if all are right."""
        shares = self.table / self.table.sum()
        chance = shares.sum(axis=0) @ shares.sum(axis=1)
        return float((shares.trace() - chance) / max(1 - chance, 1e-12))


def best_weights(marks: Array, u: Array, shares: Array) -> Array:
    """Each class's in turn, with the others' as they stand."""
    count, logs, amounts = len(u), np.log(u + np.float32(1e-12)), amounts_of(marks, shares)
    shifts, present = np.zeros(count, np.float32), np.unique(marks)
    for own in present[1:] if len(present) == 2 else present:
        others = logs + shifts[:, None]
        others[own] = -np.inf
        turns = np.searchsorted(TRIED, others.max(axis=0) - logs[own])  # from here on, it is `own`
        cells = (turns * count + marks) * count + others.argmax(axis=0)
        turned = np.bincount(cells, amounts, (len(TRIED) + 1) * count**2)
        turned = turned.reshape(-1, count, count).cumsum(axis=0)
        tables = turned[-1] - turned[:-1]
        tables[:, :, own] = turned[:-1].sum(axis=2)
        scores = np.pad(_overlaps(tables).sum(axis=1), len(SMOOTHING) // 2, "edge")
        shifts[own] = TRIED[np.argmax(np.convolve(scores, SMOOTHING, "valid") - PULL * TRIED**2)]
    return np.exp(shifts, dtype=float)


def keeping_all(marks: Array, u: Array, weights: Array) -> Array:
    """Raise the weights of classes that would get hardly any of their own marks."""
    weights, counts = weights.copy(), np.bincount(marks, minlength=len(u))
    for _ in range(100):
        right = np.bincount(marks, (u * weights[:, None]).argmax(axis=0) == marks, len(u))
        if not (lost := right < LEAST_FOUND * counts).any():
            break
        weights[lost] *= 1.2
    return weights


def amounts_of(marks: Array, shares: Array) -> Array:
    """What each mark stands for, so that those of a class add up to its share."""
    return np.asarray(shares[marks] / np.bincount(marks, minlength=1)[marks])


def _overlaps(tables: Array) -> Array:
    right = tables.diagonal(axis1=-2, axis2=-1)
    return np.asarray(right / np.maximum(tables.sum(axis=-1) + tables.sum(axis=-2) - right, 1e-30))
