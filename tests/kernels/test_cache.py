import os
import signal
import subprocess
import sys
import time

import pytest
from helpers import SAMPLES

PROGRAM = """
import numpy as np
from fcmseg.engine.classes import areas_of
print(areas_of(np.array([0, 1, 1, 255], np.uint8), 2))
"""


def run(cache, before=""):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run(
        [sys.executable, "-c", before + PROGRAM], env=environment, capture_output=True, text=True
    )
    assert done.stdout == "[1 2]\n", done.stderr
    return "compiling" in done.stderr


def test_only_the_first_run_compiles_and_a_damaged_cache_is_mended(tmp_path):
    assert run(tmp_path)
    assert not run(tmp_path)
    for suffix, damage in (
        ("nbc", lambda data: data[:900] + bytes(400) + data[1300:]),
        ("nbi", lambda data: data[:9]),
    ):
        (path,) = tmp_path.rglob(f"*.{suffix}")
        path.write_bytes(damage(path.read_bytes()))
        assert run(tmp_path)
    assert not run(tmp_path)


def test_no_folder_can_be_written(tmp_path):
    # File modes do not stop root, so the refusal is made where Numba tries each folder.
    refuse = (
        "import tempfile\ndef no(*a, **k): raise PermissionError\ntempfile.TemporaryFile = no\n"
    )
    assert run(tmp_path, refuse)
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_new_type_or_colour_space_compiles_only_its_own_step(tmp_path):
    program = """
import os, pathlib, numpy as np, fcmseg
image = np.random.default_rng(0).integers(0, 256, (60, 60, 3), np.uint8)
def compiled(*arguments, **options):
    folder = pathlib.Path(os.environ["NUMBA_CACHE_DIR"])
    before = set(folder.rglob("*.crc"))
    fcmseg.segment(*arguments, **options)
    return sorted(path.stem[:-17] for path in set(folder.rglob("*.crc")) - before)
assert len(compiled(image)) > 10
assert compiled(image, color_space="lab") == ["to_lab"]
assert compiled(image * np.uint16(257)) == ["load_rgb"]
mixed = compiled(image * np.uint16(257), color_space="lab", method="hcm")
assert set(mixed) <= {"advance_once", "write_near_ties"}
"""
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


def segmenting(tmp_path, **variables):
    words = "-m", "fcmseg", "segment", SAMPLES / "candle.png", "-o", tmp_path / "out"
    return subprocess.Popen(
        [sys.executable, *words], stderr=subprocess.PIPE, text=True,
        env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), **variables},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )  # fmt: skip


def test_ctrl_c_stops_the_compiler_and_leaves_a_sound_cache(tmp_path):
    for delay in (0, 0.05, 0.13, 0.2):
        run = segmenting(tmp_path)
        assert "compiling" in run.stderr.readline()
        time.sleep(delay)
        run.send_signal(signal.SIGINT)
        assert (run.communicate()[1], run.returncode) == ("", 130)
    assert segmenting(tmp_path).wait() == 0


def test_an_interrupt_that_the_compiler_would_swallow_is_raised_after_it():
    def swallowing_build(function, signature, cache):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:  # as in a callback from LLVM
            return

    from fcmseg.kernels import compiler

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        compiler._compiled(swallowing_build, run, ())
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_a_disabled_jit_gets_one_clear_line(tmp_path):
    run = segmenting(tmp_path, NUMBA_DISABLE_JIT="1")
    (line,) = run.communicate()[1].splitlines()
    assert run.returncode == 1 and "unset NUMBA_DISABLE_JIT" in line
