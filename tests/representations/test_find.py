"""`find` gives a thing's mask with no settings, and nothing where the thing is not."""

import numpy as np
import pytest
import tifffile
from helpers import photo, save, summary, write_video
from PIL import Image, ImageDraw
from scipy import ndimage

import fcmseg
from fcmseg.measure import regions
from fcmseg.options import THINGS
from fcmseg.representations.finding.recipes import RECIPES

SHAPE = 240, 320
Y, X = np.indices(SHAPE)


def noisy(picture, noise=3):
    return np.random.default_rng(0).normal(picture, noise).clip(0, 255).astype(np.uint8)


def plain(color, noise=3):
    return noisy(np.broadcast_to(color, (*SHAPE, 3)), noise)


def street():
    """A flame with a white core, under a brighter sky, beside an orange wall."""
    picture, reach = np.full((*SHAPE, 3), 110.0), np.hypot((Y - 150) / 60, (X - 90) / 35)
    picture[:70], picture[100:200, 220:300] = 250, (245, 150, 30)
    tongues = 150 + 70 * np.sin(X / 3) * np.cos(Y / 7)
    picture[reach < 1] = np.dstack([0 * X + 255, tongues, 0 * X + 35])[reach < 1]
    picture[reach < 0.3] = 255
    return noisy(picture), reach < 1


def field():
    leaves = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=SHAPE), 6) > 0.04
    picture = np.where(leaves[..., None], (80, 140, 60), (150, 120, 95))
    return noisy(picture * np.where(X > 200, 0.6, 1)[..., None], 1), leaves


def landscape():
    """Below the hills lies a lake of the sky's colour."""
    sky = 90 + 20 * np.sin(X / 40) > Y
    picture = np.where(sky[..., None], (130, 170, 230) + Y[..., None] / 5, (70, 90, 50))
    picture[180:220] = 130, 170, 230
    return noisy(picture), sky


def page(size=28, text="Fuzzy sets and\nsystems, 1978\nquick brown fox\njumps over dogs"):
    """With a shadow that is darker than the ink in the light, and a stain."""
    sheet = Image.new("L", SHAPE[::-1])
    ImageDraw.Draw(sheet).text((20, 30), text, 255, font_size=size, spacing=14, stroke_width=1)
    ink = np.array(sheet) / 255
    light = (1 - 0.7 * X / 320) * (1 - 0.4 * np.exp(-((np.hypot(Y - 200, X - 60) / 25) ** 2)))
    return noisy(((1 - 0.6 * ink) * light)[..., None] * (240, 230, 205), 1), ink > 0.5


SCENES = {"flame": street, "green": field, "sky": landscape, "ink": page}


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def test_every_thing_has_a_recipe_and_a_scene():
    assert tuple(RECIPES) == THINGS == tuple(SCENES)


@pytest.mark.parametrize("scale", [1, 4])
@pytest.mark.parametrize("thing", THINGS)
def test_the_thing_is_found_as_an_ordinary_result(thing, scale):
    picture, truth = (
        ndimage.zoom(a * 1.0, (scale, scale, 1)[: a.ndim], order=1) for a in SCENES[thing]()
    )
    r = fcmseg.segment(picture.astype(np.uint8), find=thing)
    assert overlap(r.binary(thing), truth > 0.5) > 0.85
    assert r.names[1] == thing and r.areas[1] == r.binary().sum() == r.labels.sum()
    np.testing.assert_array_equal(r.memberships.argmax(axis=-1), r.labels)
    np.testing.assert_allclose(r.memberships.sum(axis=-1), 1, atol=1e-5)
    assert scale == 1 or ((r.uncertainty > 0.01) & (r.uncertainty < 0.9)).any()
    np.testing.assert_allclose(r.centers[1], picture[r.binary()].mean(axis=0), atol=4)


@pytest.mark.parametrize("noise", [0, 2, 6, 15])
@pytest.mark.parametrize(
    "thing, color",
    [
        ("ink", (235, 230, 215)),
        ("ink", (255, 255, 255)),
        ("green", (125, 100, 75)),
        ("green", (110, 108, 105)),
        ("flame", (30, 14, 10)),
        ("flame", (0, 0, 0)),
        ("sky", (70, 110, 50)),
    ],
)
def test_a_picture_without_the_thing_gives_none(thing, color, noise):
    r = fcmseg.segment(plain(color, noise), find=thing)
    assert r.shares[1] < 0.001 and np.isfinite(r.centers).all()


@pytest.mark.parametrize("thing, color", [("green", (70, 130, 50)), ("sky", (140, 180, 235))])
def test_a_picture_of_nothing_else_gives_all(thing, color):
    assert fcmseg.segment(plain(color), find=thing).shares[1] > 0.999


def test_a_shadow_on_blank_paper_is_no_ink_and_a_bold_letter_is_not_hollow():
    assert not fcmseg.segment(page(text="")[0], find="ink").binary().any()
    sheet = plain((230, 230, 230))
    sheet[40:200, 100:160] = 20
    assert fcmseg.segment(sheet, find="ink").binary()[42:198, 102:158].all()


def test_the_samples():
    candle = photo("candle.png", 1)
    flame = fcmseg.segment(candle, find="flame").binary()
    white = candle.min(axis=-1) > 230
    assert flame[white].mean() > 0.95 and flame.sum() < 2.5 * white.sum()
    sky, grass = (fcmseg.segment(photo(step=2), find=thing).binary() for thing in ("sky", "green"))
    assert sky[:10, :400].all() and not sky[120:].any()
    assert grass[260:].mean() > 0.97 and not grass[:90].any()


@pytest.mark.parametrize("thing", THINGS)
def test_types_stacks_masks_and_threads_change_nothing(thing):
    picture = SCENES[thing]()[0]
    labels = fcmseg.segment(picture, find=thing).labels
    stray = picture / 255
    stray[5, 5], stray[5, 6] = 2, 0
    for same in (picture / 255, stray, *(picture * np.uint16(n) for n in (4, 16, 257))):
        assert (fcmseg.segment(same, find=thing).labels == labels).mean() > 0.998
    stack = fcmseg.segment(np.stack([plain((9, 9, 9)), picture]), find=thing, n_threads=1)
    np.testing.assert_array_equal(stack.labels[1], labels)
    assert stack.memberships.shape == (2, *SHAPE, 2)
    holes = np.where((X < 250)[..., None], picture / 255, np.nan)
    masked = fcmseg.segment(holes, find=thing)
    assert (masked.labels[:, 250:] == 255).all() and not masked.memberships[:, 250:].any()
    assert (masked.labels == labels)[:, :250].mean() > 0.99


@pytest.mark.parametrize("thing", THINGS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (5, 7)])
def test_tiny_pictures(thing, shape):
    picture = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    assert fcmseg.segment(picture, find=thing, channel_axis=-1).areas.sum() == np.prod(shape)


def test_a_frames_result_does_not_depend_on_the_others(tmp_path, command):
    frames = [plain((30, 14, 10)), street()[0], photo("burner.png", 1)[:240, :320].copy()]
    for i, frame in enumerate(frames):
        save(tmp_path / "in" / f"{i}.png", frame)
    video = write_video(tmp_path / "in" / "v.mp4", frames)
    status, out, errors = command(
        "segment", tmp_path / "in", "-o", tmp_path / "out", "--find", "flame"
    )
    assert (status, errors) == (0, "") and "flame" in out
    named = {f"{i}.png": frame for i, frame in enumerate(frames)}
    named |= {f"v.mp4.{frame.index:06}": frame.pixels for frame in fcmseg.frames(video)}
    for name, frame in named.items():
        saved = np.array(Image.open(tmp_path / "out" / f"{name}.binary.png"))
        np.testing.assert_array_equal(saved, 255 * fcmseg.segment(frame, find="flame").labels)
    assert {(row["name"], row["flag"]) for row in summary(tmp_path / "out")} == {
        ("rest", ""),
        ("flame", ""),
    }


def test_a_saved_model_follows_the_recipe(tmp_path):
    fcmseg.fit([plain((30, 14, 10)), street()[0]], find="flame").save(tmp_path / "flame.json")
    labels = fcmseg.load(tmp_path / "flame.json").segment(street()[0]).labels
    np.testing.assert_array_equal(labels, fcmseg.segment(street()[0], find="flame").labels)


@pytest.mark.parametrize("name", ["page.png", "page.jpg", "page.tif"])
@pytest.mark.parametrize("binary", [None, "ink"])
def test_ink_is_saved_black_on_white_at_the_scans_resolution(tmp_path, name, binary):
    picture, ink = page()
    scan = save(tmp_path / name, picture[..., 1], dpi=(300, 200))
    fcmseg.segment_folder(scan, tmp_path / "out", find="ink", binary=binary)
    (path,) = (tmp_path / "out").glob("*.binary.*")
    with Image.open(path) as saved:
        assert np.round(np.array(saved.info["dpi"], float)).tolist() == [300, 200]
        values = tifffile.imread(path) if name.endswith("tif") else np.array(saved)
    assert set(np.unique(values)) == {0, 255} and overlap(values == 0, ink) > 0.8


def test_saved_ink_is_scored_as_ink(tmp_path):
    picture, ink = page()
    fcmseg.segment_folder(
        save(tmp_path / "a.png", picture), tmp_path / "out", find="ink", save="binary"
    )
    assert fcmseg.score(tmp_path / "out", save(tmp_path / "truth.png", ink)).iou[1] > 0.8


def test_what_does_not_suit_is_refused():
    picture = street()[0]
    for options in ({"n_clusters": 3}, {"method": "gk"}, {"smooth": 1}, {"flatten": "auto"}):
        with pytest.raises(
            fcmseg.OptionError, match=f"{next(iter(options))} does not apply to find"
        ):
            fcmseg.segment(picture, find="flame", **options)
    with pytest.raises(fcmseg.OptionError, match="flame, green, sky, ink"):
        fcmseg.segment(picture, find="smoke")
    with pytest.raises(fcmseg.InputError, match="needs a picture in colour"):
        fcmseg.segment(picture[..., 0], find="green")


@pytest.mark.parametrize("shape", [(30, 40), (9, 10, 11), (1, 9), (2, 2)])
@pytest.mark.parametrize("share", [0.3, 0.55, 0.8])
def test_holes_are_those_of_scipy(shape, share):
    mask = np.random.default_rng(0).random(shape) < share
    expected = ndimage.binary_fill_holes(mask) & ~mask
    np.testing.assert_array_equal(regions.holes_in(mask, len(shape) == 3), expected)
