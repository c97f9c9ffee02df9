import io
import shutil

import numpy as np
import pandas as pd
import pytest

from heartage_model import InputError
from heartage_model.app import ct_cli
from heartage_model.app.ct.measuring import measure_scans
from heartage_signal.ct import read_ct
from tests.signal.ct.writers import block, plain_chest, write_nifti, write_series, write_slice

AFFINE = np.diag([0.5, 0.5, 3, 1])


def write_case(scan_file, mask_folder, lesion_pixels=4):
    """Its Agatston score is half its lesion's pixels."""
    hu, _, _ = plain_chest()
    hu[40 : 40 + lesion_pixels, 40, 5] = 250
    write_nifti(scan_file, hu, AFFINE)
    write_nifti(mask_folder / "heart.nii.gz", block(hu.shape, (15, 105), (15, 105), (1, 11)), AFFINE)
    write_nifti(mask_folder / "liver.nii.gz", block(hu.shape, (0, 1)), AFFINE)


def test_one_scan_to_a_pipe(heartage, tmp_path):
    write_case(tmp_path / "=a.nii.gz", tmp_path / "masks")
    done = heartage("ct", "measure", "=a.nii.gz", "--masks", "masks")
    row = pd.read_csv(io.StringIO(done.out)).iloc[0]
    assert (done.status, row.record, row.status, row.agatston_score, row.heart_volume_ml) == (
        0,
        "'=a",
        "partial",
        2,
        60.75,
    )


def test_a_cohort_with_bad_scans_and_outcomes(heartage, tmp_path):
    scans, masks = tmp_path / "scans", tmp_path / "masks"
    write_case(scans / "007.nii", masks / "007")
    write_case(scans / "b" / "v1.nii.gz", masks / "b" / "v1", 6)
    write_case(scans / "c" / "v1.nii.gz", masks / "c" / "v1", 8)
    write_case(scans / "unmasked.nii.gz", tmp_path / "elsewhere")
    (scans / "broken.nii").write_text("no image")
    series = read_ct(write_series(scans / "1.2.840", np.full((4, 9, 9), 1064), ContrastBolusAgent="Iohexol"))
    write_nifti(masks / "1.2.840" / "heart.nii", block(series.hu.shape, (1, 6), (1, 6), (1, 3)), series.affine)
    (tmp_path / "people.csv").write_text("Record;Subject;Years;Notes\n007;01;2,5;x\nb/v1;02;3;y\nc/v1.nii.gz;02;4;z\n")
    done = heartage(
        "ct", "measure", scans, "--masks", masks, "--subjects", "people.csv", "-o", "t.parquet", "--jobs", 2
    )
    table = pd.read_parquet("t.parquet")
    assert done.status == 1 and "broken.nii" in done.err and "secret" not in (done.err + table.to_csv()).lower()
    assert table.record.tolist() == ["007", "1.2.840", "v1", "broken", "v1", "unmasked"]
    np.testing.assert_array_equal(table.agatston_score, [2, np.nan, 3, np.nan, 4, np.nan])
    assert table.subject.tolist() == ["01", "", "02", "", "02", ""] and table.subjects_notes[0] == "x"
    assert "contrast" in table.notes[1] and "found no masks" in table.notes[5]
    pd.testing.assert_frame_equal(measure_scans(scans, masks, subjects="people.csv", jobs=1), table)


def test_masks_beside_their_scans(tmp_path):
    write_case(tmp_path / "s1" / "ct.nii.gz", tmp_path / "s1" / "segmentations", 4)
    write_case(tmp_path / "s2" / "ct.nii.gz", tmp_path / "s2", 6)
    assert measure_scans(tmp_path, tmp_path, jobs=1).agatston_score.tolist() == [2, 3]
    shutil.copy(tmp_path / "s2" / "ct.nii.gz", tmp_path / "s2" / "later.nii.gz")
    table = measure_scans(tmp_path, tmp_path, jobs=1)
    assert table.status.tolist() == ["partial", "failed", "failed"] and "several scans" in table.notes[1]


def test_a_row_or_folder_of_another_patient_is_never_taken(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for patient in ("a", "b"):
        write_case(tmp_path / patient / "ct.nii", tmp_path / patient / "segmentations")
        write_nifti(tmp_path / patient / "segmentations" / "spleen.nii", np.ones((2, 2, 2), np.int16), AFFINE)
    write_slice(tmp_path / "a" / "scout" / "1.dcm", np.ones((4, 4)), [0, 0, 0], ImageType=["ORIGINAL", "LOCALIZER"])
    for rows in ("record,subject\na,A\n", f"record,subject,path\nct,A,{tmp_path}/a/ct.nii\n"):
        (tmp_path / "people.csv").write_text(rows)
        tables = [measure_scans(patient, ".", subjects="people.csv") for patient in ("a", "b")]
        assert pd.concat(tables)[["subject", "status"]].to_numpy().tolist() == [["A", "partial"], ["", "partial"]]

    write_case(tmp_path / "1" / "2.nii", tmp_path / "masks" / "1")
    write_case(tmp_path / "2" / "5.nii", tmp_path / "masks" / "2")
    (tmp_path / "people.csv").write_text("record,subject\n1,one\n2,two\n")
    table = measure_scans(["1", "2"], "masks", subjects="people.csv", jobs=1)
    assert table.subject.tolist() == ["", "two"] and table.masks.tolist() == ["", "masks/2"]
    assert "masks for both 1 and 2" in table.notes[0] and "subjects for both" in table.notes[0]

    write_case(tmp_path / "site" / "a" / "ct.nii", tmp_path / "site" / "masks")
    (tmp_path / "site" / "people.csv").write_text("record,path\nct,a/ct.nii\n")
    with pytest.raises(InputError, match="another beside the table"):
        measure_scans("a", ".", subjects="site/people.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["measure", "a.nii", "--masks", "masks/heart.nii.gz"], "must be a folder"),
        (["measure", "a.nii", "--masks", "empty"], "found no masks such as empty/heart.nii.gz"),
        (["measure", "masks", "--masks", "masks"], "no CT scans found among 2 files"),
        (["simulate", "-o", "masks"], "not empty"),
    ],
)
def test_wrong_calls(heartage, tmp_path, arguments, message):
    write_case(tmp_path / "a.nii", tmp_path / "masks")
    (tmp_path / "empty").mkdir()
    done = heartage("ct", *arguments)
    assert done.status == 2 and message in done.err


def test_a_missing_extra_is_named(heartage, monkeypatch):
    monkeypatch.setattr(ct_cli, "find_spec", lambda name: name != "torch")
    done = heartage("ct", "train", "table.csv", "-o", "encoder.safetensors")
    assert done.status == 2 and "extra `learn`" in done.err
