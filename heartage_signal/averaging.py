"""Stage 5: the averaged beat at the recording's full bandwidth, on a 1 ms grid."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from heartage_signal.beats import Beats
from heartage_signal.coarse import CoarseSignal
from heartage_signal.compiled import Float32s, Floats, kernel
from heartage_signal.interpolation import resample, resampling_margin, sum_windows
from heartage_signal.leads import LIMB_FROM_I_II, LIMB_LEADS, STANDARD_LEADS
from heartage_signal.mains import remove_mains
from heartage_signal.quality import Quality
from heartage_signal.recording import Recording
from heartage_signal.stacking import BeatStack

GRID_HZ = 1000
QRS_REACH_MS = 60
NOISE_ALLOWANCE = 4  # times the power of the residual, which is only one draw of the noise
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

    # The weights of the two halves differ, so their difference is scaled to have the noise of the whole sum.
    ratio, gains = math.sqrt(1 / weights[::2].sum() - 1), recording.mv_per_count
    recorded = np.empty((2, len(gains), sums.shape[1]), np.float32)
    _mean_and_residual(sums, ratio, gains, recording.zero_count, recorded)
    leads = len(quality.channels)
    rows = recorded[:, quality.channels].reshape(2 * leads, -1)
    rows = rows[:, :length] if step == 1 else resample(rows, step, float(margin), length)
    rows = remove_mains(rows, stack.before_ms, recording.fs)

    qrs = slice(*(margin + round((stack.before_ms + ms) * step) for ms in (-QRS_REACH_MS, QRS_REACH_MS)))
    return AverageBeat(
        mv=rows[:leads]
        - stack.wander @ _linear_interpolation(stack.fs, stack.centre, stack.mv.shape[2], stack.before_ms, length),
        leads=quality.leads,
        centre=stack.before_ms,
        noise_mv=stack.noise_mv * np.sqrt(weights @ weights),
        residual=rows[leads:],
        beats=len(weights),
        limb_mismatch=_limb_mismatch(recorded[:, :, qrs], recording.leads, quality),
    )


@lru_cache(maxsize=64)
def _linear_interpolation(fs: float, centre: int, samples: int, before_ms: int, length: int) -> Float32s:
    positions = centre + (np.arange(length) - before_ms) * fs / GRID_HZ
    return np.maximum(0, 1 - abs(positions - np.arange(samples)[:, None])).astype(np.float32)


def _limb_mismatch(qrs: Float32s, recorded: tuple[str, ...], quality: Quality) -> float:
    """Recorders derive four limb leads from two, so any mismatch beyond noise lies in the file's gains or names."""
    rows, relations = _limb_relations(recorded, tuple(quality.faults))
    if len(rows) < 3:
        return 0.0
    limbs = qrs[:, rows]
    limbs -= limbs.sum(axis=2, keepdims=True) / limbs.shape[2]
    errors, by_noise = np.square(relations @ limbs).sum(axis=2)
    excess = max(float((errors - NOISE_ALLOWANCE * by_noise).max()), 0)
    return math.sqrt(excess * len(rows) / (float(np.square(limbs[0]).sum()) + 1e-20))


@lru_cache(maxsize=256)
def _limb_relations(recorded: tuple[str, ...], faulty: tuple[str, ...]) -> tuple[list[int], Float32s]:
    """The channels of the sound limb leads, and the combinations of them that should be zero."""
    sound = tuple(lead for lead in LIMB_LEADS if lead in recorded and lead not in faulty)
    derived = lead_mixture(sound[:2])[[LIMB_LEADS.index(lead) for lead in sound[2:]]]
    return [recorded.index(lead) for lead in sound], np.hstack([derived, -np.eye(len(derived), dtype=np.float32)])


@kernel
def _mean_and_residual(sums: Float32s, ratio: float, gains: Floats, zeros: Floats, result: Float32s) -> None:
    for lead in range(len(gains)):
        gain, zero, even, odd = (
            np.float32(gains[lead]),
            np.float32(zeros[lead]),
            np.float32(ratio),
            np.float32(1 / ratio),
        )
        for i in range(sums.shape[1]):
            result[0, lead, i] = (sums[0, i, lead] + sums[1, i, lead] - zero) * gain
            result[1, lead, i] = (even * sums[0, i, lead] - odd * sums[1, i, lead]) * gain
