import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from heartage_signal import MEASURES, analyse, annotate, extract_features, read_ecg
from heartage_signal.beats import VENTRICULAR
from heartage_signal.simulate import Scenario, simulate
from tests.helpers import ROOT

TOLERANCES = {
    "heart_rate_bpm": 0.5,
    "p_duration_ms": 8,
    "pr_ms": 6,
    "qrs_ms": 6,
    "qt_ms": 10,
    "spatial_jt_ms": 10,
    "qrs_axis_deg": 2,
    "t_axis_deg": 2,
    "frontal_qrs_max_deg": 3,
    "mean_qrs_t_angle_deg": 2,
    "t_idr_percent": 0.1,
    "qtvi_ii": 0.1,
    "unexplained_qtvi_v5": 0.12,
}
# Lowest and highest of the 27 healthy recordings of the PTB Diagnostic Database (Bousseljot et al.) that we measured.
HEALTHY_RANGES = {
    "t_axis_deg": (15, 75),
    "p_duration_ms": (88, 136),
    "frontal_qrs_max_deg": (7, 86),
    "hf_power_ms2": (15, 14_000),
    "hf_qrs_rms_sum_uv": (31, 83),
    "spatial_jt_ms": (273, 336),
    "qtvi_ii": (-2.7, -1.1),
    "unexplained_qtvi_v5": (-1.2, 1.2),
    "qrs_axis_deg": (-11, 96),
    "mean_qrs_t_angle_deg": (10, 100),
    "t_idr_percent": (0.13, 9),
}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"shape": "infarct", "qt_sd_ms": 4, "hf_qrs_uv": 25, "noise_uv": 2},
        {"heart_rate_bpm": 38},
        {"heart_rate_bpm": 105, "hf_power_ms2": 40, "lf_power_ms2": 60},
        {"rotation_deg": -50},
        {"ectopy": 0.04, "qt_sd_ms": 3},
        {"fs": 2048},
    ],
    ids=str,
)
def test_measures_match_the_truth(changes):
    simulation = simulate(Scenario(duration_s=180, **changes))
    features, truth = extract_features(simulation.recording), simulation.truth
    assert features.status == "ok"
    for name, tolerance in TOLERANCES.items():
        assert features[name] == pytest.approx(truth[name], abs=tolerance), name
    for name in ("hf_power_ms2", "hf_qrs_rms_sum_uv", "qt_sd_ii_ms"):
        assert features[name] == pytest.approx(truth[name], rel=0.1), name


@pytest.mark.parametrize("fs", [100, 128, 250, 257, 360, 500])
def test_intervals_agree_between_rates(fs, clean):
    features = extract_features(simulate(Scenario(duration_s=120, fs=fs)).recording)
    for name in ("p_duration_ms", "pr_ms", "qrs_ms", "qt_ms"):
        assert features[name] == pytest.approx(clean[name], abs=2)
    assert features.status == "ok"
    assert "750 Hz" in features.why("hf_qrs_rms_sum_uv")


def test_the_healthy_sample_is_inside_the_real_healthy_range():
    features = extract_features(read_ecg(ROOT / "sample_records/rest_5min"))
    assert set(HEALTHY_RANGES) == {name for name, measure in MEASURES.items() if measure.paper}
    for name, (low, high) in HEALTHY_RANGES.items():
        assert low < features[name] < high, name


def test_qt_that_follows_rr_is_explained():
    features = extract_features(simulate(Scenario(duration_s=120, qt_sd_ms=0, hf_power_ms2=3000)).recording)
    assert features["qt_sd_ii_ms"] > 1.2
    assert features["unexplained_qtvi_v5"] < -1


def test_beat_table_follows_each_beat():
    simulation = simulate(Scenario(duration_s=90, qt_sd_ms=4, ectopy=0.05))
    table = analyse(simulation.recording).beat_table()
    assert np.array_equal(table.beat_class == "ventricular", simulation.ventricular)
    assert np.std((table.time_s - simulation.qrs_onsets_s)[~simulation.ventricular]) < 1e-4
    assert (table.qt_ms - simulation.qt_ms).std() < 0.5
    assert not table.nn[np.roll(simulation.ventricular, 1) | simulation.ventricular].any()


def test_bigeminy_averages_the_normal_beats():
    simulation = simulate(Scenario(duration_s=60, ectopy=0.5))
    analysis, features = analyse(simulation.recording), extract_features(simulation.recording)
    assert np.array_equal(analysis.beats.classes == VENTRICULAR, simulation.ventricular)
    assert features["qrs_axis_deg"] == pytest.approx(simulation.truth["qrs_axis_deg"], abs=2)
    assert "intervals between normal beats" in features.why("hf_power_ms2")


def test_ten_seconds_give_the_shape_measures_only(short):
    features = extract_features(short.recording)
    assert (features.status, features.age_blocked_by) == ("ok", "")
    assert np.isnan(features["qtvi_ii"])
    assert "60 s" in features.why("qtvi_ii")
    assert features.why("qt_ms") == ""


def test_options_add_their_columns(resting, clean):
    features = extract_features(resting.recording, per_lead=True, extended_hrv=True)
    assert "r_v5_mv" not in clean
    lead = analyse(resting.recording).leads[10]
    assert (features["r_v5_mv"], features["s_v5_mv"]) == pytest.approx((lead.max(), lead.min()))
    assert features["t_avr_mv"] < 0 < features["t_v5_mv"]
    per_lead = [value for name, value in features.measures.items() if name.startswith("hf_qrs_") and "sum" not in name]
    assert sum(per_lead) == pytest.approx(features["hf_qrs_rms_sum_uv"])
    assert features["hrv_sd1_ms"] == pytest.approx(features["rmssd_ms"] / 2**0.5, rel=0.02)


@pytest.mark.parametrize("leads", [[1], [6], list(range(12))])
def test_annotations_cover_a_long_recording_from_one_lead_up(leads):
    simulation = simulate(Scenario(duration_s=800, fs=250, ectopy=0.02))
    recording = simulation.recording
    some = type(recording).from_array(
        recording.to_millivolts()[leads], fs=250, leads=[recording.leads[i] for i in leads]
    )
    marks = annotate(some)
    symbols, seconds = np.array(marks.symbols), marks.samples / 250
    assert np.array_equal(symbols[marks.is_beat] == "V", simulation.ventricular)
    assert np.all(np.diff(marks.samples) >= 0)
    onsets = seconds[(symbols == "(") & (marks.waves == 1)]
    assert onsets == pytest.approx(simulation.qrs_onsets_s[~simulation.ventricular], abs=0.015)
    assert "(p)(N)t)" in "".join(marks.symbols)


def test_the_callers_blas_threads_neither_change_the_digits_nor_are_changed(resting, clean):
    for threads in (1, 2):
        with threadpool_limits(threads, "blas"):
            before = threadpool_info()
            np.testing.assert_equal(dict(extract_features(resting.recording).measures), dict(clean.measures))
            assert threadpool_info() == before
