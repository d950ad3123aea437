"""Indices of how well classes fit their samples. Memory grows with samples x classes."""

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.engine.iteration import closest_pair
from fcmseg.engine.samples import Planes
from fcmseg.kernels.views import Array


def indices(samples: Planes, classes: Classes, unit: float) -> dict[str, float]:
    """Return the five indices, of the prototypes. A coordinate is `unit` long."""
    u, d, weights = _memberships_and_distances(samples, classes)
    centers = classes.centers
    whole, pulls = weights.sum(), weights * u**classes.iteration.m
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
    return _silhouette(*_memberships_and_distances(samples, classes))


def _memberships_and_distances(samples: Planes, classes: Classes) -> tuple[Array, Array, Array]:
    u = np.array(classes.one_for_each_prototype().memberships(samples).T, float, order="C")
    u /= np.maximum(u.sum(axis=0), 1e-300)
    d = np.array([samples.distances_to(center) for center in classes.centers], float)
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
