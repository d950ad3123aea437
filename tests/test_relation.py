import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import squareform

from fcmseg import reference, relation

TEACHERS = np.array([
    [90, 70, 85, 65, 80, 96, 80, 75], [80, 65, 90, 70, 90, 90, 70, 70],
    [80, 68, 78, 66, 80, 90, 65, 68], [88, 69, 90, 70, 82, 89, 70, 72],
]).T  # fmt: skip


def test_teachers():
    R = relation.similarity(TEACHERS, "max-min")
    np.testing.assert_allclose(
        R[0], [1, 0.805, 0.946, 0.802, 0.925, 0.926, 0.843, 0.843], atol=5e-4
    )
    assert relation.similarity(np.where(TEACHERS == 66, 60, TEACHERS))[0, 3] == pytest.approx(
        0.784, abs=5e-4
    )
    E, printed = relation.closure(R), [0.8584, 0.9344, 0.9457, 0.9532, 0.9544, 0.9565, 0.9655, 1]
    assert relation.levels(E).round(4).tolist() == printed
    assert [relation.cut(E, level).max() for level in printed] == list(range(8))
    best = relation.best_level(E, TEACHERS)
    assert round(best, 4) == 0.9344
    for groups in (relation.cut(E, 0.9), relation.cut(E, best), relation.cut(E, n_groups=2)):
        assert groups.tolist() == [0, 1, 0, 1, 0, 0, 1, 1]
    assert relation.f_statistic(TEACHERS, groups) == pytest.approx(26.66, abs=0.005)


def test_a_users_own_matrix_of_ten_objects():
    upper = "778787778" "76767766" "6767766" "696679" "68766" "6679" "766" "66" "7"  # fmt: skip
    E = relation.closure(squareform([0.9 + int(digit) / 100 for digit in upper]) + np.eye(10))

    def joined(level):
        groups = relation.cut(E, level)
        members = [(np.flatnonzero(groups == group) + 1).tolist() for group in np.unique(groups)]
        return [group for group in members if len(group) > 1]

    assert (joined(0.99), joined(0.98), joined(0.97)) == (
        [[4, 6, 10]],
        [[1, 4, 6, 10], [5, 7]],
        [list(range(1, 11))],
    )
    with pytest.raises(ValueError, match=r"nearest are \[1, 6\]"):
        relation.cut(E, n_groups=3)


@given(st.integers(1, 25), st.sampled_from(relation.SIMILARITIES), st.integers(0, 99))
def test_similarities_and_closure_by_their_definitions(n, kind, seed):
    X = np.random.default_rng(seed).random((n, 4))
    a, b = X[:, None], X[None]
    if kind == "max-min":
        expected = np.minimum(a, b).sum(axis=2) / np.maximum(a, b).sum(axis=2)
    elif kind in ("cosine", "correlation"):
        Y = X - X.mean(axis=1, keepdims=True) * (kind == "correlation")
        Y /= np.linalg.norm(Y, axis=1, keepdims=True)
        expected = (1 + Y @ Y.T) / 2
    else:
        d = np.linalg.norm(
            a - b, {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}[kind], axis=2
        )
        expected = 1 - d / (d.max() or 1)
    R = relation.similarity(X, kind)
    np.testing.assert_allclose(R, expected, atol=1e-12)
    np.testing.assert_allclose(relation.closure(R), reference.closure(R), atol=1e-15)
    tree = relation.Tree(R)
    assert [
        tree.cut(round(float(level), tree.digits)).max() + 1 for level in tree.levels
    ] == tree.counts.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: relation.similarity(np.ones((50_000, 2))), "60.0 GB"),
        (lambda: relation.similarity(TEACHERS, normalize="z-score"), "not negative"),
        (lambda: relation.similarity([[1, 2], [0, 0]], "cosine"), "row 1 is all zeros"),
        (lambda: relation.closure([[1, 0.2], [0.3, 1]]), r"\[0, 1\] is 0.2"),
        (lambda: relation.closure(TEACHERS), "square"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
