"""The page of an outcome evaluation."""

from collections.abc import Callable
from typing import Any

from heartage_model.app.report import outcome_figures
from heartage_model.app.report.page import render
from heartage_model.app.report.style import as_data_uri


def outcome_page(result: dict[str, Any], *, name: str = "Outcomes") -> str:
    """A self-contained HTML page for the result of `heartage_model.outcomes.evaluate`."""
    scores = result["scores"]
    incidence = {
        score: as_data_uri(outcome_figures.plot_incidence(result, score))
        for score in scores
        if "tertile_incidence_curve" in scores[score]
    }
    by_horizon: dict[str, dict[str, str]] = {}
    for horizon in next(iter(scores.values()))["horizons"]:
        found = {key for score in scores.values() for key in score["horizons"][horizon]["with_fu"]}
        plots: dict[str, tuple[str, Callable[..., Any]]] = {
            "ROC curves": ("roc_curve", outcome_figures.plot_roc),
            "Calibration": ("calibration_curve", outcome_figures.plot_calibration),
            "Decision curves; dashed is treating everyone": ("decision_curve", outcome_figures.plot_decision_curve),
        }
        by_horizon[horizon] = {
            title: as_data_uri(plot(result, horizon)) for title, (key, plot) in plots.items() if key in found
        }
    return render("outcomes.html", name=name, result=result, incidence=incidence, by_horizon=by_horizon)
