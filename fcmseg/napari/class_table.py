"""The classes of a taught model: their colours, their names and how well each was learnt."""

import math
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

import fcmseg
from fcmseg.napari.layers import first_label

LABEL, NAME, HELD_OUT = range(3)


class ClassTable(QTableWidget):
    def __init__(self) -> None:
        super().__init__(0, 3)
        self.names: dict[int, str] = {}  # that the user has typed, by label
        self.setHorizontalHeaderLabels(["label", "name", "held out"])
        self.horizontalHeaderItem(HELD_OUT).setToolTip(
            "The overlap with marks that it had not seen"
        )
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.itemChanged.connect(self._on_edit)

    def fill(self, model: fcmseg.Model, layer: Any) -> None:
        """`layer` shows the model's labels."""
        first, scores = first_label(model), model.held_out
        live = [i for i, center in enumerate(model.centers) if not math.isnan(center[0])]
        self.blockSignals(True)
        self.setRowCount(len(live))
        for row, number in enumerate(live):
            score, label = math.nan if scores is None else scores[number], first + number
            texts = (
                str(label),
                self._name(model, number),
                "" if math.isnan(score) else f"{score:.2f}",
            )
            for column, text in enumerate(texts):
                # A cell that is replaced would lose what the user is typing in it.
                if self.item(row, column) is None:
                    self.setItem(row, column, item := QTableWidgetItem())
                    item.setFlags(item.flags() if column == NAME else Qt.ItemFlag.ItemIsEnabled)
                self.item(row, column).setText(text)
            color = QColor.fromRgbF(*map(float, layer.get_color(label)))
            self.item(row, LABEL).setData(Qt.ItemDataRole.DecorationRole, color)
        self.blockSignals(False)

    def named(self, model: fcmseg.Model) -> fcmseg.Model:
        names = [self._name(model, number) for number in range(model.n_classes)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise fcmseg.InputError(
                f"two classes are named {repeated[0]!r}; paint them with one label"
            )
        return model.named(names)

    def _name(self, model: fcmseg.Model, number: int) -> str:
        label = first_label(model) + number
        usual = "unused" if math.isnan(model.centers[number, 0]) else "class"
        return self.names.get(label) or (model.names[number] if model.names else f"{usual} {label}")

    def _on_edit(self, item: QTableWidgetItem) -> None:
        self.names[int(self.item(item.row(), LABEL).text())] = item.text().strip()
