"""Score and time `regions`, and time the report: python benchmarks/measuring.py DATA"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from common import FCMSEG, against, command, duration, needed, once, run_parts, table, timed
from PIL import Image
from skimage import draw, measure

import fcmseg
from fcmseg.sample_images.draw_burner import burner

COLUMNS = {
    "area": "area",
    "diameter": "equivalent_diameter_area",
    "perimeter": "perimeter_crofton",
    "major_axis": "axis_major_length",
    "minor_axis": "axis_minor_length",
    "orientation": "orientation",
    "centroid": "centroid",
    "box": "bbox",
    "mean": "intensity_mean",
}


def touching(data: Path | None) -> str:
    nuclei, cells = np.load(needed(data) / "nuclei.npz"), []
    result, truth = fcmseg.segment(nuclei["image"], 2, smooth="auto"), nuclei["objects"]
    for split in (False, True):
        found = result.regions("brightest", split=split)
        both = np.zeros((truth.max() + 1, found.count + 1))
        np.add.at(both, (truth, found.labels), 1)
        unions = both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both
        f1 = 2 * (2 * both > unions)[1:, 1:].sum() / (len(np.unique(truth)) - 1 + found.count)
        cells.append(against("split", f1, 0.76, "{:.3f}") if split else f"{f1:.3f}")
    return table(("", "plain", "`split=True` (target)"), [("F1", *cells)])


def objects() -> list[list[str]]:
    rng, image = np.random.default_rng(0), np.full((3000, 4000, 3), 20, np.uint8)
    for y, x in np.ndindex(100, 100):
        place = 30 * y + 15, 40 * x + 20
        image[draw.ellipse(*place, *rng.uniform(5, 13, 2), rotation=rng.uniform(0, 3))] = 200
    result = fcmseg.segment(image, 2)

    def ours() -> object:
        found = result.regions(1)
        return [found[name] for name in COLUMNS]

    own = timed(ours)
    theirs = once(
        lambda: measure.regionprops_table(
            measure.label(result.labels), image, tuple(COLUMNS.values())
        )
    )[0]
    splitting = timed(lambda: result.regions(1, split=True))
    outlining = timed(lambda: result.regions(1).polygons())
    ratio = against("regions", theirs / own, 3, "{:.0f}x")
    return [
        ["10,000 objects in 12 megapixels", f"{duration(own)}; `regionprops_table` takes {ratio}"],
        ["the same with `split`; with `polygons`", f"{duration(splitting)}; {duration(outlining)}"],
    ]


def frames(folder: Path, count: int, step: int) -> Path:
    folder.mkdir()
    pictures = [
        Image.fromarray(burner(power=0.5 + i / 100, seed=i)[::step, ::step]) for i in range(50)
    ]
    for number in range(count):
        pictures[number % 50].save(folder / f"{number}.jpg")
    return folder


def memory(folder: Path) -> list[str]:
    wishes, peaks = ("-c", 4, "--regions", "all", "--save", "polygons,presence,video"), []
    for run, count in enumerate((100, 100, 1000)):  # the first compiles
        inputs = frames(folder / f"in{run}", count, 1)
        peaks.append(command(*FCMSEG, "segment", inputs, "-o", folder / f"out{run}", *wishes)[1])
    ratio = against("memory", peaks[2] / peaks[1], 1.1, "{:.2f}x", higher=False)
    return [
        "a batch's memory, for 100 frames and 1,000",
        f"{peaks[1]:.0f} and {peaks[2]:.0f} MB, {ratio}",
    ]


def report(folder: Path) -> list[str]:
    from playwright.sync_api import sync_playwright

    fcmseg.segment_folder(frames(folder / "many", 20_000, 10), folder / "report", 4)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def open_it() -> None:
            page.goto((folder / "report" / "report.html").as_uri())
            page.wait_for_function("() => document.querySelector('#images img').naturalWidth")
            page.screenshot()

        return [
            "opening the report of 20,000 images",
            against("report", once(open_it)[0], 3, "{:.2f} s", False),
        ]


def measuring_speed(data: Path | None) -> str:
    with tempfile.TemporaryDirectory() as folder:
        return table(("", "(target)"), [*objects(), memory(Path(folder)), report(Path(folder))])


if __name__ == "__main__":
    run_parts(__doc__, {"touching": touching, "measuring-speed": measuring_speed})
