"""What a format can do. Each format's module has a subclass, which overrides what it supports."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from fcmseg.io.layer import Layer
from fcmseg.io.raster import Raster, Request, StoredRaster


class Handler:
    def read(self, path: Path, request: Request) -> Raster:
        """Load the file, but refuse from its header one of over `max_pixels`."""
        raise NotImplementedError

    def is_large(self, path: Path) -> bool:
        """Whether the file is better read by blocks, and `open_large` can do that."""
        return False

    def open_large(self, path: Path, request: Request) -> StoredRaster:
        raise NotImplementedError

    def parts_of(self, path: Path) -> list[Path]:
        """The other files that the image is read from."""
        return []

    def series_in(self, paths: Sequence[Path]) -> list[list[Path]]:
        """Group the files that are slices of one image. Leave out copies, and what is no image."""
        raise NotImplementedError

    def read_series(self, paths: Sequence[Path], request: Request) -> Raster:
        raise NotImplementedError

    def can_hold(self, layer: Layer) -> bool:
        return False

    def keeps(self, layer: Layer) -> bool:
        """Whether it holds the layer with all of its geometry."""
        return self.can_hold(layer)

    def write(self, path: Path, layer: Layer) -> None:
        """Write a new file. The caller puts it in place once it is whole."""
        raise NotImplementedError

    def encode(self, layer: Layer, suffix: str) -> bytes:
        """The bytes of the file that `write` makes."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"layer{suffix}")
            self.write(path, layer)
            return path.read_bytes()
