import io
import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

import browsers
import numpy as np
import pytest
from helpers import COLORS, FIXTURES, flame, photo, save, scene, summary, truth
from PIL import Image

import fcmseg

NAMES = [
    "=1+2.png",
    "<script>window.ran=1<.png",
    "\"><img src=x onerror='window.ran=1'>.png",
    "a,b 'c'.png",
    "火焰 #1%20?.png",
    "[red]\x1b[31m.png",
]
CLASSES = ["=cmd()", "</svg><script>window.ran=1</script>", "核心"]


@pytest.fixture
def hostile(tmp_path, command):
    for name in NAMES:
        save(tmp_path / "in" / name, flame(12))
    (tmp_path / "in" / "@<b>[bold]\x1b]0;x\x07.png").write_text("text")
    (tmp_path / "in" / os.fsdecode(b"caf\xe9.png")).write_bytes(
        (tmp_path / "in" / NAMES[0]).read_bytes()
    )
    arguments = "segment", tmp_path / "in", "-o", tmp_path / "out", "--names", ",".join(CLASSES)
    command(*arguments)
    save(tmp_path / "in" / "odd.png", photo())
    return command(*arguments)


def test_names_stay_text_in_the_table_and_the_terminal(hostile, tmp_path):
    status, out, errors = hostile
    assert status == 1 and "@<b>[bold]\\x1b]0;x\\x07.png" in errors and "\x1b" not in out + errors
    assert all(name in out for name in CLASSES)
    rows = summary(tmp_path / "out")
    assert {"'=1+2.png", *NAMES[1:]} <= {row["file"] for row in rows}
    assert not any(cell.startswith(("=", "@", "+", "-")) for row in rows for cell in row.values())


@pytest.fixture(scope="module", params=browsers.BROWSERS)
def browser(request):
    with browsers.started(request.param) as started:
        yield started


@pytest.fixture(params=[1300, 375], ids=["desktop", "phone"])
def width(request):
    return request.param


def texts(browser, selector):
    return browser.js(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)")


def pictures_load(browser, selector):
    """The widths of those that are shown."""
    return browser.js(f"""Promise.all([...document.querySelectorAll({selector!r})]
        .filter(e => !e.hidden).map(e => Object.assign(e, {{loading: "eager"}}))
        .map(e => e.decode().then(() => e.naturalWidth, () => 0)))""")


def test_names_stay_text_in_the_page_and_its_links(hostile, tmp_path, browser, width):
    browser.open(tmp_path / "out" / "report.html", width)
    assert all(name in browser.js("document.body.innerText") for name in NAMES[:-1] + CLASSES)
    assert [bool(own) for own in pictures_load(browser, "#images img")] == [True] * 8
    assert browser.js("document.documentElement.scrollWidth") <= width
    browser.click("#images figure")
    linked = set()
    for _ in range(8):
        assert all(pictures_load(browser, "#image, .mask"))
        for url in browser.js("[...document.querySelectorAll('#links a')].map(a => a.href)"):
            linked.add(Path(os.fsdecode(unquote_to_bytes(urlsplit(url).path))))
        browser.click("#next")
    assert len(linked) == 3 * 8 and all(path.is_file() for path in linked)
    assert browser.js("window.ran") is None


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A small flame that is largest in frame 7; frame 3 is dim, and frame 9 far dimmer."""
    folder = tmp_path_factory.mktemp("run")
    for number in range(12):
        labels = np.kron(truth() > 0, np.ones((20, 20), np.uint8))
        labels[: 40 - 3 * abs(number - 7), :100] = 2
        frame = scene(number, 1, labels) * {3: 0.75, 9: 0.4}.get(number, 1)
        save(folder / "in" / f"f{number}.png", frame.astype(np.uint8), compress_level=1)
    model = fcmseg.fit(scene(), 3).named(["wall", "floor", "flame"])
    fcmseg.segment_folder(
        folder / "in", folder / "made", model=model, min_size=9, fps=4, regions="flame"
    )
    # As `cp -r made/* out` does
    shutil.copytree(folder / "made", folder / "out", ignore=shutil.ignore_patterns(".*"))
    return folder / "out" / "report.html"


def test_a_result_opens_large_and_steps_on(run, browser, width):
    browser.open(run, width)
    assert all(pictures_load(browser, ".cards img"))
    browser.click("#images figure")
    assert pictures_load(browser, "#image, #lines") == [1280, 1280]
    shown = "document.querySelector('#image').getBoundingClientRect().width"
    assert 0.75 * width < browser.js(shown) <= width
    # The outline of class 1 is drawn, and its inside keeps the image's colour.
    colors = np.array(Image.open(io.BytesIO(browser.screenshot())).convert("RGB")).astype(int)
    is_line, is_own = (abs(colors - color).max(axis=-1) < 9 for color in ((0, 158, 115), COLORS[1]))
    assert 250 < is_line.sum() < is_own.sum() / 20
    browser.click("#stage")
    assert browser.js(shown) > 3 * width
    browser.press("ArrowRight")
    assert texts(browser, "#title") == ["f1.png at 0.25 s (2 of 12)"]
    browser.choose("#mode", "side by side")
    assert browser.js("document.querySelector('#mask').offsetWidth") > width / 3
    browser.click("#close")
    assert not browser.js("document.querySelector('dialog').open")


def test_each_class_has_a_chart_that_leads_to_its_frames(run, browser, width):
    browser.open(run, width)
    heights = browser.js(
        "[...document.querySelectorAll('.chart polyline')].map(e => e.getBBox().height)"
    )
    assert len(heights) == 6 and min(heights) > 30
    labels = "[...document.querySelectorAll('.chart text')]"
    assert min(browser.js(f"{labels}.map(e => e.getBoundingClientRect().height)")) > 10
    assert {"0 s", "2 s", "0%"} <= set(texts(browser, ".chart text"))
    browser.click(".chart:last-child .link")
    assert texts(browser, "#title")[0].startswith("f7.png")
    browser.click("#close")
    browser.click(".chart:last-child polyline", at=(0.99, 0.5))
    assert texts(browser, "#title")[0].startswith("f11.png")
    assert texts(browser, ".chart output")[-1].endswith("% in f11.png")


def test_misfits_come_worst_first_and_images_can_be_sorted_and_searched(run, browser, width):
    browser.open(run, width)
    assert texts(browser, "h2") == ["Classes", "Misfits", "Images", "This run"]
    assert texts(browser, "#misfits figcaption") == ["f9.png", "f3.png"]
    assert re.match(r"It is 2\d% darker", texts(browser, "#misfits em")[1])
    assert len(texts(browser, "#images figcaption")) == 12
    browser.choose("#sort", "most flame first")
    assert texts(browser, "#images figcaption")[0] == "f7.png"
    browser.click("#search")
    browser.press("F", "1")
    assert texts(browser, "#images figcaption") == ["f10.png", "f11.png", "f1.png"]
    assert {"../in", "min_size", "9", "regions", "flame"} <= set(texts(browser, "#run td"))


def test_a_rerun_shows_its_own_pictures(frames, tmp_path, browser):
    for side in (64, 40):
        save(frames / "f1.png", flame(20)[:, :side])
        fcmseg.segment_folder(frames, tmp_path / "out")
        browser.open(tmp_path / "out" / "report.html", 1300)
        browser.click("#images figure")
        assert pictures_load(browser, "#images figure:first-child img, #lines") == [2 * side, side]


def test_a_stored_batch_shows_its_pictures(tmp_path, browser):
    shutil.copytree(FIXTURES / "batches-1", tmp_path, dirs_exist_ok=True)
    options = {"each": True, "names": ["a", "b", "c"], "binary": "c", "every": 2}
    assert fcmseg.segment_folder(tmp_path / "in", tmp_path / "each", **options).n_skipped > 3
    browser.open(tmp_path / "each" / "report.html", 1300)
    browser.click("#images figure")
    assert all(pictures_load(browser, ".cards img, #image, #lines"))
