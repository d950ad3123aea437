"""Marks and masks, as annotation tools save them."""

import numpy as np
import pytest
import tifffile
from files import geotiff, palette_image
from helpers import photo, same_groups, save, scene, truth
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

import fcmseg

TRUTH = truth(96, 128)
IMAGE = scene(labels=TRUTH)
STROKES = np.zeros_like(TRUTH)
STROKES[10:60, 8:11], STROKES[80:83, 60:120], STROKES[10:40, 110] = 1, 2, 3
OBJECTS = np.zeros_like(TRUTH)
OBJECTS[10:16, 10:90], OBJECTS[50:54, 40:110] = 1, 2  # as thin as strokes, but a full mask


def taught(marks, image=IMAGE, **options):
    return fcmseg.teach(image, marks, **options).segment(image).labels


@pytest.mark.parametrize(
    "numbers",
    [
        np.uint8([0, 1, 2, 3]),
        np.int64([0, 7, 3, 5]),
        np.uint8([255, 0, 40, 200]),
        np.uint16([65535, 2, 1, 0]),
        np.int8([-1, 0, 1, 2]),
        np.float32([np.nan, 0, 1, 2]),
    ],
)
def test_strokes_keep_their_numbers_in_an_array_and_in_a_file(tmp_path, numbers):
    tifffile.imwrite(tmp_path / "m.tif", numbers[STROKES])
    for marks in (numbers[STROKES], tmp_path / "m.tif"):
        np.testing.assert_array_equal(taught(marks), numbers[TRUTH + 1])


@pytest.mark.parametrize(
    "paints",
    [
        [(0, 0, 0), (255, 0, 0), (0, 200, 0), (255, 255, 255)],
        [(255, 255, 255), (0, 0, 0), (0, 90, 0), (0, 100, 0)],
        [(0, 0, 0, 0), (255, 0, 0, 255), (255, 0, 10, 255), (0, 0, 255, 40)],
        [0, 85, 170, 255],
    ],
)
def test_strokes_on_any_usual_page(paints):
    assert same_groups(taught(np.uint8(paints)[STROKES]), TRUTH)


def test_a_full_mask_keeps_its_background_however_thin_its_things():
    image = scene(labels=OBJECTS)
    np.testing.assert_array_equal(taught(OBJECTS, image), OBJECTS)
    assert same_groups(
        taught(np.uint8([(0, 0, 0), (200, 0, 0), (0, 0, 200)])[OBJECTS], image), OBJECTS
    )


def test_a_class_for_the_outlines_is_no_stroke():
    things = np.zeros_like(TRUTH)
    things[19:41, 19:51], things[20:40, 20:50] = 2, 1
    assert (taught(things, scene(0, 12, things % 2))[60:] == 0).all()


def test_clicks_and_strokes_of_one_class():
    clicks = np.zeros_like(TRUTH)
    clicks[5::20, 8::20] = TRUTH[5::20, 8::20] + 1
    assert (taught(clicks) == TRUTH + 1).mean() > 0.99
    with pytest.raises(fcmseg.InputError, match=r"only class 1, .* mark the background too"):
        taught(STROKES * (STROKES == 1))


@pytest.mark.parametrize("quality", [60, 95])
def test_jpeg_adds_no_class(tmp_path, quality):
    path = save(
        tmp_path / "m.jpg", np.uint8([(255, 0, 0), (0, 255, 0)])[TRUTH % 2], quality=quality
    )
    assert fcmseg.teach(IMAGE, path).n_classes == 2


def test_a_soft_mask_ends_half_way_and_one_without_black_is_told(tmp_path):
    soft = gaussian_filter(np.uint8(255) * (TRUTH == 1), 2)
    for mask in (soft, save(tmp_path / "soft.png", soft)):
        assert fcmseg.segment(IMAGE, 2, mask=mask).areas.sum() == np.count_nonzero(soft > 127)
    with pytest.warns(fcmseg.ClusteringWarning, match="nowhere black"):
        fcmseg.segment(IMAGE, mask=save(tmp_path / "tinted.png", IMAGE))


def test_strokes_on_a_real_photo():
    marks = np.zeros(photo().shape[:2], np.uint8)
    marks[3:6, 30:100], marks[140:143, 40:200] = 1, 2
    assert fcmseg.teach(photo(), marks, ["sky", "grass"]).record.sizes[0] == 0


def test_unmarked_can_be_said(tmp_path, command):
    marks = np.uint8([9, 1, 2, 3])[STROKES]
    with pytest.raises(fcmseg.InputError, match=r"9, which is 97% .* pass unmarked=9"):
        taught(marks)
    np.testing.assert_array_equal(taught(marks, unmarked=9), TRUTH + 1)
    painted = np.uint8([(250, 240, 0), (255, 0, 0), (0, 200, 0), (0, 0, 255)])[STROKES]
    assert same_groups(taught(painted, unmarked="yellow"), TRUTH)
    paths = (
        save(tmp_path / "a.png", IMAGE),
        save(tmp_path / "m.png", np.uint8([85, 170, 255])[TRUTH]),
    )
    status, _, errors = command("teach", *paths, "-o", tmp_path / "m.json")
    assert status == 1 and "--unmarked none" in errors
    command("teach", *paths, "-o", tmp_path / "m.json", "--unmarked", "none")
    assert fcmseg.load(tmp_path / "m.json").names == ("85", "170", "255")


def test_numbers_that_labels_cannot_hold_become_names():
    result = fcmseg.teach(IMAGE, np.uint16([0, 1000, 300])[TRUTH]).segment(IMAGE)
    np.testing.assert_array_equal(result.binary("1000"), TRUTH == 1)


@pytest.mark.parametrize("name", ["m.png", "m.tif", "m.bmp"])
def test_a_palettes_indices_are_the_classes(tmp_path, name):
    colors = {0: (200, 0, 0), 1: (0, 0, 0), 2: (200, 0, 4), 255: (224, 224, 192)}
    path = palette_image(tmp_path / name, np.where(np.arange(128) % 9, TRUTH, 255), colors)
    np.testing.assert_array_equal(taught(path), TRUTH)
    assert fcmseg.teach(IMAGE, path, {"black": "rust"}).names[1] == "rust"


def test_palettes_that_disagree_are_read_by_their_colours(tmp_path):
    red, green, blue = (200, 0, 0), (0, 200, 0), (0, 0, 200)
    first = palette_image(tmp_path / "a.png", TRUTH, {0: red, 1: green, 2: blue})
    second = palette_image(tmp_path / "b.png", 2 - TRUTH, {0: blue, 1: green, 2: red})
    model = fcmseg.teach([IMAGE] * 2, [first, second])
    np.testing.assert_array_equal(model.segment(IMAGE).binary("#c80000"), TRUTH == 0)


def test_a_mask_of_a_set_may_be_all_background():
    images, painted = (
        [scene(labels=OBJECTS), scene(labels=0 * OBJECTS)],
        np.uint8([(0, 0, 0), (200, 0, 0), (0, 0, 200)]),
    )
    assert fcmseg.teach(images, [painted[OBJECTS], painted[0 * OBJECTS]]).n_classes == 3


@pytest.mark.parametrize("name", ["m.png", "m.jpg"])
@pytest.mark.parametrize("page", ["black", "white"])
def test_soft_strokes_on_an_opaque_page(tmp_path, name, page):
    large = Image.new("RGB", (512, 384), page)
    lines = [(30, 30, 60, 300), (240, 340, 480, 310), (440, 30, 470, 170)]
    for color, line in zip(["red", "blue", "lime"], lines, strict=True):
        ImageDraw.Draw(large).line(line, color, 26)
    large.resize((128, 96), Image.Resampling.LANCZOS).save(tmp_path / name, quality=95)
    model = fcmseg.teach(IMAGE, tmp_path / name)
    assert model.n_classes == 3 and same_groups(model.segment(IMAGE).labels, TRUTH)


def test_marks_on_a_map(tmp_path):
    np.testing.assert_array_equal(
        taught(geotiff(tmp_path / "m.tif", np.uint8([9, 0, 1, 2])[STROKES], nodata=9)), TRUTH
    )
    path = geotiff(tmp_path / "a.tif", IMAGE, np.tri(96, 128, 100, dtype=bool))
    result = fcmseg.segment(path, 3)
    result.save(tmp_path / "labels.tif")
    np.testing.assert_array_equal(taught(tmp_path / "labels.tif", path), result.labels)


def test_a_class_that_is_marked_only_outside_the_mask_is_an_error():
    with pytest.raises(
        fcmseg.InputError, match="class 2 is marked only on pixels that are left out"
    ):
        taught(TRUTH, mask=TRUTH < 2)


@pytest.mark.parametrize(
    ("image", "marks"),
    [
        ("A.jpg", "a_Labels.tif"),
        ("a.png", "a-seg.png"),
        ("img_7.png", "mask_7.png"),
        ("7 raw.tif", "7 gt.png"),
    ],
)
@pytest.mark.parametrize("folder", ["images", "marks"])
def test_usual_names_of_marks(tmp_path, image, marks, folder):
    save(tmp_path / "images" / image, IMAGE)
    save(tmp_path / folder / marks, TRUTH)
    assert fcmseg.teach(tmp_path / "images", tmp_path / folder).n_classes == 3
    save(tmp_path / folder / "other_mask.png", TRUTH)
    with pytest.warns(fcmseg.ClusteringWarning, match=r"not used: other_mask\.png"):
        fcmseg.teach(tmp_path / "images", tmp_path / folder)


def test_a_mask_file_picks_what_its_array_does(tmp_path):
    painted = np.uint8([(0, 0, 0, 255), (0, 0, 40, 255), (255, 0, 0, 255)])[TRUTH]
    masks = [
        painted,
        save(tmp_path / "painted.png", painted),
        save(tmp_path / "objects.png", np.uint16([0, 1, 900])[TRUTH]),
        palette_image(tmp_path / "palette.png", TRUTH, {0: (255, 255, 0), 2: (9, 9, 9)}),
        palette_image(tmp_path / "white.png", TRUTH == 0, {0: (255, 255, 255)}),
        palette_image(tmp_path / "red.gif", TRUTH == 0, {0: (200, 0, 0)}),
        geotiff(tmp_path / "map.tif", np.uint8([9, 1, 2])[TRUTH], nodata=9),
    ]
    for mask in masks:
        np.testing.assert_array_equal(fcmseg.segment(IMAGE, 2, mask=mask).labels == 255, TRUTH == 0)
