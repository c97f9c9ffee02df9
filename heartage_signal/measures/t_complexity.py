"""How far the T wave is from a single direction, by its singular values over the 8 independent leads."""

import numpy as np

from heartage_signal.analysis import Analysis
from heartage_signal.averaging import lead_mixture
from heartage_signal.leads import INDEPENDENT_ROWS
from heartage_signal.measure import QRST_SHAPE, Family, Measure, Values
from heartage_signal.uncertainty import noise_covariance

MIN_SIGNAL_SHARE = 0.25  # of a component's power; less cannot be told from the error in the noise's estimate
HARMLESS_IDR_PERCENT = 1.0  # noise that adds less leaves a healthy T wave apart from a complex one
SMOOTHING_MS = 20  # faster muscle noise is not in the coarse beats, so its power could not be subtracted
_NOISY = "noise dominates the T wave's smaller components"


def compute(analysis: Analysis) -> Values:
    sums = analysis.leads[INDEPENDENT_ROWS, analysis.waves.t].cumsum(axis=1, dtype=float)
    t_wave = (sums[:, SMOOTHING_MS:] - sums[:, :-SMOOTHING_MS]) / SMOOTHING_MS
    mixture = lead_mixture(analysis.average_beat.leads)[INDEPENDENT_ROWS]
    products = t_wave @ t_wave.T
    noise = mixture @ noise_covariance(analysis.stack, analysis.waves.t) @ mixture.T * t_wave.shape[1]
    measured, cleaned = np.linalg.eigvalsh([products, products - noise])[:, ::-1]
    powers = np.maximum(cleaned, MIN_SIGNAL_SHARE * abs(measured)).tolist()
    idr, noisy_idr = (100 * abs(some[1] * some[2]) ** 0.5 / some[0] for some in (powers, measured))
    values: dict[str, float | str] = {
        "t_idr_percent": idr,
        "t_pca_ratio_percent": 100 * (powers[1] / powers[0]) ** 0.5,
        "t_residuum_percent": 100 * sum(powers[3:]) / sum(powers),
    }
    return dict.fromkeys(values, _NOISY) if noisy_idr - idr > max(HARMLESS_IDR_PERCENT, idr / 2) else values


FAMILY = Family(
    "T-wave complexity",
    compute,
    (
        Measure(
            "t_idr_percent",
            "T-wave IDR",
            "%",
            "100 s2 s3 / s1², of the singular values s from QRS offset to T offset, "
            "smoothed over 20 ms, noise power subtracted (our definition)",
            QRST_SHAPE,
            "IDR",
        ),
        Measure("t_pca_ratio_percent", "T-wave PCA ratio", "%", "100 s2 / s1", QRST_SHAPE),
        Measure("t_residuum_percent", "T-wave residuum", "%", "Share of the summed s² beyond the third", QRST_SHAPE),
    ),
)
