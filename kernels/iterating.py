"""The iteration, with SQUAREM (Varadhan and Roland, 2008) guarded by the objective.

`advance` takes one sweep's sums and chooses where to sweep next. So the same code serves the
compiled loop over small sets of samples, and Python's loop over threads or machines.
"""

import numpy as np

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import kernel
from fcmseg.kernels.passes import run_steps
from fcmseg.kernels.sums import MASS, MOMENT, OBJECTIVE
from fcmseg.kernels.tiles import Tile, call, state_step
from fcmseg.kernels.views import View

# A run's `log` begins with its limits: the shift that counts as none, the most sweeps, whether to
# extrapolate, and the objective's rounding error. The rest is zero at first.
TOLERANCE, MAX_SWEEPS, ACCELERATE, ROUNDING = range(4)
SWEEPS, FIRST_SHIFT, SHIFT, PHASE, EXTRA_STEPS, OVER = range(4, 10)
HISTORY = 10  # from here on, the objective at each sweep
FIRST, SECOND, EXTRAPOLATED = range(3)  # the phases; `trail` has the centres before each
LONGEST_STEP = 4.0  # of an extrapolation at first, in plain steps; it grows while it is reached


@state_step
def advance(tile: Tile) -> None:
    """Move the prototypes on from the sweep that gave the sums, and log whether the run is over.

    An empty class ends it too, with an infinite shift, so that the caller can mend it.
    """
    prototypes, dims, log, trail = tile.prototypes, tile.dims, tile.log, tile.trail
    done, phase, size = np.int64(log[SWEEPS]), np.int64(log[PHASE]), len(prototypes) * dims
    objective, lightest = 0.0, np.inf
    for i in range(len(prototypes)):
        objective += tile.sums[i, OBJECTIVE]
        lightest = minimum(lightest, tile.sums[i, MASS])
    log[SWEEPS] += 1
    log[OVER] = log[SWEEPS] >= log[MAX_SWEEPS]
    before = log[HISTORY + done - 1]
    fell = objective <= before + log[ROUNDING] * abs(before) and lightest > 0
    if phase == EXTRAPOLATED and not fell:  # back to where the plain steps had led
        for k in range(size):
            prototypes[k // dims, k % dims] = trail[EXTRAPOLATED, k]
        log[HISTORY + done], log[PHASE], log[EXTRA_STEPS] = before, FIRST, log[EXTRA_STEPS] / 8
        return
    for k in range(size):
        trail[phase, k] = prototypes[k // dims, k % dims]
    tile.shift = 0.0
    call(tile.update, tile)
    shift = tile.shift if lightest > 0 else np.inf
    log[HISTORY + done], log[SHIFT] = objective, shift
    if done == 0:
        log[FIRST_SHIFT] = shift
    if shift <= log[TOLERANCE] or shift == np.inf or log[OVER]:
        log[OVER] = 1
        return
    log[PHASE] = (phase + 1) % 3 if log[ACCELERATE] else FIRST
    if log[PHASE] != EXTRAPOLATED:
        return
    speed = bend = 0.0
    for k in range(size):
        a, b, c = trail[FIRST, k], trail[SECOND, k], prototypes[k // dims, k % dims]
        trail[EXTRAPOLATED, k] = c
        speed += (b - a) * (b - a)
        bend += (c - 2 * b + a) * (c - 2 * b + a)
    length = LONGEST_STEP + log[EXTRA_STEPS]
    if speed < bend * length * length:
        length = maximum(1.0, np.sqrt(speed / bend))
    else:
        log[EXTRA_STEPS] = 2 * length
    for k in range(size):
        a, b, c = trail[FIRST, k], trail[SECOND, k], trail[EXTRAPOLATED, k]
        prototypes[k // dims, k % dims] = a + length * (2 * (b - a) + length * (c - 2 * b + a))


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
