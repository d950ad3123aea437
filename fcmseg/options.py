"""Every option's name, default, check and description, for all calls and the command line.

This module imports no kernel: `fcmseg --help` reads it.
"""

import difflib
import inspect
import math
import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict, TypeVar

import numpy as np

from fcmseg.engine.methods import METHODS
from fcmseg.engine.settings import DEFUZZIFIERS, NORMALIZATIONS, STARTS, Settings
from fcmseg.errors import OptionError
from fcmseg.lengths import lengths_in

COLOR_SPACES = ("rgb", "lab", "gray")
MOST_IMAGE_CLASSES = 255  # labels are bytes, and one value means "left out"
LARGEST_M = 100
MOST_ITERATIONS = 1_000_000
MOST_STARTS = 10_000
WIDEST_SMOOTH = 20
FINEST_SHADING = 8  # pixels
THINGS = ("flame", "green", "sky", "ink")

Call = TypeVar("Call", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Options(Settings):
    n_threads: int | None = None
    mask: Any = None
    roi: Any = None
    channel_axis: Any = "auto"
    channels: Any = None
    stack: bool = False
    pixel_size: Any = None
    max_pixels: int = 300_000_000
    color_space: str = "rgb"
    smooth: Any = 0
    superpixels: Any = False
    flatten: Any = None
    find: str | None = None
    min_size: int = 0
    every: int = 1
    sample_weight: Any = None
    normalize: str | None = None
    unmarked: Any = "auto"


# Which call takes which. An editor completes `**options` from these.


class _Threads(TypedDict, total=False):
    n_threads: int | None


class _Seed(TypedDict, total=False):
    random_state: int | None


class _Clustering(_Threads, _Seed, total=False):
    method: str
    m: float | None
    eta: str
    init: Any
    n_init: int | str
    max_iter: int
    tol: float
    defuzzify: str


class _Pixels(_Threads, total=False):
    mask: Any
    roi: Sequence[int] | None
    channel_axis: int | str | None
    channels: Sequence[int] | None
    stack: bool
    pixel_size: float | str | Sequence[float | str] | None
    max_pixels: int
    min_size: int


class ApplyOptions(_Pixels, total=False):
    smooth: float | str


class SegmentOptions(_Clustering, ApplyOptions, total=False):
    color_space: str
    superpixels: bool | int
    flatten: float | str | None
    find: str | None
    normalize: str | None


class FitOptions(SegmentOptions, total=False):
    every: int


class ReuseOptions(ApplyOptions, total=False):
    """Those of a batch that is given its model."""

    every: int


class TeachOptions(_Pixels, _Seed, total=False):
    unmarked: Any


class TableOptions(_Clustering, total=False):
    sample_weight: Any
    normalize: str | None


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


def _is_bands(value: Any) -> bool:
    listed = isinstance(value, (tuple, list, range, np.ndarray)) and np.ndim(value) == 1
    return listed and len(value) > 0 and all(is_whole(band, 0) for band in value)


class Rule(NamedTuple):
    meaning: str
    wanted: str
    test: Callable[[Any], bool]


def _choice(meaning: str, words: Collection[str], *also: None) -> Rule:
    return Rule(meaning, f"one of {', '.join(words)}", lambda v: _is(v, *words, *also))


RULES = {
    "n_clusters": Rule(
        "The number of classes.",
        'a whole number from 1 up, or "auto"',
        lambda v: is_whole(v) or _is(v, "auto"),
    ),
    "method": _choice("The kind of c-means.", METHODS),
    "m": Rule(
        "The fuzziness. By default 2, lowered if the centres collapse.",
        f"a number above 1, at most {LARGEST_M}",
        lambda v: v is None or (is_number(v, 1, LARGEST_M) and v > 1),
    ),
    "eta": _choice("Whether pcm estimates η once, or at each iteration.", ("fixed", "update")),
    "init": Rule(
        "Where the centres start.",
        f"one of {', '.join(STARTS)}, or an array of finite centres",
        lambda v: _is(v, *STARTS) or _is_centers(v),
    ),
    "n_init": Rule(
        "The number of starts; the lowest objective wins.",
        f'a whole number from 1 to {MOST_STARTS}, or "auto"',
        lambda v: is_whole(v, 1, MOST_STARTS) or _is(v, "auto"),
    ),
    "max_iter": Rule(
        "The most iterations.",
        f"a whole number from 1 to {MOST_ITERATIONS}",
        lambda v: is_whole(v, 1, MOST_ITERATIONS),
    ),
    "tol": Rule(
        "The shift of a centre that counts as none, relative to the data's spread.",
        "a number from 0 up",
        lambda v: is_number(v, 0, math.inf),
    ),
    "defuzzify": _choice("How memberships become a class.", DEFUZZIFIERS),
    "random_state": Rule(
        "The seed of all random draws.",
        "a whole number from 0 up, or None",
        lambda v: v is None or is_whole(v, 0),
    ),
    "n_threads": Rule(
        "Threads; by default, all cores. The result never depends on it.",
        "a whole number from 1 up, or None",
        lambda v: v is None or is_whole(v),
    ),
    "mask": Rule("True or white at the pixels to use.", "an array or a file", lambda v: True),
    "roi": Rule(
        "The part of the image to use.",
        "a box (top, left, bottom, right) in pixels",
        lambda v: v is None or _is_box(v),
    ),
    "channel_axis": Rule(
        "Where an array or a file has its channels; None for grey.",
        'an axis, None or "auto"',
        lambda v: _is(v, "auto", None) or is_whole(v, -5, 4),
    ),
    "channels": Rule(
        "The bands to use, in this order.",
        "a list of band numbers from 0",
        lambda v: v is None or _is_bands(v),
    ),
    "stack": Rule(
        "The files of a list or a folder are the bands of one image.",
        "True or False",
        lambda v: isinstance(v, (bool, np.bool_)),
    ),
    "pixel_size": Rule(
        "A pixel's side, in place of what the file says.",
        'a length above 0, such as 0.5 or "0.5 mm", or one for each axis',
        lambda v: v is None or 0 < len(lengths_in(v)) <= 3,
    ),
    "max_pixels": Rule("Larger images are refused.", "a whole number from 1 up", is_whole),
    "color_space": _choice("The space in which colours are compared.", COLOR_SPACES),
    "smooth": Rule(
        "For noise: how far neighbours vote on a pixel's class.",
        f'a reach in pixels from 0 to {WIDEST_SMOOTH}, or "auto"',
        lambda v: is_number(v, 0, WIDEST_SMOOTH) or _is(v, "auto"),
    ),
    "superpixels": Rule(
        "For photos: cluster small areas that follow the edges, in place of pixels.",
        "True, False, or roughly how many (2 or more)",
        lambda v: isinstance(v, (bool, np.bool_)) or is_whole(v, 2),
    ),
    "flatten": Rule(
        "For uneven light: divide by a smooth field that is fitted with the classes.",
        f'"auto", or the size in pixels of the finest shading to remove, from {FINEST_SHADING} up',
        lambda v: _is(v, "auto", None) or is_number(v, FINEST_SHADING, math.inf),
    ),
    "find": _choice("A thing to find, as class 1, with no marks and no settings.", THINGS, None),
    "min_size": Rule(
        "Smaller regions join their neighbours.",
        "a whole number of pixels from 0 up",
        lambda v: is_whole(v, 0),
    ),
    "every": Rule("Take every Nth frame of a video.", "a whole number from 1 up", is_whole),
    "sample_weight": Rule("How much each row counts.", "a number for each row", lambda v: True),
    "normalize": _choice("How to bring the columns, or bands, to one scale.", NORMALIZATIONS, None),
    "unmarked": Rule(
        "The number or colour that the marks have where nothing is marked.",
        'a number, a colour, None or "auto"',
        lambda v: v is None or isinstance(v, (str, tuple, list)) or is_whole(v, -math.inf),
    ),
}


def check_picking(split: Any, fill_holes: Any, largest: Any) -> None:
    """The options of `regions`."""
    for name, value in (("split", split), ("fill_holes", fill_holes)):
        if not isinstance(value, (bool, np.bool_)):
            raise OptionError(f"{name} must be True or False, not {value!r}")
    if not (largest is None or isinstance(largest, bool) or is_whole(largest)):
        raise OptionError(f"largest must be a whole number from 1 up, or None, not {largest!r}")


def names_in(options: type) -> tuple[str, ...]:
    return tuple(name for name in RULES if name in options.__annotations__)


def check(name: str, value: Any) -> None:
    """Raise OptionError unless `value` suits the option `name`."""
    if not RULES[name].test(value):
        raise OptionError(f"{name} must be {RULES[name].wanted}, not {value!r}")


def parse(given: Mapping[str, Any], allowed: type, n_clusters: Any = None) -> Options:
    """Check the options that a call was given, and fill in the defaults."""
    for name, value in given.items():
        if name not in allowed.__annotations__:
            shown = f"{name}={value!r}" if np.isscalar(value) else name
            close = difflib.get_close_matches(name, ("n_clusters", *names_in(allowed)), 1)
            known = close and close[0] != name
            hint = (
                f"did you mean {close[0]}?" if known else f"it takes {', '.join(names_in(allowed))}"
            )
            raise OptionError(f"{shown} is not an option of this call; {hint}")
    values = dict(given) if n_clusters is None else {"n_clusters": n_clusters, **given}
    for name, value in values.items():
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
    if values.get("channels") is not None:
        values["channels"] = tuple(map(int, values["channels"]))
    if values.get("normalize") and values.get("color_space", "rgb") != "rgb":
        raise OptionError(
            f"normalize scales each band, so color_space cannot be {values['color_space']!r}"
        )
    if values.get("find"):
        _check_nothing_beside_find(values)
        values["n_clusters"] = 2
    count = values.get("n_clusters")
    if "color_space" in allowed.__annotations__ and is_whole(count, MOST_IMAGE_CLASSES + 1):
        raise OptionError(
            f"n_clusters must be at most {MOST_IMAGE_CLASSES} for images, not {count}"
        )
    return Options(**values) if values else DEFAULTS


def _check_nothing_beside_find(values: Mapping[str, Any]) -> None:
    allowed = {"find", "every", "random_state", *_Pixels.__annotations__}
    for name, value in values.items():
        usual = 2 if name == "n_clusters" else getattr(Options, name)
        if name not in allowed and not np.array_equal(value, usual):
            raise OptionError(
                f"{name} does not apply to find={values['find']!r}, which has its own way to two "
                "classes; for classes within them, pass its binary mask as the mask of another call"
            )


DEFAULTS = Options()


def shows(options: type) -> Callable[[Call], Call]:
    """List a call's `**options` in its signature, and in its docstring in place of that line."""

    def listed(call: Call) -> Call:
        signature = inspect.signature(call)
        parameters, lines = list(signature.parameters.values())[:-1], []
        for name in names_in(options):
            default, kind = getattr(Options, name), inspect.Parameter.KEYWORD_ONLY
            annotation = options.__annotations__[name]
            parameters.append(inspect.Parameter(name, kind, default=default, annotation=annotation))
            rule = RULES[name]
            lines += [f"{name} : {rule.wanted}; default {default!r}", f"    {rule.meaning}"]
        call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        call.__doc__ = inspect.cleandoc(call.__doc__ or "").replace("**options", "\n".join(lines))
        return call

    return listed
