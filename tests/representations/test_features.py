"""The features against SciPy's filters and NumPy's eigenvalues."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from fcmseg.kernels import projecting, resampling
from fcmseg.representations import features
from fcmseg.representations.scale_space import LEVELS, Runs, ScaleSpace
from fcmseg.representations.scope import rows_in

SHAPES = st.lists(st.integers(1, 24), min_size=2, max_size=3).map(tuple)


def measured(name, planes, steps=None, is_lab=False):
    shape = planes.shape[1:]
    box, reach = tuple(slice(0, n) for n in shape), features.reach_of([name])
    space = ScaleSpace(
        planes, np.ones(shape, "f"), is_lab, steps or (1.0,) * len(shape), box, reach
    )
    return features.measured((name,), space, Runs(rows_in(box), shape[-1])).reshape(-1, *shape)


def once(values, level):
    taps = np.zeros(4 * level + 1)
    taps[::level] = np.array([1, 4, 6, 4, 1]) / 16
    for axis in range(values.ndim):
        values = ndimage.correlate1d(values, taps, axis)
    return values


def blurred(values, level):
    return once(blurred(values, level // 2), level) if level else values


def naive(kind, level, plane):
    wide, axes = np.pad(plane.astype(float), 10 * level, "symmetric"), range(plane.ndim)
    blur = blurred(wide, level)
    lost = blurred(wide, level // 2) - blur

    def change(values, axis):
        return (np.roll(values, -level, axis) - np.roll(values, level, axis)) / 2

    def bend(i, j):
        if i != j:
            return change(change(blur, i), j)
        return np.roll(blur, -level, i) + np.roll(blur, level, i) - 2 * blur

    inside = tuple(slice(10 * level, -10 * level) for _ in axes)
    if kind == "ridges":
        hessians = np.array([[bend(i, j)[inside] for i in axes] for j in axes])
        return np.moveaxis(np.linalg.eigvalsh(np.moveaxis(hessians, (0, 1), (-2, -1))), -1, 0)[
            [-1, 0]
        ]
    found = {
        "color": lambda: blur,
        "blobs": lambda: lost,
        "edges": lambda: np.sqrt(sum(change(blur, axis) ** 2 for axis in axes)),
        "texture": lambda: once(once(np.abs(lost), level), 2 * level),
    }
    return found[kind]()[inside][None]


@pytest.mark.parametrize("kind", ["color", "blobs", "edges", "ridges", "texture"])
@given(shape=SHAPES, level=st.sampled_from(LEVELS), seed=st.integers(0, 99))
def test_each_kind_equals_its_naive_form(kind, shape, level, seed):
    level = min(level, 16 if len(shape) == 2 else 2)
    plane = np.random.default_rng(seed).uniform(0, 100, shape).astype("f")
    expected = naive(kind, level, plane)
    tolerance = 1e-4 + 1e-3 * np.abs(expected).max()
    np.testing.assert_allclose(measured(f"{kind}-{level}", plane[None]), expected, atol=tolerance)


def test_tints_are_the_shapes_of_a_and_b():
    lab = np.random.default_rng(0).uniform(0, 100, (3, 20, 30)).astype("f")
    for kind in ("blobs", "edges"):
        expected = [naive(kind, 2, plane)[0] for plane in lab[1:]]
        np.testing.assert_allclose(
            measured(f"tint-{kind}-2", lab, is_lab=True), expected, atol=1e-3
        )


def test_many_bands_are_blurred_in_groups():
    bands = np.random.default_rng(0).uniform(0, 100, (12, 9, 9)).astype("f")
    expected = [naive("color", 1, pair.mean(axis=0))[0] for pair in bands.reshape(6, 2, 9, 9)]
    np.testing.assert_allclose(measured("color-1", bands), expected, atol=1e-3)


def test_a_ball_has_the_same_features_under_any_spacing():
    z, y, x = np.mgrid[-32:33, -32:33, -32:33]
    ball = (100 * np.exp(-(z * z + y * y + x * x) / 200)).astype("f")[None]
    for name in ("color-4", "edges-4", "ridges-4"):
        expected = measured(name, ball)[:, ::2]
        thick = measured(name, ball[:, ::2].copy(), (2.0, 1.0, 1.0))
        np.testing.assert_allclose(thick, expected, atol=0.05 * np.abs(expected).max())


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 1200))
def test_projection(rows, planes, n):
    rng = np.random.default_rng(n)
    matrix, values = rng.random((rows, planes), "f"), rng.random((planes, n), "f")
    projecting.multiply(matrix, values, out := np.empty((rows, n), "f"))
    np.testing.assert_allclose(out, matrix @ values, rtol=1e-5)


@given(st.integers(1, 6), st.integers(1, 6), st.integers(2, 5), st.integers(0, 1))
def test_interpolation(rows, columns, size, first):
    planes = np.random.default_rng(0).random((2, rows, columns), "f")
    expected = ndimage.zoom(planes, (1, size, size), order=1, mode="nearest", grid_mode=True)
    out = np.empty_like(expected[:, first:], order="C")
    resampling.interpolate(planes, size, first, np.empty((2, columns * size), "f"), out)
    np.testing.assert_allclose(out, expected[:, first:], atol=1e-6)
