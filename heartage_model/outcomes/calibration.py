"""For scores that are probabilities: are they right, and would acting on them help?"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.calibration import calibration_curve
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.tools.sm_exceptions import PerfectSeparationWarning

from heartage_model.age.columns import Floats
from heartage_model.outcomes.follow_up import Flags, FollowUp, UndefinedError
from heartage_model.outcomes.survival import cumulative_incidence

DECISION_THRESHOLDS = np.arange(1, 21) / 40
CALIBRATION_GROUPS = 10
_EDGE = 1e-9


def is_probability(score: Floats) -> bool:
    return bool(score.min() >= 0 and score.max() <= 1 and ((score > 0) & (score < 1)).any())


def log_odds(risk: Floats) -> Floats:
    return logit(np.clip(risk, _EDGE, 1 - _EDGE))


def accuracy(risk: Floats, positive: Flags) -> dict[str, Any]:
    observed, predicted = calibration_curve(positive, risk, n_bins=CALIBRATION_GROUPS, strategy="quantile")
    return {
        "brier": np.square(risk - positive).mean(),
        "calibration_curve": {"predicted": predicted, "observed": observed},
        "decision_curve": _decision_curve(risk, lambda treated: positive[treated].mean()),
    }


def calibration_line(risk: Floats, positive: Flags) -> dict[str, float]:
    """The slope, ideally 1, and the intercept with the slope fixed at 1, ideally 0."""
    ones = np.ones((len(risk), 1))
    return {
        "calibration_slope": float(_logistic(positive, np.column_stack([ones, log_odds(risk)])).params[1]),
        "calibration_in_the_large": float(_logistic(positive, ones, log_odds(risk)).params[0]),
    }


def as_risk(score: Floats, positive: Flags) -> Floats:
    """A marker on the scale of a probability, by logistic regression on these rows."""
    return _logistic(positive, np.column_stack([np.ones(len(score)), score - score.mean()])).fittedvalues


def survival_decision_curve(risk: Floats, follow_up: FollowUp, horizon: float) -> dict[str, Any]:
    """With the event rate among the treated from Kaplan-Meier, so that censored rows count."""
    return _decision_curve(risk, lambda treated: cumulative_incidence(follow_up[treated], np.array([horizon]))[0])


def _decision_curve(risk: Floats, event_rate: Callable[[Flags], float]) -> dict[str, Any]:
    def net_benefit(share: float, rate: float, threshold: Any) -> Any:
        return share * (rate - (1 - rate) * threshold / (1 - threshold))

    benefits = [
        net_benefit(treated.mean(), event_rate(treated), threshold) if (treated := risk >= threshold).any() else 0.0
        for threshold in DECISION_THRESHOLDS
    ]
    everyone = net_benefit(1, event_rate(np.ones(len(risk), bool)), DECISION_THRESHOLDS)
    return {"thresholds": DECISION_THRESHOLDS, "net_benefit": benefits, "treat_all": everyone}


def _logistic(positive: Flags, design: Floats, offset: Floats | None = None) -> Any:
    score = design[:, -1]
    if design.shape[1] > 1 and (
        score[positive].min() >= score[~positive].max() or score[positive].max() <= score[~positive].min()
    ):
        raise UndefinedError("the score is constant, or separates the events completely")
    with warnings.catch_warnings(action="ignore", category=PerfectSeparationWarning), np.errstate(over="ignore"):
        return GLM(positive.astype(float), design, Binomial(), offset=offset).fit()
