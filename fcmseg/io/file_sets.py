"""Several files that are one image: a file for each slice of a scan, or for each band."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fcmseg.errors import FileError
from fcmseg.io import bands, formats
from fcmseg.io.raster import Raster, Request, check_size, size_text


@dataclass(frozen=True)
class FileSet:
    paths: tuple[Path, ...]
    as_bands: bool

    def read(self, request: Request) -> Raster:
        if self.as_bands:
            return _stacked(self.paths, request)
        return formats.format_of(self.paths[0]).handler().read_series(self.paths, request)


Source = Path | FileSet


def paths_of(source: Source) -> tuple[Path, ...]:
    return source.paths if isinstance(source, FileSet) else (source,)


def _stacked(paths: Sequence[Path], request: Request) -> Raster:
    parts = [bands.settled(formats.read(paths[0], request))]
    first, shape = parts[0], parts[0].values.shape[:-1]
    check_size(f"the stack of {paths[0]}", shape, len(paths), request.max_pixels)
    for path in paths[1:]:
        parts.append(part := bands.settled(formats.read(path, request)))
        if part.values.shape[:-1] != shape:
            raise FileError(
                f"cannot stack {path}, which is {size_text(part.values.shape[:-1])}, on "
                f"{paths[0]}, which is {size_text(shape)}; resample it, or leave it out"
            )
        if first.geometry.lies_apart_from(part.geometry, shape):
            raise FileError(f"cannot stack {path} on {paths[0]}, as they lie in different places")
        check_size(path, shape, sum(one.values.shape[-1] for one in parts), request.max_pixels)
    masked = None
    if any(part.keep is not None for part in parts):  # by band, since `channels` may drop some
        missing = (False if part.keep is None else ~part.keep[..., None] for part in parts)
        shapes = (part.values.shape for part in parts)
        masked = np.concatenate(list(map(np.broadcast_to, missing, shapes)), axis=-1)
    values = np.concatenate([part.values for part in parts], axis=-1)
    name = f"the stack of {paths[0]}"
    return replace(first, values=values, keep=None, alpha=None, masked=masked, name=name)
