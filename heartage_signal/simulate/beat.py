"""One simulated beat as a function of time, with exactly known boundaries."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from heartage_signal.compiled import Floats
from heartage_signal.high_frequency import BAND_HZ, band_pass
from heartage_signal.leads import LIMB_FROM_I_II
from heartage_signal.simulate.scenario import Scenario

SHAPES_FILE = Path(__file__).with_name("shapes.json")
ST_WARP_MS = (10, 50)  # after the J point: the stretch that takes up a change in QT, so that the T wave moves whole
MAX_CYCLE_SHARE = 0.92  # from P onset to T offset; at high rates PR and QT shorten to fit
FRAGMENT_HZ = np.arange(130, 360, 15.0)  # real QRS complexes have a continuous spectrum that falls with frequency
FRAGMENT_SLOPE = -2.0
ECTOPIC_WIDENING, ECTOPIC_GAIN = 1.8, -1.4


def twelve_leads(independent: Floats) -> Floats:
    return np.vstack([LIMB_FROM_I_II.astype(independent.dtype) @ independent[:2], independent[2:]])


@dataclass(frozen=True, eq=False)
class BeatShape:
    """Times are milliseconds from QRS onset; voltages are mV in I, II and V1-V6."""

    p_on: float
    p_off: float
    qrs_off: float
    t_off: float
    p_wave: Any  # splines, NaN outside their wave
    qrst: Any
    fragments: Floats  # (lead, frequency), complex amplitudes of the high-frequency content

    def normal(self, ms: Floats, t_delay_ms: float = 0.0) -> Floats:
        ramp = np.clip((ms - self.qrs_off - ST_WARP_MS[0]) / (ST_WARP_MS[1] - ST_WARP_MS[0]), 0, 1)
        mv = np.nan_to_num(self.p_wave(ms)) + np.nan_to_num(self.qrst(ms - t_delay_ms * ramp))
        inside = (ms > 0) & (ms < self.qrs_off)
        tones = np.exp(2j * np.pi * np.outer(FRAGMENT_HZ, ms[inside]) / 1000)
        mv[:, inside] += (self.fragments @ tones).real * np.sin(np.pi * ms[inside] / self.qrs_off) ** 2
        return mv

    def ventricular(self, ms: Floats) -> Floats:
        """Wide, opposite to the normal beat, and without a P wave."""
        width = ECTOPIC_WIDENING * self.qrs_off
        own_ms = np.interp(ms, [0, width, self.t_off + width - self.qrs_off], [0, self.qrs_off, self.t_off], -1, np.nan)
        return np.nan_to_num(self.qrst(own_ms)) * np.interp(ms, [width, 2 * width], [ECTOPIC_GAIN, 1])


def beat_shape(scenario: Scenario, rng: np.random.Generator) -> BeatShape:
    stored = json.loads(SHAPES_FILE.read_text(encoding="utf-8"))[scenario.shape]
    rr_ms, qrs_ms = 60_000 / scenario.heart_rate_bpm, stored["qrs_ms"]
    qt_ms = (qrs_ms + stored["t_ms"]) * (rr_ms / stored["rr_ms"]) ** (1 / 3)
    squeeze = min(MAX_CYCLE_SHARE * rr_ms / (qt_ms + stored["pr_ms"]), 1)
    p_on, p_off, t_off = -squeeze * stored["pr_ms"], squeeze * (stored["p_ms"] - stored["pr_ms"]), squeeze * qt_ms
    p_wave, qrs, t_wave = (
        _rotated(np.array(stored[f"{wave}_uv"]) / 1000, scenario.rotation_deg) for wave in ("p", "qrs", "t")
    )
    times = np.concatenate([np.linspace(0, qrs_ms, qrs.shape[1]), np.linspace(qrs_ms, t_off, t_wave.shape[1])[1:]])
    splines = [
        CubicSpline(np.linspace(p_on, p_off, p_wave.shape[1]), p_wave, axis=1, bc_type="natural", extrapolate=False),
        CubicSpline(times, np.hstack([qrs, t_wave[:, 1:]]), axis=1, bc_type="natural", extrapolate=False),
    ]
    fragments = (
        rng.normal(size=(len(qrs), len(FRAGMENT_HZ), 2)) @ [1, 1j] * (FRAGMENT_HZ / BAND_HZ[0]) ** FRAGMENT_SLOPE
    )
    fragments *= np.ptp(qrs, axis=1, keepdims=True) * (0.45 * scenario.fs > FRAGMENT_HZ)  # a recorder passes no more
    shape = BeatShape(p_on, p_off, qrs_ms, t_off, splines[0], splines[1], fragments)
    if found_uv := hf_qrs_uv(shape) * fragments.any():
        fragments *= scenario.hf_qrs_uv / found_uv
    return shape


def hf_qrs_uv(shape: BeatShape) -> float:
    beat = twelve_leads(shape.normal(np.arange(-100.0, shape.qrs_off + 100)))
    filtered = np.array([np.convolve(lead, band_pass(*BAND_HZ), "same") for lead in beat])
    return float(1000 * np.sqrt(np.square(filtered[:, 100:-100]).mean(axis=1)).sum())


def _rotated(leads: Floats, degrees: float) -> Floats:
    to_plane = np.array([[1, 0], [-1, 2]]) / [[1], [np.sqrt(3)]]  # I and II to left and down
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.vstack([np.linalg.solve(to_plane, np.array([[cos, -sin], [sin, cos]]) @ to_plane @ leads[:2]), leads[2:]])
