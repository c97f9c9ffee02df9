"""One person's heart age and what makes it up; the gaps of a cohort."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from heartage_model.age.estimator import HeartAge
from heartage_model.age.figures import SEX_COLOURS
from heartage_model.app.report.style import BLUE, INK, MUTED, ORANGE, TEXT_PT, add_legend, new_axes
from heartage_model.app.summary import largest_effects

LISTED_EFFECTS = 11


def plot_heart_age(result: HeartAge) -> Figure:
    """Heart age with its 95% interval, beside body age."""
    figure, axes = new_axes(1.25, "Years")
    axes.plot(
        [result.heart_age_low, result.heart_age_high],
        [0, 0],
        color=BLUE,
        alpha=0.25,
        linewidth=12,
        solid_capstyle="butt",
    )
    axes.plot(result.heart_age, 0, "o", color=BLUE, markersize=9)
    axes.plot([result.age] * 2, [-0.55, 0.3], color=INK, linewidth=1.6)
    axes.text(
        result.heart_age,
        0.45,
        f"heart age {result.heart_age:.0f}",
        ha="center",
        fontsize=TEXT_PT,
        color=BLUE,
        weight="bold",
    )
    axes.text(result.age, -0.65, f"body age {result.age:g}", ha="center", va="top", fontsize=TEXT_PT, color=INK)
    low, high = min(result.heart_age_low, result.age), max(result.heart_age_high, result.age)
    axes.set(xlim=(max(low - 12, 0), high + 12), ylim=(-1.35, 1), yticks=[])
    axes.spines["left"].set_visible(False)
    return figure


def plot_years(result: HeartAge) -> Figure:
    """The years that each measure adds or removes; the bars sum to the gap."""
    labels, years = zip(*largest_effects(result.years, LISTED_EFFECTS), strict=True)
    figure, axes = new_axes(0.55 + 0.2 * len(years), "Years removed (−) or added (+)")
    bars = axes.barh(range(len(years)), years, color=[ORANGE if value > 0 else BLUE for value in years], height=0.7)
    axes.bar_label(bars, [f"{value:+.1f}".replace("-", "−") for value in years], fontsize=TEXT_PT - 1, padding=2)
    axes.set_yticks(range(len(years)), [label[:30] for label in labels], parse_math=False)
    axes.axvline(0, color=MUTED, linewidth=0.6)
    margin = 0.24 * (max(*years, 0) - min(*years, 0)) or 1
    axes.set(ylim=(len(years) - 0.4, -0.6), xlim=(min(*years, 0) - margin, max(*years, 0) + margin))
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    return figure


def plot_gap_distribution(rows: pd.DataFrame) -> Figure:
    """Heart age minus body age, by sex, in a table from `predict`."""
    figure, axes = new_axes(2.6, "Heart age minus body age, years", "Recordings")
    gaps = rows.gap_years.dropna()
    step = 1 if len(gaps) > 2000 else 2.5
    edges = (
        step * np.arange(np.floor(min(gaps.min(), -5) / step), np.ceil(max(gaps.max(), 5) / step) + 1)
        if len(gaps)
        else np.arange(2)
    )
    for sex, colour in SEX_COLOURS.items():
        counts, _ = np.histogram(gaps[rows.sex[gaps.index] == sex], edges)
        axes.stairs(counts, edges, color=colour, linewidth=1.4, label=sex)
    axes.axvline(0, color=MUTED, linewidth=0.6)
    add_legend(axes)
    return figure
