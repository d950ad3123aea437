"""Fuzzy prototypes for classes that are known: FCM within each, then tuned to tell them apart."""

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.engine.fitting import fit_classes
from fcmseg.engine.methods.fcm import FCM
from fcmseg.engine.sample_sets import DrawnSets
from fcmseg.engine.samples import Planes
from fcmseg.engine.settings import Settings
from fcmseg.kernels.views import Array

# These were chosen for the overlap on held-out frames of fire and sky.
PER_CLASS = 20
MOST_PROTOTYPES = 160
POWER = 3  # of 1 / distance in a membership, which makes m = 4/3
BATCH = 512  # rows in a step of Adam
RATE = 0.03  # its first step, in deviations
JITTER = 0.15  # in deviations: noise that keeps the borders between classes simple
FORGIVEN = 0.05  # caps what one wrong mark can cost


def learn(
    rows: Array, marks: Array, n_classes: int, steps: int, rng: np.random.Generator
) -> tuple[Classes, Array]:
    """Return prototypes for `rows` of the classes `marks`, and the scale of each feature."""
    mean, deviation = rows.mean(axis=0), rows.std(axis=0)
    deviation = np.maximum(deviation, 0.05)  # below this, a feature varies by rounding alone
    standard = np.asarray((rows - mean) / deviation, np.float32)
    present = np.unique(marks)
    count = max(2, min(PER_CLASS, MOST_PROTOTYPES // len(present)))
    found = [_within(standard[marks == mark], count) for mark in present]
    owners = np.repeat(present, [len(part) for part in found]).astype(np.int64)
    prototypes, weights = _tuned(standard, marks, np.concatenate(found), owners, steps, rng)
    centers = (prototypes + mean / deviation) * weights
    iteration = FCM.iteration(rows.shape[1], 1 + 1 / POWER)
    classes = Classes(FCM, iteration, iteration.prototypes_at(centers), owners, n_classes)
    return classes, np.asarray(weights / deviation, float)


def _within(rows: Array, count: int) -> Array:
    samples = Planes.of(np.array(rows.T, order="C"), np.ones(len(rows), np.float32))
    count = min(count, len(rows))
    settings = Settings(n_clusters=count, m=1 + 1 / POWER, n_init=1, tol=0.01)
    return fit_classes(DrawnSets(samples, count), settings).classes.centers


def _tuned(
    rows: Array, marks: Array, start: Array, owners: Array, steps: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Raise the log of each row's total membership of its own class, by Adam."""
    unknowns = [start.astype(np.float32), np.zeros(rows.shape[1], np.float32)]  # and log weights
    momenta, mean_squares = [np.zeros_like(unknown) for unknown in unknowns], [0.0, 0.0]
    for step in range(1, steps + 1):
        batch, weights = rng.integers(len(rows), size=BATCH), np.exp(unknowns[1])
        x = (
            rows[batch] + JITTER * rng.standard_normal((BATCH, len(weights)), np.float32)
        ) * weights
        v = unknowns[0] * weights
        d = np.maximum((v * v).sum(axis=1)[:, None] + (x * x).sum(axis=1) - 2 * v @ x.T, 0) + 0.05
        u = d.min(axis=0) / d
        u *= u * u
        u /= u.sum(axis=0)
        own = u * (owners[:, None] == marks[batch])
        right = own.sum(axis=0)
        by_distance = (own - u * right) / ((right + FORGIVEN) * d)
        pulled, pulls = by_distance @ x, by_distance.sum(axis=1)
        slopes = (
            (pulls[:, None] * v - pulled) * weights,
            by_distance.sum(axis=0) @ (x * x) + pulls @ (v * v) - 2 * (pulled * v).sum(axis=0),
        )
        for i, slope in enumerate(slopes):
            momenta[i] = 0.9 * momenta[i] + 0.1 * slope
            mean_squares[i] = 0.99 * mean_squares[i] + 0.01 * float((slope * slope).mean())
            size = (mean_squares[i] / (1 - 0.99**step)) ** 0.5 + 1e-8
            unknowns[i] -= RATE * (1 - step / steps) / (1 - 0.9**step) / size * momenta[i]
        unknowns[1] -= unknowns[1].mean()
    return unknowns[0], np.exp(unknowns[1])
