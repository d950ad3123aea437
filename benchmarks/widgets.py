"""Time napari's widgets, to the drawn labels: xvfb-run python benchmarks/widgets.py DATA"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
import numpy as np
from common import against, duration, needed, once, photos, run_parts, table
from PIL import Image
from qtpy.QtCore import QEventLoop
from qtpy.QtWidgets import QApplication, QOpenGLWidget

FIELDS = "alloy", "membranes", "rust", "vessels"


def delay(widget: Any, event: Callable[[], Any]) -> float:
    def until_drawn() -> None:
        event()
        QApplication.processEvents()
        while widget.background.is_busy:
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        widget.window().findChild(QOpenGLWidget).repaint()

    return once(until_drawn)[0]


def row(name: str, delays: list[float], target: float) -> list[str]:
    return [
        name,
        against(name, float(np.median(delays)), target, "{:.3f} s", False),
        duration(max(delays)),
    ]


def controls(viewer: Any, data: Path | None) -> list[list[str]]:
    viewer.add_image(photos(data, 1)[0])
    widget, rows = viewer.window.add_plugin_dock_widget("fcmseg", "Segment")[1], []
    moves = {
        "classes, 2 to 8": (widget.classes.setValue, [2, 4, 5, 6, 7, 8, 3]),
        "method": (widget.method.setCurrentIndex, [*range(1, widget.method.count()), 0]),
        "colour space": (widget.color_space.setCurrentIndex, [1, 2, 0]),
        "`smooth`": (widget.smooth.setCurrentIndex, [1, 2, 3, 4, 5, 0]),
        "`flatten`": (widget.flatten.setCurrentIndex, [1, 2, 3, 4, 5, 0]),
        "`find`": (widget.thing.setCurrentIndex, [1, 2, 3, 4, 0]),
    }
    for name, (move, values) in moves.items():
        delays = [delay(widget, functools.partial(move, value)) for value in values * 2]
        rows.append(row(name, delays[len(values) :], 0.1))  # the first round compiles
    viewer.window.remove_dock_widget(widget.parent())
    widget.picker.changed.disconnect()
    return rows


def strokes(viewer: Any, data: Path | None) -> list[list[str]]:
    rows, rng = [], np.random.default_rng(0)
    for field in FIELDS:
        path = min((needed(data) / "teach" / field / "taught").glob("*.strokes.png"))
        files = (
            path.with_name(path.name.replace(".strokes", kind))
            for kind in ("", ".strokes", ".truth")
        )
        image, marks, truth = (
            np.pad(own, [(0, 1000)] * 2 + [(0, 0)] * (own.ndim - 2), "symmetric")[
                :1000, :1000
            ].copy()
            for own in map(np.array, map(Image.open, files))
        )
        viewer.layers.clear()
        viewer.add_image(image)
        widget = viewer.window.add_plugin_dock_widget("fcmseg", "Teach")[1]
        widget.model = None
        layer = viewer.add_labels(np.zeros_like(marks))
        delay(widget, functools.partial(setattr, layer, "data", marks + 1))
        delays = []
        for y, x in rng.integers(900, size=(11, 2)):
            places = tuple(np.mgrid[y : y + 3, x : x + 100].reshape(2, -1))
            delays.append(
                delay(
                    widget, functools.partial(layer.data_setitem, places, truth[places] % 255 + 1)
                )
            )
        rows.append(row(f"a stroke, {field}", delays[1:], 0.5))
    return rows


def widgets(data: Path | None) -> str:
    viewer = napari.Viewer()
    return table(("", "delay (target)", "slowest"), controls(viewer, data) + strokes(viewer, data))


if __name__ == "__main__":
    run_parts(__doc__, {"widgets": widgets})
