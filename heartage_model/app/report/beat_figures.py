"""The recording on ECG paper, and its averaged beat."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from heartage_model.app.report.style import (
    BLUE,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    PAPER_MAJOR,
    PAPER_MINOR,
    TEXT_PT,
    WIDE_IN,
    new_axes,
    tidy_axes,
)
from heartage_model.errors import InputError
from heartage_signal import Analysis, Features, Recording
from heartage_signal.averaging import lead_mixture
from heartage_signal.leads import LIMB_LEADS, STANDARD_LEADS

MM_PER_S, MM_PER_MV, MM_PER_INCH = 25, 10, 25.4
STRIP_S, ROW_MM, MARGIN_MM = 10, 35, 10
HEADROOM_MM, FOOTROOM_MM = 35, 20  # as much as an A4 sheet allows
STRIP_WIDTH_MM = MARGIN_MM + STRIP_S * MM_PER_S
# For each plane: its name, then across and up as (axis of X-Y-Z, sign, what that way is).
_PLANES = (
    ("Frontal", (0, 1, "left"), (1, -1, "up")),
    ("Transverse", (0, 1, "left"), (2, 1, "back")),
    ("Left sagittal", (2, 1, "back"), (1, -1, "up")),
)


def plot_strip(recording: Recording) -> Figure:
    """The first 10 s in the usual four columns above a rhythm strip, at true size for 25 mm/s and 10 mm/mV."""
    window = recording.window(0, STRIP_S)
    traces = dict(zip(window.leads, window.to_millivolts(), strict=True))
    limb = tuple(lead for lead in LIMB_LEADS if lead in traces)[:2]
    if len(limb) == 2:
        traces = dict(zip(LIMB_LEADS, lead_mixture(limb)[:6] @ [traces[lead] for lead in limb], strict=True)) | traces
    quarter = min(window.duration_s, STRIP_S) / 4
    pieces = [(lead, number % 3, number // 3 * quarter, quarter) for number, lead in enumerate(STANDARD_LEADS)]
    pieces.append(("II" if "II" in traces else window.leads[0], 3, 0, STRIP_S))
    if len(window.leads) <= 4 and len(traces) <= 4:
        pieces = [(lead, row, 0, STRIP_S) for row, lead in enumerate(traces)]
    height = ROW_MM * pieces[-1][1] + HEADROOM_MM + FOOTROOM_MM

    figure = Figure(figsize=(STRIP_WIDTH_MM / MM_PER_INCH, height / MM_PER_INCH))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, STRIP_WIDTH_MM), ylim=(0, height))
    axes.set_axis_off()
    for step, colour, width in ((1, PAPER_MINOR, 0.3), (5, PAPER_MAJOR, 0.5)):
        axes.vlines(np.arange(0, STRIP_WIDTH_MM + 1, step), 0, height, colour, linewidth=width, zorder=0)
        axes.hlines(np.arange(0, height + 1, step), 0, STRIP_WIDTH_MM, colour, linewidth=width, zorder=0)
    for lead, row, start_s, length_s in pieces:
        left, zero = MARGIN_MM + MM_PER_S * start_s, height - ROW_MM * row - HEADROOM_MM
        mv = traces.get(lead, np.array([]))[round(start_s * window.fs) : round((start_s + length_s) * window.fs)]
        if np.isfinite(mv).any():
            axes.plot(
                left + MM_PER_S * np.arange(len(mv)) / window.fs,
                zero + MM_PER_MV * (mv - np.nanmedian(mv)),
                INK,
                linewidth=0.55,
            )
        label = lead if np.isfinite(mv).any() else f"{lead}: no signal"
        axes.text(left + 1, zero + 11, label, fontsize=TEXT_PT + 0.5, weight="bold", color=BLUE, parse_math=False)
        if start_s:
            axes.vlines(left, zero - 3, zero + 3, INK, linewidth=0.8)
        elif recording.calibrated:
            axes.plot([1, 2.5, 2.5, 7.5, 7.5, 9], zero + MM_PER_MV * np.array([0, 0, 1, 1, 0, 0]), INK, linewidth=0.6)
    return figure


def plot_average_beats(analysis: Analysis) -> Figure:
    """Each lead's averaged beat with the boundaries that can be trusted. Limb leads share a scale, and chest leads."""
    beat, waves, trust = analysis.average_beat, analysis.waves, analysis.trust
    traces = (
        dict(zip(STANDARD_LEADS, analysis.leads, strict=True))
        if analysis.leads.any()
        else dict(zip(beat.leads, beat.mv, strict=True))
    )
    shown = slice(max(round(min(waves.p_on - 50, waves.qrs_on - 200)), 0), round(waves.t_off + 70))
    ms = (np.arange(beat.mv.shape[1]) - waves.qrs_on)[shown]
    spans = [
        (start, stop, colour)
        for start, stop, colour, needs in (
            (waves.p_on, waves.p_off, GREEN, {"sinus", "p_wave"}),
            (waves.qrs_on, waves.qrs_off, BLUE, {"qrs"}),
            (waves.qrs_off, waves.t_off, ORANGE, {"qrs", "t_end"}),
        )
        if needs.isdisjoint(trust.doubts)
    ]
    figure = Figure(figsize=(WIDE_IN, 4.6))
    panels = figure.subplots(
        3, 4, gridspec_kw={"left": 0.075, "right": 0.99, "top": 0.99, "bottom": 0.1, "wspace": 0.27, "hspace": 0.08}
    ).T.ravel()
    mv = np.array(list(traces.values()))[:, shown]
    for number, (axes, lead) in enumerate(zip(panels, traces, strict=False)):
        group = mv[:6] if number < 6 else mv[6:]
        margin = 0.08 * (np.ptp(group) or 1)
        for start, stop, colour in spans:
            axes.axvspan(start - waves.qrs_on, stop - waves.qrs_on, color=colour, alpha=0.13, linewidth=0)
        axes.axhline(0, color=MUTED, linewidth=0.4)
        if mv[number].any():
            axes.plot(ms, mv[number], color=MUTED if lead in trust.lead_faults else INK, linewidth=0.9)
        axes.set(
            xlim=(ms[0], ms[-1]), ylim=(group.min() - margin, group.max() + margin), xticks=np.arange(-200, ms[-1], 200)
        )
        axes.locator_params(axis="y", nbins=4)
        axes.text(
            0.03,
            0.96,
            f"{lead}, unusable" if lead in trust.lead_faults else lead,
            transform=axes.transAxes,
            va="top",
            fontsize=TEXT_PT,
            weight="bold",
            color=BLUE,
            parse_math=False,
        )
        tidy_axes(axes)
        axes.tick_params(labelbottom=number % 3 == 2)
    for axes in panels[len(traces) :]:
        axes.set_visible(False)
    figure.supxlabel("ms from QRS onset", fontsize=TEXT_PT)
    figure.supylabel(
        "mV, as the file states" if {"scale", "proportions"} & set(trust.doubts) else "mV", fontsize=TEXT_PT, x=0.005
    )
    return figure


def plot_vectorcardiogram(analysis: Analysis) -> Figure:
    """The QRS and T loops of the Kors leads in three planes, with the directions of their area vectors."""
    xyz, waves = analysis.xyz, analysis.waves
    loops = {"QRS": (xyz[:, waves.qrs], BLUE), "T": (xyz[:, waves.t], ORANGE)}
    reach = 1.12 * float(np.nan_to_num(abs(xyz[:, waves.qrs.start : waves.t.stop])).max()) or 1
    figure = Figure(figsize=(WIDE_IN, 2.9))
    panels = figure.subplots(
        1, 3, gridspec_kw={"left": 0.075, "right": 0.99, "top": 0.82, "bottom": 0.15, "wspace": 0.33}
    )
    for axes, (name, across, up) in zip(panels, _PLANES, strict=True):
        for label, (loop, colour) in loops.items():
            area = loop.sum(axis=1)
            arrow = 0.85 * reach * area / (np.linalg.norm(area) or 1)
            axes.plot(across[1] * loop[across[0]], up[1] * loop[up[0]], color=colour, linewidth=1.1, label=label)
            _arrow(axes, across[1] * arrow[across[0]], up[1] * arrow[up[0]], colour)
        for line in (axes.axhline, axes.axvline):
            line(0, color=MUTED, linewidth=0.4)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
        axes.set_title(name, fontsize=TEXT_PT + 0.5)
        axes.set_xlabel(f"mV, {across[2]} →", fontsize=TEXT_PT)
        axes.set_ylabel(f"mV, {up[2]} →", fontsize=TEXT_PT, labelpad=0)
        axes.locator_params(nbins=5)
        tidy_axes(axes)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="upper center", ncols=2, frameon=False, fontsize=TEXT_PT)
    return figure


def plot_hf_qrs(features: Features) -> Figure:
    """The 150-250 Hz RMS in each lead, from features extracted with `per_lead=True`."""
    if "hf_qrs_ii_uv" not in features:
        raise InputError("this needs features extracted with per_lead=True")
    values = np.array([features[f"hf_qrs_{lead.lower()}_uv"] for lead in STANDARD_LEADS])
    figure, axes = new_axes(2.1, ylabel="RMS, µV")
    axes.bar(STANDARD_LEADS, np.nan_to_num(values), color=BLUE, width=0.7)
    for place in np.flatnonzero(np.isnan(values)).tolist():
        axes.text(place, 0, " withheld", rotation=90, ha="center", va="bottom", fontsize=TEXT_PT - 1, color=MUTED)
    axes.tick_params(axis="x", labelsize=TEXT_PT - 1.5)
    return figure


def _arrow(axes: Axes, x: float, y: float, colour: str) -> None:
    style = {"arrowstyle": "-|>", "color": colour, "linewidth": 1.6, "alpha": 0.55, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", (x, y), (0, 0), arrowprops=style)
