"""The iteration, sped up by L-BFGS (Liu and Nocedal, 1989) and guarded by the objective.

A plain step moves each centre by its gradient over its mass. So a sweep gives the gradient for
nothing, and the last few show how the objective curves.

`advance` takes one sweep's sums and chooses where to sweep next. So the same code serves the
compiled loop over small sets of samples, and Python's loop over threads or machines.
"""

import numpy as np

from fcmseg.kernels.arithmetic import minimum
from fcmseg.kernels.compiler import inline, kernel
from fcmseg.kernels.passes import run_steps
from fcmseg.kernels.sums import MASS, MOMENT, OBJECTIVE
from fcmseg.kernels.tiles import Tile, call, state_step
from fcmseg.kernels.views import View, on_stack

# A run's `log` begins with its limits: the shift that counts as none, the most sweeps, whether to
# extrapolate, and the objective's rounding error. The rest is zero at first.
TOLERANCE, MAX_SWEEPS, ACCELERATE, ROUNDING = range(4)
SWEEPS, FIRST_SHIFT, SHIFT, OVER, N_PAIRS, EXTRA_STEPS, SETBACKS = range(4, 11)
HISTORY = 11  # from here on, the objective at each sweep

# The rows of `trail`, each with a number for every coordinate of every centre. At the last sweep
# that lowered the objective: the centres, their gradient and masses, and the plain step's end.
# Then the step that was taken; and the last PAIRS steps, with their changes of the gradient.
CENTERS, GRADIENT, MASSES, PLAIN, STEP, STEPS = range(6)
PAIRS = 16
CHANGES = STEPS + PAIRS + 1
TRAIL_ROWS = CHANGES + PAIRS + 1
LONGEST_STEP = 4.0  # at first, in plain steps; it grows while it is reached
BACK = 0.3  # of a step that raised the objective is tried next, and then the plain step


@inline
def _dot(first: View, second: View) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@inline
def _add(target: View, factor: float, source: View) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k]


@inline
def _move_to(tile: Tile, origin: View, factor: float) -> None:
    prototypes, dims, step = tile.prototypes, tile.dims, tile.trail[STEP]
    for i in range(len(prototypes)):
        for channel in range(dims):
            prototypes[i, channel] = origin[i * dims + channel] + factor * step[i * dims + channel]


@state_step
def advance(tile: Tile) -> None:
    """Move the prototypes on from the sweep that gave the sums, and log whether the run is over.

    An empty class ends it too, with an infinite shift, so that the caller can mend it.
    """
    prototypes, sums, dims, log, trail = tile.prototypes, tile.sums, tile.dims, tile.log, tile.trail
    done, objective, lightest = np.int64(log[SWEEPS]), 0.0, np.inf
    for i in range(len(prototypes)):
        objective += sums[i, OBJECTIVE]
        lightest = minimum(lightest, sums[i, MASS])
    log[SWEEPS] += 1
    log[OVER] = log[SWEEPS] >= log[MAX_SWEEPS]
    before = log[HISTORY + done - 1]
    fell = objective <= before + log[ROUNDING] * abs(before) and lightest > 0
    if log[ACCELERATE] and done and not fell and log[SETBACKS] < 2:
        log[HISTORY + done], log[EXTRA_STEPS] = before, log[EXTRA_STEPS] / 4
        log[SETBACKS] = 2 if log[OVER] else log[SETBACKS] + 1
        give_up = log[SETBACKS] == 2
        log[N_PAIRS] *= not give_up
        _move_to(tile, trail[PLAIN if give_up else CENTERS], 0.0 if give_up else BACK)
        return
    slot = np.int64(log[N_PAIRS]) % (PAIRS + 1)
    taken, change = trail[STEPS + slot], trail[CHANGES + slot]
    for i in range(len(prototypes)):
        for channel in range(dims):
            k, x, mass = i * dims + channel, prototypes[i, channel], sums[i, MASS]
            gradient = mass * x - sums[i, MOMENT + channel]
            taken[k], change[k] = x - trail[CENTERS, k], gradient - trail[GRADIENT, k]
            trail[CENTERS, k], trail[GRADIENT, k], trail[MASSES, k] = x, gradient, mass
            trail[PLAIN, k] = x - gradient / mass
    tile.shift = 0.0
    call(tile.update, tile)
    shift = tile.shift if lightest > 0 else np.inf
    log[HISTORY + done], log[SHIFT], log[SETBACKS] = objective, shift, 0
    if done == 0:
        log[FIRST_SHIFT] = shift
    if shift <= log[TOLERANCE] or shift == np.inf or log[OVER]:
        log[OVER] = 1
    elif log[ACCELERATE]:
        # Where the objective curves down, as on leaving a saddle, a pair would mislead.
        curves_up = done > 0 and _dot(taken, change) > 0
        log[N_PAIRS] += curves_up
        _extrapolate(tile, bool(done > 0 and not curves_up))


@inline
def _extrapolate(tile: Tile, go_far: bool) -> None:
    log, trail, step, masses = tile.log, tile.trail, tile.trail[STEP], tile.trail[MASSES]
    total = np.int64(log[N_PAIRS])
    count = minimum(total, PAIRS)
    shares, curves = on_stack(np.float64, PAIRS), on_stack(np.float64, PAIRS)
    plain = 0.0
    for k in range(len(step)):
        step[k] = trail[GRADIENT, k]
        plain += step[k] * step[k] / masses[k]
    gain = 1.0
    for age in range(count):
        slot = (total - 1 - age) % (PAIRS + 1)
        taken, change = trail[STEPS + slot], trail[CHANGES + slot]
        curves[age] = _dot(taken, change)
        shares[age] = _dot(taken, step) / curves[age]
        _add(step, -shares[age], change)
        if age == 0:
            size = 0.0
            for k in range(len(step)):
                size += change[k] * change[k] / masses[k]
            gain = curves[0] / size
    for k in range(len(step)):
        step[k] *= gain / masses[k]
    for age in range(count - 1, -1, -1):
        slot = (total - 1 - age) % (PAIRS + 1)
        share = shares[age] - _dot(trail[CHANGES + slot], step) / curves[age]
        _add(step, share, trail[STEPS + slot])
    length = 0.0
    for k in range(len(step)):
        length += step[k] * step[k] * masses[k]
    factor = (LONGEST_STEP + log[EXTRA_STEPS]) * np.sqrt(plain / length)
    if factor < 1 or go_far:
        log[EXTRA_STEPS] = 2 * log[EXTRA_STEPS] + LONGEST_STEP
    else:
        factor = 1.0
    for k in range(len(step)):
        step[k] *= -factor
    _move_to(tile, trail[CENTERS], 1.0)


@kernel
def advance_once(
    tile: Tile, advance: int, update: int, trail: View, scratch: View, log: View
) -> None:
    """Advance from sums that the caller has put in the tile's."""
    tile.update, tile.trail, tile.scratch, tile.log = update, trail, scratch, log
    call(advance, tile)


@kernel
def iterate(
    tile: Tile, advance: int, update: int, trail: View, scratch: View,
    n_samples: int, correction: View, starts: View, all_sums: View, logs: View,
) -> None:  # fmt: skip
    """Run each of `starts` to its end, in place, with `correction` added to every sweep."""
    tile.update, tile.trail, tile.scratch = update, trail, scratch
    for run in range(len(starts)):
        prototypes, sums, log = starts[run], all_sums[run], logs[run]
        tile.prototypes, tile.sums, tile.log = prototypes, sums, log
        while not log[OVER]:
            for i in range(len(sums)):
                for column in range(sums.shape[1]):
                    sums[i, column] = correction[i, column]
                # The term of the objective whose gradient the correction is
                for channel in range(tile.dims):
                    x, moment = prototypes[i, channel], correction[i, MOMENT + channel]
                    sums[i, OBJECTIVE] += x * (correction[i, MASS] * x - 2 * moment)
            for first in range(0, n_samples, tile.length):
                run_steps(tile, first, n_samples)
            call(advance, tile)
