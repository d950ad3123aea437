import struct

import av
import numpy as np
import pytest
from files import video, with_hole
from helpers import measured, scene

import fcmseg

NOISE = list(np.random.default_rng(0).integers(0, 256, (60, 48, 64, 3), np.uint8))


def first(path):
    return next(fcmseg.frames(path)).pixels


@pytest.mark.parametrize("stored", ["gray16le", "gray12le"])
def test_deep_grey_keeps_its_numbers(tmp_path, stored):
    counts = measured([3000, 3040, 3080], 2, np.uint16)
    path = video(tmp_path / "v.mkv", [counts], "ffv1", stored, stored)
    np.testing.assert_array_equal(first(path), counts)


def test_deep_colour_keeps_its_bits(tmp_path):
    deep = scene().astype(np.uint16) + 30_000
    path = video(tmp_path / "v.mkv", [deep], "ffv1", "gbrp16le", "rgb48le")
    np.testing.assert_array_equal(first(path), deep)


def test_the_colours_of_high_definition(tmp_path):
    def say_bt709(file, stream):
        stream.codec_context.colorspace = 1

    green = np.broadcast_to(np.uint8([173, 42, 26])[:, None, None], (3, 48, 64)).copy()
    path = video(tmp_path / "v.mkv", [green], "ffv1", "yuv444p", "yuv444p", prepare=say_bt709)
    np.testing.assert_allclose(first(path)[0, 0], [0, 255, 0], atol=4)


def test_a_title_that_is_not_utf8(tmp_path):
    path = video(
        tmp_path / "v.mkv", [scene()], "ffv1", prepare=lambda f, _: f.metadata.update(title="Ofen")
    )
    path.write_bytes(path.read_bytes().replace(b"Ofen", b"\xd6fen"))
    assert first(path).shape == (48, 64, 3)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), lambda a: a[:, ::-1]),
        ((1, 0, 0, -1), lambda a: a[::-1]),
        ((-1, 0, 0, -1), lambda a: np.rot90(a, 2)),
        ((0, 1, -1, 0), lambda a: np.rot90(a, -1)),
        ((0, -1, 1, 0), np.rot90),
        ((0, 1, 1, 0), lambda a: a.swapaxes(0, 1)),
    ],
)
def test_the_display_matrix_turns_and_mirrors(tmp_path, matrix, shown):
    path = video(tmp_path / "v.mp4", [scene()] * 2, "libx264")
    stored, data = first(path), bytearray(path.read_bytes())
    a, b, c, d = (number << 16 for number in matrix)
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)
    np.testing.assert_array_equal(first(path), shown(stored))


@pytest.mark.parametrize(
    ("name", "codec"),
    [("v.mkv", "mpeg4"), ("v.avi", "mpeg4"), ("v.avi", "mjpeg"), ("v.mov", "libx264")],
)
@pytest.mark.parametrize("sound", [False, True])
def test_a_cut_or_a_hole_never_passes(tmp_path, name, codec, sound):
    stored = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    path = video(tmp_path / name, NOISE, codec, stored, sound=sound)
    whole = path.read_bytes()
    path.write_bytes(whole + bytes(700))
    assert len(list(fcmseg.frames(path))) == 60
    for content in (
        whole[: len(whole) // 2],
        whole[: len(whole) * 19 // 20],
        with_hole(path).read_bytes(),
    ):
        path.write_bytes(content)
        with pytest.raises(fcmseg.FileError, match=name):
            list(fcmseg.frames(path))


def test_a_header_that_counts_more_frames_than_are_shown(tmp_path):
    def with_keyframes(file, stream):
        stream.codec_context.options = {"g": "10", "bf": "0"}

    path = video(tmp_path / "v.mp4", NOISE, "libx264", prepare=with_keyframes)
    data = bytearray(path.read_bytes())
    struct.pack_into(">I", data, data.rindex(b"elst") + 12, 1000)  # show the first second
    path.write_bytes(data)
    assert len(list(fcmseg.frames(path))) == 20


def test_a_recording_whose_length_was_never_written(tmp_path):
    class Pipe:
        def __init__(self, file):
            self.write = file.write

    for name, container in (("v.mkv", "matroska"), ("v.avi", "avi")):
        with (tmp_path / name).open("wb") as file, av.open(Pipe(file), "w", container) as target:
            stream = target.add_stream("mpeg4", 20, width=64, height=48)
            for frame in (*map(av.VideoFrame.from_ndarray, NOISE), None):
                target.mux(stream.encode(frame))
        assert len(list(fcmseg.frames(tmp_path / name))) == 60
