"""Finding QRS complexes across leads, whatever their sign.

Each lead's slope energy is scaled to its own typical beat and weighted by its signal-to-noise ratio
of the moment. The peaks of the sum are candidates. Instead of a threshold with search-back, one dynamic
programme picks the series of candidates that best balances height against a plausible rhythm,
with bounded work per candidate.
"""

from dataclasses import dataclass

import numpy as np

from heartage_signal.coarse import CoarseSignal
from heartage_signal.compiled import Float32s, Floats, Integers, kernel
from heartage_signal.interpolation import smooth

CELL_S = 0.08  # energy is summarised in cells about as long as a QRS complex
SPAN_CELLS = 20  # 1.6 s: holds a beat at nearly any rate
FLOOR_RANK = 0.4  # a cell this far up the order lies between beats, even at 180 a minute
RHYTHM_BEATS = 6  # each way, for the usual interval
LEVEL_SPANS = 4  # each way, for the typical beat's energy
USUAL_SPANS = 64  # at most, spread over the recording, for a lead's usual levels
CURVATURE_LAG_S = 0.03  # with the slope, gives a pass band of about 8-20 Hz
SLOPE_SHARE = 0.2  # more would favour T waves, less would miss wide complexes
MAX_LEAD_SNR = 150.0  # in energy; cleaner leads than this count alike
MIN_LEVEL_SHARE = 0.1  # of a lead's usual beat energy, so that the noise in a pause is not scaled up to beats

# Heights are amplitudes, with 1 for a typical beat.
MIN_HEIGHT = 0.1  # not even a candidate below this
EVEN_HEIGHT = 0.3  # as likely a beat as not, on a clean signal
NOISE_MARGIN = 2.2  # on a noisy one, times the background
MAX_THRESHOLD = 0.7
SURE_HEIGHT = 0.5  # sets the usual interval
REFRACTORY_S = 0.2
T_WAVE_SHARE, T_WAVE_S = 0.5, (0.33, 0.5)  # a peak this soon after a beat, within these limits, may be its T wave
PAUSE_SHARE = 1.5  # an interval longer than this many usual ones may hide a beat
EARLY_COST, PAUSE_COST = 1.6, 0.55  # at most; in the unit of the evidence, which is the log of height over threshold
LOOK_BACK = 24  # candidates


@dataclass(frozen=True, eq=False)
class Detections:
    positions: Floats  # in coarse samples
    prominence: Floats  # each peak's amplitude over the background around it
    lead_weights: Float32s  # make the leads' noise comparable


def detect_qrs(coarse: CoarseSignal) -> Detections:
    """The QRS complexes of a recording."""
    leads, length = coarse.mv.shape
    cell = coarse.samples(CELL_S)
    spans = max(length // (cell * SPAN_CELLS), 1)
    energy = np.zeros((leads, length), np.float32)
    _slope_energy(coarse.mv, coarse.samples(CURVATURE_LAG_S), energy)
    peaks, floors = np.empty((2, leads, spans))
    _span_levels(energy, cell, peaks, floors, np.empty(2 * SPAN_CELLS + 1))
    combined, background = np.zeros((1, length), np.float32), np.empty(spans)
    lead_weights = np.empty(leads, np.float32)
    _combine_leads(energy, cell * SPAN_CELLS, peaks, floors, combined[0], background, lead_weights)
    envelope = smooth(combined, np.full(cell | 1, 1 / (cell | 1), np.float32))[0]

    positions, heights, noise = np.empty((3, length // 2))
    count = _find_candidates(envelope, cell, cell * SPAN_CELLS, background, positions, heights, noise)
    chosen = _choose_beats(positions[:count] / coarse.fs, heights[:count], noise[:count])
    return Detections(positions[chosen], heights[chosen] / noise[chosen], lead_weights)


@kernel
def _ranked(values: Floats, share: float) -> float:
    """The value at this share of the ascending order. On short series counting beats sorting: no branches."""
    rank = int(share * (len(values) - 1) + 0.5)
    found = np.inf
    for value in values:
        not_above = 0
        for i in range(len(values)):
            not_above += values[i] <= value
        found = min(found, value if not_above > rank else np.inf)
    return found


@kernel
def _median_around(values: Floats, centre: int, reach: int) -> float:
    start = max(min(centre - reach, len(values) - 2 * reach - 1), 0)
    return _ranked(values[start : start + 2 * reach + 1], 0.5)


@kernel
def _slope_energy(mv: Float32s, lag: int, energy: Float32s) -> None:
    for lead in range(len(mv)):
        row, target = mv[lead], energy[lead, lag:-lag]
        before, middle, after = row[lag - 1 :], row[lag:], row[lag + 1 :]
        far_after = row[2 * lag :]
        for i in range(len(target)):
            slope, curvature = after[i] - before[i], middle[i] - np.float32(0.5) * (row[i] + far_after[i])
            target[i] = np.float32(SLOPE_SHARE) * slope * slope + curvature * curvature


@kernel
def _span_levels(energy: Float32s, cell: int, peaks: Floats, floors: Floats, cells: Floats) -> None:
    """Per lead and span, the energy of the strongest cell and of a typical cell between beats."""
    spans = peaks.shape[1]
    for lead in range(len(energy)):
        for span in range(spans):
            values = energy[lead, span * cell * SPAN_CELLS :]
            count = SPAN_CELLS if span < spans - 1 else len(values) // cell
            peak = 0.0
            for c in range(count):
                cells[c] = values[np.uint64(c * cell)]
            for i in range(1, cell):
                for c in range(count):
                    cells[c] += values[np.uint64(c * cell + i)]
            for c in range(count):
                peak = max(peak, cells[c])
            peaks[lead, span], floors[lead, span] = peak / cell, _ranked(cells[:count], FLOOR_RANK) / cell


@kernel
def _combine_leads(
    energy: Float32s, span_samples: int, peaks: Floats, floors: Floats, combined: Float32s, background: Floats,
    lead_weights: Float32s
) -> None:  # fmt: skip
    """Sum the leads so that a typical beat has energy 1."""
    leads, spans = peaks.shape
    usual_peaks, gains, stride = np.empty(leads), np.empty(leads), spans // USUAL_SPANS + 1
    strongest = 1e-30
    for lead in range(leads):
        usual_peaks[lead] = _ranked(peaks[lead, ::stride].copy(), 0.5)
        strongest = max(strongest, usual_peaks[lead])
    for lead in range(leads):
        floor = _ranked(floors[lead, ::stride].copy(), 0.5)
        lead_weights[lead] = (floor + usual_peaks[lead] / MAX_LEAD_SNR + strongest / (10 * MAX_LEAD_SNR)) ** -0.5
    for span in range(spans):
        total, noise = 1e-30, 0.0
        for lead in range(leads):
            level = max(_median_around(peaks[lead], span, LEVEL_SPANS), MIN_LEVEL_SHARE * usual_peaks[lead], 1e-30)
            ratio = level / (floors[lead, span] + level / MAX_LEAD_SNR)
            weight = ratio**2 * min(1.0, MAX_LEAD_SNR * peaks[lead, span] / level)  # a silent lead has no say
            gains[lead], total, noise = weight / level, total + weight, noise + weight * floors[lead, span] / level
        background[span] = noise / total
        target = combined[span * span_samples : (span + 1) * span_samples if span < spans - 1 else len(combined)]
        for lead in range(leads):
            source, gain = energy[lead, span * span_samples :], np.float32(gains[lead] / total)
            for i in range(len(target)):
                target[i] += gain * source[i]


@kernel
def _find_candidates(
    envelope: Float32s, reach: int, span_samples: int, background: Floats, positions: Floats, heights: Floats,
    noise: Floats,
) -> int:  # fmt: skip
    """Local maxima, each placed at the centre of the energy around it."""
    count = 0
    for i in range(1, len(envelope) - 1):
        peak = envelope[i]
        if peak < MIN_HEIGHT**2 or peak <= envelope[i - 1] or peak < envelope[i + 1]:
            continue
        highest, mass, moment = True, 0.0, 0.0
        for j in range(max(i - reach, 0), min(i + reach + 1, len(envelope))):
            highest &= envelope[j] <= peak
            excess = max(envelope[j] - 0.25 * peak, 0.0)
            mass, moment = mass + excess, moment + excess * j
        if highest:
            positions[count], heights[count] = moment / mass, np.sqrt(peak)
            noise[count] = np.sqrt(background[min(i // span_samples, len(background) - 1)]) + 1e-3
            count += 1
    return count


@kernel
def _choose_beats(seconds: Floats, heights: Floats, noise: Floats) -> Integers:
    count = len(seconds)
    # The usual interval around each candidate, from the unmistakable beats.
    intervals, place = np.empty(count + 1), np.empty(count, np.int64)
    known, last = 0, -1.0
    for i in range(count):
        if heights[i] > SURE_HEIGHT and (last < 0 or seconds[i] - last > REFRACTORY_S):
            if last >= 0:
                intervals[known] = seconds[i] - last
                known += 1
            last = seconds[i]
        place[i] = known

    scores, previous = np.empty(count), np.empty(count, np.int64)
    usual, best_end = 1.0, -1
    for i in range(count):
        if known and (i == 0 or place[i] != place[i - 1]):
            usual = _median_around(intervals[:known], place[i], RHYTHM_BEATS)
        t_wave_s = min(max(T_WAVE_SHARE * usual, T_WAVE_S[0]), T_WAVE_S[1], 0.8 * usual)
        best, source = -PAUSE_COST * (seconds[i] > PAUSE_SHARE * usual), -1
        if best_end >= 0 and seconds[i] - seconds[best_end] > PAUSE_SHARE * usual:
            best, source = scores[best_end] - PAUSE_COST, best_end
        for j in range(max(i - LOOK_BACK, 0), i):
            interval = seconds[i] - seconds[j]
            cost = EARLY_COST * max(1 - interval / t_wave_s, 0.0)
            cost += PAUSE_COST * min(max(interval / usual - PAUSE_SHARE, 0.0), 1.0)
            if interval >= REFRACTORY_S and scores[j] - cost > best:
                best, source = scores[j] - cost, j
        threshold = min(np.hypot(EVEN_HEIGHT, NOISE_MARGIN * noise[i]), MAX_THRESHOLD)
        # Beyond a typical beat's height, size only breaks ties: artefacts are large too.
        evidence = np.log(min(heights[i], 1.0) / threshold) + 1e-3 * np.log(heights[i])
        scores[i], previous[i] = best + evidence, source
        if best_end < 0 or scores[i] > scores[best_end]:
            best_end = i

    chosen, beats = np.empty(count, np.int64), 0
    while best_end >= 0:
        beats += 1
        chosen[count - beats], best_end = best_end, previous[best_end]
    return chosen[count - beats :]
