import numpy as np
import pytest
from helpers import flame, save, scene, truth
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

import fcmseg


def strokes():
    marks = np.full((48, 64), 255, np.uint8)
    marks[[10, 40], 2:62] = truth()[[10, 40], 2:62]
    return marks


def layer(colors):
    """Strokes with the soft edges of a paint program."""
    large = Image.new("RGBA", (256, 192))
    for color, line in zip(
        colors, [(10, 10, 20, 170), (130, 60, 160, 180), (200, 15, 240, 90)], strict=True
    ):
        ImageDraw.Draw(large).line(line, color, 14)
    return large.resize((64, 48), Image.Resampling.LANCZOS)


def right(model, expected=None):
    return (model.segment(scene(7)).labels == (truth() if expected is None else expected)).mean()


def test_masks_and_strokes_teach_and_keep_their_numbers(tmp_path):
    fcmseg.segment(scene(), 3).save(tmp_path / "labels.png")
    for marks in (
        truth(),
        strokes(),
        tmp_path / "labels.png",
        save(tmp_path / "numbers.png", strokes()),
    ):
        assert right(fcmseg.teach(scene(), marks)) == 1
    model = fcmseg.teach(
        [scene(1), scene(2)], [np.array([4, 0, 1])[truth()]] * 2, ["rust", "pale", "navy"]
    )
    assert right(model, np.array([4, 0, 1])[truth()]) == 1
    assert model.names == ("rust", "pale", "2", "3", "navy") and np.isnan(model.centers[2]).all()


def test_black_and_white_masks_even_with_soft_edges(tmp_path):
    white = (truth() == 1).astype(np.uint8) * 255
    soft = gaussian_filter(white, 0.8)
    for marks in (
        white > 0,
        white,
        white / 255,
        soft,
        save(tmp_path / "a.jpg", white),
        save(tmp_path / "b.png", np.dstack([soft] * 3)),
    ):
        assert right(fcmseg.teach(scene(), marks), truth() == 1) > 0.99


def test_an_image_with_one_class_or_no_marks_beside_others():
    for marks in (np.where(strokes() == 0, 0, 255), np.full((48, 64), 255)):
        assert right(fcmseg.teach([scene(), scene(1)], [strokes(), marks])) == 1
    layers = [layer(["blue", "red", "yellow"]), Image.new("RGBA", (64, 48))]
    assert right(fcmseg.teach([scene(), scene(1)], layers)) == 1


def test_unmarked_objects_like_the_marked_one_are_not_taken_for_backdrop():
    labels = (np.indices((120, 160)) % 20 < 8).all(axis=0).astype(np.uint8)
    marks = np.full(labels.shape, 255)
    marks[3, :6], marks[14, :] = 1, 0
    model = fcmseg.teach(scene(0, 12, labels), marks)
    assert (model.segment(scene(1, 12, labels)).labels == labels).mean() > 0.995


def test_an_unmarked_object_unlike_any_stroke_joins_the_backdrop():
    labels = np.zeros((120, 160), int)
    labels[20:40, 20:40], labels[70:, 60:] = 1, 2
    colors = [(30, 30, 30), (250, 150, 40), (190, 150, 110)]
    marks = np.full(labels.shape, 255)
    marks[25:35, 30], marks[55, 5:150] = 1, 0
    for seed in range(3):
        model = fcmseg.teach(scene(seed, 6, labels, colors), marks)
        assert (model.segment(scene(9, 6, labels, colors)).labels == (labels == 1)).mean() > 0.999


def test_tuning_finds_the_one_band_that_tells_the_classes_apart():
    def marked(seed):
        rng = np.random.default_rng(seed)
        marks, bands = rng.integers(0, 2, (60, 80)), rng.normal(128, 30, (60, 80, 16))
        bands[..., 3] = rng.normal(100 + 50 * marks, 12)
        return bands.clip(0, 255).astype(np.uint8), marks

    model, (image, marks) = fcmseg.teach(*marked(0), channel_axis=-1), marked(1)
    assert (model.segment(image, channel_axis=-1).labels == marks).mean() > 0.96


def test_painted_strokes(tmp_path):
    layer(["blue", "red", "yellow"]).save(tmp_path / "layer.png")
    model = fcmseg.teach(scene(), tmp_path / "layer.png")
    assert right(model) == 1 and model.n_classes == 3
    model = fcmseg.teach(
        scene(),
        np.array(layer(["yellow", "red", "blue"])),
        {"yellow": "sea", "#ff0000": "land", "blue": "land"},
    )
    assert model.names == ("land", "sea") and right(model, truth() == 0) == 1


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        (truth().T, "64x48, but that of the image is 48x64"),
        (np.where(truth() == 1, 1, 255), "only class 1"),
        (np.array(layer(["red"] * 3)), "only class 0"),
        (np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8), "colours"),
        (np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8), "shades of grey"),
        (np.array([0, 128, 255])[truth()], "255, .* may be a class or unmarked"),
        (truth().astype(int) - 2, "-2, .* may be a class or unmarked"),
    ],
)
def test_bad_marks(marks, message):
    with pytest.raises(ValueError, match=message):
        fcmseg.teach(scene(), marks)


def test_texture_is_used_where_colour_cannot_tell():
    def image(seed):
        rng, rough = np.random.default_rng(seed), truth(120, 160) == 1
        smooth = gaussian_filter(rng.normal(size=rough.shape), 6)
        return np.clip(
            128 + 25 * np.where(rough, rng.normal(size=rough.shape), smooth / smooth.std()), 0, 255
        ).astype(np.uint8)

    model = fcmseg.teach([image(0), image(1)], [truth(120, 160) == 1] * 2)
    assert (model.segment(image(2)).labels == (truth(120, 160) == 1)).mean() > 0.95


def test_changing_light_and_classes_that_differ_in_brightness_alone():
    darker = fcmseg.teach(scene(), strokes()).segment((scene(3) * 0.75).astype(np.uint8))
    np.testing.assert_array_equal(darker.labels, truth())
    greys = scene(colors=[100, 130, 170])
    assert (
        fcmseg.teach(greys, truth()).segment(scene(5, colors=[100, 130, 170])).labels == truth()
    ).mean() > 0.999


def test_it_is_an_ordinary_model(tmp_path, frames, command):
    for number, size in ((1, 20), (3, 16)):
        fcmseg.fit([scene()], 3).segment(flame(size, number)).save(
            (tmp_path / "marks").mkdir(exist_ok=True)
            or tmp_path / "marks" / f"f{number}.png.labels.png"
        )
    assert (
        command(
            "teach",
            frames,
            tmp_path / "marks",
            "-o",
            tmp_path / "m.json",
            "--names",
            "wall,glow,core",
        )[0]
        == 0
    )
    result = fcmseg.load(tmp_path / "m.json").segment(flame(9), roi=(0, 0, 40, 64))
    assert result.binary("core").sum() == 81
    np.testing.assert_array_equal(result.memberships.argmax(axis=-1)[:40], result.labels[:40])
    np.testing.assert_allclose(result.memberships.sum(axis=-1), result.labels < 255, atol=1e-5)
    batch = fcmseg.segment_folder(frames, tmp_path / "out", model=tmp_path / "m.json")
    assert [row["pixels"] for row in batch.rows() if row["name"] == "core"][-4:] == [16, 4, 0, 0]
    assert command("teach", frames, tmp_path / "marks", "-o", frames / "f1.png")[0] == 2
