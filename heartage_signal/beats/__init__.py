"""Stage 3: the beats of a recording, each with a precise time and a class."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from heartage_signal.beats.alignment import fine_lags
from heartage_signal.beats.detection import detect_qrs
from heartage_signal.beats.shape import ShapeMatch, match_dominant_shape
from heartage_signal.beats.timing import middle, normal_to_normal, premature, usual_intervals
from heartage_signal.coarse import CoarseSignal
from heartage_signal.compiled import Flags, Floats
from heartage_signal.errors import UnmeasurableError
from heartage_signal.quality import Quality
from heartage_signal.recording import Recording

NORMAL, PREMATURE, VENTRICULAR, UNREADABLE = range(4)
CLASS_NAMES = ("normal", "premature", "ventricular", "unreadable")

EDGE_S = 0.06  # a QRS nearer to the recording's edge is cut off
MAX_RR_RATIO = 4.0  # times the median: in a longer interval the beats were more likely lost than absent
# Only high-frequency QRS and QT variability gain from timing on the raw samples, and they need this much.
FINE_TIMING_HZ, FINE_TIMING_BEATS = 400, 50

# Distance is 1 - correlation with the dominant shape.
ODD_DISTANCE = (0.15, 0.4)  # beyond it a beat has another shape; the more the dominant beats scatter, the further
ODD_SCATTERS = 4
ODD_SIZE_RATIO = 1.8  # breathing changes a beat's size by much less
FOREIGN_DISTANCE = 0.5
BLUNT_SHARPNESS = 0.85
NOISY_PROMINENCE = 4.0


@dataclass(frozen=True)
class Clarity:
    """What tells heartbeats from the peaks of noise. Each holds for the best third, so that bigeminy is clear too."""

    prominence: float  # over the background
    distance: float  # from the dominant shape
    size_scatter: float  # absolute log of the size relative to the dominant shape's


@dataclass(frozen=True, eq=False)
class Beats:
    """One row per beat. `normal` and `premature` beats have the dominant shape, whatever that is."""

    positions: Floats  # in coarse samples
    times_s: Floats
    classes: NDArray[np.uint8]
    rr_ms: Floats  # the interval that ends at the beat; NaN for the first beat and after a gap
    nn: Flags  # that interval lies between two normal beats
    typical_rr_ms: float
    clarity: Clarity

    def without_schedule(self) -> Self:
        """The same beats in a rhythm that sets no time for them, so that none is premature."""
        return replace(self, classes=np.where(self.classes == PREMATURE, NORMAL, self.classes).astype(np.uint8))


def find_beats(recording: Recording, quality: Quality, coarse: CoarseSignal) -> Beats:
    """Detect, align and classify the beats."""
    detections = detect_qrs(coarse)
    if len(detections.positions) < 2:
        raise UnmeasurableError("no heartbeats were found")
    blocks = (detections.positions * (coarse.factor / quality.block_samples)).astype(int)
    last = len(quality.spoiled) - 1
    usable = ~(
        quality.spoiled[np.maximum(blocks - 1, 0)]
        | quality.spoiled[blocks]
        | quality.spoiled[np.minimum(blocks + 1, last)]
    )
    edge = coarse.samples(EDGE_S)
    usable &= (detections.positions > edge) & (detections.positions < coarse.mv.shape[1] - edge)
    gaps_so_far = np.cumsum(quality.blank.all(axis=0))[blocks]

    def intervals_ms(positions: Floats) -> Floats:
        rr = np.full(len(positions), np.nan)
        np.multiply(positions[1:] - positions[:-1], 1000 / coarse.fs, rr[1:], where=gaps_so_far[1:] == gaps_so_far[:-1])
        rr[rr > MAX_RR_RATIO * middle(rr)] = np.nan
        return rr

    rough = intervals_ms(detections.positions)
    usual = usual_intervals(rough)
    early = premature(rough, usual)
    match = match_dominant_shape(coarse, detections, usable, early)
    classes = _classify(match, detections.prominence, early, usable)
    positions, dominant = match.positions.copy(), classes <= PREMATURE
    if recording.fs >= FINE_TIMING_HZ and np.count_nonzero(dominant) >= FINE_TIMING_BEATS:
        lags = fine_lags(recording, quality.channels, coarse.raw_position(positions[dominant]))
        positions[dominant] += lags / coarse.factor
    rr = intervals_ms(positions)
    nn = normal_to_normal(rr, usual, classes == NORMAL)
    if np.isnan(typical := middle(usual)):
        raise UnmeasurableError("no two beats follow each other without a gap")
    times_s = coarse.raw_position(positions) / recording.fs
    return Beats(positions, times_s, classes, rr, nn, typical, _clarity(match, detections.prominence))


def _clarity(match: ShapeMatch, prominence: Floats) -> Clarity:
    ranked = np.sort([-prominence, 1 - match.correlation, abs(np.log(match.size))], axis=1)
    lowness, distance, size_scatter = ranked[:, max(len(prominence) // 3, 1)].tolist()
    return Clarity(-lowness, distance, size_scatter)


def _classify(match: ShapeMatch, prominence: Floats, early: Flags, usable: Flags) -> NDArray[np.uint8]:
    """A beat of another shape is ventricular if it is early, blunt or wholly unlike; amid noise, two of those."""
    distance = 1 - match.correlation
    scatter = middle(distance[distance < ODD_DISTANCE[1]])
    limit = min(max(ODD_DISTANCE[0], ODD_SCATTERS * scatter), ODD_DISTANCE[1])
    odd = (distance > limit) | (match.size > ODD_SIZE_RATIO) | (match.size < 1 / ODD_SIZE_RATIO)
    classes = early.astype(np.uint8)
    if odd.any():
        signs = (distance > FOREIGN_DISTANCE).astype(int) + early + (match.sharpness < BLUNT_SHARPNESS)
        classes[odd] = np.where(signs > (prominence < NOISY_PROMINENCE), VENTRICULAR, UNREADABLE)[odd]
    classes[~usable] = UNREADABLE
    return classes
