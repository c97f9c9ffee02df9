"""Each statistic against statsmodels, or against its definition over all pairs."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from benchmarks.simulated_cohort import simulated_outcomes
from heartage_model import InputError
from heartage_model.outcomes import evaluate, mace
from heartage_model.outcomes.agreement import agreement
from heartage_model.outcomes.cox import PartialLikelihood, fit_cox, fit_elastic_net
from heartage_model.outcomes.discrimination import delong, reclassification
from heartage_model.outcomes.follow_up import FollowUp
from heartage_model.outcomes.survival import concordance

COLUMNS = {"time": "years", "event": "event"}


@pytest.fixture(scope="module")
def tied():
    table = simulated_outcomes(400)
    return table[["z0", "z1", "z2"]].round(1).to_numpy(), FollowUp(
        np.ceil(table.years.to_numpy()), table.event.to_numpy() == 1
    )


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_equals_statsmodels(tied, ties):
    inputs, follow_up = tied
    expected = PHReg(follow_up.time, inputs, follow_up.event, ties=ties).fit()
    assert np.array(fit_cox(inputs, follow_up, ties)) == pytest.approx(
        np.array([expected.params, expected.bse]), rel=1e-6
    )


def test_elastic_net_equals_statsmodels(tied):
    inputs, follow_up = tied
    expected = PHReg(follow_up.time, inputs, follow_up.event).fit_regularized(alpha=0.1, L1_wt=0.5).params
    found = fit_elastic_net(PartialLikelihood(inputs, follow_up, "breslow"), 0.1, 0.5)
    assert found == pytest.approx(expected, abs=1e-3)
    assert found[2] == 0


def test_concordance_equals_counting_pairs(tied):
    score, time, event = tied[0][:, 0], tied[1].time, tied[1].event
    pairs = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    wins = pairs * (1 + np.sign(score[:, None] - score)) / 2
    residuals = wins - pairs * (c_index := wins.sum() / pairs.sum())
    error = np.linalg.norm(residuals.sum(axis=0) + residuals.sum(axis=1)) / pairs.sum()
    assert concordance(score, tied[1]) == pytest.approx((c_index, error))


def test_delong_and_nri_equal_their_definitions(tied):
    one, other, positive = tied[0][:, 0], tied[0][:, 1], tied[1].event
    gain = (np.sign(one[positive, None] - one[~positive]) - np.sign(other[positive, None] - other[~positive])) / 2
    variance = sum(gain.mean(axis=axis).var(ddof=1) / gain.shape[1 - axis] for axis in (0, 1))
    assert delong(one, other, positive)["delong_z"] == pytest.approx(gain.mean() / variance**0.5)
    moves, found = np.sign(one - other), reclassification(one, other, positive)
    assert found["nri"] == pytest.approx(moves[positive].mean() - moves[~positive].mean())
    error = np.hypot(*(moves[rows].std() / rows.sum() ** 0.5 for rows in (positive, ~positive)))
    assert found["nri_high"] - found["nri_low"] == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_the_two_conventions():
    follow_up = FollowUp(np.array([1.0, 2, 5, 5, 7]), np.array([1, 0, 1, 0, 1], bool))
    assert [list(part) for part in follow_up.labels(5, "with_fu")] == [[1, 0, 1, 1, 1], [1, 1, 0, 0]]
    assert [list(part) for part in follow_up.labels(5, "ignore_fu")] == [[1] * 5, [1, 0, 1, 0, 0]]


def test_evaluation_recovers_the_truth_on_shared_rows():
    table = simulated_outcomes(6000)
    table.loc[:99, "z1"] = np.nan
    result = evaluate(
        table, **COLUMNS, scores=["true_risk_5", "z0", "z1"], horizons=[5, 99], adjust=["z0", "z1", "site"], by=["site"]
    )
    assert (result["rows"], result["rows_dropped"], result["rows_lacking"]) == (5900, 100, {"z1": 100})
    z0, risk = result["scores"]["z0"], result["scores"]["true_risk_5"]["horizons"]
    assert z0["adjusted_hazard_ratio_per_unit_low"] < np.exp(0.8) < z0["adjusted_hazard_ratio_per_unit_high"]
    assert z0["tertile_incidence"]["5"] == sorted(z0["tertile_incidence"]["5"])
    assert "brier" not in z0["horizons"]["5"]["with_fu"]
    assert risk["5"]["with_fu"]["calibration_slope"] == pytest.approx(1, abs=0.1)
    assert "nobody was followed that long" in risk["99"]["with_fu"]["withheld"]["all"]
    better = result["comparisons"][1]["horizons"]["5"]["with_fu"]
    assert better["delong_p"] < 1e-6 < better["nri_low"]
    assert sum(group["rows"] for group in result["subgroups"]["site"].values()) == 5900


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"years": -1}, "years is negative"),
        ({"event": 0}, "no events"),
        ({"event": 2}, "event holds '2'"),
        ({"z0": 3}, "z0 is constant"),
        ({"z0": "a"}, "holds text"),
        ({"z0": np.nan}, "no row has all"),
    ],
)
def test_unusable_columns_are_named(change, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(simulated_outcomes(50).assign(**change), **COLUMNS, scores=["z0"])


@pytest.mark.filterwarnings("error")
@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.booleans(), *[st.sampled_from([0, 0.2, 0.5, 1])] * 3), min_size=2, max_size=14
    )
)
def test_tiny_tied_tables_give_a_result_or_our_error(rows):
    table = pd.DataFrame(rows, columns=["years", "event", "a", "b", "c"])
    try:
        result = evaluate(table, **COLUMNS, scores=["a", "b"], horizons=[2], adjust=["c"], by=["c"])
    except InputError as error:
        assert "constant" in str(error) or "no events" in str(error)
    else:
        assert json.loads(json.dumps(result, allow_nan=False))["rows"] == len(rows)


def test_mace():
    events = pd.DataFrame(
        [
            ("early", "2010-04-01", "PCI"),  # day 90
            ("late", "2010-04-02", "CABG"),
            ("first", "2012-01-01", "death"),
            ("first", "2011-01-01", "Stroke"),
            ("history", "2009-01-01", "infarction"),
            ("too late", "2021-01-01", "death"),
        ],
        columns=["patient", "date", "kind"],
    )
    patients = pd.DataFrame(
        {"patient": [*events.patient.unique(), "well"], "index_date": "2010-01-01", "last_follow_up": "2015-01-01"}
    )
    found = mace(patients, events)
    assert found.event.tolist() == [0, 1, 1, 0, 0, 0]
    assert (365.25 * found.time_years).tolist() == pytest.approx([1826, 91, 365, 1826, 3652.5, 1826])
    for change, cause in (({"date": "01/02/2011"}, "YYYY-MM-DD"), ({"kind": "angina"}, "'angina' is no kind")):
        with pytest.raises(InputError, match=cause):
            mace(patients, events.assign(**change))


def test_icc_against_an_analysis_of_variance():
    rng = np.random.default_rng(0)
    measured = rng.normal(size=30)
    estimated = 0.8 * measured + 0.5 + rng.normal(0, 0.4, 30)
    long = pd.DataFrame({"y": [*measured, *estimated], "row": [*range(30)] * 2, "rater": [0] * 30 + [1] * 30})
    rows, raters, error = anova_lm(ols("y ~ C(row) + C(rater)", long).fit()).mean_sq
    found = agreement(np.append(measured, np.nan), np.append(estimated, 9))
    assert found["icc"] == pytest.approx((rows - error) / (rows + error + 2 * (raters - error) / 30))
    assert found["icc_low"] < found["icc"] < found["icc_high"] and found["rows"] == 30
