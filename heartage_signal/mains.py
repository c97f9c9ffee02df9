"""Mains hum in an averaged beat.

Sinusoids of one frequency sum to a sinusoid, so whatever hum the recording has survives
averaging as one sinusoid per harmonic and lead. Removing it there costs no pass over the recording.
"""

from functools import lru_cache

import numpy as np

from heartage_signal.compiled import Float32s

MAINS_HZ = (50.0, 60.0)
HARMONICS = 5  # up to the top of the high-frequency QRS band
QRS_REACH_MS = 90  # hum is estimated outside this, where the heart has next to nothing at 50 Hz
USABLE_BAND = 0.45  # of the sampling rate


def remove_mains(mv: Float32s, centre: int, recorded_fs: float) -> Float32s:
    """Subtract the stronger of the 50 and 60 Hz series from (row, millisecond) beats with their QRS at `centre`."""
    probes, waves = _projections(mv.shape[1], centre, recorded_fs)
    amplitudes = (mv @ probes).reshape(len(mv), len(MAINS_HZ), -1)
    stronger = np.square(amplitudes).sum(axis=(0, 2)).argmax()
    return mv - amplitudes[:, stronger] @ waves[stronger]


@lru_cache(maxsize=64)
def _projections(length: int, centre: int, recorded_fs: float) -> tuple[Float32s, Float32s]:
    """Probes that read each harmonic before and after the QRS, and the waves that those readings scale.

    The waves fade linearly from one reading to the other, which follows a grid that is slightly off frequency.
    """
    ms = np.arange(length)
    tapers = np.zeros((2, length))
    tapers[0, : centre - QRS_REACH_MS] = np.blackman(centre - QRS_REACH_MS)
    tapers[1, centre + QRS_REACH_MS :] = np.blackman(length - centre - QRS_REACH_MS)
    tapers /= tapers.sum(axis=1, keepdims=True)
    early, late = tapers @ ms
    fades = np.array([late - ms, ms - early]) / (late - early)

    hz = np.outer(MAINS_HZ, np.arange(1, HARMONICS + 1))[..., None]
    phase = 2 * np.pi * hz * ms / 1000
    tones = np.stack([np.cos(phase), np.sin(phase)], axis=1) * (hz < USABLE_BAND * recorded_fs)[:, None]
    tones = tones.reshape(len(MAINS_HZ), -1, 1, length)
    probes = (2 * tones * tapers).reshape(-1, length).T
    return probes.astype(np.float32, order="C"), (tones * fades).reshape(len(MAINS_HZ), -1, length).astype(np.float32)
