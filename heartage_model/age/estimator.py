"""Heart age with its interval and its explanation, for one person or a table of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from numbers import Real
from typing import Any

import numpy as np

from heartage_model.age.columns import SEXES, Floats, People
from heartage_model.age.composite import Composite
from heartage_model.age.model import Model, ModelLike, as_model
from heartage_model.age.norms import percentiles
from heartage_model.age.posterior import posterior_gains
from heartage_model.errors import InputError

YOUNGEST_AGE = 20.0
AGE_LIMITS = (0.0, 120.0)
INTERVAL_SDS = 1.959964  # 95%
LISTED_MEASURES = 8
# A table may hold seconds, or a code such as -999 for a missing value.
INTERVALS, POSSIBLE_MS = ("p_duration_ms", "pr_ms", "qrs_ms", "qt_ms", "spatial_jt_ms"), (20, 1500)
RESULTS = ("heart_age", "heart_age_low", "heart_age_high", "gap_years", "ecg_age")
_BLOCKS = {
    "fibrillation": "the rhythm looks like atrial fibrillation",
    "no_p_wave": "the rhythm has no sinus P wave",
    "paced": "the heart is paced",
    "arms_swapped": "the arm electrodes look swapped",
    "inverted": "the leads look inverted",
    "chest_leads": "the chest leads look out of order",
    "wrong_gain": "the voltages cannot be trusted",
    "lead_fault": "a lead is missing or damaged",
    "noise": "the waves cannot be measured reliably",
    "unmeasurable": "nothing could be measured",
}


@dataclass(frozen=True)
class HeartAge:
    """Years; NaN when withheld, and then `reason` says why."""

    heart_age: float
    heart_age_low: float  # the 95% interval of the posterior
    heart_age_high: float
    gap_years: float  # heart age minus body age
    ecg_age: float  # from the ECG and sex alone
    age: float
    reason: str
    years: dict[str, float]  # what each measure adds or removes; they sum to `gap_years`
    percentiles: dict[str, float]  # among healthy people of this age and sex

    def __str__(self) -> str:
        if self.reason:
            return f"No heart age: {self.reason}"
        interval = f"95% interval {self.heart_age_low:.0f} to {self.heart_age_high:.0f}"
        return f"Heart age {self.heart_age:.1f} years ({interval}), {self.gap_years:+.1f} from body age {self.age:g}"

    def _repr_html_(self) -> str:
        largest = sorted(self.years.items(), key=lambda item: -abs(item[1]))[:LISTED_MEASURES]
        rows = "".join(f"<tr><td>{escape(name)}</td><td>{years:+.1f}</td></tr>" for name, years in largest)
        table = f"<table><tr><th>Largest effects</th><th>Years</th></tr>{rows}</table>" if rows else ""
        return f"<p><b>{escape(str(self))}</b></p>{table}"


def estimate_heart_age(
    features: Mapping[str, Any], *, age: float | None = None, sex: str | None = None, model: ModelLike = None
) -> HeartAge:
    """The posterior heart age from any mapping of measures. Its `age_blocked_by` and `measures_version` are obeyed."""
    model = as_model(model)
    if np.ndim(version := features.get("measures_version", model.measures_version)):
        raise InputError("this takes one recording's measures; for a table, use predict_table")
    model.check_version(version)
    if not (age is None or isinstance(age, Real)):
        raise InputError(f"age must be a number or None, not {age!r}")
    sex = {"m": "male", "f": "female"}.get(sex.lower(), sex.lower()) if isinstance(sex, str) else sex
    if sex is not None and str(sex) not in ("", "nan", *SEXES):
        raise InputError(f"sex must be 'male' or 'female', not {sex!r}")
    people = People(
        {name: [value] for name, value in features.items()},
        np.array([math.nan if age is None else age], float),
        np.array([sex], object),
    )
    estimates = Estimates(model, people, [features.get("age_blocked_by")])

    def given(columns: dict[str, Floats]) -> dict[str, float]:
        return {name: float(values[0]) for name, values in columns.items() if np.isfinite(values[0])}

    return HeartAge(
        **{name: float(values[0]) for name, values in estimates.results.items()},
        age=float(people.age[0]),
        reason=estimates.reasons[0],
        years=given(estimates.years()),
        percentiles=given(estimates.percentiles()),
    )


class Estimates:
    """The model applied to many people at once."""

    def __init__(self, model: Model, people: People, blocked_by: Sequence[Any] | None = None) -> None:
        likelihood = model.fitted_likelihood()
        self.model, self.people = model, people
        self._blocks = [
            text if isinstance(text, str) else "" for text in ([""] * len(people) if blocked_by is None else blocked_by)
        ]
        for name in INTERVALS:
            for row in np.flatnonzero(
                (people.measure(name) < POSSIBLE_MS[0]) | (people.measure(name) > POSSIBLE_MS[1])
            ):
                self._blocks[row] = self._blocks[row] or f"{name} is not a possible number of milliseconds"
        self._on_trend = replace(people, age=np.minimum(people.age, likelihood.oldest_age or np.inf))
        self._by_measure = [composite.by_measure(self._on_trend) for composite in model.composites]
        self._totals = [c.total(sums) for c, sums in zip(model.composites, self._by_measure, strict=True)]
        values = np.column_stack([c.compress(total) for c, total in zip(model.composites, self._totals, strict=True)])
        self._expected = np.column_stack(
            [
                self._on_trend.quadratic({sex: likelihood.trend[sex][row] for sex in SEXES})
                for row in range(values.shape[1])
            ]
        )
        self._residuals = values - self._expected

        observed = np.isfinite(self._residuals)
        theta = np.where((people.sex == "male")[:, None], likelihood.per_year["male"], likelihood.per_year["female"])
        self._gains, variance = posterior_gains(
            theta, np.array(likelihood.repeat_covariance), model.prior_sd_years, observed
        )
        self._unblocked = np.array([not block for block in self._blocks], bool) & ~(people.age < YOUNGEST_AGE)
        given = self._unblocked & observed.any(axis=1) & (people.age <= AGE_LIMITS[1])
        gap = (self._gains * np.nan_to_num(self._residuals)).sum(axis=1)
        self._too_far = given & ((people.age + gap < AGE_LIMITS[0]) | (people.age + gap > AGE_LIMITS[1]))
        self._gap = np.where(given & ~self._too_far, gap, np.nan)
        self._margin = INTERVAL_SDS * np.sqrt(variance)

    @cached_property
    def results(self) -> dict[str, Floats]:
        """The columns named in `RESULTS`."""
        mean = self.people.age + self._gap
        heart_age, low, high = (
            np.clip(years, *AGE_LIMITS) for years in (mean, mean - self._margin, mean + self._margin)
        )
        ecg_age = self.model.ecg_age.predict(self.people) if self.model.ecg_age else np.nan
        columns = heart_age, low, high, heart_age - self.people.age, np.where(self._unblocked, ecg_age, np.nan)
        return dict(zip(RESULTS, columns, strict=True))

    @cached_property
    def reasons(self) -> list[str]:
        """Why each heart age is withheld; empty where it is given."""
        return [self._reason(row) if np.isnan(gap) else "" for row, gap in enumerate(self._gap)]

    def years(self) -> dict[str, Floats]:
        """Each measure's share of the gap; empty for a model that does not know its terms' healthy means."""
        if not all(composite.healthy_sums for composite in self.model.composites):
            return {}
        years = dict.fromkeys(self.model.measures, 0 * self._gap)
        for row, composite in enumerate(self.model.composites):
            for name, share in self._residual_shares(row, composite).items():
                years[name] = years[name] + np.nan_to_num(share) * self._gains[:, row]
        return years

    def percentiles(self) -> dict[str, Floats]:
        return {name: percentiles(name, by_sex, self.people) for name, by_sex in self.model.norms.items()}

    def _residual_shares(self, row: int, composite: Composite) -> dict[str, Floats]:
        """Split a composite's residual among its measures, by how far each lies from its healthy mean."""
        excess = {
            name: sums - self._on_trend.quadratic(composite.healthy_sums.get(name, dict.fromkeys(SEXES, (0, 0, 0))))
            for name, sums in self._by_measure[row].items()
        }
        expected = self._expected[:, row]
        distance = self._totals[row] - (composite.compression.undo(expected) if composite.compression else expected)
        # Compression makes the healthy mean of the composite differ a little from the sum of its terms' means.
        # Measures share that remainder by their size, so that one that is absent still adds nothing.
        remainder = distance - np.sum(list(excess.values()), axis=0)
        sizes = {name: abs(values) + 1e-12 for name, values in excess.items()}
        remainder /= np.sum(list(sizes.values()), axis=0)
        slope = np.divide(self._residuals[:, row], distance, out=np.ones(len(distance)), where=abs(distance) > 1e-9)
        return {name: slope * (values + remainder * sizes[name]) for name, values in excess.items()}

    def _reason(self, row: int) -> str:
        age = self.people.age[row]
        if block := self._blocks[row]:
            return _BLOCKS.get(block, block)
        if unknown := [
            what for what, known in (("age", age == age), ("sex", self.people.sex[row] in SEXES)) if not known
        ]:
            return f"{' and '.join(unknown)} {'are' if len(unknown) > 1 else 'is'} unknown"
        if not YOUNGEST_AGE <= age <= AGE_LIMITS[1]:
            return f"the model applies from age {YOUNGEST_AGE:g} to {AGE_LIMITS[1]:g}"
        if self._too_far[row]:
            return f"it would lie outside {AGE_LIMITS[0]:g} to {AGE_LIMITS[1]:g} years"
        lacking = list(dict.fromkeys(name for sums in self._by_measure for name in sums if np.isnan(sums[name][row])))
        return f"the model needs {', '.join(lacking[:4])}" + (
            f" and {len(lacking) - 4} more" if len(lacking) > 4 else ""
        )
