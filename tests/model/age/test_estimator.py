import json

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from heartage_model import InputError, Model, estimate_heart_age, load_model
from heartage_model.age.fitting.long_terms import MEASURES as LONG_MEASURES
from heartage_signal import MEASURES, MEASURES_VERSION, extract_features, read_ecg
from tests.helpers import ROOT

TYPED = {
    "format_version": 1,
    "measures_version": 1,
    "composites": [
        {
            "name": "y1",
            "intercept": 1,
            "terms": [{"measure": "a", "weight": 2}, {"measure": "b", "transform": "sin", "weight": -1}],
        },
        {"name": "y2", "terms": [{"measure": "c", "transform": "log", "weight": 0.5}]},
    ],
    "likelihood": {
        "trend": {"male": [[1, 0.02, 0.0003], [0, -0.01, 0]], "female": [[0, 0.03, 0], [1, -0.02, 0]]},
        "per_year": {"male": [0.1, -0.05], "female": [0.2, -0.03]},
        "repeat_covariance": [[0.5, 0.1], [0.1, 0.3]],
    },
}


@pytest.mark.parametrize("observed", [[0, 1], [0], [1]])
def test_the_posterior_equals_numerical_integration(observed):
    measures = {"a": 1.7 if 0 in observed else np.nan, "b": 30, "c": 0.2 if 1 in observed else np.nan}
    result = estimate_heart_age(measures, age=50, sex="male", model=msgspec.convert(TYPED, Model))

    likelihood, ages = TYPED["likelihood"], np.linspace(0, 120, 24_001)
    y = np.array([1 + 2 * 1.7 - 0.5, 0.5 * np.log(0.2)])
    means = np.array(likelihood["trend"]["male"]) @ [1, 50, 2500] + np.outer(ages - 50, likelihood["per_year"]["male"])
    errors = stats.multivariate_normal(cov=np.array(likelihood["repeat_covariance"])[np.ix_(observed, observed)])
    density = stats.norm(50, 7.5).pdf(ages) * errors.pdf((y - means)[:, observed])
    assert result.heart_age == pytest.approx(np.average(ages, weights=density), abs=1e-6)
    interval = np.interp([0.025, 0.975], density.cumsum() / density.sum(), ages)
    assert (result.heart_age_low, result.heart_age_high) == pytest.approx(interval, abs=0.01)


def test_without_any_composite_there_is_no_heart_age():
    result = estimate_heart_age({"b": 30, "c": -1}, age=50, sex="male", model=msgspec.convert(TYPED, Model))
    assert np.isnan(result.heart_age)
    assert result.reason == "the model needs a, c"


def test_the_shipped_model_weighs_all_11_measures_of_this_version():
    model = load_model()
    weighted = {term.measure for term in model.composites[0].terms if np.ptp(term.values) > 0}
    assert weighted >= {name for name, measure in MEASURES.items() if measure.paper}
    assert weighted <= set(MEASURES)
    assert model.measures_version == MEASURES_VERSION


def test_the_abnormal_sample_is_older_and_the_healthy_one_is_not(clean):
    abnormal = estimate_heart_age(
        extract_features(read_ecg(ROOT / "sample_records/abnormal_5min")), age=62, sex="female"
    )
    assert abnormal.heart_age_low > 62
    assert abnormal.percentiles["mean_qrs_t_angle_deg"] > 95
    assert estimate_heart_age(clean, age=45, sex="male").heart_age_low < 45


def test_long_recording_measures_are_optional_and_add_nothing_when_absent(clean):
    whole = estimate_heart_age(clean, age=45, sex="male")
    short = estimate_heart_age({name: clean[name] for name in clean if name not in LONG_MEASURES}, age=45, sex="male")
    assert 0 < abs(whole.heart_age - short.heart_age) < 4
    assert [short.years[name] for name in LONG_MEASURES] == pytest.approx([0] * 4, abs=1e-9)


@pytest.mark.parametrize(
    ("person", "reason", "has_ecg_age"),
    [
        ({"age": 19, "sex": "male"}, "from age 20", False),
        ({"age": 300, "sex": "male"}, "to 120", True),
        ({"sex": "female"}, "age is unknown", True),
        ({"age": 50}, "sex is unknown", False),
    ],
)
def test_withheld_with_the_reason(clean, person, reason, has_ecg_age):
    result = estimate_heart_age(clean, **person)
    assert reason in result.reason
    assert np.isnan([result.heart_age, result.heart_age_low, result.gap_years]).all()
    assert result.years == {}
    assert np.isfinite(result.ecg_age) == has_ecg_age


def test_a_copy_of_the_features_is_still_obeyed(clean):
    assert (
        "fibrillation"
        in estimate_heart_age(dict(clean) | {"age_blocked_by": "fibrillation"}, age=50, sex="male").reason
    )
    with pytest.raises(InputError, match=r"version 99.*extract them again"):
        estimate_heart_age(dict(clean) | {"measures_version": 99}, age=50, sex="male")


@given(
    age=st.floats(20, 120), sex=st.sampled_from(["male", "female"]), seed=st.integers(0, 999), scatter=st.floats(0, 20)
)
def test_years_sum_to_the_gap_and_ages_stay_in_range(clean, age, sex, seed, scatter):
    rng = np.random.default_rng(seed)
    shapes = {name: clean[name] * (1 + scatter * rng.normal()) for name in clean if name.startswith("shape_")}
    result = estimate_heart_age(dict(clean) | shapes, age=age, sex=sex)
    assert 20 <= result.ecg_age <= 90
    if result.reason != "it would lie outside 0 to 120 years":
        assert 0 <= result.heart_age_low <= result.heart_age <= result.heart_age_high <= 120
        assert sum(result.years.values()) == pytest.approx(result.gap_years, abs=1e-8)


@pytest.mark.parametrize("value", [-999, 0.106])
def test_an_impossible_interval_gives_no_heart_age(clean, value):
    result = estimate_heart_age(dict(clean) | {"p_duration_ms": value}, age=50, sex="male")
    assert "p_duration_ms is not" in result.reason


def test_an_axis_has_no_cliff_at_180_degrees(clean):
    left, right = (
        estimate_heart_age(dict(clean) | {"t_axis_deg": axis}, age=50, sex="male") for axis in (-179.9, 179.9)
    )
    assert left.heart_age == pytest.approx(right.heart_age, abs=0.05)
    assert left.percentiles["t_axis_deg"] == right.percentiles["t_axis_deg"]


def test_a_saved_model_loads_unchanged(tmp_path):
    load_model().save(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json") == load_model()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version": 1', '"format_version": 2', "format_version is 2"),
        ('"weight": 2', '"wieght": 2', "unknown field `wieght`.*composites"),
        ('"weight": 2', '"weight": "2"', "Expected `float"),
        ('"weight": 2', '"weight": NaN', "malformed"),
        ('"weight": 2', '"knots": [2, 1], "values": [0, 1]', "knots must increase"),
        ('"sin"', '"tan"', "Invalid enum value 'tan'"),
        ("[[0.5, 0.1]", "[[0.01, 0.1]", "positive definite"),
        ("[0.1, -0.05]", "[0.1]", "one row per composite"),
        ('"intercept": 1', '"intercept": ' + "[" * 100_000, "not a valid model file"),
    ],
    ids=lambda value: value[:25],
)
def test_a_malformed_file_is_refused_with_the_cause(tmp_path, old, new, cause):
    (tmp_path / "model.json").write_text(json.dumps(TYPED).replace(old, new))
    with pytest.raises(InputError, match=rf"model\.json: .*{cause}"):
        load_model(tmp_path / "model.json")
