"""Finding the dominant QRS shape, and timing every beat against it to a fraction of a sample."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from heartage_signal.beats.detection import Detections
from heartage_signal.beats.timing import middle
from heartage_signal.coarse import CoarseSignal
from heartage_signal.compiled import Flags, Float32s, Floats, Integers
from heartage_signal.interpolation import cut_windows

QRS_REACH_S = 0.09
SEARCH_S = 0.05  # how far a detection may lie from the best match
SEEDS = 24  # beats tried as the dominant shape
FAMILY_CORRELATION = 0.85
EARLY_VOTE = 0.25  # in bigeminy both shapes are as common, and the one that comes early is the ectopic one
REFINEMENTS = 2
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
    slopes = (coarse.mv[:, 1:] - coarse.mv[:, :-1]) * detections.lead_weights[:, None]
    count, width = len(detections.positions), 2 * reach + 1

    wide = cut_windows(slopes, detections.positions - reach - search, width + 2 * search)
    qrs = np.ascontiguousarray(wide[:, :, search:-search])
    votes = usable * np.where(early, EARLY_VOTE, 1.0) + _TINY
    template, sharpness = _dominant_template(qrs, votes)
    positions = detections.positions + _best_lags(wide, template, search)

    for _ in range(REFINEMENTS):
        flat = cut_windows(slopes, positions - reach, width).reshape(count, -1)
        norms = np.sqrt(np.einsum("bi,bi->b", flat, flat)) + _TINY
        correlation = flat @ template.reshape(-1) / (norms * np.linalg.norm(template) + _TINY)
        family = votes * (correlation >= min(FAMILY_CORRELATION, middle(correlation)))
        template = ((family / norms).astype(np.float32) @ flat).reshape(-1, width)
        positions = positions + _small_lags(flat, template)
    size = norms * (family @ (1 / norms)) / family.sum()
    alike = correlation > FAMILY_CORRELATION / 2
    return ShapeMatch(np.where(alike, positions, detections.positions), correlation.astype(float), size, sharpness)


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


def _best_lags(wide: Float32s, template: Float32s, search: int) -> Floats:
    shifted = np.zeros((2 * search + 1, *wide.shape[1:]), np.float32)
    for lag, row in enumerate(shifted):
        row[:, lag : lag + template.shape[1]] = template
    scores = wide.reshape(len(wide), -1) @ shifted.reshape(len(shifted), -1).T
    return (scores.argmax(axis=1) - search).astype(float)


def _small_lags(flat: Float32s, template: Float32s) -> Floats:
    """One Gauss-Newton step: each beat as the template, scaled and moved along its own derivative."""
    step = 0.25
    late, soon = cut_windows(template, np.array([-step, step]), template.shape[1]).reshape(2, -1)
    shape, derivative = template.reshape(-1), (late - soon) / (2 * step)
    power = shape @ shape + _TINY
    derivative -= shape * (derivative @ shape / power)
    scales = np.maximum(flat @ shape / power, _TINY)
    return np.minimum(np.maximum(flat @ derivative / (scales * (derivative @ derivative) + _TINY), -0.6), 0.6)
