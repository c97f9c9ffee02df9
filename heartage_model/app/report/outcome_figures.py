"""Figures of an outcome evaluation, drawn from its result alone."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from heartage_model.app.report.style import BLUE, MUTED, ORANGE, TEXT_PT, add_legend, new_axes
from heartage_model.outcomes.discrimination import ROC_POINTS

HEIGHT_IN = 3.0


def plot_incidence(result: dict[str, Any], score: str) -> Figure:
    """Cumulative incidence in each tertile of a score."""
    curve = result["scores"][score]["tertile_incidence_curve"]
    figure, axes = new_axes(HEIGHT_IN - 0.5, "Time", "With an event, %")
    for risks, label, colour in zip(
        curve["risks"], ("low", "middle", "high tertile"), (BLUE, MUTED, ORANGE), strict=True
    ):
        axes.step(curve["times"], 100 * np.array(risks, float), where="post", color=colour, label=label)
    add_legend(axes)
    return figure


def plot_roc(result: dict[str, Any], horizon: str, convention: str = "with_fu") -> Figure:
    figure, axes = new_axes(HEIGHT_IN, "1 − specificity", "Sensitivity")
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.6)
    return _per_score(figure, axes, result, horizon, convention, "roc_curve", lambda curve: (ROC_POINTS, curve))


def plot_calibration(result: dict[str, Any], horizon: str, convention: str = "with_fu") -> Figure:
    """Observed against predicted risk in tenths of the rows."""
    figure, axes = new_axes(HEIGHT_IN, "Predicted risk", "Observed share")
    axes.axline((0, 0), slope=1, color=MUTED, linewidth=0.6)
    return _per_score(
        figure,
        axes,
        result,
        horizon,
        convention,
        "calibration_curve",
        lambda curve: (curve["predicted"], curve["observed"], ".-"),
    )


def plot_decision_curve(result: dict[str, Any], horizon: str) -> Figure:
    """Net benefit with censoring taken into account, beside treating everyone and no one."""
    figure, axes = new_axes(HEIGHT_IN, "Risk threshold", "Net benefit")
    curve = next(
        at["decision_curve"]
        for one in result["scores"].values()
        if "decision_curve" in (at := one["horizons"][horizon])
    )
    everyone = np.array(curve["treat_all"], float)
    axes.plot(curve["thresholds"], everyone, "--", color=MUTED, linewidth=0.8)
    axes.axhline(0, color=MUTED, linewidth=0.6)
    top = max(np.nan_to_num(everyone[0]), 0.01)
    axes.set_ylim(-0.2 * top, 1.25 * top)
    return _per_score(
        figure,
        axes,
        result,
        horizon,
        None,
        "decision_curve",
        lambda one: (one["thresholds"], np.array(one["net_benefit"], float)),
    )


def _per_score(
    figure: Figure, axes: Axes, result: dict[str, Any], horizon: str, convention: str | None, key: str, points: Any
) -> Figure:
    lines = {}
    for number, (name, score) in enumerate(result["scores"].items()):
        found = score["horizons"][horizon][convention] if convention else score["horizons"][horizon]
        if key in found:
            (lines[name[:24].replace("$", r"\$")],) = axes.plot(*points(found[key]), color=f"C{number}", linewidth=1.2)
    axes.legend(lines.values(), list(lines), frameon=False, fontsize=TEXT_PT - 0.5)
    return figure
