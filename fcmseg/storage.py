"""A model as versioned JSON. docs/models.md describes the format."""

import json
import math
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType

from fcmseg import options
from fcmseg.engine.classes import Classes
from fcmseg.engine.iteration import Iteration
from fcmseg.engine.methods.method import method_named
from fcmseg.engine.table_space import TableSpace
from fcmseg.errors import FileError
from fcmseg.image_space import ImageSpace
from fcmseg.io.value_range import ValueRange
from fcmseg.kernels.views import Array
from fcmseg.measure.exposure import N_MAIN
from fcmseg.model import BaseModel, FitRecord
from fcmseg.representations import catalog
from fcmseg.representations.representation import FlattenSpec, LearntSpec, Spec, TaughtSpec

Model = TypeVar("Model", bound=BaseModel)

VERSION = 4

Count = Annotated[int, Meta(ge=0)]
Size = Annotated[float, Meta(ge=0)]
Scale = Annotated[float, Meta(gt=0)]


class _Header(Struct):
    format: Literal["fcmseg-model"]
    version: Annotated[int, Meta(ge=1)]


class _Image(Struct, omit_defaults=True):
    color_space: str
    channels: Annotated[int, Meta(ge=1)]
    kind: Annotated[str, Meta(pattern=r"^(bool|u?int\d+|float\d+)$")]
    low: float
    high: float
    offset: float | list[float]
    scale: Scale | list[Scale]
    normalize: str | None = None
    bulk: tuple[float, float] | None = None


class _Table(Struct):
    offset: Annotated[list[float], Meta(min_length=1)]
    scale: list[Scale]
    unit: Scale
    columns: tuple[str, ...] | None


class _Model(_Header, kw_only=True, omit_defaults=True):
    """The keys in their order. None stands for a number that is not finite.

    A key at its default is left out, so that adding one does not change the text of older models.
    """

    names: tuple[str, ...] | None
    centers: Annotated[list[list[float | None]], Meta(min_length=1)]
    sizes: list[Size]
    method: str
    m: float
    defuzzify: str
    smooth: int | float | Literal["auto"]
    min_size: Count
    superpixels: Count
    superpixel_scales: list[float] | None = msgspec.field(name="region_scales")
    taught: TaughtSpec | None
    learnt: LearntSpec | None = None
    flatten: FlattenSpec | None = None
    find: str | None = None
    image: _Image | UnsetType = UNSET
    table: _Table | UnsetType = UNSET
    bands: Annotated[tuple[Count, ...], Meta(min_length=1)] | None = None
    prototypes: list[list[float]]
    owners: Annotated[list[Count], Meta(min_length=1)]
    floor: Size
    rms: Size
    levels: Annotated[list[float], Meta(min_length=N_MAIN, max_length=N_MAIN)] | None
    background_level: float | None = None
    n_iter: Count
    converged: bool
    objective: float | None
    history: list[float | None]
    scores: dict[int, float | None] | None
    held_out: list[Annotated[float, Meta(ge=0, le=1)] | None] | None = None


def dumps(model: BaseModel) -> str:
    classes, record, space = model.classes, model.record, model.space
    padding = _stored_width(classes.iteration) - classes.prototypes.shape[1]
    levels = [] if record.levels is None else record.levels.tolist()
    stored = _Model(
        format="fcmseg-model",
        version=_least_version(model),
        names=model.names,
        centers=model.class_centers.tolist(),
        sizes=record.sizes.tolist(),
        method=model.method,
        m=model.m,
        defuzzify=model.defuzzify,
        min_size=model.min_size,
        **msgspec.structs.asdict(model.representation.spec),
        image=_stored_image(space) if isinstance(space, ImageSpace) else UNSET,
        table=_stored_table(space) if isinstance(space, TableSpace) else UNSET,
        bands=model.bands,
        prototypes=[row + [1.0] * padding for row in classes.prototypes.tolist()],
        owners=classes.owners.tolist(),
        floor=classes.iteration.floor,
        rms=record.rms,
        levels=levels[:N_MAIN] or None,
        background_level=next(iter(levels[N_MAIN:]), None),
        n_iter=record.n_iter,
        converged=bool(record.converged),
        objective=record.objective,
        history=record.history.tolist(),
        scores=None if record.scores is None else {**record.scores},
        held_out=None if record.held_out is None else record.held_out.tolist(),
    )
    fields = _with_nulls(msgspec.to_builtins(stored, str_keys=True, enc_hook=float))
    # A batch's records hash this very text, so its layout is part of the format.
    lines = [f' "{key}": {json.dumps(value)}' for key, value in fields.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def loads(text: str | bytes, name: str, kind: type[Model]) -> Model:
    try:
        fields = json.loads(text, parse_float=_finite, parse_constant=_finite)
        if (version := msgspec.convert(fields, _Header).version) > VERSION:
            raise FileError(f"{name} is a model of format {version}; upgrade fcmseg to open it")
        return _model(msgspec.convert(fields, _Model, str_keys=True), kind)
    except FileError:
        raise
    except (ValueError, RecursionError, OverflowError, msgspec.ValidationError) as error:
        raise FileError(f"{name} is damaged, or not a model of fcmseg: {error}") from error


def _with_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_nulls(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_with_nulls(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _finite(text: str) -> float:
    _need(math.isfinite(value := float(text)), text)
    return value


def _stored_image(space: ImageSpace) -> _Image:
    channels, dtype, low, high, bulk, _ = space.value_range
    offset, scale = (np.asarray(part).tolist() for part in (space.offset, space.scale))
    return _Image(
        space.color_space, channels, dtype, low, high, offset, scale, space.normalize, bulk
    )


def _least_version(model: BaseModel) -> int:
    """So that an older release opens the models that it can use rightly, and no others."""
    by_band = isinstance(model.space, ImageSpace) and np.ndim(model.space.offset)
    spec = model.representation.spec
    if spec.flatten or spec.find:
        return 4
    return 3 if spec.learnt else 2 if by_band or model.bands else 1


def _stored_table(space: TableSpace) -> _Table:
    return _Table(space.offset.tolist(), space.scale.tolist(), space.unit, space.columns)


def _stored_width(iteration: Iteration) -> int:
    """Format 1 has a column of ones where a method keeps no state."""
    return max(iteration.dims + 1, len(iteration.prototypes_at(np.zeros(iteration.dims))))


# The types above check each value alone. The kernels check nothing, so sizes must agree too.


def _need(condition: Any, key: str) -> None:
    if not condition:
        raise ValueError(f"{key!r} is wrong")


def _array(values: list[Any], key: str, *shape: int) -> Array:
    array = np.array(values, float)
    _need(array.shape == shape, key)
    return array


def _space(stored: _Model) -> ImageSpace | TableSpace:
    if isinstance(table := stored.table, _Table):
        count = len(table.offset)
        _need(table.columns is None or len(table.columns) == count, "columns")
        scales = _array(table.scale, "scale", count)
        return TableSpace(np.array(table.offset), scales, table.unit, table.columns)
    if not isinstance(image := stored.image, _Image):
        raise ValueError("it has neither 'image' nor 'table'")
    options.check("color_space", image.color_space)
    _need(image.color_space == "rgb" or image.channels in (1, 3), "channels")
    _need(len(stored.centers) <= options.MOST_IMAGE_CLASSES, "centers")
    value_range = ValueRange(image.channels, image.kind, image.low, image.high, image.bulk)
    offset, scale = (
        _array(part, key, image.channels) if isinstance(part, list) else part
        for key, part in (("offset", image.offset), ("scale", image.scale))
    )
    options.check("normalize", image.normalize)
    _need(bool(image.normalize) == isinstance(image.scale, list), "scale")
    _need(image.color_space == "rgb" or not (np.ndim(offset) or np.ndim(scale)), "color_space")
    _need(stored.bands is None or len(stored.bands) == image.channels, "bands")
    return ImageSpace(image.color_space, value_range, offset, scale, image.normalize)


def _classes(stored: _Model, dims: int) -> Classes:
    method, owners = method_named(stored.method), np.array(stored.owners, np.int64)
    _need(owners.max() < len(stored.centers), "owners")
    _need(stored.prototypes and len(stored.prototypes[0]) > dims, "prototypes")
    iteration = method.iteration(dims, stored.m, stored.floor)
    prototypes = _array(stored.prototypes, "prototypes", len(owners), _stored_width(iteration))
    for part in iteration.state:
        _need(not part.positive or (iteration.state_of(prototypes, part) > 0).all(), part.name)
    prototypes = prototypes if iteration.state else prototypes[:, :dims].copy()
    return Classes(method, iteration, prototypes, owners, len(stored.centers))


def _model(stored: _Model, kind: type[Model]) -> Model:
    for key in ("method", "m", "defuzzify", "smooth", "find"):
        options.check(key, getattr(stored, key))
    space, count = _space(stored), len(stored.centers)
    centers = _array(stored.centers, "centers", count, space.channels)
    representation = catalog.from_spec(
        Spec(*(getattr(stored, key) for key in Spec.__struct_fields__))
    )
    if isinstance(space, TableSpace):
        _need(representation.spec == Spec(), "table")
    classes = _classes(
        stored, representation.dims(space) if isinstance(space, ImageSpace) else space.dims
    )
    _need(representation.n_prototypes in (0, len(classes.owners)), "weights")
    _need(not np.isnan(centers[classes.owners]).any(), "centers")
    _need(stored.names is None or len(stored.names) == count, "names")
    scores = stored.scores
    background = [] if stored.background_level is None else [stored.background_level]
    record = FitRecord(
        _array(stored.sizes, "sizes", count),
        stored.rms,
        None if stored.levels is None else np.array(stored.levels + background),
        stored.n_iter,
        stored.converged,
        math.nan if stored.objective is None else stored.objective,
        np.array(stored.history, float),
        None if scores is None else {k: math.nan if v is None else v for k, v in scores.items()},
        None if stored.held_out is None else _array(stored.held_out, "held_out", count),
    )
    return kind(
        space,
        representation,
        classes,
        centers,
        record,
        stored.defuzzify,
        stored.min_size,
        stored.names,
        stored.bands,
    )
