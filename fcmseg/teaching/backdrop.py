"""Strokes dwell on a small class, and miss most of what lies behind it.

So where one class covers most of the images, unmarked pixels become examples of it too: those that
the members give to it, and those whose colour is unlike that of every other class's marks.
"""

from collections.abc import Sequence

import numpy as np

from fcmseg.forking import imported
from fcmseg.kernels.views import Array
from fcmseg.teaching.trials import Trial
from fcmseg.teaching.tuning import Versions

BACKDROP = 0.7  # of the images, at least
COMPARED = 128  # examples of each class
NEIGHBOUR = 4  # unlike is farther from them all than nearly any is from this nearest one


def with_backdrop(trial: Trial, members: Sequence[Versions], shares: Array) -> Trial:
    examples, lessons, backdrop = trial.examples, trial.lessons, shares.argmax()
    if not examples.are_strokes or shares[backdrop] < BACKDROP:
        return trial
    marked, unmarked = lessons.values(examples.places), lessons.values(examples.unmarked)
    others = np.setdiff1d(examples.marks, backdrop)
    is_unlike = np.all(
        [_unlike(marked[examples.marks == mark], unmarked) for mark in others], axis=0
    )
    is_given = trial.of_unmarked(members)[0][backdrop] > 0.5
    return trial.with_unmarked(is_unlike | is_given, int(backdrop))


def _unlike(own: Array, others: Array) -> Array:
    own, distances = own[:: 1 + len(own) // COMPARED], imported("scipy.spatial.distance:cdist")
    gaps = np.sort(distances(own, own), axis=1)[:, min(NEIGHBOUR, len(own) - 1)]
    return np.asarray(distances(others, own).min(axis=1) > np.quantile(gaps, 0.9))
