"""The space in which a table's rows are clustered."""

from dataclasses import dataclass

import numpy as np

from fcmseg.engine.normalizing import normalization
from fcmseg.engine.samples import Coordinates
from fcmseg.engine.summaries import power_of_two
from fcmseg.errors import OptionError
from fcmseg.kernels.views import Array


@dataclass(frozen=True, eq=False)
class TableSpace:
    """Rows become coordinates as (row - offset) * scale."""

    offset: Array
    scale: Array
    unit: float  # the length of a coordinate: in the table's units, or 1 if it was normalised
    columns: tuple[str, ...] | None

    @classmethod
    def of(
        cls,
        rows: Array,
        weights: Array | None,
        normalize: str | None,
        columns: tuple[str, ...] | None,
    ) -> "TableSpace":
        # Any point among the rows serves as the origin, so that a large offset costs no digits.
        used = rows if weights is None else rows[weights > 0]
        some = used[:: max(1, len(used) // 256)]
        offset = np.sort(some, axis=0)[len(some) // 2]
        if normalize:
            return cls(offset, 1 / normalization(rows, normalize, weights)[1], 1.0, columns)
        unit = power_of_two(float(np.abs(some - offset).max() or np.abs(used - offset).max() or 1))
        return cls(offset, np.full(len(offset), 1 / unit), unit, columns)

    @property
    def channels(self) -> int:
        return len(self.offset)

    dims = channels

    def coordinates(self) -> Coordinates:
        return Coordinates(self.offset, self.scale, self.dims, np.float64)

    def start_at(self, centers: Array) -> Array:
        """Bring the centres of the option `init` to coordinates."""
        if centers.shape[1] != self.channels:
            raise OptionError(
                f"init has shape {centers.shape}, but needs ({len(centers)}, {self.channels})"
            )
        return np.asarray((centers - self.offset) * self.scale)

    def to_values(self, points: Array) -> Array:
        return np.asarray(points / self.scale + self.offset)
