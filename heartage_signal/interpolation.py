"""Reading signals between their samples, and smoothing them."""

from functools import lru_cache

import numpy as np

from heartage_signal.compiled import Float32s, Floats, Integers, kernel
from heartage_signal.recording import Counts

TAPS = 8  # Lagrange interpolation of this order loses 0.3% at a fifth of the rate, where HF-QRS lies at 1 kHz
PHASES = 12  # rounding to a twelfth of a sample loses 0.05% there
_SINC_LOBES = 8  # each side; flat to 0.4 of the rate, so a 100 Hz recording keeps its 40 Hz
_KAISER_BETA = 5.0


def cut_windows(signal: Float32s, starts: Floats, length: int) -> Float32s:
    """(window, lead, sample) pieces of a (lead, sample) signal, from fractional `starts`. Edges are held."""
    windows = np.empty((len(starts), len(signal), length), np.float32)
    _cut_windows(signal, starts, windows, np.empty(length + TAPS, np.float32), np.empty(TAPS, np.float32))
    return windows


def sum_windows(counts: Counts, starts: Floats, weights: Floats, length: int) -> Float32s:
    """Weighted sums (2, sample, lead) of the even and the odd windows of (sample, lead) counts.

    Every window must lie `TAPS` samples inside the recording.
    """
    leads = counts.shape[1]
    if starts[0] < TAPS or starts[-1] + length + TAPS > len(counts):
        raise IndexError("a window leaves the recording")
    sums = np.zeros((2, length * leads), np.float32)
    scratch = np.empty((length + TAPS) * leads, np.float32)
    _sum_windows(counts.reshape(-1), leads, starts, weights, sums, scratch, np.empty(TAPS, np.float32))
    return sums.reshape(2, length, leads)


def resample(signal: Float32s, step: float, first: float, length: int) -> Float32s:
    """A (lead, sample) signal at positions `first + step * i`, band-limited to the slower of the two rates."""
    starts, taps = _sinc_taps(step, first, length)
    if starts[0] < 0 or starts[-1] + taps.shape[1] > signal.shape[1]:
        raise IndexError("the signal lacks the margin that resampling needs")
    result = np.empty((len(signal), length), np.float32)
    _apply_taps(signal, starts, taps, result)
    return result


def resampling_margin(step: float) -> int:
    """Samples that `resample` reads on each side of a position."""
    return int(np.ceil(_SINC_LOBES * max(step, 1)))


def smooth(signal: Float32s, taps: Float32s) -> Float32s:
    """Each row correlated with an odd number of centred taps. Edges are held."""
    result = np.zeros(signal.shape, np.float32)
    _smooth(signal, taps, result, np.empty(signal.shape[1] + len(taps), np.float32))
    return result


def gaussian_taps(width: float) -> Float32s:
    """Taps for `smooth` with this standard deviation in samples."""
    reach = int(np.ceil(3 * width))
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    return (taps / taps.sum()).astype(np.float32)


@lru_cache(maxsize=256)
def _sinc_taps(step: float, first: float, length: int) -> tuple[Integers, Float32s]:
    reach = resampling_margin(step)
    positions = first + step * np.arange(length)
    starts = np.floor(positions).astype(np.int64) - reach + 1
    lags = starts[:, None] + np.arange(2 * reach) - positions[:, None]
    taps = np.sinc(lags / max(step, 1)) * np.i0(_KAISER_BETA * np.sqrt(np.maximum(0, 1 - (lags / reach) ** 2)))
    return starts, (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)


@kernel
def _lagrange_taps(fraction: float, taps: Float32s) -> None:
    position = fraction + TAPS // 2 - 1
    for k in range(TAPS):
        numerator, denominator = 1.0, 1.0
        for j in range(TAPS):
            if j != k:
                numerator *= position - j
                denominator *= k - j
        taps[k] = numerator / denominator


@kernel
def _add_interpolated(source: Float32s, stride: int, taps: Float32s, total: Float32s) -> None:
    # Slices and scalars, not computed indices: that is what lets the loop vectorise.
    x0, x1, x2, x3 = source, source[stride:], source[2 * stride :], source[3 * stride :]
    x4, x5, x6, x7 = source[4 * stride :], source[5 * stride :], source[6 * stride :], source[7 * stride :]
    t0, t1, t2, t3, t4, t5, t6, t7 = taps[0], taps[1], taps[2], taps[3], taps[4], taps[5], taps[6], taps[7]
    for i in range(len(total)):
        total[i] += (
            t0 * x0[i] + t1 * x1[i] + t2 * x2[i] + t3 * x3[i] + t4 * x4[i] + t5 * x5[i] + t6 * x6[i] + t7 * x7[i]
        )


@kernel
def _copy_held(row: Float32s, first: int, copy: Float32s) -> None:
    """copy[i] = row[first + i], with the row's end values beyond its ends."""
    start = min(max(-first, 0), len(copy))
    stop = max(min(len(row) - first, len(copy)), start)
    source, target = row[max(first, 0) :], copy[start:stop]
    for i in range(start):
        copy[i] = row[0]
    for i in range(len(target)):
        target[i] = source[i]
    for i in range(stop, len(copy)):
        copy[i] = row[-1]


@kernel
def _cut_windows(signal: Float32s, starts: Floats, windows: Float32s, scratch: Float32s, taps: Float32s) -> None:
    stride = len(taps) // TAPS  # 1, but not a literal, which would be compiled as a second kernel
    for window in range(len(starts)):
        whole = int(np.floor(starts[window]))
        _lagrange_taps(starts[window] - whole, taps)
        for lead in range(len(signal)):
            _copy_held(signal[lead], whole - TAPS // 2 + 1, scratch)
            target = windows[window, lead]
            for i in range(len(target)):
                target[i] = 0
            _add_interpolated(scratch, stride, taps, target)


@kernel
def _sum_windows(
    flat: Counts, leads: int, starts: Floats, weights: Floats, sums: Float32s, scratch: Float32s, taps: Float32s
) -> None:
    """Windows that start at nearly the same fraction of a sample are added first, and interpolated once."""
    for half in range(2):
        for phase in range(PHASES):
            total, fractions = 0.0, 0.0
            for window in range(half, len(starts), 2):
                whole = int(starts[window])
                if int((starts[window] - whole) * PHASES) != phase:
                    continue
                source, weight = flat[(whole - TAPS // 2 + 1) * leads :], np.float32(weights[window])
                if total:
                    for i in range(len(scratch)):
                        scratch[i] += weight * np.float32(source[i])
                else:
                    for i in range(len(scratch)):
                        scratch[i] = weight * np.float32(source[i])
                total, fractions = total + weights[window], fractions + weights[window] * (starts[window] - whole)
            if total:
                _lagrange_taps(fractions / total, taps)
                _add_interpolated(scratch, leads, taps, sums[half])


@kernel
def _apply_taps(signal: Float32s, starts: Integers, taps: Float32s, result: Float32s) -> None:
    for lead in range(len(signal)):
        for i in range(len(starts)):
            total, start = np.float32(0), np.uint64(starts[i])
            for k in range(taps.shape[1]):
                total += taps[i, k] * signal[lead, start + np.uint64(k)]
            result[lead, i] = total


@kernel
def _smooth(signal: Float32s, taps: Float32s, result: Float32s, padded: Float32s) -> None:
    for lead in range(len(signal)):
        _copy_held(signal[lead], -(len(taps) // 2), padded)
        target = result[lead]
        for k in range(len(taps)):
            source, tap = padded[k:], taps[k]
            for i in range(len(target)):
                target[i] += tap * source[i]
