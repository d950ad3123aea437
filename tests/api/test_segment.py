import pickle
import subprocess
import sys

import numpy as np
import pytest
from helpers import COLORS, SAMPLES, gap, photo, save, scene, truth
from PIL import Image
from skimage.color import rgb2lab

import fcmseg
from fcmseg import reference


def step(image, result):
    """How far one more textbook iteration moves the centres."""
    rows = image.reshape(result.labels.size, -1)
    return np.abs(reference.fcm(rows, result.centers, max_iter=1).centers - result.centers).max()


@pytest.mark.parametrize("name", ["hillside.jpg", "mountains.jpg", "candle.png"])
@pytest.mark.parametrize("count", [2, 4, 8])
def test_defaults_reach_the_textbooks_best_answer(name, count):
    image = photo(name, 1 if name == "candle.png" else 3)
    result = fcmseg.segment(image, count)
    assert result.converged and result.m == 2
    assert step(image, result) < 0.01
    assert result.objective < 1.001 * min(
        fcmseg.segment(image, count, init="random", n_init=1, random_state=s).objective
        for s in range(30)
    )
    assert (np.diff(result.centers @ [0.2126, 0.7152, 0.0722]) > 0).all()


def test_lab_is_fcm_on_lab_and_parts_the_hillside():
    result = fcmseg.segment(SAMPLES / "hillside.jpg", 4, color_space="lab")
    parts = [
        np.s_[500:650, 100:900],
        np.s_[280:380, 30:250],
        np.s_[170:230, 600:850],
        np.s_[5:50, 100:400],
    ]
    assert [np.median(result.labels[part]) for part in parts] == [
        0,
        1,
        2,
        3,
    ]  # grass, trees, mountain, sky
    centers = rgb2lab(result.centers / 255)
    assert (
        gap(
            reference.fcm(rgb2lab(photo(step=1)).reshape(-1, 3), centers, max_iter=1).centers,
            centers,
        )
        < 0.01
    )


def test_gray_clusters_the_luminance():
    result = fcmseg.segment(photo(), 3, color_space="gray")
    plain = fcmseg.segment(photo() @ [0.2126, 0.7152, 0.0722], 3)
    np.testing.assert_allclose(result.centers, np.tile(plain.centers, 3), atol=0.01)


def test_a_small_flame_is_a_class_for_every_seed():
    labels = np.zeros((100, 100), np.uint8)
    labels[:, 50:], labels[20:25, 10:20] = 1, 2
    for seed in range(60):
        image = scene(seed, 8, labels, [(30, 30, 30), (90, 90, 90), (255, 160, 30)])
        np.testing.assert_array_equal(
            fcmseg.segment(image, 3, random_state=seed).labels == 2, labels == 2
        )


@pytest.mark.parametrize("method", ["fcm", "hcm", "pcm", "lee", "pfcm", "gk"])
@pytest.mark.parametrize("live", [1, 2])
def test_spare_classes_are_empty(method, live):
    with pytest.warns(fcmseg.ClusteringWarning, match=f"only {live} distinct"):
        result = fcmseg.segment(scene(noise=0, labels=truth() % live), 3, method=method)
    np.testing.assert_array_equal(result.labels, truth() % live)
    np.testing.assert_array_equal(result.centers[:live], COLORS[:live])
    assert np.isnan(result.centers[live:]).all() and not result.areas[live:].any()
    np.testing.assert_array_equal(result.binary("brightest"), result.labels == live - 1)
    assert np.isfinite(result.memberships).all() and not result.memberships[..., live:].any()


def test_red_and_green_of_equal_luminance():
    result = fcmseg.segment(scene(noise=0, labels=truth() % 2, colors=[(0, 76, 0), (255, 0, 0)]), 2)
    assert sorted(result.areas) == sorted(np.bincount(truth().ravel() % 2))


@pytest.mark.parametrize("bright_pixel", [False, True])
def test_a_dim_image_is_as_exact(bright_pixel):
    image = 100 + photo() // 32
    image[0, 0] = 255 if bright_pixel else 100
    assert step(image, fcmseg.segment(image, 4)) < 5e-4


def test_forms_of_grey_and_of_colour_agree():
    grey, rgb = photo()[..., 1], photo()
    for color_space in ("rgb", "lab"):
        expected = fcmseg.segment(grey, 3, color_space=color_space).labels
        for form in (grey[..., None], np.dstack([grey] * 3), Image.fromarray(grey)):
            np.testing.assert_array_equal(
                fcmseg.segment(form, 3, color_space=color_space).labels, expected
            )
    expected = fcmseg.segment(rgb, 4)
    for form, factor in [
        (rgb.astype(np.uint16) * 257, 257),
        (rgb / np.float32(255), 1 / 255),
        *((rgb.astype(t), 1) for t in ("f2", "f8", "i2", "i8", "u4")),
    ]:
        result = fcmseg.segment(form, 4)
        np.testing.assert_array_equal(result.labels, expected.labels)
        np.testing.assert_allclose(result.centers / factor, expected.centers, atol=0.005)


@pytest.mark.parametrize("bands", [2, 4, 5, 40])
def test_any_number_of_bands(bands):
    image = (photo() @ np.random.default_rng(0).random((3, bands)) * 50).astype(np.uint16)
    result = fcmseg.segment(np.moveaxis(image, -1, 0), 4, channel_axis=0)
    assert result.centers.shape == (4, bands) and step(image, result) < 0.5
    assert result.colored().shape == result.overlay().shape == (*image.shape[:2], 3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 1), (3, 3), (65, 67), (2, 5, 7)])
@pytest.mark.parametrize(
    "options", [{}, {"smooth": "auto"}, {"smooth": 3}, {"superpixels": True}, {"min_size": 4}]
)
@pytest.mark.filterwarnings("ignore::fcmseg.ClusteringWarning")
def test_odd_sizes(shape, options):
    for full in (shape, (*shape, 3)):
        result = fcmseg.segment(
            np.random.default_rng(0).integers(0, 256, full, np.uint8), 2, **options
        )
        assert result.labels.shape == shape and result.memberships.shape == (*shape, 2)
        assert result.areas.sum() == result.labels.size
        assert result._repr_png_().startswith(b"\x89PNG")


def test_every_way_of_leaving_pixels_out(tmp_path):
    keep = np.zeros((48, 64), bool)
    keep[8:40, 16:56] = True
    image = np.where(keep[..., None], scene(), 255).astype(np.uint8)
    expected = fcmseg.segment(image[8:40, 16:56], 3)
    white = keep.astype(np.uint8) * 255
    calls = [
        (image, {"mask": mask})
        for mask in (
            keep,
            keep * 1,
            white,
            save(tmp_path / "m.png", white),
            save(tmp_path / "m.jpg", white),
        )
    ]
    calls += [
        (np.where(keep[..., None], image, hole), {})
        for hole in (np.nan, np.inf, -np.finfo(float).max)
    ]
    calls += [
        (image, {"roi": (8, 16, 40, 56)}),
        (np.dstack([image, white]), {}),
        (np.ma.array(image, mask=np.dstack([~keep] * 3)), {}),
    ]
    for form, options in calls:
        result = fcmseg.segment(form, 3, **options)
        np.testing.assert_allclose(result.centers, expected.centers, atol=1e-3)
        np.testing.assert_array_equal(result.labels, np.where(keep, truth(), 255))
        np.testing.assert_array_equal(result.areas, expected.areas)
        assert not result.memberships[~keep].any()


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (scene(), {"mask": np.zeros((48, 64))}, "mask is empty"),
        (scene(), {"mask": np.ones((64, 48))}, "mask is 64x48, but the image is 48x64"),
        (scene(), {"roi": (0, 0, 49, 9)}, "roi .* outside"),
        (scene(), {"max_pixels": 100}, "over the limit of 100"),
        (np.full((4, 4), np.nan), {}, "no pixel to use"),
        (np.zeros(9), {}, r"shape \(9,\)"),
        (np.zeros((0, 9)), {}, r"shape \(0, 9\)"),
        (np.zeros((4, 4), complex), {}, "real numbers"),
        (np.zeros((4, 4, 5)), {"channel_axis": -1, "color_space": "lab"}, "5 bands"),
    ],
)
def test_bad_images(image, options, message):
    with pytest.raises(ValueError, match=message):
        fcmseg.segment(image, 3, **options)


def test_a_far_outlier_costs_the_rest_no_precision():
    image = scene()[..., 1].astype(np.float32)
    image[0, 0] = 1e9
    result = fcmseg.segment(image, 4)
    np.testing.assert_array_equal(result.labels.ravel()[1:], truth().ravel()[1:])


def test_a_float32_volume_agrees_with_float64_sums():
    rng = np.random.default_rng(0)
    volume = (
        rng.integers(0, 3, (200, 200, 200)) * 60 + rng.normal(1000, 15, (200, 200, 200))
    ).astype(np.float32)
    assert step(volume, fcmseg.segment(volume, 3)) < 1e-3


def test_the_result_keeps_its_own_pixels():
    buffer = scene()
    result, expected = fcmseg.segment(buffer, 3), fcmseg.segment(scene(), 3)
    buffer[:] = 0
    result.centers[:] = 0
    for found in (result, pickle.loads(pickle.dumps(result))):
        np.testing.assert_array_equal(found.memberships, expected.memberships)
        np.testing.assert_array_equal(found.overlay(), expected.overlay())
        np.testing.assert_array_equal(found.centers, expected.centers)


def test_importing_and_help_do_not_load_numba():
    program = (
        "import sys, fcmseg.cli.main as m; m.run(['--help']); "
        "m.run(['segment', '--help']); assert 'numba' not in sys.modules"
    )
    assert (
        "--smooth"
        in subprocess.run(
            [sys.executable, "-c", program], check=True, capture_output=True, text=True
        ).stdout
    )
