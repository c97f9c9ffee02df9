"""Stage 2: a small, mains-free copy of the recording, on which beats are found and compared.

Shape and voltage are never measured on it: it keeps nothing above about 25 Hz.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from heartage_signal.compiled import Flags, Float32s, Floats, Integers, kernel
from heartage_signal.interpolation import smooth
from heartage_signal.mains import MAINS_HZ
from heartage_signal.quality import Quality
from heartage_signal.recording import MIN_FS_HZ, Counts, Recording


@dataclass(frozen=True, eq=False)
class CoarseSignal:
    mv: Float32s  # (lead in use, sample), with gaps bridged by straight lines
    fs: float  # 100 to 200 Hz
    factor: int  # raw samples per coarse one

    def samples(self, seconds: float) -> int:
        return round(seconds * self.fs)

    def raw_position(self, position: Floats) -> Floats:
        """Where a coarse sample position lies among the raw samples."""
        return position * self.factor + (self.factor - 1) / 2


def decimate(recording: Recording, quality: Quality) -> CoarseSignal:
    """Average runs of samples down to about 100 Hz, then null 50 and 60 Hz wherever they alias to."""
    factor = int(recording.fs // MIN_FS_HZ)
    channels = np.array(quality.channels)
    mv = np.empty((len(channels), recording.n_samples // factor), np.float32)
    _average_runs(recording.counts, channels, recording.mv_per_count, recording.zero_count, factor, mv)
    _bridge_gaps(mv, quality.blank, quality.block_samples / factor)
    return CoarseSignal(smooth(mv, _mains_null(recording.fs / factor)), recording.fs / factor, factor)


@lru_cache
def _mains_null(fs: float) -> Float32s:
    first, second = ([1, -2 * np.cos(2 * np.pi * hz / fs), 1] for hz in MAINS_HZ)
    taps = np.convolve(first, second)
    return (taps / taps.sum()).astype(np.float32)


@kernel
def _average_runs(counts: Counts, channels: Integers, gains: Floats, zeros: Floats, factor: int, mv: Float32s) -> None:
    piece = 256  # coarse samples at a time, so that every lead finds the raw ones still in the cache
    for start in range(0, mv.shape[1], piece):
        for lead in range(len(channels)):
            channel, target = channels[lead], mv[lead, start : start + piece]
            for i in range(len(target)):
                target[i] = 0
            for phase in range(factor):
                source = counts[start * factor + phase :: factor, channel]
                for i in range(len(target)):
                    target[i] += np.float32(source[i])
            gain, zero = np.float32(gains[channel] / factor), np.float32(zeros[channel] * factor)
            for i in range(len(target)):
                target[i] = (target[i] - zero) * gain


@kernel
def _bridge_gaps(mv: Float32s, blank: Flags, block_samples: float) -> None:
    blocks, length = blank.shape[1], mv.shape[1]
    for lead in range(len(mv)):
        run = 0
        for block in range(blocks + 1):
            if block < blocks and blank[lead, block]:
                run += 1
            elif run:
                left, right = int((block - run) * block_samples) - 1, int(block * block_samples) + 1
                first = mv[lead, left] if left >= 0 else mv[lead, right] if right < length else np.float32(0)
                last = mv[lead, right] if right < length else first
                for i in range(left + 1, min(right, length)):
                    mv[lead, i] = first + (last - first) * (i - left) / (right - left)
                run = 0
