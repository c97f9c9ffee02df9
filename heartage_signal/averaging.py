"""Stage 5: the averaged beat at the recording's full bandwidth, on a 1 ms grid."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from heartage_signal.beats import Beats
from heartage_signal.coarse import CoarseSignal
from heartage_signal.compiled import Float32s, Floats
from heartage_signal.interpolation import resample, resampling_margin, sum_windows
from heartage_signal.leads import LIMB_FROM_I_II, LIMB_LEADS, STANDARD_LEADS
from heartage_signal.mains import remove_mains
from heartage_signal.quality import Quality
from heartage_signal.recording import Recording
from heartage_signal.stacking import BeatStack

GRID_HZ = 1000
QRS_REACH_MS = 60
ZERO_SPAN_MS = (22, 4)  # before QRS onset: one cycle of mains, and clear of a slightly late onset


@dataclass(frozen=True, eq=False)
class AverageBeat:
    """Arrays are (lead, millisecond), in mV."""

    mv: Float32s  # the leads in use
    leads: tuple[str, ...]  # their names
    centre: int  # the millisecond of the QRS centre
    noise_mv: Floats  # per lead, the standard error of the level in the P and T waves
    residual: Float32s  # half the difference of the even and odd beats' means: what noise is left, at full bandwidth
    beats: int
    limb_mismatch: float  # how far the other recorded limb leads are from those derived, relative to their size

    def zeroed_before(self, qrs_on: float) -> Self:
        """The beat with the voltage just before QRS onset as zero."""
        level = self.mv[:, round(qrs_on) - ZERO_SPAN_MS[0] : round(qrs_on) - ZERO_SPAN_MS[1]]
        return replace(self, mv=self.mv - level.sum(axis=1, keepdims=True) / level.shape[1])


@lru_cache(maxsize=256)
def lead_mixture(leads: tuple[str, ...]) -> Float32s:
    """The (12, len(leads)) matrix that gives the standard leads from these; zero rows for those that do not follow."""
    mixture = np.array([[lead == standard for lead in leads] for standard in STANDARD_LEADS], np.float32)
    limb = [column for column, lead in enumerate(leads) if lead in LIMB_LEADS]
    if len(limb) == 2:
        recorded = LIMB_FROM_I_II[[LIMB_LEADS.index(leads[column]) for column in limb]]
        mixture[: len(LIMB_LEADS), limb] = (LIMB_FROM_I_II @ np.linalg.inv(recorded)).round(9)
    return mixture


def average_beats(
    recording: Recording, quality: Quality, coarse: CoarseSignal, beats: Beats, stack: BeatStack
) -> AverageBeat:
    """Sum the raw samples of the stacked beats, then take wander and mains hum out of the sum."""
    used = stack.weights > 0
    weights, positions = stack.weights[used], coarse.raw_position(beats.positions[stack.rows[used]])
    step, length = recording.fs / GRID_HZ, stack.before_ms + stack.after_ms
    margin = 0 if step == 1 else resampling_margin(step)
    starts = positions - stack.before_ms * step - margin
    sums = sum_windows(recording.counts, starts, weights, int(np.ceil(length * step)) + 2 * margin + 1)

    # The weights of the two halves differ, so this difference is scaled to have the noise of the whole sum.
    even, channels = weights[::2].sum(), list(quality.channels)
    total = (sums[0] + sums[1]).T
    difference = (sums[0] * np.float32(np.sqrt((1 - even) / even)) - sums[1] * np.float32(np.sqrt(even / (1 - even)))).T
    gains = recording.mv_per_count.astype(np.float32)[:, None]
    rows = np.empty((2 * len(channels), total.shape[1]), np.float32)
    rows[: len(channels)] = (total[channels] - recording.zero_count[channels, None].astype(np.float32)) * gains[channels]
    rows[len(channels) :] = difference[channels] * gains[channels]
    rows = rows[:, :length] if step == 1 else resample(rows, step, float(margin), length)
    rows = remove_mains(rows, stack.before_ms, recording.fs)

    qrs = slice(*(margin + round((stack.before_ms + ms) * step) for ms in (-QRS_REACH_MS, QRS_REACH_MS)))
    return AverageBeat(
        mv=rows[: len(channels)] - stack.wander @ _linear_interpolation(stack.fs, stack.centre, stack.mv.shape[2], stack.before_ms, length),
        leads=quality.leads,
        centre=stack.before_ms,
        noise_mv=stack.noise_mv * np.sqrt(weights @ weights),
        residual=rows[len(channels) :],
        beats=len(weights),
        limb_mismatch=_limb_mismatch(total[:, qrs] * gains, difference[:, qrs] * gains, recording.leads, quality),
    )


@lru_cache(maxsize=64)
def _linear_interpolation(fs: float, centre: int, samples: int, before_ms: int, length: int) -> Float32s:
    positions = centre + (np.arange(length) - before_ms) * fs / GRID_HZ
    return np.maximum(0, 1 - abs(positions - np.arange(samples)[:, None])).astype(np.float32)


def _limb_mismatch(qrs: Float32s, noise: Float32s, recorded: tuple[str, ...], quality: Quality) -> float:
    """Recorders derive four limb leads from two, so any mismatch beyond noise lies in the file's gains or names."""
    sound = tuple(lead for lead in LIMB_LEADS if lead in recorded and lead not in quality.faults)
    if len(sound) < 3:
        return 0.0
    rows = [recorded.index(lead) for lead in sound]
    signal = qrs[rows] - qrs[rows].sum(axis=1, keepdims=True) / qrs.shape[1]
    derived = lead_mixture(sound[:2])[[LIMB_LEADS.index(lead) for lead in sound[2:]]]
    errors, by_noise = (np.square(part[2:] - derived @ part[:2]).sum(axis=1) for part in (signal, noise[rows]))
    return float(np.sqrt(max((errors - 4 * by_noise).max(), 0) * len(rows) / (np.square(signal).sum() + 1e-20)))
