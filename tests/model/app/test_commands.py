import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import wfdb

from benchmarks.simulated_cohort import simulated_cohort
from heartage_model import estimate_heart_age, load_model
from heartage_model.app.cohort import extract_cohort, predict_cohort, predict_table
from heartage_model.app.tables import read_table
from heartage_signal import extract_features, read_ecg
from tests.helpers import write_wfdb

PERSON = ("--age", 60, "--sex", "male")


def rows(text):
    return pd.read_csv(io.StringIO(text), dtype={"record": str, "notes": str}).fillna({"notes": ""}).set_index("record")


def test_simulate_then_predict(heartage, monkeypatch):
    assert heartage("simulate", "-o", "demo", "--duration", 70).status == 0
    expected = estimate_heart_age(extract_features(read_ecg("demo")), age=45, sex="male")
    assert rows(heartage("predict", "demo").out).heart_age["demo"] == pytest.approx(expected.heart_age, abs=0.02)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    summary = heartage("predict", "demo.hea", "--explain").out
    for text in (
        f"Heart age  {expected.heart_age:.1f} years (95% interval",
        "HF power",
        "ms²",
        "Years added",
        "Note: variability",
    ):
        assert text in summary
    assert "no such file" in heartage("predict", "demo", "absent").out


def test_bad_files_get_failed_rows_and_other_files_are_counted(heartage, folder):
    (folder / "empty.hea").touch()
    (folder / "letter.pdf").write_text("%PDF")
    (folder / "settings.xml").write_text("<settings/>")
    (folder / "subjects.csv").write_text("record,age\nb,50\n")
    (folder / "visit/loop").symlink_to(folder)
    (folder / "b.dat").write_bytes(b"\0" * 99)
    done = heartage("features", folder, "absent")
    table = rows(done.out)
    assert done.status == 1
    assert table.status.to_dict() == {"00123": "ok", "b": "failed", "empty": "failed", "c": "ok", "absent": "failed"}
    assert "b.dat is cut short" in table.notes["b"]
    for text in ("Passed over 3 other files", "5 rows: 2 ok, 0 partial, 3 failed", "absent: no such file"):
        assert text in done.err


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
@pytest.mark.parametrize("command", ["features", "predict"])
def test_a_saved_table_gives_the_same_rows(heartage, folder, command, suffix):
    write_wfdb(folder / "tiny", read_ecg(folder / "b").to_millivolts(), gain="1e6/mV")
    heartage(command, folder, "-o", f"saved.{suffix}")
    direct = heartage("predict", folder, *PERSON).out
    assert heartage("predict", "--features", f"saved.{suffix}", *PERSON).out == direct
    assert rows(direct).heart_age.notna().tolist() == [True, True, False, True]


def test_python_calls_give_the_commands_table(heartage, folder):
    table = rows(heartage("predict", folder, *PERSON, "--explain").out)
    for ours in (
        predict_cohort(folder, age=60, sex="M", explain=True),
        predict_table(extract_cohort([folder]), age=60, sex="male", explain=True),
    ):
        assert list(ours.columns[1:]) == list(table.columns)
        assert ours.heart_age.tolist() == table.heart_age.tolist()
    assert table.filter(like="years_of_").sum(axis=1).tolist() == pytest.approx(table.gap_years.tolist(), abs=0.006)


def test_json_has_null(heartage, folder):
    heartage("predict", folder, "-o", "out.json")
    first = json.loads((folder.parent / "out.json").read_text(), parse_constant=pytest.fail)[0]
    assert (first["record"], first["hf_power_ms2"], first["measures_version"]) == ("00123", None, 1)


def test_names_stay_text(heartage, folder):
    for name in ("=SUM(A1)", "'+1", "\x1b[31mred\nline"):
        shutil.copy(folder / "b.hea", folder / f"{name}.hea")
    heartage("features", folder, "-o", "out.csv")
    cells = pd.read_csv("out.csv", dtype=str).record.tolist()
    assert {"'=SUM(A1)", "''+1", r"\x1b[31mred\nline"} < set(cells)
    assert {"=SUM(A1)", "'+1", "00123"} < set(read_table("out.csv", ["record"]).record)


def test_windows(heartage):
    heartage("simulate", "-o", "long", "--duration", 700, "--fs", 250)
    assert rows(heartage("features", "long", "--every", 200).out).start_s.tolist() == [0, 200, 400]
    assert rows(heartage("features", "long", "--start", 650).out)[["start_s", "duration_s"]].to_numpy().tolist() == [
        [650, 50]
    ]
    assert "lasts 700 s" in rows(heartage("features", "long", "--start", 900).out).notes["long"]


def test_a_window_without_beats_says_where_it_lies(heartage, tmp_path, short):
    mv = short.recording.to_millivolts()
    write_wfdb(tmp_path / "r", np.hstack([mv, 0 * mv]))
    table = rows(heartage("features", "r", "--every", 10).out)
    assert (table.status.tolist(), table.start_s.tolist()) == (["ok", "failed"], [0, 10])


def test_annotate_keeps_records_of_one_name_apart(heartage, folder, short):
    shutil.copytree(folder / "visit", folder / "again")
    (folder / "empty.hea").touch()
    assert heartage("annotate", folder, "-o", "marks").status == 1
    for name in ("00123", "b", "visit/c", "again/c"):
        assert wfdb.read_annotations(f"marks/{name}", annotator="ann").symbol.count("N") == len(short.qrs_onsets_s)


def test_annotate_replaces_only_its_own_files(heartage, folder):
    (folder / "b.ann").write_text("someone's marks")
    for _ in range(2):
        assert "2 annotated" in heartage("annotate", folder, "-o", folder).err
    assert (folder / "b.ann").read_text() == "someone's marks"


def test_fit_then_predict_with_that_model(heartage, tmp_path):
    table = simulated_cohort().assign(record=lambda cohort: cohort.index)
    table.assign(sex=table.sex.map({"male": 1, "female": 2})).to_excel("cohort.xlsx", index=False)
    assert "--sex-codes" in heartage("fit", "cohort.xlsx", "-o", "model.json").err
    codes = "--sex-codes", "1=male,2=female"
    done = heartage("fit", "cohort.xlsx", "-o", "model.json", "--method", "paper", "--plot", "ages.png", *codes)
    assert "healthy, test" in done.out
    assert "Bayes factor" in done.out
    assert (tmp_path / "ages.png").read_bytes().startswith(b"\x89PNG")
    assert len(load_model("model.json").composites) == 2
    predicted = rows(heartage("predict", "--features", "cohort.xlsx", "--model", "model.json", *codes).out)
    assert np.corrcoef(predicted.gap_years, table.true_heart_age - table.age)[0, 1] > 0.8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("predict", "either recordings or --features"),
        ("predict in --age 300", "age must be"),
        ("predict in --sex x", "male or female"),
        ("predict in --model absent.json", "absent.json: cannot read"),
        ("predict in --subjects absent.csv", "absent.csv: cannot read"),
        ("predict --features old.csv", "version 0"),
        ("predict --features people.csv", "none of the model's measures"),
        ("predict in --subjects people.csv -o people.csv", "also an input"),
        ("features people.csv --unit mV -o ./people.csv", "also an input"),
        ("features in -o out.txt", "must end in .csv"),
        ("features in --every 0", "every must be"),
        ("features in --resume", "-o"),
        ("features absent -o old.csv", "absent: no such file"),
        ("features nothing", "no recordings found"),
        ("simulate -o in/b", "not simulated"),
        ("simulate -o x --duration 1e9", "duration_s must be"),
        ("report absent -o x.html", "absent: no such file"),
    ],
)
def test_a_wrong_call_is_one_line_and_changes_nothing(heartage, folder, tmp_path, arguments, cause):
    (tmp_path / "nothing").mkdir()
    (tmp_path / "people.csv").write_text("record,age\nb,50\n")
    (tmp_path / "old.csv").write_text("record,measures_version,qrs_ms\nb,0,90\n")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    done = heartage(*arguments.split())
    assert done.status == 2
    assert cause in done.err
    assert done.err.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_an_ecg_command_loads_no_ct_code(folder):
    code = f"""
import atexit, sys
from heartage_model.app.cli import main
atexit.register(lambda: print({{"heartage_signal.ct", "nibabel", "skimage", "torch"}} & set(sys.modules)))
sys.argv[1:] = ["predict", {str(folder)!r}]
main()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.endswith("set()\n")


def test_help_loads_no_numerical_library():
    code = "import sys, heartage_model.app.cli; assert not {'numpy', 'pandas', 'numba'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
