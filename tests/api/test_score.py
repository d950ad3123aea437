"""Scores equal scikit-learn's, whatever form the truth has."""

import json

import numpy as np
import pytest
from helpers import COLORS, flame, save, scene, truth
from PIL import Image
from sklearn import metrics

import fcmseg


@pytest.mark.parametrize("seed", range(4))
def test_scores_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    truths = [rng.choice([0, 1, 3, 255], shape).astype(np.uint8) for shape in ((20, 30), (4, 9, 7))]
    labels = [np.where(rng.random(t.shape) < 0.6, t, rng.integers(5, size=t.shape)) for t in truths]
    s = fcmseg.score(labels, truths)
    true, found = (np.concatenate([own.ravel() for own in both]) for both in (truths, labels))
    true, found = (own[(true != 255) & (found != 255)] for own in (true, found))
    np.testing.assert_allclose(s.iou, metrics.jaccard_score(true, found, average=None))
    np.testing.assert_allclose(s.dice, metrics.f1_score(true, found, average=None))
    np.testing.assert_array_equal(s.confusion, metrics.confusion_matrix(true, found))
    assert s.accuracy == pytest.approx(metrics.accuracy_score(true, found))
    assert s.kappa == pytest.approx(metrics.cohen_kappa_score(true, found))
    assert s.recall[3] == pytest.approx((found[true == 3] == 3).mean())
    assert s.area_error[1] == pytest.approx((found == 1).sum() / (true == 1).sum() - 1)


def strokes(page, paints):
    marks = np.full((48, 64, *np.shape(page)), page, np.uint8)
    marks[10:12] = np.array(paints)[truth()[10:12]]
    return marks


FORMS = {
    "numbers": truth(),
    "from 1 in 16 bits": 300 * (truth() + 1).astype(np.uint16),
    "colours": COLORS[truth()].astype(np.uint8),
    "strokes on 255": strokes(255, range(3)),
    "strokes on white": strokes((255, 255, 255), COLORS),
    "strokes on a layer": strokes((0, 0, 0, 0), [(*color, 255) for color in COLORS]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_truth(form, tmp_path, recwarn):
    r = fcmseg.segment(scene(), 3)
    for given in (FORMS[form], save(tmp_path / "truth.png", FORMS[form])):
        assert fcmseg.score(r, given).iou.tolist() == [1, 1, 1]
    assert any("#ffffff" in str(own.message) for own in recwarn) == (form == "strokes on white")


def test_every_form_of_labels(tmp_path):
    r, mask = fcmseg.segment(scene()[..., 1] > 50, 2), truth() > 0
    r.save(tmp_path / "labels.png")
    r.save(tmp_path / "labels.tif")
    Image.fromarray(mask).save(tmp_path / "bits.png")
    white = mask * np.uint8(255)
    for given in (
        r,
        r.labels,
        mask,
        white,
        save(tmp_path / "white.png", white),
        *tmp_path.iterdir(),
    ):
        assert fcmseg.score(given, white).iou.tolist() == [1, 1]
    assert fcmseg.score(np.ma.array(mask, mask=truth() == 0), white).accuracy == 1
    assert fcmseg.score(0 * white, mask).iou[1] == 0
    assert fcmseg.score(truth() + 1, strokes(0, [1, 2, 3]), unmarked=0).accuracy == 1


def test_classes_are_matched_one_to_one_on_request():
    turned, split = (truth() + 1) % 3, truth() + 3 * (truth() == 0) * (np.arange(64) < 4)
    assert fcmseg.score(turned, truth()).accuracy == 0
    s = fcmseg.score(turned, truth(), match=True)
    assert s.accuracy == 1 and s.matching.tolist() == [2, 0, 1]
    assert fcmseg.score(split, truth(), match=True).accuracy == 1 - 4 / 64
    both = [turned, truth()], [truth()] * 2
    assert [fcmseg.score(*both, match=way).accuracy for way in (True, "each")] == [0.5, 1]


def test_the_command_scores_a_batch_and_names_the_worst(frames, tmp_path, command):
    fcmseg.segment_folder(frames, tmp_path / "out", names=["wall", "flame", "core"])
    for number, size in ((1, 20), (2, 10), (3, 15)):
        save(tmp_path / "truth" / f"f{number}_gt.png", fcmseg.segment(flame(size), 3).labels)
    status, out, errors = command("score", tmp_path / "out", tmp_path / "truth")
    assert status == 0 and "core" in out and "in 3 images" in out and "f4.png" in errors
    found = json.loads(command("score", tmp_path / "out", tmp_path / "truth", "--json")[1])
    assert [own["file"] for own in found["worst"]] == ["f2.png", "f3.png", "f1.png"]
    assert found["classes"][2]["area_error"] == pytest.approx(
        (400 + 324 + 256) / (400 + 100 + 225) - 1
    )
    for path in (tmp_path / "truth").iterdir():
        save(frames / path.name, 2 - np.array(Image.open(path)))
    assert "try --match" in command("score", tmp_path / "out", frames)[2]
    matched = json.loads(command("score", tmp_path / "out", frames, "--json", "--match")[1])
    assert matched["accuracy"] == found["accuracy"]


def test_a_batch_is_the_truth_for_a_list_of_its_own_files(frames, tmp_path, recwarn):
    out = fcmseg.segment_folder(frames, tmp_path / "out", binary=2).out
    assert fcmseg.score(sorted(out.glob("f1*.labels.png")), out).iou.tolist() == [1, 1, 1]
    assert not recwarn.list


def test_what_cannot_be_scored_is_refused(tmp_path):
    with pytest.raises(fcmseg.InputError, match="looks like a photo"):
        fcmseg.score(save(tmp_path / "a.png", scene(0, 20)[..., 0]), truth())
    with pytest.raises(fcmseg.InputError, match="size of the truth is 48x63"):
        fcmseg.score(truth(), truth()[:, 1:])
    with pytest.raises(fcmseg.InputError, match="class numbers"):
        fcmseg.score(truth() / 3, truth())
    with pytest.raises(fcmseg.InputError, match="no pixel"):
        fcmseg.score(truth(), np.full((48, 64), 255))
    with pytest.raises(fcmseg.InputError, match="2 labels and 1 truths"):
        fcmseg.score([truth()] * 2, [truth()])
