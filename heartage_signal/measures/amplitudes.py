"""Wave amplitudes in each lead, against the level just before QRS onset."""

import numpy as np

from heartage_signal.analysis import ST_SEGMENT_MS, Analysis
from heartage_signal.compiled import Float32s
from heartage_signal.interpolation import gaussian_taps, smooth
from heartage_signal.leads import STANDARD_LEADS
from heartage_signal.measure import Family, Measure, Needs, Values

MIN_WAVE_MV = 0.02  # a smaller deflection is not counted as a wave
ST_POINT_MS = 60
_SLOW_TAPS = gaussian_taps(4.0)
_DEFINITIONS = {
    "q": "Lowest point before the first R wave, or of a QS complex; 0 without one",
    "r": "Highest point of the QRS; 0 without an R wave",
    "s": "Lowest point after the first R wave begins; 0 without one",
    "st": f"Level {ST_POINT_MS} ms after QRS offset",
    "t": "The T wave's furthest point from zero, with its sign",
}


def compute(analysis: Analysis) -> Values:
    waves = analysis.waves
    values: dict[str, float] = {}
    for lead, beat, slow in zip(STANDARD_LEADS, analysis.leads, smooth(analysis.leads, _SLOW_TAPS), strict=True):
        t_wave = slow[waves.t][ST_SEGMENT_MS:]
        amplitudes = (*_q_r_s(beat[waves.qrs]), slow[waves.t.start + ST_POINT_MS], t_wave[abs(t_wave).argmax()])
        values |= {f"{wave}_{lead.lower()}_mv": mv for wave, mv in zip(_DEFINITIONS, amplitudes, strict=True)}
    return values


def _q_r_s(qrs: Float32s) -> tuple[float, float, float]:
    positive = np.flatnonzero(qrs > MIN_WAVE_MV)
    r_start = positive[0] if len(positive) else len(qrs)
    q, r, s = qrs[:r_start].min(initial=0), qrs.max(), qrs[r_start:].min(initial=0)
    return q if q < -MIN_WAVE_MV else 0.0, r if r > MIN_WAVE_MV else 0.0, s if s < -MIN_WAVE_MV else 0.0


FAMILY = Family(
    "Amplitudes per lead",
    compute,
    tuple(
        Measure(
            f"{wave}_{lead.lower()}_mv",
            f"{wave.upper()} in {lead}",
            "mV",
            definition,
            Needs(
                leads=(lead,),
                conditions=("proportions", "scale", "qrs", "t_wave")
                if wave == "t"
                else ("proportions", "scale", "qrs"),
            ),
        )
        for wave, definition in _DEFINITIONS.items()
        for lead in STANDARD_LEADS
    ),
    "per_lead",
)
