import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heartage_signal import RecordingError, extract_features, read_ecg
from heartage_signal.io import is_recording, xml_record
from heartage_signal.leads import STANDARD_LEADS
from tests.signal.io import writers
from tests.signal.io.writers import SECRET, WRITERS


@pytest.fixture(scope="module")
def mv(short):
    return short.recording.to_millivolts()


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_recording(tmp_path, mv, name):
    WRITERS[name](tmp_path / name, mv)
    recording = read_ecg(tmp_path / name, unit="mV")
    assert is_recording(tmp_path / name, csv=True)
    assert recording.fs == 500
    assert recording.to_millivolts() == pytest.approx(
        mv[[STANDARD_LEADS.index(lead) for lead in recording.leads]], abs=2e-4
    )
    assert extract_features(recording).status == "ok"
    if name != "r.csv":
        assert (recording.age, recording.sex) == (52, "female")
        assert recording.lowpass_hz == (None if name == "r.hea" else 150)


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_gives_a_recording_or_our_error_without_the_patients_name(tmp_path, mv, name):
    path = tmp_path / name
    WRITERS[name](path, mv[:, :500])
    original = path.read_bytes()
    places = st.integers(0, min(len(original), 4000) - 1) | st.integers(0, len(original) - 1)
    insertions = st.binary(max_size=4) | st.sampled_from(
        [b"0", b"-1", b"9" * 12, b"nan", b"1e400", b" ", b"\n", b"<a>", b'"']
    )

    @given(st.lists(st.tuples(places, st.integers(0, 8), insertions), min_size=1, max_size=3), st.none() | places)
    def check(edits, end):
        content = bytearray(original)
        for place, removed, inserted in edits:
            content[place : place + (removed or len(inserted))] = inserted
        path.write_bytes(content[:end])
        try:
            recording = read_ecg(path, unit="mV")
            outcome = " ".join([*recording.notes, *recording.leads])
            assert recording.to_millivolts().shape == (len(recording.leads), recording.n_samples)
        except RecordingError as error:
            outcome = str(error)
            assert outcome.startswith(str(path))
        assert SECRET not in outcome
        assert "1967" not in outcome.removeprefix(str(path))

    check()


@pytest.mark.parametrize("name", ["r.edf", "r.bdf", "r.dcm"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, mv, name):
    WRITERS[name](tmp_path / name, mv)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:60_000])
    with pytest.raises(RecordingError, match="cut short"):
        read_ecg(tmp_path / name)


def test_discontinuous_edf_gets_its_gaps(tmp_path, mv):
    writers.edf(path := tmp_path / "r.edf", mv)
    path.write_bytes(path.read_bytes().replace(b"EDF+C", b"EDF+D").replace(b"+0\x14\x14", b"-3\x14\x14"))
    found = read_ecg(path).to_millivolts()
    assert np.isnan(found[:, 500:2000]).all()
    assert found[:, 2000:] == pytest.approx(mv[:, 500:], abs=2e-4)


def test_a_long_edf_is_read_a_window_at_a_time(tmp_path, mv):
    writers.edf(tmp_path / "r.edf", np.tile(mv, 61))
    assert read_ecg(tmp_path / "r.edf").window(590.5, 2).to_millivolts() == pytest.approx(mv[:, 250:1250], abs=2e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE x [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><RestingECG>&b;</RestingECG>', "entities"),
        ("<RestingECG>" + "<a>" * 100_000, "nests deeper"),
        ("<CardiologyXML/>", "<CardiologyXML> is not supported.*MUSE.*Philips.*aECG"),
        ("<RestingECG><a></RestingECG>", "not well-formed"),
        ("<RestingECG/>", "no rhythm strip"),
        ("", "empty"),
    ],
    ids=lambda value: value[:20],
)
def test_xml_that_we_cannot_use(tmp_path, text, cause):
    (tmp_path / "r.xml").write_text(text)
    with pytest.raises(RecordingError, match=cause):
        read_ecg(tmp_path / "r.xml")


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "r.xml").open("wb") as file:
        file.truncate((xml_record.MAX_MIB << 20) + 1)
    with pytest.raises(RecordingError, match="larger than the limit"):
        read_ecg(tmp_path / "r.xml")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: text.replace("V6\n", "V6\n'seconds'" + ",'mV'" * 12 + "\n").encode(),
        lambda text: text.replace(",", " ").lower().encode(),
        lambda text: text.replace("\n", ",\n\n").replace(",V1,", ",V1 (mV),").replace("time", "Time [s]").encode(),
    ],
)
def test_csv_as_people_save_it(tmp_path, mv, save):
    writers.csv(path := tmp_path / "r.csv", mv)
    path.write_bytes(save(path.read_text()))
    recording = read_ecg(path, unit="mV")
    assert recording.fs == 500
    assert recording.to_millivolts() == pytest.approx(mv, abs=1e-5)


@pytest.mark.parametrize(
    "text", ["time_ms,II\n0,1\n2,2\n4,3\n28,4\n30,5\n", "II,V1\n1,0\n2,0\n3,0\n" + ",\n" * 11 + "4,0\n5,0\n"]
)
def test_csv_gaps_stay_gaps(tmp_path, text):
    (tmp_path / "r.csv").write_text(text)
    found = read_ecg(tmp_path / "r.csv", fs=500, unit="10/mV").to_millivolts()[0]
    assert found == pytest.approx([0.1, 0.2, 0.3, *[np.nan] * 11, 0.4, 0.5], nan_ok=True)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("I,II\n1,2\n3,4\n", {"fs": 500}, "--unit"),
        ("I,II\n1,2\n3,4\n", {"unit": "mV"}, "--fs"),
        ("time,II\n0,2\n1,4\n2,5\n", {"unit": "mV"}, "--fs"),
        ("time_s,II\n0,2\n0.002,4\n", {"unit": "mV", "fs": 250}, "500 Hz, but --fs"),
        ("I (uV),II (uV)\n1,2\n3,4\n", {"unit": "mV", "fs": 500}, "header says uV"),
        ("1,2\n3,4\n", {"unit": "mV", "fs": 500}, "names a lead"),
        ("I,II\n1,2\n3,x\n", {"unit": "mV", "fs": 500}, "line 3"),
        ("I,II\n1,2\n3,4,5\n", {"unit": "mV", "fs": 500}, "line 3 has 3 cells"),
    ],
)
def test_csv_is_never_guessed_at(tmp_path, text, options, cause):
    (tmp_path / "r.csv").write_text(text)
    with pytest.raises(RecordingError, match=cause):
        read_ecg(tmp_path / "r.csv", **options)
