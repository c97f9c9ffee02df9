"""Frontal axes from the limb leads."""

import numpy as np

from heartage_signal.analysis import Analysis
from heartage_signal.averaging import lead_mixture
from heartage_signal.leads import STANDARD_LEADS
from heartage_signal.measure import Family, Measure, Needs, Values
from heartage_signal.uncertainty import has_direction
from heartage_signal.vcg import frontal_axis

ST_SHARE = 1 / 3  # of the JT interval; ST deviation is no part of the T axis
_ROWS = np.array([STANDARD_LEADS.index("I"), STANDARD_LEADS.index("aVF")])
_TOO_SMALL = "the {} wave is too small in the limb leads, against their noise, to have a direction"


def compute(analysis: Analysis) -> Values:
    frontal, waves, stack = analysis.leads[_ROWS], analysis.waves, analysis.stack
    mixture = lead_mixture(analysis.average_beat.leads)[_ROWS]
    p_wave, qrs = frontal[:, waves.p], frontal[:, waves.qrs]
    p_area = p_wave.sum(axis=1) - (p_wave[:, 0] + p_wave[:, -1]) * (p_wave.shape[1] / 2)
    t_wave = slice(round(waves.qrs_off + ST_SHARE * (waves.t_off - waves.qrs_off)), waves.t.stop)
    t_area = frontal[:, t_wave].sum(axis=1)
    return {
        "p_axis_deg": frontal_axis(*p_area)
        if has_direction(stack, mixture, waves.p, above_chord=True)
        else _TOO_SMALL.format("P"),
        "qrs_axis_deg": frontal_axis(*(qrs.max(axis=1) + qrs.min(axis=1))),
        "t_axis_deg": frontal_axis(*t_area) if has_direction(stack, mixture, t_wave) else _TOO_SMALL.format("T"),
    }


_LEADS = ("I", "aVF")
FAMILY = Family(
    "Frontal axes",
    compute,
    (
        Measure(
            "p_axis_deg",
            "P axis",
            "°",
            "As the T axis, over the whole P wave, above the line between its ends",
            Needs(leads=_LEADS, conditions=("sinus", "proportions", "p_wave")),
        ),
        Measure(
            "qrs_axis_deg",
            "QRS axis",
            "°",
            "As the T axis, from net QRS amplitudes (maximum + minimum)",
            Needs(leads=_LEADS, conditions=("proportions", "qrs")),
            "QRSaxis",
        ),
        Measure(
            "t_axis_deg",
            "T axis",
            "°",
            "atan2(2 aVF / √3, I) of the T-wave areas, over the last two thirds of JT; 0 is left, +90 down",
            Needs(leads=_LEADS, conditions=("proportions", "qrs", "t_wave")),
            "Taxis",
        ),
    ),
)
