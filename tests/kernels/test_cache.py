import os
import subprocess
import sys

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
