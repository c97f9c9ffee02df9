"""Logistic screens: for noise without heartbeats, no sinus P wave, pacing, and misplaced or inverted leads.

`scripts/fit_screens.py` fits them and writes `screens.json`. They decide what may be measured, and are no diagnosis.
"""

import json
import math
from functools import cache
from pathlib import Path

import numpy as np

from heartage_signal.averaging import AverageBeat, lead_mixture
from heartage_signal.beats import PREMATURE, Beats
from heartage_signal.beats.timing import middle
from heartage_signal.compiled import Float32s, Floats, kernel
from heartage_signal.delineation import WaveBoundaries
from heartage_signal.leads import STANDARD_LEADS
from heartage_signal.stacking import BeatStack

SCREENS_FILE = Path(__file__).with_name("screens.json")
CHEST_SCREENS = ("chest_reversed", "chest_swapped", "chest_inverted")
ATRIAL_MS = (260, 20)  # before QRS onset
FLUTTER_CYCLE_MS = (160, 300)
MIN_COMPARED_SAMPLES = 8
STEADY = 0.02  # rhythms that are more regular than this count alike
MAX_LOG_ODDS = 8.0  # so that no one sign decides alone
MAX_PROMINENCE = 20.0  # beats that stand out further are no surer
SPIKE_CREST = 6  # hum and noise peak at less than this many times their mean power
SPIKE_AFTER_ONSET_MS = 12
_POLARITY_ROWS = [STANDARD_LEADS.index(lead) for lead in ("I", "aVF", "V5", "V6")]
_TINY = 1e-12

Signs = dict[str, float]


@cache
def _screens() -> dict[str, Signs]:
    return dict(json.loads(SCREENS_FILE.read_text(encoding="utf-8"))["screens"])


def is_positive(screen: str, signs: Signs) -> bool:
    weights = _screens()[screen]
    return weights["intercept"] + sum(weights[name] * value for name, value in signs.items()) > 0


def irregularity(beats: Beats) -> float:
    """The typical relative change of RR between dominant beats. Over one or two beats, so that bigeminy is regular."""
    dominant = beats.classes <= PREMATURE
    rr = np.where(dominant[1:] & dominant[:-1], beats.rr_ms[1:], np.nan)
    changes = [change for lag in (1, 2) if (change := middle(abs(rr[lag:] - rr[:-lag]))) == change]
    return min(changes, default=0.0) / beats.typical_rr_ms


def noise_signs(beats: Beats, leads: int) -> Signs:
    """The peaks of noise are low, unlike, uneven and irregular; in a single lead they are alike by chance."""
    clarity, rr = beats.clarity, beats.rr_ms
    distance, unevenness = (
        math.log(max(clarity.distance, 0) + 0.02),
        middle(abs(rr - beats.typical_rr_ms)) / beats.typical_rr_ms,
    )
    return {
        "prominence": math.log(min(max(clarity.prominence, _TINY), MAX_PROMINENCE)),
        "distance": distance,
        "distance_per_lead": distance / leads,
        "per_lead": 1 / leads,
        "size_scatter": math.log(clarity.size_scatter + 0.02),
        "unevenness": math.log(min(unevenness, 0.3) + STEADY),
        "dominant_share": np.count_nonzero(beats.classes <= PREMATURE) / len(rr),
    }


def rhythm_signs(beats: Beats, stack: BeatStack, waves: WaveBoundaries, irregularity: float) -> Signs:
    first, last = (max(round(stack.sample_at(waves.qrs_on - ms)), 0) for ms in ATRIAL_MS)
    return {
        "p_evidence": _limited(waves.p_evidence),
        "irregularity": math.log(irregularity + STEADY),
        "atrial_coherence": _coherence(stack.mv, stack.template, stack.weights, first, last),
        "rate": math.log(1000 / beats.typical_rr_ms),
    }


def atrial_repetition(stack: BeatStack, waves: WaveBoundaries) -> float:
    """Near 1 where the wave before the QRS also comes one flutter cycle earlier, in the same shape and size."""
    first, last = (round(stack.sample_at(ms)) for ms in (waves.p_on, waves.qrs_on - ATRIAL_MS[1]))
    return _repetition(stack.template, first, last, *(round(ms * stack.fs / 1000) for ms in FLUTTER_CYCLE_MS))


def pacing_signs(beat: AverageBeat, waves: WaveBoundaries, irregularity: float) -> Signs:
    """A spike is sharper than the QRS that follows it; a paced QRS is wide and comes like clockwork."""
    mv, split = beat.mv[:, : waves.qrs.stop], waves.qrs.start + SPIKE_AFTER_ONSET_MS
    bends = np.square(mv[:, 4:] + mv[:, :-4] - 2 * mv[:, 2:-2]).sum(axis=0)
    atrial, inside = bends[max(split - ATRIAL_MS[0], 0) : split], bends[split:].max()
    before = max(atrial.max() - SPIKE_CREST * atrial.sum() / len(atrial), 0)
    return {
        "pacing_evidence": _limited(waves.pacing_evidence),
        "spike": min(max(math.log((before + _TINY) / (inside + _TINY)), -2.0), 2.0),
        "qrs_width": math.log(min(max(waves.qrs_off - waves.qrs_on, 100), 180) / 100),
        "clockwork": math.log(min(irregularity, STEADY) + STEADY / 20),
    }


def polarity_signs(beat: AverageBeat, waves: WaveBoundaries, has_p: bool) -> tuple[Signs, Signs]:
    """Signs of swapped arms, and of all leads being inverted. Each changes its sign with that fault.

    With swapped arms, lead I has an inverted P wave and mirrors V5 and V6.
    """
    leads = lead_mixture(beat.leads)[_POLARITY_ROWS] @ beat.mv
    swap: Signs = {}
    inversion: Signs = {}
    for name, span in (("p", waves.p), ("qrs", waves.qrs), ("t", waves.t)):
        wave = leads[:, span] - leads[:, span.start, None] / 2 if name == "p" else leads[:, span]
        (one, _, v5, v6), (_, foot, *_), (*_, v5_power, _), (*_, v6_power) = (wave @ wave.T).tolist()
        frontal, v5_size, v6_size = (math.sqrt(power) + _TINY for power in (one + foot, v5_power, v6_power))
        present = has_p or name != "p"
        left, down, _, lateral = (wave.sum(axis=1) * (present / math.sqrt(wave.shape[1]))).tolist()
        swap |= {
            f"{name}_like_v5": present * v5 / (frontal * v5_size),
            f"{name}_like_v6": present * v6 / (frontal * v6_size),
            f"{name}_leftward": left / frontal,
        }
        inversion |= {
            f"{name}_leftward": left / frontal,
            f"{name}_downward": down / frontal,
            f"{name}_lateral": lateral / v6_size,
        }
    return swap, inversion


def chest_signs(independent: Float32s) -> Signs:
    """From QRS and T in I, II and V1-V6: neighbouring chest leads are alike, and lead I is like V6 rather than V1."""
    products = (independent @ independent.T).tolist()

    def likeness(a: int, b: int) -> float:
        return products[a][b] / (math.sqrt(products[a][a] * products[b][b]) + _TINY)

    chest = range(2, len(products))
    neighbours = [likeness(row, row + 1) for row in chest[:-1]]
    # How much more a lead is like one further away than like its neighbour on that side.
    detours = [likeness(a, b) - likeness(a, a + (1 if b > a else -1)) for a in chest for b in chest if abs(a - b) > 1]
    signs = {f"v{number}_like_next": value for number, value in enumerate(neighbours, 1)}
    return signs | {
        "least_alike": min(neighbours),
        "detour": max(detours),
        "i_like_v1": likeness(0, chest[0]),
        "i_like_v6": likeness(0, chest[-1]),
    }


def _limited(log_odds: float) -> float:
    return min(max(log_odds, -MAX_LOG_ODDS), MAX_LOG_ODDS)


@kernel
def _coherence(mv: Float32s, template: Float32s, weights: Floats, first: int, last: int) -> float:
    """How much of the slope before each QRS is the same in every beat, in the typical lead: near 0 to 1."""
    chance, total = 0.0, 0.0
    for weight in weights:
        chance += weight * weight
    for lead in range(len(template)):
        shared, own = 0.0, _TINY
        for i in range(first, last - 1):
            shared += (template[lead, i + 2] - template[lead, i]) ** 2
        for beat in range(len(mv)):
            for i in range(first, last - 1):
                own += weights[beat] * (mv[beat, lead, i + 2] - mv[beat, lead, i]) ** 2
        total += (shared / own - chance) / (1 - chance)
    return total / len(template)


@kernel
def _repetition(template: Float32s, first: int, last: int, shortest: int, longest: int) -> float:
    best = 0.0
    for cycle in range(shortest, longest + 1):
        if last - max(first, cycle) >= MIN_COMPARED_SAMPLES:
            shared, total = 0.0, _TINY
            for lead in template:
                for i in range(max(first, cycle), last):
                    now, earlier = lead[i + 1] - lead[i], lead[i + 1 - cycle] - lead[i - cycle]
                    shared, total = shared + 2 * now * earlier, total + now * now + earlier * earlier
            best = max(best, shared / total)
    return best
