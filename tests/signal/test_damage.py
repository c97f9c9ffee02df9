"""Harmless damage gives the clean result; harmful damage withholds what it touches, and says why."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from heartage_signal import Recording, RecordingError, analyse, annotate, extract_features
from heartage_signal.leads import INDEPENDENT_ROWS, STANDARD_LEADS
from heartage_signal.simulate import Scenario, simulate
from heartage_signal.simulate.beat import beat_shape, twelve_leads
from tests.helpers import measure, withheld

CLOSE = {
    "heart_rate_bpm": 0.5, "p_duration_ms": 4, "qrs_ms": 3, "qt_ms": 4, "qrs_axis_deg": 1.5, "t_axis_deg": 1.5,
    "mean_qrs_t_angle_deg": 1.5, "qtvi_ii": 0.1, "hf_power_ms2": 40, "hf_qrs_rms_sum_uv": 2.5,
}  # fmt: skip
PICKUP = twelve_leads(np.array([[1, 0.6, 0.5, 0.9, 1, 0.7, 0.4, 0.8]]).T)
PHASE = 2 * np.pi * np.arange(120_000) / 1000
SINUS_MEASURES = {"p_duration_ms", "pr_ms", "hf_power_ms2", "rmssd_ms", "qtvi_ii", "unexplained_qtvi_v5"}


@pytest.fixture
def mv(resting):
    return resting.recording.to_millivolts()


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def changed(mv, where, value):
    mv[where] = value
    return mv


def rhythm(rr_ms, *, p_waves=True, atrial=0.0):
    """Beats at these intervals, and continuous atrial waves of this size."""
    shape, ms = beat_shape(Scenario(heart_rate_bpm=75), np.random.default_rng(0)), np.arange(70_000.0)
    mv = 0.005 * noise(8, len(ms)) + atrial * noise(8, 1) * np.sin(2 * np.pi * (0.006 * ms + np.sin(ms / 300)))
    for onset in np.cumsum(rr_ms).astype(int):
        if 200 < onset < len(ms) - 500:
            lags = np.arange(-200 if p_waves else 0, 500)
            mv[:, onset + lags] += shape.normal(lags.astype(float))
    return twelve_leads(mv)


HARMLESS = {
    "50 Hz hum": lambda mv: mv + 0.2 * PICKUP * (np.sin(50.03 * PHASE) + 0.1 * np.sin(150.09 * PHASE)),
    "60 Hz hum": lambda mv: mv + 0.2 * PICKUP * (np.sin(59.98 * PHASE) + 0.1 * np.sin(179.94 * PHASE)),
    "wander": lambda mv: mv + 0.5 * PICKUP * np.sin(0.13 * PHASE),
    "offset": lambda mv: mv + 30 * PICKUP,
    "gap": lambda mv: changed(mv, np.s_[:, 40_000:45_000], np.nan),
    "infinite span in one lead": lambda mv: changed(mv, np.s_[8, 40_000:45_000], np.inf),
    "flat span": lambda mv: changed(mv, np.s_[:, 40_000:45_000], 0),
    "saturated span": lambda mv: changed(mv, np.s_[9, 40_000:41_000], 5),
    "noise burst": lambda mv: changed(mv, np.s_[:, 40_000:45_000], noise(12, 5000)),
    "flat III": lambda mv: changed(mv, 2, 0),
    "missing II": lambda mv: changed(mv, 1, np.nan),
}


@pytest.mark.parametrize("damage", HARMLESS)
def test_harmless_damage_gives_the_clean_result(damage, mv, clean):
    features = measure(HARMLESS[damage](mv))
    assert (features.status, features.age_blocked_by) == ("ok", "")
    for name, tolerance in CLOSE.items():
        assert features[name] == pytest.approx(clean[name], abs=tolerance), name


@pytest.mark.parametrize(
    ("fault", "damage"),
    [
        ("flat", lambda lead: 0),
        ("flat", lambda lead: 3 + 0.002 * noise(len(lead))),
        ("missing", lambda lead: np.nan),
        ("noisy", lambda lead: 0.3 * noise(len(lead))),
        ("clipped", lambda lead: np.minimum(lead, 0.5 * lead.max())),
    ],
)
def test_a_bad_lead_is_named_and_costs_only_what_needs_it(fault, damage, mv, clean):
    features = measure(changed(mv, 9, damage(mv[9])))
    assert features.why("hf_qrs_rms_sum_uv") == features.why("mean_qrs_t_angle_deg") == f"V4 is {fault}"
    assert (features.status, features.age_blocked_by) == ("partial", "lead_fault")
    for name in ("qt_ms", "qrs_axis_deg", "qtvi_ii", "hf_power_ms2"):
        assert features[name] == pytest.approx(clean[name], abs=CLOSE[name])


@pytest.mark.parametrize(
    ("fault", "lost", "wiring"),
    [
        ("arms_swapped", "qrs_axis_deg", lambda mv: np.vstack([-mv[0], mv[2], mv[1], mv[4], mv[3], mv[5:]])),
        ("inverted", "t_axis_deg", np.negative),
        ("chest_leads", "unexplained_qtvi_v5", lambda mv: np.vstack([mv[:6], mv[:5:-1]])),
        ("chest_leads", "svg_mv_ms", lambda mv: changed(mv, 10, -mv[10])),
    ],
)
def test_miswired_leads_keep_only_the_timing(fault, lost, wiring, mv, clean):
    features = measure(wiring(mv))
    assert features.age_blocked_by == fault
    assert {lost, "mean_qrs_t_angle_deg"} <= withheld(features)
    assert features["qt_ms"] == pytest.approx(clean["qt_ms"], abs=4)


@pytest.mark.parametrize("factor", [1e3, 1e-3])
def test_a_false_unit_withholds_voltages_but_not_angles(factor, mv, clean):
    features = measure(mv * factor)
    assert features.age_blocked_by == "wrong_gain"
    assert "implausible" in features.why("svg_mv_ms")
    assert features["mean_qrs_t_angle_deg"] == pytest.approx(clean["mean_qrs_t_angle_deg"], abs=1)


def test_a_lead_written_twice_is_named(mv):
    features = measure(changed(mv, 9, mv[8]))
    assert features.age_blocked_by == "lead_fault"
    assert "V3 is the same as V4" in features.why("mean_qrs_t_angle_deg")


def test_leads_scaled_one_by_one_keep_only_the_timing(mv, clean):
    features = measure(mv / np.ptp(mv, axis=1, keepdims=True))
    assert "do not add up" in features.why("qrs_axis_deg")
    assert features["qt_ms"] == pytest.approx(clean["qt_ms"], abs=6)


def test_a_low_pass_filter_is_found_without_being_stated(mv):
    features = measure(signal.sosfilt(signal.butter(2, 150, fs=1000, output="sos"), mv))
    assert withheld(features) == {"hf_qrs_rms_sum_uv"}
    assert "low-pass" in features.why("hf_qrs_rms_sum_uv")


def test_noise_is_never_reported_as_variability():
    features = extract_features(simulate(Scenario(duration_s=120, noise_uv=150)).recording)
    assert "noise" in features.why("qtvi_ii")
    assert "noise" in features.why("hf_qrs_rms_sum_uv")
    assert features["qt_ms"] > 0


@pytest.mark.parametrize("rms_mv", [0.01, 0.03, 0.1])
def test_noise_as_slow_as_the_t_wave_is_not_reported_as_qt_variability(rms_mv, mv, clean):
    motion = signal.sosfiltfilt(signal.butter(4, [1, 5], "band", fs=1000, output="sos"), noise(8, mv.shape[1]))
    features = measure(mv + twelve_leads(rms_mv * motion / motion.std()))
    assert features.why("qtvi_ii") or features["qtvi_ii"] == pytest.approx(clean["qtvi_ii"], abs=0.3)


def test_frequent_ectopy_in_one_noisy_lead_is_not_taken_for_noise():
    simulation = simulate(Scenario(duration_s=300, fs=250, ectopy=0.3, noise_uv=60))
    marks = annotate(Recording.from_array(simulation.recording.to_millivolts()[1:2], fs=250, leads=["II"]))
    assert marks.is_beat.sum() == pytest.approx(len(simulation.ventricular), abs=2)


def test_annotations_lose_little_more_than_the_stretch_without_beats():
    simulation = simulate(Scenario(duration_s=600, fs=250))
    mv = simulation.recording.to_millivolts()
    mv[:, 280 * 250 :] = twelve_leads(0.1 * noise(8, 320 * 250))
    marks = annotate(Recording.from_array(mv, fs=250, leads=STANDARD_LEADS))
    seconds = marks.samples[marks.is_beat] / 250
    assert np.sum(seconds < 279) == pytest.approx(np.sum(simulation.qrs_onsets_s < 279), abs=1)
    assert seconds.max() < 300
    assert marks.notes[0].startswith("300-")
    assert "-600 s: no heartbeats" in marks.notes[-1]


def test_a_long_stretch_without_beats_does_not_slow_the_rate(mv, clean):
    features = measure(changed(mv, np.s_[:, 20_000:80_000], 0.01 * noise(12, 60_000)))
    assert features["heart_rate_bpm"] == pytest.approx(clean["heart_rate_bpm"], abs=1)
    assert "break up" in features.why("hf_power_ms2")


@pytest.mark.parametrize("leads", [1, 2, 12])
@pytest.mark.parametrize("kind", ["white", "drift", "sine", "flat", "missing"])
def test_a_recording_without_beats_is_failed(kind, leads):
    mv = {
        "white": 0.05 * noise(12, 10_000),
        "drift": 0.01 * noise(12, 10_000).cumsum(axis=1),
        "sine": PICKUP * np.sin(7 * PHASE[:10_000]),
        "flat": np.ones((12, 10_000)),
        "missing": np.full((12, 10_000), np.nan),
    }[kind]
    features = measure(mv[:leads], leads=STANDARD_LEADS[:leads])
    assert features.status == "failed"
    assert features.notes
    assert set(features.measures) - set(features.reasons) == {"start_s", "duration_s"}


def test_fibrillation_has_no_p_wave_and_no_premature_beats():
    features = measure(rhythm(np.random.default_rng(0).uniform(550, 1200, 100), p_waves=False, atrial=0.03))
    assert features.age_blocked_by == "fibrillation"
    assert withheld(features) >= SINUS_MEASURES
    assert features["premature_beats"] == 0
    assert features["qrs_ms"] == pytest.approx(90, abs=8)


def test_flutter_has_no_p_wave():
    flutter = 0.1 * PICKUP * signal.sawtooth(5 * PHASE[:70_000], 0.7)
    features = measure(rhythm(np.full(100, 800), p_waves=False) + flutter)
    assert features.age_blocked_by == "no_p_wave"
    assert withheld(features) >= SINUS_MEASURES


def test_pacing_is_found():
    mv = rhythm(np.full(100, 800))
    mv[:, 796::800] += 2 * PICKUP
    features = measure(mv)
    assert features.age_blocked_by == "paced"
    assert withheld(features) >= SINUS_MEASURES | {"qrs_ms"}


def test_premature_beats_and_their_pauses_stay_out_of_the_variability():
    rr_ms = 900 + 20 * np.sin(np.arange(76) * 1.4)
    steady = measure(rhythm(rr_ms))
    rr_ms[[20, 50]], rr_ms[[21, 51]] = 600, 1100
    features = measure(rhythm(rr_ms))
    assert features["premature_beats"] == 2
    assert features["rmssd_ms"] == pytest.approx(steady["rmssd_ms"], rel=0.05)


def test_a_long_recording_is_measured_in_its_first_clean_window():
    mv = simulate(Scenario(duration_s=1000, fs=250)).recording.to_millivolts()
    mv[7, : 250 * 290] = 0
    features = measure(mv, 250)
    assert (features.status, features["start_s"], features["duration_s"]) == ("ok", 300, 300)
    assert "from 300 to 600 s" in features.notes[0]
    assert measure(mv, 250, start_s=10, duration_s=100).why("svg_mv_ms") == "V2 is flat"
    with pytest.raises(RecordingError, match="lasts 1000 s"):
        measure(mv, 250, start_s=2000)


@given(order=st.permutations(range(12)), gain=st.floats(0.5, 2), independent_only=st.booleans())
def test_lead_order_and_gain_change_no_interval_or_angle(short, order, gain, independent_only):
    rows = [row for row in order if row in INDEPENDENT_ROWS or not independent_only]
    features = measure(gain * short.recording.to_millivolts()[rows], 500, [STANDARD_LEADS[row].lower() for row in rows])
    expected = extract_features(short.recording)
    for name in ("p_duration_ms", "qt_ms", "t_axis_deg", "mean_qrs_t_angle_deg"):
        assert features[name] == pytest.approx(expected[name], abs=0.5)
    assert features["svg_mv_ms"] == pytest.approx(gain * expected["svg_mv_ms"], rel=0.01)


@given(
    start=st.integers(0, 4000),
    length=st.integers(1, 5000),
    fs=st.sampled_from([100, 199, 250, 500, 1000, 1500]),
    spans=st.lists(
        st.tuples(st.integers(0, 12), st.integers(0, 5000), st.integers(1, 3000), st.sampled_from([0, 9, 1e6, np.nan])),
        max_size=4,
    ),
)
def test_any_cut_and_damage_gives_a_number_or_a_reason(short, start, length, fs, spans):
    mv = short.recording.to_millivolts()[:, start : start + length].copy()
    for lead, first, size, value in spans:
        mv[slice(None) if lead == 12 else lead, first : first + size] = value
    recording = Recording.from_array(mv, fs=fs, leads=STANDARD_LEADS)
    features = extract_features(recording, per_lead=True)
    assert all(np.isfinite(value) != bool(features.why(name)) for name, value in features.measures.items())
    if features.status != "failed":
        waves = analyse(recording).waves
        assert 0 <= waves.p_on < waves.p_off <= waves.qrs_on < waves.qrs_off < waves.t_off
