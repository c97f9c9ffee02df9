"""Every measure, once. A new family is one module in `measures` and one entry here."""

from heartage_signal.measure import Family, Group, Measure
from heartage_signal.measures import (
    amplitudes,
    axes,
    counts,
    extended_hrv,
    hf_qrs,
    intervals,
    qt_variability,
    rr_variability,
    shape,
    t_complexity,
    vectors,
)

FAMILIES: tuple[Family, ...] = (
    intervals.FAMILY,
    axes.FAMILY,
    vectors.FAMILY,
    t_complexity.FAMILY,
    rr_variability.TIME_DOMAIN,
    rr_variability.FREQUENCY_DOMAIN,
    qt_variability.LEAD_II,
    qt_variability.LEAD_V5,
    hf_qrs.TOTAL,
    counts.FAMILY,
    amplitudes.FAMILY,
    hf_qrs.PER_LEAD,
    extended_hrv.FAMILY,
    shape.P_WAVE,
    shape.QRS,
    shape.T_WAVE,
)
MEASURES: dict[str, Measure] = {measure.name: measure for family in FAMILIES for measure in family.measures}


def select_families(*, per_lead: bool = False, extended_hrv: bool = False) -> tuple[Family, ...]:
    wanted: dict[Group, bool] = {"per_lead": per_lead, "extended_hrv": extended_hrv}
    return tuple(family for family in FAMILIES if wanted.get(family.group, True))
