import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from benchmarks.simulated_cohort import simulated_cohort
from heartage_model import InputError, Model, estimate_heart_age, fit_model
from heartage_model.age.composite import Composite, Term
from heartage_model.age.estimator import Estimates
from heartage_model.age.fitting.paper import MEASURES
from heartage_model.age.fitting.study import as_people

TYPED = Model(
    format_version=1,
    measures_version=1,
    composites=tuple(Composite(name=name, terms=(Term(measure=name, weight=1.0),)) for name in ("a", "b")),
)


@pytest.fixture(scope="module")
def cohort():
    return simulated_cohort(2000, 600, 600)


@pytest.fixture(scope="module")
def paper(cohort):
    return fit_model(cohort, method="paper")


def test_known_parameters_are_recovered():
    rng, count = np.random.default_rng(0), 8000
    trend = {"male": [[5, -0.1, 0.003], [2, -0.04, 0]], "female": [[0, 0.05, 0.001], [1, -0.02, 0]]}
    theta, covariance = {"male": [0.2, -0.1], "female": [0.3, -0.15]}, [[1.0, 0.2], [0.2, 0.4]]
    people = pd.DataFrame(
        {"subject": range(count), "age": rng.uniform(20, 80, count), "sex": rng.choice(["male", "female"], count)}
    )
    rows = pd.concat([people.assign(group="healthy", gap=rng.normal(0, 7.5, count))] * 2)
    means = [
        np.array(trend[row.sex]) @ [1, row.age, row.age**2] + row.gap * np.array(theta[row.sex])
        for row in rows.itertuples()
    ]
    rows[["a", "b"]] = means + rng.multivariate_normal([0, 0], covariance, len(rows))

    likelihood = fit_model(rows, composites=TYPED).model.likelihood
    assert np.array(likelihood.repeat_covariance) == pytest.approx(np.array(covariance), abs=0.04)
    for sex in trend:
        # The men's first composite falls at birth and rises in adults: its θ must be positive.
        assert likelihood.per_year[sex] == pytest.approx(theta[sex], rel=0.06)
        ages = np.vander([30, 50, 70], 3, increasing=True).T
        assert likelihood.trend[sex] @ ages == pytest.approx(trend[sex] @ ages, abs=0.2)


@pytest.mark.parametrize("method", ["paper", "smooth"])
def test_intervals_cover_the_true_heart_age(cohort, method):
    unseen = simulated_cohort(3000, 0, 0, seed=1)
    results = Estimates(fit_model(cohort, method=method).model, as_people(unseen)).results
    assert unseen.true_heart_age.between(results["heart_age_low"], results["heart_age_high"]).mean() == pytest.approx(
        0.95, abs=0.025
    )
    assert np.nanmean(results["gap_years"]) == pytest.approx(0, abs=0.5)
    assert (unseen.true_heart_age[np.isnan(results["gap_years"])] < 10).all()  # only an estimate below 0 is withheld


def test_the_papers_split_composites_and_report(cohort, paper):
    healthy = paper.predictions[paper.predictions.group != "diseased"].sort_values("age", kind="stable")
    assert list(healthy.group == "healthy, test") == [False, False, False, True] * 500
    assert paper.repeats == healthy[healthy.group == "healthy, training"].subject.isin(cohort.subject[-600:]).sum()
    assert paper.model.measures == MEASURES

    second = paper.model.composites[1]
    trained = cohort.loc[paper.predictions.index[paper.predictions.group != "healthy, test"]]
    inputs = np.column_stack([term.inputs(as_people(trained)) for term in second.terms])
    plain = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(inputs, trained.group == "diseased")
    assert [term.weight for term in second.terms] == pytest.approx(plain.coef_[0], abs=0.01)

    assert paper.groups.share_above_body_age["diseased"] > 0.9
    # The women were made younger, so a pooled model makes them seem younger still, and the men older.
    assert paper.pooled_minus_sex_specific.low["male"] > 0 > paper.pooled_minus_sex_specific.high["female"]
    assert paper.log10_bayes_factor > 2


def test_the_bayes_factor_favours_pooling_where_sex_makes_no_difference(cohort):
    shuffled = cohort.assign(sex=np.where(cohort.subject.str[1:].astype(int) % 2, "male", "female"))
    assert fit_model(shuffled, method="paper").log10_bayes_factor < 0


def test_a_fitted_model_explains_and_ranks(cohort, paper):
    results = [
        estimate_heart_age(row, age=row.age, sex=row.sex, model=paper.model) for _, row in cohort[:200].iterrows()
    ]
    assert [sum(result.years.values()) for result in results] == pytest.approx([result.gap_years for result in results])
    assert np.percentile([result.percentiles["p_duration_ms"] for result in results], [25, 75]) == pytest.approx(
        [25, 75], abs=8
    )


def test_other_groups_are_reported_but_not_fitted(cohort, paper):
    athletes = simulated_cohort(40, 0, 0, seed=2).assign(group="Athletes", subject=lambda rows: "a" + rows.subject)
    result = fit_model(pd.concat([cohort, athletes]), method="paper")
    assert result.groups.subjects["athletes"] == 40
    assert result.model == paper.model


def unrepeatable(rows):
    noise = np.random.default_rng(0).normal(0, 100, len(rows))
    return rows.assign(p_duration_ms=rows.p_duration_ms + noise * rows.subject.duplicated())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop_duplicates("subject"), "at least 5 repeat recordings"),
        (lambda rows: rows[rows.sex == "male"], "15 healthy female subjects"),
        (lambda rows: rows[rows.group == "healthy"], "20 diseased subjects"),
        (lambda rows: rows.drop(columns=["qtvi_ii", "group"]), "lacks the columns group, qtvi_ii"),
        (lambda rows: rows.assign(qtvi_ii=np.nan), "withheld .most often qtvi_ii"),
        (lambda rows: rows.assign(qtvi_ii=rows.qtvi_ii + 9 * (rows.group == "diseased")), "separate the groups"),
        (lambda rows: rows.assign(measures_version=rows.index % 2), "mixes measures"),
        (
            lambda rows: pd.concat([rows.drop_duplicates("subject")] * 2),
            "5 repeat recordings.*a copy of an earlier row",
        ),
        (unrepeatable, "θ is undefined for y1"),
    ],
)
def test_a_table_that_cannot_be_fitted_says_what_is_needed(change, message):
    with pytest.raises(InputError, match=message):
        fit_model(change(simulated_cohort()), method="paper")
