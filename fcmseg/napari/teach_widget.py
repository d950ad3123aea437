"""Paint on a labels layer, and the prediction follows each stroke."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import napari
import numpy as np
from napari.layers import Labels
from napari.utils import notifications
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import (
    QComboBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QWidget,
)

import fcmseg
from fcmseg.napari.background import Background, Progress, notify
from fcmseg.napari.class_table import ClassTable
from fcmseg.napari.layers import MADE, ImagePicker, Picked, ResultLayer, first_label, for_a_layer

MODELS = "Models (*.json)"
MOST_LABELS = 254


@dataclass
class _Lesson:
    """An image, with its `Teacher` once a job has needed one."""

    picked: Picked
    teacher: fcmseg.Teacher | None = None

    def __post_init__(self) -> None:
        self._image = functools.cache(self.picked.image)

    def learn(self, marks: Any, progress: Progress) -> fcmseg.Model:
        if marks.max() > MOST_LABELS or marks.min() < 0:
            raise fcmseg.InputError(f"paint with the labels 1 to {MOST_LABELS}")
        image, options = self._image()
        self.teacher = self.teacher or fcmseg.Teacher(image, unmarked=0, **options)
        with warnings.catch_warnings():  # the table says so, and not a notice at each stroke
            warnings.filterwarnings("ignore", "class .* was learnt weakly")
            return self.teacher.learn(marks, progress=progress)

    def labels(self, model: fcmseg.Model) -> Any:
        image, options = self._image()
        return for_a_layer(model.segment(image, **options).labels, first_label(model))

    def interrupt(self) -> None:
        if self.teacher:
            self.teacher.cancel()


class TeachWidget(QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer, self.picker = napari_viewer, ImagePicker(napari_viewer)
        self.background, self.batch = Background(), Background()
        self.marks, self.table, self.status = QComboBox(), ClassTable(), QLabel()
        self.status.setWordWrap(True)
        self.status.setTextFormat(Qt.TextFormat.PlainText)
        self.prediction = ResultLayer(napari_viewer, "labels", "prediction", opacity=0.35)
        self.model: fcmseg.Model | None = None
        self._lesson: _Lesson | None = None
        self._layers: list[Labels] = []
        self._last_marks: Any = None
        self.buttons: dict[str, QPushButton] = {}
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._on_marks)
        form = QFormLayout(self)
        form.addRow(self.picker)
        form.addRow("marks", self._row(self.marks, New=self._add_marks))
        for part in (self.background, self.status, self.table):
            form.addRow(part)
        form.addRow(
            self._row(**{"Save…": self._save, "Load…": self._load, "Run on a folder…": self._run})
        )
        form.addRow(self._row(self.batch, Stop=self.batch.cancel))
        self.picker.changed.connect(self._on_image)
        self.marks.currentIndexChanged.connect(self._on_marks)
        napari_viewer.layers.events.inserted.connect(self._list_marks)
        napari_viewer.layers.events.removed.connect(self._list_marks)
        self._list_marks()
        self._on_image()

    @property
    def marks_layer(self) -> Labels | None:
        return self._layers[self.marks.currentIndex()] if self._layers else None

    def _row(self, *parts: QWidget, **actions: Callable[[], None]) -> QHBoxLayout:
        row = QHBoxLayout()
        for part in parts:
            row.addWidget(part, 1)
        for title, action in actions.items():
            self.buttons[title] = button = QPushButton(title)
            button.clicked.connect(functools.partial(_attempt, action))
            row.addWidget(button)
        return row

    def _list_marks(self, event: Any = None) -> None:
        before, old = self.marks_layer, self._layers
        self._layers = [
            own
            for own in self._viewer.layers
            if isinstance(own, Labels) and MADE not in own.metadata
        ]
        new = [layer for layer in self._layers if layer not in old]
        for layer in new:
            layer.events.name.connect(self._list_marks)
            for changes in ("paint", "data", "set_data"):  # an undo gives only the last
                getattr(layer.events, changes).connect(self._on_paint)
        self.marks.blockSignals(True)
        self.marks.clear()
        self.marks.addItems([layer.name for layer in self._layers])
        self.marks.setCurrentIndex(
            self._layers.index(before) if before in self._layers else len(self._layers) - 1
        )
        self.marks.blockSignals(False)
        if self.marks_layer is not before:
            self._on_marks()

    def _add_marks(self) -> None:
        if self._lesson is None:
            raise fcmseg.InputError("open an image first")
        picked = self._lesson.picked
        layer = self._viewer.add_labels(
            np.zeros(picked.shape, np.uint8), name="marks", opacity=1, **picked.place
        )
        self.marks.setCurrentIndex(self._layers.index(layer))
        layer.mode = "paint"

    def _on_image(self) -> None:
        """Marks belong to the image that they were painted on. Another gets the model as it is."""
        self.background.cancel()
        picked = self.picker.picked
        self._lesson = _Lesson(picked) if picked else None
        if self.model and self._lesson:
            self._predict(lambda progress, model=self.model: model)
        else:
            self._last_marks = None
            self._on_marks()

    def _on_paint(self, event: Any) -> None:
        """Some tools tell of their paint before it is in the layer."""
        self._soon.start()

    def _on_marks(self, *_: Any) -> None:
        lesson, layer = self._lesson, self.marks_layer
        if lesson is None or layer is None:
            self.status.setText(
                "Pick an image, press New, and paint each class with a label of its own."
            )
            return
        marks = np.asarray(layer.data[0] if layer.multiscale else layer.data)
        if self._last_marks is not None and np.array_equal(marks, self._last_marks):
            return
        self._last_marks = marks = marks.copy()
        if (painted := marks[marks != 0]).size and (painted != painted[0]).any():
            self._predict(functools.partial(lesson.learn, marks))
        else:
            self.background.cancel()
            self.status.setText("Paint at least two classes. The background needs a label too.")

    def _predict(self, model_from: Callable[..., Any]) -> None:
        if (lesson := self._lesson) is None:
            return

        def job(progress: Progress) -> tuple[fcmseg.Model, Any]:
            model = model_from(progress)
            progress("Labelling", 0, 0)
            return model, lesson.labels(model)

        def show(outcome: tuple[fcmseg.Model, Any]) -> None:
            self.model, labels = outcome
            self.prediction.show(labels, lesson.picked)
            self.table.fill(self.model, self.prediction.layer)
            self.status.setText("Paint where it is wrong. Double-click a name to change it.")

        self.background.start(job, show, lesson.interrupt)

    def _named_model(self) -> fcmseg.Model:
        if self.model is None:
            raise fcmseg.InputError("there is no model yet; paint two classes, or load one")
        return self.table.named(self.model)

    def _save(self) -> None:
        self._named_model()  # refuses before the dialog
        if path := QFileDialog.getSaveFileName(self, "Save the model", "model.json", MODELS)[0]:
            self._named_model().save(path)

    def _load(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Load a model", "", MODELS)[0]:
            self.model = model = fcmseg.load(path)
            labels = enumerate(model.names or (), first_label(model))
            self.table.names = {
                label: name for label, name in labels if not name.startswith("unused ")
            }
            self._predict(lambda progress: model)

    def _run(self) -> None:
        model = self._named_model()
        inputs = QFileDialog.getExistingDirectory(self, "The folder of images")
        if not (
            out := inputs and QFileDialog.getExistingDirectory(self, "The folder for their masks")
        ):
            return

        def show(batch: fcmseg.Batch) -> None:
            tell = notifications.show_warning if batch.failures else notifications.show_info
            report = batch.out / "report.html"
            tell(f"{batch.n_images} segmented, {len(batch.failures)} failed. See {report}")

        self.batch.start(
            lambda progress: fcmseg.segment_folder(inputs, out, model=model, progress=progress),
            show,
        )


def _attempt(action: Callable[[], None], *_: Any) -> None:
    try:
        action()
    except (fcmseg.InputError, OSError) as error:
        notify(error)
