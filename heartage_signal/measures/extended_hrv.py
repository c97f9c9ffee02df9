"""NeuroKit2's further HRV indices, computed on our normal-to-normal series."""

import math
import warnings

from heartage_signal.analysis import Analysis
from heartage_signal.measure import LONG_BEATS, LONG_S, Family, Measure, Needs, Values

MAX_SECONDS = 1800  # NeuroKit2's entropies compare every pair of intervals

# NeuroKit2's name without `HRV_`: the unit.
_INDICES = {
    "MeanNN": "ms",
    "MedianNN": "ms",
    "MadNN": "ms",
    "IQRNN": "ms",
    "SDSD": "ms",
    "CVNN": "",
    "CVSD": "",
    "pNN50": "%",
    "pNN20": "%",
    "HTI": "",
    "TINN": "ms",
    "SD1": "ms",
    "SD2": "ms",
    "SD1SD2": "",
    "CSI": "",
    "CVI": "",
    "PIP": "",
    "IALS": "",
    "PSS": "",
    "PAS": "",
    "GI": "",
    "SI": "",
    "AI": "",
    "PI": "",
    "DFA_alpha1": "",
    "DFA_alpha2": "",
    "ApEn": "",
    "SampEn": "",
    "FuzzyEn": "",
    "MSEn": "",
    "CD": "",
    "HFD": "",
    "KFD": "",
    "LZC": "",
}
_COLUMNS = {
    f"hrv_{index.lower()}{ {'ms': '_ms', '%': '_percent'}.get(unit, '') }": index for index, unit in _INDICES.items()
}


def compute(analysis: Analysis) -> Values:
    import neurokit2

    if analysis.recording.duration_s > MAX_SECONDS:
        return dict.fromkeys(_COLUMNS, f"the window is longer than {MAX_SECONDS} s")
    seconds, nn_ms = analysis.nn_series
    series = {"RRI": nn_ms, "RRI_Time": seconds}
    with warnings.catch_warnings(action="ignore"):  # about the gaps that ectopic beats leave, which we count
        found = dict(neurokit2.hrv_time(series).iloc[0]) | dict(neurokit2.hrv_nonlinear(series).iloc[0])
    values = {column: float(found.get(f"HRV_{index}", math.nan)) for column, index in _COLUMNS.items()}
    return {
        name: value if math.isfinite(value) else "NeuroKit2 gives no value for this series"
        for name, value in values.items()
    }


_NEEDS = Needs(seconds=LONG_S, intervals=LONG_BEATS, conditions=("sinus", "beats"))
FAMILY = Family(
    "Extended HRV",
    compute,
    tuple(
        Measure(column, index, _INDICES[index], f"NeuroKit2's `HRV_{index}`", _NEEDS)
        for column, index in _COLUMNS.items()
    ),
    "extended_hrv",
)
