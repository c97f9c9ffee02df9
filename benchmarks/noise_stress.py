"""Real noise at rising levels: each measure should stay within its tolerance or be withheld."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import datasets
from heartage_signal import Features, extract_features, read_ecg

LEVELS_MV = (0.025, 0.05, 0.1, 0.2, 0.4, 0.8)  # RMS in each lead
# Largest accepted change from the clean recording's value: a difference, or for RATIOS a factor.
DIFFERENCES = {
    "heart_rate_bpm": 2, "p_duration_ms": 15, "pr_ms": 15, "qrs_ms": 10, "qt_ms": 20, "spatial_jt_ms": 20,
    "qrs_axis_deg": 15, "t_axis_deg": 20, "frontal_qrs_max_deg": 15, "mean_qrs_t_angle_deg": 15, "qtvi_ii": 0.3,
    "unexplained_qtvi_v5": 0.5,
}  # fmt: skip
RATIOS = {"svg_mv_ms": 1.25, "t_idr_percent": 2, "hf_power_ms2": 1.35, "hf_qrs_rms_sum_uv": 1.15}
# These three are ratios or logarithms of something near zero in health, so a small absolute change passes too.
SMALL_IDR_PERCENT, SMALL_QT_SD_MS = 0.3, 0.75


def outcome(name: str, clean: Features, noisy: Features) -> str:
    before, after = clean[name], noisy[name]
    if np.isnan(after):
        return "withheld"
    if name in RATIOS:
        close = abs(np.log(after / before)) <= np.log(RATIOS[name])
    else:
        close = (
            datasets.angle_difference(after, before) if name.endswith("_deg") else abs(after - before)
        ) <= DIFFERENCES[name]
    if name == "t_idr_percent":
        close |= abs(after - before) <= SMALL_IDR_PERCENT
    elif name == "qtvi_ii":
        close |= clean["qt_sd_ii_ms"] * abs(10 ** ((after - before) / 2) - 1) <= SMALL_QT_SD_MS
    elif name == "unexplained_qtvi_v5":
        close |= abs(10 ** (after / 2) - 10 ** (before / 2)) <= SMALL_QT_SD_MS
    return "within" if close else "outside"


def run(ptb: Path, noise: Path) -> pd.DataFrame:
    """One row per PTB record, length, kind and level of noise, and measure that the clean recording gives."""
    noises, rng, rows = datasets.real_noise(noise), np.random.default_rng(0), []
    for record, path in datasets.ptb(ptb).path.items():
        whole = read_ecg(path)
        for length, recording in (("10 s", whole.window(0, 10)), ("2 min", whole)):
            clean = extract_features(recording)
            for kind, samples in noises.items():
                for level in LEVELS_MV:
                    noisy = extract_features(datasets.with_noise(recording, samples, level, rng))
                    rows += [
                        (record, length, kind, level, name, outcome(name, clean, noisy))
                        for name in DIFFERENCES | RATIOS
                        if np.isfinite(clean[name])
                    ]
    return pd.DataFrame(rows, columns=["record", "length", "noise", "level_mv", "measure", "outcome"])


def summarise(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """Percent of the values in each outcome."""
    shares = pd.crosstab([rows[by], rows.length], rows.outcome, normalize="index").unstack().swaplevel(axis=1)
    return (100 * shares).sort_index(axis=1).round(1)
