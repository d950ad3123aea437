import os
import signal

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from dask.distributed import Client, LocalCluster
from helpers import outputs, photo, save, scene, summary, truth, write_video

import fcmseg
from fcmseg.io import stored_image
from fcmseg.io.formats import tiff


@pytest.mark.parametrize("chunks", [(50, 70, 3), (171, 31, 1), -1])
@pytest.mark.parametrize(
    ("scale", "options"),
    [
        (np.uint8(1), {}),
        (np.float32(1), {"color_space": "lab"}),
        (np.uint16(257), {"roi": (9, 0, 120, 200)}),
    ],
)
def test_chunks_give_the_result_in_memory(chunks, scale, options):
    image = photo() * scale
    expected, result = (
        fcmseg.segment(image, 4, **options),
        fcmseg.segment(da.from_array(image, chunks), 4, **options),
    )
    np.testing.assert_allclose(result.centers, expected.centers, atol=0.002 * scale)
    assert isinstance(result.labels, da.Array) and isinstance(result.memberships, da.Array)
    assert (result.labels.compute() != expected.labels).sum() <= 2
    np.testing.assert_allclose(result.memberships.compute(), expected.memberships, atol=1e-3)
    np.testing.assert_allclose(result.areas, expected.areas, atol=2)
    np.testing.assert_allclose(
        fcmseg.fit(da.from_array(image, chunks), 4, **options).centers, result.centers
    )


def test_a_model_is_lazy_and_leaves_out_what_it_should():
    image = np.dstack([scene(), np.full((48, 64), 255)]).astype(np.float32)
    image[:20, :20, 3], image[30:, 30:, 0], reads = 0, np.nan, []
    model = fcmseg.fit([scene()], 3)
    expected, result = model.segment(image), model.segment(da.from_array(image, (10, 10, 4)))
    for view in ("colored", "binary", "overlay"):
        np.testing.assert_array_equal(getattr(result, view)().compute(), getattr(expected, view)())
    assert result.misfit == pytest.approx(expected.misfit)
    counted = da.from_array(scene(), (24, 32, 3)).map_blocks(
        lambda b: reads.append(1) or b, meta=scene()[:0]
    )
    labels = model.segment(counted).labels
    assert not reads
    np.testing.assert_array_equal(labels.compute(), truth())


@pytest.mark.parametrize(("shape", "chunks"), [((90, 120), (7, 41)), ((20, 30, 40), (6, 30, 13))])
@pytest.mark.parametrize("smooth", ["auto", 2])
def test_smooth_has_no_seams(shape, chunks, smooth):
    image = scene(0, 40, np.broadcast_to(truth(*shape[-2:]), shape), [40, 120, 200])
    expected = fcmseg.segment(image, 3, smooth=smooth)
    result = expected.model.segment(da.from_array(image, chunks))
    np.testing.assert_array_equal(result.labels.compute(), expected.labels)
    np.testing.assert_allclose(result.memberships.compute(), expected.memberships, atol=1e-4)
    np.testing.assert_array_equal(result.areas, expected.areas)
    np.testing.assert_allclose(
        fcmseg.segment(da.from_array(image, chunks), 3, smooth=smooth).centers,
        expected.centers,
        atol=0.01,
    )


@pytest.mark.parametrize("options", [{"superpixels": True}, {"min_size": 9}])
def test_what_cannot_work_by_chunks_says_so(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} cannot work by chunks"):
        fcmseg.segment(da.from_array(scene()), 3, **options)


@pytest.mark.parametrize(
    "layout",
    [
        {"tile": (32, 48)},
        {"rowsperstrip": 9, "compression": "zlib"},
        {"tile": (64, 64), "planarconfig": "separate"},
    ],
)
def test_the_command_line_streams_a_tiff(tmp_path, monkeypatch, command, layout):
    monkeypatch.setattr(tiff, "LARGE_FROM", 1000)
    monkeypatch.setattr(stored_image, "BLOCK_PIXELS", 8000)
    image = np.dstack([photo(), (photo()[..., 0] > 90) * np.uint8(255)])
    stored = np.moveaxis(image, -1, 0) if "planarconfig" in layout else image
    tifffile.imwrite(
        tmp_path / "a.tif",
        stored,
        photometric="rgb",
        extrasamples=["unassalpha"],
        resolution=(20, 20),
        resolutionunit=3,
        **layout,
    )
    assert command("segment", tmp_path / "a.tif", "-o", tmp_path / "out", "--binary", "0")[0] == 0
    expected = fcmseg.segment(image, 3).labels
    with tifffile.TiffFile(tmp_path / "out" / "a.tif.labels.tif") as file:
        assert file.pages[0].is_tiled and file.pages[0].resolution == (20, 20)
        assert (file.asarray() != expected).sum() <= 2
    assert (
        tifffile.imread(tmp_path / "out" / "a.tif.binary.tif") != 255 * (expected == 0)
    ).sum() <= 2


def test_the_command_line_streams_zarr(tmp_path, command):
    zarr.create_array(tmp_path / "a.zarr", data=scene(), chunks=(20, 20, 3))
    for count, skipped in ((2, False), (3, False), (3, True)):
        status, out, _ = command(
            "segment", tmp_path / "a.zarr", "-o", tmp_path / "out", "-c", count
        )
        assert status == 0 and ("earlier run" in out) == skipped
    np.testing.assert_array_equal(zarr.open(tmp_path / "out" / "a.zarr.labels.zarr")[:], truth())
    assert [int(row["pixels"]) for row in summary(tmp_path / "out")] == np.bincount(
        truth().ravel()
    ).tolist()


@pytest.fixture(scope="module")
def client():
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**settings) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def test_a_killed_worker_does_not_change_an_array(client, tmp_path):
    def dying_once(block, block_id=None):
        if block_id == (1, 1, 0) and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    array = da.from_array(photo(), (60, 60, 3))
    expected = fcmseg.segment(array, 4)
    labels = expected.labels.compute()
    with client.as_current():
        result = fcmseg.segment(array.map_blocks(dying_once, meta=photo()[:0]), 4)
        np.testing.assert_array_equal(result.labels.compute(), labels)
    assert (tmp_path / "died").exists()
    np.testing.assert_array_equal(result.centers, expected.centers)


def test_a_killed_worker_does_not_change_a_batch(client, frames, tmp_path, command):
    save(frames / "large.png", photo(step=1))
    write_video(frames / "clip.mp4", [scene(seed) for seed in range(3)])
    (frames / "bad.jpg").write_text("not an image")
    client.wait_for_workers(2)
    killed = []

    def progress(stage, done, total):
        if done == 3:
            client.wait_for_workers(2)
            killed.append(min(client.run(os.getpid).values()))
            os.kill(killed[-1], signal.SIGKILL)

    fcmseg.segment_folder(frames, tmp_path / "local")
    fcmseg.segment_folder(frames, tmp_path / "remote", client=client, progress=progress)
    assert len(killed) == 2 and outputs(tmp_path / "remote") == outputs(tmp_path / "local")
    (tmp_path / "remote" / "f3.png.labels.png").unlink()
    status, out, _ = command(
        "segment", frames, "-o", tmp_path / "remote", "--scheduler", client.scheduler.address
    )
    assert status == 1 and "16 segmented (15 by an earlier run), 1 failed" in out
    assert outputs(tmp_path / "remote") == outputs(tmp_path / "local")


def test_a_large_tiff_loses_no_page(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff, "LARGE_FROM", 1000)
    folder, out = tmp_path / "in", tmp_path / "out"
    folder.mkdir()
    for name, second in ("frames.tif", photo()[::-1]), ("unlike.tif", photo()[1:]):
        for page in photo(), second:
            tifffile.imwrite(folder / name, page, photometric="rgb", tile=(32, 32), append=True)
    batch = fcmseg.segment_folder(folder, out, 3)
    assert tifffile.imread(out / "frames.tif.labels.tif").shape == (2, *photo().shape[:2])
    assert len(batch.failures) == 1 and "separate images" in str(batch.failures)
