import numpy as np
import pandas as pd
import pytest

from heartage_model import InputError
from heartage_model.risk import prevent, risk_scores

# The worked examples of Goff et al. 2013 and Khan et al. 2024, as the tests of R's PooledCohort quote them.
GOFF = {"age": 55, "total_chol": 213, "hdl": 50, "sbp": 120, "bp_treated": 0, "smoker": 0, "diabetes": 0}
KHAN = {"age": 50, "total_chol": 200, "hdl": 45, "sbp": 160, "diabetes": 1, "smoker": 0, "bmi": 35, "egfr": 90}
KHAN |= {"bp_treated": 1, "statin": 0, "sex": "female", "race": "white"}


def scores(*people, **options):
    return risk_scores(pd.DataFrame(people), **options)


@pytest.mark.parametrize(
    ("sex", "race", "percent"),
    [
        ("female", "white", 2.1),
        ("F", "African American", 3.0),
        ("male", "non-Black Hispanic", 5.4),
        ("M", "Non-Hispanic Black", 6.1),
    ],
)
def test_pooled_cohort_examples(sex, race, percent):
    assert 100 * scores(GOFF | {"sex": sex, "race": race}).pce_ascvd_10y[0] == pytest.approx(percent, abs=0.05)


def test_prevent_examples():
    found = (
        100
        * scores(KHAN, KHAN | {"sex": "male"})[["prevent_cvd_10y", "prevent_ascvd_10y", "prevent_hf_10y"]].to_numpy()
    )
    assert found == pytest.approx(np.array([[14.68, 9.20, 8.06], [16.32, 10.19, 10.59]]), abs=0.005)


def test_risk_age_and_arterial_age():
    optimal = KHAN | {"total_chol": 170, "hdl": 50, "sbp": 110, "diabetes": 0, "bp_treated": 0, "age": 61}
    found = scores(optimal | {"agatston_score": 0}, KHAN | {"agatston_score": np.e**2 - 1})
    assert found.prevent_risk_age[0] == pytest.approx(61)
    assert found.arterial_age.tolist() == pytest.approx([39.1, 53.6])
    assert round(prevent.risk_age(np.array([0.05]), np.array([1.0]))[0]) == 63


@pytest.mark.parametrize(
    ("change", "reason", "kept"),
    [
        (
            {"age": 35},
            "age is outside 40-79: no pce_ascvd_10y",
            ["prevent_cvd_10y", "prevent_ascvd_10y", "prevent_hf_10y"],
        ),
        ({"bmi": 45}, "bmi is outside", ["pce_ascvd_10y", "prevent_cvd_10y", "prevent_ascvd_10y"]),
        ({"hdl": np.nan}, "hdl is missing", ["prevent_hf_10y"]),
        ({"total_chol": 5.2}, "total_chol looks like mmol/L", ["prevent_hf_10y"]),
        ({"prior_cvd": "yes"}, "prior cardiovascular disease", []),
    ],
)
def test_a_row_that_an_equation_does_not_fit_is_empty_with_the_reason(change, reason, kept):
    person = KHAN | {"prior_cvd": "no"}
    row = scores(person | change, person, person).iloc[0]
    assert reason in row.risk_notes
    assert list(row.filter(like="10y").dropna().index) == kept


def test_cholesterol_units():
    mmol = KHAN | {"total_chol": 200 * 0.02586, "hdl": 45 * 0.02586}
    pd.testing.assert_frame_equal(scores(mmol, cholesterol_unit="mmol/L"), scores(KHAN))
    with pytest.raises(InputError, match="looks like mmol/L"):
        scores(mmol)
    with pytest.raises(InputError, match="looks like mg/dL"):
        scores(KHAN, cholesterol_unit="mmol/L")


@pytest.mark.parametrize(
    ("change", "cause"), [({"race": 4}, "codes are ambiguous"), ({"smoker": 2}, "smoker holds '2'")]
)
def test_codes_are_not_guessed(change, cause):
    with pytest.raises(InputError, match=cause):
        scores(KHAN | change)
