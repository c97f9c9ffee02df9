"""NeuroKit2 with its default settings, giving what we give."""

import warnings

import neurokit2
import numpy as np
import pandas as pd

from heartage_signal import Recording

_MARKS = {"p_on": "P_Onsets", "p_off": "P_Offsets", "qrs_on": "R_Onsets", "qrs_off": "R_Offsets", "t_off": "T_Offsets"}


def process_all_leads(recording: Recording) -> None:
    with warnings.catch_warnings(action="ignore"):
        for lead in recording.to_millivolts():
            neurokit2.ecg_process(lead.astype(float), sampling_rate=round(recording.fs))


def beat_samples(recording: Recording) -> np.ndarray:
    """In the first lead."""
    fs = round(recording.fs)
    cleaned = neurokit2.ecg_clean(recording.to_millivolts()[0].astype(float), sampling_rate=fs)
    return np.asarray(neurokit2.ecg_peaks(cleaned, sampling_rate=fs)[1]["ECG_R_Peaks"])


def marks_ms(recording: Recording) -> pd.DataFrame:
    """Each beat's boundaries in lead II; no rows where NeuroKit2 raises."""
    lead = recording.to_millivolts()[recording.leads.index("II")].astype(float)
    try:
        with warnings.catch_warnings(action="ignore"):
            found = neurokit2.ecg_process(lead, sampling_rate=round(recording.fs))[1]
        return (
            pd.DataFrame({ours: found[f"ECG_{theirs}"] for ours, theirs in _MARKS.items()}, dtype=float)
            * 1000
            / recording.fs
        )
    except (ValueError, IndexError, KeyError):
        return pd.DataFrame(columns=list(_MARKS), dtype=float)
