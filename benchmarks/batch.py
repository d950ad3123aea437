"""Time whole commands on folders and on huge images: python benchmarks/batch.py [DATA]"""

import functools
import multiprocessing
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import imageio.v3 as iio
import numpy as np
import tifffile
from common import (
    FCMSEG,
    Array,
    against,
    command,
    duration,
    once,
    photo_files,
    read,
    resized,
    run_parts,
    table,
)
from peers import faiss_kmeans, installed
from PIL import Image

import fcmseg

FRAMES = 1000
TABLE_BYTES = 500_000_000
DECODING = """
import sys, av
container = av.open(sys.argv[1])
container.streams.video[0].thread_type = "AUTO"
for frame in container.decode(video=0):
    frame.to_ndarray(format="rgb24")
"""


def make_frames(
    folder: Path, data: Path | None, count: int, height: int = 1080, width: int = 1920
) -> Path:
    """Copies of the real frames and photos that there are."""
    folder.mkdir()
    sources = (sorted((data / "fire").glob("*/*.jpg")) if data else []) + photo_files(data)
    for number in range(count):
        if number < len(sources):
            Image.fromarray(resized(sources[number], height, width)).save(
                folder / f"{number}.jpg", quality=90
            )
        else:
            shutil.copyfile(folder / f"{number % len(sources)}.jpg", folder / f"{number}.jpg")
    return folder


def run(source: Path, *flags: object) -> tuple[float, float]:
    out = source.with_name("out")
    shutil.rmtree(out, ignore_errors=True)
    count = () if "--model" in flags else ("-c", 4)
    return command(*FCMSEG, "segment", source, "-o", out, *count, *flags)


def by_hand(path: Path, out: Path) -> None:
    """What a batch saves by default, at its level of compression."""
    import faiss

    faiss.omp_set_num_threads(1)
    image = iio.imread(path)
    labels, centers = faiss_kmeans(image, 4)
    mask = Image.fromarray(labels.reshape(image.shape[:2]).astype(np.uint8))
    for kind, palette in (("labels", np.eye(4, 3) * 255), ("color", centers)):
        mask.putpalette(palette.astype(np.uint8).tobytes())
        mask.save(out / f"{path.name}.{kind}.png", compress_level=1)


def plain_loop(folder: Path, out: Path) -> None:
    out.mkdir()
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(functools.partial(by_hand, out=out), folder.iterdir(), chunksize=8))


def make_video(path: Path, frames: Path, count: int) -> Path:
    import av

    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 25, {"preset": "veryfast"}, width=1920, height=1080)
        for number in range(count):
            # Each picture is held for a while, as a camera's are alike.
            picture = np.roll(read(frames / f"{number // 10}.jpg"), number % 10, axis=1)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        file.mux(stream.encode())
    return path


def video(data: Path | None) -> str:
    with tempfile.TemporaryDirectory() as name:
        count = FRAMES // 2
        frames = make_frames(Path(name, "frames"), data, count // 10)
        path = make_video(Path(name, "v.mp4"), frames, count)
        alone = command(sys.executable, "-c", DECODING, path)[0]
        rows = [("decoding to RGB alone, by PyAV", duration(alone), "")]
        for title, flags in (("`--each`", ["--each"]), ("shared classes", [])):
            seconds = min(run(path, *flags)[0] for _ in range(2))
            rows.append((title, duration(seconds), f"{seconds / alone:.1f}x the time"))
    return table((f"{count} frames of H.264", "time", "against decoding"), rows)


def folders(data: Path | None) -> str:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        few = make_frames(root / "few", data, FRAMES // 5)
        for flags in (("--each",), ()):  # to compile
            run(few, *flags)
        model = shutil.copy(root / "out" / "model.json", root)
        frames, rows = make_frames(root / "frames", data, FRAMES), []
        loop = once(lambda: plain_loop(frames, root / "loop"))[0] if installed("faiss") else np.nan
        rows.append(
            (f"{FRAMES:,} frames: imageio, faiss and Pillow, on both cores", duration(loop), "", "")
        )
        for title, more in (
            ("shared classes", ()),
            ("`--each`", ("--each",)),
            ("`--model`", ("--model", model)),
        ):
            seconds, memory = run(frames, *more)
            rows.append(
                (
                    f"{FRAMES:,} frames, {title}",
                    duration(seconds),
                    f"{memory:.0f} MB",
                    f"{loop / seconds:.1f}x as fast",
                )
            )
        (short, small), (long, large) = run(few), run(make_frames(root / "many", data, 2 * FRAMES))
        rows.append((f"{FRAMES // 5} frames", duration(short), f"{small:.0f} MB", ""))
        rows.append(
            (
                f"{2 * FRAMES:,} frames",
                duration(long),
                f"{large:.0f} MB",
                against("flat", large / small, 1.15, "{:.2f}x the memory", False),
            )
        )
        (short, small), (long, large) = (
            run(make_frames(root / str(n), data, n, 64, 64)) for n in (2000, 20_000)
        )
        rows.append(("2,000 files of 64x64", duration(short), f"{small:.0f} MB", ""))
        rows.append(
            (
                "20,000 files of 64x64",
                duration(long),
                f"{large:.0f} MB",
                against("linear", long / short, 10.5, "{:.1f}x the time", False),
            )
        )
    return table(("", "time", "peak memory", "ratio (target)"), rows)


def mosaic(photo: Array, side: int, tile: int = 512) -> Iterator[Array]:
    rng = np.random.default_rng(0)
    for _ in range((side // tile) ** 2):
        top, left = rng.integers(0, np.subtract(photo.shape[:2], tile))
        yield photo[top : top + tile, left : left + tile]


def huge(data: Path | None) -> str:
    import zarr

    photo, rows = read(photo_files(data)[0]), []
    for suffix in ("tif", "zarr"):
        with tempfile.TemporaryDirectory() as name:
            found = []
            for side in (8704, 14_336, 45_056):  # the first only compiles
                path, shape = Path(name, f"{side}.{suffix}"), (side, side, 3)
                if suffix == "tif":
                    tifffile.imwrite(
                        path,
                        mosaic(photo, side),
                        shape=shape,
                        dtype=np.uint8,
                        tile=(512, 512),
                        bigtiff=True,
                    )
                else:
                    array, tiles = (
                        zarr.create_array(
                            path,
                            shape=shape,
                            chunks=(1024, 1024, 3),
                            dtype=np.uint8,
                            compressors=None,
                        ),
                        mosaic(photo, side),
                    )
                    for top in range(0, side, 512):
                        array[top : top + 512] = np.hstack(
                            [next(tiles) for _ in range(side // 512)]
                        )
                found.append(run(path))
        (short, small), (long, large) = found[1:]
        rows.append((f"0.2 gigapixels, .{suffix}", duration(short), f"{small:.0f} MB", ""))
        memory = against("memory", large, 1500, "{:.0f} MB", False)
        rows.append(
            (
                f"2 gigapixels, .{suffix}",
                duration(long),
                memory,
                against("linear", long / short, 12, "{:.1f}x the time", False),
            )
        )
    return table(("from disk to disk", "time", "peak memory (target)", "ratio (target)"), rows)


def long_tables(data: Path | None) -> str:
    rng, rows = np.random.default_rng(0), []
    for title, named, columns in (("a name and 8 numbers", True, 8), ("3 numbers", False, 3)):
        values = rng.normal(size=(50_000, columns)) + 4 * rng.integers(3, size=(50_000, 1))
        lines = [
            ",".join([f"row {i}"] * named + [f"{x:.3f}" for x in row])
            for i, row in enumerate(values)
        ]
        part = "\n".join([*lines, ""]).encode()
        with tempfile.TemporaryDirectory() as name:
            (path := Path(name, "a.csv")).write_bytes(part * (TABLE_BYTES // len(part)))
            seconds, memory = command(*FCMSEG, "cluster", path, "-o", Path(name, "out.csv"))
            ratio = against(
                title, memory * 2**20 / path.stat().st_size, 5, "{:.1f}x the file", False
            )
        rows.append((title, duration(seconds), f"{memory:.0f} MB, {ratio}"))
    return table(("500 MB of rows with", "time", "peak memory (target)"), rows)


def photo_block(path: Path, block_id: Any = None) -> Array:
    return np.roll(cached_photo(path), 7 * sum(block_id), axis=0)


@functools.cache
def cached_photo(path: Path) -> Array:
    return resized(path, 3000, 3000)


def cluster(data: Path | None) -> str:
    import dask.array as da
    from dask.distributed import Client, LocalCluster

    array = da.map_blocks(
        photo_block,
        photo_files(data)[0],
        chunks=((3000,) * 8, (3000,) * 8, (3,)),
        meta=np.empty((0, 0, 0), np.uint8),
    )
    times = []
    with tempfile.TemporaryDirectory() as name:
        frames = make_frames(Path(name, "frames"), data, FRAMES // 2)
        array.to_zarr(Path(name, "a.zarr"))
        stored = da.from_zarr(Path(name, "a.zarr"))
        for count in (1, 2):
            settings = {
                "n_workers": count,
                "threads_per_worker": 1,
                "host": "127.0.0.1",
                "dashboard_address": None,
            }
            with LocalCluster(**settings) as workers, Client(workers) as client:

                def whole(image: Any) -> Any:
                    return fcmseg.segment(image, 4).labels.max().compute()

                def folder(out: str, client: Any = client) -> Any:
                    return fcmseg.segment_folder(
                        frames, Path(name, out), 4, each=True, save="labels", client=client
                    )

                whole(array), whole(stored[:3000]), folder(f"warm{count}")
                row = []
                for call in (
                    functools.partial(whole, stored),
                    functools.partial(whole, array),
                    functools.partial(folder, f"out{count}"),
                ):
                    cpu = time.process_time()
                    row.append((once(call)[0], time.process_time() - cpu))
                times.append(row)
    titles = (
        "a Zarr array of 576 megapixels in 64 chunks",
        "the same, made in memory by each task",
        f"{FRAMES // 2} frames of 1080p, `--each`",
    )
    rows = [
        (
            title,
            duration(one),
            duration(two),
            against(title, one / two, 1.6, "{:.2f}x"),
            duration(cpu),
        )
        for title, (one, _), (two, cpu) in zip(titles, *times, strict=True)
    ]
    return table(("", "one worker", "two", "ratio (target)", "CPU of client and scheduler"), rows)


if __name__ == "__main__":
    parts = {
        "folders": folders,
        "video": video,
        "huge": huge,
        "long-tables": long_tables,
        "cluster": cluster,
    }
    run_parts(__doc__, parts)
