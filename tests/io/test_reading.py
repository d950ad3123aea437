import logging
import os
import shutil
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from files import with_hole
from helpers import flame, photo, save, scene, truth, write_video
from PIL import Image, ImageOps, PngImagePlugin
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


@pytest.mark.parametrize("largest", [3, 1023, 4095])
def test_netpbm_gives_the_numbers_that_it_holds(tmp_path, largest):
    values = (RGB.astype(int) * largest // 255).astype(">u2" if largest > 255 else "u1")
    for magic, own in (
        (b"P5", values[..., :1]),
        (b"P6", values),
        (b"P2", values[..., :1]),
        (b"P3", values),
    ):
        data = own.tobytes() if magic > b"P4" else " ".join(map(str, own.flat)).encode()
        (tmp_path / "a.pnm").write_bytes(b"%s 64 48 %d\n%s" % (magic, largest, data))
        np.testing.assert_array_equal(read(tmp_path / "a.pnm").values, own)


def test_an_animation_keeps_sixteen_bits(tmp_path):
    deep = np.stack([RGB, RGB[::-1]]).astype(np.uint16) + 4096
    (tmp_path / "a.png").write_bytes(imagecodecs.apng_encode(deep))
    np.testing.assert_array_equal(read(tmp_path / "a.png").values, deep)


def test_an_orientation_outside_exif(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "<tiff:Orientation>8</tiff:Orientation>")
    np.testing.assert_array_equal(
        read(save(tmp_path / "a.png", RGB, pnginfo=text)).values, np.rot90(RGB)
    )


def test_a_display_table_of_imagej_changes_no_value(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif",
        GREY,
        photometric="miniswhite",
        description="ImageJ=1.53\n",
        metadata=None,
    )
    np.testing.assert_array_equal(read(tmp_path / "a.tif").values[..., 0], GREY)


@pytest.mark.parametrize("marked", [0, 1])
def test_a_thumbnail_may_come_first(tmp_path, marked):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(RGB[::4, ::4], subfiletype=marked, metadata=None)
        file.write(RGB, metadata=None)
    np.testing.assert_array_equal(read(tmp_path / "a.tif").values, RGB)


@pytest.mark.parametrize(
    "description", ['{"shape": [9, 48, 64]}', "ImageJ=1.53\nimages=9\nslices=9\n"]
)
def test_a_description_that_is_out_of_date_is_no_damage(tmp_path, description):
    np.testing.assert_array_equal(
        read(save(tmp_path / "a.tif", GREY, description=description)).values[..., 0], GREY
    )


def test_an_ome_file_of_a_set_is_read_alone(tmp_path):
    planes = "".join(
        f'<TiffData FirstT="{t}" IFD="0"><UUID FileName="{t}.tif">urn:uuid:{t}</UUID></TiffData>'
        for t in range(2)
    )
    for t, values in enumerate([GREY, GREY[::-1]]):
        xml = (
            f'<OME UUID="urn:uuid:{t}"><Image>'
            '<Pixels DimensionOrder="XYZCT" Type="uint8" SizeX="64" SizeY="48" SizeZ="1" SizeC="1" '
            f'SizeT="2" PhysicalSizeX="3">{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{t}.tif", values, description=xml, metadata=None)
    raster = read(tmp_path / "1.tif")
    np.testing.assert_array_equal(raster.values[..., 0], GREY[::-1])
    assert raster.geometry.pixel_size == (3, 3, "µm")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "lzw"},
        {"imagej": True},
        {"ome": True},
        {"truncate": True, "imagej": True},
    ],
)
def test_no_cut_of_a_stack_passes_whatever_the_logging(tmp_path, caplog, options):
    caplog.set_level(logging.CRITICAL, "tifffile")
    tifffile.imwrite(
        path := tmp_path / "a.tif",
        stack := np.stack([GREY] * 6),
        metadata={"axes": "ZYX"},
        **options,
    )
    whole = path.read_bytes()
    for length in range(len(whole) // 2, len(whole), 97):
        path.write_bytes(whole[:length])
        try:
            values = read(path).values
        except fcmseg.FileError:
            continue
        np.testing.assert_array_equal(values[..., 0], stack)  # only what nothing needs was lost


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_with_a_hole_is_refused(tmp_path, options):
    with pytest.raises(fcmseg.FileError, match="damaged"):
        read(with_hole(save(tmp_path / "a.jpg", photo(), **options)))


def test_a_jpeg_that_lacks_its_middle_is_refused(tmp_path):
    whole = (path := save(tmp_path / "a.jpg", photo())).read_bytes()
    path.write_bytes(whole[: len(whole) // 3] + whole[len(whole) // 2 :])
    with pytest.raises(fcmseg.FileError, match="damaged"):
        read(path)


def test_a_flat_jpeg_is_no_hole(tmp_path):
    path = save(tmp_path / "a.jpg", np.full((800, 800), 128, np.uint8), optimize=True)
    assert bytes(1000) in path.read_bytes() and (read(path).values == 128).all()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.png", b"%PDF-1.4", "PDF"),
        ("a.czi", b"ZISRAWFILE", "CZI"),
        ("a.NEF", b"MM\0*", "camera raw"),
    ],
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(fcmseg.FileError, match=f"{kind}, which fcmseg does not read"):
        fcmseg.segment(tmp_path / name)


def test_channel_axis_holds_for_files(tmp_path):
    bands = np.stack([GREY] * 5)
    tifffile.imwrite(tmp_path / "a.tif", bands)
    assert fcmseg.segment(tmp_path / "a.tif", channel_axis=0).centers.shape == (3, 5)
    tifffile.imwrite(tmp_path / "a.tif", bands[:3], photometric="rgb", planarconfig="separate")
    assert fcmseg.segment(tmp_path / "a.tif", channel_axis=None).labels.shape == (3, 48, 64)
    path = save(tmp_path / "a.png", np.dstack([RGB, GREY]))
    assert fcmseg.segment(path, channel_axis=-1).centers.shape == (3, 4)


def test_the_inks_of_a_jpeg_2000_are_colours(tmp_path):
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / "a.jp2")
    np.testing.assert_array_equal(read(tmp_path / "a.jp2").values, RGB)
