"""Simulated 12-lead recordings whose truth is known."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from heartage_signal.compiled import Flags, Floats
from heartage_signal.errors import RecordingError
from heartage_signal.leads import INDEPENDENT_LEADS, STANDARD_LEADS
from heartage_signal.recording import Recording
from heartage_signal.simulate.beat import BeatShape, beat_shape, hf_qrs_uv, twelve_leads
from heartage_signal.simulate.scenario import Scenario
from heartage_signal.vcg import angle_between, frontal_axis, kors_transform

__all__ = ["Scenario", "Simulation", "simulate"]

COUNTS_PER_MV = 1000
BREATHING_HZ, SLOW_RHYTHM_HZ = 0.25, 0.1
BREATHING_GAIN, BREATHING_WANDER_MV = 0.02, 0.02
QT_PER_RR = 0.025  # ms of QT for each ms of the preceding interval
ECTOPIC_COUPLING = 0.62  # of the interval
MIN_RR_SHARE = 0.6  # of the mean
LABEL = "Simulated by heartage; no person was recorded"


@dataclass(frozen=True, eq=False)
class Simulation:
    scenario: Scenario
    recording: Recording
    truth: dict[str, float]  # under the names of the measures
    qrs_onsets_s: Floats
    ventricular: Flags
    qt_ms: Floats  # of each beat; NaN for the ventricular ones

    def write(self, path: str | os.PathLike[str], *, compressed: bool = True) -> Path:
        """A WFDB record (FLAC, or format 16) and `<record>.truth.json`. Only a simulated record is overwritten."""
        import wfdb

        stem = Path(str(path).removesuffix(".hea"))
        if not stem.name.replace("_", "").replace("-", "").isalnum() or not stem.name.isascii() or stem.is_dir():
            raise RecordingError(f"{path}: a record is named with letters, digits, - and _, and is no folder")
        header = stem.with_suffix(".hea")
        taken = any(stem.with_name(stem.name + end).exists() for end in (".hea", ".dat", "_0.dat", "_1.dat"))
        if taken and not (header.exists() and LABEL.encode() in header.read_bytes()):
            raise RecordingError(f"{header}: a record that was not simulated has this name; choose another")
        stem.parent.mkdir(parents=True, exist_ok=True)
        leads = len(STANDARD_LEADS)
        wfdb.write_signals(
            stem,
            self.recording.counts,
            fs=self.scenario.fs,
            kind="digital",
            formats="516" if compressed else "16",
            channel_names=list(STANDARD_LEADS),
            units=["mV"] * leads,
            adc_gain=[COUNTS_PER_MV] * leads,
            baseline=[0] * leads,
            missing="none",
            comments=[LABEL, f"age: {self.scenario.age:g}", f"sex: {self.scenario.sex}"],
        )
        parts = {
            "scenario": asdict(self.scenario),
            "truth": {name: round(value, 3) for name, value in self.truth.items()},
            "qrs_onsets_s": self.qrs_onsets_s.round(4).tolist(),
            "ventricular_beats": np.flatnonzero(self.ventricular).tolist(),
        }
        lines = ",\n".join(f' "{name}": {json.dumps(part)}' for name, part in parts.items())
        stem.with_suffix(".truth.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")
        return header


def simulate(scenario: Scenario | None = None) -> Simulation:
    """The same scenario always gives the same recording."""
    scenario = scenario or Scenario()
    rng = np.random.default_rng(scenario.seed)
    shape = beat_shape(scenario, rng)
    onsets_ms, rr_ms, ventricular = _rhythm(scenario, rng)
    jitter = rng.normal(size=len(rr_ms))
    delays_ms = QT_PER_RR * (rr_ms - rr_ms.mean()) + scenario.qt_sd_ms * (jitter - jitter.mean()) / (jitter.std() or 1)

    ms_per_sample, samples = 1000 / scenario.fs, round(scenario.duration_s * scenario.fs)
    mv = rng.standard_normal((len(INDEPENDENT_LEADS), samples), np.float32) * np.float32(scenario.noise_uv / 1000)
    breathing = np.sin(2 * np.pi * BREATHING_HZ / scenario.fs * np.arange(samples)).astype(np.float32)
    mv += np.outer(rng.normal(0, BREATHING_WANDER_MV, len(mv)).astype(np.float32), breathing)
    for onset, delay, is_ventricular in zip(onsets_ms, delays_ms, ventricular, strict=True):
        first, last = (
            min(max(int((onset + ms) / ms_per_sample), 0), samples) for ms in (shape.p_on - 10, shape.t_off + 150)
        )
        ms = np.arange(first, last) * ms_per_sample - onset
        gain = 1 + BREATHING_GAIN * np.sin(2 * np.pi * BREATHING_HZ * onset / 1000)
        mv[:, first:last] += gain * (shape.ventricular(ms) if is_ventricular else shape.normal(ms, delay))

    counts = np.clip(twelve_leads(np.round(mv * COUNTS_PER_MV)).round().T, -32767, 32767).astype(np.int16)
    scale = np.full(len(STANDARD_LEADS), 1 / COUNTS_PER_MV)
    recording = Recording.from_counts(
        counts,
        fs=float(scenario.fs),
        leads=STANDARD_LEADS,
        mv_per_count=scale,
        zero_count=0 * scale,
        age=scenario.age,
        sex=scenario.sex,
    )
    qt_ms = np.where(ventricular, np.nan, shape.t_off + delays_ms)
    truth = _shape_truth(shape) | _rhythm_truth(scenario, rr_ms, qt_ms)
    return Simulation(scenario, recording, truth, onsets_ms / 1000, ventricular, qt_ms)


def _rhythm(scenario: Scenario, rng: np.random.Generator) -> tuple[Floats, Floats, Flags]:
    """QRS onsets, the sinus intervals before them, and which beats are ventricular. Those do not reset the sinus."""
    mean_ms, onsets, intervals = 60_000 / scenario.heart_rate_bpm, [], []
    sizes = np.sqrt(2 * np.array([scenario.hf_power_ms2, scenario.lf_power_ms2]))
    onset, interval = 0.6 * mean_ms, mean_ms
    while onset < 1000 * scenario.duration_s - 100:
        onsets.append(onset)
        intervals.append(interval)
        swing = sizes @ np.sin(2 * np.pi * np.array([BREATHING_HZ, SLOW_RHYTHM_HZ]) * onset / 1000)
        interval = max(mean_ms + swing, MIN_RR_SHARE * mean_ms)
        onset += interval
    ventricular = np.zeros(len(onsets), bool)
    places = np.arange(1, len(onsets), 2)  # never two in a row
    ventricular[rng.permutation(places)[: round(scenario.ectopy * len(onsets))]] = True
    return (
        np.array(onsets) - ventricular * (1 - ECTOPIC_COUPLING) * np.array(intervals),
        np.array(intervals),
        ventricular,
    )


def _shape_truth(shape: BeatShape) -> dict[str, float]:
    qrs, t_wave = (
        shape.normal(np.arange(start, stop)) for start, stop in ((0.0, shape.qrs_off), (shape.qrs_off, shape.t_off))
    )
    frontal = [STANDARD_LEADS.index("I"), STANDARD_LEADS.index("aVF")]
    net, loop = twelve_leads(qrs)[frontal], kors_transform(qrs)
    x, y, _ = loop[:, np.hypot(loop[0], loop[1]).argmax()]
    sizes = np.linalg.svd(t_wave, compute_uv=False)
    return {
        "p_duration_ms": shape.p_off - shape.p_on,
        "pr_ms": -shape.p_on,
        "qrs_ms": shape.qrs_off,
        "qt_ms": shape.t_off,
        "spatial_jt_ms": shape.t_off - shape.qrs_off,
        "qrs_axis_deg": frontal_axis(*(net.max(axis=1) + net.min(axis=1))),
        "t_axis_deg": frontal_axis(*twelve_leads(t_wave)[frontal, t_wave.shape[1] // 3 :].sum(axis=1)),
        "frontal_qrs_max_deg": float(np.degrees(np.arctan2(y, x))),
        "mean_qrs_t_angle_deg": angle_between(loop.sum(axis=1), kors_transform(t_wave).sum(axis=1)),
        "t_idr_percent": float(100 * sizes[1] * sizes[2] / sizes[0] ** 2),
        "hf_qrs_rms_sum_uv": hf_qrs_uv(shape),
    }


def _rhythm_truth(scenario: Scenario, rr_ms: Floats, qt_ms: Floats) -> dict[str, float]:
    truth = {
        "heart_rate_bpm": 60_000 / rr_ms.mean(),
        "hf_power_ms2": scenario.hf_power_ms2,
        "qt_sd_ii_ms": np.nanstd(qt_ms),
    }
    if scenario.qt_sd_ms and scenario.hf_power_ms2 + scenario.lf_power_ms2 and np.nanstd(qt_ms):
        truth["qtvi_ii"] = np.log10(np.nanvar(qt_ms) / np.nanmean(qt_ms) ** 2 / (rr_ms.var() / rr_ms.mean() ** 2))
        truth["unexplained_qtvi_v5"] = np.log10(scenario.qt_sd_ms**2)
    return {name: float(value) for name, value in truth.items()}
