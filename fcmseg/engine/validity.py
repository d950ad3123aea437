"""Indices of how well classes fit their samples. Memory grows with samples x classes."""

from dataclasses import replace

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.engine.samples import Planes
from fcmseg.kernels.jit import Array


def indices(samples: Planes, classes: Classes, unit: float) -> dict[str, float]:
    """Return the five indices, of the prototypes. A coordinate is `unit` long."""
    u, d, weights = _graded(samples, classes)
    centers = classes.prototypes[:, : samples.coordinates.dims]
    whole, pulls = weights.sum(), weights * u**classes.m
    compactness = np.einsum("ik,ik", pulls, d)
    outward = ((centers - samples.mean) ** 2).sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        xie_beni = compactness / (whole * np.float64(closest_pair(centers)))
    return {
        "partition_coefficient": float(np.einsum("ik,ik,k", u, u, weights) / whole),
        "partition_entropy": float(-np.einsum("ik,ik,k", u, np.log(u + 1e-300), weights) / whole),
        "xie_beni": float(xie_beni) if len(centers) > 1 else np.nan,
        "fukuyama_sugeno": float(compactness - pulls.sum(axis=1) @ outward) * unit**2,
        "silhouette": _silhouette(u, d, weights),
    }


def silhouette(samples: Planes, classes: Classes) -> float:
    return _silhouette(*_graded(samples, classes))


def closest_pair(centers: Array) -> float:
    """The least squared distance between two centres."""
    gaps = [((centers[:i] - centers[i]) ** 2).sum(axis=1).min() for i in range(1, len(centers))]
    return float(min(gaps, default=np.inf))


def _graded(samples: Planes, classes: Classes) -> tuple[Array, Array, Array]:
    live = len(classes.prototypes)
    classes = replace(classes, owners=np.arange(live), count=live)
    u = np.array(classes.memberships(samples).T, float, order="C")
    u /= np.maximum(u.sum(axis=0), 1e-300)
    centers = classes.prototypes[:, : samples.coordinates.dims]
    d = np.array([samples.distances_to(center) for center in centers], float)
    return u, d, samples.weights.astype(float)


def _two_least(rows: Array) -> tuple[Array, Array]:
    first, second = rows[0], np.full(rows.shape[1], np.inf)
    for row in rows[1:]:
        first, second = np.minimum(first, row), np.minimum(second, np.maximum(first, row))
    return first, second


def _silhouette(u: Array, d: Array, weights: Array) -> float:
    """Campello and Hruschka's (2006), with distances to the centres in place of all pairs."""
    if len(u) < 2:
        return np.nan
    own, other = _two_least(d)
    largest, next_largest = _two_least(-u)
    sureness = weights * (next_largest - largest)
    widths = 1 - np.sqrt(np.divide(own, other, out=np.ones_like(own), where=other > 0))
    return float(np.einsum("k,k", sureness, widths) / (sureness.sum() or 1))
