"""What the figures share: colours, sizes, and how they get into a page."""

import base64
import io

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, MUTED, BLUE, ORANGE, GREEN = "#1b1f24", "#6a737d", "#1f4e79", "#c75b12", "#2e7d5b"
PAPER_MINOR, PAPER_MAJOR = "#fadcdc", "#eea9a9"
NARROW_IN, WIDE_IN = 3.7, 7.4  # half a printed page, which is also a phone; a whole one
TEXT_PT = 8.5


def new_axes(height_in: float, xlabel: str = "", ylabel: str = "") -> tuple[Figure, Axes]:
    figure = Figure(figsize=(NARROW_IN, height_in), layout="constrained")
    axes = figure.add_subplot()
    axes.set_xlabel(xlabel, fontsize=TEXT_PT)
    axes.set_ylabel(ylabel, fontsize=TEXT_PT)
    tidy_axes(axes)
    return figure, axes


def tidy_axes(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    axes.tick_params(labelsize=TEXT_PT - 0.5, color=MUTED, length=3)


def add_legend(axes: Axes) -> None:
    """Above the plot, where it hides nothing."""
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, fontsize=TEXT_PT - 0.5,
                borderpad=0, handletextpad=0.3, columnspacing=1, handlelength=1.2)  # fmt: skip


def as_data_uri(figure: Figure) -> str:
    image = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "heartage", "path.simplify_threshold": 0.2}):
        figure.savefig(image, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
