"""Beat-to-beat series."""

import numpy as np
from matplotlib.figure import Figure

from heartage_model.app.report.style import BLUE, INK, ORANGE, add_legend, new_axes
from heartage_signal import Analysis
from heartage_signal.spectrum import HF_BAND_HZ, lomb_spectrum

HEIGHT_IN = 2.1


def plot_rr_series(analysis: Analysis) -> Figure:
    """Every RR interval; those that touch an ectopic or unreadable beat, or a pause, are marked."""
    beats = analysis.beats
    seconds, excluded = analysis.recording.start_s + beats.times_s, ~beats.nn & np.isfinite(beats.rr_ms)
    figure, axes = new_axes(HEIGHT_IN, "Time, s", "RR, ms")
    label = "normal to normal" if analysis.trust.rhythm == "sinus" else "between dominant beats"
    axes.plot(
        seconds,
        np.where(beats.nn, beats.rr_ms, np.nan),
        ".-",
        color=BLUE,
        linewidth=0.6,
        markersize=_dot(len(seconds)),
        label=label,
    )
    axes.plot(
        seconds[excluded], beats.rr_ms[excluded], "x", color=ORANGE, markersize=4, label=f"excluded ({excluded.sum()})"
    )
    add_legend(axes)
    return figure


def plot_rr_spectrum(analysis: Analysis) -> Figure:
    """The Lomb periodogram of the NN intervals, with the HF band."""
    hz, density = lomb_spectrum(*analysis.nn_series)
    figure, axes = new_axes(HEIGHT_IN, "Frequency, Hz", "1,000 ms²/Hz")
    axes.axvspan(*HF_BAND_HZ, color=BLUE, alpha=0.13, linewidth=0, label="HF band")
    axes.plot(hz, density / 1000, color=INK, linewidth=0.8)
    axes.set(xlim=(hz[0], hz[-1]), ylim=(0, None))
    add_legend(axes)
    return figure


def plot_qt_series(analysis: Analysis) -> Figure:
    """QT of each normal beat in leads II and V5."""
    beats = analysis.beats
    figure, axes = new_axes(HEIGHT_IN, "Time, s", "QT, ms")
    for lead, colour in (("II", BLUE), ("V5", ORANGE)):
        qt_ms = np.where(beats.nn, analysis.qt_series(lead), np.nan)
        if np.isfinite(qt_ms).any():
            axes.plot(
                analysis.recording.start_s + beats.times_s,
                qt_ms,
                ".-",
                color=colour,
                linewidth=0.5,
                markersize=_dot(len(qt_ms)),
                label=f"lead {lead}",
            )
    add_legend(axes)
    return figure


def _dot(beats: int) -> float:
    return 5 if beats < 40 else 2
