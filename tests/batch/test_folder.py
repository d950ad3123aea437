import dataclasses
import json
import os
import shutil

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import (
    FIXTURES,
    SAMPLES,
    flame,
    outputs,
    photo,
    save,
    scene,
    summary,
    truth,
    write_video,
)
from PIL import Image

import fcmseg
from fcmseg import options, segment_folder
from fcmseg.batch import signatures
from fcmseg.representations.plain import Plain


def core(out):
    return [int(row["pixels"]) for row in summary(out) if row["class"] == "2"]


def test_shared_classes_show_the_flame_going_out(frames, tmp_path):
    batch = segment_folder(
        frames, tmp_path / "out", 3, names=["wall", "glow", "core"], pixel_size="0.5 mm"
    )
    assert core(tmp_path / "out") == [
        size**2 for size in (20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0, 0)
    ]
    row = summary(tmp_path / "out")[2]
    assert (row["file"], row["name"], row["color"], row["area"], row["unit"]) == (
        "f1.png",
        "core",
        "#e6ebb4",
        "100.0",
        "mm²",
    )
    assert not batch.failures and not batch.misfits and not batch.too_unlike
    result = fcmseg.load(tmp_path / "out" / "model.json").segment(frames / "f2.png")
    np.testing.assert_array_equal(Image.open(tmp_path / "out" / "f2.png.labels.png"), result.labels)
    np.testing.assert_array_equal(
        Image.open(tmp_path / "out" / "f2.png.color.png").convert("RGB"), result.colored()
    )


def test_each_and_every_kind_of_output(tmp_path):
    save(tmp_path / "in" / "a" / "b.png", scene())
    save(tmp_path / "in" / "black.png", 0 * scene())
    batch = segment_folder(
        tmp_path / "in",
        tmp_path / "out",
        each=True,
        save="overlay,memberships,uncertainty",
        binary=[0, 2],
    )
    result, stem = fcmseg.segment(scene()), tmp_path / "out" / "a" / "b.png"
    np.testing.assert_array_equal(Image.open(f"{stem}.binary.png"), 255 * (truth() != 1))
    np.testing.assert_array_equal(Image.open(f"{stem}.overlay.png"), result.overlay(classes=[0, 2]))
    np.testing.assert_array_equal(
        tifffile.imread(f"{stem}.memberships.tif"), np.moveaxis(result.memberships, -1, 0)
    )
    np.testing.assert_allclose(
        Image.open(f"{stem}.uncertainty.png"), 255 * result.uncertainty, atol=0.51
    )
    assert (
        not batch.failures and "only 1 distinct" in (tmp_path / "out" / "report.html").read_text()
    )
    segment_folder(tmp_path / "in", tmp_path / "none", each=True, save="none")
    assert sorted(outputs(tmp_path / "none")) == ["report.html", "summary.csv"]


def test_a_mixed_folder_with_bad_and_hidden_files(frames, tmp_path):
    (frames / "deep.png").write_bytes(imagecodecs.png_encode(flame(20, 1).astype(np.uint16) * 257))
    save(frames / "grey.png", np.full((48, 64), 230, np.uint8))
    tifffile.imwrite(frames / "bands.tif", np.dstack([scene(), scene()]))
    for name in ("bad.jpg", "._f1.png", ".hidden.png", "notes.txt"):
        (frames / name).write_text("text")
    (frames / "loop").symlink_to(frames)
    batch = segment_folder(frames, tmp_path / "out")
    assert sorted(batch.failures) == ["bad.jpg", "bands.tif"] and batch.n_images == 14
    assert [row["flag"] for row in summary(tmp_path / "out") if row["error"]] == ["failed"] * 2
    assert (tmp_path / "out" / "deep.png.labels.png").read_bytes() == (
        tmp_path / "out" / "f1.png.labels.png"
    ).read_bytes()
    assert core(tmp_path / "out")[-1] == 48 * 64


def test_a_rerun_does_only_what_changed(frames, tmp_path):
    out = tmp_path / "out"
    first = segment_folder(frames, out)
    before = outputs(out)
    os.utime(frames / "f1.png", (0, 0))
    assert segment_folder(frames, out, n_threads=1).n_skipped == 12 and outputs(out) == before
    save(frames / "f2.png", flame(3))
    save(frames / "f13.png", photo())
    (out / "f3.png.color.png").unlink()
    (out / "f4.png.color.png").write_bytes(before["f4.png.color.png"][:50])
    batch = segment_folder(frames, out)
    assert batch.n_skipped == 9 and core(out)[1] == 9 and batch.misfits == ["f13.png"]
    assert (
        outputs(out)["model.json"] == before["model.json"]
        and outputs(out)["f4.png.color.png"] == before["f4.png.color.png"]
    )
    assert segment_folder(frames, out, names=["a", "b", "c"], save="labels").n_skipped == 13
    assert not np.allclose(
        segment_folder(frames, out, refit=True).model.centers, first.model.centers, atol=1
    )
    assert segment_folder(frames, out, 2, save="labels").n_skipped == 0
    assert not list(out.glob("*.color.png"))  # they showed the old classes


def test_another_image_does_not_inherit_the_classes(tmp_path):
    for name in ("candle.png", "hillside.jpg"):
        batch = segment_folder(SAMPLES / name, tmp_path, 4)
        np.testing.assert_array_equal(
            batch.model.centers, fcmseg.segment(SAMPLES / name, 4).centers
        )
    assert (tmp_path / "candle.png.labels.png").exists()


def test_other_peoples_files_are_never_overwritten(frames, tmp_path):
    out = tmp_path / "out"
    save(out / "f1.png.labels.png", scene())
    assert list(segment_folder(frames, out).failures) == ["f1.png"]
    save(out / "f2.png.labels.png", scene())  # corrected by hand
    assert list(segment_folder(frames, out, 2).failures) == ["f1.png", "f2.png"]
    for name in ("f1.png.labels.png", "f2.png.labels.png"):
        np.testing.assert_array_equal(Image.open(out / name), scene())
    (out / "summary.csv").write_text("my notes")
    with pytest.raises(fcmseg.FileError, match=r"summary\.csv has been changed"):
        segment_folder(frames, out)
    assert (out / "summary.csv").read_text() == "my notes"


@pytest.mark.parametrize("inside", [".", "out"])
def test_its_own_outputs_are_not_inputs(frames, inside):
    for _ in range(2):
        assert (
            segment_folder(
                frames, frames / inside, save="labels,color,overlay,memberships"
            ).n_images
            == 12
        )


def test_a_model_in_the_output_folder_is_an_input(frames, tmp_path):
    segment_folder(frames, tmp_path / "out")
    before = (tmp_path / "out" / "model.json").read_bytes()
    batch = segment_folder(
        frames, tmp_path / "out", model=tmp_path / "out" / "model.json", names=["a", "b", "b"]
    )
    assert batch.model.n_classes == 2 and (tmp_path / "out" / "model.json").read_bytes() == before


def test_video(tmp_path):
    path = write_video(tmp_path / "v.mp4", [flame(20 - 2 * i) for i in range(9)])
    segment_folder(path, tmp_path / "out", every=4)
    rows = [row for row in summary(tmp_path / "out") if row["class"] == "2"]
    assert [(row["frame"], row["time"]) for row in rows] == [
        ("0", "0.0"),
        ("4", "0.4"),
        ("8", "0.8"),
    ]
    np.testing.assert_allclose(core(tmp_path / "out"), [400, 144, 16], atol=8)
    (tmp_path / "out" / "v.mp4.000004.labels.png").unlink()
    assert [segment_folder(path, tmp_path / "out", every=4).n_skipped for _ in range(2)] == [2, 3]
    segment_folder(path, tmp_path / "out", 2, every=8, save="labels")
    assert sorted(path.name for path in (tmp_path / "out").glob("v.*")) == [
        "v.mp4.000000.labels.png",
        "v.mp4.000008.labels.png",
    ]


@pytest.mark.parametrize("name", ["hillside.jpg", "mountains.jpg", "burner.png"])
def test_three_quarters_of_the_exposure_is_flagged(tmp_path, name):
    save(tmp_path / "in" / "same.png", photo(name)[1:])
    save(tmp_path / "in" / "dark.png", (photo(name) * 0.75).astype(np.uint8))
    assert segment_folder(
        tmp_path / "in", tmp_path / "out", model=fcmseg.fit([photo(name)], 4)
    ).misfits == ["dark.png"]
    assert {row["file"] for row in summary(tmp_path / "out") if row["flag"] == "misfit"} == {
        "dark.png"
    }
    assert "<h2>Misfits" in (tmp_path / "out" / "report.html").read_text()


def test_unlike_images_point_to_each(tmp_path, command):
    status, out, errors = command("segment", SAMPLES, "-o", tmp_path, "--json")
    assert status == 0 and json.loads(out)["too_unlike"]
    assert "--each" in errors and "--each" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "given", [{"smooth": "auto"}, {"superpixels": True}, {"min_size": 5}, {"roi": (0, 0, 30, 64)}]
)
def test_options_reach_the_masks(tmp_path, given):
    images = [scene(seed, 40) for seed in range(2)]
    paths = [save(tmp_path / "in" / f"{i}.png", image) for i, image in enumerate(images)]
    segment_folder(paths, tmp_path / "out", **given)
    expected = fcmseg.fit(images, **given).segment(images[1], roi=given.get("roi"))
    np.testing.assert_array_equal(
        fcmseg.read_labels(tmp_path / "out" / "1.png.labels.png"), expected.labels
    )
    assert (expected.labels != fcmseg.fit(images).segment(images[1]).labels).any()


def test_a_batch_of_format_1_resumes(tmp_path):
    shutil.copytree(FIXTURES / "batch-1", tmp_path, dirs_exist_ok=True)
    before = outputs(tmp_path / "out")
    save(tmp_path / "in" / "f9.png", photo())
    batch = segment_folder(tmp_path / "in", tmp_path / "out", names=["wall", "glow", "core"])
    assert (batch.n_skipped, batch.n_images) == (2, 3)
    after = outputs(tmp_path / "out")
    assert (
        after["summary.csv"].startswith(before["summary.csv"])
        and after["model.json"] == before["model.json"]
    )


@pytest.mark.parametrize("error", [ValueError, KeyError, ZeroDivisionError])
@pytest.mark.parametrize("each", [False, True])
def test_a_fault_of_the_program_is_raised_with_its_traceback(
    frames, tmp_path, monkeypatch, command, error, each
):
    def faulty_step(*arguments):
        raise error("a slip")

    monkeypatch.setattr(Plain, "samples", faulty_step)
    with pytest.raises(error, match="a slip") as caught:
        command("segment", frames, "-o", tmp_path / "out", *["--each"] * each)
    assert caught.traceback[-1].name == "faulty_step" and not outputs(tmp_path / "out")


def test_a_new_default_or_algorithm_makes_old_masks_unfinished(frames, tmp_path, monkeypatch):
    out = tmp_path / "out"
    first = segment_folder(frames, out, each=True)
    assert segment_folder(frames, out, each=True).n_skipped == first.n_images
    changed = dataclasses.make_dataclass(
        "Options", [("m", float, 1.5)], bases=(options.Options,), frozen=True
    )
    with monkeypatch.context() as patch:
        patch.setattr(options, "Options", changed)
        patch.setattr(options, "DEFAULTS", changed())
        assert [segment_folder(frames, out, each=True).n_skipped for _ in range(2)] == [0, 12]
    segment_folder(frames, out)
    monkeypatch.setattr(signatures, "ALGORITHM", signatures.ALGORITHM + 1)
    stages = set()
    batch = segment_folder(frames, out, progress=lambda stage, *_: stages.add(stage))
    assert batch.n_skipped == 0 and "Finding classes" in stages


def test_a_record_of_the_wrong_shape_costs_only_its_work(frames, tmp_path):
    segment_folder(frames, tmp_path / "out")
    before, journal = outputs(tmp_path / "out"), tmp_path / "out" / ".fcmseg" / "journal.jsonl"
    journal.write_text(journal.read_text().replace('"areas":[[', '"areas":[["x",', 2) + "[1]\n")
    assert segment_folder(frames, tmp_path / "out").n_skipped == 10
    assert outputs(tmp_path / "out") == before
