"""Fitting a heart-age model on a cohort."""

from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from msgspec.structs import replace

from heartage_model.age.columns import Floats
from heartage_model.age.composite import Composite
from heartage_model.age.fitting import long_terms, paper, smooth
from heartage_model.age.fitting.ecg_age import fit_ecg_age
from heartage_model.age.fitting.likelihood import fit_likelihood, repeat_differences, require_healthy, with_healthy_sums
from heartage_model.age.fitting.report import FitResult, describe_fit
from heartage_model.age.fitting.study import Study, prepare_study
from heartage_model.age.model import FORMAT_VERSION, PRIOR_SD_YEARS, Model, load_model
from heartage_model.age.norms import fit_norms
from heartage_model.errors import InputError

Method = Literal["smooth", "paper"]
ALSO_NORMED = ("qt_ms", "qtc_bazett_ms", "peak_qrs_t_angle_deg", "t_pca_ratio_percent", "lf_power_ms2", "qt_sd_ii_ms")
REPEAT_FOLDS = 4


def fit_model(
    table: pd.DataFrame, *, method: Method = "smooth", composites: Model | None = None, hold_out: bool = True
) -> FitResult:
    """Fit on a table of measures with `subject`, `age`, `sex` and `group` (`healthy`, `diseased` or any other label).

    `paper` is the procedure of Ball et al. 2014, `smooth` that of the shipped model. With `composites`, theirs are
    kept and only B, θ and Λ are estimated. `hold_out` keeps a quarter of the healthy subjects for testing.
    """
    if method not in ("smooth", "paper"):
        raise InputError(f"the method is 'smooth' or 'paper', not {method!r}")
    version = _measures_version(table, composites)
    is_smooth = composites is None and method == "smooth"
    if composites is not None:
        measures = composites.measures
        required = list({t.measure: None for c in composites.composites for t in c.terms if t.if_missing is None})
    elif is_smooth:
        measures = smooth.available_measures(table.select_dtypes("number").notna().mean().items())
        required = [name for name in measures if not smooth.is_optional(name)]
    else:
        measures = required = paper.MEASURES
    study = prepare_study(table, required, hold_out=hold_out)
    require_healthy(study, len(composites.composites) if composites else len(paper.COMPOSITES))

    if is_smooth:
        parts, differences = _smooth(study, measures), _held_out_differences(study, measures)
    else:
        parts = composites.composites if composites else paper.paper_composites(study)
        differences = repeat_differences(parts, study)
    prior_sd = composites.prior_sd_years if composites else PRIOR_SD_YEARS
    estimate = partial(fit_likelihood, parts, study, differences, prior_sd, rising=is_smooth)
    likelihood = estimate()
    healthy = study.people(study.healthy & study.rows["first"])
    # A shape sample's percentile would tell nobody anything.
    normed = [
        name for name in dict.fromkeys([*measures, *paper.MEASURES, *ALSO_NORMED]) if not name.startswith("shape_")
    ]
    model = Model(
        format_version=FORMAT_VERSION,
        measures_version=version,
        description=f"Fitted on {len(healthy)} healthy subjects, with {'given' if composites else method} composites",
        prior_sd_years=prior_sd,
        composites=tuple(with_healthy_sums(composite, study) for composite in parts),
        likelihood=replace(likelihood, oldest_age=float(healthy.age.max())) if is_smooth else likelihood,
        ecg_age=fit_ecg_age(study.people(study.healthy), measures) if is_smooth else None,
        norms=fit_norms(healthy, normed),
    )
    try:
        pooled = estimate(pooled=True)
    except InputError:  # θ is undefined for the pooled model alone
        pooled = None
    return describe_fit(model, pooled, study)


def _smooth(study: Study, measures: list[str]) -> tuple[Composite, ...]:
    main = smooth.smooth_composite(study, measures)
    return (replace(main, terms=main.terms + long_terms.long_recording_terms(main, study)),)


def _held_out_differences(study: Study, measures: list[str]) -> Floats:
    """The smooth composite is fitted to be repeatable, so its Λ must come from repeats that it has not seen."""
    repeated = study.rows.subject[study.healthy & ~study.rows["first"]].unique()
    differences = []
    for fold in range(REPEAT_FOLDS):
        unseen = study.rows.subject.isin(repeated[fold::REPEAT_FOLDS]) & study.healthy
        differences.append(repeat_differences(_smooth(study.only(~unseen), measures), study.only(unseen)))
    return np.concatenate(differences)


def _measures_version(table: pd.DataFrame, composites: Model | None) -> int:
    """A table that does not say is taken to be of this release's."""
    versions = table["measures_version"].dropna().unique() if "measures_version" in table else []
    if len(versions) > 1:
        raise InputError(f"the table mixes measures of versions {sorted(versions)}: extract them all with one release")
    version = int(versions[0]) if len(versions) else (composites or load_model()).measures_version
    if composites:
        composites.check_version(version)
    return version
