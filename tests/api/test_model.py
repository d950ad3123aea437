import json

import numpy as np
import pytest
from helpers import FIXTURES, flame, photo, scene, truth, write_video

import fcmseg


def tiles(image):
    return (tile for band in np.array_split(image, 3) for tile in np.array_split(band, 4, axis=1))


@pytest.mark.parametrize("color_space", ["rgb", "lab"])
@pytest.mark.parametrize(
    ("form", "level"),
    [
        (lambda rgb: rgb, 1),
        (lambda rgb: rgb[::4, ::4], 1),
        (lambda rgb: rgb[..., 0], 1),
        (lambda rgb: rgb.astype(np.uint16) * 256 + rgb[::-1], 256),
        (
            lambda rgb: (
                np.tile(rgb, (2, 2, 1)) / 255
                + np.random.default_rng(0).normal(0, 0.002, (1364, 2048, 3))
            ),
            1 / 255,
        ),
    ],
)
def test_fit_on_tiles_gives_the_images_centres(form, level, color_space):
    image = form(photo(step=1))
    whole, model = (
        fcmseg.segment(image, 4, color_space=color_space),
        fcmseg.fit(tiles(image), 4, color_space=color_space),
    )
    np.testing.assert_allclose(model.centers, whole.centers, atol=0.01 * level)
    assert model.segment(image).misfit == pytest.approx(1, abs=1e-3)


def test_fit_takes_a_reused_buffer_a_folder_and_a_video(frames, tmp_path):
    def camera():
        buffer = np.empty((48, 64, 3), np.uint8)
        for seed in range(3):
            buffer[:] = flame(20 - 10 * seed, seed)
            yield buffer

    video = write_video(tmp_path / "v.mp4", [flame(20)] * 4)
    for images in (camera(), frames, sorted(frames.iterdir()), video, fcmseg.frames(video)):
        assert fcmseg.fit(images, 3).segment(flame(9)).areas.tolist() == [48 * 64 - 324, 243, 81]
    with pytest.raises(ValueError, match="no images"):
        fcmseg.fit([], 3)


@pytest.mark.parametrize(
    "options",
    [
        {}, {"color_space": "lab", "m": 1.7, "defuzzify": "median"}, {"method": "gk"},
        {"method": "pfcm"},
        {"smooth": "auto", "min_size": 9}, {"superpixels": 60}, {"n_clusters": "auto"},
    ],
)  # fmt: skip
def test_a_saved_model_gives_the_same_bits(options, tmp_path):
    result = fcmseg.segment(photo(), **options)
    result.model.save(tmp_path / "m.json")
    again = fcmseg.load(tmp_path / "m.json").segment(photo())
    for name in ("labels", "memberships", "centers", "areas", "objective", "misfit", "scores"):
        np.testing.assert_array_equal(getattr(again, name), getattr(result, name))


def test_names_merge_classes():
    result = fcmseg.segment(photo(), 4)
    merged = result.model.named(["land", "sky", "land", "sky"]).segment(photo())
    assert merged.names == ("land", "sky")
    np.testing.assert_array_equal(merged.labels, result.labels % 2)
    np.testing.assert_array_equal(merged.memberships.argmax(axis=-1), merged.labels)
    np.testing.assert_allclose(merged.memberships.sum(axis=-1), 1, atol=1e-5)
    np.testing.assert_allclose(
        merged.centers[0], np.average(result.centers[::2], 0, result.areas[::2])
    )
    assert merged.areas.tolist() == [result.areas[::2].sum(), result.areas[1::2].sum()]
    with pytest.raises(ValueError, match="4 names"):
        result.model.named(["a", "b"])


def test_other_ranges_are_converted_rightly_or_refused():
    image = scene()
    forms = [image, image.astype(np.uint16) * 257, image / 255]
    for fitted in forms:
        model = fcmseg.fit([fitted], 3)
        for form in forms:
            result = model.segment(form)
            np.testing.assert_array_equal(result.labels, truth())
            assert result.misfit == pytest.approx(1, abs=1e-3)
    model, grey = fcmseg.fit([image], 3), image[..., 1]
    np.testing.assert_array_equal(
        model.segment(grey).labels, model.segment(np.dstack([grey] * 3)).labels
    )
    np.testing.assert_array_equal(model.segment(image * 1.0).labels, truth())
    for fitted, other, message in [
        (image, image.astype(np.uint16) * 16, "uint16 from"),
        (image, image * 100.0, "float64 from"),
        (image / 255, image * 1.0, "float64 from"),
        (grey, image, "in colour"),
    ]:
        with pytest.raises(ValueError, match=message):
            fcmseg.fit([fitted], 3).segment(other)
    with pytest.raises(ValueError, match="5 bands"):
        model.segment(np.zeros((4, 4, 5)), channel_axis=-1)


def test_a_mix_of_types_fits_as_one():
    grey = scene()[..., 1]
    mixed = fcmseg.fit([scene(1), scene(2), scene(3).astype(np.uint16) * 257, grey], 3)
    np.testing.assert_allclose(
        mixed.centers,
        fcmseg.fit([scene(1), scene(2), scene(3), np.dstack([grey] * 3)], 3).centers,
        atol=1e-3,
    )


def test_a_black_first_frame_does_not_set_the_range():
    model = fcmseg.fit([np.zeros((48, 64, 3)), scene() * 9.0], 4)
    np.testing.assert_array_equal(model.segment(scene() * 9.0).labels, truth() + 1)


def test_misfit_tells_another_exposure():
    model = fcmseg.fit([scene(0), scene(1)], 3)
    assert model.segment(scene(2)).misfit < 1.05
    assert model.segment((scene(2) * 0.75).astype(np.uint8)).misfit > 3


def test_every_damage_to_a_model_is_an_error_that_names_it(tmp_path):
    path = tmp_path / "broken.json"
    fcmseg.fit([scene()], 3).save(path)
    text = path.read_text()
    fields = json.loads(text)
    changes = [
        ("owners", [0, 1, 9]),
        ("owners", [0, 1]),
        ("prototypes", [[1, 2]] * 3),
        ("m", 1),
        ("m", None),
        ("method", "x"),
        ("version", 5),
        ("find", "smoke"),
        ("flatten", {"size": "auto", "classes": 3}),
        ("names", ["a"]),
        ("image", {}),
        ("superpixels", 5),
    ]
    texts = [
        "",
        "[]",
        text[:200],
        "[" * 100_000,
        *(json.dumps(fields | {key: value}) for key, value in changes),
    ]
    for broken in texts + [
        json.dumps({k: v for k, v in fields.items() if k != key})
        for key in fields.keys() - {"background_level"}
    ]:
        path.write_text(broken)
        with pytest.raises(fcmseg.FileError, match=r"broken\.json"):
            fcmseg.load(path)


@pytest.mark.parametrize("name", ["plain", "superpixels", "taught"])
def test_models_of_format_1_open(name):
    folder = FIXTURES / "models-1"
    model = fcmseg.load(folder / f"{name}.json")
    assert model.names == ("a", "b", "c")
    assert (
        model.segment(folder / "image.png").labels == fcmseg.read_labels(folder / f"{name}.png")
    ).mean() > 0.995


def test_a_table_model_of_format_1_opens():
    assert fcmseg.load(FIXTURES / "models-1" / "table.json").predict(
        [[8, 200], [1, 100]]
    ).labels.tolist() == [1, 0]
