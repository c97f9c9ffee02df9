"""One additive composite of smooth terms, penalised for roughness and for changing between repeat recordings."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace
from scipy.linalg import block_diag

from heartage_model.age.columns import Floats, People
from heartage_model.age.composite import Composite, Compression, Term
from heartage_model.age.fitting.logistic import UNPENALISED, penalised_logistic
from heartage_model.age.fitting.paper import MIN_DISEASED, transforms
from heartage_model.age.fitting.study import Study, require

# Measures that do not depend on the recorder's bandwidth or the recording's length, beside the `shape_` ones.
REQUIRED = ("qrs_ms", "spatial_jt_ms", "qtc_fridericia_ms", "heart_rate_bpm", "frontal_qrs_max_deg", "qrs_axis_deg")
# These are withheld for one small or noisy wave; they then count as healthy.
OPTIONAL = (
    "p_duration_ms", "pr_ms", "p_axis_deg", "t_axis_deg", "t_peak_to_end_ms", "mean_qrs_t_angle_deg", "svg_mv_ms",
    "svg_azimuth_deg", "svg_elevation_deg", "sai_qrst_mv_ms", "t_idr_percent", "rmssd_ms",
)  # fmt: skip
KNOT_QUANTILES = (0.005, 0.08, 0.33, 0.67, 0.92, 0.995)
# Chosen by cross-validation by patient on PTB-XL. More INSTABILITY gives steadier repeats, but separates less well.
RIDGE, ROUGHNESS, INSTABILITY = 10.0, 10.0, 6000.0
IMAGINED_REPEATS = 4000
COMPRESSION_SDS = 0.7  # of the healthy spread
MIN_KNOWN_SHARE = 0.5


def is_optional(measure: str) -> bool:
    return measure in OPTIONAL or measure.startswith("shape_p")


def available_measures(known_shares: Iterable[tuple[str, float]]) -> list[str]:
    """Of (column, share of rows that have it), the ones that this composite can use."""
    return [
        name
        for name, share in known_shares
        if share >= MIN_KNOWN_SHARE and (name in REQUIRED + OPTIONAL or name.startswith("shape_"))
    ]


def smooth_composite(study: Study, measures: list[str]) -> Composite:
    chosen = study.healthy | study.diseased
    people, diseased = study.people(chosen), study.diseased[chosen].to_numpy(bool)
    require(study, study.rows.subject[study.diseased].nunique(), MIN_DISEASED, "diseased subjects")
    terms = [term for name in measures for term in _blank_terms(name, people)]
    require(study, len(terms), 1, "measure that varies between subjects")
    inputs = _inputs(terms, people)
    centres = np.nanmean(_hats(terms, inputs[~diseased]), axis=0)
    design = np.nan_to_num(_hats(terms, inputs) - centres)

    bends = [np.diff(np.eye(len(term.knots)), 2, axis=0) for term in terms]
    penalty = block_diag(*(RIDGE * np.eye(bend.shape[1]) + ROUGHNESS * bend.T @ bend for bend in bends))
    penalty += INSTABILITY * _repeat_covariance(terms, inputs[~diseased], study)
    # Age and sex are adjusted for and then dropped: the composite is to hold what they do not explain.
    decades = (people.age - people.age.mean()) / 10
    covariates = np.column_stack([np.ones(len(people)), decades, decades**2, people.sex == "female"])
    penalty = block_diag(penalty, UNPENALISED * np.eye(covariates.shape[1]))
    weights = penalised_logistic(np.hstack([design, covariates]), diseased.astype(float), penalty)[: design.shape[1]]

    edges = np.cumsum([len(term.knots) for term in terms])[:-1]
    fitted = tuple(
        replace(
            term,
            values=tuple((values - values @ centre).tolist()),
            if_missing=0.0 if is_optional(term.measure) else None,
        )
        for term, values, centre in zip(terms, np.split(weights, edges), np.split(centres, edges), strict=True)
    )
    in_health = design[~diseased] @ weights
    compression = Compression(start=float(np.median(in_health)), scale=COMPRESSION_SDS * float(in_health.std()))
    return Composite(name="main", terms=fitted, compression=compression)


def _blank_terms(measure: str, people: People) -> list[Term]:
    terms = []
    for transform in transforms(measure):
        inputs = Term(measure=measure, transform=transform, weight=1.0).inputs(people)
        knots = sorted({float(f"{knot:.5g}") for knot in np.nanquantile(inputs, KNOT_QUANTILES)})
        if len(knots) > 1 and np.isfinite(knots).all():
            terms.append(Term(measure=measure, transform=transform, knots=tuple(knots), values=(0.0,) * len(knots)))
    return terms


def _inputs(terms: list[Term], people: People) -> Floats:
    return np.column_stack([term.inputs(people) for term in terms])


def _hats(terms: list[Term], inputs: Floats) -> Floats:
    """One column per knot: the share that its value has in the term."""
    return np.column_stack([
        np.interp(column, term.knots, unit)
        for term, column in zip(terms, inputs.T, strict=True)
        for unit in np.eye(len(term.knots))
    ])  # fmt: skip


def _repeat_covariance(terms: list[Term], healthy_inputs: Floats, study: Study) -> Floats:
    """Of the hats. Repeats are few, so each one's change is laid on many healthy people, to reach every knot."""
    earlier, later = study.repeats(np.inf)
    rng = np.random.default_rng(0)
    changes = rng.choice(np.nan_to_num(_inputs(terms, later) - _inputs(terms, earlier)), IMAGINED_REPEATS) / 2
    middles = rng.choice(healthy_inputs, IMAGINED_REPEATS)
    differences = np.nan_to_num(_hats(terms, middles + changes) - _hats(terms, middles - changes))
    # The penalty was tuned on thousands of recordings, and must not drown the likelihood of hundreds.
    return differences.T @ differences / len(differences) * min(len(healthy_inputs) / IMAGINED_REPEATS, 1)
