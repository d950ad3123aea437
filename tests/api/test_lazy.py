import os
import signal
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from dask.distributed import Client, LocalCluster, get_task_stream
from helpers import outputs, photo, save, scene, summary, truth, write_video

import fcmseg
from fcmseg.engine.methods import METHODS
from fcmseg.io import large_image, stored_image
from fcmseg.io.formats import large_files
from fcmseg.outputs import OUTPUTS


@pytest.fixture(autouse=True)
def never_loaded(monkeypatch):
    """These images are small, and would otherwise be fitted in memory."""
    monkeypatch.setattr(large_image, "LOADED_BYTES", 0)


def with_holes(image):
    return np.where(
        image[..., :1] > 200, np.nan, image + np.random.default_rng(0).random(image.shape)
    )


PHOTO = photo(step=3)
EVERY_OPTION = {
    **{name: (PHOTO, {"method": name}) for name in METHODS},
    "eta": (PHOTO, {"method": "pcm", "eta": "update"}),
    "m": (PHOTO, {"m": 1.4, "defuzzify": "median"}),
    "auto": (PHOTO, {"n_clusters": "auto"}),
    "genetic": (PHOTO, {"init": "genetic", "n_clusters": 6}),
    "one start": (PHOTO, {"init": "random", "n_init": 1, "random_state": 5, "n_clusters": 6}),
    "textbook": (PHOTO, {"init": [[0, 0, 0], [99, 99, 99]], "tol": 0, "max_iter": 4}),
    "lab": (PHOTO, {"color_space": "lab"}),
    "gray": (PHOTO, {"color_space": "gray"}),
    "mask": (PHOTO, {"mask": PHOTO[..., :1] > 90, "roi": (9, 20, 200, 300)}),
    "smooth in a box": (scene(0, 40, truth(200, 300)), {"smooth": "auto", "roi": (9, 99, 70, 220)}),
    "smooth with holes": (with_holes(PHOTO), {"smooth": 1.5}),
    "flatten": (PHOTO, {"flatten": "auto"}),
    "flatten finely": (with_holes(PHOTO), {"flatten": 80, "smooth": 1, "roi": (9, 20, 200, 300)}),
    "bands": (
        np.dstack([PHOTO, PHOTO[::-1] // 2]),
        {"channel_axis": -1, "init": "random", "n_init": 1, "n_clusters": 5},
    ),
}


@pytest.mark.filterwarnings("ignore::fcmseg.ClusteringWarning")
@pytest.mark.parametrize("name", EVERY_OPTION)
def test_an_array_its_chunks_and_lists_of_either_agree(name):
    image, options = EVERY_OPTION[name]
    chunked, darker = da.from_array(image, (100, 150, -1)), (image * 0.7).astype(image.dtype)
    reading = {key: options[key] for key in options.keys() & {"mask", "roi", "channel_axis"}}
    expected = fcmseg.segment(image, **options).model
    exposure = expected.segment(darker, **reading).exposure
    assert exposure < 0.8
    models = [fcmseg.fit(form, **options) for form in (image, [image], chunked, iter([chunked]))]
    for model in (*models, fcmseg.segment(chunked, **options).model):
        np.testing.assert_allclose(model.centers, expected.centers, rtol=0, atol=0.01)
        assert model.segment(darker, **reading).exposure == exposure
    assert expected.segment(da.from_array(darker, (100, 150, -1)), **reading).exposure == exposure


@pytest.mark.parametrize("options", [{}, {"smooth": "auto"}])
def test_several_chunked_images_fit_as_their_arrays_do(options):
    images = [scene(seed, 40, truth(200, 300)) for seed in range(2)]
    chunked = [da.from_array(image, (70, 90, 3)) for image in images]
    expected, model = fcmseg.fit(images, **options), fcmseg.fit(chunked, **options)
    np.testing.assert_allclose(model.centers, expected.centers, rtol=0, atol=0.01)
    assert model.segment(images[0] // 2).exposure == expected.segment(images[0] // 2).exposure < 0.6


def test_a_small_dask_array_is_read_once_for_its_fit_and_stays_lazy(monkeypatch):
    monkeypatch.undo()
    reads = []
    array = da.from_array(PHOTO, (120, -1, 3))
    result = fcmseg.segment(array.map_blocks(lambda b: reads.append(1) or b, meta=PHOTO[:0]), 8)
    assert len(reads) == array.npartitions and isinstance(result.labels, da.Array)
    np.testing.assert_array_equal(result.centers, fcmseg.segment(PHOTO, 8).centers)
    for options in ({"superpixels": True}, {"min_size": 9}):
        with pytest.raises(ValueError, match="cannot work by chunks"):
            fcmseg.segment(array, **options)


def test_previews_and_validity_by_chunks():
    expected = fcmseg.segment(PHOTO, 3, smooth=1)
    result = expected.model.segment(da.from_array(PHOTO, (50, 70, 3)))
    np.testing.assert_array_equal(result.preview(100), expected.preview(100))
    assert result.validity == pytest.approx(expected.validity, rel=1e-4)


WITHOUT_DASK = """
import sys
sys.modules["dask"] = sys.modules["distributed"] = None
from fcmseg.cli.main import main
from fcmseg.io import large_image, stored_image
from fcmseg.io.formats import large_files
large_files.LARGE_FROM, stored_image.BLOCK_PIXELS, large_image.LOADED_BYTES = 1000, 8000, 0
main()
"""


@pytest.mark.parametrize("flags", [["--smooth"], ["--min-size", "9"], ["--superpixels"]])
def test_large_files_need_no_dask_and_take_every_option(tmp_path, monkeypatch, command, flags):
    monkeypatch.setattr(large_files, "LARGE_FROM", 1000)
    monkeypatch.setattr(stored_image, "BLOCK_PIXELS", 8000)
    (folder := tmp_path / "in").mkdir()
    tifffile.imwrite(folder / "a.tif", photo(), tile=(32, 48))
    zarr.create_array(folder / "a.zarr", data=photo(), chunks=(40, 50, 3))
    words = ["segment", folder, *flags, "--save", "labels", "-o"]
    assert command(*words, tmp_path / "with")[0] == 0
    subprocess.run([sys.executable, "-c", WITHOUT_DASK, *words, tmp_path / "without"], check=True)
    assert outputs(tmp_path / "without") == outputs(tmp_path / "with")
    expected = fcmseg.load(tmp_path / "with" / "model.json").segment(photo()).labels
    masks = sorted((tmp_path / "with").glob("a.*"))
    assert len(masks) == 2 and all((fcmseg.read_labels(mask) == expected).all() for mask in masks)


def test_a_streamed_geotiff_gets_the_outputs_of_a_loaded_one(tmp_path, monkeypatch):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(2, 0, 5e5, 0, -2, 5e6), "nodata": 0}
    size = {"width": 64, "height": 48, "count": 1, "dtype": "uint8"}
    with rasterio.open(tmp_path / "a.tif", "w", **size, **place) as file:
        file.write(scene()[..., 1] * np.tri(48, 64, 30, np.uint8), 1)
    kinds = OUTPUTS.keys() - {"polygons", "presence", "video"}  # which load the image
    fcmseg.segment_folder(tmp_path / "a.tif", tmp_path / "loaded", save=kinds, flatten=60)
    monkeypatch.setattr(large_files, "LARGE_FROM", 1000)
    fcmseg.segment_folder(tmp_path / "a.tif", tmp_path / "streamed", save=kinds, flatten=60)
    for kind in kinds:
        paths = (tmp_path / name / f"a.tif.{kind}.tif" for name in ("loaded", "streamed"))
        with rasterio.open(next(paths)) as one, rasterio.open(next(paths)) as other:
            assert other.block_shapes[0] == (512, 512)
            assert (other.crs, other.transform, other.nodata) == (
                one.crs,
                one.transform,
                one.nodata,
            )
            np.testing.assert_allclose(other.read(), one.read(), atol=1e-5)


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
    monkeypatch.setattr(large_files, "LARGE_FROM", 1000)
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


def test_a_cluster_works_on_a_files_blocks(client, tmp_path, monkeypatch):
    monkeypatch.setattr(stored_image, "BLOCK_PIXELS", 8000)
    zarr.create_array(tmp_path / "a.zarr", data=photo(), chunks=(40, 50, 3))
    client.wait_for_workers(2)
    with get_task_stream(client) as stream:
        fcmseg.segment_folder(tmp_path / "a.zarr", tmp_path / "remote", client=client)
    fcmseg.segment_folder(tmp_path / "a.zarr", tmp_path / "local")
    assert len(stream.data) > 20 and outputs(tmp_path / "remote") == outputs(tmp_path / "local")


def test_a_large_tiff_loses_no_page(tmp_path, monkeypatch):
    monkeypatch.setattr(large_files, "LARGE_FROM", 1000)
    folder, out = tmp_path / "in", tmp_path / "out"
    folder.mkdir()
    for name, second in ("frames.tif", photo()[::-1]), ("unlike.tif", photo()[1:]):
        for page in photo(), second:
            tifffile.imwrite(folder / name, page, photometric="rgb", tile=(32, 32), append=True)
    batch = fcmseg.segment_folder(folder, out, 3)
    assert tifffile.imread(out / "frames.tif.labels.tif").shape == (2, *photo().shape[:2])
    assert len(batch.failures) == 1 and "separate images" in str(batch.failures)
