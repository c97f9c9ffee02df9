"""Stage 4: the dominant beats side by side on the coarse signal, free of wander and weighted by their noise."""

from dataclasses import dataclass

import numpy as np

from heartage_signal.beats import NORMAL, PREMATURE, Beats
from heartage_signal.coarse import CoarseSignal
from heartage_signal.compiled import Float32s, Floats, Integers, kernel
from heartage_signal.errors import UnmeasurableError
from heartage_signal.interpolation import TAPS, cut_windows, resampling_margin
from heartage_signal.quality import Quality

MIN_BEATS = 2
# The window around the QRS centre follows the cycle length, in steps that let filter designs be reused.
BEFORE_SHARE, BEFORE_MS = 0.6, (320, 480)
AFTER_SHARE, AFTER_MS = 0.85, (400, 800)
WINDOW_STEP_MS = 80
KNOT_SEARCH_S = (0.15, 0.04)  # before the QRS centre: where the PR segment lies
KNOT_COST_PER_S = 0.6  # of the QRS's top speed: 50 ms earlier must be 3% quieter
MAX_KNOT_GAP_CYCLES = 3.5  # further apart, two knots say nothing about the wander between them
# Noise is judged on the P and T waves: the QRS moves with breathing, and further out lie the neighbouring beats.
NOISE_BEFORE_S, NOISE_QRS_S, NOISE_AFTER_SHARE = 0.24, 0.08, 0.55
NOISE_FLOOR_MV = 0.004  # differences between beats that are quieter than this do not matter
FULL_WEIGHT_POWER, MAX_POWER = 1.5, 12.0  # times the median beat's noise power


@dataclass(frozen=True, eq=False)
class BeatStack:
    rows: Integers  # the beats' numbers in `Beats`
    mv: Float32s  # (beat, lead in use, coarse sample), wander removed
    weights: Floats  # sum to 1; a noisy beat has little or none
    template: Float32s  # (lead, coarse sample), the weighted mean
    wander: Float32s  # likewise, of what was removed
    noise_mv: Floats  # per lead, a typical beat's RMS difference from the template
    fs: float
    centre: int  # the sample of the QRS centre
    before_ms: int
    after_ms: int

    def sample_at(self, ms: float) -> float:
        """The position in a stacked beat of a millisecond of the averaged beat."""
        return self.centre + (ms - self.before_ms) * self.fs / 1000


def stack_beats(coarse: CoarseSignal, beats: Beats, quality: Quality) -> BeatStack:
    """Cut out the dominant beats, and subtract a cubic through their PR segments."""
    before_ms = _window_ms(BEFORE_SHARE * beats.typical_rr_ms, BEFORE_MS)
    after_ms = _window_ms(AFTER_SHARE * beats.typical_rr_ms, AFTER_MS)
    centre, after = coarse.samples(before_ms / 1000) + 1, coarse.samples(after_ms / 1000) + 1
    dominant = np.flatnonzero(beats.classes <= PREMATURE)
    chosen = _choose_beats(coarse, beats, quality, dominant, centre, after)

    positions = beats.positions[dominant]
    windows = cut_windows(coarse.mv, positions - centre, centre + after + 1)
    knot = _pr_segment(windows, centre, coarse.fs)
    mv = np.empty((len(chosen), *windows.shape[1:]), np.float32)
    _remove_wander(windows, chosen, positions, knot, MAX_KNOT_GAP_CYCLES * beats.typical_rr_ms / 1000 * coarse.fs, mv)

    judged = np.zeros(mv.shape[2], np.float32)
    qrs = coarse.samples(NOISE_QRS_S)
    judged[centre - coarse.samples(NOISE_BEFORE_S) : centre - qrs] = 1
    judged[centre + qrs : centre + coarse.samples(NOISE_AFTER_SHARE * beats.typical_rr_ms / 1000)] = 1
    weights, template, noise_mv = _weigh_beats(mv, judged / judged.sum())
    shares = np.zeros(len(windows))
    shares[chosen] = weights
    wander = _weighted_mean(windows, shares) - template
    return BeatStack(dominant[chosen], mv, weights, template, wander, noise_mv, coarse.fs, centre, before_ms, after_ms)


def _window_ms(wanted_ms: float, limits: tuple[int, int]) -> int:
    return min(max(WINDOW_STEP_MS * round(wanted_ms / WINDOW_STEP_MS), limits[0]), limits[1])


def _choose_beats(
    coarse: CoarseSignal, beats: Beats, quality: Quality, dominant: Integers, before: int, after: int
) -> Integers:
    """Those with a whole, undamaged window; and of these the ones that no early beat crowds, if enough are left."""
    positions = beats.positions[dominant]
    margin = (
        TAPS + resampling_margin(coarse.fs * coarse.factor / 1000) + 2
    ) / coarse.factor + 1  # what averaging reads
    whole = (positions > before + margin) & (positions < coarse.mv.shape[1] - after - margin)
    if quality.spoiled.any():
        spoiled_so_far = np.concatenate([[0], np.cumsum(quality.spoiled)])
        first, last = (
            np.clip((edge * coarse.factor / quality.block_samples).astype(int), 0, len(quality.spoiled) - 1)
            for edge in (positions - before - margin, positions + after + margin)
        )
        whole &= spoiled_so_far[last + 1] == spoiled_so_far[first]
    calm = beats.classes == NORMAL
    on_time = whole & calm[dominant]
    calm[:-1] &= calm[1:]
    for chosen, share in ((whole & calm[dominant], 0.5), (on_time, 0.3), (whole, 0)):
        if np.count_nonzero(chosen) >= max(MIN_BEATS, share * np.count_nonzero(whole)):
            return np.flatnonzero(chosen)
    raise UnmeasurableError(f"fewer than {MIN_BEATS} whole, undamaged beats share one shape")


def _pr_segment(windows: Float32s, centre: int, fs: float) -> int:
    """The quietest sample before the QRS. The P wave's peak is quiet too, so later samples are preferred."""
    start, stop = (centre - round(seconds * fs) for seconds in KNOT_SEARCH_S)
    mean = _weighted_mean(windows, np.ones(len(windows)))[:, start - 1 : 2 * centre - stop]
    speed = np.sqrt(np.square(mean[:, 2:] - mean[:, :-2]).sum(axis=0))
    cost = speed[: stop - start + 1] - speed.max() * KNOT_COST_PER_S / fs * np.arange(stop - start + 1)
    return start + int(cost.argmin())


def _weighted_mean(stack: Float32s, weights: Floats) -> Float32s:
    return (weights.astype(np.float32) @ stack.reshape(len(stack), -1)).reshape(stack.shape[1:])


def _weigh_beats(mv: Float32s, judged: Float32s) -> tuple[Floats, Float32s, Floats]:
    """Weights that fall with the square of a beat's excess noise power, the mean under them, and the noise."""
    weights, power = np.full(len(mv), 1 / len(mv)), np.empty(mv.shape[:2])
    for _ in range(2):
        _residual_power(mv, _weighted_mean(mv, weights), judged, power)
        usual = np.sort(power, axis=0)[(len(mv) - 1) // 2] + NOISE_FLOOR_MV**2
        excess = power @ (0.5 / (usual * len(usual)) + 0.5 / usual.sum())  # in each lead's own terms, and in mV
        excess /= max(np.partition(excess, MIN_BEATS - 1)[MIN_BEATS - 1], 1)
        weights = (FULL_WEIGHT_POWER / np.maximum(excess, FULL_WEIGHT_POWER)) ** 2 * (excess < MAX_POWER)
        weights /= weights.sum()
    return weights, _weighted_mean(mv, weights), np.sqrt(weights @ power / (1 - weights @ weights))


@kernel
def _residual_power(mv: Float32s, template: Float32s, judged: Float32s, power: Floats) -> None:
    for beat in range(len(mv)):
        for lead in range(len(template)):
            total = np.float32(0)
            for i in range(len(judged)):
                residual = mv[beat, lead, i] - template[lead, i]
                total += judged[i] * residual * residual
            power[beat, lead] = total


@kernel
def _knot_slope(positions: Floats, levels: Float32s, at: int, lead: int, max_gap: float) -> float:
    """The slope of the parabola through a knot and its neighbours; of the line, if only one is near."""
    left = positions[at] - positions[at - 1] if at > 0 else np.inf
    right = positions[at + 1] - positions[at] if at + 1 < len(positions) else np.inf
    rising = (levels[at, lead] - levels[at - 1, lead]) / left if left < max_gap else 0.0
    leaving = (levels[at + 1, lead] - levels[at, lead]) / right if right < max_gap else 0.0
    return (rising * right + leaving * left) / (left + right) if max(left, right) < max_gap else rising + leaving


@kernel
def _remove_wander(
    windows: Float32s, chosen: Integers, positions: Floats, knot: int, max_gap: float, mv: Float32s
) -> None:
    """Subtract a Hermite cubic on each side of every beat's own knot. Being local, it confines a bad knot's harm."""
    levels = windows[:, :, knot]
    for beat in range(len(mv)):
        at = chosen[beat]
        for lead in range(mv.shape[1]):
            level, slope = levels[at, lead], _knot_slope(positions, levels, at, lead, max_gap)
            for other in range(at - 1, at + 2, 2):
                span, square, cube = max_gap, 0.0, 0.0
                if 0 <= other < len(positions) and abs(positions[other] - positions[at]) < max_gap:
                    span = positions[other] - positions[at]
                    chord, end = (
                        (levels[other, lead] - level) / span,
                        _knot_slope(positions, levels, other, lead, max_gap),
                    )
                    square, cube = (3 * chord - 2 * slope - end) / span, (slope + end - 2 * chord) / span**2
                first, stop = (0, knot) if other < at else (knot, mv.shape[2])
                source, target = windows[at, lead, first:stop], mv[beat, lead, first:stop]
                a, b, c, reach = np.float32(slope), np.float32(square), np.float32(cube), np.float32(abs(span))
                for i in range(len(target)):
                    lag = min(max(np.float32(np.int32(i + first - knot)), -reach), reach)
                    target[i] = source[i] - level - lag * (a + lag * (b + lag * c))
