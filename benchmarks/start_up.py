"""Time the wait for the compiler: python benchmarks/start_up.py"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import FCMSEG, SAMPLES, against, command, once, read, run_parts, table

import fcmseg


def uses() -> dict[str, Callable[[], Any]]:
    photo = read(SAMPLES / "hillside.jpg")
    plain = fcmseg.segment(photo, 4)
    rows = np.random.default_rng(0).normal(size=(1000, 5))

    def using(image: Any = photo, **options: Any) -> Callable[[], Any]:
        return lambda: fcmseg.segment(image, **{"n_clusters": 4, **options})

    return {
        "Lab": using(color_space="lab"),
        "`m=1.5`": using(m=1.5),
        **{f"`{name}`": using(method=name) for name in ("hcm", "pcm", "lee", "pfcm", "gk")},
        '`"auto"`': using(n_clusters="auto"),
        "`mask`": using(mask=photo[..., 0] > 90),
        "grey": using(photo[..., 1]),
        "uint16": using(photo * np.uint16(257)),
        "float32": using(photo / np.float32(255)),
        "6 bands": using(np.dstack([photo, photo[::-1]]), channel_axis=-1),
        "`smooth`": using(smooth="auto"),
        "`superpixels`": using(superpixels=True),
        "`min_size`": using(min_size=20),
        "`memberships`, `overlay`": lambda: (plain.memberships, plain.overlay()),
        "`fit`": lambda: fcmseg.fit([photo, photo[::2]], 4),
        "`cluster`": lambda: fcmseg.cluster(rows, 3),
        "`teach`": lambda: fcmseg.teach(photo, plain.labels),
    }


def time_uses(names: list[str]) -> None:
    """Runs in a process of its own, and prints each use's seconds."""
    warnings.simplefilter("ignore")
    calls = uses()
    print(json.dumps({name: once(calls[name])[0] for name in names or calls}))


def in_new_process(cache: Path, *names: str) -> dict[str, float]:
    """Time uses on a copy of a cache."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(cache, folder, dirs_exist_ok=True)
        program = f"from start_up import time_uses; time_uses({list(names)!r})"
        done = subprocess.run(
            [sys.executable, "-c", program], cwd=Path(__file__).parent, check=True,
            env={**os.environ, "NUMBA_CACHE_DIR": folder}, capture_output=True,
        )  # fmt: skip
    return json.loads(done.stdout)


def start_up(data: Path | None) -> str:
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache")
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        words = *FCMSEG, "segment", SAMPLES / "hillside.jpg", "-o"
        first, *later = (
            command(*words, Path(folder, str(run)), env=environment)[0] for run in range(6)
        )
        in_turn = in_new_process(cache)
        alone = {name: in_new_process(cache, name)[name] for name in in_turn}

    def slowest(times: dict[str, float]) -> str:
        name = max(times, key=times.__getitem__)
        return f"{against(name, times[name], 2.5, '{:.2f} s', False)}, {name}"

    rows = [
        (
            "`fcmseg segment` on a sample, the very first time",
            against("first run", first, 5, "{:.1f} s", False),
        ),
        ("the same, later", against("later runs", float(np.median(later)), 1.5, "{:.2f} s", False)),
        ("`fcmseg --help`", f"{command(*FCMSEG, '--help', env=environment)[0]:.2f} s"),
        (
            f"then the first uses of {len(in_turn)} options, types and calls, in turn",
            against("first uses", sum(in_turn.values()), 15, "{:.1f} s", False),
        ),
        ("the slowest of those", slowest(in_turn)),
        ("the slowest, if it comes straight after the first command", slowest(alone)),
    ]
    return table(("", "time (target)"), rows)


if __name__ == "__main__":
    run_parts(__doc__, {"start-up": start_up})
