"""The base PREVENT equations for 10-year risk (Khan et al. 2024), and the risk age that follows from them."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, logit

from heartage_model.age.columns import Floats

MMOL_PER_MG = 0.02586  # of cholesterol, in mmol/L per mg/dL
OUTCOMES = ("cvd", "ascvd", "hf")
_COMMON = ("age", "female", "sbp", "diabetes", "smoker", "egfr", "bp_treated")
_LIPIDS = ("total_chol", "hdl", "statin")
NEEDS = {"cvd": _COMMON + _LIPIDS, "ascvd": _COMMON + _LIPIDS, "hf": (*_COMMON, "bmi")}
RANGES = {
    "age": (30, 79),
    "total_chol": (130, 320),
    "hdl": (20, 100),
    "sbp": (90, 200),
    "egfr": (15, 140),
    "bmi": (18.5, 39.9),
}
# The profile that defines the risk age; from a secondary source.
_OPTIMAL = {
    "total_chol": 170,
    "hdl": 50,
    "sbp": 110,
    "egfr": 90,
    "diabetes": 0,
    "smoker": 0,
    "bp_treated": 0,
    "statin": 0,
}
# Men, then women, for each of `OUTCOMES`.
_COEFFICIENTS = {
    "age": (0.7688528, 0.7939329, 0.7099847, 0.719883, 0.8972642, 0.8998235),
    "non_hdl": (0.0736174, 0.0305239, 0.1658663, 0.1176967, 0.0, 0.0),
    "hdl": (-0.0954431, -0.1606857, -0.1144285, -0.151185, 0.0, 0.0),
    "sbp_low": (-0.4347345, -0.2394003, -0.2837212, -0.0835358, -0.6811466, -0.4559771),
    "sbp_high": (0.3362658, 0.3600781, 0.3239977, 0.3592852, 0.3634461, 0.3576505),
    "diabetes": (0.7692857, 0.8667604, 0.7189597, 0.8348585, 0.923776, 1.038346),
    "smoker": (0.4386871, 0.5360739, 0.3956973, 0.4831078, 0.5023736, 0.583916),
    "bmi_low": (0.0, 0.0, 0.0, 0.0, -0.0485841, -0.0072294),
    "bmi_high": (0.0, 0.0, 0.0, 0.0, 0.3726929, 0.2997706),
    "egfr_low": (0.5378979, 0.6045917, 0.3690075, 0.4864619, 0.6926917, 0.7451638),
    "egfr_high": (0.0164827, 0.0433769, 0.0203619, 0.0397779, 0.0251827, 0.0557087),
    "bp_treated": (0.288879, 0.3151672, 0.2036522, 0.2265309, 0.2980922, 0.3534442),
    "statin": (-0.1337349, -0.1477655, -0.0865581, -0.0592374, 0.0, 0.0),
    "bp_treated_x_sbp_high": (-0.0475924, -0.0663612, -0.0322916, -0.0395762, -0.0497731, -0.0981511),
    "statin_x_non_hdl": (0.150273, 0.1197879, 0.114563, 0.0844423, 0.0, 0.0),
    "age_x_non_hdl": (-0.0517874, -0.0819715, -0.0300005, -0.0567839, 0.0, 0.0),
    "age_x_hdl": (0.0191169, 0.0306769, 0.0232747, 0.0325692, 0.0, 0.0),
    "age_x_sbp_high": (-0.1049477, -0.0946348, -0.0927024, -0.1035985, -0.1289201, -0.0946663),
    "age_x_diabetes": (-0.2251948, -0.27057, -0.2018525, -0.2417542, -0.3040924, -0.3581041),
    "age_x_smoker": (-0.0895067, -0.078715, -0.0970527, -0.0791142, -0.1401688, -0.1159453),
    "age_x_bmi_high": (0.0, 0.0, 0.0, 0.0, 0.0068126, -0.003878),
    "age_x_egfr_low": (-0.1543702, -0.1637806, -0.1217081, -0.1671492, -0.1797778, -0.1884289),
    "constant": (-3.031168, -3.307728, -3.500655, -3.819975, -3.946391, -4.310409),
}


def risk(inputs: Mapping[str, Floats], outcome: str) -> Floats:
    """Cholesterol in mg/dL. Inputs that the outcome does not need may be absent."""
    return expit(_log_odds(inputs, outcome))


def risk_age(cvd_risk: Floats, female: Floats) -> Floats:
    """The age at which optimal risk factors give this risk in this sex. The log odds are linear in age."""
    optimal = {name: np.full(len(female), float(value)) for name, value in _OPTIMAL.items()} | {"female": female}
    at_0, at_1 = (_log_odds(optimal | {"age": np.full(len(female), age)}, "cvd") for age in (0.0, 1.0))
    return (logit(cvd_risk) - at_0) / (at_1 - at_0)


def _log_odds(inputs: Mapping[str, Floats], outcome: str) -> Floats:
    sbp, egfr = inputs["sbp"], inputs["egfr"]
    total_chol, hdl, statin, bmi = (inputs.get(name, 0 * sbp) for name in (*_LIPIDS, "bmi"))
    factors = {
        "constant": 1 + 0 * sbp,
        "age": (inputs["age"] - 55) / 10,
        "non_hdl": (total_chol - hdl) * MMOL_PER_MG - 3.5,
        "hdl": (hdl * MMOL_PER_MG - 1.3) / 0.3,
        "sbp_low": (np.minimum(sbp, 110) - 110) / 20,
        "sbp_high": (np.maximum(sbp, 110) - 130) / 20,
        "bmi_low": (np.minimum(bmi, 30) - 25) / 5,
        "bmi_high": (np.maximum(bmi, 30) - 30) / 5,
        "egfr_low": (np.minimum(egfr, 60) - 60) / -15,
        "egfr_high": (np.maximum(egfr, 60) - 90) / -15,
        "statin": statin,
        **{name: inputs[name] for name in ("diabetes", "smoker", "bp_treated")},
    }
    column, total = 2 * OUTCOMES.index(outcome) + inputs["female"].astype(int), 0 * sbp
    for term, weights in _COEFFICIENTS.items():
        total = total + np.array(weights)[column] * np.prod([factors[name] for name in term.split("_x_")], axis=0)
    return total
