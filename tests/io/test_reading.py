import os
import shutil
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from helpers import flame, save, scene, truth, write_video
from PIL import Image, ImageOps
from rasterio.control import GroundControlPoint

import fcmseg
from fcmseg.io import bands, formats
from fcmseg.io.raster import Request

RGB, GREY = scene(), scene()[..., 1]


def read(path):
    return bands.settled(formats.read(path, Request(10**8)))


@pytest.mark.parametrize(
    "suffix", ["png", "jpg", "tif", "bmp", "webp", "gif", "ppm", "tga", "jp2", "avif", "heic"]
)
def test_a_whole_file_is_read_and_a_cut_one_is_refused(tmp_path, suffix):
    import pillow_heif

    pillow_heif.register_heif_opener()
    path = save(tmp_path / f"a.{suffix}", RGB, quality=95)
    assert (fcmseg.segment(path, 3).labels == truth()).mean() > 0.98
    whole = path.read_bytes()
    for share in (0, 0.02, 0.6, 0.9):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(fcmseg.FileError, match=path.name):
            fcmseg.segment(path, 3)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_upright_as_a_viewer_shows_it(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    path = save(tmp_path / f"a.{suffix}", RGB, exif=exif)
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    np.testing.assert_allclose(read(path).values, expected, atol=4)
    with Image.open(path) as image:
        np.testing.assert_array_equal(fcmseg.segment(image, 3).labels.shape, expected.shape[:2])


def test_sixteen_bits_keep_their_low_byte(tmp_path):
    deep = RGB.astype(np.uint16) + 4096
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
    (tmp_path / "a.ppm").write_bytes(b"P6 64 48 65535\n" + deep.astype(">u2").tobytes())
    for name in ("a.png", "a.ppm"):
        np.testing.assert_array_equal(read(tmp_path / name).values, deep)


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (255 - GREY, {"photometric": "miniswhite"}, GREY[..., None]),
        (np.moveaxis(RGB, -1, 0), {"photometric": "rgb", "planarconfig": "separate"}, RGB),
        (np.moveaxis(RGB, -1, 0), {"imagej": True, "metadata": {"axes": "CYX"}}, RGB),
        (np.dstack([255 - RGB, 0 * GREY]), {"photometric": "separated"}, RGB),
        (np.dstack([RGB, RGB]), {}, np.dstack([RGB, RGB])),
        (np.stack([GREY] * 5), {}, np.stack([GREY] * 5)[..., None]),
        (GREY > 99, {"photometric": "minisblack"}, 255 * (GREY[..., None] > 99)),
        (
            GREY,
            {"colormap": np.outer([257, 0, 0], range(256))},
            np.dstack([GREY, 0 * GREY, 0 * GREY]),
        ),
    ],
)
def test_tiff_samples_get_their_meaning(tmp_path, stored, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    np.testing.assert_array_equal(read(tmp_path / "a.tif").values, expected)


def test_frames_share_classes_and_a_cut_stack_is_refused(tmp_path):
    first, *rest = (Image.fromarray(flame(size)) for size in (20, 10, 0))
    for name in ("a.tif", "a.png", "b.tif"):
        if name == "b.tif":
            for frame in (first, *rest):
                tifffile.imwrite(tmp_path / name, np.asarray(frame), append=True)
        else:
            first.save(tmp_path / name, save_all=True, append_images=rest)
        assert fcmseg.segment(tmp_path / name, 3).binary().sum(axis=(1, 2)).tolist() == [
            400,
            100,
            0,
        ]
        whole = (tmp_path / name).read_bytes()
        for share in (0.34, 0.5, 0.67):
            (tmp_path / name).write_bytes(whole[: int(share * len(whole))])
            with pytest.raises(fcmseg.FileError, match=name):
                fcmseg.segment(tmp_path / name, 3)


@pytest.mark.parametrize("other", [GREY[:40], GREY.T, RGB])
def test_unlike_pages_are_refused_and_not_dropped(tmp_path, other):
    save(tmp_path / "a.tif", GREY, save_all=True, append_images=[Image.fromarray(other)])
    with pytest.raises(fcmseg.FileError, match="separate images"):
        fcmseg.segment(tmp_path / "a.tif")


def test_a_geotiffs_masks_keep_its_place_and_leave_out_nodata(tmp_path):
    heights = GREY.astype(np.int16)
    heights[:5] = -9999
    keys = (1, 1, 0, 3, 1024, 0, 1, 1, 3072, 0, 1, 32633, 3076, 0, 1, 9001)
    tags = [
        (33550, "d", 3, (30, 20, 0)),
        (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0)),
        (34735, "H", 16, keys),
        (42113, "s", 0, "-9999"),
    ]
    tifffile.imwrite(tmp_path / "a.tif", heights, extratags=tags)
    result = fcmseg.segment(tmp_path / "a.tif", 3)
    assert (result.labels[:5] == 255).all() and (result.labels[5:] == truth()[5:]).all()
    assert result.pixel_size == (20, 30, "m")
    result.save(tmp_path / "mask.tif")
    fcmseg.segment_folder(tmp_path / "a.tif", tmp_path / "out", save="color,memberships")
    for name, nodata in [
        ("mask.tif", 255),
        ("out/a.tif.color.tif", None),
        ("out/a.tif.memberships.tif", None),
    ]:
        with rasterio.open(tmp_path / name) as file:
            assert file.transform == rasterio.Affine(30, 0, 5e5, 0, -20, 4e6)
            assert (file.crs.to_epsg(), file.nodata) == (32633, nodata)
            assert file.count == (1 if nodata else 3)
    np.testing.assert_array_equal(fcmseg.read_labels(tmp_path / "mask.tif"), result.labels)


@pytest.mark.parametrize(
    ("place", "pixel_size"),
    [
        ({"crs": "EPSG:32633", "transform": rasterio.Affine(3, 8, 5e5, 4, -6, 4e6)}, (10, 5, "m")),
        (
            {"crs": "EPSG:2263", "transform": rasterio.Affine(2, 0, 1e6, 0, -2, 2e5)},
            (2, 2, "US ft"),
        ),
        (
            {"crs": "EPSG:4326", "transform": rasterio.Affine(0.1, 0, 9, 0, -0.1, 50)},
            pytest.approx((11118, 7520, "m"), abs=1),
        ),
        ({"transform": rasterio.Affine(2, 0, 10, 0, -2, 50)}, None),
        (
            {
                "crs": "EPSG:4326",
                "gcps": [GroundControlPoint(i, 9 % (i + 2), i, 50) for i in range(4)],
            },
            None,
        ),
    ],
)
def test_every_kind_of_place_is_kept(tmp_path, place, pixel_size):
    size = {"width": 64, "height": 48, "count": 1, "dtype": "uint8"}
    with rasterio.open(tmp_path / "a.tif", "w", **size, **place) as file:
        file.write(GREY, 1)
    folder = tmp_path / os.fsdecode(b"caf\xe9!")  # neither Unicode, nor a plain name to GDAL
    folder.mkdir()
    result = fcmseg.segment(shutil.copy(tmp_path / "a.tif", folder), 3)
    result.save(folder / "mask.tif")
    assert result.pixel_size == pixel_size and len(list(folder.iterdir())) == 2

    def place_of(path):
        with rasterio.open(path) as file:
            points, crs = file.gcps
            return file.crs, file.transform, crs, [(p.row, p.col, p.x, p.y) for p in points]

    assert place_of(shutil.copy(folder / "mask.tif", tmp_path)) == place_of(tmp_path / "a.tif")


@pytest.mark.parametrize(
    "options",
    [
        {
            "imagej": True,
            "resolution": (4, 4),
            "metadata": {"axes": "ZYX", "unit": "um", "spacing": 2.0},
        },
        {
            "ome": True,
            "metadata": {
                "axes": "ZYX",
                "PhysicalSizeX": 0.25,
                "PhysicalSizeY": 0.25,
                "PhysicalSizeXUnit": "um",
            },
        },
    ],
)
def test_a_microscope_stack_keeps_its_pixel_size(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([GREY] * 2), **options)
    assert not fcmseg.segment_folder(
        tmp_path / "a.tif", tmp_path / "out", save="labels,color,memberships"
    ).failures
    assert (
        read(tmp_path / "out" / "a.tif.labels.tif").geometry.pixel_size
        == read(tmp_path / "a.tif").geometry.pixel_size
        == (0.25, 0.25, "um")
    )


@pytest.mark.parametrize("side", [9000, 60_000])
def test_small_files_that_declare_huge_images(tmp_path, side):
    png, jpeg = (bytearray(save(tmp_path / name, RGB).read_bytes()) for name in ("a.png", "a.jpg"))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    at = jpeg.index(b"\xff\xc0") + 5
    jpeg[at : at + 4] = struct.pack(">HH", side, side)
    (tmp_path / "a.png").write_bytes(png)
    (tmp_path / "a.jpg").write_bytes(jpeg)
    tifffile.imwrite(tmp_path / "a.tif", RGB, metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for code in (256, 257, 278):
            file.pages[0].tags[code].overwrite(side)
    for path in tmp_path.iterdir():
        with pytest.raises(fcmseg.FileError, match=path.name):
            fcmseg.segment(path, 3)


@pytest.mark.parametrize(
    ("name", "codec"), [("v.mp4", "libx264"), ("v.avi", "mpeg4"), ("w.avi", "libx264")]
)
def test_video_is_streamed_with_times_and_a_cut_one_is_refused(tmp_path, name, codec):
    options = {"movflags": "faststart"} if name.endswith("mp4") else {}
    path = write_video(tmp_path / name, [flame(20 - i, i) for i in range(12)], codec, **options)
    frames = list(fcmseg.frames(path, every=5))
    assert [(frame.index, round(frame.time, 3)) for frame in frames] == [(0, 0), (5, 0.5), (10, 1)]
    model = fcmseg.fit([scene()], 3)
    np.testing.assert_allclose(
        [model.segment(frame).areas[2] for frame in frames], [400, 225, 100], atol=12
    )
    with pytest.raises(fcmseg.FileError, match="is a video"):
        fcmseg.segment(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    with pytest.raises(fcmseg.FileError, match=name):
        list(fcmseg.frames(path))
