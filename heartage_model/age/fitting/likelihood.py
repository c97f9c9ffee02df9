"""B, θ and Λ from healthy subjects, as the paper estimates them."""

import numpy as np
from msgspec.structs import replace

from heartage_model.age.columns import SEXES, Floats, People, Sex, age_powers
from heartage_model.age.composite import Composite, Quadratics
from heartage_model.age.fitting.study import Study, require
from heartage_model.age.model import Likelihood
from heartage_model.errors import InputError

MIN_PER_SEX = 15
MIN_REPEATS = 5
MID_ADULT_AGE = 50.0  # the quadratic's own linear coefficient is its slope at birth


def evaluate(composites: tuple[Composite, ...], people: People) -> Floats:
    return np.column_stack([composite.evaluate(people) for composite in composites])


def require_healthy(study: Study, composites: int) -> None:
    trained = study.rows[study.healthy & study.rows["first"]]
    for sex in SEXES:
        require(study, int((trained.sex == sex).sum()), MIN_PER_SEX, f"healthy {sex} subjects outside the test split")
        require(study, trained.age[trained.sex == sex].nunique(), 3, f"different ages among the healthy {sex} subjects")
    what = "repeat recordings (a second row, within a year, of a healthy subject outside the test split)"
    require(study, len(study.repeats()[0]), max(MIN_REPEATS, composites + 1), what)


def repeat_differences(composites: tuple[Composite, ...], study: Study) -> Floats:
    earlier, later = study.repeats()
    return evaluate(composites, earlier) - evaluate(composites, later)


def fit_likelihood(
    composites: tuple[Composite, ...],
    study: Study,
    differences: Floats,
    prior_sd: float,
    *,
    rising: bool,
    pooled: bool = False,
) -> Likelihood:
    """`pooled` ignores sex. `rising` takes a higher composite as older, whatever its trend with age in health."""
    covariance = differences.T @ differences / (2 * len(differences))
    if np.linalg.matrix_rank(covariance) < len(composites):
        raise InputError(
            "Λ is singular: the repeat recordings are copies of each other, or two composites are the same"
        )

    healthy = study.people(study.healthy & study.rows["first"])
    values = evaluate(composites, healthy)
    trend: dict[Sex, tuple[tuple[float, float, float], ...]] = {}
    per_year = {}
    for sex in SEXES:
        rows = (healthy.sex == sex) | pooled
        coefficients, residuals = quadratic_fit(healthy.age[rows], values[rows])
        variances = np.square(residuals).sum(axis=0) / (len(residuals) - 3)
        for composite, between, within in zip(composites, variances, covariance.diagonal(), strict=True):
            if between <= within:
                raise InputError(
                    f"θ is undefined for {composite.name} in {sex} subjects: it varies as much between one person's "
                    f"repeats (variance {within:.3g}) as between healthy people of one age ({between:.3g}). "
                    "It needs more repeats, repeats closer in time, or more repeatable measures"
                )
        slopes = coefficients[1] + 2 * MID_ADULT_AGE * coefficients[2]
        theta = np.where(rising | (slopes >= 0), 1, -1) * np.sqrt(variances - covariance.diagonal()) / prior_sd
        trend[sex], per_year[sex] = tuple(map(tuple, coefficients.T.tolist())), tuple(theta.tolist())
    return Likelihood(trend=trend, per_year=per_year, repeat_covariance=tuple(map(tuple, covariance.tolist())))


def quadratic_fit(age: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Least-squares coefficients of [1, age, age²], and the residuals."""
    coefficients = np.linalg.lstsq(age_powers(age), values)[0]
    return coefficients, values - age_powers(age) @ coefficients


def quadratics_by_sex(people: People, values: Floats) -> Quadratics:
    return {
        sex: tuple(quadratic_fit(people.age[people.sex == sex], values[people.sex == sex])[0].tolist()) for sex in SEXES
    }


def with_healthy_sums(composite: Composite, study: Study) -> Composite:
    """The composite with what explanations need. A term that is centred on health already has mean zero there."""
    healthy = study.people(study.healthy & study.rows["first"])
    centred = {term.measure for term in composite.terms if term.centre}
    sums = composite.by_measure(healthy)
    return replace(
        composite, healthy_sums={name: quadratics_by_sex(healthy, sums[name]) for name in sums if name not in centred}
    )
