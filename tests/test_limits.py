"""Input past a limit is refused by its header, in a process with too little memory to load it."""

import gzip
import struct
import subprocess
import sys
import zlib

import nibabel
import numpy as np
import openpyxl
import pydicom
import pytest
import rasterio
import tifffile
import zarr
from files import UTM, dicom
from helpers import save, scene

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")

SIDE = 40_000
# The cap is set once the libraries are loaded, since they reserve far more than they use.
CAPPED = """
import resource, sys
import fcmseg.batch.folder, fcmseg.cli.main, fcmseg.io.formats.gdal, nibabel, pydicom, zarr
used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + (500 << 20),) * 2)
for line in sys.stdin:
    print(fcmseg.cli.main.run(line.split()), file=sys.stderr)
"""


def capped(folder, *commands):
    lines = "\n".join(commands)
    call = [sys.executable, "-c", CAPPED]
    return subprocess.run(call, input=lines, cwd=folder, text=True, capture_output=True).stderr


def huge_files(folder):
    png = bytearray(save(folder / "a.png", scene()).read_bytes())
    png[16:24] = struct.pack(">II", SIDE, SIDE)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (folder / "a.png").write_bytes(png)
    tifffile.imwrite(
        folder / "stack.tif", shape=(2000, 1000, 1000), dtype="u1", imagej=True, truncate=True
    )
    with rasterio.open(
        folder / "map.tif",
        "w",
        "GTiff",
        SIDE,
        SIDE,
        1,
        dtype="uint8",
        sparse_ok=True,
        tiled=True,
        **UTM,
    ):
        pass
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 1000, 1000))
    (folder / "scan.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(99)))
    dataset = pydicom.dcmread(dicom(folder / "slice.dcm", np.zeros((2, 2), np.int16)))
    dataset.Rows = dataset.Columns = SIDE
    dataset.save_as(folder / "slice.dcm")
    for name, shape, chunks in [
        ("one chunk.zarr", (SIDE, SIDE), (SIDE, SIDE)),
        ("bands.zarr", (3000, 3000, 400), (3000, 3000, 400)),
        ("endless.zarr", (10**6, 10**6), (1000, 1000)),
    ]:
        zarr.create_array(
            folder / name,
            shape=shape,
            chunks=chunks,
            dtype="u1",
            dimension_names=list("yxc"[: len(shape)]),
        )
    return len(list(folder.iterdir()))


@pytest.mark.parametrize("flags", ["", "--min-size 9"])
def test_images(tmp_path, flags):
    (tmp_path / "in").mkdir()
    count = huge_files(tmp_path / "in")
    assert capped(tmp_path, f"segment in -o out {flags}").count("over the limit of") == count


def test_a_zarr_array_counts_all_of_its_pixels(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(1000, 1000), dtype="u1")
    assert "to 1000000" in capped(tmp_path, "segment a.zarr -o out --max-pixels 999999")


def test_a_file_larger_than_the_cap_is_streamed(tmp_path):
    array = zarr.create_array(
        tmp_path / "a.zarr", shape=(30_000, 30_000), chunks=(2000, 2000), dtype="u1"
    )
    array[:100, :100] = 200
    capped(tmp_path, "segment a.zarr -o out -c 2 -j 2 --save none")
    assert ",10000," in (tmp_path / "out" / "summary.csv").read_text()


def test_tables_models_and_relations(tmp_path):
    for name, length in (("long.csv", 1 << 30), ("model.json", 1 << 28)):
        with (tmp_path / name).open("wb") as file:
            file.truncate(length + 1)
    book = openpyxl.Workbook()
    for row in (["x"], [1], [2], [9]):
        book.active.append(row)
    book.active["Z1048576"] = "note"
    book.save(tmp_path / "far.xlsx")
    (tmp_path / "rows.csv").write_text("x\n" + "1.5\n" * 15_001)
    save(tmp_path / "a.png", scene())
    errors = capped(
        tmp_path,
        "cluster long.csv",
        "cluster far.xlsx",
        "cluster rows.csv --method relation",
        "segment a.png -o out --model model.json",
    )
    for message in ("limit of 1024 MB", "reaches to Z1048576", "15,000", "over 256 MB"):
        assert message in errors
