"""Learn a member: a projection of its features, and prototypes there that tell the classes apart.

It raises the log of each example's membership of its own class under FCM's rule, by Adam. Several
versions, each from other examples, are learnt side by side.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.engine.methods.fcm import FCM
from fcmseg.kernels.views import Array
from fcmseg.representations import features
from fcmseg.representations.committee import Member
from fcmseg.representations.scale_space import Bands
from fcmseg.teaching.candidates import Candidate

DIMS = 12
PER_CLASS, MOST_PROTOTYPES = 8, 96
POWER = 3  # of 1 / distance in a membership, which makes m = 4/3
BATCH = 256  # examples in a step
TURNS = 12  # that each drawn example has, on average
FEWEST_ROWS = 2048
RATE = 0.03  # the first step, in deviations
NEAREST = 0.2  # is added to each squared distance, so that no slope is infinite
FORGIVEN = 0.02  # caps what one wrong mark can cost
NO_DEVIATION, LEAST_DEVIATION = 0.005, 0.15  # of a feature; below these, rounding alone varies it
# How other images may differ: the range of exposure, and the deviations of log contrast and of tint
EXPOSURES, CONTRAST, TINT = (0.7, 1.2), 0.08, 0.04


@dataclass(frozen=True, eq=False)
class Versions:
    candidate: Candidate
    mean: Array  # of each feature, as a column
    deviation: Array
    projections: Array  # (versions, dims, features), of standardised features
    prototypes: Array  # (versions, prototypes, dims)
    owners: Array

    @property
    def features(self) -> tuple[str, ...]:
        return self.candidate.features


def joined(
    members: Sequence[Versions], version: int, weights: Array
) -> tuple[tuple[Member, ...], Classes]:
    """One version of each, as a model holds them. `weights` are the classes'."""
    found, prototypes = [], []
    for own in members:
        projection = own.projections[version] / own.deviation.T
        found.append(Member(own.features, projection, weights[own.owners]))
        prototypes.append(own.prototypes[version] + (projection.astype(float) @ own.mean).T)
    owners, iteration = (
        np.concatenate([own.owners for own in members]),
        FCM.iteration(DIMS, 1 + 1 / POWER),
    )
    return tuple(found), Classes(FCM, iteration, np.concatenate(prototypes), owners, len(weights))


def learn(
    start: Candidate | Versions, bands: Bands, values: Array, marks: Array, chances: Array,
    steps: int, rng: np.random.Generator,
) -> Versions:  # fmt: skip
    """`values` are measured features, and `chances` say how often each version draws an example."""
    names, _, varied = start if isinstance(start, Candidate) else start.candidate
    count = max(FEWEST_ROWS, steps * BATCH // TURNS)
    picks = np.array([_drawn(own, marks, count, rng) for own in chances])
    rows = values.take(picks.ravel(), axis=1)
    rows = features.finished(names, bands, _varied(names, bands, rows, rng) if varied else rows)
    rows, drawn_marks = rows.reshape(-1, *picks.shape), marks[picks]
    begun = _begun(start, rows, drawn_marks, rng) if isinstance(start, Candidate) else start
    rows -= begun.mean[..., None]
    rows /= begun.deviation[..., None]
    if begun is start:
        begun = _moved_to_errors(begun, rows.swapaxes(0, 1), drawn_marks)
    return _tuned(begun, rows.swapaxes(0, 1), drawn_marks, steps, rng)


def _drawn(chances: Array, marks: Array, count: int, rng: np.random.Generator) -> Array:
    """Evenly along the running sum, and at least one of each class."""
    total, usable = np.cumsum(chances), np.flatnonzero(chances)
    picks = np.searchsorted(total, (np.arange(count) + rng.random()) * (total[-1] / count))
    firsts = usable[np.unique(marks[usable], return_index=True)[1]]
    return rng.permutation(np.concatenate([firsts, rng.permutation(picks)[len(firsts) :]]))


def _varied(names: tuple[str, ...], bands: Bands, rows: Array, rng: np.random.Generator) -> Array:
    """As each would look in another image."""
    count = rows.shape[1]
    darkest, brightest = np.log(EXPOSURES)
    rows *= np.exp(rng.uniform(darkest, brightest, count)).astype(np.float32)
    contrast = np.exp(CONTRAST * rng.standard_normal(count, np.float32))
    tint = TINT * rng.standard_normal((2, count), np.float32)
    tint *= rng.standard_exponential(count, np.float32)  # mostly slight, and at times strong
    for name, own in features.rows_of(names, bands).items():
        if not features.FEATURES[name].is_color:
            rows[own] *= contrast
        elif bands.is_lab:
            rows[own][1:3] += tint * rows[own][0]
    return rows


def _begun(candidate: Candidate, rows: Array, marks: Array, rng: np.random.Generator) -> Versions:
    """The principal axes; and prototypes half way from their class's mean to some examples."""
    mean = rows[:, -1].mean(axis=1, keepdims=True)
    deviation = rows[:, -1].std(axis=1, keepdims=True)
    # What did not vary here teaches nothing, and must not decide an image in which it does.
    deviation = np.where(deviation > NO_DEVIATION, np.maximum(deviation, LEAST_DEVIATION), np.inf)
    standard = (rows.swapaxes(0, 1) - mean) / deviation
    axes = np.linalg.eigh(standard[-1] @ standard[-1].T)[1].T[::-1][:DIMS]
    projections = np.tile(np.pad(axes, [(0, DIMS - len(axes)), (0, 0)]), (len(marks), 1, 1))
    present = np.unique(marks)
    count = max(2, min(PER_CLASS, MOST_PROTOTYPES // len(present)))
    prototypes = np.empty((len(marks), len(present), count, DIMS), np.float32)
    for version, points in enumerate((projections @ standard).swapaxes(1, 2)):
        for place, mark in enumerate(present):
            own = points[marks[version] == mark]
            prototypes[version, place] = (rng.choice(own, count) + own.mean(axis=0)) / 2
    flat, owners = prototypes.reshape(len(marks), -1, DIMS), np.repeat(present, count)
    return Versions(candidate, mean, deviation, projections, flat, owners)


def _moved_to_errors(start: Versions, rows: Array, marks: Array) -> Versions:
    """A new stroke far from its class's prototypes would not draw them. The idlest is moved."""
    prototypes, owners = start.prototypes.copy(), start.owners
    points = start.projections @ rows[..., :FEWEST_ROWS]
    for z, v, own_marks in zip(points, prototypes, marks[:, :FEWEST_ROWS], strict=True):
        nearest = ((v * v).sum(axis=1, keepdims=True) - 2 * v @ z).argmin(axis=0)
        is_wrong = owners[nearest] != own_marks
        uses = np.bincount(nearest[~is_wrong], minlength=len(v))
        for mark in np.unique(own_marks[is_wrong]):
            wrong, own = z[:, is_wrong & (own_marks == mark)], np.flatnonzero(owners == mark)
            if wrong.shape[1] > uses[idlest := own[uses[own].argmin()]]:
                v[idlest] = np.median(wrong, axis=1)
    return replace(start, prototypes=prototypes)


def _tuned(
    start: Versions, rows: Array, marks: Array, steps: int, rng: np.random.Generator
) -> Versions:
    noise = start.candidate.jitter * rng.standard_normal((rows.shape[1], FEWEST_ROWS), np.float32)
    ends = np.array([rows.shape[2], FEWEST_ROWS]) - BATCH
    is_own = (start.owners[:, None] == marks[:, None]).astype(np.float32)
    projections, v = unknowns = start.projections.copy(), start.prototypes.copy()
    momenta, mean_squares = [0 * unknown for unknown in unknowns], [0.0, 0.0]
    for step, (first, other) in enumerate(rng.integers(ends, size=(steps, 2)), 1):
        x = rows[..., first : first + BATCH] + noise[:, other : other + BATCH]
        z = projections @ x
        d = (-2 * v) @ z
        d += (v * v).sum(axis=2, keepdims=True) + NEAREST
        d += (z * z).sum(axis=1, keepdims=True)
        closeness = 1 / np.maximum(d, NEAREST)
        u = closeness * closeness * closeness
        u /= u.sum(axis=1, keepdims=True)
        own = is_own[..., first : first + BATCH]
        right = (own * u).sum(axis=1, keepdims=True)
        by_distance = (own - right) / (right + FORGIVEN) * u * closeness
        by_z = z * by_distance.sum(axis=1, keepdims=True) - v.swapaxes(1, 2) @ by_distance
        slopes = (
            by_z @ x.swapaxes(1, 2),
            v * by_distance.sum(axis=2, keepdims=True) - by_distance @ z.swapaxes(1, 2),
        )
        for i, (unknown, slope) in enumerate(zip(unknowns, slopes, strict=True)):
            momenta[i] = 0.9 * momenta[i] + 0.1 * slope
            mean_squares[i] = (
                0.99 * mean_squares[i] + 0.01 * float(np.vdot(slope, slope)) / slope.size
            )
            size = (mean_squares[i] / (1 - 0.99**step)) ** 0.5 + 1e-8
            unknown -= RATE * (1 - step / steps) / (1 - 0.9**step) / size * momenta[i]
    return replace(start, projections=projections, prototypes=v)
