import numpy as np
import pytest
from helpers import COLORS, photo, same_groups, scene, truth
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import sampled_from
from scipy import ndimage
from skimage.measure import label, regionprops

import fcmseg
from fcmseg.measure import regions


@pytest.fixture(scope="module")
def result():
    return fcmseg.segment(scene(), 3, roi=(0, 0, 48, 60))


def test_colored(result):
    palette = np.vstack([np.rint(result.centers), np.zeros((253, 3))])
    np.testing.assert_array_equal(result.colored(), palette[result.labels])
    assert result.colored(["red", "#00ff00", (1, 2, 3)])[[0, 47, 0], [0, 40, 55]].tolist() == [
        [255, 0, 0],
        [0, 255, 0],
        [1, 2, 3],
    ]
    for palette in (["red"], ["red", "red", "no such"]):
        with pytest.raises(ValueError, match=r"palette|color"):
            result.colored(palette)


def test_sixteen_bits_and_floats_show_in_the_same_colours(result):
    for form in (scene().astype(np.uint16) * 257, scene() / 255):
        other = fcmseg.segment(form, 3, roi=(0, 0, 48, 60))
        np.testing.assert_array_equal(other.colored(), result.colored())
        np.testing.assert_array_equal(other.overlay(), result.overlay())


def test_binary(result):
    named = result.model.named(["sky", "rock", "snow"]).segment(scene(), roi=(0, 0, 48, 60))
    picks = [
        (result.binary(), [2]),
        (result.binary("darkest"), [0]),
        (result.binary(1), [1]),
        (result.binary([]), []),
        (named.binary(["sky", "brightest"]), [0, 2]),
        (result.binary(color="#ff4020"), [1]),
        (result.binary(at=(0, 55)), [2]),
    ]
    for found, classes in picks:
        assert found.dtype == bool
        np.testing.assert_array_equal(found, np.isin(result.labels, classes))
    for arguments in ({"classes": 3}, {"classes": "sky"}, {"at": (0, 63)}, {"at": (48, 0)}):
        with pytest.raises(fcmseg.OptionError):
            result.binary(**arguments)


@pytest.mark.parametrize(
    "options, tinted",
    [
        ({}, []),
        ({"classes": 1}, [1]),
        ({"opacity": 0.25}, [0, 1, 2]),
        ({"classes": "all"}, [0, 1, 2]),
    ],
)
def test_overlay_draws_outlines_and_tints_only_the_chosen(result, options, tinted):
    labels, is_tinted = result.labels, np.isin(result.labels, tinted)[..., None]
    ranks = np.where(np.isin(labels, tinted or range(3)), labels + 1, 0)
    is_line = (
        ndimage.minimum_filter(ranks, footprint=ndimage.generate_binary_structure(2, 1)) < ranks
    )
    expected = np.where(is_tinted, 0.75 * scene() + 0.25 * COLORS[truth()], scene())
    expected[is_line] = COLORS[labels[is_line]]
    assert 50 < is_line.sum() < 500
    np.testing.assert_allclose(result.overlay(COLORS, **options), expected, atol=0.51)


@pytest.mark.parametrize(
    "image", [photo(step=8), photo(step=16)[..., 0] * np.ones((5, 1, 1), np.uint8)]
)
def test_regions_match_scikit_image(image):
    result = fcmseg.segment(image, 3)
    found, expected = result.regions(), regionprops(label(result.labels + 1))
    assert found["area"].tolist() == [region.area for region in expected]
    assert found["class"].tolist() == [
        result.labels[tuple(region.coords[0])] for region in expected
    ]
    np.testing.assert_array_equal(found["box"], [region.bbox for region in expected])
    np.testing.assert_allclose(found["centroid"], [region.centroid for region in expected])


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=3), elements=sampled_from([0, 1, 255])))
def test_any_labels_have_the_regions_of_scikit_image(labels):
    runs = regions.Runs.of(labels, is_volume=labels.ndim == 3)
    numbers, count = (
        np.repeat(runs.numbers, np.diff(runs.starts)).reshape(labels.shape),
        runs.n_regions,
    )
    expected = label(labels, background=255)
    assert same_groups(numbers, expected) and count == expected.max()
    np.testing.assert_array_equal(numbers == 0, labels == 255)


@pytest.mark.parametrize("name", ["mask.png", "mask.TIF"])
def test_saved_labels_come_back(result, tmp_path, name):
    result.save(tmp_path / name)
    np.testing.assert_array_equal(fcmseg.read_labels(tmp_path / name), result.labels)
    with pytest.raises(ValueError, match=r"\.png or \.tif"):
        result.save(tmp_path / "mask.jpg")
    with pytest.raises(FileNotFoundError, match=name):
        result.save(tmp_path / "missing" / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_small_regions_are_absorbed():
    plain = fcmseg.segment(photo(), 4, roi=(0, 0, 150, 250))
    cleaned = fcmseg.segment(photo(), 4, roi=(0, 0, 150, 250), min_size=30)
    assert plain.regions()["area"].min() == 1 and cleaned.regions()["area"].min() >= 30
    np.testing.assert_array_equal(cleaned.labels, plain.cleaned(30).labels)
    np.testing.assert_array_equal(cleaned.labels == 255, plain.labels == 255)
    np.testing.assert_array_equal(
        cleaned.memberships.argmax(axis=-1)[:150, :250], cleaned.labels[:150, :250]
    )
    assert cleaned.areas.tolist() == np.bincount(cleaned.labels.ravel())[:4].tolist()
    assert (cleaned.labels == plain.labels).mean() > 0.9


def test_uncertainty_and_repr(result):
    u = np.sort(result.memberships[:, :60], axis=-1)
    np.testing.assert_allclose(result.uncertainty[:, :60], u[..., -2] / u[..., -1], rtol=1e-6)
    assert not result.uncertainty[:, 60:].any()
    assert repr(result).startswith("<Segmentation of 48x64: 3 classes (") and result.misfit == 1
    assert result.validity["partition_coefficient"] > 0.99
