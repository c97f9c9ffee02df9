"""Made-up tables with known truth. None of their numbers are real."""

import numpy as np
import pandas as pd

# For each measure, on the scale that it enters a composite: its level at 50, its change per year of heart age,
# and its standard deviation between repeat recordings. Angles change little, so that their sines stay near linear.
_MEASURES = {
    "t_axis_deg": (45, 0.15, 8),
    "p_duration_ms": (110, 0.6, 5),
    "frontal_qrs_max_deg": (35, -0.15, 6),
    "hf_power_ms2": (5.5, -0.05, 0.5),
    "hf_qrs_rms_sum_uv": (3.9, -0.012, 0.12),
    "spatial_jt_ms": (300, 0.8, 9),
    "qtvi_ii": (-1.9, 0.015, 0.15),
    "unexplained_qtvi_v5": (0.0, 0.02, 0.2),
    "qrs_axis_deg": (40, -0.25, 8),
    "mean_qrs_t_angle_deg": (70, 0.3, 8),
    "t_idr_percent": (-1.1, 0.02, 0.2),
}
_LOGARITHMIC = ("hf_power_ms2", "hf_qrs_rms_sum_uv", "t_idr_percent")
PRIOR_SD_YEARS, DISEASE_YEARS, FEMALE_YEARS = 7.5, 14.0, -5.0


def simulated_cohort(healthy: int = 600, diseased: int = 300, repeats: int = 100, seed: int = 0) -> pd.DataFrame:
    """The paper's 11 measures, drawn from the heart-age model itself, with `true_heart_age`.

    Women's measures are those of men five years younger.
    """
    rng, count = np.random.default_rng(seed), healthy + diseased
    people = pd.DataFrame({
        "subject": [f"s{number}" for number in range(count)],
        "age": rng.integers(20, 80, count).astype(float),
        "sex": rng.choice(["male", "female"], count),
        "group": ["healthy"] * healthy + ["diseased"] * diseased,
    })  # fmt: skip
    people["true_heart_age"] = (
        people.age + rng.normal(0, PRIOR_SD_YEARS, count) + DISEASE_YEARS * (people.group == "diseased")
    )
    rows = pd.concat([people, people[:repeats]], ignore_index=True)
    years = rows.true_heart_age + FEMALE_YEARS * (rows.sex == "female") - 50
    for name, (level, per_year, repeat_sd) in _MEASURES.items():
        values = level + per_year * years + rng.normal(0, repeat_sd, len(rows))
        rows[name] = np.exp(values) if name in _LOGARITHMIC else values
    return rows


def simulated_outcomes(patients: int, features: int = 8, seed: int = 0) -> pd.DataFrame:
    """Features `z0`, `z1`, ... whose first two set a constant hazard, with `years`, `event` and `true_risk_5`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(patients, features))).add_prefix("z")
    per_year = 0.05 * np.exp(0.8 * table.z0 - 0.4 * table.z1)
    to_event, to_loss = rng.exponential(1 / per_year), rng.uniform(1, 16, patients)
    return table.assign(
        patient=[f"p{number}" for number in range(patients)],
        site=rng.choice(["north", "south", "west"], patients),
        years=np.minimum(to_event, to_loss),
        event=(to_event <= to_loss).astype(int),
        true_risk_5=1 - np.exp(-5 * per_year),
    )
