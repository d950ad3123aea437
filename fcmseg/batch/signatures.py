"""A signature changes with whatever a result depends on, so that a rerun knows what is stale."""

import hashlib
import json
from dataclasses import fields
from typing import Any

import numpy as np

from fcmseg.options import Options

# Raise this whenever the same input and options give other masks or figures than before.
ALGORITHM = 1

_NO_EFFECT = ("n_threads", "max_pixels")
# A signature leaves these values out. They are not the defaults, and never follow them: so a new
# default changes the signature. A new option gets the value that does what was done without it.
_LEFT_OUT = {
    "algorithm": 1,
    "n_clusters": 3,
    "method": "fcm",
    "m": None,
    "eta": "fixed",
    "init": "hcm",
    "n_init": "auto",
    "max_iter": 400,
    "tol": 4e-5,
    "defuzzify": "max",
    "random_state": 0,
    "mask": None,
    "roi": None,
    "channel_axis": "auto",
    "color_space": "rgb",
    "smooth": 0,
    "superpixels": False,
    "flatten": None,
    "find": None,
    "min_size": 0,
    "every": 1,
    "sample_weight": None,
    "normalize": None,
    "channels": None,
    "stack": False,
    "pixel_size": None,
    "unmarked": "auto",
}


def signature(options: Options, *more: Any) -> str:
    values = {option.name: getattr(options, option.name) for option in fields(options)}
    stated = {
        name: value
        for name, value in (values | {"algorithm": ALGORITHM}).items()
        if name not in _NO_EFFECT and not is_left_out(name, value)
    }
    text = json.dumps([stated, *more], sort_keys=True, default=_hashed)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def is_left_out(name: str, value: Any) -> bool:
    return name in _LEFT_OUT and (value is None or np.isscalar(value)) and value == _LEFT_OUT[name]


def _hashed(array: Any) -> Any:
    return np.shape(array), hashlib.sha256(np.asarray(array).tobytes()).hexdigest()
