"""Both widgets, in a real napari window. Without a display: xvfb-run pytest tests/plugin"""

import os
import threading

import numpy as np
import pytest
from helpers import flame, save, scene, truth

import fcmseg

napari = pytest.importorskip("napari")
pytest.importorskip("pytestqt")
if not os.environ.get("DISPLAY"):
    pytest.skip("there is no display", allow_module_level=True)

from napari.utils.notifications import notification_manager  # noqa: E402
from qtpy.QtCore import QPoint, Qt  # noqa: E402
from qtpy.QtWidgets import QFileDialog, QOpenGLWidget  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::fcmseg.ClusteringWarning")


@pytest.fixture
def viewer(qtbot):
    viewer = napari.Viewer()
    notification_manager.records.clear()
    yield viewer
    viewer.close()


def opened(viewer, name):
    return viewer.window.add_plugin_dock_widget("fcmseg", name)[1]


@pytest.fixture
def settle(qtbot):
    def wait(bar):
        qtbot.wait(20)
        qtbot.waitUntil(lambda: not bar.is_busy, timeout=90_000)

    return wait


def notices():
    return [(str(notice.severity), notice.message) for notice in notification_manager.records]


def test_the_samples_are_in_the_menu(viewer):
    for key in ("burner", "candle", "hillside", "mountains", "page"):
        (layer,) = viewer.open_sample("fcmseg", key)
        assert layer.rgb and layer.name == key


def test_the_labels_follow_the_controls(viewer, settle, qtbot):
    image = viewer.open_sample("fcmseg", "burner")[0].data
    widget, options = opened(viewer, "Segment"), {"n_clusters": 3}
    for control, text, change in (
        (widget.method, "hcm", {"method": "hcm"}),
        (widget.color_space, "lab", {"color_space": "lab"}),
        (widget.smooth, "2 pixels", {"smooth": 2}),
        (widget.flatten, "128 pixels", {"flatten": 128}),
    ):
        control.setCurrentText(text)
        settle(widget.background)
        options |= change
        np.testing.assert_array_equal(
            viewer.layers["classes"].data, fcmseg.segment(image, **options).labels + 1
        )
    widget.classes.setValue(5)
    widget.membership.setValue(2)
    widget.uncertainty.click()
    settle(widget.background)
    expected = fcmseg.segment(image, **options | {"n_clusters": 5})
    np.testing.assert_array_equal(viewer.layers["membership"].data, expected.memberships[..., 1])
    np.testing.assert_array_equal(viewer.layers["uncertainty"].data, expected.uncertainty)
    widget.uncertainty.click()
    widget.thing.setCurrentText("flame")
    settle(widget.background)
    assert [layer.name for layer in viewer.layers] == ["burner", "classes"]
    np.testing.assert_array_equal(
        viewer.layers["classes"].data, fcmseg.segment(image, find="flame").labels
    )
    assert not widget.classes.isEnabled() and not notices()


def test_volumes_and_channels_keep_their_place(viewer, settle):
    volume = np.stack([scene(seed, 25) for seed in range(6)])
    place = {"scale": (3, 0.5, 0.5), "translate": (1, 20, 30), "units": ["um"] * 3}
    viewer.add_image(volume, channel_axis=-1, **{key: [value] * 3 for key, value in place.items()})
    widget = opened(viewer, "Segment")
    widget.picker.images.selectAll()
    widget.smooth.setCurrentText("auto")
    settle(widget.background)
    expected = fcmseg.segment(volume, smooth="auto", pixel_size=place["scale"]).labels + 1
    labels = viewer.layers["classes"]
    np.testing.assert_array_equal(labels.data, expected)
    np.testing.assert_array_equal(labels.extent.world, viewer.layers[0].extent.world)
    assert labels.units == viewer.layers[0].units
    viewer.layers.clear()
    viewer.add_image(np.moveaxis(volume, -1, 0), scale=(1, *place["scale"]))
    widget.picker.axis.setCurrentText("axis 0")
    settle(widget.background)
    np.testing.assert_array_equal(viewer.layers["classes"].data, expected)
    assert tuple(viewer.layers["classes"].scale) == place["scale"]


def test_work_is_off_the_interfaces_thread_and_the_newest_request_wins(
    viewer, settle, monkeypatch, qtbot
):
    calls, gate, real = [], threading.Event(), fcmseg.segment

    def segment(image, **options):
        calls.append((options["n_clusters"], threading.current_thread()))
        assert gate.wait(60)
        return real(image, **options)

    monkeypatch.setattr(fcmseg, "segment", segment)
    viewer.add_image(scene())
    widget = opened(viewer, "Segment")
    qtbot.waitUntil(lambda: bool(calls))
    for count in (4, 5, 6):
        widget.classes.setValue(count)
    assert widget.background.is_busy and len(viewer.layers) == 1
    gate.set()
    settle(widget.background)
    assert [count for count, _ in calls] == [3, 6] and viewer.layers["classes"].data.max() == 6
    assert threading.main_thread() not in {thread for _, thread in calls}


def test_an_error_is_a_notification(viewer, settle):
    viewer.add_image(scene()[..., 0])
    widget = opened(viewer, "Segment")
    widget.thing.setCurrentText("sky")
    settle(widget.background)
    assert notices() == [("error", "find='sky' needs a picture in colour, but the image is grey")]


def paint(layer, label, rows, columns):
    layer.brush_size = 3
    with layer.block_history():
        for place in np.broadcast(rows, columns):
            layer.paint(place, label)


@pytest.fixture
def taught(viewer, settle, qtbot):
    viewer.add_image(scene(), scale=(2, 2))
    widget = opened(viewer, "Teach")
    qtbot.mouseClick(widget.buttons["New"], Qt.MouseButton.LeftButton)
    paint(viewer.layers["marks"], 1, range(5, 40), 4)
    settle(widget.background)
    assert "two classes" in widget.status.text() and len(viewer.layers) == 2
    paint(viewer.layers["marks"], 2, range(5, 44), 38)
    settle(widget.background)
    return widget


def test_the_prediction_follows_each_stroke_and_an_undo(viewer, taught, settle):
    marks, prediction = viewer.layers["marks"], viewer.layers["prediction"]
    assert set(np.unique(prediction.data)) == {1, 2} and viewer.layers.selection.active is marks
    paint(marks, 3, range(3, 24), 56)
    settle(taught.background)
    assert (prediction.data == truth() + 1).mean() > 0.99 and tuple(prediction.scale) == (2, 2)
    cells = [[taught.table.item(row, column).text() for column in range(3)] for row in range(3)]
    assert cells == [[str(label), f"class {label}", "1.00"] for label in (1, 2, 3)]
    marks.undo()
    settle(taught.background)
    assert prediction.data.max() == 2 == taught.table.rowCount() and not notices()


def test_the_mouse_and_the_polygon_tool_paint_too(viewer, taught, settle, qtbot):
    marks, canvas = viewer.layers["marks"], taught.window().findChild(QOpenGLWidget)
    marks.selected_label, middle = 5, canvas.rect().center()
    qtbot.mousePress(canvas, Qt.MouseButton.LeftButton, pos=middle)
    qtbot.mouseMove(canvas, middle + QPoint(0, 30))
    qtbot.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=middle + QPoint(0, 30))
    settle(taught.background)
    assert (marks.data == 5).any() and taught.table.item(2, 0).text() == "5"
    marks.paint_polygon([(3, 52), (3, 60), (20, 60), (20, 52)], 7)
    settle(taught.background)
    assert viewer.layers["prediction"].data[10, 56] == 7


def test_a_saved_model_gives_the_same_labels_on_the_command_line(
    viewer, taught, settle, tmp_path, command, monkeypatch
):
    path = str(tmp_path / "model.json")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (path, ""))
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (path, ""))
    taught.table.item(1, 1).setText("brick")
    taught.buttons["Save…"].click()
    status, out, _ = command(
        "segment", save(tmp_path / "a.png", scene()), "-o", tmp_path / "out", "--model", path
    )
    shown = viewer.layers["prediction"].data
    assert status == 0 and "brick" in out
    np.testing.assert_array_equal(fcmseg.read_labels(tmp_path / "out" / "a.png.labels.png"), shown)
    taught.table.item(1, 1).setText("other")
    viewer.layers.clear()
    viewer.add_image(scene()[::-1])
    taught.buttons["Load…"].click()
    settle(taught.background)
    assert (viewer.layers["prediction"].data[::-1] == shown).mean() > 0.999
    assert taught.table.item(1, 1).text() == "brick"
    (tmp_path / "model.json").write_text("{}")
    taught.buttons["Load…"].click()
    assert notices()[-1][0] == "error" and "model.json" in notices()[-1][1]


def test_the_model_runs_on_a_folder(taught, settle, tmp_path, monkeypatch):
    for size in (5, 9):
        save(tmp_path / "in" / f"{size}.png", flame(size))
    answers = [str(tmp_path / "out"), str(tmp_path / "in")]
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: answers.pop())
    taught.buttons["Run on a folder…"].click()
    settle(taught.batch)
    assert notices()[-1][1].startswith("2 segmented, 0 failed")
    assert fcmseg.read_labels(tmp_path / "out" / "9.png.labels.png")[10, 12] == 2


def test_a_volume_is_taught_from_one_slice(viewer, settle):
    volume = np.stack([scene(seed)[..., 1] for seed in range(5)])
    viewer.add_image(volume, scale=(2, 1, 1))
    widget = opened(viewer, "Teach")
    widget.buttons["New"].click()
    marks = np.zeros(volume.shape, np.uint8)
    marks[2, 8:12] = truth()[8:12] + 1
    viewer.layers["marks"].data = marks
    settle(widget.background)
    assert (viewer.layers["prediction"].data == truth() + 1).mean() > 0.98
