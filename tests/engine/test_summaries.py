import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fcmseg.engine import summaries
from fcmseg.engine.summaries import Bounds
from fcmseg.kernels.loading import ALL


def by_bin(values, width):
    _, which, counts = np.unique(
        np.floor(values / width)[:, ::-1], axis=0, return_inverse=True, return_counts=True
    )
    return np.stack(
        [np.bincount(which.ravel(), column) / counts for column in values.T], axis=1
    ), counts


@given(st.integers(1, 3), st.integers(1, 20_000), st.sampled_from([3, 40, 256]), st.booleans())
def test_the_grid_holds_each_bins_mean(channels, n, top, masked):
    rng = np.random.default_rng(n)
    values = rng.integers(0, top, (n, channels), np.uint8)
    keep = np.append(1, rng.integers(0, 2, n - 1)).astype(np.uint8) if masked else ALL
    found = summaries.sketch(values, keep, Bounds(0, 255, True))
    means, counts = by_bin(values[keep > 0] if masked else values, found.width or 1)
    np.testing.assert_allclose(found.means, means)
    np.testing.assert_array_equal(found.weights, counts)


def test_colour_counts_are_exact_through_their_spills(monkeypatch):
    monkeypatch.setattr(summaries, "SPILLS", 2100)
    values = np.random.default_rng(0).choice(np.array([0, 7, 130, 255], np.uint8), (400_000, 3))
    counts = summaries.ColorCounts()
    counts.add(values, ALL)
    found, (means, sizes) = counts.summary().in_order(), by_bin(values, 1)
    assert counts.rest is not None
    np.testing.assert_array_equal(found.means, means)
    np.testing.assert_array_equal(found.weights, sizes)


@given(st.integers(1, 5), st.integers(0, 99))
def test_summaries_of_parts_add_up_to_that_of_the_whole(channels, seed):
    values = np.random.default_rng(seed).normal(0, 50, (6000, channels))
    parts = [summaries.summarise(part, ALL, 1024) for part in np.array_split(values, [100, 4000])]
    found = summaries.total(parts, 1024).in_order()
    means, counts = by_bin(values, found.width)
    assert len(found) <= 1024 < len(by_bin(values, found.width / 2)[1])
    expected = summaries.Summary(means, counts, found.width).in_order()
    np.testing.assert_allclose(found.means, expected.means)
    np.testing.assert_array_equal(found.weights, expected.weights)


def test_values_along_a_line_get_the_narrowest_bins_that_fit():
    values = np.outer(np.random.default_rng(0).random(20_000), np.ones(5))
    found = summaries.summarise(values, ALL, 1024)
    assert len(found) <= 1024 < len(by_bin(values, found.width / 2)[1])
