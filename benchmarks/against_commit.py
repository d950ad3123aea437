"""Time this checkout beside an earlier commit: python benchmarks/against_commit.py COMMIT [DATA]

The two take turns, so that a busy machine slows both. Each runs in a process of its own.
"""

import argparse
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

SIZES = (0.26, 2, 12)
TURNS = 3
FRAMES = 400
# name: the options of `segment`, and how many times as fast as 06b6c02 it is to be, by megapixels
CASES: dict[str, tuple[dict[str, Any], dict[float, float]]] = {
    "defaults": ({}, {0.26: 1.2, 2: 1.5, 12: 1.5}),
    "hcm": ({"method": "hcm"}, {0.26: 2, 2: 2}),
    "16 classes": ({"n_clusters": 16}, {0.26: 2, 2: 2}),
    "64 classes": ({"n_clusters": 64}, {0.26: 2, 2: 2}),
    "mask": ({}, {0.26: 2, 2: 2}),
    "six bands": ({"channel_axis": -1}, {0.26: 2, 2: 2}),
    "eta": ({"method": "pcm", "eta": "update"}, {0.26: 2, 2: 2}),
    "min_size": ({"min_size": 20}, {0.26: 4, 2: 4}),
    "regions": ({}, {0.26: 4, 2: 4}),
}


def call_for(case: str, path: str) -> Callable[[], Any]:
    import fcmseg

    image, options = np.load(path), {"n_clusters": 4, **CASES[case][0]}
    if case == "mask":
        options["mask"] = image[..., 0] >= np.median(image[..., 0])
    image = np.dstack([image, image[::-1]]) if case == "six bands" else image
    call = functools.partial(fcmseg.segment, image, **options)
    return call().regions if case == "regions" else call


def serve() -> None:
    """For each case and image on the input, print the median time and the objective."""
    warnings.simplefilter("ignore")
    prepared = functools.lru_cache(1)(call_for)
    for line in sys.stdin:
        call, times = prepared(*json.loads(line)), list[float]()
        result = call()
        while sum(times) < 0.1:
            began = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - began)
        print(json.dumps([np.median(times), getattr(result, "objective", 1)]), flush=True)


def ask(worker: Any, *request: str) -> list[float]:
    print(json.dumps(request), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def calls(environments: list[Any], folder: Path, files: list[Path], cases: list[str]) -> str:
    from common import against, duration, sized, table

    line, pipe = [sys.executable, __file__, "--serve"], subprocess.PIPE
    workers = [
        subprocess.Popen(line, stdin=pipe, stdout=pipe, text=True, env=e) for e in environments
    ]
    rows = []
    for size in SIZES:
        paths = [str(folder / f"{size}-{i}.npy") for i in range(len(files))]
        for path, file in zip(paths, files, strict=True):
            np.save(path, sized(file, size))
        for case in (case for case in cases if size in CASES[case][1]):
            runs = [[[ask(w, case, path) for w in workers] for _ in range(TURNS)] for path in paths]
            (old, old_objective), (new, objective) = np.median(runs, axis=1).transpose(1, 2, 0)
            ratios = old / new
            rows.append(
                (
                    f"{case}, {size} MP",
                    *map(duration, np.median([old, new], axis=1)),
                    against(case, float(np.median(ratios)), CASES[case][1][size], "{:.2f}x"),
                    f"{ratios.min():.2f}x",
                    f"{(objective / old_objective).max():.4f}",
                )
            )
    for worker in workers:
        worker.communicate()
    return table(("", "then", "now", "median (target)", "least", "objective, at worst"), rows)


def folders(environments: list[Any], folder: Path, data: Path | None) -> str:
    from batch import make_frames
    from common import FCMSEG, against, command, duration, table

    frames, rows = make_frames(folder / "frames", data, FRAMES), []
    for title, flags, target in (("`--each`", ["--each"], 1.3), ("shared classes", [], 1.2)):
        times = []
        for environment in environments * (TURNS + 1):  # the first turn compiles
            shutil.rmtree(folder / "out", ignore_errors=True)
            words = *FCMSEG, "segment", frames, "-o", folder / "out", "-c", 4, *flags
            times.append(command(*words, env=environment, cwd=folder)[0])
        old, new = np.median(np.reshape(times[2:], (-1, 2)), axis=0)
        rows.append(
            (title, duration(old), duration(new), against(title, old / new, target, "{:.2f}x"))
        )
    return table((f"{FRAMES} frames of 1080p", "then", "now", "ratio (target)"), rows)


def main() -> None:
    from common import ROOT, missed, photo_files, publish

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("data", type=Path, nargs="?", metavar="DATA")
    parser.add_argument("--photos", type=Path, nargs="+", help="in place of those of DATA")
    parser.add_argument("--only", nargs="+", default=[*CASES, "folders"])
    parser.add_argument("--write", action="store_true", help="put the tables into docs/")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        archive = subprocess.check_output(["git", "archive", options.commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", name], input=archive, check=True)
        environments = [os.environ | {"PYTHONPATH": str(path)} for path in (name, ROOT)]
        files, folder = options.photos or photo_files(options.data), Path(name, "work")
        folder.mkdir()
        if cases := [case for case in CASES if case in options.only]:
            publish("against-calls", calls(environments, folder, files, cases), options.write)
        if "folders" in options.only:
            publish("against-folders", folders(environments, folder, options.data), options.write)
    sys.exit("Missed: " + "; ".join(missed) if missed else 0)


if __name__ == "__main__":
    serve() if "--serve" in sys.argv else main()
