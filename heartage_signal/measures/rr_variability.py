"""Variability of the normal-to-normal intervals."""

import numpy as np

from heartage_signal.analysis import Analysis
from heartage_signal.measure import LONG_BEATS, LONG_S, Family, Measure, Needs, Values
from heartage_signal.spectrum import HF_BAND_HZ, LF_BAND_HZ, band_power, lomb_spectrum

MIN_STEPS = 3
MAX_RR_MS = 2000  # two beats to a breath, at 15 breaths a minute
MIN_COVERAGE = 0.6  # of the time; with more gaps, the periodogram spreads slow rhythms into the HF band


def time_domain(analysis: Analysis) -> Values:
    nn, rr_ms = analysis.beats.nn, analysis.beats.rr_ms
    steps, series = (rr_ms[1:] - rr_ms[:-1])[nn[1:] & nn[:-1]], analysis.nn_series[1]
    deviations = series - series.sum() / len(series)
    return {
        "sdnn_ms": (deviations @ deviations / (len(series) - 1)) ** 0.5,
        "rmssd_ms": (steps @ steps / len(steps)) ** 0.5
        if len(steps) >= MIN_STEPS
        else "too few normal beats follow one another",
    }


def frequency_domain(analysis: Analysis) -> Values:
    seconds, nn_ms = analysis.nn_series
    if nn_ms.sum() / 1000 < MIN_COVERAGE * np.ptp(seconds):
        return dict.fromkeys(("hf_power_ms2", "lf_power_ms2"), "ectopic beats or noise break up too much of the rhythm")
    if nn_ms.mean() > MAX_RR_MS:
        return dict.fromkeys(("hf_power_ms2", "lf_power_ms2"), "the heart beats too slowly to sample breathing")
    hz, density = lomb_spectrum(seconds, nn_ms)
    return {"hf_power_ms2": band_power(hz, density, HF_BAND_HZ), "lf_power_ms2": band_power(hz, density, LF_BAND_HZ)}


_SHORT = Needs(seconds=8, intervals=4, conditions=("sinus", "beats"))
_LONG = Needs(seconds=LONG_S, intervals=LONG_BEATS, conditions=("sinus", "beats"))
TIME_DOMAIN = Family(
    "RR variability",
    time_domain,
    (
        Measure(
            "sdnn_ms", "SDNN", "ms", "Standard deviation of the NN intervals; grows with the recording's length", _SHORT
        ),
        Measure("rmssd_ms", "RMSSD", "ms", "RMS difference of adjacent NN intervals", _SHORT),
    ),
)
FREQUENCY_DOMAIN = Family(
    "RR spectrum",
    frequency_domain,
    (
        Measure(
            "hf_power_ms2",
            "HF power",
            "ms²",
            "Lomb periodogram of the NN intervals, integrated over 0.15-0.40 Hz",
            _LONG,
            "HFP",
        ),
        Measure(
            "lf_power_ms2",
            "LF power",
            "ms²",
            "The same over 0.04-0.15 Hz",
            _LONG,
        ),
    ),
)
