"""The textbook in plain NumPy: the tests' oracle and the benchmarks' baseline.

Each function takes rows `X` and start `centers`, and stops when the memberships change by less
than `tol` (Frobenius norm), as scikit-fuzzy does. Nothing here is shared with the fast path.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


class Result(NamedTuple):
    centers: Array  # (classes, columns), in the order of the start
    memberships: Array  # (rows, classes), at those centres
    objective: float
    n_iter: int

    @property
    def labels(self) -> Array:
        return np.asarray(self.memberships.argmax(axis=1))


def distances(X: Array, centers: Array) -> Array:
    """Squared, of shape (rows, classes)."""
    return np.asarray(((X[:, None, :] - centers[None, :, :]) ** 2).sum(axis=2))


def fcm_memberships(d: Array, m: float) -> Array:
    d = np.fmax(d, np.finfo(float).tiny)
    closeness = (d.min(axis=1, keepdims=True) / d) ** (1 / (m - 1))
    return np.asarray(closeness / closeness.sum(axis=1, keepdims=True))


def _prepared(
    X: ArrayLike, centers: ArrayLike, weights: ArrayLike | None
) -> tuple[Array, Array, Array]:
    rows, start = np.asarray(X, float), np.array(centers, float)
    w = np.ones(len(rows)) if weights is None else np.asarray(weights, float)
    return rows.reshape(len(rows), -1), start.reshape(len(start), -1), w[:, None]


def _means(X: Array, pulls: Array) -> Array:
    return np.asarray(pulls.T @ X / pulls.sum(axis=0)[:, None])


def _alternate(
    centers: Array,
    grade: Callable[[Array], tuple[Array, Array]],
    move: Callable[[Array, Array], Array],
    objective: Callable[[Array, Array], Any],
    max_iter: int,
    tol: float,
) -> Result:
    """`grade` gives memberships and distances at some centres; `move` gives the next centres."""
    (u, d), n_iter = grade(centers), 0
    while n_iter < max_iter:
        centers, before, n_iter = move(u, d), u, n_iter + 1
        u, d = grade(centers)
        if np.linalg.norm(u - before) < tol:
            break
    return Result(centers, u, float(objective(u, d)), n_iter)


def fcm(
    X: ArrayLike, centers: ArrayLike, m: float = 2.0, max_iter: int = 400, tol: float = 0.005,
    *, weights: ArrayLike | None = None,
) -> Result:  # fmt: skip
    """Fuzzy c-means (Bezdek, 1981)."""
    rows, start, w = _prepared(X, centers, weights)

    def grade(v: Array) -> tuple[Array, Array]:
        d = distances(rows, v)
        return fcm_memberships(d, m), d

    return _alternate(
        start,
        grade,
        lambda u, d: _means(rows, w * u**m),
        lambda u, d: (w * u**m * d).sum(),
        max_iter,
        tol,
    )


def hcm(
    X: ArrayLike, centers: ArrayLike, max_iter: int = 400, tol: float = 0.005,
    *, weights: ArrayLike | None = None,
) -> Result:  # fmt: skip
    """Hard c-means. An empty class moves to the row farthest from the other centres."""
    rows, start, w = _prepared(X, centers, weights)

    def grade(v: Array) -> tuple[Array, Array]:
        d = distances(rows, v)
        return np.eye(len(v))[d.argmin(axis=1)], d

    def move(u: Array, d: Array) -> Array:
        with np.errstate(invalid="ignore"):
            v = _means(rows, w * u)
        for i in np.flatnonzero(np.isnan(v[:, 0])):
            v[i] = rows[np.argmax(np.nanmin(distances(rows, v), axis=1) * (w[:, 0] > 0))]
        return v

    return _alternate(start, grade, move, lambda u, d: (w * u * d).sum(), max_iter, tol)


def _eta(u: Array, d: Array, w: Array, m: float) -> Array:
    return np.asarray((w * u**m * d).sum(axis=0) / (w * u**m).sum(axis=0))


def _fcm_eta(rows: Array, centers: Array, w: Array, m: float, max_iter: int) -> Array:
    run = fcm(rows, centers, m, max_iter, 1e-9, weights=w[:, 0])
    return _eta(run.memberships, distances(rows, run.centers), w, m)


def pcm(
    X: ArrayLike, centers: ArrayLike, m: float = 2.0, max_iter: int = 400, tol: float = 0.005,
    *, weights: ArrayLike | None = None, eta: str = "fixed",
) -> Result:  # fmt: skip
    """Possibilistic c-means (Krishnapuram and Keller, 1993).

    η comes from a finished FCM run, or with eta="update" from the memberships of each iteration.
    """
    rows, start, w = _prepared(X, centers, weights)
    scales = _fcm_eta(rows, start, w, m, 0 if eta == "update" else 2000)

    def grade(v: Array) -> tuple[Array, Array]:
        d = distances(rows, v)
        return 1 / (1 + (d / scales) ** (1 / (m - 1))), d

    def move(u: Array, d: Array) -> Array:
        if eta == "update":
            scales[:] = _eta(u, d, w, m)
        return _means(rows, w * u**m)

    return _alternate(
        start,
        grade,
        move,
        lambda u, d: (w * (u**m * d + scales * (1 - u) ** m)).sum(),
        max_iter,
        tol,
    )


def pfcm(
    X: ArrayLike, centers: ArrayLike, m: float = 2.0, max_iter: int = 400, tol: float = 0.005,
    *, weights: ArrayLike | None = None,
) -> Result:  # fmt: skip
    """Possibilistic fuzzy c-means (Pal, Pal, Keller and Bezdek, 2005), with a = b = 1, p = 2."""
    rows, start, w = _prepared(X, centers, weights)
    scales = _fcm_eta(rows, start, w, m, 2000)

    def grade(v: Array) -> tuple[Array, Array]:
        d = distances(rows, v)
        return fcm_memberships(d, m), d

    def move(u: Array, d: Array) -> Array:
        return _means(rows, w * (u**m + (1 / (1 + d / scales)) ** 2))

    def objective(u: Array, d: Array) -> Any:
        t = 1 / (1 + d / scales)
        return (w * ((u**m + t**2) * d + scales * (1 - t) ** 2)).sum()

    return _alternate(start, grade, move, objective, max_iter, tol)


def _floored(rows: Array, centers: Array, w: Array) -> Array:
    variance = (w * distances(rows, _means(rows, w))).sum() / w.sum()
    return np.asarray(np.maximum(distances(rows, centers), 1e-12 * variance))


def lee(
    X: ArrayLike, centers: ArrayLike, m: float = 2.0, max_iter: int = 400, tol: float = 0.005,
    *, weights: ArrayLike | None = None,
) -> Result:  # fmt: skip
    """Lee's rule (1994): all memberships together sum to the number of rows."""
    rows, start, w = _prepared(X, centers, weights)

    def grade(v: Array) -> tuple[Array, Array]:
        d = _floored(rows, v, w)
        closeness = d ** (1 / (1 - m))
        return w.sum() * closeness / (w * closeness).sum(), d

    return _alternate(
        start,
        grade,
        lambda u, d: _means(rows, w * u**m),
        lambda u, d: (w * u**m * d).sum(),
        max_iter,
        tol,
    )


def pcm1(
    X: ArrayLike, centers: ArrayLike, m: float = 2.0, max_iter: int = 400, tol: float = 0.005,
    *, weights: ArrayLike | None = None,
) -> Result:  # fmt: skip
    """Li and Yu's PCM1 (2005)."""
    rows, start, w = _prepared(X, centers, weights)

    def grade(v: Array) -> tuple[Array, Array]:
        d = _floored(rows, v, w)
        return d ** (1 / (1 - m)), d

    return _alternate(
        start, grade, lambda u, d: _means(rows, w * u**m),
        lambda u, d: (w * (u**m * d - m * u)).sum(), max_iter, tol,
    )  # fmt: skip


def gk(
    X: ArrayLike, centers: ArrayLike, m: float = 2.0, max_iter: int = 400, tol: float = 0.005,
    *, weights: ArrayLike | None = None,
) -> Result:  # fmt: skip
    """Gustafson and Kessel (1979), from round classes, with condition numbers up to 1e6."""
    rows, start, w = _prepared(X, centers, weights)
    norms = np.array([np.eye(rows.shape[1])] * len(start))

    def grade(v: Array) -> tuple[Array, Array]:
        offsets = rows[:, None, :] - v[None, :, :]
        d = np.einsum("kia,iab,kib->ki", offsets, norms, offsets)
        return fcm_memberships(d, m), d

    def move(u: Array, d: Array) -> Array:
        pulls = w * u**m
        v = _means(rows, pulls)
        for i, (center, pull) in enumerate(zip(v, pulls.T, strict=True)):
            variances, axes = np.linalg.eigh(
                (rows - center).T * pull @ (rows - center) / pull.sum()
            )
            variances = np.maximum(variances, variances[-1] / 1e6)
            norms[i] = variances.prod() ** (1 / len(variances)) * (axes / variances) @ axes.T
        return v

    return _alternate(start, grade, move, lambda u, d: (w * u**m * d).sum(), max_iter, tol)


def gg(
    X: ArrayLike, centers: ArrayLike, m: float = 2.0, max_iter: int = 400, tol: float = 0.005,
    *, weights: ArrayLike | None = None,
) -> Result:  # fmt: skip
    """Gath and Geva (1989), from a finished FCM run.

    No variance falls below 1e-4 of the data's mean one. Its distances are kept as logarithms.
    """
    rows, start, w = _prepared(X, centers, weights)
    floor = 1e-4 * (w * (rows - _means(rows, w)) ** 2).mean(axis=1).sum() / w.sum()
    covariances, priors = np.empty((len(start), rows.shape[1], rows.shape[1])), np.empty(len(start))

    def grade(v: Array) -> tuple[Array, Array]:
        offsets = rows[:, None, :] - v[None, :, :]
        q = np.einsum("kia,iab,kib->ki", offsets, np.linalg.inv(covariances), offsets)
        log_d = np.linalg.slogdet(covariances)[1] / 2 - np.log(priors) + q / 2
        closeness = np.exp((log_d.min(axis=1, keepdims=True) - log_d) / (m - 1))
        return closeness / closeness.sum(axis=1, keepdims=True), log_d

    def move(u: Array, log_d: Any) -> Array:
        pulls, priors[:] = w * u**m, (w * u).sum(axis=0) / w.sum()
        v = _means(rows, pulls)
        for i, (center, pull) in enumerate(zip(v, pulls.T, strict=True)):
            variances, axes = np.linalg.eigh(
                (rows - center).T * pull @ (rows - center) / pull.sum()
            )
            covariances[i] = (axes * np.maximum(variances, floor)) @ axes.T
        return v

    def objective(u: Array, log_d: Array) -> Any:
        # u^m d = u * (u^(m-1) d), and the bracket is the same for all of a row's classes.
        with np.errstate(over="ignore"):
            return (w[:, 0] * u.max(axis=1) ** (m - 1) * np.exp(log_d.min(axis=1))).sum()

    finished = fcm(rows, start, m, 2000, 1e-9, weights=w[:, 0])
    return _alternate(move(finished.memberships, None), grade, move, objective, max_iter, tol)


def closure(similarity: ArrayLike) -> Array:
    """Square a fuzzy relation under max-min composition until it stops changing."""
    relation = np.asarray(similarity, float)
    while True:
        squared = np.minimum(relation[:, :, None], relation[None, :, :]).max(axis=1)
        if np.array_equal(squared, relation):
            return relation
        relation = squared
