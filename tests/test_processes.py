"""fcmseg as one part of a larger program."""

import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import save, scene

from fcmseg.estimator import FuzzyCMeans

FORKING = """
import os, signal, sys, threading, time, warnings
import numpy as np
import fcmseg

warnings.simplefilter("ignore")
image = np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)

def work():
    fcmseg.segment(image, 3, min_size=2).memberships
    fcmseg.segment(sys.argv[1], 2, method="hcm")

def keep_working():
    while True:
        work()

for _ in range(3):
    threading.Thread(target=keep_working, daemon=True).start()
hung = 0
for _ in range(12):
    time.sleep(0.03)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        work()
        os._exit(0)
    if hung := os.waitpid(child, 0)[1]:
        break
os._exit(bool(hung))
"""

FORKING_WITHIN_TIFFFILE = """
import os, signal, sys, threading, time
import fcmseg, tifffile

fcmseg.segment(sys.argv[1])
is_within = threading.Event()

class Slow:
    def __getattr__(self, name):
        is_within.set()
        time.sleep(60)

threading.Thread(target=tifffile.TiffFile.series.__get__, args=[Slow()], daemon=True).start()
is_within.wait(2)  # not every version of tifffile gets that far
if (child := os.fork()) == 0:
    signal.alarm(20)
    fcmseg.segment(sys.argv[1])
    os._exit(0)
os._exit(bool(os.waitpid(child, 0)[1]))
"""

IMPORTING = """
import csv, logging, sys, warnings
import PIL.Image

def state():
    loggers = {name: logging.getLogger(name) for name in ("", "PIL", "tifffile", "imagecodecs")}
    logs = {name: (one.level, one.handlers[:], one.filters[:]) for name, one in loggers.items()}
    return logs, PIL.Image.MAX_IMAGE_PIXELS, csv.field_size_limit(), sys.getrecursionlimit()

PIL.Image.MAX_IMAGE_PIXELS = 10
before = state()
import fcmseg
for path in sys.argv[1:]:
    fcmseg.segment(path)
assert state() == before
"""


def python(*arguments, **settings):
    return subprocess.run([sys.executable, *arguments], capture_output=True, check=True, **settings)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.parametrize("program", [FORKING, FORKING_WITHIN_TIFFFILE], ids=["any", "tifffile"])
def test_a_fork_while_other_threads_import_and_segment(tmp_path, program):
    assert python("-c", program, save(tmp_path / "a.tif", scene())).returncode == 0


def test_no_other_librarys_logging_or_limits_change(tmp_path):
    paths = [save(tmp_path / name, scene()) for name in ("a.png", "a.tif")]
    assert python("-c", IMPORTING, *paths).returncode == 0


def test_wildcards_that_the_shell_has_left(frames, tmp_path, command):
    assert "4 segmented" in command("segment", frames / "f1*.png", "-o", tmp_path / "a")[1]
    assert (
        "1 segmented"
        in command("segment", save(frames / "f[12].png", scene()), "-o", tmp_path / "b")[1]
    )
    assert "does not exist" in command("segment", frames / "*.jpg", "-o", tmp_path / "c")[2]


def test_pipes_in_and_out_under_a_code_page():
    table = "city,x\nŁódź,1\n東京,2\nb,9\n".encode()
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    for flags in (["-c", "2"], ["--method", "relation"]):
        done = python("-m", "fcmseg", "cluster", "/dev/stdin", *flags, input=table, env=environment)
        assert "東京" in done.stdout.decode()


def test_a_subclass_of_the_estimator_keeps_what_it_fixes():
    class Soft(FuzzyCMeans):
        def __init__(self):
            super().__init__(2, m=3)

    fitted = Soft().fit(np.arange(20.0)[:, None])
    assert (fitted.m_, len(fitted.cluster_centers_)) == (3, 2)
