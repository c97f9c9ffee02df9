"""The 150-250 Hz content of the averaged QRS."""

import numpy as np

from heartage_signal.analysis import Analysis
from heartage_signal.compiled import Floats
from heartage_signal.high_frequency import high_frequency_qrs, recorder_cuts_band
from heartage_signal.leads import INDEPENDENT_LEADS, STANDARD_LEADS
from heartage_signal.measure import LONG_BEATS, LONG_S, Family, Measure, Needs, Values

MIN_FS_HZ = 750  # the band then ends at a third of the rate, where beats can still be shifted without loss
MAX_NOISE_RATIO = 0.3  # of the signal's RMS
NOISE_REACH_MS = 60  # noise is read over the QRS and this much on each side
_NOISY = "noise dominates the 150-250 Hz band"
_FILTERED = "the recorder's low-pass filter has removed the 150-250 Hz band"


def total(analysis: Analysis) -> Values:
    signal, noise = (float(part.sum()) for part in _rms_uv(analysis))
    reason = _FILTERED if recorder_cuts_band(analysis) else _NOISY if noise > MAX_NOISE_RATIO * signal else ""
    return {"hf_qrs_rms_sum_uv": reason or signal, "hf_qrs_noise_sum_uv": noise}


def per_lead(analysis: Analysis) -> Values:
    filtered = _FILTERED if recorder_cuts_band(analysis) else ""
    return {
        f"hf_qrs_{lead.lower()}_uv": filtered or (_NOISY if noise > MAX_NOISE_RATIO * signal else signal)
        for lead, signal, noise in zip(STANDARD_LEADS, *_rms_uv(analysis), strict=True)
    }


def _rms_uv(analysis: Analysis) -> tuple[Floats, Floats]:
    """Per lead, the RMS inside the QRS with the noise power subtracted, and the RMS of that noise."""
    qrs = analysis.waves.qrs
    beat, residual = high_frequency_qrs(analysis, slice(qrs.start - NOISE_REACH_MS, qrs.stop + NOISE_REACH_MS))
    power, noise = np.square(beat[:, NOISE_REACH_MS:-NOISE_REACH_MS]).mean(axis=1), np.square(residual).mean(axis=1)
    return 1000 * np.sqrt(np.maximum(power - noise, 0), dtype=float), 1000 * np.sqrt(noise, dtype=float)


def _needs(*leads: str) -> Needs:
    return Needs(
        seconds=LONG_S, fs=MIN_FS_HZ, beats=LONG_BEATS, leads=leads, conditions=("proportions", "scale", "beats", "qrs")
    )


_ALL = _needs(*INDEPENDENT_LEADS)
TOTAL = Family(
    "High-frequency QRS",
    total,
    (
        Measure(
            "hf_qrs_rms_sum_uv",
            "HF-QRS RMS sum",
            "µV",
            "Sum over the 12 averaged leads of the RMS inside the QRS after a zero-phase 150-250 Hz band-pass, "
            "noise power subtracted",
            _ALL,
            "RMSsum",
        ),
        Measure(
            "hf_qrs_noise_sum_uv", "HF-QRS noise sum", "µV", "The same sum for the noise left in the average", _ALL
        ),
    ),
)
PER_LEAD = Family(
    "High-frequency QRS per lead",
    per_lead,
    tuple(
        Measure(
            f"hf_qrs_{lead.lower()}_uv",
            f"HF-QRS in {lead}",
            "µV",
            "One lead's term of `hf_qrs_rms_sum_uv`",
            _needs(lead),
        )
        for lead in STANDARD_LEADS
    ),
    "per_lead",
)
