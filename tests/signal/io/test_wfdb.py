import numpy as np
import pytest
import wfdb

from heartage_signal import RecordingError, extract_features, read_ecg
from heartage_signal.leads import STANDARD_LEADS, standard_name
from tests.helpers import write_wfdb


@pytest.fixture
def mv(short):
    return short.recording.to_millivolts()


def write_with_wfdb(stem, mv, storage, fs=500, **options):
    leads = len(mv)
    wfdb.write_signals(
        stem,
        mv.T.astype(float),
        fs=fs,
        kind="physical",
        formats=storage,
        channel_names=list(STANDARD_LEADS[:leads]),
        units=["mV"] * leads,
        adc_gain=[40 if storage in ("80", "508") else 200] * leads,
        baseline=[3] * leads,
        **options,
    )


@pytest.mark.parametrize("storage", ["16", "24", "32", "80", "212", "508", "516", "524"])
def test_every_writable_storage_format_equals_wfdbs_reading_with_its_gaps(tmp_path, mv, storage):
    mv[3, 100:200] = np.nan
    write_with_wfdb(tmp_path / "r", mv, storage)
    recording = read_ecg(tmp_path / "r")
    expected = wfdb.read_record(tmp_path / "r", layout="uniform").signals.values.T
    assert recording.to_millivolts() == pytest.approx(expected, abs=1e-5, nan_ok=True)
    assert recording.notes == ()


@pytest.mark.parametrize("storage", ["16", "212", "516"])
def test_a_long_record_is_read_a_window_at_a_time(tmp_path, mv, storage):
    long = np.tile(mv[:2], 13)
    write_with_wfdb(tmp_path / "r", long, storage, fs=100)
    window = read_ecg(tmp_path / "r.hea").window(100.01, 500).window(7, 20)
    assert window.start_s == pytest.approx(107.01)
    assert window.to_millivolts() == pytest.approx(long[:2, 10_701:12_701], abs=0.003)


@pytest.mark.parametrize("gain", ["1/uV", "1/µV", "1/μV", "1000/mv", "1000000/V", "1000"])
def test_units(tmp_path, mv, gain):
    assert read_ecg(write_wfdb(tmp_path / "r", mv, gain=gain)).to_millivolts() == pytest.approx(mv, abs=1e-5)


@pytest.mark.parametrize(
    "first_line",
    ["r.mat 12 500 5000 05-May-2020 09:49:17", "some/folder/r 12 500 5000", "\ufeffr 12 500 5000", "r 12 500"],
)
@pytest.mark.parametrize("leads", [STANDARD_LEADS, [*STANDARD_LEADS[:11], "ABP"]])
def test_irregular_first_lines(tmp_path, mv, first_line, leads):
    recording = read_ecg(write_wfdb(tmp_path / "r", mv, first_line=first_line, leads=leads))
    assert recording.to_millivolts()[:11] == pytest.approx(mv[:11], abs=1e-5)


@pytest.mark.parametrize(
    ("label", "lead"),
    [
        ("i", "I"),
        ("AVR", "aVR"),
        ("ECG II", "II"),
        ("Lead V1", "V1"),
        ("MLII", "II"),
        ("vx", None),
        ("-aVR", None),
        ("V4R", None),
    ],
)
def test_lead_names(label, lead):
    assert standard_name(label) == lead


@pytest.mark.parametrize(
    ("comments", "age", "sex"),
    [
        (["# age: 81", "# sex: female", "# Dosage: 5"], 81, "female"),
        (["#<age>: 51", "#<sex>: M"], 51, "male"),
        (["#Age: 55", "#Sex: Male"], 55, "male"),
        (["#Age: NaN", "#Sex: Unknown"], None, None),
        (["# Age: 300", "# sex: n/a"], None, None),
        (["#<age>: >89", "#<sex>: F"], None, "female"),
    ],
)
def test_age_and_sex(tmp_path, mv, comments, age, sex):
    recording = read_ecg(write_wfdb(tmp_path / "r", mv, comments=comments))
    assert (recording.age, recording.sex) == (age, sex)


def test_channels_that_are_not_in_use_are_not_judged(tmp_path, mv):
    header = write_wfdb(tmp_path / "r", mv, first_line="r 13 500 5000")
    header.write_text(header.read_text() + "absent.xyz 16 2000/mmHg 16 0 0 0 0 vx\n")
    assert read_ecg(header).leads == STANDARD_LEADS


def test_several_samples_per_frame_and_segments_keep_the_true_rate(tmp_path, mv):
    for name, part in (("a", mv[:2, :2000]), ("b", mv[:2, 2400:])):
        wfdb.write_signals(
            tmp_path / name,
            list(part.astype(float)),
            fs=125,
            kind="physical",
            formats="16",
            channel_names=["I", "II"],
            units=["mV"] * 2,
            samples_per_frame=[4, 4],
        )
    (tmp_path / "r.hea").write_text("r/3 2 125 1250\na 500\n~ 100\nb 650\n")
    mv[:, 2000:2400] = np.nan
    recording = read_ecg(tmp_path / "r")
    assert recording.fs == 500
    assert recording.to_millivolts() == pytest.approx(mv[:2], abs=1e-3, nan_ok=True)


def test_skew_is_applied(tmp_path, mv):
    header = write_wfdb(tmp_path / "r", mv[:2], leads=["I", "II"])
    header.write_text(header.read_text().replace(".dat 16 ", ".dat 16:3 ", 1))
    assert read_ecg(header).to_millivolts()[0, :-3] == pytest.approx(mv[0, 3:], abs=1e-5)


def test_a_missing_gain_withholds_voltages(tmp_path, mv):
    features = extract_features(read_ecg(write_wfdb(tmp_path / "r", mv, gain="0")))
    assert "no gain" in features.why("svg_mv_ms")
    assert features["qt_ms"] > 0


def test_a_wrong_checksum_is_a_note(tmp_path, mv):
    assert "checksum of I, II" in read_ecg(write_wfdb(tmp_path / "r", mv, checksum=1)).notes[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gain": "1000/mmHg"}, "mmHg"),
        ({"first_line": "r 12"}, "no sampling rate"),
        ({"first_line": "r 12 50 5000"}, "50 Hz"),
        ({"first_line": "r 12 500 9000000000000"}, "r.dat is cut short.*9000000000000.*5000"),
        ({"first_line": "<html> hello"}, "not a WFDB header"),
        ({"leads": ["II", "MLII", *STANDARD_LEADS[2:]]}, "more than one channel is lead II"),
        ({"leads": ["ABP"] * 12}, "no channel is named as an ECG lead"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, mv, options, cause):
    with pytest.raises(RecordingError, match=rf"r\.hea: .*{cause}"):
        read_ecg(write_wfdb(tmp_path / "r", mv, **options))


@pytest.mark.parametrize(
    "name", ["../r.dat", "{outside}/r.dat", "sub/../../r.dat", "..\\r.dat", "file://{outside}/r.dat"]
)
def test_a_header_cannot_lead_outside_its_folder(tmp_path, mv, name):
    text = write_wfdb(tmp_path / "r", mv).read_text()
    (tmp_path / "in/sub").mkdir(parents=True)
    (tmp_path / "in/r.hea").write_text(text.replace("r.dat", name.format(outside=tmp_path)))
    (tmp_path / "in/list.hea").write_text(f"list/1 12 500 5000\n{name.format(outside=tmp_path)[:-4]} 5000\n")
    for record in ("r", "list"):
        with pytest.raises(RecordingError, match=r"outside its folder|not valid"):
            read_ecg(tmp_path / "in" / record)


@pytest.mark.parametrize("folder", ["plain", "visit [1] *", "a::b", "~x"])
def test_the_users_own_links_and_folder_names_work(tmp_path, mv, folder):
    write_with_wfdb(tmp_path / "r", mv, "212")
    (tmp_path / folder).mkdir()
    for name in ("r.hea", "r.dat"):
        (tmp_path / folder / name).symlink_to(tmp_path / name)
    assert read_ecg(tmp_path / folder / "r.dat").n_samples == 5000
