"""Regions of known size measure right, and their polygons give the mask again."""

import json

import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.features
import xarray
from helpers import photo
from rasterio.control import GroundControlPoint
from scipy import ndimage
from skimage.measure import regionprops_table

import fcmseg

pytestmark = pytest.mark.filterwarnings("ignore::fcmseg.ClusteringWarning")


def result_of(mask, sides=None):
    size = sides and [f"{side}mm" for side in sides]
    return fcmseg.segment(mask * np.uint8(200), 2, pixel_size=size, channel_axis=None)


def places(sides, half):
    """In mm from about the middle of an image that is twice `half` wide."""
    return np.meshgrid(
        *(np.arange(-half, half, side) + 0.37 * side for side in sides), indexing="ij"
    )


@pytest.mark.parametrize("sides", [(1, 1), (0.5, 0.25), (0.2, 0.8), (0.9, 0.6)])
@pytest.mark.parametrize("radius", [15, 40])
def test_a_disc(sides, radius):
    t = result_of(np.hypot(*places(sides, 50)) < radius, sides).regions(1, scaled=True)
    assert t.unit == "mm" and t["area"] == pytest.approx([np.pi * radius**2], rel=0.02)
    for name in ("diameter", "major_axis", "minor_axis", "height", "width"):
        assert t[name] == pytest.approx([2 * radius], rel=0.02)
    assert t["perimeter"] == pytest.approx([2 * np.pi * radius], rel=0.04)
    assert t["centroid"][0] == pytest.approx([50, 50], abs=0.5)
    assert t["top"][0, 0] == pytest.approx(50 - radius, abs=1) and not t["touches_border"][0]


@pytest.mark.parametrize("sides", [(1, 1), (0.5, 0.25), (0.25, 1)])
@pytest.mark.parametrize("angle", [0, 10, 22, 45, 90, -30])
@pytest.mark.parametrize("long, short", [(60, 24), (20, 10)])
def test_a_rectangle(sides, angle, long, short):
    (y, x), turn = places(sides, 50), np.radians(angle)
    along, across = x * np.cos(turn) - y * np.sin(turn), x * np.sin(turn) + y * np.cos(turn)
    t = result_of((abs(along) < long / 2) & (abs(across) < short / 2), sides).regions(
        1, scaled=True
    )
    assert t["perimeter"] == pytest.approx([2 * (long + short)], rel=0.06)
    if long > 20:
        assert t["area"] == pytest.approx([long * short], rel=0.02)
        assert t["orientation"] == pytest.approx([angle], abs=0.5)
        assert t["major_axis"] / t["minor_axis"] == pytest.approx([long / short], rel=0.02)
    if not angle:
        assert (t["width"][0], t["height"][0]) == (long, short)


@pytest.mark.parametrize("sides", [(1, 1, 1), (2, 0.5, 0.5), (1.5, 1, 0.7)])
def test_a_ball_and_a_brick(sides):
    z, y, x = places(sides, 30)
    t = result_of(z * z + y * y + x * x < 20**2, sides).regions(1, scaled=True)
    assert t["volume"] == pytest.approx([4 / 3 * np.pi * 20**3], rel=0.02)
    assert t["surface"] == pytest.approx([4 * np.pi * 20**2], rel=0.06)
    for name in ("diameter", "major_axis", "middle_axis", "minor_axis"):
        assert t[name] == pytest.approx([40], rel=0.02)
    t = result_of((abs(z) < 12) & (abs(y) < 15) & (abs(x) < 21), sides).regions(1, scaled=True)
    assert [t[name][0] for name in ("depth", "height", "width")] == pytest.approx([24, 30, 42])
    assert t["surface"] == pytest.approx([2 * (24 * 30 + 24 * 42 + 30 * 42)], rel=0.06)
    assert t["orientation"][0] == pytest.approx([0, 0, 1], abs=1e-9)


def test_the_columns_are_those_of_scikit_image():
    image = photo(step=8)
    r = fcmseg.segment(image, 3, min_size=6)
    t = r.regions([0, 2])
    assert t.labels.dtype == np.int32 and ((t.labels > 0) == r.binary([0, 2])).all()
    names = "axis_major_length", "axis_minor_length", "equivalent_diameter_area", "intensity_mean"
    expected = regionprops_table(t.labels, image, names)
    ours = [t["major_axis"], t["minor_axis"], t["diameter"], *t["mean"].T]
    np.testing.assert_allclose(ours, list(expected.values()), atol=1e-5)
    outer = np.unique(np.concatenate([t.labels[[0, -1]].ravel(), t.labels[:, [0, -1]].ravel()]))
    assert (np.flatnonzero(t["touches_border"]) + 1).tolist() == outer[outer > 0].tolist()
    assert {len(column) for column in t.columns().values()} == {t.count}
    other = np.where(image[..., 0] > 60, image[..., 1], np.nan)
    means = [np.ma.masked_invalid(other)[t.labels == i + 1].mean() for i in range(t.count)]
    expected = [np.nan if mean is np.ma.masked else mean for mean in means]
    np.testing.assert_allclose(r.regions([0, 2], intensity=other)["mean"][:, 0], expected)


def test_holes_the_largest_and_frames():
    frames = np.zeros((2, 20, 30, 3), np.uint8)
    frames[0, 2:9, 2:9] = frames[:, 11:19, 12:20] = frames[1, :2, :2] = 200
    frames[:, 13:17, 14:18] = 0
    r = fcmseg.segment(xarray.DataArray(frames, dims=["time", "y", "x", "band"]), 2)
    assert r.regions(1)["area"].tolist() == [49, 48, 4, 48]
    assert r.regions(1, largest=1)["area"].tolist() == [49, 48]
    t = r.regions(1, fill_holes=True, largest=1)
    assert t["area"].tolist() == [64, 64] and t["frame"].tolist() == [0, 1]
    assert t["top"].tolist() == [[0, 11, 15], [1, 11, 15]] and t.labels[1, 14, 15] == 2
    cut = fcmseg.segment(frames[0], 2, roi=(0, 0, 20, 16)).regions(1)
    assert cut["touches_border"].tolist() == [False, True]


@pytest.mark.parametrize("sides", [(1, 1), (0.2, 0.2), (2, 1, 1)])
def test_touching_objects_are_split_and_others_are_not(sides):
    *others, x = places(sides, 45)
    squares = sum(own**2 for own in others)
    pair = ((x + 8) ** 2 + squares < 12**2) | ((x - 9) ** 2 + squares < 10**2)
    r = result_of(pair, sides)
    t = r.regions(1, split=True, scaled=True)
    assert r.regions(1).count == 1 and ((t.labels > 0) == pair).all()
    assert sorted(t["diameter"]) == pytest.approx([20, 24], rel=0.06)
    assert result_of(x**2 / 4 + squares < 12**2, sides).regions(1, split=True).count == 1


def test_what_is_left_out_does_not_sway_the_split():
    image = np.ma.array(photo(step=8)[..., 1].astype(float))
    image[:20] = np.ma.masked
    results = [fcmseg.segment(image.filled(fill), 2, mask=~image.mask) for fill in (0, 1e5)]
    np.testing.assert_array_equal(*(r.regions(1, split=True).labels for r in results))


def test_no_regions_give_empty_columns():
    for shape in ((9, 9), (5, 9, 9)):
        t = result_of(np.zeros(shape, bool)).regions(1, True, True, 3)
        assert not t.labels.any() and {len(column) for column in t.columns().values()} == {0}
        assert t.polygons()["features"] == []


def test_what_cannot_be_measured_is_refused():
    r = result_of(np.eye(9, dtype=bool))
    with pytest.raises(fcmseg.InputError, match="pass pixel_size"):
        r.regions(scaled=True)
    with pytest.raises(fcmseg.InputError, match="intensity is 3x3"):
        r.regions(intensity=np.ones((3, 3)))
    with pytest.raises(fcmseg.OptionError, match="largest"):
        r.regions(largest=0)


LOCAL = "+proj=laea +lat_0=48.1 +lon_0=11.5 +ellps=GRS80"
TURNED = rasterio.Affine(2, 0.5, 5e5, 0.5, -2, 5e6)


@pytest.mark.parametrize(
    "crs, transform",
    [
        ("EPSG:32633", TURNED),
        (LOCAL, TURNED),
        ("EPSG:4326", rasterio.Affine(0.5, 0, 10, 0, -0.5, 70)),
    ],
)
@pytest.mark.parametrize("by_points", [False, True])
def test_polygons_give_the_mask_again_and_gdal_reads_them_in_place(
    tmp_path, crs, transform, by_points
):
    mask = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(40, 50)), 0.8) > -0.1
    corners = [(0, 0), (0, 50), (40, 0), (40, 50)]
    points = [
        GroundControlPoint(y, x, *rasterio.transform.xy(transform, y, x, offset="ul"))
        for y, x in corners
    ]
    place = {"gcps": points} if by_points else {"transform": transform}
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 50, 40, 1, crs, dtype="uint8", **place
    ) as file:
        file.write(mask * np.uint8(200), 1)
    r = fcmseg.segment(tmp_path / "a.tif", 2)
    t = r.regions(1, scaled=not by_points)
    (path := tmp_path / "a.geojson").write_text(json.dumps(t.polygons()))
    features = json.loads(path.read_text())["features"]
    shapes = [(feature["geometry"], feature["properties"]["region"]) for feature in features]
    np.testing.assert_array_equal(
        rasterio.features.rasterize(shapes, mask.shape, transform=transform), t.labels
    )
    assert {shape["type"] for shape, _ in shapes} == {"Polygon", "MultiPolygon"}
    read = pyogrio.read_info(path)
    assert rasterio.CRS.from_user_input(read["crs"]) == rasterio.CRS.from_user_input(crs)
    assert read["features"] == t.count and "area" in read["fields"]
    if not by_points:
        rows = list(fcmseg.segment_folder(tmp_path / "a.tif", tmp_path / "out", 2).rows())
        assert t["area"].sum() == pytest.approx(rows[1]["area"], rel=1e-3)
