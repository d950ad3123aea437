"""Every option's name, default and check, for all calls and the command line.

This module must not import the kernels: `fcmseg --help` reads it.
"""

import difflib
import math
import numbers
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from fcmseg.errors import OptionError

METHODS = ("fcm", "hcm", "pcm", "lee", "pcm1", "pfcm", "gk")
STARTS = ("hcm", "random", "memberships", "genetic")
DEFUZZIFIERS = ("max", "median", "mean")
COLOR_SPACES = ("rgb", "lab", "gray")
NORMALIZATIONS = ("z-score", "min-max", "max")
MOST_IMAGE_CLASSES = 255
LARGEST_M = 100
MOST_ITERATIONS = 1_000_000
MOST_STARTS = 10_000
WIDEST_SMOOTH = 20

Test = Callable[[Any], bool]


def is_whole(value: Any, low: float = 1, high: float = math.inf) -> bool:
    return isinstance(value, numbers.Integral) and is_number(value, low, high)


def is_number(value: Any, low: float, high: float) -> bool:
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return bool(real and low <= value <= high and math.isfinite(value))


def _is(value: Any, *words: str | None) -> bool:
    return (value is None or isinstance(value, str)) and value in words


def _is_centers(value: Any) -> bool:
    try:
        centers = np.asarray(value, float)
    except (TypeError, ValueError):
        return False
    return centers.ndim in (1, 2) and centers.size > 0 and bool(np.isfinite(centers).all())


def _is_box(value: Any) -> bool:
    listed = isinstance(value, (tuple, list, np.ndarray)) and np.ndim(value) == 1
    return listed and len(value) in (4, 6) and all(is_whole(edge, 0) for edge in value)


def _option(default: Any, wanted: str, test: Test) -> Any:
    return field(default=default, metadata={"wanted": wanted, "test": test})


def _choice(default: str | None, words: tuple[str, ...]) -> Any:
    return _option(default, f"one of {', '.join(words)}", lambda v: _is(v, default, *words))


@dataclass(frozen=True, eq=False)
class Options:
    n_clusters: Any = _option(
        3, 'a whole number from 1 up, or "auto"', lambda v: is_whole(v) or _is(v, "auto")
    )
    method: str = _choice("fcm", METHODS)
    m: float | None = _option(
        None,
        f"a number above 1, at most {LARGEST_M}",
        lambda v: v is None or (is_number(v, 1, LARGEST_M) and v > 1),
    )
    eta: str = _choice("fixed", ("fixed", "update"))
    init: Any = _option(
        "hcm",
        f"one of {', '.join(STARTS)}, or an array of finite centres",
        lambda v: _is(v, *STARTS) or _is_centers(v),
    )
    n_init: Any = _option(
        "auto",
        f'a whole number from 1 to {MOST_STARTS}, or "auto"',
        lambda v: is_whole(v, 1, MOST_STARTS) or _is(v, "auto"),
    )
    max_iter: int = _option(
        400,
        f"a whole number from 1 to {MOST_ITERATIONS}",
        lambda v: is_whole(v, 1, MOST_ITERATIONS),
    )
    tol: float = _option(4e-5, "a number from 0 up", lambda v: is_number(v, 0, math.inf))
    defuzzify: str = _choice("max", DEFUZZIFIERS)
    random_state: int | None = _option(
        0, "a whole number from 0 up, or None", lambda v: v is None or is_whole(v, 0)
    )
    n_threads: int | None = _option(
        None, "a whole number from 1 up, or None", lambda v: v is None or is_whole(v)
    )
    mask: Any = None
    roi: Any = _option(
        None, "a box (top, left, bottom, right) in pixels", lambda v: v is None or _is_box(v)
    )
    channel_axis: Any = _option(
        "auto", 'an axis, None or "auto"', lambda v: _is(v, "auto", None) or is_whole(v, -4, 3)
    )
    max_pixels: int = _option(300_000_000, "a whole number from 1 up", is_whole)
    color_space: str = _choice("rgb", COLOR_SPACES)
    smooth: Any = _option(
        0,
        f'a reach in pixels from 0 to {WIDEST_SMOOTH}, or "auto"',
        lambda v: is_number(v, 0, WIDEST_SMOOTH) or _is(v, "auto"),
    )
    superpixels: Any = _option(
        False,
        "True, False, or roughly how many (2 or more)",
        lambda v: isinstance(v, (bool, np.bool_)) or is_whole(v, 2),
    )
    min_size: int = _option(0, "a whole number of pixels from 0 up", lambda v: is_whole(v, 0))
    every: int = _option(1, "a whole number from 1 up", is_whole)
    sample_weight: Any = None
    normalize: str | None = _choice(None, NORMALIZATIONS)

    @property
    def centers_given(self) -> bool:
        return not isinstance(self.init, str)


_FIELDS = {option.name: option for option in fields(Options)}
CLUSTERING = (
    *("n_clusters", "method", "m", "eta", "init", "n_init", "max_iter", "tol"),
    *("defuzzify", "random_state", "n_threads"),
)
READING = ("mask", "roi", "channel_axis", "max_pixels", "n_threads")
NEIGHBOURHOOD = ("smooth", "superpixels", "min_size")
FOR_IMAGES = tuple(dict.fromkeys((*CLUSTERING, *READING, *NEIGHBOURHOOD, "color_space")))
FOR_TABLES = (*CLUSTERING, "sample_weight", "normalize")


def check(name: str, value: Any) -> None:
    """Raise OptionError unless `value` suits the option `name`."""
    rule = _FIELDS[name].metadata
    if rule and not rule["test"](value):
        raise OptionError(f"{name} must be {rule['wanted']}, not {value!r}")


def parse(given: Mapping[str, Any], allowed: Collection[str]) -> Options:
    """Check the options that a call was given, and fill in the defaults."""
    values = {k: v for k, v in given.items() if not (k == "n_clusters" and v is None)}
    for name, value in values.items():
        if name not in allowed:
            shown = f"{name}={value!r}" if np.isscalar(value) else name
            close = difflib.get_close_matches(name, allowed, 1)
            hint = f"did you mean {close[0]}?" if close else f"it takes {', '.join(allowed)}"
            raise OptionError(f"{shown} is not an option of this call; {hint}")
        check(name, value)
        if isinstance(value, np.generic):
            values[name] = value.item()
    if not isinstance(values.get("init", ""), str):
        centers = np.array(values["init"], float)
        values["init"] = centers.reshape(len(centers), -1)
        if values.setdefault("n_clusters", len(centers)) != len(centers):
            raise OptionError(
                f"init has shape {centers.shape}, but n_clusters is {values['n_clusters']!r}; "
                "pass one centre for each class"
            )
    options = Options(**values)
    if "color_space" in allowed and is_whole(options.n_clusters, MOST_IMAGE_CLASSES + 1):
        raise OptionError(
            f"n_clusters must be at most {MOST_IMAGE_CLASSES} for images, not {options.n_clusters}"
        )
    return options
