"""The results that the source papers print."""

import numpy as np
import pytest
from helpers import gap, matching, same_groups
from sklearn.datasets import load_iris

import fcmseg
from fcmseg import reference

EIGHT = [(1, 2), (2, 3), (1.5, 2.5), (1.5, 2), (5.1, 1), (4.1, 1), (5, 3), (6, 2)]
CLIMATE = [
    (1, 3.5, 1, 0), (2, 2.5, 2, 2), (2, 3.5, 1, 1), (3, 3, 3, 1), (3, 3, 1, 1),
    (5, 0.5, 5, 2), (6, 1.5, 4, 0), (6, 1.5, 4, 1), (5, 3, 2, 2), (4, 3, 1, 2),
]  # fmt: skip


@pytest.fixture
def iris():
    rows = load_iris().data[:, :3].copy()
    rows[[34, 37]] = 4.9, 3.1, 1.5  # as in the UCI version
    return rows


@pytest.mark.parametrize(
    ("options", "centers"),
    [
        ({"m": 2}, [(1.5234, 2.3569), (5.1078, 1.7467)]),
        ({"method": "hcm"}, [(1.5, 2.375), (5.05, 1.75)]),
    ],
)
def test_eight_points(options, centers):
    result = fcmseg.cluster(EIGHT, 2, **options)
    assert result.labels.tolist() == [0, 0, 0, 0, 1, 1, 1, 1]
    np.testing.assert_allclose(result.centers, centers, atol=6e-5)


def test_the_articles_slip_gives_its_printed_centres():
    rows, centers = np.array(EIGHT), np.array([(1.0, 2.0), (5.0, 2.0)])
    for _ in range(50):
        pulls = reference.fcm_memberships(reference.distances(rows, centers) ** 2, 2) ** 2
        centers = pulls.T @ rows / pulls.sum(axis=0)[:, None]
    np.testing.assert_allclose(centers, [(1.500, 2.374), (5.062, 1.750)], atol=2e-3)


def test_climate():
    printed = np.array(
        [(4.434, 2.992, 1.6, 1.948), (5.74, 1.251, 4.25, 0.931), (1.902, 3.28, 1.204, 0.845)]
    )
    memberships = np.array([
        [9, 26, 2, 40, 26, 12, 8, 2, 92, 88],
        [4, 8, 0, 16, 4, 82, 89, 97, 4, 3],
        [87, 67, 98, 44, 70, 6, 4, 1, 3, 9],
    ]).T / 100  # fmt: skip
    at_printed = fcmseg.cluster(printed, 3).model.predict(CLIMATE)
    np.testing.assert_allclose(
        at_printed.memberships[:, matching(printed, at_printed.centers)], memberships, atol=0.025
    )
    assert same_groups(at_printed.labels, [3, 3, 3, 3, 3, 2, 2, 2, 1, 1])
    result = fcmseg.cluster(CLIMATE, 3)
    converged = [
        (4.1009, 2.9575, 1.6545, 1.8206),
        (5.692, 1.2532, 4.2457, 0.943),
        (1.9615, 3.2322, 1.2904, 0.886),
    ]
    assert gap(result.centers, np.array(converged)) < 1e-4
    assert same_groups(result.labels, [3, 3, 3, 1, 3, 2, 2, 2, 1, 1])


def test_iris_fcm(iris):
    start = [(5.7113, 3.054, 3.5908), (5.8651, 3.0492, 3.7815), (5.9449, 3.0869, 3.8256)]
    result = fcmseg.cluster(iris, 3, m=2, init=start, max_iter=100)
    np.testing.assert_allclose(
        result.centers,
        [(5.0032, 3.4016, 1.487), (5.8742, 2.7604, 4.3827), (6.7936, 3.0545, 5.6443)],
        atol=1e-3,
    )


@pytest.mark.parametrize("tol", [0, 2e-5])
@pytest.mark.filterwarnings("ignore::fcmseg.ClusteringWarning")
def test_iris_pcm(iris, tol):
    start = [(5.8561, 3.0459, 3.8445), (5.815, 3.0954, 3.7379), (5.7722, 3.0958, 3.6452)]
    result = fcmseg.cluster(
        iris, 3, method="pcm", eta="update", m=2, init=start, max_iter=100, tol=tol
    )
    np.testing.assert_allclose(result.centers, [(6.177, 2.8823, 4.8079)] * 3, atol=2e-4)


@pytest.mark.parametrize("method", ["lee", "pcm1"])
def test_iris_lee_and_pcm1(iris, method):
    start = [(5.8481, 3.0257, 3.8981), (5.9067, 3.0613, 3.8423), (5.8544, 3.018, 3.8788)]
    with pytest.warns(fcmseg.ClusteringWarning, match="coincide.*pfcm"):
        result = fcmseg.cluster(iris, 3, method=method, m=2, init=start, max_iter=100)
    np.testing.assert_allclose(result.centers, [(5.7, 2.8, 4.1)] * 3, atol=1e-6)


@pytest.mark.parametrize("m", [2, 1.8])
@pytest.mark.filterwarnings("ignore::fcmseg.ClusteringWarning")
def test_random_points_in_the_plane(m):
    rows = np.random.default_rng(1).random((200, 2))
    fcm, lee, pcm1 = (
        fcmseg.cluster(rows, 2, method=name, m=m, init="memberships")
        for name in ("fcm", "lee", "pcm1")
    )
    assert np.linalg.norm(fcm.centers[0] - fcm.centers[1]) > 0.4
    np.testing.assert_array_equal(lee.centers, pcm1.centers)
    assert lee.memberships.sum() == pytest.approx(200)
