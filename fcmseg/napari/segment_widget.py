"""Segment an image layer. The labels follow the controls."""

from typing import Any

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLabel, QSpinBox, QWidget
from superqt import QLabeledSlider

import fcmseg
from fcmseg.engine.methods import METHODS
from fcmseg.napari.background import Background, Progress
from fcmseg.napari.layers import ImagePicker, ResultLayer, for_a_layer
from fcmseg.options import COLOR_SPACES, THINGS, Options

MOST_CLASSES = 20
OFF = "off"


class SegmentWidget(QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.picker, self.background = ImagePicker(napari_viewer), Background()
        self.thing, self.method = _choice(OFF, *THINGS), _choice(*METHODS)
        self.color_space, self.smooth = _choice(*COLOR_SPACES), _choice(OFF, "auto", 1, 2, 4, 8)
        self.flatten = _choice(OFF, "auto", 64, 128, 256, 512)
        self.classes = QLabeledSlider(Qt.Orientation.Horizontal)
        self.classes.setRange(2, MOST_CLASSES)
        self.classes.setValue(Options.n_clusters)
        self.membership, self.uncertainty, self.shares = QSpinBox(), QCheckBox(), QLabel()
        self.membership.setRange(0, MOST_CLASSES)
        self.membership.setSpecialValueText(OFF)
        self.shares.setWordWrap(True)
        fractions: Any = {"contrast_limits": (0, 1), "rgb": False}
        self.labels = ResultLayer(napari_viewer, "labels", "classes", opacity=0.5)
        self.memberships = ResultLayer(
            napari_viewer, "image", "membership", colormap="viridis", **fractions
        )
        self.doubts = ResultLayer(
            napari_viewer, "image", "uncertainty", colormap="magma", **fractions
        )
        self._clustering = {
            "classes": self.classes,
            "method": self.method,
            "colour space": self.color_space,
            "smooth": self.smooth,
            "flatten": self.flatten,
        }
        views = {"membership of label": self.membership, "uncertainty": self.uncertainty}
        form = QFormLayout(self)
        form.addRow(self.picker)
        for title, control in {"find": self.thing, **self._clustering, **views}.items():
            form.addRow(title, control)
        form.addRow(self.background)
        form.addRow(self.shares)
        for box in self.findChildren(QComboBox, options=Qt.FindChildOption.FindDirectChildrenOnly):
            box.currentIndexChanged.connect(self.run)
        for signal in (
            self.picker.changed,
            self.classes.valueChanged,
            self.membership.valueChanged,
            self.uncertainty.toggled,
        ):
            signal.connect(self.run)
        self.run()

    def run(self, *_: Any) -> None:
        thing, picked = self.thing.currentData(), self.picker.picked
        for control in self._clustering.values():
            control.setEnabled(not thing)
        if picked is None:
            self.background.cancel()
            self.shares.setText("Open an image, or one of File > Open Sample > fcmseg.")
            return
        options, first = {"find": thing} if thing else self._options(), 0 if thing else 1
        label, wants_uncertainty = self.membership.value(), self.uncertainty.isChecked()

        def job(progress: Progress) -> tuple[Any, ...]:
            image, more = picked.image()
            result = fcmseg.segment(image, **options, **more)
            progress("", 0, 0)
            has_label = 0 < label < first + len(result.shares)
            return (
                for_a_layer(result.labels, first),
                result.memberships[..., label - first].copy() if has_label else None,
                result.uncertainty if wants_uncertainty else None,
                result.shares,
            )

        def show(outcome: tuple[Any, ...]) -> None:
            *arrays, shares = outcome
            for layer, data in zip(
                (self.labels, self.memberships, self.doubts), arrays, strict=True
            ):
                if data is None:
                    layer.remove()
                else:
                    layer.show(data, picked)
            listed = (f"{thing or i}: {share:.1%}" for i, share in enumerate(shares, first) if i)
            self.shares.setText(",  ".join(listed))

        self.background.start(job, show)

    def _options(self) -> dict[str, Any]:
        return {
            "n_clusters": self.classes.value(),
            "method": self.method.currentData(),
            "color_space": self.color_space.currentData(),
            "smooth": self.smooth.currentData() or 0,
            "flatten": self.flatten.currentData(),
        }


def _choice(*values: Any) -> QComboBox:
    box = QComboBox()
    for value in values:
        box.addItem(
            f"{value} pixels" if isinstance(value, int) else value, None if value == OFF else value
        )
    return box
