"""How well estimates agree with measurements."""

import numpy as np
from scipy import stats

from heartage_model.age.columns import Floats
from heartage_model.outcomes.follow_up import UndefinedError

MIN_PAIRS = 5
BOOTSTRAP_SAMPLES = 1000


def icc(measured: Floats, estimated: Floats, axis: int = -1) -> Floats:
    """The intraclass correlation for absolute agreement of single values, ICC(2,1). Bias lowers it."""
    pairs, differences = measured.shape[axis], estimated - measured
    between = (measured + estimated).var(axis, ddof=1) / 2
    bias, error = pairs * differences.mean(axis) ** 2 / 2, differences.var(axis, ddof=1) / 2
    with np.errstate(invalid="ignore"):
        return (between - error) / (between + error + 2 * (bias - error) / pairs)


def agreement(measured: Floats, estimated: Floats) -> dict[str, float]:
    """The ICC over the rows that were measured, with its 95% bootstrap interval."""
    known = np.isfinite(measured)
    pair = measured[known], estimated[known]
    if known.sum() < MIN_PAIRS or not np.ptp(pair[0]):
        raise UndefinedError(f"an ICC needs {MIN_PAIRS} measured values that are not all the same")
    samples = stats.bootstrap(
        pair, icc, paired=True, n_resamples=BOOTSTRAP_SAMPLES, batch=100, method="percentile", rng=0
    ).bootstrap_distribution
    low, high = np.nanquantile(samples, [0.025, 0.975]).tolist()
    return {"icc": float(icc(*pair)), "icc_low": low, "icc_high": high, "rows": len(pair[0])}
