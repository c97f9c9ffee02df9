"""Every statistic of the protocol for one or more scores, on the same rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from heartage_model.age.columns import Floats
from heartage_model.errors import InputError
from heartage_model.outcomes import calibration
from heartage_model.outcomes.cox import HazardRatio, first_hazard_ratio
from heartage_model.outcomes.discrimination import delong, discrimination, reclassification
from heartage_model.outcomes.follow_up import (
    CONVENTIONS,
    Flags,
    FollowUp,
    UndefinedError,
    check_horizons,
    read_follow_up,
)
from heartage_model.outcomes.survival import Tertiles, concordance
from heartage_model.variables import as_numbers, require_columns, spelling

MAX_LEVELS = 30  # of a subgroup or a categorical covariate
MAX_SCORES = 30  # every pair is compared
CURVE_POINTS = 61

Result = dict[str, Any]


def evaluate(
    table: pd.DataFrame,
    *,
    time: str,
    event: str,
    scores: Sequence[str],
    horizons: Sequence[float] = (),
    adjust: Sequence[str] = (),
    by: Sequence[str] = (),
    threshold: float | None = None,
    censor_at: float | None = None,
) -> Result:
    """The result as plain dicts, lists and numbers. A higher score is taken as a higher risk.

    Rows that lack the time, the event, a score or a covariate are dropped for all scores, and counted.
    A statistic that the rows cannot give is left out, with its reason under `withheld` in its place.
    """
    require_columns(table, [time, event, *scores, *adjust, *by])
    check_horizons(list(horizons), censor_at)
    if not 1 <= len(scores) <= MAX_SCORES:
        raise InputError(f"give 1 to {MAX_SCORES} scores")
    values = {name: as_numbers(table[name]) for name in scores}
    covariates = {name: _covariate(table[name]) for name in adjust}
    missing = {name: np.isnan(some.reshape(len(table), -1)).any(axis=1) for name, some in (values | covariates).items()}
    follow_up, rows = read_follow_up(table, time, event, ~np.any(list(missing.values()), axis=0), censor_at)
    if constant := [name for name in scores if not np.ptp(values[name][rows])]:
        raise InputError(f"the score {constant[0]} is constant, so it cannot rank anyone")

    probabilities = {name for name in scores if calibration.is_probability(values[name][rows])}
    values, covariates = ({name: some[rows] for name, some in part.items()} for part in (values, covariates))
    sample = _Sample(follow_up, values, covariates, probabilities, horizons, threshold)
    subgroups = {}
    for name in by:
        levels = _levels(table[name])[rows]
        subgroups[name] = {level or "missing": sample.only(levels == level).result() for level in np.unique(levels)}
    counts = {
        "rows_in_table": len(table),
        "rows_dropped": int((~rows).sum()),
        "rows_lacking": {name: some.sum() for name, some in missing.items() if some.any()},
    }
    settings = {"time": time, "event": event, "adjust": list(adjust), "censor_at": censor_at, "threshold": threshold}
    return plain({"settings": settings} | counts | sample.result() | {"subgroups": subgroups})


def plain(value: Any) -> Any:
    """For JSON: Python's own types, and None for what is not finite."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value


@dataclass(frozen=True, eq=False)
class _Sample:
    follow_up: FollowUp
    scores: dict[str, Floats]
    covariates: dict[str, Floats]
    probabilities: set[str]
    horizons: Sequence[float]
    threshold: float | None

    def only(self, rows: Flags) -> "_Sample":
        scores, covariates = (
            {name: values[rows] for name, values in part.items()} for part in (self.scores, self.covariates)
        )
        return _Sample(self.follow_up[rows], scores, covariates, self.probabilities, self.horizons, self.threshold)

    def result(self) -> Result:
        result: Result = {
            "rows": len(self.follow_up),
            "events": self.follow_up.event.sum(),
            "scores": {},
            "comparisons": [],
        }
        if not result["events"]:
            return result | {"withheld": {"all": "there are no events"}}
        result["scores"] = {name: self._survival(name) | {"horizons": self._by_horizon(name)} for name in self.scores}
        result["comparisons"] = [
            {"score": one, "reference": other, "horizons": self._by_horizon(one, other)}
            for one, other in combinations(self.scores, 2)
        ]
        return result

    def _survival(self, name: str) -> Result:
        score, follow_up = self.scores[name], self.follow_up
        result: Result = {"is_probability": name in self.probabilities, "sd": score.std(ddof=min(len(score) - 1, 1))}
        with _unless_undefined(result, "c_index"):
            result["c_index"], result["c_index_se"] = concordance(score, follow_up)
        with _unless_undefined(result, "hazard_ratio_per_unit"):
            result |= _spelt_out("hazard_ratio_per_unit", first_hazard_ratio(score[:, None], follow_up))
        if others := [_varying(values) for other, values in self.covariates.items() if other != name]:
            with _unless_undefined(result, "adjusted_hazard_ratio_per_unit"):
                result |= _spelt_out(
                    "adjusted_hazard_ratio_per_unit", first_hazard_ratio(np.column_stack([score, *others]), follow_up)
                )
        with _unless_undefined(result, "tertile_hazard_ratio"):
            tertiles, times = Tertiles.of(score, follow_up), np.linspace(0, follow_up.time.max(), CURVE_POINTS)
            at_horizons = tertiles.incidence(np.array(self.horizons, float)).T
            result["tertile_incidence"] = {
                f"{horizon:g}": risks for horizon, risks in zip(self.horizons, at_horizons, strict=True)
            }
            result["tertile_incidence_curve"] = {"times": times, "risks": tertiles.incidence(times)}
            result["log_rank_chi2"], result["log_rank_p"] = tertiles.log_rank()
            result |= _spelt_out("tertile_hazard_ratio", tertiles.hazard_ratio())
        return result

    def _by_horizon(self, *names: str) -> Result:
        """For one score, or a pair to compare."""
        results: Result = {}
        for horizon in self.horizons:
            at_horizon = results[f"{horizon:g}"] = {convention: {} for convention in CONVENTIONS}
            for convention in CONVENTIONS:
                with _unless_undefined(result := at_horizon[convention], "all"):
                    rows, positive = self.follow_up.labels(horizon, convention)
                    result |= {"rows": len(positive), "events": positive.sum()}
                    (self._classify if len(names) == 1 else self._compare)(
                        result, {name: self.scores[name][rows] for name in names}, positive
                    )
            if len(names) == 1 and names[0] in self.probabilities:
                results[f"{horizon:g}"]["decision_curve"] = calibration.survival_decision_curve(
                    self.scores[names[0]], self.follow_up, horizon
                )
        return results

    def _classify(self, result: Result, scores: dict[str, Floats], positive: Flags) -> None:
        ((name, score),) = scores.items()
        result |= discrimination(score, positive, self.threshold)
        if name in self.probabilities:
            result |= calibration.accuracy(score, positive)
            with _unless_undefined(result, "calibration_slope"):
                result |= calibration.calibration_line(score, positive)

    def _compare(self, result: Result, scores: dict[str, Floats], positive: Flags) -> None:
        one, other = scores.values()
        with _unless_undefined(result, "delong_p"):
            result |= delong(one, other, positive)
        # Whether a risk went up has no meaning between different scales.
        result["nri_on"] = "the scores" if scores.keys() <= self.probabilities else "logistic fits of the scores"
        with _unless_undefined(result, "nri"):
            if not scores.keys() <= self.probabilities:
                one, other = calibration.as_risk(one, positive), calibration.as_risk(other, positive)
            result |= reclassification(one, other, positive)


@contextmanager
def _unless_undefined(result: Result, name: str) -> Iterator[None]:
    try:
        yield
    except UndefinedError as error:
        result.setdefault("withheld", {})[name] = str(error)


def _spelt_out(name: str, ratio: HazardRatio) -> dict[str, float]:
    return {name: ratio.ratio, f"{name}_low": ratio.low, f"{name}_high": ratio.high, f"{name}_p": ratio.p}


def _levels(column: pd.Series) -> np.ndarray:
    places, values = pd.factorize(column, use_na_sentinel=False)
    names = [spelling(value) for value in values[: 10 * MAX_LEVELS]]
    if len(set(names)) > MAX_LEVELS or len(names) < len(values):
        raise InputError(
            f"{column.name} has more than {MAX_LEVELS} different values: make a column of categories from it"
        )
    return np.array(names)[places]


def _covariate(column: pd.Series) -> Floats:
    """(row, 1) for numbers; (row, level) indicators for categories."""
    if pd.api.types.is_numeric_dtype(column):
        return as_numbers(column)[:, None]
    levels = _levels(column)[:, None]
    return np.where(levels == "", np.nan, levels == np.unique(levels))


def _varying(covariate: Floats) -> Floats:
    """The columns that vary in these rows, less a category's first, which is its reference."""
    return covariate[:, np.ptp(covariate, axis=0) > 0][:, int(covariate.shape[1] > 1) :]
