import shutil

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import rasterio.warp
import tifffile
import xarray
from files import UTM, geotiff, with_hole
from helpers import measured, scene, truth
from rasterio import Affine

import fcmseg
from fcmseg.io import large_image, stored_image
from fcmseg.io.formats import large_files

HEIGHTS = measured([300, 900, 2500], 10, np.uint16)
INSIDE = np.tri(48, 64, 45, dtype=bool)
EXPECTED = np.where(INSIDE, truth(), 255)


@pytest.fixture(params=["loaded", "streamed"])
def by_either_way(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(large_files, "LARGE_FROM", 100)
        monkeypatch.setattr(stored_image, "BLOCK_PIXELS", 600)
        monkeypatch.setattr(large_image, "LOADED_BYTES", 0)


def labels_of(path, **options):
    batch = fcmseg.segment_folder(path, path.parent / "out", **options)
    assert not batch.failures
    return fcmseg.read_labels(path.parent / "out" / f"{path.name}.labels.tif")


def with_external_mask(path):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        return geotiff(path, HEIGHTS, INSIDE)


def with_gaps(path):
    profile = {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True}
    return geotiff(path, np.where(INSIDE, HEIGHTS, 60000).astype("u2"), nodata=60000, **profile)


@pytest.mark.usefixtures("by_either_way")
@pytest.mark.parametrize(
    "write",
    [
        lambda path: geotiff(path, HEIGHTS, INSIDE),
        with_external_mask,
        with_gaps,
        lambda path: geotiff(path, np.dstack([HEIGHTS, HEIGHTS * INSIDE]), nodata=0),
        lambda path: geotiff(path, np.dstack([scene(), np.uint8(255) * INSIDE])),
        lambda path: geotiff(path, np.where(INSIDE, HEIGHTS, np.nan), nodata=np.nan),
    ],
)
def test_what_a_gis_leaves_out_is_left_out_of_every_output(tmp_path, write):
    kinds, names = "labels,color,binary,overlay,memberships,uncertainty", ["low", "mid", "höch"]
    np.testing.assert_array_equal(
        labels_of(write(tmp_path / "a.tif"), save=kinds, names=names), EXPECTED
    )
    for kind in kinds.split(","):
        with rasterio.open(tmp_path / "out" / f"a.tif.{kind}.tif") as file:
            assert (file.crs, file.transform) == (UTM["crs"], UTM["transform"])
            assert (file.read(masked=True).mask == ~INSIDE).all()
            assert kind != "memberships" or list(file.descriptions) == names


def test_labels_carry_colours_and_their_latest_names(tmp_path):
    path = geotiff(tmp_path / "a.tif", HEIGHTS)
    for names in (["a", "b", "c"], ["water", "field", "rock"]):
        labels_of(path, names=names)
        with rasterio.open(tmp_path / "out" / "a.tif.labels.tif") as file:
            assert [file.tags(1)[f"CLASS_{i}"] for i in range(3)] == names
            assert file.colormap(1)[1] == (0x00, 0x9E, 0x73, 255) and file.nodata == 255


def test_nodata_counts_only_in_the_chosen_bands(tmp_path):
    path = geotiff(tmp_path / "a.tif", np.dstack([HEIGHTS, HEIGHTS * INSIDE]), nodata=0)
    np.testing.assert_array_equal(fcmseg.segment(path, channels=[0]).labels, truth())


def test_a_channel_of_0_is_no_hole_in_a_photo(tmp_path):
    photo = scene(colors=[(0, 30, 90), (190, 80, 0), (230, 235, 180)]) * INSIDE[..., None]
    np.testing.assert_array_equal(labels_of(geotiff(tmp_path / "a.tif", photo, nodata=0)), EXPECTED)


def test_a_missing_tile_of_a_plain_tiff_is_nodata(tmp_path):
    tiles = (None if i == 3 else HEIGHTS[:16, :16].astype(np.int16) for i in range(12))
    layout = {"shape": (48, 64), "dtype": np.int16, "tile": (16, 16)}
    tifffile.imwrite(tmp_path / "a.tif", tiles, extratags=[(42113, "s", 0, "32767")], **layout)
    assert np.argwhere(fcmseg.segment(tmp_path / "a.tif", 2).labels == 255)[0].tolist() == [0, 48]


def band_of_the_earth(south, north, degrees):
    """In m², on WGS 84."""
    sines, e, b = np.sin(np.radians([south, north])), 0.0818191908426, 6356752.3142
    zones = sines / (1 - (e * sines) ** 2) + np.arctanh(e * sines) / e
    return np.pi * b**2 * np.diff(zones)[0] * degrees / 360


@pytest.mark.usefixtures("by_either_way")
@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_each_class_has_its_own_area_on_the_ground(tmp_path, crs):
    (left, right), (bottom, top) = rasterio.warp.transform("EPSG:4326", crs, [0, 40], [0, 75])
    transform = Affine((right - left) / 64, 0, left, 0, (bottom - top) / 48, top)
    border = rasterio.warp.transform(crs, "EPSG:4326", [0], [(top + bottom) / 2])[1][0]
    halves = np.repeat(np.uint8([[10], [200]]), 24, axis=0).repeat(64, axis=1)
    path = geotiff(tmp_path / "a.tif", halves, crs=crs, transform=transform, blockysize=8)
    north, south = fcmseg.segment_folder(path, tmp_path / "out", 2).rows()
    expected = band_of_the_earth(border, 75, 40), band_of_the_earth(0, border, 40)
    assert (north["area"], south["area"]) == pytest.approx(expected, rel=2e-3)
    assert north["unit"] == "m²"


@pytest.mark.parametrize(
    ("crs", "transform", "size"),
    [
        ("ESRI:54009", Affine(563e3, 0, -18e6, 0, -375e3, 9e6), (375e3, 563e3)),
        ("IAU_2015:49910", Affine(5, 0, 0, 0, -5, 0), (5, 5)),
        ("IAU_2015:49900", Affine(0.1, 0, 0, 0, -0.1, 0), None),
    ],
)
def test_maps_that_reach_off_the_earth(tmp_path, crs, transform, size):
    path = geotiff(tmp_path / "a.tif", HEIGHTS, crs=crs, transform=transform)
    found = fcmseg.segment(path).pixel_size
    assert (found and found[:2]) == (size and pytest.approx(size, rel=0.12))


@pytest.mark.parametrize("name", ["a.tif", "a!b #1?.tif"])
def test_a_world_file_gives_the_place(tmp_path, name):
    geotiff(tmp_path / "w.tif", HEIGHTS, profile="BASELINE", tfw="YES")
    for part in list(tmp_path.iterdir()):
        part.rename(part.with_name(part.name.replace("w", name[:-4], 1)))
    fcmseg.segment(tmp_path / name).save(tmp_path / "labels.tif")
    with rasterio.open(tmp_path / "labels.tif") as file:
        assert (file.crs, file.transform) == (UTM["crs"], UTM["transform"])


@pytest.mark.usefixtures("by_either_way")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("b.jp2", {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100, "nbits": 12}),
        ("b.tif", {"driver": "COG", "blocksize": 16}),
        ("b.vrt", {"driver": "VRT"}),
    ],
)
def test_gdals_copies_give_the_same_numbers_and_place(tmp_path, name, options):
    rasterio.shutil.copy(geotiff(tmp_path / "a.tif", HEIGHTS), tmp_path / name, **options)
    np.testing.assert_array_equal(labels_of(tmp_path / name), truth())
    centers = fcmseg.load(tmp_path / "out" / "model.json").centers
    np.testing.assert_allclose(centers.ravel(), [300, 900, 2500], atol=2)
    with rasterio.open(tmp_path / "out" / f"{name}.labels.tif") as file:
        assert file.transform == UTM["transform"]


def test_a_vrt_follows_its_sources_and_no_address(tmp_path):
    path = tmp_path / "a.vrt"
    rasterio.shutil.copy(geotiff(tmp_path / "a.tif", HEIGHTS), path, driver="VRT")
    labels_of(path)
    geotiff(tmp_path / "a.tif", HEIGHTS[::-1])
    np.testing.assert_array_equal(labels_of(path), truth()[::-1])
    text = path.read_text()
    for source in ("/vsimem/a.tif", "GTIFF_DIR:1:a.tif", "gone.tif", "a.vrt"):
        path.write_text(text.replace(">a.tif<", f">{source}<"))
        with pytest.raises(fcmseg.FileError, match=r"not an image on this machine|of itself"):
            fcmseg.segment(path)
    shutil.copy(path, tmp_path / "a.tif.msk")
    with pytest.raises(fcmseg.FileError, match="is not a TIFF"):
        fcmseg.segment(tmp_path / "a.tif")


def test_a_geotiff_with_a_hole_is_refused(tmp_path):
    path = with_hole(geotiff(tmp_path / "a.tif", HEIGHTS, compress="deflate", blockysize=8))
    with pytest.raises(fcmseg.FileError, match="damaged"):
        fcmseg.segment(path)


def test_a_file_for_each_band(tmp_path, command):
    (folder := tmp_path / "scene").mkdir()
    paths = [
        geotiff(folder / "B2.tif", HEIGHTS),
        geotiff(folder / "B10.tif", (4000 - HEIGHTS) * INSIDE, nodata=0),
    ]
    results = [fcmseg.segment(given, stack=True, channels=[0]) for given in (paths, folder)]
    assert all((result.labels == truth()).all() for result in results)
    assert command("segment", folder, "--stack", "-o", tmp_path / "out")[0] == 0
    model = fcmseg.load(tmp_path / "out" / "model.json")
    np.testing.assert_array_equal(model.centers, fcmseg.fit(paths, stack=True).centers)
    np.testing.assert_allclose(sorted(model.centers.tolist())[0], [300, 3700], atol=2)
    labels = fcmseg.read_labels(tmp_path / "out" / "B2.tif.labels.tif")
    np.testing.assert_array_equal(labels == 255, ~INSIDE)
    for values, transform, message in [
        (HEIGHTS[::2], UTM["transform"], "resample it"),
        (HEIGHTS, Affine(2, 0, 6e5, 0, -2, 4e6), "different places"),
    ]:
        geotiff(paths[1], values, transform=transform)
        with pytest.raises(fcmseg.FileError, match=message):
            fcmseg.segment(paths, stack=True)


def on_the_map(values, dims, **attributes):
    coordinates = {
        "x": 5e5 + 1 + 2 * np.arange(64),
        "y": 4e6 - 1 - 2 * np.arange(48),
        "spatial_ref": ((), 0, {"crs_wkt": rasterio.CRS.from_epsg(32633).to_wkt()}),
    }
    return xarray.DataArray(values, coordinates, dims, attrs=attributes)


@pytest.mark.parametrize(
    "form",
    [
        lambda array: array,
        lambda array: array.transpose("y", "band", "x"),
        lambda array: array.chunk({"x": 20}),
        lambda array: xarray.Dataset({"a": array[0], "b": array[1]}),
    ],
)
def test_an_xarray_has_its_bands_fill_value_and_place(tmp_path, form):
    array = on_the_map(np.stack([HEIGHTS, HEIGHTS * INSIDE]), ("band", "y", "x"), _FillValue=0)
    result = fcmseg.segment(form(array), 3)
    np.testing.assert_array_equal(fcmseg.fit(form(array), 3).centers, result.centers)
    result.save(tmp_path / "labels.tif")
    with rasterio.open(tmp_path / "labels.tif") as file:
        assert (file.crs, file.transform) == (UTM["crs"], UTM["transform"])
        np.testing.assert_array_equal(file.read(1), EXPECTED)


def test_an_xarrays_other_axes(tmp_path):
    frames = on_the_map(np.dstack([HEIGHTS, HEIGHTS[::-1], HEIGHTS]), ("y", "x", "time"))
    result = fcmseg.segment(frames, 3)
    result.save(tmp_path / "labels.tif")
    with rasterio.open(tmp_path / "labels.tif") as file:
        np.testing.assert_array_equal(file.read(), [truth(), truth()[::-1], truth()])
    with pytest.raises(fcmseg.InputError, match="'stain' may be bands or slices"):
        fcmseg.segment(frames.rename(time="stain"))
    assert fcmseg.segment(frames.rename(time="stain"), channel_axis=2).centers.shape == (3, 3)


def test_statistics_beside_a_micrograph_make_it_no_map(tmp_path):
    tifffile.imwrite(
        path := tmp_path / "a.tif", HEIGHTS, imagej=True, resolution=(2, 2), metadata={"unit": "um"}
    )
    path.with_name("a.tif.aux.xml").write_text('<PAMDataset><PAMRasterBand band="1"/></PAMDataset>')
    assert fcmseg.segment(path).pixel_size == (0.5, 0.5, "um")


@pytest.mark.parametrize(
    "place", [{"crs": "EPSG:32634"}, {"transform": Affine(2.1, 0, 5e5, 0, -2, 4e6)}]
)
def test_a_band_or_a_mask_from_another_place(tmp_path, place):
    paths = geotiff(tmp_path / "a.tif", HEIGHTS), geotiff(tmp_path / "b.tif", HEIGHTS, **place)
    with pytest.raises(fcmseg.FileError, match="different places"):
        fcmseg.segment(paths, stack=True)
    with pytest.warns(fcmseg.ClusteringWarning, match="lies elsewhere"):
        fcmseg.segment(paths[0], mask=paths[1])


def test_a_cut_of_a_rotated_xarray_lies_where_its_pixels_do(tmp_path):
    turned = UTM["transform"] * Affine.rotation(30)
    xs, ys = turned * np.meshgrid(np.arange(64) + 0.5, np.arange(48) + 0.5)
    array = on_the_map(HEIGHTS, ("y", "x")).drop_vars(["x", "y"])
    array = array.assign_coords(xc=(("y", "x"), xs), yc=(("y", "x"), ys))
    fcmseg.segment(array[10:, 20:]).save(tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif") as file:
        assert file.transform.almost_equals(turned * Affine.translation(20, 10))


@pytest.mark.filterwarnings("ignore:Consolidated")
def test_a_dataset_with_bounds_and_one_that_is_packed(tmp_path):
    dataset = xarray.Dataset(
        {
            "v": (("time", "y", "x"), [np.where(INSIDE, HEIGHTS, np.nan)]),
            "bounds": (("time", "n"), [[0, 1]]),
        }
    )
    packing = {"dtype": "i2", "scale_factor": 0.5, "add_offset": 273, "_FillValue": -1000}
    dataset.to_zarr(tmp_path / "a.zarr", encoding={"v": packing})
    for source in (dataset, tmp_path / "a.zarr" / "v"):
        result = fcmseg.segment(source)
        np.testing.assert_array_equal(result.labels, [EXPECTED])
        np.testing.assert_allclose(result.centers.ravel(), [300, 900, 2500], atol=2)
