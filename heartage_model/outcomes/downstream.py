"""Outcome models on a table of measures or embeddings: five fixed folds, judged on one test set."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from heartage_model.age.columns import Floats
from heartage_model.errors import InputError
from heartage_model.outcomes.discrimination import discrimination
from heartage_model.outcomes.follow_up import (
    CONVENTIONS,
    Convention,
    Flags,
    FollowUp,
    UndefinedError,
    check_horizons,
    read_follow_up,
)
from heartage_model.outcomes.learners import Calibration, learn_classifier, learn_cox
from heartage_model.outcomes.splits import (
    ENCODER_SPLIT,
    LEARNED_FROM,
    Fold,
    patient_column,
    patient_folds,
    patient_names,
)
from heartage_model.outcomes.survival import Tertiles, concordance
from heartage_model.variables import as_numbers, require_columns

HORIZONS_YEARS = (1.0, 3.0, 5.0, 10.0)


@dataclass(frozen=True, eq=False)
class Downstream:
    models: list[Any]  # one per fold; for classifiers, a dict by horizon
    folds: pd.DataFrame  # each fold's choices, and its figures on the test set
    predictions: pd.DataFrame  # for the test rows, the mean over the folds, with the table's index
    rows_dropped: int
    withheld: dict[str, str]  # horizons that the follow-up cannot support

    @property
    def summary(self) -> pd.DataFrame:
        """Mean and standard deviation over the folds."""
        return self.folds.select_dtypes("number").agg(["mean", "std"]).T


@dataclass(frozen=True, eq=False)
class _Data:
    features: Floats
    follow_up: FollowUp
    folds: list[Fold]
    test_index: pd.Index
    rows_dropped: int

    def part(self, rows: Flags) -> tuple[Floats, FollowUp]:
        return self.features[rows], self.follow_up[rows]

    def labelled(self, rows: Flags, horizon: float, convention: Convention) -> tuple[Floats, Flags]:
        counted, positive = self.follow_up[rows].labels(horizon, convention)
        return self.features[rows][counted], positive


def fit_cox_models(table: pd.DataFrame, *, horizons: Sequence[float] = HORIZONS_YEARS, **design: Any) -> Downstream:
    """Elastic-net Cox models, with risks at the horizons, in the unit of the time column.

    `design` names the columns `features`, `time`, `event`, and optionally `patient` (by default `subject` or `patient`,
    and without those each row is its own) and `stratify`; it may give `censor_at` and `seed`. Missing features take the
    training rows' median. In a table of CT embeddings, patients whom the encoder learned from stay out of the test set.
    """
    data, times = _prepare(table, horizons, **design), np.array(horizons, float)
    features, follow_up = data.part(data.folds[0].test)
    models = [learn_cox(data.part(fold.training), data.part(fold.validation), times) for fold in data.folds]
    rows, withheld = [], {}
    for model in models:
        score = model.score(features)
        row = {
            "penalty": model.penalty,
            "features_kept": np.count_nonzero(model.coefficients),
            "tertile_hazard_ratio": np.nan,
        }
        row["c_index"] = concordance(score, follow_up)[0]
        with suppress(UndefinedError):
            row["tertile_hazard_ratio"] = Tertiles.of(score, follow_up).hazard_ratio().ratio
        for horizon, risk in zip(horizons, model.risks(features).T, strict=True):
            try:
                if np.isnan(risk).any():
                    raise UndefinedError("nobody was followed that long")
                counted, positive = follow_up.labels(horizon, "with_fu")
                row |= _figures(risk[counted], positive, None, horizon)
            except UndefinedError as error:
                withheld[f"{horizon:g}"] = str(error)
        rows.append(row)
    risks = np.mean([model.risks(features) for model in models], axis=0)
    predictions = pd.DataFrame(risks, data.test_index, [f"risk_{horizon:g}" for horizon in horizons])
    predictions.insert(0, "cox_score", np.mean([model.score(features) for model in models], axis=0))
    return Downstream(models, pd.DataFrame(rows), predictions, data.rows_dropped, withheld)


def fit_horizon_classifiers(
    table: pd.DataFrame,
    *,
    horizons: Sequence[float] = HORIZONS_YEARS,
    convention: Convention = "with_fu",
    calibration: Calibration = "platt",
    **design: Any,
) -> Downstream:
    """For each horizon and fold, the best in validation of boosted trees, a random forest and a perceptron.

    `design` is as for `fit_cox_models`. The threshold for sensitivity and specificity is chosen in validation too.
    """
    if convention not in CONVENTIONS or calibration not in get_args(Calibration):
        raise InputError(
            f"the convention is {' or '.join(CONVENTIONS)}, and the calibration {' or '.join(get_args(Calibration))}"
        )
    data = _prepare(table, horizons, **design)
    test, predictions, withheld = data.folds[0].test, {}, {}
    models: list[dict[float, Any]] = [{} for _ in data.folds]
    rows: list[dict[str, Any]] = [{} for _ in data.folds]
    for horizon in horizons:
        try:
            parts = [
                [data.labelled(some, horizon, convention) for some in (fold.training, fold.validation, test)]
                for fold in data.folds
            ]
        except UndefinedError as error:
            withheld[f"{horizon:g}"] = f"in one of the splits, {error}"
            continue
        for by_horizon, row, (training, validation, unseen) in zip(models, rows, parts, strict=True):
            model = by_horizon[horizon] = learn_classifier(training, validation, calibration, design.get("seed", 0))
            threshold = discrimination(model.risk(validation[0]), validation[1])["threshold"]
            row |= {f"model_{horizon:g}": model.name} | _figures(model.risk(unseen[0]), unseen[1], threshold, horizon)
        predictions[f"risk_{horizon:g}"] = np.mean(
            [by_horizon[horizon].risk(data.features[test]) for by_horizon in models], axis=0
        )
    if not predictions:
        raise InputError(
            "no horizon can be fitted: " + "; ".join(f"at {horizon}, {reason}" for horizon, reason in withheld.items())
        )
    return Downstream(
        models, pd.DataFrame(rows), pd.DataFrame(predictions, data.test_index), data.rows_dropped, withheld
    )


def fit_prefixes(
    fit: Callable[..., Downstream], table: pd.DataFrame, *, features: Sequence[str], **design: Any
) -> dict[int, Downstream]:
    """`fit_cox_models` or `fit_horizon_classifiers` on the first 8, 16, 32, ... features, and on all of them."""
    lengths = [1 << power for power in range(3, (len(features) - 1).bit_length())] + [len(features)]
    require_columns(table, features)
    # Rows without the shortest prefix would count for the longer ones alone, and shift their splits.
    usable = table[list(features[: lengths[0]])].notna().any(axis=1)
    table = table.assign(**{name: table[name].where(usable) for name in features}) if not usable.all() else table
    return {length: fit(table, features=features[:length], **design) for length in lengths}


def _prepare(
    table: pd.DataFrame,
    horizons: Sequence[float],
    *,
    features: Sequence[str],
    time: str,
    event: str,
    patient: str | None = None,
    stratify: str | None = None,
    censor_at: float | None = None,
    seed: int = 0,
) -> _Data:
    patient = patient or patient_column(table)
    if ENCODER_SPLIT in table and not patient:
        raise InputError(
            "embeddings need a column named subject, or --patient; if nobody has two scans, --patient path"
        )
    require_columns(table, [*features, time, event, *filter(None, (patient, stratify))])
    check_horizons(list(horizons), censor_at)
    if not features or not horizons or {time, event} & set(features):
        raise InputError("give at least one feature and one horizon; the time and the event cannot be features")
    values = np.column_stack([as_numbers(table[name]) for name in features])
    patients = patient_names(table[patient]).to_numpy() if patient else np.arange(len(table))
    follow_up, rows = read_follow_up(table, time, event, np.isfinite(values).any(axis=1) & (patients != ""), censor_at)
    if all(len(np.unique(column[np.isfinite(column)])) < 2 for column in values[rows].T):
        raise InputError("every feature is constant")
    strata = table[stratify].astype("string").fillna("").to_numpy()[rows] if stratify else None
    splits = table.get(ENCODER_SPLIT, pd.Series("", table.index)).astype("string").str.lower()
    barred = splits.isin(LEARNED_FROM).groupby(patients).transform("any").to_numpy()  # also by a row that is dropped
    folds = patient_folds(patients[rows], follow_up.event, strata, seed, barred[rows])
    return _Data(values[rows], follow_up, folds, table.index[rows][folds[0].test], int((~rows).sum()))


def _figures(risk: Floats, positive: Flags, threshold: float | None, horizon: float) -> dict[str, float]:
    """Without a threshold from validation, none of the figures that need one."""
    found = discrimination(risk, positive, threshold) | {"brier": np.square(risk - positive).mean()}
    names = ("auroc", "auprc", "brier", *(() if threshold is None else ("sensitivity", "specificity", "f1")))
    return {f"{name}_{horizon:g}": found[name] for name in names}
