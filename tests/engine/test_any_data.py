"""What holds for images and tables alike."""

import multiprocessing
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import blobs, photo, same_groups, scene

import fcmseg

both = pytest.mark.parametrize(
    ("call", "data"),
    [(fcmseg.segment, photo(step=8)), (fcmseg.cluster, blobs(3, spread=2)[0])],
    ids=["image", "table"],
)


@both
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("m", value) for value in (1, 0.5, float("nan"), float("inf"), "two", True)],
        *[("n_clusters", value) for value in (0, 2.5, -1, "three", 1000)],
        ("method", "fmc"), ("init", "kmeans"), ("tol", -1), ("max_iter", 0), ("n_threads", 0),
        ("defuzzify", "mode"), ("random_state", -1), ("n_init", 0), ("max_itr", 5),
    ],
)  # fmt: skip
def test_a_bad_option_is_named_with_its_value(call, data, name, value):
    with pytest.raises(ValueError, match=f"{name}.*{re.escape(str(value))}"):
        call(data, **{name: value})


@both
@pytest.mark.parametrize("shape", [(2, 3), (3, 5)])
def test_start_centres_of_the_wrong_shape(call, data, shape):
    with pytest.raises(ValueError, match=f"init.*{re.escape(str(shape))}"):
        call(data, 3, init=np.ones(shape))


@both
@pytest.mark.parametrize("m", [1.01, 50])
@pytest.mark.filterwarnings("ignore::fcmseg.ClusteringWarning")
def test_extreme_fuzziness(call, data, m):
    result = call(data, 8, m=m)
    assert np.isfinite(result.centers).all()
    assert 0 < result.objective < np.inf
    np.testing.assert_allclose(result.memberships.sum(axis=-1), 1, atol=1e-5)


@both
@pytest.mark.parametrize("method", ["fcm", "hcm", "pfcm", "gk"])
def test_equal_centres_on_a_sample_part(call, data, method):
    rows = data.reshape(-1, data.shape[-1])
    result = call(data, method=method, init=rows[[0, 0, -1]])
    assert np.isfinite(result.memberships).all()
    assert len(np.unique(result.centers.round(1), axis=0)) == 3


@both
@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e6), (1, -1e6)])
def test_units_do_not_matter(call, data, factor, offset):
    plain, changed = call(data, 3), call(data * float(factor) + offset, 3)
    np.testing.assert_array_equal(changed.labels, plain.labels)
    np.testing.assert_allclose((changed.centers - offset) / factor, plain.centers, atol=0.01)


def bits(n_threads=None):
    image = fcmseg.segment(np.tile(photo(step=1), (2, 1, 1)), 4, n_threads=n_threads)
    table = fcmseg.cluster(blobs(4, 8, 30_000, spread=3)[0], 4, n_threads=n_threads)
    return [
        part.tobytes()
        for result in (image, table)
        for part in (result.centers, result.labels, result.memberships)
    ]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_same_bits_on_any_threads_and_after_fork():
    state, expected = np.random.get_state()[1].copy(), bits(1)
    with ThreadPoolExecutor(4) as pool:
        assert all(found == expected for found in pool.map(bits, [1, 2, 3, None]))
    if "fork" in multiprocessing.get_all_start_methods():
        ours, theirs = multiprocessing.Pipe()
        child = multiprocessing.get_context("fork").Process(
            target=lambda: theirs.send(bits(2) == expected)
        )
        child.start()
        assert ours.poll(120) and ours.recv()
        child.join()
    np.testing.assert_array_equal(np.random.get_state()[1], state)


@both
def test_memory_layout_does_not_matter(call, data):
    data = data.astype(np.float64)
    frozen = data.copy()
    frozen.flags.writeable = False
    expected = call(data, 3)
    for form in (frozen, data[::-1].copy()[::-1], np.asfortranarray(data), data.astype(">f8")):
        np.testing.assert_array_equal(call(form, 3).centers, expected.centers)
        np.testing.assert_array_equal(form, data)


@both
def test_too_few_iterations_warn_at_the_callers_line(call, data):
    with pytest.warns(fcmseg.ClusteringWarning, match="max_iter=1") as caught:
        result = call(data, 4, max_iter=1)
    assert not result.converged and result.n_iter == 1
    assert caught[0].filename == __file__


@pytest.mark.parametrize("count", [3, 5, 7])
@pytest.mark.parametrize("seed", range(3))
def test_auto_counts_clear_blobs(count, seed):
    rows, which = blobs(count, seed=seed)
    result = fcmseg.cluster(rows, "auto")
    assert same_groups(result.labels, which)
    assert max(result.scores, key=result.scores.get) == count


def test_auto_on_images():
    assert len(fcmseg.segment(scene(), "auto").centers) == 3
    assert len(fcmseg.segment(scene(noise=0), "auto").centers) == 3
    assert len(fcmseg.segment(np.zeros((5, 5)), "auto").centers) == 1
