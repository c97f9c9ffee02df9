"""The averaged beat in the 150-250 Hz band, and whether the recorder passed that band at all."""

from functools import cache

import numpy as np

from heartage_signal.analysis import Analysis
from heartage_signal.averaging import GRID_HZ, lead_mixture
from heartage_signal.compiled import Float32s
from heartage_signal.interpolation import smooth

BAND_HZ = (150.0, 250.0)
ABOVE_HZ = (250.0, 350.0)
# In PTB's unfiltered records the QRS has about -8 dB there; after a second-order 150 Hz filter, -18 dB.
MIN_POWER_ABOVE = 10 ** (-13.5 / 10)
SURE_NOISE_SHARE = 0.7  # the noise estimate is itself noisy, and must not pass for a filter
ORDER = 4
REACH_MS = 40  # the filter's response has died away by then


def high_frequency_qrs(analysis: Analysis, span: slice) -> tuple[Float32s, Float32s]:
    """A span of the band-passed averaged beat and of its residual noise, each (12 leads, millisecond) in mV."""
    beat, residual = lead_mixture(analysis.average_beat.leads) @ _in_band(analysis, BAND_HZ, span)
    return beat, residual


def recorder_cuts_band(analysis: Analysis) -> bool:
    """Whether the file states a low-pass filter inside the band, or the QRS spectrum falls off as if it had one."""
    if (analysis.recording.lowpass_hz or np.inf) < BAND_HZ[1]:
        return True
    inside, above = (
        np.square(_in_band(analysis, band, analysis.waves.qrs)).mean(axis=(1, 2)) for band in (BAND_HZ, ABOVE_HZ)
    )
    return bool(above[0] - SURE_NOISE_SHARE * above[1] < MIN_POWER_ABOVE * (inside[0] - inside[1]))


def _in_band(analysis: Analysis, band_hz: tuple[float, float], span: slice) -> Float32s:
    beat, start = analysis.average_beat, max(span.start - REACH_MS, 0)
    both = np.concatenate([rows[:, start : span.stop + REACH_MS] for rows in (beat.mv, beat.residual)])
    return smooth(both, band_pass(*band_hz))[:, span.start - start : span.stop - start].reshape(2, len(beat.mv), -1)


@cache
def band_pass(low_hz: float, high_hz: float) -> Float32s:
    """Taps that equal a Butterworth band-pass run forwards and backwards, without importing scipy.signal."""
    points = 1024
    warped = np.tan(np.pi * np.fft.rfftfreq(points)[1:-1])
    low, high = np.tan(np.pi * np.array([low_hz, high_hz]) / GRID_HZ)
    gain = 1 / (1 + ((warped**2 - low * high) / (warped * (high - low))) ** (2 * ORDER))
    taps = np.roll(np.fft.irfft(np.pad(gain, 1)), REACH_MS)[: 2 * REACH_MS + 1]
    return (taps - taps.mean()).astype(np.float32)
