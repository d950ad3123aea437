"""A batch loses no result, keeps no wrong one, and passes over nothing in silence."""

import os
import shutil

import numpy as np
import pytest
from helpers import FIXTURES, flame, outputs, photo, save, scene, summary, truth, write_video

import fcmseg
from fcmseg import segment_folder
from fcmseg.batch import earlier_runs


def day(folder, colors, prefix="f"):
    for number in range(3):
        save(folder / f"{prefix}{number}.png", scene(number, colors=colors))
    return folder


@pytest.mark.parametrize("each", [False, True])
@pytest.mark.parametrize("archived", [False, True])
def test_other_inputs_of_the_same_names_are_refused(tmp_path, each, archived):
    first, second = day(tmp_path / "1", [20, 90, 200]), day(tmp_path / "2", [200, 60, 20])
    shutil.copy(first / "f0.png", second)
    segment_folder(first, tmp_path / "out", each=each)
    before = outputs(tmp_path / "out")
    if archived:
        shutil.rmtree(first)
    for inputs in (second, second / "f1.png"):
        with pytest.raises(fcmseg.FileError, match="choose another output folder"):
            segment_folder(inputs, tmp_path / "out", each=each)
    assert outputs(tmp_path / "out") == before


def test_a_folder_that_was_moved_is_the_same(frames, tmp_path):
    segment_folder(frames, tmp_path / "out")
    save(frames.rename(tmp_path / "moved") / "f1.png", flame(3))
    assert segment_folder(tmp_path / "moved", tmp_path / "out").n_skipped == 11
    with pytest.raises(fcmseg.FileError, match="holds the results of"):
        segment_folder(day(frames, [20, 90, 200]), tmp_path / "out")


def test_a_mistyped_option_costs_no_masks(frames, tmp_path):
    segment_folder(frames, tmp_path / "out")
    assert not segment_folder(frames, tmp_path / "out", roi=(0, 0, 999, 999)).n_images
    assert len(outputs(tmp_path / "out")) == 2 * 12 + 3


def test_a_folder_keeps_its_classes_when_another_came_between(tmp_path):
    folders = day(tmp_path / "1", [20, 90, 200], "a"), day(tmp_path / "2", [50, 70, 240], "b")
    first, _, again = (segment_folder(folders[i], tmp_path / "out") for i in (0, 1, 0))
    assert again.n_skipped == 3 and (again.model.centers == first.model.centers).all()


@pytest.mark.parametrize("each", [False, True])
def test_wholly_new_files_get_new_classes_and_the_old_figures_stay(tmp_path, each):
    segment_folder(day(tmp_path / "in", [20, 90, 200], "monday"), tmp_path / "out")
    before = outputs(tmp_path / "out")
    shutil.rmtree(tmp_path / "in")
    batch = segment_folder(
        day(tmp_path / "in", [50, 70, 240], "friday"), tmp_path / "out", each=each
    )
    assert [round(row["center"][0]) for row in batch.rows()][:3] == [50, 70, 240]
    after = outputs(tmp_path / "out")
    assert all(after[f"earlier-1.{name}"] == before[name] for name in ("model.json", "summary.csv"))
    assert after["monday0.png.labels.png"] == before["monday0.png.labels.png"]


def test_an_input_that_now_fails_keeps_no_mask(frames, tmp_path):
    write_video(frames / "v.avi", [flame(20)] * 3)
    segment_folder(frames, tmp_path / "out")
    for name in ("f3.png", "v.avi"):
        (frames / name).write_text("damaged")
    assert len(segment_folder(frames, tmp_path / "out").failures) == 2
    assert not [name for name in outputs(tmp_path / "out") if name.startswith(("f3.", "v."))]


def test_every_file_is_an_input_or_is_named(frames, tmp_path, command):
    for name in ("cell.7.color.png", "f1.png.labels.png"):
        save(frames / name, flame(9))
    save(frames / "no suffix", flame(9), format="TIFF")
    (frames / "scan.czi").write_bytes(b"ZISRAWFILE")
    os.symlink("newest", frames / "newest")
    os.symlink("loop.png", frames / "loop.png")
    os.mkfifo(frames / "pipe.png")
    for _ in range(2):
        batch = segment_folder(frames, frames / "out")
        assert batch.n_images == 14 and list(batch.failures) == ["loop.png"]
        assert batch.passed_over == [
            "f1.png.labels.png (named as an output)",
            "newest",
            "pipe.png",
            "scan.czi (Zeiss CZI)",
        ]
    assert "scan.czi" in command("segment", frames, "-o", frames / "out")[2]
    assert "scan.czi" in (frames / "out" / "report.html").read_text()


def test_a_half_copied_file_joins_the_classes_once_it_is_whole(frames, tmp_path):
    whole = save(frames / "late.png", photo()).read_bytes()
    segment_folder(frames, tmp_path / "unbroken")
    (frames / "late.png").write_bytes(whole[:999])
    assert [segment_folder(frames, tmp_path / "out").n_skipped for _ in range(2)] == [0, 12]
    (frames / "late.png").write_bytes(whole)
    segment_folder(frames, tmp_path / "out")
    assert outputs(tmp_path / "out") == outputs(tmp_path / "unbroken")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.replace(b"400", b"401"),
        lambda data: data.replace(b"7", b"8").replace(b'"version":1', b'"version":5'),
        lambda data: data.replace(b"crc", b"crd"),
        lambda data: data[: len(data) // 2],
        lambda data: b"".join(data.splitlines(True)[:-2]),
        lambda data: bytes(len(data)),
        lambda data: b"",
    ],
)
@pytest.mark.parametrize("added", [False, True])
def test_damaged_records_cost_only_work(frames, tmp_path, damage, added):
    out = tmp_path / "out"
    segment_folder(frames, out)
    before, journal = outputs(out), out / ".fcmseg" / "journal.jsonl"
    journal.write_bytes(damage(journal.read_bytes()))
    if added:
        save(frames / "f13.png", flame(7))
    batch = segment_folder(frames, out)
    assert not batch.failures and [row["pixels"] for row in batch.rows()][2] == 400
    assert added or outputs(out)["summary.csv"] == before["summary.csv"]
    assert added or outputs(out).keys() == before.keys()


def test_records_of_the_first_release_stand_only_for_plain_pictures(tmp_path, monkeypatch):
    shutil.copytree(FIXTURES / "batch-1", tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(earlier_runs, "_is_plain_picture", lambda source, _: source.name > "f1.png")
    stages = set()
    batch = segment_folder(
        tmp_path / "in", tmp_path / "out", progress=lambda stage, *_: stages.add(stage)
    )
    assert "Finding classes" in stages and not batch.failures and batch.n_skipped < batch.n_images


SOIL, PLANT = np.array([125, 100, 80]), np.array([80, 135, 60])


@pytest.mark.parametrize(("n_swapped", "flagged"), [(0, ""), (2, "01"), (3, "012345")])
def test_a_name_that_fell_on_another_colour_is_flagged(tmp_path, n_swapped, flagged):
    for i in range(6):
        light = 0.7 + 0.1 * i
        colors = light * np.array([SOIL * (1.35 if i < n_swapped else 0.8), PLANT])
        save(tmp_path / "in" / f"{i}.png", scene(i, labels=truth() % 2, colors=colors))
    batch = segment_folder(tmp_path / "in", tmp_path / "out", 2, each=True, names=["soil", "plant"])
    assert batch.misfits == [f"{i}.png" for i in flagged]
    for row in summary(tmp_path / "out"):
        assert (row["flag"], row["name"] == "") == (
            ("misnamed", True) if row["file"][0] in flagged else ("", False)
        )


@pytest.mark.parametrize("count", [3, 8])
@pytest.mark.parametrize("factor", [0.1, 0.4])
def test_one_dark_frame_is_flagged_without_advice_that_would_hide_it(tmp_path, count, factor):
    for i in range(count):
        save(tmp_path / "in" / f"{i}.png", photo()[i:])
    save(tmp_path / "in" / "dark.png", (photo() * factor).astype(np.uint8))
    batch = segment_folder(tmp_path / "in", tmp_path / "out")
    assert batch.misfits == ["dark.png"] and not batch.too_unlike


def test_a_flame_that_fills_the_frame_is_no_change_of_exposure():
    def frame(width, light=1.0):
        glow = np.exp(-(np.linspace(-1, 1, 160) ** 2) / width) * (np.arange(90) > 15)[:, None]
        return (light * np.random.default_rng(0).normal(20 + 220 * glow, 1)).astype(np.uint8)

    model = fcmseg.fit([frame(0.02), frame(0.03)], 3)
    assert model.segment(frame(0.9)).exposure == pytest.approx(1, abs=0.08)
    assert model.segment(frame(0.02, 0.6)).exposure < 0.7
