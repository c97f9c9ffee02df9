"""The averaged beat's shape as named numbers: blurred voltages at fixed fractions of each wave.

The blur leaves nothing above about 40 Hz, so that recorders of any bandwidth and rate agree.
"""

from functools import partial

import numpy as np

from heartage_signal.analysis import Analysis
from heartage_signal.compiled import Float32s, Floats, Integers, kernel
from heartage_signal.leads import INDEPENDENT_LEADS, STANDARD_LEADS
from heartage_signal.measure import Family, Measure, Needs, Values

FAST_BLUR_MS, SLOW_BLUR_MS = 7.0, 12.0
_P_NEEDS = Needs(leads=INDEPENDENT_LEADS[:4], conditions=("sinus", "proportions", "scale", "p_wave"))
_QRS_NEEDS = Needs(leads=INDEPENDENT_LEADS, conditions=("proportions", "scale", "qrs"))
_T_NEEDS = Needs(leads=INDEPENDENT_LEADS, conditions=("proportions", "scale", "qrs", "t_end"))


def _family(wave: str, ends: tuple[str, str], fractions: tuple[float, ...], blur_ms: float, needs: Needs) -> Family:
    span = {"p": "the P wave, above its onset", "qrs": "the QRS", "t": "the JT interval"}[wave]
    measures = tuple(
        Measure(
            f"shape_{wave}{number}_{lead.lower()}_mv",
            f"{wave.upper()} shape in {lead}",
            "mV",
            f"Voltage {fraction:.0%} of the way through {span}, blurred by a Gaussian of {blur_ms:g} ms",
            needs,
        )
        for lead in needs.leads
        for number, fraction in enumerate(fractions, 1)
    )
    rows = np.array([STANDARD_LEADS.index(lead) for lead in needs.leads])
    names = [measure.name for measure in measures]
    return Family(
        "Beat shape", partial(_compute, names, rows, ends, np.array([0, *fractions]), blur_ms), measures, "shape"
    )


def _compute(
    names: list[str], rows: Integers, ends: tuple[str, str], fractions: Floats, blur_ms: float, analysis: Analysis
) -> Values:
    start, stop = (getattr(analysis.waves, end) for end in ends)
    levels = np.zeros((len(rows), len(fractions)))
    _blurred_levels(analysis.leads, rows, start + (stop - start) * fractions, blur_ms, levels)
    # The P wave stands on the TP segment, which lies at another level than our zero in the PR segment.
    levels = levels[:, 1:] - levels[:, :1] if ends[0] == "p_on" else levels[:, 1:]
    return dict(zip(names, levels.ravel().tolist(), strict=True))


@kernel
def _blurred_levels(leads: Float32s, rows: Integers, times_ms: Floats, blur_ms: float, levels: Floats) -> None:
    for point in range(len(times_ms)):
        at, total = times_ms[point], 0.0
        for ms in range(max(int(at - 3 * blur_ms), 0), min(int(at + 3 * blur_ms) + 2, leads.shape[1])):
            weight = np.exp(-0.5 * ((ms - at) / blur_ms) ** 2)
            total += weight
            for row in range(len(rows)):
                levels[row, point] += weight * leads[rows[row], ms]
        for row in range(len(rows)):
            levels[row, point] /= total


P_WAVE = _family("p", ("p_on", "p_off"), (0.25, 0.5, 0.75), FAST_BLUR_MS, _P_NEEDS)
QRS = _family("qrs", ("qrs_on", "qrs_off"), tuple(step / 7 for step in range(1, 7)), FAST_BLUR_MS, _QRS_NEEDS)
T_WAVE = _family("t", ("qrs_off", "t_off"), (0.2, 0.5, 0.7, 0.9), SLOW_BLUR_MS, _T_NEEDS)
