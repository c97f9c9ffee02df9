"""How well scores tell those with an event by a horizon from those without, and which of two does it better."""

from typing import Any

import numpy as np
from scipy import stats
from sklearn import metrics

from heartage_model.age.columns import Floats
from heartage_model.outcomes.follow_up import Flags, UndefinedError

BOOTSTRAP_SAMPLES = 2000
ROC_POINTS = np.linspace(0, 1, 51)


def discrimination(score: Floats, positive: Flags, threshold: float | None = None) -> dict[str, Any]:
    """A score at or above the threshold predicts an event. Without one, Youden's best on these rows is used."""
    false_rates, true_rates, thresholds = metrics.roc_curve(positive, score)
    if threshold is None:
        threshold = float(thresholds[1:][(true_rates - false_rates)[1:].argmax()])
    cases, controls = _placements(score, positive)
    called = score >= threshold
    low, high = np.clip(cases.mean() + stats.norm.ppf([0.025, 0.975]) * _standard_error(cases, controls), 0, 1)
    return {
        "auroc": cases.mean(),
        "auroc_low": low,
        "auroc_high": high,
        "auprc": metrics.average_precision_score(positive, score),
        "threshold": threshold,
        "sensitivity": called[positive].mean(),
        "specificity": 1 - called[~positive].mean(),
        "f1": 2 * called[positive].sum() / (called.sum() + positive.sum()),
        "roc_curve": np.interp(ROC_POINTS, false_rates, true_rates),
    }


def delong(score: Floats, reference: Floats, positive: Flags) -> dict[str, float]:
    """The paired, two-sided test of equal AUROC."""
    cases, controls = (
        ours - theirs
        for ours, theirs in zip(_placements(score, positive), _placements(reference, positive), strict=True)
    )
    if not (error := _standard_error(cases, controls)) > 0:
        raise UndefinedError("the scores rank these rows alike, or there are too few rows")
    z = float(cases.mean() / error)
    return {"auroc_difference": float(cases.mean()), "delong_z": z, "delong_p": float(2 * stats.norm.sf(abs(z)))}


def reclassification(risk: Floats, reference: Floats, positive: Flags) -> dict[str, float]:
    """Continuous NRI, with a percentile interval from resampling events and non-events separately."""
    rng, moves = np.random.default_rng(0), np.sign(risk - reference).astype(int)
    gains, samples = [], np.zeros(BOOTSTRAP_SAMPLES)
    for better in (moves[positive], -moves[~positive]):
        # A resample matters only by its counts of worse, equal and better, and those are multinomial.
        counts = rng.multinomial(len(better), np.bincount(better + 1, minlength=3) / len(better), BOOTSTRAP_SAMPLES)
        gains.append(float(better.mean()))
        samples += (counts[:, 2] - counts[:, 0]) / len(better)
    low, high = np.quantile(samples, [0.025, 0.975]).tolist()
    return {"nri": sum(gains), "nri_low": low, "nri_high": high, "nri_events": gains[0], "nri_nonevents": gains[1]}


def _placements(score: Floats, positive: Flags) -> tuple[Floats, Floats]:
    """The share of controls that each case beats, and of cases that beat each control; from ranks, not pairs."""
    ranks = stats.rankdata(score)
    cases, controls = (ranks[rows] - stats.rankdata(score[rows]) for rows in (positive, ~positive))
    return cases / len(controls), 1 - controls / len(cases)


def _standard_error(cases: Floats, controls: Floats) -> float:
    if min(len(cases), len(controls)) < 2:
        return np.nan
    return float(np.sqrt(cases.var(ddof=1) / len(cases) + controls.var(ddof=1) / len(controls)))
