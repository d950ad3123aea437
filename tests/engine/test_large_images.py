"""Images large enough to be solved on a sample still get the textbook's answer."""

import numpy as np
import pytest
from helpers import gap, photo, scene, truth

import fcmseg
from fcmseg import reference
from fcmseg.engine.samples import Coordinates, Samples
from fcmseg.kernels.loading import ALL

IMAGE = photo(step=1)[100:540, :512]
HALF = IMAGE[..., 0] >= np.median(IMAGE[..., 0])


def next_move(image, result, method="fcm", mask=None):
    pixels = image.reshape(-1, image.shape[-1]) if mask is None else image[mask]
    after = getattr(reference, method)(pixels, result.centers, max_iter=1)
    return gap(after.centers, result.centers)


@pytest.fixture
def sweeps(monkeypatch):
    """The number of samples in each sweep."""
    lengths, sweep = [], Samples.sweep

    def counted(samples, *arguments, **named):
        lengths.append(len(samples))
        return sweep(samples, *arguments, **named)

    monkeypatch.setattr(Samples, "sweep", counted)
    return lengths


@pytest.mark.parametrize("method", ["fcm", "hcm"])
@pytest.mark.parametrize("count", [2, 4, 7, 16])
def test_one_more_iteration_moves_nothing(method, count):
    assert next_move(IMAGE, fcmseg.segment(IMAGE, count, method=method), method) <= 0.01


def test_under_a_mask():
    assert next_move(IMAGE, fcmseg.segment(IMAGE, 4, mask=HALF), mask=HALF) <= 0.01


@pytest.mark.parametrize("bands", [2, 5, 6])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_with_other_bands(bands, dtype):
    image = np.dstack([IMAGE, IMAGE[::-1]])[..., :bands].astype(dtype)
    assert next_move(image, fcmseg.segment(image, 4, channel_axis=-1)) <= 0.01


def test_a_photo_is_swept_once(sweeps):
    image = photo(step=1)
    result = fcmseg.segment(image, 3)
    assert sweeps.count(image.size // 3) == result.n_iter == 1
    exact = reference.fcm(image.reshape(-1, 3), result.centers, max_iter=0)
    assert result.objective == pytest.approx(exact.objective, rel=1e-5)


@pytest.mark.parametrize(("method", "one_in"), [("fcm", 320), ("hcm", 1200)])
def test_a_rare_colour_that_the_sample_lacks_keeps_its_class(method, one_in):
    image, places = IMAGE // 3 * 2, np.arange(HALF.size, dtype=float)[:, None]
    sampled = Samples(places, ALL, Coordinates(0.0, 1.0, 1)).thinned().samples.values
    rare = np.setdiff1d(places, sampled)[::one_in].astype(int)
    image.reshape(-1, 3)[rare] = 255, 0, 255
    labels = fcmseg.segment(image, 8, method=method).labels.reshape(-1)
    np.testing.assert_array_equal(np.flatnonzero(labels == labels[rare[0]]), rare)


def test_hard_classes_with_no_pixel_near_a_border():
    result = fcmseg.segment(scene(labels=truth(480, 640)), 3, method="hcm")
    np.testing.assert_array_equal(result.labels, truth(480, 640))


@pytest.mark.parametrize(
    "options", [{}, {"method": "hcm"}, {"n_clusters": 12}, {"mask": np.tile(HALF, (2, 2))}]
)
def test_the_bits_do_not_depend_on_the_threads(options):
    image, options = np.tile(IMAGE, (2, 2, 1)), {"n_clusters": 4, **options}
    one, three = (fcmseg.segment(image, n_threads=n, **options) for n in (1, 3))
    assert one.centers.tobytes() == three.centers.tobytes() and one.objective == three.objective


def test_extrapolation_saves_most_iterations():
    rows = photo(step=16).reshape(-1, 3).astype(float)
    start = rows[:: len(rows) // 8][:8]
    quick = fcmseg.cluster(rows, init=start, m=2)
    plain = reference.fcm(rows, start, max_iter=2 * quick.n_iter, tol=0)
    assert 5 * next_move(rows, quick) < next_move(rows, plain)


def test_pure_noise_is_not_led_astray_by_the_sample(sweeps):
    noise = scene(0, 25, np.zeros((1000, 1400), int), [(128, 128, 128)])
    result = fcmseg.segment(noise, 4)
    assert sum(sweeps) < 4 * result.labels.size and next_move(noise, result) <= 0.01
    assert not [n for n in sweeps if result.labels.size / 10 < n < result.labels.size]
