"""Timing beats on the raw samples, finely enough that their average keeps the 150-250 Hz band."""

from functools import lru_cache

import numpy as np

from heartage_signal.compiled import Float32s, Floats, kernel
from heartage_signal.interpolation import TAPS, sum_windows
from heartage_signal.mains import MAINS_HZ
from heartage_signal.recording import Counts, Recording

QRS_REACH_S = 0.06
SEARCH_S = 0.003  # timing from the coarse signal is never further off
BLUR_S = (0.0015, 0.006)  # the difference of these two Gaussians passes about 25-130 Hz


def fine_lags(recording: Recording, channels: tuple[int, ...], positions: Floats) -> Floats:
    """Raw samples by which each of these like-shaped, undamaged beats lies later than its position."""
    reach, search = round(QRS_REACH_S * recording.fs), max(round(SEARCH_S * recording.fs), 2)
    margin = reach + search + TAPS + 1
    inside = (positions > margin) & (positions < recording.n_samples - margin)
    starts = positions[inside] - reach
    mean = sum_windows(recording.counts, starts, np.full(len(starts), 1 / len(starts)), 2 * reach).sum(axis=0)
    probe = np.zeros_like(mean)
    used = list(channels)
    probe[:, used] = _sharpening(recording.fs, 2 * reach) @ mean[:, used] * recording.mv_per_count[used] ** 2
    found = np.empty(len(starts))
    scratch = np.empty(probe.size + 2 * search * probe.shape[1], np.float32)
    _correlation_peaks(
        recording.counts.reshape(-1), probe.reshape(-1), starts, np.empty(2 * search + 1), scratch, found
    )
    lags = np.zeros(len(positions))
    lags[inside] = found - found.mean()
    return lags


@lru_cache(maxsize=8)
def _sharpening(fs: float, length: int) -> Float32s:
    """Band-passes and tapers a QRS, and makes the result blind to offset, drift and mains hum."""
    seconds = np.arange(length) / fs
    blurs = [np.exp(-0.5 * ((seconds[:, None] - seconds) / width) ** 2) for width in BLUR_S]
    narrow, wide = (blur / blur.sum(axis=1, keepdims=True) for blur in blurs)
    taper = np.hanning(length + 2)[1:-1, None]
    phases = 2 * np.pi * np.outer(seconds, MAINS_HZ)
    nuisance = np.column_stack([np.ones(length), seconds, np.cos(phases), np.sin(phases)])
    keep = np.eye(length) - nuisance @ np.linalg.solve(nuisance.T @ (taper * nuisance), (taper * nuisance).T)
    return (keep.T @ (taper * (narrow - wide)) @ keep).astype(np.float32)


@kernel
def _correlation_peaks(
    flat: Counts, probe: Float32s, starts: Floats, scores: Floats, scratch: Float32s, lags: Floats
) -> None:
    search = len(scores) // 2
    leads = (len(scratch) - len(probe)) // (2 * search)
    for beat in range(len(starts)):
        nearest = int(starts[beat] + 0.5)
        source = flat[(nearest - search) * leads :]
        for i in range(len(scratch)):  # a channel that is not in use may hold NaN
            scratch[i] = source[i] if np.isfinite(source[i]) else 0
        best = 1
        for lag in range(len(scores)):
            shifted, total = scratch[lag * leads :], np.float32(0)
            for i in range(len(probe)):
                total += probe[i] * shifted[i]
            scores[lag] = total
            if 1 < lag < 2 * search and total > scores[best]:
                best = lag
        bend = scores[best - 1] - 2 * scores[best] + scores[best + 1]
        offset = 0.5 * (scores[best - 1] - scores[best + 1]) / bend if bend < 0 else 0.0
        lags[beat] = nearest + best - search + min(max(offset, -1.0), 1.0) - starts[beat]
