"""Heart age against body age, as in the paper's figures."""

import pandas as pd
from matplotlib.figure import Figure

SEX_COLOURS = {"male": "#1f4e79", "female": "#d1700e"}
MAX_PANELS, COLUMNS = 12, 3
MAX_POINTS = 4000  # per panel; more only hide each other


def plot_heart_ages(rows: pd.DataFrame) -> Figure:
    """One panel for each `group` (the largest twelve) of a table with `age`, `sex` and `heart_age`."""
    rows = rows.dropna(subset=["age", "heart_age"])
    groups = rows["group"].fillna("") if "group" in rows else pd.Series("", rows.index)
    names = sorted(groups.value_counts().index[:MAX_PANELS]) or [""]
    across = min(len(names), COLUMNS)
    down = -(-len(names) // across)
    figure = Figure(figsize=(0.8 + 3.2 * across, 3.6 * down), layout="constrained")
    panels = figure.subplots(down, across, squeeze=False, sharex=True, sharey=True).ravel()
    for axes, name in zip(panels, names, strict=False):
        group = rows[groups == name]
        shown = group.sample(min(len(group), MAX_POINTS), random_state=0)
        style = {"s": 18, "alpha": 0.8} if len(shown) < 300 else {"s": 6, "alpha": 0.4}
        for sex, colour in SEX_COLOURS.items():
            some = shown[shown.sex == sex]
            axes.scatter(some.age, some.heart_age, color=colour, linewidths=0, label=sex, rasterized=True, **style)
        axes.axline((20, 20), slope=1, color="0.3", linewidth=1)
        above = f", {(group.heart_age > group.age).mean():.0%} above" if len(group) else ""
        axes.set_title(f"{str(name)[:40]}\nn = {len(group):,}{above}".strip(), fontsize=10, parse_math=False)
        axes.set(xlabel="Body age, years", xlim=(15, 100), ylim=(0, 122))
        axes.spines[["top", "right"]].set_visible(False)
    for axes in panels[len(names) :]:
        axes.set_visible(False)
    for axes in panels[::across]:
        axes.set_ylabel("Heart age, years")
    panels[0].legend(frameon=False, loc="lower right", markerscale=2)
    return figure
