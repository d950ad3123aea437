import os
import shutil

import pytest
from helpers import flame, photo, save, summary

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


def test_the_page_in_chromium(hostile, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 1300, "height": 2000}
        )
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "out" / "report.html").as_uri())
        page.wait_for_load_state("networkidle")
        text = page.inner_text("body")
        assert all(name in text for name in NAMES[:-1] + CLASSES)
        assert page.evaluate("window.ran") is None and page.locator("script").count() == 0
        assert page.locator("h2").all_inner_texts() == [
            "Failures",
            "Misfits",
            "Shares along the frames",
            "Images",
        ]
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 8
        )
        assert all(url.startswith("file:") for url in requests)
