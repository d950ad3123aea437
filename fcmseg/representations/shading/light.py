"""Fit a field of light, in turn with the classes, on a lattice of an image's pixels.

A pixel is taken for its class's centre times the light there (Pham and Prince, 1999). The field
that is fitted is the light's logarithm.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.engine.descent import Plan, descend
from fcmseg.engine.fitting import classes_to_expect, fit_classes
from fcmseg.engine.methods.fcm import FCM
from fcmseg.engine.sample_sets import DrawnSets
from fcmseg.engine.samples import Planes
from fcmseg.engine.settings import USUAL_M, Settings
from fcmseg.kernels.views import Array
from fcmseg.representations.shading import bumps
from fcmseg.representations.shading.bumps import Axis, Field, Term
from fcmseg.representations.shading.lattice import Lattice

MOST_TURNS, SETTLED = 12, 0.01  # a turn that gains less of the objective is the last
CLASSIFIED = 1500  # points on which the classes are first sought
# For the start. A step this many times the median one is an edge between classes.
EDGE, ROUNDS, STIFFNESS_OF_STEPS = 5, 3, 1e-3
LEAST_NOISE = 1e-3  # of the mean value


class FieldChoice(NamedTuple):
    axes: list[Axis]
    stiffness: float  # times the variance of the light that single points suggest
    most_left: float  # at most this share of the best objective so far, to be taken
    # A strong field that gains little has taken the scene for light. So it must leave less of the
    # objective under even light than its weakest light over its strongest, to this power.
    price: float = 0.0


class Light(NamedTuple):
    field: Field
    logs: Array  # on the lattice


class _State(NamedTuple):
    logs: Array  # of the light on the lattice; their mean over its used points is 0
    centers: Array
    objective: float  # FCM's, in the image's own values
    suggested: Array  # the logs that the classes call for
    weights: Array  # of those, adding up to 1


def light_on(lattice: Lattice, n_classes: Any, choices: Sequence[FieldChoice]) -> Light | None:
    """Try ever more supple fields, and take each that gains enough. None if the light is even."""
    points = _Points(lattice, n_classes)
    state = points.classified(np.zeros(lattice.used.shape))
    best, even, least = None, state.objective, state.objective
    for choice in choices:
        # From even light, a class often settles on the bright side of another, and stays there.
        begun = points.classified(_from_steps(lattice, choice.axes))
        state = min(state, begun, key=lambda own: own.objective)
        field, state = points.in_turns(state, choice)
        spread = float(np.ptp(np.quantile(state.logs[lattice.used], (0.01, 0.99))))
        is_worth_it = state.objective < even * np.exp(-choice.price * spread)
        if is_worth_it and state.objective < choice.most_left * least:
            logs = bumps.along_axes(field.coefficients, _curves(lattice, field.axes))
            best, least = Light(field, logs), state.objective
    return best


def _curves(lattice: Lattice, axes: Sequence[Axis]) -> list[Array]:
    return [axis.at(places) for axis, places in zip(axes, lattice.places, strict=True)]


class _Points:
    """Those of a lattice that are in use."""

    def __init__(self, lattice: Lattice, n_classes: Any) -> None:
        self.lattice, self.settings = lattice, Settings(n_classes, m=USUAL_M, tol=1e-3)
        self.indices = np.flatnonzero(lattice.used)
        rows = lattice.values.reshape(lattice.used.size, -1)
        self.planes = np.ascontiguousarray(rows.take(self.indices, axis=0).T)
        self.squares = np.einsum("ck,ck->k", self.planes, self.planes)
        self.iteration = FCM.iteration(len(self.planes), USUAL_M)

    def classified(self, logs: Array) -> _State:
        """With classes that are sought anew under this light."""
        logs, _, evened = self._evened(logs)
        some = np.ascontiguousarray(evened.planes[:, :: 1 + len(evened) // CLASSIFIED])
        sets = DrawnSets(
            Planes.of(some, evened.weights[: some.shape[1]]), classes_to_expect(self.settings)
        )
        return self._under(logs, fit_classes(sets, self.settings).classes.centers)

    def in_turns(self, state: _State, choice: FieldChoice) -> tuple[Field, _State]:
        curves = _curves(self.lattice, choice.axes)
        coefficients = np.zeros([own.shape[1] for own in curves])
        for turn in range(MOST_TURNS):
            variance = float(np.vdot(state.weights, (state.suggested - state.logs) ** 2))
            stiffness = choice.stiffness * max(variance, LEAST_NOISE**2)
            coefficients = bumps.fitted(
                [Term(curves, state.weights, state.suggested)], stiffness, coefficients
            )
            last, state = state, self._under(bumps.along_axes(coefficients, curves), state.centers)
            if turn and state.objective >= (1 - SETTLED) * last.objective:
                break
        return Field(choice.axes, coefficients), state

    def _evened(self, logs: Array) -> tuple[Array, Array, Planes]:
        """Return the logs less their mean, the light at the points, and the evened points."""
        own = logs.take(self.indices).astype(np.float32)
        mean = own.mean()
        light = np.exp(own - mean)
        return logs - mean, light, Planes.of(self.planes / light, np.ones_like(light))

    def _under(self, logs: Array, centers: Array) -> _State:
        """Move the classes on under this light, and see what light they call for."""
        logs, light, evened = self._evened(logs)
        centers = descend(evened, Plan(self.iteration, -1.0, 2), centers[None]).prototypes[0]
        classes = Classes(FCM, self.iteration, centers, np.arange(len(centers)), len(centers))
        u, own = classes.summed_memberships(evened)[0], centers.astype(np.float32)
        pulls = u * u
        # The sums over the classes of pull * pixel · centre, and of pull * centre · centre
        along = np.einsum("ik,ik->k", pulls, own @ self.planes) * light
        weights = (own * own).sum(axis=1) @ pulls * (light * light)
        objective = float((self.squares * pulls.sum(axis=0) - 2 * along + weights).mean())
        steps, spread = np.zeros((2, logs.size))
        steps[self.indices] = (along / np.maximum(weights, 1e-12) - 1).clip(-1, 1)
        spread[self.indices] = weights / weights.sum()
        objective = max(objective, 0) + LEAST_NOISE**2
        return _State(
            logs, centers, objective, logs + steps.reshape(logs.shape), spread.reshape(logs.shape)
        )


def _from_steps(lattice: Lattice, axes: Sequence[Axis]) -> Array:
    """Neighbours are mostly of one class, so their ratio is that of the light."""
    grey = np.maximum(np.einsum("...c->...", lattice.values) / lattice.values.shape[-1], 0) + 0.02
    logs, curves, pairs = np.log(grey), _curves(lattice, axes), []
    for axis, own in enumerate(curves):
        if own.shape[1] > 1 and len(own) > 1:
            early, late = ((slice(None),) * axis + (side,) for side in (slice(-1), slice(1, None)))
            weights = np.minimum(grey[early], grey[late]) * (
                lattice.used[early] & lattice.used[late]
            )
            differences = [*curves[:axis], own[1:] - own[:-1], *curves[axis + 1 :]]
            pairs.append(Term(differences, weights, logs[late] - logs[early]))
    coefficients = np.zeros([own.shape[1] for own in curves])
    count = sum(np.count_nonzero(pair.weights) for pair in pairs)
    for _ in range(ROUNDS if count else 0):
        errors = [
            abs(p.values - bumps.along_axes(coefficients, p.curves)) * p.weights for p in pairs
        ]
        some = np.concatenate([e[p.weights > 0][::3] for e, p in zip(errors, pairs, strict=True)])
        noise = float(np.median(some)) + LEAST_NOISE
        terms = []
        for pair, error in zip(pairs, errors, strict=True):
            tukey = np.maximum(1 - (error / (EDGE * noise)) ** 2, 0) ** 2
            terms.append(pair._replace(weights=tukey * (pair.weights / noise) ** 2 / count))
        coefficients = bumps.fitted(terms, STIFFNESS_OF_STEPS, coefficients)
    return bumps.along_axes(coefficients, curves)
