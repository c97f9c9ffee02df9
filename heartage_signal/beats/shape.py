"""Finding the dominant QRS shape, and timing every beat against it to a fraction of a sample."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from heartage_signal.beats.detection import Detections
from heartage_signal.beats.timing import middle
from heartage_signal.coarse import CoarseSignal
from heartage_signal.compiled import Flags, Float32s, Floats, Integers, kernel
from heartage_signal.interpolation import cut_windows

QRS_REACH_S = 0.09
SEARCH_S = 0.05  # how far a detection may lie from the best match
SEEDS = 24  # beats tried as the dominant shape
FAMILY_CORRELATION = 0.85
EARLY_VOTE = 0.25  # in bigeminy both shapes are as common, and the one that comes early is the ectopic one
REFINEMENTS, MAX_STEP = 2, 0.6  # the step is in samples
_DERIVATIVE_STEPS = np.array([-0.25, 0.25])
_TINY = 1e-20


@dataclass(frozen=True, eq=False)
class ShapeMatch:
    positions: Floats  # in coarse samples, aligned to the dominant shape where the beat resembles it
    correlation: Floats
    size: Floats  # relative to the dominant shape
    sharpness: Floats  # likewise; ventricular beats are blunter


def match_dominant_shape(coarse: CoarseSignal, detections: Detections, usable: Flags, early: Flags) -> ShapeMatch:
    """Compare the slopes of each QRS, in all leads at once, with those of the dominant one."""
    reach, search = coarse.samples(QRS_REACH_S), coarse.samples(SEARCH_S)
    width, slopes = 2 * reach + 1, coarse.mv[:, 1:] - coarse.mv[:, :-1]
    slopes *= detections.lead_weights[:, None]
    wide = cut_windows(slopes, detections.positions - reach - search, width + 2 * search)
    votes = usable * np.where(early, EARLY_VOTE, 1.0) + _TINY
    template, sharpness = _dominant_template(np.ascontiguousarray(wide[:, :, search:-search]), votes)
    positions = detections.positions + _best_lags(wide, template, search)

    correlation, size = np.empty((2, len(positions)))
    for _ in range(REFINEMENTS):
        flat = cut_windows(slopes, positions - reach, width).reshape(len(positions), -1)
        _compare(flat, template.reshape(-1), correlation, size)
        family = votes * (correlation >= min(FAMILY_CORRELATION, middle(correlation)))
        template = ((family / size).astype(np.float32) @ flat).reshape(-1, width)
        late, soon = cut_windows(template, _DERIVATIVE_STEPS, width).reshape(2, -1)
        _add_small_lags(flat, template.reshape(-1), late - soon, positions)
    size *= family @ (1 / size) / family.sum()
    return ShapeMatch(
        np.where(correlation > FAMILY_CORRELATION / 2, positions, detections.positions), correlation, size, sharpness
    )


def _dominant_template(qrs: Float32s, votes: Floats) -> tuple[Float32s, Floats]:
    """The mean of the largest family of similar beats, and each beat's sharpness relative to that family's."""
    flat = qrs.reshape(len(qrs), -1)
    unit = flat / (np.sqrt(np.einsum("bi,bi->b", flat, flat)) + np.float32(_TINY))[:, None]
    bends = unit[:, 1:] - unit[:, :-1]
    sharpness = np.sqrt(np.einsum("bi,bi->b", bends, bends)).astype(float) + _TINY
    seeds = _spread_indices(len(qrs))
    families = (unit[seeds] @ unit.T >= FAMILY_CORRELATION) * votes
    family = families[(families.sum(axis=1) * sharpness[seeds]).argmax()] + _TINY**2
    template = (family / family.sum()).astype(np.float32) @ unit
    return template.reshape(qrs.shape[1:]), sharpness * family.sum() / (family @ sharpness)


@lru_cache(maxsize=256)
def _spread_indices(count: int) -> Integers:
    """Golden-ratio steps, which no repeating pattern of beats can hide from."""
    return np.arange(count) if count <= SEEDS else (np.arange(SEEDS) * 0.618034 % 1 * count).astype(np.int64)


def _best_lags(wide: Float32s, template: Float32s, search: int) -> Integers:
    shifted = np.zeros((2 * search + 1, *wide.shape[1:]), np.float32)
    for lag, row in enumerate(shifted):
        row[:, lag : lag + template.shape[1]] = template
    return (wide.reshape(len(wide), -1) @ shifted.reshape(len(shifted), -1).T).argmax(axis=1) - search


@kernel
def _dot(a: Float32s, b: Float32s) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return float(total)


@kernel
def _compare(beats: Float32s, template: Float32s, correlation: Floats, size: Floats) -> None:
    template_size = np.sqrt(_dot(template, template)) + _TINY
    for beat in range(len(beats)):
        size[beat] = np.sqrt(_dot(beats[beat], beats[beat])) + _TINY
        correlation[beat] = _dot(beats[beat], template) / (size[beat] * template_size)


@kernel
def _add_small_lags(beats: Float32s, shape: Float32s, half_derivative: Float32s, positions: Floats) -> None:
    """One Gauss-Newton step: each beat as the template, scaled and moved along its own derivative."""
    power, shared = _dot(shape, shape) + _TINY, _dot(shape, half_derivative)
    own_power = _dot(half_derivative, half_derivative) - shared**2 / power
    for beat in range(len(beats)):
        scale = _dot(beats[beat], shape) / power
        lag = (_dot(beats[beat], half_derivative) - scale * shared) / (2 * max(scale * own_power, _TINY))
        positions[beat] += min(max(lag, -MAX_STEP), MAX_STEP)
