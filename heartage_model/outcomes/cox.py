"""Cox regression by cumulative sums.

statsmodels gives the same estimates, but loops in Python over the event times, and its elastic net over the
covariates too. That is slow for the hundreds of fits of a penalty path or of subgroups.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import optimize, stats

from heartage_model.age.columns import Floats
from heartage_model.outcomes.follow_up import FollowUp, UndefinedError

MAX_STEPS = 50
MAX_LOG_RATIO = 15.0  # per standard deviation; beyond it the estimate is running off to infinity


@dataclass(frozen=True)
class HazardRatio:
    ratio: float
    low: float  # 95%
    high: float
    p: float


class PartialLikelihood:
    def __init__(self, covariates: Floats, follow_up: FollowUp, ties: Literal["efron", "breslow"] = "efron") -> None:
        order = np.lexsort((~follow_up.event, follow_up.time))  # events before the censorings of the same time
        self.x, self._time = covariates[order], follow_up.time[order]
        self._events = np.flatnonzero(follow_up.event[order])
        _, self._firsts, self._group, tied = np.unique(
            self._time[self._events], return_index=True, return_inverse=True, return_counts=True
        )
        self._risk_starts = self._events[self._firsts][self._group]
        # Efron: each of several tied events sees that much less of them still at risk.
        self._gone = (np.arange(len(self._events)) - self._firsts[self._group]) / tied[self._group] * (ties == "efron")
        self._events_so_far = np.searchsorted(self._time[self._events], self._time, "right")

    def evaluate(self, coefficients: Floats) -> tuple[float, Floats]:
        """The log likelihood and its gradient."""
        scores, weights, totals, expected = self._parts(coefficients)
        residuals = -weights * expected
        residuals[self._events] += 1
        return float(scores[self._events].sum() - np.log(totals).sum()), residuals @ self.x

    def information(self, coefficients: Floats) -> Floats:
        _, weights, totals, expected = self._parts(coefficients)
        means = self._at_risk(weights[:, None] * self.x) / totals[:, None]
        return (self.x.T * weights * expected) @ self.x - means.T @ means

    def baseline_hazard(self, coefficients: Floats, times: Floats) -> Floats:
        """Cumulative, for covariates of zero; NaN past the longest follow-up."""
        steps = np.cumsum(1 / self._at_risk(np.exp(self.x @ coefficients)[:, None]))
        hazards = np.append(0, steps)[np.searchsorted(self._time[self._events], times, "right")]
        return np.where(times <= self._time[-1], hazards, np.nan)

    def _at_risk(self, values: Floats) -> Floats:
        """For each event, the sums of (row, column) values over its risk set."""
        tied = np.add.reduceat(values[self._events], self._firsts)[self._group]
        return np.cumsum(values[::-1], axis=0)[::-1][self._risk_starts] - self._gone[:, None] * tied

    def _parts(self, coefficients: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        scores = self.x @ coefficients
        scores = np.maximum(scores - scores.max(), -600)  # short of underflow
        weights = np.exp(scores)
        totals = self._at_risk(weights[:, None])[:, 0]
        expected = np.append(0, np.cumsum(1 / totals))[self._events_so_far]
        expected[self._events] -= np.add.reduceat(self._gone / totals, self._firsts)[self._group]
        return scores, weights, totals, expected


def fit_cox(
    covariates: Floats, follow_up: FollowUp, ties: Literal["efron", "breslow"] = "efron"
) -> tuple[Floats, Floats]:
    """Coefficients and their standard errors, by Newton's method with step halving."""
    sds = covariates.std(axis=0)
    standard = (covariates - covariates.mean(axis=0)) / np.where(sds > 0, sds, 1)
    if np.linalg.matrix_rank(standard.T @ standard, rtol=1e-10) < len(sds):
        raise UndefinedError("a covariate is constant or follows from the others")
    likelihood, coefficients = PartialLikelihood(standard, follow_up, ties), np.zeros(len(sds))
    value, gradient = likelihood.evaluate(coefficients)
    for _ in range(MAX_STEPS):
        information = likelihood.information(coefficients)
        if abs(coefficients).max() > MAX_LOG_RATIO or np.linalg.eigvalsh(information)[0] < 1e-8:
            break
        step = np.linalg.solve(information, gradient)
        if abs(step).max() < 1e-8:
            return coefficients / sds, np.sqrt(np.linalg.inv(information).diagonal()) / sds
        while (trial := likelihood.evaluate(coefficients + step))[0] < value - 1e-9 * abs(value):
            step /= 2
        coefficients, (value, gradient) = coefficients + step, trial
    raise UndefinedError("the hazard ratio has no finite estimate, as when a group has no events")


def first_hazard_ratio(covariates: Floats, follow_up: FollowUp) -> HazardRatio:
    """Per unit of the first covariate, adjusted for the others."""
    coefficient, error = (float(values[0]) for values in fit_cox(covariates, follow_up))
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp(coefficient + error * stats.norm.ppf([0.5, 0.025, 0.975])).tolist()
    return HazardRatio(ratio, low, high, float(2 * stats.norm.sf(abs(coefficient) / error)))


def fit_elastic_net(
    likelihood: PartialLikelihood, penalty: float, l1_share: float, start: Floats | None = None
) -> Floats:
    """Minimises glmnet's objective. With each coefficient a difference of two non-negative ones, it is smooth."""
    rows, size = likelihood.x.shape

    def objective(parts: Floats) -> tuple[float, Floats]:
        coefficients = parts[:size] - parts[size:]
        value, gradient = likelihood.evaluate(coefficients)
        slope = penalty * (1 - l1_share) * coefficients - gradient / rows
        cost = penalty * (l1_share * parts.sum() + (1 - l1_share) * coefficients @ coefficients / 2)
        return cost - value / rows, np.concatenate([slope, -slope]) + penalty * l1_share

    start = np.zeros(size) if start is None else start
    parts = optimize.minimize(
        objective,
        np.maximum(np.concatenate([start, -start]), 0),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(0, np.inf),
        options={"ftol": 1e-12, "gtol": 1e-7},
    ).x
    return parts[:size] - parts[size:]
