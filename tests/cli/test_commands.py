import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest
from helpers import SAMPLES, photo, save, scene
from PIL import Image

import fcmseg


def test_flags_give_what_the_python_call_gives(tmp_path, command):
    path = save(tmp_path / "a.png", photo())
    flags = "-c 2 -m 1.5 --color-space lab --roi 5,5,99,99 --init 0,0,0;200,200,200"
    flags += " --smooth 1.5 --binary #ffffff --json"
    status, out, _ = command("segment", path, "-o", tmp_path / "out", *flags.split())
    expected = fcmseg.segment(
        path, 2, m=1.5, color_space="lab", roi=(5, 5, 99, 99), init=[[0] * 3, [200] * 3], smooth=1.5
    )
    assert (
        status == 0
        and [row["pixels"] for row in json.loads(out)["rows"]] == expected.areas.tolist()
    )
    np.testing.assert_array_equal(
        Image.open(tmp_path / "out" / "a.png.binary.png"), 255 * expected.binary()
    )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("segment missing.png -o out", 2, "missing.png does not exist"),
        ("segment a.png", 2, "--out"),
        ("segment a.png -o out -c 2.5", 2, "n_clusters must be"),
        ("segment a.png -o out -m x", 2, "-m"),
        ("segment a.png -o out --colour", 2, "--colour"),
        ("segment a.png -o out --save masks", 2, "'masks'"),
        ("segment a.png -o out --binary 7", 2, "binary must be"),
        ("segment a.png -o out --names a,b", 2, "3 names"),
        ("segment a.png -o out --roi 1,2", 2, "roi must be"),
        ("segment a.png -o out --pixel-size wide", 2, "'wide'"),
        ("segment a.png -o out --each --model m.json", 2, "exclude"),
        ("segment a.png -o out --model bad.png", 1, "bad.png is damaged, or not a model"),
        ("segment a.png -o bad.png", 2, "must be a folder"),
        ("segment bad.png -o out", 1, "cannot read bad.png"),
        ("segment empty -o out", 1, "no images"),
        ("teach a.png bad.png -o m.json", 1, "bad.png"),
        ("cluster a.png", 1, "a.png"),
        ("bench bad.png", 1, "bad.png"),
    ],
)
def test_bad_input_gets_one_clear_line(tmp_path, monkeypatch, command, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a.png", scene())
    (tmp_path / "bad.png").write_text("text")
    (tmp_path / "empty").mkdir()
    found, _, errors = command(*arguments.split())
    assert found == status and message in errors and len(errors.splitlines()) == 1
    assert status == 1 or not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["smooth", "superpixels"])
def test_a_flag_alone_means_auto(tmp_path, command, name):
    path = save(tmp_path / "a.png", photo())
    assert command("segment", path, f"--{name}", "-o", tmp_path / "out")[0] == 0
    expected = fcmseg.segment(path, **{name: "auto" if name == "smooth" else True})
    np.testing.assert_array_equal(
        Image.open(tmp_path / "out" / "a.png.labels.png"), expected.labels
    )


def test_bench(command):
    status, out, _ = command("bench", SAMPLES / "candle.png")
    (equal,) = (line.split() for line in out.splitlines() if line.startswith("Equal work  "))
    assert (
        status == 0 and "Compiling" in out and "Image to labels" in out and float(equal[-2]) < 0.01
    )


def test_a_terminal_gets_a_progress_bar(frames, tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "fcmseg", "segment", frames, "-o", tmp_path / "out"]
    subprocess.run(command, stderr=theirs, check=True, env={**os.environ, "TERM": "xterm"})
    shown = os.read(ours, 1 << 16).decode()
    assert "Segmenting" in shown and "left" in shown
