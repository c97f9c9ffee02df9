"""HF and LF power of the healthy adults of the Autonomic Aging database, by our own definitions."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from heartage_signal import RecordingError, analyse, read_ecg
from heartage_signal.beats.timing import normal_to_normal, premature, usual_intervals
from heartage_signal.spectrum import HF_BAND_HZ, LF_BAND_HZ, band_power, lomb_spectrum

GROUP_AGES = (18.5, *range(22, 83, 5), 88.5)  # the middles of 18-19, 20-24, ..., 80-84 and 85-92
MIN_NN_SHARE = 0.9


def spectral_powers(folder: Path) -> pd.DataFrame:
    rows = []
    for age, sex, rr_ms in _series(folder):
        usual = usual_intervals(rr_ms)
        nn = normal_to_normal(rr_ms, usual, ~premature(rr_ms, usual))
        if age >= 20 and nn.mean() >= MIN_NN_SHARE:
            spectrum = lomb_spectrum(np.cumsum(rr_ms)[nn] / 1000, rr_ms[nn])
            rows.append((age, sex, band_power(*spectrum, HF_BAND_HZ), band_power(*spectrum, LF_BAND_HZ)))
    return pd.DataFrame(rows, columns=["age", "sex", "hf_power_ms2", "lf_power_ms2"]).dropna()


def _series(folder: Path) -> Iterator[tuple[float, str, np.ndarray]]:
    """From a prepared `rr_5min.csv` (`age_group`, `sex`, `rr_ms` separated by spaces), or else PhysioNet's download."""
    if (folder / "rr_5min.csv").exists():
        for row in pd.read_csv(folder / "rr_5min.csv").dropna().itertuples():
            yield np.mean([float(age) for age in row.age_group.split("-")]), row.sex, np.array(row.rr_ms.split(), float)
        return
    for row in pd.read_csv(folder / "subject-info.csv").dropna(subset=["Age_group", "Sex"]).itertuples():
        with suppress(RecordingError):
            rr_ms = analyse(read_ecg(folder / f"{row.ID:04}"), start_s=0).beats.rr_ms
            yield GROUP_AGES[int(row.Age_group) - 1], ("male", "female")[int(row.Sex)], rr_ms[np.isfinite(rr_ms)]
