"""How well a score orders and separates times to an event."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

from heartage_model.age.columns import Floats
from heartage_model.outcomes.cox import HazardRatio, first_hazard_ratio
from heartage_model.outcomes.follow_up import FollowUp, UndefinedError

Integers = NDArray[np.int64]


def concordance(score: Floats, follow_up: FollowUp) -> tuple[float, float]:
    """Harrell's C for a score that is higher at higher risk, and its infinitesimal-jackknife standard error."""
    order = (
        2 * rankdata(follow_up.time, "dense").astype(np.int64) + ~follow_up.event
    )  # a censoring outlasts a tied event
    rank, event = rankdata(score, "dense").astype(np.int64), follow_up.event
    # Every row as the later one of a pair, and every event as the earlier one.
    pairs, wins = _pairs_and_wins(order[event], rank.max() - rank[event], order, rank.max() - rank)
    own_pairs, own_wins = _pairs_and_wins(order.max() - order, rank, order.max() - order[event], rank[event])
    if not own_pairs.any():
        raise UndefinedError("nobody outlasts another's event")
    c_index = own_wins.sum() / own_pairs.sum()
    influence = wins - c_index * pairs
    influence[event] += own_wins - c_index * own_pairs
    return float(c_index), float(np.linalg.norm(influence) / own_pairs.sum())


def _pairs_and_wins(order: Integers, rank: Integers, asked_order: Integers, asked_rank: Integers) -> tuple[Any, Floats]:
    """For each asked point: how many points come before it, and how many of those rank lower, a tie counting half.

    A lower rank first differs at one bit, so one sorted search per bit counts them, without visiting pairs.
    """
    span = max(order.max(), asked_order.max()) + 1

    def earlier_with(keys: Integers, asked: Integers) -> Any:
        sorted_keys = np.sort(keys * span + order)
        return np.searchsorted(sorted_keys, asked * span + asked_order) - np.searchsorted(sorted_keys, asked * span)

    wins = 0.5 * earlier_with(rank, asked_rank)
    for bit in range(int(asked_rank.max()).bit_length()):
        wins += (asked_rank >> bit & 1) * earlier_with(rank >> bit, asked_rank >> bit ^ 1)
    return np.searchsorted(np.sort(order), asked_order), wins


def cumulative_incidence(follow_up: FollowUp, times: Floats) -> Floats:
    """One minus Kaplan-Meier's estimate; NaN after the last person was lost."""
    if not follow_up.event.any():
        return np.where(times <= follow_up.time.max(initial=-1), 0.0, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):  # in its standard errors, which we do not use
        curve = SurvfuncRight(follow_up.time, follow_up.event)
    survival = np.append(1, curve.surv_prob)[np.searchsorted(curve.surv_times, times, "right")]
    return np.where((times <= follow_up.time.max()) | (survival < 1e-12), 1 - survival, np.nan)


@dataclass(frozen=True, eq=False)
class Tertiles:
    follow_up: FollowUp
    level: Integers  # 0, 1 or 2; a score on a cut point belongs to the lower tertile

    @classmethod
    def of(cls, score: Floats, follow_up: FollowUp) -> "Tertiles":
        level = np.searchsorted(np.quantile(score, [1 / 3, 2 / 3]), score)
        if len(np.unique(level)) < 3:
            raise UndefinedError("the score has too many ties to make three groups")
        return cls(follow_up, level)

    def hazard_ratio(self) -> HazardRatio:
        """High against low, in a model with all three."""
        return first_hazard_ratio(np.column_stack([self.level == 2, self.level == 1]).astype(float), self.follow_up)

    def log_rank(self) -> tuple[float, float]:
        """χ² with two degrees of freedom, and its p value."""
        try:
            chi2, p = survdiff(self.follow_up.time, self.follow_up.event, self.level)
        except np.linalg.LinAlgError as error:
            raise UndefinedError("a tertile is never at risk at an event") from error
        return float(chi2), float(p)

    def incidence(self, times: Floats) -> Floats:
        """(tertile, time)."""
        return np.array([cumulative_incidence(self.follow_up[self.level == level], times) for level in range(3)])
