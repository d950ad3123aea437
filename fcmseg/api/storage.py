"""A model as versioned JSON. docs/models.md describes the format."""

import dataclasses
import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.api.model import Model
from fcmseg.engine import options
from fcmseg.engine.classes import Classes
from fcmseg.engine.methods import METHODS
from fcmseg.engine.tables import TableSpace
from fcmseg.errors import FileError
from fcmseg.files.writing import write_bytes
from fcmseg.images import features
from fcmseg.images.exposure import QUANTILES
from fcmseg.images.features import Sight
from fcmseg.images.spaces import Space
from fcmseg.kernels.jit import Array

FORMAT, VERSION = "fcmseg-model", 1
LARGEST_FILE = 1 << 28


def save(model: Model, path: Path) -> None:
    write_bytes(path, dumps(model).encode())


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model that `Model.save` wrote. The file is data: loading runs nothing from it."""
    path = Path(path)
    if path.stat().st_size > LARGEST_FILE:
        raise FileError(f"{path} is not a model: it is over {LARGEST_FILE >> 20} MB")
    return loads(path.read_bytes(), str(path))


def dumps(model: Model) -> str:
    classes = model.classes
    fields = {
        "format": FORMAT,
        "version": VERSION,
        "names": model.names,
        "centers": model.class_centers,
        "sizes": model.class_sizes,
        "method": classes.method_name,
        "m": classes.m,
        "defuzzify": model.defuzzify,
        "smooth": model.smooth,
        "min_size": model.min_size,
        "superpixels": model.superpixels,
        "region_scales": model.region_scales,
        "taught": model.sight,
        "image" if isinstance(model.space, Space) else "table": model.space,
        "prototypes": classes.prototypes,
        "owners": classes.owners,
        "floor": classes.floor,
        "rms": model.rms,
        "levels": model.levels,
        "n_iter": model.n_iter,
        "converged": model.converged,
        "objective": model.objective,
        "history": model.history,
        "scores": model.scores,
    }
    lines = [
        f' "{key}": {json.dumps(_plain(value), allow_nan=False)}' for key, value in fields.items()
    ]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def loads(text: str | bytes, name: str) -> Model:
    try:
        fields = json.loads(text)
        _need(isinstance(fields, dict) and fields.get("format") == FORMAT, "format")
        if options.is_whole(fields["version"], VERSION + 1):
            raise FileError(
                f"{name} is a model of format {fields['version']}; upgrade fcmseg to open it"
            )
        _need(fields["version"] == VERSION, "version")
        return _model(fields)
    except FileError:
        raise
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise FileError(f"{name} is damaged, or not a model of fcmseg: {cause}") from error


# The kernels check nothing, so every size and range is checked here.


def _need(condition: Any, key: str) -> None:
    if not condition:
        raise ValueError(f"{key!r} is wrong")


def _numbers(
    fields: dict[str, Any], key: str, *shape: int, low: float = -np.inf, gaps: bool = False
) -> Array:
    array = np.array(fields[key], float)
    _need(
        array.shape == shape
        and (np.isfinite(array) & (array >= low) | gaps & np.isnan(array)).all(),
        key,
    )
    return array


def _names(names: Any, count: int, key: str) -> tuple[str, ...] | None:
    _need(
        names is None
        or (
            isinstance(names, list)
            and len(names) == count
            and all(isinstance(n, str) for n in names)
        ),
        key,
    )
    return None if names is None else tuple(names)


def _space(fields: dict[str, Any]) -> Space | TableSpace:
    if "table" in fields:
        table = fields["table"]
        count = len(table["offset"])
        offset, scale = (
            _numbers(table, "offset", count),
            _numbers(table, "scale", count, low=1e-308),
        )
        _need(count and not fields["superpixels"] and not fields["taught"], "table")
        return TableSpace(
            offset,
            scale,
            float(_numbers(table, "unit", low=1e-308)),
            _names(table["columns"], count, "columns"),
        )
    image = fields["image"]
    options.check("color_space", image["color_space"])
    channels, kind = image["channels"], image["kind"]
    _need(
        options.is_whole(channels) and (image["color_space"] == "rgb" or channels in (1, 3)),
        "channels",
    )
    _need(isinstance(kind, str) and np.dtype(kind).kind in "buif", "kind")
    low, high, origin = (float(_numbers(image, key)) for key in ("low", "high", "offset"))
    return Space(
        image["color_space"],
        channels,
        kind,
        low,
        high,
        origin,
        float(_numbers(image, "scale", low=1e-308)),
    )


def _sight(taught: dict[str, Any], space: Space) -> Sight:
    _need(taught["kind"] in features.KINDS, "kind")
    _need(options.is_whole(taught["largest_cell"], 1, 64), "largest_cell")
    _need(options.is_number(taught["reach"], 0, options.WIDEST_SMOOTH), "reach")
    count = features.n_features(taught["kind"], space.dims, space.color_space == "lab")
    return Sight(
        taught["kind"],
        taught["largest_cell"],
        float(taught["reach"]),
        _numbers(taught, "scales", count),
    )


def _model(fields: dict[str, Any]) -> Model:
    for key in ("method", "m", "defuzzify", "smooth", "min_size"):
        options.check(key, fields[key])
    space, count = _space(fields), len(fields["centers"])
    _need(
        count and (isinstance(space, TableSpace) or count <= options.MOST_IMAGE_CLASSES), "centers"
    )
    _need(
        options.is_whole(fields["superpixels"], 0)
        and not (fields["superpixels"] and fields["taught"]),
        "superpixels",
    )
    sight = (
        _sight(fields["taught"], space) if fields["taught"] and isinstance(space, Space) else None
    )
    dims = len(sight.scales) if sight else space.dims + 2 * bool(fields["superpixels"])
    owners = fields["owners"]
    _need(owners and all(options.is_whole(owner, 0, count - 1) for owner in owners), "owners")
    _need(sight or len(owners) > max(owners), "owners")
    method = METHODS[fields["method"]]
    prototypes = _numbers(
        fields, "prototypes", len(owners), dims + (dims**2 if method.has_shapes else 1)
    )
    _need(not method.needs_eta or (prototypes[:, -1] > 0).all(), "prototypes")
    floor = float(_numbers(fields, "floor", low=0))
    centers = _numbers(fields, "centers", count, space.channels, gaps=True)
    _need(not np.isnan(centers[owners]).any(), "centers")
    region_scales = _numbers(fields, "region_scales", dims) if fields["superpixels"] else None
    _need((fields["region_scales"] is None) == (region_scales is None), "region_scales")
    scores = fields["scores"] and {
        int(k): float(np.array(v, float)) for k, v in fields["scores"].items()
    }
    return Model(
        space,
        Classes(
            fields["method"],
            float(fields["m"]),
            floor,
            prototypes,
            np.array(owners, np.int64),
            count,
        ),
        centers,
        _numbers(fields, "sizes", count, low=0),
        float(_numbers(fields, "rms", low=0)),
        defuzzify=fields["defuzzify"],
        names=_names(fields["names"], count, "names"),
        smooth=fields["smooth"],
        min_size=fields["min_size"],
        superpixels=fields["superpixels"],
        region_scales=region_scales,
        sight=sight,
        levels=None if fields["levels"] is None else _numbers(fields, "levels", len(QUANTILES)),
        n_iter=int(fields["n_iter"]),
        converged=bool(fields["converged"]),
        objective=float(_numbers(fields, "objective", gaps=True)),
        history=_numbers(fields, "history", len(fields["history"]), gaps=True),
        scores=scores,
    )
