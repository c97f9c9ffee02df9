"""The Pooled Cohort Equations for 10-year atherosclerotic cardiovascular disease (Goff et al. 2013)."""

from collections.abc import Mapping

import numpy as np

from heartage_model.age.columns import Floats

NEEDS = ("age", "female", "black", "total_chol", "hdl", "sbp", "bp_treated", "smoker", "diabetes")
RANGES = {"age": (40, 79), "total_chol": (130, 320), "hdl": (20, 100), "sbp": (90, 200)}
# White men, Black men, white women, Black women.
_COEFFICIENTS = {
    "ln_age": (12.344, 2.469, -29.799, 17.1141),
    "ln_age_squared": (0.0, 0.0, 4.884, 0.0),
    "ln_total_chol": (11.853, 0.302, 13.54, 0.9396),
    "ln_age_x_ln_total_chol": (-2.664, 0.0, -3.114, 0.0),
    "ln_hdl": (-7.99, -0.307, -13.578, -18.9196),
    "ln_age_x_ln_hdl": (1.769, 0.0, 3.149, 4.4748),
    "ln_sbp_treated": (1.797, 1.916, 2.019, 29.2907),
    "ln_age_x_ln_sbp_treated": (0.0, 0.0, 0.0, -6.4321),
    "ln_sbp_untreated": (1.764, 1.809, 1.957, 27.8197),
    "ln_age_x_ln_sbp_untreated": (0.0, 0.0, 0.0, -6.0873),
    "smoker": (7.837, 0.549, 7.574, 0.6908),
    "ln_age_x_smoker": (-1.795, 0.0, -1.665, 0.0),
    "diabetes": (0.658, 0.645, 0.661, 0.8738),
    "mean_sum": (61.1816, 19.5425, -29.1817, 86.6081),
    "baseline_survival_10y": (0.91436, 0.89536, 0.96652, 0.95334),
}


def ascvd_risk(inputs: Mapping[str, Floats]) -> Floats:
    """Cholesterol in mg/dL. People who are not Black get the equations for white people."""
    factors = {f"ln_{name}": np.log(inputs[name]) for name in ("age", "total_chol", "hdl")}
    factors |= {
        "ln_age_squared": factors["ln_age"] ** 2,
        "ln_sbp_treated": np.log(inputs["sbp"]) * inputs["bp_treated"],
        "ln_sbp_untreated": np.log(inputs["sbp"]) * (1 - inputs["bp_treated"]),
        "smoker": inputs["smoker"],
        "diabetes": inputs["diabetes"],
    }
    group = (2 * inputs["female"] + inputs["black"]).astype(int)
    own = {term: np.array(values)[group] for term, values in _COEFFICIENTS.items()}
    mean_sum, survival = own.pop("mean_sum"), own.pop("baseline_survival_10y")
    total = sum(weight * np.prod([factors[name] for name in term.split("_x_")], axis=0) for term, weight in own.items())
    return 1 - survival ** np.exp(total - mean_sum)
