"""Values far from the rest, ranges that are not a photo's, and bands."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from helpers import FIXTURES, gap, measured, photo, same_groups, scene, truth
from hypothesis import given
from hypothesis import strategies as st

import fcmseg
from fcmseg import reference
from fcmseg.io import large_image

LEVELS = [800, 1000, 1300]


@pytest.fixture(
    params=[np.asarray, lambda array: da.from_array(array, 20)], ids=["array", "chunks"]
)
def form(request, monkeypatch):
    monkeypatch.setattr(large_image, "LOADED_BYTES", 0)
    return request.param


@pytest.mark.parametrize(
    ("dtype", "fill", "text"),
    [
        *[("u2", 65535, "65535"), ("i2", -32768, "-32768"), ("i2", 32767, "32767")],
        *[("i4", -(2**31), "-2147483648"), ("u4", 2**32 - 1, "4294967295"), ("f4", 65535, "65535")],
        *[
            ("f4", -999.9, "-999.9"),
            ("f8", -9999, "-9999"),
            ("f4", 1e30, "1e.30"),
            ("f8", -1e300, "-1e.300"),
        ],
    ],
)
def test_a_fill_value_is_left_out_with_its_count(form, dtype, fill, text):
    image = measured(LEVELS, 10, dtype)
    image[:2, :9] = fill
    with pytest.warns(fcmseg.ClusteringWarning, match=f"has {text} at 18 pixels"):
        result = fcmseg.segment(form(image), 3)
    np.testing.assert_array_equal(result.labels, np.where(image == image[0, 0], 255, truth()))
    np.testing.assert_allclose(result.centers.ravel(), LEVELS, atol=2)


def test_two_fill_values_and_one_in_a_single_band():
    image = measured([(800, 5), (1000, 90), (4300, 40)], 3, np.float32)
    image[0, :5, 0], image[1, :7, 1] = -9999, 1e20
    with pytest.warns(fcmseg.ClusteringWarning) as caught:
        labels = fcmseg.segment(image, 3, channel_axis=-1).labels
    assert len(caught) == 2 and np.count_nonzero(labels == 255) == 12


def test_every_call_tells_of_a_fill_value(tmp_path):
    image = np.where(np.arange(64) < 4, np.int16(-9999), measured(LEVELS, 10, np.int16))
    with pytest.warns(fcmseg.ClusteringWarning, match="-9999"):
        model = fcmseg.fit([image, image], 3)
    for call in (lambda: model.segment(image), lambda: fcmseg.teach(image, truth())):
        with pytest.warns(fcmseg.ClusteringWarning, match="-9999"):
            call()
    tifffile.imwrite(tmp_path / "a.tif", image)
    tifffile.imwrite(tmp_path / "sea.tif", 0 * image - 9999)
    batch = fcmseg.segment_folder(tmp_path, tmp_path / "out")
    np.testing.assert_allclose(batch.model.centers.ravel(), LEVELS, atol=2)
    assert "a.tif has -9999 at 192 pixels" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    "image",
    [
        np.minimum(measured([5000, 20000, 66000], 900, float), 65535).astype(np.uint16),
        np.uint16([9000, 30000, 65535])[truth()],
        measured([100, 200, 50_000], 5, np.float32),
        np.uint16([10, 20, 255])[truth()] * np.uint16(257),
        measured([1e20, 2e20, 9e20], 1e18, float),
    ],
)
def test_a_highlight_or_a_bright_class_is_no_fill_value(image):
    np.testing.assert_array_equal(fcmseg.segment(image, 3).labels, truth())


@pytest.mark.parametrize("fill", [-999, -9999])
def test_a_fill_value_below_values_that_reach_far(fill):
    image = np.where(np.arange(64) < 9, fill, measured([200, 9000, 24000], 10, np.int16))
    with pytest.warns(fcmseg.ClusteringWarning, match=str(fill)):
        assert (fcmseg.segment(image, 3).labels[:, :9] == 255).all()


def test_a_layer_that_is_evenly_translucent():
    labels = fcmseg.segment(np.dstack([scene(), np.uint8(128) * (truth() > 0)]), 2).labels
    np.testing.assert_array_equal(labels + np.uint8(1), truth())


@pytest.mark.parametrize("far", [1e3, 1e5])
@pytest.mark.parametrize(
    "call", [fcmseg.segment, lambda image, n: fcmseg.cluster(image.ravel(), n)]
)
def test_a_far_class_sets_no_tolerance(far, call):
    image = np.random.default_rng(0).exponential(0.2, (150, 150)).astype(np.float32)
    image[:6] += far
    result = call(image, 4)
    assert (
        gap(reference.fcm(image.ravel(), result.centers, tol=1e-7).centers[:3], result.centers[:3])
        < 1e-3
    )


@pytest.mark.parametrize("stray", [-777.0, 3e6])
def test_a_stray_pixel_sets_no_scale(stray):
    clean = measured([0.4, 0.6, 0.8], 0.02, np.float32)
    image = clean.copy()
    image[9, 9] = stray
    results = (
        fcmseg.segment(image, 3, superpixels=True),
        fcmseg.teach(image, truth()).segment(image),
    )
    for result in results:
        assert (result.labels == truth()).mean() > 0.99
        assert int(np.ptp(result.colored())) == pytest.approx(102, abs=5)
    assert (fcmseg.fit(clean, 3).segment(image).labels == truth()).mean() > 0.99


@given(
    st.floats(-3000, 3000),
    st.floats(0.1, 2000),
    st.sampled_from(
        [
            {"superpixels": True},
            {"color_space": "lab"},
            {"color_space": "gray"},
            {"smooth": 1},
            {"normalize": "max"},
        ]
    ),
    st.sampled_from([1, 3]),
)
def test_centres_are_in_the_images_units(start, step, option, n_bands):
    levels = start + step * np.arange(3)
    image = measured(np.repeat(levels, n_bands).reshape(3, -1), step / 200, float)
    centers = fcmseg.segment(image, 3, **option).centers
    np.testing.assert_allclose(centers.mean(axis=1), levels, atol=0.1 * step)


@pytest.mark.parametrize("option", [{"superpixels": True}, {"color_space": "lab"}])
@pytest.mark.parametrize("dimmer", [1, 6])
@pytest.mark.parametrize("bands", [slice(None), 1])
def test_another_dtype_gives_the_same_labels(option, dimmer, bands):
    image = photo()[..., bands] // dimmer
    expected = fcmseg.segment(image, 4, **option).labels
    for other in (image * np.uint16(257), image / 255, *map(image.astype, ("u2", "i4", "f4"))):
        assert (fcmseg.segment(other, 4, **option).labels == expected).mean() > 0.9995


@pytest.mark.parametrize("option", [{}, {"smooth": 1}, {"superpixels": True}])
def test_a_band_with_a_large_offset(tmp_path, form, option):
    image = measured([(0, 0), (0, 4), (4, 4)], 0.2, float) + np.array([0, 3e9])
    given = image if "superpixels" in option else form(image)
    for images in (given, [given, given]):
        fcmseg.fit(images, 3, channel_axis=-1, **option).save(tmp_path / "m.json")
        result = fcmseg.load(tmp_path / "m.json").segment(image, channel_axis=-1)
        assert (result.labels == truth()).mean() > 0.995 and result.misfit < 1.2


def test_fourteen_bits_are_not_taken_for_sixteen():
    model = fcmseg.fit(scene(), 3)
    with pytest.raises(fcmseg.InputError, match="scale it"):
        model.segment(scene() * np.uint16(64))
    np.testing.assert_array_equal(model.segment(scene() * np.uint16(256)).labels, truth())


def test_a_quiet_frame_belongs_to_its_series():
    loud, quiet = (np.abs(measured(levels, 0.1, np.float32)) for levels in ([0, 60, 190], [0] * 3))
    for frames in ([loud], [quiet, quiet, loud]):
        model = fcmseg.fit(frames, 3)
        assert (
            not model.segment(quiet).labels.any() and (model.segment(loud).labels == truth()).all()
        )
    with pytest.raises(fcmseg.InputError, match="scale it"):
        fcmseg.fit(np.float32([0, 90, 200])[truth()], 3).segment(
            np.float32([0, 90, 200])[truth()] / 255
        )


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_a_fourth_band_is_alpha_only_if_it_is_like_alpha(tmp_path, form, dtype):
    image = measured([(90, 90, 90, 20), (90, 90, 90, 120), (90, 90, 90, 210)], 4, dtype)
    tifffile.imwrite(tmp_path / "a.tif", image, photometric="rgb")
    for source in (form(image), tmp_path / "a.tif"):
        np.testing.assert_array_equal(fcmseg.segment(source, 3).labels, truth())
    image[..., 3] = np.clip(np.arange(64) / 20 - 0.2, 0, 1) * {np.uint8: 255, np.uint16: 65535}.get(
        dtype, 1
    )
    result = fcmseg.segment(form(image), 2)
    assert result.centers.shape == (2, 3) and np.sum(np.asarray(result.labels) == 255) == 5 * 48


def test_a_fourth_band_in_doubt_is_told():
    image = np.dstack([scene(), np.tile(np.linspace(0, 255, 64, dtype=np.uint8), (48, 1))])
    with pytest.warns(fcmseg.ClusteringWarning, match="seldom opaque"):
        assert fcmseg.segment(image, 3).centers.shape == (3, 4)
    assert fcmseg.segment(image, 3, channels=[0, 1, 2]).centers.shape == (3, 3)


@pytest.mark.parametrize(
    ("name", "colors"),
    [
        ("green", [(130, 160, 85), (60, 50, 40), (150, 135, 120)]),
        ("blue", [(170, 200, 235), (35, 30, 40), (80, 120, 60)]),
        ("red", [(200, 120, 120), (110, 70, 30), (20, 20, 20)]),
        ("orange", [(250, 180, 90), (200, 30, 20), (255, 250, 220)]),
        ("yellow", [(190, 180, 70), (250, 250, 250), (240, 130, 30)]),
        ("white", [(250, 240, 190), (150, 150, 150), (20, 20, 20)]),
        ("black", [(15, 20, 60), (110, 110, 110), (240, 240, 240)]),
        ("brown", [(120, 70, 45), (110, 150, 70), (170, 200, 235)]),
        ("#404040", [(70, 70, 70), (10, 10, 10), (120, 120, 120)]),
    ],
)
def test_a_named_colour_picks_what_a_person_would(name, colors):
    np.testing.assert_array_equal(
        fcmseg.segment(scene(colors=colors), 3).binary(color=name), truth() == 0
    )


def test_a_narrow_range_is_stretched_for_show():
    assert np.ptp(fcmseg.segment(measured([40_000, 40_500, 41_000], 20, np.uint16)).colored()) > 200


MIXED = measured([(5000, 0.1, 9), (5000, 0.5, 9), (5000, 0.9, 9)], (400, 0.01, 0), float)
MIXED[..., 2] = measured([1, 5, 9], 0.1, float, seed=1)


@pytest.mark.parametrize("kind", ["z-score", "min-max", "max"])
def test_normalized_bands_are_clustered_as_a_tables_columns_are(form, kind):
    table = fcmseg.cluster(MIXED.reshape(-1, 3), 3, normalize=kind)
    result = fcmseg.segment(form(MIXED), 3, normalize=kind)
    halves = fcmseg.fit([MIXED[:20], MIXED[20:]], 3, normalize=kind)
    assert same_groups(np.asarray(result.labels), truth()) and not same_groups(
        fcmseg.segment(MIXED).labels, truth()
    )
    for found in (result.model, halves):
        assert (
            gap(found.centers / MIXED.std(axis=(0, 1)), table.centers / MIXED.std(axis=(0, 1)))
            < 1e-3
        )
    assert result.objective == pytest.approx(table.objective, rel=1e-3)


@pytest.mark.parametrize("option", [{"smooth": "auto"}, {"superpixels": True}])
def test_normalize_goes_with_the_neighbours(option):
    model = fcmseg.fit([MIXED, MIXED], 3, normalize="z-score", **option)
    labels = np.argsort(np.argsort(model.centers[:, 2]))[model.segment(MIXED).labels]
    assert (labels == truth()).mean() > 0.99


def test_a_stray_in_one_band_sets_no_scale_of_normalize():
    image = MIXED.copy()
    image[5, 5, 1] = 900
    for images in (image, [image, MIXED]):
        scale = fcmseg.fit(images, 4, normalize="min-max").space.scale
        np.testing.assert_allclose(scale * np.ptp(MIXED, axis=(0, 1)), 32)


def test_a_model_keeps_its_bands(tmp_path):
    image = np.dstack([scene(1, 90), scene()])
    result = fcmseg.segment(image, 3, channel_axis=-1, channels=[5, 3], normalize="z-score")
    np.testing.assert_allclose(result.centers[:, 1], [20, 190, 230], atol=1)
    for model in (result.model, fcmseg.load(FIXTURES / "models-2" / "bands.json")):
        np.testing.assert_array_equal(model.segment(image, channel_axis=-1).labels, truth())
    tifffile.imwrite(tmp_path / "a.tif", image)
    rows = fcmseg.segment_folder(tmp_path / "a.tif", tmp_path / "out", model=result.model).rows()
    assert [row["pixels"] for row in rows] == result.areas.tolist()
    with pytest.raises(
        fcmseg.InputError, match="channels has 5, but the bands of the image are 0 to 2"
    ):
        model.segment(scene())
