"""A batch's regions, polygons, times, presence, video, palette and folder of masks."""

import csv
import itertools
import json
import os

import dask.array
import numpy as np
import pytest
import tifffile
from helpers import flame, outputs, save, scene, summary, truth, write_video
from PIL import Image

import fcmseg
from fcmseg import segment_folder

SIZES = [20, 18, 16, 14, 12, 10, 8, 6, 4, 2]
ALL = {"regions": 2, "save": "polygons,presence,video", "fps": 5}


def regions(out):
    with (out / "regions.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_regions_are_listed_in_units_and_counted(frames, tmp_path, command):
    out = tmp_path / "out"
    line = "segment", frames, "-o", out, "--names", "wall,flame,=core", "--fps", 25
    status, said, _ = command(*line, "--regions", "=core", "--pixel-size", "0.5mm", "--largest", 1)
    rows = regions(out)
    assert status == 0 and "10 regions" in said
    assert [float(row["height"]) for row in rows] == [size / 2 for size in SIZES]
    assert [float(row["time"]) for row in rows] == [number / 25 for number in range(10)]
    assert {(row["name"], row["unit"]) for row in rows} == {("'=core", "mm")}
    assert [row["regions"] for row in summary(out)[27:33]] == ["", "", "1", "", "", "0"]
    assert summary(out)[-1]["time"] == "0.44"
    command(*line, "--regions", "all")
    assert (regions(out)[1]["area"], regions(out)[1]["unit"]) == ("400", "px")
    command(*line)
    assert not (out / "regions.csv").exists() and "regions" not in summary(out)[0]


def test_a_stack_a_volume_and_a_video_share_the_table(tmp_path):
    (tmp_path / "in").mkdir()
    stack = np.stack([flame(size) for size in (10, 0, 6)])
    tifffile.imwrite(tmp_path / "in" / "a.tif", stack, imagej=True, metadata={"axes": "TYXS"})
    tifffile.imwrite(
        tmp_path / "in" / "b.tif", stack[[0, 0]], imagej=True, resolution=(2, 2),
        metadata={"axes": "ZYXS", "unit": "um", "spacing": 3},
    )  # fmt: skip
    write_video(tmp_path / "in" / "c.mp4", [flame(16), flame(8)])
    batch = segment_folder(tmp_path / "in", tmp_path / "out", model=fcmseg.fit(scene()), **ALL)
    rows = [(r["file"], r["frame"], r["time"], r["volume"]) for r in regions(tmp_path / "out")]
    assert rows == [
        *[("a.tif", "0", "0.0", ""), ("a.tif", "2", "0.4", ""), ("b.tif", "", "0.0", "150")],
        *[("c.mp4", "0", "0.0", ""), ("c.mp4", "1", "0.2", "")],
    ]
    assert not batch.failures and len(list((tmp_path / "out").glob("*.presence.tif"))) == 3
    shares = tifffile.imread(tmp_path / "out" / "a.tif.presence.tif")
    assert shares.shape == (3, 48, 64) and shares[2, 5, 9] == pytest.approx(2 / 3)


def test_presence_video_and_polygons(frames, tmp_path):
    out, palette = tmp_path / "out", ["black", "#0000ff", "lime"]
    batch = segment_folder(frames, out, palette=palette, **ALL | {"save": ALL["save"] + ",color"})
    results = [batch.model.segment(frames / f"f{number}.png") for number in range(1, 13)]
    expected = np.mean([np.eye(3)[r.labels] for r in results], axis=0)
    np.testing.assert_allclose(
        np.moveaxis(tifffile.imread(out / "sequence.presence.tif"), 0, -1), expected, atol=1e-6
    )
    drawn = list(fcmseg.frames(out / "sequence.video.mp4"))
    assert [frame.time for frame in drawn] == pytest.approx(np.arange(12) / 5)
    for frame, r in zip(drawn, results, strict=True):
        errors = frame.pixels - r.overlay(palette, 0, classes=2).astype(int)
        assert abs(errors @ (0.3, 0.59, 0.11)).mean() < 4  # a video's colour is coarser
    assert drawn[0].pixels[4, 18, 0] < 150 < drawn[0].pixels[14, 18, 0]
    assert Image.open(out / "f1.png.color.png").convert("RGB").getpixel((9, 5)) == (0, 255, 0)
    (feature,) = json.loads((out / "f2.png.polygons.geojson").read_text())["features"]
    assert np.ptp(feature["geometry"]["coordinates"][0], axis=0).tolist() == [18, 18]


def test_they_are_made_again_only_when_a_frame_has_changed(frames):
    out, made = frames / "out", []
    for change in (False, False, True):
        if change:
            save(frames / "f12.png", flame(20))
        assert segment_folder(frames, out, **ALL).n_images == 12
        made.append((out / "sequence.video.mp4").stat().st_mtime_ns)
    assert made[0] == made[1] != made[2] and regions(out)[-1]["file"] == "f12.png"
    assert segment_folder(frames, frames / "other", 2).n_images == 12
    assert not (out / "f1.png.labels.png").exists()
    segment_folder(frames, out, 2)
    assert not list(out.glob("sequence.*"))


@pytest.mark.parametrize("moves", [3, 20, 41, 74, 75, 76, 77, 78])
def test_they_resume_after_a_stop_at_any_file(frames, tmp_path, monkeypatch, moves):
    segment_folder(frames, tmp_path / "unbroken", **ALL)
    done, real = itertools.count(), os.replace

    def replace(*paths):
        if next(done) == moves:
            raise KeyboardInterrupt
        real(*paths)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", replace)
        segment_folder(frames, tmp_path / "out", **ALL)
    segment_folder(frames, tmp_path / "out", **ALL)
    assert outputs(tmp_path / "out") == outputs(tmp_path / "unbroken")


def test_frames_of_two_sizes_fail_only_the_sequence(frames, tmp_path):
    save(frames / "f5.png", flame(9)[:31, :33])
    batch = segment_folder(frames, tmp_path / "out", **ALL)
    assert batch.n_images == 12 and list(batch.failures) == ["sequence.presence", "sequence.video"]
    assert "f5.png is 31x33" in batch.failures["sequence.video"]
    assert not segment_folder(frames / "f5.png", tmp_path / "odd", **ALL).failures


def test_a_video_that_now_fails_loses_its_sequence(tmp_path):
    video = write_video(tmp_path / "v.mp4", [flame(20), flame(10)])
    assert "v.mp4.video.mp4" in segment_folder(video, tmp_path / "out", **ALL).files
    video.write_text("junk")
    assert segment_folder(video, tmp_path / "out", **ALL).failures
    assert not list((tmp_path / "out").glob("v.*"))


def test_options_may_be_arrays_of_any_kind(frames, tmp_path):
    mask = dask.array.from_array(truth() < 2)
    assert segment_folder(frames, tmp_path / "out", mask=mask, regions=np.arange(2)).n_images == 12


def test_a_users_own_regions_csv_is_left_alone(frames, tmp_path):
    segment_folder(frames, tmp_path / "out")
    (tmp_path / "out" / "regions.csv").write_text("mine")
    segment_folder(frames, tmp_path / "out")
    with pytest.raises(fcmseg.FileError, match="not written by fcmseg"):
        segment_folder(frames, tmp_path / "out", regions=1)
    assert (tmp_path / "out" / "regions.csv").read_text() == "mine"


@pytest.mark.parametrize("place", ["masks", "in/masks", "in"])
def test_a_folder_of_masks(tmp_path, place):
    for name in "abc":
        save(tmp_path / "in" / f"{name}.png", scene())
    for name, mask in (("a", truth() < 2), ("b", truth() > 0)):
        save(tmp_path / place / f"{name}_mask.png", mask)

    def run():
        batch = segment_folder(tmp_path / "in", tmp_path / "out", mask=tmp_path / place)
        assert list(batch.failures) == ["c.png"] and "has none for it" in batch.failures["c.png"]
        return batch.n_skipped, fcmseg.read_labels(tmp_path / "out" / "b.png.labels.png")

    np.testing.assert_array_equal(run()[1], np.where(truth() > 0, truth(), 255))
    save(tmp_path / place / "b_mask.png", truth() > 1)
    skipped, labels = run()
    assert skipped == 1 and ((labels != 255) == (truth() > 1)).all()


def test_one_batch_masks_the_next_frame_by_frame(tmp_path):
    video = write_video(tmp_path / "v.mp4", [flame(20), flame(0), flame(10)])
    segment_folder(video, tmp_path / "first", binary=[1, 2])
    batch = segment_folder(video, tmp_path / "second", 2, mask=tmp_path / "first")
    assert not batch.failures
    assert [sum(e.record.areas[0]) for e in batch.finished] == pytest.approx([1600, 0, 400], abs=20)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"regions": "smoke"}, "regions must be"),
        ({"split": True}, "need regions"),
        ({"regions": 1, "largest": 0}, "largest must be"),
        ({"fps": 0}, "fps must be"),
        ({"palette": "red,blue"}, "each of 3 classes"),
        ({"palette": [(0.9, 0.1, 0.1)] * 3}, "a color must be"),
    ],
)
def test_a_wrong_option_is_refused_at_once(frames, tmp_path, options, message):
    with pytest.raises(fcmseg.OptionError, match=message):
        segment_folder(frames, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
