"""What the benchmarks share: photos, timing, and tables that can be written into the docs."""

import argparse
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fcmseg.api.benchmarking import median_time

Array = NDArray[Any]
ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_images"
FCMSEG = [sys.executable, "-m", "fcmseg"]

missed: list[str] = []


def arguments(description: str | None, parts: Iterable[str] = ()) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="?", metavar="DATA", help="see docs/benchmarks.md")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/")
    if parts := list(parts):
        parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    warnings.simplefilter("ignore")
    return parser.parse_args()


def run_parts(description: str | None, parts: dict[str, Callable[[Path | None], str]]) -> None:
    """Print each part's table, and exit with 1 if a target was missed."""
    options = arguments(description, parts)
    for name in options.only:
        publish(name, parts[name](options.data), options.write)
    if missed:
        sys.exit("Missed: " + "; ".join(missed))


def publish(name: str, text: str, write: bool) -> None:
    print(text, end="\n\n", flush=True)
    for page in (ROOT / "docs").glob("*.md") if write else ():
        block = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
        page.write_text(
            block.sub(lambda m: f"{m[1]}{text}\n{m[2]}", page.read_text("utf-8")), "utf-8"
        )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def against(
    name: str, value: float, target: float, text: str = "{:.1f}x", higher: bool = True
) -> str:
    """Format a figure with its target, and note a miss."""
    met = value >= target if higher else value <= target
    if not met:
        missed.append(name)
    goal = f"{'≥' if higher else '≤'} {target:g}"
    return f"{text.format(value)} ({goal}{'' if met else ', missed'})"


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def timed(call: Callable[[], Any], budget: float = 0.3) -> float:
    """The median time of warm calls. One that takes seconds is not repeated."""
    began = time.perf_counter()
    call()
    first = time.perf_counter() - began
    return first if first > 30 else median_time(call, budget)


def once(call: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    outcome = call()
    return time.perf_counter() - began, outcome


def command(*words: object, **settings: Any) -> tuple[float, float]:
    """Run a command; return its seconds and its peak memory in MB."""
    # A child's peak begins at that of its parent, so a small process stands between.
    watcher = (
        "import resource, subprocess, sys, time; t = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - t, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / "
        "1024)"
    )
    line = [sys.executable, "-c", watcher, *map(str, words)]
    done = subprocess.run(line, check=True, text=True, stdout=subprocess.PIPE, **settings)
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes


def read(path: Path) -> Array:
    with Image.open(path) as image:
        return np.array(image.convert("RGB"))


def masked(folder: Path) -> list[tuple[Array, Array]]:
    """A folder's photos, each with its truth as 0 and 1."""
    return [
        (read(path), (read(path.with_suffix(".truth.png"))[..., 0] > 127).astype(np.uint8))
        for path in sorted(folder.glob("*.jpg"))
    ]


def photo_files(data: Path | None) -> list[Path]:
    found = sorted((data / "photos").glob("*.jpg")) if data else []
    return found + sorted(SAMPLES.glob("*.jpg"))


def resized(path: Path, height: int, width: int) -> Array:
    return np.array(Image.fromarray(read(path)).resize((width, height), Image.Resampling.LANCZOS))


def photos(data: Path | None, megapixels: float) -> list[Array]:
    """The photos at this size. Small ones are enlarged only if there are too few others."""
    files = photo_files(data)
    sizes = {path: np.prod(Image.open(path).size) for path in files}
    large = [path for path in files if sizes[path] >= 0.45e6 * megapixels]
    return [sized(path, megapixels) for path in large or files]


def sized(path: Path, megapixels: float) -> Array:
    height = round((megapixels * 1e6 * 2 / 3) ** 0.5)
    return resized(path, height, height * 3 // 2)


def needed(data: Path | None) -> Path:
    if data is None:
        sys.exit("This part needs DATA: see docs/benchmarks.md")
    return data
