"""Draw the pictures of the docs, but for the chart of speed: python docs/pictures/draw.py"""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image, ImageDraw

import fcmseg
from fcmseg import plots, relation

HERE = Path(__file__).parent
SAMPLES = HERE.parent.parent / "sample_images"


def read(name: str) -> Any:
    return np.array(Image.open(SAMPLES / name).convert("RGB"))


def grid(name: str, rows: list[list[Any]], width: int) -> None:
    size, gap = (width, width * 2 // 3), 6
    sheet = Image.new(
        "RGB", (len(rows[0]) * (size[0] + gap) - gap, len(rows) * (size[1] + gap) - gap), "white"
    )
    for y, row in enumerate(rows):
        for x, picture in enumerate(row):
            small = Image.fromarray(picture).resize(size, Image.Resampling.LANCZOS)
            sheet.paste(small, (x * (size[0] + gap), y * (size[1] + gap)))
    sheet.save(HERE / name, quality=88, subsampling=0)


def page() -> Any:
    sheet, (y, x) = Image.new("L", (600, 400)), np.indices((400, 600))
    text = (
        "A pixel may belong\nto several classes,\nto each by a degree.\nThe degrees add\nup to one."
    )
    ImageDraw.Draw(sheet).text((50, 40), text, 255, font_size=52, spacing=14)
    shadow = 0.62 / (1 + np.exp((400 - x - 0.4 * y) / 45))
    stain = 0.3 * np.exp(-((np.hypot(y - 130, x - 150) / 75) ** 4))
    light = (1 - shadow) * (1 - stain) * (1 - 0.65 * np.array(sheet) / 255)
    return (light[..., None] * (245, 235, 210)).astype(np.uint8)


def main() -> None:
    flame, hill, rocks = read("burner.png"), read("hillside.jpg"), read("mountains.jpg")
    by_day = fcmseg.segment(hill, 4, color_space="lab")
    Image.fromarray(paper := page()).save(SAMPLES / "page.png", dpi=(150, 150), optimize=True)
    zones = fcmseg.segment(flame, 3, mask=fcmseg.segment(flame, find="flame").binary())
    sky, grass = (fcmseg.segment(hill, find=thing).binary() for thing in ("sky", "green"))
    land = np.array([(40, 40, 40), (130, 180, 245), (80, 165, 60)], np.uint8)[
        np.where(sky, 1, 2 * grass)
    ]
    ink = ~fcmseg.segment(paper, find="ink").binary() * np.uint8(255)
    grid("before-after.jpg", [[flame, hill, paper], [zones.colored(), land, ink]], 330)

    noisy = np.clip(flame + np.random.default_rng(0).normal(0, 70, flame.shape), 0, 255).astype(
        np.uint8
    )
    strokes, dusk = Image.new("L", hill.shape[1::-1], 255), (hill * 0.72).astype(np.uint8)
    lines = (
        [(40, 470), (500, 620), (980, 540)],
        [(30, 220), (250, 340), (620, 420), (980, 400), (770, 340)],
        [(200, 160), (560, 130), (640, 260), (900, 190)],
        [(30, 40), (400, 40), (980, 20)],
    )
    for number, line in enumerate(lines):
        ImageDraw.Draw(strokes).line(line, number, 8)
    rows = [
        (noisy, fcmseg.segment(noisy, 4), fcmseg.segment(noisy, 4, smooth="auto")),
        (rocks, fcmseg.segment(rocks, 5), fcmseg.segment(rocks, 5, superpixels=True)),
        (dusk, by_day.model.segment(dusk), fcmseg.teach(hill, strokes).segment(dusk)),
    ]
    grid(
        "masks.jpg",
        [[image, *(result.colored() for result in results)] for image, *results in rows],
        380,
    )

    plots.sheet(hill, 4).savefig(HERE / "sheet.jpg", dpi=90)
    rng = np.random.default_rng(0)
    X = np.concatenate([rng.normal(center, 1, (100, 2)) for center in [(0, 0), (6, 1), (3, 6)]])
    figure, axes = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
    result, E = fcmseg.cluster(X, "auto"), relation.similarity(X[::25], "euclidean")
    plots.points(X, result, ax=axes[0])
    plots.validity(result, axes[1])
    plots.dendrogram(E, level=relation.best_level(E, X[::25]), ax=axes[2])
    figure.savefig(HERE / "tables.png", dpi=90)


if __name__ == "__main__":
    main()
