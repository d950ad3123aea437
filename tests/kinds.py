"""One case for each kind of model. tests/fixtures/kinds-1 holds what format 1 made of each."""

import numpy as np
from helpers import FIXTURES, blobs, scene, truth
from PIL import Image

import fcmseg

FOLDER = FIXTURES / "kinds-1"
RGB = np.array(Image.open(FIXTURES / "models-1" / "image.png"))
NOISY = scene(0, 40, colors=[40, 125, 210])
SPECKLED = np.where(scene(1, 99, colors=[128] * 3) % 7 == 0, 255 * (NOISY % 2), scene()[..., 1])
BANDS = np.dstack([RGB, RGB[::-1, :, :2]]).astype(np.uint16) * 16
TABLE = blobs(3, 3, spread=2)[0]

# name: the image, and the options of `segment`
FITTED = {
    **{
        name: (RGB, {"method": name}) for name in ("fcm", "hcm", "pcm", "pfcm", "gk", "lee", "pcm1")
    },
    "eta-update": (scene(), {"method": "pcm", "eta": "update"}),
    "auto": (RGB, {"n_clusters": "auto"}),
    "genetic": (RGB, {"n_clusters": 6, "init": "genetic"}),
    "median": (RGB, {"n_clusters": 5, "m": 1.6, "defuzzify": "median"}),
    "mean": (RGB, {"n_clusters": 5, "defuzzify": "mean"}),
    "lab": (RGB, {"color_space": "lab"}),
    "grey-lab": (RGB[..., 1], {"color_space": "lab"}),
    "gray": (RGB, {"color_space": "gray"}),
    "float": (RGB / 255 + 1000, {}),
    "bands": (BANDS, {"channel_axis": -1}),
    "spare": (scene(noise=0), {"n_clusters": 5}),
    "min-size": (RGB, {"min_size": 20}),
    "smooth": (NOISY, {"smooth": "auto"}),
    "smooth-impulses": (SPECKLED.astype(np.uint8), {"smooth": "auto"}),
    "smooth-pcm": (scene(0, 25), {"smooth": 1.5, "method": "pcm"}),
    "smooth-gk-lab": (scene(0, 25), {"smooth": 1, "method": "gk", "color_space": "lab"}),
    "smooth-volume": (scene(0, 40, np.stack([truth()] * 6), [40, 125, 210]), {"smooth": 2}),
    "superpixels": (np.kron(RGB, np.ones((3, 3, 1), np.uint8)), {"superpixels": 80}),
    "superpixels-smooth": (NOISY, {"superpixels": True, "smooth": "auto"}),
    "superpixels-bands": (BANDS, {"superpixels": True, "channel_axis": -1}),
}
# name: the image that a taught model labels, and its options
TAUGHT = {
    "taught-color": (scene(5, 12), {}),
    "taught-grey": (NOISY, {}),
    "taught-bands": (BANDS, {"channel_axis": -1}),
    "taught-patches": (scene(0, 40, truth(900, 1200)), {}),
}
# name: the image that a model in tests/fixtures/models-3 labels
LEARNT = {
    "photo": scene(0, 70, truth(400, 420)),
    "volume": scene(0, 60, np.stack([truth()] * 9), [40, 125, 210]),
}
# name: the options of `cluster`
TABLES = {
    "table-gk": {"method": "gk"},
    "table-pcm": {"method": "pcm", "normalize": "min-max"},
    "table-pcm1": {"method": "pcm1"},
}


def applied(name, model):
    if name in TABLES:
        return model.predict(TABLE)
    image, options = (FITTED | TAUGHT)[name]
    return model.segment(image, channel_axis=options.get("channel_axis", "auto"))


def fitted(name):
    if name in TABLES:
        return fcmseg.cluster(TABLE, 3, **TABLES[name])
    image, options = FITTED[name]
    return fcmseg.segment(image, **options)


def some_memberships(result):
    rows = result.memberships.reshape(-1, result.memberships.shape[-1])
    return rows[:: len(rows) // 50]
