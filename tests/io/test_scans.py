import gzip

import nibabel
import numpy as np
import pydicom
import pytest
from files import dicom, nifti, with_hole
from helpers import measured, summary, truth

import fcmseg

TISSUES = np.stack([np.roll(truth(20, 30), i, axis=1) for i in range(8)])
SCAN = measured([100, 400, 900], 10, np.int16, TISSUES)
OBLIQUE = np.array([[0, 0.8, 0.9, -40], [-3, 0, 0, 12], [0, -0.6, 1.2, 7], [0, 0, 0, 1]])


@pytest.mark.parametrize("name", ["t1.nii", "t1.nii.gz"])
@pytest.mark.parametrize("trailing", [(), (1,)])
def test_a_scans_outputs_overlay_it(tmp_path, name, trailing):
    path = nifti(tmp_path / name, SCAN.reshape(SCAN.shape + trailing), OBLIQUE)
    result = fcmseg.segment(path, 3)
    np.testing.assert_array_equal(result.labels, TISSUES)
    result.save(tmp_path / f"labels.{name}")
    fcmseg.segment_folder(path, tmp_path, save="labels,color,memberships,binary")
    for written in (f"labels.{name}", f"{name}.labels.nii.gz"):
        labels = nibabel.load(tmp_path / written)
        np.testing.assert_array_equal(labels.affine, nibabel.load(path).affine)
        np.testing.assert_array_equal(labels.dataobj, TISSUES.reshape(SCAN.shape + trailing))
        np.testing.assert_array_equal(fcmseg.read_labels(tmp_path / written), TISSUES)
    memberships = nibabel.load(tmp_path / f"{name}.memberships.nii.gz")
    np.testing.assert_array_equal(memberships.affine, labels.affine)
    np.testing.assert_array_equal(memberships.dataobj, result.memberships)
    color = np.asarray(nibabel.load(tmp_path / f"{name}.color.nii.gz").dataobj)
    np.testing.assert_array_equal(color["G"].squeeze(), result.colored()[..., 1])


@pytest.mark.parametrize(("unit", "factor"), [("mm", 1), ("unknown", 1), ("meter", 1e9)])
def test_the_summary_of_a_scan_is_in_millilitres(tmp_path, unit, factor):
    fcmseg.segment_folder(nifti(tmp_path / "a.nii", SCAN, OBLIQUE, unit), tmp_path / "out")
    rows = summary(tmp_path / "out")
    assert [(row["unit"], row["frame"], row["area"]) for row in rows] == [("mL", "", "")] * 3
    expected = np.bincount(TISSUES.ravel()) * 3 * 1 * 1.5 / 1000 * factor
    np.testing.assert_allclose([float(row["volume"]) for row in rows], expected, rtol=1e-6)


def test_scaling_is_applied(tmp_path):
    image = nibabel.Nifti1Image(SCAN, np.eye(4))
    image.header.set_slope_inter(0.5, -1000)
    nibabel.save(image, tmp_path / "a.nii")
    centers = fcmseg.segment(tmp_path / "a.nii", 3).centers
    np.testing.assert_allclose(centers.ravel(), [-950, -800, -550], atol=1)


def test_a_fourth_axis_is_time_unless_it_is_said_to_be_channels(tmp_path):
    path = nifti(tmp_path / "a.nii", np.stack([SCAN, SCAN[::-1]], axis=-1), OBLIQUE)
    result = fcmseg.segment(path, 3, smooth=1, min_size=2)
    assert (result.labels == [TISSUES, TISSUES[::-1]]).mean() > 0.999
    regions = result.regions()
    whole = regions["box"][regions["area"] > 1000]
    assert whole[:, [0, 1, 4, 5]].tolist() == [[0, 0, 1, 8]] * 2 + [[1, 0, 2, 8]] * 2
    result.save(tmp_path / "labels.nii")
    saved = nibabel.load(tmp_path / "labels.nii").dataobj
    np.testing.assert_array_equal(saved[..., 1], result.labels[1])
    rows = list(fcmseg.segment_folder(path, tmp_path / "out").rows())
    assert [row["frame"] for row in rows] == [0, 0, 0, 1, 1, 1] and rows[0]["unit"] == "mL"
    both = fcmseg.segment(path, 3, channel_axis=-1)
    both.save(tmp_path / "labels.nii")
    assert (
        both.centers.shape == (3, 2) and nibabel.load(tmp_path / "labels.nii").shape == SCAN.shape
    )


def test_a_mask_with_its_axes_in_another_order_covers_the_same_voxels(tmp_path):
    path = nifti(tmp_path / "a.nii", SCAN, OBLIQUE)
    mask = nibabel.as_closest_canonical(nibabel.Nifti1Image(TISSUES, OBLIQUE))
    nibabel.save(mask, tmp_path / "mask.nii")
    assert mask.shape != SCAN.shape
    labels = fcmseg.segment(path, 2, mask=tmp_path / "mask.nii").labels
    np.testing.assert_array_equal(labels + np.uint8(1), TISSUES)
    assert (fcmseg.teach(path, tmp_path / "mask.nii").segment(path).labels == TISSUES).all()


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_damaged_scan_is_refused(tmp_path, name):
    whole = (path := nifti(tmp_path / name, SCAN, OBLIQUE)).read_bytes()
    for length in (100, len(whole) // 2, len(whole) - 3):
        path.write_bytes(whole[:length])
        with pytest.raises(fcmseg.FileError, match=name):
            fcmseg.segment(path)


def test_a_hole_is_found_by_the_checksum(tmp_path):
    stored = gzip.compress(nifti(tmp_path / "a.nii", SCAN, OBLIQUE).read_bytes(), 0)
    (tmp_path / "b.nii.gz").write_bytes(stored)
    with pytest.raises(fcmseg.FileError, match="CRC"):
        fcmseg.segment(with_hole(tmp_path / "b.nii.gz"))


def series(folder, uid="1.2.3", **tags):
    """Names and numbers are in no order, and each slice has a scale of its own."""
    for index, name in enumerate([5, 2, 7, 0, 3, 6, 1, 4]):
        dicom(
            folder / f"IM{uid[-1]}{name}", (SCAN[index] + 1000) * (1 + index % 2),
            RescaleSlope=1 / (1 + index % 2), RescaleIntercept=-1000, InstanceNumber=name,
            ImagePositionPatient=[10, 20 + 2.5 * index, 30], PixelSpacing=[0.5, 0.8],
            ImageOrientationPatient=[1, 0, 0, 0, 0, -1], SliceThickness=5, SeriesInstanceUID=uid,
            **tags,
        )  # fmt: skip
    return folder


def test_a_dicom_series_is_one_volume_in_its_place(tmp_path):
    result = fcmseg.segment(series(tmp_path / "ct"), 3)
    np.testing.assert_array_equal(result.labels, TISSUES)
    np.testing.assert_allclose(result.centers.ravel(), [100, 400, 900], atol=1.5)
    result.save(tmp_path / "labels.nii.gz")
    affine = nibabel.load(tmp_path / "labels.nii.gz").affine
    # Slice 2, row 4 and column 10, from the scanner's LPS to RAS
    np.testing.assert_allclose(affine @ [2, 4, 10, 1], [-18, -25, 28, 1], atol=1e-5)


def test_a_batch_takes_each_series_of_a_folder(tmp_path):
    folder = series(series(tmp_path / "in"), "1.2.4")
    report = pydicom.dcmread(folder / "IM30")
    report.SOPClassUID = report.file_meta.MediaStorageSOPClassUID = pydicom.uid.BasicTextSRStorage
    del report.PixelData, report.Rows
    report.save_as(folder / "report")
    with pytest.raises(fcmseg.FileError, match="holds 2 images"):
        fcmseg.segment(folder)
    for n_skipped in (0, 2):
        batch = fcmseg.segment_folder(folder, folder / "out")
        assert (batch.n_images, batch.n_skipped, batch.passed_over) == (2, n_skipped, ["report"])
    assert sum(row["volume"] for row in batch.rows()) == pytest.approx(2 * SCAN.size / 1000)
    np.testing.assert_array_equal(fcmseg.read_labels(folder / "out/IM30.labels.nii.gz"), TISSUES)
    (folder / "IM37").unlink()
    assert "one may be missing" in fcmseg.segment_folder(folder, folder / "out").failures["IM30"]


def test_one_dicom_file_with_padding(tmp_path):
    values = np.where(np.arange(30) < 3, -2000, SCAN[0]).astype(np.int16)
    path = dicom(tmp_path / "a.dcm", values, PixelSpacing=[0.5, 0.8])
    dataset = pydicom.dcmread(path)
    dataset.add_new("PixelPaddingValue", "SS", -2000)
    dataset.save_as(path)
    result = fcmseg.segment(path, 3)
    np.testing.assert_array_equal(result.labels, np.where(values < -999, 255, TISSUES[0]))
    assert result.pixel_size == (0.5, 0.8, "mm")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(fcmseg.FileError, match=r"a\.dcm"):
        fcmseg.segment(path)


def test_a_dicom_file_of_many_frames(tmp_path):
    def group(**tags):
        dataset = pydicom.Dataset()
        dataset.update(tags)
        return dataset

    shared = group(
        PixelMeasuresSequence=[group(PixelSpacing=[1, 1])],
        PlaneOrientationSequence=[group(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelValueTransformationSequence=[group(RescaleSlope=2, RescaleIntercept=0)],
    )
    frames = [
        group(PlanePositionSequence=[group(ImagePositionPatient=[0, 0, -4 * i])]) for i in range(8)
    ]
    path = dicom(
        tmp_path / "a.dcm",
        SCAN,
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
    )
    batch = fcmseg.segment_folder(path, tmp_path / "out")
    assert batch.model.centers[2, 0] == pytest.approx(1800, abs=3)
    assert sum(row["volume"] for row in batch.rows()) == pytest.approx(SCAN.size * 4 / 1000)


def test_smooth_follows_the_spacing():
    """A structure of one thick slice is no speck."""
    labels = np.zeros((9, 40, 40), np.uint8)
    labels[4, 5:35, 5:35] = labels[:2] = 1
    volume = measured([100, 160], 15, np.float32, labels)
    thick, cubic = (fcmseg.segment(volume, 2, smooth=2, pixel_size=size) for size in ("8,1,1mm", 1))
    assert thick.labels[4, 8:32, 8:32].mean() > 0.99 > 0.5 > cubic.labels[4, 8:32, 8:32].mean()


def test_copies_and_the_phase_are_no_frames_in_time(tmp_path):
    folder = series(tmp_path / "in")
    for index, path in enumerate(sorted(folder.iterdir())):
        dataset = pydicom.dcmread(path)
        dataset.ImageOrientationPatient[1] = 0.005 + (-1) ** index * 1e-6
        for name in (path.name, f"{path.name} copy"):
            dataset.save_as(folder / name)
        dataset.ImageType = ["ORIGINAL", "PRIMARY", "P"]
        dataset.save_as(folder / f"P{path.name}")
    batch = fcmseg.segment_folder(folder, tmp_path / "out")
    assert (batch.n_images, len(batch.passed_over), len(list(batch.rows()))) == (2, 8, 6)


def test_an_image_of_nibabel_keeps_its_place_under_another_spacing(tmp_path):
    scan = nibabel.load(nifti(tmp_path / "a.nii", SCAN, OBLIQUE, "micron"))
    fcmseg.segment(scan, pixel_size="6,2,3um").save(tmp_path / "labels.nii")
    affine = nibabel.load(tmp_path / "labels.nii").affine
    np.testing.assert_allclose(1000 * affine[:3], OBLIQUE[:3] * [2, 2, 2, 1], atol=1e-4)
