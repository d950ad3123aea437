"""The model as users have it: it segments, predicts and saves itself."""

import os
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

import msgspec
import numpy as np

from fcmseg import pipeline, storage, table_pipeline, threads
from fcmseg.engine.normalizing import to_rows
from fcmseg.errors import FileError, InputError, warn
from fcmseg.io.opening import open_image
from fcmseg.io.writing import write_bytes
from fcmseg.model import BaseModel
from fcmseg.options import ApplyOptions, Options, check, parse, shows
from fcmseg.representations import catalog
from fcmseg.results import Clustering, Segmentation

LARGEST_FILE = 1 << 28


class Model(BaseModel):
    """A set of classes. Made by `fit`, `teach` and `load`, and on every result as `.model`."""

    @shows(ApplyOptions)
    def segment(self, image: Any, **options: Unpack[ApplyOptions]) -> Segmentation[Self]:
        """Label an image with these classes.

        `smooth` and `min_size`, if they are given, replace the model's own.

        Parameters
        ----------
        image : path, array, PIL image, video frame or Dask array
        **options

        Examples
        --------
        >>> import fcmseg
        >>> fcmseg.fit([[[10, 12], [200, 203]]], 2).segment([[190, 30]]).labels.tolist()
        [[1, 0]]
        """
        began, checked = time.perf_counter(), parse(options, ApplyOptions)
        model = self.adjusted(checked, options)
        with threads.using(checked.n_threads):
            opened = open_image(image, model.opening(checked), copy=True)
            result = pipeline.apply(model, opened, began)
        warn(*opened.notes)
        return result

    def predict(self, rows: Any, *, n_threads: int | None = None) -> Clustering[Self]:
        """Give these classes to rows; for a model of images, to rows of colours in its units."""
        began, channels = time.perf_counter(), self.space.channels
        check("n_threads", n_threads)
        if not self.representation.by_color:
            raise InputError(
                "this model looks at a pixel's surroundings, so use segment, not predict"
            )
        values, names = to_rows(rows)
        if np.ndim(rows) == 1 and len(values) == channels:
            values = values.T
        columns = getattr(self.space, "columns", None)
        if names and columns and names != columns:
            if missing := [name for name in columns if name not in names]:
                raise InputError(
                    f"the rows lack the column {missing[0]!r}, which the model was fitted on"
                )
            values = values.take([names.index(name) for name in columns], axis=1)
        if values.shape[1] != channels:
            raise InputError(
                f"the rows have {values.shape[1]} columns, but the model has {channels}"
            )
        with threads.using(n_threads):
            return table_pipeline.apply(self, values, began)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save as JSON, for `fcmseg.load`."""
        write_bytes(Path(path), storage.dumps(self).encode())

    def adjusted(self, options: Options, given: Mapping[str, Any]) -> Self:
        """The model with the `smooth` and `min_size` of `options`, where those were `given`."""
        model = replace(self, min_size=options.min_size) if "min_size" in given else self
        if "smooth" not in given:
            return model
        spec = msgspec.structs.replace(self.representation.spec, smooth=options.smooth)
        return replace(model, representation=catalog.from_spec(spec))


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model that `Model.save` wrote. The file is data: loading runs nothing from it."""
    path = Path(path)
    if path.stat().st_size > LARGEST_FILE:
        raise FileError(f"{path} is not a model: it is over {LARGEST_FILE >> 20} MB")
    return storage.loads(path.read_bytes(), str(path), Model)
