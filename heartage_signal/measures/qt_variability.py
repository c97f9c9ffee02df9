"""Beat-to-beat variability of QT, less the part that noise adds."""

import math

import numpy as np

from heartage_signal.analysis import Analysis
from heartage_signal.averaging import lead_mixture
from heartage_signal.beat_to_beat import WaveShifts
from heartage_signal.beats.timing import middle
from heartage_signal.compiled import Floats, Integers
from heartage_signal.leads import STANDARD_LEADS
from heartage_signal.measure import LONG_BEATS, LONG_S, Family, Measure, Needs, Values

OUTLIER_MEDIAN_DEVIATIONS = 6.0  # four standard deviations
SHAPE_NOISE_MS = 1.2  # this much of the estimated noise may be the T wave's own changes of shape, and is left in
MAX_NOISE_MS, MAX_NOISE_SHARE = 3.0, 0.4  # past both, the second as a share of the variance, the rest is unknown
MIN_SIGNAL_SHARE = 0.25  # of the variance; less cannot be told from the error in the noise's estimate
MIN_VARIANCE_MS2 = 1e-4  # the precision of the timing itself
RR_MEMORIES = (4, 16, 64)  # beats: QT follows the rate both at once and over a minute
_QRS_ROWS = [STANDARD_LEADS.index(lead) for lead in ("V5", "I", "aVF")]


def lead_ii(analysis: Analysis) -> Values:
    used, shifts, match = _matched_beats(analysis, "II")
    variance = _beyond_noise(shifts.var(ddof=1), match, "II") if len(used) >= LONG_BEATS else _too_few("II")
    if isinstance(variance, str):
        return dict.fromkeys(("qt_sd_ii_ms", "qtvi_ii", "qtvi_berger_ii"), variance) | {
            "qt_noise_ii_ms": match.noise_ms
        }
    rr_ms = analysis.beats.rr_ms[analysis.stack.rows[used]]
    relative = variance / (analysis.waves.t_off - analysis.waves.qrs_on) ** 2
    steady = "the heart rate does not vary" if rr_ms.var() < 100 * MIN_VARIANCE_MS2 else ""
    return {
        "qt_sd_ii_ms": math.sqrt(variance),
        "qt_noise_ii_ms": match.noise_ms,
        "qtvi_ii": steady or math.log10(relative * rr_ms.mean() ** 2 / rr_ms.var(ddof=1)),
        "qtvi_berger_ii": steady or math.log10(relative * (1 / rr_ms).mean() ** 2 / (1 / rr_ms).var(ddof=1)),
    }


def lead_v5(analysis: Analysis) -> Values:
    used, shifts, match = _matched_beats(analysis, "V5")
    if len(used) < LONG_BEATS:
        return {"unexplained_qtvi_v5": _too_few("V5")}
    causes = np.column_stack([_rr_history(analysis)[analysis.stack.rows[used]], _qrs_sizes(analysis)[used]])
    causes, shifts = causes - causes.mean(axis=0), shifts - shifts.mean()
    slopes, _, rank, _ = np.linalg.lstsq(causes, shifts, rcond=1e-7)
    variance = _beyond_noise(np.square(shifts - causes @ slopes).sum() / (len(used) - rank - 1), match, "V5")
    return {"unexplained_qtvi_v5": variance if isinstance(variance, str) else math.log10(variance)}


def _matched_beats(analysis: Analysis, lead: str) -> tuple[Integers, Floats, WaveShifts]:
    """The stacked beats that end a normal interval and were matched, their T shifts, and the whole match."""
    shifts = analysis.t_shifts(lead)
    ms = np.where(analysis.beats.nn[analysis.stack.rows], shifts.ms, np.nan)
    deviations = abs(ms - middle(ms))
    used = np.flatnonzero(deviations <= OUTLIER_MEDIAN_DEVIATIONS * middle(deviations))
    return used, ms[used], shifts


def _beyond_noise(variance: float, match: WaveShifts, lead: str) -> float | str:
    if match.noise_ms > MAX_NOISE_MS and match.noise_ms**2 > MAX_NOISE_SHARE * variance:
        return f"noise hides the beat-to-beat movement of the T wave in {lead}"
    noise = max(match.white_noise_ms**2, match.noise_ms**2 - SHAPE_NOISE_MS**2)
    return max(variance - noise, MIN_SIGNAL_SHARE * variance, MIN_VARIANCE_MS2)


def _too_few(lead: str) -> str:
    return f"the T wave could be followed in fewer than {LONG_BEATS} normal beats of {lead}"


def _rr_history(analysis: Analysis) -> Floats:
    """For every beat: its own interval, the two before, and exponential means over each of `RR_MEMORIES`."""
    rr = analysis.beats.rr_ms - analysis.beats.typical_rr_ms
    rr = np.where(abs(rr) < analysis.beats.typical_rr_ms, rr, 0)  # not across gaps and pauses
    lagged = [np.concatenate([np.zeros(lag), rr[: len(rr) - lag]]) for lag in range(3)]
    means = [np.convolve(rr, np.exp(-np.arange(4 * memory) / memory) / memory)[: len(rr)] for memory in RR_MEMORIES]
    return np.column_stack(lagged + means)


def _qrs_sizes(analysis: Analysis) -> Floats:
    """For every stacked beat, the QRS amplitude in V5, and in I and aVF, which between them give its axis."""
    stack, waves = analysis.stack, analysis.waves
    qrs = slice(round(stack.sample_at(waves.qrs_on)), round(stack.sample_at(waves.qrs_off)) + 1)
    mixture = lead_mixture(analysis.average_beat.leads)[_QRS_ROWS]
    template = mixture @ stack.template[:, qrs]
    template -= template.mean(axis=1, keepdims=True)
    probes = mixture[:, :, None] * (template / (np.square(template).sum(axis=1, keepdims=True) + 1e-12))[:, None]
    return 100 * (stack.mv[:, :, qrs].reshape(len(stack.mv), -1) @ probes.reshape(len(probes), -1).T).astype(float)


def _needs(lead: str) -> Needs:
    return Needs(seconds=LONG_S, intervals=LONG_BEATS, leads=(lead,), conditions=("sinus", "beats", "t_end"))


_II = _needs("II")
LEAD_II = Family(
    "QT variability",
    lead_ii,
    (
        Measure(
            "qt_sd_ii_ms",
            "QT SD in II",
            "ms",
            "Standard deviation of QT over the normal beats, noise variance subtracted",
            _II,
        ),
        Measure("qt_noise_ii_ms", "QT noise in II", "ms", "The standard deviation that noise alone gives", _II),
        Measure(
            "qtvi_ii", "QTVI in II", "", "log10[(QT variance / QT mean²) / (RR variance / RR mean²)]", _II, "IIQTVI"
        ),
        Measure("qtvi_berger_ii", "Berger's QTVI in II", "", "The same with heart rate in place of RR", _II),
    ),
)
LEAD_V5 = Family(
    "QT variability",
    lead_v5,
    (
        Measure(
            "unexplained_qtvi_v5",
            "Unexplained QTVI in V5",
            "",
            "log10 of the QT variance in ms² left after regression on the RR history and the beat's QRS amplitude and "
            "axis, corrected for degrees of freedom and noise (our definition)",
            _needs("V5"),
            "UnExQTVI",
        ),
    ),
)
