"""The four long-recording measures as optional terms: centred on health, shrunk, and zero when absent."""

import numpy as np

from heartage_model.age.columns import SEXES, Floats, People
from heartage_model.age.composite import Composite, Quadratics, Term, transformed
from heartage_model.age.fitting.likelihood import quadratics_by_sex
from heartage_model.age.fitting.logistic import UNPENALISED, penalised_logistic
from heartage_model.age.fitting.paper import transforms
from heartage_model.age.fitting.study import Study

MEASURES = ("hf_power_ms2", "hf_qrs_rms_sum_uv", "qtvi_ii", "unexplained_qtvi_v5")
MIN_SUBJECTS = 5  # in each group
QUADRATIC_FROM = 100  # healthy people of each sex; fewer support one straight line for both
PRIOR_SD = 0.2  # log odds per healthy standard deviation
MAX_DEVIATIONS = 2.5


def long_recording_terms(
    main: Composite, study: Study, references: dict[str, People] | None = None
) -> tuple[Term, ...]:
    """A term for each measure that enough subjects have. `references` are larger healthy samples to centre some on."""
    chosen = study.healthy | study.diseased
    rows, people, healthy = study.rows[chosen], study.people(chosen), study.people(study.healthy & study.rows["first"])
    terms, sds = [], []
    for name in MEASURES:
        counts = rows[np.isfinite(people.measure(name))].groupby("group").subject.nunique()
        if len(counts) == 2 and counts.min() >= MIN_SUBJECTS:
            reference, (transform,) = (references or {}).get(name, healthy), transforms(name)
            centre = _healthy_centre(reference, transformed(reference.measure(name), transform))
            term = Term(measure=name, transform=transform, weight=1.0, centre=centre)
            if (sd := float(np.nanstd(term.inputs(reference)))) > 0:
                terms.append(term)
                sds.append(sd)
    if not terms:
        return ()

    scores = np.nan_to_num(np.column_stack([term.inputs(people) for term in terms]) / sds).clip(
        -MAX_DEVIATIONS, MAX_DEVIATIONS
    )
    # Beside the main composite, so that the terms get only what it does not already tell.
    design = np.column_stack([scores, main.total(main.by_measure(people)), np.ones(len(people))])
    penalty = np.diag([PRIOR_SD**-2] * len(terms) + [1.0, UNPENALISED])
    per_subject = 1 / rows.groupby("subject").subject.transform("size").to_numpy(float)
    weights = penalised_logistic(design, study.diseased[chosen].to_numpy(float), penalty, per_subject)
    ends = np.array([-MAX_DEVIATIONS, MAX_DEVIATIONS])
    return tuple(
        Term(
            measure=term.measure, transform=term.transform, centre=term.centre, if_missing=0.0,
            knots=tuple((ends * sd).tolist()), values=tuple((ends * weight).tolist()),
        )
        for term, sd, weight in zip(terms, sds, weights, strict=False)
    )  # fmt: skip


def _healthy_centre(people: People, values: Floats) -> Quadratics:
    known = np.isfinite(values)
    people, values = People({}, people.age[known], people.sex[known]), values[known]
    if min(np.count_nonzero(people.sex == sex) for sex in SEXES) >= QUADRATIC_FROM:
        return quadratics_by_sex(people, values)
    ages = people.age - people.age.mean()
    slope = float(ages @ values / (ages @ ages + 1e-9))
    return dict.fromkeys(SEXES, (float(values.mean() - slope * people.age.mean()), slope, 0.0))
