"""Heart rate, and the durations between the boundaries that all leads share."""

from heartage_signal.analysis import Analysis
from heartage_signal.beats import UNREADABLE
from heartage_signal.leads import INDEPENDENT_LEADS
from heartage_signal.measure import Family, Measure, Needs, Values


def compute(analysis: Analysis) -> Values:
    waves, rr_ms = analysis.waves, analysis.beats.rr_ms
    readable = analysis.beats.classes != UNREADABLE
    known = rr_ms[1:][(rr_ms[1:] == rr_ms[1:]) & readable[1:] & readable[:-1]]
    rr_s = (float(known.sum()) / len(known) if len(known) else analysis.beats.typical_rr_ms) / 1000
    qt_ms = waves.t_off - waves.qrs_on
    return {
        "heart_rate_bpm": 60 / rr_s,
        "p_duration_ms": waves.p_off - waves.p_on,
        "pr_ms": waves.qrs_on - waves.p_on,
        "qrs_ms": waves.qrs_off - waves.qrs_on,
        "qt_ms": qt_ms,
        "qtc_bazett_ms": qt_ms / rr_s ** (1 / 2),
        "qtc_fridericia_ms": qt_ms / rr_s ** (1 / 3),
        "spatial_jt_ms": waves.t_off - waves.qrs_off,
        "t_peak_to_end_ms": waves.t_off - analysis.t_peak,
    }


_P = Needs(conditions=("sinus", "p_wave"))
_QT = Needs(conditions=("qrs", "t_end"))
FAMILY = Family(
    "Rate and intervals",
    compute,
    (
        Measure(
            "heart_rate_bpm",
            "Heart rate",
            "bpm",
            "From the mean of the RR intervals between readable beats",
            Needs(conditions=("beats",)),
        ),
        Measure("p_duration_ms", "P duration", "ms", "Earliest P onset to latest P offset", _P, "Pd"),
        Measure("pr_ms", "PR interval", "ms", "P onset to QRS onset", _P),
        Measure("qrs_ms", "QRS duration", "ms", "Earliest QRS onset to latest QRS offset", Needs(conditions=("qrs",))),
        Measure("qt_ms", "QT interval", "ms", "QRS onset to the latest T offset", _QT),
        Measure("qtc_bazett_ms", "QTc, Bazett", "ms", "QT over the square root of the mean RR in seconds", _QT),
        Measure("qtc_fridericia_ms", "QTc, Fridericia", "ms", "QT over the cube root of the mean RR in seconds", _QT),
        Measure(
            "spatial_jt_ms",
            "Spatial JT",
            "ms",
            "QRS offset to T offset, found on the vector of all 8 independent leads; not corrected for rate",
            Needs(leads=INDEPENDENT_LEADS, conditions=("qrs", "t_end")),
            "SpatialJT",
        ),
        Measure(
            "t_peak_to_end_ms",
            "T peak to end",
            "ms",
            "Peak of the Kors vector magnitude to T offset",
            Needs(leads=INDEPENDENT_LEADS, conditions=("proportions", "qrs", "t_end")),
        ),
    ),
)
