"""What a format can do. Each format's module has a subclass, which overrides what it supports."""

import tempfile
from pathlib import Path
from typing import Any

from fcmseg.io.layer import Layer
from fcmseg.io.raster import Raster, StoredRaster


class Handler:
    def read(self, path: Path, max_pixels: int, channel_axis: Any) -> Raster:
        """Load the file, but refuse from its header one of over `max_pixels`."""
        raise NotImplementedError

    def is_large(self, path: Path) -> bool:
        """Whether the file is better read by blocks, and `open_large` can do that."""
        return False

    def open_large(self, path: Path, channel_axis: Any) -> StoredRaster:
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
