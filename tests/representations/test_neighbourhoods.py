import numpy as np
import pytest
from helpers import photo, scene, truth
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import fcmseg
from fcmseg import filters
from fcmseg.representations import noise

GREYS = [40, 125, 210]
WIDE = truth(150, 200)


def agrees(result):
    used = result.labels != 255
    np.testing.assert_array_equal(result.memberships.argmax(axis=-1)[used], result.labels[used])
    np.testing.assert_allclose(result.memberships.sum(axis=-1), used, atol=1e-4)
    assert (
        result.areas.tolist()
        == np.bincount(result.labels[used], minlength=len(result.areas)).tolist()
    )


@given(st.lists(st.integers(1, 45), min_size=3, max_size=3), st.sampled_from([0.4, 1, 2.3]))
def test_blur_matches_scipy(shape, sigma):
    values = np.random.default_rng(0).random(shape, np.float32)
    expected = ndimage.gaussian_filter(values, sigma, mode="nearest", radius=filters.radius(sigma))
    np.testing.assert_allclose(filters.blur(values, sigma, (-3, -2, -1)), expected, atol=1e-5)


def test_despeckling_matches_scipys_median():
    values = expected = np.random.default_rng(0).integers(0, 5, (9, 40, 3)).astype(np.float32)
    for _ in range(2):
        expected = np.where(
            values % 4 == 0, ndimage.median_filter(expected, (3, 3, 1), mode="nearest"), values
        )
    np.testing.assert_array_equal(noise._despeckled(values, (0, 4)), expected)


@pytest.mark.parametrize("method", ["fcm", "hcm", "pfcm", "gk", "pcm", "lee"])
@pytest.mark.filterwarnings("ignore::fcmseg.ClusteringWarning")
def test_smooth_mends_noise_for_any_method(method):
    image = scene(0, 45, WIDE, GREYS)
    result = fcmseg.segment(image, 3, smooth="auto", method=method)
    assert (fcmseg.segment(image, 3, method=method).labels == WIDE).mean() < 0.8
    # Two of PCM's centres coincide here, as they tend to, so a third of the classes is lost.
    assert (result.labels == WIDE).mean() > (0.8 if method == "pcm" else 0.985)
    agrees(result)


def test_smooth_mends_salt_and_pepper_and_keeps_thin_lines():
    dice = np.random.default_rng(0).random(WIDE.shape)
    image = np.where(dice < 0.25, 255 * (dice < 0.125), scene(0, 0, WIDE, GREYS)).astype(np.uint8)
    assert (fcmseg.segment(image, 3, smooth="auto").labels == WIDE).mean() > 0.99
    lines = WIDE.copy()
    lines[10::20] = (lines[10::20] + 1) % 3
    assert (
        fcmseg.segment(scene(0, 12, lines, GREYS), 3, smooth="auto").labels == lines
    ).mean() > 0.998


def test_slices_of_a_volume_vote():
    labels = np.broadcast_to(truth(), (9, 48, 64))
    volume = scene(0, 10, labels, GREYS)
    volume[4] = scene(1, 10, np.ones((48, 64), int), GREYS)  # only the other slices know better
    assert (fcmseg.segment(volume, 3, smooth=2).labels[4] == truth()).mean() > 0.9


@pytest.mark.parametrize("options", [{"smooth": "auto"}, {"superpixels": True}])
def test_pixels_outside_the_mask_have_no_say(options):
    mask = np.hypot(*(np.indices(WIDE.shape) - 80)) < 70
    image = scene(0, 30, WIDE)
    one, other = (
        fcmseg.segment(np.where(mask[..., None], image, np.uint8(junk)), 2, mask=mask, **options)
        for junk in (0, 255)
    )
    np.testing.assert_array_equal(one.labels, other.labels)
    np.testing.assert_array_equal(one.labels != 255, mask)
    agrees(one)


def test_windows_leave_no_seams(monkeypatch):
    image = scene(0, 45, truth(500, 700), GREYS)
    tiled = fcmseg.segment(image, 3, smooth="auto")
    monkeypatch.setattr(filters, "WINDOW_PIXELS", 1 << 30)
    np.testing.assert_array_equal(fcmseg.segment(image, 3, smooth="auto").labels, tiled.labels)


@pytest.mark.parametrize("superpixels", [True, 20, 3000])
def test_superpixels_follow_edges_to_the_pixel(superpixels):
    labels = truth(701, 903)
    labels[np.hypot(*(np.indices(labels.shape) - 150)) < 60] = 2
    result = fcmseg.segment(scene(0, 8, labels), 3, superpixels=superpixels)
    assert (result.labels == labels).mean() > 0.9995
    agrees(result)


def test_superpixels_do_not_shred_a_photo_and_can_be_shared():
    image = photo(step=1)
    plain, result = fcmseg.segment(image, 4), fcmseg.segment(image, 4, superpixels=True)
    assert len(result.regions()["area"]) < len(plain.regions()["area"]) / 10
    model = fcmseg.fit([image, image.astype(np.uint16) * 257], 4, superpixels=True)
    assert (model.segment(image).labels == result.labels).mean() > 0.99


def test_superpixels_split_at_an_edge_and_not_along_a_slope():
    y, x = np.indices((120, 160))
    disc = np.hypot(y - 60, x - 80) < 45
    image = np.random.default_rng(0).normal(100 + 40 * disc + 0.5 * (x - 80), 2).astype(np.uint8)
    assert (fcmseg.segment(image, 2, superpixels=True).labels == disc).mean() > 0.99
