"""The iteration, with SQUAREM (Varadhan and Roland, 2008) guarded by the objective.

`advance` takes one sweep's sums and chooses where to sweep next. So the same code serves the
compiled loop over small sets of samples, and Python's loop over threads or machines.
"""

import functools

import numpy as np

from fcmseg.kernels.jit import Array, Step, allocating_step, jit, step
from fcmseg.kernels.rules import OBJECTIVE
from fcmseg.kernels.sums import MASS, MOMENT
from fcmseg.kernels.sweep import sweep_space, sweep_span
from fcmseg.kernels.tiles import load_planes, unchanged

# `limits`: the shift that counts as none, the most sweeps, whether to leap, and rounding noise
TOLERANCE, MAX_SWEEPS, ACCELERATE, NOISE = range(4)
# `log`, zero at first; the objective after each sweep follows from HISTORY on
SWEEPS, FIRST_SHIFT, SHIFT, PHASE, REACH, HISTORY = range(6)
FIRST, SECOND, LEAPT = range(3)


@step
def _copy_centers(source: Array, target: Array, dims: int) -> None:
    for i in range(len(source)):
        for channel in range(dims):
            target[i, channel] = source[i, channel]


@step
def _leap(classes: Array, trail: Array, dims: int, log: Array) -> None:
    """Extrapolate along the last two steps, which led from trail[0] to trail[2]."""
    speed = bend = 0.0
    for i in range(len(classes)):
        for channel in range(dims):
            a, b, c = trail[0, i, channel], trail[1, i, channel], trail[2, i, channel]
            speed += (b - a) * (b - a)
            bend += (c - 2 * b + a) * (c - 2 * b + a)
    reach = 4.0 + log[REACH]
    length = max(1.0, np.sqrt(speed / bend)) if speed < bend * reach * reach else reach
    if length == reach:
        log[REACH] = 2 * reach
    for i in range(len(classes)):
        for channel in range(dims):
            a, b, c = trail[0, i, channel], trail[1, i, channel], trail[2, i, channel]
            classes[i, channel] = a + length * (2 * (b - a) + length * (c - 2 * b + a))


@allocating_step
def advance(
    update: Step, classes: Array, sums: Array, dims: int, limits: Array, trail: Array, log: Array
) -> bool:
    """Move `classes` on from the sweep that gave `sums`; return whether the run is over.

    An empty class ends it too, with an infinite shift, so that the caller can mend it.
    """
    done, phase = int(log[SWEEPS]), int(log[PHASE])
    objective, lightest = 0.0, np.inf
    for i in range(len(sums)):
        objective += sums[i, OBJECTIVE]
        lightest = min(lightest, sums[i, MASS])
    log[SWEEPS] += 1
    left = limits[MAX_SWEEPS] - log[SWEEPS]
    before = log[HISTORY + done - 1]
    if phase == LEAPT and not (objective <= before + limits[NOISE] * abs(before) and lightest > 0):
        _copy_centers(trail[2], classes, dims)
        log[HISTORY + done], log[PHASE], log[REACH] = before, FIRST, log[REACH] / 8
        return bool(left <= 0)
    log[HISTORY + done], log[SHIFT] = objective, 0.0
    _copy_centers(classes, trail[phase], dims)
    for i in range(len(classes)):
        if sums[i, MASS] > 0:
            log[SHIFT] = max(log[SHIFT], update(classes[i], sums[i], dims))
    if not lightest > 0:
        log[SHIFT] = np.inf
    if done == 0:
        log[FIRST_SHIFT] = log[SHIFT]
    if log[SHIFT] <= limits[TOLERANCE] or log[SHIFT] == np.inf or left <= 0:
        return True
    log[PHASE] = (phase + 1) % 3 if limits[ACCELERATE] else FIRST
    if log[PHASE] == LEAPT:
        _copy_centers(classes, trail[2], dims)
        _leap(classes, trail, dims, log)
    return False


@step
def _start_sums(sums: Array, correction: Array, classes: Array, dims: int) -> None:
    """Begin from the correction, with the term of the objective that it is the gradient of."""
    for i in range(len(sums)):
        for column in range(sums.shape[1]):
            sums[i, column] = correction[i, column]
        for channel in range(dims):
            x, moment = classes[i, channel], correction[i, MOMENT + channel]
            sums[i, OBJECTIVE] += x * (correction[i, MASS] * x - 2 * moment)


@functools.cache
def advancer(update: Step) -> Step:
    @jit
    def advance_once(
        classes: Array, sums: Array, dims: int, limits: Array, trail: Array, log: Array
    ) -> bool:
        return advance(update, classes, sums, dims, limits, trail, log)

    return advance_once


@functools.cache
def iterator(measure: Step, rule: Step, add: Step, update: Step) -> Step:
    @jit
    def iterate(
        planes: Array, weights: Array, frame: Array, starts: Array, tuning: Array,
        limits: Array, correction: Array, trail: Array, all_sums: Array, logs: Array,
    ) -> None:  # fmt: skip
        """Run each of `starts` to its end, in place, with `correction` added to every sweep."""
        dims = frame.shape[1]
        space = sweep_space(frame, dims, starts.shape[1], planes.dtype)
        for run in range(len(starts)):
            classes, sums, over = starts[run], all_sums[run], False
            while not over:
                _start_sums(sums, correction, classes, dims)
                sweep_span(
                    load_planes, unchanged, measure, rule, add,
                    planes, weights, frame, 0, len(weights),
                    classes, dims, tuning, space, sums,
                )  # fmt: skip
                over = advance(update, classes, sums, dims, limits, trail, logs[run])

    return iterate
