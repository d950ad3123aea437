import numpy as np
import pandas as pd
import pytest
from helpers import blobs, same_groups
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import fcmseg
from fcmseg import reference


def test_m_is_lowered_where_centres_collapse():
    rows, digits = load_digits(return_X_y=True)
    result = fcmseg.cluster(rows, 10)
    assert result.m < 2 and adjusted_rand_score(digits, result.labels) > 0.6
    with pytest.warns(fcmseg.ClusteringWarning, match="lower m"):
        assert fcmseg.cluster(rows, 10, m=2).m == 2


@pytest.mark.parametrize("seed", range(4))
def test_one_centre_on_each_of_many_blobs(seed):
    rows, which = blobs(25, 8, seed=seed, spread=0.7)
    assert same_groups(fcmseg.cluster(rows, 25, random_state=seed).labels, which)


def test_a_large_table_reaches_the_textbooks_answer_and_keeps_a_rare_group():
    rows = np.vstack([blobs(3, 5, 20_000, spread=2)[0], np.full((8, 5), 400.0)])
    result = fcmseg.cluster(rows, 4)
    assert result.areas[3] == 8
    np.testing.assert_allclose(
        reference.fcm(rows, result.centers, max_iter=1).centers, result.centers, atol=1e-4
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[1, 2], [3, np.nan], [5, 6]], "row 1, column 1 is NaN"),
        (pd.DataFrame({"a": [1, 2, 3], "b": ["1", "x", "3"]}), "row 1, column 'b' is 'x'"),
        (pd.DataFrame({"a": pd.array([1, None, 3], "Int64"), "b": 1.5}), "row 1, column 'a'"),
        ([[1, 2], [3], [5, 6]], "one length"),
        ([], "rows and columns"),
    ],
)
def test_bad_tables(table, message):
    with pytest.raises(ValueError, match=message):
        fcmseg.cluster(table, 2)


def test_forms_of_a_table():
    rows, which = blobs(3)
    for table in (rows.tolist(), pd.DataFrame(rows), which * 10 + rows[:, 0] / 10):
        assert same_groups(fcmseg.cluster(table, 3).labels, which)
    assert same_groups(
        fcmseg.cluster(np.c_[rows, np.ones(len(rows))], 3, method="gk").labels, which
    )


@pytest.mark.parametrize("normalize", ["z-score", "min-max", "max"])
def test_normalize(normalize):
    rows = blobs(3, spread=2)[0] * [1, 1000]
    result, plain = (
        fcmseg.cluster(rows, 3, normalize=normalize),
        fcmseg.cluster(fcmseg.relation.normalize(rows, normalize), 3),
    )
    assert same_groups(result.labels, plain.labels) and result.objective == pytest.approx(
        plain.objective
    )
    assert np.abs(result.centers[:, 1]).max() > 1000


@pytest.mark.parametrize("method", ["fcm", "hcm", "pcm", "lee", "pcm1", "pfcm", "gk"])
def test_predict_gives_the_fitted_answer_also_after_saving(method, tmp_path):
    table = pd.DataFrame(blobs(3)[0], columns=["a", "b"])
    result = fcmseg.cluster(table, 3, method=method, normalize="z-score")
    result.model.save(tmp_path / "m.json")
    again = fcmseg.load(tmp_path / "m.json").predict(table[["b", "a"]])
    np.testing.assert_array_equal(again, result.labels)
    np.testing.assert_array_equal(again.memberships, result.memberships)
    assert again.labels.dtype == np.int64 and again.misfit == pytest.approx(1)
    with pytest.raises(ValueError, match="lack the column 'b'"):
        result.model.predict(table[["a"]])


def test_history_falls_to_the_objective():
    result = fcmseg.cluster(blobs(3, spread=3)[0], 4, init="random")
    assert len(result.history) == result.n_iter > 3
    assert (np.diff(result.history) <= 1e-9).all() and result.history[
        0
    ] > result.objective == result.history[-1]


def test_validity_by_the_formulas():
    rows = blobs(3, spread=2)[0]
    result = fcmseg.cluster(rows, 3)
    u, v = result.memberships, result.centers
    d, top = reference.distances(rows, v), np.sort(u, axis=1)
    near = np.sqrt(np.sort(d, axis=1))
    assert result.validity == pytest.approx({
        "partition_coefficient": (u**2).sum() / len(u),
        "partition_entropy": -(u * np.log(u)).sum() / len(u),
        "xie_beni": (u**2 * d).sum() / len(u) / np.sort(reference.distances(v, v))[:, 1].min(),
        "fukuyama_sugeno": (u**2 * (d - ((v - rows.mean(axis=0)) ** 2).sum(axis=1))).sum(),
        "silhouette": np.average(1 - near[:, 0] / near[:, 1], weights=top[:, -1] - top[:, -2]),
    })  # fmt: skip


def test_validity_of_a_million_rows():
    assert np.isfinite(list(fcmseg.cluster(blobs(4, size=250_000)[0], 4).validity.values())).all()
