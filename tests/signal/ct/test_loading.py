import re
from itertools import permutations

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, uid

from heartage_signal.ct import Scan, ScanError, read_ct, read_masks
from tests.signal.ct.writers import AXIAL, block, write_nifti, write_series, write_slice

STORED = np.random.default_rng(0).integers(0, 2000, (6, 5, 4))  # (slice, row, column)
HU = (STORED - 1024).T[::-1, ::-1]  # DICOM's rows run to the left and its columns to the back
AFFINE = np.array([[0.8, 0, 0, -10 - 3 * 0.8], [0, 0.5, 0, -20 - 4 * 0.5], [0, 0, 3, 0], [0, 0, 0, 1]])


def assert_is_the_scan(scan):
    np.testing.assert_array_equal(scan.hu, HU)
    np.testing.assert_allclose(scan.affine, AFFINE, atol=1e-5)


def group(**sequences):
    outer = Dataset()
    for sequence, fields in sequences.items():
        (inner := Dataset()).update(fields)
        setattr(outer, sequence, [inner])
    return outer


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.RLELossless])
def test_slices_are_ordered_by_position_whatever_their_names(tmp_path, syntax):
    write_series(tmp_path, STORED, names=["z", "IM10", "a.DCM", "IM2", "1.2.3", "b.ima"], syntax=syntax)
    write_slice(tmp_path / "scout", STORED[0], [0, 0, 0], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    write_slice(tmp_path / "dose.dcm", STORED[0], None, kind=uid.SecondaryCaptureImageStorage)
    (tmp_path / "notes.txt").write_text("not a slice")
    assert_is_the_scan(scan := read_ct(tmp_path))
    assert (scan.thickness_mm, scan.kvp, scan.names_contrast) == (3, 120, False)


def test_a_prone_patient_and_slices_with_scales_of_their_own(tmp_path):
    for number, plane in enumerate(STORED):
        write_slice(
            tmp_path / f"{number}.dcm", 2 * (plane[::-1, ::-1] + number), [12.4, 22, 3 * number],
            ImageOrientationPatient=[-1, 0, 0, 0, -1, 0], RescaleSlope=0.5, RescaleIntercept=-1024 - number,
        )  # fmt: skip
    assert_is_the_scan(read_ct(tmp_path))


def test_frames_of_one_file(tmp_path):
    shared = group(
        PlaneOrientationSequence={"ImageOrientationPatient": AXIAL},
        PixelMeasuresSequence={"PixelSpacing": [0.5, 0.8], "SliceThickness": 3},
        PixelValueTransformationSequence={"RescaleSlope": 1, "RescaleIntercept": -1024, "RescaleType": "HU"},
    )
    frames = [group(PlanePositionSequence={"ImagePositionPatient": [10, 20, z]}) for z in range(15, -1, -3)]
    file = write_slice(
        tmp_path / "all.dcm", STORED[::-1], None, kind=uid.EnhancedCTImageStorage, PixelSpacing=None,
        RescaleIntercept=None, SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=frames,
    )  # fmt: skip
    assert_is_the_scan(read_ct(file))
    assert_is_the_scan(read_ct(tmp_path))


@given(st.sampled_from(list(permutations(range(3)))), st.tuples(*[st.sampled_from([1, -1])] * 3))
def test_every_order_of_axes_gives_the_same_scan(order, signs):
    turned = nibabel.Nifti1Image(HU.astype(np.float32), AFFINE).as_reoriented(np.column_stack([order, signs]))
    assert_is_the_scan(scan := Scan.from_array(turned.dataobj, turned.affine))
    assert scan.fingerprint == Scan.from_array(HU, AFFINE).fingerprint


def test_nifti_scaling_units_and_a_fourth_axis_of_one(tmp_path):
    image = nibabel.Nifti1Image((HU + 1024).astype(np.uint16)[..., None], np.diag([1e-3] * 3 + [1]) @ AFFINE)
    image.header.set_xyzt_units("meter")
    image.header.set_slope_inter(1, -1024)
    nibabel.save(image, tmp_path / "scan.NII.GZ")
    assert_is_the_scan(read_ct(tmp_path / "scan.NII.GZ"))


@pytest.mark.parametrize(
    ("position", "fields", "message"),
    [
        (9, {"SeriesInstanceUID": "1.2.4"}, "mixes series, as in 0.dcm and 3.dcm"),
        (9, {"PixelSpacing": [0.6, 0.6]}, "mixes pixel sizes"),
        (9, {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}, "mixes orientations"),
        (18, {}, "missing between 2.dcm and 4.dcm"),
        (6, {}, "2.dcm and 3.dcm lie at the same position"),
        (9.5, {}, "unevenly spaced: 3.dcm"),
        (9, {"RescaleIntercept": None}, "3.dcm: it states no RescaleIntercept"),
        (9, {"ImageType": ["DERIVED", "SECONDARY", "AXIAL", "MIP"]}, "projection"),
        (9, {"RescaleType": "Z_EFF"}, "not Hounsfield"),
        (9, {"syntax": uid.DeflatedExplicitVRLittleEndian}, "3.dcm: it is deflated"),
    ],
)
def test_a_bad_slice_is_refused_by_name(tmp_path, position, fields, message):
    write_slice(write_series(tmp_path, STORED) / "3.dcm", STORED[3], [10, 20, position], **fields)
    with pytest.raises(ScanError, match=f"^{re.escape(str(tmp_path))}: .*{message}"):
        read_ct(tmp_path)


def test_every_second_slice_missing_a_tilt_and_a_single_slice(tmp_path):
    with pytest.raises(ScanError, match=r"1\.5 mm thick, and lie 3 mm apart"):
        read_ct(write_series(tmp_path, STORED, SliceThickness=1.5))
    with pytest.raises(ScanError, match="tilted gantry"):
        read_ct(write_series(tmp_path, STORED, ImageOrientationPatient=[1, 0, 0, 0, 0.96, 0.28]))
    with pytest.raises(ScanError, match="single slice"):
        read_ct(tmp_path / "0.dcm")


@given(st.floats(0, 0.999))
def test_a_cut_last_slice_is_never_passed_over(tmp_path, share):
    last = write_series(tmp_path, STORED) / "5.dcm"
    last.write_bytes(last.read_bytes()[: int(share * last.stat().st_size)])
    with pytest.raises(ScanError, match=r"5\.dcm") as refusal:
        read_ct(tmp_path)
    assert "secret" not in str(refusal.value).lower()


def test_bad_nifti_files(tmp_path):
    whole = write_nifti(tmp_path / "whole.nii", HU.astype(np.int16), AFFINE).read_bytes()
    (tmp_path / "cut.nii").write_bytes(whole[:-10])
    (tmp_path / "text.nii.gz").write_text("no image")
    (tmp_path / "huge.nii").write_bytes(whole[:42] + np.full(3, 30000, "<i2").tobytes() + whole[48:])
    write_nifti(tmp_path / "phases.nii", np.zeros((4, 4, 4, 2)), AFFINE)
    write_nifti(tmp_path / "lost.nii", HU.astype(np.int16), None)
    write_nifti(tmp_path / "nan.nii", HU * np.nan, AFFINE)
    write_nifti(tmp_path / "metres.nii", HU.astype(np.int16), np.diag([1e-3] * 3 + [1]))
    (torn := nibabel.Nifti1Image(HU.astype(np.int16), np.eye(4))).header.set_zooms((1, 1, 3))
    nibabel.save(torn, tmp_path / "torn.nii")
    for name, cause in {
        "torn.nii": "pixdim of 1 x 1 x 3",
        "cut.nii": "damaged", "text.nii.gz": "damaged", "huge.nii": "limit", "phases.nii": "one 3-D volume",
        "lost.nii": "no orientation", "nan.nii": "not numbers", "metres.nii": "not within", "absent.nii": "no such",
    }.items():  # fmt: skip
        with pytest.raises(ScanError, match=f"{name}: .*{cause}"):
            read_ct(tmp_path / name)


def test_masks_may_be_stored_in_another_order_but_not_on_another_grid(tmp_path):
    scan, heart = Scan.from_array(HU, AFFINE), block(HU.shape, (0, 2), (1, 4), (2, 3))
    nibabel.save(nibabel.Nifti1Image(heart, AFFINE).as_reoriented([[2, -1], [0, -1], [1, 1]]), tmp_path / "Heart.nii")
    (tmp_path / "liver.nii.gz").write_text("never opened")
    write_nifti(tmp_path / "calcium.nii.gz", heart * np.arange(4, dtype=np.uint8)[:, None, None] + heart, AFFINE)
    for mask in read_masks(tmp_path, scan).values():
        np.testing.assert_array_equal(np.sort(mask.values(scan)), np.sort(HU[heart > 0]))
    shifted = AFFINE + np.outer([0, 0, 3, 0], [0, 0, 0, 1])
    for values, affine, cause in (
        (heart[:-1], AFFINE, "another grid: 3 x 5 x 6 voxels"),
        (heart, shifted, "another grid: its voxels lie up to 3 mm"),
        (heart * np.linspace(0.1, 1, 5)[:, None], AFFINE, "probabilities"),
    ):
        write_nifti(tmp_path / "aorta.nii.gz", values, affine)
        with pytest.raises(ScanError, match=f"aorta.nii.gz: .*{cause}"):
            read_masks(tmp_path, scan)
