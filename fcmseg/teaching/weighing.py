"""Weigh the classes' memberships, so that the labels agree with the marks and no class is lost."""

from collections.abc import Sequence

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.kernels.views import Array
from fcmseg.measure.overlaps import amounts_of, overlaps_in
from fcmseg.representations.taught import Taught
from fcmseg.teaching import tuning
from fcmseg.teaching.trials import OF_ALL, Trial
from fcmseg.teaching.tuning import Versions

TRIED = np.linspace(-3, 3, 31)  # log weights
SMOOTHING = np.array([1, 4, 8, 12, 14, 12, 8, 4, 1]) / 64  # over those: few examples decide each
PULL = 0.002  # of the overlaps' sum, that a log weight of 1 must gain
LEAST_FOUND = 0.2  # of a class's own marks get its label, however rare it is
FEW_PIXELS = 100  # a class with fewer marked may be made of specks, which labelling removes


def weights_for(trial: Trial, members: Sequence[Versions], reach: float, shares: Array) -> Array:
    """From the marks that were learnt. Those held out of a few images mislead more than help."""
    examples, weights = trial.examples, np.ones(len(shares))
    marks, u = examples.marks[examples.scored], trial.on_own_marks(members, reach)
    if not examples.are_strokes:  # nearly all of which are right under any weights
        weights = _best_weights(marks, u, shares)
    weights = _keeping_all(marks, u, weights)
    small = np.flatnonzero((examples.sizes > 0) & (examples.sizes < FEW_PIXELS))
    for _ in range(20 if len(small) and (reach or trial.patch > 1) else 0):
        if not len(lost := _lost(trial, *taught_by(trial, members, reach, weights), small)):
            break
        weights[lost] *= 1.5
    return weights


def taught_by(
    trial: Trial, members: Sequence[Versions], reach: float, weights: Array
) -> tuple[Taught, Classes]:
    own, classes = tuning.joined(members, OF_ALL, weights)
    return Taught(own, trial.patch, reach, trial.lessons.n_axes), classes


def _lost(trial: Trial, taught: Taught, classes: Classes, among: Array) -> Array:
    """The classes that the finished labels have on none of their marks."""
    lessons, wanted = trial.lessons, np.isin(trial.examples.marks, among)
    places, marks, found = trial.examples.places.part(wanted), trial.examples.marks[wanted], []
    for index in np.unique(places.images):
        lessons.check()
        pixels, own = lessons[index], places.images == index
        prepared = taught.preparation(pixels, lessons.space).prepare(*lessons.space.admit(pixels))
        labels = taught.label(prepared, classes, "max").labels.take(places.pixels[own])
        found.append(labels[labels == marks[own]])
    return np.setdiff1d(among, np.concatenate(found))


def _best_weights(marks: Array, u: Array, shares: Array) -> Array:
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
        scores = np.pad(overlaps_in(tables).sum(axis=1), len(SMOOTHING) // 2, "edge")
        shifts[own] = TRIED[np.argmax(np.convolve(scores, SMOOTHING, "valid") - PULL * TRIED**2)]
    return np.exp(shifts, dtype=float)


def _keeping_all(marks: Array, u: Array, weights: Array) -> Array:
    """Raise the weights of classes that would get hardly any of their own marks."""
    weights, counts = weights.copy(), np.bincount(marks, minlength=len(u))
    for _ in range(100):
        right = np.bincount(marks, (u * weights[:, None]).argmax(axis=0) == marks, len(u))
        if not (lost := right < LEAST_FOUND * counts).any():
            break
        weights[lost] *= 1.2
    return weights
