"""Other tools, each from an RGB array to labels and centres, at its usual settings."""

import importlib.util
from collections.abc import Callable

import numpy as np
from common import Array

import fcmseg
from fcmseg.api.benchmarking import distinct_start

Peer = Callable[[Array, int], tuple[Array, Array]]


def ours(image: Array, count: int) -> tuple[Array, Array]:
    result = fcmseg.segment(image, count)
    return result.labels, result.centers


def reference(image: Array, count: int) -> tuple[Array, Array]:
    rows = image.reshape(-1, 3)
    result = fcmseg.reference.fcm(rows, distinct_start(rows, count))
    return result.labels, result.centers


def tuned_numpy(image: Array, count: int) -> tuple[Array, Array]:
    """FCM at m = 2 by matrix products, classes first, with the reference's start and stop."""
    rows = image.reshape(-1, 3)
    centers = distinct_start(rows, count).astype(float)
    x = np.vstack([rows.T, np.ones(len(rows))])
    lifted, before = np.vstack([x, (x[:3] ** 2).sum(axis=0)]), np.zeros((count, len(rows)))
    for _ in range(400):
        u = np.c_[-2 * centers, (centers**2).sum(axis=1), np.ones(count)] @ lifted
        np.reciprocal(np.maximum(u, 1e-12, out=u), out=u)
        u /= u.sum(axis=0)
        before -= u
        if np.linalg.norm(before) < 0.005:
            break
        sums, before = (u * u) @ x.T, u
        centers = sums[:, :3] / sums[:, 3:]
    return u.argmax(axis=0), centers


def scikit_fuzzy(image: Array, count: int) -> tuple[Array, Array]:
    import skfuzzy

    centers, u, *_ = skfuzzy.cmeans(
        image.reshape(-1, 3).T.astype(float), count, 2, 0.005, 1000, seed=0
    )
    return u.argmax(axis=0), centers


def fuzzy_c_means(image: Array, count: int) -> tuple[Array, Array]:
    from fcmeans import FCM

    model = FCM(n_clusters=count, random_state=0)
    model.fit(image.reshape(-1, 3).astype(float))
    return model.u.argmax(axis=1), model.centers


def tribble(image: Array, count: int) -> tuple[Array, Array]:
    from tribbleclustering import FuzzyCMeans

    model = FuzzyCMeans(count, random_state=0)
    return model.fit_predict(image.reshape(-1, 3).astype(float)), model.cluster_centers_


def faiss_kmeans(image: Array, count: int) -> tuple[Array, Array]:
    import faiss

    rows, model = image.reshape(-1, 3).astype(np.float32), faiss.Kmeans(3, count)
    model.train(rows)
    return model.index.search(rows, 1)[1], np.asarray(model.centroids)


def opencv_kmeans(image: Array, count: int) -> tuple[Array, Array]:
    cv2 = importlib.import_module("cv2")
    cv2.setRNGSeed(0)
    stop = cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_MAX_ITER, 100, 0.2
    _, labels, centers = cv2.kmeans(
        image.reshape(-1, 3).astype(np.float32), count, None, stop, 1, cv2.KMEANS_PP_CENTERS
    )
    return labels, centers


def sklearn_kmeans(image: Array, count: int) -> tuple[Array, Array]:
    from sklearn.cluster import KMeans

    model = KMeans(count, random_state=0).fit(image.reshape(-1, 3).astype(np.float32))
    return model.labels_, model.cluster_centers_


# name: the call, the module that it needs, and the most megapixels that it is run on
PEERS: dict[str, tuple[Peer, str, float]] = {
    "fcmseg": (ours, "fcmseg", 12),
    "faiss k-means": (faiss_kmeans, "faiss", 12),
    "OpenCV k-means": (opencv_kmeans, "cv2", 12),
    "scikit-learn k-means": (sklearn_kmeans, "sklearn", 12),
    "tuned NumPy": (tuned_numpy, "numpy", 2),
    "tribble-clustering": (tribble, "tribbleclustering", 2),
    "scikit-fuzzy": (scikit_fuzzy, "skfuzzy", 2),
    "naive NumPy (the reference)": (reference, "numpy", 0.26),
    "fuzzy-c-means": (fuzzy_c_means, "fcmeans", 0.26),
}


def installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None
