"""Angles and areas of the Kors vectorcardiogram."""

import math

import numpy as np

from heartage_signal.analysis import Analysis
from heartage_signal.averaging import lead_mixture
from heartage_signal.leads import INDEPENDENT_LEADS, INDEPENDENT_ROWS
from heartage_signal.measure import QRST_SHAPE, QRST_VOLTAGE, Family, Measure, Needs, Values
from heartage_signal.uncertainty import has_direction
from heartage_signal.vcg import KORS, angle_between


def compute(analysis: Analysis) -> Values:
    xyz, waves = analysis.xyz, analysis.waves
    qrs, t_wave = xyz[:, waves.qrs], xyz[:, waves.t]
    qrst = slice(waves.qrs.start, waves.t.stop)
    qrs_area, t_area = qrs.sum(axis=1), t_wave.sum(axis=1)
    power = np.square(qrs)
    frontal_x, frontal_y, _ = qrs[:, (power[0] + power[1]).argmax()].tolist()
    x, y, z = (qrs_area + t_area).tolist()
    values: dict[str, float | str] = {
        "frontal_qrs_max_deg": math.degrees(math.atan2(frontal_y, frontal_x)),
        "mean_qrs_t_angle_deg": angle_between(qrs_area, t_area),
        "peak_qrs_t_angle_deg": angle_between(qrs[:, power.sum(axis=0).argmax()], xyz[:, analysis.t_peak]),
        "svg_mv_ms": math.hypot(x, y, z),
        "svg_azimuth_deg": math.degrees(math.atan2(z, x)),
        "svg_elevation_deg": math.degrees(math.atan2(math.hypot(x, z), y)),
        "sai_qrst_mv_ms": abs(xyz[:, qrst]).sum(),
    }
    mixture = KORS @ lead_mixture(analysis.average_beat.leads)[INDEPENDENT_ROWS]
    for span, names in (
        (waves.t, ("mean_qrs_t_angle_deg", "peak_qrs_t_angle_deg")),
        (qrst, ("svg_mv_ms", "svg_azimuth_deg", "svg_elevation_deg")),
    ):
        if not has_direction(analysis.stack, mixture, span):
            values |= dict.fromkeys(names, "the T wave or the ventricular gradient is too small against the noise")
    return values


FAMILY = Family(
    "Vectorcardiogram",
    compute,
    (
        Measure(
            "frontal_qrs_max_deg",
            "Frontal QRS maximum",
            "°",
            "Direction of the largest QRS vector in the X-Y plane (our reading of the paper)",
            Needs(leads=INDEPENDENT_LEADS, conditions=("proportions", "qrs")),
            "FrQRSMax",
        ),
        Measure(
            "mean_qrs_t_angle_deg",
            "Mean QRS-T angle",
            "°",
            "Angle between the QRS and T area vectors",
            QRST_SHAPE,
            "MeanQRS-T",
        ),
        Measure(
            "peak_qrs_t_angle_deg", "Peak QRS-T angle", "°", "Angle between the longest QRS and T vectors", QRST_SHAPE
        ),
        Measure(
            "svg_mv_ms",
            "Ventricular gradient",
            "mV·ms",
            "Length of the sum of the QRS and T area vectors",
            QRST_VOLTAGE,
        ),
        Measure(
            "svg_azimuth_deg",
            "Gradient azimuth",
            "°",
            "Its direction in the X-Z plane; 0 is left, +90 back",
            QRST_SHAPE,
        ),
        Measure(
            "svg_elevation_deg", "Gradient elevation", "°", "Its angle from the Y axis; 0 is down, 180 up", QRST_SHAPE
        ),
        Measure(
            "sai_qrst_mv_ms",
            "SAI QRST",
            "mV·ms",
            "Sum over X, Y and Z of the absolute area from QRS onset to T offset",
            QRST_VOLTAGE,
        ),
    ),
)
