"""`flatten` finds the light, and leaves an evenly lit image alone."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from helpers import photo, save, summary
from PIL import Image
from scipy.ndimage import gaussian_filter

import fcmseg
from fcmseg.representations.shading import bumps

GREYS = np.array([60, 100, 150, 210])
COLORS = np.array([[70, 110, 50], [130, 100, 70], [110, 170, 80], [190, 160, 110]])


def classes(shape=(120, 160), seed=0):
    fields = np.random.default_rng(seed).normal(size=(4, *shape))
    fields = gaussian_filter(fields, (0, *[min(shape) / 14] * len(shape)), mode="wrap")
    return (fields - fields.mean(axis=tuple(range(1, fields.ndim)), keepdims=True)).argmax(axis=0)


def light(shape=(120, 160), seed=0):
    """A lamp off the middle: from 0.55 to 1.15."""
    lamp = np.random.default_rng(seed).uniform(0.1, 0.9, len(shape))
    squares = sum(
        (grid / n - at) ** 2 for grid, n, at in zip(np.indices(shape), shape, lamp, strict=True)
    )
    return 0.55 + 0.6 * np.exp(-3 * squares)


def lit(truth, field, levels=GREYS, noise=3, seed=0):
    clean = levels[truth] * (field if levels.ndim == 1 else field[..., None])
    return np.random.default_rng(seed).normal(clean, noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("flatten", ["auto", 80])
@pytest.mark.parametrize("levels", [GREYS, COLORS], ids=["grey", "colour"])
@pytest.mark.parametrize("seed", range(3))
def test_the_classes_and_the_light_are_found(seed, levels, flatten):
    truth, field = classes(seed=seed), light(seed=seed)
    image = lit(truth, field, levels)
    r = fcmseg.segment(image, 4, flatten=flatten)
    assert (
        (r.labels == truth).mean() > 0.98 > 0.9 > (fcmseg.segment(image, 4).labels == truth).mean()
    )
    assert r.shading.dtype == np.float32 and r.shading.shape == truth.shape
    expected = field / np.exp(np.log(field).mean())
    assert np.abs(r.shading / expected - 1).mean() < 0.02
    np.testing.assert_allclose((r.evened().T * r.shading.T).T, image, rtol=1e-5)
    np.testing.assert_array_equal(r.memberships.argmax(axis=-1), r.labels)


@pytest.mark.parametrize("noise", [0, 5, 40])
def test_an_evenly_lit_image_is_left_alone(noise):
    image = lit(classes(), np.ones((120, 160)), noise=noise)
    r = fcmseg.segment(image, 4, flatten="auto")
    assert (r.shading == 1).all()
    np.testing.assert_array_equal(r.labels, fcmseg.segment(image, 4).labels)


@pytest.mark.parametrize("name", ["burner.png", "candle.png"])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_flames_own_glow_is_not_taken_for_light(name, count):
    assert (fcmseg.segment(photo(name, 1), count, flatten="auto").shading == 1).all()


@pytest.mark.parametrize("dtype, factor", [("uint16", 200), ("float64", 1e-3), ("int16", 9)])
def test_any_type_is_flattened(dtype, factor):
    image = (lit(classes(), light()).astype(float) * factor).astype(dtype)
    assert (fcmseg.segment(image, 4, flatten="auto").labels == classes()).mean() > 0.98


def test_a_size_removes_shading_that_is_too_fine_for_auto():
    ripples = 1 + 0.2 * np.sin(np.arange(160) / 5) * np.ones((120, 1))
    image = lit(classes(), ripples)
    right = [(fcmseg.segment(image, 4, flatten=f).labels == classes()).mean() for f in ("auto", 16)]
    assert right[0] < 0.9 and right[1] > 0.97


def test_a_volume_is_flattened_within_its_mask():
    shape = 30, 40, 44
    truth, inside = classes(shape), light(shape, 5) > 0.65
    volume = np.where(inside, lit(truth, light(shape)), np.nan)
    r = fcmseg.segment(volume, 4, flatten="auto")
    assert (r.labels == truth)[inside].mean() > 0.97 and (r.labels[~inside] == 255).all()


def test_smooth_works_with_it():
    image = lit(classes(), light(), noise=18)
    right = [
        (fcmseg.segment(image, 4, **options).labels == classes()).mean()
        for options in (
            {"flatten": "auto"},
            {"smooth": "auto"},
            {"flatten": "auto", "smooth": "auto"},
        )
    ]
    assert right[2] > 0.95 > max(right[:2])


def test_superpixels_work_with_it():
    image = lit(classes(), light(), COLORS)
    r = fcmseg.segment(image, 4, flatten="auto", superpixels=True)
    evened = fcmseg.segment(np.rint(r.evened()).astype(np.uint8), 4, superpixels=True)
    assert np.ptp(r.shading) > 0.4 and (r.labels == evened.labels).mean() > 0.99


def test_a_saved_model_finds_each_images_own_light(tmp_path):
    images = [lit(classes(seed=i), light(seed=i)) for i in range(3)]
    first = fcmseg.segment(images[0], 4, flatten="auto")
    first.model.save(tmp_path / "model.json")
    model = fcmseg.load(tmp_path / "model.json")
    np.testing.assert_array_equal(model.segment(images[0]).labels, first.labels)
    for own in (model, fcmseg.fit(images[:2], 4, flatten="auto")):
        dim = own.segment(lit(classes(seed=2), 0.7 * light(seed=2), noise=2))
        assert (dim.labels == classes(seed=2)).mean() > 0.98
        assert dim.shading.mean() / own.segment(images[2]).shading.mean() == pytest.approx(
            0.7, abs=0.04
        )
    for number, level in enumerate(model.centers[:, 0]):
        assert (
            model.segment(np.full((40, 40), round(1.04 * level), np.uint8)).labels == number
        ).all()
    two = np.where(classes(seed=1) > 1, 2, 0)
    assert (model.segment(lit(two, light(seed=1))).labels == two).mean() > 0.98


def test_chunks_get_the_light_of_the_whole():
    image = lit(classes(), light())
    whole, lazy = (fcmseg.segment(x, 4, flatten="auto") for x in (image, da.from_array(image, 50)))
    assert isinstance(lazy.shading, da.Array)
    np.testing.assert_allclose(lazy.shading.compute(), whole.shading, rtol=1e-6)
    np.testing.assert_allclose(lazy.evened().compute(), whole.evened(), rtol=1e-6)


@pytest.mark.filterwarnings("ignore::fcmseg.ClusteringWarning")
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (3, 3), (2, 9, 9)])
@pytest.mark.parametrize("top", [1, 2, 256])
def test_tiny_and_blank_images_have_a_light_too(shape, top):
    image = np.random.default_rng(0).integers(top, size=shape, dtype=np.uint8)
    assert np.isfinite(fcmseg.segment(image, 2, flatten="auto", channel_axis=None).shading).all()


def test_the_command_saves_the_light_and_the_evened_image(tmp_path, command):
    for i in range(2):
        save(tmp_path / "in" / f"{i}.png", lit(classes(seed=i), light(seed=i)))
    line = "segment", tmp_path / "in", "-o", tmp_path / "out", "-c", 4, "--save", "shading,evened"
    assert command(*line)[::2] == (2, "fcmseg: save='shading' needs the option flatten\n")
    assert command(*line, "--flatten")[0] == 0
    shading = tifffile.imread(tmp_path / "out" / "1.png.shading.tif").squeeze()
    assert np.corrcoef(shading.ravel(), light(seed=1).ravel())[0, 1] > 0.99
    evened = np.array(Image.open(tmp_path / "out" / "1.png.evened.png"))
    assert evened[classes(seed=1) == 3].std() < 6
    assert int(summary(tmp_path / "out")[3]["pixels"]) == pytest.approx(
        (classes() == 3).sum(), rel=0.02
    )


def test_what_cannot_be_flattened_is_refused():
    with pytest.raises(fcmseg.InputError, match="mostly below 0"):
        fcmseg.segment(lit(classes(), light()) - 1000.0, 4, flatten="auto")
    with pytest.raises(fcmseg.OptionError, match=r"too fine.*pass \d+ or more"):
        fcmseg.segment(np.eye(2000, dtype=np.uint8), 2, flatten=8)
    with pytest.raises(fcmseg.OptionError, match="flatten must be"):
        fcmseg.segment(classes(), flatten=2)
    plain = fcmseg.segment(classes())
    assert plain.shading is None
    with pytest.raises(fcmseg.OptionError, match="only a result of flatten"):
        plain.evened()


def test_the_fit_is_that_of_least_squares(monkeypatch):
    monkeypatch.setattr(bumps, "PRECISION", 1e-9)
    rng, places = np.random.default_rng(0), [np.arange(9), np.arange(12)]
    curves = [bumps.Axis.over(slice(0, len(own)), 6.0, own).at(own) for own in places]
    weights, values, design = rng.random((9, 12)), rng.normal(size=(9, 12)), np.kron(*curves)
    normal = design.T * weights.ravel() @ design + 0.1 * np.eye(25)
    expected = np.linalg.solve(normal, design.T @ (weights * values).ravel())
    found = bumps.fitted([bumps.Term(curves, weights, values)], 0.1, np.zeros((5, 5)))
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-6)
