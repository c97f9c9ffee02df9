"""The two composites of Ball et al. 2014: linear predictors of disease against health."""

import numpy as np

from heartage_model.age.composite import Composite, Term, Transform, transformed
from heartage_model.age.fitting.logistic import UNPENALISED, penalised_logistic
from heartage_model.age.fitting.study import Study, require
from heartage_model.errors import InputError

COMPOSITES = {
    "y1": ("t_axis_deg", "p_duration_ms", "frontal_qrs_max_deg", "hf_power_ms2", "hf_qrs_rms_sum_uv", "spatial_jt_ms"),
    "y2": ("qtvi_ii", "unexplained_qtvi_v5", "qrs_axis_deg", "mean_qrs_t_angle_deg", "t_idr_percent"),
}
MEASURES = [name for names in COMPOSITES.values() for name in names]
MIN_DISEASED = 20


def transforms(measure: str) -> tuple[Transform, ...]:
    """Angles enter as sine and cosine, so that ±180° is no cliff; powers, voltages and ratios as logarithms."""
    if measure.endswith("_deg"):
        return ("sin", "cos")
    return (
        ("log",) if measure.endswith(("_ms2", "_uv", "_percent", "_mv_ms")) or measure == "rmssd_ms" else ("identity",)
    )


def paper_composites(study: Study) -> tuple[Composite, ...]:
    chosen = (study.healthy | study.diseased) & study.rows["first"]
    people, diseased = study.people(chosen), study.diseased[chosen].to_numpy(float)
    require(study, int(diseased.sum()), MIN_DISEASED, "diseased subjects")
    composites = []
    for name, measures in COMPOSITES.items():
        parts = [(measure, transform) for measure in measures for transform in transforms(measure)]
        inputs = np.column_stack([transformed(people.measure(measure), transform) for measure, transform in parts])
        for (measure, _), column in zip(parts, inputs.T, strict=True):
            if not np.ptp(column) > 0:
                raise InputError(f"{measure} must vary between subjects, and be positive where its logarithm is taken")
        means, sds = inputs.mean(axis=0), inputs.std(axis=0)
        design = np.column_stack([np.ones(len(inputs)), (inputs - means) / sds])
        fitted = penalised_logistic(design, diseased, UNPENALISED * np.eye(design.shape[1]))
        if np.array_equal(design @ fitted > 0, diseased):
            raise InputError(f"the measures of {name} separate the groups completely: its weights need more subjects")
        weights = fitted[1:] / sds
        terms = tuple(Term(measure=m, transform=t, weight=w) for (m, t), w in zip(parts, weights.tolist(), strict=True))
        composites.append(Composite(name=name, terms=terms, intercept=float(fitted[0] - weights @ means)))
    return tuple(composites)
