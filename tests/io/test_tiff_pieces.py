import numpy as np
import pytest
import tifffile

from fcmseg.io.formats import tiff_pieces

IMAGE = np.random.default_rng(0).integers(0, 256, (101, 150, 3), np.uint8)
PLANES = np.moveaxis(IMAGE, -1, 0)


def with_gaps():
    return (None if index % 3 else IMAGE[:32, :48] for index in range(16))


@pytest.mark.parametrize(
    ("data", "layout"),
    [
        (lambda: IMAGE, {"tile": (32, 48)}),
        (lambda: IMAGE, {"tile": (32, 48), "compression": "jpeg"}),
        (lambda: IMAGE, {"rowsperstrip": 16, "compression": "jpeg"}),
        (lambda: IMAGE, {"rowsperstrip": 9, "compression": "zlib", "predictor": True}),
        (lambda: IMAGE[..., 0] * np.uint16(251), {"rowsperstrip": 7, "byteorder": ">"}),
        (lambda: IMAGE[..., 0] > 99, {"tile": (16, 16)}),
        (lambda: PLANES, {"tile": (64, 64), "planarconfig": "separate", "photometric": "rgb"}),
        (lambda: PLANES, {"rowsperstrip": 9, "planarconfig": "separate", "photometric": "rgb"}),
        (with_gaps, {"tile": (32, 48), "shape": IMAGE.shape, "dtype": np.uint8}),
    ],
)
def test_any_box_is_that_of_the_whole_image(tmp_path, data, layout):
    tifffile.imwrite(path := tmp_path / "a.tif", data(), **layout)
    whole = tifffile.imread(path)
    whole = np.moveaxis(whole, 0, -1) if "planarconfig" in layout else np.atleast_3d(whole)
    for box in np.s_[0:101, 0:150], np.s_[0:1, 0:1], np.s_[31:65, 47:97], np.s_[100:101, 96:150]:
        np.testing.assert_array_equal(tiff_pieces.read(path, (0, 0), 0, box, 0), whole[box])
