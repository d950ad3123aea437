"""What `teach` chooses, what it says of itself, and `Teacher`."""

import json
import threading

import dask.array as da
import numpy as np
import pytest
from helpers import FIXTURES, save, scene, truth
from scipy.ndimage import gaussian_filter

import fcmseg
from fcmseg.representations import scope
from fcmseg.teaching import choosing


def field(seed, shape, sigma):
    values = gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return values / values.std()


def lines(seed, shape=(160, 200)):
    """Faint, thin lines on a background whose brightness varies far more."""
    cells = field(seed, shape, 9) > 0
    marks = (cells != np.roll(cells, 1, 0)) | (cells != np.roll(cells, 1, 1))
    image = 128 + 30 * field(seed + 50, shape, 20) - 14 * marks + 2 * field(seed + 99, shape, 0)
    return image.clip(0, 255).astype(np.uint8), marks


def areas(seed, shape=(420, 500)):
    """Large areas under heavy noise, with nothing to see within two pixels."""
    marks = field(seed, (shape[0] // 2 + 1, shape[1] // 2 + 1), 15) > 0
    image = scene(seed, 35, marks.astype(int), [(100, 120, 110), (130, 110, 110)])
    return tuple(own.repeat(2, 0).repeat(2, 1)[: shape[0], : shape[1]] for own in (image, marks))


def overlap(model, image, marks):
    found = model.segment(image).labels == 1
    return (found & marks).sum() / (found | marks).sum()


@pytest.fixture(scope="module")
def coarse():
    return fcmseg.teach(*zip(areas(0), areas(1), strict=True))


@pytest.fixture(scope="module")
def fine():
    return fcmseg.teach(*zip(lines(0, (420, 420)), lines(1, (420, 420)), strict=True))


def test_thin_things_are_seen_in_single_pixels_and_areas_in_patches(fine, coarse):
    assert (fine.representation.patch, coarse.representation.patch) == (1, 2)
    assert "ridges-1" in fine.features and overlap(fine, *lines(2)) > 0.9
    assert overlap(coarse, *areas(2)) > 0.93 and not coarse.uses_place


def test_the_held_out_score_foretells_that_on_a_new_image(fine, coarse):
    for model, pair in ((fine, lines(2)), (coarse, areas(2))):
        assert model.held_out[1] == pytest.approx(overlap(model, *pair), abs=0.05)
    assert fcmseg.fit(scene(), 3).held_out is None
    assert coarse.named(["a", "a"]).held_out.tolist() == [coarse.held_out.min()]


def test_there_are_no_specks_and_memberships_agree(coarse):
    result = coarse.segment(scene(3, 120, np.zeros((300, 300), int), [(115, 115, 110)]))
    assert result.regions()["area"].min() >= 5 and len(result.regions()["area"]) > 10
    np.testing.assert_array_equal(result.memberships.argmax(axis=-1), result.labels)
    np.testing.assert_allclose(result.memberships.sum(axis=-1), 1, atol=1e-5)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("name", ["fine", "coarse", "format 1"])
def test_chunks_and_windows_give_the_labels_of_the_whole(name, masked, request, monkeypatch):
    if name == "format 1":
        model = fcmseg.load(FIXTURES / "kinds-1" / "taught-patches.json")
        image = scene(0, 60, truth(701, 803))
    else:
        model = request.getfixturevalue(name)
        image = (lines if name == "fine" else areas)(5, (701, 803))[0]
    mask = field(7, image.shape[:2], 25) > -0.5 if masked else None
    monkeypatch.setattr(scope, "SIDES", (999, 999))
    whole = model.segment(image, mask=mask)
    chunks = model.segment(da.from_array(image, (251, 333, 3)[: image.ndim]), mask=mask)
    np.testing.assert_array_equal(chunks.labels.compute(), whole.labels)
    assert chunks.misfit == pytest.approx(whole.misfit, rel=1e-4)
    for sides in ("SIDES", "SIDES_IN_PATCHES"):
        monkeypatch.setattr(scope, sides, (150, 301))
    np.testing.assert_array_equal(model.segment(image, mask=mask).labels, whole.labels)


def test_place_is_used_only_where_whole_images_show_that_it_helps(tmp_path, command):
    def lake(seed):
        """Sky and water look alike, and a shore of any height parts them."""
        rows = np.arange(400)[:, None] + 8 * field(seed, (1, 64), 9)
        shore = 120 + 40 * seed
        image = np.where(np.abs(rows - shore - 4) < 4, 40, 170) + 2 * field(seed, rows.shape, 0)
        return image.astype(np.uint8), rows < shore

    for seed in range(4):
        save(tmp_path / "images" / f"{seed}.png", lake(seed)[0])
        save(tmp_path / "marks" / f"{seed}.png", lake(seed)[1])
    status, out, _ = command("teach", tmp_path / "images", tmp_path / "marks", "-o", tmp_path / "m")
    model = fcmseg.load(tmp_path / "m")
    assert status == 0 and "place in the frame" in out and "place in the frame" in repr(model)
    assert f"held out {model.held_out[1]:.2f}" in out and overlap(model, *lake(5)) > 0.95
    with pytest.raises(fcmseg.OptionError, match="whole frame"):
        model.segment(da.from_array(lake(5)[0], 100))


def test_a_volume_is_seen_across_its_slices():
    def sheets(seed):
        """Slices that are brighter than their neighbours, though not than others."""
        levels = 128 + 35 * field(seed, 60, 5)
        marks = np.zeros((60, 24, 24), bool)
        marks[np.random.default_rng(seed).choice(30, 10, replace=False) * 2] = True
        volume = levels[:, None, None] + 15 * marks + field(seed, marks.shape, 0)
        return volume.clip(0, 255).astype(np.uint8), marks

    model = fcmseg.teach(*zip(sheets(0), sheets(1), sheets(2), strict=True))
    volume, marks = sheets(3)
    assert overlap(model, volume, marks) > 0.85
    chunks = model.segment(da.from_array(volume, (13, 24, 10))).labels.compute()
    np.testing.assert_array_equal(chunks, model.segment(volume).labels)
    with pytest.raises(fcmseg.InputError, match="taught on volumes"):
        model.segment(volume[0])


@pytest.mark.parametrize("count", [1, 2])
def test_turned_masks_are_an_error(count):
    images, marks = zip(*(lines(seed) for seed in range(count)), strict=True)
    with pytest.raises(fcmseg.InputError, match="no better than chance"):
        fcmseg.teach(list(images), [own[::-1, ::-1] for own in marks])


def test_images_that_are_unlike_each_other_are_no_error():
    marks = [areas(seed, (200, 200))[1] for seed in range(2)]
    images = [
        scene(0, 3, own.astype(int), colors)
        for own, colors in zip(
            marks, ([(60, 20, 20), (140, 20, 20)], [(140, 99, 0), (60, 99, 0)]), strict=True
        )
    ]
    with pytest.warns(fcmseg.ClusteringWarning, match="weakly"):
        assert overlap(fcmseg.teach(images, marks), images[1], marks[1]) > 0.95


def test_a_weak_class_is_named_and_keeps_pixels():
    marks = truth(120, 160)
    image = scene(0, 8, marks)
    marks[(marks == 0) & (np.random.default_rng(0).random(marks.shape) < 0.01)] = 3
    with pytest.warns(fcmseg.ClusteringWarning, match="class dust was learnt weakly") as caught:
        model = fcmseg.teach(image, marks, ["a", "b", "c", "dust"])
    assert len(caught) == 1 and model.segment(image).areas.all()


def strokes(rows):
    marks = np.full((160, 200), 255)
    marks[rows] = lines(0)[1][rows]
    return marks


def test_a_teacher_learns_again_from_what_it_has_kept(monkeypatch):
    teacher, steps = fcmseg.Teacher(lines(0)[0]), []
    first = teacher.learn(strokes(np.s_[::12]), progress=lambda *step: steps.append(step))
    assert [done for _, done, _ in steps] == sorted({done for _, done, _ in steps})
    assert steps[0][1] == 0 and steps[-1][1] == steps[-1][2] and len(steps) > 2
    same = fcmseg.teach(lines(0)[0], strokes(np.s_[::12]))
    np.testing.assert_array_equal(first.classes.prototypes, same.classes.prototypes)
    with monkeypatch.context() as patch:
        patch.setattr(scope.Scope, "seen", None)
        patch.setattr(choosing, "choose", None)
        second = teacher.learn(strokes(np.s_[::8]))
    assert teacher.model is second and overlap(second, *lines(1)) > 0.85


def test_a_new_stroke_corrects_the_model_and_a_new_class_joins_it():
    labels = np.repeat(np.arange(4), 40)[:, None].repeat(160, 1)
    image = scene(0, 3, labels, [(30, 30, 30), (220, 60, 40), (200, 140, 40), (40, 60, 220)])
    marks, teacher = np.full(labels.shape, 255), fcmseg.Teacher(image)
    marks[10], marks[60] = 0, 1
    assert teacher.learn(marks).segment(image).labels[110, 80] == 1
    marks[100, :100] = 0
    assert teacher.learn(marks).segment(image).labels[[20, 70, 110], 80].tolist() == [0, 1, 0]
    marks[140, :50] = 2
    assert teacher.learn(marks).segment(image).labels[150, 80] == 2


def test_cancelling_keeps_the_last_model():
    teacher = fcmseg.Teacher(lines(0)[0])
    last = teacher.learn(strokes(np.s_[::12]))

    def cancel_from_another_thread(stage, done, total):
        if done:
            (thread := threading.Thread(target=teacher.cancel)).start()
            thread.join()

    with pytest.raises(fcmseg.Cancelled):
        teacher.learn(lines(0)[1], progress=cancel_from_another_thread)
    assert teacher.model is last and teacher.learn(lines(0)[1]) is not last


def test_the_model_does_not_depend_on_the_threads_or_on_the_room(monkeypatch):
    pairs = list(zip(lines(0), lines(1), strict=True))
    one = fcmseg.teach(*pairs, n_threads=1)
    monkeypatch.setattr("fcmseg.teaching.lessons.KEPT_BYTES", 0)
    other = fcmseg.teach(*pairs, n_threads=3)
    np.testing.assert_array_equal(one.classes.prototypes, other.classes.prototypes)


@pytest.mark.parametrize(
    "damage",
    [
        lambda own: own["members"][0]["features"].append("no such"),
        lambda own: own["members"][0]["features"].pop(),
        lambda own: own["members"][0]["weights"].pop(),
        lambda own: own["members"][0]["projection"][0].pop(),
        lambda own: own["members"][-1]["projection"].pop(),
        lambda own: own.update(patch=0),
        lambda own: own.update(axes=3),
    ],
)
def test_a_damaged_model_is_refused(coarse, tmp_path, damage):
    coarse.save(path := tmp_path / "m.json")
    fields = json.loads(path.read_text())
    damage(fields["learnt"])
    path.write_text(json.dumps(fields))
    with pytest.raises(fcmseg.FileError, match="damaged"):
        fcmseg.load(path)


def test_a_teacher_looks_further_when_a_stroke_needs_it():
    image = np.repeat([60.0, 170, 170], 60) + 2 * field(0, (120, 180), 0)
    image[:, 120:] += 30 * field(1, (120, 60), 0)
    image = image.clip(0, 255).astype(np.uint8)
    marks, teacher = np.full(image.shape, 255), fcmseg.Teacher(image)
    marks[20:24, 5:55] = marks[80:84, 5:55] = 0
    marks[20:24, 65:115] = marks[80:84, 65:115] = 1
    assert teacher.learn(marks).features == ("color",)
    marks[50:56, 125:175] = 0
    assert (teacher.learn(marks).segment(image).labels == np.repeat([0, 1, 0], 60)).mean() > 0.93


@pytest.mark.filterwarnings("ignore::fcmseg.ClusteringWarning")
@pytest.mark.parametrize("seed", range(3))
def test_a_class_of_specks_is_not_removed_as_specks(seed):
    labels = (truth(200, 200) > 0).astype(int)
    image, marks = scene(seed, 60, labels), np.full(labels.shape, 255)
    marks[::20] = labels[::20]
    for row in (55, 155):
        image[row : row + 2, 55:57], marks[row : row + 2, 55:57] = (255, 0, 255), 2
    assert 2 in fcmseg.teach(image, marks).segment(image).labels[marks == 2]
