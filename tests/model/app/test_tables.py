import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heartage_model import InputError
from heartage_model.app.cells import escape_formula, unescape_formula
from heartage_model.app.cohort import predict_cohort
from heartage_model.app.subjects import Subjects
from heartage_model.app.tables import read_table, with_numbers

PATHS = ["in/00123.hea", "in/Müller.edf"]
CLEAN = "record,age,sex\n00123,52.5,female\nMüller,61,male\n"


def people(path, paths=PATHS, **options):
    subjects = Subjects(path, paths, **options)
    rows = [subjects.match(one).row for one in paths]
    return [None if row is None else (subjects.columns["age"][row], subjects.columns["sex"][row]) for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.upper().encode("utf-8-sig"),
        ("Our record of the study, 2020\n\n" + CLEAN.replace("\n", ",,\n,,\n")).encode(),
        'Gender, Age (years), Record\n"woman","52,5 y", 00123.hea\nM,61,in\\Mu\u0308ller\n'.encode(),
    ],
)
def test_text_as_people_save_it(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content)
    assert people(tmp_path / "t.csv") == [(52.5, "female"), (61, "male")]


def test_excel_and_parquet(tmp_path):
    table = pd.DataFrame({"Record": ["00123", "Müller"], "AGE": [52.5, 61], "Sex": ["F", "Male"]})
    table.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["our study"]}).to_excel(book, sheet_name="Read me")
        table.to_excel(book, sheet_name="People", startrow=3, startcol=1, index=False)
    assert people(tmp_path / "t.parquet") == people(tmp_path / "t.xlsx") == [(52.5, "female"), (61, "male")]


def test_repeated_names_need_paths(tmp_path):
    paths = ["in/a/r.hea", "in/b/r.hea"]
    (tmp_path / "t.csv").write_text("record,age,sex\nr,40,m\n")
    assert people(tmp_path / "t.csv", paths) == [None, None]
    for text in ("record,age,sex\nb/r,50,f\na/r,40,m\n", "record,path,age,sex\nr,b/r.hea,50,f\nr,a/r.hea,40,m\n"):
        (tmp_path / "t.csv").write_text(text)
        assert people(tmp_path / "t.csv", paths) == [(40, "male"), (50, "female")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("record,age,sex\na,50,0\nb,60,1\n", "ambiguous.*--sex-codes"),
        ("record,age\na,50\nb,51\nA.hea,60\n", "lines 2 and 4 are both for the record a"),
        ("name,age\na,50\n", "no column named record"),
        ("record,sex,Age at ECG\na,f,50\n", "rename age_at_ecg"),
        ("record,weight\na,50\n", "no column named age or sex"),
        ("record,age,Age\na,50,51\n", "more than one column is named age"),
        ("record,age,sex\na,52,5,f\n", "line 2 has 4 cells"),
        ("record,age\n", "no rows"),
        ("", "no row near its top"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=rf"t\.csv: .*{cause}"):
        Subjects(tmp_path / "t.csv", PATHS)


def test_a_comma_that_may_separate_thousands_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text('hf\n"1,234"\n980\n')
    with pytest.raises(InputError, match="line 2: 1,234 in hf"):
        with_numbers(read_table(tmp_path / "t.csv", ["hf"]), ["hf"], "t.csv")


def test_options_beat_the_table_which_beats_the_file(heartage, folder, tmp_path):
    (tmp_path / "t.csv").write_text("record,age,sex,group\n00123,70,,x\nb,300,1,y\nghost,30,1,y\n")
    table = predict_cohort(folder, subjects="t.csv", sex_codes={1: "male"}).set_index("record")
    assert (table.age["00123"], table.sex["00123"], table.group["00123"]) == (70, "female", "x")
    assert "(300) is impossible" in table.notes["b"]
    assert "no row for it" in table.notes["c"]
    assert table.qt_ms.notna().all()
    assert np.isnan(table.heart_age[["b", "c"]]).all()
    assert set(predict_cohort(folder, subjects="t.csv", sex_codes="1=m", age=33).age) == {33}
    assert (
        "1 of its rows match no record" in heartage("predict", folder, "--subjects", "t.csv", "--sex-codes", "1=m").err
    )


@given(st.text(alphabet="'=+-@\t\r a"))
def test_the_formula_escape_is_safe_and_reversible(text):
    assert not escape_formula(text).startswith(("=", "+", "-", "@", "\t", "\r"))
    assert unescape_formula(escape_formula(text)) == text


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "json"])
def test_any_bytes_give_a_table_or_our_error(tmp_path, suffix):
    @given(
        st.binary(max_size=60)
        | st.text(',;"\n\r\0 ra1.e-', max_size=60).map(lambda text: f"record,age,sex\n{text}".encode())
    )
    def check(content):
        (path := tmp_path / f"t.{suffix}").write_bytes(content)
        try:
            assert len(people(path)) == 2
        except InputError as error:
            assert str(error).startswith(str(path))

    check()


def test_an_unreadable_cell_does_not_fall_back_on_the_file(folder, tmp_path):
    (tmp_path / "t.csv").write_text("record,age,sex\n00123,>89,femal\n")
    row = predict_cohort(folder, subjects=tmp_path / "t.csv").iloc[0]
    assert np.isnan(row.age)
    assert "the age given is no number; the sex given is not male or female" in row.notes
