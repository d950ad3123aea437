"""Whatever stops a run, the next ends as an unbroken one does."""

import errno
import itertools
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import flame, outputs, save

import fcmseg
from fcmseg import segment_folder
from fcmseg.batch.journal import Journal


@pytest.fixture
def unbroken(frames, tmp_path):
    segment_folder(frames, tmp_path / "unbroken")
    return outputs(tmp_path / "unbroken")


def whole_so_far(out, expected):
    return all(expected[name] == data for name, data in outputs(out).items())


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_signals_at_random_moments(frames, tmp_path, stop):
    for number in range(13, 400):
        save(frames / f"f{number}.png", flame(number % 20, number))
    segment_folder(frames, tmp_path / "unbroken")
    expected, out, dice, stopped = (
        outputs(tmp_path / "unbroken"),
        tmp_path / "out",
        random.Random(0),
        0,
    )
    journal = out / ".fcmseg" / "journal.jsonl"
    for _ in range(5):
        goal = (journal.stat().st_size if journal.exists() else 0) + dice.randrange(1, 30_000)
        run = subprocess.Popen(
            [sys.executable, "-m", "fcmseg", "segment", frames, "-o", out], stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )  # fmt: skip
        while run.poll() is None and not (journal.exists() and journal.stat().st_size >= goal):
            time.sleep(0.001)
        run.send_signal(stop)
        assert b"Traceback" not in run.communicate()[1]
        stopped += run.returncode != 0
        assert whole_so_far(out, expected)
    assert stopped and segment_folder(frames, out).n_skipped and outputs(out) == expected


@pytest.mark.parametrize("room", [0, 1, 2, 9, 20, 38, 39])
def test_a_full_disk(frames, tmp_path, unbroken, monkeypatch, room):
    writes, real = itertools.count(), Path.write_bytes

    def write_bytes(path, data):
        if next(writes) >= room:
            real(path, data[: len(data) // 2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(path, data)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", write_bytes)
        segment_folder(frames, tmp_path / "out")
    assert whole_so_far(tmp_path / "out", unbroken)
    if room:
        with (tmp_path / "out" / ".fcmseg" / "journal.jsonl").open("ab") as journal:
            journal.write(b'{"key":"file:f1.p')
    segment_folder(frames, tmp_path / "out")
    assert outputs(tmp_path / "out") == unbroken


@pytest.mark.parametrize("stage", ["Finding classes", "Segmenting"])
def test_a_file_that_vanishes_and_returns(frames, tmp_path, unbroken, stage):
    def progress(now, done, total):
        if (now, done) == (stage, 0):
            (frames / "f1.png").rename(tmp_path / "away")

    assert list(segment_folder(frames, tmp_path / "out", progress=progress).failures) == ["f1.png"]
    segment_folder(frames, tmp_path / "out")
    (tmp_path / "away").rename(frames / "f1.png")
    segment_folder(frames, tmp_path / "out")
    assert outputs(tmp_path / "out") == unbroken


def test_a_file_that_is_away_between_two_stopped_runs(frames, tmp_path, unbroken):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        segment_folder(frames, tmp_path / "out", progress=interrupt)
    (frames / "f1.png").rename(tmp_path / "away")
    segment_folder(frames, tmp_path / "out")
    (tmp_path / "away").rename(frames / "f1.png")
    segment_folder(frames, tmp_path / "out")
    assert outputs(tmp_path / "out") == unbroken


def test_a_second_run_is_turned_away(frames, tmp_path, unbroken):
    with (
        Journal(tmp_path / "unbroken").opened(),
        pytest.raises(fcmseg.FileError, match="another run"),
    ):
        segment_folder(frames, tmp_path / "unbroken", 2)
    assert outputs(tmp_path / "unbroken") == unbroken


def test_the_journal_does_not_grow_without_end(frames, tmp_path, unbroken):
    for count in [2, 3] * 8:
        segment_folder(frames, tmp_path / "out", count)
    assert outputs(tmp_path / "out") == unbroken
    assert len((tmp_path / "out" / ".fcmseg" / "journal.jsonl").read_bytes().splitlines()) < 140
