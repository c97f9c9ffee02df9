"""What the paper reports of a fitted model: parameters, gaps by group, and the case for separate sexes."""

from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd
from msgspec.structs import replace
from scipy import stats

from heartage_model.age.columns import SEXES, Floats, People
from heartage_model.age.composite import Term
from heartage_model.age.estimator import Estimates
from heartage_model.age.fitting.likelihood import evaluate, quadratic_fit
from heartage_model.age.fitting.study import HEALTHY, Study
from heartage_model.age.model import Likelihood, Model

MAX_LISTED_TERMS = 20


@dataclass(frozen=True, eq=False)
class FitResult:
    model: Model
    predictions: pd.DataFrame  # each subject's first recording: subject, group, age, sex, heart_age, gap_years
    groups: pd.DataFrame  # subjects, mean_gap, sd_gap, share_above_body_age
    pooled_minus_sex_specific: pd.DataFrame  # per sex: the mean difference in heart age, its 95% interval and p value
    log10_bayes_factor: float  # for the sex-specific over the pooled model, by Schwarz's approximation
    repeats: int
    left_out: dict[str, int]

    def __str__(self) -> str:
        likelihood, lines = self.model.fitted_likelihood(), []
        for row, composite in enumerate(self.model.composites):
            linear = len(composite.terms) <= MAX_LISTED_TERMS and all(
                term.weight is not None for term in composite.terms
            )
            terms = "".join(f"\n    {term.weight:+.4g} {_spelt(term)}" for term in composite.terms if linear)
            lines.append(f"{composite.name} = {composite.intercept:.4g}{terms or f' + {len(composite.terms)} terms'}")
            for sex in SEXES:
                trend = ", ".join(f"{value:.4g}" for value in likelihood.trend[sex][row])
                lines.append(f"  {sex:6}  B = [{trend}]  theta = {likelihood.per_year[sex][row]:.4g}")
            lines.append(f"  Lambda  [{', '.join(f'{value:.4g}' for value in likelihood.repeat_covariance[row])}]")
        return "\n".join([
            *lines,
            f"Lambda rests on {self.repeats} repeat recordings.",
            *(f"Left out {count} recordings: {reason}." for reason, count in self.left_out.items()),
            "\nHeart age minus body age, in years",
            self.groups.round(2).to_string(),
            "\nPooled minus sex-specific heart age, in the healthy training subjects",
            self.pooled_minus_sex_specific.round(3).to_string(),
            f"log10 Bayes factor for the sex-specific model: {self.log10_bayes_factor:.1f}",
        ])  # fmt: skip

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"


def _spelt(term: Term) -> str:
    return term.measure if term.transform == "identity" else f"{term.transform}({term.measure})"


def describe_fit(model: Model, pooled: Likelihood | None, study: Study) -> FitResult:
    rows = study.rows[study.rows["first"]]
    results = Estimates(model, study.people(study.rows["first"])).results
    group = rows.group.where(rows.group != HEALTHY, np.where(rows.test, "healthy, test", "healthy, training"))
    predictions = rows[["subject", "age", "sex"]].assign(group=group, **results)
    groups = predictions.groupby("group").gap_years.agg(
        subjects="count", mean_gap="mean", sd_gap="std", share_above_body_age=lambda gaps: (gaps > 0).mean()
    )
    healthy = study.people(study.healthy & study.rows["first"])
    values = evaluate(model.composites, healthy)
    by_sex = sum(_schwarz(healthy.age[healthy.sex == sex], values[healthy.sex == sex]) for sex in SEXES)
    log10_factor = (by_sex - _schwarz(healthy.age, values)) / np.log(10)
    comparison = _pooled_against_specific(model, pooled, healthy)
    return FitResult(model, predictions, groups, comparison, log10_factor, len(study.repeats()[0]), study.left_out)


def _pooled_against_specific(model: Model, pooled: Likelihood | None, healthy: People) -> pd.DataFrame:
    rows = pd.DataFrame(np.nan, list(SEXES), ["mean", "low", "high", "p_value"])
    if pooled is None:
        return rows
    ours, theirs = (Estimates(one, healthy).results["heart_age"] for one in (model, replace(model, likelihood=pooled)))
    for sex in SEXES:
        differences = (theirs - ours)[healthy.sex == sex]
        test = stats.ttest_1samp(differences, 0)
        rows.loc[sex] = [differences.mean(), *test.confidence_interval(), test.pvalue]
    return rows


def _schwarz(age: Floats, values: Floats) -> float:
    """The log marginal likelihood, up to a constant per subject, of a quadratic with normal residuals."""
    count, size = values.shape
    residuals = quadratic_fit(age, values)[1]
    parameters = 3 * size + size * (size + 1) / 2
    return float(-count / 2 * np.linalg.slogdet(residuals.T @ residuals / count)[1] - parameters / 2 * np.log(count))
