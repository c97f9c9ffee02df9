"""How far one wave moves from beat to beat, by matching the mean wave to each beat.

Marking every beat on its own would add several times more jitter than QT has variability.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from heartage_signal.beats.timing import middle
from heartage_signal.compiled import Float32s, Floats
from heartage_signal.interpolation import cut_windows
from heartage_signal.stacking import BeatStack

MIN_SAMPLES = 10
STEPS = 3  # of Gauss-Newton
MAX_SHIFT_MS = 40.0
MISFIT_POWER = 5.0  # times the median beat's: beyond it, noise has spoiled the match
# Noise is read in ripples just faster than the wave, and extrapolated down to it by the slope of its spectrum.
NOISE_PROBES = 4
COLOUR_EXPONENT, COLOUR_LIMITS = 0.6, (1.0, 2.5)  # matches the recorded wander, motion and muscle noise
ST_MS, T_MS, AFTER_T_MS = 70, 200, 25  # the T window: past the ST segment, at most this long, and just past its end
QUIET_UNTIL_MS = 50  # before the QRS centre
_TINY = 1e-20


@dataclass(frozen=True, eq=False)
class WaveShifts:
    ms: Floats  # for each stacked beat, later than in the mean beat; NaN where the match failed
    noise_ms: float  # the standard deviation that noise alone gives these, as best estimated
    white_noise_ms: float  # the part of it that is certain, as it needs no extrapolation


def t_wave_shifts(stack: BeatStack, mixture: Float32s, qrs_off: float, t_off: float) -> WaveShifts:
    return wave_shifts(stack, mixture, max(qrs_off + ST_MS, t_off - T_MS), t_off + AFTER_T_MS)


def wave_shifts(stack: BeatStack, mixture: Float32s, start_ms: float, stop_ms: float) -> WaveShifts:
    """Fit each beat, in the lead that `mixture` forms, as the mean wave moved and scaled, on a sloping baseline.

    The window is in milliseconds from the start of the averaged beat.
    """
    first, last = (round(stack.sample_at(ms)) for ms in (start_ms, stop_ms))
    last = min(last, stack.mv.shape[2] - 1)
    first = min(first, last - MIN_SAMPLES + 1)
    length, ms_per_sample = last - first + 1, 1000 / stack.fs
    beats, template = mixture @ stack.mv, (mixture @ stack.template)[None]

    shape, soon, late = cut_windows(template, first + np.array([0, 0.25, -0.25]), length)[:, 0].astype(float)
    design = _baseline_and_ripples(length).copy()
    design[:, 2], design[:, 3] = shape, 2 * (late - soon)
    basis, scales = np.linalg.qr(design)
    # Column 3 is what only a shift can explain. The ripples after it are what nothing in the model can.
    per_sample = basis[:, 3] / (scales[3, 3] + _TINY)

    shifts, limit = np.zeros(len(beats)), MAX_SHIFT_MS / ms_per_sample
    starts = first + beats.shape[1] * np.arange(len(beats))
    for _ in range(STEPS):
        windows = cut_windows(beats.reshape(1, -1), starts + shifts, length)[:, 0]
        shifts = np.minimum(np.maximum(shifts + windows @ per_sample, -limit), limit)

    parts = windows @ basis
    misfit = np.square(windows - parts[:, :4] @ basis[:, :4].T).sum(axis=1)
    good = (misfit <= MISFIT_POWER * middle(misfit) + (0.01 * scales[2, 2]) ** 2) & (abs(shifts) < limit)
    powers = np.square(parts[good, 4:]).sum(axis=0) / max(np.count_nonzero(good), 1) + _TINY
    white = powers[1:].mean()
    coloured = powers[0] * min(max((powers[0] / white) ** COLOUR_EXPONENT, COLOUR_LIMITS[0]), COLOUR_LIMITS[1])
    noise = max(coloured, white, _power_before_qrs(stack, beats[good], basis[:, 3]))
    noise_ms, white_ms = (np.sqrt([noise, white]) * ms_per_sample / abs(scales[3, 3] + _TINY)).tolist()
    return WaveShifts(np.where(good, shifts * ms_per_sample, np.nan), noise_ms, white_ms)


def _power_before_qrs(stack: BeatStack, beats: Float32s, probe: Floats) -> float:
    """The variance that the shift's own probe finds where the wave is not, in the quietest such window.

    Electrode motion is as slow as the wave itself, so faster ripples show too little of it.
    """
    stop = max(stack.centre - round(QUIET_UNTIL_MS * stack.fs / 1000), len(probe))
    starts = np.arange(stop - len(probe) + 1)
    probes = np.zeros((stop, len(starts)))
    probes[starts + np.arange(len(probe))[:, None], starts] = probe[:, None]
    return float((beats[:, :stop] @ probes).var(axis=0).min()) if len(beats) else 0.0


@cache
def _baseline_and_ripples(length: int) -> Floats:
    """Columns: a level, a slope, two left for the wave and its derivative, and the noise probes."""
    ramp = np.linspace(0, 1, length)
    ripples = np.cos(np.pi * np.outer(ramp, np.arange(2, 2 + NOISE_PROBES)))
    return np.column_stack([np.ones(length), ramp, np.zeros((length, 2)), ripples])
