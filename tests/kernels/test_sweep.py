"""The kernels against the naive reference."""

import platform
import re

import numba
import numpy as np
import pytest
from helpers import gap, matching, photo
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import rgb2lab

import fcmseg
from fcmseg import reference
from fcmseg.image_space import ImageSpace
from fcmseg.io.value_range import ValueRange
from fcmseg.kernels import color, distances, labelling, loading, powers, rules, sums, typicality
from fcmseg.kernels.compiler import FLAGS
from fcmseg.kernels.tiles import TileType


@pytest.mark.parametrize("m", [1.1, 1.5, 2, 3, 5])
def test_each_iteration_matches_the_reference(m):
    image = photo(step=6)
    rows, centers = (
        image.reshape(-1, 3),
        np.array([[60, 90, 40], [150, 120, 80], [140, 150, 180], [220, 225, 240.0]]),
    )
    start = centers
    for count in range(1, 7):
        expected = reference.fcm(rows, centers, m, max_iter=1)
        centers = expected.centers
        result = fcmseg.segment(image, 4, m=m, init=start, tol=0, max_iter=count)
        order = matching(result.centers, centers)
        assert result.n_iter == count
        np.testing.assert_allclose(result.centers, centers[order], atol=1e-3)
        np.testing.assert_allclose(
            result.memberships.reshape(-1, 4), expected.memberships[:, order], atol=3e-4
        )
        assert result.objective == pytest.approx(expected.objective, rel=1e-5)


@given(
    height=st.integers(3, 40), width=st.integers(4, 70), count=st.integers(1, 9),
    m=st.sampled_from([1.2, 2, 2.5]), seed=st.integers(0, 99),
)  # fmt: skip
def test_any_size_and_count_match_the_reference(height, width, count, m, seed):
    rng = np.random.default_rng(seed)
    image, start = (
        rng.integers(0, 256, (height, width, 3), np.uint8),
        rng.uniform(0, 255, (count, 3)),
    )
    result = fcmseg.segment(image, m=m, init=start, tol=0, max_iter=2)
    assert gap(result.centers, reference.fcm(image.reshape(-1, 3), start, m, 2, 0).centers) < 5e-3
    d = reference.distances(image.reshape(-1, 3), result.centers)
    np.testing.assert_allclose(
        d[np.arange(len(d)), result.labels.ravel()], d.min(axis=1), rtol=1e-4, atol=1e-3
    )
    assert result.areas.tolist() == np.bincount(result.labels.ravel(), minlength=count).tolist()


@pytest.mark.parametrize(("real", "error"), [(np.float32, 3e-6), (np.float64, 2e-14)])
def test_polynomial_powers(real, error):
    power = numba.njit(lambda x, p: powers.power(x, p))
    for x in np.geomspace(1e-6, 1e6, 101).astype(real):
        assert power(x, real(0.7)) == pytest.approx(float(x) ** float(real(0.7)), rel=error)
    assert power(real(1e-30), real(100)) == 0
    assert np.isfinite(power(real(1e30), real(100)))


def test_lab_matches_scikit_image_and_inverts():
    colors = np.vstack(
        [np.random.default_rng(0).integers(0, 256, (3000, 3)), np.outer(range(256), [1, 1, 1])]
    )
    space = ImageSpace("lab", ValueRange(3, "uint8", 0, 255), 0, 1 / 255)
    lab = space.from_values(colors)
    np.testing.assert_allclose(lab, rgb2lab(colors / 255), atol=2e-3)
    np.testing.assert_allclose(space.to_values(lab), colors, atol=0.05)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="reads x86 assembly")
@pytest.mark.parametrize(
    ("step", "instruction"),
    [
        (loading.load_rgb, "cvtu?dq2ps"),
        (color.to_lab, r"(fmadd\d+|mul)ps"),
        (distances.three_channels, "subps"),
        (distances.other_channels, "subps"),
        (distances.nearest, r"cmp\w*ps"),
        (rules.fuzzy_at_2, "divps"),
        (rules.fuzzy_at_any_m, "cvttps2[dq]q"),
        (typicality.possibilistic, "cvttps2[dq]q"),
        (sums.add_three_channels, r"(fmadd\d+|mul)ps"),
        (labelling.write_labels, "cvttps2u?[dq]q"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_hot_loops_use_vector_instructions(step, instruction):
    signature = (TileType(numba.float32, step.typed_by, numba.uint8),)
    compiled = numba.njit(signature, **FLAGS)(step.function)  # cached code has no assembly
    assert re.search(instruction, compiled.inspect_asm(signature))
