"""From napari's image layers to an image for fcmseg, and from its results to layers."""

from dataclasses import dataclass
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QFormLayout,
    QListWidget,
    QSizePolicy,
    QWidget,
)

import fcmseg

MADE = "fcmseg"  # the key in the metadata of the layers that hold results


@dataclass(frozen=True)
class Picked:
    """One image layer, or one for each channel."""

    arrays: tuple[Any, ...]
    is_rgb: bool
    channel_axis: int | None  # within a single layer
    place: dict[str, Any]  # the arguments that put a new layer on it

    @property
    def shape(self) -> tuple[int, ...]:
        """That of its labels."""
        shape = self.arrays[0].shape[: -1 if self.is_rgb else None]
        return tuple(length for axis, length in enumerate(shape) if axis != self.channel_axis)

    def image(self) -> tuple[Any, dict[str, Any]]:
        """Return the pixels, and the options that say how to take them. It may load them."""
        if len(self.arrays) > 1 and (self.is_rgb or len({own.shape for own in self.arrays}) > 1):
            raise fcmseg.InputError(
                "layers that are taken as channels must be grey, and of one size"
            )
        sides = [abs(float(side)) for side in self.place["scale"][-3:]]
        options = {"pixel_size": sides} if len(set(sides)) > 1 else {}
        if len(self.arrays) > 1:
            return np.stack(list(map(np.asarray, self.arrays)), axis=-1), options | {
                "channel_axis": -1
            }
        axis = "auto" if self.is_rgb else self.channel_axis
        return np.asarray(self.arrays[0]), options | {"channel_axis": axis}


class ImagePicker(QWidget):
    changed = Signal()

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer, self._layers = viewer, list[Image]()
        self.images, self.axis = QListWidget(), QComboBox()
        self.images.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.images.setToolTip("Pick several, with Ctrl, to take them as the channels of one image")
        self.images.setFixedHeight(64)
        self.axis.addItems(["no axis", "axis 0", "axis 1", "axis 2", "axis 3"])
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("image", self.images)
        form.addRow("channels along", self.axis)
        self.images.itemSelectionChanged.connect(self._on_change)
        self.axis.currentIndexChanged.connect(self._on_change)
        viewer.layers.events.inserted.connect(self._list)
        viewer.layers.events.removed.connect(self._list)
        self._list()

    @property
    def picked(self) -> Picked | None:
        if not (layers := self._selected()):
            return None
        first, axis = layers[0], self.axis.currentIndex() - 1
        has_axis = self.axis.isEnabled() and 0 <= axis < first.ndim
        kept = [own for own in range(first.ndim) if not has_axis or own != axis]
        arrays = tuple(layer.data[0] if layer.multiscale else layer.data for layer in layers)
        return Picked(arrays, first.rgb, axis if has_axis else None, _place_of(first, kept))

    def _selected(self) -> list[Image]:
        return [
            layer for row, layer in enumerate(self._layers) if self.images.item(row).isSelected()
        ]

    def _list(self, event: Any = None) -> None:
        before, old = self._selected(), self._layers
        self._layers = [
            own
            for own in self._viewer.layers
            if isinstance(own, Image) and MADE not in own.metadata
        ]
        chosen = [own for own in self._layers if own in before] or self._layers[-1:]
        self.images.blockSignals(True)
        self.images.clear()
        for row, layer in enumerate(self._layers):
            self.images.addItem(layer.name)
            self.images.item(row).setSelected(layer in chosen)
            if layer not in old:
                layer.events.name.connect(self._list)
                for changes in ("data", "scale", "translate", "rotate", "shear", "affine"):
                    getattr(layer.events, changes).connect(self._on_edit)
        self.images.blockSignals(False)
        if chosen != before:
            self._on_change()

    def _on_edit(self, event: Any) -> None:
        if event.source in self._selected():
            self._on_change()

    def _on_change(self, *_: Any) -> None:
        layers = self._selected()
        self.axis.setEnabled(len(layers) == 1 and layers[0].ndim > 2 and not layers[0].rgb)
        self.changed.emit()


def _place_of(layer: Layer, axes: list[int]) -> dict[str, Any]:
    square, padded = np.ix_(axes, axes), np.ix_([*axes, -1], [*axes, -1])
    return {
        "scale": layer.scale[axes],
        "translate": layer.translate[axes],
        "rotate": layer.rotate[square],
        "shear": layer.shear
        if len(axes) == layer.ndim
        else np.zeros(len(axes) * (len(axes) - 1) // 2),
        "affine": layer.affine.affine_matrix[padded],
        "units": [layer.units[axis] for axis in axes],
    }


def first_label(model: fcmseg.Model) -> int:
    """That of class 0 in a layer, where 0 is not drawn. A model taught here has no class 0."""
    return int(not np.isnan(model.centers[0, 0]))


def for_a_layer(labels: Any, first: int) -> Any:
    """Pixels that are left out get 0."""
    return labels + np.uint8(1) if first else labels * (labels != 255)


class ResultLayer:
    """A layer that is made when it is first needed, and again if the user has removed it."""

    def __init__(self, viewer: napari.Viewer, kind: str, name: str, **look: Any) -> None:
        self._viewer, self._kind, self._look = viewer, kind, look | {"name": name}
        self._picked: Picked | None = None
        self.layer: Layer | None = None

    def show(self, data: Any, picked: Picked) -> None:
        layers = self._viewer.layers
        if self.layer in layers and self._picked and _lie_alike(self._picked, picked):
            self.layer.data = data  # type: ignore[union-attr]
            return
        self.remove()
        active, self._picked = layers.selection.active, picked
        self.layer = Layer.create(
            data, self._look | picked.place | {"metadata": {MADE: True}}, self._kind
        )
        layers.append(self.layer)
        if active in layers:  # the user may be painting on it
            layers.selection.active = active

    def remove(self) -> None:
        if self.layer in self._viewer.layers:
            self._viewer.layers.remove(self.layer)
        self.layer = None


def _lie_alike(one: Picked, other: Picked) -> bool:
    return one.shape == other.shape and all(
        np.array_equal(one.place[key], other.place[key]) for key in one.place
    )
